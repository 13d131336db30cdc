"""A score for each row, whose mean is at most the least value of an objective given the covariates.

A dual solution is a plane under the least value as a function of the table. A row takes the plane that is highest at
its predicted table, and its score is that plane at the row itself:

    value + slopes . (predicted - solved) + slopes . (observed - predicted) / chance of the arm.

So a poor prediction picks a low plane, and costs width alone.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from mismeasure.arrays import Floats, Ints
from mismeasure.bounding.covariates.tables import Rows
from mismeasure.bounding.programs.polynomial import Poly, substituted
from mismeasure.bounding.programs.program import Objective, Program
from mismeasure.bounding.solving.linear import LinearSearch
from mismeasure.bounding.solving.sensitivity import share_slopes
from mismeasure.data.grouping import group_codes

MOST_SOLVES, PATIENCE, MOST_GROUPS = 96, 16, 48
STEP, NEGLIGIBLE = 0.02, 1e-4
SOFTNESS, JITTER = 0.5, 1.5
"""In standard errors: of the mean score, and of each cell."""


@dataclass(frozen=True, slots=True)
class Scores:
    """`doubts` are each row's variance among the planes that share it."""

    values: Floats
    doubts: Floats


class Duals:
    """Planes come from the tables of some of the rows, until more of them add nothing."""

    def __init__(self, program: Program, rows: Rows, seconds: float) -> None:
        self.program, self._seconds = program, seconds
        cells, given = np.zeros((2, rows.observed.shape[1], len(program.shares)))
        for i, share in enumerate(program.shares.values()):
            cells[share.cells, i], given[slice(None) if share.given is None else share.given, i] = 1.0, 1.0
        chances = np.maximum(rows.predicted @ given, 1e-300)
        self._shares = rows.predicted @ cells / chances
        in_one_arm = np.array([len(np.unique(rows.arms[column > 0])) == 1 for column in given.T], bool)
        chances[:, in_one_arm] *= rows.corrections[:, None]
        self._corrected = self._shares + (rows.observed @ cells - self._shares * (rows.observed @ given)) / chances
        self._cells, self._given, self._rows = cells, given, rows
        self._searches: dict[int, tuple[LinearSearch, Floats]] = {}
        self._groups = [members[spread_order(self._shares[members])] for members in self._alike()]

    def scores(self, objective: Poly, scale: float) -> Scores:
        """`scale` is the range of the objective."""

        def plane(row: int) -> tuple[float, Floats]:
            search, shares = self._search(row)
            values = dict(zip(self.program.shares, shares.tolist(), strict=True))
            value, found = search.dual_bound(substituted(objective, values))
            return value, share_slopes(self.program, Objective(objective), found.point, found.multipliers)

        return self._scores(plane, scale)

    def violations(self) -> Scores:
        """Scores whose mean is at most zero if the model holds."""

        def plane(row: int) -> tuple[float, Floats]:
            simplex = self._search(row)[0].simplex
            if simplex.feasible:
                return 0.0, np.zeros(len(self.program.shares))
            slopes = share_slopes(self.program, Objective({}), simplex.nearest.point, simplex.violation_multipliers)
            return simplex.nearest.value, slopes

        return self._scores(plane, 1.0)

    def _scores(self, plane: Callable[[int], tuple[float, Floats]], scale: float) -> Scores:
        """Planes that are nearly as high as the best share a row.

        Otherwise, where all rows lie at a kink, leaving a row out would tip its choice by its own outcome.
        """
        (scores, doubts), masses = np.empty((2, len(self._shares))), self._rows.table.masses
        for members in self._groups:
            constants, slopes = self._planes(members, plane, scale)
            heights, own = (constants + each[members] @ slopes for each in (self._shares, self._corrected))
            middle = np.average(own, axis=0, weights=masses[members])
            sds = np.sqrt(np.average((own - middle) ** 2, axis=0, weights=masses[members]))
            noise = max(SOFTNESS * float(np.median(sds)) / self._rows.table.weights.sum() ** 0.5, 1e-9 * scale, 1e-300)
            weights = np.exp((heights - heights.max(axis=1, keepdims=True)) / noise)
            scores[members] = np.average(own, axis=1, weights=weights)
            doubts[members] = np.average((own - scores[members, None]) ** 2, axis=1, weights=weights)
        return Scores(scores, doubts)

    def _planes(
        self, members: Ints, plane: Callable[[int], tuple[float, Floats]], scale: float
    ) -> tuple[Floats, Floats]:
        """Their constants, and their slopes as [share, plane]."""
        shares, best, planes, idle = self._shares[members], np.full(len(members), -np.inf), list[Floats](), 0
        portion = max(len(members) / len(self._shares), 0.2) ** 0.5
        for row in members[: round(MOST_SOLVES * portion)].tolist():
            value, slopes = plane(row)
            found = np.append(value - self._search(row)[1] @ slopes, slopes)
            heights = found[0] + shares @ slopes
            if not any(
                np.allclose(heights[:PATIENCE], other[0] + shares[:PATIENCE] @ other[1:], 0, 1e-9 * scale)
                for other in planes
            ):
                planes.append(found)
            gains, best = (heights - best).clip(0), np.maximum(best, heights)
            idle = 0 if gains.mean() > NEGLIGIBLE * scale else idle + 1
            if idle >= PATIENCE * portion:
                break
        return np.array(planes)[:, 0], np.array(planes)[:, 1:].T

    def _search(self, row: int) -> tuple[LinearSearch, Floats]:
        """The program for a table within sampling error of the row's, so that planes beside a kink are found too."""
        if row not in self._searches:
            rows, random = self._rows, np.random.default_rng(len(self._searches))
            counts = np.maximum(rows.table.weights @ rows.observed, 4.0)
            table = rows.predicted[row] * np.exp(JITTER * random.standard_normal(len(counts)) / np.sqrt(counts))
            table *= (np.bincount(rows.arms, rows.predicted[row]) / np.bincount(rows.arms, table).clip(1e-300))[
                rows.arms
            ]
            values = table @ self._cells / np.maximum(table @ self._given, 1e-300)
            lower, upper, shares = self.program.lower.copy(), self.program.upper.copy(), list(self.program.shares)
            lower[shares] = upper[shares] = values
            folded = replace(self.program, lower=lower, upper=upper, objectives=()).folded()
            self._searches[row] = LinearSearch(folded, seconds=self._seconds), values
        return self._searches[row]

    def _alike(self) -> Iterator[Ints]:
        """Rows with nearly the same values of the shares that multiply others. A plane holds only among such."""
        program, known = self.program, self.program.shares
        polys = [*(row.poly for row in program.rows), *(each.numerator for each in program.objectives)]
        multiplying = {v for poly in polys for monomial in poly if len(monomial) > 1 for v in monomial if v in known}
        values, step = self._shares[:, [variable in multiplying for variable in known]], STEP
        while True:
            codes = np.round((values - np.median(values, axis=0)) / step).astype(int)
            examples, groups = group_codes([np.zeros(len(values), int), *(codes - codes.min(axis=0)).T])
            if len(examples) <= MOST_GROUPS:
                return (np.flatnonzero(groups == group) for group in range(len(examples)))
            step *= 1.5


def spread_order(points: Floats) -> Ints:
    """An order in which the first few points, however many, are spread evenly along their main direction."""
    centred = points - points.mean(axis=0)
    direction = np.linalg.eigh(centred.T @ centred)[1][:, -1] if points.shape[1] else np.empty(0)
    along = centred @ direction * np.sign(direction @ np.sqrt(np.arange(1, len(direction) + 1)))
    golden = (0.5 + np.arange(len(points)) * (5**0.5 - 1) / 2) % 1
    return np.asarray(np.argsort(along, kind="stable")[np.argsort(np.argsort(golden))])
