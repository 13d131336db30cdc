"""From a problem to its answer."""

import math
from dataclasses import replace
from functools import partial

from mismeasure.bounding.answer import Answer, Bound, Confidence, QueryAnswer
from mismeasure.bounding.evidence import prices, witnesses
from mismeasure.bounding.posing.assumptions import RisingMeans
from mismeasure.bounding.posing.problem import Problem
from mismeasure.bounding.posing.queries import Query
from mismeasure.bounding.programs.program import Objective
from mismeasure.bounding.solving.clock import Clock
from mismeasure.bounding.solving.engines import global_search
from mismeasure.bounding.solving.search import End, Extent, Undefined
from mismeasure.bounding.solving.simplex import MANY_ROWS
from mismeasure.bounding.strata import average_strata, split_strata
from mismeasure.bounding.uncertainty.confidence import (
    ASYMPTOTIC,
    FINITE,
    OUT_OF_TIME,
    ConfidenceLimit,
    LimitTask,
    asymptotics_apply,
    has_thin_strata,
    lower_limit,
)
from mismeasure.bounding.verdict import Verdict, assess_model, find_conflict, reconcile_constants
from mismeasure.errors import InputError
from mismeasure.parallel import SERIAL, Workers, side_by_side


class UndefinedQuery(InputError):
    """A query is undefined throughout the model. `query` is its text."""

    query = ""


def bound_discrete(problem: Problem, workers: Workers = SERIAL, *, explain: bool = True) -> Answer:
    """For discrete variables. With `explain`, also the witnesses, or what conflicts."""
    clock = Clock(problem.keys.time_limit, workers.progress)
    sampled = problem.keys.level is not None and problem.sample.units is not None
    apart = None
    if pieces := split_strata(problem):
        apart = average_strata(
            workers.map("Strata", partial(_bound_strata, explain=explain), [piece for _, piece in pieces]),
            [w for w, _ in pieces],
        )
        if apart and not sampled:
            return apart
    clock.planned = 1 + len(problem.queries) * (4 if sampled else 2)
    verdict = assess_model(problem, clock)
    if verdict.status == "refuted":
        refuted = Answer("refuted", [], verdict.folded.linear, verdict.test)
        return explain_refutation(problem, refuted, clock) if explain else refuted
    linear = [verdict.folded.linear and objective.linear for objective in verdict.folded.objectives]
    extents = [extent_of(problem, verdict, i, clock) for i in range(len(linear))]
    queries = (
        apart.queries
        if apart
        else [
            query_answer(problem, verdict, query, extent, explain)
            for query, extent in zip(problem.queries, extents, strict=True)
        ]
    )
    if sampled and queries:
        queries = _with_intervals(problem, verdict, queries, extents, linear, clock, workers)
    notes = _notes(problem, verdict, queries, clock)
    return Answer(verdict.status, queries, all(linear), verdict.test, notes=notes, interrupted=clock.interrupted)


def explain_refutation(problem: Problem, refuted: Answer, clock: Clock) -> Answer:
    """With the assumptions that are to blame, and the constants that would mend them."""
    clock.planned = 2
    blamed = find_conflict(problem, clock)
    texts, mended = [problem.assumptions[i].text for i in blamed], reconcile_constants(problem, blamed, clock)
    return replace(refuted, conflict=texts, reconciled=mended, interrupted=clock.interrupted)


def _bound_strata(problem: Problem, *, explain: bool) -> Answer | None:
    """The answer for some strata taken as a population, if they keep the model."""
    clock = Clock(problem.keys.time_limit)
    clock.planned = 1 + 2 * len(problem.queries)
    if (verdict := assess_model(problem, clock)).status != "compatible":
        return None
    queries = [
        query_answer(problem, verdict, q, extent_of(problem, verdict, i, clock), explain)
        for i, q in enumerate(problem.queries)
    ]
    if clock.interrupted:
        raise KeyboardInterrupt
    return Answer("compatible", queries, verdict.folded.linear, notes=_notes(problem, verdict, queries, clock))


def extent_of(problem: Problem, verdict: Verdict, index: int, clock: Clock) -> Extent:
    objective, text = verdict.folded.objectives[index], problem.queries[index].text
    if problem.linear_only and not objective.linear:
        raise InputError(f"query: {text!r} is not linear, so method = 'relaxed' cannot bound it. Remove that key.")
    if verdict.status == "undecided" and (verdict.test or verdict.folded.linear):
        return Extent(End(objective.low), End(objective.high), resolution=math.inf)
    try:
        search = verdict.search if objective.linear else global_search(verdict.folded, clock)
        return search.extent(objective, holes=not problem.regular)
    except Undefined:
        if verdict.status == "borderline":
            return Extent(End(objective.low), End(objective.high), resolution=math.inf)
        error = UndefinedQuery(
            f"query: {text!r} has no value, because the data and the assumptions leave its condition or "
            "divisor at zero (or below 1e-9). Ask about an event that can happen."
        )
        error.query = text
        raise error from None


def query_answer(problem: Problem, verdict: Verdict, query: Query, extent: Extent, explain: bool) -> QueryAnswer:
    exact = problem.structure.exact and not verdict.built.left_out
    ends, transform = [extent.lower, extent.upper], query.quantity
    if transform.logged and extent.upper.bound <= 0:
        raise InputError(f"query: {query.text!r} takes the log of something that is never positive. Remove the log.")
    tables = witnesses(problem, verdict.built.viewer, query, ends) if explain and exact else [(), ()]
    bounds = [
        Bound(
            transform(end.bound) + 0.0,
            transform(end.attained) + 0.0 if exact and end.attained is not None else None,
            table,
            prices(problem, verdict.folded, end, transform),
            end.cut_short,
        )
        for end, table in zip(ends, tables, strict=True)
    ]
    lower, upper = bounds if transform.scale > 0 else bounds[::-1]
    holes = [hole for hole in extent.holes if not transform.logged or hole[0] > 0]
    edges = sorted([lower.value, *(transform(edge) for hole in holes for edge in hole), upper.value])
    intervals = list(zip(edges[::2], edges[1::2], strict=True))
    return QueryAnswer(query.text, lower, upper, intervals, extent.resolution)


def _with_intervals(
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
    method = ASYMPTOTIC if problem.keys.interval == "auto" and asymptotics_apply(sample, verdict.built.arms) else FINITE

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


def _notes(problem: Problem, verdict: Verdict, queries: list[QueryAnswer], clock: Clock) -> list[str]:
    notes = [
        f"The relaxation leaves out {problem.assumptions[i].text!r}, which is not linear."
        for i in verdict.built.left_out
    ]
    if not problem.structure.exact and problem.views and not problem.linear_only:
        notes.append(
            "Bands of a continuous variable do not keep every independence of this graph. The bounds are valid, but "
            "may be wider than need be."
        )
    elif not problem.structure.exact:
        reason = (
            "The relaxation adds" if problem.linear_only else "No small exact form is known for this graph, so we added"
        )
        notes.append(
            f"{reason} a common cause that the graph does not have. The bounds are valid, but may be wider "
            "than need be."
        )
    elif not notes and not all(query.sharp for query in queries):
        notes.append(f"The search {_shortfall(queries, clock)} The bounds are valid, but may be wider than need be.")
    if problem.sample.selected and not all(query.sharp for query in queries):
        notes.append(
            "A selected sample cannot rule out that what decides selection is very rare, and there the search proves "
            "little. It helps to assume a least and a greatest share, such as 0.001 <= P(Y = 1) <= 0.5."
        )
    if (
        queries
        and queries[0].confidence
        and problem.keys.interval == "auto"
        and has_thin_strata(problem.sample, verdict.built.arms)
    ):
        notes.append(
            "Many strata hold only a few units of an arm, so the interval is wide, and the bounds themselves are "
            "noisy. Name those columns under `covariates` in place of `adjust`."
        )
    for query in (query for query in queries if query.interval_trouble):
        more_time = " A higher time_limit may help." * (query.interval_trouble == OUT_OF_TIME and not clock.interrupted)
        why = f"{query.interval_trouble}{more_time}"
        notes.append(f"The interval of {query.query} is valid, but may be wider than need be. {why}")
    return notes


def _shortfall(queries: list[QueryAnswer], clock: Clock) -> str:
    if clock.interrupted:
        return "was interrupted."
    if any(end.cut_short and not end.sharp for query in queries for end in (query.lower, query.upper)):
        return "ran out of time, so a higher time_limit may help."
    return "could not close the gap, as when a condition or divisor can vanish, or a cell is very rare."
