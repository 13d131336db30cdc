"""Find the bulk of the posterior, by turns expanding the likelihood in the effects and climbing in the rest."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bayes.integration.planning import Planned
from mismeasure.bayes.integration.surface import Surface, defined
from mismeasure.bayes.maths.backend import is_possible
from mismeasure.bayes.maths.families import Random
from mismeasure.bayes.sampling.groups.design import Design, design_of
from mismeasure.bayes.sampling.groups.expansion import Expansion
from mismeasure.bayes.sampling.groups.moves import Walkers, placed
from mismeasure.bayes.sampling.groups.normal import Quadratic, mixed
from mismeasure.bayes.sampling.laplace import Mode, climbed, modes

NEAR = 5.0
"""In sds."""
TURNS, SETTLED = 60, 1.0
"""The turns end when a climb gains less than SETTLED in log density."""
REACH = np.sqrt(3)
"""Differences over this many sds average a derivative over the posterior, as Gauss-Hermite on three nodes does."""


@dataclass(frozen=True, slots=True)
class Approximation:
    """Each block given all else is `local`, and given the structural values alone, `overall`."""

    design: Design
    local: Sequence[Quadratic]
    overall: Sequence[Quadratic]

    @staticmethod
    def about(design: Design, shared: Floats, means: Sequence[Floats], sds: Sequence[Floats]) -> "Approximation":
        spreads = [REACH * sd + 1e-9 * block.units[:, None] for sd, block in zip(sds, design.blocks, strict=True)]
        expansion = Expansion(design, shared, means, spreads)
        local = [expansion.quadratic(b) for b in range(len(means))]
        return Approximation(design, local, expansion.uncrossed(local))

    def effects(self, shared: Floats) -> tuple[list[Floats], list[Floats]]:
        """Their means and sds at one point."""
        means, sds = [], []
        for quadratic, root in zip(
            self.overall, self.design.roots(self.design.structure(shared[None])[0]), strict=True
        ):
            normals = quadratic.given(root, shared[None])
            means.append(mixed(root, normals.scores())[0])
            sds.append(normals.spreads(root)[0])
        return means, sds

    def walkers(self, shared: Floats, random: Random) -> Walkers:
        white = [random.standard_normal((len(shared), *block.slots.shape)) for block in self.design.blocks]
        return placed(self.design, self.overall, shared, white)[0]


@dataclass(frozen=True, slots=True)
class Bulk:
    """`mode` is that of the structural values."""

    approximation: Approximation
    mode: Mode

    def draws(self, random: Random, count: int) -> Floats:
        return self.approximation.walkers(self.mode.draws(random, count), random).free

    def on(self, found: Planned) -> "Bulk":
        """With another order of quadrature."""
        return Bulk(replace(self.approximation, design=replace(self.approximation.design, planned=found)), self.mode)


class _Profile(Surface):
    """The log density of the structural values, averaged over a mirrored pair of typical places for the effects."""

    def __init__(self, approximation: Approximation, signs: Sequence[Floats]) -> None:
        self._design, self._overall, self._signs = approximation.design, approximation.overall, signs
        self.size, self.work = self._design.shared, 2 * self._design.planned.work

    def values(self, batch: Floats) -> Floats:
        return defined(self._design.in_batches(self._averaged, batch))

    def _averaged(self, batch: Floats) -> Floats:
        white = [np.repeat([signs, -signs], len(batch), axis=0) for signs in self._signs]
        heights = placed(self._design, self._overall, np.vstack([batch, batch]), white)[1]
        return np.asarray(heights.reshape(2, -1).mean(axis=0))


def bulk_of(found: Planned, random: Random, *, starts: int) -> Bulk | None:
    """None unless the effects are standard scores that can move at once, and the turns settle on a single mode."""
    centred = any(effects.centring.any() for effects in found.likelihood.transform.effects)
    if centred or (design := design_of(found)) is None:
        return None
    units = [np.broadcast_to(block.units[:, None], block.slots.shape) for block in design.blocks]
    signs = [random.choice([-1.0, 1.0], unit.shape) for unit in units]
    shared, means, sds = np.zeros(design.shared), [0 * unit for unit in units], [0.1 * unit for unit in units]
    for _ in range(TURNS):
        approximation = Approximation.about(design, shared, means, sds)
        wanted, sds = approximation.effects(shared)
        # The expansion holds only nearby. So the effects settle before each climb, moving at most a unit at a time.
        if all((np.abs(new - old) <= NEAR * sd).all() for new, old, sd in zip(wanted, means, sds, strict=True)):
            profile = _Profile(approximation, signs)
            root = profile.scales(shared)
            last, shared = shared, climbed(profile, shared, root)
            if np.diff(profile.values(np.array([last, shared])))[0] < SETTLED:
                peaks = modes(profile, random, starts=starts, near=(shared, root))
                return Bulk(approximation, peaks[0]) if len(peaks) == 1 and is_possible(peaks[0].height) else None
            wanted, sds = approximation.effects(shared)
        means = [old + np.clip(new - old, -unit, unit) for new, old, unit in zip(wanted, means, units, strict=True)]
        if not all(np.isfinite(mean).all() for mean in means):
            break
    return None
