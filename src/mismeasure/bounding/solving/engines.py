"""Which search a program needs. Linear problems never load SCIP."""

from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bounding.programs.program import DEFINITION, Program, Row
from mismeasure.bounding.solving.clock import Clock
from mismeasure.bounding.solving.linear import LinearSearch
from mismeasure.bounding.solving.search import Search, Undefined
from mismeasure.bounding.solving.simplex import needs_interior_points
from mismeasure.errors import SolverError

if TYPE_CHECKING:
    from mismeasure.bounding.solving.nonlinear import GlobalSearch


def global_search(program: Program, clock: Clock, *, gap: float | None = None) -> GlobalSearch:
    from mismeasure.bounding.solving.nonlinear import GAP, GlobalSearch

    return GlobalSearch(program, clock, gap=gap or GAP)


def search(program: Program, clock: Clock) -> Search:
    """For a folded program's rows, and any query that is linear."""
    if not program.linear:
        return global_search(program, clock)
    if program.objectives and program.objectives[0].linear and needs_interior_points(program):
        # A test of feasibility would take as long as the ends do, and to find them is such a test.
        with suppress(Undefined, SolverError):
            hopeful = LinearSearch(program, hopeful=True, seconds=clock.seconds)
            hopeful.extent(program.objectives[0])
            return hopeful
    return LinearSearch(program, seconds=clock.seconds)


def linearise(program: Program, point: Floats, *, reach: float | None = None) -> Program:
    """The tangent program at a point, which may lack the later variables. Cells stay within `reach` of it."""
    about = np.zeros(len(program.lower))
    about[: len(point)] = point[: len(about)]
    linear = program.tangent(about)
    if reach is None:
        return linear
    cells = [v for network in program.networks for v in network.variables.ravel().tolist()]
    rows = (Row({(v,): 1.0}, about[v] - reach, about[v] + reach, DEFINITION) for v in cells)
    return replace(linear, rows=(*linear.rows, *rows))
