"""Move a point onto a polynomial program's feasible set, by Gauss-Newton steps within the bounds."""

import time
from collections.abc import Sequence

import numpy as np

from mismeasure.arrays import Floats, Ints
from mismeasure.bounding.programs.program import Program, Row

LARGEST = 600
STEPS = 40
REACHED = 1e-14


class Polynomials:
    """Some rows' polynomials in `size` variables, as arrays."""

    def __init__(self, rows: Sequence[Row], size: int) -> None:
        terms = [(i, monomial, c) for i, row in enumerate(rows) for monomial, c in row.poly.items()]
        self._count, width = len(rows), max((len(monomial) for _, monomial, _ in terms), default=1) or 1
        self._rows = np.array([i for i, _, _ in terms], dtype=int)
        self._coefficients = np.array([c for _, _, c in terms])
        # Short monomials are padded with a variable that is always 1.
        self._factors = np.array([(*m, *[size] * (width - len(m))) for _, m, _ in terms], dtype=int).reshape(-1, width)
        products = (self._factors < size).sum(axis=1) > 1
        self.is_linear = np.bincount(self._rows, products, len(rows)) == 0
        self.is_multiplied = np.isin(np.arange(size), self._factors[products])
        cells, self._places = np.unique(self._factors.T * len(rows) + self._rows, return_inverse=True)
        self._cells = cells[cells < size * len(rows)]

    def values(self, point: Floats) -> Floats:
        products = np.append(point, 1.0)[self._factors].prod(axis=1)
        return np.bincount(self._rows, self._coefficients * products, self._count).astype(float)

    def slopes(self, point: Floats) -> tuple[Ints, Ints, Floats]:
        """The Jacobian's rows, columns and entries, column by column."""
        values = np.append(point, 1.0)[self._factors]
        parts = [self._coefficients * np.delete(values, i, axis=1).prod(axis=1) for i in range(values.shape[1])]
        sums = np.bincount(self._places.ravel(), np.ravel(parts))[: len(self._cells)]
        return self._cells % self._count, self._cells // self._count, sums.astype(float)


class Projector:
    """Each row gets a slack within the row's limits, so that all become equations."""

    def __init__(self, program: Program, rows: Sequence[Row]) -> None:
        self._size, self._rows = len(program.lower), Polynomials(rows, len(program.lower))
        self._lower = np.concatenate([program.lower, [1.0], [row.lower for row in rows]])
        self._upper = np.concatenate([program.upper, [1.0], [row.upper for row in rows]])

    def projected(self, start: Floats, limits: tuple[float, float] | None, seconds: float) -> Floats | None:
        """A feasible point near `start`, if the steps find one. `limits` bound the last variable."""
        size, count = self._size, len(self._lower) - self._size - 1
        if count > LARGEST or size > 4 * LARGEST:
            return None
        lower, upper = self._lower.copy(), self._upper.copy()
        if limits:
            lower[size - 1], upper[size - 1] = limits
        point = np.clip(np.concatenate([start, np.ones(1 + count)]), lower, upper)
        point[size + 1 :] = np.clip(self._rows.values(point[:size]), lower[size + 1 :], upper[size + 1 :])
        deadline = time.monotonic() + seconds
        for _ in range(STEPS):
            residual = point[size + 1 :] - self._rows.values(point[:size])
            if (np.abs(residual) < REACHED * (1 + np.abs(point[size - 1]))).all():
                return np.asarray(point[:size])
            if time.monotonic() > deadline:
                break
            jacobian, free = self._jacobian(point, count), lower < upper
            for _ in range(4):
                active = jacobian[:, free]
                step = np.zeros(len(point))
                step[free] = active.T @ np.linalg.solve(active @ active.T + 1e-12 * np.eye(count), residual)
                blocked = ((point <= lower) & (step < 0)) | ((point >= upper) & (step > 0))
                if not blocked.any():
                    break
                free = free & ~blocked
            point = np.clip(
                point + step / max(1.0, 2 * np.abs(step / np.maximum(np.abs(point), 1)).max()), lower, upper
            )
        return None

    def _jacobian(self, point: Floats, count: int) -> Floats:
        jacobian = np.eye(count, len(point), self._size + 1) * -1.0
        rows, columns, slopes = self._rows.slopes(point[: self._size])
        jacobian[rows, columns] = slopes
        return jacobian
