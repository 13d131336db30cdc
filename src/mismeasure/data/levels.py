"""A column's distinct cells as the levels of a scale."""

import math
import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from mismeasure.arrays import Ints
from mismeasure.data.cells import EMPTY, MERGED, PADDING, THOUSANDS, UNCOMPUTED, Column, literal
from mismeasure.data.source import Source
from mismeasure.errors import InputError, UnknownLevel, option
from mismeasure.notation.scales import NUMBER, TRUTHS, Level, Scale, spelled

WITH_COMMA = re.compile(r"[-+]?[0-9.]*[0-9],[0-9][0-9,.]*([eE][-+]?[0-9]+)?")
DRESSED = re.compile(r"[$€£(]?\s*[-+\N{MINUS SIGN}]?[0-9][0-9.,\s]*[%)$€£-]?")
DECORATION = re.compile(r"\x1b\[[0-9;]*m|</?[a-z]+>|&nbsp;|[*_`]{2}|[\s\x00-\x1f]|\.$")
FORMULA_ERROR = re.compile(r"#[A-ZÀ-Ü¡¿/0_]{3,}[!?]|#{3,}|#GETTING_DATA|Err:[0-9]{3}")
WHOLE = re.compile(r"(-?[0-9]+)(\.0)?")
FEW_IDS = 100
"""Among more than this, ids that differ only in case may well be different."""
CASE_SENSITIVE = re.compile(r"(?=.*[0-9])[\w-]*[a-z][A-Z][\w-]*")
"""So may those beside a code such as aB3."""
LONGEST_NUMBER = 1e15


def as_number(cell: str, decimal: str | None) -> float | None:
    text = cell.replace("\N{MINUS SIGN}", "-")
    if decimal == ",":
        text = (text.replace(".", "") if re.fullmatch(THOUSANDS, text) else text.replace(".", "?")).replace(",", ".")
    if NUMBER.fullmatch(text) and math.isfinite(float(text)):
        return float(text)
    return TRUTHS.get(cell.lower())


def not_a_number(place: str, cell: str, decimal: str | None) -> InputError:
    if FORMULA_ERROR.fullmatch(cell):
        return _broken(place, cell)
    if decimal == "," and NUMBER.fullmatch(cell):
        return InputError(
            f"{place}: {cell!r} has a point, but {option('decimal')} says that the mark is a comma. Use one mark."
        )
    if WITH_COMMA.fullmatch(cell) and decimal:
        return InputError(f"{place}: {cell!r} is not a number with the decimal mark {decimal!r}. Write it plainly.")
    if WITH_COMMA.fullmatch(cell):
        return InputError(
            f"{place}: {cell!r} has a comma. If that is the decimal mark, pass {option('decimal', ',')}. "
            "If it marks thousands, remove it."
        )
    return InputError(
        f"{place}: {cell!r} is not a finite number. Write it plainly, or leave the cell empty if it is unknown."
    )


def coded(
    source: Source,
    column: Column,
    cells: Sequence[str | None],
    declared: Scale | None,
    *,
    ids: bool = False,
    arms: bool = False,
) -> tuple[Scale, Ints]:
    """The column's scale, and each cell's position on it. An empty cell gets -1.

    `ids` name units or groups, so each distinct text is one level. `arms` are numbers that may be such names.
    """
    texts = {cell: (cell or "").strip(PADDING) for cell in dict.fromkeys(cells)}
    kept = set(declared.names) if declared else set()
    filled = sorted({text for text in texts.values() if text in kept or text not in EMPTY})
    if broken := next((text for text in filled if text not in kept and FORMULA_ERROR.fullmatch(text)), None):
        raise _broken(_place(source, column, broken), broken)
    if ids and not declared:
        scale, positions = _id_scale(source, column, filled)
    else:
        scale = declared or _inferred(source, column, filled)
        positions = _positions(source, column, filled, scale)
        if ids or arms:
            _check_distinct(source, column, positions)
    codes = {cell: positions.get(text, -1) for cell, text in texts.items()}
    return scale, np.fromiter(map(codes.__getitem__, cells), np.int64, len(cells))


def _positions(source: Source, column: Column, filled: list[str], scale: Scale) -> dict[str, int]:
    places = {level: i for i, level in enumerate(scale.levels)}
    positions = {}
    for text in filled:
        level: Level | None = as_number(text, source.decimal(column))
        if scale.labelled:
            level = text if text in places or level is None else spelled(level)
        if level is None or level not in places:
            raise UnknownLevel(_place(source, column, text), text, scale.names)
        positions[text] = places[level]
    return positions


def _inferred(source: Source, column: Column, filled: list[str]) -> Scale:
    numbers = [as_number(text, source.decimal(column)) for text in filled]
    words = [text for text, number in zip(filled, numbers, strict=True) if number is None]
    if not filled:
        raise InputError(f"{source.name}: every cell of the column {column.name!r} is empty. Check the file.")
    if not words:
        values: set[Level] = {number + 0.0 for number in numbers if number is not None}
        # A 0/1 column in which one value never came up is still binary.
        return Scale((0.0, 1.0) if values <= {0.0, 1.0} else tuple(sorted(values)))
    if column.codes and len(words) < len(filled):
        raise InputError(
            f"{_place(source, column, words[0])}: the value label {words[0]!r} stands among numbers. To read the "
            "column by its codes, list them under `levels`. If the label marks a missing value, empty those cells."
        )
    if all(WITH_COMMA.fullmatch(word) or DRESSED.fullmatch(word) for word in words):
        raise not_a_number(_place(source, column, words[0]), words[0], source.decimal(column))
    if len(filled) - len(words) >= min(len(words), 3):
        raise InputError(
            f"{_place(source, column, words[0])}: {words[0]!r} stands among numbers. Correct it, empty "
            "the cell if it is unknown, or list the column's labels under `levels`."
        )
    _check_spellings(source, column, filled)
    return Scale(tuple(filled), ordered=False)


def _id_scale(source: Source, column: Column, filled: list[str]) -> tuple[Scale, dict[str, int]]:
    """Ids keep their spelling. They also count as numbers, and sort as such, if that tells them all apart."""
    # Most programs save a column of whole numbers that has a gap as 1.0, 2.0 and so on.
    whole = column.numeric or all(WHOLE.fullmatch(text) for text in filled)
    names = {text: text.removesuffix(".0") if whole else text for text in filled}
    if all(text.lower() in TRUTHS for text in filled):
        names = {text: spelled(TRUTHS[text.lower()]) for text in filled}
    elif len(set(names.values())) < len(names):
        twin = next(text for text, name in names.items() if name != text and name in names)
        raise _beside(source, column, twin, names[twin])
    distinct = sorted(set(names.values()))
    numbers = {number: name for name in distinct if (number := as_number(name, source.decimal(column))) is not None}
    if len(numbers) == len(distinct) and max(map(abs, numbers), default=0) < LONGEST_NUMBER:
        scale = Scale(tuple(sorted(numbers)), spellings=tuple(numbers[number] for number in sorted(numbers)))
    else:
        few = len(filled) <= FEW_IDS and not any(map(CASE_SENSITIVE.fullmatch, filled))
        _check_spellings(source, column, filled if few else [])
        scale = Scale(tuple(distinct), ordered=False)
    places = {name: i for i, name in enumerate(scale.names)}
    return scale, {text: places[name] for text, name in names.items()}


def _check_distinct(source: Source, column: Column, positions: Mapping[str, int]) -> None:
    """Refuse two codes, such as 1.1 and 1.10, that would become one level."""
    first: dict[int, str] = {}
    for text, position in positions.items():
        if text.lower() not in TRUTHS:
            other = first.setdefault(position, text)
            if re.sub(r"[.,]0+$", "", other) != re.sub(r"[.,]0+$", "", text):
                raise _beside(source, column, text, other)


def _check_spellings(source: Source, column: Column, labels: Collection[str]) -> None:
    """Refuse two labels that differ only in case, spacing or leftover markup."""
    spellings: dict[str, str] = {}
    for word in labels:
        core = DECORATION.sub("", unicodedata.normalize("NFKC", word).casefold())
        if (other := spellings.setdefault(core or word, word)) != word:
            raise _beside(source, column, word, other)


def _beside(source: Source, column: Column, word: str, other: str) -> InputError:
    return InputError(
        f"{_place(source, column, word)}: {word!r} stands beside {other!r}. Spell them alike if they are the same. "
        "If they differ, rename one, or list both in quotes under a model's `levels`."
    )


def _broken(place: str, cell: str) -> InputError:
    if cell == UNCOMPUTED:
        return InputError(f"{place}: the formula has no stored value. Open the workbook in a spreadsheet, and save it.")
    if cell == MERGED:
        return InputError(f"{place}: the cell is merged with the one to its left. Give each column its own value.")
    return InputError(
        f"{place}: {cell} is a spreadsheet's error. Mend the formula, or empty the cell if it is unknown."
    )


def _place(source: Source, column: Column, text: str) -> str:
    return source.first(column, f"{source.text(column)} = {literal(text)}")[0]
