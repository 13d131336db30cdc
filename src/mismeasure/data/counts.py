"""Count the rows of a table by some discrete columns, streaming over it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from mismeasure.arrays import Floats, Ints
from mismeasure.data.amounts import bad_amount, check_unlabelled, is_bad
from mismeasure.data.levels import coded
from mismeasure.data.source import EMPTY, PADDING, Source, identifier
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
    labelling = source.labelling(columns, declared)
    groups = _groups(source, keys, amounts, labelling, "true")
    # Telling a blank row takes every column, so it waits until the model's own are blank somewhere.
    blank = any(all(not (cell or "").strip(PADDING) for cell in group[: len(keys)]) for group in groups)
    kept = f"NOT {source.is_spacing()}" if blank and source.is_spacing() != "false" else "true"
    if kept != "true":
        groups = _groups(source, keys, amounts, labelling, kept)
    source.check_rows(labelling, totals=any(group[-1] for group in groups), filled=bool(groups))
    *cells, units, weights, squares, largest, bad, _ = zip(*groups, strict=True)
    if any(bad):
        raise bad_amount(source, amounts, kept)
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
    _check_totals(source, columns.values(), counts, amounts)
    return counts


def _groups(
    source: Source, keys: list[str], amounts: dict[str, str], labelling: list[str], kept: str
) -> list[tuple[str | None, ...]]:
    size = next((source.number(amounts[key]) for key in ("count", "probability") if key in amounts), "1")
    weight = source.number(amounts["weight"]) if "weight" in amounts else "1"
    bad = " OR ".join(is_bad(source, key, column) for key, column in amounts.items()) or "false"
    cells = ", ".join(f"{identifier(key)}::VARCHAR" for key in keys)
    groups = source.fetch(
        f"SELECT {cells}, sum({size}), sum({size} * {weight}), sum({size} * {weight} * {weight}), max({weight}), "
        f"bool_or({bad}), bool_or({source.is_total(labelling)}) FROM {source.rows} WHERE {kept} "
        f"GROUP BY ALL LIMIT {MAX_GROUPS + 1}"
    )
    if len(groups) > MAX_GROUPS:
        raise TooLarge(f"{source.name}: more than {MAX_GROUPS:,} distinct rows. Merge levels into bands.")
    return sorted(groups, key=lambda group: [cell or "" for cell in group[: len(keys)]])


def _clusters(source: Source, column: str, cells: Sequence[str | None], kept: str) -> Ints:
    texts = [(cell or "").strip(PADDING) for cell in cells]
    if not set(EMPTY).isdisjoint(texts):
        place, _ = source.first(column, f"{kept} AND {source.is_empty(column)}")
        raise InputError(f"{place}: the cluster is empty. Fill it in.")
    return np.unique(texts, return_inverse=True)[1]


def _check_totals(source: Source, columns: Iterable[str], counts: Counts, amounts: dict[str, str]) -> None:
    total = counts.weights.sum()
    if total <= 0:
        raise InputError(f"{source.name}: every {' or '.join(amounts)} is zero, so there are no data. Check the file.")
    if amounts:
        check_unlabelled(source, columns, counts.units, counts.codes.max(axis=1) < 0)
    if "probability" in amounts and abs(total - 1) > 0.005:
        raise InputError(
            f"{source.name}: the column {amounts['probability']!r} sums to {total:.6g}, not 1. It must hold the "
            "joint probability of each row. For numbers of units, name it under `count`."
        )
