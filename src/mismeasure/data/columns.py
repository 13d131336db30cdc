"""Whole columns as numbers, for the engines that need every row."""

import hashlib
import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from mismeasure.arrays import Bools, Floats, Ints
from mismeasure.data.amounts import amount_column, bad_amount, check_thousands, is_bad
from mismeasure.data.cells import Column
from mismeasure.data.levels import coded
from mismeasure.data.source import Source, by_codes
from mismeasure.data.strays import Strays
from mismeasure.data.survey import SurveyDesign
from mismeasure.errors import InputError, TooLarge
from mismeasure.notation.scales import Scale, spelled

MAX_ROWS = 20_000_000


@dataclass(frozen=True, slots=True)
class Table:
    """Labels are held as positions on their scale, and empty cells as NaN. `rows` are the input's row numbers.

    `weights` say how many units each row stands for in the sample.
    """

    origin: str
    values: dict[str, Floats]
    scales: dict[str, Scale]
    rows: Ints
    weights: Floats
    survey: SurveyDesign | None = None

    @property
    def masses(self) -> Floats:
        """Each row's part of the population: its count, times any survey weight."""
        return self.weights if self.survey is None else self.weights * self.survey.weights

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, rows: Ints | Bools) -> Table:
        values = {name: column[rows] for name, column in self.values.items()}
        survey = self.survey and self.survey.take(rows)
        return replace(self, values=values, rows=self.rows[rows], weights=self.weights[rows], survey=survey)

    def with_values(self, values: Mapping[str, Floats]) -> Table:
        return replace(self, values={**self.values, **values})

    def codes(self, name: str) -> Ints:
        """Positions on the column's scale. Empty cells get the last."""
        return np.searchsorted(self.scales[name].values[:-1], self.values[name])

    def shown(self, name: str, row: int) -> str:
        value, scale = self.values[name][row], self.scales.get(name)
        return (
            "empty"
            if np.isnan(value)
            else repr(scale.names[int(value)])
            if scale and scale.labelled
            else spelled(value)
        )

    def require(self, name: str, good: Bools, message: str) -> None:
        """Refuse the first row that is not good. `{}` in the message stands for its cell."""
        if not good.all():
            row = int(np.argmin(good))
            raise InputError(f"{self.place(name, row)}: {message.replace('{}', self.shown(name, row), 1)}")

    def fingerprint(self) -> str:
        """Of the values as they were read, so the same in any format."""
        names = sorted(self.values)
        labels = [self.scales[name].names for name in names if name in self.scales and self.scales[name].labelled]
        return fingerprint([names, labels, self.masses, *(self.values[name] for name in names)])

    def place(self, name: str, row: int) -> str:
        return f"{self.origin}, column {name!r}, row {self.rows[row]:,}"

    def survey_design(self, weight: str | None, cluster: str | None, strata: str | None) -> SurveyDesign:
        """That which some columns give. The clusters and the strata were read as ids."""
        for name in filter(None, (weight, cluster, strata)):
            message = "the cell is empty, or a word for that such as NA. Give it a value, or remove the row."
            self.require(name, ~np.isnan(self.values[name]), message)
        weights = self.values[weight] if weight else np.ones(len(self))
        if weight:
            self.require(weight, np.full(len(self), weight not in self.scales), "a weight must be a number, not {}.")
            self.require(weight, weights >= 0, "a weight cannot be negative, and this one is {}. Correct it.")
            self.require(weight, np.full(len(self), weights.any()), "every weight is zero. Check the column.")
        codes = (self.codes(name) if name else None for name in (strata, cluster))
        return SurveyDesign.of(weights, next(codes), next(codes), self.weights, partial(self.place, strata or ""))


def read_columns(
    source: Source,
    columns: Mapping[str, Column],
    declared: Mapping[str, Scale],
    ids: Collection[str],
    count: str | None,
) -> Table:
    """`ids` name units or groups, so each distinct text is one level. Rows with a count of zero are left out."""
    columns = by_codes(columns, declared)
    amounts = {"count": amount_column(source, "count", count, columns)} if count else {}
    textual = {name for name in columns if name in ids or name in declared}
    parts = [
        f"{column.sql}::VARCHAR" if name in textual else _numbers(source, column) for name, column in columns.items()
    ]
    spacing, strays = source.is_spacing(), Strays(source, columns, declared, amounts.get("count"))
    bad = is_bad(source, "count", amounts["count"]) if count else "false"
    amount = f"coalesce({source.number(amounts['count'])}, 0)" if count else "1"
    *fetched, counts, is_wrong, is_spacing, is_suspect = _fetched(
        source, [*parts, amount, bad, spacing, strays.suspect()]
    )
    strays.check(suspect=bool(is_suspect.any()), filled=not is_spacing.all())
    check_thousands(source, (column for name, column in columns.items() if name not in textual))
    if (is_wrong & ~is_spacing).any():
        raise bad_amount(source, amounts, f"NOT {spacing}", shares=False)
    values, scales = {}, {}
    for (name, column), cells in zip(columns.items(), fetched, strict=True):
        if name not in textual and not np.isinf(cells).any():
            values[name] = np.asarray(cells, float)
            continue
        texts = (cells if name in textual else _fetched(source, [f"{column.sql}::VARCHAR"])[0]).tolist()
        scale, codes = coded(source, column, texts, declared.get(name), ids=name in ids)
        values[name] = np.array([*scale.values, np.nan])[codes]
        if name in textual or scale.labelled:
            scales[name] = scale
    table = Table(source.name, values, scales, np.arange(1, len(counts) + 1), np.asarray(counts, float))
    table = table.take(~is_spacing) if is_spacing.any() else table
    if count is None:
        return table
    if not table.weights.any():
        raise InputError(f"{source.name}: every count is zero, so there are no data. Check the file.")
    if columns:
        empty = np.array([np.isnan(table.values[name]) for name in columns])
        strays.check_unlabelled(table.weights, np.asarray(empty.all(axis=0)), np.asarray(empty.any(axis=0)))
    return table.take(table.weights > 0)


def read_texts(source: Source, names: Collection[str], place: str) -> dict[str, Any]:
    """Some columns as they are written, for every row of the input."""
    parts = [f"coalesce({source.column(name, place).sql}::VARCHAR, '')" for name in names]
    return dict(zip(names, _fetched(source, parts), strict=True))


def fingerprint(parts: Iterable[Any]) -> str:
    """The SHA-256 of some arrays and lists of names."""
    digest = hashlib.sha256()
    for part in parts:
        is_array = isinstance(part, np.ndarray)
        digest.update(
            np.where(np.isnan(part), np.nan, part + 0.0).astype("<f8").tobytes()
            if is_array
            else json.dumps(part).encode()
        )
    return digest.hexdigest()


def signed_parts(source: Source, column: Column) -> tuple[Column, Column]:
    """A column with cells such as <0.6 and >200, as its numbers and as their signs: -1, 1, or 0 for none."""
    text, number = source.text(column), r"\s*([-+\x{2212}]?[.,]?[0-9])"
    below, above = (f"regexp_matches({text}, '^(?:{sign}){number}')" for sign in ("<=?|≤", ">=?|≥"))
    bare = f"regexp_replace({text}, '^(?:[<>]=?|≤|≥){number}', '\\1')"
    signs = f"(CASE WHEN {below} THEN -1 WHEN {above} THEN 1 WHEN NOT {source.is_empty(column)} THEN 0 END)"
    return column if column.numeric else replace(column, sql=bare), Column(column.name, signs, numeric=True)


def stacked(tables: Sequence[Table], names: Collection[str]) -> Table:
    """Some columns of several tables, one below the other, on the union of their scales. An absent one is empty."""
    values, scales = {}, {}
    for name in names:
        own = [table.values.get(name, np.full(len(table), np.nan)) for table in tables]
        if any(name in table.scales for table in tables):
            each = [table.scales.get(name) or scale_of(column) for table, column in zip(tables, own, strict=True)]
            scales[name] = _union([scale for scale in each if len(scale)])
            own = [recoded(column, scale, scales[name]) for column, scale in zip(own, each, strict=True)]
        values[name] = np.concatenate(own)
    rows, weights = (np.concatenate([getattr(table, key) for table in tables]) for key in ("rows", "weights"))
    return Table(" and ".join(table.origin for table in tables), values, scales, rows, weights)


def recoded(values: Floats, old: Scale, new: Scale) -> Floats:
    """The same levels on another scale. One that it lacks is infinite."""
    by_name = dict(zip(map(spelled, new.levels), new.values, strict=True))
    places = np.array([*(by_name.get(spelled(level), np.inf) for level in old.levels), np.nan])
    return places[np.searchsorted(old.values, values)]


def _union(scales: Sequence[Scale]) -> Scale:
    levels = {level for scale in scales for level in scale.levels}
    if levels == set(scales[0].levels):
        return scales[0]
    if any(scale.labelled for scale in scales):
        return Scale(tuple(sorted(set(map(spelled, levels)))), ordered=False)
    return Scale(tuple(sorted(levels)))


def _numbers(source: Source, column: Column) -> str:
    """SQL for a column with NaN for an empty cell, and infinity for one that is no number."""
    return f"coalesce({source.number(column)}, CASE WHEN {source.is_empty(column)} THEN 'nan' ELSE 'inf' END::DOUBLE)"


def _fetched(source: Source, parts: Sequence[str]) -> list[Any]:
    named = ", ".join(f"{part} AS _{i}" for i, part in enumerate(parts))
    found = list(
        source.database.execute(f"SELECT {named} FROM {source.rows} LIMIT {MAX_ROWS + 1}").fetchnumpy().values()
    )
    if len(found[0]) > MAX_ROWS:
        raise TooLarge(f"{source.name}: a fit takes at most {MAX_ROWS:,} rows. Count identical rows, or take a sample.")
    return found


def scale_of(values: Floats) -> Scale:
    """The numbers that occur."""
    return Scale(tuple(np.unique(values[~np.isnan(values)]).tolist()))


def distinct(columns: Sequence[Floats | Ints], length: int, *, most: int | None = None) -> tuple[Ints, Ints] | None:
    """One example of each distinct row, and each row's example; None if there are more than `most`."""
    pattern, examples = np.zeros(length, np.int64), np.zeros(min(length, 1), np.int64)
    for column in columns:
        levels, codes = np.unique(column, return_inverse=True)
        if most is not None and len(levels) > most:
            return None
        _, examples, pattern = np.unique(pattern * len(levels) + codes, return_index=True, return_inverse=True)
    return None if most is not None and len(examples) > most else (examples, pattern)


def all_distinct(columns: Sequence[Floats | Ints], length: int) -> tuple[Ints, Ints]:
    found = distinct(columns, length)
    assert found is not None
    return found


def group_codes(columns: Sequence[Ints]) -> tuple[Ints, Ints]:
    """As `all_distinct`, for whole numbers from 0 up, which seldom need sorting."""
    length = len(columns[0])
    key, span = np.zeros(length, np.int64), 1
    for column in columns:
        size = int(column.max()) + 1
        if span * size > 2**62:
            key, span = np.unique(key, return_inverse=True)[1], length
        key, span = key * size + column, span * size
    if span > 4 * length + 1024:
        _, examples, numbers = np.unique(key, return_index=True, return_inverse=True)
        return examples, numbers.astype(np.int32)
    example = np.full(span, -1, np.int32)
    example[key] = np.arange(length, dtype=np.int32)
    present = example >= 0
    return example[present], (np.cumsum(present, dtype=np.int32) - 1)[key]
