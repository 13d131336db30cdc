"""Each kind of input as a DuckDB view named `raw`. A reader is imported only when its kind is met."""

import glob
import io
import os
import shutil
import sys
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import duckdb
import msgspec

from mismeasure.data.cells import Column, literal
from mismeasure.data.frames import attach_frame, attach_typed
from mismeasure.data.text import COMPRESSIONS, Body, Unreadable, decoded, read_body
from mismeasure.keys import Reading

SHEETS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
PACKAGES = (".dta", ".sav", ".zsav", ".xpt", ".sas7bdat")
JSON_LINES = (".jsonl", ".ndjson")


@dataclass(frozen=True, slots=True)
class Attached:
    """Text and sheets have a `body`, from which any footer is cut."""

    columns: list[Column]
    body: Body | None = None


def is_path(data: object) -> bool:
    return isinstance(data, str | os.PathLike)


def attach(
    database: duckdb.DuckDBPyConnection, data: Any, reading: Reading, wanted: Collection[str], scratch: Path
) -> Attached:
    """`wanted` holds the folded names of all the columns that may be asked for."""
    if not is_path(data):
        return Attached(attach_frame(database, data, reading.decimal, wanted))
    path, copy = _located(data, scratch), scratch / "body.txt"
    suffix = path.suffix.lower()
    inner = path.with_suffix("").suffix.lower() if suffix in COMPRESSIONS else suffix
    if suffix == ".zip" or (inner != suffix and inner in (*SHEETS, *PARQUET, *PACKAGES, ".tar")):
        raise Unreadable("only text is read from inside an archive such as .gz. Unpack this one first.")
    if suffix in PARQUET:
        return Attached(_attach_parquet(database, path))
    if suffix in PACKAGES:
        from mismeasure.data.packages import attach_package

        return Attached(attach_package(database, path, reading, wanted))
    if inner in JSON_LINES:
        from mismeasure.data.json_lines import attach_json

        return Attached(attach_json(database, path, reading, wanted, copy))
    if inner == ".json":
        raise Unreadable("JSON is read as one object to a line. If it is written so, rename it to end in .jsonl.")
    if suffix in SHEETS:
        from mismeasure.data.sheets import sheet_text

        text, merged = sheet_text(path, reading)
        layout = msgspec.structs.replace(reading, separator=",", skip=None if reading.skip is None else 0)
        body = read_body(io.StringIO(text, newline=None), layout, wanted, copy)
        return Attached([replace(column, merged=i in merged) for i, column in enumerate(body.attach(database))], body)
    with decoded(path, reading.encoding) as stream:
        body = read_body(stream, reading, wanted, copy)
    return Attached(body.attach(database), body)


def _located(data: Any, scratch: Path) -> Path:
    """A path that can be read more than once. `-` is standard input."""
    path = Path(data).expanduser()
    if str(data) == "-" or path.is_fifo():
        copy = scratch / f"input{''.join(path.suffixes[-2:])}"
        with copy.open("wb") as target, sys.stdin.buffer if str(data) == "-" else path.open("rb") as stream:
            shutil.copyfileobj(stream, target)
        path = copy
    if not path.is_file():
        raise Unreadable("there is no such file. Check the path.")
    if path.stat().st_size == 0:
        raise Unreadable("the file is empty. It needs a header row and at least one row of data.")
    return path.absolute()


def _attach_parquet(database: duckdb.DuckDBPyConnection, path: Path) -> list[Column]:
    """The names come from the file's own schema, since DuckDB renames one that is repeated."""
    pattern = literal(glob.escape(str(path)))
    names, inside = [], 0
    for name, children in database.execute(f"SELECT name, num_children FROM parquet_schema({pattern})").fetchall()[1:]:
        names += [] if inside else [name]
        inside = max(inside - 1, 0) + (children or 0)
    return attach_typed(database, f"read_parquet({pattern}, hive_partitioning=false)", names)
