"""An item that can be guessed."""

from dataclasses import dataclass

from mismeasure.arrays import Array
from mismeasure.bayes.families.base import Arguments
from mismeasure.bayes.families.bernoulli import Bernoulli
from mismeasure.bayes.families.links import log_chance
from mismeasure.bayes.maths.backend import Backend


@dataclass(frozen=True)
class Guessing(Bernoulli):
    """P(y = 0) is 1 - `guessing` times that of a Bernoulli (Birnbaum, 1968)."""

    name = ""

    def log_density(self, be: Backend, y: Array, args: Arguments) -> Array:
        wrong = be.xp.log1p(-args["guessing"]) + log_chance(be, self.link, args["eta"], 0.0)
        return be.xp.where(y > 0, be.log_complement(wrong), wrong)
