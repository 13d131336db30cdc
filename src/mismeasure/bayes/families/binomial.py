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
        trials, gammaln = args["trials"], be.special.gammaln
        ways = gammaln(trials + 1.0) - gammaln(y + 1.0) - gammaln(be.xp.maximum(trials - y, 0.0) + 1.0)
        success, failure = (log_chance(be, self.link, args["eta"], side) for side in (1.0, 0.0))
        return be.xp.where(y <= trials, ways + y * success + (trials - y) * failure, IMPOSSIBLE)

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
