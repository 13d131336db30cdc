"""A score for each row, whose mean is at most the least value of an objective given the covariates.

A dual solution is a plane under the least value as a function of the table. A row takes the plane that is highest at
its predicted table, and its score is that plane at the row itself:

    value + slopes . (predicted - solved) + slopes . (observed - predicted) / chance of the arm.

So a poor prediction picks a low plane, and costs width alone.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from mismeasure.arrays import Floats, Ints
from mismeasure.bounding.covariates.tables import Rows
from mismeasure.bounding.programs.polynomial import Poly, substituted
from mismeasure.bounding.programs.program import Objective, Program
from mismeasure.bounding.solving.linear import LinearSearch
from mismeasure.bounding.solving.sensitivity import share_slopes
from mismeasure.data.columns import group_codes

MOST_SOLVES, PATIENCE, MOST_GROUPS = 96, 16, 48
STEP, NEGLIGIBLE = 0.02, 2e-3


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
        self._searches: dict[int, LinearSearch] = {}
        self._groups = [members[spread_order(self._shares[members])] for members in self._alike()]

    def scores(self, objective: Poly, scale: float) -> Floats:
        """`scale` is the range of the objective."""

        def plane(row: int) -> tuple[float, Floats]:
            search = self._search(row)
            values = dict(zip(self.program.shares, self._shares[row].tolist(), strict=True))
            value, found = search.dual_bound(substituted(objective, values))
            return value, share_slopes(self.program, Objective(objective), found.point, found.multipliers)

        return self._scores(plane, scale)

    def violations(self) -> Floats:
        """Scores whose mean is at most zero if the model holds."""

        def plane(row: int) -> tuple[float, Floats]:
            simplex = self._search(row).simplex
            if simplex.feasible:
                return 0.0, np.zeros(len(self.program.shares))
            slopes = share_slopes(self.program, Objective({}), simplex.nearest.point, simplex.violation_multipliers)
            return simplex.nearest.value, slopes

        return self._scores(plane, 1.0)

    def _scores(self, plane: Callable[[int], tuple[float, Floats]], scale: float) -> Floats:
        scores = np.empty(len(self._shares))
        for members in self._groups:
            shares, corrected = self._shares[members], self._corrected[members]
            best, own, idle = np.full(len(members), -np.inf), np.zeros(len(members)), 0
            portion = max(len(members) / len(scores), 0.2) ** 0.5
            for place, row in enumerate(members[: round(MOST_SOLVES * portion)].tolist()):
                value, slopes = plane(row)
                heights = value + (shares - shares[place]) @ slopes
                higher = heights > best + 1e-9 * scale
                idle = 0 if (heights - best)[higher].sum() > NEGLIGIBLE * scale * len(members) / PATIENCE else idle + 1
                best[higher], own[higher] = heights[higher], value + (corrected[higher] - shares[place]) @ slopes
                if idle >= PATIENCE * portion:
                    break
            scores[members] = own
        return scores

    def _search(self, row: int) -> LinearSearch:
        if row not in self._searches:
            lower, upper, shares = self.program.lower.copy(), self.program.upper.copy(), list(self.program.shares)
            lower[shares] = upper[shares] = self._shares[row]
            folded = replace(self.program, lower=lower, upper=upper, objectives=()).folded()
            self._searches[row] = LinearSearch(folded, seconds=self._seconds)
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
    return np.argsort(along, kind="stable")[np.argsort(np.argsort(golden))]
