"""The Bernoulli family."""

from dataclasses import dataclass

import numpy as np

from mismeasure.arrays import Array
from mismeasure.bayes.families.base import (
    Arguments,
    Classes,
)
from mismeasure.bayes.families.links import log_chance
from mismeasure.bayes.maths.backend import NUMPY, Backend, Random


@dataclass(frozen=True)
class Bernoulli(Classes):
    """P(y = 1) is the inverse link of eta."""

    name = "bernoulli"

    def log_density(self, be: Backend, y: Array, args: Arguments) -> Array:
        return log_chance(be, self.link, args["eta"], y)

    def mean(self, args: Arguments) -> Array:
        return np.exp(self.log_density(NUMPY, 1.0, args))

    def sample(self, random: Random, args: Arguments, shape: tuple[int, ...]) -> Array:
        return (random.random(shape) < self.mean(args)).astype(float)
