"""A main study and a separate validation study: both files, read and put on the same scales."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mismeasure.bayes.design.classes import MAX_CLASSES, with_shared_classes
from mismeasure.bayes.design.dataset import prepare, read_table
from mismeasure.bayes.keys import FitKeys
from mismeasure.bayes.spec.lines import Coarse, Misclassified
from mismeasure.bayes.spec.model import ModelSpec
from mismeasure.bayes.spec.validation import main_spec, validation_spec
from mismeasure.data.table import Table, scale_of, stacked
from mismeasure.errors import InputError, listing
from mismeasure.keys import Reading


@dataclass(frozen=True, slots=True)
class Tables:
    main: Table
    validation: Table | None = None


@dataclass(frozen=True, slots=True)
class Validation:
    """A validation study, prepared. `shared` has the measurement lines of both studies, with all their columns."""

    spec: ModelSpec
    table: Table
    shared: ModelSpec


def read_tables(data: Any, spec: ModelSpec, keys: FitKeys) -> Tables:
    if keys.validation is None:
        return Tables(read_table(data, spec, keys, keys.count, survey=keys))
    measurements = _measurement_spec(spec)
    main = read_table(data, spec, keys, keys.count, optional=measurements.mentions(), survey=keys)
    layout = Reading(encoding=keys.encoding, decimal=keys.decimal)
    anything = replace(spec, latent=(), queries=())
    validation = read_table(keys.validation, anything, layout, keys.count, optional=spec.mentions(), main=False)
    return Tables(main, validation)


def prepare_both(
    spec: ModelSpec, main: Table, other: Table, *, drop_incomplete: bool
) -> tuple[ModelSpec, Table, Validation]:
    """Rows of the validation study are never dropped, since what is empty there is usually so by design."""
    shared, (main, other) = _measurement_spec(spec), (_without_blanks(table) for table in (main, other))
    for line in shared.lines:
        for name in (name for name in line.names if name not in (*spec.latent, *main.values, *other.values)):
            raise line.error(f"neither {main.origin} nor {other.origin} has a value of {name!r}. Check its name.")
        if any(formula.groups for formula in line.law.formulas()):
            raise line.error("a group term cannot be shared with a validation study. Write the groups as a factor.")
    main, other = _on_shared_scales(shared, main, other)
    own, main = prepare(
        _with_columns(main_spec(spec, main.values, other.values), main), main, drop_incomplete=drop_incomplete
    )
    _check_levels(own, main, other)
    complete = [name for name, values in other.values.items() if not np.isnan(values).any()]
    implied = [line for line in own.lines if line.name not in spec.nodes]
    whole = replace(spec, lines=(*spec.lines, *implied), latent=(*spec.latent, *own.latent))
    study = validation_spec(whole, other.values, complete)
    carried = [line for line in shared.lines if all(set(line.names) & each.nodes.keys() for each in (own, study))]
    if all(isinstance(line.law, Coarse) for line in carried):
        raise InputError(
            f"validation: {other.origin} shares no measurement with the model, so nothing carries over. It needs a "
            f"column of a reading in {main.origin} "
            f"({listing(name for name in shared.nodes if name in main.values) or 'there is none'}), with the truth or "
            "a replicate. If an ordinary line is the measurement, name its node under `measurements`."
        )
    unread = spec.mentions().keys() - _with_columns(study, other).mentions().keys()
    other = replace(other, values={name: values for name, values in other.values.items() if name not in unread})
    return own, main, Validation(*prepare(study, other), shared)


def _check_levels(spec: ModelSpec, main: Table, other: Table) -> None:
    """The main study cannot fit a line of its own at a level that it lacks, and a stated sd might go to that level."""
    used = {name for line in spec.lines if not spec.is_measurement(line) for name in line.inputs()}
    used |= {line.law.by for line in spec.lines if line.law.by and "sd" in line.law.arguments}
    for name in sorted(used.intersection(main.values, other.values, main.scales) - spec.nodes.keys()):
        if other.scales.get(name) == main.scales[name]:
            message = (
                f"{main.origin} has no row with the level {{}}, so this row says nothing about that study. Correct "
                "the cell, or remove such rows."
            )
            other.require(name, np.isnan(other.values[name]) | np.isin(other.values[name], main.values[name]), message)


def _measurement_spec(spec: ModelSpec) -> ModelSpec:
    return replace(spec, lines=tuple(filter(spec.is_measurement, spec.lines)))


def _without_blanks(table: Table) -> Table:
    return replace(table, values={name: values for name, values in table.values.items() if not np.isnan(values).all()})


def _with_columns(spec: ModelSpec, table: Table) -> ModelSpec:
    """The same spec, once the table is known to have all that it needs."""
    for name, place in spec.mentions().items():
        if name not in (*table.values, *spec.latent):
            raise place.error(
                f"{table.origin} has no value of {name!r}. Add the column or, if it was never measured, declare it "
                "under `latent`."
            )
    return spec


def _check_numbers(names: list[str], numbers: Table, words: Table) -> None:
    """Refuse labels in one study's column where the other's has too many numbers to be classes."""
    for name in names:
        labelled = [name in table.scales and table.scales[name].labelled for table in (numbers, words)]
        if labelled == [False, True] and len(np.unique(numbers.values.get(name, ()))) > MAX_CLASSES:
            message = f"{{}} is no number, as this column's cells in {numbers.origin} are. Correct the cell."
            words.require(name, np.isnan(words.values[name]), message)


def _on_shared_scales(shared: ModelSpec, main: Table, other: Table) -> tuple[Table, Table]:
    units = {line.unit for line in shared.lines}
    names = [name for name in shared.mentions() if name not in units and name in (*main.values, *other.values)]
    _check_numbers(names, main, other)
    _check_numbers(names, other, main)
    both = with_shared_classes(shared, stacked([main, other], names))
    for truth in {line.truth for line in shared.lines if isinstance(line.law, Misclassified)}:
        columns = [
            str(truth),
            *(name for line in shared.readings(str(truth)) for name in line.names if not line.counted),
        ]
        own = {
            f"{name} in {table.origin}": (table.scales.get(name) or scale_of(table.values[name])).names
            for table in (main, other)
            for name in columns
            if name in table.values
        }
        if (
            shared.levels.keys().isdisjoint(columns)
            and max(map(len, own.values()), default=2) < len(both.scales[str(truth)]) > 2
        ):
            codes = "; ".join(f"{place} has {listing(levels, str)}" for place, levels in own.items())
            raise InputError(
                f"validation: the classes are coded differently: {codes}. Code them alike, or list them under `levels`."
            )

    def part(table: Table, rows: slice) -> Table:
        values = {name: both.values[name][rows] for name in names if name in table.values}
        return replace(table.with_values(values), scales=table.scales | both.scales)

    return part(main, slice(len(main))), part(other, slice(len(main), None))
