"""A solution in the user's own variables: the joint table of two of them among the units that attain a bound."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bounding.compiling.district import Untouched
from mismeasure.bounding.compiling.expectation import Expectations, NotIdentified
from mismeasure.bounding.posing.structure import District
from mismeasure.bounding.programs.circuit import Domain, cell, needed, output
from mismeasure.bounding.programs.network import Units
from mismeasure.bounding.programs.polynomial import Poly, accumulate, evaluated, times
from mismeasure.bounding.programs.program import Draft, Program
from mismeasure.errors import TooLarge
from mismeasure.notation.terms import Term

Placed = dict[tuple[int, District], tuple[int, int]]
"""The network and the copy of each stratum's district."""


@dataclass(frozen=True, slots=True)
class Solution:
    """A value for each variable, and the kinds of unit in each network."""

    point: Floats
    units: tuple[Units, ...]


@dataclass(frozen=True, slots=True)
class WitnessReader:
    """Reads tables off a solution after the fact, so that they cost the program nothing."""

    program: Program
    strata: Sequence[Expectations]
    weights: Sequence[Poly]
    placed: Placed

    def tables(
        self, terms: Sequence[Term], domains: Sequence[Domain], solutions: Sequence[Solution]
    ) -> list[Floats] | None:
        """The joint distribution of the terms in each solution, or None if the solutions leave it open."""
        scratch = Draft(self.program)
        strata = [stratum.continued(scratch) for stratum in self.strata]
        joint: dict[tuple[float, ...], Poly] = {}
        try:
            for stratum, weight in zip(strata, self.weights, strict=True):
                for values, poly in stratum.joint(terms).items():
                    accumulate(joint.setdefault(values, {}), times(weight, poly))
        except Untouched, NotIdentified, TooLarge:
            return None
        points = (self._extended(solution, scratch, strata) for solution in solutions)
        return [
            np.reshape(
                [evaluated(joint.get(values, {}), point) for values in product(*domains)], list(map(len, domains))
            )
            for point in points
        ]

    def _extended(self, solution: Solution, scratch: Draft, strata: Sequence[Expectations]) -> list[float]:
        """The solution's point, with a value for each variable that only the scratch draft has."""
        solved = len(self.program.lower)
        point = np.append(solution.point[:solved], scratch.lower[solved:])
        for (index, district), (number, copy) in self.placed.items():
            stratum, units = strata[index], solution.units[number]
            tables = {wires: first for wires, first in stratum.tables[district].items() if first >= solved}
            if not tables:
                continue
            gates, mine = stratum.responses[district].circuit.gates, np.flatnonzero(units.copy == copy)
            layers = zip(self.program.networks[number].layers, units.arcs, strict=True)
            known = {layer.choice: layer.position[arcs[mine]] for layer, arcs in layers}
            for wire in needed(gates, (wire for wires in tables for wire in wires)):
                if gates[wire].operands:
                    known[wire] = output(gates, wire, known)
            for wires, first in tables.items():
                np.add.at(point, first + cell(gates, wires, known), units.share[mine])
        return list(point.tolist())
