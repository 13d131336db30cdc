"""A log density that is evaluated in batches, with its derivatives by differences."""

from abc import ABC, abstractmethod

import numpy as np

from mismeasure.arrays import Floats

STEP, SCALE_STEP = 1e-6, 1e-3


class Surface(ABC):
    """`work` is roughly the operations of one evaluation."""

    size: int
    work: float

    @abstractmethod
    def values(self, batch: Floats) -> Floats:
        """Where the density is undefined, it is zero."""

    def gradients(self, batch: Floats) -> tuple[Floats, Floats]:
        moves = STEP * np.eye(self.size + 1, self.size, -1)
        values = self.values((batch[:, None] + moves).reshape(-1, self.size)).reshape(len(batch), -1)
        with np.errstate(invalid="ignore"):
            return values[:, 0], np.nan_to_num((values[:, 1:] - values[:, :1]) / STEP, posinf=0.0, neginf=0.0)

    def scales(self, point: Floats) -> Floats:
        """A diagonal root of the covariance, from the bend along each axis, for a climb to start with."""
        moves = SCALE_STEP * np.eye(self.size)
        heights = self.values(point + np.vstack([0 * point, moves, -moves]))
        with np.errstate(invalid="ignore"):
            bends = (2 * heights[0] - heights[1:].reshape(2, -1).sum(axis=0)) / SCALE_STEP**2
        return np.diag(np.where(np.isfinite(bends), np.abs(bends), 1.0).clip(1) ** -0.5)

    def curvature(self, point: Floats, axes: Floats, step: float) -> tuple[float, Floats, Floats]:
        """The height at a point, and the gradient and the negated Hessian along the columns of `axes`."""
        moves = step * axes.T
        i, j = np.triu_indices(self.size, 1)
        heights = self.values(point + np.vstack([0 * point, moves, -moves, moves[i] + moves[j]]))
        with np.errstate(invalid="ignore"):
            up, down, both = np.split(np.nan_to_num(heights[1:] - heights[0], neginf=0.0), [self.size, 2 * self.size])
        bends = np.diag(-up - down)
        bends[i, j] = bends[j, i] = up[i] + up[j] - both
        return float(heights[0]), (up - down) / (2 * step), bends / step**2


def defined(values: Floats) -> Floats:
    return np.where(np.isfinite(values), values, -np.inf)
