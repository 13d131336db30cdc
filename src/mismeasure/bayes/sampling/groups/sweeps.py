"""Run walkers by sweeps of the moves, until their draws pass the diagnostics or prove too slow.

A chain is several walkers from one start, laid end to end, because a batch costs little more than a single point.
"""

from dataclasses import dataclass

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bayes.maths.families import Random
from mismeasure.bayes.sampling.diagnostics import CHAINS, ess_and_r_hat, most_draws, settled, slowest
from mismeasure.bayes.sampling.groups.approximation import Approximation, Bulk
from mismeasure.bayes.sampling.groups.moves import Walkers, block_hopped, block_moved, structure_moved, tie_moved
from mismeasure.bayes.sampling.groups.proposal import Proposal
from mismeasure.parallel import Progress

BATCH_WORK = 6e4
STRUCTURE_MOVES = 2
WINDOWS = (8, 16)
HOPS, HOPPING_WINDOWS = 8, (32, 64)
SLOWEST = 25
"""With more draws than this for each effective one, NUTS is both faster and safer."""
SKEWED = 1.0
"""A coefficient or rate more skewed than this marks a ridge, on which the effects may be far from normal."""
STAYS = 6
"""A walker runs at least this many times as long as any has stayed in one place."""
EFFECT_SHARE = 0.2
"""The slowest effects must reach this share of the ESS."""


@dataclass(slots=True)
class _Run:
    approximation: Approximation
    proposal: Proposal
    walkers: Walkers
    random: Random
    progress: Progress
    hops: int = 0

    def warm_up(self, count: int) -> None:
        self._learn(self._draws(count, 1, "Warming up")[:, count // 3 :])
        centre, old = self.proposal.warp.centre, self.approximation
        self.approximation = Approximation.about(old.design, centre, *old.effects(centre))

    def start_hopping(self) -> None:
        """For effects with several modes. The walkers need long to spread over them."""
        self.hops = HOPS
        for window in HOPPING_WINDOWS:
            self.warm_up(window)

    def sample(self, ess: int, most: int) -> Floats | None:
        """Each walker keeps at most `most` draws."""
        count, size = self.walkers.shared.shape
        coefficients = self.approximation.design.coefficients
        draws, thinning, wanted = self.walkers.free[:, None][:, :0], 1, 2 * ess / count
        while wanted * count <= SLOWEST * ess:
            while wanted > most * thinning:
                draws, thinning = draws[:, 1::2], 2 * thinning
            more = self._draws(max(int(wanted / thinning) - draws.shape[1], 4), thinning, "Sampling")
            draws = np.concatenate([draws, more], axis=1)
            stay, done = _longest_stay(draws[..., 0]), draws.shape[1] * thinning
            # A place that holds a walker so long may also take so long to fill, so those draws are warm-up.
            chains = draws[:, min(stay, draws.shape[1] // 2) :].reshape(CHAINS, -1, draws.shape[-1])
            sizes, r_hats = ess_and_r_hat(chains[..., :size])
            effects = slowest(chains[..., size:])[1] / EFFECT_SHARE
            if effects < ess / 2 and not self.hops:
                self.start_hopping()
                return self.sample(ess, most)
            reached = max(min(sizes.min(), effects), 1)
            shortfall = max(ess / reached, STAYS * stay / draws.shape[1])
            if done * count > 2 * SLOWEST * reached or _skewness(chains[..., coefficients]) > SKEWED:
                break
            if shortfall <= 1 and settled(r_hats):
                return chains
            wanted = done * np.clip(1.05 * shortfall, 1.15, 2)
            self._learn(draws)
        return None

    def _learn(self, draws: Floats) -> None:
        size = self.walkers.shared.shape[1]
        self.proposal = self.proposal.refitted(draws[..., :size].reshape(-1, size))

    def _draws(self, count: int, thinning: int, activity: str) -> Floats:
        """As [walker, draw, value]."""
        found = []
        for i in range(count):
            self.progress(activity, i / count)
            for _ in range(thinning):
                self._sweep()
            found.append(self.walkers.free)
        return np.stack(found, axis=1)

    def _sweep(self) -> None:
        design, walkers = self.approximation.design, self.walkers
        for b, quadratic in enumerate(self.approximation.local):
            for _ in range(self.hops):
                walkers = block_hopped(design, b, walkers, self.random)
            walkers = block_moved(design, b, quadratic, walkers, self.random)
        for tie in design.ties:
            walkers = tie_moved(design, tie, walkers, self.random)
        for _ in range(STRUCTURE_MOVES):
            shared, hurdle = self.proposal.drawn(walkers.shared, self.random)
            walkers = structure_moved(design, self.approximation.overall, walkers, shared, hurdle)
        self.walkers = walkers


def swept_draws(bulk: Bulk, random: Random, ess: int, progress: Progress, *, hopping: bool) -> Floats | None:
    """Draws as [chain, draw, value], or None when in doubt. With `hopping`, effects also jump between their modes."""
    mode, planned = bulk.mode, bulk.approximation.design.planned
    copies = int(np.clip(min(BATCH_WORK / planned.work, ess / 125), 2, 8))
    starts = np.repeat(mode.point + 1.5 * (mode.draws(random, CHAINS) - mode.point), copies, axis=0)
    walkers = bulk.approximation.walkers(starts, random)
    if not np.isfinite(walkers.heights).all():
        return None
    proposal = Proposal.normal(mode.point, 1.1 * mode.root)
    run = _Run(bulk.approximation, proposal, walkers, random, progress)
    for window in WINDOWS:
        run.warm_up(int(window * np.sqrt(8 / copies)))
    if hopping:
        run.start_hopping()
    return run.sample(ess, most_draws(planned.likelihood.size, ess) // copies)


def _skewness(chains: Floats) -> float:
    scores = (chains - chains.mean(axis=(0, 1))) / chains.std(axis=(0, 1))
    return float(np.abs((scores**3).mean(axis=(0, 1))).max(initial=0))


def _longest_stay(paths: Floats) -> int:
    """In draws, for one value as [walker, draw]."""
    moves = np.flatnonzero(np.diff(paths.ravel(), prepend=np.nan, append=np.nan) != 0)
    return int(np.diff(moves).max()) - 1
