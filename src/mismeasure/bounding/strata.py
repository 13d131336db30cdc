"""Strata as independent tasks, for queries that are averages over them."""

import math
from collections.abc import Sequence
from dataclasses import replace

import msgspec

from mismeasure.bounding.answer import Answer, Bound, QueryAnswer
from mismeasure.bounding.compiling.compiler import compile_problem
from mismeasure.bounding.posing.problem import Problem
from mismeasure.notation.terms import Constant, Mean, summands

STRATA_PER_TASK = 100


def is_average(problem: Problem) -> bool:
    """Whether the bounds are the strata's own, weighted by their shares of the sample."""
    terms = [part for query in problem.queries for _, part in summands(query.quantity.inner)]
    averages = all(isinstance(part, Constant) or (isinstance(part, Mean) and part.given is None) for part in terms)
    tied = problem.sample.selected or any(each.overall for each in problem.assumptions)
    return averages and not tied and not any(query.quantity.logged for query in problem.queries)


def split_strata(problem: Problem) -> list[tuple[float, Problem]]:
    """Each task's share of the units and its problem; none if the strata are few or a query ties them together."""
    sample, count = problem.sample, len(problem.sample.masses)
    if count == 1 or not is_average(problem):
        return []
    linear = compile_problem(replace(problem, sample=sample.strata(slice(1)))).program.folded().linear
    size = STRATA_PER_TASK if linear else 1
    # The intervals need the whole program anyway, and a linear one is quick to solve whole.
    if count <= size or (linear and problem.keys.level):
        return []
    keys = msgspec.structs.replace(problem.keys, time_limit=problem.keys.time_limit * size / count / 2)
    cuts = [slice(first, first + size) for first in range(0, count, size)]
    return [(float(sample.masses[cut].sum()), replace(problem, keys=keys, sample=sample.strata(cut))) for cut in cuts]


def average_strata(answers: Sequence[Answer | None], weights: Sequence[float]) -> Answer | None:
    """The weighted average of the tasks' answers, if every task has one."""
    found = [answer for answer in answers if answer]
    if len(found) < len(answers):
        return None
    linear, queries = all(answer.linear for answer in found), []
    for versions in zip(*(answer.queries for answer in found), strict=True):
        lower, upper = (
            _average([v.lower for v in versions], weights),
            _average([v.upper for v in versions], weights),
        )
        intervals = [(lower.value, upper.value)]
        queries.append(QueryAnswer(versions[0].query, lower, upper, intervals, 0.0 if linear else math.inf))
    return Answer(
        "compatible",
        queries,
        linear,
        notes=list(dict.fromkeys(note for answer in found for note in answer.notes)),
    )


def _average(bounds: Sequence[Bound], weights: Sequence[float]) -> Bound:
    pairs = list(zip(weights, bounds, strict=True))
    attained = [weight * bound.attained for weight, bound in pairs if bound.attained is not None]
    alike = len({tuple((table.rows, table.columns) for table in bound.witness) for bound in bounds}) == 1
    witness = tuple(
        replace(table, shares=sum((weight * bound.witness[i].shares for weight, bound in pairs), 0 * table.shares))
        for i, table in enumerate(bounds[0].witness if alike else ())
    )
    prices: dict[str, float] = {}
    for weight, bound in pairs:
        for text, price in (bound.prices or {}).items():
            prices[text] = prices.get(text, 0.0) + weight * price
    value = math.fsum(weight * bound.value for weight, bound in pairs)
    certified = all(bound.prices is not None for bound in bounds)
    return Bound(
        value,
        math.fsum(attained) if len(attained) == len(pairs) else None,
        witness,
        prices if certified else None,
        any(bound.cut_short for bound in bounds),
        max(bound.tolerance for bound in bounds),
    )
