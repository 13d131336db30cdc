"""Each kind of input as a DuckDB view named `raw`, through one library call."""

import glob
import logging
import os
import shutil
import sys
from pathlib import Path
from typing import Any

import duckdb
import numpy as np

from mismeasure.errors import InputError
from mismeasure.keys import Reading

SHEETS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
TYPED = (".parquet", ".pq", ".dta", ".sav", ".zsav")


def is_path(data: object) -> bool:
    return isinstance(data, str | os.PathLike)


def is_handmade(data: Any) -> bool:
    """Whether the input is text or a sheet, where titles, empty rows and totals can stand among the data."""
    return is_path(data) and Path(data).suffix.lower() not in TYPED


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def located(data: Any, scratch: Path) -> Any:
    """A path that can be read more than once, or the frame itself. `-` is standard input."""
    if not is_path(data):
        return data
    path = Path(data).expanduser()
    if str(data) == "-" or path.is_fifo():
        copy = scratch / "input.csv"
        with copy.open("wb") as target, sys.stdin.buffer if str(data) == "-" else path.open("rb") as stream:
            shutil.copyfileobj(stream, target)
        path = copy
    if not path.is_file():
        raise InputError(f"{data}: there is no such file. Check the path.")
    if path.stat().st_size == 0:
        raise InputError(f"{data}: the file is empty. It needs a header row and at least one row of data.")
    return path.absolute()


def attach(database: duckdb.DuckDBPyConnection, data: Any, reading: Reading) -> None:
    if not is_path(data):
        _attach_frame(database, data)
        return
    suffix = data.suffix.lower()
    path = literal(glob.escape(str(data)))
    if suffix in SHEETS:
        _stored(database, database.from_arrow(_sheet(data, reading)))
    elif suffix in (".dta", ".sav", ".zsav"):
        _attach_frame(database, _labelled(data))
    elif suffix in TYPED:
        database.execute(f"CREATE OR REPLACE VIEW raw AS FROM read_parquet({path}, hive_partitioning=false)")
    else:
        # As text, so that no cell is rounded to a type guessed from the rows above it.
        skip = "" if reading.skip is None else f", skip={reading.skip}"
        options = "all_varchar=true, comment='', quote='\"', hive_partitioning=false"
        options += f", encoding={literal(reading.encoding)}{skip}"
        database.execute(
            f"CREATE OR REPLACE MACRO lines(named) AS TABLE FROM read_csv({path}, header=named, {options})"
        )
        database.execute("CREATE OR REPLACE VIEW raw AS FROM lines(true)")


def _attach_frame(database: duckdb.DuckDBPyConnection, frame: Any) -> None:
    if isinstance(frame, dict):
        columns = {str(name): _as_text(values) for name, values in frame.items()}
        if len({len(values) for values in columns.values()}) != 1:
            raise InputError("The data's columns differ in length. Give each one a value for every row.")
        database.register("frame", columns)
        relation = database.table("frame")
    elif type(frame).__module__.startswith("pandas") and hasattr(frame, "columns"):
        relation = database.from_df(frame)
    elif hasattr(frame, "__arrow_c_stream__"):
        relation = database.from_arrow(frame.__arrow_c_stream__())
    else:
        raise InputError(
            f"The data are a {type(frame).__name__}. Pass a path, a dict of columns, "
            "or a pandas, polars or Arrow table."
        )
    _stored(database, relation)


def _stored(database: duckdb.DuckDBPyConnection, relation: duckdb.DuckDBPyRelation) -> None:
    database.execute("DROP TABLE IF EXISTS raw")
    relation.to_table("raw")


def _as_text(values: Any) -> Any:
    column = np.atleast_1d(values)
    if column.dtype.kind in "biuf" and not np.ma.isMaskedArray(values):
        return np.ascontiguousarray(column)
    return np.array(
        [
            "" if str(value) in ("<NA>", "NaT") or value is None else str(value)
            for value in (values if np.ma.isMaskedArray(values) else column).tolist()
        ]
    )


def _sheet(path: Path, reading: Reading) -> Any:
    import fastexcel

    # It warns of every column whose first cells are empty.
    logging.getLogger("fastexcel").setLevel(logging.ERROR)
    try:
        book = fastexcel.read_excel(path)
        filled = [name for name in book.sheet_names if book.load_sheet(name, n_rows=1).width]
        if reading.sheet is None and len(filled) > 1:
            raise InputError(f"{path.name}: it has several sheets ({', '.join(filled)}). Choose one with --sheet.")
        sheet: str | int = reading.sheet or (filled[0] if filled else 0)
        return book.load_sheet(sheet, header_row=reading.skip or 0, schema_sample_rows=None)
    except fastexcel.FastExcelError as error:
        raise InputError(f"{path.name}: {str(error).splitlines()[0]}. Check the file and --sheet.") from None


def _labelled(path: Path) -> dict[str, Any]:
    import pyreadstat

    read = pyreadstat.read_dta if path.suffix.lower() == ".dta" else pyreadstat.read_sav
    try:
        columns, about = read(str(path), output_format="dict")
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise InputError(f"{path.name}: {error}. Save the file again, or as CSV.") from None
    labels = about.variable_value_labels
    return {
        name: np.array([labels.get(name, {}).get(value, value) for value in values], dtype=object)
        for name, values in columns.items()
    }
