"""Follow a posterior's ridges into its tails, which a proposal fitted to the mode may never reach."""

import numpy as np

from mismeasure.arrays import Floats, Ints
from mismeasure.bayes.integration.surface import Surface
from mismeasure.bayes.sampling.laplace import Mode

RADII = (4.0, 6.0, 9.0, 14.0, 22.0, 35.0)
DEPTH, BENT = 10.0, 1.6


def ridge_points(density: Surface, mode: Mode) -> tuple[Floats, Floats]:
    """Points far out in each coordinate, the others being moved uphill, for as long as the density there matters."""
    covariance = mode.root @ mode.root.T
    directions = np.concatenate([covariance, -covariance]) / np.tile(np.sqrt(np.diag(covariance)), 2)[:, None]
    axes, points, last = np.tile(np.arange(density.size), 2), np.tile(mode.point, (len(directions), 1)), 0.0
    found: list[tuple[Floats, Floats]] = []
    for radius in RADII:
        points = points + (radius - last) * directions
        heights = density.values(points)
        # Only where the density falls well below the normal's can a ridge have bent away from the straight line.
        bent = np.flatnonzero((mode.height - heights > BENT * radius**2 / 2) | (density.work * density.size < 1e5))
        if len(bent):
            points[bent], heights[bent] = _uphill(density, points[bent], covariance, axes[bent])
        matters, onward = heights > mode.height - DEPTH, heights > mode.height - 0.7 * DEPTH
        found.append((points[matters], heights[matters]))
        points, directions, axes, last = points[onward], directions[onward], axes[onward], radius
        if not len(points):
            break
    return np.concatenate([points for points, _ in found]), np.concatenate([heights for _, heights in found])


def _uphill(density: Surface, points: Floats, covariance: Floats, held: Ints) -> tuple[Floats, Floats]:
    """A few Newton steps from each point, with one of its coordinates held."""
    heights, slopes = density.gradients(points)
    for damping in (1.0, 0.5, 1.0, 0.2)[: 2 if density.work * density.size > 1e5 else 4]:
        step = slopes @ covariance
        step -= covariance[held] * (step[np.arange(len(held)), held] / covariance[held, held])[:, None]
        moved = points + damping * step
        new_heights, new_slopes = density.gradients(moved)
        better = new_heights > heights
        points[better], heights[better], slopes[better] = (
            moved[better],
            new_heights[better],
            new_slopes[better],
        )
    return points, heights
