"""The normal family."""

import math
from dataclasses import dataclass

from mismeasure.arrays import Array
from mismeasure.bayes.families.base import (
    SPREAD,
    Arguments,
    Continuous,
    GaussianForm,
)
from mismeasure.bayes.maths import special
from mismeasure.bayes.maths.backend import Backend, Random

HALF_LOG_TAU = 0.5 * math.log(math.tau)


@dataclass(frozen=True)
class Normal(Continuous):
    """log f = -z**2 / 2 - log(sd) - log(2 pi) / 2, with z = (y - eta) / sd."""

    name = "normal"
    parameters = {"sd": SPREAD}

    def log_density(self, be: Backend, y: Array, args: Arguments) -> Array:
        return -0.5 * ((y - args["eta"]) / args["sd"]) ** 2 - (be.xp.log(args["sd"]) + HALF_LOG_TAU)

    def log_cdf(self, be: Backend, y: Array, args: Arguments) -> Array:
        return be.special.log_ndtr((y - args["eta"]) / args["sd"])

    def log_survival(self, be: Backend, y: Array, args: Arguments) -> Array:
        return be.special.log_ndtr((args["eta"] - y) / args["sd"])

    def mean(self, args: Arguments) -> Array:
        return args["eta"]

    def quantile(self, chance: Array, args: Arguments) -> Array:
        return args["eta"] + args["sd"] * special.ndtri(chance)

    def sample(self, random: Random, args: Arguments, shape: tuple[int, ...]) -> Array:
        return args["eta"] + args["sd"] * random.standard_normal(shape)

    def as_gaussian(self) -> GaussianForm:
        return GaussianForm(logged=False)
