"""An open table: its columns by name, and queries whose failures become plain messages."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import msgspec

from mismeasure.data.formats import attach, is_handmade, is_path, literal, located
from mismeasure.errors import InputError, TooLarge, listing, suggestion
from mismeasure.keys import Reading
from mismeasure.notation.scales import Scale

EMPTY = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "-nan", "NULL", "null", ".")
PADDING = " \t\r\u00a0\u200b\ufeff"
TOTALS = r"(?i)\s*((grand |sub)?totals?|sum|gesamt|summe):?\s*"
THOUSANDS = r"[-+]?[0-9]{1,3}(\.[0-9]{3})+(,[0-9]+)?"
TITLE_ROWS = 20
FOOTER_ROWS = 5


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
        if self.types[column].startswith("ENUM"):
            return f"TRY_CAST(replace({identifier(column)}::VARCHAR, '_', '?') AS DOUBLE)"
        if self.types[column] != "VARCHAR":
            return f"TRY_CAST({identifier(column)} AS DOUBLE)"
        if self.reading.decimal == ",":
            point = f"CASE WHEN regexp_full_match({self.text(column)}, {literal(THOUSANDS)}) THEN '' ELSE '?' END"
            cast = f"TRY_CAST(replace(replace({self.text(column)}, '.', {point}), ',', '.') AS DOUBLE)"
        else:
            cast = f"coalesce(TRY_CAST({identifier(column)} AS DOUBLE), TRY_CAST({self.text(column)} AS DOUBLE))"
        # DuckDB would read the labels 1_10 and 11_0 both as 110, and +-1 as -1.
        cell = identifier(column)
        return f"CASE WHEN NOT (contains({cell}, '_') OR contains({cell}, '+-')) THEN {cast} END"

    def decimal(self, column: str) -> str | None:
        """The decimal mark of a column's cells as text."""
        return self.reading.decimal if self.types[column] == "VARCHAR" else "."

    def is_blank(self) -> str:
        """SQL for a row with nothing in it."""
        return " AND ".join(f"coalesce({self.text(column)}, '') = ''" for column in self.types)

    def is_spacing(self) -> str:
        """SQL for a blank row that is no unit. In a file of one column, it is an empty cell."""
        return f"({self.is_blank()})" if self.handmade and len(self.types) > 1 else "false"

    @property
    def may_hold_totals(self) -> bool:
        return self.handmade and self.reading.footer != 0

    def labelling(self, columns: Mapping[str, str], declared: Mapping[str, Scale]) -> list[str]:
        """Where to look for a word such as Total: the first column and the model's, unless it is a declared level."""
        listed = {
            column
            for name, column in columns.items()
            if name in declared and any(re.fullmatch(TOTALS, level) for level in declared[name].names)
        }
        places = dict.fromkeys([next(iter(self.types)), *columns.values()])
        return [column for column in places if column not in listed and self.may_hold_totals]

    def is_total(self, columns: Iterable[str]) -> str:
        """SQL for a row that one of the columns calls a total."""
        cells = [f"{identifier(column)}::VARCHAR" for column in columns if self.types[column] == "VARCHAR"]
        # The first two tests spare most cells the regular expression.
        tests = [
            f"CASE WHEN strlen({cell}) > 2 AND {cell} NOT BETWEEN '!' AND 'A' "
            f"THEN regexp_full_match({cell}, {literal(TOTALS)}) ELSE false END"
            for cell in cells
        ]
        return f"({' OR '.join(tests) or 'false'})"

    def check_rows(self, labelling: list[str], *, totals: bool, filled: bool) -> None:
        """Refuse a table in which a pass over it found a row of totals, or no row but spacing."""
        if totals:
            raise self._totals_error(labelling)
        if not filled:
            raise InputError(f"{self.name}: there is a header but no row of data. Check the file.")

    def footer_advice(self, condition: str) -> str:
        """How to settle whether the last row that meets the condition is data."""
        row = self._last_row(self.rows, condition)
        last = self._last_row("raw", f"NOT ({self.is_blank()})")
        keep = "remove the footer from the file and pass" if self.reading.footer else "pass"
        drop = f", or leave out the rows from row {row:,} on with --footer {last - row + 1}"
        return f"Remove it{drop if last - row < FOOTER_ROWS else ''}. To keep it as data, {keep} --footer 0."

    def without_footer(self) -> Source:
        """The table less its last rows. In a file made by hand, blank rows below them do not count."""
        if not self.reading.footer:
            return self
        last = self._last_row("raw", f"NOT ({self.is_blank()})" if self.handmade else "true")
        return replace(self, rows=f"(FROM raw LIMIT {max(last - self.reading.footer, 0)})")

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

    def _totals_error(self, labelling: list[str]) -> InputError:
        column = next(c for c in labelling if self._last_row(self.rows, self.is_total([c])))
        place, value = self.first(column, self.is_total([column]))
        return InputError(
            f"{place}: {value!r} looks like a row of totals. {self.footer_advice(self.is_total([column]))}"
        )

    def _last_row(self, rows: str, condition: str) -> int:
        """The number of the last row that meets the condition, or 0."""
        numbered = f"(SELECT *, row_number() OVER () AS _row FROM {rows})"
        return int(self.fetch(f"SELECT coalesce(max(_row), 0) FROM {numbered} WHERE {condition}")[0][0])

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
            source = _source(name, database, located(data, Path(scratch)), reading, set(map(folded, wanted)))
            yield source.without_footer()
        except (duckdb.OutOfMemoryException, MemoryError):
            raise TooLarge(
                f"{name}: memory ran out while reading it. Keep only the model's columns, or count identical rows."
            ) from None
        except (duckdb.InterruptException, RuntimeError) as error:
            # DuckDB reports Ctrl-C as an error of its own.
            if isinstance(error, RuntimeError) and str(error) != "Query interrupted":
                raise
            raise KeyboardInterrupt from None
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
    return Source(name, database, types, "raw", reading, is_handmade(data))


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
