"""A table for a paper, as Markdown, LaTeX, Word or CSV. In each, a user's text stays text."""

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from mismeasure.present.document import Grid, printable
from mismeasure.present.files import PAPERS, Location, check_target, replacing, write_table

MARKDOWN = re.compile(r"([\\`*|<>&~$@]|(?<!\w)_|_(?!\w)|(?<=\])[(\[:]|^[#]|!(?=\[))")


def write_grid(path: Location, grid: Grid, inputs: Iterable[object]) -> None:
    check_target(path, inputs := list(inputs), PAPERS)
    rows, suffix = [list(map(printable, row)) for row in (grid.header, *grid.rows)], Path(path).suffix.lower()
    if suffix == ".csv":
        columns = {name: [cell if cell != "-" else "" for cell in cells] for name, *cells in zip(*rows, strict=True)}
        write_table(path, columns, inputs)
        return
    sides = ["left" if i < grid.labels else "right" for i in range(len(grid.header))]
    with replacing(path, inputs, PAPERS) as scratch:
        if suffix == ".docx":
            _word(scratch, rows, sides, printable(grid.caption))
        else:
            scratch.write_text(
                (_markdown if suffix == ".md" else _latex)(rows, sides, printable(grid.caption)), encoding="utf-8"
            )


def _tabulated(rows: list[list[str]], sides: list[str], style: str) -> str:
    from tabulate import tabulate

    return tabulate(rows[1:], rows[0], style, disable_numparse=True, colalign=sides if rows[1:] else None)


def _markdown(rows: list[list[str]], sides: list[str], caption: str) -> str:
    escaped = [[MARKDOWN.sub(r"\\\1", cell) for cell in row] for row in ([caption], *rows)]
    return f"{_tabulated(escaped[1:], sides, 'pipe')}\n\n{escaped[0][0]}".strip() + "\n"


def latex_text(text: str) -> str:
    """A bracket or a star at the start of a row would belong to the line break."""
    return printable(text).translate(_latex_rules())


@cache
def _latex_rules() -> dict[int, str]:
    from tabulate import LATEX_ESCAPE_RULES

    return str.maketrans(LATEX_ESCAPE_RULES | {"[": "{[}", "]": "{]}", "*": "{*}", "|": r"\textbar{}"})


def _latex(rows: list[list[str]], sides: list[str], caption: str) -> str:
    """It needs only LaTeX's own packages."""
    body = _tabulated([list(map(latex_text, row)) for row in rows], sides, "latex_raw")
    title = [rf"\caption{{{latex_text(caption)}}}"] * bool(caption)
    return "\n".join([r"\begin{table}", r"\centering", *title, body, r"\end{table}", ""])


def _word(path: Path, rows: list[list[str]], sides: list[str], caption: str) -> None:
    from docx import Document
    from docx.enum.text import WD_ALIGN_PARAGRAPH

    document = Document()
    if caption:
        document.add_paragraph(caption, "Caption")
    table = document.add_table(0, len(sides), "Light Shading")
    for row in rows:
        for cell, text, side in zip(table.add_row().cells, row, sides, strict=True):
            cell.text = text
            cell.paragraphs[0].alignment = WD_ALIGN_PARAGRAPH.LEFT if side == "left" else WD_ALIGN_PARAGRAPH.RIGHT
    document.save(str(path))
