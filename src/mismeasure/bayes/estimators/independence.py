"""Independence Metropolis from a heavy-tailed proposal, evaluated in batches.

It is wrong without warning where the proposal misses a ridge. So the tails are probed along the posterior's own
ridges, the run must be long against the largest weight seen anywhere, and the chains judge themselves.
"""

from dataclasses import dataclass
from math import lgamma

import numpy as np

from mismeasure.arrays import Floats, Ints
from mismeasure.bayes.estimators.diagnostics import ess_and_r_hat
from mismeasure.bayes.estimators.interface import Declined, Estimate, Target
from mismeasure.bayes.estimators.ridges import ridge_points
from mismeasure.bayes.estimators.surrogate import verified_surrogate
from mismeasure.bayes.likelihood.posterior import LogPosterior
from mismeasure.bayes.maths.backend import NUMPY, Random
from mismeasure.bayes.thresholds import CHAINS, VISITS, r_hat_goal
from mismeasure.parallel import Progress

KEPT = 1_000
CHEAP_WORK, BUDGET_WORK = 2e7, 3e8
MANY = 12


def light_df(size: int) -> float:
    """Degrees of freedom at which a t in `size` dimensions is nearly normal."""
    return 10.0 + 4 * size


def log_t(squares: Floats, df: float, size: int) -> Floats:
    """The log density of a standard t in `size` dimensions, at some squared distances."""
    constant = lgamma((df + size) / 2) - lgamma(df / 2) - size / 2 * np.log(np.pi * df)
    return np.asarray(constant - (df + size) / 2 * np.log1p(squares / df))


@dataclass(frozen=True, slots=True)
class Component:
    """A multivariate t."""

    weight: float
    centre: Floats
    root: Floats
    df: float

    def log_density(self, points: Floats) -> Floats:
        squares = (((points - self.centre) @ np.linalg.inv(self.root).T) ** 2).sum(axis=1)
        return np.asarray(log_t(squares, self.df, len(self.centre)) - np.linalg.slogdet(self.root)[1])


@dataclass(frozen=True, slots=True)
class Proposal:
    components: tuple[Component, ...]

    @property
    def shares(self) -> Floats:
        weights = np.array([component.weight for component in self.components])
        return np.asarray(weights / weights.sum())

    def draws(self, random: Random, count: int) -> Floats:
        chosen, points = (
            random.choice(len(self.components), count, p=self.shares),
            random.standard_normal((count, len(self.components[0].centre))),
        )
        for i, part in enumerate(self.components):
            mine = np.flatnonzero(chosen == i)
            points[mine] = part.centre + points[mine] @ part.root.T / np.sqrt(
                random.chisquare(part.df, (len(mine), 1)) / part.df
            )
        return points

    def log_density(self, points: Floats) -> Floats:
        parts = (
            np.array([component.log_density(points) for component in self.components]) + np.log(self.shares)[:, None]
        )
        return np.asarray(NUMPY.log_sum_exp(parts, 0)[0])


@dataclass(frozen=True, slots=True)
class IndependenceMetropolis:
    name: str = "Independence Metropolis"

    def run(self, target: Target, progress: Progress) -> Estimate | Declined:
        if target.has_local_values or not target.is_small:
            return Declined("there are group effects, sampled latents or too many parameters")
        return _sample(target, progress)


def _sample(target: Target, progress: Progress) -> Estimate | Declined:
    """With the weight w = posterior / proposal, a move is accepted with chance w' / w."""
    density, modes, random, ess = LogPosterior(target.likelihood), target.modes, target.random, target.ess
    size, best = density.size, modes[0].log_mass
    proposal = Proposal(
        tuple(part for mode in modes for part in _pair(np.exp(mode.log_mass - best), mode.point, mode.root))
    )
    cheap = int(np.clip(CHEAP_WORK / (density.work + 20 * size), 0, 8 * max(KEPT, ess)))
    budget = int(np.clip(BUDGET_WORK / (density.work + 20 * size), 20 * ess, 2e7 / (size + 10)))
    # With many values, blocked Metropolis does better than a long run, unless the density needs compiling.
    budget = min(budget, 20 * ess) if size > MANY and not density.compiled else budget
    values = density.for_sampling(modes[0].draws(np.random.default_rng(0), 4))

    def weigh(count: int) -> tuple[Floats, Floats]:
        points = proposal.draws(random, count)
        return points, values(points) - proposal.log_density(points)

    points, log_weights = weigh(max(cheap // 2, 500))
    if _efficiency(log_weights) < 0.01:
        return Declined("the posterior is far from its normal approximation")
    probes, probe_values = ridge_points(density, modes[0])
    for _ in range(3 if size <= MANY or cheap > 1_000 else 1):
        excess = probe_values - proposal.log_density(probes) - _log_mean(log_weights)
        if _efficiency(log_weights) > 0.65 and excess.max(initial=0.0) < 3:
            break
        proposal = _adapt(proposal, points, log_weights, probes[excess > 1.5])
        points, log_weights = weigh(max(cheap // 2, 500))
    probe_weight = (probe_values - proposal.log_density(probes)).max(initial=-np.inf)

    wanted = max(cheap, ess * (2.3 / _efficiency(log_weights) - 0.9))
    method = "independence Metropolis"
    if wanted > cheap and (
        surrogate := verified_surrogate(values, modes[0], points, log_weights + proposal.log_density(points))
    ):
        values, method = surrogate, f"{method}, with a verified polynomial near the mode"
    while (
        wanted := max(wanted, VISITS * np.exp(min(max(log_weights.max(), probe_weight) - _log_mean(log_weights), 30)))
    ) <= budget:
        while len(points) < wanted:
            progress("Sampling", len(points) / wanted)
            more = weigh(int(np.clip(2e8 / density.work, 100, max(100, np.ceil((wanted - len(points)) / 100) * 100))))
            points, log_weights = np.concatenate([points, more[0]]), np.concatenate([log_weights, more[1]])
        draws = points[_chains(log_weights, random, max(KEPT, ess))]
        sizes, r_hats = ess_and_r_hat(draws)
        long_enough = len(points) >= VISITS * np.exp(log_weights.max() - _log_mean(log_weights))
        if long_enough and sizes.min() >= ess and r_hats.max() <= r_hat_goal(1):
            return Estimate(draws, target.likelihood, method, modes[0])
        wanted = len(points) * float(np.clip(1.15 * ess / max(sizes.min(), 1), 1.3, 4))
    return Declined("some importance weights were too large for a run of affordable length")


def _pair(weight: float, centre: Floats, root: Floats) -> tuple[Component, Component]:
    return Component(0.92 * weight, centre, root, light_df(len(centre))), Component(
        0.08 * weight, centre, 1.2 * root, 3.0
    )


def _log_mean(log_weights: Floats) -> float:
    return float(NUMPY.log_sum_exp(log_weights, 0)[0] - np.log(len(log_weights)))


def _efficiency(log_weights: Floats) -> float:
    return (
        float(np.exp(2 * _log_mean(log_weights) - _log_mean(2 * log_weights)))
        if np.isfinite(log_weights.max())
        else 0.0
    )


def _adapt(proposal: Proposal, points: Floats, log_weights: Floats, missed: Floats) -> Proposal:
    """Move the main pair to the weighted moments of its own draws, and add a component at each probe that it missed."""
    main, _, *rest = proposal.components
    own = np.exp(Proposal(proposal.components[:2]).log_density(points) - proposal.log_density(points))
    weights = np.exp(log_weights - log_weights.max())
    weights = np.minimum(weights, weights.mean() * np.sqrt(len(weights))) * own
    weights /= weights.sum()
    count, size = 1 / (weights @ weights), len(main.centre)
    centre = main.centre + count / (count + 2 * size) * (weights @ points - main.centre)
    if size > MANY and count < size * size and _efficiency(log_weights) > 0.1:
        # With many values and mild weights, their regression on the draws finds the shift with far less noise.
        white = np.linalg.solve(main.root, (points - main.centre).T).T
        usual = np.abs(log_weights - np.median(log_weights)) < 4
        slopes = np.linalg.lstsq(np.column_stack([white, np.ones(len(white))])[usual], log_weights[usual])[0][:-1]
        centre = main.centre + main.root @ slopes
    trust = count / (count + size * size + 10)
    covariance = (
        trust * (points - centre).T @ ((points - centre) * weights[:, None]) + (1 - trust) * main.root @ main.root.T
    )
    root = np.linalg.cholesky(covariance)
    extra = [Component(0.03 / max(1, len(missed) / 4), probe, root, 4.0) for probe in missed[:12]]
    return Proposal((*_pair(1.0, centre, root), *rest, *extra))


def _chains(log_weights: Floats, random: Random, kept: int) -> Ints:
    """The proposal at which each chain stands, thinned. Each starts from a draw by weight."""
    chance = np.exp(log_weights - log_weights.max())
    length, weights = len(log_weights) // CHAINS, log_weights.tolist()
    hurdles = (log_weights + random.exponential(size=len(weights))).tolist()
    visited = []
    for chain, current in enumerate(random.choice(len(chance), CHAINS, p=chance / chance.sum()).tolist()):
        for proposed in range(chain * length, (chain + 1) * length):
            if hurdles[proposed] > weights[current]:
                current = proposed
            visited.append(current)
    return np.reshape(visited, (CHAINS, length))[:, np.linspace(0, length - 1, min(length, kept)).astype(int)]
