"""`raters` as the model of Dawid and Skene: a true class for each item, and a confusion matrix for each rater."""

from typing import Any

import numpy as np

from mismeasure.errors import InputError
from mismeasure.keys import Reading
from mismeasure.notation.expressions import quoted
from mismeasure.notation.scales import Scale
from mismeasure.recipes.study import Job
from mismeasure.recipes.tables import Levels, declared_scale, read_job

LEAST_RATINGS = 3


def raters_job(
    data: Any, reading: Reading, item: str, rater: str, rating: str, count: str | None, levels: Levels
) -> Job:
    options = {"--item": item, "--rater": rater, "--rating": rating}
    table = read_job(data, reading, options, ids=[item, rater], scales={rating: declared_scale(levels)}, count=count)
    rated = ~np.isnan(table.values[rating])
    table.require(
        item,
        ~np.isnan(table.values[item]),
        "the cell is empty, so the rating is of no item. Fill it in, or remove the row.",
    )
    table.require(
        rater,
        ~rated | ~np.isnan(table.values[rater]),
        "the cell is empty, so the rating has no rater. Fill it in, or remove the row.",
    )
    scale = table.scales.get(rating) or Scale(tuple(np.unique(table.values[rating][rated]).tolist()))
    if len(scale) < 2:
        raise InputError(
            f"{table.origin}: {rating!r} has fewer than two classes, so there is nothing to tell apart. Check "
            "the column."
        )
    if np.bincount(table.codes(item), table.weights * rated).max() < LEAST_RATINGS:
        raise InputError(
            f"{table.origin}: no item has {LEAST_RATINGS} ratings, and with fewer the data cannot say which "
            "rater errs. Add "
            "ratings (one row for each), or write a `fit` model with priors on the raters' accuracy."
        )
    truth, two = f"true_{rating}", len(scale) == 2
    priors = (
        {f"{rating}.{name}": "beta(2, 1)" for name in ("sensitivity", "specificity")}
        if two
        else {f"{rating}.confusion": f"dirichlet({len(scale)}, 1)"}
    )
    keys = {
        "model": f"{quoted(truth)}[{quoted(item)}] ~ {'bernoulli' if two else 'categorical'}(1)\n"
        f"{quoted(rating)} ~ misclassified({quoted(truth)}, by={quoted(rater)})",
        "latent": [truth],
        "levels": {rating: list(scale.levels)},
        "query": [f"P({quoted(truth)} = {value:g})" for value in scale.values],
        **({"count": count} if count else {}),
        "priors": {f"{truth}.Intercept": "logistic(0, 1)", **priors},
    }
    data = {
        name: np.array([*table.scales[name].names, ""])[np.where(np.isnan(values), -1, table.codes(name))]
        if name in table.scales
        else values
        for name, values in table.values.items()
    }
    return Job(keys, data | ({count: table.weights} if count else {}))
