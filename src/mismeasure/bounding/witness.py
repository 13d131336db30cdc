"""A solution in the user's own variables: the joint table of two of them among the units that attain a bound."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bounding.circuit import cell, needed, output
from mismeasure.bounding.district import Untouched
from mismeasure.bounding.expectation import Expectations, NotIdentified
from mismeasure.bounding.network import Network, Units
from mismeasure.bounding.polynomial import Poly, accumulate, evaluated, times
from mismeasure.bounding.program import Draft
from mismeasure.bounding.structure import District
from mismeasure.errors import TooLarge
from mismeasure.notation.terms import Read

Placed = dict[tuple[int, District], tuple[int, int]]
"""The network and the copy of each stratum's district."""


@dataclass(frozen=True, slots=True)
class Solution:
    """A value for each variable, and the kinds of unit in each network."""

    point: Floats
    units: tuple[Units, ...]


class Viewer:
    """Reads tables off a solution after the fact, so that they cost the program nothing."""

    def __init__(
        self,
        draft: Draft,
        strata: Sequence[Expectations],
        weights: Sequence[Poly],
        placed: Placed,
        networks: Sequence[Network],
    ) -> None:
        self._draft, self._strata, self._weights, self._placed, self._networks = (
            draft,
            strata,
            weights,
            placed,
            networks,
        )
        self._solved = len(draft.lower)

    def tables(self, reads: Sequence[Read], solutions: Sequence[Solution]) -> list[Floats] | None:
        """The joint distribution of the reads in each solution, or None if the solutions leave it open."""
        joint: dict[tuple[float, ...], Poly] = {}
        try:
            for stratum, weight in zip(self._strata, self._weights, strict=True):
                for values, poly in stratum.joint(reads).items():
                    accumulate(joint.setdefault(values, {}), times(weight, poly))
        except (Untouched, NotIdentified, TooLarge):
            return None
        domains = [self._strata[0].structure.values[read.name] for read in reads]
        return [
            np.reshape(
                [evaluated(joint.get(values, {}), point) for values in product(*domains)],
                list(map(len, domains)),
            )
            for point in map(self._extended, solutions)
        ]

    def _extended(self, solution: Solution) -> list[float]:
        point = np.append(solution.point[: self._solved], self._draft.lower[self._solved :])
        for (index, district), (number, copy) in self._placed.items():
            stratum, units = self._strata[index], solution.units[number]
            tables = {wires: first for wires, first in stratum.tables[district].items() if first >= self._solved}
            if not tables:
                continue
            gates, mine = stratum.responses[district].circuit.gates, np.flatnonzero(units.copy == copy)
            layers = zip(self._networks[number].layers, units.arcs, strict=True)
            known = {layer.choice: layer.position[arcs[mine]] for layer, arcs in layers}
            for wire in needed(gates, (wire for wires in tables for wire in wires)):
                if gates[wire].operands:
                    known[wire] = output(gates, wire, known)
            for wires, first in tables.items():
                np.add.at(point, first + cell(gates, wires, known), units.share[mine])
        return list(point.tolist())
