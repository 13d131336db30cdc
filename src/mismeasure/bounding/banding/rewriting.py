"""Terms of continuous variables as look-up tables on their levels.

Where the bands do not settle a comparison, a unit of the relaxation may take it either way. The restriction has no
such units.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import reduce

import numpy as np

from mismeasure.arrays import Array, Floats
from mismeasure.bounding.banding.bands import Banding
from mismeasure.bounding.banding.comparisons import Affine, affine, is_curved, without_abs
from mismeasure.bounding.banding.enclosure import ROUNDING, Box, derivative, enclosure, truth
from mismeasure.bounding.banding.levels import Levels
from mismeasure.bounding.posing.claims import Claim, Inequality, Never, RisingMeans
from mismeasure.bounding.programs.circuit import MAX_TABLE, Lookup, Tabulated
from mismeasure.errors import InputError, TooLarge, listing
from mismeasure.notation.scales import Scale
from mismeasure.notation.terms import Apply, Mean, Read, Term, apply, is_comparison, joined, reads
from mismeasure.operators import evaluate

MOST_VALUES, DIGITS, RATIO = 600, 4, 1.25


class Rewriter:
    """`doubts` gathers the events in which a restriction's levels do not settle a comparison."""

    def __init__(
        self, levels: Mapping[str, Levels], scales: Mapping[str, Scale], banding: Banding, *, restricted: bool
    ) -> None:
        self.doubts: list[Term] = []
        self._levels, self._scales, self._arms, self._restricted = levels, scales, banding.arms, restricted
        self._ranges = banding.problem.ranges
        self._made: dict[Term, Term] = {}
        self._values = {name: Lookup((self._axis(name),), each.values) for name, each in levels.items()}

    def claim(self, claim: Claim) -> Claim:
        match claim:
            case Never(event):
                return Never(self.term(event))
            case Inequality(smaller, larger, equal):
                return Inequality(self.term(smaller), self.term(larger), equal)
            case RisingMeans(outcomes):
                return replace(claim, outcomes=tuple(map(self.term, outcomes)))
        return claim

    def term(self, term: Term) -> Term:
        return self._rewritten(without_abs(term, self._levels))

    def _rewritten(self, term: Term) -> Term:
        if term not in self._made:
            self._made[term] = self._anew(term) if any(read.name in self._levels for read in reads(term)) else term
        return self._made[term]

    def _anew(self, term: Term) -> Term:
        if isinstance(term, Mean):
            return Mean(self._rewritten(term.term), term.given and self._rewritten(term.given))
        if isinstance(term, Read):
            self._check_settled([term])
            return Tabulated("value", (term,), (self._values[term.name],))
        assert isinstance(term, Apply)
        if is_comparison(term):
            return self._comparison(term)
        if is_curved(term, self._levels):
            return self._curve(term)
        return replace(term, args=tuple(map(self._rewritten, term.args)))

    def _comparison(self, term: Apply) -> Term:
        boxes, form = self._boxes(term), affine(apply("-", *term.args))
        if not self._restricted:
            boxes |= {read: self._unending(read.name, *box) for read, box in boxes.items() if read.name in self._ranges}
        with np.errstate(invalid="ignore"):
            must, can = enclosure(term, boxes) if form is None else truth(term.operator, self._signs(term, form, boxes))
        if not self._restricted:
            return self._tabulated(term, must, can)
        if (must != can).any():
            self.doubts.append(self._tabulated(term, can - must))
        return self._tabulated(term, must)

    def _unending(self, name: str, low: Floats, high: Floats) -> Box:
        """In a comparison, the last band towards an infinite end needs no stand-in for that."""
        least, most = self._ranges[name]
        return (
            np.where((low == low.min()) & math.isinf(least), least, low),
            np.where((high == high.max()) & math.isinf(most), most, high),
        )

    def _signs(self, term: Apply, form: Affine, boxes: Mapping[Read, Box]) -> dict[int, Array]:
        """Whether the affine function can be negative, zero and positive at each combination of levels."""
        ends = [(slope * boxes[read][0], slope * boxes[read][1]) for read, slope in form.slopes.items()]
        least, most = (
            sum((side(*pair) for pair in ends), np.array(form.constant)) for side in (np.minimum, np.maximum)
        )
        noise = ROUNDING * sum(
            (np.nan_to_num(np.abs(pair), posinf=0).max(axis=0) for pair in ends), np.array(abs(form.constant))
        )
        slopes = {read: slope for read, slope in form.slopes.items() if read.name in self._levels}
        together: Array = np.array(False)
        if len(slopes) == 2 and math.prod(slopes.values()) < 0:
            corners = [sum((pair[i] for pair in ends), form.constant) for i in (0, 1)]
            first, second = (self._along(term, read, "sources" if self._restricted else "ends") for read in slopes)
            together = (first >= 0) & (second >= 0) & ((first == second) == self._restricted)
            together = together & np.isfinite(corners[0]) & np.isfinite(corners[1])
            if not self._restricted:
                # One is rounded up and the other down only from the triangle on one side of the diagonal.
                corners.append(sum((s * self._at(term, r) for r, s in form.slopes.items()), form.constant))
            least = np.where(together, reduce(np.minimum, corners), least)
            most = np.where(together, reduce(np.maximum, corners), most)
        negative, positive = least < -noise, most > noise
        zero = negative == positive
        for sign, extreme in ((1, least), (-1, most)):
            reached = (
                boxes[read][0] == boxes[read][1] if sign * slope > 0 else self._along(term, read, "closed")
                for read, slope in slopes.items()
            )
            zero = zero | ((np.abs(extreme) <= noise) & (self._restricted | reduce(np.logical_and, reached, ~together)))
        return {-1: negative, 0: zero, 1: positive}

    def _curve(self, term: Apply) -> Term:
        """Rounding moves the mean of f by at most the sum over its reads of width * (range of the slope) / 4."""
        boxes = self._boxes(term)
        if self._restricted:
            with np.errstate(all="ignore"):
                values = evaluate(np, term, lambda read: self._points(term, read))
            return self._in_digits(term, values.mean(axis=-1), values.mean(axis=-1))
        (low, high), error = enclosure(term, boxes), np.array(0.0)
        with np.errstate(all="ignore"):
            for read in (read for read in boxes if read.name in self._levels):
                width, slope = boxes[read][1] - boxes[read][0], derivative(term, read)
                least, most = (-np.inf, np.inf) if slope is None else enclosure(slope, boxes)
                whole = self._along(term, read, "ends") < 0
                error = error + np.where(width > 0, np.where(whole, np.inf, width * (most - least) / 4), 0.0)
            value, better = evaluate(np, term, lambda read: self._at(term, read)), error < (high - low) / 4
            return self._in_digits(term, np.where(better, value - error, low), np.where(better, value + error, high))

    def _in_digits(self, term: Apply, low: Floats, high: Floats) -> Term:
        """A program has a row for each value of a table, so one with many is written as a sum of some with few."""
        whole = self._tabulated(term, low, high)
        if len(np.unique(low)) <= MOST_VALUES:
            return whole
        least, digits = 1e-9 * float(np.abs([low, high]).max()), []
        for _ in range(DIGITS):
            digit = np.where(low > 0, _coarse(low, least, np.floor), -_coarse(-low, least, np.ceil))
            digits.append(self._tabulated(term, digit))
            low, high = low - digit, high - digit
        rest = [] if self._restricted else [self._tabulated(term, 0 * high, _coarse(high, least, np.ceil))]
        return joined("+", digits + rest)

    def _tabulated(self, term: Apply, *tables: Array) -> Term:
        operands = reads(term)
        if not all(np.isfinite(table).all() for table in tables):
            raise InputError(
                f"A term's {term.operator!r} has no finite value somewhere in the range of "
                f"{listing({read.name for read in operands})}, as in log(0). Narrow the range, or rewrite the term."
            )
        tables = tables[:1] if (tables[0] == tables[-1]).all() else tables
        if len(tables) > 1:
            self._check_settled(operands)
        axes = tuple(self._axis(read.name) for read in operands)
        lookups = (Lookup(axes, np.broadcast_to(table, tuple(map(len, axes)))) for table in tables)
        return Tabulated(operands[0].name, tuple(operands), tuple(lookups))

    def _check_settled(self, operands: list[Read]) -> None:
        if arm := next((read.name for read in operands if read.name in self._arms), None):
            raise InputError(
                f"{arm!r} is continuous and has no cause, so it can only be compared with numbers, as in {arm} > 40. "
                "To adjust for it, take it out of the graph and name it under `covariates`."
            )

    def _boxes(self, term: Apply) -> dict[Read, Box]:
        if math.prod(len(self._axis(read.name)) for read in reads(term)) > MAX_TABLE:
            raise TooLarge(f"A term's {term.operator!r} joins too many continuous values. Compare them two at a time.")
        return {read: (self._along(term, read, "low"), self._along(term, read, "high")) for read in reads(term)}

    def _axis(self, name: str) -> Floats:
        return (
            np.arange(float(len(self._levels[name].low)))
            if name in self._levels
            else np.array(self._scales[name].values)
        )

    def _along(self, term: Apply, read: Read, field: str) -> Array:
        """Something of each level of a read, along the read's own axis of the term's table."""
        own = getattr(self._levels[read.name], field) if read.name in self._levels else self._axis(read.name)
        return own.reshape(*(-1 if other == read else 1 for other in reads(term)), *own.shape[1:])

    def _at(self, term: Apply, read: Read) -> Array:
        return self._along(term, read, "values")

    def _points(self, term: Apply, read: Read) -> Array:
        points = self._along(term, read, "points")
        return points if read.name in self._levels else points[..., None]


def _coarse(values: Floats, least: float, rounded: np.ufunc) -> Floats:
    """Positive values rounded down or up to a geometric series that starts at `least`, or to zero."""
    with np.errstate(all="ignore"):
        steps = rounded(np.log(values / least) / math.log(RATIO))
    return np.asarray(
        np.where(values > 0, np.where(steps < 0, least * (rounded is np.ceil), least * RATIO**steps), 0.0)
    )
