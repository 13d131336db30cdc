"""The answers of `bounds` as plain values, for JSON and frames."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np

from mismeasure.arrays import Interval
from mismeasure.bounding.answer import Answer, Bound, QueryAnswer
from mismeasure.bounding.posing.problem import Problem
from mismeasure.data.table import fingerprint

if TYPE_CHECKING:
    pass


def sample_fingerprint(problem: Problem) -> str:
    sample, counts = problem.sample, problem.counts
    if problem.table is not None:
        return problem.table.fingerprint()
    values = [*map(counts.numbers, counts.scales), counts.weights] if counts else []
    order = np.lexsort(values) if values else None
    return fingerprint([sample.names, sample.units, sample.masses, *(each[order] for each in values)])


def answer_content(answer: Answer) -> dict[str, Any]:
    content: dict[str, Any] = {
        "status": answer.status,
        "queries": [_query_content(query) for query in answer.queries],
    }
    if answer.conflict is not None:
        content |= {"conflict": answer.conflict, "reconciled": answer.reconciled}
    return content | {
        "test": asdict(answer.test) if answer.test else None,
        "linear": answer.linear,
        "notes": answer.notes,
    }


def answer_records(answer: Answer) -> list[dict[str, Any]]:
    return [
        {
            "status": answer.status,
            "query": query.query,
            "lower": query.lower.value,
            "upper": query.upper.value,
            "sharp": query.sharp,
            **(
                {"confidence_lower": query.confidence.lower, "confidence_upper": query.confidence.upper}
                if query.confidence
                else {}
            ),
        }
        for query in answer.queries
    ] or [{"status": answer.status}]


def _query_content(query: QueryAnswer) -> dict[str, Any]:
    ends = {"lower": query.lower, "upper": query.upper}
    content = {
        "query": query.query,
        "lower": query.lower.value,
        "upper": query.upper.value,
        "sharp": query.sharp,
        "intervals": query.intervals,
        "resolution": query.resolution,
        "attained": attained_range(query),
        "confidence": asdict(query.confidence) if query.confidence else None,
        "witness": {side: [asdict(table) for table in bound.witness] for side, bound in ends.items()},
        "certificate": {side: _certificate(bound) for side, bound in ends.items()},
    }
    content |= {"estimated": True} if query.estimated else {}
    return content if query.without is None else content | {"without": query.without}


def attained_range(query: QueryAnswer) -> Interval | None:
    reached = [bound.attained for bound in (query.lower, query.upper) if bound.attained is not None]
    return (min(reached), max(reached)) if reached else None


def _certificate(bound: Bound) -> dict[str, Any] | None:
    return None if bound.prices is None else {"proves": bound.value, "prices": bound.prices}
