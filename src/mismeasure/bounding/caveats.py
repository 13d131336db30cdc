"""Why some bounds or their interval may be wider than need be."""

from mismeasure.bounding.answer import QueryAnswer
from mismeasure.bounding.posing.problem import Problem
from mismeasure.bounding.solving.clock import Clock
from mismeasure.bounding.uncertainty.confidence import (
    OUT_OF_TIME,
    has_thin_strata,
)
from mismeasure.bounding.verdict import Verdict


def caveats(problem: Problem, verdict: Verdict, queries: list[QueryAnswer], clock: Clock) -> list[str]:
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
