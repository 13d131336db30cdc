"""The data that a model's lines name: read, given their scales, and checked."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from mismeasure.bayes.design.classes import BINARY, with_shared_classes
from mismeasure.bayes.design.facts import TableFacts, unit_mean_values
from mismeasure.bayes.design.records import sign_column, with_events, with_limits
from mismeasure.bayes.design.units import grouping, main_unit, per_unit
from mismeasure.bayes.spec.copies import with_copies_counted_once
from mismeasure.bayes.spec.implied import with_implied_lines
from mismeasure.bayes.spec.lines import Censored
from mismeasure.bayes.spec.model import ModelSpec
from mismeasure.data.columns import read_survey, signed_parts
from mismeasure.data.source import opened
from mismeasure.data.table import Table, scale_of
from mismeasure.keys import ModelKeys, Reading


def read_table(
    data: Any,
    spec: ModelSpec,
    reading: Reading,
    count: str | None,
    *,
    made: Collection[str] = (),
    optional: Collection[str] = (),
    survey: ModelKeys | None = None,
    main: bool = True,
    extra: Mapping[str, str] | None = None,
) -> Table:
    """The model's columns, apart from the latents and those to be `made`, and any others that the queries name.

    `survey` has the keys that name a design's columns. Only the `main` file must have the column of counts.
    `extra` has further columns, each with the key that names it.
    """
    design = survey.design if survey else {}
    absent = {*spec.latent, *made, *(mean.name for mean in spec.unit_means)}
    places = {name: place for name, place in spec.mentions().items() if name not in absent}
    places |= {name: mean.factor for mean in spec.unit_means for name in mean.factor.variables if name not in places}
    asked = sorted({name for query in spec.queries for name in query.variables} - absent)
    with opened(data, reading, [*places, *asked, *(extra or ()), count, *design.values()], main=main) as source:
        columns = {}
        for name, place in places.items():
            if (column := source.find(name)) is not None:
                columns[name] = column
            elif name not in optional:
                raise place.error(f"{source.absent(name)} If it was never measured, declare it under `latent`.")
        columns |= {name: column for name in asked if (column := source.find(name))}
        columns |= {name: source.column(name, key) for name, key in (extra or {}).items()}
        ids = {name for line in spec.lines for name in (*line.ids(), *line.factors())}
        for name in (name for name, line in spec.nodes.items() if isinstance(line.law, Censored) and name in columns):
            columns[name], columns[sign_column(name)] = signed_parts(source, columns[name])
        count = count if main or (count and source.find(count)) else None
        table = read_survey(source, columns, spec.levels, ids, count, design)
    return with_limits(spec, table.take(table.survey.weights > 0) if table.survey else table)


def prepare(spec: ModelSpec, table: Table, *, drop_incomplete: bool = False) -> tuple[ModelSpec, Table]:
    """The spec with its implied lines, and the table with a scale for every discrete variable."""
    table = with_units(spec, replace(table, scales={**spec.levels, **table.scales}))
    if drop_incomplete:
        table = table.take(table.complete_rows(table.values))
    table = with_shared_classes(spec, with_events(spec, table))
    scales, outcomes = (
        dict(table.scales),
        {*spec.nodes, *(name for line in spec.lines for name in line.law.companions())},
    )
    factors = {name for line in spec.lines for name in line.factors()}
    for name, values in table.values.items():
        empty = np.isnan(values)
        if name not in scales and name in factors:
            scales[name] = scale_of(values)
        elif name not in scales and name not in outcomes and empty.any() and np.isin(values[~empty], (0, 1)).all():
            scales[name] = BINARY
    table = replace(table, scales=scales)
    facts = TableFacts(table, spec.constants)
    spec = with_copies_counted_once(with_implied_lines(spec, facts), facts)
    return spec, _with_survey_units(spec, with_units(spec, with_unit_means(spec, table)))


def _with_survey_units(spec: ModelSpec, table: Table) -> Table:
    """The weights scaled to sum to the number of independent units, each of which lies in one cluster."""
    if (survey := table.survey) is None:
        return table
    if grouped := [line for line in spec.lines if any(formula.groups for formula in line.law.formulas())]:
        raise grouped[0].error(
            "a group term cannot go with a survey design, whose `cluster` already allows for rows that are alike. "
            "Remove the term, or write the group's effect as a latent, as in u[g] ~ 0 with offset(u)."
        )
    first, owner = grouping(table, unit := main_unit(spec, table.scales))
    if unit is None:
        return replace(
            table, survey=replace(survey, weights=survey.weights / np.average(survey.weights, weights=table.weights))
        )
    for key, values in (("weight", survey.weights), ("stratum", survey.strata), ("cluster", survey.clusters)):
        message = (
            f"{{}} has another {key} in an earlier row, but it is one unit. Give its rows one {key}, or its own id."
        )
        table.require(unit, np.ones(1, bool) if values is None else values[first][owner] == values, message)
    if survey.clusters is None:
        rows, units = (
            np.bincount(survey.strata[each], counts, len(survey.sizes))
            for each, counts in ((slice(None), table.weights), (first, None))
        )
        survey = replace(survey, clusters=owner, sizes=np.round(survey.sizes * units / rows.clip(1)))
    return replace(table, survey=replace(survey, weights=survey.weights / survey.weights[first].mean()))


def with_unit_means(spec: ModelSpec, table: Table) -> Table:
    for mean in spec.unit_means:
        values = unit_mean_values(table, mean, spec.constants)
        table = table.with_values({mean.name: np.where(np.isnan(values), mean.fill, values)})
    return table


def with_units(spec: ModelSpec, table: Table) -> Table:
    """The table with one value a unit in every column that a line for units reads."""
    for line in spec.lines:
        if unit := line.unit:
            if unit not in table.values:
                raise line.error(f"{unit!r} names the units, so it must be a column.")
            table.require(unit, ~np.isnan(table.values[unit]), "the cell is empty, so the row has no unit. Fill it in.")
            names = [name for name in (*line.names, *line.inputs()) if name in table.values]
            table = table.with_values({name: per_unit(table, name, unit) for name in names})
    return table
