"""Constants that a pilot fit settles: the smoothness of each s(), and the mean and sd behind a latent's scale()."""

import math

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bayes.design.design import Design
from mismeasure.bayes.design.predictors import FIRST_WIDTH
from mismeasure.bayes.maths.moments import moments
from mismeasure.bayes.post.predict import expanded, predict
from mismeasure.bayes.spec.expressions import Expression
from mismeasure.data.table import Table
from mismeasure.operators import evaluate

WIDTHS = np.geomspace(1e-3, 1e2, 120)
DRAWS, ROWS = 200, 2_000


def scaled_truths(design: Design) -> list[Expression]:
    """The scale() terms whose plug-in values are readings, and so vary more than the truth."""
    spec = design.spec
    factors = {each.label: each for line in spec.lines for formula in line.law.formulas() for each in formula.factors()}
    scaled = (each for each in factors.values() if each.curve and each.curve.kind == "scale")
    return [each for each in scaled if any(name in spec.latent or spec.readings(name) for name in each.variables)]


def tuned_constants(design: Design, table: Table, theta: Floats) -> dict[str, tuple[float, ...]]:
    """From a pilot's values as [draw, slot]."""
    tuned: dict[str, tuple[float, ...]] = {}
    for stem, sds in design.smooths.items():
        (width,) = design.spec.tuned.get(stem, (FIRST_WIDTH,))
        tuned[stem] = (_width(theta[:, list(sds)] / list(sds.values()), width),)
    if factors := scaled_truths(design):
        random = np.random.default_rng(0)
        rows = expanded(table, design.main_unit, ROWS, random)
        values = rows.values | predict(design, theta[:: max(len(theta) // DRAWS, 1)], rows, random)
        for factor in factors:
            with np.errstate(all="ignore"):
                drawn = evaluate(np, factor.term(design.scope), lambda read: values[read.name])
            tuned[factor.label] = moments(drawn, rows.masses)
    return tuned


def _width(wiggles: Floats, before: float) -> float:
    """The posterior mean of the wiggles' prior sd, from draws under the sd `before`.

    The draws show the likelihood as a normal with the information J and the score s at zero. With the prior
    N(0, w**2), the marginal likelihood is proportional to exp(s' (J + 1 / w**2)^-1 s / 2) / sqrt(det(1 + w**2 J)).
    The prior of w is half Cauchy. A mean, unlike a mode, never says that a curve is certainly straight.
    """
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(wiggles.T)))
    information, score = (1 / variances - 1 / before**2).clip(0), wiggles.mean(axis=0) @ axes / variances
    precision = information + 1 / WIDTHS[:, None] ** 2
    score = np.where(information > 0.2 / before**2, score, 0.0)
    log_chance = (score**2 / precision - np.log(precision * WIDTHS[:, None] ** 2)).sum(axis=1) / 2
    log_chance += np.log(WIDTHS / (1 + WIDTHS**2))
    return math.exp(np.average(np.log(WIDTHS), weights=np.exp(log_chance - log_chance.max()) * WIDTHS))
