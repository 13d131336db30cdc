"""An open table: its columns by name, and queries whose failures become plain messages."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import msgspec

from mismeasure.data.formats import attach, is_handmade, is_path, literal, located
from mismeasure.errors import InputError, listing, suggestion
from mismeasure.keys import Reading

EMPTY = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "-nan", "NULL", "null", ".")
PADDING = " \t\r\u00a0\u200b\ufeff"
TOTALS = r"(?i)\s*((grand |sub)?totals?|sum|gesamt|summe):?\s*"
THOUSANDS = r"[-+]?[0-9]{1,3}(\.[0-9]{3})+(,[0-9]+)?"
TITLE_ROWS = 20


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def folded(name: str) -> str:
    return name.strip(PADDING).casefold()


@dataclass(frozen=True, slots=True)
class Source:
    """`rows` is the SQL for the table's rows; `types` maps each column to its DuckDB type."""

    name: str
    database: duckdb.DuckDBPyConnection
    types: dict[str, str]
    rows: str
    reading: Reading
    handmade: bool

    def find(self, name: str) -> str | None:
        """The column spelled the same, or else the only one that differs in letter case or padding."""
        near = [column for column in self.types if folded(column) == folded(name)]
        # DuckDB numbers the later of two headers that differ at most in case.
        for twin in (column for column in self.types if near and re.fullmatch(rf"{re.escape(name)}_[0-9]+", column)):
            written = self._header().count(name)
            if written > 1:
                raise InputError(f"{self.name}: two columns are named {name!r}. Rename one.")
            if written and name not in near:
                return twin
            if not self._header() and name not in near:
                raise InputError(f"{self.name}: {name!r} could mean {near[0]!r} or {twin!r}. Rename one of them.")
        if name in near:
            return name
        if len(near) > 1:
            raise InputError(f"{self.name}: {name!r} could mean any of {listing(near)}. Spell it exactly.")
        return near[0] if near else None

    def column(self, name: str, place: str) -> str:
        if (found := self.find(name)) is None:
            raise InputError(f"{place}: {self.absent(name)}")
        return found

    def absent(self, name: str) -> str:
        message = f"{self.name} has no column {name!r}. {suggestion(name, self.types, kind='columns')}"
        if self.handmade and len(self.types) == 1 and re.search(r"[,;\t|]", next(iter(self.types))):
            message += " The file was read as one column: give every row as many cells as the header."
        return message

    def text(self, column: str) -> str:
        """SQL for a column's cells without their padding."""
        return f"trim({identifier(column)}::VARCHAR, {literal(PADDING)})"

    def is_empty(self, column: str) -> str:
        return f"coalesce({self.text(column)}, '') IN ({', '.join(map(literal, EMPTY))})"

    def number(self, column: str) -> str:
        """SQL for a column as numbers, NULL where a cell is not one."""
        if self.types[column] != "VARCHAR":
            return f"TRY_CAST({identifier(column)} AS DOUBLE)"
        if self.reading.decimal == ",":
            point = f"CASE WHEN regexp_full_match({self.text(column)}, {literal(THOUSANDS)}) THEN '' ELSE '?' END"
            return f"TRY_CAST(replace(replace({self.text(column)}, '.', {point}), ',', '.') AS DOUBLE)"
        return f"coalesce(TRY_CAST({identifier(column)} AS DOUBLE), TRY_CAST({self.text(column)} AS DOUBLE))"

    def decimal(self, column: str) -> str | None:
        """The decimal mark of a column's cells as text."""
        return self.reading.decimal if self.types[column] == "VARCHAR" else "."

    def is_blank(self) -> str:
        """SQL for a row with nothing in it, which in a file made by hand is spacing, not a unit."""
        return " AND ".join(f"coalesce({self.text(column)}, '') = ''" for column in self.types)

    def is_total(self) -> str:
        if not self.handmade or self.reading.footer is not None:
            return "false"
        first = identifier(next(iter(self.types)))
        return (
            f"coalesce(strlen({first}::VARCHAR) > 2 AND regexp_full_match({first}::VARCHAR, {literal(TOTALS)}), false)"
        )

    def fetch(self, sql: str) -> list[tuple[Any, ...]]:
        return self.database.execute(sql).fetchall()

    def first(self, column: str, condition: str) -> tuple[str, str]:
        """The place of the first row that meets the condition, and what the column holds there."""
        ((row, value),) = self.fetch(
            f"SELECT _row, {self.text(column)} FROM (SELECT *, row_number() OVER () AS _row FROM {self.rows}) "
            f"WHERE {condition} ORDER BY _row LIMIT 1"
        )
        return self.place(column, row), value or ""

    def place(self, column: str, row: int) -> str:
        return f"{self.name}, column {column.strip(PADDING)!r}, row {row:,}"

    def totals_error(self) -> InputError:
        place, value = self.first(next(iter(self.types)), self.is_total())
        return InputError(
            f"{place}: {value!r} looks like a row of totals. Remove it, leave out the last row with "
            "--footer 1, or keep it as data with --footer 0."
        )

    def _header(self) -> list[str]:
        """A text file's header as it was written."""
        is_text = self.fetch("SELECT 1 FROM duckdb_views() WHERE view_name = 'raw' AND sql LIKE '%lines(%'")
        return list(self.fetch("FROM lines(false) LIMIT 1")[0]) if is_text else []


def origin(data: Any) -> str:
    """What messages call the input."""
    return ("standard input" if str(data) == "-" else str(data)) if is_path(data) else "the data"


@contextmanager
def opened(data: Any, reading: Reading, wanted: Iterable[str] = ()) -> Iterator[Source]:
    """Open a file or frame. The header is the first row that holds one of the `wanted` names."""
    name = origin(data)
    settings: dict[str, Any] = {"autoinstall_known_extensions": False, "python_enable_replacements": False}
    with (
        TemporaryDirectory() as scratch,
        duckdb.connect(config={**settings, "temp_directory": scratch}) as database,
    ):
        try:
            database.execute("SET enable_progress_bar = false")
            yield _source(name, database, located(data, Path(scratch)), reading, set(map(folded, wanted)))
        except (duckdb.Error, OSError) as error:
            raise InputError(f"{name}: {_explained(error)}") from None


def _source(name: str, database: duckdb.DuckDBPyConnection, data: Any, reading: Reading, wanted: set[str]) -> Source:
    attach(database, data, reading)
    types = {column: str(kind) for column, kind, *_ in database.execute("FROM raw LIMIT 0").description}
    if is_handmade(data) and reading.skip is None and wanted and wanted.isdisjoint(map(folded, types)):
        for skip in range(1, TITLE_ROWS):
            below = _source(name, database, data, msgspec.structs.replace(reading, skip=skip), wanted)
            if not wanted.isdisjoint(map(folded, below.types)):
                return below
            if not below.fetch("FROM raw LIMIT 1"):
                break
        attach(database, data, reading)
    rows = f"(FROM raw LIMIT (SELECT greatest(count(*) - {reading.footer}, 0) FROM raw))" if reading.footer else "raw"
    return Source(name, database, types, rows, reading, is_handmade(data))


def _explained(error: Exception) -> str:
    message = str(error)
    if re.search(r"(?i)invalid unicode|not (utf-?8|utf-16|latin-1) encoded", message):
        return (
            "the file is not in the expected encoding. Save it as CSV UTF-8, "
            "or name its encoding with --encoding (latin-1 or utf-16)."
        )
    if line := re.search(r"Error on Line: (\d+)", message):
        return f"line {line[1]} does not match the header. Give it as many cells, and close any quotes."
    if re.search("sniff|new ?line", message):
        return (
            "this cannot be read as a table. Check that every row has as many cells as the header, that "
            "quotes are closed and that line ends are alike. Pass over lines above the header with --skip."
        )
    return f"this cannot be read ({message.splitlines()[0]}). Check the file."
