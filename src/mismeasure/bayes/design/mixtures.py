"""A regression whose residual is a mixture of normals. Given its latent class, it is an ordinary normal line."""

import math

import numpy as np

from mismeasure.bayes.design.context import Context
from mismeasure.bayes.design.nodes import Piece, Sum
from mismeasure.bayes.design.parameters import Name, Role
from mismeasure.bayes.design.predictors import learn_predictor
from mismeasure.bayes.design.regressions import Learnt, predictor_scale
from mismeasure.bayes.families.categorical import Categorical
from mismeasure.bayes.maths.priors import Prior
from mismeasure.bayes.spec.lines import Components, Line, Regression

SHARE = Prior("beta", (2.0, 2.0))
LOG_SD_SPREAD = 0.6
"""The priors keep each component from vanishing, and from shrinking onto a few values."""


def learn_mixture(context: Context, line: Line, law: Regression, components: Components) -> tuple[Learnt, Learnt]:
    """The line itself, and its class. The components are numbered by their means, from the lowest."""
    declared, scale, count = context.declared, predictor_scale(context, line, law), components.count
    predictor = learn_predictor(context, Name.of(line.name), law.formula, scale)

    def declare(stem: str, first: int, role: Role, prior: Prior, start: float) -> list[int]:
        names = (Name.of(line.name, stem, index=(str(k),)) for k in range(first, count + 1))
        return [declared.scalar(name, role, prior, start=start, step=start) for name in names]

    sd, gap = 0.6 * scale.scale, 2.5 * scale.scale / count
    shares = declare("share", 2, Role.RATE, SHARE, 0.5)
    gaps = declare("gap", 2, Role.SHAPE, Prior("gamma", (2.0, 1.5 / gap)), gap)
    sds = declare("sd", 1, Role.SD, Prior("lognormal", (math.log(sd), LOG_SD_SPREAD)), sd)
    logs, means = declared.mixture(shares, gaps)
    keys = (components.node,)
    arguments = {"eta": Sum((*predictor.pieces, Piece(means, keys))), "sd": Sum((Piece(np.array(sds), keys),))}
    chances = {f"eta {k}": Sum.of_slot(slot) for k, slot in enumerate(logs.tolist())}
    return Learnt(law.family, arguments, predictor.recentrings), Learnt(Categorical(classes=count), chances)
