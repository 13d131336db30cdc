"""New data from a fitted model, recorded as the real data were: with the same empty cells, and like limits."""

import numpy as np

from mismeasure.arrays import Bools, Floats
from mismeasure.bayes.design.design import Design
from mismeasure.bayes.design.nodes import Node, Watch
from mismeasure.bayes.design.records import limit_columns, limit_values
from mismeasure.bayes.design.units import grouping
from mismeasure.bayes.maths.backend import Random
from mismeasure.bayes.post.predict import predict
from mismeasure.data.table import Table
from mismeasure.notation.terms import Constant
from mismeasure.operators import evaluate


@np.errstate(all="ignore")
def replicate(design: Design, theta: Floats, table: Table, random: Random) -> Table:
    """The table with its nodes drawn anew at one vector of values."""
    columns: dict[str, Floats] = {}
    for name, (values,) in predict(design, theta[None], table, random).items():
        if name not in table.values:
            continue
        node, values = design.nodes[name], values + 0 * table.values[name]
        if node.watch:
            own = _followed(node, node.watch, values, table, random)
        elif limit_columns(name)[0] in table.values:
            own = limit_values(node.line, name, *_bracketed(name, values, table, random))
        else:
            own = {name: values}
        first, owner = grouping(table, node.unit)
        columns |= {key: each[first][owner] if node.unit else each for key, each in own.items()}
    return table.with_values(columns)


def brackets(values: Floats, breaks: Floats) -> tuple[Floats, Floats]:
    edges, place = np.r_[-np.inf, breaks, np.inf], np.searchsorted(breaks, values)
    return edges[place], edges[place + 1]


def _followed(node: Node, watch: Watch, drawn: Floats, table: Table, random: Random) -> dict[str, Floats]:
    """A row whose event was seen would have been followed as long as some other that outlasted it."""
    entry = evaluate(np, watch.entry or Constant(0.0), lambda read: table.values[read.name])
    times, censored = table.values[node.name], table.values[watch.event] == 0
    lengths = _later_limits(times - entry, censored, table.weights, random)
    last = np.nanmax(np.append(times, 0.0))
    ends = np.where(censored, times, np.maximum(np.minimum(entry + lengths, last), times))
    return {node.name: np.minimum(drawn, ends), watch.event: 1.0 * (drawn <= ends)}


def _later_limits(values: Floats, is_limit: Bools, counts: Floats, random: Random) -> Floats:
    """Each row's upper limit: its value if that is one, and else a draw from the limits' distribution beyond it.

    That is estimated by Kaplan and Meier's method, with the two roles reversed. It may be infinite.
    """
    seen = ~np.isnan(values)
    levels, place = np.unique(values[seen], return_inverse=True)
    limits, at_risk = (
        np.bincount(place, (counts * is_limit)[seen]),
        np.bincount(place, counts[seen])[::-1].cumsum()[::-1],
    )
    hazard = np.cumsum(-np.log1p(-(limits / at_risk).clip(max=1 - 1e-12)))
    drawn = np.full(len(values), np.inf)
    reached = np.append(0.0, hazard)[place] + random.standard_exponential(len(place))
    drawn[seen] = np.append(levels, np.inf)[np.searchsorted(hazard, reached)]
    return np.where(is_limit & seen, values, drawn)


def _bracketed(name: str, drawn: Floats, table: Table, random: Random) -> tuple[Floats, Floats]:
    """The data's own brackets, if all rows share them. Otherwise each row keeps its width, and has likely limits."""
    low, high = (table.values[column] for column in limit_columns(name))
    ends, typical = np.append(low, high), table.values[name]
    breaks, widths = np.unique(ends[np.isfinite(ends)]), high - low
    closed, seen = np.isfinite(widths), ~np.isnan(typical)
    if (np.searchsorted(breaks, high) == np.searchsorted(breaks, low, side="right"))[seen].all():
        new_low, new_high = brackets(drawn, breaks)
    elif not closed.any():
        new_low, new_high = np.where(drawn > typical, typical, -np.inf), np.where(drawn > typical, np.inf, typical)
    else:
        widths, origin = np.where(closed, widths, np.median(widths[closed])), np.where(closed, low, typical)
        new_low = np.where(widths > 0, origin + np.floor((drawn - origin) / widths) * widths, drawn)
        floor = -_later_limits(-typical, np.isinf(low), table.weights, random)
        ceiling = _later_limits(typical, np.isinf(high), table.weights, random)
        new_high = np.select([drawn < floor, drawn > ceiling], [floor, np.inf], new_low + widths)
        new_low = np.select([drawn < floor, drawn > ceiling], [-np.inf, ceiling], new_low)
    return np.where(seen, new_low, -np.inf), np.where(seen, new_high, np.inf)
