"""A table's answers to what the choice of implied lines asks."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bayes.design.units import constant_within, grouping
from mismeasure.bayes.spec.expressions import Expression
from mismeasure.bayes.spec.lines import Line
from mismeasure.bayes.spec.model import UnitMean
from mismeasure.data.table import Table, scale_of
from mismeasure.notation.resolve import Scope
from mismeasure.notation.scales import Scale
from mismeasure.operators import evaluate

REPEATS, REPEATS_OF_FEW_VALUES = 3, 20
"""So many rows must repeat their unit's value before that is no chance."""
MOST_AVERAGED_LEVELS = 12


@dataclass(frozen=True, slots=True)
class TableFacts:
    table: Table
    constants: Mapping[str, float]

    def has_column(self, name: str) -> bool:
        return name in self.table.values

    def scale(self, name: str) -> Scale | None:
        return self.table.scales.get(name)

    def is_incomplete(self, name: str, line: Line | None) -> bool:
        values = self.table.values
        needed = np.any([~np.isnan(values[own]) for own in line.names], axis=0) if line else slice(None)
        return bool(np.isnan(values[name][needed]).any())

    def is_constant_within(self, name: str, unit: str) -> bool:
        return constant_within(self.table, name, unit)

    def is_copied_within(self, name: str, unit: str) -> bool:
        values = self.table.values[name]
        filled = ~np.isnan(values)
        if unit not in self.table.values or not constant_within(self.table, name, unit):
            return False
        units, distinct = len(np.unique(self.table.values[unit][filled])), len(np.unique(values[filled]))
        return bool(self.table.weights @ filled - units >= (REPEATS if 2 * distinct > units else REPEATS_OF_FEW_VALUES))

    def is_constant(self, name: str) -> bool:
        return len(scale_of(self.table.values[name])) < 2

    def unit_means(self, factor: Expression, unit: str, *, least: bool = False) -> list[UnitMean]:
        scale = self.scale(factor.label)
        levels: dict[str, float | None] = {"": None}
        if scale and (factor.categorical or scale.labelled):
            kept = list(zip(scale.names, scale.values, strict=True))[1:] if len(scale) <= MOST_AVERAGED_LEVELS else []
            levels = {f"={name}": value for name, value in kept}
        means = []
        for suffix, level in levels.items():
            mean = UnitMean(f"{'min' if least else 'mean'}({factor.label}{suffix})", factor, level, unit, 0.0, least)
            values = unit_mean_values(self.table, mean, self.constants)
            if len(seen := values[np.isfinite(values)]) and np.ptp(seen) > 1e-9 * np.abs(seen).max():
                means.append(replace(mean, fill=float(seen.mean())))
        return means


def unit_mean_values(table: Table, mean: UnitMean, constants: Mapping[str, float]) -> Floats:
    """For each row, its unit's mean of the factor or of its being at a level. Empty where the unit has no value."""
    factor, level, unit = mean.factor, mean.level, mean.unit
    with np.errstate(all="ignore"):
        if level is None:
            term = factor.term(Scope({name: table.scales.get(name) for name in table.values}, constants))
            values = evaluate(np, term, lambda read: table.values[read.name])
        else:
            values = np.where(np.isnan(table.values[factor.label]), np.nan, table.values[factor.label] == level)
        owner, weights = grouping(table, unit)[1], table.weights * np.isfinite(values)
        if mean.least:
            np.fmin.at(lowest := np.full(len(table), np.nan), owner, values)
            return np.asarray(lowest[owner])
        totals = np.bincount(owner, weights * np.where(weights > 0, values, 0.0))
        return np.asarray((totals / np.bincount(owner, weights))[owner])
