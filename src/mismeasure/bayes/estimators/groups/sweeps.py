"""Run walkers by sweeps of the moves, until their draws pass the diagnostics or prove too slow.

A chain is several walkers from one start, laid end to end, because a batch costs little more than a single point.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bayes.estimators.diagnostics import ess_and_r_hat, has_converged, most_draws, slowest
from mismeasure.bayes.estimators.groups.approximation import Approximation, GroupMode, plain_mode
from mismeasure.bayes.estimators.groups.audit import audit_effects
from mismeasure.bayes.estimators.groups.layout import GroupLayout
from mismeasure.bayes.estimators.groups.moves import Walkers, hop_block, move_block, move_structure, move_tie
from mismeasure.bayes.estimators.groups.proposal import Proposal
from mismeasure.bayes.estimators.interface import Declined, Estimate, Target
from mismeasure.bayes.likelihood.likelihood import Likelihood
from mismeasure.bayes.likelihood.posterior import LogPosterior, sampling_backend
from mismeasure.bayes.maths.backend import NUMPY, Random
from mismeasure.bayes.thresholds import CHAINS, EFFECT_ESS_SHARE, MOST_SKEWNESS, MOST_SWEEPS, STAYS
from mismeasure.parallel import Progress

BATCH_WORK = 6e4
STEP_ACCEPTANCE, MOST_STEPS = 0.4, 8
STEPS_ON_A_RIDGE = 3
WEAK_ANCHOR = 0.15
WINDOWS = (8, 16)
HOPS, HOPPING_WINDOWS = 8, (32, 64)


@dataclass(slots=True)
class _Run:
    """The moves use `layout`, which may be less precise than the approximation's. `step` is tuned in warm-up."""

    approximation: Approximation
    proposal: Proposal
    walkers: Walkers
    random: Random
    progress: Progress
    layout: GroupLayout
    hops: int = 0
    step: float = 1.0
    least_steps: float = 0.7

    def warm_up(self, count: int) -> None:
        self._learn(self._draws(count, 1, tuning=True)[:, count // 3 :])
        centre, old = self.proposal.warp.centre, self.approximation
        self.approximation = Approximation.about(old.layout, centre, *old.effects(centre))

    def start_hopping(self) -> None:
        """For effects with several modes. The walkers need long to spread over them."""
        self.hops = HOPS
        for window in HOPPING_WINDOWS:
            self.warm_up(window)

    def follow_ridges(self) -> None:
        """Independent proposals seldom reach the end of a ridge, and seldom leave it. Many steps do both."""
        self.least_steps = STEPS_ON_A_RIDGE
        self.warm_up(WINDOWS[-1])

    def sample(self, ess: int, most: int) -> Floats | Declined:
        """Each walker keeps at most `most` draws."""
        count, size = self.walkers.shared.shape
        coefficients, blocks = self.approximation.layout.coefficients, self.approximation.layout.blocks
        draws, thinning, wanted = self.walkers.free[:, None][:, :0], 1, 2 * ess / count
        while wanted * count <= MOST_SWEEPS * ess:
            while wanted > most * thinning:
                draws, thinning = draws[:, 1::2], 2 * thinning
            more = self._draws(max(int(wanted / thinning) - draws.shape[1], 4), thinning)
            draws = np.concatenate([draws, more], axis=1)
            stay, done = _longest_stay(draws[..., 0]), draws.shape[1] * thinning
            # A place that holds a walker so long may also take so long to fill, so those draws are warm-up.
            chains = draws[:, min(stay, draws.shape[1] // 2) :].reshape(CHAINS, -1, draws.shape[-1])
            sizes, r_hats = ess_and_r_hat(chains[..., :size])
            effects = slowest(chains[..., size:])[1] / EFFECT_ESS_SHARE if blocks else math.inf
            if effects < ess / 2 and not self.hops:
                self.start_hopping()
                return self.sample(ess, most)
            reached = max(min(sizes.min(), effects), 1)
            shortfall = max(ess / reached, STAYS * stay / draws.shape[1])
            if done * count > 2 * MOST_SWEEPS * reached:
                break
            if self.least_steps < STEPS_ON_A_RIDGE and _skewness(chains[..., coefficients]) > MOST_SKEWNESS:
                self.follow_ridges()
                return self.sample(ess, most)
            if shortfall <= 1 and has_converged(r_hats):
                return chains
            wanted = done * np.clip(1.05 * shortfall, 1.15, 2)
            self._learn(draws)
        return Declined(f"an effective draw took more than {MOST_SWEEPS} sweeps")

    def _learn(self, draws: Floats) -> None:
        size = self.walkers.shared.shape[1]
        self.proposal = self.proposal.refitted(draws[..., :size].reshape(-1, size))

    def _draws(self, count: int, thinning: int, *, tuning: bool = False) -> Floats:
        """As [walker, draw, value]."""
        draws = []
        for i in range(count):
            self.progress("Warming up" if tuning else "Sampling", i / count)
            for _ in range(thinning):
                self._sweep(tuning=tuning)
            draws.append(self.walkers.free)
        return np.stack(draws, axis=1)

    def _sweep(self, *, tuning: bool) -> None:
        layout, walkers = self.layout, self.walkers
        for b in [*range(len(layout.blocks))] * self.hops:
            walkers = hop_block(layout, b, walkers, self.random)
        for nest, quadratic in zip(layout.nests, self.approximation.local, strict=True):
            walkers = move_block(layout, nest, quadratic, walkers, self.random)
        for tie in layout.ties:
            walkers = move_tie(layout, tie, walkers, self.random)
        self.walkers = walkers
        self._move(*self.proposal.drawn(walkers.shared, self.random))
        for _ in range(self.steps):
            accepted = self._move(*self.proposal.stepped(self.walkers.shared, self.step, self.random))
            self.step = min(self.step * math.exp(0.5 * (accepted - STEP_ACCEPTANCE) * tuning), 1.0)

    @property
    def steps(self) -> int:
        """Enough to move a walker about as far as an independent draw would."""
        return min(math.ceil(self.least_steps / self.step**2), MOST_STEPS)

    def _move(self, shared: Floats, threshold: Floats) -> float:
        """The share of the walkers that accept."""
        before = self.walkers
        self.walkers = move_structure(self.layout, self.approximation.overall, before, shared, threshold)
        return float((self.walkers.shared[:, 0] != before.shared[:, 0]).mean())


@dataclass(frozen=True, slots=True)
class BlockedMetropolis:
    name: str = "Blocked Metropolis"

    def run(self, target: Target, progress: Progress) -> Estimate | Declined:
        """If the audit finds that an effect has another mode, it runs again with hops between them."""
        if not target.is_small or (not target.has_local_values and LogPosterior(target.likelihood).compiled):
            return Declined("there are too many parameters, or too many rows for a sampler without gradients")
        if (group_mode := target.group_mode or plain_mode(target.likelihood, target.modes)) is None:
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
        if not target.has_local_values and _has_weak_anchor(target.likelihood, draws):
            return Declined("a loading that fixes a sign may be near zero, where the others can all change theirs")
        problems = audit_effects(target, target.likelihood, draws)
        return Estimate(draws, target.likelihood, "blocked Metropolis", next(iter(target.modes), None), problems)


def _sample(group_mode: GroupMode, random: Random, ess: int, progress: Progress, *, hopping: bool) -> Floats | Declined:
    """Draws as [chain, draw, value]. With `hopping`, effects also jump between their modes."""
    mode, likelihood = group_mode.mode, group_mode.approximation.layout.likelihood
    # With no effects, a sweep has many steps, so a shorter run makes a walker forget its start.
    most = min(ess / 60, 16) if group_mode.approximation.layout.blocks else min(ess / 30, 32)
    copies = int(max(min(BATCH_WORK / likelihood.work, most), 2))
    starts = np.repeat(mode.point + 1.5 * (mode.draws(random, CHAINS) - mode.point), copies, axis=0)
    walkers = group_mode.approximation.walkers(starts, random)
    if not np.isfinite(walkers.log_densities).all():
        return Declined("its approximation puts mass where the posterior has none")
    proposal = Proposal.normal(mode.point, 1.1 * mode.root)
    layout = replace(group_mode.approximation.layout, backend=sampling_backend(likelihood, walkers.free[::copies]))
    run = _Run(group_mode.approximation, proposal, walkers, random, progress, layout)
    for window in WINDOWS:
        run.warm_up(int(window * np.sqrt(max(8 / copies, 1))))
    if not layout.blocks:
        run.follow_ridges()
    if hopping:
        run.start_hopping()
    return run.sample(ess, most_draws(likelihood.density.size, ess) // copies)


def _has_weak_anchor(likelihood: Likelihood, draws: Floats) -> bool:
    design, values = likelihood.design, likelihood.density.transform.forward(NUMPY, draws[:, ::4])[0]
    ends = (np.quantile(values[..., design.slots[name]], [0.01, 0.5]) for name in design.anchors.values())
    return any(low < WEAK_ANCHOR * median for low, median in ends)


def _skewness(chains: Floats) -> float:
    """The rarest draws are drawn in, since with few groups a heavy tail would pass for a skewed one."""
    chains = chains.clip(*np.quantile(chains, [0.005, 0.995], axis=(0, 1)))
    scores = (chains - chains.mean(axis=(0, 1))) / chains.std(axis=(0, 1))
    return float(np.abs((scores**3).mean(axis=(0, 1))).max(initial=0))


def _longest_stay(paths: Floats) -> int:
    """In draws, for one value as [walker, draw]."""
    moves = np.flatnonzero(np.diff(paths.ravel(), prepend=np.nan, append=np.nan) != 0)
    return int(np.diff(moves).max()) - 1
