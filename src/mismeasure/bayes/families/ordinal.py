"""The cumulative family, for ordered classes."""

from dataclasses import dataclass

from mismeasure.arrays import Array
from mismeasure.bayes.families.base import (
    Arguments,
    Classes,
    Predictors,
)
from mismeasure.bayes.families.links import log_chance
from mismeasure.bayes.maths.backend import Backend


@dataclass(frozen=True)
class Ordinal(Classes):
    """P(y > k) is the inverse link of eta less the argument `cut k`."""

    name = "ordinal"
    predictors = Predictors.THRESHOLDS

    def log_density(self, be: Backend, y: Array, args: Arguments) -> Array:
        xp, last = be.xp, self.classes - 1
        below = sum((xp.maximum(y - 1, 0) == k) * args[f"cut {k}"] for k in range(last))
        above = sum((xp.minimum(y, last - 1) == k) * args[f"cut {k}"] for k in range(last))
        low, high, outer = args["eta"] - below, args["eta"] - above, (y == 0) | (y == last)
        if self.link == "logit":
            # A difference of logistic functions is a product, in which only two factors depend on eta.
            between = be.log_complement(xp.where(outer, -700.0, below - above))
            return (y > 0) * be.log_sigmoid(low) + (y < last) * be.log_sigmoid(-high) + between
        # Take the difference in the nearer tail, where it loses no digits.
        side = xp.where(y == 0, 0.0, xp.where(y == last, 1.0, 1.0 * (low + high < 0)))
        larger = log_chance(be, self.link, xp.where(side > 0, low, high), side)
        smaller = log_chance(be, self.link, xp.where(side > 0, high, low), side)
        return larger + be.log_complement(xp.where(outer, -700.0, smaller - larger))
