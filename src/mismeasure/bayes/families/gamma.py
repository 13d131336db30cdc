"""The gamma family."""

from dataclasses import dataclass

import numpy as np

from mismeasure.arrays import Array
from mismeasure.bayes.families.base import (
    SHAPE,
    Arguments,
    Positive,
)
from mismeasure.bayes.families.links import safe_exp
from mismeasure.bayes.maths import special
from mismeasure.bayes.maths.backend import Backend, Random


@dataclass(frozen=True)
class Gamma(Positive):
    """log f = shape * (log(shape * r) - r) - log(Gamma(shape) * y), with r = y / exp(eta)."""

    name = "gamma"
    parameters = {"shape": SHAPE}

    def log_density(self, be: Backend, y: Array, args: Arguments) -> Array:
        shape, log_ratio = args["shape"], be.xp.log(y) - args["eta"]
        kernel = shape * (be.xp.log(shape) + log_ratio - safe_exp(be, log_ratio))
        return kernel - be.special.gammaln(shape) - be.xp.log(y)

    def log_cdf(self, be: Backend, y: Array, args: Arguments) -> Array:
        return be.log(be.special.gammainc(args["shape"], args["shape"] * safe_exp(be, be.log(y) - args["eta"])))

    def log_survival(self, be: Backend, y: Array, args: Arguments) -> Array:
        return be.log(be.special.gammaincc(args["shape"], args["shape"] * safe_exp(be, be.log(y) - args["eta"])))

    def mean(self, args: Arguments) -> Array:
        return np.exp(args["eta"])

    def quantile(self, chance: Array, args: Arguments) -> Array:
        return special.gammaincinv(args["shape"], chance) * self.mean(args) / args["shape"]

    def sample(self, random: Random, args: Arguments, shape: tuple[int, ...]) -> Array:
        return random.gamma(args["shape"], self.mean(args) / args["shape"], shape)
