"""A result's content, apart from how it is shown, and its form as plain text."""

import math
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

WIDTH = 100


@dataclass(frozen=True, slots=True)
class Grid:
    """The first `labels` columns are words, and the rest are numbers."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""
    labels: int = 1


@dataclass(frozen=True, slots=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True, slots=True)
class Code:
    text: str


Block = str | Grid | Bullets | Code


@dataclass(frozen=True, slots=True)
class Section:
    title: str
    blocks: Sequence[Block]


def number(value: float | None, digits: int = 4) -> str:
    """A number to a few significant digits.

    >>> number(0.000123456), number(123456.7), number(-1e-15)
    ('0.0001235', '123457', '0')
    """
    if value is None or math.isnan(value):
        return "-"
    if math.isinf(value):
        return "unbounded"
    if abs(value) < 1e-13:
        return "0"
    return f"{value:.0f}" if 10 ** (digits - 1) <= abs(value) < 1e15 else f"{value:.{digits}g}"


def span(lower: float, upper: float, least: int = 4) -> str:
    """An interval, with digits enough to tell its ends apart."""
    if not math.isfinite(upper - lower):
        return (
            f"[{number(lower) if math.isfinite(lower) else '-inf'}, {number(upper) if math.isfinite(upper) else 'inf'}]"
        )
    size, width = max(abs(lower), abs(upper)), upper - lower
    digits = (
        max(least, 2 + int(math.log10(size / width)))
        if width > 1e-4 * size or (size > 1e3 and width > 1e-9 * size)
        else least
    )
    return f"[{number(lower, digits)}, {number(upper, digits)}]"


def percent(share: float) -> str:
    return f"{100 * share:.6g}%"


def as_text(sections: Sequence[Section]) -> str:
    parts = [
        "\n".join([printable(section.title), *_lines(section.blocks)]).rstrip()
        for section in sections
        if section.blocks
    ]
    return "\n\n".join(parts)


def _lines(blocks: Sequence[Block]) -> Iterator[str]:
    for i, block in enumerate(blocks):
        if i and (isinstance(block, Grid | Code) or isinstance(blocks[i - 1], Grid | Code)):
            yield ""
        if isinstance(block, str):
            yield from _wrapped(block, "  ", "  ")
        elif isinstance(block, Bullets):
            yield from (line for item in block.items for line in _wrapped(item, "  - ", "    "))
        elif isinstance(block, Code):
            yield from ("    " + printable(line) for line in block.text.splitlines())
        else:
            yield from _wrapped(block.caption, "  ", "  ")
            rows = [list(map(printable, row)) for row in (block.header, *block.rows)]
            widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
            for row in rows:
                cells = (
                    cell.ljust(w) if j < block.labels else cell.rjust(w)
                    for j, (cell, w) in enumerate(zip(row, widths, strict=True))
                )
                yield ("  " + "  ".join(cells)).rstrip()


def _wrapped(text: str, first: str, later: str) -> list[str]:
    return textwrap.wrap(
        printable(text),
        WIDTH,
        initial_indent=first,
        subsequent_indent=later,
        break_on_hyphens=False,
        break_long_words=False,
    )


def printable(text: str) -> str:
    """Control characters in a label would be commands to the terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def series(names: Sequence[str]) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else "".join(names)
