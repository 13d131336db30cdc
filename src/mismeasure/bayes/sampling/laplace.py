"""The posterior's modes, each with its normal approximation."""

from dataclasses import dataclass
from itertools import islice

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bayes.integration.surface import Surface
from mismeasure.bayes.maths.families import Random
from mismeasure.bayes.sampling.climbing import climb

NEGLIGIBLE = 7.0
"""A mode with this much less log mass than the best is left out."""


@dataclass(frozen=True, slots=True)
class Mode:
    """`root @ root.T` is the covariance."""

    point: Floats
    height: float
    root: Floats

    @property
    def log_mass(self) -> float:
        return self.height + float(np.linalg.slogdet(self.root)[1])

    def distance(self, point: Floats) -> float:
        return float(np.linalg.norm(np.linalg.solve(self.root, point - self.point)))

    def draws(self, random: Random, count: int) -> Floats:
        return np.asarray(self.point + random.standard_normal((count, len(self.point))) @ self.root.T)


def modes(density: Surface, random: Random, *, starts: int, near: tuple[Floats, Floats] | None = None) -> list[Mode]:
    """Climb from several starts. The heaviest mode comes first.

    `near` is the first start, with a rough root of the covariance.
    """
    size = density.size
    start, root = near or (np.zeros(size), np.eye(size))
    found = [_mode(density, climbed(density, start, root))]
    for start in random.normal(0, 0.8, (starts - 1, size)):
        point = climbed(density, start, found[0].root, found[0])
        height = density.values(point[None])[0]
        if height > found[0].height - 3 * NEGLIGIBLE and all(mode.distance(point) > 2 for mode in found):
            mode = _mode(density, point)
            found += [mode] if all(other.distance(mode.point) > 2 for other in found) else []
    found.sort(key=lambda mode: -mode.log_mass)
    return [mode for mode in found if mode.log_mass >= found[0].log_mass - NEGLIGIBLE] or found[:1]


def climbed(density: Surface, start: Floats, root: Floats, known: Mode | None = None) -> Floats:
    """Climb in the coordinates that `root` whitens. It gives up on coming near a known mode."""
    target = None if known is None else np.linalg.solve(root, known.point - start)

    def slope(moved: Floats) -> tuple[float, Floats]:
        (height,), (gradient,) = density.gradients((start + root @ moved)[None])
        return height, gradient @ root

    for moved in islice(climb(slope, np.zeros(len(start))), 150 if known else 1_000):
        if target is not None and np.linalg.norm(moved - target) < 2:
            break
    return np.asarray(start + root @ moved)


def _mode(density: Surface, point: Floats) -> Mode:
    """The curvature by differences, and Newton's steps to finish the climb."""
    root = np.eye(len(point))
    for step in (1e-3, *[0.02] * 6):
        height, slope, curvature = density.curvature(point, root, step)
        sizes, axes = np.linalg.eigh(curvature)
        change = axes / np.sqrt(np.maximum(np.abs(sizes), 1e-2))
        root, pull = root @ change, slope @ change
        if pull @ pull < 0.3 and sizes.min() > 1e-5 * sizes.max():
            return Mode(point + root @ pull * (pull @ pull > 0.05), height, root)
        trials = point + np.array([1.0, 0.3, 0.03, 0.0])[:, None] * (root @ pull)
        point = trials[np.argmax(density.values(trials))]
    return Mode(point, height, root)
