"""Bounds with continuous variables: bands are split where the duals bend, until a witness meets each bound."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from mismeasure.arrays import Floats, Ints
from mismeasure.bounding.answer import Answer, Bound, QueryAnswer
from mismeasure.bounding.banding.bands import MOST_EDGES, MOST_PATTERNS, Banding, first_banding
from mismeasure.bounding.banding.levels import Levels
from mismeasure.bounding.banding.problems import relaxation, restriction
from mismeasure.bounding.banding.tolerance import tolerances
from mismeasure.bounding.ends import UndefinedQuery, extent_of, query_answer
from mismeasure.bounding.posing.problem import Problem
from mismeasure.bounding.programs.program import Objective
from mismeasure.bounding.solving.clock import Clock
from mismeasure.bounding.solving.linear import LinearSearch
from mismeasure.bounding.solving.sensitivity import cell_slopes, share_slopes
from mismeasure.bounding.verdict import assess_model
from mismeasure.errors import SolverError, TooLarge

AIM = 0.25
"""The share of the tolerance at which refining stops."""
MOST_SPLITS, PIECES, ROUNDS, PATIENCE, PROGRESS = 8, 4, 60, 3, 0.97
TIED = (
    "The graph makes different arms share values, which no sample of a continuous variable does, so it was kept in "
    "bands. The bounds are valid, but may be wider than need be."
)
OPEN = "Finer bands did not close the gap. The bounds are valid, but may be wider than need be."


@dataclass(frozen=True, slots=True)
class BandSolution:
    """`slopes` gives, for each query and end, how it moves with each observed cell, where duals say so.

    Data that break the model have no `queries`, and the slopes are then those of their least violation.
    """

    problem: Problem
    queries: list[QueryAnswer]
    slopes: list[list[Floats | None]]


def refine_bands(
    banding: Banding, first: Answer, wanted: list[tuple[int, int]], clock: Clock, *, explain: bool
) -> tuple[Answer, Banding]:
    """Improve on the answer of the first relaxation, at the `wanted` ends: each a query's position and a side.

    The banding that comes back is the finest that is small enough for an interval.
    """
    problem, modest = banding.problem, banding
    allowed = [tolerances(problem, query, found) for query, found in zip(problem.queries, first.queries, strict=True)]
    queries = [_unattained(query, each) for query, each in zip(first.queries, allowed, strict=True)]
    exact, stalls, last = relaxation(banding).structure.exact and _can_be_drawn(problem), 0, math.inf
    note = OPEN if exact and not first.notes else None
    rounds = ROUNDS if first.status == "compatible" and not banding.arms else 0
    if rounds and problem.sample.units and _is_tied(banding, clock):
        note, rounds = TIED, 0
    for step in range(rounds):
        try:
            outer = _solved(relaxation(banding), clock, explain=False) if step else None
            if outer and not outer.queries:
                # The data break the model only in detail. A population refutes it so, and a sample need not.
                if problem.sample.units is None and outer.slopes:
                    return Answer("refuted", [], first.linear), banding
                break
            queries = _improved(queries, outer, None)
            modest = banding if outer and np.count_nonzero(outer.problem.sample.masses) <= 2 * MOST_PATTERNS else modest
            restricted, levels = restriction(banding)
            inner = _solved(restricted, clock, explain=explain)
        except TooLarge, SolverError:
            break
        queries = _improved(queries, None, inner)
        gaps = {(i, side): _gap(queries[i], side) / allowed[i][side] for i, side in wanted}
        gap = max(gaps.values(), default=0.0)
        stalls, last = 0 if gap < PROGRESS * last else stalls + 1, min(gap, last)
        if gap <= (AIM if not stalls else 1.0) or not clock.left:
            break
        bends = _choose_splits(banding, inner, levels, [end for end, size in gaps.items() if size > AIM])
        patience = PATIENCE * (4 if math.isinf(gap) else 1)
        finer = banding.split(bends, PIECES) if bends and stalls < patience else _halved(banding)
        if stalls > patience + 1 or finer.size > MOST_EDGES:
            break
        banding = finer
    if not exact:
        queries = [_unattained(query, each) for query, each in zip(queries, allowed, strict=True)]
    closed = all(_gap(queries[i], side) <= allowed[i][side] for i, side in wanted)
    notes = [*first.notes, *([note] if note and not closed and first.status == "compatible" else [])]
    return replace(first, queries=queries, notes=notes, interrupted=first.interrupted or clock.interrupted), modest


def _can_be_drawn(problem: Problem) -> bool:
    """Rows that lack a level at random are shared among cells like theirs, and no other cell has their values."""
    counts = problem.counts
    assert counts is not None
    empty = {name for name in counts.scales if (counts.column(name) < 0).any()}
    return problem.keys.missing != "random" or not any(
        problem.ranges.keys() & counts.scales.keys() - {n} for n in empty
    )


def _solved(problem: Problem, clock: Clock, *, explain: bool) -> BandSolution:
    """The bounds for the data as they are."""
    problem = replace(problem, sample=replace(problem.sample, units=None))
    clock.planned = 4 * (1 + 2 * len(problem.queries))
    verdict = assess_model(problem, clock)
    program, search = verdict.program, verdict.search

    def slopes_of(objective: Objective, point: Floats | None, multipliers: Floats | None) -> Floats | None:
        if point is None or multipliers is None or len(multipliers) != len(program.rows):
            return None
        return cell_slopes(program, share_slopes(program, objective, point, multipliers), problem.sample.masses.ravel())

    if verdict.status == "refuted":
        violation = None
        if isinstance(search, LinearSearch):
            violation = slopes_of(Objective({}), search.simplex.nearest.point, search.simplex.violation_multipliers)
        return BandSolution(problem, [], [[violation, violation]] * max(len(problem.queries), 1))
    if verdict.status != "compatible":
        return BandSolution(problem, [], [])
    try:
        extents = [extent_of(problem, verdict, i, clock) for i in range(len(problem.queries))]
    except UndefinedQuery:
        return BandSolution(problem, [], [])
    slopes = []
    for objective, extent, query in zip(program.objectives, extents, problem.queries, strict=True):
        ends = ((objective, extent.lower), (objective.negated(), extent.upper))
        own = [slopes_of(side, end.solution.point if end.solution else None, end.multipliers) for side, end in ends]
        slopes.append(own if query.quantity.scale > 0 else own[::-1])
    exact = replace(problem, structure=replace(problem.structure, exact=True))
    queries = [query_answer(exact, verdict, q, each, explain) for q, each in zip(problem.queries, extents, strict=True)]
    return BandSolution(problem, queries, slopes)


def _is_tied(banding: Banding, clock: Clock) -> bool:
    """Whether the graph alone rules out the data's exact values. Two bands are enough to show that."""
    problem = replace(banding.problem, assumptions=(), queries=())
    if not problem.structure.roots or not any(masses.any() for masses in banding.masses.values()):
        return False
    try:
        return bool(_solved(restriction(first_banding(problem))[0], clock, explain=False).slopes)
    except TooLarge, SolverError:
        return False


def _unattained(query: QueryAnswer, allowed: tuple[float, float]) -> QueryAnswer:
    lower, upper = (
        replace(end, attained=None, witness=(), tolerance=own)
        for end, own in zip((query.lower, query.upper), allowed, strict=True)
    )
    return replace(query, lower=lower, upper=upper)


def _improved(queries: list[QueryAnswer], outer: BandSolution | None, inner: BandSolution | None) -> list[QueryAnswer]:
    def end(i: int, sign: float) -> Bound:
        bound, proven, reached = (
            (each[i].lower if sign > 0 else each[i].upper) if each else None
            for each in (queries, outer and outer.queries, inner and inner.queries)
        )
        assert bound
        if proven and sign * proven.value > sign * bound.value:
            bound = replace(bound, value=proven.value, prices=proven.prices)
        if (
            reached
            and reached.attained is not None
            and (bound.attained is None or sign * reached.attained < sign * bound.attained)
        ):
            bound = replace(bound, attained=reached.attained, witness=reached.witness)
        return bound

    return [query.between(end(i, 1.0), end(i, -1.0)) for i, query in enumerate(queries)]


def _gap(query: QueryAnswer, side: int) -> float:
    return (query.lower, query.upper)[side].gap


def _choose_splits(
    banding: Banding, inner: BandSolution, levels: dict[str, Levels], ends: list[tuple[int, int]]
) -> dict[str, list[int]]:
    """The bands with most data where an end's dual function is not straight."""
    chosen: dict[str, set[int]] = {name: set() for name in banding.columns}
    sample = inner.problem.sample
    for slopes in (slopes for i, side in ends if inner.slopes and (slopes := inner.slopes[i][side]) is not None):
        for name in banding.columns:
            own, axis = levels[name], 1 + sample.names.index(name)
            scores = np.zeros(len(own.low))
            masses, duals = (
                np.moveaxis(each, axis, -1).reshape(-1, each.shape[axis])[:, : len(scores)]
                for each in (sample.masses, slopes.reshape(sample.masses.shape))
            )
            for places, score in _line_scores(masses, duals, own):
                scores[places] += score
            above, atom = banding.bands[name].places(own.high)
            totals = np.bincount(above[~atom] - 1, scores[~atom] * (own.low < own.high)[~atom] + 1e-3 * scores[~atom])
            best = np.argsort(-totals, kind="stable")[:MOST_SPLITS]
            chosen[name].update(
                best[totals[best] > max(0.05 * totals.max(initial=0.0), 1e-12 * np.abs(slopes).max())].tolist()
            )
    return {name: sorted(places) for name, places in chosen.items() if places}


def _line_scores(masses: Floats, slopes: Floats, levels: Levels) -> Iterator[tuple[Ints, Floats]]:
    """Along each line of the table: its levels with data, and their mass times the bend at them or beside them."""
    for mass, slope in zip(masses, slopes, strict=True):
        if len(places := np.flatnonzero(mass)) > 2:
            x, y = levels.values[places], slope[places]
            part = (x[1:-1] - x[:-2]) / np.maximum(x[2:] - x[:-2], 1e-300)
            bends = np.pad(np.abs(y[1:-1] - y[:-2] - part * (y[2:] - y[:-2])), 2)
            yield places, mass[places] * (bends[1:-1] + (bends[:-2] + bends[2:]) / 2)


def _halved(banding: Banding) -> Banding:
    """Every band that holds data and, where a term is curved or a variable stands alone, every other."""
    linked = {link.target for link in banding.uses.links}
    chosen = {}
    for name, bands in banding.bands.items():
        if name in banding.columns:
            chosen[name] = np.flatnonzero((banding.masses[name] > 0) | (name in banding.uses.curved)).tolist()
        elif name in banding.uses.curved or name not in linked:
            chosen[name] = list(range(len(bands.edges) - 1))
    return banding.split(chosen, 2)
