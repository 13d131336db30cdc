"""The posterior's modes, each with its normal approximation."""

from dataclasses import dataclass
from itertools import islice

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bayes.estimators.optimiser import ascend
from mismeasure.bayes.likelihood.batched import BatchedDensity
from mismeasure.bayes.maths.backend import Random
from mismeasure.bayes.thresholds import NEGLIGIBLE_MODE

SAME_MODE = 2.0
"""In sds."""


@dataclass(frozen=True, slots=True)
class Mode:
    """`root @ root.T` is the covariance of Laplace's approximation."""

    point: Floats
    log_density: float
    root: Floats

    @property
    def log_mass(self) -> float:
        """log p(mode) + log det(root), up to a constant."""
        return self.log_density + float(np.linalg.slogdet(self.root)[1])

    def distance(self, point: Floats) -> float:
        return float(np.linalg.norm(np.linalg.solve(self.root, point - self.point)))

    def draws(self, random: Random, count: int) -> Floats:
        return np.asarray(self.point + random.standard_normal((count, len(self.point))) @ self.root.T)


def find_modes(density: BatchedDensity, starts: Floats, near: tuple[Floats, Floats] | None = None) -> list[Mode]:
    """Maximise from zero, or from `near` with a rough root of the covariance, then from each of `starts`.

    The heaviest mode comes first.
    """
    modes = [_polish(density, maximise(density, *(near or (np.zeros(density.size), np.eye(density.size)))))]
    for start in starts:
        point = maximise(density, start, modes[0].root, modes)
        promising = density.values(point[None])[0] > max(mode.log_density for mode in modes) - 3 * NEGLIGIBLE_MODE
        if promising and all(mode.distance(point) > SAME_MODE for mode in modes):
            mode = _polish(density, point)
            modes += [mode] if all(other.distance(mode.point) > SAME_MODE for other in modes) else []
    modes.sort(key=lambda mode: -mode.log_mass)
    return [mode for mode in modes if mode.log_mass >= modes[0].log_mass - NEGLIGIBLE_MODE] or modes[:1]


def maximise(density: BatchedDensity, start: Floats, root: Floats, known: list[Mode] | None = None) -> Floats:
    """L-BFGS in the coordinates that `root` whitens. It gives up on coming near a known mode."""
    whiteners = [(np.linalg.inv(mode.root), mode.point) for mode in known or ()]

    def value_and_gradient(white: Floats) -> tuple[float, Floats]:
        (value,), (gradient,) = density.gradients((start + root @ white)[None])
        return value, gradient @ root

    for white in islice(ascend(value_and_gradient, np.zeros(len(start))), 150 if known else 1_000):
        point = start + root @ white
        if any(np.linalg.norm(whitener @ (point - centre)) < SAME_MODE for whitener, centre in whiteners):
            break
    return np.asarray(point)


def _polish(density: BatchedDensity, point: Floats) -> Mode:
    """The Hessian by differences, and Newton's steps to finish the ascent."""
    root = np.eye(len(point))
    for step in (1e-3, *[0.02] * 6):
        value, gradient, precision = density.curvature(point, root, step)
        sizes, axes = np.linalg.eigh(precision)
        change = axes / np.sqrt(np.maximum(np.abs(sizes), 1e-2))
        root, newton = root @ change, gradient @ change
        if newton @ newton < 0.3 and sizes.min() > 1e-5 * sizes.max():
            return Mode(point + root @ newton * (newton @ newton > 0.05), value, root)
        trials = point + np.array([1.0, 0.3, 0.03, 0.0])[:, None] * (root @ newton)
        point = trials[np.argmax(density.values(trials))]
    return Mode(point, value, root)
