"""The columns that a job names, as zeros and ones."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mismeasure.arrays import Bools, Floats
from mismeasure.data.cells import Column
from mismeasure.data.columns import read_columns
from mismeasure.data.levels import as_number
from mismeasure.data.source import Source, opened
from mismeasure.data.table import Table
from mismeasure.errors import InputError, listing, option
from mismeasure.keys import Reading, in_order
from mismeasure.notation.scales import Level, Scale, spelled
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
UNRATED = re.compile(r"(?i)[-?.\u2013\u2014]+|\(?(blank|empty|missing|unknown|n\.?[ad]\.?|not (rated|done))\)?")
POSITIVE_IF = option("positive_if")
ADVICE = f"Correct it, or say what counts as positive with {option('positive_if')}, as in '>=2' or 'high'"
TRUTH_ADVICE = ADVICE.replace(option("positive_if"), option("truth_positive_if"))
Levels = str | Sequence[float | str] | None


@dataclass(frozen=True, slots=True)
class Columns:
    """The options that name a job's columns, and say how to read their values."""

    test: str
    truth: str | None = None
    group: str | None = None
    count: str | None = None
    weight: str | None = None
    cluster: str | None = None
    strata: str | None = None
    positive_if: str | None = None
    levels: Levels = None
    sampled_by: tuple[str, ...] = ()
    truth_positive_if: str | None = None
    sampled_with: str | None = None


def declared_scale(levels: Levels) -> Scale | None:
    if levels is None:
        return None
    parts = (
        [part.strip() for part in levels.split(",")]
        if isinstance(levels, str)
        else in_order(levels, "levels", matters=True)
    )
    try:
        return Scale.declared([float(part) for part in parts], option("levels"))
    except InputError:
        raise
    except ValueError:
        return Scale.declared(parts, option("levels"))


def negative_first(scale: Scale) -> list[str]:
    """Two labels in their order, if they are a pair such as no and yes."""
    is_pair = len(scale) == 2 and _pair(scale.names)
    return sorted(scale.names, key=lambda name: name.casefold() in POSITIVE) if is_pair else []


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
    with opened(data, reading, [*options.values(), count]) as source:
        return job_table(source, options, ids=ids, scales=scales or {}, count=count, optional=optional)


def job_table(
    source: Source,
    options: Mapping[str, str | None],
    *,
    ids: Sequence[str | None],
    scales: Mapping[str | None, Scale | None],
    count: str | None,
    optional: Sequence[str | None] = (),
) -> Table:
    """`options` maps each option to the column that it names, if it was given."""
    named = {place: name for place, name in options.items() if name is not None}
    if len(set(named.values())) < len(named):
        raise InputError(f"{', '.join(named)} must each name a different column.")
    columns = {
        name: source.column(name, place) for place, name in named.items() if name not in optional or source.find(name)
    }
    declared = {name: scale for name, scale in scales.items() if name and scale and name in columns}
    if (truth := named.get(option("truth"))) in declared and _coded_apart(source, columns[truth], declared[truth]):
        del declared[truth]
    return read_columns(source, columns, declared, [name for name in ids if name], count)


def _coded_apart(source: Source, column: Column, scale: Scale) -> bool:
    """Whether a column holds a plain verdict, such as 0 and 1 or no and yes, that is off the test's scale."""
    cells = source.fetch(
        f"SELECT DISTINCT {source.text(column)} FROM {source.rows} WHERE NOT {source.is_empty(column)}"
    )
    numbers = {as_number(cell, source.decimal(column)) for (cell,) in cells}
    if numbers <= {0.0, 1.0}:
        return not {spelled(number) for number in numbers if number is not None} <= set(scale.names)
    pair = _pair([cell for (cell,) in cells])
    return bool(pair) and pair.isdisjoint(name.casefold() for name in scale.names)


def verdicts(table: Table, test: str, truth: str | None, rule: str | None, truth_rule: str | None) -> Table:
    """The table with its test and truth as 1 where they are positive and 0 where not.

    `rule` is a threshold, or the positive values. It holds for the truth too, unless that is a plain verdict or has
    a `truth_rule`.
    """
    if truth_rule is not None and truth in table.values:
        _check_rule(table, truth, truth_rule, _grades(table, truth), option("truth_positive_if"))
        return verdicts(_recoded(table, truth, _meets(table, truth, truth_rule)), test, None, rule, None)
    if rule is None:
        table = binary(table, test)
        return binary(table, truth, advice=TRUTH_ADVICE) if truth in table.values else table
    _check_rule(table, test, rule, _grades(table, test))
    found = _recoded(table, test, _meets(table, test, rule))
    if truth not in table.values:
        return found
    if _is_verdict(table, test, truth, rule):
        return binary(found, truth)
    own, tested = _grades(table, truth), _grades(table, test)
    if not set(own) <= set(tested):
        _check_rule(table, truth, rule, own)
    return _recoded(found, truth, _meets(table, truth, rule))


def binary(table: Table, name: str, *, advice: str = ADVICE) -> Table:
    """The table with a column of 0 and 1, or of a pair such as no and yes, as 0 and 1."""
    values, labels = table.values[name], _labels(table, name)
    if _pair(labels):
        return _recoded(table, name, np.isin(values, [i for i, x in enumerate(labels) if x.casefold() in POSITIVE]))
    good = np.isnan(values) | (np.isin(values, (0, 1)) & (not labels))
    if pair := next((pair for pair in PAIRS if pair <= {label.casefold() for label in labels}), None):
        known = np.isin(values, [i for i, label in enumerate(labels) if label.casefold() in pair])
        table.require(name, np.isnan(values) | known, f"{{}} is neither {' nor '.join(sorted(pair))}. {advice}.")
    table.require(name, good, f"{{}} is neither 0 nor 1. {advice}.")
    return _recoded(table, name, values == 1)


def is_verdict_in_words(table: Table, name: str) -> bool:
    return bool(_pair(_labels(table, name)))


def _is_verdict(table: Table, test: str, truth: str, rule: str) -> bool:
    """Whether the truth says positive or negative outright, where the test gives a grade."""
    values, grades = table.values[truth], _grades(table, test)
    if labels := _labels(table, truth):
        return bool(pair := _pair(labels)) and pair.isdisjoint(spelled(grade).casefold() for grade in grades)
    if not np.isin(values[~np.isnan(values)], (0, 1)).all():
        return False
    if _labels(table, test) or np.isnan(values).all():
        return True
    if set(grades) <= {0.0, 1.0}:
        return False
    zero, one = _applied(np.array([0.0, 1.0]), rule)
    if not zero and (one or not (values == 1).any()):
        return True
    if zero and not one:
        doubt = True
    else:
        # If the truth's 1 were a grade, the test would mostly give that grade too.
        ones = table.weights * (values == 1)
        doubt = {0.0, 1.0} <= set(grades) and ones @ _meets(table, test, rule) <= ones @ (table.values[test] == 1)
    if doubt:
        raise InputError(
            f"{table.origin}: {truth!r} holds only 0 and 1. They could be grades like those of {test!r}, or 1 could "
            f"mean positive, and under {option('positive_if', rule)} the two readings differ. Write {truth!r} as no "
            f"and yes, or say what is positive in it with {option('truth_positive_if')}."
        )
    return True


def _check_rule(table: Table, name: str, rule: str, grades: Sequence[Level], place: str = POSITIVE_IF) -> None:
    labels, declared = _labels(table, name), name in table.scales and table.scales[name].ordered
    source = f"{option('levels')} gives" if declared else f"{name!r} in {table.origin} holds"
    held = f"{source} {listing(map(spelled, grades), str)}"
    fix = "Correct it." if declared else f"Correct it, or give the whole scale with {option('levels')}."
    if not labels and RULE.fullmatch(rule):
        # A score may well stay on one side of a threshold, but a whole scale may not.
        if (declared or set(grades) <= {0.0, 1.0}) and len(
            set(_applied(np.array(grades if declared else [0, 1]), rule))
        ) < 2:
            raise InputError(f"{place}: {held}, which {rule} does not tell apart. {fix}")
        return
    known = {*grades, 0.0, 1.0} if not declared and set(grades) <= {0.0, 1.0} else set(grades)
    for part in _parts(rule):
        if (part if labels else as_number(part, ".")) not in known:
            raise InputError(f"{place}: {held}, and {part!r} is none of them. {fix}")


def _meets(table: Table, name: str, rule: str) -> Bools:
    if labels := _labels(table, name):
        unrated = [i for i, label in enumerate(labels) if UNRATED.fullmatch(label) and label not in _parts(rule)]
        if len(labels) > 2 and not table.scales[name].ordered:
            table.require(
                name,
                ~np.isin(table.values[name], unrated),
                "{} could be a negative result or none at all. Empty the cell, or list the whole scale with "
                f"{option('levels')}.",
            )
        return np.isin(table.values[name], [i for i, label in enumerate(labels) if label in _parts(rule)])
    return _applied(table.values[name], rule)


def _applied(numbers: Floats, rule: str) -> Bools:
    if threshold := RULE.fullmatch(rule):
        return np.asarray(operate(np, threshold[1], numbers, float(threshold[2])), bool)
    return np.isin(numbers, [number for part in _parts(rule) if (number := as_number(part, ".")) is not None])


def _parts(rule: str) -> list[str]:
    return [part.strip() for part in rule.split(",")]


def _grades(table: Table, name: str) -> Sequence[Level]:
    """The declared levels, or else those that the column holds."""
    values = table.values[name]
    return table.scales[name].levels if name in table.scales else np.unique(values[~np.isnan(values)]).tolist()


def _labels(table: Table, name: str) -> tuple[str, ...]:
    scale = table.scales.get(name)
    return scale.names if scale and scale.labelled else ()


def _pair(labels: Sequence[str]) -> set[str]:
    """The pair of words for negative and positive that holds all the labels, if there is one."""
    return next((pair for pair in PAIRS if labels and {label.casefold() for label in labels} <= pair), set())


def _recoded(table: Table, name: str, positive: Bools) -> Table:
    scales = {other: found for other, found in table.scales.items() if other != name}
    return replace(table.with_values({name: np.where(np.isnan(table.values[name]), np.nan, positive)}), scales=scales)
