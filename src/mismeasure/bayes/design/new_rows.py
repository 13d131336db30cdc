"""New rows, read on the scales of a fitted model."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from mismeasure.bayes.design.dataset import read_table, with_unit_means, with_units
from mismeasure.bayes.design.design import Design
from mismeasure.bayes.design.records import with_events
from mismeasure.data.columns import Table
from mismeasure.errors import InputError, listing
from mismeasure.keys import Reading


def new_table(design: Design, data: Any, reading: Reading, latent: str) -> Table:
    """Rows in which to estimate a latent. A column that has a line may be absent, but not all that speak of it.

    Units may be new, but groups and items must have been fitted.
    """
    spec, nodes = design.spec, design.nodes
    units = {line.unit for line in spec.lines} - {name for node in nodes.values() for name in node.parents}
    levels = {name: scale for name, scale in design.scales.items() if name not in units}
    watched = [
        name
        for line in spec.lines
        if line.follow_up
        for each in line.follow_up.given.values()
        for name in each.variables
    ]
    optional = [*nodes, *watched, *(name for line in spec.lines for name in line.law.companions())]
    table = read_table(data, replace(spec, levels=levels, queries=()), reading, None, optional=optional)
    columns = [name for name in nodes if name not in spec.latent]
    _check_informative(table, [name for name in columns if name in spec.descendants(latent)], latent)
    absent = {name: np.full(len(table), np.nan) for name in (*columns, *watched) if name not in table.values}
    table = replace(table.with_values(absent), scales=design.scales | table.scales)
    return with_units(spec, with_unit_means(spec, with_events(spec, table)))


def _check_informative(table: Table, readings: Collection[str], latent: str) -> None:
    if not table.values or (
        readings and not any(np.isfinite(table.values.get(name, np.nan)).any() for name in readings)
    ):
        raise InputError(
            f"{table.origin}: it has no value in any column that says something about {latent!r} "
            f"({listing(readings)}). Check their names."
        )
