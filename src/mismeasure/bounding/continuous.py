"""The answer for a model with continuous variables, whose ranges may have no end."""

import math
from collections.abc import Callable
from dataclasses import replace

from mismeasure.bounding.analysis import analysed, refutation
from mismeasure.bounding.answer import Answer, QueryAnswer
from mismeasure.bounding.banding.bands import Banding, first_banding
from mismeasure.bounding.banding.problems import relaxation
from mismeasure.bounding.banding.tolerance import tolerance
from mismeasure.bounding.posing.problem import Problem
from mismeasure.bounding.refinement import refined
from mismeasure.bounding.solving.clock import Clock
from mismeasure.parallel import Workers

STILL = 1e-3
"""An end that moves by less than this share of its tolerance does not depend on where an infinite range is cut."""


def continuous_answer(problem: Problem, workers: Workers, *, explain: bool, sharpen: bool = True) -> Answer:
    clock, banding = Clock(problem.keys.time_limit, workers.progress), first_banding(problem)
    first = analysed(relaxation(banding), workers, explain=False)
    if first.status == "refuted":
        return refutation(problem, first, clock) if explain else first
    moves = endless_moves(banding, first, lambda other: analysed(relaxation(other), workers, explain=False))
    answer = first
    if sharpen:
        wanted = [(i, side) for i, own in enumerate(moves) for side in (0, 1) if math.isfinite(own[side])]
        answer = refined(banding, first, wanted, clock, explain=explain)
    return with_moves(answer, moves)


def endless_moves(banding: Banding, first: Answer, solve: Callable[[Banding], Answer]) -> list[list[float]]:
    """How much further out each end of each query, and of its interval, lies once infinite ranges are not cut short.

    The ranges are made ten times as long, twice over. An end is infinite unless its moves shrink.
    """
    problem, moves = banding.problem, [[0.0] * 4 for _ in first.queries]
    if not any(math.isinf(end) for name in banding.uses.valued for end in problem.ranges[name]):
        return moves
    noise = [STILL * tolerance(problem, q, found) for q, found in zip(problem.queries, first.queries, strict=True)]
    series = [first.queries]
    for factor in (10, 100):
        series.append(solve(banding.longer(factor)).queries or series[-1])
        steps = [_steps(a, b) for a, b in zip(series[-2], series[-1], strict=True)]
        if all(step <= least for own, least in zip(steps, noise, strict=True) for step in own) and len(series) == 2:
            return moves
    for own, least, (a, b, c) in zip(moves, noise, zip(*series, strict=True), strict=True):
        for i, (early, late) in enumerate(zip(_steps(a, b), _steps(b, c), strict=True)):
            own[i] = 0.0 if early <= least else math.inf if late > early / 2 else early + 2 * late
    return moves


def with_moves(answer: Answer, moves: list[list[float]]) -> Answer:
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
