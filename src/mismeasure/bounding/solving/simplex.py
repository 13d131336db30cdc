"""Linear programs, by HiGHS.

A large network starts with few arcs. Cheapest paths under the current multipliers then add the arcs that
could help, until the certificate meets the solution. Each solve starts from the last basis.
"""

import copy
import math
from dataclasses import dataclass, replace

import highspy
import numpy as np

from mismeasure.arrays import Floats, Ints
from mismeasure.bounding.compiling.witness import Solution
from mismeasure.bounding.programs.network import Distances, Network, decompose_flow, fill_cells
from mismeasure.bounding.programs.program import Program
from mismeasure.bounding.solving.certificate import System, weak_duality_bound
from mismeasure.bounding.solving.search import Undefined
from mismeasure.errors import InputError, SolverError, TooLarge

FEASIBLE = 1e-7
CLOSED = 1e-9
WHOLE_NETWORK = 3_000
LEAST_SECONDS = 20.0
MANY_ROWS, MANY_CELLS, MOST_INTERIOR = 3_000, 800, 1_500_000
DEVEX = 1
"""On the interval of a thousand strata, this pricing takes 60% of the default's time."""
DUAL, PRIMAL, MOST_PRIMAL = 1, 4, 400_000
OPTIONS: dict[str, bool | float | str] = {
    "output_flag": False,
    "primal_feasibility_tolerance": 1e-9,
    "dual_feasibility_tolerance": 1e-9,
    "small_matrix_value": 1e-12,
}
Status = highspy.HighsModelStatus


@dataclass(frozen=True, slots=True)
class Optimum:
    """`value` is reached at `point`, and `bound` is proven. There is one multiplier for each row.

    Those of the least violation belong to the scaled rows.
    """

    value: float
    bound: float
    point: Floats
    multipliers: Floats
    columns: Floats


def new_solver(seconds: float) -> highspy.Highs:
    highs = highspy.Highs()  # type: ignore[no-untyped-call]
    for name, value in OPTIONS.items():
        highs.setOptionValue(name, value)
    highs.setOptionValue("time_limit", seconds)
    return highs


def _check(status: highspy.HighsStatus) -> None:
    if status == highspy.HighsStatus.kError:
        raise SolverError(
            "The linear solver cannot hold the program's numbers. Rescale the very large ones in the levels, "
            "the assumptions or the query."
        )


def _failure(status: highspy.HighsModelStatus, reason: str) -> InputError:
    if status == Status.kTimeLimit:
        return TooLarge("The linear program was not solved within time_limit. Raise that, or merge levels into bands.")
    if status == Status.kMemoryLimit:
        return TooLarge("The linear solver ran out of memory. Merge levels into bands, or use fewer strata.")
    if status in (Status.kUnbounded, Status.kUnboundedOrInfeasible):
        return SolverError(
            "The linear solver found no finite end, as when a divisor can come near zero. Assume a least value "
            "for the divisor, or ask about a difference."
        )
    return SolverError(f"The linear solver stopped ({reason}). Merge very rare levels, and try again.")


def needs_interior_points(program: Program) -> bool:
    """Each solve then starts afresh."""
    assumed = _assumed_rows(program)
    return any(_is_crowded(network, assumed) and not _is_small(network) for network in program.networks)


def _assumed_rows(program: Program) -> int:
    return sum(row.source >= 0 for row in program.rows)


def _is_crowded(network: Network, assumed: int) -> bool:
    """With many rows of assumptions, a round of new arcs is nearly as slow as the whole, and simplex stalls."""
    return sum(network.table_sizes) > MANY_CELLS and assumed > MANY_CELLS / 2 and network.arcs <= MOST_INTERIOR


def _is_small(network: Network) -> bool:
    return bool(network.arcs <= WHOLE_NETWORK + 6 * network.variables.size)


class Simplex:
    """Columns are the variables, then two slacks for each row that measure its violation, then arcs."""

    def __init__(self, program: Program, *, hopeful: bool = False, seconds: float) -> None:
        """If `hopeful`, feasibility is not tested first, and `minimum` raises Undefined where it fails."""
        self._program, self._system = program, System.of(program)
        self._limits = self._system
        self._highs = new_solver(max(seconds, LEAST_SECONDS))
        system, size, count = self._system, len(program.lower), len(program.rows)
        self._slacks = np.arange(size, size + 2 * count, dtype=np.int32)
        self._add_rows(system.row_lower, system.row_upper)
        cells = np.concatenate([np.empty(0, np.int32), *(network.variables.ravel() for network in program.networks)])
        self._cell_row = np.zeros(size, np.int64)
        self._cell_row[cells] = self._add_rows(np.zeros(len(cells)), np.zeros(len(cells)))
        self._add_columns(
            np.concatenate([system.rows, self._cell_row[cells], np.tile(np.arange(count), 2)]),
            np.concatenate([system.columns, cells, self._slacks]),
            np.concatenate([system.entries, -np.ones(len(cells)), np.repeat([1.0, -1.0], count)]),
            np.append(program.lower, np.zeros(2 * count)),
            np.append(program.upper, np.full(2 * count, np.inf)),
        )
        self._node_rows = [[np.full(layer.source[-1] + 1, -1) for layer in n.layers] for n in program.networks]
        self._arc_columns = [[np.full(len(layer.source), -1, np.int32) for layer in n.layers] for n in program.networks]
        self._partial, assumed = [], _assumed_rows(program)
        for i, network in enumerate(program.networks):
            self._node_rows[i][0] = self._add_rows(*[np.ones(len(network.variables))] * 2)
            crowded, whole = _is_crowded(network, assumed), _is_small(network)
            if crowded and not whole:
                self._highs.setOptionValue("solver", "ipm")
            if crowded or whole:
                self._add_arcs(i, [np.arange(len(layer.source)) for layer in network.layers])
            else:
                self._add_arcs(i, Distances(network, np.zeros(size)).promising(size))
                self._partial.append(i)
        self._hopeful = hopeful and not self._partial
        if self._hopeful and self.large:
            self._highs.setOptionValue("simplex_dual_edge_weight_strategy", DEVEX)
        self.nearest = (
            Optimum(0.0, 0.0, program.lower, system.scale, np.zeros(size + 2 * count))
            if self._hopeful
            else self._least_violation()
        )
        self._hold_slacks()

    @property
    def feasible(self) -> bool:
        return self.nearest.value <= FEASIBLE

    @property
    def refuted(self) -> bool:
        """Whether the multipliers of the least violation prove, without the solver, that no point keeps every row."""
        program, nothing = self._program, np.zeros(len(self._program.lower))
        multipliers = self.nearest.multipliers
        least, _ = weak_duality_bound(
            self._system, program.networks, program.lower, program.upper, nothing, multipliers
        )
        return not self.feasible and least > FEASIBLE / 2 * float(np.abs(multipliers).max(initial=0.0))

    @property
    def violation_multipliers(self) -> Floats:
        return self.nearest.multipliers / self._system.scale

    def proven(self, cost: Floats, multipliers: Floats) -> float:
        """The bound that the multipliers give for the rows as they were stated, even if no point keeps those."""
        program, system = self._program, self._system
        return weak_duality_bound(
            system, program.networks, program.lower, program.upper, cost, multipliers * system.scale
        )[0]

    @property
    def large(self) -> bool:
        return self._highs.getNumRow() > MANY_ROWS

    def twin(self) -> Simplex:
        """A copy in the same state and with the same time left, which another thread can solve."""
        twin = copy.copy(self)
        twin._node_rows, twin._arc_columns = copy.deepcopy((self._node_rows, self._arc_columns))
        twin._highs = new_solver(math.inf)
        options = self._highs.getOptions()
        twin._highs.passOptions(options)
        twin._highs.setOptionValue("time_limit", max(options.time_limit - self._highs.getRunTime(), 0.0))
        twin._highs.passModel(self._highs.getLp())
        twin._highs.setBasis(self._highs.getBasis())
        return twin

    def minimum(self, cost: Floats) -> Optimum:
        scale = float(np.abs(cost).max(initial=0.0)) or 1.0
        found = self._optimum(cost / scale, 0.0)
        return replace(
            found, value=found.value * scale, bound=found.bound * scale, multipliers=found.multipliers * scale
        )

    def raise_limit(self, row: int, upper: float) -> None:
        """Give a row a higher upper limit."""
        system = self._system
        system.row_upper[row] = self._limits.row_upper[row] = (upper - system.constants[row]) / system.scale[row]
        self._highs.changeRowBounds(row, system.row_lower[row], system.row_upper[row])

    def witness(self, optimum: Optimum) -> Solution:
        """The optimum as whole units, checked against every row."""
        point, units = optimum.point.copy(), []
        for network, layers in zip(self._program.networks, self._arc_columns, strict=True):
            flow: list[tuple[Ints, Floats]] = [
                (arcs := np.flatnonzero((at >= 0) & (at < len(optimum.columns))), optimum.columns[at[arcs]])
                for at in layers
            ]
            units.append(decompose_flow(network, flow))
            fill_cells(network, units[-1], point)
        solution = Solution(point, tuple(units))
        if self.excess(solution) > 10 * FEASIBLE:
            raise SolverError("The solver's answer does not reproduce the data. Merge very rare levels, and try again.")
        return solution

    def excess(self, solution: Solution) -> float:
        return float(self._system.excess(solution.point).max(initial=0.0))

    def _least_violation(self) -> Optimum:
        return self._optimum(np.zeros(len(self._program.lower)), 1.0)

    def _hold_slacks(self) -> None:
        """Hold the slacks where they are least: at zero, or at the data's rounding."""
        used = np.maximum(self.nearest.columns[self._slacks], 0.0)
        self._highs.changeColsBounds(len(used), self._slacks, np.zeros(len(used)), used)
        under, over = used.reshape(2, -1)
        self._limits = replace(
            self._system, row_lower=self._system.row_lower - under, row_upper=self._system.row_upper + over
        )

    def _optimum(self, cost: Floats, slack_cost: float) -> Optimum:
        program, size = self._program, len(cost)
        costs = np.append(cost, np.full(len(self._slacks), slack_cost))
        self._highs.changeColsCost(len(costs), np.arange(len(costs), dtype=np.int32), costs)
        while True:
            columns, duals = self._run()
            value, multipliers = float(costs @ columns[: len(costs)]), duals[: len(program.rows)]
            if slack_cost and (value <= 1e-11 or not self._partial):
                return Optimum(value, 0.0, columns[:size], multipliers, columns)
            bound, paths = weak_duality_bound(
                self._limits, program.networks, program.lower, program.upper, cost, multipliers
            )
            settled = value - bound <= CLOSED
            if settled or not sum(self._add_arcs(i, paths[i].promising(size)) for i in self._partial):
                unscaled = multipliers if slack_cost else multipliers / self._system.scale
                return Optimum(value, bound, columns[:size], unscaled, columns)

    def _run(self) -> tuple[Floats, Floats]:
        highs = self._highs
        highs.setOptionValue("presolve", "on" if self.large else "off")
        # New arcs leave the last basis feasible, which suits the primal method, but its steps cost more with size.
        primal = self._partial and self._program.arcs <= MOST_PRIMAL
        highs.setOptionValue("simplex_strategy", PRIMAL if primal else DUAL)
        highs.run()
        settled = (Status.kOptimal, Status.kModelEmpty, Status.kTimeLimit, Status.kMemoryLimit)
        if highs.getModelStatus() not in (*settled, *[Status.kInfeasible] * (self._hopeful and self.large)):
            # Unless it is hopeful, a program here is feasible and bounded, so this is numerical trouble:
            # start afresh, less strictly.
            highs.clearSolver()
            highs.setOptionValue("presolve", "off")
            highs.setOptionValue("solver", "simplex")
            highs.setOptionValue("simplex_strategy", DUAL)
            highs.setOptionValue("primal_feasibility_tolerance", FEASIBLE)
            highs.setOptionValue("dual_feasibility_tolerance", FEASIBLE)
            highs.run()
        if (status := highs.getModelStatus()) not in (Status.kOptimal, Status.kModelEmpty):
            if self._hopeful and status == Status.kInfeasible:
                raise Undefined
            raise _failure(status, highs.modelStatusToString(status))
        solution = highs.getSolution()
        return np.array(solution.col_value), np.array(solution.row_dual)

    def _add_arcs(self, index: int, wanted: list[Ints]) -> int:
        layers, node_rows = self._program.networks[index].layers, self._node_rows[index]
        new = [arcs[at[arcs] < 0] for arcs, at in zip(wanted, self._arc_columns[index], strict=True)]
        first_row = last_row = self._highs.getNumRow()
        for layer, arcs, at in zip(layers, new, node_rows[1:], strict=False):
            nodes = np.unique(layer.target[arcs][at[layer.target[arcs]] < 0])
            at[nodes] = np.arange(last_row, last_row := last_row + len(nodes))
        self._add_rows(*[np.zeros(last_row - first_row)] * 2)
        rows, columns, entries = [], [], []
        first, count = self._highs.getNumCol(), 0
        for i, (layer, arcs) in enumerate(zip(layers, new, strict=True)):
            own = np.arange(count, count := count + len(arcs))
            self._arc_columns[index][i][arcs] = first + own
            touched = [
                (node_rows[i][layer.source[arcs]], 1.0),
                *((self._cell_row[c[arcs]], 1.0) for c in layer.cells),
            ]
            if i + 1 < len(layers):
                touched.append((node_rows[i + 1][layer.target[arcs]], -1.0))
            for at, entry in touched:
                rows.append(at)
                columns.append(own)
                entries.append(np.full(len(own), entry))
        self._add_columns(
            np.concatenate(rows),
            np.concatenate(columns),
            np.concatenate(entries),
            np.zeros(count),
            np.full(count, np.inf),
        )
        return count

    def _add_rows(self, lower: Floats, upper: Floats) -> Ints:
        first, nothing = self._highs.getNumRow(), np.empty(0, np.int32)
        _check(self._highs.addRows(len(lower), lower, upper, 0, np.zeros(len(lower), np.int32), nothing, np.empty(0)))
        return np.arange(first, first + len(lower))

    def _add_columns(self, rows: Ints, columns: Ints, entries: Floats, lower: Floats, upper: Floats) -> None:
        order, count = np.argsort(columns, kind="stable"), len(lower)
        starts = np.searchsorted(columns[order], np.arange(count)).astype(np.int32)
        matrix = len(rows), starts, rows[order].astype(np.int32), entries[order]
        _check(self._highs.addCols(count, np.zeros(count), lower, upper, *matrix))
