"""A query's two ends, with what backs them."""

import math

from mismeasure.bounding.answer import Bound, QueryAnswer
from mismeasure.bounding.evidence import prices, witnesses
from mismeasure.bounding.posing.problem import Problem
from mismeasure.bounding.posing.queries import Query
from mismeasure.bounding.solving.clock import Clock
from mismeasure.bounding.solving.engines import global_search
from mismeasure.bounding.solving.search import End, Extent, Undefined
from mismeasure.bounding.verdict import Verdict
from mismeasure.errors import InputError


class UndefinedQuery(InputError):
    """A query is undefined throughout the model. `query` is its text."""

    query = ""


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
