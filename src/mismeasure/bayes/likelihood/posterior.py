"""The log posterior of batches of free vectors.

A small problem runs in NumPy, where it is done before JAX would have loaded and compiled. The rest run in JAX.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bayes.likelihood import forks
from mismeasure.bayes.likelihood.batched import BatchedDensity, defined
from mismeasure.bayes.likelihood.likelihood import Likelihood
from mismeasure.bayes.maths.backend import NUMPY, Backend
from mismeasure.bayes.maths.single import SINGLE
from mismeasure.bayes.thresholds import ROUNDING_TOLERANCE

if TYPE_CHECKING:
    from mismeasure.bayes.likelihood.jitted import Jitted

NUMPY_WORK = 5e8
CURVED = 8
"""JAX gains little on a spline of a latent, so such a fit stays in NumPy up to this many times the work."""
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


def log_density(likelihood: Likelihood, batch: Floats, backend: Backend = NUMPY) -> Floats:
    """In NumPy, which needs no compiling. Where the density is undefined, it is zero."""

    def evaluated(chunk: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return defined(likelihood.density.log_density(backend, chunk))

    return in_chunks(evaluated, batch, max(int(CHUNK_WORK / likelihood.work), 1))


def sampling_backend(likelihood: Likelihood, points: Floats) -> Backend:
    """Single precision, if at some likely points it is too near double to change a Metropolis step.

    Differences are never taken in it.
    """
    batch = np.resize(points, (int(np.clip(CHUNK_WORK / likelihood.work, len(points), 64)), points.shape[1]))
    exact, rounded = (log_density(likelihood, batch, backend) for backend in (NUMPY, SINGLE))
    return SINGLE if np.allclose(exact, rounded, 0, ROUNDING_TOLERANCE) else NUMPY


class LogPosterior(BatchedDensity):
    """`evaluations` is about how many it will be asked for, apart from those that derivatives take."""

    def __init__(self, likelihood: Likelihood, evaluations: int = 2_000) -> None:
        self.likelihood, self.size, self.work = likelihood, likelihood.density.size, likelihood.work
        factors = (factor for stage in likelihood.density.stages for factor in stage.others)
        curved = any(argument.curves for factor in factors for argument in factor.arguments.values())
        most = NUMPY_WORK * (CURVED if curved else 1)
        large = (
            likelihood.table.weights.sum() > 1e9 or self.work * (evaluations + 100 * self.size + self.size**2) > most
        )
        self.compiled = large and forks.can_use_jax()

    def for_sampling(self, points: Floats) -> Callable[[Floats], Floats]:
        """`values`, as precise as a sampler needs it about some likely points."""
        if self.compiled:
            return self.values
        return partial(log_density, self.likelihood, backend=sampling_backend(self.likelihood, points))

    def values(self, batch: Floats) -> Floats:
        if not self.compiled or len(batch) <= FEW_POINTS:
            return log_density(self.likelihood, batch)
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
        values, gradients = self.gradients(np.vstack([point, point + step * axes.T]))
        precision = (gradients[0] - gradients[1:]) @ axes / step
        return float(values[0]), gradients[0] @ axes, (precision + precision.T) / 2

    @cached_property
    def _jitted(self) -> Jitted:
        from mismeasure.bayes.likelihood.jitted import Jitted

        return Jitted(self.likelihood.density)
