"""Probabilistic bias analysis: some parameters keep their priors, and the rest are fitted given each draw of them.

The target is p(held) p(rest | held, data), which is no posterior. Each draw of the held parameters gets a chain of its
own, from Laplace's approximation of its conditional, and all the chains move in one batch.
"""

from dataclasses import dataclass

import numpy as np

from mismeasure.arrays import Floats, Ints
from mismeasure.bayes.design.parameters import Role
from mismeasure.bayes.estimators.independence import light_df, log_t
from mismeasure.bayes.estimators.interface import Declined, Estimate, Target, check_possible
from mismeasure.bayes.estimators.modes import Mode, find_modes
from mismeasure.bayes.estimators.starts import random_starts
from mismeasure.bayes.likelihood.batched import BatchedDensity, differences, stencil
from mismeasure.bayes.likelihood.posterior import LogPosterior
from mismeasure.bayes.maths.backend import NUMPY, Random
from mismeasure.bayes.thresholds import CHAINS, MOST_STUCK
from mismeasure.errors import InputError
from mismeasure.parallel import Progress

MOST_FITTED = 60
NEWTON_STEPS, DIFFERENCE, CONVERGED = 12, 0.02, 0.3
MOVES, MOST_MOVES, LEAST_ACCEPTED = 6, 60, 3
POOL = 50


class _Conditional(BatchedDensity):
    """The log posterior of the fitted values, at one or more settings of the held ones."""

    def __init__(self, target: Target, held: Floats) -> None:
        self._posterior, self._held, self._places = LogPosterior(target.likelihood), held, _held_places(target)
        self._others = np.delete(np.arange(self._posterior.size), self._places)
        self.size, self.work = len(self._others), self._posterior.work

    def values(self, batch: Floats) -> Floats:
        return self.at(np.zeros(1, int), batch[None]).ravel()

    def at(self, settings: Ints, points: Floats) -> Floats:
        """For points as [setting, point, value]."""
        free = self.free(settings, points).reshape(-1, self._posterior.size)
        return np.reshape(self._posterior.values(free), (len(points), -1))

    def free(self, settings: Ints, points: Floats) -> Floats:
        free = np.empty((*points.shape[:-1], self._posterior.size))
        free[..., self._others], free[..., self._places] = points, self._held[settings, None]
        return free


@dataclass(frozen=True, slots=True)
class BiasAnalysis:
    name: str = "Bias analysis"

    def run(self, target: Target, progress: Progress) -> Estimate | Declined:
        design = target.likelihood.design
        if target.has_local_values:
            return Declined("it has group terms or sampled latents. Leave out `bias`, or write the groups as a factor")
        if odd := [p.name for p in design.parameters if p.held and p.role in (Role.CONFUSION, Role.CORRELATION)]:
            return Declined(f"{odd[0]} is tied to other values. Take it out of `bias`, and sweep over it as a constant")
        held = _draw_held(target, target.random, -(-target.ess // CHAINS) * CHAINS)
        conditional = _Conditional(target, held)
        if conditional.size > MOST_FITTED:
            return Declined(f"it has more than {MOST_FITTED} other parameters. Leave out `bias`, or simplify the model")
        points, stuck, centre = np.empty((len(held), 0)), 0.0, None
        if conditional.size:
            mode = _central_mode(target)
            root = np.zeros((target.likelihood.density.size, conditional.size))
            root[np.delete(np.arange(len(root)), _held_places(target))] = mode.root
            centre = Mode(central_mode(target, mode), mode.log_density, root)
            points, stuck = _sample(
                conditional, *_laplace(conditional, mode, len(held), progress), target.random, progress
            )
        draws = conditional.free(np.arange(len(held)), points[:, None]).reshape(CHAINS, len(held) // CHAINS, -1)
        problem = (
            f"For {stuck:.0%} of the draws of the bias parameters, the rest could not be fitted. Narrow their priors, "
            "or give the others stronger ones."
        )
        return Estimate(
            draws, target.likelihood, "bias analysis by Metropolis", centre, (problem,) * (stuck > MOST_STUCK)
        )


def central_mode(target: Target, mode: Mode | None = None) -> Floats:
    """The free vector at the conditional mode, with the held parameters at their medians."""
    conditional = _at_medians(target)
    point = (mode or _central_mode(target)).point if conditional.size else np.empty(0)
    return np.asarray(conditional.free(np.zeros(1, int), point[None, None])[0, 0])


def _at_medians(target: Target) -> _Conditional:
    return _Conditional(target, np.median(_draw_held(target, np.random.default_rng(0), 200), axis=0, keepdims=True))


def _central_mode(target: Target) -> Mode:
    conditional = _at_medians(target)
    mode = find_modes(conditional, random_starts(conditional.size))[0]
    check_possible(mode.log_density)
    return mode


def _held_places(target: Target) -> list[int]:
    return [parameter.free[0] for parameter in target.likelihood.design.parameters if parameter.held]


def _draw_held(target: Target, random: Random, count: int) -> Floats:
    """Their free values, as a Latin hypercube, less any draw at which a test with held rates is worse than chance."""
    design, transform = target.likelihood.design, target.likelihood.density.transform
    held = [parameter for parameter in design.parameters if parameter.held]
    values = transform.forward(NUMPY, np.zeros((count, transform.shared + transform.local)))[0].copy()
    for parameter in held:
        pool = parameter.prior.draws(random, POOL * count)
        if len(pool := np.sort(pool[(pool > parameter.limits[0]) & (pool < parameter.limits[1])])) < count:
            raise InputError(
                f"bias: {parameter.prior} seldom gives a value that {parameter.name!r} can take. Change it."
            )
        values[:, parameter.slot] = pool[((random.permutation(count) + 0.5) / count * len(pool)).astype(int)]
    slots = {parameter.slot for parameter in held}
    allowed = np.ones(count, bool)
    for constraint in (each for each in transform.constraints if slots.issuperset(each.slots[:, :-1].flat)):
        allowed &= (constraint.margins(values) > 0).all(axis=-1)
    if not allowed.any():
        raise InputError("bias: the priors make the test no better than chance. Check both rates.")
    values[~allowed] = values[random.choice(np.flatnonzero(allowed), (~allowed).sum())]
    return transform.free_scalars(values)[:, _held_places(target)]


def _laplace(conditional: _Conditional, mode: Mode, count: int, progress: Progress) -> tuple[Floats, Floats]:
    """Each setting's mode and the root of its covariance, by damped Newton steps from the central mode."""
    centres, roots, active = np.tile(mode.point, (count, 1)), np.tile(mode.root, (count, 1, 1)), np.arange(count)
    moves = stencil(conditional.size, DIFFERENCE)
    for _ in range(NEWTON_STEPS):
        progress("Fitting each draw", 1 - len(active) / count)
        values = conditional.at(active, centres[active, None] + moves @ roots[active].transpose(0, 2, 1))
        gradients, precisions = differences(values, conditional.size, DIFFERENCE)
        sizes, axes = np.linalg.eigh(precisions)
        change = axes / np.sqrt(np.abs(sizes).clip(0.1))[:, None]
        roots[active], newton = roots[active] @ change, gradients[:, None] @ change
        trials = centres[active, None] + np.array([[1.0], [0.3], [0.05], [0.0]]) * (
            newton @ roots[active].transpose(0, 2, 1)
        )
        centres[active] = trials[np.arange(len(active)), conditional.at(active, trials).argmax(axis=1)]
        if not len(active := active[(newton**2).sum(axis=(1, 2)) > CONVERGED]):
            break
    return centres, roots


def _sample(
    conditional: _Conditional, centres: Floats, roots: Floats, random: Random, progress: Progress
) -> tuple[Floats, float]:
    """One draw for each setting, by independent and random-walk proposals in turn, and the share that stayed stuck.

    A first stretch counts how often each chain moves, which sets how long it then runs.
    """
    count, size = centres.shape
    df = light_df(size) / 3

    def point(chains: Ints, white: Floats) -> Floats:
        return np.asarray(centres[chains] + (roots[chains] @ white[..., None])[..., 0])

    def log_density(chains: Ints, white: Floats) -> Floats:
        return conditional.at(chains, point(chains, white)[:, None])[:, 0]

    def advance(chains: Ints, independent: bool) -> None:
        old, noise = state[chains], random.standard_normal((len(chains), size))
        new = (
            noise / np.sqrt(random.chisquare(df, (len(chains), 1)) / df)
            if independent
            else old + 2 / np.sqrt(size) * noise
        )
        proposed = log_density(chains, new)
        ratio = log_t((old**2).sum(axis=1), df, size) - log_t((new**2).sum(axis=1), df, size) if independent else 0.0
        moved = proposed - current[chains] + ratio > -random.standard_exponential(len(chains))
        state[chains[moved]], current[chains[moved]] = new[moved], proposed[moved]
        accepted[chains] += moved

    everyone, state, accepted = np.arange(count), np.zeros((count, size)), np.zeros(count, int)
    current = log_density(everyone, state)
    for move in range(MOVES):
        advance(everyone, move % 3 < 2)
    lengths = np.minimum(MOVES * LEAST_ACCEPTED / np.maximum(accepted, 0.1), MOST_MOVES)
    for move in range(int(lengths.max())):
        progress("Sampling", move / lengths.max())
        advance(everyone[lengths > move], move % 2 == 0)
    return point(everyone, state), float(np.mean(accepted < 2))
