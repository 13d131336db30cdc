"""New rows, read on the scales of a fitted model."""

from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from mismeasure.bayes.modelling.dataset import mentions, read_table, with_units
from mismeasure.bayes.modelling.model import Model
from mismeasure.data.columns import Table
from mismeasure.errors import InputError, listing


def new_table(model: Model, data: Any) -> Table:
    """Any column that has a line may be absent. Units may be new, but groups and items must have been fitted."""
    units = {line.unit for line in model.lines} - {name for node in model.nodes.values() for name in node.parents}
    named = mentions(model.lines, model.keys)
    levels = {
        name: list(scale.levels) for name, scale in model.table.scales.items() if name in named and name not in units
    }
    keys = msgspec.structs.replace(model.keys, levels=levels, count=None, query=[])
    table = read_table(data, keys, model.lines, optional=model.nodes)
    if not table.values:
        raise InputError(
            f"{table.origin}: it has none of the model's columns ({listing(model.table.values)}). Check their names."
        )
    absent = {
        name: np.full(len(table), np.nan)
        for name in model.nodes
        if name in model.table.values and name not in table.values
    }
    return with_units(replace(table.with_values(absent), scales=model.table.scales | table.scales), keys, model.lines)
