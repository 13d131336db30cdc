"""Lines that measure a truth. Each is an ordinary family whose predictor is built from the truth."""

import math
from dataclasses import replace

import numpy as np

from mismeasure.arrays import Ints
from mismeasure.bayes.design.context import Context
from mismeasure.bayes.design.labels import ErrorRates
from mismeasure.bayes.design.nodes import Piece, Sum
from mismeasure.bayes.design.parameters import Name, Role
from mismeasure.bayes.design.predictors import learn_predictor
from mismeasure.bayes.design.regressions import Learnt, stated_argument, with_parameters
from mismeasure.bayes.families.base import PredictorScale
from mismeasure.bayes.families.bernoulli import Bernoulli
from mismeasure.bayes.families.binomial import Binomial
from mismeasure.bayes.families.categorical import Categorical
from mismeasure.bayes.families.clipped import Clipped
from mismeasure.bayes.families.rounding import Rounding
from mismeasure.bayes.maths.backend import IMPOSSIBLE
from mismeasure.bayes.maths.priors import Prior
from mismeasure.bayes.spec.expressions import Expression
from mismeasure.bayes.spec.formulas import Formula
from mismeasure.bayes.spec.lines import Coarse, Line, Misclassified, Noisy, Rounded
from mismeasure.notation.terms import Constant

UNIFORM = Prior("uniform", (0.0, 1.0))
RATE_START = 0.85
ROW_SUM_ROUNDING = 0.011


def learn_noisy(context: Context, line: Line, law: Noisy) -> Learnt:
    learnt = Learnt(law.family, {"eta": Sum.of_term(context.term(law.measured))})
    with np.errstate(all="ignore"):
        return with_parameters(context, line, learnt, law.family.predictor_scale(context.outcome(line)).scale)


def learn_coarse(context: Context, line: Line, law: Coarse) -> Learnt:
    arguments = {
        key: stated_argument(context, line, key, each, signed=key != "to")
        for key, each in law.arguments.items()
        if isinstance(each, Expression)
    }
    family = Rounding() if isinstance(law, Rounded) else Clipped()
    return Learnt(family, {"eta": Sum.of_term(context.term(law.measured)), **arguments})


def learn_misclassified(context: Context, line: Line, law: Misclassified) -> tuple[Learnt, ErrorRates]:
    """With two classes, eta is logit(sensitivity) where the truth is positive and -logit(specificity) where not."""
    if law.confusion is not None or len(context.table.scales[law.truth]) > 2:
        return _confusion(context, line, law)
    declared, (keys, indexes) = context.declared, context.levels_of(line, law.by)
    learnt, pieces = Learnt(Binomial() if "trials" in law.arguments else Bernoulli(), {}), list[Piece]()
    sides = {"sensitivity": (1, (), 0.6), "specificity": (0, (Constant(-1.0),), 0.9)}
    rates = {
        key: _rates(context, line, key, indexes) for key in sides if not isinstance(law.arguments.get(key), Formula)
    }
    log_odds: list[dict[int, float]] = [{} for _ in indexes]
    logits = {key: declared.logits(slots) for key, slots in rates.items()}
    for key, (position, sign, typical) in sides.items():
        if isinstance(formula := law.arguments.get(key), Formula):
            predictor = learn_predictor(context, Name.of(line.name, key), formula, PredictorScale.of_share(typical))
            own, learnt = predictor.pieces, learnt.plus({}, *predictor.recentrings)
            at_means = [predictor.means | ({} if predictor.intercept is None else {predictor.intercept: 1.0})] * len(
                indexes
            )
        else:
            own = (Piece(logits[key].reshape([len(indexes)] * len(keys)), keys),)
            at_means = [{slot: 1.0} for slot in logits[key].tolist()]
        truth = context.scope.is_level(law.truth, position)
        pieces += [replace(piece, factors=(*piece.factors, *sign, truth)) for piece in own]
        log_odds = [before | more for before, more in zip(log_odds, at_means, strict=True)]
    learnt = learnt.plus({"eta": Sum(tuple(pieces))})
    return with_parameters(context, line.with_law(replace(law, by=None)), learnt, 1.0), ErrorRates(
        line, rates, log_odds
    )


def _rates(context: Context, line: Line, key: str, indexes: list[tuple[str, ...]]) -> Ints:
    declared, stated = context.declared, line.law.arguments.get(key)
    if not isinstance(stated, Expression):
        names = (Name.of(line.name, key, index=index) for index in indexes)
        return np.array([declared.scalar(name, Role.RATE, UNIFORM, start=RATE_START) for name in names])
    if not 0 <= (value := stated.value(context.spec.constants)) <= 1:
        raise stated.error(f"a {key} lies between 0 and 1, not at {value:g}. Write 90% as 0.9.")
    return np.full(len(indexes), declared.constant(value))


def _confusion(context: Context, line: Line, law: Misclassified) -> tuple[Learnt, ErrorRates]:
    declared, classes = context.declared, context.table.scales[law.truth].names
    (keys, indexes), size = context.levels_of(line, law.by), len(classes)
    entries: Ints | None = None
    logs: Ints
    if law.confusion is not None:
        rows = [[cell.value(context.spec.constants) for cell in row] for row in law.confusion]
        square = [len(row) for row in rows] == [size] * size
        if not square or np.min(rows) < 0 or np.abs(np.sum(rows, axis=1) - 1).max() > ROW_SUM_ROUNDING:
            raise line.error(
                f"the matrix needs a row for each true class ({', '.join(classes)}), of probabilities that sum to 1."
            )
        keys, logs = (), np.array([[declared.constant(math.log(p) if p else IMPOSSIBLE) for p in row] for row in rows])
    else:
        names = [
            [Name.of(line.name, "confusion", index=(*index, a, b)) for b in classes]
            for index in indexes
            for a in classes
        ]
        flat, flat_logs = declared.simplexes(names, Prior("dirichlet", (float(size), 1.0)))
        entries, logs = flat.reshape(-1, size, size), flat_logs.reshape(*[len(indexes)] * len(keys), size, size)
    arguments = {f"eta {k}": Sum((Piece(logs[..., k], (*keys, law.truth)),)) for k in range(size)}
    return Learnt(Categorical(classes=size), arguments), ErrorRates(line, matrices=entries)
