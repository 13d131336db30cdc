"""A log density that is evaluated in batches, with its derivatives by differences."""

from abc import ABC, abstractmethod

import numpy as np

from mismeasure.arrays import Floats

STEP, SCALE_STEP = 1e-6, 1e-3


class BatchedDensity(ABC):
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
        """A diagonal root of the covariance, from the curvature along each axis, for the optimiser to start with."""
        moves = SCALE_STEP * np.eye(self.size)
        values = self.values(point + np.vstack([0 * point, moves, -moves]))
        with np.errstate(invalid="ignore"):
            curvatures = (2 * values[0] - values[1:].reshape(2, -1).sum(axis=0)) / SCALE_STEP**2
        return np.diag(np.where(np.isfinite(curvatures), np.abs(curvatures), 1.0).clip(1) ** -0.5)

    def curvature(self, point: Floats, axes: Floats, step: float) -> tuple[float, Floats, Floats]:
        """The log density at a point, and the gradient and the negated Hessian along the columns of `axes`."""
        values = self.values(point + stencil(self.size, step) @ axes.T)
        return float(values[0]), *differences(values, self.size, step)


def stencil(size: int, step: float) -> Floats:
    """No move, a step up and down each axis, and a step up each pair of axes."""
    moves, (i, j) = step * np.eye(size), np.triu_indices(size, 1)
    return np.vstack([np.zeros(size), moves, -moves, moves[i] + moves[j]])


def differences(values: Floats, size: int, step: float) -> tuple[Floats, Floats]:
    """The gradient and the negated Hessian, from values whose last axis follows the stencil."""
    with np.errstate(invalid="ignore"):
        changes = np.nan_to_num(values[..., 1:] - values[..., :1], posinf=0.0, neginf=0.0)
    (up, down, both), (i, j) = np.split(changes, [size, 2 * size], axis=-1), np.triu_indices(size, 1)
    precision = (-up - down)[..., None] * np.eye(size)
    precision[..., i, j] = precision[..., j, i] = up[..., i] + up[..., j] - both
    return (up - down) / (2 * step), precision / step**2


def defined(values: Floats) -> Floats:
    return np.where(np.isfinite(values), values, -np.inf)
