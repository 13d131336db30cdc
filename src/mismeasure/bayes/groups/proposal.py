"""Proposals for the structural values, learnt from the walkers' own draws.

Each value is first made symmetric, since the log of an sd that may be near zero has one long tail. Most proposals
are then independent draws of a multivariate t. The rest are short steps, which follow a ridge that the t misses.
"""

from dataclasses import dataclass

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bayes.families import Random

POWERS = np.linspace(0.5, 1.5, 11)
STEPS, CHANCES = np.array([1.0, 0.7, 0.35]), np.array([0.8, 0.1, 0.1])
"""A step of 1 is an independent draw."""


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
    """`centre` and `root` place the t among the warped values."""

    warp: Warp
    centre: Floats
    root: Floats

    @staticmethod
    def normal(centre: Floats, root: Floats) -> "Proposal":
        scale = np.linalg.norm(root, axis=1)
        return Proposal(Warp(centre, scale, np.ones(len(centre))), 0 * centre, root / scale[:, None])

    def refitted(self, draws: Floats) -> "Proposal":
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
        return Proposal(warp, warped.mean(axis=0), sds[:, None] * np.linalg.cholesky(correlation))

    def drawn(self, values: Floats, random: Random) -> tuple[Floats, Floats]:
        """A step from each row, and the gain in log density that it needs to be accepted.

        The steps are reversible under the t (Grumitt, Karamanis and Seljak, 2024).
        """
        count, size = values.shape
        df, steps = 6.0 + 2 * size, random.choice(STEPS, (count, 1), p=CHANCES)
        warped, slopes = self.warp.applied(values)
        white = np.linalg.solve(self.root, (warped - self.centre).T).T
        before = df + (white**2).sum(axis=1)
        spread = np.sqrt(before / random.chisquare(df + size, count))[:, None]
        white = np.sqrt(1 - steps**2) * white + steps * spread * random.standard_normal(values.shape)
        proposed = self.warp.undone(self.centre + white @ self.root.T)
        ratio = (df + size) / 2 * np.log(before / (df + (white**2).sum(axis=1)))
        ratio += (self.warp.applied(proposed)[1] - slopes).sum(axis=1)
        return proposed, ratio - random.standard_exponential(count)
