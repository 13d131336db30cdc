"""`plan` from a pilot file."""

import math
from bisect import bisect_left
from typing import TYPE_CHECKING, Any

import numpy as np

from mismeasure.api.request import stated_options
from mismeasure.data.columns import read_texts
from mismeasure.data.formats import is_path
from mismeasure.data.source import opened
from mismeasure.debiasing.planning import Narrowing, narrowing, next_rows
from mismeasure.errors import InputError, option
from mismeasure.keys import Reading, checked
from mismeasure.present.files import write_table
from mismeasure.present.plans import PilotPlan
from mismeasure.present.validated import Sampled
from mismeasure.recipes.means import Means

if TYPE_CHECKING:
    from mismeasure.api.plan import PlanRequest

CHANCE, MARK = "chance", "to_label"


def plan_from_pilot(request: PlanRequest) -> PilotPlan:
    reading = checked(request.keys, Reading, request.__struct_fields__)
    if request.data is None or request.truth is None or not request.test or request.vary:
        raise InputError(
            f"Give a pilot file with {option('truth')} and {option('test')}, or a `fit` model with {option('vary')}."
        )
    if (request.next is None) != (request.out is None):
        raise InputError(f"{option('next')} and {option('out')} go together: how many rows to draw, and the file.")
    means = request.means(request.data, reading, request.truth, request.test)
    quantity, curves = _widest(means)
    labels, alone = (None if request.width is None else _labels(each, request.width) for each in curves)
    drawn = _draw(request, reading, means, request.next) if request.next is not None else []
    unused = ("keys", "executor", "studies", "threshold")
    options = {name: value for name, value in stated_options(request).items() if name not in unused}
    options |= dict(request.keys) | ({"out": str(request.out)} if request.out else {})
    return PilotPlan(quantity, labels, alone, curves, drawn, Sampled.of(means.analysis), options)


def _widest(means: Means) -> tuple[str, tuple[Narrowing, Narrowing]]:
    """The difference of two groups, or else the mean that is least precise."""
    if len(means.levels) == 2:
        return "the difference", narrowing(means.analysis, means.contrast(0, 1))
    picks = zip(means.levels, np.eye(len(means.levels)), strict=True)
    curves = {
        f"the mean{f' at {means.label(level)}' * bool(means.group)}": narrowing(means.analysis, pick)
        for level, pick in picks
    }
    return max(curves.items(), key=lambda pair: pair[1][0].width(means.analysis.sample.labels))


def _labels(curve: Narrowing, width: float) -> int:
    narrowest = curve.width(curve.units)
    if not math.isfinite(width):
        raise InputError(f"{option('width')} is the whole width of an interval. Give a finite number, such as 0.05.")
    if width < narrowest:
        raise InputError(
            f"{option('width')}: {width:g} is out of reach. With all {curve.units:,.0f} rows labelled, the narrowest "
            f"possible is {narrowest:.3g}. Ask for a wider one, or collect more rows."
        )
    return bisect_left(range(int(curve.units)), True, 2, key=lambda labels: curve.width(labels) <= width)


def _draw(request: PlanRequest, reading: Reading, means: Means, count: int) -> list[str]:
    sample, column = means.analysis.sample, request.sampled_with or CHANCE
    if request.count or request.cluster or (is_path(request.data) and str(request.data) == "-"):
        raise InputError(
            f"{option('next')} draws single rows of a file. Give each unit its own row, and leave out "
            f"{option('count')} and {option('cluster')}."
        )
    left = int((~sample.validated).sum())
    if not 1 <= count <= left:
        raise InputError(f"{option('next')} takes a number from 1 to {left:,}, the rows that have no label.")
    chosen, chances = next_rows(means.analysis, count, np.random.default_rng(request.seed))
    with opened(request.data, reading, [request.truth]) as source:
        names = [each.name for each in source.columns]
    if not request.sampled_with and (clash := {CHANCE, MARK} & {*names}):
        raise InputError(
            f"{sample.table.origin} has a column {min(clash)!r} already. If an earlier plan wrote it, pass "
            f"{option('sampled_with', CHANCE)}. If not, rename it."
        )
    with opened(request.data, reading, names) as source:
        columns: dict[str, Any] = {name: each.tolist() for name, each in read_texts(source, names, "data").items()}
    for name, values in ((column, chances.tolist()), (MARK, (1 * chosen).tolist())):
        by_row = dict(zip(sample.table.rows.tolist(), map(str, values), strict=True))
        cells = (by_row.get(row, "") for row in range(1, len(columns[names[0]]) + 1))
        columns[name] = [cell.replace(".", reading.decimal or ".") for cell in cells]
    assert request.out is not None
    write_table(request.out, columns, [request.data], as_data=True)
    return [
        f"{request.out} has all the rows, with 1 under {MARK} for the {count:,} that were drawn. Fill in "
        f"{request.truth} for every one of those.",
        f"Then name the column {column} as the rows' known chances: --sampled-with {column}.",
    ]
