"""Weighted summaries that pass over empty cells."""

from collections.abc import Sequence

import numpy as np

from mismeasure.arrays import Floats

MOST_SORTED = 5_000


def moments(values: Floats, weights: Floats) -> tuple[float, float]:
    """The mean and the sd of the finite values. An sd of zero is replaced by a size in the same units."""
    values, weights = np.broadcast_arrays(values, weights)
    kept = np.isfinite(values)
    if not kept.any():
        return 0.0, 1.0
    mean = float(np.average(values[kept], weights=weights[kept]))
    sd = float(np.sqrt(np.average((values[kept] - mean) ** 2, weights=weights[kept])))
    return mean, sd if sd > 1e-14 * abs(mean) else abs(mean) or 1.0


def tails(level: float) -> list[float]:
    """The chances at the ends of a central interval."""
    return [round((1 - level) / 2, 12), round((1 + level) / 2, 12)]


def outlier_inflation(values: Floats, weights: Floats) -> float:
    """How many times a few far values widen the sd, against that of a normal with the same central 80%. At least 1."""
    kept = np.isfinite(values)
    if not kept.any():
        return 1.0
    every = -(-int(kept.sum()) // MOST_SORTED)
    some, counts = values[kept][::every], weights[kept][::every]
    low, high = np.quantile(some, [0.1, 0.9], weights=counts, method="inverted_cdf")
    return max(moments(some, counts)[1] / float((high - low) / 2.563), 1.0) if high > low else 1.0


def weighted_quantiles(values: Floats, weights: Floats, levels: Sequence[float]) -> Floats:
    """For each row, the least value whose weight with those below reaches each level, as [level, row]."""
    order = np.argsort(values, axis=1)
    passed = np.take_along_axis(weights, order, axis=1).cumsum(axis=1)
    places = np.column_stack([(passed < (level - 1e-12) * passed[:, -1:]).sum(axis=1) for level in levels])
    quantiles = np.take_along_axis(values, np.take_along_axis(order, places, axis=1), axis=1).T
    return np.asarray(np.where(passed[:, -1] > 0, quantiles, np.nan))
