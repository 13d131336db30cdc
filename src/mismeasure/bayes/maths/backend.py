"""The array operations that a density needs, so that it is written once for NumPy and for JAX."""

from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType

import numpy as np

from mismeasure.arrays import Array
from mismeasure.bayes.maths import special

Random = np.random.Generator
IMPOSSIBLE = -1e30
"""The log of zero. Being finite, it survives a product with zero and has a gradient."""
NEGLIGIBLE = -80.0
"""The log of what adds nothing to 1. Stopping there keeps `exp` from underflow, where it is ten times slower."""


@dataclass(frozen=True, slots=True)
class Backend:
    """`add_by(values, owners, size, picks)` sums the last axis, or some picks from it, into `size` bins.

    `held` hides a value from gradients."""

    xp: ModuleType
    special: ModuleType
    add_by: Callable[..., Array]
    log_sigmoid: Callable[[Array], Array]
    held: Callable[[Array], Array]
    log_factorial: Callable[[Array], Array]

    def take(self, values: Array, places: Array) -> Array:
        """Along the last axis. Unlike indexing, it leaves that axis last in memory too, where NumPy is fastest.

        NumPy first copies `values` unless they are contiguous.
        """
        return self.xp.take(values, places, axis=-1, mode="clip")

    def log(self, x: Array) -> Array:
        return self.xp.where(x > 0, self.xp.log(self.xp.where(x > 0, x, 1.0)), IMPOSSIBLE)

    def log_complement(self, x: Array) -> Array:
        """log(1 - exp(x)), for x below zero."""
        return self.log(-self.xp.expm1(x))

    def log_sum_exp(self, x: Array, axis: int | tuple[int, ...]) -> Array:
        top = self.held(x.max(axis=axis, keepdims=True))
        return top + self.xp.log(self.xp.exp(self.xp.maximum(x - top, NEGLIGIBLE)).sum(axis=axis, keepdims=True))


def is_possible(log_density: Array) -> Array:
    return log_density > IMPOSSIBLE * 1e-5


def _add_by(values: Array, owners: Array, size: int, picks: Array = None) -> Array:
    values = values if picks is None else np.take(values, picks, axis=-1)
    lines = np.broadcast_to(values, (*np.shape(values)[:-1], len(owners))).reshape(-1, len(owners))
    bins = (owners + size * np.arange(len(lines))[:, None]).ravel()
    return np.bincount(bins, lines.ravel(), size * len(lines)).reshape(*np.shape(values)[:-1], size)


def log_sigmoid(x: Array, softplus: Callable[[Array], Array] = lambda x: np.log1p(np.exp(x))) -> Array:
    return np.minimum(x, 0.0) - softplus(np.maximum(-np.abs(x), NEGLIGIBLE))


def _log_factorial(count: Array) -> Array:
    """Looking a small one up is ten times faster than computing it."""
    if np.min(count) >= 0 and np.max(count) < len(LOG_FACTORIALS):
        return LOG_FACTORIALS.take(np.asarray(count, np.intp))
    return special.gammaln(count + 1.0)


LOG_FACTORIALS = np.log(np.arange(4_096).clip(1)).cumsum()
NUMPY = Backend(np, special, _add_by, log_sigmoid, lambda x: x, _log_factorial)
