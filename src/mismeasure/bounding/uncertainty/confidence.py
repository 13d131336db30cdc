"""Confidence limits for the ends of the bounds: the extremes of the query over distributions near the sample."""

import math
from dataclasses import dataclass, replace

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bounding.answer import FitTest
from mismeasure.bounding.posing.sample import Sample
from mismeasure.bounding.programs.program import DATA, Objective, Program
from mismeasure.bounding.solving.clock import Clock
from mismeasure.bounding.solving.engines import global_search, linearise
from mismeasure.bounding.solving.lifting import envelope
from mismeasure.bounding.solving.linear import LinearSearch
from mismeasure.bounding.solving.search import End, Undefined
from mismeasure.bounding.uncertainty.box import box_region
from mismeasure.bounding.uncertainty.design_effect import effective_units, fewest_clusters, kish_size
from mismeasure.bounding.uncertainty.nearest import minimise_distance
from mismeasure.bounding.uncertainty.region import Region, region
from mismeasure.errors import SolverError, TooLarge
from mismeasure.tails import chi_square_quantile

ASYMPTOTIC, FINITE = "conditional chi-square", "finite-sample"
OUT_OF_TIME = "The search for it ran out of time."
SMALL_ARM, SMALL_GROUP, FEW_CLUSTERS = 20, 10, 8
ROUNDS = 4
FEW_PATTERNS, FEW_ARCS = 64, 1_000
REACH = 0.25
GAP = 1e-3
STEPS, STILL = 20, 1e-3


@dataclass(frozen=True, slots=True)
class LimitTask:
    """The lower confidence limit of one objective, to be found. `point` attains its bound in `program`.

    `test` is that of a borderline sample. A `regular` problem has no local extremes.
    """

    program: Program
    objective: Objective
    sample: Sample
    point: Floats | None
    level: float
    method: str
    linear: bool
    regular: bool
    arms: frozenset[str]
    test: FitTest | None


@dataclass(frozen=True, slots=True)
class ConfidenceLimit:
    """A valid limit. `trouble` says why it may be further out than the method would put it."""

    value: float
    trouble: str | None = None


def asymptotics_apply(sample: Sample, given: frozenset[str]) -> bool:
    """Whether every arm is large enough, and the clusters many enough, for the asymptotic interval."""
    design = sample.design
    clustered = design is not None and design.clusters is not None
    if design and clustered and (design.independent_units < FEW_CLUSTERS or fewest_clusters(sample, given) < 2):
        return False
    groups = _arm_sizes(sample, given)
    arms = groups.sum(axis=0)
    return bool(arms[arms > 0.01].min(initial=math.inf) >= SMALL_ARM) and not _are_thin(groups)


def has_thin_strata(sample: Sample, given: frozenset[str]) -> bool:
    groups = _arm_sizes(sample, given)
    return _are_thin(groups) and not _are_thin(groups.sum(axis=0))


def _arm_sizes(sample: Sample, given: frozenset[str]) -> Floats:
    others = tuple(axis for axis, name in enumerate(sample.names, 1) if name not in given)
    return np.asarray(sample.direct.sum(axis=others) * kish_size(sample) + 1e-6)


def _are_thin(groups: Floats) -> bool:
    return bool(groups[groups < SMALL_GROUP].sum() > 0.1 * groups.sum())


def lower_limit(limit: LimitTask, clock: Clock) -> ConfidenceLimit:
    """Where the search fails, the limit is the least value that the query could ever have."""
    program, low = replace(limit.program, objectives=(limit.objective,)), limit.objective.low
    try:
        if limit.method == FINITE:
            return _finite(limit, program, clock)
        if limit.point is None:
            return ConfidenceLimit(low, "No distribution was found that attains the bound.")
        return _asymptotic(limit, program, limit.point, clock)
    except Undefined:
        return ConfidenceLimit(low, "The query has no value at the distributions near the sample that were tried.")
    except (SolverError, TooLarge) as error:
        return ConfidenceLimit(low, str(error))


def _finite(limit: LimitTask, program: Program, clock: Clock) -> ConfidenceLimit:
    box = box_region(program, limit.sample, limit.level).folded()
    if limit.linear and not (_curved(program) and _is_small(program, limit.sample)):
        box = envelope(box)
        return ConfidenceLimit(LinearSearch(box, seconds=clock.seconds).least(box.objectives[0]).bound)
    return _searched(box, box.objectives[0], clock)


def _searched(program: Program, objective: Objective, clock: Clock) -> ConfidenceLimit:
    end = global_search(program, clock, gap=GAP).bound(objective)
    return ConfidenceLimit(end.bound, OUT_OF_TIME if end.cut_short else None)


def _asymptotic(limit: LimitTask, program: Program, point: Floats, clock: Clock) -> ConfidenceLimit:
    sample = limit.sample
    inversion = _Inversion(limit, region(program, sample, kish_size(sample)), point, clock)
    end = inversion.end(1)
    if sample.design and end.multipliers is not None:
        units = effective_units(sample, limit.arms, inversion.around.direction(end.multipliers), limit.level)
        inversion = _Inversion(limit, region(program, sample, units), point, clock)
        end = inversion.end(1)
    df = 1
    for _ in range(ROUNDS):
        # A value is kept if its distance is below the critical value for the rank of its own constraints.
        rank = inversion.rank(end)
        further = inversion.end(max(rank, df + 1))
        if rank <= df and inversion.rank(further) <= df:
            break
        end, df = further, max(rank, df + 1)
    if limit.linear and not _curved(program):
        return ConfidenceLimit(end.bound)
    if limit.linear and not _is_small(program, sample):
        for _ in range(ROUNDS):
            end = _Inversion(limit, inversion.around, end.solution.point, clock).end(df) if end.solution else end
        return ConfidenceLimit(end.bound)
    within = inversion.around.within(inversion.radius(df))
    if limit.regular and (settled := _by_tangents(within, end, clock)) is not None:
        return ConfidenceLimit(settled)
    return _searched(within, limit.objective, clock)


def _by_tangents(program: Program, end: End, clock: Clock) -> float | None:
    """Successive linear programs, until their solution stops moving and keeps the rows. None if it does not."""
    (objective,), reach = program.objectives, REACH
    whole = replace(program, rows=(*program.rows, *objective.rows))
    for step in range(STEPS):
        if end.solution is None:
            return None
        tangent = linearise(program, end.solution.point, reach=reach)
        try:
            last, end = end, LinearSearch(tangent, hopeful=True, seconds=clock.seconds).least(tangent.objectives[0])
        except Undefined, SolverError:
            return None
        still = end.bound == last.bound or abs(end.bound - last.bound) <= STILL * abs(end.bound) + 1e-9
        if still and end.solution and whole.violation(end.solution.point) <= STILL**2:
            return end.bound
        reach *= 1.0 if step < ROUNDS else 0.4
    return None


def _is_small(program: Program, sample: Sample) -> bool:
    return len(sample.patterns) <= FEW_PATTERNS and program.arcs <= FEW_ARCS


def _curved(program: Program) -> bool:
    """Whether estimates other than the sizes of arms multiply, so that one tangent would miss how the query bends."""
    polys = [row.poly for row in program.rows if row.source != DATA]
    polys += [poly for objective in program.objectives for poly in (objective.numerator, objective.denominator)]
    return any(
        sum(v not in program.shares or not program.shares[v].weighs for v in monomial) > 1
        for poly in polys
        for monomial in poly
    )


class _Inversion:
    """The tangent program over a region, re-solved for each critical value."""

    def __init__(self, limit: LimitTask, around: Region, point: Floats, clock: Clock) -> None:
        self.around, self._level = around, limit.level
        self._least, self._spent = 0.0, 0
        if limit.test and not limit.sample.design:
            self._least, self._spent = limit.test.statistic, limit.test.df
        elif limit.test:
            found, self._spent = minimise_distance(around, limit.program, clock)
            self._least = found.attained or 0.0
        about = np.array(point[: around.first])
        tangent = linearise(around.within(self.radius(1)), about, reach=None if limit.linear else REACH)
        self._objective, self._search = (
            tangent.objectives[0],
            LinearSearch(tangent, hopeful=True, seconds=clock.seconds),
        )
        if not self._search.feasible():
            raise Undefined

    def radius(self, df: int) -> float:
        return self._least + chi_square_quantile(self._level, df)

    def end(self, df: int) -> End:
        self._search.raise_limit(len(self.around.program.rows) - 1, self.radius(df))
        return self._search.least(self._objective)

    def rank(self, end: End) -> int:
        if end.solution is None or end.multipliers is None or not end.multipliers[len(self.around.program.rows) - 1]:
            return 0
        return self.around.rank(end.solution.point) - self._spent
