"""The negative binomial family, for overdispersed counts."""

from dataclasses import dataclass

import numpy as np

from mismeasure.arrays import Array
from mismeasure.bayes.families.base import (
    SHAPE,
    Arguments,
    Count,
)
from mismeasure.bayes.families.gamma import Gamma
from mismeasure.bayes.families.poisson import LARGEST_MEAN
from mismeasure.bayes.maths import special
from mismeasure.bayes.maths.backend import Backend, Random


@dataclass(frozen=True)
class NegativeBinomial(Count):
    """A Poisson count whose mean is gamma. With the mean m = exp(eta), its variance is m + m**2 / shape."""

    name = "negative_binomial"
    parameters = {"shape": SHAPE}

    def log_density(self, be: Backend, y: Array, args: Arguments) -> Array:
        shape = args["shape"]
        log_odds = args["eta"] - be.xp.log(shape)
        return _log_ways(be, y, shape) + y * log_odds + (y + shape) * be.log_sigmoid(-log_odds)

    def survival(self, count: Array, args: Arguments) -> Array:
        return special.betainc(count + 1, args["shape"], special.expit(args["eta"] - np.log(args["shape"])))

    def sample(self, random: Random, args: Arguments, shape: tuple[int, ...]) -> Array:
        return random.poisson(np.minimum(Gamma().sample(random, args, shape), LARGEST_MEAN), shape).astype(float)


def _log_ways(be: Backend, y: Array, shape: Array) -> Array:
    """Where rows share a shape and outnumber their counts, it is computed once for each count."""
    shared = isinstance(y, np.ndarray) and y.ndim == 1 and np.shape(shape)[-1:] == (1,)
    tabled = shared and 0 <= y.min(initial=0) <= y.max(initial=0) < len(y) / 2 and (y % 1 == 0).all()
    counts = np.arange(y.max() + 1) if tabled else y
    ways = be.special.gammaln(counts + shape) - be.special.gammaln(shape) - be.special.gammaln(counts + 1.0)
    return be.take(ways, y.astype(int)) if tabled else ways
