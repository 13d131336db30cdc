"""Whether a sample that breaks the model does so by more than noise, and the nearest distribution that keeps it."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace

from mismeasure.arrays import Floats
from mismeasure.bounding.answer import FitTest
from mismeasure.bounding.posing.sample import Sample
from mismeasure.bounding.programs.program import Objective, Program
from mismeasure.bounding.solving.clock import Clock
from mismeasure.bounding.solving.engines import global_search, linearise, search
from mismeasure.bounding.solving.linear import LinearSearch
from mismeasure.bounding.solving.search import End, attains
from mismeasure.bounding.uncertainty.design_effect import effective_units, kish_size
from mismeasure.bounding.uncertainty.region import Region, region
from mismeasure.errors import SolverError
from mismeasure.tails import chi_square_tail

REFUTED_BELOW = 0.005
NEWTON_STEPS = 16
REACH = 0.05
SETTLED = 0.02
"""A distance this close to its proven bound is the least."""


@dataclass(frozen=True, slots=True)
class Nearest:
    """`program` has the nearest distribution as its data. Without one, either none exists or time ran out.

    The test's statistic is a proven lower bound, or else the distance to a distribution that passes it.
    """

    test: FitTest
    program: Program | None = None

    @property
    def refuted(self) -> bool:
        return self.test.p_value < REFUTED_BELOW


def nearest(program: Program, sample: Sample, arms: Collection[str], clock: Clock) -> Nearest:
    """Cox and Shi's conditional chi-square test: the degrees of freedom are the rank of the constraints that bind."""
    around = region(program, sample, kish_size(sample))
    end, df = minimise_distance(around, program, clock)
    if sample.design:
        # A search that was cut short gives no direction, and then each cluster must count as one unit.
        units = min(kish_size(sample), sample.design.independent_units)
        if end.multipliers is not None:
            units = effective_units(sample, arms, around.direction(end.multipliers), 1 - REFUTED_BELOW)
        around = region(program, sample, units)
        end, df = minimise_distance(around, program, clock)
    if end.solution and end.attained is not None:
        reached = Nearest(_test(end.attained, df), around.fixed_at(end.solution.point, program))
        if not reached.refuted or attains(end.attained, end.bound, within=SETTLED):
            return reached
    # The rank at the nearest distribution is not known, so it is taken to be the largest possible.
    return Nearest(_test(end.bound, sample.masses.size - 1))


def _test(distance: float, df: int) -> FitTest:
    return FitTest(max(distance, 0.0), max(df, 1), chi_square_tail(distance, max(df, 1)))


def minimise_distance(around: Region, program: Program, clock: Clock) -> tuple[End, int]:
    """The least distance, and the rank of the constraints that hold its solution."""
    distance, folded = Objective(around.distance, low=0.0), program.folded()
    rows = replace(around.program, objectives=())
    if folded.linear:
        start = LinearSearch(folded, seconds=clock.seconds).simplex.nearest.point
        if found := _by_tangents(around, rows, start, 1.0, clock):
            return found
    end = End(0.0) if rows.linear else global_search(rows, clock, gap=1e-3).least(distance)
    if end.solution is None:
        return (End(math.inf) if search(rows, clock).feasible() is False else end), 1
    polished, rank = _by_tangents(around, rows, end.solution.point, REACH, clock) or (
        end,
        around.rank(end.solution.point),
    )
    # The tangents find a nearest point in a neighbourhood only, so the proof remains the global one.
    return replace(polished, bound=min(end.bound, polished.bound)), rank


def _by_tangents(around: Region, rows: Program, point: Floats, reach: float, clock: Clock) -> tuple[End, int] | None:
    """Linear programs within a shrinking reach.

    The rank is taken early, before the reach adds constraints of its own.
    """
    rank = 1
    for step in range(NEWTON_STEPS):
        tangent = LinearSearch(rows if rows.linear else linearise(rows, point, reach=reach), seconds=clock.seconds)
        try:
            if not tangent.feasible() or (end := tangent.least(Objective(around.distance, low=0.0))).solution is None:
                return None
        except SolverError:
            # About a poor point, as a search that was cut short leaves, the tangent program is barely feasible.
            if rows.linear:
                raise
            return None
        point, rank = end.solution.point, around.rank(end.solution.point) if step < 2 else rank
        if rows.linear or rows.violation(point) <= 1e-10:
            return end, rank
        reach /= 5
    return None
