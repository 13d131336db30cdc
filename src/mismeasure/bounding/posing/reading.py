"""The data of a model: counted, or row by row where there are covariates."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from mismeasure.arrays import Interval
from mismeasure.bounding.keys import BoundsKeys
from mismeasure.bounding.posing.graph import Graph
from mismeasure.data.cells import Column
from mismeasure.data.columns import read_survey
from mismeasure.data.counts import Counts, Roles, row_counts, tally, too_many_levels
from mismeasure.data.levels import not_a_number
from mismeasure.data.source import Source, opened
from mismeasure.data.survey import SurveyDesign
from mismeasure.data.table import Table, scale_of
from mismeasure.errors import InputError, TooLarge
from mismeasure.keys import as_list
from mismeasure.notation.graphs import Drawing
from mismeasure.notation.scales import MAX_LEVELS, Scale, spelled

MAX_UNSEEN_CELLS = 100_000


def read_data(
    data: Any, keys: BoundsKeys, drawing: Drawing, graph: Graph, observed: list[str]
) -> tuple[Counts, Table | None]:
    """With covariates, there is a table too, and the counts have an entry for each of its rows."""
    adjust, covariates = (list(dict.fromkeys(as_list(names))) for names in (keys.adjust, keys.covariates))
    with opened(
        data,
        keys,
        [*observed, *adjust, *covariates, keys.count, keys.probability, keys.propensity, *keys.design.values()],
    ) as source:
        columns = {}
        for name in observed:
            if (column := source.find(name)) is None:
                advice = "If it was never measured, declare it under `latent` or `confounders`."
                raise drawing.text.error(drawing.names[name], f"{source.absent(name)} {advice}")
            columns[name] = column.codes or column if name in keys.ranges else column
        columns |= {name: source.column(name, "adjust") for name in adjust}
        if covariates:
            columns |= {name: source.column(name, "covariates") for name in covariates}
            columns |= {name: source.column(name, "propensity") for name in filter(None, [keys.propensity])}
            counts, table = _by_rows(source, columns, keys, observed)
        else:
            causes = {parent for parents in graph.parents.values() for parent in parents} - keys.ranges.keys()
            arms = [node for node in observed if node in causes and not graph.parents[node]]
            roles = Roles(
                keys.count, keys.probability, keys.weight, keys.cluster, keys.strata, adjust, arms, keys.ranges
            )
            counts, table = tally(source, columns, keys.scales(), roles), None
        for name in keys.ranges.keys() & observed:
            _check_range(source, columns[name], counts.scales[name], keys.ranges[name])
        return counts, table


def uniform_counts(keys: BoundsKeys, observed: list[str]) -> Counts:
    """In place of data: one unit in every cell."""
    scales = keys.scales()
    if absent := [name for name in observed if name not in scales]:
        raise InputError(f"levels: with no data, {absent[0]!r} needs its levels. Add them, or give the data.")
    sizes = [len(scales[name]) for name in observed]
    if np.prod(sizes, dtype=float) > MAX_UNSEEN_CELLS:
        raise TooLarge(f"levels: the observed table would have more than {MAX_UNSEEN_CELLS:,} cells. Merge levels.")
    codes = np.indices(sizes).reshape(len(sizes), -1).T
    ones = np.ones(len(codes))
    survey = SurveyDesign.of(ones, None, None, ones, str)
    return Counts({name: scales[name] for name in observed}, codes, ones, ones, ones, ones, survey)


def _by_rows(
    source: Source, columns: Mapping[str, Column], keys: BoundsKeys, observed: list[str]
) -> tuple[Counts, Table]:
    table = read_survey(source, columns, keys.scales(), as_list(keys.adjust), keys.count, keys.design)
    table = replace(table, survey=table.survey or table.survey_design(None, None, None))
    assert table.survey is not None
    given = [*as_list(keys.adjust), *as_list(keys.covariates)]
    used = table.complete_rows([*given, *observed] if keys.missing == "drop" else [])
    for name in given:
        message = "the covariate is empty. Fill it in, or set missing = 'drop'."
        table.require(name, ~(np.isnan(table.values[name]) & used), message)
    if keys.propensity:
        chances, labels = table.values[keys.propensity], table.scales.get(keys.propensity)
        good = (chances > 0) & (chances <= 1) & (labels is None or not labels.labelled)
        table.require(
            keys.propensity, good | ~used, "a propensity is a chance above 0 and at most 1, not {}. Correct it."
        )
    scales = {name: table.scales.get(name) or scale_of(table.values[name]) for name in observed}
    for name, scale in scales.items():
        if not len(scale):
            raise InputError(f"{source.name}: every cell of the column {name!r} is empty. Check the file.")
        if name not in keys.ranges and len(scale) > MAX_LEVELS:
            raise too_many_levels(source, name)
        if name not in keys.levels and set(scale.levels) <= {0.0, 1.0}:
            scales[name] = Scale((0.0, 1.0))
    # A row with an empty covariate is then left out, and counted, like one with any other empty cell.
    counts = row_counts(table, scales, table.survey)
    return replace(counts, codes=np.where(used[:, None], counts.codes, -1)), table


def _check_range(source: Source, column: Column, scale: Scale, extent: Interval) -> None:
    number, (low, high) = source.number(column), extent
    if scale.labelled:
        place, cell = source.first(column, f"{number} IS NULL AND NOT {source.is_empty(column)}")
        raise not_a_number(place, cell, source.decimal(column))
    if scale.values[0] >= low and scale.values[-1] <= high:
        return
    outside = f"{number} < '{low!r}'::DOUBLE OR {number} > '{high!r}'::DOUBLE"
    if source.last_row(outside):
        place, cell = source.first(column, outside)
        raise InputError(
            f"{place}: {cell} lies outside the range [{spelled(low)}, {spelled(high)}]. Correct the cell, empty it if "
            "it is a code for a missing value, or widen the range under `levels`."
        )
