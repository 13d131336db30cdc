"""Warm up four NUTS chains, and run them until they have mixed."""

from dataclasses import dataclass, replace

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bayes.estimators.diagnostics import ess_and_r_hat, has_converged, most_draws
from mismeasure.bayes.estimators.modes import Mode
from mismeasure.bayes.estimators.nuts import STRETCH, Chain, Kernel, Stretch, turning_step
from mismeasure.bayes.estimators.whitening import Whitening
from mismeasure.bayes.likelihood.likelihood import Likelihood
from mismeasure.bayes.likelihood.posterior import log_density, threads
from mismeasure.bayes.maths.backend import NUMPY, Random
from mismeasure.bayes.thresholds import CHAINS, DIVERGENT_GOAL
from mismeasure.parallel import Progress

TARGETS = (0.8, 0.95, 0.99)
STRETCH_WORK = 2e7
MAX_WORK = 1.5e10


@dataclass(frozen=True, slots=True)
class Run:
    """`likelihood` differs from the one given in how far its group effects are centred."""

    draws: Floats
    likelihood: Likelihood
    divergent: float


def run_chains(likelihood: Likelihood, modes: list[Mode], random: Random, ess: int, progress: Progress) -> Run:
    """Divergences bring a longer warm-up and smaller steps."""
    chains = _Chains(likelihood, modes, random, progress)
    for attempt, target in enumerate(TARGETS):
        windows = (100, 200) if attempt else (40, 60) if modes else (25, 35, 60)
        for count in windows if attempt or len(chains.whitening.root) < 100 or not modes else ():
            chains.adapt(count, target)
        run = chains.sample(target, ess, hasty=target != TARGETS[-1])
        if run.divergent <= DIVERGENT_GOAL or chains.spent > MAX_WORK:
            break
    return run


class _Chains:
    def __init__(self, likelihood: Likelihood, modes: list[Mode], random: Random, progress: Progress) -> None:
        self._likelihood, self._random, self._progress = likelihood, random, progress
        self._kernel = Kernel(likelihood.density)
        self.spent, self._step, self._steps = 0.0, 1.1 / likelihood.density.size**0.25 if modes else 0.1, 30.0
        size, shared = likelihood.density.size, likelihood.density.transform.shared
        if modes:
            self._free = np.concatenate([modes[i % len(modes)].draws(random, 1) for i in range(CHAINS)])
            self._free[~np.isfinite(log_density(likelihood, self._free))] = modes[0].point
            centre, root = modes[0].point, modes[0].root
        else:
            self._free = random.normal(0, 0.3, (CHAINS, size))
            centre, root = np.zeros(size), np.eye(shared) * min(1.0, 4 / np.sqrt(likelihood.table.weights.sum()))
        self.whitening = Whitening(centre, root, np.zeros((shared, size - shared)), np.ones(size - shared))

    def adapt(self, count: int, target: float) -> None:
        """One window of warm-up, after which the shape and the centring are fitted to its later draws."""
        _, stretch = self._tune(count, target)
        free = self.whitening.restored(np, stretch.positions[:, count // 3 :])
        information = (stretch.gradients[:, count // 3 :, len(self.whitening.root) :] / self.whitening.scales) ** 2
        free = self._recentre(free.reshape(-1, free.shape[-1]), information.reshape(free.shape[0] * free.shape[1], -1))
        self._free = free.reshape(CHAINS, -1, free.shape[-1])[:, -1]
        self.whitening = self.whitening.refitted(free)
        self._step = max(self._step, 0.2)

    def sample(self, target: float, ess: int, *, hasty: bool) -> Run:
        """If `hasty`, stop as soon as divergences show that smaller steps are needed."""
        chains, _ = self._tune(40, target)
        shared, size = len(self.whitening.root), len(self.whitening.centre)
        most = most_draws(size, ess)
        positions, divergent, wanted = np.empty((CHAINS, 0, size)), 0.0, min(most, max(ess // 4, 100))
        while True:
            chains, stretch = self._advance(
                chains, wanted - positions.shape[1], turning_step(self._step), target, (positions.shape[1], wanted)
            )
            positions, divergent = (
                np.concatenate([positions, self.whitening.restored(np, stretch.positions)], axis=1),
                divergent + stretch.divergent.sum(),
            )
            sizes, r_hats = ess_and_r_hat(positions[..., :shared])
            share = divergent / (CHAINS * wanted)
            mixed = sizes.min() >= ess and has_converged(r_hats)
            if mixed or wanted >= most or self.spent > MAX_WORK or (hasty and share > 2 * DIVERGENT_GOAL):
                self._free = positions[:, -1]
                return Run(positions, self._likelihood, share)
            wanted = min(most, int(wanted * np.clip(1.05 * ess / max(sizes.min(), 1), 1.15, 2.5)))

    def _tune(self, count: int, target: float) -> tuple[list[Chain], Stretch]:
        starts = zip(self.whitening.whitened(self._free), log_density(self._likelihood, self._free), strict=True)
        chains, stretch = self._advance(
            [Chain.at(position, value, self._step) for position, value in starts], count, 0.0, target, None
        )
        self._step = float(np.median([chain.tuned_step for chain in chains]))
        return chains, stretch

    def _advance(
        self, chains: list[Chain], count: int, step: float, target: float, done: tuple[int, int] | None
    ) -> tuple[list[Chain], Stretch]:
        parts: list[list[Stretch]] = []
        left = count
        while left:
            # Stretches are short enough for Ctrl-C and the progress bar to be felt.
            length = min(left, int(np.clip(STRETCH_WORK / (self._likelihood.work * self._steps), 1, STRETCH)))
            self._progress("Sampling" if done else "Warming up", (done[0] + count - left) / done[1] if done else None)
            seeds = self._random.integers(2**32, size=(CHAINS, 4), dtype=np.uint32)
            outcomes = list(
                threads().map(
                    lambda c, s, n=length: self._kernel.run(self.whitening, c, s, n, step=step, target=target),
                    chains,
                    seeds,
                )
            )
            chains, left = [chain for chain, _ in outcomes], left - length
            parts.append([stretch for _, stretch in outcomes])
            self._steps = float(np.mean([stretch.steps for stretch in parts[-1]]))
            self.spent += CHAINS * length * self._steps * (self._likelihood.work + 2_000)
        return chains, Stretch(
            *(np.concatenate([[s[field] for s in part] for part in parts], axis=1) for field in range(4))
        )

    def _recentre(self, free: Floats, information: Floats) -> Floats:
        """Centre each group's effect as far as its data outweigh its prior, and carry the draws over."""
        density = self._likelihood.density
        transform, changed = density.transform, []
        if not transform.effects:
            return free
        values = transform.forward(NUMPY, free)[0][:, np.argsort(transform.order)]
        for effects in transform.effects:
            own = slice(effects.first, effects.first + effects.centring.size)
            stretch = effects.stretch(NUMPY, values)
            precision = (
                information[:, own].reshape(-1, *effects.centring.shape) * np.exp(2 * effects.centring * stretch)
            ).mean(axis=0)
            # Judge by a low value of the sd, since centring makes a funnel of an sd that may be near zero.
            gain = np.maximum(precision - 1, 0) * np.exp(-3 * stretch.std(axis=0))
            centring = gain / (1 + gain) * (values[:, effects.sds].min(axis=0) > 0)[:, None]
            free[:, transform.shared :][:, own] *= np.exp((centring - effects.centring) * stretch).reshape(
                len(free), -1
            )
            changed.append(effects._replace(centring=centring))
        self._likelihood = replace(
            self._likelihood,
            density=density._replace(transform=transform._replace(effects=tuple(changed))),
        )
        self._kernel = Kernel(self._likelihood.density)
        return free
