"""`raters` as the model of Dawid and Skene: a true class for each item, and a confusion matrix for each rater."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mismeasure.arrays import Floats, Ints
from mismeasure.bayes.families.bernoulli import Bernoulli
from mismeasure.bayes.families.categorical import Categorical
from mismeasure.bayes.maths.priors import Prior
from mismeasure.bayes.spec.expressions import Expression
from mismeasure.bayes.spec.formulas import Formula
from mismeasure.bayes.spec.lines import RATES, Line, Misclassified, Regression
from mismeasure.bayes.spec.model import ModelSpec
from mismeasure.bayes.spec.parsing import parse_queries
from mismeasure.data.columns import Table, scale_of
from mismeasure.errors import InputError, TooLarge, option
from mismeasure.keys import Reading
from mismeasure.notation.expressions import quoted
from mismeasure.notation.scales import Scale
from mismeasure.recipes.fitted import UNIFORM_SHARE, FitJob
from mismeasure.recipes.tables import Levels, declared_scale, read_job

LEAST_RATINGS = 3
LEANING = Prior("beta", (2.0, 1.0))
MAX_COUNTED = 5_000_000


@dataclass(frozen=True, slots=True)
class Ratings:
    """In `job`, each of the data's `items` stands as often as `copies` says, in the same order."""

    job: FitJob
    truth: str
    items: tuple[str, ...]
    copies: Ints


def read_ratings(
    data: Any, reading: Reading, item: str, rater: str, rating: str, count: str | None, levels: Levels
) -> Ratings:
    options = {option("item"): item, option("rater"): rater, option("rating"): rating}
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
    scale = table.scales.get(rating) or scale_of(table.values[rating])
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
    truth, scale = f"true_{rating}", replace(scale, ordered=True)
    lines = (
        Line((truth,), Regression(Bernoulli() if len(scale) == 2 else Categorical(), Formula()), item),
        Line((rating,), Misclassified(Expression.variable(truth), by=rater)),
    )
    priors = {f"{rating}.confusion": Prior("dirichlet", (float(len(scale)), 1.0))}
    priors = {f"{rating}.{name}": LEANING for name in RATES} if len(scale) == 2 else priors
    queries = parse_queries([f"P({quoted(truth)} = {scale.written(position)})" for position in range(len(scale))])
    spec = ModelSpec(lines, (), (truth,), {f"{truth}.Intercept": UNIFORM_SHARE, **priors}, {rating: scale}, queries)
    items, copies = (
        tuple(table.scales[item].names[i] for i in table.codes(item)[first]),
        table.weights[first].astype(np.int64),
    )
    table = replace(table, scales=table.scales | {rating: scale})
    return Ratings(FitJob(spec, _repeated(table, item, owner, copies) if count else table), truth, items, copies)


def _check_counts(table: Table, item: str, count: str, expected: Floats) -> None:
    table.require(
        item,
        table.weights == expected,
        f"{count!r} differs from an earlier row of the item {{}}, but {option('count')} is the number of items that "
        "share all of an item's ratings. Give its rows one count; a rating that was repeated gets a row each time.",
    )
    if table.weights.sum() > MAX_COUNTED:
        raise TooLarge(
            f"{option('count')}: the rows stand for more than {MAX_COUNTED:,} ratings. Take a sample of the items."
        )


def _repeated(table: Table, item: str, owner: Ints, copies: Ints) -> Table:
    """Each item's rows, once for each of its copies. The copies are numbered from 0."""
    each = copies[owner]
    rows = np.repeat(np.arange(len(owner)), each)
    copy = np.arange(len(rows)) - (np.cumsum(each) - each)[rows]
    numbers = 1.0 * ((np.cumsum(copies) - copies)[owner[rows]] + copy)
    scales = table.scales | {item: Scale(tuple(np.arange(float(copies.sum())).tolist()))}
    return replace(table.take(rows).with_values({item: numbers}), scales=scales, weights=np.ones(len(rows)))
