"""Bounds of a linear or linear-fractional query over a linear program."""

import copy
import math
from dataclasses import replace

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bounding.programs.polynomial import Poly, degree, minus
from mismeasure.bounding.programs.program import DEFINITION, IMPOSSIBLE, Objective, Program, Row
from mismeasure.bounding.solving.search import SHARP, End, Extent, Undefined
from mismeasure.bounding.solving.simplex import Optimum, Simplex
from mismeasure.parallel import side_by_side

RARE = 1e-6
STEPS = 100


class LinearSearch:
    def __init__(self, program: Program, *, hopeful: bool = False, seconds: float) -> None:
        self.program, self._seconds = program, seconds
        self.simplex = Simplex(program, hopeful=hopeful, seconds=seconds)
        self._last: tuple[Objective, Extent] | None = None

    def feasible(self) -> bool | None:
        return self.simplex.feasible or (False if self.simplex.refuted else None)

    def raise_limit(self, row: int, upper: float) -> None:
        rows = self.program.rows
        self.program = replace(self.program, rows=(*rows[:row], replace(rows[row], upper=upper), *rows[row + 1 :]))
        self.simplex.raise_limit(row, upper)
        self._last = None

    def least(self, objective: Objective) -> End:
        return min((search._least(part) for search, part in self._sides(objective)), key=lambda end: end.bound)

    def dual_bound(self, poly: Poly) -> tuple[float, Optimum]:
        """The least value for the nearest data that keep the rows, and what its multipliers prove for these data."""
        found = self._minimum(poly)
        return self.simplex.proven(self._vector(poly), found.multipliers) + poly.get((), 0.0), found

    def extent(self, objective: Objective, *, holes: bool = True) -> Extent:
        if self._last is None or self._last[0] is not objective:
            self._last = objective, self._extent(objective)
        return self._last[1]

    def _extent(self, objective: Objective) -> Extent:
        sides = self._sides(objective)
        ends = [search._both(part) for search, part in sides]
        ends.sort(key=lambda pair: pair[0].bound)
        gap = ends[0][1].bound, ends[-1][0].bound
        upper = max((pair[1] for pair in ends), key=lambda end: end.bound)
        return Extent(ends[0][0], upper, [gap] if len(ends) == 2 and gap[0] < gap[1] - 1e-9 else [])

    def _both(self, objective: Objective) -> tuple[End, End]:
        if not self.simplex.large:
            return self._least(objective), self._least(objective.negated()).negated()
        twin = copy.copy(self)
        twin.simplex = self.simplex.twin()
        lower, upper = side_by_side(LinearSearch._least, [self, twin], [objective, objective.negated()])
        return lower, upper.negated()

    def _sides(self, objective: Objective) -> list[tuple[LinearSearch, Objective]]:
        """The parts of the model where the denominator keeps one sign, each with that sign made positive."""
        denominator = objective.denominator
        flipped = replace(objective, numerator=minus({}, objective.numerator), denominator=minus({}, denominator))
        if not all(objective.guards):
            raise Undefined
        if not degree(denominator):
            if not denominator.get(()):
                raise Undefined
            return [(self, objective if denominator[()] > 0 else flipped)]
        least = IMPOSSIBLE * max(map(abs, denominator.values()))
        signs = [part for part in (objective, flipped) if self._minimum(minus({}, part.denominator)).value < -least]
        if len(signs) < 2:
            if not signs:
                raise Undefined
            return [(self, signs[0])]
        rows = [Row(part.denominator, 0.0, math.inf, DEFINITION) for part in signs]
        searches = [
            LinearSearch(replace(self.program, rows=(*self.program.rows, row)), seconds=self._seconds) for row in rows
        ]
        return list(zip(searches, signs, strict=True))

    def _least(self, objective: Objective) -> End:
        if degree(objective.denominator):
            return self._least_ratio(objective)
        found = self._minimum(minus({}, objective.numerator, -1 / objective.denominator[()]))
        return self._end(objective, found.bound, found, found.multipliers)

    def _least_ratio(self, objective: Objective) -> End:
        """Dinkelbach's iteration: the ratio is at least t exactly when numerator - t * denominator is never
        negative.
        """
        numerator, denominator = objective.numerator, objective.denominator
        best = self._minimum(minus({}, denominator))
        largest = -best.value
        floor = max(self._minimum(denominator).bound, RARE * largest)
        for _ in range(STEPS):
            below = self._at(denominator, best.point)
            ratio = self._at(numerator, best.point) / below
            found = self._minimum(minus(numerator, denominator, ratio))
            if found.value >= -1e-12 * largest * max(1.0, abs(ratio)):
                break
            if self._at(denominator, found.point) <= IMPOSSIBLE * largest:
                if math.isfinite(objective.low):
                    break
                return End(-math.inf, -math.inf, self.simplex.witness(found))
            best = found
        return self._end(objective, ratio + min(found.bound, 0.0) / floor, best, found.multipliers / below)

    def _end(self, objective: Objective, bound: float, optimum: Optimum, multipliers: Floats) -> End:
        solution = self.simplex.witness(optimum)
        attained = self._at(objective.numerator, solution.point) / self._at(objective.denominator, solution.point)
        attained = min(max(attained, objective.low), objective.high)
        # A witness is worth nothing if a rare condition magnifies its rounding to the size of the answer.
        largest = max(abs(c) for poly in (objective.numerator, objective.denominator) for c in poly.values())
        if self.simplex.excess(solution) * largest > 0.1 * SHARP * max(1.0, abs(attained)) * self._at(
            objective.denominator, solution.point
        ):
            return End(min(max(bound, objective.low), objective.high), multipliers=multipliers)
        return End(min(max(bound, objective.low), attained), attained, solution, multipliers)

    def _minimum(self, poly: Poly) -> Optimum:
        found, constant = self.simplex.minimum(self._vector(poly)), poly.get((), 0.0)
        return replace(found, value=found.value + constant, bound=found.bound + constant)

    def _vector(self, poly: Poly) -> Floats:
        vector = np.zeros(len(self.program.lower))
        for monomial, coefficient in poly.items():
            if monomial:
                vector[monomial[0]] = coefficient
        return vector

    def _at(self, poly: Poly, point: Floats) -> float:
        return float(self._vector(poly) @ point) + poly.get((), 0.0)
