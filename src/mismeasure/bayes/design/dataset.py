"""The data that a model's lines name: read, given their scales, and checked."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from mismeasure.bayes.design.classes import BINARY, with_shared_classes
from mismeasure.bayes.design.facts import TableFacts, unit_mean_values
from mismeasure.bayes.design.units import per_unit
from mismeasure.bayes.spec.copies import with_copies_counted_once
from mismeasure.bayes.spec.implied import with_implied_lines
from mismeasure.bayes.spec.model import ModelSpec
from mismeasure.data.columns import Table, read_columns, scale_of
from mismeasure.data.source import opened
from mismeasure.errors import InputError
from mismeasure.keys import Reading


def read_table(
    data: Any,
    spec: ModelSpec,
    reading: Reading,
    count: str | None,
    *,
    made: Collection[str] = (),
    optional: Collection[str] = (),
) -> Table:
    """The model's columns, apart from the latents and those to be `made`, and any others that the queries name."""
    absent = {*spec.latent, *made, *(mean.name for mean in spec.unit_means)}
    places = {name: place for name, place in spec.mentions().items() if name not in absent}
    places |= {name: mean.factor for mean in spec.unit_means for name in mean.factor.variables if name not in places}
    asked = sorted({name for query in spec.queries for name in query.variables} - absent)
    with opened(data, reading, [*places, *asked, count]) as source:
        columns = {}
        for name, place in places.items():
            if (column := source.find(name)) is not None:
                columns[name] = column
            elif name not in optional:
                raise place.error(f"{source.absent(name)} If it was never measured, declare it under `latent`.")
        columns |= {name: column for name in asked if (column := source.find(name))}
        ids = {name for line in spec.lines for name in (*line.ids(), *line.factors())}
        return read_columns(source, columns, spec.levels, ids, count)


def prepare(spec: ModelSpec, table: Table, *, drop_incomplete: bool = False) -> tuple[ModelSpec, Table]:
    """The spec with its implied lines, and the table with a scale for every discrete variable."""
    table = with_units(spec, replace(table, scales={**spec.levels, **table.scales}))
    if drop_incomplete:
        complete = np.all([~np.isnan(values) for values in table.values.values()], axis=0)
        if not complete.any():
            raise InputError("missing: every row has an empty cell, so dropping them leaves no data. Remove that key.")
        table = table.take(complete)
    table = with_shared_classes(spec, table)
    scales, nodes = dict(table.scales), spec.nodes
    factors = {name for line in spec.lines for name in line.factors()}
    for name, values in table.values.items():
        empty = np.isnan(values)
        if name not in scales and name in factors:
            scales[name] = scale_of(values)
        elif name not in scales and name not in nodes and empty.any() and np.isin(values[~empty], (0, 1)).all():
            scales[name] = BINARY
    table = replace(table, scales=scales)
    facts = TableFacts(table, spec.constants)
    spec = with_copies_counted_once(with_implied_lines(spec, facts), facts)
    return spec, with_units(spec, with_unit_means(spec, table))


def with_unit_means(spec: ModelSpec, table: Table) -> Table:
    for mean in spec.unit_means:
        values = unit_mean_values(table, mean.factor, mean.level, mean.unit, spec.constants)
        table = table.with_values({mean.name: np.where(np.isnan(values), mean.fill, values)})
    return table


def with_units(spec: ModelSpec, table: Table) -> Table:
    """The table with one value a unit in every column that a line for units reads."""
    for line in spec.lines:
        if unit := line.unit:
            if unit not in table.values:
                raise line.error(f"{unit!r} names the units, so it must be a column.")
            table.require(unit, ~np.isnan(table.values[unit]), "the cell is empty, so the row has no unit. Fill it in.")
            names = [name for name in (*line.names, *line.inputs()) if name in table.values]
            table = table.with_values({name: per_unit(table, name, unit) for name in names})
    return table
