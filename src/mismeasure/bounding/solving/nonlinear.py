"""Bounds over a polynomial program, valid at any moment, and the holes between them."""

import math
import time
from dataclasses import replace
from itertools import chain, pairwise

import numpy as np

from mismeasure.arrays import Floats, Interval
from mismeasure.bounding.programs.polynomial import Poly, degree, evaluated, minus, symbol, times
from mismeasure.bounding.programs.program import DEFINITION, Objective, Program, Row
from mismeasure.bounding.solving.clock import Clock
from mismeasure.bounding.solving.flows import expand_flows
from mismeasure.bounding.solving.lifting import lift_products
from mismeasure.bounding.solving.local import LocalSearch
from mismeasure.bounding.solving.newton import Projector
from mismeasure.bounding.solving.scaling import grain, sizes
from mismeasure.bounding.solving.scip import TOLERANCE, Goal, Outcome, solve_with_scip
from mismeasure.bounding.solving.search import SHARP, End, Extent, Undefined, attains

GAP = 0.4 * SHARP
HUGE = 1e5
RARE = 1e-5
ACCEPTED = 1e-6
RESOLUTION = 0.02
HOLE_SECONDS = 2.0
GUESSES, PROJECTING_SECONDS, GRACE = 3, 0.25, 0.05
FIRST_SHARE, FIRST_SECONDS, LOCAL_SHARE, LOCAL_SECONDS = 0.1, 1.5, 0.45, 4.0
FRUITLESS = 8
"""The local search ends after so many descents that gain nothing."""
MARGIN = 10 * TOLERANCE
NOTHING = Objective({}, low=0.0, high=0.0)


class GlobalSearch:
    def __init__(self, program: Program, clock: Clock, *, gap: float = GAP) -> None:
        self._program, self._clock, self._gap = program, clock, gap

    def feasible(self) -> bool | None:
        """SCIP's word that there is no point is checked by a second search, of a looser program by other steps."""
        valued, seconds = _Valued(self._program, NOTHING, self._clock), self._clock.allot()
        found = valued.guessed(1.0) or self._in_turns(valued, 1.0, seconds)
        if found.solution or found.bound < math.inf:
            return True if found.solution else None
        looser = _Valued(_loosened(self._program), NOTHING, self._clock).any_point(
            self._clock.left / self._clock.planned
        )
        return False if looser.bound == math.inf else True if valued.witnessed(looser, 1.0).solution else None

    def least(self, objective: Objective) -> End:
        return self._end(_Valued(self._program, objective, self._clock), 1.0)

    def bound(self, objective: Objective) -> End:
        """A proven lower bound, with no more effort to attain it."""
        valued = _Valued(self._program, objective, self._clock)
        end = valued.least(1.0, self._clock.allot(), self._gap)
        if -0.99 * valued.cap < end.bound < math.inf:
            return replace(end, bound=max(end.bound - MARGIN * max(abs(end.bound), valued.grain), objective.low))
        return End(objective.low, cut_short=end.cut_short)

    def extent(self, objective: Objective, *, holes: bool = True) -> Extent:
        valued, started = _Valued(self._program, objective, self._clock), time.monotonic()
        # An end that is settled at once goes first, so that the other has its time too.
        signs = (
            (-1.0, 1.0) if self._first_turn(valued, -1.0, self._clock.left / self._clock.planned).sharp else (1.0, -1.0)
        )
        ends = {sign: self._end(valued, sign) for sign in signs}
        lower, upper = ends[1.0], ends[-1.0].negated()
        if not holes:
            return Extent(lower, upper)
        if lower.attained is None or upper.attained is None or not math.isfinite(upper.bound - lower.bound):
            return Extent(lower, upper, resolution=math.inf)
        seconds = min(self._clock.left / self._clock.planned, max(HOLE_SECONDS, time.monotonic() - started))
        with self._clock.listening():
            return Extent(lower, upper, *valued.holes(time.monotonic() + seconds))

    def _end(self, valued: _Valued, sign: float) -> End:
        objective = valued.objective if sign > 0 else valued.objective.negated()
        end = self._in_turns(valued, sign, self._clock.allot())
        if end.attained is None and (guess := valued.guessed(sign)):
            bound = -math.inf if end.bound == math.inf else min(end.bound, guess.attained or 0.0)
            end = replace(guess, bound=bound, cut_short=end.cut_short)
        if end.bound == math.inf:
            if not valued.reached and all(self._nearest_zero(objective, side) for side in (1.0, -1.0)):
                raise Undefined
            end = replace(end, bound=-math.inf)
        if not end.sharp and (degree(objective.denominator) or objective.guards):
            # The solver may have stopped where the query is 0/0. Look again where it has a value.
            inner = _Valued(self._program, valued.objective, self._clock, floor=RARE * valued.grain)
            retried = inner.least(sign, self._clock.left / (self._clock.planned + 1), self._gap)
            if retried.attained is not None and (end.attained is None or retried.attained < end.attained):
                end = replace(retried, bound=min(end.bound, retried.attained), cut_short=end.cut_short)
                valued.reached |= inner.reached
        if end.bound <= -0.99 * valued.cap and objective.low == -math.inf:
            endless = (
                end.attained is not None and end.attained <= -0.1 * valued.cap and self._nearest_zero(objective, 1.0)
            )
            return replace(end, bound=-math.inf, attained=-math.inf if endless else end.attained)
        return replace(end, bound=max(end.bound - MARGIN * max(abs(end.bound), valued.grain), objective.low))

    def _first_turn(self, valued: _Valued, sign: float, seconds: float) -> End:
        if sign not in valued.first_turns:
            valued.first_turns[sign] = valued.least(sign, min(FIRST_SHARE * seconds, FIRST_SECONDS), self._gap)
        return valued.first_turns[sign]

    def _in_turns(self, valued: _Valued, sign: float, seconds: float) -> End:
        """SCIP settles most programs at once. In the rest it is slow to find points, so a local search follows."""
        deadline = time.monotonic() + seconds
        end = self._first_turn(valued, sign, seconds)
        if not end.cut_short or end.sharp:
            return end
        with self._clock.listening():
            end = valued.improved(end, sign, time.monotonic() + min(LOCAL_SHARE * seconds, LOCAL_SECONDS), self._gap)
        if attains(end.attained, end.bound, within=self._gap):
            return replace(end, cut_short=False)
        last = valued.least(sign, min(deadline - time.monotonic(), self._clock.left), self._gap, known=end.attained)
        best = last if last.attained is not None and (end.attained is None or last.attained < end.attained) else end
        bound = max(end.bound, last.bound)
        return replace(
            best, bound=bound if best.attained is None else min(bound, best.attained), cut_short=last.cut_short
        )

    def _nearest_zero(self, objective: Objective, sign: float) -> bool:
        """Whether sign * denominator can fall to zero."""
        valued = _Valued(self._program, Objective(objective.denominator, rows=objective.rows), self._clock)
        end = valued.least(sign, self._clock.left / (self._clock.planned + 1), TOLERANCE * valued.grain)
        return (
            end.attained is not None
            and end.attained <= ACCEPTED * valued.grain
            and (sign > 0 or end.bound >= -ACCEPTED * valued.grain)
        )


def _loosened(program: Program) -> Program:
    """The program with every row of the data or of an assumption allowed to miss by the margin."""
    rows = (
        row
        if row.source == DEFINITION
        else replace(row, lower=row.lower - MARGIN * row.unit, upper=row.upper + MARGIN * row.unit)
        for row in program.rows
    )
    return replace(program, rows=tuple(rows))


class _Valued:
    """The program with one more variable, the last, that equals the objective."""

    def __init__(self, program: Program, objective: Objective, clock: Clock, *, floor: float = 0.0) -> None:
        self.objective, self._clock = objective, clock
        self.reached: dict[float, Floats] = {}
        self.first_turns: dict[float, End] = {}
        if not objective.denominator or not all(objective.guards):
            raise Undefined
        self._written = expand_flows(program)
        base = self._written.program
        self._value = len(base.lower)
        self.grain = grain(program)
        self._tolerance = max(ACCEPTED * self.grain, 1e-13)
        top, bottom = (
            max(map(abs, poly.values()), default=1.0) for poly in (objective.numerator, objective.denominator)
        )
        cap = self.cap = HUGE * max(top / bottom, 1.0) if degree(objective.denominator) or objective.rows else math.inf
        self._limits = (
            objective.low if objective.low > -math.inf else -cap,
            objective.high if objective.high < math.inf else cap,
        )
        rows = [
            Row(
                minus(times(symbol(self._value), objective.denominator), objective.numerator),
                0.0,
                0.0,
                DEFINITION,
            )
        ]
        if floor:
            rows += [Row(poly, floor, math.inf, DEFINITION) for poly in (objective.denominator, *objective.guards)]
        self._program = replace(
            base,
            lower=np.append(base.lower, self._limits[0]),
            upper=np.append(base.upper, self._limits[1]),
            rows=(*base.rows, *objective.rows, *rows),
            objectives=(),
        )
        self._lifted = lift_products(self._program)
        self._sizes = sizes(self._program, self._lifted)
        self._sizes[self._value] = 1.0
        self._projectors: dict[tuple[bool, ...], Projector] = {}

    def least(
        self,
        sign: float,
        seconds: float,
        gap: float,
        limits: Interval | None = None,
        enough: float | None = None,
        known: float | None = None,
    ) -> End:
        """The least of sign * objective. Where a value is `known`, the search ends once its bound is that near."""
        grain = max(self.grain, 1e-2)
        proven = None if known is None else known - gap * max(abs(known), grain)
        goal = Goal(self._value, sign, limits or self._limits, seconds, gap, enough, grain, cutoff=proven)
        return self.witnessed(solve_with_scip(self._lifted, self._sizes, goal, self._clock), sign)

    def any_point(self, seconds: float) -> Outcome:
        goal = Goal(self._value, 1.0, self._limits, seconds, GAP, None, 1.0, cautious=True)
        return solve_with_scip(self._lifted, np.ones(len(self._sizes)), goal, self._clock)

    def witnessed(self, outcome: Outcome, sign: float) -> End:
        """A search's bound, with the best of its points that passes our own check once it is polished."""
        for point in outcome.points:
            point = point[: self._value + 1]
            polished = self._projected(point, (point[-1], point[-1]))
            polished = self._projected(point, self._limits) if polished is None else polished
            value = self._accepted(point if polished is None else polished)
            if value is not None:
                solution = self._written.solution(self.reached[value])
                return End(min(outcome.bound, sign * value), sign * value, solution, cut_short=outcome.cut_short)
        return End(outcome.bound, cut_short=outcome.cut_short)

    def improved(self, end: End, sign: float, deadline: float, gap: float) -> End:
        """With the best point that is known or that a local search finds, until one meets the bound."""
        end = replace(end, bound=max(end.bound, self.objective.low if sign > 0 else -self.objective.high))
        conditions = [poly for poly in (self.objective.denominator, *self.objective.guards) if degree(poly)]
        floors = (Row(poly, RARE * self.grain, math.inf, DEFINITION) for poly in conditions if self._is_positive(poly))
        search, fruitless = LocalSearch(replace(self._program, rows=(*self._program.rows, *floors))), 0
        for point in chain(list(self.reached.values()), search.points(sign, deadline, np.random.default_rng(0))):
            found = self.witnessed(Outcome(end.bound, [point], end.cut_short), sign)
            gain = (
                -math.inf
                if found.attained is None
                else (math.inf if end.attained is None else end.attained) - found.attained
            )
            end, fruitless = found if gain > 0 else end, 0 if gain > gap else fruitless + 1
            if attains(end.attained, end.bound, within=gap) or fruitless >= FRUITLESS or self._clock.interrupted:
                break
        return end

    def _is_positive(self, poly: Poly) -> bool:
        return all(c > 0 and all(self._program.lower[v] >= 0 for v in monomial) for monomial, c in poly.items())

    def guessed(self, sign: float) -> End | None:
        """Any feasible point that Newton's steps reach from a few random starts. It proves no bound."""
        random = np.random.default_rng(0)
        for _ in range(GUESSES):
            if not self._clock.left:
                break
            point = self._projected(random.uniform(0.05, 0.5, self._value + 1), self._limits)
            if point is not None and (value := self._accepted(point)) is not None:
                return End(-math.inf, sign * value, self._written.solution(point))
        return None

    def holes(self, deadline: float) -> tuple[list[Interval], float]:
        """Fill the range with attained values; where that fails, prove the gap empty."""
        holes: list[Interval] = []
        wanted = max(RESOLUTION * (max(self.reached) - min(self.reached)), 10 * SHARP)
        settled: dict[float, float] = {}
        while True:
            open_ = [(b - a, a, b) for a, b in pairwise(sorted(self.reached)) if a not in settled]
            width, low, high = max(open_, default=(0.0, 0.0, 0.0))
            if width <= wanted or time.monotonic() > deadline or self._clock.interrupted:
                return sorted(holes), max(wanted, width, *settled.values())
            middle, inner = (low + high) / 2, (low + width / 4, high - width / 4)
            for weight in (0.5, 0.05, 0.95):
                point = self._projected(
                    weight * self.reached[low] + (1 - weight) * self.reached[high], (middle, middle)
                )
                if point is not None and (value := self._accepted(point)) is not None and inner[0] < value < inner[1]:
                    break
            else:
                below = self.least(
                    -1.0, deadline - time.monotonic(), GAP, (self._limits[0], middle), -inner[0]
                ).negated()
                if below.attained is not None and below.attained >= inner[0]:
                    continue
                above = self.least(1.0, deadline - time.monotonic(), GAP, (middle, self._limits[1]), inner[1])
                if above.attained is not None and above.attained <= inner[1]:
                    continue
                start = max(value for value in self.reached if value < middle)
                stop = min(value for value in self.reached if value > middle)
                hole = max(below.bound, start), min(above.bound, stop)
                proven = hole[0] < middle < hole[1]
                holes += [hole] if proven else []
                settled[start] = max(hole[0] - start, stop - hole[1]) if proven else stop - start

    def _projected(self, start: Floats, limits: Interval) -> Floats | None:
        at = start.tolist()
        binding = tuple(
            not row.guards or all(evaluated(g, at) > self._tolerance for g in row.guards) for row in self._program.rows
        )
        if binding not in self._projectors:
            rows = [row for row, binds in zip(self._program.rows, binding, strict=True) if binds]
            self._projectors[binding] = Projector(self._program, rows)
        return self._projectors[binding].projected(start, limits, min(PROJECTING_SECONDS, self._clock.left + GRACE))

    def _accepted(self, point: Floats) -> float | None:
        """Record the objective's value at a point, if the point keeps every row and the value is defined."""
        objective, at = self.objective, point.tolist()
        conditions = [poly for poly in (objective.denominator, *objective.guards) if degree(poly)]
        top = abs(evaluated(objective.numerator, at))
        vanishing = [
            abs(evaluated(poly, at)) + (top if poly is objective.denominator else 0) < RARE / 2 * self.grain
            for poly in conditions
        ]
        if any(vanishing) or self._program.violation(point, self._tolerance) > self._tolerance:
            return None
        bottom = evaluated(objective.denominator, at)
        value = min(
            max(evaluated(objective.numerator, at) / bottom if bottom else at[-1], self._limits[0]),
            self._limits[1],
        )
        self.reached[value] = point
        return float(value)
