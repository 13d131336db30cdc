"""JSON lines: one object for each row. An absent key is an empty cell."""

import glob
import re
from collections.abc import Collection
from pathlib import Path

import duckdb

from mismeasure.data.cells import Column, folded, literal, respelled_key
from mismeasure.data.frames import needed
from mismeasure.data.text import LONGEST_LINE, Unreadable, chunks, decoded
from mismeasure.errors import listing
from mismeasure.keys import Reading

MAX_KEYS = 10_000
ESCAPE = re.compile(r"(?i)(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f]..")
"""Outside the group is half of a surrogate pair, as truncated text has. JSON allows it, and DuckDB does not."""


def attach_json(
    database: duckdb.DuckDBPyConnection, path: Path, reading: Reading, wanted: Collection[str], copy: Path
) -> list[Column]:
    """A wanted name such as `scores.judge` also finds a key inside a nested object."""
    with decoded(path, reading.encoding) as stream, copy.open("w", encoding="utf-8", newline="") as target:
        target.writelines(
            ESCAPE.sub(lambda escape: escape[1] or "?", chunk.removeprefix("\ufeff")) for chunk in chunks(stream)
        )
    database.execute(
        f"CREATE TABLE objects AS FROM read_json_objects({literal(glob.escape(str(copy)))}, "
        f"format='newline_delimited', ignore_errors=true, maximum_object_size={LONGEST_LINE})"
    )
    ((rows, bad),) = database.execute(
        "SELECT count(*), min(rowid + 1) FILTER (json IS NULL OR NOT starts_with(ltrim(json::VARCHAR), '{')) "
        "FROM objects"
    ).fetchall()
    if bad:
        raise Unreadable(f"row {bad:,} is not one whole JSON object. Write each object on one line, between {{ and }}.")
    pointers = _pointers(database, "", "", wanted)
    if not pointers:
        raise Unreadable("there is no row of data. Check the file.")
    chosen = needed([name for name, _ in pointers], rows, wanted)
    paths = f"[{', '.join(literal(pointers[i][1]) for i in chosen)}]"
    # A true number takes the decimal mark of the text beside it.
    kinds = f"json_type(json, {paths})" if reading.decimal == "," else "[]::VARCHAR[]"
    cells = ", ".join(
        f"CASE WHEN kinds[{k}] = 'DOUBLE' THEN replace(cells[{k}], '.', ',') ELSE cells[{k}] END AS c{i}"
        for k, i in enumerate(chosen, 1)
    )
    database.execute(
        f"CREATE TABLE raw AS SELECT {cells} "
        f"FROM (SELECT json_extract_string(json, {paths}) AS cells, {kinds} AS kinds FROM objects)"
    )
    database.execute("DROP TABLE objects")
    return [Column(name, f"c{i}" if i in chosen else "NULL") for i, (name, _) in enumerate(pointers)]


def _pointers(
    database: duckdb.DuckDBPyConnection, prefix: str, pointer: str, wanted: Collection[str]
) -> list[tuple[str, str]]:
    """The name and the JSON pointer of each key of the objects at a pointer, in the order of first appearance."""
    shapes = database.execute(
        f"SELECT json_keys(json, {literal(pointer or '$')}) AS keys, min(rowid) AS first FROM objects "
        f"GROUP BY keys HAVING keys IS NOT NULL ORDER BY first"
    ).fetchall()
    for keys, row in shapes:
        if repeated := {prefix + key for key in keys if folded(prefix + key) in wanted and keys.count(key) > 1}:
            raise Unreadable(f"row {row + 1:,} has the key {listing(sorted(repeated))} twice. Rename one.")
    if fault := respelled_key(([prefix + key for key in keys] for keys, _ in shapes), wanted):
        raise Unreadable(fault)
    names = list(dict.fromkeys(key for keys, _ in shapes for key in keys))
    if len(names) > MAX_KEYS:
        raise Unreadable(f"its objects have more than {MAX_KEYS:,} different keys. Give each row the same ones.")
    found = []
    for key in names:
        name, inner = prefix + key, f"{pointer}/{key.replace('~', '~0').replace('/', '~1')}"
        found.append((name, inner))
        if any(other.startswith(f"{folded(name)}.") for other in wanted):
            found += _pointers(database, f"{name}.", inner, wanted)
    return found
