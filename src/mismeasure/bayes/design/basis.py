"""A formula's columns, each with its lower-order relatives taken out.

Default priors are stated on this basis, so that they do not depend on where a predictor's zero lies: the
effect of g in `x*g` is judged at the mean of x, not at x = 0.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bayes.design.declarations import Declarations
from mismeasure.bayes.design.parameters import REAL

ROWS = 5_000


@dataclass(frozen=True, slots=True)
class Column:
    """`traits` are the variables and the factor levels in a term. A level that stands in for the intercept has none."""

    slot: int
    traits: frozenset[object]
    values: Callable[[], Floats]


@dataclass(frozen=True, slots=True)
class Residual:
    """What is left of a column beside its relatives, the sd of that, and the column's weight on each of them."""

    values: Floats
    sd: float
    loads: dict[int, float]


class Orthogonaliser:
    def __init__(self, declared: Declarations, weights: Floats, *, intercept: bool) -> None:
        self.rows = slice(None, None, -(-len(weights) // ROWS))
        self._declared, self.intercept = declared, intercept
        self._roots = np.sqrt(weights[self.rows] / weights[self.rows].sum())
        self._columns: list[Column] = []
        self._loads: dict[int, dict[int, float]] = {}

    def residual(self, traits: frozenset[object], values: Floats) -> Residual | None:
        relatives = [column for column in self._columns if column.traits <= traits]
        if not relatives:
            return None
        centred = [self._less_mean(column.values()) for column in relatives]
        design = np.column_stack(centred) * self._roots[:, None]
        lengths = np.linalg.norm(design, axis=0).clip(1e-300)
        loads = np.linalg.lstsq(design / lengths, self._less_mean(values) * self._roots)[0] / lengths
        left = self._less_mean(values) - np.column_stack(centred) @ loads
        if (sd := float(np.linalg.norm(left * self._roots))) <= 1e-12 * np.abs(values).max():
            return None
        return Residual(left, sd, {column.slot: float(load) for column, load in zip(relatives, loads, strict=True)})

    def add(self, column: Column, loads: dict[int, float]) -> None:
        for slot, load in loads.items():
            self._loads[slot][column.slot] = load
        if self._declared.scalars[column.slot].parameter.limits == REAL:
            self._columns.append(column)
            self._loads[column.slot] = {}

    def finish(self) -> None:
        for column in reversed(self._columns):
            self._declared.centre(column.slot, self._loads[column.slot])

    def _less_mean(self, values: Floats) -> Floats:
        return values - self._roots**2 @ values if self.intercept else values
