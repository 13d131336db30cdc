"""Find the bulk of the posterior, by turns expanding the likelihood in the effects and maximising over the rest."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bayes.estimators.groups.expansion import Expansion
from mismeasure.bayes.estimators.groups.layout import GroupLayout, lay_out_groups
from mismeasure.bayes.estimators.groups.moves import Walkers, place_walkers
from mismeasure.bayes.estimators.groups.normal import AllNormals, Quadratic, apply_root
from mismeasure.bayes.estimators.modes import Mode, find_modes, maximise
from mismeasure.bayes.estimators.starts import random_starts
from mismeasure.bayes.likelihood.batched import BatchedDensity, defined
from mismeasure.bayes.likelihood.likelihood import Likelihood
from mismeasure.bayes.maths.backend import Random, is_possible

NEAR = 5.0
"""In sds."""
TURNS, SETTLED = 60, 1.0
"""The turns end when a climb gains less than SETTLED in log density."""
REACH = np.sqrt(3)
"""Differences over this many sds average a derivative over the posterior, as Gauss-Hermite on three nodes does."""


@dataclass(frozen=True, slots=True)
class Approximation:
    """Each nest given all else is `local`, and given the structural values alone, `overall`."""

    layout: GroupLayout
    local: Sequence[Quadratic]
    overall: Sequence[Quadratic]

    @staticmethod
    def about(layout: GroupLayout, shared: Floats, means: Sequence[Floats], sds: Sequence[Floats]) -> Approximation:
        spreads = [REACH * sd + 1e-9 * block.units[:, None] for sd, block in zip(sds, layout.blocks, strict=True)]
        expansion = Expansion(layout, shared, means, spreads)
        local = [expansion.quadratic(nest) for nest in layout.nests]
        return Approximation(layout, local, expansion.marginalise(local))

    def effects(self, shared: Floats) -> tuple[list[Floats], list[Floats]]:
        """Their means and sds at one point. An outer block takes the largest sd among its innermost groups."""
        layout, point = self.layout, shared[None]
        roots = layout.roots(layout.structure(point)[0])
        scores = AllNormals(layout.nests, self.overall, roots, point).scores()
        sds: dict[int, Floats] = {}
        for nest, quadratic in zip(layout.nests, self.overall, strict=True):
            inner, *outer = nest.blocks
            whole = np.linalg.norm([roots[b] for b in nest.blocks], axis=0) if outer else roots[inner]
            sds[inner] = quadratic.given(whole, point).spreads(whole)[0]
            sds |= {b: np.full(layout.blocks[b].slots.shape, sds[inner].max()) for b in outer}
        return [apply_root(*pair)[0] for pair in zip(roots, scores, strict=True)], [sds[b] for b in sorted(sds)]

    def walkers(self, shared: Floats, random: Random) -> Walkers:
        white = [random.standard_normal((len(shared), *block.slots.shape)) for block in self.layout.blocks]
        return place_walkers(self.layout, self.overall, shared, white)[0]


@dataclass(frozen=True, slots=True)
class GroupMode:
    """`mode` is that of the structural values."""

    approximation: Approximation
    mode: Mode

    def draws(self, random: Random, count: int) -> Floats:
        return self.approximation.walkers(self.mode.draws(random, count), random).free

    def on(self, likelihood: Likelihood) -> GroupMode:
        """With another order of quadrature."""
        return GroupMode(
            replace(self.approximation, layout=replace(self.approximation.layout, likelihood=likelihood)), self.mode
        )


class _Profile(BatchedDensity):
    """The log density of the structural values, averaged over a mirrored pair of typical places for the effects."""

    def __init__(self, approximation: Approximation, signs: Sequence[Floats]) -> None:
        self._layout, self._overall, self._signs = approximation.layout, approximation.overall, signs
        self.size, self.work = self._layout.shared, 2 * self._layout.likelihood.work

    def values(self, batch: Floats) -> Floats:
        return defined(self._layout.in_batches(self._average, batch))

    def _average(self, batch: Floats) -> Floats:
        white = [np.repeat([signs, -signs], len(batch), axis=0) for signs in self._signs]
        log_densities = place_walkers(self._layout, self._overall, np.vstack([batch, batch]), white)[1]
        return np.asarray(log_densities.reshape(2, -1).mean(axis=0))


def plain_mode(likelihood: Likelihood, modes: Sequence[Mode]) -> GroupMode | None:
    """For a posterior with no group effects, if it has a single mode."""
    layout = lay_out_groups(likelihood) if len(modes) == 1 else None
    return GroupMode(Approximation(layout, [], []), modes[0]) if layout else None


def find_group_mode(likelihood: Likelihood, random: Random, *, several: bool) -> GroupMode | None:
    """None unless the effects are standard scores that can move at once, and the turns settle on a single mode."""
    centred = any(effects.centring.any() for effects in likelihood.density.transform.effects)
    if centred or (layout := lay_out_groups(likelihood)) is None:
        return None
    units = [np.broadcast_to(block.units[:, None], block.slots.shape) for block in layout.blocks]
    signs = [random.choice([-1.0, 1.0], unit.shape) for unit in units]
    shared, means, sds = np.zeros(layout.shared), [0 * unit for unit in units], [0.1 * unit for unit in units]
    for _ in range(TURNS):
        approximation = Approximation.about(layout, shared, means, sds)
        wanted, sds = approximation.effects(shared)
        # The expansion holds only nearby. So the effects settle before each climb, moving at most a unit at a time.
        if all((np.abs(new - old) <= NEAR * sd).all() for new, old, sd in zip(wanted, means, sds, strict=True)):
            profile = _Profile(approximation, signs)
            root = profile.scales(shared)
            last, shared = shared, maximise(profile, shared, root)
            if np.diff(profile.values(np.array([last, shared])))[0] < SETTLED:
                modes = find_modes(profile, random_starts(profile.size)[: None if several else 0], (shared, root))
                return (
                    GroupMode(approximation, modes[0])
                    if len(modes) == 1 and is_possible(modes[0].log_density)
                    else None
                )
            wanted, sds = approximation.effects(shared)
        means = [old + np.clip(new - old, -unit, unit) for new, old, unit in zip(wanted, means, units, strict=True)]
        if not all(np.isfinite(mean).all() for mean in means):
            break
    return None
