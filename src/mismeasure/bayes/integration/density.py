"""The log posterior of batches of free vectors.

A small problem runs in NumPy, where it is done before JAX would have loaded and compiled. The rest run in JAX.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, cached_property
from typing import TYPE_CHECKING

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bayes.integration import forks
from mismeasure.bayes.integration.likelihood import Likelihood
from mismeasure.bayes.integration.planning import Planned
from mismeasure.bayes.integration.surface import Surface, defined
from mismeasure.bayes.maths.backend import NUMPY

if TYPE_CHECKING:
    from mismeasure.bayes.integration.jitted import Jitted

NUMPY_WORK = 5e8
CHUNK_WORK = 500_000
FEW_POINTS = 4
"""Not worth compiling a second function for."""


@cache
def threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(min(4, os.cpu_count() or 1))


if hasattr(os, "register_at_fork"):
    # A forked child has the pool but not its threads.
    os.register_at_fork(after_in_child=threads.cache_clear)


@cache
def _keep_freed_memory() -> None:
    """Once it has freed a large block, glibc keeps freed memory for reuse. That spares each batch its page faults."""
    np.empty(31_000_000, np.uint8)


def in_chunks(function: Callable[[Floats], Floats], batch: Floats, size: int) -> Floats:
    _keep_freed_memory()
    if len(batch) <= size:
        return function(batch)
    return np.concatenate(list(threads().map(function, np.split(batch, range(size, len(batch), size)))))


def log_density(found: Planned, batch: Floats) -> Floats:
    """In NumPy, which needs no compiling. Where the density is undefined, it is zero."""

    def evaluated(chunk: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return defined(found.likelihood.log_density(NUMPY, chunk))

    return in_chunks(evaluated, batch, max(int(CHUNK_WORK / found.work), 1))


class Density(Surface):
    def __init__(self, found: Planned) -> None:
        self.planned, self.size, self.work = found, found.likelihood.size, found.work
        large = found.table.weights.sum() > 1e9 or self.work * (2_000 + 100 * self.size + self.size**2) > NUMPY_WORK
        self.compiled = large and forks.can_use_jax()

    @property
    def likelihood(self) -> Likelihood:
        return self.planned.likelihood

    def values(self, batch: Floats) -> Floats:
        if not self.compiled or len(batch) <= FEW_POINTS:
            return log_density(self.planned, batch)
        size = int(np.clip(2 * CHUNK_WORK / self.work, 1, 100))
        padded = np.resize(batch, (len(batch) + -len(batch) % size, self.size))
        return defined(in_chunks(self._jitted.values, padded, size)[: len(batch)])

    def gradients(self, batch: Floats) -> tuple[Floats, Floats]:
        if not self.compiled:
            return super().gradients(batch)
        both = in_chunks(self._jitted.value_and_gradient, batch, 1)
        return defined(both[:, 0]), np.nan_to_num(both[:, 1:], posinf=0.0, neginf=0.0)

    def curvature(self, point: Floats, axes: Floats, step: float) -> tuple[float, Floats, Floats]:
        if not self.compiled:
            return super().curvature(point, axes, step)
        heights, slopes = self.gradients(np.vstack([point, point + step * axes.T]))
        bends = (slopes[0] - slopes[1:]) @ axes / step
        return float(heights[0]), slopes[0] @ axes, (bends + bends.T) / 2

    @cached_property
    def _jitted(self) -> "Jitted":
        from mismeasure.bayes.integration.jitted import Jitted

        return Jitted(self.likelihood)
