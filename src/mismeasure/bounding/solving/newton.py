"""Move a point onto a polynomial program's feasible set, by Gauss-Newton steps within the bounds."""

from collections.abc import Sequence

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bounding.programs.program import Program, Row

LARGEST = 600
STEPS = 40
REACHED = 1e-14


class Projector:
    """Each row gets a slack within the row's limits, so that all become equations."""

    def __init__(self, program: Program, rows: Sequence[Row]) -> None:
        terms = [(i, monomial, c) for i, row in enumerate(rows) for monomial, c in row.poly.items()]
        self._size, width = len(program.lower), max((len(monomial) for _, monomial, _ in terms), default=1)
        self._rows = np.array([i for i, _, _ in terms], dtype=int)
        self._coefficients = np.array([c for _, _, c in terms])
        # Short monomials are padded with a variable that is always 1.
        self._factors = np.array([(*m, *[self._size] * (width - len(m))) for _, m, _ in terms], dtype=int).reshape(
            len(terms), width
        )
        self._lower = np.concatenate([program.lower, [1.0], [row.lower for row in rows]])
        self._upper = np.concatenate([program.upper, [1.0], [row.upper for row in rows]])

    def projected(self, start: Floats, limits: tuple[float, float] | None = None) -> Floats | None:
        """A feasible point near `start`, if the steps find one. `limits` bound the last variable."""
        size, count = self._size, len(self._lower) - self._size - 1
        if count > LARGEST or size > 4 * LARGEST:
            return None
        lower, upper = self._lower.copy(), self._upper.copy()
        if limits:
            lower[size - 1], upper[size - 1] = limits
        point = np.clip(np.concatenate([start, np.ones(1 + count)]), lower, upper)
        point[size + 1 :] = np.clip(self._values(point, count), lower[size + 1 :], upper[size + 1 :])
        for _ in range(STEPS):
            residual = point[size + 1 :] - self._values(point, count)
            if (np.abs(residual) < REACHED * (1 + np.abs(point[size - 1]))).all():
                return np.asarray(point[:size])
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

    def _values(self, point: Floats, count: int) -> Floats:
        return np.bincount(self._rows, self._coefficients * point[self._factors].prod(axis=1), count).astype(float)

    def _jacobian(self, point: Floats, count: int) -> Floats:
        jacobian, values = np.eye(count, len(point), self._size + 1) * -1.0, point[self._factors]
        for i, variables in enumerate(self._factors.T):
            np.add.at(
                jacobian,
                (self._rows, variables),
                self._coefficients * np.delete(values, i, axis=1).prod(axis=1),
            )
        return jacobian
