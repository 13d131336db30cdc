"""A program with its networks written out as ordinary variables and rows, for the non-linear methods."""

from dataclasses import dataclass, replace

import numpy as np

from mismeasure.arrays import Floats, Ints
from mismeasure.bounding.compiling.witness import Solution
from mismeasure.bounding.programs.network import Network, decompose_flow, fill_cells
from mismeasure.bounding.programs.polynomial import Poly
from mismeasure.bounding.programs.program import DEFINITION, Draft, Program, Row
from mismeasure.errors import TooLarge

MAX_WRITTEN_ARCS = 200_000


@dataclass(frozen=True, slots=True)
class FlowProgram:
    """`arcs[network][layer]` holds the variable of each arc."""

    program: Program
    arcs: list[list[Ints]]

    def solution(self, point: Floats) -> Solution:
        point, units = point.copy(), []
        for network, layers in zip(self.program.networks, self.arcs, strict=True):
            units.append(decompose_flow(network, [(np.arange(len(arcs)), point[arcs]) for arcs in layers]))
            fill_cells(network, units[-1], point)
        return Solution(point, tuple(units))


def expand_flows(program: Program) -> FlowProgram:
    if program.arcs > MAX_WRITTEN_ARCS:
        raise TooLarge(
            f"The non-linear program would need more than {MAX_WRITTEN_ARCS:,} columns. Merge levels into bands, "
            "or set method = 'relaxed' for outer bounds."
        )
    draft = Draft(program)
    arcs = [_write(network, draft) for network in program.networks]
    return FlowProgram(
        replace(program, lower=np.array(draft.lower), upper=np.array(draft.upper), rows=tuple(draft.rows)),
        arcs,
    )


def _write(network: Network, draft: Draft) -> list[Ints]:
    cells: dict[int, Poly] = {v: {(v,): -1.0} for v in network.variables.ravel().tolist()}
    nodes: dict[int, Poly] = {copy: {(): -1.0} for copy in range(len(network.variables))}
    variables = []
    for layer in network.layers:
        # Where a table's cells are the arcs themselves, they need no second name.
        own = next((column for column in layer.cells if len(np.unique(column)) == len(column)), None)
        variables.append(draft.variables(len(layer.source)) + np.arange(len(layer.source)) if own is None else own)
        onward: dict[int, Poly] = {}
        for i, (arc, source, target) in enumerate(
            zip(variables[-1].tolist(), layer.source.tolist(), layer.target.tolist(), strict=True)
        ):
            nodes[source][arc,] = 1.0
            onward.setdefault(target, {})[arc,] = -1.0
            for column in layer.cells:
                if column is own:
                    del cells[arc]
                else:
                    cells[int(column[i])][arc,] = 1.0
        draft.rows += [Row(balance, 0.0, 0.0, DEFINITION) for balance in nodes.values()]
        nodes = {copy: {(): -1.0} for copy in onward} if len(onward) == len(network.variables) else onward
    draft.rows += [Row(total, 0.0, 0.0, DEFINITION) for total in cells.values()]
    return variables
