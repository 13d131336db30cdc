"""Nodes and weights for the mean of a function of standard normal scores."""

from collections.abc import Mapping

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bayes.maths import special

ORDERS = (3, 5, 7, 11, 17, 25, 33, 45, 65, 101, 161, 251)
LAST_HERMITE = 17
ENOUGH_TO_WIDEN, ENOUGH_FOR_GRID = 64, 24
FARTHEST = 7.5
"""The largest score whose chance a float still tells from 1."""


def line_rule(order: int) -> tuple[Floats, Floats]:
    """Gauss-Hermite for few nodes. Beyond that an even grid, which resolves a narrow integrand far better."""
    if order <= LAST_HERMITE:
        nodes, weights = np.polynomial.hermite_e.hermegauss(order)
    else:
        nodes = np.linspace(-1, 1, order) * (5 + order / 60)
        weights = np.exp(-0.5 * nodes**2)
    return nodes, np.log(weights / weights.sum())


def product_rule(orders: Mapping[str, int]) -> tuple[dict[str, Floats], Floats]:
    """Each name's score at every node of the grid, and the log weights."""
    if not orders:
        return {}, np.zeros(1)
    rules = [line_rule(order) for order in orders.values()]
    grid = np.indices(list(orders.values())).reshape(len(orders), -1)
    scores = {name: nodes[places] for name, (nodes, _), places in zip(orders, rules, grid, strict=True)}
    return scores, np.sum([weights[places] for (_, weights), places in zip(rules, grid, strict=True)], axis=0)


def even_points(dimensions: int, count: int, shifts: int) -> Floats:
    """Evenly spread points in the unit cube, as [dimensions, count, shifts], in mirrored pairs.

    Each shift has its own. They are a Kronecker lattice. SciPy's Sobol points would serve, but importing them takes
    0.8 s, which is longer than a small fit does.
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


def averaging_points(dimensions: int, count: int, shifts: int, stepped: bool) -> tuple[Floats, Floats]:
    """At most `count` chances for each shift, as [dimension, point, shift], and their weights, whose mean is 1.

    A smooth function in few dimensions gets an even grid of normal scores, which follows it far into the tails.
    Otherwise, where there are enough even points, they are spread outwards and weighted back.
    """
    if not dimensions:
        return np.empty((0, 1, 1)), np.ones((1, 1))
    side = int(count ** (1 / dimensions) + 1e-9)
    if side >= ENOUGH_FOR_GRID and (dimensions == 1 or not stepped):
        grid = np.indices([side] * dimensions).reshape(dimensions, -1, 1) + (0.5 + np.arange(shifts) * 2**0.5) % 1
        scores = FARTHEST * (2 * grid / side - 1)
        weights = np.exp(-0.5 * (scores**2).sum(axis=0))
        return special.ndtr(scores), weights / weights.mean(axis=0)
    points = even_points(dimensions, count, shifts)
    if count < ENOUGH_TO_WIDEN:
        return points, np.ones((1, 1))
    scores, width = special.ndtri(points), 1 + 0.6 / dimensions
    weights = np.exp(-0.5 * (width**2 - 1) * (scores**2).sum(axis=0))
    return special.ndtr(width * scores).clip(1e-15, 1 - 1e-15), weights / weights.mean(axis=0)
