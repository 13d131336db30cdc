"""A reading that is rounded."""

from dataclasses import dataclass

import numpy as np

from mismeasure.arrays import Array
from mismeasure.bayes.families.base import Arguments
from mismeasure.bayes.families.clipped import Clipped


@dataclass(frozen=True)
class Rounding(Clipped):
    """The multiple of `to` that is nearest to `eta`."""

    def mean(self, args: Arguments) -> Array:
        return np.round(np.round(args["eta"] / args["to"]) * args["to"], 12) + 0.0
