"""Single cells and columns, whatever format they came from."""

import datetime
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np

EMPTY = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "-nan", "NULL", "null", ".", "<NA>", "NaT", "\\N")
PADDING = " \t\r\n\u00a0\u200b\ufeff"
THOUSANDS = r"[-+]?[1-9][0-9]{0,2}(\.[0-9]{3})+(,[0-9]+)?"
MERGED = "#MERGED!"
"""Stands in a sheet's cell that is merged with the one to its left."""
UNCOMPUTED = "#UNCOMPUTED!"
"""Stands for a formula whose value the workbook does not hold."""


@dataclass(frozen=True, slots=True)
class Column:
    """`name` is the header as written, and `sql` the column of the view `raw`. It holds text unless `numeric`.

    `codes` are the numbers behind value labels. `merged` says that a sheet's cell spans several of its rows.
    """

    name: str
    sql: str
    numeric: bool = False
    codes: Column | None = None
    merged: bool = False


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def folded(name: str) -> str:
    return name.strip(PADDING).casefold()


def cell_text(cell: Any, decimal: str | None) -> str:
    """A value as a text file would hold it. A true number takes the decimal mark of the text beside it.

    >>> [cell_text(cell, ",") for cell in (1.125, "1,5", 7.0, None, np.float32(0.1))]
    ['1,125', '1,5', '7', '', '0,1']
    """
    if isinstance(cell, str):
        return str.__str__(cell)
    if isinstance(cell, float | np.floating | Decimal):
        return str(cell).removesuffix(".0").replace(".", decimal or ".")
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    if cell is None:
        return ""
    return str(cell).removesuffix(" 00:00:00") if isinstance(cell, datetime.datetime) else str(cell)


def respelled_key(shapes: Iterable[Collection[str]], wanted: Collection[str]) -> str | None:
    """A wanted key that some rows spell one way and others another, so that it would seem absent from those."""
    spellings: dict[str, set[frozenset[str]]] = {}
    for keys in shapes:
        for name in {folded(key) for key in keys}.intersection(wanted):
            spellings.setdefault(name, set()).add(frozenset(key for key in keys if folded(key) == name))
    clash = next(
        (sorted(set().union(*found)) for found in spellings.values() if not frozenset.intersection(*found)), None
    )
    return f"some rows have the key {clash[0]!r} and others {clash[1]!r}. Spell it alike in all." if clash else None
