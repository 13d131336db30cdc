"""Good points of a polynomial program, by successive linear programs from random starts. They prove no bound."""

import time
from collections.abc import Iterator
from typing import Any

import highspy
import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bounding.programs.program import Program
from mismeasure.bounding.solving.newton import Polynomials
from mismeasure.bounding.solving.simplex import new_solver

STEPS, VERTICES = 80, 4
FIRST_REACH, LEAST_REACH = 0.3, 1e-7
PENALTIES = (30.0, 1e3, 1e5)
FEASIBLE = 1e-9


class LocalSearch:
    """Each step minimises sign * the last variable + penalty * the tangent rows' violation, within a trust region."""

    def __init__(self, program: Program) -> None:
        self._rows = Polynomials(program.rows, len(program.lower))
        self._lower, self._upper = program.lower, program.upper
        self._least, self._most = np.array([[row.lower, row.upper] for row in program.rows]).T
        self._solver = new_solver(np.inf)
        self._basis: Any = None
        self._solver.setOptionValue("presolve", "off")

    def points(self, sign: float, deadline: float, random: np.random.Generator) -> Iterator[Floats]:
        """The end of each descent that keeps the rows."""
        cost = sign * np.eye(1, len(self._lower), len(self._lower) - 1)[0]
        while time.monotonic() < deadline:
            point, reach = self._start(random, deadline), FIRST_REACH
            for penalty in PENALTIES:
                point = self._descend(point, cost, penalty, reach, deadline)
                if self._violation(point) < FEASIBLE:
                    break
                reach /= 5
            if self._violation(point) < 1e4 * FEASIBLE:
                yield point

    def _start(self, random: np.random.Generator, deadline: float) -> Floats:
        """A mixture of random vertices of the linear rows."""
        origin, penalties = np.zeros(len(self._lower)).clip(self._lower, self._upper), 1e3 * self._rows.is_linear
        costs = random.normal(size=(VERTICES, len(origin))) * (self._upper - self._lower <= 1)
        vertices = [self._step(origin, cost, penalties, np.inf, deadline)[0] for cost in costs]
        return np.asarray(random.dirichlet(np.ones(VERTICES)) @ vertices)

    def _descend(self, point: Floats, cost: Floats, penalty: float, reach: float, deadline: float) -> Floats:
        penalties, merit = np.full(len(self._least), penalty), cost @ point + penalty * self._violation(point)
        for _ in range(STEPS):
            trial, hoped = self._step(point, cost, penalties, reach, deadline)
            if merit - hoped < 1e-9 or reach < LEAST_REACH or time.monotonic() > deadline:
                break
            reached = cost @ trial + penalty * self._violation(trial)
            if (share := (merit - reached) / (merit - hoped)) < 0.5:
                # A second-order correction: the same tangent, moved to agree with the rows at the trial.
                second = self._step(point, cost, penalties, reach, deadline, trial)[0]
                if (better := cost @ second + penalty * self._violation(second)) < reached:
                    trial, reached, share = second, better, (merit - better) / (merit - hoped)
            point, merit = (trial, reached) if share > 0 else (point, merit)
            reach = min(2 * reach, 1.0) if share > 0.6 else reach if share > 0.2 else reach / 3
        return point

    def _violation(self, point: Floats) -> float:
        values = self._rows.values(point)
        return float(np.maximum(np.maximum(self._least - values, values - self._most), 0).sum())

    def _step(
        self, point: Floats, cost: Floats, penalties: Floats, reach: float, deadline: float, exact: Floats | None = None
    ) -> tuple[Floats, float]:
        """The best point by the tangent at `point`, and its merit. That passes through the rows' values at `exact`."""
        size, count, exact = len(point), len(penalties), point if exact is None else exact
        rows, columns, slopes = self._rows.slopes(point)
        offsets = self._rows.values(exact) - np.bincount(rows, slopes * exact[columns], count)
        room = np.where(self._rows.is_multiplied, reach, np.inf)
        room[-1] = np.inf
        lp: Any = highspy.HighsLp()
        lp.num_col_, lp.num_row_ = size + 2 * count, count
        lp.col_cost_ = np.concatenate([cost, penalties, penalties])
        lp.col_lower_ = np.append(np.maximum(self._lower, point - room), np.zeros(2 * count))
        lp.col_upper_ = np.append(np.minimum(self._upper, point + room), np.full(2 * count, np.inf))
        lp.row_lower_, lp.row_upper_ = self._least - offsets, self._most - offsets
        lp.a_matrix_.start_ = np.append(np.searchsorted(columns, np.arange(size)), len(rows) + np.arange(2 * count + 1))
        lp.a_matrix_.index_ = np.append(rows, np.tile(np.arange(count), 2))
        lp.a_matrix_.value_ = np.append(slopes, np.repeat([1.0, -1.0], count))
        solver = self._solver
        solver.passModel(lp)
        if self._basis is not None:
            solver.setBasis(self._basis)
        solver.setOptionValue("time_limit", solver.getRunTime() + max(deadline - time.monotonic(), 0.0))
        solver.run()
        if solver.getModelStatus() != highspy.HighsModelStatus.kOptimal:
            self._basis = None
            return point, np.inf
        self._basis = solver.getBasis()
        found = np.array(solver.getSolution().col_value[:size]).clip(self._lower, self._upper)
        return found, float(solver.getObjectiveValue())
