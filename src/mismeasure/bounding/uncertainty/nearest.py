"""Whether a sample that breaks the model does so by more than noise, and the nearest distribution that keeps it."""

import math
from dataclasses import dataclass, replace

from mismeasure.arrays import Floats
from mismeasure.bounding.answer import FitTest
from mismeasure.bounding.posing.sample import Sample
from mismeasure.bounding.programs.program import Objective, Program
from mismeasure.bounding.solving.clock import Clock
from mismeasure.bounding.solving.engines import global_search, near
from mismeasure.bounding.solving.linear import LinearSearch
from mismeasure.bounding.solving.search import End, Undefined
from mismeasure.bounding.uncertainty.design_effect import effective_units
from mismeasure.bounding.uncertainty.region import Region, region
from mismeasure.tails import chi_square_tail

REFUTED_BELOW = 0.005
NEWTON_STEPS = 16
REACH = 0.05


@dataclass(frozen=True, slots=True)
class Nearest:
    """`program` has the nearest distribution as its data. Without one, either none exists or time ran out."""

    test: FitTest
    program: Program | None = None

    @property
    def refuted(self) -> bool:
        return self.test.p_value < REFUTED_BELOW


def nearest(program: Program, sample: Sample, clock: Clock) -> Nearest:
    """Cox and Shi's conditional chi-square test: the degrees of freedom are the rank of the constraints that bind."""
    around = region(program, sample, effective_units(sample))
    end, df = closest(around, program, clock)
    if sample.design and end.multipliers is not None:
        units = effective_units(sample, around.direction(end.multipliers), 1 - REFUTED_BELOW)
        around = region(program, sample, units)
        end, df = closest(around, program, clock)
    df = max(df, 1)
    if end.solution is None:
        return Nearest(FitTest(max(end.bound, 0.0), df, chi_square_tail(end.bound, df)))
    point = end.solution.point
    return Nearest(
        FitTest(end.bound, df, chi_square_tail(end.bound, df)),
        around.fixed_at(point, program),
    )


def closest(around: Region, program: Program, clock: Clock) -> tuple[End, int]:
    """The least distance, and the rank of the constraints that hold its solution."""
    distance, folded = Objective(around.distance, low=0.0), program.folded()
    rows = replace(around.program, objectives=())
    if folded.linear:
        found = _by_tangents(
            around, rows, LinearSearch(folded, seconds=clock.seconds).simplex.nearest.point, 1.0, clock
        )
        if found or rows.linear:
            return found or (End(math.inf), 1)
    try:
        end = global_search(rows, clock, gap=1e-3).least(distance)
    except Undefined:
        return End(math.inf), 1
    if end.solution is None:
        if global_search(rows, clock).feasible() is False:
            return End(math.inf), 1
        return end, max(len(around.knots) - 1, 1)
    return _by_tangents(around, rows, end.solution.point, REACH, clock) or (end, around.rank(end.solution.point))


def _by_tangents(around: Region, rows: Program, point: Floats, reach: float, clock: Clock) -> tuple[End, int] | None:
    """Linear programs within a shrinking reach.

    The rank is taken early, before the reach adds constraints of its own.
    """
    rank = 1
    for step in range(NEWTON_STEPS):
        search = LinearSearch(rows if rows.linear else near(rows, point, reach=reach), seconds=clock.seconds)
        if not search.feasible() or (end := search.least(Objective(around.distance, low=0.0))).solution is None:
            return None
        point, rank = end.solution.point, around.rank(end.solution.point) if step < 2 else rank
        if rows.linear or rows.violation(point) <= 1e-10:
            return end, rank
        reach /= 5
    return None
