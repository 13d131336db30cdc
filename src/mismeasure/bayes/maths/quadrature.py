"""Nodes and weights for the mean of a function of standard normal scores."""

from collections.abc import Sequence

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bayes.maths import special

ORDERS = (3, 5, 7, 11, 17, 25, 33, 45, 65, 101, 161, 251)
LAST_HERMITE = 17
ENOUGH_TO_WIDEN = 64


def line_rule(order: int) -> tuple[Floats, Floats]:
    """Gauss-Hermite for few nodes. Beyond that an even grid, which resolves a narrow integrand far better."""
    if order <= LAST_HERMITE:
        nodes, weights = np.polynomial.hermite_e.hermegauss(order)
    else:
        nodes = np.linspace(-1, 1, order) * (5 + order / 60)
        weights = np.exp(-0.5 * nodes**2)
    return nodes, np.log(weights / weights.sum())


def product_rule(names: Sequence[str], order: int) -> tuple[dict[str, Floats], Floats]:
    """Each name's score at every node of the grid, and the log weights."""
    if not names:
        return {}, np.zeros(1)
    nodes, log_weights = line_rule(order)
    grid = np.indices([order] * len(names)).reshape(len(names), -1)
    return dict(zip(names, nodes[grid], strict=True)), log_weights[grid].sum(axis=0)


def even_points(dimensions: int, count: int, shifts: int) -> Floats:
    """Evenly spread points in the unit cube, as [dimensions, count, shifts], in mirrored pairs.

    Each shift has its own.
    """
    half, steps = (
        np.arange(count // 2)[:, None],
        np.sqrt([2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37] * (dimensions // 6 + 1)),
    )
    steps *= 1 + np.arange(len(steps)) // 12 * np.pi
    offsets = (0.5 + np.arange(shifts) * steps[dimensions : 2 * dimensions, None, None]) % 1
    points = (offsets + half * steps[:dimensions, None, None] + 0.3 * np.arange(dimensions)[:, None, None]) % 1
    points[:1] = (half + offsets[:1]) / count
    return np.concatenate([points, 1 - points], axis=1).clip(1e-12, 1 - 1e-12)


def widened_points(dimensions: int, count: int, shifts: int) -> tuple[Floats, Floats]:
    """Even points and their weights.

    Where there are enough, they are spread further into the tails and weighted back.
    """
    if not dimensions:
        return np.empty((0, 1, 1)), np.ones((1, 1))
    points = even_points(dimensions, count, shifts)
    if count < ENOUGH_TO_WIDEN:
        return points, np.ones((1, 1))
    scores, width = special.ndtri(points), 1 + 0.6 / dimensions
    weights = np.exp(-0.5 * (width**2 - 1) * (scores**2).sum(axis=0))
    return special.ndtr(width * scores).clip(1e-15, 1 - 1e-15), weights / weights.mean(axis=0)
