"""Checks of the columns that say how much a row counts."""

import re
from collections.abc import Iterable, Mapping

from mismeasure.data.cells import EMPTY, THOUSANDS, Column, literal
from mismeasure.data.levels import not_a_number
from mismeasure.data.source import Source
from mismeasure.errors import InputError, option


def amount_column(source: Source, key: str, name: str, used: Mapping[str, Column]) -> Column:
    """The column that a key such as `count` names. It can have no other part in the model."""
    column = source.column(name, key)
    if any(column in (other, other.codes) or other == column.codes for other in used.values()):
        raise InputError(
            f"{key}: {name!r} is a variable of the model, so it cannot also say how much each row counts. Name "
            f"another column, or leave out the {key}."
        )
    if column.merged:
        raise InputError(
            f"{source.name}: a merged cell of {name!r} spans several rows, so their {key}s are not known. Give each "
            "row its own."
        )
    return column


def is_bad(source: Source, key: str, column: Column) -> str:
    number = source.number(column)
    whole = f" AND {number} = floor({number})" if key == "count" else ""
    if key == "count" and (mark := source.decimal(column)) != ".":
        whole += f" AND NOT suffix({source.text(column)}, '{mark or '.'}000')"
    return f"NOT coalesce({number} BETWEEN 0 AND 1e100{whole}, false)"


def bad_amount(source: Source, amounts: Mapping[str, Column], kept: str, *, shares: bool) -> InputError:
    """With `shares`, the caller has the keys `weight` and `probability`, so they may be advised."""
    for key, column in amounts.items():
        condition = f"{kept} AND {is_bad(source, key, column)}"
        if not source.fetch(f"SELECT 1 FROM {source.rows} WHERE {condition} LIMIT 1"):
            continue
        place, cell = source.first(column, condition)
        if cell in EMPTY:
            return InputError(f"{place}: the {key} is empty. Fill it in, or remove the row.")
        if cell.startswith("-"):
            return InputError(f"{place}: a {key} cannot be negative, and this one is {cell}. Correct it.")
        if key == "count" and re.fullmatch(THOUSANDS, cell) and not source.decimal(column):
            return InputError(
                f"{place}: in the count {cell}, the point may mark thousands. Name the decimal mark with "
                f"{option('decimal')}."
            )
        if key == "count" and re.fullmatch(THOUSANDS.replace(r"\.", ","), cell):
            return InputError(f"{place}: in the count {cell}, the comma seems to mark thousands. Remove it.")
        if key == "count" and cell.replace(source.decimal(column) or ".", "", 1).isdigit():
            others = "Name the column under `weight` for survey weights, or under `probability` for population shares."
            fix = others if shares else "A count is the number of units that a row stands for, so correct it."
            return InputError(f"{place}: the count {cell} is not a whole number. {fix}")
        return not_a_number(place, cell, source.decimal(column))
    raise AssertionError("a bad amount was counted but not found")


def check_thousands(source: Source, columns: Iterable[Column]) -> None:
    """Where semicolons part the cells, 1.200 beside 800 is likelier to be 1200 than 1.2."""
    for column in columns if source.separator == ";" and not source.reading.decimal else ():
        text = source.text(column)
        marked = f"regexp_full_match({text}, {literal(THOUSANDS)})"
        ((doubtful,),) = source.fetch(
            f"SELECT bool_or({marked}) AND bool_or(regexp_full_match({text}, '-?[0-9]{{3}}')) "
            f"AND bool_and({marked} OR NOT contains({text}, '.')) FROM {source.rows}"
        )
        if doubtful:
            place, cell = source.first(column, marked)
            raise InputError(
                f"{place}: in {cell}, the point may mark thousands. Name the decimal mark with {option('decimal')}."
            )
