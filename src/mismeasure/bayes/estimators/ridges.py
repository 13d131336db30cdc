"""Follow a posterior's ridges into its tails, which a proposal fitted to the mode may never reach."""

import numpy as np

from mismeasure.arrays import Floats, Ints
from mismeasure.bayes.estimators.modes import Mode
from mismeasure.bayes.likelihood.batched import BatchedDensity

RADII = (4.0, 6.0, 9.0, 14.0, 22.0, 35.0)
DEPTH, CURVED = 10.0, 1.6


def ridge_points(density: BatchedDensity, mode: Mode) -> tuple[Floats, Floats]:
    """Points far out in each coordinate, the others being moved uphill, for as long as the density there matters."""
    covariance = mode.root @ mode.root.T
    directions = np.concatenate([covariance, -covariance]) / np.tile(np.sqrt(np.diag(covariance)), 2)[:, None]
    axes, points, last = np.tile(np.arange(density.size), 2), np.tile(mode.point, (len(directions), 1)), 0.0
    probes: list[tuple[Floats, Floats]] = []
    for radius in RADII:
        points = points + (radius - last) * directions
        values = density.values(points)
        # Only where the density falls well below the normal's can a ridge have bent away from the straight line.
        curved = np.flatnonzero(
            (mode.log_density - values > CURVED * radius**2 / 2) | (density.work * density.size < 1e5)
        )
        if len(curved):
            points[curved], values[curved] = _uphill(density, points[curved], covariance, axes[curved])
        matters, onward = values > mode.log_density - DEPTH, values > mode.log_density - 0.7 * DEPTH
        probes.append((points[matters], values[matters]))
        points, directions, axes, last = points[onward], directions[onward], axes[onward], radius
        if not len(points):
            break
    return np.concatenate([points for points, _ in probes]), np.concatenate([values for _, values in probes])


def _uphill(density: BatchedDensity, points: Floats, covariance: Floats, held: Ints) -> tuple[Floats, Floats]:
    """A few Newton steps from each point, with one of its coordinates held."""
    values, gradients = density.gradients(points)
    for damping in (1.0, 0.5, 1.0, 0.2)[: 2 if density.work * density.size > 1e5 else 4]:
        step = gradients @ covariance
        step -= covariance[held] * (step[np.arange(len(held)), held] / covariance[held, held])[:, None]
        moved = points + damping * step
        new_values, new_gradients = density.gradients(moved)
        better = new_values > values
        points[better], values[better], gradients[better] = (
            moved[better],
            new_values[better],
            new_gradients[better],
        )
    return points, values
