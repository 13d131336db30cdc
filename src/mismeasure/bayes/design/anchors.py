"""Where the likelihood cannot tell a latent from its negative, hold one of its loadings positive.

The posterior is symmetric, so that is exact for any loading. It also keeps the other signs from flipping between
draws if the loading is far from zero, so an indicator that is too weak is passed over.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bayes.design.context import Context
from mismeasure.bayes.design.nodes import Node, Piece
from mismeasure.bayes.design.parameters import REAL, ZERO, Parameter
from mismeasure.bayes.design.units import grouping
from mismeasure.bayes.families.bernoulli import Bernoulli
from mismeasure.bayes.families.normal import Normal
from mismeasure.bayes.maths.moments import moments
from mismeasure.notation.terms import Read, reads

STRONG = 4.5
"""An indicator fixes the sign if it is this many standard errors from being unrelated to the others."""


@dataclass(frozen=True, slots=True)
class _Loading:
    """`values` are what it predicts, centred and summed over each of the latent's units.

    By `rank`, an observed node comes before a latent, and one that reads this latent alone before one that does not.
    """

    slot: int
    values: Floats
    rank: tuple[bool, bool, int, int]


def anchor_signs(context: Context, nodes: Mapping[str, Node], signed: Collection[str]) -> dict[str, str]:
    """For each such latent, the name of the loading that is held positive. Other data fix the signs of `signed`."""
    declared, anchors = context.declared, {}
    for latent in nodes.values():
        uses = [
            (child, piece)
            for child in nodes.values()
            for argument in child.arguments.values()
            for piece in argument.pieces
            if latent.name in piece.names
        ]
        if latent.name in (*context.table.values, *signed) or not _is_symmetric(
            context, latent, [piece for _, piece in uses]
        ):
            continue
        loadings = sorted(
            (each for use in uses for each in _loadings(context, latent, *use)), key=lambda each: each.rank
        )
        if not loadings:
            continue
        loadings = [each for each in loadings if each.rank[0] == loadings[0].rank[0]]
        strengths = _strengths(loadings, 1.0 if latent.unit else context.table.weights)
        anchor = int(np.argmax(np.abs(strengths) >= min(STRONG, np.abs(strengths).max() - 1)))
        declared.raise_limit(loadings[anchor].slot, 0.0)
        anchors[latent.name] = declared.parameter(loadings[anchor].slot).name
        # Start each loading on the side where the data put it, away from the saddle at zero.
        for loading, side in zip(loadings, np.where(strengths * strengths[anchor] < 0, -1, 1).tolist(), strict=True):
            declared.change(loading.slot, start=0.6 * side * declared.scalars[loading.slot].step)
    return anchors


def _is_symmetric(context: Context, latent: Node, uses: list[Piece]) -> bool:
    if not isinstance(latent.family, Normal | Bernoulli):
        return False
    scalars, read = context.declared.scalars, Read(latent.name)
    slots = {int(slot) for piece in (*latent.arguments["eta"].pieces, *uses) for slot in piece.slots.flat} - {ZERO}
    linear = all(factor == read or read not in reads(factor) for piece in uses for factor in piece.factors)
    return linear and all(_has_no_sign(scalars[slot].parameter) for slot in slots & scalars.keys())


def _has_no_sign(parameter: Parameter) -> bool:
    """Whether the user has said nothing of its sign."""
    centred = parameter.limits == REAL and (parameter.source == "default" or parameter.prior.arguments[-2] == 0)
    return (centred and not parameter.held) or parameter.limits == (0.0, 0.0)


def _loadings(context: Context, latent: Node, child: Node, piece: Piece) -> Iterator[_Loading]:
    if piece.factors != (Read(latent.name),) or len(piece.keys) > 1:
        return
    table, scalars, values = context.table, context.declared.scalars, context.plug_ins.values[child.name]
    if piece.keys:
        codes = context.plug_ins.codes(piece.keys[0])
        ends = np.cumsum(np.bincount(codes, minlength=len(piece.slots)))[:-1]
        choices = list(zip(piece.slots.tolist(), np.split(np.argsort(codes, kind="stable"), ends), strict=True))
    else:
        choices = [(int(piece.slots[child.column] if piece.by_column else piece.slots), np.arange(len(values)))]
    first, owner = grouping(table, latent.unit)
    hidden = child.name not in table.values and not context.spec.readings(child.name)
    shared = any(name in context.spec.latent for name in child.parents - {latent.name})
    for slot, rows in choices:
        if slot in scalars and not scalars[slot].parameter.is_fixed and not scalars[slot].follows:
            centred = np.nan_to_num(values[rows] - moments(values[rows], table.weights[rows])[0])
            totals = np.bincount(owner[rows], centred * (table.weights[rows] if latent.unit else 1.0), len(first))
            yield _Loading(
                slot, totals.astype(float), (hidden, shared, list(context.spec.nodes).index(child.name), slot)
            )


def _strengths(loadings: list[_Loading], weights: Floats | float) -> Floats:
    """For each indicator, the z statistic of its covariance with the others' first principal component."""
    values = np.array([each.values for each in loadings])
    values /= np.sqrt((values * values * weights).sum(axis=1, keepdims=True)).clip(1e-300)
    correlations = (values * weights) @ values.T
    np.fill_diagonal(correlations, 0.0)
    component = np.linalg.eigh(correlations)[1][:, -1]
    products = values * (component @ values - component[:, None] * values)
    return np.asarray((products * weights).sum(axis=1) / np.sqrt((products**2 * weights).sum(axis=1)).clip(1e-300))
