"""`raters` as the model of Dawid and Skene: a true class for each item, and a confusion matrix for each rater."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mismeasure.arrays import Floats, Ints
from mismeasure.bayes.design.units import spread
from mismeasure.bayes.estimators.crowds import Crowd
from mismeasure.bayes.families.bernoulli import Bernoulli
from mismeasure.bayes.families.categorical import Categorical
from mismeasure.bayes.maths.priors import Prior
from mismeasure.bayes.spec.expressions import Expression
from mismeasure.bayes.spec.formulas import Formula
from mismeasure.bayes.spec.lines import RATES, Line, Misclassified, Regression
from mismeasure.bayes.spec.model import ModelSpec
from mismeasure.bayes.spec.parsing import parse_queries
from mismeasure.data.table import Table, recoded, scale_of
from mismeasure.errors import InputError, TooLarge, listing, option
from mismeasure.keys import Reading
from mismeasure.notation.expressions import quoted
from mismeasure.notation.scales import Scale
from mismeasure.recipes.fitted import UNIFORM_SHARE, FitJob
from mismeasure.recipes.tables import Levels, declared_scale, read_job

LEAST_RATINGS = 3
LEANING = Prior("beta", (2.0, 1.0))
MAX_COUNTED, MAX_CELLS = 5_000_000, 20_000_000
FEWEST_POOLED = 20
"""From so many raters up, they are a crowd, and each is taken to be like the rest until their ratings say otherwise."""


@dataclass(frozen=True, slots=True)
class Ratings:
    """In `job`, each of the data's `items` stands as often as `copies` says, in the same order."""

    job: FitJob
    truth: str
    items: tuple[str, ...]
    copies: Ints
    item: str
    rater: str
    rating: str

    @property
    def classes(self) -> tuple[str, ...]:
        return self.job.table.scales[self.rating].names

    def as_crowd(self) -> tuple[Crowd, list[str]]:
        """With the names of the raters who rated something."""
        table = self.job.table
        rated, owner = ~np.isnan(table.values[self.rating]), np.unique(table.codes(self.item), return_inverse=True)[1]
        gold = np.full(owner.max() + 1, -1)
        if self.truth in table.values:
            known = ~np.isnan(table.values[self.truth])
            gold[owner[known]] = table.codes(self.truth)[known]
        codes, raters = np.unique(table.codes(self.rater)[rated], return_inverse=True)
        items, ratings, names = owner[rated], table.codes(self.rating)[rated], table.scales[self.rater].names
        if len(codes) * len(self.classes) ** 2 > MAX_CELLS:
            raise TooLarge(f"The raters' matrices would have more than {MAX_CELLS:,} cells. Merge some classes.")
        order = np.argsort(items, kind="stable")
        crowd = Crowd(items[order], raters[order], ratings[order], gold, len(self.classes))
        return crowd, [names[code] for code in codes.tolist()]


def read_ratings(
    data: Any, reading: Reading, item: str, rater: str, rating: str, count: str | None, levels: Levels, gold: str | None
) -> Ratings:
    options = {option("item"): item, option("rater"): rater, option("rating"): rating, option("truth"): gold}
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
    if np.bincount(owner, rated).max() < LEAST_RATINGS and not gold:
        raise InputError(
            f"{table.origin}: no item has {LEAST_RATINGS} ratings, and with fewer the data cannot say which "
            "rater errs. Add "
            "ratings (one row for each), or write a `fit` model with priors on the raters' accuracy."
        )
    truth, scale = gold or f"true_{rating}", replace(scale, ordered=True)
    table = _with_gold(table, gold, item, scale) if gold else table
    lines = (
        Line((truth,), Regression(Bernoulli() if len(scale) == 2 else Categorical(), Formula()), item),
        Line((rating,), Misclassified(Expression.variable(truth), by=rater)),
    )
    priors = {f"{rating}.confusion": Prior("dirichlet", (float(len(scale)), 1.0))}
    priors = {f"{rating}.{name}": LEANING for name in RATES} if len(scale) == 2 else priors
    queries = parse_queries([f"P({quoted(truth)} = {scale.written(position)})" for position in range(len(scale))])
    spec = ModelSpec(
        lines,
        (),
        () if gold else (truth,),
        {f"{truth}.Intercept": UNIFORM_SHARE, **priors},
        dict.fromkeys(filter(None, [rating, gold]), scale),
        queries,
    )
    items, copies = (
        tuple(map(table.scales[item].names.__getitem__, table.codes(item)[first].tolist())),
        table.weights[first].astype(np.int64),
    )
    table = replace(table, scales=table.scales | {rating: scale})
    return Ratings(
        FitJob(spec, _repeated(table, item, owner, copies) if count else table),
        truth,
        items,
        copies,
        item,
        rater,
        rating,
    )


def _with_gold(table: Table, gold: str, item: str, scale: Scale) -> Table:
    """On the ratings' scale, and in all of an item's rows."""
    values = table.values[gold]
    table.require(gold, np.full(len(table), not np.isnan(values).all()), "the column is empty. Fill in some items.")
    table.require(
        gold,
        np.isnan(values) | (spread(table, values, item) == values),
        "{} differs from another row of the same item, but an item has one true class. Correct either.",
    )
    classes = recoded(values, table.scales.get(gold) or scale_of(values), scale)
    table.require(
        gold,
        ~np.isinf(classes),
        f"{{}} is none of the ratings' classes ({listing(scale.names)}). Spell it as they are, or list the whole scale "
        f"with {option('levels')}.",
    )
    return replace(table.with_values({gold: spread(table, classes, item)}), scales=table.scales | {gold: scale})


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
