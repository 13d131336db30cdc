"""The files of Stata, SPSS and SAS, with their value labels."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pyreadstat

from mismeasure.data.cells import EMPTY, Column, cell_text, folded
from mismeasure.data.frames import as_array, attach_arrays, needed, with_unloaded
from mismeasure.data.text import Unreadable
from mismeasure.errors import option
from mismeasure.keys import Reading
from mismeasure.notation.scales import NUMBER

READERS = {
    ".dta": "read_dta",
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".xpt": "read_xport",
    ".sas7bdat": "read_sas7bdat",
}
DATE_FORMAT = re.compile(r"^%-?[td]|DATE|TIME|YY|8601")
XPORT_RECORD = 80


def attach_package(
    database: duckdb.DuckDBPyConnection, path: Path, reading: Reading, wanted: Collection[str]
) -> list[Column]:
    if path.suffix.lower() == ".xpt" and path.stat().st_size % XPORT_RECORD:
        raise Unreadable("the file is cut short, or is no SAS transport file. Fetch or save it again.")
    _, about = _read(path, reading, metadataonly=True)
    names = list(about.column_names)
    positions = needed(names, about.number_rows or 0, wanted)
    chosen = [names[i] for i in positions]
    values, about = _read(path, reading, usecols=chosen, disable_datetime_conversion=True)
    # Only the dates that are asked for are converted, so that an impossible one elsewhere does no harm.
    formats = about.original_variable_types
    if dated := [name for name in chosen if folded(name) in wanted and DATE_FORMAT.search(formats.get(name) or "")]:
        values |= _read(path, reading, usecols=dated)[0]
    if not chosen or not len(values[chosen[0]]):
        raise Unreadable("there is no row of data. Check the file.")
    cells = {name: _cells(values[name], about.readstat_variable_types[name]) for name in chosen}
    labels = {name: about.variable_value_labels.get(name, {}) for name in chosen}
    shown = {name: _labelled(cells[name], labels[name], reading.decimal) for name in chosen}
    codes = {name: found for name in chosen if (found := _codes(cells[name], labels[name])) is not None}
    arrays = [as_array(column, reading.decimal) for column in (*shown.values(), *codes.values())]
    columns = attach_arrays(database, [*shown, *codes], arrays)
    behind = {column.name: column for column in columns[len(chosen) :]}
    loaded = (replace(column, codes=behind.get(column.name)) for column in columns)
    return with_unloaded(names, dict(zip(positions, loaded, strict=False)))


def _read(path: Path, reading: Reading, **options: Any) -> tuple[dict[str, Any], Any]:
    if reading.encoding != Reading().encoding:
        options["encoding"] = reading.encoding
    try:
        values, about = getattr(pyreadstat, READERS[path.suffix.lower()])(str(path), output_format="dict", **options)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise Unreadable(f"this cannot be read ({error}). Save the file again, or as CSV.") from None
    except UnicodeError:
        raise Unreadable(
            f"its text is not UTF-8. Name its encoding with {option('encoding')}, such as cp1252."
        ) from None
    except OverflowError, ValueError:
        raise Unreadable(f"a date in {' or '.join(options['usecols'])} is out of range. Correct it.") from None
    return values, about


def _cells(values: Any, storage: str) -> list[Any]:
    """A single-precision number is the decimal that it prints as."""
    cells = [np.nan if cell is None else cell for cell in (values.tolist() if hasattr(values, "tolist") else values)]
    if storage != "float" or not set(map(type, cells)) <= {float}:
        return cells
    distinct, places = np.unique(np.array(cells, np.float32), return_inverse=True)
    return list(distinct.astype(str).astype(float)[places].tolist())


def _labelled(cells: list[Any], labels: Mapping[Any, str], decimal: str | None) -> list[Any]:
    """Labels in place of their codes. Codes that share a label stay apart, as `label (code)`."""
    if not labels:
        return cells
    texts = {code: labels.get(code, "").strip() or cell_text(code, decimal) for code in set(cells) if code == code}
    uses = Counter(texts.values())
    names = {
        code: f"{text} ({cell_text(code, decimal)})" if uses[text] > 1 and text not in EMPTY else text
        for code, text in texts.items()
    }
    return [names.get(code, "") for code in cells]


def _codes(cells: list[Any], labels: Mapping[Any, str]) -> list[Any] | None:
    """The codes of a column that words label. Where the labels are numbers themselves, those are its values."""
    used = {code: labels[code].strip() for code in set(cells) if code in labels and not isinstance(code, str)}
    if all(label in EMPTY or NUMBER.fullmatch(label) for label in used.values()):
        return None
    empty = {code for code, label in used.items() if label and label in EMPTY}
    return [np.nan if code in empty else code for code in cells]
