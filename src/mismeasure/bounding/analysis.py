"""From a problem to its answer."""

from functools import partial

from mismeasure.bounding.answer import Answer
from mismeasure.bounding.caveats import caveats
from mismeasure.bounding.ends import extent_of, query_answer
from mismeasure.bounding.intervals import add_intervals
from mismeasure.bounding.posing.problem import Problem
from mismeasure.bounding.refutation import explain_refutation
from mismeasure.bounding.solving.clock import Clock
from mismeasure.bounding.strata import average_strata, split_strata
from mismeasure.bounding.verdict import assess_model
from mismeasure.parallel import SERIAL, Workers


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
        queries = add_intervals(problem, verdict, queries, extents, linear, clock, workers)
    notes = caveats(problem, verdict, queries, clock)
    return Answer(verdict.status, queries, all(linear), verdict.test, notes=notes, interrupted=clock.interrupted)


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
    return Answer("compatible", queries, verdict.folded.linear, notes=caveats(problem, verdict, queries, clock))
