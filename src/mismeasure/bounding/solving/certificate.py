"""A linear program as arrays, and the bound that any multipliers prove without a solver."""

from dataclasses import dataclass

import numpy as np

from mismeasure.arrays import Floats, Ints
from mismeasure.bounding.programs.network import Distances, Network
from mismeasure.bounding.programs.program import Program


@dataclass(frozen=True, slots=True)
class System:
    """row_lower <= A x <= row_upper, with A in coordinate form. Each row was divided by its `scale`."""

    rows: Ints
    columns: Ints
    entries: Floats
    row_lower: Floats
    row_upper: Floats
    scale: Floats
    constants: Floats

    @staticmethod
    def of(program: Program) -> System:
        triples = [(i, m[0], c) for i, row in enumerate(program.rows) for m, c in row.poly.items() if m and c]
        rows, columns, entries = np.array(triples, dtype=float).reshape(-1, 3).T
        sides = [(row.lower, row.upper, row.poly.get((), 0.0)) for row in program.rows]
        lower, upper, constants = np.array(sides, dtype=float).reshape(-1, 3).T
        index = rows.astype(np.int32)
        scale = np.zeros(len(lower))
        np.maximum.at(scale, index, np.abs(entries))
        scale[scale == 0] = 1.0
        assumed = [i for i, row in enumerate(program.rows) if row.source >= 0]
        scale[assumed] = [program.rows[i].unit for i in assumed]
        limits = (lower - constants) / scale, (upper - constants) / scale
        return System(index, columns.astype(np.int32), entries / scale[index], *limits, scale, constants)

    def excess(self, point: Floats) -> Floats:
        """How far each row is outside its limits."""
        activity = np.bincount(self.rows, self.entries * point[self.columns], len(self.scale))
        return np.maximum(np.maximum(self.row_lower - activity, activity - self.row_upper), 0.0)


def weak_duality_bound(
    system: System,
    networks: tuple[Network, ...],
    lower: Floats,
    upper: Floats,
    cost: Floats,
    multipliers: Floats,
) -> tuple[float, list[Distances]]:
    """A lower bound on cost . x that holds for any multipliers, by weak duality.

    Priced by the multipliers, no distribution does better than the cheapest single kind of unit.
    """
    sides = np.where(multipliers > 0, system.row_lower, system.row_upper)
    usable = np.isfinite(sides)
    multipliers = np.where(usable, multipliers, 0.0)
    prices = cost - np.bincount(system.columns, system.entries * multipliers[system.rows], len(cost))
    paths = [Distances(network, prices) for network in networks]
    loose = prices != 0
    for network in networks:
        loose[network.variables.ravel()] = False
    others = prices[loose] @ np.where(prices > 0, lower, upper)[loose]
    return float(multipliers[usable] @ sides[usable] + others + sum(path.total for path in paths)), paths
