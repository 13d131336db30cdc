"""A reading that is held at its limits."""

from dataclasses import dataclass

import numpy as np

from mismeasure.arrays import Array
from mismeasure.bayes.families.base import (
    Arguments,
    Family,
)
from mismeasure.bayes.maths.backend import IMPOSSIBLE, Backend, Random


@dataclass(frozen=True)
class Clipped(Family):
    """`eta` itself, held at any `below` and `above`. A fit takes this as a bound on the truth, not as a density."""

    def log_density(self, be: Backend, y: Array, args: Arguments) -> Array:
        return be.xp.where(y == self.mean(args), 0.0, IMPOSSIBLE)

    def mean(self, args: Arguments) -> Array:
        return np.clip(args["eta"], args.get("below", -np.inf), args.get("above", np.inf))

    def sample(self, random: Random, args: Arguments, shape: tuple[int, ...]) -> Array:
        return self.mean(args) + 0 * random.random(shape)
