"""Each kind of unit is a ray: its cells, its part in each assumption, and its value. The data are in the cone that the
rays span, so a facet that slopes in the value is a term of a bound, and an upright one is an inequality on the data.
"""

from dataclasses import dataclass
from fractions import Fraction
from math import lcm

import highspy
import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bounding.formulas.facets import facets, too_large
from mismeasure.bounding.formulas.system import System, as_fraction, linear_system
from mismeasure.bounding.posing.problem import Problem
from mismeasure.errors import InputError

Formula = tuple[Fraction, ...]
MOST_DIMENSIONS = 64
MARGIN = 1e-8


@dataclass(frozen=True, slots=True)
class Formulas:
    """Each query's lower bound is the largest of its first list, and its upper the least of the second.

    The data keep the model if each of `inequalities` is at least zero, and each of `equalities` is zero.
    """

    system: System
    bounds: list[tuple[list[Formula], list[Formula]]]
    inequalities: list[Formula]
    equalities: list[Formula]


def formulas_of(problem: Problem) -> Formulas:
    system = linear_system(problem)
    if system.size + len(system.limits) > MOST_DIMENSIONS:
        raise too_large(f"it has more than {MOST_DIMENSIONS} cells and limits")
    _, upright, flat = _facets(system, np.zeros(len(system.cells)))
    region = _Region(system, upright, flat)
    bounds = []
    for values, offset in zip(system.values.T, system.offsets, strict=True):
        lower, upper = (region.highest(_facets(system, sign * values)[0]) for sign in (1, -1))
        shift = list(map(as_fraction, offset.tolist()))
        own = (
            [simplest(system, tuple(sign * a + b for a, b in zip(term, shift, strict=True))) for term in terms]
            for sign, terms in ((1, lower), (-1, upper))
        )
        bounds.append((sorted(next(own), key=_length), sorted(next(own), key=_length)))
    inequalities, equalities = region.testable()
    return Formulas(system, bounds, sorted(inequalities, key=_length), sorted(equalities, key=_length))


def _facets(system: System, values: Floats) -> tuple[list[Formula], list[Formula], list[Formula]]:
    """The terms under the least mean of the values; the formulas that are never negative; those that are zero."""
    count, columns = len(system.limits), np.column_stack([system.cells, system.uses, values])
    units = [lcm(*(as_fraction(value).denominator for value in np.unique(column).tolist())) for column in columns.T]
    rays = np.round(columns * np.array(units, float)).astype(np.int64)
    # Of the kinds that differ only in value, the least is enough.
    rays = rays[np.lexsort(rays.T[::-1])]
    rays = rays[np.unique(rays[:, :-1], axis=0, return_index=True)[1]]
    slack = (
        np.eye(count + 1, columns.shape[1], system.size, dtype=np.int64) * np.append(-np.ones(count, int), 1)[:, None]
    )
    limits = [list(map(as_fraction, limit.tolist())) for limit in system.limits]

    def formula(facet: list[int], divisor: int) -> Formula:
        found = [Fraction(entry, divisor) for entry in facet[: system.size]] + [Fraction(0)] * (
            len(system.constants) + 1
        )
        for entry, unit, limit in zip(facet[system.size :], units[system.size :], limits, strict=False):
            found = [a + b * entry * unit / divisor for a, b in zip(found, limit, strict=True)] if entry else found
        return simplest(system, tuple(found))

    found, flat = (each.tolist() for each in facets(np.vstack([slack, rays])))
    sloping = [formula(facet, -facet[-1] * units[-1]) for facet in found if facet[-1]]
    return sloping, [formula(facet, 1) for facet in found if not facet[-1]], [formula(each, 1) for each in flat]


def simplest(system: System, formula: Formula) -> Formula:
    """An arm's cells sum to 1, so its commonest coefficient can be moved to the number at the end."""
    found, size = list(formula), len(system.outcomes)
    for first in range(0, system.size, size):
        own = found[first : first + size]
        if shift := max(own, key=lambda value: (own.count(value), -value)):
            found[first : first + size], found[-1] = [value - shift for value in own], found[-1] + shift
    return tuple(found)


def _length(formula: Formula) -> tuple[int, list[bool], Formula]:
    return sum(map(bool, formula[:-1])), [not entry for entry in formula], formula


class _Region:
    """The tables and the constants that keep the model.

    A facet may stop being one when the limits of assumptions are tied together or fixed, and linear programs then tell.
    """

    def __init__(self, system: System, inequalities: list[Formula], equalities: list[Formula]) -> None:
        self._system = system
        self._inequalities = sorted({_scaled(each) for each in inequalities}, key=_length)
        self._equalities = sorted({_scaled(each) for each in equalities if any(each)}, key=_length)
        if len(system.limits) and self._least(np.zeros(system.limits.shape[1]), self._solver()) == np.inf:
            raise InputError("symbolic: no table at all keeps the assumptions, so there are no formulas. Loosen them.")

    def highest(self, terms: list[Formula]) -> list[Formula]:
        """Those that are alone the highest somewhere in the region."""
        kept = sorted(set(terms), key=_length)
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
    least = min((abs(entry) for entry in formula[:-1] if entry), default=1)
    return tuple(entry / least for entry in formula)
