"""The binomial family."""

from dataclasses import dataclass

import numpy as np

from mismeasure.arrays import Array
from mismeasure.bayes.families.base import (
    TRIALS,
    Arguments,
    Count,
    Linked,
    Outcome,
    PredictorScale,
)
from mismeasure.bayes.families.bernoulli import Bernoulli
from mismeasure.bayes.families.links import log_chance
from mismeasure.bayes.maths import special
from mismeasure.bayes.maths.backend import IMPOSSIBLE, Backend, Random


@dataclass(frozen=True)
class Binomial(Linked, Count):
    """The number of successes in `trials`, each with the chance that is the inverse link of eta."""

    name = "binomial"
    parameters = {"trials": TRIALS}

    def log_density(self, be: Backend, y: Array, args: Arguments) -> Array:
        trials, failures = args["trials"], be.xp.maximum(args["trials"] - y, 0.0)
        ways = be.log_factorial(trials) - be.log_factorial(y) - be.log_factorial(failures)
        success, failure = (log_chance(be, self.link, args["eta"], side) for side in (1.0, 0.0))
        return (be.xp.where(y <= trials, ways, IMPOSSIBLE) + y * success) + failures * failure

    def mean(self, args: Arguments) -> Array:
        return args["trials"] * self._chance(args)

    def survival(self, count: Array, args: Arguments) -> Array:
        beyond = special.betainc(count + 1, np.maximum(args["trials"] - count, 1), self._chance(args))
        return beyond * (count < args["trials"])

    def sample(self, random: Random, args: Arguments, shape: tuple[int, ...]) -> Array:
        return random.binomial(np.asarray(args["trials"]).astype(np.int64), self._chance(args), shape).astype(float)

    def predictor_scale(self, outcome: Outcome) -> PredictorScale:
        return PredictorScale.of_share(outcome.mean / (outcome.stated["trials"] or 1))

    def _chance(self, args: Arguments) -> Array:
        return Bernoulli(link=self.link).mean(args)
