"""Arithmetic on means, kept as one ratio of polynomials so that whatever can stay linear does."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from mismeasure.arrays import Interval
from mismeasure.bounding.programs.polynomial import ONE, Poly, combined, divided, evaluated, minus, symbol, times
from mismeasure.bounding.programs.program import DEFINITION, Draft, Objective, Row
from mismeasure.notation.syntax import Node
from mismeasure.notation.terms import Apply, Constant, Mean, Term, apply, parts, summands

OUT_OF_REACH = 1e6
MeanParts = Callable[[Mean], tuple[Poly, Poly, Interval]]
"""Gives a conditional mean's numerator and denominator, and the range of its term."""


@dataclass(frozen=True, slots=True)
class LogTransform:
    """`inner` itself, or scale * log(inner) + shift."""

    inner: Term
    logged: bool = False
    scale: float = 1.0
    shift: float = 0.0

    def __call__(self, value: float) -> float:
        return self.scale * (math.log(value) if value > 0 else -math.inf) + self.shift if self.logged else value

    def inverse(self, value: float) -> float:
        return math.exp(min((value - self.shift) / self.scale, 700))


def without_logs(term: Term, node: Node) -> LogTransform:
    """Turn a sum of logs into the log of one ratio, whose bounds give the sum's."""
    if not _has_log(term):
        return LogTransform(term)
    inner: Term = Constant(1.0)
    scale, shift = 0.0, 0.0
    for weight, part in summands(term):
        scale = scale or (0.0 if isinstance(part, Constant) else weight)
        if isinstance(part, Constant):
            shift += weight * part.value
        elif (
            isinstance(part, Apply)
            and part.operator == "log"
            and abs(weight) == abs(scale) != 0
            and not _has_log(part.args[0])
        ):
            inner = apply("*" if weight == scale else "/", inner, part.args[0])
        else:
            raise node.error(
                "bounds can add and subtract logs, but not mix them with other quantities. Rewrite it as a ratio."
            )
    return LogTransform(inner, True, scale, shift)


def _has_log(term: Term) -> bool:
    return isinstance(term, Apply) and (term.operator == "log" or any(map(_has_log, term.args)))


def means(term: Term) -> list[Mean]:
    return [part for part in parts(term) if isinstance(part, Mean)]


@dataclass(frozen=True, slots=True)
class Ratio:
    """`signed` says that the denominator may be negative. Guards are conditions that were divided out."""

    numerator: Poly
    denominator: Poly
    range: Interval
    signed: bool = False
    guards: tuple[Poly, ...] = ()


class Algebra:
    """Builds ratios. Where unknowns multiply, it names the factors and keeps their definitions in `rows`."""

    def __init__(self, draft: Draft, mean: MeanParts) -> None:
        self.rows: list[Row] = []
        self._draft, self._mean = draft, mean
        self._names: dict[object, Poly] = {}

    def objective(self, term: Term) -> Objective:
        found = self.ratio(term)
        return Objective(found.numerator, found.denominator, *found.range, found.guards, tuple(self.rows))

    def inequality(self, smaller: Term, larger: Term, equal: bool, source: int) -> list[Row]:
        """Multiplied through by the denominator, a row holds trivially when a condition is impossible."""
        found = self.ratio(apply("-", larger, smaller))
        if found.signed and not equal:
            found = self._quotient(found)
        low, high = found.range
        if high < -OUT_OF_REACH or (equal and low > OUT_OF_REACH):
            # Solvers take a huge limit for infinity. Like any that is out of reach, it leaves only a zero denominator.
            found = replace(found, numerator=minus({}, found.denominator))
        return [*self.rows, Row(found.numerator, 0.0, 0.0 if equal else math.inf, source, found.guards)]

    def ratio(self, term: Term) -> Ratio:
        if isinstance(term, Constant):
            return Ratio({(): term.value} if term.value else {}, ONE, (term.value, term.value))
        if isinstance(term, Mean):
            numerator, denominator, extent = self._mean(term)
            unknown = not self._draft.is_linear(numerator) and not self._draft.is_known(denominator)
            if unknown and (quotient := divided(numerator, denominator)) is not None:
                return Ratio(quotient, ONE, extent, guards=(denominator,))
            return Ratio(numerator, denominator, extent)
        assert isinstance(term, Apply)
        a, b = (self.ratio(arg) for arg in term.args)
        if term.operator in ("+", "-"):
            return self._sum(a, b, 1.0 if term.operator == "+" else -1.0)
        return self._product(a, b) if term.operator == "*" else self._division(a, b)

    def _sum(self, a: Ratio, b: Ratio, sign: float) -> Ratio:
        known = self._draft.is_known
        if a.denominator != b.denominator:
            # Cross-multiply only where that joins no two unknowns.
            for _ in range(2):
                if not known(a.denominator) and not (known(b.numerator) and known(b.denominator)):
                    a = self._quotient(a)
                a, b = b, a
        low, high = sorted(sign * end for end in b.range)
        extent, guards = (a.range[0] + low, a.range[1] + high), _merged(a, b)
        if a.denominator == b.denominator:
            return Ratio(combined([(1, a.numerator), (sign, b.numerator)]), a.denominator, extent, a.signed, guards)
        numerator = combined([(1, times(a.numerator, b.denominator)), (sign, times(b.numerator, a.denominator))])
        return Ratio(numerator, times(a.denominator, b.denominator), extent, a.signed or b.signed, guards)

    def _product(self, a: Ratio, b: Ratio) -> Ratio:
        numerator, denominator = (
            self._times(a.numerator, b.numerator),
            self._times(a.denominator, b.denominator),
        )
        return Ratio(numerator, denominator, range_product(a.range, b.range), a.signed or b.signed, _merged(a, b))

    def _division(self, a: Ratio, b: Ratio) -> Ratio:
        conditional = [not self._draft.is_known(part.denominator) and math.isfinite(sum(part.range)) for part in (a, b)]
        if all(conditional) and a.denominator != b.denominator:
            # Named, each conditional mean keeps to its range even where its condition vanishes.
            a, b = self._quotient(a), self._quotient(b)
        low, high = b.range
        if self._draft.is_known(b.numerator) and self._draft.is_known(b.denominator):
            negative, either = evaluated(times(b.numerator, b.denominator), self._draft.lower) < 0, False
        else:
            negative, either = high <= 0, low < 0 < high
        inverse = (-math.inf, math.inf)
        if not low < 0 < high:
            inverse = (1 / high if high else -math.inf, 1 / low if low else math.inf)
        if a.denominator == b.denominator:
            numerator, denominator = a.numerator, b.numerator
        else:
            numerator, denominator = (
                self._times(a.numerator, b.denominator),
                self._times(a.denominator, b.numerator),
            )
        if negative:
            numerator, denominator = minus({}, numerator), minus({}, denominator)
        return Ratio(
            numerator,
            denominator,
            range_product(a.range, inverse),
            a.signed or b.signed or either,
            _merged(a, b),
        )

    def _times(self, a: Poly, b: Poly) -> Poly:
        if self._draft.is_known(a) or self._draft.is_known(b):
            return times(a, b)
        return times(self._named(a), self._named(b))

    def _named(self, poly: Poly) -> Poly:
        if len(poly) == 1:
            return poly
        if (key := frozenset(poly.items())) not in self._names:
            draft, low, high = self._draft, 0.0, 0.0
            for monomial, coefficient in poly.items():
                extent = (coefficient, coefficient)
                for v in monomial:
                    extent = range_product(
                        extent, (0.0, 1.0) if v in draft.shares else (draft.lower[v], draft.upper[v])
                    )
                low, high = low + extent[0], high + extent[1]
            self._names[key] = symbol(draft.variables(1, low, high))
            self.rows.append(Row(minus(self._names[key], poly), 0.0, 0.0, DEFINITION))
        return self._names[key]

    def _quotient(self, found: Ratio) -> Ratio:
        value = symbol(self._draft.variables(1, *found.range))
        definition = minus(times(value, self._named(found.denominator)), found.numerator)
        self.rows.append(Row(definition, 0.0, 0.0, DEFINITION))
        guards = found.guards if found.signed else (*found.guards, found.denominator)
        return Ratio(value, ONE, found.range, guards=guards)


def _merged(a: Ratio, b: Ratio) -> tuple[Poly, ...]:
    return (*a.guards, *(guard for guard in b.guards if guard not in a.guards))


def range_product(a: Interval, b: Interval) -> Interval:
    corners = [x * y if x and y else 0.0 for x in a for y in b]
    return min(corners), max(corners)
