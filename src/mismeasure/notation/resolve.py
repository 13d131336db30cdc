"""Syntax trees to terms: names are looked up, labels become numbers, and nonsense is refused."""

import math
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise

from mismeasure.errors import InputError, listing, suggestion
from mismeasure.notation.scales import Scale
from mismeasure.notation.syntax import Node
from mismeasure.notation.terms import Apply, Constant, Mean, Read, Term, apply, is_oversized, joined, moved

ARITHMETIC: dict[str, Callable[..., float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "**": math.pow,
    "abs": abs,
    "log": math.log,
    "exp": math.exp,
    "sqrt": math.sqrt,
    "expit": lambda x: (1 + math.tanh(x / 2)) / 2,
}
FUNCTIONS = ("abs", "log", "exp", "sqrt", "expit")
QUANTITIES = ("P", "E", "odds")


def mentions_quantity(node: Node) -> bool:
    return any(part.is_builtin(*QUANTITIES) for part in node.walk())


def _shown(scale: Scale) -> str:
    return listing(scale.names, repr if scale.labelled else str)


def _two_readings(call: Node) -> InputError:
    name, inside = call.word, ", ".join(arg.written for arg in call.args)
    return call.error(
        f"{name!r} is also a variable, so {call.written} has two readings. Write `{name}`({inside}) for the "
        f"variable's potential outcome, or {name}[{inside}] for the quantity."
    )


def _where(inner: Term, level: float, outcome: Term, cause: str, effect: str) -> Term:
    """The outcome with its cause at one level, for the units whose `inner` is at that level, and otherwise zero."""

    def set_to_level(term: Term) -> Term:
        if isinstance(term, Apply):
            return replace(term, args=tuple(map(set_to_level, term.args)))
        return moved(term, {cause: level}) if isinstance(term, Read) and term.name == effect else term

    return apply("*", apply("=", inner, Constant(level)), set_to_level(outcome))


@dataclass(frozen=True, slots=True)
class Scope:
    """The variables, each with its scale unless it is continuous, and the named constants."""

    variables: Mapping[str, Scale | None]
    constants: Mapping[str, float]

    def query(self, node: Node) -> Term:
        found = self.quantity(node)
        if isinstance(found, Constant):
            raise node.error("this is a plain number. Ask about a quantity, such as P(X = 1) or E[X].")
        return found

    def quantity(self, node: Node) -> Term:
        node = node.bare()
        if node.is_builtin(*QUANTITIES):
            return self._mean(node)
        if node.kind in ("+", "-", "*", "/", "negate") or node.is_builtin("log"):
            return self._arithmetic(node, self.quantity)
        if mentions_quantity(node) or not isinstance(found := self.term(node), Constant):
            raise node.error(
                f"{node.written!r} is not a quantity. Write P(event), E[term] or odds(event), "
                "and combine them with + - * / and log()."
            )
        return found

    def term(self, node: Node) -> Term:
        """A number for each unit."""
        node = node.bare()
        if node.kind == "number":
            return Constant(float(node.word))
        if node.kind == "name" and node.word in self.constants:
            return Constant(self.constants[node.word])
        if node.kind in ("compare", "and", "or", "not"):
            return self.event(node)
        if self._is_read(node):
            self.ordered(node)
            self._countable(node)
            return self.outcome(node)
        if node.kind == "-" and (scale := self._common_scale(*node.args)) and scale.evenly_spaced:
            return apply("-", *(self.outcome(arg.bare()) for arg in node.args))
        if node.kind in (*ARITHMETIC, "negate") or node.is_builtin(*FUNCTIONS):
            return self._arithmetic(node, self.term)
        if node.is_builtin(*QUANTITIES, "quantile"):
            raise node.error("a quantity cannot stand inside a term. Compare it with other quantities or numbers.")
        if node.kind in ("name", "call"):
            self.variable(node)
        if node.kind == "label":
            raise node.error("a label can only be compared with a variable, as in Y = 'yes'.")
        raise node.error(f"{node.written!r} is not a term. Use variables, numbers, + - * / ** and abs().")

    def event(self, node: Node) -> Term:
        node = node.bare()
        if node.kind in ("and", "or", "not"):
            return Apply(node.kind, tuple(self.event(arg) for arg in node.args))
        if node.kind == "compare":
            sides = zip(node.word.split(), pairwise(node.args), strict=True)
            return joined("and", [self._comparison(sign, a.bare(), b.bare()) for sign, (a, b) in sides])
        self.term(node)
        raise node.error(f"{node.written!r} is not an event. Compare it with something, as in {node.written} = 1.")

    def number(self, node: Node) -> float:
        if not isinstance(found := self.term(node), Constant):
            raise node.error(f"a number or a constant belongs here, not {node.written!r}.")
        return found.value

    def variable(self, node: Node) -> str:
        name = node.word if node.kind == "call" else node.as_name()
        if name not in self.variables:
            known = [*self.variables, *self.constants]
            raise node.error(f"{name!r} is not in the model. {suggestion(name, known, kind='names')}")
        return name

    def ordered(self, node: Node) -> None:
        scale = self.variables[self.variable(node)]
        if scale is not None and not scale.ordered:
            raise node.error(
                f"{node.word!r} holds labels ({listing(scale.names)}), which have no order. List them in "
                f"order under `levels`, or compare with one, as in {node.word} = {scale.names[0]!r}."
            )

    def outcome(self, node: Node) -> Term:
        """A read, or a nested potential outcome: Y(M=M(A=0)) is the sum over m of [M(A=0) = m] * Y(M=m)."""
        for arg in node.args:
            cause, value = arg.as_setting() or (arg, arg)
            if cause is value or not (scale := self.variables.get(cause.word)) or not self._is_read(value.bare()):
                continue
            if value.bare().word != cause.word:
                raise value.error(f"{cause.word!r} can be set to a level, or to its own value, as in M=M(A=0).")
            inner = self.outcome(value.bare())
            rest = self.outcome(replace(node, args=tuple(other for other in node.args if other is not arg)))
            if sum(other.args[0].word == cause.word for other in node.args if other.args) > 1:
                raise arg.error(f"{cause.word!r} is set twice. Remove one.")
            term = joined("+", [_where(inner, level, rest, cause.word, node.word) for level in scale.values])
            if is_oversized(term):
                raise node.error("this nests too many potential outcomes to write out. Nest fewer, or merge levels.")
            return term
        return self.read(node)

    def read(self, node: Node) -> Read:
        name = self.variable(node)
        world: dict[str, float] = {}
        for arg in node.args:
            if not (setting := arg.as_setting()):
                raise arg.error(f"a potential outcome sets variables to values, as in {name}(A=1).")
            cause = self.variable(setting[0])
            if cause in world:
                raise arg.error(f"{cause!r} is set twice. Remove one.")
            world[cause] = self.level(setting[0], setting[1].bare())
        return Read(name, tuple(sorted(world.items())))

    def level(self, variable: Node, node: Node) -> float:
        """The value of the level that `node` names."""
        scale = self.variables[variable.word]
        if scale is None:
            return self.number(node)
        if node.kind == "label" and node.word.strip() in scale.names:
            return scale.values[scale.names.index(node.word.strip())]
        if node.kind == "name" and node.word in scale.names and node.word not in self.constants:
            raise node.error(f"a label needs quotes. Write {node.word!r}.")
        if node.kind != "label" and scale.ordered:
            self._countable(variable)
        if node.kind != "label" and scale.ordered and (value := self.number(node)) in scale.values:
            return value
        raise node.error(
            f"{variable.word!r} has no level {node.written}. Its levels are {_shown(scale)}. "
            "Use one of them, or declare any that nobody reported under `levels`."
        )

    def is_level(self, name: str, position: int) -> Term:
        """The event that a discrete variable is at one of its levels."""
        scale = self.variables[name]
        assert scale is not None
        return apply("=", Read(name), Constant(scale.values[position]))

    def same_order(self, left: Node, right: Node) -> None:
        """Refuse to rank two variables against each other if they count their levels differently."""
        a, b = self._scale(left), self._scale(right)
        if a and b and a.labelled and b.labelled:
            for position, label in enumerate(a.levels):
                if label in b.levels and b.levels.index(label) != position:
                    raise left.error(
                        f"{left.word!r} and {right.word!r} put {label!r} in different places. "
                        "Give both the same list of levels."
                    )
        if a and b and (misread := a.misread or b.misread) and not self._common_scale(left, right):
            raise left.error(
                f"{left.word!r} ({_shown(a)}) and {right.word!r} ({_shown(b)}) would be matched by position, and "
                f"the label {misread!r} is not at the position that it reads as. Give both the same list of levels."
            )

    def check_builtins(self, statement: Node) -> None:
        """Refuse a statement that is about quantities or about potential outcomes, depending on how E or P is read."""
        calls = [part for part in statement.walk() if part.is_builtin(*QUANTITIES)]
        if calls and all(map(self._is_outcome, calls)):
            raise _two_readings(calls[0])

    def _countable(self, node: Node) -> None:
        """Refuse to treat as a number a variable whose labels read as other numbers than they count as."""
        scale = self.variables[node.word]
        if scale is not None and (label := scale.misread):
            raise node.error(
                f"{node.word!r} holds labels ({_shown(scale)}), and as a number {label!r} would count as its "
                f"position, {scale.names.index(label)}. Put the label in quotes, as in {node.word} = {label!r}, "
                "or make every level a number."
            )

    def _scale(self, node: Node) -> Scale | None:
        return self.variables[node.word] if self._is_read(node) else None

    def _common_scale(self, left: Node, right: Node) -> Scale | None:
        """The longer of two variables' ordered scales, if it starts with the whole of the other."""
        a, b = self._scale(left.bare()), self._scale(right.bare())
        if a and b and a.ordered and b.ordered and all(x == y for x, y in zip(a.levels, b.levels, strict=False)):
            return max(a, b, key=len)
        return None

    def _is_outcome(self, node: Node) -> bool:
        """Whether a call such as E(Z=1) could be the potential outcome of a variable with that name."""
        return self._is_read(node) and any(arg.args[0].word != node.word for arg in node.args)

    def _is_read(self, node: Node) -> bool:
        if node.kind == "call":
            return node.word in self.variables and all(arg.as_setting() for arg in node.args)
        return node.kind == "name" and node.word in self.variables

    def _mean(self, node: Node) -> Term:
        if node.word == "E" and self._is_outcome(node):
            raise _two_readings(node)
        if len(node.args) != 1:
            raise node.error(f"{node.word} takes one argument. Join events with `and`, not with commas.")
        inner, given = node.args[0], None
        if inner.kind == "|":
            inner, given = inner.args[0], self.event(inner.args[1])
        if node.word == "E":
            return Mean(self.term(inner), given)
        event = self.event(inner)
        chance = Mean(event, given)
        return chance if node.word == "P" else apply("/", chance, Mean(apply("not", event), given))

    def _arithmetic(self, node: Node, resolve: Callable[[Node], Term]) -> Term:
        name = node.word if node.kind in ("call", "index") else node.kind
        if name in FUNCTIONS and len(node.args) != 1:
            raise node.error(f"{name} takes one argument.")
        if name == "-":
            self.same_order(node.args[0].bare(), node.args[1].bare())
        args = [resolve(arg) for arg in node.args]
        if name == "negate":
            name, args = "*", [Constant(-1.0), *args]
        if name == "/" and args[1] == Constant(0.0):
            raise node.args[1].error("this divides by zero. Change the divisor.")
        values = [arg.value for arg in args if isinstance(arg, Constant)]
        if len(values) < len(args):
            return apply(name, *args)
        try:
            value = ARITHMETIC[name](*values)
        except ValueError, OverflowError:
            value = math.nan
        if not math.isfinite(value):
            raise node.error(f"{node.written!r} is not a finite number. Correct it.")
        return Constant(value)

    def _comparison(self, sign: str, left: Node, right: Node) -> Term:
        equality = sign in ("=", "!=")
        for variable, other in ((left, right), (right, left)):
            if (scale := self._scale(variable)) is None:
                continue
            unquoted = other.kind == "name" and other.word in scale.names and not self._is_read(other)
            if other.kind == "label" or unquoted or (equality and other.kind == "number"):
                if not equality:
                    self.ordered(variable)
                pair = (self.outcome(variable), Constant(self.level(variable, other)))
                return Apply(sign, pair if variable is left else pair[::-1])
        a, b = self._scale(left), self._scale(right)
        if equality and a and b and a.labelled and b.labelled:
            return self._same_label(sign, left, a, right, b)
        if self._common_scale(left, right):
            return apply(sign, self.outcome(left), self.outcome(right))
        self.same_order(left, right)
        return apply(sign, self.term(left), self.term(right))

    def _same_label(self, sign: str, left: Node, a: Scale, right: Node, b: Scale) -> Term:
        first, second = self.outcome(left), self.outcome(right)
        if a.levels == b.levels:
            return apply(sign, first, second)
        matches: list[Term] = [
            apply("and", apply("=", first, Constant(i)), apply("=", second, Constant(b.levels.index(label))))
            for i, label in enumerate(a.levels)
            if label in b.levels
        ]
        if not matches:
            raise left.error(
                f"{left.word!r} ({listing(a.names)}) and {right.word!r} ({listing(b.names)}) share no label, "
                "so they are never equal. Spell their levels alike."
            )
        return joined("or", matches) if sign == "=" else apply("not", joined("or", matches))
