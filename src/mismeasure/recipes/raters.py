"""`raters` as the model of Dawid and Skene: a true class for each item, and a confusion matrix for each rater."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mismeasure.arrays import Floats, Ints
from mismeasure.data.columns import Table
from mismeasure.errors import InputError, TooLarge
from mismeasure.keys import Reading
from mismeasure.notation.expressions import quoted
from mismeasure.notation.scales import Scale
from mismeasure.recipes.study import CHECKED, Job
from mismeasure.recipes.tables import Levels, declared_scale, read_job

LEAST_RATINGS = 3
MAX_COUNTED = 5_000_000


@dataclass(frozen=True, slots=True)
class Ratings:
    """In `job`, each of the data's `items` stands as often as `copies` says, in the same order."""

    job: Job
    truth: str
    items: tuple[str, ...]
    copies: Ints


def read_ratings(
    data: Any, reading: Reading, item: str, rater: str, rating: str, count: str | None, levels: Levels
) -> Ratings:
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
    _, first, owner = np.unique(table.codes(item), return_index=True, return_inverse=True)
    if count:
        _check_counts(table, item, count, table.weights[first][owner])
    if np.bincount(owner, rated).max() < LEAST_RATINGS:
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
        "query": [f"P({quoted(truth)} = {scale.written(position)})" for position in range(len(scale))],
        "priors": {f"{truth}.Intercept": "logistic(0, 1)", **priors},
        **CHECKED,
    }
    data = {
        name: np.array([*table.scales[name].names, ""])[np.where(np.isnan(values), -1, table.codes(name))]
        if name in table.scales
        else values
        for name, values in table.values.items()
    }
    items, copies = tuple(data[item][first].tolist()), table.weights[first].astype(np.int64)
    return Ratings(Job(keys, _repeated(data, item, owner, copies) if count else data), truth, items, copies)


def _check_counts(table: Table, item: str, count: str, expected: Floats) -> None:
    table.require(
        item,
        table.weights == expected,
        f"{count!r} differs from an earlier row of the item {{}}, but --count is the number of items that share all "
        "of an item's ratings. Give its rows one count; a rating that was repeated gets a row each time.",
    )
    if table.weights.sum() > MAX_COUNTED:
        raise TooLarge(f"--count: the rows stand for more than {MAX_COUNTED:,} ratings. Take a sample of the items.")


def _repeated(data: dict[str, Any], item: str, owner: Ints, copies: Ints) -> dict[str, Any]:
    """Each item's rows, once for each of its copies. The copies are numbered from 0."""
    each = copies[owner]
    rows = np.repeat(np.arange(len(owner)), each)
    copy = np.arange(len(rows)) - (np.cumsum(each) - each)[rows]
    return {name: values[rows] for name, values in data.items()} | {
        item: (np.cumsum(copies) - copies)[owner[rows]] + copy
    }
