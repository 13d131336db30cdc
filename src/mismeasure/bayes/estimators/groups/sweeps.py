"""Run walkers by sweeps of the moves, until their draws pass the diagnostics or prove too slow.

A chain is several walkers from one start, laid end to end, because a batch costs little more than a single point.
"""

from dataclasses import dataclass

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bayes.estimators.diagnostics import ess_and_r_hat, has_converged, most_draws, slowest
from mismeasure.bayes.estimators.groups.approximation import Approximation, GroupMode
from mismeasure.bayes.estimators.groups.audit import audit_effects
from mismeasure.bayes.estimators.groups.moves import Walkers, hop_block, move_block, move_structure, move_tie
from mismeasure.bayes.estimators.groups.proposal import Proposal
from mismeasure.bayes.estimators.interface import Declined, Estimate, Target
from mismeasure.bayes.maths.backend import Random
from mismeasure.bayes.thresholds import CHAINS, EFFECT_ESS_SHARE, MOST_SKEWNESS, MOST_SWEEPS, STAYS
from mismeasure.parallel import Progress

BATCH_WORK = 6e4
STRUCTURE_MOVES = 2
WINDOWS = (8, 16)
HOPS, HOPPING_WINDOWS = 8, (32, 64)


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
        self.approximation = Approximation.about(old.layout, centre, *old.effects(centre))

    def start_hopping(self) -> None:
        """For effects with several modes. The walkers need long to spread over them."""
        self.hops = HOPS
        for window in HOPPING_WINDOWS:
            self.warm_up(window)

    def sample(self, ess: int, most: int) -> Floats | Declined:
        """Each walker keeps at most `most` draws."""
        count, size = self.walkers.shared.shape
        coefficients = self.approximation.layout.coefficients
        draws, thinning, wanted = self.walkers.free[:, None][:, :0], 1, 2 * ess / count
        while wanted * count <= MOST_SWEEPS * ess:
            while wanted > most * thinning:
                draws, thinning = draws[:, 1::2], 2 * thinning
            more = self._draws(max(int(wanted / thinning) - draws.shape[1], 4), thinning, "Sampling")
            draws = np.concatenate([draws, more], axis=1)
            stay, done = _longest_stay(draws[..., 0]), draws.shape[1] * thinning
            # A place that holds a walker so long may also take so long to fill, so those draws are warm-up.
            chains = draws[:, min(stay, draws.shape[1] // 2) :].reshape(CHAINS, -1, draws.shape[-1])
            sizes, r_hats = ess_and_r_hat(chains[..., :size])
            effects = slowest(chains[..., size:])[1] / EFFECT_ESS_SHARE
            if effects < ess / 2 and not self.hops:
                self.start_hopping()
                return self.sample(ess, most)
            reached = max(min(sizes.min(), effects), 1)
            shortfall = max(ess / reached, STAYS * stay / draws.shape[1])
            if done * count > 2 * MOST_SWEEPS * reached:
                break
            if _skewness(chains[..., coefficients]) > MOST_SKEWNESS:
                return Declined("a coefficient is so skewed that it marks a ridge")
            if shortfall <= 1 and has_converged(r_hats):
                return chains
            wanted = done * np.clip(1.05 * shortfall, 1.15, 2)
            self._learn(draws)
        return Declined(f"an effective draw took more than {MOST_SWEEPS} sweeps")

    def _learn(self, draws: Floats) -> None:
        size = self.walkers.shared.shape[1]
        self.proposal = self.proposal.refitted(draws[..., :size].reshape(-1, size))

    def _draws(self, count: int, thinning: int, activity: str) -> Floats:
        """As [walker, draw, value]."""
        draws = []
        for i in range(count):
            self.progress(activity, i / count)
            for _ in range(thinning):
                self._sweep()
            draws.append(self.walkers.free)
        return np.stack(draws, axis=1)

    def _sweep(self) -> None:
        layout, walkers = self.approximation.layout, self.walkers
        for b, quadratic in enumerate(self.approximation.local):
            for _ in range(self.hops):
                walkers = hop_block(layout, b, walkers, self.random)
            walkers = move_block(layout, b, quadratic, walkers, self.random)
        for tie in layout.ties:
            walkers = move_tie(layout, tie, walkers, self.random)
        for _ in range(STRUCTURE_MOVES):
            shared, threshold = self.proposal.drawn(walkers.shared, self.random)
            walkers = move_structure(layout, self.approximation.overall, walkers, shared, threshold)
        self.walkers = walkers


@dataclass(frozen=True, slots=True)
class BlockedMetropolis:
    name: str = "Blocked Metropolis"

    def run(self, target: Target, progress: Progress) -> Estimate | Declined:
        """If the audit finds that an effect has another mode, it runs again with hops between them."""
        if not target.has_local_values or not target.is_small:
            return Declined("there are no group effects, or too many parameters")
        if (group_mode := target.group_mode) is None:
            return Declined("latents are sampled, a unit meets two groups, or the approximation has no single mode")
        first = self._attempt(target, group_mode, progress, hopping=False)
        if isinstance(first, Declined) or not first.problems:
            return first
        second = self._attempt(target, group_mode, progress, hopping=True)
        return first if isinstance(second, Declined) else second

    def _attempt(self, target: Target, mode: GroupMode, progress: Progress, *, hopping: bool) -> Estimate | Declined:
        try:
            draws = _sample(mode, target.random, target.ess, progress, hopping=hopping)
        except np.linalg.LinAlgError:
            return Declined("its approximation broke down")
        if isinstance(draws, Declined):
            return draws
        problems = audit_effects(target, target.likelihood, draws)
        return Estimate(draws, target.likelihood, "blocked Metropolis", problems=problems)


def _sample(group_mode: GroupMode, random: Random, ess: int, progress: Progress, *, hopping: bool) -> Floats | Declined:
    """Draws as [chain, draw, value]. With `hopping`, effects also jump between their modes."""
    mode, likelihood = group_mode.mode, group_mode.approximation.layout.likelihood
    copies = int(np.clip(min(BATCH_WORK / likelihood.work, ess / 125), 2, 8))
    starts = np.repeat(mode.point + 1.5 * (mode.draws(random, CHAINS) - mode.point), copies, axis=0)
    walkers = group_mode.approximation.walkers(starts, random)
    if not np.isfinite(walkers.log_densities).all():
        return Declined("its approximation puts mass where the posterior has none")
    proposal = Proposal.normal(mode.point, 1.1 * mode.root)
    run = _Run(group_mode.approximation, proposal, walkers, random, progress)
    for window in WINDOWS:
        run.warm_up(int(window * np.sqrt(8 / copies)))
    if hopping:
        run.start_hopping()
    return run.sample(ess, most_draws(likelihood.density.size, ess) // copies)


def _skewness(chains: Floats) -> float:
    scores = (chains - chains.mean(axis=(0, 1))) / chains.std(axis=(0, 1))
    return float(np.abs((scores**3).mean(axis=(0, 1))).max(initial=0))


def _longest_stay(paths: Floats) -> int:
    """In draws, for one value as [walker, draw]."""
    moves = np.flatnonzero(np.diff(paths.ravel(), prepend=np.nan, append=np.nan) != 0)
    return int(np.diff(moves).max()) - 1
