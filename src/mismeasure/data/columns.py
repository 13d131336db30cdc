"""Whole columns as numbers, for the engines that need every row."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mismeasure.arrays import Bools, Floats, Ints
from mismeasure.data.amounts import bad_amount, check_unlabelled, is_bad
from mismeasure.data.levels import as_number, check_spellings, coded
from mismeasure.data.source import EMPTY, PADDING, Source, identifier
from mismeasure.errors import InputError, TooLarge
from mismeasure.notation.scales import Scale, spelled

MAX_ROWS = 20_000_000
FEW_IDS = 100
"""Among more than this, ids that differ only in case may well be different."""


@dataclass(frozen=True, slots=True)
class Table:
    """Labels are held as positions on their scale, and empty cells as NaN. `rows` are the input's row numbers."""

    origin: str
    values: dict[str, Floats]
    scales: dict[str, Scale]
    rows: Ints
    weights: Floats

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, rows: Ints | Bools) -> Table:
        values = {name: column[rows] for name, column in self.values.items()}
        return replace(self, values=values, rows=self.rows[rows], weights=self.weights[rows])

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
            place = f"{self.origin}, column {name!r}, row {self.rows[row]:,}"
            raise InputError(f"{place}: {message.replace('{}', self.shown(name, row), 1)}")


def read_columns(
    source: Source,
    columns: Mapping[str, str],
    declared: Mapping[str, Scale],
    ids: Collection[str],
    count: str | None,
) -> Table:
    """`ids` name units or groups, so each distinct text is one level. Rows with a count of zero are left out."""
    wanted = {**columns, **({count: source.column(count, "count")} if count else {})}
    textual = {name for name in columns if name in ids or name in declared}
    parts = [
        f"{identifier(column)}::VARCHAR"
        if name in textual
        else f"coalesce({source.number(column)}, CASE WHEN {source.is_empty(column)} THEN 'nan' ELSE 'inf' END::DOUBLE)"
        for name, column in wanted.items()
    ]
    blank, labelling = source.is_spacing(), source.labelling(columns, declared)
    flag = f"CASE WHEN {source.is_total(labelling)} THEN 2 WHEN {blank} THEN 1 ELSE 0 END"
    *fetched, flags = _fetched(source, [*parts, flag])
    source.check_rows(labelling, totals=(flags == 2).any(), filled=(flags == 0).any())
    if count and source.fetch(
        f"SELECT 1 FROM {source.rows} WHERE NOT {blank} AND {is_bad(source, 'count', wanted[count])} LIMIT 1"
    ):
        raise bad_amount(source, {"count": wanted[count]}, f"NOT {blank}")
    values, scales = {}, {}
    for (name, column), cells in zip(wanted.items(), fetched, strict=True):
        if name not in textual and not np.isinf(cells).any():
            values[name] = np.asarray(cells, float)
            continue
        texts = (cells if name in textual else _fetched(source, [f"{identifier(column)}::VARCHAR"])[0]).tolist()
        scale, codes = (
            _ids(texts, source, column)
            if name in ids and name not in declared
            else coded(source, column, texts, declared.get(name))
        )
        values[name] = np.array([*scale.values, np.nan])[codes]
        if name in textual or scale.labelled:
            scales[name] = scale
    table = Table(source.name, values, scales, np.arange(1, len(flags) + 1), np.ones(len(flags)))
    table = table.take(flags == 0) if flags.any() else table
    if count is None:
        return table
    counts = table.values[count]
    if not counts.any():
        raise InputError(f"{source.name}: every count is zero, so there are no data. Check the file.")
    check_unlabelled(
        source,
        columns.values(),
        counts,
        np.all([np.isnan(table.values[name]) for name in columns], axis=0) & np.full(len(table), bool(columns)),
    )
    return replace(table, values={name: table.values[name] for name in columns}, weights=counts).take(counts > 0)


def _fetched(source: Source, parts: Sequence[str]) -> list[Any]:
    named = ", ".join(f"{part} AS _{i}" for i, part in enumerate(parts))
    found = list(
        source.database.execute(f"SELECT {named} FROM {source.rows} LIMIT {MAX_ROWS + 1}").fetchnumpy().values()
    )
    if len(found[0]) > MAX_ROWS:
        raise TooLarge(f"{source.name}: a fit takes at most {MAX_ROWS:,} rows. Count identical rows, or take a sample.")
    return found


def _ids(cells: list[str | None], source: Source, column: str) -> tuple[Scale, Ints]:
    texts = {cell: (cell or "").strip(PADDING) for cell in dict.fromkeys(cells)}
    names = sorted(set(texts.values()) - set(EMPTY))
    numbers = {number: name for name in names if (number := as_number(name, source.decimal(column))) is not None}
    # 1.1 and 1.10 may be two sites, so numbers serve only where they tell all the names apart.
    if len(numbers) == len(names) and max(map(abs, numbers), default=0) < 1e15:
        scale, names = Scale(tuple(sorted(numbers))), [numbers[number] for number in sorted(numbers)]
    else:
        check_spellings(source, column, names if len(names) <= FEW_IDS else [])
        scale = Scale(tuple(names), ordered=False)
    positions = {name: i for i, name in enumerate(names)}
    codes = {cell: positions.get(text, -1) for cell, text in texts.items()}
    return scale, np.fromiter(map(codes.__getitem__, cells), np.int64, len(cells))


def distinct(columns: Sequence[Floats], length: int, *, most: int | None = None) -> tuple[Ints, Ints] | None:
    """One example of each distinct row, and each row's example; None if there are more than `most`."""
    pattern, examples = np.zeros(length, np.int64), np.zeros(min(length, 1), np.int64)
    for column in columns:
        levels, codes = np.unique(column, return_inverse=True)
        if most is not None and len(levels) > most:
            return None
        _, examples, pattern = np.unique(pattern * len(levels) + codes, return_index=True, return_inverse=True)
    return None if most is not None and len(examples) > most else (examples, pattern)


def all_distinct(columns: Sequence[Floats], length: int) -> tuple[Ints, Ints]:
    found = distinct(columns, length)
    assert found is not None
    return found
