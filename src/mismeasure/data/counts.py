"""Count the rows of a table by some discrete columns, streaming over it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from mismeasure.arrays import Floats, Ints
from mismeasure.data.levels import coded, not_a_number
from mismeasure.data.source import EMPTY, PADDING, THOUSANDS, Source, identifier
from mismeasure.errors import InputError, TooLarge
from mismeasure.notation.scales import MAX_LEVELS, Scale

MAX_GROUPS = 2_000_000


@dataclass(frozen=True, slots=True)
class Roles:
    """The columns that say how much a row counts, by the key that names each."""

    count: str | None = None
    probability: str | None = None
    weight: str | None = None
    cluster: str | None = None


@dataclass(frozen=True, slots=True)
class Counts:
    """One entry for each distinct combination of cells (and cluster). An empty cell has the code -1."""

    scales: dict[str, Scale]
    codes: Ints
    units: Floats
    weights: Floats
    squared_weights: Floats
    largest_weights: Floats
    clusters: Ints | None


def tally(source: Source, columns: Mapping[str, str], declared: Mapping[str, Scale], roles: Roles) -> Counts:
    """Counts by `columns`, which maps each variable to its column."""
    amounts = {
        key: source.column(name, key)
        for key, name in (
            ("count", roles.count),
            ("probability", roles.probability),
            ("weight", roles.weight),
        )
        if name is not None
    }
    cluster = [source.column(roles.cluster, "cluster")] if roles.cluster else []
    keys = [*columns.values(), *cluster]
    groups = _groups(source, keys, amounts, "true")
    blank = any(all(not (cell or "").strip(PADDING) for cell in group[: len(keys)]) for group in groups)
    kept = f"NOT ({source.is_blank()})" if blank and source.handmade and len(source.types) > 1 else "true"
    if kept != "true":
        groups = _groups(source, keys, amounts, kept)
    if not groups:
        raise InputError(f"{source.name}: there is a header but no row of data. Check the file.")
    *cells, units, weights, squares, largest, bad, totals = zip(*groups, strict=True)
    if any(totals):
        raise source.totals_error()
    if any(bad):
        raise _bad_amount(source, amounts, kept)
    scales, codes = {}, []
    for (name, column), texts in zip(columns.items(), cells, strict=False):
        if len(set(texts)) > MAX_LEVELS:
            raise TooLarge(f"{source.name}: {column!r} has more than {MAX_LEVELS:,} levels. Merge them into bands.")
        scales[name], positions = coded(source, column, texts, declared.get(name))
        codes.append(positions)
    counts = Counts(
        scales,
        np.column_stack(codes),
        np.array(units, float),
        np.array(weights, float),
        np.array(squares, float),
        np.array(largest, float),
        _clusters(source, cluster[0], cells[-1], kept) if cluster else None,
    )
    _check_totals(source, counts, amounts)
    return counts


def _groups(source: Source, keys: list[str], amounts: dict[str, str], kept: str) -> list[tuple[str | None, ...]]:
    size = next((source.number(amounts[key]) for key in ("count", "probability") if key in amounts), "1")
    weight = source.number(amounts["weight"]) if "weight" in amounts else "1"
    bad = " OR ".join(_is_bad(source, key, column) for key, column in amounts.items()) or "false"
    cells = ", ".join(f"{identifier(key)}::VARCHAR" for key in keys)
    groups = source.fetch(
        f"SELECT {cells}, sum({size}), sum({size} * {weight}), sum({size} * {weight} * {weight}), max({weight}), "
        f"bool_or({bad}), bool_or({source.is_total()}) FROM {source.rows} WHERE {kept} "
        f"GROUP BY ALL LIMIT {MAX_GROUPS + 1}"
    )
    if len(groups) > MAX_GROUPS:
        raise TooLarge(f"{source.name}: more than {MAX_GROUPS:,} distinct rows. Merge levels into bands.")
    return sorted(groups, key=lambda group: [cell or "" for cell in group[: len(keys)]])


def _is_bad(source: Source, key: str, column: str) -> str:
    number = source.number(column)
    whole = f" AND {number} = floor({number})" if key == "count" else ""
    if key == "count" and source.decimal(column) is None:
        whole += f" AND NOT suffix({identifier(column)}, '.000')"
    return f"NOT coalesce({number} BETWEEN 0 AND 1e100{whole}, false)"


def _bad_amount(source: Source, amounts: dict[str, str], kept: str) -> InputError:
    for key, column in amounts.items():
        condition = f"{kept} AND {_is_bad(source, key, column)}"
        if not source.fetch(f"SELECT 1 FROM {source.rows} WHERE {condition} LIMIT 1"):
            continue
        place, cell = source.first(column, condition)
        if cell in EMPTY:
            return InputError(f"{place}: the {key} is empty. Fill it in, or remove the row.")
        if cell.startswith("-"):
            return InputError(f"{place}: a {key} cannot be negative, and this one is {cell}. Correct it.")
        if key == "count" and re.fullmatch(THOUSANDS, cell) and not source.reading.decimal:
            return InputError(
                f"{place}: in the count {cell}, the point may mark thousands. Name the decimal mark with --decimal."
            )
        if key == "count" and cell.replace(".", "", 1).isdigit():
            return InputError(
                f"{place}: the count {cell} is not a whole number. Name the column under `weight` for survey "
                "weights, or under `probability` for population shares."
            )
        return not_a_number(place, cell)
    raise AssertionError("a bad amount was counted but not found")


def _clusters(source: Source, column: str, cells: Sequence[str | None], kept: str) -> Ints:
    texts = [(cell or "").strip(PADDING) for cell in cells]
    if "" in texts:
        place, _ = source.first(column, f"{kept} AND coalesce({source.text(column)}, '') = ''")
        raise InputError(f"{place}: the cluster is empty. Fill it in.")
    return np.unique(texts, return_inverse=True)[1]


def _check_totals(source: Source, counts: Counts, amounts: dict[str, str]) -> None:
    total = counts.weights.sum()
    if total <= 0:
        raise InputError(f"{source.name}: every {' or '.join(amounts)} is zero, so there are no data. Check the file.")
    unlabelled = counts.units[(counts.codes < 0).all(axis=1)].sum()
    if amounts and source.handmade and source.reading.footer is None and 2 * unlabelled == counts.units.sum():
        raise InputError(
            f"{source.name}: a row without labels holds the sum of all the others, like a row of totals. "
            "Leave out the last row with --footer 1, or keep it as data with --footer 0."
        )
    if "probability" in amounts and abs(total - 1) > 0.005:
        raise InputError(
            f"{source.name}: the column {amounts['probability']!r} sums to {total:.6g}, not 1. It must hold the "
            "joint probability of each row. For numbers of units, name it under `count`."
        )
