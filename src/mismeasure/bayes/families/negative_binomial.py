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
        shape, gammaln = args["shape"], be.special.gammaln
        log_odds = args["eta"] - be.xp.log(shape)
        ways = gammaln(y + shape) - gammaln(shape) - gammaln(y + 1.0)
        return ways + y * be.log_sigmoid(log_odds) + shape * be.log_sigmoid(-log_odds)

    def survival(self, count: Array, args: Arguments) -> Array:
        return special.betainc(count + 1, args["shape"], special.expit(args["eta"] - np.log(args["shape"])))

    def sample(self, random: Random, args: Arguments, shape: tuple[int, ...]) -> Array:
        return random.poisson(np.minimum(Gamma().sample(random, args, shape), LARGEST_MEAN), shape).astype(float)
