"""Group terms such as (1 + x | g): an effect for each group, with its sd and correlations."""

import math
from dataclasses import dataclass

import numpy as np

from mismeasure.arrays import Floats, Ints
from mismeasure.bayes.design.context import Context
from mismeasure.bayes.design.nodes import Piece
from mismeasure.bayes.design.parameters import ZERO, Name, Role
from mismeasure.bayes.spec.formulas import GroupTerm, identity, term_label
from mismeasure.errors import InputError, TooLarge
from mismeasure.notation.terms import Constant, Term

MAX_COMBINATIONS = 20_000_000


@dataclass(frozen=True, slots=True)
class Recentring:
    """The slopes of a group term multiply their columns less `means`, so its first effect is the intercept there.

    The user asked for the intercept at zero, which is u[0] - means . u. The slots of `effects` are [term, group].
    """

    means: Floats
    sds: Ints
    correlations: Ints
    effects: Ints

    def undo(self, values: Floats) -> None:
        """Overwrite the sd, correlations and effects of the intercept, in values as [..., slot]."""
        weights, sds = np.eye(len(self.means))[0] - self.means, values[..., self.sds]
        lower = np.tril(values[..., self.correlations], -1)
        covariance = (lower + lower.swapaxes(-1, -2) + np.eye(len(weights))) * sds[..., None] * sds[..., None, :]
        with_intercept = covariance @ weights
        sd = np.sqrt(with_intercept @ weights)
        values[..., self.correlations[1:, 0]] = with_intercept[..., 1:] / np.maximum(
            sd[..., None] * sds[..., 1:], 1e-300
        )
        values[..., self.sds[0]] = sd
        values[..., self.effects[0]] = weights @ values[..., self.effects]


@dataclass(frozen=True, slots=True)
class _Column:
    """What one effect multiplies. `sd` is that of its numeric part."""

    title: str
    factors: tuple[Term, ...]
    mean: float
    sd: float


def learn_group_term(
    context: Context, name: Name, group: GroupTerm, scale: float
) -> tuple[list[Piece], Recentring | None]:
    """Random slopes are centred, unless a stated prior is about the intercepts at zero."""
    declared, columns, title = context.declared, _columns(context, group), ":".join(group.columns)

    def named(kind: str, index: str) -> Name:
        return Name(name.node, f"{name.stem}.{kind}", (index, *name.index))

    sd_names = [named("sd", f"{each.title}|{title}" if each.factors else title) for each in columns]
    pairs = {
        (i, j): named("corr", f"{columns[j].title}, {columns[i].title}|{title}")
        for i in range(len(columns))
        for j in range(i)
    }
    stated = declared.is_stated(sd_names[0], Role.GROUP_SD) or any(
        declared.is_stated(pair, Role.GROUP_CORRELATION) for pair in pairs.values()
    )
    centred = bool(pairs) and not columns[0].factors and not stated
    means = np.array([each.mean if centred and each.factors else 0.0 for each in columns])
    # Slopes that are not centred spread the intercepts of a predictor whose zero lies far from its data.
    reach = 1.0 if centred else math.sqrt(1 + sum((each.mean / each.sd) ** 2 for each in columns if each.factors))
    units = np.array([scale / each.sd if each.factors else scale * reach for each in columns])
    sds = [
        declared.spread(sd, unit, role=Role.GROUP_SD, start=0.5)
        for sd, unit in zip(sd_names, units.tolist(), strict=True)
    ]
    matrices = declared.correlations(len(columns), pairs, Role.GROUP_CORRELATION) if pairs else None
    shape, cells, labels = _groups(context, group.columns)
    effect_names = {
        repr((name, each.title, mean)): [str(named(f"({each.title}|{title})", label)) for label in labels]
        for each, mean in zip(columns, means.tolist(), strict=True)
    }
    effects = declared.group_effects(effect_names, sds, units, None if matrices is None else matrices[1])
    pieces = []
    for each, mean, own in zip(columns, means.tolist(), effects, strict=True):
        slots = np.full(shape, ZERO, np.int32)
        slots[cells] = own
        pieces += [
            Piece(slots, group.columns, factors) for factors in (each.factors, *[(Constant(-mean),)] * bool(mean))
        ]
    return pieces, Recentring(means, np.array(sds), matrices[0], effects) if centred and matrices is not None else None


def _columns(context: Context, group: GroupTerm) -> list[_Column]:
    columns, present = [], {identity(term) for term in group.terms}
    splits = [(term, split) for term in group.terms for split in context.split(term, present)]
    for term, split in splits:
        if split.freedom:
            raise term[0].error("s() cannot vary by a group term. Use ns(), or write s(x) * g.")
        for cell in context.cells(term, split.keys, present):
            picks = tuple(context.scope.is_level(key, i) for key, i in zip(split.keys, cell, strict=True))
            levels = (*split.index, *context.level_names(split.keys, cell))
            title = term_label(term) + "".join(f"={level}" for level in levels)
            mean = context.moments(math.prod(map(context.values, picks), start=split.values))[0]
            columns.append(_Column(title or "Intercept", split.numeric + picks, mean, context.moments(split.values)[1]))
    return columns


def _groups(context: Context, names: tuple[str, ...]) -> tuple[list[int], tuple[Ints, ...], list[str]]:
    """The shape of all combinations of the columns, the places of those that occur, and their labels."""
    table = context.table
    if latent := [name for name in names if name not in table.values]:
        raise InputError(f"model: {latent[0]!r} names groups, so it must be a column, not a latent.")
    shape = [len(table.scales[name]) for name in names]
    if math.prod(shape) > MAX_COMBINATIONS:
        raise TooLarge(f"model: {':'.join(names)} has too many combinations. Give the inner groups names of their own.")
    cells = np.unravel_index(np.unique(np.ravel_multi_index([table.codes(name) for name in names], shape)), shape)
    return shape, cells, [":".join(context.level_names(names, cell)) for cell in zip(*cells, strict=True)]
