"""The columns that a job names, as zeros and ones."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.data.columns import Table, read_columns
from mismeasure.data.source import opened
from mismeasure.errors import InputError, listing
from mismeasure.keys import Reading
from mismeasure.notation.scales import Scale
from mismeasure.operators import operate

PAIRS = [
    {"no", "yes"},
    {"n", "y"},
    {"fail", "pass"},
    {"negative", "positive"},
    {"neg", "pos"},
    {"control", "case"},
    {"unexposed", "exposed"},
]
POSITIVE = {"yes", "y", "pass", "positive", "pos", "case", "exposed"}
RULE = re.compile(r"\s*(>=|<=|>|<)\s*(-?[0-9]*\.?[0-9]+)\s*")
ADVICE = "Correct it, or say what counts as positive with --positive-if, as in '>=2' or 'high'"
Levels = str | Sequence[float | str] | None


def declared_scale(levels: Levels) -> Scale | None:
    if levels is None:
        return None
    parts = [part.strip() for part in levels.split(",")] if isinstance(levels, str) else levels
    try:
        return Scale.declared([float(part) for part in parts], "--levels")
    except InputError:
        raise
    except ValueError:
        return Scale.declared(parts, "--levels")


def read_job(
    data: Any,
    reading: Reading,
    options: Mapping[str, str | None],
    *,
    ids: Sequence[str | None] = (),
    scales: Mapping[str | None, Scale | None] | None = None,
    count: str | None = None,
    optional: Sequence[str | None] = (),
) -> Table:
    """`options` maps each option to the column that it names, if it was given."""
    named = {option: name for option, name in options.items() if name is not None}
    if len(set(named.values())) < len(named):
        raise InputError(f"{', '.join(named)} must each name a different column.")
    with opened(data, reading, named.values()) as source:
        columns = {
            name: source.column(name, option)
            for option, name in named.items()
            if name not in optional or source.find(name)
        }
        declared = {name: scale for name, scale in (scales or {}).items() if name and scale and name in columns}
        return read_columns(
            source,
            columns,
            declared,
            [name for name in ids if name],
            count if count and (count not in optional or source.find(count)) else None,
        )


def binary(table: Table, name: str, rule: str | None, *, advice: str = ADVICE) -> Table:
    """The table with a column as 1 where it is positive and 0 where not.

    `rule` is a threshold, or the positive values.
    """
    values, scale = table.values[name], table.scales.get(name)
    names = scale.names if scale and scale.labelled else ()
    if rule is not None and (threshold := RULE.fullmatch(rule)) and not names:
        positive = operate(np, threshold[1], values, float(threshold[2]))
        if _is_binary(values) and operate(np, threshold[1], 0, float(threshold[2])) == operate(
            np, threshold[1], 1, float(threshold[2])
        ):
            raise InputError(
                f"--positive-if: {name!r} holds only 0 and 1, which {rule} does not tell apart. Put the test "
                "and the truth on one scale."
            )
    elif rule is not None and (names or not _is_binary(values) or rule.strip() in ("0", "1")):
        positive = np.isin(values, [_value(name, part.strip(), names) for part in rule.split(",")])
    elif names and any({label.casefold() for label in names} <= pair for pair in PAIRS):
        positive = np.isin(values, [i for i, label in enumerate(names) if label.casefold() in POSITIVE])
    else:
        good = np.isnan(values) | (((values == 0) | (values == 1)) & (not names))
        table.require(name, good, f"{{}} is neither 0 nor 1. {advice}.")
        positive = values
    scales = {other: found for other, found in table.scales.items() if other != name}
    return replace(table.with_values({name: np.where(np.isnan(values), np.nan, positive)}), scales=scales)


def _is_binary(values: Floats) -> bool:
    return bool(np.isin(values[~np.isnan(values)], (0, 1)).all())


def _value(column: str, text: str, names: Sequence[str]) -> float:
    if text in names:
        return float(names.index(text))
    if not names and RULE.fullmatch(f">{text}"):
        return float(text)
    held = f"the labels {listing(names)}" if names else "numbers"
    raise InputError(
        f"--positive-if: {column!r} holds {held}, and {text!r} is none of them. Correct it, or list the "
        "labels with --levels."
    )
