"""A workbook's sheet as delimited text, so that it is read as the CSV saved from it would be."""

import csv
import io
import re
import zipfile
from collections.abc import Iterator
from functools import reduce
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum

from mismeasure.data.cells import MERGED, UNCOMPUTED, cell_text
from mismeasure.data.text import Unreadable
from mismeasure.errors import option, suggestion
from mismeasure.keys import Reading

Place = tuple[int, int]
MAX_CELLS = 50_000_000
WORKBOOK_PARTS = ("workbook.xml", "_rels/workbook.xml.rels")
NO_VALUE = re.compile(rb'<c r="([A-Z]+)([0-9]+)"(?: s="[0-9]+")?><f[^>]*>[^<]*</f>(?:<v ?/>|<v></v>)?</c>')
TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
CALC_TYPE = "{urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0}value-type"


def sheet_text(path: Path, reading: Reading) -> tuple[str, set[int]]:
    """The rows after those to skip, and the columns in which a merged number was filled down."""
    try:
        with CalamineWorkbook.from_path(path) as book:
            cells, merges = _cells(book, path, _chosen(book, reading.sheet))
    except (CalamineError, zipfile.BadZipFile, ElementTree.ParseError) as error:
        raise Unreadable(f"this workbook cannot be opened ({error}). Save it again, or as CSV.") from None
    merged, spacing = set(), {i for i, row in enumerate(cells) if row.count("") == len(row)} if merges else set()
    for (top, left), (bottom, right) in merges:
        if top < len(cells) and left < len(cells[top]) and (value := cells[top][left]) != "":
            for row in (cells[i] for i in range(top, min(bottom + 1, len(cells))) if i not in spacing):
                row[left : right + 1] = [value, *[MERGED] * (min(right + 1, len(row)) - left - 1)]
            merged |= (
                {left} if not spacing.issuperset(range(top + 1, bottom + 1)) and not isinstance(value, str) else set()
            )
    first = next((i for i, column in enumerate(zip(*cells, strict=True)) if column.count("") < len(column)), 0)
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [_text(cell, reading.decimal) for cell in row[first:]] for row in cells[reading.skip or 0 :]
    )
    return text.getvalue(), {column - first for column in merged}


def _text(cell: Any, decimal: str | None) -> str:
    """A spreadsheet keeps 15 digits, so that a formula's 0.1 + 0.2 is the 0.3 that it shows."""
    if isinstance(cell, float) and not cell.is_integer():
        return cell_text(float(f"{cell:.15g}"), decimal)
    return cell.value if isinstance(cell, CellError) else " ".join(cell_text(cell, decimal).splitlines())


def _chosen(book: CalamineWorkbook, name: str | None) -> str:
    names = [sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if name is not None and name not in names:
        raise Unreadable(f"it has no sheet {name!r}. {suggestion(name, names, kind='sheets')}")
    if name is not None or len(names) == 1:
        return name or names[0]
    filled = [each for each in names if book.get_sheet_by_name(each, load_merged_cells=False).width]
    if not filled:
        raise Unreadable("every sheet is empty. Check the file.")
    if len(filled) > 1:
        raise Unreadable(
            f"it has several sheets ({', '.join(filled)}). Save the table alone in a file.",
            f"Or choose one with {option('sheet')}.",
        )
    return filled[0]


def _cells(book: CalamineWorkbook, path: Path, name: str) -> tuple[list[list[Any]], list[tuple[Place, Place]]]:
    """The sheet's values from its cell A1 on, and the corners of its merged cells."""
    is_open_document = path.suffix.lower() == ".ods"
    sheet = book.get_sheet_by_name(name, load_merged_cells=not is_open_document)
    if sheet.end and (sheet.end[0] + 1) * (sheet.end[1] + 1) > MAX_CELLS:
        raise Unreadable(f"the sheet spans more than {MAX_CELLS:,} cells. Clear any stray ones, or save it as CSV.")
    cells: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    for row, column in _uncomputed(path, name) if path.suffix.lower() in (".xlsx", ".xlsm") else ():
        cells += [[""] * len(cells[0]) for _ in range(row + 1 - len(cells))] if cells else []
        if cells and column < len(cells[row]):
            cells[row][column] = UNCOMPUTED
    if not is_open_document:
        return cells, sheet.merged_cell_ranges
    merges = []
    for (row, column), cell in _open_document_cells(path, name, len(cells), len(cells[0]) if cells else 0):
        down, across = (int(cell.get(f"{TABLE}number-{way}-spanned", 1)) for way in ("rows", "columns"))
        if down * across > 1:
            merges.append(((row, column), (row + down - 1, column + across - 1)))
        if cell.get(CALC_TYPE) == "error":
            cells[row][column] = "".join(cell.itertext())
    return cells, merges


def _uncomputed(path: Path, name: str) -> Iterator[Place]:
    """The formulas that have no value, as when a program wrote them. Calamine reads them as empty."""
    with zipfile.ZipFile(path) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            return
        book, links = (ElementTree.fromstring(archive.read(f"xl/{part}")) for part in WORKBOOK_PARTS)
        sheet = next(sheet for sheet in book.iterfind(".//{*}sheet") if sheet.get("name") == name)
        key = next(value for attribute, value in sheet.items() if attribute.endswith("}id"))
        target = next(link.get("Target", "") for link in links if link.get("Id") == key)
        content = archive.read(target[1:] if target.startswith("/") else f"xl/{target}")
    for letters, row in NO_VALUE.findall(content) if b"</f>" in content else ():
        yield int(row) - 1, reduce(lambda column, letter: 26 * column + letter - ord("@"), letters, 0) - 1


def _open_document_cells(path: Path, name: str, height: int, width: int) -> Iterator[tuple[Place, ElementTree.Element]]:
    """Calamine reports neither the merges nor the errors of an ODS file."""
    with zipfile.ZipFile(path) as archive:
        tables = ElementTree.fromstring(archive.read("content.xml")).iter(f"{TABLE}table")
    rows = next(table for table in tables if table.get(f"{TABLE}name") == name).iter(f"{TABLE}table-row")
    for i, row in zip(range(height), _repeated(rows, "rows"), strict=False):
        for j, cell in zip(range(width), _repeated(iter(row), "columns"), strict=False):
            yield (i, j), cell


def _repeated(elements: Iterator[ElementTree.Element], way: str) -> Iterator[ElementTree.Element]:
    return (element for element in elements for _ in range(int(element.get(f"{TABLE}number-{way}-repeated", 1))))
