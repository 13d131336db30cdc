"""A fit's queries as terms. Beside means, they may hold parameters, quantiles and shifts."""

from collections.abc import Collection
from dataclasses import dataclass

from mismeasure.errors import suggestion
from mismeasure.notation.resolve import ARITHMETIC, FUNCTIONS, QUANTITIES, Scope
from mismeasure.notation.syntax import Node
from mismeasure.notation.terms import Apply, Constant, Mean, Read, Term, apply, joined


@dataclass(frozen=True, slots=True)
class Quantile(Mean):
    """The least value at which the term's distribution, given the event, reaches `level`."""

    level: float = 0.5


@dataclass(frozen=True, slots=True)
class Shift(Read):
    """A variable in a world where each of `moves` is set to a term of the variables as they would have been."""

    moves: tuple[tuple[str, Term], ...] = ()


@dataclass(frozen=True, slots=True)
class QueryScope(Scope):
    """Outside a mean, a `Read` is of a parameter."""

    parameters: Collection[str] = ()

    def quantity(self, node: Node) -> Term:
        node = node.bare()
        if name := self._parameter(node):
            return Read(name)
        if node.is_builtin("quantile"):
            return self._quantile(node)
        if node.is_builtin("P") and len(node.args) == 1 and self._is_about_the_fit(node.args[0]):
            return self._belief(node.args[0])
        if node.kind in (*ARITHMETIC, "negate") or node.is_builtin(*FUNCTIONS):
            return self._arithmetic(node, self.quantity)
        if node.kind in ("name", "index", "call") and not node.is_builtin(*QUANTITIES):
            self._known(node)
        return Scope.quantity(self, node)

    def term(self, node: Node) -> Term:
        if name := self._parameter(node.bare()):
            raise node.error(
                f"the parameter {name} is the same for every row. Put it outside the mean, as in {name} * E[y]."
            )
        return Scope.term(self, node)

    def read(self, node: Node) -> Read:
        settings = [setting for arg in node.args if (setting := arg.as_setting())]
        moves = {
            self.variable(cause): value
            for cause, value in settings
            if self.variables.get(cause.word) is None and any(self._is_read(part) for part in value.walk())
        }
        if not moves:
            return Scope.read(self, node)
        if len({cause.word for cause, _ in settings}) < len(settings):
            raise node.error("a variable is set twice. Remove one.")
        if nested := [part for value in moves.values() for part in value.walk() if self._is_read(part) and part.args]:
            raise nested[0].error("a shift is arithmetic in plain variables, as in y(x = x + 10).")
        world = {
            self.variable(cause): self.level(cause, value.bare())
            for cause, value in settings
            if cause.word not in moves
        }
        shifts = ((name, self.term(moves[name])) for name in sorted(moves))
        return Shift(self.variable(node), tuple(sorted(world.items())), tuple(shifts))

    def _parameter(self, node: Node) -> str | None:
        if node.kind not in ("name", "index", "call") or node.word in (*self.variables, *self.constants):
            return None
        written = _bare(node.word if node.kind == "name" else node.written)
        return next((name for name in self.parameters if _bare(name) == written), None)

    def _known(self, node: Node) -> None:
        if node.word not in (*self.variables, *self.constants):
            names = [*self.parameters, *self.variables]
            raise node.error(f"{node.written!r} is not in the model. {suggestion(node.written, names, kind='names')}")

    def _is_about_the_fit(self, event: Node) -> bool:
        return any(self._parameter(part) or part.is_builtin(*QUANTITIES, "quantile") for part in event.walk())

    def _belief(self, node: Node) -> Term:
        """An event about quantities, which is true or false in each draw."""
        node = node.bare()
        if node.kind in ("and", "or", "not"):
            return Apply(node.kind, tuple(map(self._belief, node.args)))
        if node.kind != "compare":
            raise node.error("compare parameters or quantities here, as in P(y.x > 0).")
        sides = list(map(self.quantity, node.args))
        return joined(
            "and", [apply(sign, a, b) for sign, a, b in zip(node.word.split(), sides, sides[1:], strict=False)]
        )

    def _quantile(self, node: Node) -> Term:
        inner, level = node.args if len(node.args) == 2 else (node, None)
        if level is None or not isinstance(chance := self.term(level), Constant) or not 0.001 <= chance.value <= 0.999:
            raise node.error("write quantile(x, 0.9), with a share from 0.001 to 0.999.")
        inner, given = (inner.args[0], self.event(inner.args[1])) if inner.kind == "|" else (inner, None)
        return Quantile(self.term(inner), given, chance.value)


def _bare(name: str) -> str:
    return "".join(character for character in name if not character.isspace() and character not in "'\"`")
