"""Proposals for the structural values, learnt from the walkers' own draws.

Each value is first made symmetric, since the log of an sd that may be near zero has one long tail. In that tail
other values often spread out too, a few at a time, so half of the proposals come from very heavy tails.
"""

from dataclasses import dataclass

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bayes.estimators.independence import light_df, log_t
from mismeasure.bayes.maths.backend import Random

POWERS = np.linspace(0.5, 1.5, 11)
SHARES = np.array([0.5, 0.2, 0.3])
"""Of a nearly normal t, a heavy one, and one that is heavy along each axis by itself."""
HEAVY, STEPPING_DF = 2.5, 6.0
STEP_SHARES = (1.0, 0.8, 0.5, 0.2)
"""A walker far out on a ridge moves only by the short steps."""


@dataclass(frozen=True, slots=True)
class Warp:
    """The transform of Yeo and Johnson (2000), of standardised values."""

    centre: Floats
    scale: Floats
    power: Floats

    def applied(self, values: Floats) -> tuple[Floats, Floats]:
        """The warped values, and the log slope at each, less a constant."""
        standard = (values - self.centre) / self.scale
        power, logs = np.where(standard > 0, self.power, 2 - self.power), np.log1p(np.abs(standard))
        return np.sign(standard) * np.expm1(power * logs) / power, (power - 1) * logs

    def undone(self, warped: Floats) -> Floats:
        power = np.where(warped > 0, self.power, 2 - self.power)
        standard = np.sign(warped) * np.expm1(np.log1p(power * np.abs(warped)) / power)
        return np.asarray(self.centre + self.scale * standard)


@dataclass(frozen=True, slots=True)
class Proposal:
    """`centre` and `root` place the mixture among the warped values."""

    warp: Warp
    centre: Floats
    root: Floats

    @staticmethod
    def normal(centre: Floats, root: Floats) -> Proposal:
        scale = np.linalg.norm(root, axis=1)
        return Proposal(
            Warp(centre, scale, np.ones(len(centre))),
            0 * centre,
            _symmetric_root(root @ root.T / np.outer(scale, scale)),
        )

    def refitted(self, draws: Floats) -> Proposal:
        """It leans on the present shape as far as the draws are too few to improve on it."""
        count, size = draws.shape
        centre, scale = np.median(draws, axis=0), draws.std(axis=0) + 1e-3 * self.warp.scale
        warped, slopes = Warp(centre, scale, POWERS[:, None, None]).applied(draws)
        fits = slopes.mean(axis=1) - np.log(warped.std(axis=1) + 1e-3) - 30 / count * (POWERS[:, None] - 1) ** 2
        warp = Warp(centre, scale, POWERS[fits.argmax(axis=0)])
        warped = warp.applied(draws)[0]
        sds, before = warped.std(axis=0) + 1e-3, self.root / np.linalg.norm(self.root, axis=1)[:, None]
        standard, trust = (warped - warped.mean(axis=0)) / sds, count / (count + 3 * size * size + 20)
        correlation = trust * standard.T @ standard / count + (1 - trust) * before @ before.T
        return Proposal(warp, warped.mean(axis=0), sds[:, None] * _symmetric_root(correlation))

    def drawn(self, values: Floats, random: Random) -> tuple[Floats, Floats]:
        """An independent draw for each row, and the gain in log density that it needs to be accepted."""
        count, size = values.shape
        kinds = random.choice(len(SHARES), (count, 1), p=SHARES)
        dfs = np.where(kinds == 0, light_df(size), HEAVY)
        squares = random.chisquare(dfs, values.shape) / dfs
        white = random.standard_normal(values.shape) / np.sqrt(np.where(kinds == 2, squares, squares[:, :1]))
        proposed = self.warp.undone(self.centre + white @ self.root.T)
        new, old = self._log_density(np.vstack([proposed, values])).reshape(2, -1)
        return proposed, new - old - random.standard_exponential(count)

    def stepped(self, values: Floats, step: float, random: Random) -> tuple[Floats, Floats]:
        """The same for a move of about `step`, from 0 to 1, that would leave a t distribution unchanged.

        Given the t's own scale, it is the autoregression sqrt(1 - step**2) x + step e (Cotter et al., 2013). So unlike
        a random walk, it need not shrink with the number of values, but only with how far from normal they are.
        """
        (count, size), df = values.shape, STEPPING_DF
        warped, slopes = self.warp.applied(values)
        old = np.linalg.solve(self.root, (warped - self.centre).T).T
        squares = (old**2).sum(axis=1, keepdims=True)
        steps = step * random.choice(STEP_SHARES, (count, 1))
        scales = np.sqrt((df + squares) / random.chisquare(df + size, (count, 1)))
        new = np.sqrt(1 - steps**2) * old + steps * scales * random.standard_normal(values.shape)
        proposed = self.warp.undone(self.centre + new @ self.root.T)
        gain = log_t((new**2).sum(axis=1), df, size) - log_t(squares[:, 0], df, size)
        gain += (self.warp.applied(proposed)[1] - slopes).sum(axis=1)
        return proposed, gain - random.standard_exponential(count)

    def _log_density(self, values: Floats) -> Floats:
        warped, slopes = self.warp.applied(values)
        squares, size = np.linalg.solve(self.root, (warped - self.centre).T) ** 2, len(self.centre)
        whole = squares.sum(axis=0)
        parts = [log_t(whole, light_df(size), size), log_t(whole, HEAVY, size), log_t(squares, HEAVY, 1).sum(axis=0)]
        return np.asarray(np.logaddexp.reduce(np.log(SHARES)[:, None] + parts) + slopes.sum(axis=1))


def _symmetric_root(correlation: Floats) -> Floats:
    """The root whose axes lie nearest the values' own."""
    sizes, axes = np.linalg.eigh(correlation)
    return np.asarray(axes * np.sqrt(sizes) @ axes.T)
