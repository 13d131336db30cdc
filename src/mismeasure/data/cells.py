"""Single cells and columns, whatever format they came from."""

from __future__ import annotations

import datetime
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np

EMPTY = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "-nan", "NULL", "null", ".")
PADDING = " \t\r\n\u00a0\u200b\ufeff"
THOUSANDS = r"[-+]?[0-9]{1,3}(\.[0-9]{3})+(,[0-9]+)?"
MERGED = "#MERGED!"
"""Stands in a sheet's cell that is merged with the one to its left."""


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
    if cell is None or (text := str(cell)) in ("<NA>", "NaT"):
        return ""
    return text.removesuffix(" 00:00:00") if isinstance(cell, datetime.datetime) else text
