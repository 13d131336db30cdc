"""Outcomes that take more than one number to record, as columns of their own: events, and limits on a truth."""

from dataclasses import replace

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bayes.spec.expressions import Expression
from mismeasure.bayes.spec.lines import Censored, FollowUp, Interval, Line
from mismeasure.bayes.spec.model import ModelSpec
from mismeasure.data.table import Table
from mismeasure.notation.expressions import quoted
from mismeasure.notation.resolve import Scope
from mismeasure.operators import evaluate


def event_column(name: str) -> str:
    return f"event({name})"


def sign_column(name: str) -> str:
    return f"sign({name})"


def limit_columns(name: str) -> tuple[str, str]:
    return f"low({name})", f"high({name})"


def limit_values(line: Line, name: str, low: Floats, high: Floats) -> dict[str, Floats]:
    """The columns for some limits, of which an open one is infinite.

    The line's own get the midpoint or the one limit.
    """
    with np.errstate(invalid="ignore"):
        typical = np.where(np.isinf(low), high, np.where(np.isinf(high), low, (low + high) / 2))
    own = dict.fromkeys([name, *line.law.companions()], np.where(np.isinf(typical), np.nan, typical))
    return own | dict(zip(limit_columns(name), (low, high), strict=True))


def with_limits(spec: ModelSpec, table: Table) -> Table:
    """For a table just as it was read, in which an empty end of an interval is open."""
    values = dict(table.values)
    for name, line in ((name, line) for name, line in spec.nodes.items() if name in table.values):
        low = high = table.values[name]
        if isinstance(line.law, Interval):
            if line.law.upper not in table.values:
                raise line.error(f"{table.origin} has the lower ends, but no column {line.law.upper!r}. Add it.")
            for end in {name, line.law.upper} & table.scales.keys():
                table.require(end, np.isnan(table.values[end]), "{} is no number. Leave an open end empty.")
            high = table.values[line.law.upper]
            table.require(name, ~(low > high), f"{{}} is above the upper end, in {line.law.upper!r}. Swap the two.")
        elif isinstance(line.law, Censored) and np.nan_to_num(signs := values.pop(sign_column(name))).any():
            low, high = np.where(signs < 0, np.nan, low), np.where(signs > 0, np.nan, high)
        else:
            continue
        values |= limit_values(
            line, name, np.where(np.isnan(low), -np.inf, low), np.where(np.isnan(high), np.inf, high)
        )
    return replace(table, values=values)


def with_events(spec: ModelSpec, table: Table) -> Table:
    for line in spec.lines:
        if line.follow_up:
            table = table.with_values({event_column(line.name): _events(spec, line, line.follow_up, table)})
    return table


def _events(spec: ModelSpec, line: Line, follow_up: FollowUp, table: Table) -> Floats:
    times = table.values.get(line.name, np.full(len(table), np.nan))
    if not (timed := ~np.isnan(times)).any():
        return np.zeros(len(table))

    def values(expression: Expression) -> Floats:
        for name in expression.variables:
            if name not in table.values:
                raise expression.error(f"{name!r} says how {line.name!r} was followed, so it must be a column.")
            message = f"the cell is empty, but the time in {line.name!r} needs it. Fill it in, or empty that too."
            table.require(name, ~timed | ~np.isnan(table.values[name]), message)
        term = expression.term(Scope({name: table.scales.get(name) for name in table.values}, spec.constants))
        return np.broadcast_to(evaluate(np, term, lambda read: table.values[read.name]), len(table))

    table.require(line.name, ~(times < 0), "a time cannot be negative, and this one is {}. Correct it.")
    if entry := follow_up.entry:
        starts, column = values(entry), next(iter(entry.variables), line.name)
        table.require(column, ~timed | (starts >= 0), "a time of entry cannot be negative. Correct the row.")
        message = (
            f"the time {{}} is not after the entry ({entry.text}), so the row was never at risk. Correct it, or "
            "remove it."
        )
        table.require(line.name, ~timed | (starts < times), message)
    if (event := follow_up.event) is None:
        return timed.astype(float)
    column = next(iter(event.variables), line.name)
    message = (
        f"an event is 0 or 1, and this is {{}}. Say which code is the event, as in event=({quoted(column)} == {{}})."
    )
    if (scale := table.scales.get(column)) and event.name and not scale.ordered:
        table.require(column, ~timed, message.replace("== {}", f"== {scale.names[-1]!r}"))
    events = np.where(timed, values(event), 0.0)
    odd = ~np.isin(events, (0, 1))
    table.require(column, ~odd, message.replace("== {}", f"== {table.shown(column, int(odd.argmax()))}"))
    return events
