"""The Metropolis and Gibbs moves of a batch of walkers. Each leaves the exact posterior unchanged."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mismeasure.arrays import Array, Floats
from mismeasure.bayes.estimators.groups.layout import GroupLayout, Nest, Tie
from mismeasure.bayes.estimators.groups.normal import AllNormals, Normals, Quadratic, apply_root, shift_along
from mismeasure.bayes.maths.backend import Random

DF = 8.0
"""Of the t distribution that proposes a group's effects."""


@dataclass(frozen=True, slots=True)
class Walkers:
    """Points of the posterior along the first axis. `roots` times `scores` are the effects, which `params` holds."""

    shared: Floats
    prior: Floats
    params: Floats
    parts: Floats
    roots: Sequence[Floats]
    scores: Sequence[Floats]

    @property
    def free(self) -> Floats:
        return np.hstack([self.shared, *(scores.reshape(len(scores), -1) for scores in self.scores)])

    @property
    def effects(self) -> list[Floats]:
        return list(map(apply_root, self.roots, self.scores, strict=True))

    @property
    def log_densities(self) -> Floats:
        """The log density of `free`."""
        squares = sum((scores * scores).sum(axis=(1, 2)) for scores in self.scores)
        return np.asarray(self.prior + self.parts.sum(axis=1) - squares / 2)


def place_walkers(
    layout: GroupLayout, quadratics: Sequence[Quadratic], shared: Floats, white: Sequence[Floats]
) -> tuple[Walkers, Floats]:
    """Walkers whose effects lie at standard normal values of the approximation, and the log density of those."""
    params, prior = layout.structure(shared)
    roots = layout.roots(params)
    normals = AllNormals(layout.nests, quadratics, roots, shared)
    scores = normals.scores(white)
    params = _with_effects(layout, params, roots, dict(enumerate(scores)))
    walkers = Walkers(shared, prior, params, layout.parts(params), roots, scores)
    return walkers, walkers.log_densities + normals.log_volume


def move_structure(
    layout: GroupLayout, quadratics: Sequence[Quadratic], now: Walkers, shared: Floats, threshold: Floats
) -> Walkers:
    """Propose structural values, the effects keeping their places in the approximation. So no sd makes a funnel.

    A walker moves if its log density gains more than `threshold`.
    """
    normals = AllNormals(layout.nests, quadratics, now.roots, now.shared)
    new, log_densities = place_walkers(layout, quadratics, shared, normals.white(now.scores))
    accepted = np.isfinite(log_densities) & (log_densities - now.log_densities - normals.log_volume > threshold)

    def chosen(proposed: Floats, old: Floats) -> Floats:
        return np.where(accepted.reshape(-1, *[1] * (old.ndim - 1)), proposed, old)

    return Walkers(
        chosen(new.shared, now.shared),
        chosen(new.prior, now.prior),
        chosen(new.params, now.params),
        chosen(new.parts, now.parts),
        list(map(chosen, new.roots, now.roots, strict=True)),
        list(map(chosen, new.scores, now.scores, strict=True)),
    )


def move_block(layout: GroupLayout, nest: Nest, quadratic: Quadratic, now: Walkers, random: Random) -> Walkers:
    """Propose new effects for every group of a nest's innermost block, from the approximation. Ties move the rest."""
    b, effects = nest.blocks[0], now.effects
    old = now.scores[b]
    count, terms, groups = old.shape
    linear_term = quadratic.linear_term(now.shared, effects)
    if nest.homes:
        linear_term = linear_term - quadratic.curvature * (nest.total(effects) - effects[b])
    normals = Normals(now.roots[b], quadratic.curvature, linear_term)
    white = random.standard_normal(old.shape) / np.sqrt(random.chisquare(DF, (count, 1, groups)) / DF)
    new = normals.scores(white)
    odds = (DF + (white**2).sum(axis=1)) / (DF + (normals.white(old) ** 2).sum(axis=1))
    gain = (old * old - new * new).sum(axis=1) / 2 + (DF + terms) / 2 * np.log(odds)
    return _group_by_group(layout, b, now, new, gain, random)


def hop_block(layout: GroupLayout, b: int, now: Walkers, random: Random) -> Walkers:
    """Propose them from their prior. Few are accepted, but those can reach another mode of a group's effect."""
    return _group_by_group(layout, b, now, random.standard_normal(now.scores[b].shape), 0.0, random)


def _group_by_group(layout: GroupLayout, b: int, now: Walkers, new: Floats, gain: Array, random: Random) -> Walkers:
    """Accept or refuse each group's new scores. `gain` is the log Metropolis ratio apart from the likelihood."""
    block, parts = layout.blocks[b], layout.parts(_with_effects(layout, now.params, now.roots, {b: new}))
    gain = gain + block.by_group(parts - now.parts)
    accepted = np.isfinite(gain) & (gain > -random.standard_exponential(gain.shape))
    scores = [np.where(accepted[:, None], new, own) if i == b else own for i, own in enumerate(now.scores)]
    return replace(
        now,
        params=_with_effects(layout, now.params, now.roots, {b: scores[b]}),
        parts=np.where(np.take(accepted, block.owners, axis=1, mode="clip"), parts, now.parts),
        scores=scores,
    )


def move_tie(layout: GroupLayout, tie: Tie, now: Walkers, random: Random) -> Walkers:
    scores = shift_along(tie, now.roots, now.scores, random.standard_normal((len(now.shared), tie.clusters)))
    params = _with_effects(layout, now.params, now.roots, {b: scores[b] for b, _, _ in tie.sides})
    return replace(now, params=params, scores=scores)


def _with_effects(layout: GroupLayout, params: Floats, roots: Sequence[Floats], scores: dict[int, Floats]) -> Floats:
    params = params.copy()
    for b, own in scores.items():
        params[:, layout.blocks[b].slots] = apply_root(roots[b], own)
    return params
