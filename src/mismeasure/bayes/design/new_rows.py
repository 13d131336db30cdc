"""New rows, read on the scales of a fitted model."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from mismeasure.bayes.design.dataset import read_table, with_unit_means, with_units
from mismeasure.bayes.design.design import Design
from mismeasure.bayes.design.records import with_events
from mismeasure.bayes.spec.model import ModelSpec
from mismeasure.data.table import Table, scale_of
from mismeasure.errors import InputError, UnknownLevel, listing
from mismeasure.keys import Reading


def new_table(design: Design, data: Any, reading: Reading, latent: str) -> Table:
    """Rows in which to estimate a latent. A column that has a line may be absent, but not all that speak of it.

    Units may be new, but groups and items must have been fitted.
    """
    spec = design.spec
    table = read_new_rows(design, data, reading, (), [*design.nodes, *_records(spec)])
    _check_informative(
        table, [name for name in spec.descendants(latent) if name in design.nodes and name not in spec.latent], latent
    )
    return completed(design, table)


def read_new_rows(
    design: Design, data: Any, reading: Reading, open_: Collection[str], optional: Collection[str]
) -> Table:
    """Every level must be one that was fitted, but for those of units and of the `open_` columns."""
    spec = design.spec
    units = {line.unit for line in spec.lines} - {name for node in design.nodes.values() for name in node.parents}
    levels = {name: scale for name, scale in design.scales.items() if name not in (*units, *open_)}
    try:
        table = read_table(data, replace(spec, levels=levels, queries=()), reading, None, optional=optional)
    except UnknownLevel as error:
        raise InputError(
            f"{error.place}: the fit never saw the level {error.text!r}, only {listing(error.known)}, so it knows "
            "nothing of it. Correct the cell, or fit again with rows that have it."
        ) from None
    for name in sorted(table.values.keys() & table.scales.keys() - design.scales.keys() - {*units, *open_}):
        table.require(name, np.isnan(table.values[name]), "{} is no number, as this column's cells were in the fit.")
    return table


def completed(design: Design, table: Table) -> Table:
    """With an empty column for each that is absent, and a unit for each row if none is named."""
    spec = design.spec
    for unit in {line.unit for line in spec.lines if line.unit} - table.values.keys():
        numbers = np.arange(len(table), dtype=float)
        table = replace(table.with_values({unit: numbers}), scales=table.scales | {unit: scale_of(numbers)})
    names = [*spec.mentions(), *(name for mean in spec.unit_means for name in mean.factor.variables)]
    absent = {name: np.full(len(table), np.nan) for name in names if name not in (*table.values, *spec.latent)}
    table = replace(table.with_values(absent), scales=design.scales | table.scales)
    return with_units(spec, with_unit_means(spec, with_events(spec, table)))


def _records(spec: ModelSpec) -> list[str]:
    """The columns that only record an outcome."""
    watched = (each for line in spec.lines if line.follow_up for each in line.follow_up.given.values())
    return [
        *(name for each in watched for name in each.variables),
        *(name for line in spec.lines for name in line.law.companions()),
    ]


def _check_informative(table: Table, readings: Collection[str], latent: str) -> None:
    if not table.values or (
        readings and not any(np.isfinite(table.values.get(name, np.nan)).any() for name in readings)
    ):
        raise InputError(
            f"{table.origin}: it has no value in any column that says something about {latent!r} "
            f"({listing(readings)}). Check their names."
        )
