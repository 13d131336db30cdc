"""Each engine as something that a sweep can vary."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import msgspec

from mismeasure.arrays import Interval
from mismeasure.bounding.keys import BoundsKeys
from mismeasure.bounding.problem import Problem, posed
from mismeasure.bounding.studies import briefly, with_worth, without_intervals
from mismeasure.errors import InputError
from mismeasure.keys import as_list, checked
from mismeasure.parallel import Workers
from mismeasure.present.bounds import answer_content, model_sections, worth_grids
from mismeasure.present.document import Section
from mismeasure.present.sweep import Point

if TYPE_CHECKING:
    from mismeasure.bayes.keys import FitKeys
    from mismeasure.data.columns import Table


@dataclass(frozen=True, slots=True)
class Subject:
    """An engine, ready to answer at any constants. `quickly` may leave out the confidence interval."""

    query: str
    kind: str
    fully: Callable[[dict[str, float]], Point]
    quickly: Callable[[dict[str, float]], Point]
    precision: float
    context: list[Section]
    worth: dict[str, Interval] | None = None


def bounds_subject(data: Any, keys: Mapping[str, Any], workers: Workers) -> Subject:
    problem = posed(data, checked(keys, BoundsKeys))
    plain = without_intervals(problem)
    answer = with_worth(plain, briefly(plain), workers)
    context = [
        *model_sections(problem),
        Section("What each assumption is worth, as written", worth_grids(answer)),
    ]
    worth = answer.queries[0].without if answer.queries else None
    precision = 1e-6 if answer.linear else 1e-4
    return Subject(
        problem.queries[0].text,
        "bounds",
        partial(_bounds_at, problem),
        partial(_bounds_at, plain),
        precision,
        context,
        worth,
    )


def _bounds_at(problem: Problem, constants: dict[str, float]) -> Point:
    answer = briefly(problem.with_constants(constants))
    if not answer.queries:
        return Point(constants, answer_content(answer), None)
    first = answer.queries[0]
    interval = (first.confidence.lower, first.confidence.upper) if first.confidence else None
    return Point(constants, answer_content(answer), (first.lower.value, first.upper.value), interval)


def fit_subject(data: Any, keys: Mapping[str, Any], seed: int) -> Subject:
    from mismeasure.bayes import fitting
    from mismeasure.bayes.keys import FitKeys
    from mismeasure.present import fit

    model, table = fitting.posed(data, checked(keys, FitKeys))
    if not (queries := as_list(model.keys.query)):
        raise InputError(
            "The model has no 'query', and a sweep follows the first. Add one, such as E[y(x=1) - y(x=0)]."
        )
    answer = partial(_fit_at, table, model.keys, seed)
    return Subject(queries[0], "95% posterior interval", answer, answer, 5e-3, fit.model_sections(model))


def _fit_at(table: Table, keys: FitKeys, seed: int, constants: dict[str, float]) -> Point:
    from mismeasure.bayes.fitting import fitted
    from mismeasure.bayes.lines import parse_model
    from mismeasure.bayes.model import built
    from mismeasure.present.fit import fit_status, query_content

    keys = msgspec.structs.replace(keys, constants=keys.constants | constants)
    found = fitted(built(table, keys, *parse_model(keys.model)), table, seed, checked=False)
    queries = query_content(found)
    content = {
        "status": fit_status(found.problems),
        "queries": queries,
        "problems": found.problems,
    }
    return Point(constants, content, None if found.problems else (queries[0]["lower"], queries[0]["upper"]))
