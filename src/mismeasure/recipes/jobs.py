"""`prevalence` and `table` as studies, with the measures that each reports."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mismeasure.data.columns import Table
from mismeasure.errors import InputError
from mismeasure.keys import Reading
from mismeasure.notation.expressions import quoted
from mismeasure.notation.scales import Scale
from mismeasure.recipes.checks import checked_study
from mismeasure.recipes.rates import Stated
from mismeasure.recipes.study import Study, stated_rates
from mismeasure.recipes.tables import Columns, binary, declared_scale, read_job, verdicts
from mismeasure.recipes.validation import validation_rates


@dataclass(frozen=True, slots=True)
class Measure:
    """`query(bounds)` is its text for either engine, and `observed` its value if error is ignored."""

    name: str
    observed: float
    query: Callable[[bool], str]


def counted_study(positive: int | None, tested: int | None, sensitivity: Stated, specificity: Stated) -> Study:
    if positive is None or tested is None:
        raise InputError("Give a data file with --test, or both --positive and --tested.")
    if not (0 <= positive <= tested and tested > 0) or positive % 1 or tested % 1:
        raise InputError(
            f"--positive is {positive} and --tested is {tested}, but positives are a whole number from 0 up "
            "to the number tested. Check both."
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
        )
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
    )
    found = stated_rates(*rates, 1 if study.shared else len(study.levels))
    if validation is not None:
        if found or not columns.truth:
            raise InputError(
                "--validation needs --truth, its column of true values, and takes the place of --sensitivity "
                "and --specificity."
            )
        found = validation_rates(study, validation, reading, columns, validation_count)
    return checked_study(replace(study, rates=found))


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
        weights = table.weights * (table.values[study.test] == exposed)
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
    return Measure(name, observed, lambda bounds: f"{second.query(bounds)} {sign} {first.query(bounds)}")


def _divided(a: float, b: float) -> float:
    with np.errstate(all="ignore"):
        return float(np.divide(a, b))


def _read(data: Any, reading: Reading, columns: Columns, *, optional: list[str | None], binary_group: bool) -> Table:
    options = {
        "--test": columns.test,
        "--truth": columns.truth,
        "--by": columns.group,
        "--weight": columns.weight,
        "--cluster": columns.cluster,
    }
    if binary_group:
        options = {
            "the misclassified column": columns.test,
            "--truth": columns.truth,
            "the other column": columns.group,
        }
    scale = declared_scale(columns.levels)
    ids = [columns.cluster, None if binary_group else columns.group]
    table = read_job(
        data,
        reading,
        options,
        ids=ids,
        scales={columns.test: scale, columns.truth: scale},
        count=columns.count,
        optional=optional,
    )
    table = verdicts(table, columns.test, columns.truth, columns.positive_if)
    if binary_group and columns.group:
        table = binary(table, columns.group, advice="Code it as 0 and 1, or as no and yes")
        table = replace(table, scales=table.scales | {columns.group: Scale((0.0, 1.0))})
    return table
