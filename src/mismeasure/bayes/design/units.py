"""Rows that belong to one unit, such as the visits to a site."""

from collections.abc import Mapping

import numpy as np

from mismeasure.arrays import Floats, Ints
from mismeasure.bayes.spec.model import ModelSpec
from mismeasure.data.table import Table
from mismeasure.notation.scales import Scale


def main_unit(spec: ModelSpec, scales: Mapping[str, Scale]) -> str | None:
    """The column whose units are independent of each other, given the parameters: the coarsest that has lines."""
    return min(
        sorted({line.unit for line in spec.lines if line.unit}), key=lambda unit: len(scales[unit]), default=None
    )


def grouping(table: Table, unit: str | None) -> tuple[Ints, Ints]:
    """The first row of each unit, and each row's unit. Without a unit column, each row is its own."""
    if unit is None:
        return np.arange(len(table)), np.arange(len(table))
    _, first, owner = np.unique(table.values[unit], return_index=True, return_inverse=True)
    return first, owner


def spread(table: Table, values: Floats, unit: str | None) -> Floats:
    """Each row gets its unit's first value that is not empty."""
    if unit is None:
        return values
    first, owner = grouping(table, unit)
    filled = np.flatnonzero(~np.isnan(values))[::-1]
    values_by_unit = np.full(len(first), np.nan)
    values_by_unit[owner[filled]] = values[filled]
    return np.asarray(values_by_unit[owner])


def constant_within(table: Table, name: str, unit: str) -> bool:
    values = table.values[name]
    return bool((np.isnan(values) | (spread(table, values, unit) == values)).all())


def per_unit(table: Table, name: str, unit: str) -> Floats:
    """A column that must hold one value for each unit."""
    values = table.values[name]
    common = spread(table, values, unit)
    table.require(
        name,
        np.isnan(values) | (common == values),
        f"{{}} differs from an earlier row of the same {unit!r}, but a line for each {unit} needs one value. "
        f"Summarise {name!r} by {unit}, or move it to a line for each row.",
    )
    return common
