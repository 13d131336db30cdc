"""A study's bounds and their intervals, with each group's as it would be alone."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from mismeasure.bounding.analysis import bound_discrete
from mismeasure.bounding.answer import Answer, Bound, Confidence, QueryAnswer
from mismeasure.bounding.ends import UndefinedQuery
from mismeasure.bounding.keys import BoundsKeys
from mismeasure.bounding.posing.problem import Problem, read_problem
from mismeasure.bounding.studies import without_intervals
from mismeasure.bounding.uncertainty.confidence import FINITE
from mismeasure.keys import checked
from mismeasure.recipes.jobs import Measure, prevalence_measures
from mismeasure.recipes.rates import Range
from mismeasure.recipes.study import Job, Study

SEVERITY = ("compatible", "borderline", "undecided", "refuted")


@dataclass(frozen=True, slots=True)
class Part:
    """One measure's bounds, if the data allow any, and the answer that they came from."""

    query: QueryAnswer | None
    answer: Answer


def bounds_job(study: Study, measures: Sequence[Measure]) -> Job:
    return study.bounds_job([measure.query(True) for measure in measures])


def pose_job(job: Job) -> Problem:
    return replace(read_problem(job.data, checked(job.keys, BoundsKeys)), regular=True)


def bound_measures(problem: Problem, measures: Sequence[Measure]) -> list[Part]:
    """A ratio whose divisor is zero is bounded through its reciprocal. If that fails too, it may be anything."""
    asked: list[str | None] = [measure.query(True) for measure in measures]
    while True:
        try:
            answer = bound_discrete(problem.asking(list(filter(None, asked))))
            break
        except UndefinedQuery as error:
            i = asked.index(error.query)
            asked[i] = measures[i].reciprocal if error.query == measures[i].query(True) else None
    if answer.interrupted:
        raise KeyboardInterrupt
    if answer.status == "refuted":
        return [Part(None, answer) for _ in measures]
    queries = {query.query: query for query in answer.queries}
    return [
        Part(
            queries.get(measure.query(True))
            or _indirectly(measure, queries.get(text or ""), problem.keys.level or 0.95),
            answer,
        )
        for measure, text in zip(measures, asked, strict=True)
    ]


def bound_groups(study: Study, problem: Problem, measures: Sequence[Measure]) -> list[Part]:
    """Groups that share only fixed or estimated rates tell each other nothing, so each is bounded alone.

    Where they share a range, or validated rows, the bounds are joint. A group's interval is still its own, unless
    the joint one pools enough validated rows to be the asymptotic one.
    """
    count = len(study.levels)
    ranges = any(isinstance(rate, Range) and rate.low < rate.high for rates in study.rates.values() for rate in rates)
    if not (study.shared and (ranges or study.validated)):
        difference = bound_measures(problem, measures[count:]) if measures[count:] else []
        return [*(_alone(study, i, measures[i]) for i in range(count)), *difference]
    joint = bound_measures(problem if study.validated or count == 2 else without_intervals(problem), measures)
    for i, part in enumerate(joint[:count]):
        if not part.query or (study.validated and not study.alone(i).has_truth):
            continue
        pooled = study.validated and part.query.confidence and part.query.confidence.method != FINITE
        if not pooled and (own := _alone(study, i, measures[i]).query) and own.confidence:
            ends = min(own.confidence.lower, part.query.lower.value), max(own.confidence.upper, part.query.upper.value)
            interval = replace(own.confidence, lower=ends[0], upper=ends[1])
            joint[i] = replace(
                part, query=replace(part.query, confidence=interval, interval_trouble=own.interval_trouble)
            )
    return joint


def joined(parts: Sequence[Part]) -> Answer:
    """One answer for all the measures, with the worst status among them."""
    worst = max((part.answer for part in parts), key=lambda answer: SEVERITY.index(answer.status))
    queries = [] if worst.status == "refuted" else [part.query for part in parts if part.query]
    return replace(worst, queries=queries, notes=list(dict.fromkeys(note for p in parts for note in p.answer.notes)))


def _alone(study: Study, position: int, measure: Measure) -> Part:
    group = study.alone(position)
    own = prevalence_measures(group)
    (part,) = bound_measures(pose_job(bounds_job(group, own)), own)
    return replace(part, query=part.query and replace(part.query, query=measure.query(True)))


def _indirectly(measure: Measure, reciprocal: QueryAnswer | None, level: float) -> QueryAnswer:
    if reciprocal is None:
        low, high = (0.0, math.inf) if measure.reciprocal else (-1.0, 1.0)
        interval = Confidence(level, low, high, FINITE)
        return QueryAnswer(measure.query(True), Bound(low, low), Bound(high, high), [(low, high)], confidence=interval)
    # The divisor is zero throughout, or the ratio itself would have had a value.
    interval = reciprocal.confidence or Confidence(level, 0.0, math.inf, FINITE)
    return replace(
        reciprocal,
        query=measure.query(True),
        lower=Bound(math.inf, math.inf),
        upper=Bound(math.inf, math.inf),
        intervals=[(math.inf, math.inf)],
        confidence=replace(interval, lower=1 / interval.upper if interval.upper > 0 else math.inf, upper=math.inf),
    )
