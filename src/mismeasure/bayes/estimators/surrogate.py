"""A polynomial in place of a costly log density, near its mode, where exact values that it never saw confirm it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bayes.estimators.modes import Mode
from mismeasure.bayes.thresholds import SURROGATE_TOLERANCE

NEAR, HELD_OUT, POINTS_PER_TERM = 0.9, 4, 1.5
"""The share of the known points that the polynomial spans. One in HELD_OUT of those only tests it."""
DEGREES = (4, 3)
MOST_POINTS = 700
"""With more, and so with more terms, the fit would cost more than it saves."""


@dataclass(frozen=True, slots=True)
class Surrogate:
    """Beyond `radius` sds from the mode, it gives the `exact` values."""

    exact: Callable[[Floats], Floats]
    mode: Mode
    radius: float
    degree: int
    coefficients: Floats

    def __call__(self, points: Floats) -> Floats:
        white = _whitened(self.mode, points)
        far = np.linalg.norm(white, axis=1) > self.radius
        values = np.empty(len(points))
        values[~far] = _monomials(white[~far], self.degree) @ self.coefficients
        if far.any():
            values[far] = self.exact(points[far])
        return values


def verified_surrogate(
    exact: Callable[[Floats], Floats], mode: Mode, points: Floats, values: Floats
) -> Surrogate | None:
    """From the exact values at some draws. None if those are too few, or if no polynomial follows them."""
    white, values = _whitened(mode, points[:MOST_POINTS]), values[:MOST_POINTS]
    distances = np.linalg.norm(white, axis=1)
    near = np.flatnonzero(distances <= (radius := float(np.quantile(distances, NEAR))))
    # In order of distance, so that the test reaches as far out as the polynomial will be used.
    near = near[np.argsort(-distances[near])]
    fitted, size = np.delete(near, slice(None, None, HELD_OUT)), white.shape[1]
    degree = next((each for each in DEGREES if POINTS_PER_TERM * math.comb(size + each, each) <= len(fitted)), None)
    if degree is None or not np.isfinite(values[near]).all():
        return None
    coefficients = np.linalg.lstsq(_monomials(white[fitted], degree), values[fitted])[0]
    errors = _monomials(white[near], degree) @ coefficients - values[near]
    return Surrogate(exact, mode, radius, degree, coefficients) if np.abs(errors).max() < SURROGATE_TOLERANCE else None


def _whitened(mode: Mode, points: Floats) -> Floats:
    return np.asarray(np.linalg.solve(mode.root, (points - mode.point).T).T)


def _monomials(white: Floats, degree: int) -> Floats:
    """Every product of up to `degree` coordinates, as [point, product]."""
    factors = np.vstack([np.ones(len(white)), white.T])
    chosen = np.array(list(combinations_with_replacement(range(len(factors)), degree)))
    return np.asarray(math.prod(factors[each] for each in chosen.T)).T
