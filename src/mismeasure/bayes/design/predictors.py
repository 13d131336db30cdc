"""Formulas to pieces, with default priors that follow the scale on which each term enters."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from mismeasure.arrays import Floats, Ints
from mismeasure.bayes.design.basis import Column, Orthogonaliser
from mismeasure.bayes.design.context import Context, SplitTerm
from mismeasure.bayes.design.group_terms import Recentring, learn_group_term
from mismeasure.bayes.design.nodes import Piece
from mismeasure.bayes.design.parameters import ZERO, Name, Role
from mismeasure.bayes.families.base import PredictorScale, Units
from mismeasure.bayes.maths.moments import outlier_inflation
from mismeasure.bayes.maths.priors import Prior
from mismeasure.bayes.spec.formulas import Formula, Product, identity, term_label
from mismeasure.notation.terms import reads

WIDTH, TAIL_DF = 2.5, 4.0
"""Default priors are this many times as wide as the data.

Their tails are Student's, so that ample data overrule them.
"""
FIRST_WIDTH = 1.5
"""Until it is tuned, the smoothest wiggle of an s() may span this many times the predictor's range."""


@dataclass(frozen=True, slots=True)
class Predictor:
    """`means` is the mean of what each slope multiplies, and `intercept` its slot if there is one."""

    pieces: tuple[Piece, ...]
    means: dict[int, float]
    intercept: int | None
    recentrings: tuple[Recentring, ...]


def intercept_prior(scale: PredictorScale, shift: float = 0.0) -> Prior:
    """The default, for a predictor whose offsets have the mean `shift`. Log odds are taken to lie near zero."""
    if scale.units is Units.LOG_ODDS:
        return Prior("student", (TAIL_DF, 0.0 - shift, WIDTH))
    centre = scale.scale * round((scale.location - shift) / scale.scale, 9) + 0.0
    if scale.units is Units.LOG:
        return Prior("student", (TAIL_DF, centre, WIDTH))
    return Prior("normal", (centre, WIDTH * scale.scale))


def slope_prior(step: float) -> Prior:
    """The default, where a slope of `step` would make its column span the predictor's range."""
    return Prior("student", (TAIL_DF, 0.0, WIDTH * step))


def learn_predictor(
    context: Context,
    name: Name,
    formula: Formula,
    scale: PredictorScale,
    *,
    shift: float = 0.0,
    thresholds: bool = False,
    mean_zero: bool = False,
) -> Predictor:
    """`name` holds the stem of the parameters' names, and a class's part of each index.

    `shift` is a known amount in the predictor beside its offsets. With `thresholds`, the caller supplies those in place
    of an intercept. With `mean_zero`, the intercept is whatever makes the predictor's mean zero.
    """
    declared, offsets = context.declared, [context.term(offset) for offset in formula.offsets]
    shift += sum(context.moments(context.values(term))[0] for term in offsets)
    present = {identity(term) for term in formula.terms} | ({frozenset[str]()} if thresholds else set())
    slopes = _Slopes(context, name, scale, shift, present)
    pieces, intercept = [Piece(factors=(term,)) for term in offsets], None
    has_intercept = frozenset() in present
    splits = {term: context.split(term, present) for term in formula.terms}
    for term in sorted(formula.terms, key=lambda t: (len(t), not has_intercept and bool(splits[t][0].numeric))):
        if term:
            pieces += [slopes.declare(term, split) for split in splits[term]]
        elif mean_zero or not thresholds:
            key, prior = Name(name.node, f"{name.stem}.Intercept", name.index), intercept_prior(scale, shift)
            intercept = (
                declared.constant(0.0)
                if mean_zero
                else declared.scalar(key, Role.INTERCEPT, prior, start=scale.location - shift, step=scale.scale)
            )
            pieces.append(Piece(np.array(intercept)))
    slopes.orthogonaliser.finish()
    if intercept is not None:
        declared.centre(intercept, slopes.means)
    groups = [learn_group_term(context, name, group, scale.scale) for group in formula.groups]
    pieces += [piece for own, _ in groups for piece in own]
    return Predictor(tuple(pieces), slopes.means, intercept, tuple(each for _, each in groups if each))


class _Slopes:
    """Declares the coefficients of one predictor's terms. `present` holds the identities of all its terms."""

    def __init__(
        self, context: Context, name: Name, scale: PredictorScale, shift: float, present: set[frozenset[str]]
    ) -> None:
        self._context, self._name, self._scale, self._shift, self._present = context, name, scale, shift, present
        self.means: dict[int, float] = {}
        self.orthogonaliser = Orthogonaliser(context.declared, context.table.weights, intercept=frozenset() in present)

    def declare(self, term: Product, split: SplitTerm) -> Piece:
        context, scale, weights = self._context, self._scale, self._context.table.weights
        has_intercept = frozenset() in self._present
        keys, values, cells = split.keys, split.values, context.cells(term, split.keys, self._present)
        if not split.numeric and has_intercept and cells[:1] == [(0,) * len(keys)]:
            cells = cells[1:]
        if not cells:
            raise term[0].error(f"{':'.join(keys)} has a single level, so it has no effect to estimate. Remove it.")
        mean, sd = context.moments(values)
        slots = np.full([len(context.table.scales[key]) for key in keys], ZERO)
        codes = [context.plug_ins.codes(key) for key in keys]
        place = np.ravel_multi_index(codes, slots.shape) if keys else np.zeros(len(values), int)
        filled = np.where(np.isfinite(values), values, mean)
        cell_means = (np.bincount(place, filled * weights, slots.size) / weights.sum()).reshape(slots.shape)
        if has_intercept or scale.units is Units.LOG_ODDS:
            step = scale.scale / sd
        else:
            step = math.hypot(scale.location - self._shift, scale.scale) / math.hypot(mean, sd)
        # An outcome's own sd grows with a predictor's far values, but a log or a logit has no such scale.
        widening = outlier_inflation(values, weights) if split.numeric and scale.units is not Units.OUTCOME else 1.0
        for_intercept = not split.numeric and not has_intercept
        variables = {read.name for factor in split.numeric for read in reads(factor)}
        rows = self.orthogonaliser.rows
        for cell in cells:
            name = Name(
                self._name.node,
                f"{self._name.stem}.{term_label(term)}",
                split.index + context.level_names(keys, cell) + self._name.index,
            )
            if split.freedom:
                slots[cell] = slot = self._declare_wiggle(name, split.freedom, step)
                self.means[slot] = float(cell_means[cell])
                continue
            traits = frozenset([] if for_intercept else [*variables, *zip(keys, cell, strict=True)])
            flat = int(np.ravel_multi_index(cell, slots.shape)) if keys else 0
            column, own, loads = partial(_cell_column, filled[rows], place[rows], flat), step, dict[int, float]()
            if split.numeric and (residual := self.orthogonaliser.residual(traits, column())):
                column, own, loads = partial(np.asarray, residual.values), scale.scale / residual.sd, residual.loads
            prior = intercept_prior(scale, self._shift) if for_intercept else slope_prior(own * widening)
            start = for_intercept * (scale.location - self._shift)
            slot = context.declared.scalar(name, Role.SLOPE, prior, start=start, step=own)
            self.orthogonaliser.add(Column(slot, traits, column), loads)
            slots[cell], self.means[slot] = slot, float(cell_means[cell])
        if for_intercept:
            self._present.add(frozenset())
        return Piece(slots, keys, split.numeric)

    def _declare_wiggle(self, name: Name, freedom: float, step: float) -> int:
        declared = self._context.declared
        (width,) = self._context.spec.tuned.get(declared.prefix + name.stem, (FIRST_WIDTH,))
        sd = width * freedom * step
        slot = declared.scalar(name, Role.WIGGLE, Prior("normal", (0.0, sd)), step=min(sd, step))
        if declared.parameter(slot).source == "default":
            declared.smooths.setdefault(declared.prefix + name.stem, {})[slot] = sd / width
        return slot


def _cell_column(values: Floats, places: Ints, place: int) -> Floats:
    return np.where(places == place, values, 0.0)
