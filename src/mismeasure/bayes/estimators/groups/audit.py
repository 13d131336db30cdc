"""Whether a sampler has covered each group's effect, which can have several modes where the outcome is a mixture.

Chains that all keep to one mode pass every diagnostic. But an exact move leaves true draws among the others, so
draws that hop out of the range of all the rest show a mode that was missed.
"""

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bayes.estimators.diagnostics import slowest
from mismeasure.bayes.estimators.groups.layout import GroupLayout, lay_out_groups
from mismeasure.bayes.estimators.groups.moves import Walkers, hop_block
from mismeasure.bayes.estimators.interface import Target
from mismeasure.bayes.likelihood.likelihood import Likelihood
from mismeasure.bayes.maths.backend import NUMPY, Random
from mismeasure.bayes.thresholds import least_effect_ess

STORED = 1_000_000
WALKERS, HOPS, ESCAPES = 32, 16, 3
MARGIN = 0.25
"""An effect has escaped if it is outside the range of its draws by this share of that range."""


def audit_effects(target: Target, likelihood: Likelihood, draws: Floats) -> tuple[str, ...]:
    """What is wrong with the draws of the group effects, if anything."""
    slot = _uncovered_effect(likelihood, draws, target.ess, target.random) if target.may_have_several_modes else None
    return tuple(
        f"The group effect {name} was not fully explored, and may have several modes. In place of (1 | g), write "
        "offset(u), with a latent for each group, u[g] ~ 0, which is integrated out."
        for name, own in likelihood.design.effects.items()
        if own == slot
    )


def _uncovered_effect(likelihood: Likelihood, draws: Floats, ess: int, random: Random) -> int | None:
    """The slot of an effect that mixes too slowly, or whose draws miss a mode."""
    transform = likelihood.density.transform
    if not transform.effects:
        return None
    slots = np.argsort(transform.order)[-transform.local :]
    place, size = slowest(draws[..., transform.shared : transform.shared + transform.local])
    if size < least_effect_ess(ess):
        return int(slots[place])
    if (layout := lay_out_groups(likelihood)) is None:
        return None
    flat = draws.reshape(-1, draws.shape[-1])
    params = transform.forward(NUMPY, flat[:: max(len(flat) // np.clip(STORED // flat.shape[1], 200, 1_000), 1)])[0]
    low, high = params[:, slots].min(axis=0), params[:, slots].max(axis=0)
    starts = params[np.linspace(0, len(params) - 1, WALKERS).astype(int)]
    moved = layout.in_batches(lambda batch: _hop(layout, batch, random), starts)[:, slots]
    escapes = (np.abs(moved - (low + high) / 2) > (0.5 + MARGIN) * (high - low)).sum(axis=0)
    return int(slots[escapes.argmax()]) if escapes.max() >= ESCAPES else None


def _hop(layout: GroupLayout, params: Floats, random: Random) -> Floats:
    roots, unused = layout.roots(params), np.empty(0)
    scores = [np.linalg.pinv(root) @ params[:, block.slots] for root, block in zip(roots, layout.blocks, strict=True)]
    walkers = Walkers(unused, unused, params, layout.parts(params), roots, scores)
    for b in [*range(len(roots))] * HOPS:
        walkers = hop_block(layout, b, walkers, random)
    return walkers.params
