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
from mismeasure.bayes.backend import NUMPY
from mismeasure.bayes.likelihood import Likelihood
from mismeasure.bayes.planning import Planned

if TYPE_CHECKING:
    from mismeasure.bayes.jitted import Jitted

NUMPY_WORK = 1.5e8
CHUNK_WORK = 200_000
STEP = 1e-5


@cache
def threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(min(4, os.cpu_count() or 1))


def in_chunks(function: Callable[[Floats], Floats], batch: Floats, size: int) -> Floats:
    if len(batch) <= size:
        return function(batch)
    return np.concatenate(list(threads().map(function, np.split(batch, range(size, len(batch), size)))))


def log_density(found: Planned, batch: Floats) -> Floats:
    """In NumPy, which needs no compiling. Where the density is undefined, it is zero."""

    def evaluated(chunk: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return _defined(found.likelihood.log_density(NUMPY, chunk))

    return in_chunks(evaluated, batch, max(int(CHUNK_WORK / found.work), 1))


def _defined(values: Floats) -> Floats:
    return np.where(np.isfinite(values), values, -np.inf)


class Density:
    def __init__(self, found: Planned) -> None:
        self.planned, self.size, self.work = found, found.likelihood.size, found.work
        self.compiled = self.work * (2_500 + 150 * self.size + 8 * self.size**2) > NUMPY_WORK

    @property
    def likelihood(self) -> Likelihood:
        return self.planned.likelihood

    def values(self, batch: Floats) -> Floats:
        if not self.compiled:
            return log_density(self.planned, batch)
        size = int(np.clip(2 * CHUNK_WORK / self.work, 1, 100))
        padded = np.resize(batch, (len(batch) + -len(batch) % size, self.size))
        return _defined(in_chunks(self._jitted.values, padded, size)[: len(batch)])

    def gradients(self, batch: Floats) -> tuple[Floats, Floats]:
        if self.compiled:
            both = in_chunks(self._jitted.value_and_gradient, batch, 1)
            return _defined(both[:, 0]), np.nan_to_num(both[:, 1:], posinf=0.0, neginf=0.0)
        moves = STEP * np.concatenate([np.zeros((1, self.size)), np.eye(self.size), -np.eye(self.size)])
        values = self.values((batch[:, None] + moves).reshape(-1, self.size)).reshape(len(batch), -1)
        with np.errstate(invalid="ignore"):
            slopes = (values[:, 1 : self.size + 1] - values[:, self.size + 1 :]) / (2 * STEP)
        return values[:, 0], np.nan_to_num(slopes, posinf=0.0, neginf=0.0)

    @cached_property
    def _jitted(self) -> "Jitted":
        from mismeasure.bayes.jitted import Jitted

        return Jitted(self.likelihood)
