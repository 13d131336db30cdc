"""A separate validation study, as counts of right results."""

import re
from typing import Any

import numpy as np

from mismeasure.data.cells import Column
from mismeasure.data.source import Source, opened
from mismeasure.data.table import Table
from mismeasure.errors import InputError, listing, option
from mismeasure.keys import Reading
from mismeasure.recipes.rates import Rate, Validated
from mismeasure.recipes.study import RATES, Study
from mismeasure.recipes.tables import Columns, declared_scale, job_table, verdicts

COUNT_NAME = re.compile(r"(?i)\s*(n|n_\w+|(\w+_)?(counts?|freq|frequency)|num|tally|total|units)\s*")


def validation_rates(
    study: Study, data: Any, reading: Reading, columns: Columns, count: str | None
) -> dict[str, list[Rate]]:
    """`count` is the study's own count column, where that differs from the main file's."""
    table, group = _read(study, data, reading, columns, count), None if study.shared else study.group
    if group:
        table.require(
            group,
            ~np.isnan(table.values[group]),
            "the cell is empty, so the row is of no group. Fill it in, or remove the row.",
        )
    rates: dict[str, list[Rate]] = {name: [] for name in RATES}
    for level in study.levels if group else [""]:
        rows = ~np.isnan(table.values[study.test])
        if group and level not in table.scales[group].names:
            raise InputError(
                f"{table.origin}: no row has {group} = {level!r}, only {listing(table.scales[group].names)}. Spell "
                f"the groups alike in both tables, or pass {option('shared_rates', True)} if the test errs alike in "
                "all."
            )
        if group:
            rows &= np.array(table.scales[group].names)[table.codes(group)] == level
        for name, value in RATES.items():
            weights = table.weights * (rows & (table.values[study.truth] == value))
            if not weights.any():
                where = f" where {group} is {level}" if group else ""
                raise InputError(
                    f"{table.origin}: no row has {study.truth} = {value}{where}, so the {name} is unknown. Add some."
                )
            rates[name].append(Validated(int(weights @ (table.values[study.test] == value)), int(weights.sum())))
    return rates


def _read(study: Study, data: Any, reading: Reading, columns: Columns, count: str | None) -> Table:
    group, scale = None if study.shared else study.group, declared_scale(columns.levels)
    alone = Reading(encoding=reading.encoding, decimal=reading.decimal)
    with opened(data, alone, [study.test, study.truth, group, count or columns.count], main=False) as source:
        if group and not source.find(group):
            raise InputError(
                f"{option('validation')}: {source.name} has no column {group!r}, so it cannot give each group its own "
                f"error rates. Add the column, or pass {option('shared_rates', True)} if the test errs alike in all "
                "groups."
            )
        if count:
            source.column(count, option("validation_count"))
        elif columns.count and source.find(columns.count):
            count = columns.count
        table = job_table(
            source,
            {option("test"): study.test, option("truth"): study.truth, option("by"): group},
            ids=[group],
            scales={study.test: scale, study.truth: None if columns.truth_positive_if else scale},
            count=count,
        )
        if not count:
            _check_rows_are_units(source, columns)
    return verdicts(table, study.test, study.truth, columns.positive_if, columns.truth_positive_if)


def _check_rows_are_units(source: Source, columns: Columns) -> None:
    """Refuse a file with a column that may say how many units each row stands for."""
    rows = f"{source.rows} WHERE NOT ({source.is_blank()})"

    def distinct(names: list[Column]) -> bool:
        cells = ", ".join(map(source.text, names))
        return not source.fetch(f"SELECT 1 FROM {rows} GROUP BY {cells} HAVING count(*) > 1 LIMIT 1")

    results = [found for name in (columns.group, columns.test, columns.truth) if name and (found := source.find(name))]
    design = [source.find(name) for name in (columns.cluster, columns.weight, columns.strata) if name]
    for column in (column for column in source.columns if column not in (*results, *design)):
        number, others = source.number(column), [other for other in source.columns if other != column]
        ((whole, ones),) = source.fetch(
            f"SELECT bool_and(coalesce({number} >= 0 AND {number} = floor({number}), false)) AND max({number}) > 1, "
            f"bool_and(coalesce({number} = 1, false)) FROM {rows} AND NOT {source.is_empty(column)}"
        )
        # A tally has each combination once, whereas units repeat unless some column names each of them.
        if (COUNT_NAME.fullmatch(column.name) and not ones) or (
            whole
            and (columns.count or distinct(results) or (distinct(others) and not any(distinct([o]) for o in others)))
        ):
            raise InputError(
                f"{option('validation')}: {column.name!r} in {source.name} may say how many units each row stands "
                f"for. If so, name it with {option('validation_count')}. If each row is one unit, remove that column."
            )
