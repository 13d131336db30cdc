"""The Poisson family."""

from dataclasses import dataclass

import numpy as np

from mismeasure.arrays import Array
from mismeasure.bayes.families.base import (
    Arguments,
    Count,
)
from mismeasure.bayes.families.links import safe_exp
from mismeasure.bayes.maths import special
from mismeasure.bayes.maths.backend import Backend, Random

LARGEST_MEAN = 1e15


@dataclass(frozen=True)
class Poisson(Count):
    """log f = y * eta - exp(eta) - log(y!)."""

    name = "poisson"

    def log_density(self, be: Backend, y: Array, args: Arguments) -> Array:
        return y * args["eta"] - safe_exp(be, args["eta"]) - be.log_factorial(y)

    def survival(self, count: Array, args: Arguments) -> Array:
        return special.pdtrc(count, self.mean(args))

    def sample(self, random: Random, args: Arguments, shape: tuple[int, ...]) -> Array:
        return random.poisson(np.minimum(self.mean(args), LARGEST_MEAN), shape).astype(float)
