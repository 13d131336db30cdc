"""The answer for a model with continuous variables, whose ranges may have no end."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from mismeasure.bounding.analysis import bound_discrete
from mismeasure.bounding.answer import Answer, QueryAnswer
from mismeasure.bounding.banding.bands import Banding, first_banding
from mismeasure.bounding.banding.problems import relaxation
from mismeasure.bounding.banding.tolerance import tolerances
from mismeasure.bounding.posing.problem import Problem
from mismeasure.bounding.refinement import refine_bands
from mismeasure.bounding.refutation import explain_refutation
from mismeasure.bounding.solving.clock import Clock
from mismeasure.errors import SolverError, TooLarge
from mismeasure.parallel import Workers

REFINING = 0.2
"""No finer bands are tried after this share of the time limit."""
STILL = 0.3
"""When a range grows tenfold, a solver's rounding moves an end by less than this share of its tolerance."""


def continuous_answer(problem: Problem, workers: Workers, *, explain: bool, sharpen: bool = True) -> Answer:
    def solve(banding: Banding) -> Answer:
        return bound_discrete(relaxation(banding), workers, explain=False)

    clock, banding = Clock(problem.keys.time_limit * REFINING, workers.progress), first_banding(problem)
    banding, first = extend_ranges(banding, solve)
    if first.status == "refuted":
        return explain_refutation(problem, first, Clock(problem.keys.time_limit)) if explain else first
    moves = extrapolate_ends(banding, first, solve)
    answer = first
    if sharpen:
        wanted = [(i, side) for i, own in enumerate(moves) for side in (0, 1) if math.isfinite(own[side])]
        answer, finer = refine_bands(banding, first, wanted, clock, explain=explain)
        if answer.status == "refuted":
            return explain_refutation(problem, answer, Clock(problem.keys.time_limit)) if explain else answer
        if finer is not banding and any(map(_is_coarse, first.queries, answer.queries, strict=True)):
            again = solve(finer)
            pairs = zip(answer.queries, again.queries, strict=False)
            queries = [q if other.interval_trouble else replace(q, confidence=other.confidence) for q, other in pairs]
            answer = replace(answer, queries=queries or answer.queries)
    return widen_ends(answer, moves)


def _is_coarse(first: QueryAnswer, last: QueryAnswer) -> bool:
    """Whether the first bands widened the interval by much, beside what sampling error did."""
    if not (interval := first.confidence):
        return False
    below, above = first.lower.value - interval.lower, interval.upper - first.upper.value
    return last.lower.value - first.lower.value > below / 4 + last.lower.tolerance or (
        first.upper.value - last.upper.value > above / 4 + last.upper.tolerance
    )


def extend_ranges(banding: Banding, solve: Callable[[Banding], Answer]) -> tuple[Banding, Answer]:
    """A model is not refuted for needing values beyond where an infinite range was cut."""
    answer = solve(banding)
    if answer.status == "refuted" and _is_cut_short(banding):
        with suppress(TooLarge, SolverError):
            if (further := solve(longer := banding.longer(1e3))).status != "refuted":
                return longer, further
    return banding, answer


def _is_cut_short(banding: Banding) -> bool:
    return any(math.isinf(end) for name in banding.uses.valued for end in banding.problem.ranges[name])


def extrapolate_ends(banding: Banding, first: Answer, solve: Callable[[Banding], Answer]) -> list[list[float]]:
    """How much further out each end of each query, and of its interval, lies once infinite ranges are not cut short.

    The ranges are made ten times as long, twice over. An end is infinite unless its moves shrink.
    """
    problem, moves = banding.problem, [[0.0] * 4 for _ in first.queries]
    if not _is_cut_short(banding):
        return moves
    noise = [
        STILL * max(tolerances(problem, q, found)) for q, found in zip(problem.queries, first.queries, strict=True)
    ]
    series = [first.queries]
    for factor in (10, 100):
        series.append(solve(banding.longer(factor)).queries or series[-1])
        steps = [_steps(a, b) for a, b in zip(series[-2], series[-1], strict=True)]
        if all(step <= least for own, least in zip(steps, noise, strict=True) for step in own) and len(series) == 2:
            return [[step * 10 / 9 for step in own] for own in steps]
    for own, least, (a, b, c) in zip(moves, noise, zip(*series, strict=True), strict=True):
        for i, (early, late) in enumerate(zip(_steps(a, b), _steps(b, c), strict=True)):
            own[i] = early * 10 / 9 if early <= least else math.inf if late > early / 2 else early + 2 * late
    return moves


def widen_ends(answer: Answer, moves: list[list[float]]) -> Answer:
    return replace(answer, queries=[_moved(query, own) for query, own in zip(answer.queries, moves, strict=False)])


def _steps(near: QueryAnswer, far: QueryAnswer) -> list[float]:
    def outward(query: QueryAnswer) -> list[float]:
        interval = query.confidence
        return [-query.lower.value, query.upper.value, *((-interval.lower, interval.upper) if interval else (0.0, 0.0))]

    return [b - a if b > a else 0.0 for a, b in zip(outward(near), outward(far), strict=True)]


def _moved(query: QueryAnswer, moves: list[float]) -> QueryAnswer:
    ends = []
    for end, move in ((query.lower, -moves[0]), (query.upper, moves[1])):
        # A witness that follows the relaxation that far out can follow it without limit.
        follows = math.isinf(move) and end.gap <= max(end.tolerance, 0.05 * abs(end.value))
        ends.append(replace(end, value=end.value + move, attained=move if follows else end.attained))
    moved = query.between(*ends)
    if interval := query.confidence:
        low, high = min(interval.lower - moves[2], ends[0].value), max(interval.upper + moves[3], ends[1].value)
        moved = replace(moved, confidence=replace(interval, lower=low, upper=high))
    return moved
