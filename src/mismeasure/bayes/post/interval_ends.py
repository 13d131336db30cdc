"""The ends of predictive intervals, from weighted points or from their moments."""

from collections.abc import Mapping
from statistics import NormalDist

import numpy as np

from mismeasure.arrays import Array, Floats
from mismeasure.bayes.families.base import Count
from mismeasure.bayes.maths.backend import NUMPY
from mismeasure.bayes.maths.moments import tails, weighted_quantiles

MOST_COUNTED = 2_000


def weighted_total(values: Floats) -> Floats:
    return np.asarray(values.sum(axis=(0, 1)))


def three_moments(values: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """The mean, and the second and third central moments."""
    mean = weighted_total(values * weights)
    centred = values - mean
    squares = centred * centred * weights
    return mean, weighted_total(squares), weighted_total(squares * centred)


def cornish_fisher_ends(moments: tuple[Floats, Floats, Floats], level: float) -> Floats:
    mean, variance, third = moments
    z = np.array([[NormalDist().inv_cdf(chance)] for chance in tails(level)])
    return np.asarray(mean + z * np.sqrt(variance) + (z * z - 1) / 6 * third / variance.clip(1e-300))


def count_ends(family: Count, args: Mapping[str, Array], weights: Floats, level: float) -> Floats:
    """By adding up the chances, for arguments as [node, row]. They are not numbers where the counts are large."""
    rows = np.arange(args["eta"].shape[-1])
    ends, passed, chances = np.zeros((2, len(rows))), np.zeros(len(rows)), np.reshape(tails(level), (2, 1))
    for count in range(MOST_COUNTED):
        passed[rows] += weights @ np.exp(
            family.log_density(NUMPY, float(count), {key: each[..., rows] for key, each in args.items()})
        )
        ends[:, rows] += passed[rows] < chances
        if not len(rows := rows[passed[rows] < chances[1]]):
            break
    ends[:, rows] = np.nan
    return ends


def quantile_ends(values: Floats, weights: Floats, level: float) -> Floats:
    """The two ends for each row, from arrays as [draw, point, row]."""
    values, weights = (
        np.ascontiguousarray(each.reshape(-1, each.shape[-1]).T) for each in np.broadcast_arrays(values, weights)
    )
    return weighted_quantiles(values, weights, tails(level))
