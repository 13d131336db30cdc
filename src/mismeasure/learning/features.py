"""What is known of every row, as columns for a regression: proxies, other columns, and products with the proxies."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations_with_replacement, product

import numpy as np

from mismeasure.arrays import Bools, Floats, Ints
from mismeasure.data.table import Table

CONSTANT, PROXY, OTHER, PRODUCT = range(4)
MOST_GRADES, MOST_LEVELS, MOST_PRODUCTS = 10, 200, 300
FARTHEST = 3.0
"""In a product, no factor counts for more sds than this."""


@dataclass(frozen=True, slots=True)
class Feature:
    """A column, or its being at one `level`, in standard units."""

    name: str
    level: float | None
    mean: float
    sd: float

    def of(self, column: Floats) -> Floats:
        return ((column if self.level is None else column == self.level) - self.mean) / self.sd


@dataclass(frozen=True, slots=True)
class Features:
    """A constant, each of `plain`, and the product of each of `pairs` of those. `kinds` has an entry for each."""

    plain: list[Feature]
    pairs: Ints
    kinds: Ints

    @staticmethod
    def of(table: Table, validated: Bools, proxies: Collection[str], others: Collection[str]) -> Features:
        own, rest = (
            [each for name in sorted(names) for each in _features(table, validated, name)]
            for names in (proxies, {*others} - {*proxies})
        )
        grades = [each for name in sorted(proxies) for each in _grades(table, validated, name)]
        plain, first = [*own, *rest, *grades], range(len(own))
        pairs = [
            (i, j)
            for i, j in (*combinations_with_replacement(first, 2), *product(first, range(len(own), len(own + rest))))
            if plain[i].name != plain[j].name or plain[i].level is None
        ]
        pairs = pairs if len(pairs) <= MOST_PRODUCTS else []
        kinds = np.repeat([CONSTANT, PROXY, OTHER, PRODUCT], [1, len(own), len(rest), len(grades) + len(pairs)])
        return Features(plain, np.array(pairs, int).reshape(-1, 2), kinds)

    def matrix(self, values: Mapping[str, Floats], rows: Ints) -> Floats:
        """As [feature, row]."""
        plain = np.reshape([each.of(values[each.name][rows]) for each in self.plain], (-1, len(rows)))
        near = plain.clip(-FARTHEST, FARTHEST)
        return np.vstack([np.ones(len(rows)), plain, near[self.pairs[:, 0]] * near[self.pairs[:, 1]]])


def _features(table: Table, validated: Bools, name: str) -> Iterator[Feature]:
    """Two levels make one feature, and more make one each, so that their order does not matter."""
    column = table.values[name]
    known = ~np.isnan(column)
    values, weights = column[known], table.weights[known]
    low, high = values.min(), values.max()
    if low == high:
        return
    if ((values == low) | (values == high)).all():
        yield _indicator(table, name, high)
    elif name in table.scales and table.scales[name].labelled:
        levels, codes = np.unique(column[validated], return_inverse=True)
        counts = np.bincount(codes, table.weights[validated])
        fewest = np.sort(counts)[-MOST_LEVELS - 1] if len(levels) > MOST_LEVELS else 0
        yield from (_indicator(table, name, level) for level in levels[counts > fewest].tolist())
    else:
        mean = float(np.average(values, weights=weights))
        yield Feature(name, None, mean, float(np.sqrt(np.average((values - mean) ** 2, weights=weights))))


def _grades(table: Table, validated: Bools, name: str) -> list[Feature]:
    """Those of a score with few values, which need not be evenly spaced."""
    levels, labelled = np.unique(table.values[name][validated]), name in table.scales and table.scales[name].labelled
    graded = not labelled and 2 < len(levels) <= MOST_GRADES
    return [_indicator(table, name, level) for level in levels.tolist()] if graded else []


def _indicator(table: Table, name: str, level: float) -> Feature:
    column = table.values[name]
    return Feature(name, level, float(table.weights @ (column == level) / (table.weights @ ~np.isnan(column))), 0.5)
