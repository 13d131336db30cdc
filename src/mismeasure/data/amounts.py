"""Checks of the columns that say how much a row counts."""

import re
from collections.abc import Iterable

from mismeasure.arrays import Bools, Floats
from mismeasure.data.levels import not_a_number
from mismeasure.data.source import EMPTY, THOUSANDS, Source, identifier
from mismeasure.errors import InputError


def is_bad(source: Source, key: str, column: str) -> str:
    number = source.number(column)
    whole = f" AND {number} = floor({number})" if key == "count" else ""
    if key == "count" and source.decimal(column) is None:
        whole += f" AND NOT suffix({identifier(column)}, '.000')"
    return f"NOT coalesce({number} BETWEEN 0 AND 1e100{whole}, false)"


def bad_amount(source: Source, amounts: dict[str, str], kept: str) -> InputError:
    for key, column in amounts.items():
        condition = f"{kept} AND {is_bad(source, key, column)}"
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


def check_unlabelled(source: Source, columns: Iterable[str], amounts: Floats, unlabelled: Bools) -> None:
    if source.may_hold_totals and 2 * amounts[unlabelled].sum() == amounts.sum():
        empty = " AND ".join([f"NOT {source.is_spacing()}", *map(source.is_empty, columns)])
        raise InputError(
            f"{source.name}: a row without labels holds the sum of all the others, like a row of totals. "
            + source.footer_advice(empty)
        )
