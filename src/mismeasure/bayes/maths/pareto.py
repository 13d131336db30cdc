"""Pareto smoothing of importance weights (Vehtari, Simpson, Gelman, Yao and Gabry, 2024), for many units at once.

ArviZ has it too, but takes longer to load than a comparison takes to run.
"""

import math

import numpy as np

from mismeasure.arrays import Floats

PRIOR_SHAPE, PRIOR_DRAWS = 0.5, 10


@np.errstate(all="ignore")
def pareto_smoothed(log_weights: Floats) -> tuple[Floats, Floats]:
    """For weights as [draw, unit]: the smoothed ones, each unit's up to a constant, and its shape k.

    Where no tail can be fitted, the weights stay as they are and k is infinite.
    """
    count = len(log_weights)
    length = int(min(count / 5, 3 * math.sqrt(count)))
    log_weights = log_weights - log_weights.max(axis=0)
    largest = np.argsort(log_weights, axis=0)[-length - 1 :]
    weights = np.exp(np.take_along_axis(log_weights, largest, axis=0))
    shapes, scales = _fitted_tails(weights[1:] - weights[0])
    chances = (np.arange(length)[:, None] + 0.5) / length
    quantiles = weights[0] + scales * np.expm1(-shapes * np.log1p(-chances)) / shapes
    fitted = np.isfinite(quantiles).all(axis=0)
    tails = np.where(fitted, np.log(quantiles.clip(max=1)), np.take_along_axis(log_weights, largest[1:], axis=0))
    np.put_along_axis(log_weights, largest[1:], tails, axis=0)
    return log_weights, np.where(fitted, shapes, np.inf)


def _fitted_tails(excesses: Floats) -> tuple[Floats, Floats]:
    """The shape and scale of a generalised Pareto, for rising values as [value, unit] (Zhang and Stephens, 2009).

    The ratio of shape to scale is averaged over a grid, by its profile likelihood.
    """
    length = len(excesses)
    points = 30 + int(math.sqrt(length))
    steps = np.sqrt(points / (np.arange(points)[:, None] + 0.5)) - 1
    ratios = steps / (3 * excesses[int(length / 4 + 0.5) - 1]) - 1 / excesses[-1]
    shapes = np.array([np.log1p(ratio * excesses).mean(axis=0) for ratio in ratios])
    profile = length * (np.log(ratios / shapes) - shapes)
    odds = np.exp(profile - profile.max(axis=0))
    ratio = (ratios * odds).sum(axis=0) / odds.sum(axis=0)
    shape = np.log1p(ratio * excesses).mean(axis=0)
    return (length * shape + PRIOR_DRAWS * PRIOR_SHAPE) / (length + PRIOR_DRAWS), shape / ratio
