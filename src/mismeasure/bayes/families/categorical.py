"""The multinomial logit family, for classes with no order."""

from dataclasses import dataclass

from mismeasure.arrays import Array
from mismeasure.bayes.families.base import (
    Arguments,
    Classes,
    Predictors,
)
from mismeasure.bayes.families.links import LINEAR, LINEAR_RANGE
from mismeasure.bayes.maths.backend import Backend


@dataclass(frozen=True)
class Categorical(Classes):
    """P(y = k) is proportional to exp(`eta k`)."""

    name = "categorical"
    predictors = Predictors.BY_CLASS

    def log_density(self, be: Backend, y: Array, args: Arguments) -> Array:
        logits = be.xp.broadcast_arrays(*(args[f"eta {k}"] for k in range(self.classes)))
        own = sum((y == k) * logit for k, logit in enumerate(logits))
        if self.link == LINEAR:
            return be.log((1 + 2 * (own - sum(logits) / self.classes) / LINEAR_RANGE) / self.classes)
        return own - be.log_sum_exp(be.xp.stack(logits), 0)[0]
