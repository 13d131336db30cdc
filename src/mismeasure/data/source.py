"""An open table: its columns by name, and queries whose failures become plain messages."""

import errno
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb

from mismeasure.data.cells import EMPTY, PADDING, THOUSANDS, Column, folded, literal
from mismeasure.data.formats import Attached, attach, is_path
from mismeasure.data.text import Body, Unreadable
from mismeasure.errors import InputError, TooLarge, listing, option, suggestion
from mismeasure.keys import Reading
from mismeasure.notation.scales import Scale

SMALL_FILE = 2_000_000
SETTINGS: dict[str, Any] = {"autoinstall_known_extensions": False, "python_enable_replacements": False}


@dataclass(frozen=True, slots=True)
class Source:
    """`rows` is the SQL for the table's rows.

    Text and sheets are `handmade`: titles, empty rows and totals can stand among their data. The options for a
    file's layout apply to it, and so may be advised, if it is the `main` file.
    """

    name: str
    database: duckdb.DuckDBPyConnection
    columns: list[Column]
    rows: str
    reading: Reading
    body: Body | None
    main: bool

    @property
    def handmade(self) -> bool:
        return self.body is not None

    @property
    def separator(self) -> str | None:
        return self.body.header.separator if self.body else None

    @property
    def small(self) -> bool:
        """Whether this is text or a sheet that costs little to search again."""
        return self.body is not None and self.body.path.stat().st_size <= SMALL_FILE

    def find(self, name: str) -> Column | None:
        """The column spelled the same, or else the only one that differs in letter case or padding."""
        near = [column for column in self.columns if folded(column.name) == folded(name)]
        same = [column for column in near if column.name.strip(PADDING) == name.strip(PADDING)]
        if len(same) > 1:
            raise InputError(f"{self.name}: two columns are named {name!r}. Rename one.")
        if len(near) > 1 and not same:
            raise InputError(
                f"{self.name}: {name!r} could mean any of {listing(column.name for column in near)}. Rename one."
            )
        return next(iter(same or near), None)

    def column(self, name: str, place: str) -> Column:
        if (found := self.find(name)) is None:
            raise InputError(f"{place}: {self.absent(name)}")
        return found

    def absent(self, name: str) -> str:
        names = [column.name.strip(PADDING) for column in self.columns if column.name.strip(PADDING)]
        message = f"{self.name} has no column {name!r}. {suggestion(name, names, kind='columns')}"
        if self.handmade and self.main and len(names) == 1 and folded(name) in folded(names[0]):
            message += f" The file was read as one column: name what parts its cells with {option('separator')}."
        return message

    def text(self, column: Column) -> str:
        """SQL for a column's cells without their padding."""
        return f"trim({column.sql}::VARCHAR, {literal(PADDING)})"

    def is_empty(self, column: Column) -> str:
        return f"coalesce({self.text(column)}, '') IN ({', '.join(map(literal, EMPTY))})"

    def number(self, column: Column) -> str:
        """SQL for a column as numbers, NULL where a cell is not one."""
        cell = column.sql
        if column.numeric:
            return f"TRY_CAST({cell} AS DOUBLE)"
        if self.reading.decimal == ",":
            point = f"CASE WHEN regexp_full_match({self.text(column)}, {literal(THOUSANDS)}) THEN '' ELSE '?' END"
            cast = f"TRY_CAST(replace(replace({self.text(column)}, '.', {point}), ',', '.') AS DOUBLE)"
        else:
            cast = f"coalesce(TRY_CAST({cell} AS DOUBLE), TRY_CAST({self.text(column)} AS DOUBLE))"
        # DuckDB would read the labels 1_10 and 11_0 both as 110, and +-1 as -1.
        return f"CASE WHEN NOT (contains({cell}, '_') OR contains({cell}, '+-')) THEN {cast} END"

    def decimal(self, column: Column) -> str | None:
        """The decimal mark of a column's cells as text."""
        return "." if column.numeric else self.reading.decimal

    def is_blank(self) -> str:
        """SQL for a row with nothing in it.

        A CASE stops at the first filled cell. With `text`, DuckDB would share each trim, and so do it in every row.
        """
        cells = (f"ltrim({column.sql}::VARCHAR, {literal(PADDING)})" for column in self.columns)
        filled = " ".join(f"WHEN {cell} <> '' THEN false" for cell in cells)
        return f"CASE {filled} ELSE true END"

    def is_spacing(self) -> str:
        """SQL for a blank row that is no unit. In a file of one column, it is an empty cell."""
        return f"({self.is_blank()})" if self.handmade and len(self.columns) > 1 else "false"

    def fetch(self, sql: str) -> list[tuple[Any, ...]]:
        return self.database.execute(sql).fetchall()

    @property
    def numbered(self) -> str:
        """SQL for the rows, with the number of each in `_row`."""
        return f"(SELECT *, row_number() OVER () AS _row FROM {self.rows})"

    def first(self, column: Column, condition: str) -> tuple[str, str]:
        """The place of the first row that meets the condition, and what the column holds there."""
        ((row, value),) = self.fetch(
            f"SELECT _row, {self.text(column)} FROM {self.numbered} WHERE {condition} ORDER BY _row LIMIT 1"
        )
        return self.place(column, row), value or ""

    def last_row(self, condition: str) -> int:
        """The number of the last row that meets the condition, or 0."""
        return int(self.fetch(f"SELECT coalesce(max(_row), 0) FROM {self.numbered} WHERE {condition}")[0][0])

    def place(self, column: Column, row: int) -> str:
        return f"{self.name}, column {column.name.strip(PADDING)!r}, row {row:,}"


def by_codes(columns: Mapping[str, Column], declared: Mapping[str, Scale]) -> dict[str, Column]:
    """A column with value labels is read by its codes where its declared levels are numbers."""
    return {
        name: column.codes if column.codes and name in declared and not declared[name].labelled else column
        for name, column in columns.items()
    }


def origin(data: Any) -> str:
    """What messages call the input."""
    return ("standard input" if str(data) == "-" else str(data)) if is_path(data) else "the data"


@contextmanager
def opened(data: Any, reading: Reading, wanted: Iterable[str | None], *, main: bool = True) -> Iterator[Source]:
    """Open a file or frame. `wanted` names every column that may be asked for; the header is the first row with one."""
    name, attached = origin(data) if main or is_path(data) else "the validation data", Attached([])
    with (
        TemporaryDirectory() as scratch,
        duckdb.connect(config={**SETTINGS, "temp_directory": scratch}) as database,
    ):
        try:
            database.execute("SET enable_progress_bar = false")
            attached = attach(database, data, reading, {folded(each) for each in wanted if each}, Path(scratch))
            rows = "raw"
            if reading.footer and not attached.body:
                rows = f"(FROM raw LIMIT (SELECT greatest(count(*) - {reading.footer}, 0) FROM raw))"
            yield Source(name, database, attached.columns, rows, reading, attached.body, main)
        except duckdb.OutOfMemoryException, MemoryError:
            raise TooLarge(
                f"{name}: memory ran out while reading it. Keep only the model's columns, or count identical rows."
            ) from None
        except (duckdb.InterruptException, RuntimeError) as error:
            # DuckDB reports Ctrl-C as an error of its own.
            if isinstance(error, RuntimeError) and str(error) != "Query interrupted":
                raise
            raise KeyboardInterrupt from None
        except (Unreadable, duckdb.Error, OSError) as error:
            if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EFBIG, errno.EDQUOT):
                raise InputError(
                    f"{name}: the temporary folder has no room for its text. Free some, or set TMPDIR to a larger disk."
                ) from None
            fault = error if isinstance(error, Unreadable) else attached.body and attached.body.first_fault()
            fault = fault or Unreadable(f"this cannot be read ({str(error).splitlines()[0]}). Check the file.")
            raise InputError(f"{name}: {fault.message} {fault.layout if main else ''}".rstrip()) from None
