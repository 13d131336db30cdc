"""Count the rows of a table by some discrete columns, streaming over it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from mismeasure.arrays import Floats, Ints
from mismeasure.data.amounts import amount_column, bad_amount, check_thousands, is_bad
from mismeasure.data.cells import PADDING, Column, literal
from mismeasure.data.grouping import group_codes
from mismeasure.data.levels import coded
from mismeasure.data.source import Source, by_codes
from mismeasure.data.strays import Strays
from mismeasure.data.survey import SurveyDesign
from mismeasure.data.table import Table
from mismeasure.errors import InputError, TooLarge
from mismeasure.notation.scales import MAX_LEVELS, Scale

MAX_GROUPS = 2_000_000


@dataclass(frozen=True, slots=True)
class Roles:
    """The columns that say how much a row counts, by the key that names each.

    `ids` are the variables that are adjusted for, and `arms` those whose numbers may be names too. `continuous`
    ones may have any number of values.
    """

    count: str | None = None
    probability: str | None = None
    weight: str | None = None
    cluster: str | None = None
    strata: str | None = None
    ids: Collection[str] = ()
    arms: Collection[str] = ()
    continuous: Collection[str] = ()


@dataclass(frozen=True, slots=True)
class Spread:
    """Counts on other scales: each row of `codes` takes one of `fractions` of one of their `entries`."""

    scales: dict[str, Scale]
    codes: Ints
    entries: Ints
    fractions: Floats

    @staticmethod
    def whole(scales: dict[str, Scale], codes: Ints) -> Spread:
        """Each row of `codes` takes all of its own entry."""
        return Spread(scales, codes, np.arange(len(codes)), np.ones(len(codes)))


@dataclass(frozen=True, slots=True)
class Counts:
    """One entry for each distinct combination of cells (and stratum and cluster). An empty cell has the code -1.

    Rows with a weight of zero are no `units`, but belong to the `survey`.
    """

    scales: dict[str, Scale]
    codes: Ints
    units: Floats
    weights: Floats
    squared_weights: Floats
    largest_weights: Floats
    survey: SurveyDesign

    def column(self, name: str) -> Ints:
        return self.codes[:, list(self.scales).index(name)]

    def numbers(self, name: str) -> Floats:
        """NaN for an empty cell."""
        return np.asarray(np.append(self.scales[name].array, np.nan)[self.column(name)])

    def regrouped(self, spread: Spread) -> Counts:
        """On other scales, with equal entries merged."""
        codes, entries = spread.codes, spread.entries
        survey = self.survey.take(entries)
        keys = [*(codes.T + 1), survey.strata, *([] if survey.clusters is None else [survey.clusters])]
        examples, group = group_codes(keys)
        units, weights, squares = (
            np.bincount(group, each[entries] * spread.fractions).astype(float)
            for each in (self.units, self.weights, self.squared_weights)
        )
        largest = np.zeros(len(examples))
        np.maximum.at(largest, group, self.largest_weights[entries])
        return Counts(spread.scales, codes[examples], units, weights, squares, largest, survey.take(examples))


def tally(source: Source, columns: Mapping[str, Column], declared: Mapping[str, Scale], roles: Roles) -> Counts:
    """Counts by `columns`, which maps each variable to its column."""
    columns = by_codes(columns, declared)
    named = {"count": roles.count, "probability": roles.probability, "weight": roles.weight}
    if roles.count is not None and roles.count == roles.weight:
        raise InputError(f"`count` and `weight` both name {roles.count!r}, which would count it twice. Keep one.")
    # A weight may well be a variable of the model too, as when it is constant within strata.
    amounts = {
        key: amount_column(source, key, name, {} if key == "weight" else columns)
        for key, name in named.items()
        if name is not None
    }
    named = {"strata": roles.strata, "cluster": roles.cluster}
    design = {key: source.column(name, key) for key, name in named.items() if name}
    keys = [*columns.values(), *design.values()]
    strays = Strays(
        source, columns, declared, amounts.get("count") or amounts.get("probability"), amounts.get("weight")
    )
    groups = _groups(source, keys, amounts, strays, "true")
    # Telling a blank row takes every column, so it waits until the model's own are blank somewhere.
    blank = any(all(not (cell or "").strip(PADDING) for cell in group[: len(keys)]) for group in groups)
    kept = f"NOT {source.is_spacing()}" if blank and source.is_spacing() != "false" else "true"
    if kept != "true":
        groups = _groups(source, keys, amounts, strays, kept)
    strays.check(suspect=any(group[-1] for group in groups), filled=bool(groups))
    *cells, listed, units, weights, squares, largest, bad, _ = zip(*groups, strict=True)
    if any(bad):
        raise bad_amount(source, amounts, kept, shares=True)
    numbers = [column for name, column in columns.items() if name not in roles.ids]
    check_thousands(source, [*numbers, *amounts.values()])
    scales, codes = {}, []
    for (name, column), texts in zip(columns.items(), cells, strict=False):
        if name not in roles.continuous and len(set(texts)) > MAX_LEVELS:
            raise too_many_levels(source, name)
        scales[name], positions = coded(
            source, column, texts, declared.get(name), ids=name in roles.ids, arms=name in roles.arms
        )
        codes.append(positions)
    counts = Counts(
        scales,
        np.column_stack(codes),
        np.array(units, float),
        np.array(weights, float),
        np.array(squares, float),
        np.array(largest, float),
        _survey(source, design, cells[len(columns) :], np.array(listed, float), kept),
    )
    _check_sums(strays, counts, amounts)
    return counts


def too_many_levels(source: Source, name: str) -> TooLarge:
    return TooLarge(
        f"{source.name}: {name!r} has more than {MAX_LEVELS:,} levels. Merge them into bands or, in a model of "
        f"`bounds`, declare it continuous: levels = {{ {name} = {{ range = [0, inf] }} }}."
    )


def row_counts(table: Table, scales: Mapping[str, Scale], survey: SurveyDesign) -> Counts:
    """One entry for each row of a table."""
    codes = [
        np.where(np.isnan(table.values[name]), -1, np.searchsorted(scale.values, table.values[name]))
        for name, scale in scales.items()
    ]
    units, weights = table.weights, survey.weights
    return Counts(
        dict(scales),
        np.column_stack(codes),
        units * (weights > 0),
        units * weights,
        units * weights**2,
        weights,
        survey,
    )


def _groups(
    source: Source, keys: list[Column], amounts: dict[str, Column], strays: Strays, kept: str
) -> list[tuple[str | None, ...]]:
    size = source.number(strays.amount) if strays.amount else "1"
    weight = source.number(amounts["weight"]) if "weight" in amounts else "1"
    bad = " OR ".join(is_bad(source, key, column) for key, column in amounts.items()) or "false"
    cells = ", ".join(f"{key.sql}::VARCHAR" for key in keys)
    groups = source.fetch(
        f"SELECT {cells}, sum({size}), sum({size} * sign({weight})), sum({size} * {weight}), sum({size} * {weight} * "
        f"{weight}), max({weight}), bool_or({bad}), bool_or({strays.suspect()}) FROM {source.rows} WHERE {kept} GROUP "
        f"BY ALL LIMIT {MAX_GROUPS + 1}"
    )
    if len(groups) > MAX_GROUPS:
        raise TooLarge(f"{source.name}: more than {MAX_GROUPS:,} distinct rows. Merge levels into bands.")
    return sorted(groups, key=lambda group: [cell or "" for cell in group[: len(keys)]])


def _survey(
    source: Source, design: dict[str, Column], cells: Sequence[Sequence[str | None]], counts: Floats, kept: str
) -> SurveyDesign:
    codes = {}
    for (key, column), texts in zip(design.items(), cells, strict=True):
        codes[key] = coded(source, column, texts, None, ids=True)[1]
        if (codes[key] < 0).any():
            where, _ = source.first(column, f"{kept} AND {source.is_empty(column)}")
            raise InputError(f"{where}: the {'cluster' if key == 'cluster' else 'stratum'} is empty. Fill it in.")

    def place(entry: int) -> str:
        column = design["strata"]
        return source.first(column, f"{column.sql}::VARCHAR = {literal(cells[0][entry] or '')}")[0]

    return SurveyDesign.of(np.ones(len(counts)), codes.get("strata"), codes.get("cluster"), counts, place)


def _check_sums(strays: Strays, counts: Counts, amounts: dict[str, Column]) -> None:
    name, total = strays.source.name, counts.weights.sum()
    if total <= 0:
        raise InputError(f"{name}: every {' or '.join(amounts)} is zero, so there are no data. Check the file.")
    if strays.amount:
        strays.check_unlabelled(counts.units, counts.codes.max(axis=1) < 0, counts.codes.min(axis=1) < 0)
    if "probability" in amounts and abs(total - 1) > 0.005:
        raise InputError(
            f"{name}: the column {amounts['probability'].name!r} sums to {total:.6g}, not 1. It must hold the "
            "joint probability of each row. For numbers of units, name it under `count`."
        )
