"""A hurdle in front of a count or a positive family."""

from dataclasses import dataclass

import numpy as np

from mismeasure.arrays import Array, Bools, Floats
from mismeasure.bayes.families.base import (
    Arguments,
    Count,
    Family,
    Positive,
    Support,
)
from mismeasure.bayes.families.links import log_chance
from mismeasure.bayes.maths import special
from mismeasure.bayes.maths.backend import NUMPY, Backend, Random


@dataclass(frozen=True)
class Hurdle(Family):
    """Zero, unless a hurdle with the log odds `crossing` is crossed; then `inner`, given that it is above zero."""

    inner: Count | Positive
    support = Support.ZERO_OR_POSITIVE

    @property
    def discrete(self) -> bool:
        return self.inner.discrete

    @property
    def cost(self) -> float:
        return 6.0 if self.inner.discrete else 3.0

    def allows(self, y: Floats) -> Bools:
        return np.asarray((y == 0) | self.inner.allows(y))

    def log_density(self, be: Backend, y: Array, args: Arguments) -> Array:
        positive = self.inner.log_density(be, be.xp.where(y > 0, y, 1.0), args) - self._log_nonzero(be, args)
        return log_chance(be, "logit", args["crossing"], 1.0 * (y > 0)) + be.xp.where(y > 0, positive, 0.0)

    def mean(self, args: Arguments) -> Array:
        return special.expit(args["crossing"]) * self.inner.mean(args) / np.exp(self._log_nonzero(NUMPY, args))

    def survival(self, count: Array, args: Arguments) -> Array:
        assert isinstance(self.inner, Count)
        return special.expit(args["crossing"]) * self.inner.survival(count, args) / self.inner.survival(0, args)

    def quantile(self, chance: Array, args: Arguments) -> Array:
        beyond = (1 - chance) / special.expit(args["crossing"])
        if not isinstance(self.inner, Count):
            return np.where(beyond < 1, self.inner.quantile(np.clip(1 - beyond, 1e-300, 1), args), 0.0)
        target = beyond * self.inner.survival(0, args)
        low, high = np.zeros_like(target), np.ones_like(target)
        while (short := self.inner.survival(high, args) > target).any() and high.max() < 1e15:
            low, high = np.where(short, high, low), np.where(short, 2 * high, high)
        while (high - low).max() > 1:
            middle = np.ceil((low + high) / 2)
            short = self.inner.survival(middle, args) > target
            low, high = np.where(short, middle, low), np.where(short, high, middle)
        return np.where(beyond < 1, high, 0.0)

    def sample(self, random: Random, args: Arguments, shape: tuple[int, ...]) -> Array:
        return self.quantile(random.random(shape), args)

    def _log_nonzero(self, be: Backend, args: Arguments) -> Array:
        return self.inner.log_nonzero(be, args) if isinstance(self.inner, Count) else 0.0
