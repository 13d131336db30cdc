"""The Weibull family, with proportional hazards."""

from dataclasses import dataclass

import numpy as np

from mismeasure.arrays import Array, Floats
from mismeasure.bayes.families.base import (
    Arguments,
    Outcome,
    ParameterSpec,
    Positive,
    PredictorScale,
    Units,
)
from mismeasure.bayes.families.links import log_chance, safe_exp
from mismeasure.bayes.maths import special
from mismeasure.bayes.maths.backend import Backend
from mismeasure.bayes.maths.moments import moments
from mismeasure.bayes.maths.priors import Prior


@dataclass(frozen=True)
class Weibull(Positive):
    """The hazard is shape * y**(shape - 1) * exp(eta), so that a slope is a log hazard ratio."""

    name = "weibull"
    parameters = {"shape": ParameterSpec(Prior("lognormal", (0.0, 1.5)), 1.2)}

    def log_density(self, be: Backend, y: Array, args: Arguments) -> Array:
        log_hazard = be.xp.log(args["shape"]) + (args["shape"] - 1) * be.xp.log(y) + args["eta"]
        return log_hazard + self.log_survival(be, y, args)

    def log_survival(self, be: Backend, y: Array, args: Arguments) -> Array:
        """log P(Y > y) = -y**shape * exp(eta)."""
        return -safe_exp(be, args["shape"] * be.log(y) + args["eta"])

    def log_cdf(self, be: Backend, y: Array, args: Arguments) -> Array:
        return log_chance(be, "cloglog", args["shape"] * be.log(y) + args["eta"], 1.0)

    def mean(self, args: Arguments) -> Array:
        return np.exp(special.gammaln(1 + 1 / args["shape"]) - args["eta"] / args["shape"])

    def quantile(self, chance: Array, args: Arguments) -> Array:
        return np.exp((np.log(-np.log1p(-chance)) - args["eta"]) / args["shape"])

    def predictor_scale(self, outcome: Outcome) -> PredictorScale:
        """eta + shape * log(y) is the log of the cumulative hazard, which is near zero at a typical y in any units."""
        return PredictorScale(
            0.0, units=Units.LOG, coupling={"shape": moments(np.log(outcome.values), outcome.weights)[0]}
        )

    def linked(self, y: Floats) -> None:
        return None
