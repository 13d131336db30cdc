"""Whether a sample that breaks the model does so by more than noise, and the nearest distribution that keeps it."""

import math
from dataclasses import dataclass

from mismeasure.arrays import Floats
from mismeasure.bounding.answer import FitTest
from mismeasure.bounding.clock import Clock
from mismeasure.bounding.design_effect import effective_units
from mismeasure.bounding.engines import global_search, near
from mismeasure.bounding.linear import LinearSearch
from mismeasure.bounding.program import Objective, Program
from mismeasure.bounding.region import Region, region
from mismeasure.bounding.sample import Sample
from mismeasure.bounding.search import End, Undefined
from mismeasure.tails import chi_square_tail

REFUTED_BELOW = 0.005
NEWTON_STEPS = 12
REACH = 0.05


@dataclass(frozen=True, slots=True)
class Nearest:
    """`program` has the nearest distribution as its data. Without one, either none exists or time ran out."""

    test: FitTest
    program: Program | None = None
    point: Floats | None = None

    @property
    def refuted(self) -> bool:
        return self.test.p_value < REFUTED_BELOW


def nearest(program: Program, sample: Sample, clock: Clock) -> Nearest:
    """Cox and Shi's conditional chi-square test: the degrees of freedom are the rank of the constraints that bind."""
    around = region(program, sample, effective_units(sample))
    end = closest(around, program, clock)
    if sample.design and end.multipliers is not None:
        units = effective_units(sample, around.direction(end.multipliers), 1 - REFUTED_BELOW)
        around = region(program, sample, units)
        end = closest(around, program, clock)
    if end.solution is None:
        df = max(len(sample.patterns) - 1, 1)
        return Nearest(FitTest(max(end.bound, 0.0), df, chi_square_tail(end.bound, df)))
    point = end.solution.point
    df = max(around.rank(point), 1)
    return Nearest(
        FitTest(end.bound, df, chi_square_tail(end.bound, df)),
        around.fixed_at(point, program),
        point[: around.first],
    )


def closest(around: Region, program: Program, clock: Clock) -> End:
    """The least distance. Its solution is a vertex of a linear program that keeps the model's rows."""
    distance, folded = Objective(around.distance, low=0.0), program.folded()
    rows = Program(around.program.lower, around.program.upper, around.program.rows, program.networks, {}, ())
    if folded.linear:
        point, reach, found = LinearSearch(folded).simplex.nearest.point, math.inf, End(math.inf)
    else:
        try:
            found = global_search(rows, clock, gap=1e-3).least(distance)
        except Undefined:
            return End(math.inf)
        if found.solution is None:
            return found
        point, reach = found.solution.point, REACH
    for _ in range(NEWTON_STEPS):
        search = LinearSearch(near(rows, point, reach=None if math.isinf(reach) else reach))
        if not search.feasible():
            if rows.linear:
                break
            point = search.simplex.nearest.point
            continue
        end = search.least(distance)
        assert end.solution is not None
        if rows.violation(point := end.solution.point) <= 1e-9:
            return end
        reach /= 4
    return found
