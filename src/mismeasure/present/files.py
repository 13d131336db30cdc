"""Files are written whole or not at all, never over an input, and with labels kept as text."""

import csv
import io
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mismeasure.errors import InputError

Location = str | os.PathLike[str]
TABLES, PLOTS, PAGES = (".csv", ".tsv"), (".png", ".svg", ".pdf"), (".html", ".htm")
PAPERS, SAVED = (".md", ".tex", ".docx", ".csv"), ()
"""A saved result may have any name."""
FORMULA = re.compile(r"[=@\t\r]|[-+](?![0-9.]*$)")
SIGNED_WORD = re.compile(r"[-+][-+/]*[A-Za-z]*")


def check_target(path: Location, inputs: Iterable[object], endings: Sequence[str]) -> None:
    target = Path(path)
    if endings and target.suffix.lower() not in endings:
        raise InputError(f"{path}: the name must end in {' or '.join(endings)}. Rename it.")
    if target.is_dir() or not target.absolute().parent.is_dir():
        raise InputError(
            f"{path}: this is a folder, or lies in one that does not exist. Name a file in an existing folder."
        )
    if target.exists() and any(
        isinstance(other, str | os.PathLike) and Path(other).exists() and target.samefile(other) for other in inputs
    ):
        raise InputError(f"{path}: this is one of the inputs, and would be lost. Name another file.")


@contextmanager
def replacing(path: Location, inputs: Iterable[object], endings: Sequence[str]) -> Iterator[Path]:
    """A scratch file that takes the target's place once it is complete."""
    check_target(path, inputs, endings)
    target = Path(path)
    scratch = target.with_name(f".{os.getpid()}-{target.name}")
    try:
        yield scratch
        scratch.replace(target)
    except OSError as error:
        raise InputError(f"{path}: it cannot be written ({error.strerror}). Name another file.") from None
    finally:
        scratch.unlink(missing_ok=True)


def write_table(
    path: Location, columns: Mapping[str, Sequence[Any]], inputs: Iterable[object] = (), *, as_data: bool = False
) -> None:
    """As CSV, with a guard before a label that a spreadsheet would run. With `as_data`, labels read back unchanged."""
    guarded = _as_data if as_data else _as_text
    suffix = Path(path).suffix.lower()
    with (
        replacing(path, inputs, TABLES) as scratch,
        scratch.open("w", newline="", encoding="utf-8") as stream,
    ):
        writer = csv.writer(stream, delimiter="\t" if suffix == ".tsv" else ",", lineterminator="\n")
        writer.writerow(map(guarded, columns))
        writer.writerows(
            zip(
                *(map(guarded, c) if len(c) and isinstance(c[0], str) else c for c in columns.values()),
                strict=True,
            )
        )


def _as_text(cell: str) -> str:
    return f"'{cell}" if FORMULA.match(cell) else cell


def _as_data(cell: str) -> str:
    """Our reader strips a no-break space as padding. A sign and a word, such as +ve, can call nothing."""
    return f"\N{NO-BREAK SPACE}{cell}" if FORMULA.match(cell) and not SIGNED_WORD.fullmatch(cell) else cell


def write_columns(path: Location, columns: Mapping[str, Any], inputs: Iterable[object]) -> None:
    """As `write_table`, for long arrays. An empty number is an empty cell."""
    import duckdb
    import numpy as np

    arrays = {
        f"c{i}": np.array([_as_text(cell) for cell in each], object) if each.dtype == object else each
        for i, each in enumerate(columns.values())
    }
    cells = ", ".join(f"nullif({name}, '')" if each.dtype == object else name for name, each in arrays.items())
    with replacing(path, inputs, TABLES) as scratch, duckdb.connect() as database, scratch.open("wb") as stream:
        separator, body = "\t" if scratch.suffix.lower() == ".tsv" else ",", scratch.with_suffix(".body")
        header = io.StringIO()
        csv.writer(header, delimiter=separator, lineterminator="\n").writerow(map(_as_text, columns))
        stream.write(header.getvalue().encode())
        try:
            database.register("arrays", arrays).sql(f"SELECT {cells} FROM arrays").write_csv(
                str(body), sep=separator, header=False
            )
            with body.open("rb") as rows:
                shutil.copyfileobj(rows, stream)
        finally:
            body.unlink(missing_ok=True)
