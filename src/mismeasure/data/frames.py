"""Tables in memory. Each cell keeps its own value, whatever the cells around it hold."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence, Set
from typing import Any

import duckdb
import numpy as np

from mismeasure.data.cells import Column, cell_text, folded, respelled_key
from mismeasure.data.text import Unreadable

WHOLE_TABLE = 1_000_000
"""In a table of more cells than this, the columns that nothing asked for are left where they are."""
EXACT_TYPES = ("boolean", "double", "tinyint", "smallint", "integer", "bigint", "hugeint")
LARGEST_EXACT = 2**53


def needed(names: Sequence[str], rows: int, wanted: Collection[str]) -> list[int]:
    """The columns to load. The others of a small table can show that a row is a total."""
    small = rows * len(names) <= WHOLE_TABLE
    return [i for i, name in enumerate(names) if small or i == 0 or folded(name) in wanted]


def attach_frame(
    database: duckdb.DuckDBPyConnection, frame: Any, decimal: str | None, wanted: Collection[str]
) -> list[Column]:
    library = {kind.__module__.partition(".")[0] for kind in type(frame).__mro__}
    if "polars" in library and hasattr(frame, "collect"):
        frame = frame.collect()
    if "pandas" in library and hasattr(frame, "columns"):
        levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
        frame = frame.reset_index(levels) if levels else frame
        return _attach_lazily(database, list(frame.columns), lambda i: frame.iloc[:, i], len(frame), decimal, wanted)
    if hasattr(frame, "__arrow_c_stream__") and not isinstance(frame, Mapping):
        relation = database.from_arrow(frame.__arrow_c_stream__())
        names = getattr(frame, "column_names", None) or getattr(frame, "columns", relation.columns)
        relation.to_table("frame")
        return attach_typed(database, "frame", list(map(str, names)))
    columns = _by_column(frame, wanted)
    lengths = {len(values) for values in columns.values()}
    if len(lengths) != 1:
        raise Unreadable("its columns differ in length, or there are none. Give each one a value for every row.")
    return _attach_lazily(database, list(columns), list(columns.values()).__getitem__, lengths.pop(), decimal, wanted)


def attach_arrays(database: duckdb.DuckDBPyConnection, names: Sequence[str], arrays: Sequence[Any]) -> list[Column]:
    """The arrays are those of `as_array`."""
    database.execute("SET pandas_analyze_sample = 0")
    database.register("frame", {f"c{i}": array for i, array in enumerate(arrays)})
    return attach_typed(database, "frame", names)


def attach_typed(database: duckdb.DuckDBPyConnection, table: str, names: Sequence[str]) -> list[Column]:
    """Make the view `raw` of a table whose columns have types, so that each holds exact numbers or text."""
    aliased = f"{table} AS typed({', '.join(f'c{i}' for i in range(len(names)))})"
    kinds = database.sql(f"FROM {aliased}").types
    casts = [_cast(f"c{i}", kind) for i, kind in enumerate(kinds)]
    parts = ", ".join(f"{sql} AS c{i}" for i, (sql, _) in enumerate(casts))
    database.execute(f"CREATE TEMP VIEW raw AS SELECT {parts} FROM {aliased}")
    return [Column(name, f"c{i}", numeric) for i, (name, (_, numeric)) in enumerate(zip(names, casts, strict=True))]


def as_array(values: Any, decimal: str | None) -> Any:
    """A column as an array of numbers if that loses nothing, and otherwise of text."""
    if isinstance(getattr(values, "dtype", None), np.dtype) and not np.ma.isMaskedArray(values):
        values = np.asarray(values)
        if values.dtype.kind == "M":
            distinct, places = np.unique(values, return_inverse=True)
            texts = (re.sub(r"T00:00:00(\.0+)?$|\.0+$", "", text) for text in distinct.astype(str))
            return np.array([re.sub(r"(?<=[0-9])T", " ", text) for text in texts], dtype=object)[places]
        if values.dtype.kind == "m":
            values = values.astype(str)
        elif values.dtype.kind in "biuf":
            return _native(values)
    single = _single_precision(values)
    cells = next(
        (getattr(values, name)() for name in ("to_pylist", "to_list", "tolist") if hasattr(values, name)), values
    )
    if single:
        cells = [single(cell) if isinstance(cell, float) else cell for cell in cells]
    kinds = set(map(type, cells))
    if kinds <= {int, float} or kinds == {bool}:
        numbers = np.array(cells)
        if numbers.dtype.kind in "biu" or (numbers.dtype.kind == "f" and not (abs(numbers) >= LARGEST_EXACT).any()):
            return numbers
    return np.array(cells if kinds == {str} else [cell_text(cell, decimal) for cell in cells], dtype=object)


def _native(numbers: Any) -> Any:
    if numbers.dtype.kind == "f" and numbers.dtype.itemsize not in (4, 8):
        return numbers.astype(str).astype(float)
    return np.ascontiguousarray(numbers, numbers.dtype.newbyteorder("="))


def _single_precision(values: Any) -> Callable[[float], Any] | None:
    """A list made from a column of short floats holds 0.1 as 0.10000000149. This undoes that."""
    kind = getattr(values, "dtype", getattr(values, "type", None))
    name = str(getattr(getattr(kind, "categories", None), "dtype", kind)).lower().removesuffix("[pyarrow]")
    return {"float32": np.float32, "float": np.float32, "float16": np.float16, "halffloat": np.float16}.get(name)


def _cast(column: str, kind: Any) -> tuple[str, bool]:
    """SQL for a column's values, and whether they are numbers. A short float is the decimal that it prints as."""
    if kind.id.removeprefix("u") in EXACT_TYPES:
        return column, True
    if kind.id == "decimal" and str(kind).endswith(",0)"):
        return f"{column}::HUGEINT", True
    if kind.id in ("float", "decimal"):
        return f"{column}::VARCHAR::DOUBLE", True
    if kind.id.startswith("timestamp"):
        return f"regexp_replace({column}::VARCHAR, ' 00:00:00$', '')", False
    return f"{column}::VARCHAR", False


def _attach_lazily(
    database: duckdb.DuckDBPyConnection,
    keys: Sequence[Any],
    values_of: Callable[[int], Any],
    rows: int,
    decimal: str | None,
    wanted: Collection[str],
) -> list[Column]:
    if not keys or not rows:
        raise Unreadable("there is no row of data. Check the table.")
    names = list(map(str, keys))
    chosen = needed(names, rows, wanted)
    loaded = attach_arrays(database, [names[i] for i in chosen], [as_array(values_of(i), decimal) for i in chosen])
    return with_unloaded(names, dict(zip(chosen, loaded, strict=True)))


def with_unloaded(names: Sequence[str], loaded: Mapping[int, Column]) -> list[Column]:
    """Every column, so that a message can list them."""
    return [loaded.get(i) or Column(name, "NULL", numeric=True) for i, name in enumerate(names)]


def _by_column(frame: Any, wanted: Collection[str]) -> Mapping[Any, Any]:
    if isinstance(frame, list | tuple) and all(isinstance(row, Mapping) for row in frame):
        if fault := respelled_key((list(map(str, keys)) for keys in set(map(tuple, frame))), wanted):
            raise Unreadable(fault)
        return {key: [row.get(key) for row in frame] for key in dict.fromkeys(key for row in frame for key in row)}
    if not isinstance(frame, Mapping):
        raise Unreadable(
            f"this is a {type(frame).__name__}. Pass a path, a dict of columns, a list of dicts, or a pandas, polars "
            "or Arrow table."
        )
    indexes = [values.index for values in frame.values() if hasattr(getattr(values, "index", None), "equals")]
    if not all(index.equals(indexes[0]) for index in indexes):
        raise Unreadable("its Series have different indexes, so their rows may not match. Pass a DataFrame of them.")
    for name, values in frame.items():
        if isinstance(values, Mapping | Set) or getattr(values, "ndim", 1) > 1:
            raise Unreadable(f"the column {name!r} is a {type(values).__name__}. Give a flat list, in the rows' order.")
    return {name: [values] if np.isscalar(values) or values is None else values for name, values in frame.items()}
