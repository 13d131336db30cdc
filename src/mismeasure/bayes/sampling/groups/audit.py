"""Whether a sampler has covered each group's effect, which can have several modes where the outcome is a mixture.

Chains that all keep to one mode pass every diagnostic. But an exact move leaves true draws among the others, so
draws that hop out of the range of all the rest show a mode that was missed.
"""

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bayes.integration.planning import Planned
from mismeasure.bayes.maths.backend import NUMPY
from mismeasure.bayes.maths.families import Random
from mismeasure.bayes.sampling.diagnostics import slowest
from mismeasure.bayes.sampling.groups.design import Design, design_of
from mismeasure.bayes.sampling.groups.moves import Walkers, block_hopped

STORED = 1_000_000
WALKERS, HOPS, ESCAPES = 32, 16, 3
MARGIN = 0.25
"""An effect has escaped if it is outside the range of its draws by this share of that range."""
LEAST_ESS_SHARE = 0.1


def uncovered_effect(found: Planned, draws: Floats, ess: int, random: Random) -> int | None:
    """The slot of an effect that mixes too slowly, or whose draws miss a mode."""
    transform = found.likelihood.transform
    if not transform.effects:
        return None
    slots = np.argsort(transform.order)[-transform.local :]
    place, size = slowest(draws[..., transform.shared : transform.shared + transform.local])
    if size < LEAST_ESS_SHARE * min(ess, 1_000):
        return int(slots[place])
    if (design := design_of(found)) is None:
        return None
    flat = draws.reshape(-1, draws.shape[-1])
    params = transform.computed(NUMPY, flat[:: max(len(flat) // np.clip(STORED // flat.shape[1], 200, 1_000), 1)])[0]
    low, high = params[:, slots].min(axis=0), params[:, slots].max(axis=0)
    starts = params[np.linspace(0, len(params) - 1, WALKERS).astype(int)]
    moved = design.in_batches(lambda batch: _hopped(design, batch, random), starts)[:, slots]
    escapes = (np.abs(moved - (low + high) / 2) > (0.5 + MARGIN) * (high - low)).sum(axis=0)
    return int(slots[escapes.argmax()]) if escapes.max() >= ESCAPES else None


def _hopped(design: Design, params: Floats, random: Random) -> Floats:
    roots, unused = design.roots(params), np.empty(0)
    scores = [np.linalg.pinv(root) @ params[:, block.slots] for root, block in zip(roots, design.blocks, strict=True)]
    walkers = Walkers(unused, unused, params, design.parts(params), roots, scores)
    for b in [*range(len(roots))] * HOPS:
        walkers = block_hopped(design, b, walkers, random)
    return walkers.params
