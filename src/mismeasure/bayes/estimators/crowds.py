"""Gibbs sampling for many raters, whose confusion matrices share a Dirichlet prior that is sampled too.

Each sweep draws every item's class from one sparse product, the prior with the matrices summed out (by the table counts
of Teh, Jordan, Beal and Blei, 2006), and then the matrices and the shares, which are conjugate.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from mismeasure.arrays import Floats, Ints
from mismeasure.bayes.estimators.diagnostics import ess_and_r_hat
from mismeasure.bayes.likelihood.posterior import threads
from mismeasure.bayes.maths.backend import Random
from mismeasure.parallel import Progress

CHAINS, CLIMBS, WARM_UP, BLOCK = 2, 12, 60, 100
ESS, FEWEST_THREADED, SHUFFLES = 300, 20_000, 50
MOST_SWEEPS, MOST_WORK = 30_000, 5e9
"""For each chain. Its work is its sweeps times the ratings."""


@dataclass(frozen=True)
class Crowd:
    """For each rating, its item, rater and class. `gold` has each item's known class, or -1."""

    items: Ints
    raters: Ints
    ratings: Ints
    gold: Ints
    classes: int

    @cached_property
    def size(self) -> int:
        return int(self.raters.max()) + 1

    @cached_property
    def cells(self) -> Ints:
        return self.raters * self.classes + self.ratings

    @cached_property
    def _incidence(self) -> Any:
        from scipy.sparse import csr_array

        shape = len(self.gold), self.size * self.classes
        return csr_array((np.ones(len(self.items), np.float32), (self.items, self.cells)), shape)

    def chances(self, shares: Floats, confusion: Floats, *, blind: bool = False) -> tuple[Floats, float]:
        """Each item's class probabilities as [class, item], and the log likelihood. If `blind`, gold is not used."""
        logs = np.log(confusion.clip(1e-30)).transpose(0, 2, 1).reshape(-1, self.classes).astype(np.float32)
        logs = np.add((self._incidence @ logs).T, np.log(shares.clip(1e-30), dtype=np.float32)[:, None], order="C")
        if not blind and len(known := np.flatnonzero(self.gold >= 0)):
            logs[:, known] = np.where(np.arange(self.classes)[:, None] == self.gold[known], logs[:, known], -np.inf)
        tops = logs.max(axis=0)
        odds = np.exp(logs - tops)
        totals = odds.sum(axis=0)
        return odds / totals, float((tops + np.log(totals)).sum(dtype=float))

    def counts(self, classes: Floats) -> Floats:
        """From weights as [class, item] to [rater, true, reported]."""
        sums = self._incidence.T @ np.ascontiguousarray(classes.T, np.float32)
        return np.asarray(sums.reshape(self.size, self.classes, self.classes).transpose(0, 2, 1), float)

    @property
    def leaning(self) -> Floats:
        """The prior mean of the Dirichlet's parameters."""
        return 1 + (self.classes - 1) * np.eye(self.classes)


@dataclass(frozen=True, slots=True)
class CrowdPosterior:
    """`shares` are draws as [chain, draw, class]. `chances` and `confusion` are means.

    `agreement` is a standard score for how much more an item's ratings are right together than the model allows.
    `sorting` is one for how much the raters differ in the classes that they were given.
    """

    shares: Floats
    chances: Floats
    confusion: Floats
    agreement: float
    sorting: float


def sample_crowd(crowd: Crowd, seed: int, progress: Progress) -> CrowdPosterior:
    start = _start(crowd)
    chains = [_Chain(crowd, start, random) for random in np.random.default_rng(seed).spawn(CHAINS)]
    run = threads().map if len(crowd.items) >= FEWEST_THREADED else map
    list(run(lambda chain: chain.run(WARM_UP, keep=False), chains))
    block, most = 2 * BLOCK, min(MOST_SWEEPS, MOST_WORK / len(crowd.items))
    while True:
        list(run(_Chain.run, chains, [block] * CHAINS))
        shares = np.array([chain.shares for chain in chains])
        (sizes, r_hats), done = ess_and_r_hat(shares), shares.shape[1]
        progress("Sampling", min(sizes.min() / ESS, 1.0))
        if (sizes.min() >= ESS and r_hats.max() < 1.02) or done >= most:
            break
        block = int(np.clip(done * (ESS / max(sizes.min(), 1) - 1), BLOCK, done))
    chances, confusion = (sum(getattr(each, key) for each in chains) / (CHAINS * done) for key in ("chances", "means"))
    agreement = float(np.mean([chain.agreements for chain in chains]))
    sorting = float(np.mean(list(run(_Chain.sorting, chains))))
    chances = np.asarray(chances / np.sum(chances, axis=0))
    return CrowdPosterior(shares, chances, np.asarray(confusion), agreement, sorting)


def _start(crowd: Crowd) -> Floats:
    """Class probabilities by EM, from the votes or, if that fits better, from what the gold items say of each rater."""
    tally = np.bincount(crowd.ratings * len(crowd.gold) + crowd.items, minlength=crowd.classes * len(crowd.gold))
    votes = tally.reshape(crowd.classes, -1)
    known = 1.0 * (np.arange(crowd.classes)[:, None] == crowd.gold)
    found: list[tuple[float, Floats]] = []
    for chances in (votes / votes.sum(axis=0).clip(1), *[known] * bool(known.any())):
        for _ in range(CLIMBS):
            counts, sizes = crowd.counts(chances), chances.sum(axis=1) + 1
            pooled = counts.sum(axis=0) + crowd.leaning
            counts += crowd.classes * pooled / pooled.sum(axis=1, keepdims=True)
            chances, fit = crowd.chances(sizes / sizes.sum(), counts / counts.sum(axis=2, keepdims=True))
        found.append((fit, chances))
    return max(found, key=lambda pair: pair[0])[1]


class _Chain:
    def __init__(self, crowd: Crowd, start: Floats, random: Random) -> None:
        self._crowd, self._random, self._now, self._prior = crowd, random, start, crowd.leaning
        self._classes = np.asarray(start.argmax(axis=0))
        self.shares, self.agreements = list[Floats](), list[float]()
        self.chances, self.means = np.zeros(start.shape), np.zeros((crowd.size, crowd.classes, crowd.classes))

    def run(self, sweeps: int, *, keep: bool = True) -> None:
        crowd, random, size = self._crowd, self._random, self._crowd.classes
        for sweep in range(sweeps):
            left, classes = random.random(len(crowd.gold), np.float32), np.zeros(len(crowd.gold), np.int64)
            for chance in self._now[:-1]:
                left -= chance
                classes += left >= 0
            self._classes, cells = classes, crowd.cells * size + classes[crowd.items]
            counts = np.bincount(cells, minlength=self.means.size).reshape(self.means.shape).transpose(0, 2, 1)
            for _ in range(1 if keep else 3):
                self._draw_prior(counts)
            weights, shares = counts + self._prior, random.dirichlet(np.bincount(classes, minlength=size) + 1.0)
            gammas = random.standard_gamma(weights).clip(1e-300)
            confusion = gammas / gammas.sum(axis=2, keepdims=True)
            self._now = crowd.chances(shares, confusion)[0]
            if keep:
                self.shares.append(shares)
                self.chances += self._now
                self.means += weights / weights.sum(axis=2, keepdims=True)
                self.agreements += [_agreement(crowd, classes, confusion)] if sweep % BLOCK == 0 else []

    def sorting(self) -> float:
        """The chi-square of raters against the last draw's classes, among those with the items shuffled."""
        crowd, size = self._crowd, self._crowd.classes

        def chi_square(classes: Ints) -> float:
            cells = crowd.raters * size + classes[crowd.items]
            counts = np.bincount(cells, minlength=crowd.size * size).reshape(-1, size)
            expected = np.outer(counts.sum(axis=1), np.bincount(classes, minlength=size) / len(classes))
            return float(((counts - expected) ** 2 / (expected + 1)).sum())

        shuffled = [chi_square(self._random.permutation(self._classes)) for _ in range(SHUFFLES)]
        return float((chi_square(self._classes) - np.mean(shuffled)) / max(float(np.std(shuffled)), 1e-6))

    def _draw_prior(self, counts: Ints) -> None:
        """Each of its parameters has a gamma prior, with the rate 1."""
        random, prior, most = self._random, self._prior, int(counts.max()) + 1
        places = np.arange(prior.size).reshape(prior.shape) * most + counts
        tally = np.bincount(places.ravel("K"), minlength=prior.size * most).reshape(*prior.shape, most)
        beyond = len(counts) - np.cumsum(tally, axis=2)
        tables = random.binomial(beyond, prior[..., None] / (prior[..., None] + np.arange(most))).sum(axis=2)
        totals = counts.sum(axis=2)
        fractions = np.where(totals > 0, random.beta(prior.sum(axis=1), totals.clip(1)), 1.0).clip(1e-300)
        rates = 1 - np.log(fractions).sum(axis=0)
        self._prior = random.standard_gamma(self._crowd.leaning + tables).clip(1e-10) / rates[:, None]


def _agreement(crowd: Crowd, classes: Ints, confusion: Floats) -> float:
    """At one posterior draw, the ratings of a right model are right independently (Johnson, 2007)."""
    true = classes[crowd.items]
    chances = confusion[crowd.raters, true, true]

    def over_pairs(values: Floats) -> float:
        return float((np.bincount(crowd.items, values) ** 2).sum() - values @ values)

    return over_pairs((crowd.ratings == true) - chances) / math.sqrt(max(2 * over_pairs(chances * (1 - chances)), 1.0))
