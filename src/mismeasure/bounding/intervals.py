"""The confidence interval of each query."""

from dataclasses import replace
from functools import partial

from mismeasure.bounding.answer import Confidence, QueryAnswer
from mismeasure.bounding.posing.claims import RisingMeans
from mismeasure.bounding.posing.problem import Problem
from mismeasure.bounding.programs.program import Objective
from mismeasure.bounding.solving.clock import Clock
from mismeasure.bounding.solving.search import End, Extent
from mismeasure.bounding.solving.simplex import MANY_ROWS
from mismeasure.bounding.uncertainty.confidence import (
    ASYMPTOTIC,
    FINITE,
    ConfidenceLimit,
    LimitTask,
    asymptotics_apply,
    lower_limit,
)
from mismeasure.bounding.verdict import Verdict
from mismeasure.parallel import Workers, side_by_side


def add_intervals(
    problem: Problem,
    verdict: Verdict,
    queries: list[QueryAnswer],
    extents: list[Extent],
    linear: list[bool],
    clock: Clock,
    workers: Workers,
) -> list[QueryAnswer]:
    level, sample = problem.keys.level, problem.sample
    assert level is not None
    # In a validation subsample, few units of one true class make a sparse cell, and not a small arm.
    arms = frozenset(name for name in verdict.built.arms if not (problem.regular and problem.graph.parents[name]))
    method = ASYMPTOTIC if problem.keys.interval == "auto" and asymptotics_apply(sample, arms) else FINITE

    # Means that are put in order multiply estimates, but only by the sizes of groups, which tangents follow well.
    ordered = any(isinstance(claim, RisingMeans) for each in problem.assumptions for claim in each.claims)

    def limit(objective: Objective, end: End, is_linear: bool) -> LimitTask:
        point = end.solution.point if end.solution else None
        return LimitTask(
            verdict.program,
            objective,
            sample,
            point,
            level,
            method,
            is_linear,
            problem.regular or (is_linear and ordered),
            verdict.built.arms,
            verdict.test if verdict.status == "borderline" else None,
        )

    limits = [
        limit(side, end, is_linear)
        for objective, extent, is_linear in zip(verdict.program.objectives, extents, linear, strict=True)
        for side, end in ((objective, extent.lower), (objective.negated(), extent.upper))
    ]
    if all(linear):
        solve = partial(_timed_limit, seconds=problem.keys.time_limit / len(limits))
        long = workers.executor is None and len(verdict.program.rows) > MANY_ROWS
        found = side_by_side(solve, limits) if long else workers.map("Intervals", solve, limits)
    else:
        found = [lower_limit(task, clock) for task in limits]
    answers = []
    for query, answer, below, above in zip(problem.queries, queries, found[::2], found[1::2], strict=True):
        low, high = sorted([query.quantity(below.value) + 0.0, query.quantity(-above.value) + 0.0])
        widened = low < answer.lower.value or high > answer.upper.value
        trouble = (below.trouble or above.trouble) if widened else None
        confidence = Confidence(level, min(low, answer.lower.value), max(high, answer.upper.value), method)
        answers.append(replace(answer, confidence=confidence, interval_trouble=trouble))
    return answers


def _timed_limit(limit: LimitTask, seconds: float) -> ConfidenceLimit:
    return lower_limit(limit, Clock(seconds))
