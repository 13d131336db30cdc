"""Item response: the log odds of an answer, or a judge's mean score, are easiness + discrimination * trait."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from mismeasure.arrays import Floats, Ints
from mismeasure.bayes.design.context import Context
from mismeasure.bayes.design.nodes import Piece, Sum
from mismeasure.bayes.design.parameters import Name, Role
from mismeasure.bayes.design.predictors import intercept_prior, slope_prior
from mismeasure.bayes.design.regressions import Learnt, stated_argument
from mismeasure.bayes.families.base import PredictorScale
from mismeasure.bayes.families.bernoulli import Bernoulli
from mismeasure.bayes.families.guessing import Guessing
from mismeasure.bayes.families.links import logit
from mismeasure.bayes.families.normal import Normal
from mismeasure.bayes.families.ordinal import Ordinal
from mismeasure.bayes.maths.backend import IMPOSSIBLE
from mismeasure.bayes.maths.priors import Prior
from mismeasure.bayes.spec.expressions import Expression
from mismeasure.bayes.spec.lines import ItemResponse, Line
from mismeasure.notation.terms import Constant, Term


def learn_items(context: Context, line: Line, law: ItemResponse) -> Learnt:
    declared, trait = context.declared, context.term(law.measured)
    keys, indexes = context.levels_of(line, law.item) if law.item else ((), [(name,) for name in line.names])
    scored = law.family == Normal()
    scale = Normal().predictor_scale(context.outcome(line)) if scored else PredictorScale()
    step = scale.scale / context.moments(context.values(trait))[1]

    def by_item(slots: Sequence[int] | Ints, *factors: Term) -> Piece:
        return Piece(np.array(slots), keys, factors, by_column=not law.item)

    def declare(stem: str, role: Role, prior: Prior, start: float, step: float) -> list[int]:
        return [
            declared.scalar(Name.of(line.name, stem, index=i), role, prior, start=start, step=step) for i in indexes
        ]

    if law.arguments and (scored or len(context.table.scales[line.name]) > 2):
        raise line.error("guessing is for answers that are right or wrong. Code them as 0 and 1, or leave it out.")
    slope = by_item(declare("discrimination", Role.SLOPE, slope_prior(step), 0.7 * step, step), trait)
    if not scored and (classes := len(context.table.scales[line.name])) > 2:
        counts = _class_counts(context, line, law)
        steps = np.array([_thresholds(context, line, *each) for each in zip(indexes, counts, strict=True)])
        cuts = {f"cut {k}": Sum((by_item(steps[:, k], Constant(-1.0)),)) for k in range(classes - 1)}
        return Learnt(Ordinal(classes=classes), {"eta": Sum((slope,)), **cuts})
    start = scale.location if scored else PredictorScale.of_share(context.class_shares(line)[1]).location
    eta = Sum((by_item(declare("easiness", Role.INTERCEPT, intercept_prior(scale), start, scale.scale)), slope))
    if isinstance(guessing := law.arguments.get("guessing"), Expression):
        floor = stated_argument(context, line, "guessing", guessing, signed=True)
        if not ((chances := context.values(floor.factors[0])) >= 0).all() or (chances >= 1).any():
            raise guessing.error("guessing is a chance from 0 to below 1, in every row. For four choices, write 0.25.")
        return Learnt(Guessing(), {"eta": eta, "guessing": floor})
    if not scored:
        return Learnt(Bernoulli(), {"eta": eta})
    sds = [declared.spread(Name.of(line.name, "sd", index=index), scale.scale) for index in indexes]
    return Learnt(Normal(), {"eta": eta, "sd": Sum((by_item(sds),))})


def _class_counts(context: Context, line: Line, law: ItemResponse) -> Floats:
    """How often each item got each answer, as [item, class], and zero for a class that the item does not have.

    It has those that `levels` lists for it, or else for another column of its line, or else those that occur.
    """
    table, levels, scale = context.table, context.spec.levels, context.table.scales[line.name]
    if law.item:
        counts = np.zeros((len(table.scales[law.item]), len(scale)))
        answered = ~np.isnan(table.values[line.name])
        np.add.at(counts, (table.codes(law.item)[answered], table.codes(line.name)[answered]), table.weights[answered])
    else:
        counts = np.array([[(table.values[name] == v) @ table.weights for v in scale.values] for name in line.names])
    has = counts > 0
    if not levels.keys().isdisjoint(line.names):
        has = np.array([np.isin(scale.levels, levels.get(name, scale).levels) for name in line.names])
    has = np.broadcast_to(has, counts.shape)
    return np.asarray((counts + 0.5) * (has | (has.sum(axis=1, keepdims=True) < 2)))


def _thresholds(context: Context, line: Line, index: tuple[str, ...], counts: Floats) -> list[int]:
    """The slot of the log odds of answering k or higher, for each k from 1. An absent class shares the next one's."""
    declared, names, own = context.declared, context.table.scales[line.name].names, np.flatnonzero(counts).tolist()
    starts, prior = -logit(np.cumsum(counts[own])[:-1] / counts.sum()), intercept_prior(PredictorScale())
    slots = [
        declared.scalar(Name.of(line.name, "easiness", index=(*index, names[k])), Role.THRESHOLD, prior, start=start)
        for k, start in zip(own[1:], starts.tolist(), strict=True)
    ]
    declared.keep_in_order(slots, {}, -1.0)
    inner = [slot for slot, (low, high) in zip(slots, pairwise(own), strict=True) for _ in range(high - low)]
    below = [declared.constant(-IMPOSSIBLE) for _ in range(own[0])]
    return [*below, *inner, *(declared.constant(IMPOSSIBLE) for _ in range(len(counts) - 1 - own[-1]))]
