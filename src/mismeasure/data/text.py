"""Delimited text: its encoding, header and footer, and the row at which it stops being a table."""

import csv
import glob
import io
import re
from collections import deque
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from itertools import islice
from pathlib import Path
from typing import TextIO

import duckdb
import numpy as np

from mismeasure.data.cells import PADDING, Column, folded, literal
from mismeasure.errors import InputError, option
from mismeasure.keys import Reading

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma", ".zst": "compression.zstd"}
SEPARATORS = (",", "\t", ";", "|")
NO_SEPARATOR = "\x1f"
"""For a file of one column, in which a comma is part of the cell."""
TITLE_ROWS = 20
CHUNK = 1 << 18
LONGEST_LINE = 32_000_000
SPACES = re.compile(r"^[ \t]+$", re.MULTILINE)


class Unreadable(InputError):
    """The message lacks the input's name. `layout` is advice that holds where the layout options apply."""

    def __init__(self, message: str, layout: str = "") -> None:
        super().__init__(message)
        self.layout = layout


@dataclass(frozen=True, slots=True)
class Header:
    """`lines` counts the header's own and those above it."""

    names: list[str]
    separator: str
    lines: int


@dataclass(frozen=True, slots=True)
class Body:
    """The rows below the header, as UTF-8 with plain line ends. Each must have `width` cells."""

    path: Path
    header: Header
    width: int
    backslashes: bool

    def attach(self, database: duckdb.DuckDBPyConnection) -> list[Column]:
        """All as text, and nothing left for DuckDB to guess but whether a backslash escapes a quote."""
        types = {f"c{i}": "VARCHAR" for i in range(self.width)}
        escape = "auto_detect=true, comment=''" if self.backslashes else "auto_detect=false, escape='\"'"
        # DuckDB forgives a cell too many if it is null, so no cell may be.
        database.execute(
            f"CREATE VIEW raw AS FROM read_csv({literal(glob.escape(str(self.path)))}, header=false, skip=0, "
            f"columns={types}, delim={literal(self.header.separator)}, quote='\"', {escape}, new_line='\\n', "
            f"nullstr='\n', allow_quoted_nulls=false, hive_partitioning=false)"
        )
        return [Column(name, f"c{i}") for i, name in enumerate(self.header.names[: self.width])]

    def first_fault(self) -> Unreadable | None:
        """The first row that is not as wide as the header, or whose quotes are broken."""
        rows = (record for record in _records(self.path, self.header.separator, strict=True) if record[0])
        row, line = 1, self.header.lines + 1
        try:
            for cells, end in rows:
                if len(cells) != self.width:
                    return _ragged(f"row {row:,} (line {line:,})", cells, self.width, self.header.separator)
                row, line = row + 1, self.header.lines + end + 1
        except csv.Error as error:
            return Unreadable(
                f"row {row:,} (line {line:,}) cannot be split into cells ({error}). Close its quotes, and write a "
                "quote inside a cell twice."
            )
        return None


def decoded(path: Path, encoding: str) -> TextIO:
    """The file's text, unpacked as its name says, with every kind of line end as a newline."""
    opener = import_module(COMPRESSIONS.get(path.suffix.lower(), "io")).open
    stream: TextIO = opener(path, "rt", encoding=encoding, newline=None)
    return stream


def chunks(stream: TextIO) -> Iterator[str]:
    """Whole lines. A damaged archive or a wrong encoding is refused here."""
    try:
        while chunk := stream.read(CHUNK):
            if len(rest := stream.readline(LONGEST_LINE - CHUNK)) == LONGEST_LINE - CHUNK:
                raise Unreadable(
                    f"a line has over {LONGEST_LINE // 10**6 - 1} million characters. Give each row its own line."
                )
            yield chunk + rest
    except UnicodeError:
        raise _misencoded(stream.encoding) from None
    except MemoryError, Unreadable:
        raise
    except Exception as error:  # Each compression has an error class of its own.
        raise Unreadable(f"the file is cut short or damaged ({error}). Fetch or save it again.") from None


def read_body(stream: TextIO, reading: Reading, wanted: Collection[str], target: Path) -> Body:
    """Find the header, and copy what lies between it and the footer."""
    pieces, head = chunks(stream), ""
    for piece in pieces:
        if (head := head + piece).count("\n") > (reading.skip or 0) + 2 * TITLE_ROWS:
            break
    if "\0" in head[:100]:
        raise _misencoded(reading.encoding)
    lines = io.StringIO(_without_spaces(head.removeprefix("\ufeff"))).readlines()
    header, backslashes, open_quotes = _find_header(lines, reading, wanted), "\\" in head, _has_open_quote(head)
    with target.open("w", encoding="utf-8", errors="backslashreplace", newline="") as copy:
        copy.writelines(lines[header.lines :])
        for piece in pieces:
            backslashes = backslashes or "\\" in piece
            open_quotes = open_quotes or _has_open_quote(piece)
            copy.write(_without_spaces(piece))
    if reading.footer:
        _cut_footer(target, header.separator, reading.footer)
    body = Body(target, header, _width(lines[header.lines :], header), backslashes)
    if open_quotes:
        _check_quotes(body)
    return body


def _has_open_quote(text: str) -> bool:
    """Whether some line ends inside quotes."""
    if '"' not in text:
        return False
    codes = np.frombuffer(text.encode(errors="replace"), np.uint8)
    return bool((np.searchsorted(np.flatnonzero(codes == ord('"')), np.flatnonzero(codes == ord("\n"))) % 2).any())


def _check_quotes(body: Body) -> None:
    """A cell may hold line breaks. But if each of its lines would make a whole row, a stray quote has joined them."""
    separator, start = body.header.separator, 0
    with body.path.open(encoding="utf-8", newline="\n") as stream, suppress(csv.Error):
        for _, end in _records(body.path, separator):
            lines = [line for line in islice(stream, end - start) if line != "\n"]
            if len(lines) > 1 < body.width and all(line.count(separator) == body.width - 1 for line in lines):
                raise Unreadable(
                    f"a quote on line {body.header.lines + start + 1:,} joins {len(lines):,} lines that look like rows "
                    "into one. Remove the quote, or save the file with a program that quotes its cells."
                )
            start = end


def _without_spaces(text: str) -> str:
    """A line of spaces becomes an empty one. The first two tests spare most text the slower ones."""
    padded = (" " in text and " \n" in text + "\n") or ("\t" in text and "\t\n" in text)
    return SPACES.sub("", text) if padded else text


def _find_header(lines: list[str], reading: Reading, wanted: Collection[str]) -> Header:
    """The first row that holds a wanted name, or else the first of all, split so that it holds the most."""
    first = reading.skip or 0
    filled = list(islice((i for i in range(first, len(lines)) if lines[i].strip(PADDING + ",;|")), TITLE_ROWS))
    if not filled:
        raise Unreadable("there is no header. It needs a row of names and at least one row of data.")

    def hits(header: Header) -> tuple[int, int]:
        return len(set(map(folded, header.names)).intersection(wanted)), len(header.names)

    separators = [reading.delimiter] if reading.delimiter else SEPARATORS
    for start in [*(filled if reading.skip is None else []), filled[0]]:
        header = max((_split(lines, start, separator) for separator in separators), key=hits)
        if hits(header)[0]:
            _check_titles([_split(lines, i, header.separator) for i in filled if i < start], header, start)
            break
    return header if len(header.names) > 1 else Header(header.names, NO_SEPARATOR, header.lines)


def _split(lines: list[str], start: int, separator: str) -> Header:
    reader = csv.reader(islice(lines, start, None), delimiter=separator, skipinitialspace=True)
    try:
        return Header(next(reader, []), separator, start + reader.line_num)
    except csv.Error:
        return Header([], separator, start + 1)


def _check_titles(above: list[Header], header: Header, start: int) -> None:
    """Lines above the header are passed over, so they must not be a table of their own."""

    def filled(row: Header) -> int:
        return sum(bool(name.strip(PADDING)) for name in row.names)

    if sum(filled(row) >= max(filled(header), 2) for row in above) > 2:
        raise Unreadable(
            f"the header is on line {start + 1}, but the lines above it look like rows of data. Give the file one "
            "header, at its top.",
            f"To pass over those lines, add {option('skip', start)}.",
        )


def _width(lines: list[str], header: Header) -> int:
    """Some programs end every row with a separator, or only the header."""
    start = next((i for i, line in enumerate(lines) if line != "\n"), 0)
    shorter, longer = sorted([header.names, _split(lines, start, header.separator).names], key=len)
    if not shorter or "".join(longer[len(shorter) :]).strip(PADDING):
        return len(header.names)
    return len(longer if shorter is header.names else shorter)


def _records(path: Path, separator: str, *, strict: bool = False) -> Iterator[tuple[list[str], int]]:
    """Each row, and the number of its last line."""
    with path.open(encoding="utf-8", newline="\n") as stream:
        reader = csv.reader(stream, delimiter=separator, skipinitialspace=separator != " ", strict=strict)
        for cells in reader:
            yield cells, reader.line_num


def _cut_footer(path: Path, separator: str, footer: int) -> None:
    """Leave out the last rows. Blank ones below them do not count, nor do empty lines among them."""
    kept, last_line = deque([0], maxlen=footer + 1), 0
    try:
        for cells, line in _records(path, separator):
            if cells or separator == NO_SEPARATOR:
                kept.append(line)
                last_line = kept[0] if "".join(cells).strip(PADDING) else last_line
    except csv.Error as error:
        raise Unreadable(f"its rows cannot be told apart ({error}). Close any open quotes.") from None
    with path.open("r+b") as stream:
        stream.truncate(sum(map(len, islice(stream, last_line))))


def _ragged(place: str, cells: list[str], width: int, separator: str) -> Unreadable:
    shown = separator.join(cells)
    found = f"{place} has {len(cells)} cell{'s' * (len(cells) > 1)} where the header has {width}: {shown[:80]!r}."
    if len(cells) > width:
        return Unreadable(
            f"{found} Put quotes around a cell that holds {separator!r}. If it is a second header, give all the rows "
            "the same columns and remove it."
        )
    return Unreadable(
        f"{found} Give it a cell for each column.", f"Notes below the table are left out by {option('footer')}."
    )


def _misencoded(encoding: str) -> Unreadable:
    return Unreadable(
        f"this is not {encoding} text. Save it as CSV UTF-8, or name its encoding with {option('encoding')}, such as "
        "cp1252 (Excel on Windows) or utf-16. A file that is not text needs the usual ending of its format."
    )
