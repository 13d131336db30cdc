"""A piece of arithmetic in a line or a query, which becomes a term once the variables' scales are known."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from mismeasure.errors import InputError
from mismeasure.notation.expressions import quoted
from mismeasure.notation.resolve import Scope
from mismeasure.notation.scales import LARGEST
from mismeasure.notation.syntax import Node, Text
from mismeasure.notation.terms import Term

CURVES = {
    "ns": ([], ["df", "knots", "boundary"]),
    "s": ([], ["k"]),
    "poly": (["degree"], []),
    "scale": ([], []),
    "cut": (["breaks"], []),
}
"""The arguments that must, and that may, follow the variable."""


@dataclass(frozen=True, slots=True)
class Curve:
    """A term with columns that are learnt from the data, such as ns(x, df=4). Each setting is a list of numbers."""

    kind: str
    inner: Expression
    settings: tuple[tuple[str, tuple[Expression, ...]], ...]


@dataclass(frozen=True, slots=True)
class Expression:
    """`variables` leaves out the constants. Those in `logged` stand alone in a log or a root, so must be positive.

    A `categorical` one is a column inside C(). `label` is its part of a parameter's name. As a term, a `curve`
    is what it is a curve of.
    """

    text: str
    label: str
    variables: tuple[str, ...]
    logged: frozenset[str]
    categorical: bool
    _tree: Node = field(compare=False, repr=False)
    curve: Curve | None = None

    @staticmethod
    def of_curve(tree: Node, constants: Collection[str]) -> Expression:
        required, optional = CURVES[tree.word]
        given = tree.arguments(["variable", *required], optional)
        if nested := [part for part in given["variable"].walk() if part.is_builtin(*CURVES)]:
            raise nested[0].error("one curve cannot stand inside another. Keep one of them.")
        inner = Expression.of(given.pop("variable"), constants)
        if not inner.variables:
            raise inner.error(f"{tree.word} needs a variable, not a number.")
        settings = tuple(
            (key, tuple(Expression.of(part, constants) for part in (node.args if node.kind == "list" else [node])))
            for key, node in given.items()
        )
        label = "".join(tree.written.split())
        curve = Curve(tree.word, inner, settings)
        return Expression(tree.written, label, inner.variables, inner.logged, False, inner._tree, curve)

    @staticmethod
    def of(tree: Node, constants: Collection[str]) -> Expression:
        parts = list(tree.walk())
        variables = dict.fromkeys(part.word for part in parts if part.kind == "name" and part.word not in constants)
        logged = (part.args[0] for part in parts if part.is_builtin("log", "sqrt") and len(part.args) == 1)
        inner = tree.args[0] if tree.is_builtin("C", "I") and len(tree.args) == 1 else tree
        label = inner.word if inner.kind == "name" and not tree.is_builtin("I") else "".join(tree.written.split())
        names = frozenset(arg.word for arg in logged if arg.kind == "name")
        return Expression(tree.written, label, tuple(variables), names, tree.is_builtin("C"), inner)

    @staticmethod
    def variable(name: str, *, categorical: bool = False) -> Expression:
        text = f"C({quoted(name)})" if categorical else quoted(name)
        return Expression(text, name, (name,), frozenset(), categorical, _leaf("name", name, text))

    @staticmethod
    def number(value: float) -> Expression:
        text = f"{value:g}"
        return Expression(text, text, (), frozenset(), False, _leaf("number", text, text))

    @property
    def name(self) -> str | None:
        """The variable, if this is one alone."""
        return self.variables[0] if self._tree.kind == "name" and self.variables and not self.curve else None

    @property
    def constants(self) -> set[str]:
        return {part.word for part in self._tree.walk() if part.kind == "name"}.difference(self.variables)

    def compared_with(self, name: str, constants: Collection[str]) -> list[Expression]:
        """The numbers that a variable is compared with, in any world."""
        comparisons = (part.args for part in self._tree.walk() if part.kind == "compare")
        sides = (side for args in comparisons if any(arg.bare().word == name for arg in args) for side in args)
        return [
            each
            for side in sides
            if not (each := Expression.of(side, constants)).variables and side.kind not in ("call", "label")
        ]

    def squared(self) -> Expression:
        base = self._tree.written if self._tree.kind in ("name", "call") else f"({self._tree.written})"
        tree = Node(
            "**", "**", (self._tree, _leaf("number", "2", "2")), self._tree.text, self._tree.start, self._tree.end
        )
        text = f"I({base}**2)"
        return Expression(text, "".join(text.split()), self.variables, self.logged, False, tree)

    def as_term(self) -> Expression:
        """As a formula would hold it, with any arithmetic inside I()."""
        if self._tree.kind in ("name", "call") or self.curve or self.text.startswith("I("):
            return self
        text = f"I({self.text})"
        return Expression(text, "".join(text.split()), self.variables, self.logged, False, self._tree)

    def term(self, scope: Scope) -> Term:
        return scope.term(self._tree)

    def quantity(self, scope: Scope) -> Term:
        return scope.query(self._tree)

    def value(self, constants: Mapping[str, float]) -> float:
        """Of an expression that must be a number."""
        number = Scope(dict.fromkeys(self.variables), constants).number(self._tree)
        if LARGEST < abs(number) < math.inf:
            raise self.error(f"this is beyond {LARGEST:g}, too large to compute with. Use a smaller number.")
        return number

    def error(self, message: str) -> InputError:
        """An error that points at this expression in the user's text."""
        return self._tree.error(message)


def _leaf(kind: str, word: str, text: str) -> Node:
    return Node(kind, word, (), Text("model", text), 0, len(text))
