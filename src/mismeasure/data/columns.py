"""Whole columns as numbers, for the engines that need every row."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mismeasure.data.amounts import amount_column, bad_amount, check_thousands, is_bad
from mismeasure.data.cells import Column
from mismeasure.data.levels import coded
from mismeasure.data.source import Source, by_codes
from mismeasure.data.strays import Strays
from mismeasure.data.table import Table
from mismeasure.errors import InputError, TooLarge
from mismeasure.notation.scales import LARGEST, Scale

MAX_ROWS = 20_000_000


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
    for name in (name for name in values if name not in scales):
        message = "{} is too large to compute with. If it marks a missing value, empty the cell."
        table.require(name, ~(np.abs(table.values[name]) > LARGEST), message)
    if count is None:
        return table
    if not table.weights.any():
        raise InputError(f"{source.name}: every count is zero, so there are no data. Check the file.")
    if columns:
        empty = np.array([np.isnan(table.values[name]) for name in columns])
        strays.check_unlabelled(table.weights, np.asarray(empty.all(axis=0)), np.asarray(empty.any(axis=0)))
    return table.take(table.weights > 0)


def read_survey(
    source: Source,
    columns: Mapping[str, Column],
    declared: Mapping[str, Scale],
    ids: Collection[str],
    count: str | None,
    design: Mapping[str, str],
) -> Table:
    """With a survey design, if `design` names a weight, a cluster or strata. Rows with a weight of zero are kept."""
    if count and count == design.get("weight"):
        raise InputError(f"`count` and `weight` both name {count!r}, which would count it twice. Keep one.")
    # The design has copies of its own, since a model may read the same columns in another way.
    copies = {f"{key}: {name}": name for key, name in design.items()}
    columns = {**columns, **{f"{key}: {name}": source.column(name, key) for key, name in design.items()}}
    ids = {*ids, *(f"{key}: {name}" for key, name in design.items() if key != "weight")}
    table = read_columns(source, columns, declared, ids, count)
    if not design:
        return table
    named = replace(
        table,
        values={name: table.values[copy] for copy, name in copies.items()},
        scales={name: table.scales[copy] for copy, name in copies.items() if copy in table.scales},
    )
    survey = named.survey_design(design.get("weight"), design.get("cluster"), design.get("strata"))
    return replace(
        table, values={name: each for name, each in table.values.items() if name not in copies}, survey=survey
    )


def read_texts(source: Source, names: Collection[str], place: str) -> dict[str, Any]:
    """Some columns as they are written, for every row of the input."""
    parts = [f"coalesce({source.column(name, place).sql}::VARCHAR, '')" for name in names]
    return dict(zip(names, _fetched(source, parts), strict=True))


def signed_parts(source: Source, column: Column) -> tuple[Column, Column]:
    """A column with cells such as <0.6 and >200, as its numbers and as their signs: -1, 1, or 0 for none."""
    text, number = source.text(column), r"\s*([-+\x{2212}]?[.,]?[0-9])"
    below, above = (f"regexp_matches({text}, '^(?:{sign}){number}')" for sign in ("<=?|≤", ">=?|≥"))
    bare = f"regexp_replace({text}, '^(?:[<>]=?|≤|≥){number}', '\\1')"
    signs = f"(CASE WHEN {below} THEN -1 WHEN {above} THEN 1 WHEN NOT {source.is_empty(column)} THEN 0 END)"
    return column if column.numeric else replace(column, sql=bare), Column(column.name, signs, numeric=True)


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
