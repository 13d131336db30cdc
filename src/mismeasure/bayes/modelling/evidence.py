"""What the data say about each node before any parameter is known: its values, or a bound on them."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from mismeasure.arrays import Bools, Floats
from mismeasure.bayes.maths.families import Censored
from mismeasure.bayes.modelling.nodes import Node, Sum, names_in
from mismeasure.bayes.modelling.units import spread
from mismeasure.data.columns import Table
from mismeasure.errors import InputError
from mismeasure.notation.terms import reads
from mismeasure.operators import evaluate

EXACT, SIDE, LIMIT = "`exact ", "`side ", "`limit "
"""Prefixes of the columns that mark a reading as exact, and a truth as below (1) or above (-1) a limit."""


@dataclass(frozen=True, slots=True)
class Evidence:
    """`table` has a column for every node.

    `live` nodes have a factor, and `hidden` ones are unknown somewhere it matters.
    """

    table: Table
    live: list[Node]
    hidden: list[Node]


def evidence(nodes: Mapping[str, Node], table: Table, *, keep: str | None = None) -> Evidence:
    """`keep` is a node to treat as hidden even if nothing observed depends on it."""
    for name, node in nodes.items():
        if name in table.values and node.family.kind != "class":
            if name in table.scales and table.scales[name].labelled and not table.scales[name].ordered:
                table.require(
                    name,
                    np.isnan(table.values[name]),
                    "{} is a label, but its line needs numbers. Use bernoulli, ordinal or categorical.",
                )
            values = table.values[name]
            table.require(
                name,
                np.isnan(values) | node.family.allows(values),
                f"{{}} is not {node.family.support}, as {node.line.kind} needs. Correct it, or change the family.",
            )
    censored = [node for node in nodes.values() if isinstance(node.family, Censored)]
    table = table.with_values({name: np.full(len(table), np.nan) for name in nodes if name not in table.values})
    for node in censored:
        table = _with_bounds(node, nodes, table)
    for node in reversed(list(nodes.values())):
        table = _with_exact(node, nodes, table)

    fitted = [node for node in nodes.values() if node not in censored]
    needed = {keep} | {name for name in nodes if SIDE + name in table.values}
    observed = {node.name for node in fitted if not np.isnan(table.values[node.name]).all()}
    while True:
        live = [node for node in fitted if node.name in needed | observed]
        if needed >= (inputs := {name for node in live for name in names_in(node.fitted)}):
            break
        needed |= inputs
    hidden = [node for node in live if node.name in needed and np.isnan(table.values[node.name]).any()]
    for node in live:
        check_inputs(node, nodes, table, ~np.isnan(table.values[node.name]) | (node in hidden))
    return Evidence(table, live, hidden)


def stated_values(pieces: Sum, table: Table) -> tuple[Floats, str | None] | None:
    """The values of an argument that the line gives as a number or a column, and that column."""
    if len(pieces) != 1 or not pieces[0].factors:
        return None
    (term,) = pieces[0].factors
    values = np.broadcast_to(evaluate(np, term, lambda read: table.values[read.name]), len(table))
    return values, next((read.name for read in reads(term)), None)


def check_inputs(node: Node, nodes: Mapping[str, Node], table: Table, used: Bools) -> None:
    for name in sorted(node.parents - nodes.keys()):
        table.require(
            name,
            ~used | ~np.isnan(table.values[name]),
            f"the cell is empty, but the line of {node.name!r} needs it. Fill it in, or set missing = 'drop'.",
        )
    for key in ("sd", "df", "shape", "trials"):
        if found := stated_values(node.arguments.get(key, ()), table):
            values, column = found
            if key == "trials":
                table.require(
                    column or node.name,
                    ~used | ((values >= 0) & (values % 1 == 0)),
                    "{} is not a number of trials. Correct it.",
                )
                table.require(
                    node.name,
                    ~(table.values[node.name] > values),
                    "{} is more than the number of trials. Correct it.",
                )
            elif column:
                least = values >= 0 if node.line.kind == "noisy" else values > 0
                table.require(
                    column,
                    ~used | least,
                    f"the {key} cannot be {{}}. It must be above "
                    f"zero{', or zero for an exact reading' * (node.line.kind == 'noisy')}.",
                )


def _filled(table: Table, node: Node, values: Floats, reading: str) -> Table:
    """The table with some values of a node made known by an exact reading."""
    old = table.values[node.name]
    new = spread(table, np.where(np.isnan(old), values, old), node.unit)
    clash = np.abs(new - values) > 1e-9 * np.abs(values)
    table.require(
        reading,
        ~clash,
        f"{{}} is exact, but differs from another exact value of {node.name!r}. Correct one, or give it an error.",
    )
    table.require(
        reading,
        np.isnan(values) | node.family.allows(values),
        f"{{}} is exact, but {node.name!r} is {node.family.support}. Correct it.",
    )
    return table.with_values({node.name: new})


def _with_exact(node: Node, nodes: Mapping[str, Node], table: Table) -> Table:
    """A standard error of zero makes the reading and the truth one and the same."""
    found = stated_values(node.arguments["sd"], table) if node.line.kind == "noisy" else None
    if found is None or not (exact := found[0] == 0).any():
        return table
    truth = node.line.args["truth"].word
    if truth in nodes:
        table = _filled(table, nodes[truth], np.where(exact, table.values[node.name], np.nan), node.name)
    table = _filled(table, node, np.where(exact, table.values[truth], np.nan), truth)
    if any(node.name in other.parents for other in nodes.values()):
        message = f"an sd of zero ties {node.name!r} to {truth!r}, but neither is known here. Use one name for both."
        table.require(found[1] or truth, ~exact | ~np.isnan(table.values[truth]), message)
    return table.with_values({EXACT + node.name: exact.astype(float)})


def _with_bounds(node: Node, nodes: Mapping[str, Node], table: Table) -> Table:
    truth, values = nodes.get(node.line.args["truth"].word), table.values[node.name]
    if (
        truth is None
        or truth.family.kind not in ("real", "positive")
        or truth.line.hurdle
        or SIDE + truth.name in table.values
    ):
        raise node.line.node.error(
            "censored needs a continuous truth with a line of its own, censored by no other line."
        )
    if any(node.name in other.parents for other in nodes.values()) or truth.unit != node.unit:
        raise InputError(
            f"model: {node.name!r} is censored, so it must share the unit of {truth.name!r}, and other lines "
            f"must use {truth.name!r}."
        )
    table.require(
        node.name,
        ~np.isnan(values),
        "the cell is empty, which could mean not detected or not measured. Put the limit there, or remove the row.",
    )
    side, limit = np.zeros(len(table)), np.zeros(len(table))
    for key, sign in (("below", 1.0), ("above", -1.0)):
        if found := stated_values(node.arguments.get(key, ()), table):
            table.require(found[1] or node.name, ~np.isnan(found[0]), "the limit is empty. Fill it in.")
            beyond = sign * values <= sign * found[0]
            table.require(
                node.name,
                ~beyond | (side == 0),
                "{} is beyond both limits. The lower limit must be below the upper.",
            )
            table.require(
                node.name,
                ~beyond | truth.family.allows(found[0]),
                f"the limit of {{}} must be {truth.family.support}. Correct the limit.",
            )
            side, limit = np.where(beyond, sign, side), np.where(beyond, found[0], limit)
    table = _filled(table, truth, np.where(side == 0, values, np.nan), node.name)
    side[~np.isnan(table.values[truth.name])] = 0
    return table.with_values({SIDE + truth.name: side, LIMIT + truth.name: limit}) if side.any() else table
