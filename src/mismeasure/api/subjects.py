"""Each engine as something that a sweep can vary."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import msgspec

from mismeasure.arrays import Interval
from mismeasure.bounding.keys import BoundsKeys
from mismeasure.bounding.posing.problem import Problem, read_problem
from mismeasure.bounding.studies import add_leave_one_out, solve_step, without_intervals
from mismeasure.errors import InputError
from mismeasure.keys import as_list, checked
from mismeasure.notation.expressions import parse
from mismeasure.parallel import Workers
from mismeasure.present.bounds_content import answer_content, sample_fingerprint
from mismeasure.present.bounds_sections import assumed, model_sections, worth_grids
from mismeasure.present.document import Section, percent
from mismeasure.present.methods import bounds_methods, cite
from mismeasure.present.swept import Point

if TYPE_CHECKING:
    from mismeasure.bayes.design.studies import Tables
    from mismeasure.bayes.fitting import Model
    from mismeasure.bayes.keys import FitKeys

Grid = Mapping[str, list[float]]


@dataclass(frozen=True, slots=True)
class Subject:
    """An engine, ready to answer at any constants. `quickly` may leave out the confidence interval."""

    query: str
    kind: str
    fully: Callable[[dict[str, float]], Point]
    quickly: Callable[[dict[str, float]], Point]
    precision: float
    context: list[Section]
    assumed: list[str]
    fingerprint: str
    methods: list[str]
    worth: dict[str, Interval] | None = None


def bounds_subject(data: Any, keys: Mapping[str, Any], grid: Grid, workers: Workers) -> Subject:
    problem = read_problem(data, checked(keys, BoundsKeys))
    _check_used(grid, _names([*as_list(problem.keys.assume), *as_list(problem.keys.query)]), "assumption or query")
    plain = without_intervals(problem)
    answer = add_leave_one_out(plain, solve_step(plain), workers)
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
        assumed(problem),
        sample_fingerprint(problem),
        list(bounds_methods(problem, assumed(problem))),
        worth,
    )


def _bounds_at(problem: Problem, constants: dict[str, float]) -> Point:
    answer = solve_step(problem.with_constants(constants))
    if not answer.queries:
        return Point(constants, answer_content(answer), None)
    first = answer.queries[0]
    interval = (first.confidence.lower, first.confidence.upper) if first.confidence else None
    return Point(constants, answer_content(answer), (first.lower.value, first.upper.value), interval)


def fit_subject(data: Any, stated: Mapping[str, Any], grid: Grid, seed: int) -> Subject:
    from mismeasure.bayes.design.studies import read_tables
    from mismeasure.bayes.keys import FitKeys
    from mismeasure.bayes.spec.parsing import parse_spec
    from mismeasure.present import fit_sections, fit_words

    keys = checked(stated, FitKeys)
    spec = parse_spec(keys)
    tables = read_tables(data, spec, keys)
    model = _model_at(tables, keys, {})
    if not spec.queries:
        raise InputError(
            "The model has no 'query', and a sweep follows the first. Add one, such as E[y(x=1) - y(x=0)]."
        )
    used = {
        name
        for each in (*spec.queries, *(line.source for line in spec.lines), *(link.known for link in spec.links))
        if each
        for name in each.constants
    }
    used |= {name for name in grid.keys() - used if _moves_a_prior(tables, keys, name, grid[name])}
    _check_used(grid, used, "line, query or parameter's prior")
    answer, words = partial(_fit_at, tables, keys, seed), fit_words.assumed(model.design, model.table, model.dropped)
    return Subject(
        spec.queries[0].text,
        f"{percent(keys.confidence)} posterior interval",
        answer,
        answer,
        5e-3,
        fit_sections.model_sections(model.design),
        words,
        tables.main.fingerprint(),
        [f"We fitted a Bayesian measurement-error model {cite('Carroll')}, under these assumptions.", *words],
    )


def _fit_at(tables: Tables, keys: FitKeys, seed: int, constants: dict[str, float]) -> Point:
    from mismeasure.bayes.fitting import Sampling, fit_model
    from mismeasure.present.posterior_tables import fit_status, query_content

    found = fit_model(
        _model_at(tables, keys, constants), Sampling(keys.sampler, keys.ess, seed, keys.confidence), checked=False
    )
    queries = query_content(found)
    content = {
        "status": fit_status(found.problems),
        "queries": queries,
        "problems": found.problems,
    }
    if found.problems:
        return Point(constants, content, None)
    return Point(constants, content, (queries[0]["lower"], queries[0]["upper"]), estimate=queries[0]["median"])


def _model_at(tables: Tables, keys: FitKeys, constants: dict[str, float]) -> Model:
    from mismeasure.bayes.fitting import learn_model
    from mismeasure.bayes.spec.parsing import parse_spec

    spec = parse_spec(msgspec.structs.replace(keys, constants=keys.constants | constants))
    return learn_model(spec, tables, drop_incomplete=keys.missing == "drop")


def _moves_a_prior(tables: Tables, keys: FitKeys, name: str, values: list[float]) -> bool:
    """A prior may name the constant and yet cover no parameter, as `slopes` does in a model with none."""
    if name not in _names([prior for prior in keys.priors.values() if isinstance(prior, str)]):
        return False
    priors = ([parameter.prior for parameter in _model_at(tables, keys, {name: v}).design.parameters] for v in values)
    first = next(priors)
    return any(other != first for other in priors)


def _names(texts: list[str]) -> set[str]:
    return {part.word for text in texts for part in parse(text, "model").walk() if part.kind == "name"}


def _check_used(grid: Grid, used: set[str], places: str) -> None:
    if unused := [name for name in grid if name not in used]:
        raise InputError(
            f"vary: no {places} uses {unused[0]!r}, so varying it changes nothing. Write {unused[0]} in place of "
            "the number that it stands for."
        )
