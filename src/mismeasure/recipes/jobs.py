"""`prevalence` and `table` as studies, with the measures that each reports."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mismeasure.data.grouping import all_distinct
from mismeasure.data.table import Table, scale_of
from mismeasure.debiasing.sample import known_chances
from mismeasure.errors import InputError, TooLarge, option
from mismeasure.keys import Reading
from mismeasure.notation.expressions import quoted
from mismeasure.notation.scales import Scale
from mismeasure.recipes.checks import MAX_GROUPS, checked_study
from mismeasure.recipes.rates import Stated
from mismeasure.recipes.study import Study, stated_rates
from mismeasure.recipes.tables import Columns, binary, declared_scale, read_job, verdicts
from mismeasure.recipes.validation import validation_rates


@dataclass(frozen=True, slots=True)
class Measure:
    """`query(bounds)` is its text for either engine, and `observed` its value if error is ignored.

    A ratio has the text of its `reciprocal`, for the bounds.
    """

    name: str
    observed: float
    query: Callable[[bool], str]
    reciprocal: str | None = None


def counted_study(positive: int | None, tested: int | None, sensitivity: Stated, specificity: Stated) -> Study:
    if positive is None or tested is None:
        raise InputError(
            f"Give a data file with {option('test')}, or both {option('positive')} and {option('tested')}."
        )
    if not (0 <= positive <= tested and tested > 0) or positive % 1 or tested % 1:
        raise InputError(
            f"{option('positive')} is {positive} and {option('tested')} is {tested}, but positives are a whole number "
            "from 0 up to the number tested. Check both."
        )
    table = Table(
        "the counts",
        {"test": np.array([0.0, 1.0])},
        {},
        np.arange(1, 3),
        np.array([tested - positive, positive], float),
    )
    return checked_study(
        Study(
            table.take(table.weights > 0),
            "test",
            "truth",
            None,
            True,
            stated_rates(sensitivity, specificity, 1),
        ),
        "prevalence",
    )


def read_study(
    data: Any,
    reading: Reading,
    columns: Columns,
    rates: tuple[Stated, Stated],
    *,
    shared: bool,
    validation: Any = None,
    validation_count: str | None = None,
    binary_group: bool = False,
) -> Study:
    table = _read(
        data,
        reading,
        columns,
        optional=[columns.truth] if validation is not None else [],
        binary_group=binary_group,
    )
    if columns.truth and validation is not None and np.isnan(table.values.get(columns.truth, np.nan)).all():
        table = replace(table, values={name: values for name, values in table.values.items() if name != columns.truth})
    study = Study(
        table,
        columns.test,
        columns.truth or f"true_{columns.test}",
        columns.group,
        shared or not columns.group,
        {},
        columns.weight,
        columns.cluster,
        columns.strata,
    )
    if columns.weight or columns.cluster or columns.strata:
        survey = table.survey_design(columns.weight, columns.cluster, columns.strata)
        study = replace(study, table=replace(table, survey=survey))
    found = stated_rates(*rates, 1 if study.shared else len(study.levels))
    if columns.sampled_with and study.validated:
        known_chances(table, columns.sampled_with, ~np.isnan(table.values[study.truth]))
        study = replace(study, sampled_with=columns.sampled_with)
    if binary_group or not (study.sampled_with and replace(study, rates=found).needs_no_model):
        study = _with_strata(study, columns.sampled_by, "sampled_with" if columns.sampled_with else "sampled_by")
    if validation is not None:
        if found or not columns.truth:
            raise InputError(
                f"{option('validation')} needs {option('truth')}, its column of true values, and takes the place of "
                f"{option('sensitivity')} and {option('specificity')}."
            )
        found = validation_rates(study, validation, reading, columns, validation_count)
    return checked_study(replace(study, rates=found), "table" if binary_group else "prevalence")


def _with_strata(study: Study, sampled_by: tuple[str, ...], key: str) -> Study:
    if sampled_by and not study.validated:
        raise InputError(
            f"{option(key)} says how the rows that have a true value were chosen, so it needs "
            f"{option('truth')}, a column that is filled in for them. Add it, or leave the option out."
        )
    table, others = study.table, [name for name in sampled_by if name not in (study.test, study.group)]
    if _grades(study.test) in table.values and len(table.scales[_grades(study.test)]) > 2:
        others.append(_grades(study.test))
    for name in sampled_by:
        table.require(name, ~np.isnan(table.values[name]), "the cell is empty, so the row has no stratum. Fill it in.")
    examples, strata = all_distinct([table.values[name] for name in others], len(table))
    cells = all_distinct([table.values[name] for name in (study.test, study.group) if name], len(table))[1]
    firsts, pairs = all_distinct([cells, strata], len(table))
    places = np.arange(len(firsts)) - np.searchsorted(cells[firsts], cells[firsts])
    # Strata that the test and the group help to settle would leave cells empty, so they are numbered within those.
    if nested := len(examples) > 1 and 2 * (places.max() + 1) <= len(examples):
        strata, sampled_by = places[pairs], tuple(dict.fromkeys([*sampled_by, study.test]))
        examples = np.unique(strata, return_index=True)[1]
    if len(examples) < 2:
        return replace(study, sampled_by=sampled_by)
    if len(examples) > MAX_GROUPS:
        raise TooLarge(
            f"{option(key)}: there are more than {MAX_GROUPS} strata. Merge those that were sampled alike, or use "
            "`debias`."
        )
    levels = tuple(", ".join(table.shown(name, row).strip("'") for name in others) for row in examples.tolist())
    levels = tuple(f"number {i + 1} of those at its result" for i in range(len(levels))) if nested else levels
    stratum = study.spare("stratum")
    table = replace(table.with_values({stratum: strata.astype(float)}), scales=table.scales | {stratum: Scale(levels)})
    return replace(study, table=table, sampled_by=sampled_by, stratum=stratum)


def prevalence_measures(study: Study) -> list[Measure]:
    def share(position: int) -> Measure:
        return Measure(
            study.levels[position],
            study.observed(position),
            lambda bounds: f"P({study.event(position, bounds=bounds)})",
        )

    measures = [share(position) for position in range(len(study.levels))]
    return [*measures, _compared("difference", "-", *measures)] if len(measures) == 2 else measures


def table_measures(study: Study, *, cohort: bool, exposure_measured: bool) -> list[Measure]:
    """The groups are the levels of whichever of exposure and outcome is free of error."""
    assert study.group is not None
    shares = prevalence_measures(study)[:2]

    def odds(position: int) -> Measure:
        return Measure(
            "",
            _divided(shares[position].observed, 1 - shares[position].observed),
            lambda bounds: f"odds({study.event(position, bounds=bounds)})",
        )

    def risk(exposed: int) -> Measure:
        table, outcome = study.table, study.group or ""
        weights = table.masses * (table.values[study.test] == exposed)
        survey = f" and {study.spare('study')} = 'survey'" if study.external else ""
        observed = _divided(weights @ table.values[outcome], weights.sum())
        return Measure(
            "",
            observed,
            lambda bounds: f"P({quoted(outcome)} = 1 | {quoted(study.truth)} = {exposed}{survey * bounds})",
        )

    risks = [risk(0), risk(1)] if exposure_measured else shares
    measures = [_compared("odds_ratio", "/", odds(0), odds(1))]
    return (
        [*measures, _compared("risk_ratio", "/", *risks), _compared("risk_difference", "-", *risks)]
        if cohort
        else measures
    )


def _compared(name: str, sign: str, first: Measure, second: Measure) -> Measure:
    observed = second.observed - first.observed if sign == "-" else _divided(second.observed, first.observed)
    reciprocal = f"{first.query(True)} / {second.query(True)}" if sign == "/" else None
    return Measure(name, observed, lambda bounds: f"{second.query(bounds)} {sign} {first.query(bounds)}", reciprocal)


def _divided(a: float, b: float) -> float:
    with np.errstate(all="ignore"):
        return float(np.divide(a, b))


def _read(data: Any, reading: Reading, columns: Columns, *, optional: list[str | None], binary_group: bool) -> Table:
    options = {
        option("test"): columns.test,
        option("truth"): columns.truth,
        option("by"): columns.group,
        option("weight"): columns.weight,
        option("cluster"): columns.cluster,
    }
    if binary_group:
        options = {
            "the misclassified column": columns.test,
            option("truth"): columns.truth,
            "the other column": columns.group,
        }
    for rule in (columns.positive_if, columns.truth_positive_if):
        if reading.decimal == "," and re.search(r"[0-9],[0-9]", rule or ""):
            raise InputError(
                f"The rule {rule!r} could be one number or a list. Write its decimals with a point, and put a space "
                "after each comma of a list."
            )
    if columns.truth in columns.sampled_by:
        raise InputError(
            f"{option('sampled_by')} names the truth, which is not known until a row is chosen. Rows chosen by their "
            f"true value are a separate study, so give their counts as {option('sensitivity')} and "
            f"{option('specificity')}."
        )
    if binary_group:
        options |= {option("weight"): columns.weight, option("cluster"): columns.cluster}
    # The groups may well be a survey's strata too.
    options |= {option("strata"): columns.strata} if columns.strata not in options.values() else {}
    strata = [name for name in columns.sampled_by if name not in options.values()]
    options |= {option("sampled_with" if columns.sampled_with else "sampled_by", name): name for name in strata}
    strata = [name for name in strata if name != columns.sampled_with]
    scale = declared_scale(columns.levels)
    ids = [columns.cluster, options.get(option("strata")), None if binary_group else columns.group, *strata]
    table = read_job(
        data,
        reading,
        options,
        ids=ids,
        scales={columns.test: scale, columns.truth: None if columns.truth_positive_if else scale},
        count=columns.count,
        optional=optional,
    )
    if columns.test in columns.sampled_by and columns.positive_if:
        table = _with_grades(table, columns.test)
    table = verdicts(table, columns.test, columns.truth, columns.positive_if, columns.truth_positive_if)
    if binary_group and columns.group:
        table = binary(table, columns.group, advice="Code it as 0 and 1, or as no and yes")
        table = replace(table, scales=table.scales | {columns.group: Scale((0.0, 1.0))})
    return table


def _with_grades(table: Table, test: str) -> Table:
    """The table with a copy of a graded test, whose grades are strata finer than its verdicts."""
    values = table.values[test]
    scale = table.scales.get(test) or scale_of(values)
    return replace(table.with_values({_grades(test): values}), scales=table.scales | {_grades(test): scale})


def _grades(test: str) -> str:
    return f"the grades of {test}"
