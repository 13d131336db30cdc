"""The limits that a coarse reading puts on its truth."""

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bayes.design.nodes import Node, Sum
from mismeasure.bayes.design.records import limit_columns
from mismeasure.bayes.spec.lines import Censored, Rounded
from mismeasure.data.table import Table
from mismeasure.notation.terms import reads
from mismeasure.operators import evaluate


def stated_values(argument: Sum | None, table: Table) -> tuple[Floats, str | None] | None:
    """The values of an argument that the line gives as a number or a column, and that column."""
    if argument is None or (term := argument.stated) is None:
        return None
    values = np.broadcast_to(evaluate(np, term, lambda read: table.values[read.name]), len(table))
    return values, next((read.name for read in reads(term)), None)


def reading_limits(node: Node, table: Table) -> tuple[Floats, Floats]:
    """For each row. They are equal where the reading is exact, and infinite where it gives none."""
    values, own = table.values[node.name], limit_columns(node.name)
    empty = np.isnan(values)
    if isinstance(node.line.law, Rounded) and (stated := stated_values(node.arguments["to"], table)):
        table.require(
            stated[1] or node.name, empty | (stated[0] >= 0), "the step is {}, but must be 0 or more. Correct it."
        )
        low, high = values - stated[0] / 2, values + stated[0] / 2
    elif own[0] in table.values:
        low, high = (table.values[name] for name in own)
    else:
        low = high = values
        if not (empty.all() or node.line.law.arguments):
            raise node.line.error(
                "censored needs a limit, as in censored(x, below=0.5), or cells that give their own, such as <0.5."
            )
        message = (
            "the cell is empty, which could mean not detected or not measured. Put the limit there, or write each "
            "limit in its cell, as in <0.5. An empty cell then means not measured."
        )
        table.require(node.name, ~empty | empty.all(), message)
    for key, sign in (("below", 1.0), ("above", -1.0)) if isinstance(node.line.law, Censored) else ():
        if stated := stated_values(node.arguments.get(key), table):
            limits = stated[0]
            table.require(stated[1] or node.name, empty | ~np.isnan(limits), "the limit is empty. Fill it in.")
            beyond = sign * values <= sign * limits
            message = "{} is beyond both limits. The lower limit must be below the upper."
            table.require(node.name, ~beyond | np.isfinite(high if sign > 0 else low), message)
            ends = (-np.inf, limits) if sign > 0 else (limits, np.inf)
            low, high = np.where(beyond, ends[0], low), np.where(beyond, ends[1], high)
    return np.where(empty, -np.inf, low), np.where(empty, np.inf, high)
