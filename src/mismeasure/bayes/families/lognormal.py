"""The lognormal family."""

from dataclasses import dataclass

import numpy as np

from mismeasure.arrays import Array
from mismeasure.bayes.families.base import (
    SPREAD,
    Arguments,
    GaussianForm,
    Outcome,
    Positive,
    PredictorScale,
    Units,
)
from mismeasure.bayes.families.normal import Normal
from mismeasure.bayes.maths.backend import Backend
from mismeasure.bayes.maths.moments import moments


@dataclass(frozen=True)
class LogNormal(Positive):
    """log(y) is normal with the mean eta and the sd `sd`."""

    name = "lognormal"
    parameters = {"sd": SPREAD}

    def log_density(self, be: Backend, y: Array, args: Arguments) -> Array:
        return Normal().log_density(be, be.xp.log(y), args) - be.xp.log(y)

    def log_cdf(self, be: Backend, y: Array, args: Arguments) -> Array:
        return Normal().log_cdf(be, be.log(y), args)

    def log_survival(self, be: Backend, y: Array, args: Arguments) -> Array:
        return Normal().log_survival(be, be.log(y), args)

    def mean(self, args: Arguments) -> Array:
        return np.exp(args["eta"] + args["sd"] ** 2 / 2)

    def quantile(self, chance: Array, args: Arguments) -> Array:
        return np.exp(Normal().quantile(chance, args))

    def predictor_scale(self, outcome: Outcome) -> PredictorScale:
        return PredictorScale(*moments(np.log(outcome.values), outcome.weights), Units.OUTCOME)

    def as_gaussian(self) -> GaussianForm:
        return GaussianForm(logged=True)
