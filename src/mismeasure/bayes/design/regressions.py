"""Lines that regress a node on a formula. What is particular to a family comes from the family itself."""

import math
from dataclasses import dataclass, replace

import numpy as np

from mismeasure.bayes.design.context import Context
from mismeasure.bayes.design.group_terms import Recentring
from mismeasure.bayes.design.nodes import Piece, Sum, Watch
from mismeasure.bayes.design.parameters import Name, Role
from mismeasure.bayes.design.predictors import Predictor, intercept_prior, learn_predictor
from mismeasure.bayes.families.base import (
    Classes,
    Count,
    Family,
    ParameterSpec,
    Positive,
    Predictors,
    PredictorScale,
    Units,
)
from mismeasure.bayes.families.hurdle import Hurdle
from mismeasure.bayes.families.links import logit
from mismeasure.bayes.spec.expressions import Expression
from mismeasure.bayes.spec.formulas import Formula
from mismeasure.bayes.spec.implied import is_trait
from mismeasure.bayes.spec.lines import Line, Noisy, Regression
from mismeasure.notation.terms import Constant, apply, reads


@dataclass(frozen=True, slots=True)
class Learnt:
    """What the nodes of one line share."""

    family: Family
    arguments: dict[str, Sum]
    recentrings: tuple[Recentring, ...] = ()
    watch: Watch | None = None

    def plus(self, arguments: dict[str, Sum], *recentrings: Recentring) -> Learnt:
        return replace(self, arguments=self.arguments | arguments, recentrings=(*self.recentrings, *recentrings))

    def with_predictor(self, key: str, predictor: Predictor, *, loglinear: bool = False) -> Learnt:
        return self.plus({key: Sum(predictor.pieces, loglinear)}, *predictor.recentrings)


def learn_regression(context: Context, line: Line, law: Regression) -> Learnt:
    if isinstance(law.family, Classes):
        family = replace(law.family, classes=len(context.table.scales[line.name]))
        return CLASS_PREDICTORS[family.predictors](context, line, law.formula, family)
    learnt, scale = Learnt(law.family, {}), predictor_scale(context, line, law)
    stated, estimated = context.outcome(line).stated, law.family.parameters
    # With groups the residual's sd comes first, so that a prior for `y.sd` is not also taken for `y.sd[g]`.
    if law.formula.groups:
        learnt = with_parameters(context, line, learnt, scale.scale)
    follows = [key for key in scale.coupling if key not in law.arguments and not law.by and () in law.formula.terms]
    shift = sum(
        amount * stated.get(key, estimated[key].start) for key, amount in scale.coupling.items() if key not in follows
    )
    mean_zero = line.implied and is_trait(context.spec, line.name)
    predictor = learn_predictor(context, Name.of(line.name), law.formula, scale, shift=shift, mean_zero=mean_zero)
    learnt = learnt.with_predictor("eta", predictor)
    if not law.formula.groups:
        learnt = with_parameters(context, line, learnt, scale.scale)
    if follows and predictor.intercept is not None:
        coupled = {int(learnt.arguments[key].pieces[0].slots): scale.coupling[key] for key in follows}
        context.declared.centre(predictor.intercept, predictor.means | coupled)
    return learnt if law.crossing is None else _with_hurdle(context, line, law.crossing, learnt)


def with_parameters(context: Context, line: Line, learnt: Learnt, scale: float) -> Learnt:
    """Add the family's arguments beside its predictor. `by` splits the first."""
    for position, (key, spec) in enumerate(learnt.family.parameters.items()):
        argument, by = line.law.arguments.get(key), None if position else line.law.by
        if isinstance(argument, Formula):
            if by:
                raise line.error(f"by= leaves no room for a formula of the {key}. Put {by} in the formula.")
            location = math.log(spec.start if spec.prior else 0.7 * scale)
            logs = PredictorScale(location, units=Units.LOG)
            predictor = learn_predictor(context, Name.of(line.name, key), argument, logs)
            learnt = learnt.with_predictor(key, predictor, loglinear=True)
        elif argument is None or by:
            learnt = learnt.plus({key: _estimated(context, line, key, spec, scale, by, argument)})
        else:
            learnt = learnt.plus({key: stated_argument(context, line, key, argument)})
    return learnt


def stated_argument(context: Context, line: Line, key: str, expression: Expression, *, signed: bool = False) -> Sum:
    """An argument that the line gives as a number, a column or, for an sd, any arithmetic."""
    term = context.term(expression)
    if latent := [read.name for read in reads(term) if read.name not in context.table.values]:
        if key == "sd":
            return Sum.of_term(apply("abs", term))
        family = getattr(getattr(context.spec.nodes.get(latent[0]), "law", None), "family", None)
        if not (key == "trials" and expression.name and isinstance(family, Count)):
            allowed = "a number, a column or a latent count" if key == "trials" else "a number or a column"
            raise expression.error(f"{key} must be {allowed}, and {latent[0]!r} is latent.")
    if isinstance(term, Constant) and not signed:
        whole = key == "trials"
        if term.value < 0 or (term.value == 0 and not isinstance(line.law, Noisy)) or (whole and term.value % 1):
            raise expression.error(f"{key} cannot be {term.value:g}. It must be {'whole and ' * whole}above zero.")
    return Sum.of_term(term)


def _estimated(
    context: Context, line: Line, key: str, spec: ParameterSpec, scale: float, by: str | None, first: Expression | None
) -> Sum:
    """One parameter, or one for each level of `by`. A stated number is then the `first` level's."""
    declared, (keys, indexes) = context.declared, context.levels_of(line, by)
    slots = []
    if first is not None:
        if (value := first.value(context.spec.constants)) <= 0:
            raise first.error(f"{key} cannot be {value:g}. It must be above zero.")
        slots.append(declared.constant(value))
    for index in indexes[len(slots) :]:
        name = Name.of(line.name, key, index=index)
        slots.append(
            declared.scalar(name, Role.SHAPE, spec.prior, start=spec.start)
            if spec.prior
            else declared.spread(name, scale)
        )
    return Sum((Piece(np.reshape(slots, [len(slots)] * len(keys)), keys),))


def predictor_scale(context: Context, line: Line, law: Regression) -> PredictorScale:
    outcome = context.outcome(line)
    if law.crossing is not None:
        outcome = replace(outcome, values=np.where(outcome.values > 0, outcome.values, np.nan))
    with np.errstate(all="ignore"):
        scale = law.family.predictor_scale(outcome)
    if scale.units is not Units.OUTCOME:
        return scale
    # Readings that happen to agree say nothing against a spread as large as their known error.
    readings = [
        other
        for other in context.spec.lines
        if other.truth in line.names and not isinstance(law.family, Positive) and not other.law.logs_left
    ]
    errors = [context.outcome(other).stated.get("sd", 0.0) for other in (line, *readings)]
    return replace(scale, scale=max([scale.scale, *errors]))


def _with_hurdle(context: Context, line: Line, crossing: Formula, learnt: Learnt) -> Learnt:
    assert isinstance(learnt.family, Count | Positive)
    values = context.outcome(line).values
    scale = PredictorScale.of_share(context.moments(np.where(np.isnan(values), np.nan, values > 0))[0])
    predictor = learn_predictor(context, Name.of(line.name, "crossing"), crossing, scale)
    return replace(learnt.with_predictor("crossing", predictor), family=Hurdle(learnt.family))


def _single(context: Context, line: Line, formula: Formula, family: Classes) -> Learnt:
    scale = PredictorScale.of_share(context.class_shares(line)[1])
    return Learnt(family, {}).with_predictor("eta", learn_predictor(context, Name.of(line.name), formula, scale))


def _thresholds(context: Context, line: Line, formula: Formula, family: Classes) -> Learnt:
    predictor = learn_predictor(context, Name.of(line.name), formula, PredictorScale(), thresholds=True)
    names, starts = context.table.scales[line.name].names, logit(np.cumsum(context.class_shares(line))[:-1]).tolist()
    cuts = [
        context.declared.scalar(
            Name.of(line.name, "cut", index=(f"{low}|{high}",)),
            Role.THRESHOLD,
            intercept_prior(PredictorScale()),
            start=start,
        )
        for low, high, start in zip(names, names[1:], starts, strict=False)
    ]
    context.declared.keep_in_order(cuts, {slot: -mean for slot, mean in predictor.means.items()}, 1.0)
    arguments = {f"cut {k}": Sum.of_slot(cut) for k, cut in enumerate(cuts)}
    return Learnt(family, {}).with_predictor("eta", predictor).plus(arguments)


def _by_class(context: Context, line: Line, formula: Formula, family: Classes) -> Learnt:
    learnt, shares = Learnt(family, {"eta 0": Sum()}), context.class_shares(line)
    for k, level in enumerate(context.table.scales[line.name].names[1:], 1):
        scale = PredictorScale(math.log(shares[k] / shares[0]))
        learnt = learnt.with_predictor(
            f"eta {k}", learn_predictor(context, Name.of(line.name, index=(level,)), formula, scale)
        )
    return learnt


CLASS_PREDICTORS = {Predictors.SINGLE: _single, Predictors.THRESHOLDS: _thresholds, Predictors.BY_CLASS: _by_class}
