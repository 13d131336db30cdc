"""Which facets still matter once the limits of assumptions are tied together or fixed."""

import highspy
import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bounding.formulas.system import System
from mismeasure.bounding.formulas.terms import Formula, by_length, quotient
from mismeasure.errors import InputError

MARGIN = 1e-8


class Region:
    """The tables and the constants that keep the model."""

    def __init__(self, system: System, inequalities: list[Formula], equalities: list[Formula]) -> None:
        self._system = system
        self._inequalities = sorted({_scaled(each) for each in inequalities}, key=by_length)
        self._equalities = sorted({_scaled(each) for each in equalities if any(each)}, key=by_length)
        if len(system.limits) and self._least(np.zeros(system.limits.shape[1]), self._solver()) == np.inf:
            raise InputError("symbolic: no table at all keeps the assumptions, so there are no formulas. Loosen them.")

    def highest(self, terms: list[Formula]) -> list[Formula]:
        """Those that are alone the highest somewhere in the region."""
        kept = sorted(set(terms), key=by_length)
        if not len(self._system.limits):
            return kept
        solver, matrix = self._solver(), np.array(kept, float)
        first = solver.getNumRow()
        _add_rows(solver, -matrix, height=1.0)
        needed = []
        for i in reversed(range(len(kept))):
            solver.changeRowBounds(first + i, -np.inf, np.inf)
            if self._least(-matrix[i], solver, height=1.0) < -MARGIN * max(np.abs(matrix[i]).max(), 1e-9):
                solver.changeRowBounds(first + i, matrix[i, -1], np.inf)
                needed.append(kept[i])
        return needed

    def testable(self) -> tuple[list[Formula], list[Formula]]:
        """Those about the data that some table breaks while it keeps the others."""
        size, system = self._system.size, self._system
        kept = [each for each in self._inequalities if any(each[:size])]
        if len(system.limits) or self._equalities:
            solver, first = self._solver(), len(system.arms) + len(self._equalities)
            for i, each in reversed(list(enumerate(self._inequalities))):
                if each in kept:
                    solver.changeRowBounds(first + i, -np.inf, np.inf)
                    if self._least(np.array(each, float), solver) < -MARGIN:
                        solver.changeRowBounds(first + i, -float(each[-1]), np.inf)
                    else:
                        kept.remove(each)
        else:
            kept = [
                each
                for each in kept
                if np.array(each[:size], float).reshape(len(system.arms), -1).min(axis=1).sum() + each[-1] < -MARGIN
            ]
        return kept, [each for each in self._equalities if any(each[:size])]

    def _solver(self) -> highspy.Highs:
        """Its columns are the cells, the constants, and a height that only terms use."""
        system, solver = self._system, highspy.Highs()  # type: ignore[no-untyped-call]
        solver.setOptionValue("output_flag", False)
        solver.setOptionValue("presolve", "off")
        free = len(system.constants) + 1
        solver.addVars(
            system.size + free, np.append(np.zeros(system.size), np.full(free, -1e6)), np.full(system.size + free, 1e6)
        )
        sums = np.zeros((len(system.arms), system.size + free))
        sums[:, : system.size], sums[:, -1] = np.repeat(np.eye(len(system.arms)), len(system.outcomes), axis=1), -1.0
        _add_rows(solver, np.vstack([sums, *(np.array(each, float) for each in self._equalities)]), equal=True)
        _add_rows(solver, np.array(self._inequalities, float).reshape(-1, system.size + free))
        return solver

    @staticmethod
    def _least(formula: Floats, solver: highspy.Highs, *, height: float = 0.0) -> float:
        solver.changeColsCost(len(formula), np.arange(len(formula), dtype=np.int32), np.append(formula[:-1], height))
        solver.run()
        if solver.getModelStatus() == highspy.HighsModelStatus.kInfeasible:
            return np.inf
        solved = solver.getModelStatus() == highspy.HighsModelStatus.kOptimal
        return float(solver.getObjectiveValue() + formula[-1]) if solved else -np.inf


def _add_rows(solver: highspy.Highs, formulas: Floats, *, equal: bool = False, height: float = 0.0) -> None:
    """Each formula, plus `height` times the last column, is at least zero."""
    for formula in formulas:
        entries = np.append(formula[:-1], height)
        places = np.flatnonzero(entries).astype(np.int32)
        solver.addRow(-formula[-1], -formula[-1] if equal else np.inf, len(places), places, entries[places])


def _scaled(formula: Formula) -> Formula:
    least = min((max(entry, -entry) for entry in formula[:-1] if entry), default=1)
    return tuple(quotient(entry, least) for entry in formula)
