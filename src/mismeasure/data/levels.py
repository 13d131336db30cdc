"""A column's distinct cells as the levels of a scale."""

import math
import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from mismeasure.arrays import Ints
from mismeasure.data.formats import literal
from mismeasure.data.source import EMPTY, PADDING, THOUSANDS, Source
from mismeasure.errors import InputError, listing
from mismeasure.notation.scales import NUMBER, TRUTHS, Level, Scale, spelled

WITH_COMMA = re.compile(r"[-+]?[0-9.]*[0-9],[0-9][0-9,.]*([eE][-+]?[0-9]+)?")
DRESSED = re.compile(r"[$€£(]?\s*[-+\N{MINUS SIGN}]?[0-9][0-9.,\s]*[%)$€£-]?")
DECORATION = re.compile(r"\x1b\[[0-9;]*m|</?[a-z]+>|&nbsp;|[*_`]{2}|[\s\x00-\x1f]|\.$")


def as_number(cell: str, decimal: str | None) -> float | None:
    text = cell.replace("\N{MINUS SIGN}", "-")
    if decimal == ",":
        text = (text.replace(".", "") if re.fullmatch(THOUSANDS, text) else text.replace(".", "?")).replace(",", ".")
    if NUMBER.fullmatch(text) and math.isfinite(float(text)):
        return float(text)
    return TRUTHS.get(cell.lower())


def not_a_number(place: str, cell: str) -> InputError:
    if WITH_COMMA.fullmatch(cell):
        return InputError(
            f"{place}: {cell!r} has a comma. If that is the decimal mark, pass --decimal ','. "
            "If it marks thousands, remove it."
        )
    return InputError(
        f"{place}: {cell!r} is not a finite number. Write it plainly, or leave the cell empty if it is unknown."
    )


def coded(source: Source, column: str, cells: Sequence[str | None], declared: Scale | None) -> tuple[Scale, Ints]:
    """The column's scale, and each cell's position on it. An empty cell gets -1."""
    texts = {cell: (cell or "").strip(PADDING) for cell in dict.fromkeys(cells)}
    kept = set(declared.names) if declared else set()
    filled = sorted({text for text in texts.values() if text in kept or text not in EMPTY})
    scale = declared or _inferred(source, column, filled)
    positions = {level: i for i, level in enumerate(scale.levels)}
    found: dict[str, int] = {}
    for text in filled:
        level: Level | None = as_number(text, source.decimal(column))
        if scale.labelled:
            level = text if text in positions or level is None else spelled(level)
        if level is None or level not in positions:
            raise InputError(
                f"{_place(source, column, text)}: {text!r} is not one of the declared levels "
                f"({listing(scale.names)}). Correct the cell, or add it under `levels`."
            )
        found[text] = positions[level]
    codes = {cell: found.get(text, -1) for cell, text in texts.items()}
    return scale, np.fromiter(map(codes.__getitem__, cells), np.int64, len(cells))


def _inferred(source: Source, column: str, filled: list[str]) -> Scale:
    numbers = [as_number(text, source.decimal(column)) for text in filled]
    words = [text for text, number in zip(filled, numbers, strict=True) if number is None]
    if not filled:
        raise InputError(f"{source.name}: every cell of the column {column!r} is empty. Check the file.")
    if not words:
        values: set[Level] = {number + 0.0 for number in numbers if number is not None}
        # A 0/1 column in which one value never came up is still binary.
        return Scale((0.0, 1.0) if values <= {0.0, 1.0} else tuple(sorted(values)))
    if all(WITH_COMMA.fullmatch(word) or DRESSED.fullmatch(word) for word in words):
        raise not_a_number(_place(source, column, words[0]), words[0])
    if len(filled) - len(words) >= min(len(words), 3):
        raise InputError(
            f"{_place(source, column, words[0])}: {words[0]!r} stands among numbers. Correct it, empty "
            "the cell if it is unknown, or list the column's labels under `levels`."
        )
    check_spellings(source, column, filled)
    return Scale(tuple(filled), ordered=False)


def check_spellings(source: Source, column: str, labels: Sequence[str]) -> None:
    """Refuse two labels that differ only in case, spacing or leftover markup."""
    spellings: dict[str, str] = {}
    for word in labels:
        core = DECORATION.sub("", unicodedata.normalize("NFKC", word).casefold())
        if (other := spellings.setdefault(core or word, word)) != word:
            raise InputError(
                f"{_place(source, column, word)}: {word!r} stands beside {other!r}. Spell them alike, "
                "or list both under `levels` if they differ."
            )


def _place(source: Source, column: str, text: str) -> str:
    return source.first(column, f"{source.text(column)} = {literal(text)}")[0]
