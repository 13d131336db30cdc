"""What is asked: a quantity, or a sum of quantiles."""

from collections.abc import Iterator
from dataclasses import dataclass

from mismeasure.bounding.programs.quantities import LogTransform, without_logs
from mismeasure.notation.resolve import Scope
from mismeasure.notation.syntax import Node
from mismeasure.notation.terms import Constant, Mean, Term, apply


@dataclass(frozen=True, slots=True)
class Quantile:
    """The least t with P(term <= t | given) at least `share`. It enters its query times `weight`."""

    term: Term
    given: Term | None
    share: float
    weight: float

    def chance(self, value: float, *, strictly: bool = False) -> Mean:
        return Mean(apply("<" if strictly else "<=", self.term, Constant(value)), self.given)


@dataclass(frozen=True, slots=True)
class Query:
    """With `quantiles`, it is their sum, and `quantity` is only the constant that is added to them."""

    text: str
    quantity: LogTransform
    quantiles: tuple[Quantile, ...] = ()

    def terms(self) -> list[Term]:
        return [self.quantity.inner, *(Mean(each.term, each.given) for each in self.quantiles)]


def query(node: Node, scope: Scope) -> Query:
    if node.kind == "overall":
        raise node.error("a query is always about everybody. Remove the word overall.")
    if not _has_quantile(node):
        return Query(node.text.content, without_logs(scope.query(node), node))
    parts = list(_summands(node, scope, 1.0))
    constant = sum(part for part in parts if not isinstance(part, Quantile))
    return Query(
        node.text.content, LogTransform(Constant(constant)), tuple(p for p in parts if isinstance(p, Quantile))
    )


def _has_quantile(node: Node) -> bool:
    return any(part.is_builtin("quantile") and not all(map(Node.as_setting, part.args)) for part in node.walk())


def _summands(node: Node, scope: Scope, weight: float) -> Iterator[Quantile | float]:
    node = node.bare()
    plain = [arg for arg in node.args if not _has_quantile(arg)]
    if node.is_builtin("quantile"):
        yield _quantile(node, scope, weight)
    elif not _has_quantile(node) and isinstance(constant := scope.quantity(node), Constant):
        yield weight * constant.value
    elif node.kind in ("+", "-", "negate") and len(plain) < len(node.args):
        for arg, sign in zip(node.args[::-1], (1.0 if node.kind == "+" else -1.0, 1.0), strict=False):
            yield from _summands(arg, scope, weight * sign)
    elif node.kind == "*" and len(plain) == 1 and isinstance(factor := scope.quantity(plain[0]), Constant):
        yield from _summands(next(arg for arg in node.args if arg is not plain[0]), scope, weight * factor.value)
    else:
        raise node.error("quantiles can be added and subtracted, but not mixed with other quantities. Ask for each.")


def _quantile(node: Node, scope: Scope, weight: float) -> Quantile:
    if len(node.args) != 2:
        raise node.error("quantile takes a term and a share, as in quantile(X, 0.5) or quantile(X | A = 1, 0.5).")
    inner, share = node.args[0], scope.number(node.args[1])
    if not 0 < share < 1:
        raise node.args[1].error(f"a quantile's share lies between 0 and 1, as 0.5 does for the median, not {share:g}.")
    term, given = (inner.args[0], scope.event(inner.args[1])) if inner.kind == "|" else (inner, None)
    if isinstance(resolved := scope.term(term), Constant):
        raise term.error("this is a plain number. Ask for the quantile of a variable.")
    return Quantile(resolved, given, share, weight)
