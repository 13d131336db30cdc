"""Where the likelihood cannot tell a latent from its negative, hold one of its coefficients positive."""

from collections.abc import Iterator, Mapping

import numpy as np

from mismeasure.arrays import Floats, Ints
from mismeasure.bayes.maths.families import Bernoulli, Normal
from mismeasure.bayes.modelling.nodes import ITEM, Node
from mismeasure.bayes.modelling.parameters import REAL, ZERO, Parameter
from mismeasure.bayes.modelling.pilots import moments
from mismeasure.bayes.modelling.predictors import Context
from mismeasure.notation.terms import Read, reads


def anchored(nodes: Mapping[str, Node], context: Context) -> dict[str, str]:
    """For each such latent, the coefficient of the first node that depends on it alone."""
    declared, found = context.declared, {}
    latents = {name for name in nodes if name not in context.table.values}
    for name in (name for name in nodes if name in latents and isinstance(nodes[name].family, Normal | Bernoulli)):
        uses = [
            (child, piece)
            for child in nodes.values()
            for pieces in child.arguments.values()
            for piece in pieces
            if name in piece.names
        ]
        own = [int(slot) for piece in nodes[name].arguments["eta"] for slot in piece.slots.flat]
        slots = [int(slot) for _, piece in uses for slot in piece.slots.flat]
        turnable = all(
            _symmetric(declared.scalars[s].parameter) for s in (*own, *slots) if s in declared.scalars and s != ZERO
        )
        turnable &= all(
            factor == Read(name) or Read(name) not in reads(factor) for _, piece in uses for factor in piece.factors
        )
        written = {child: i for i, child in enumerate(context.scope.variables)}
        loadings = [
            (bool(child.parents & latents - {name}), written[child.name], slot, values)
            for child, piece in uses
            if piece.factors == (Read(name),)
            for slot, values in _loadings(child, piece.slots, piece.keys, nodes[name], context)
        ]
        if not turnable or not loadings:
            continue
        _, _, anchor, reference = min(loadings, key=lambda loading: loading[:3])
        declared.limit(anchor, 0.0)
        found[name] = declared.scalars[anchor].parameter.name
        # Start each loading on the side where the data put it, away from the saddle at zero.
        for _, _, slot, values in loadings:
            step = declared.scalars[slot].step
            declared.change(slot, start=0.6 * step * (-1 if np.nansum(values * reference) < 0 else 1))
    return found


def _symmetric(parameter: Parameter) -> bool:
    """Whether the user has said nothing of its sign."""
    centred = parameter.limits == REAL and (parameter.source == "default" or parameter.prior.arguments[-2] == 0)
    return centred or parameter.limits == (0.0, 0.0)


def _loadings(
    child: Node, slots: Ints, keys: tuple[str, ...], latent: Node, context: Context
) -> Iterator[tuple[int, Floats]]:
    """Each free loading, and the centred rough values of what it predicts, by the latent's unit."""
    values = context.rough.values[child.name]
    owner = context.table.codes(latent.unit) if latent.unit else np.arange(len(values))
    if keys in ((), (ITEM,)):
        choices = [(int(slots[child.item] if keys else slots), np.arange(len(values)))]
    elif len(keys) == 1:
        codes = context.rough.codes(keys[0])
        places = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes, minlength=len(slots)))[:-1])
        choices = list(zip(slots.tolist(), places, strict=True))
    else:
        return
    count, weights = owner.max() + 1, context.table.weights
    for slot, rows in choices:
        if (
            slot in context.declared.scalars
            and context.declared.is_free(slot)
            and not context.declared.scalars[slot].follows
        ):
            centred = np.nan_to_num(values[rows] - moments(values[rows], weights[rows])[0])
            yield slot, np.bincount(owner[rows], centred * np.sqrt(weights[rows]), count).astype(float)
