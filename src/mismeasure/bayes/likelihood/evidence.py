"""What the data say about each node before any parameter is known: its values, or a bound on them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from mismeasure.arrays import Bools, Floats, Ints
from mismeasure.bayes.design.nodes import Node, Sum, names_in
from mismeasure.bayes.design.units import spread
from mismeasure.bayes.families.base import Continuous, Support
from mismeasure.bayes.spec.lines import Censored, Noisy
from mismeasure.data.columns import Table
from mismeasure.errors import InputError
from mismeasure.notation.terms import reads
from mismeasure.operators import evaluate


class Censoring(NamedTuple):
    """A truth lies below its `limit` where `side` is 1, and above it where `side` is -1."""

    side: Floats
    limit: Floats


@dataclass(frozen=True, slots=True)
class Evidence:
    """`table` has a column for every node. A reading that is `exact` in a row is its truth there, and has no factor.

    `live` nodes have a factor, and `hidden` ones are unknown somewhere it matters. A censored node that is not hidden
    has its tail probability as its factor.
    """

    table: Table
    censoring: Mapping[str, Censoring] = field(default_factory=dict)
    exact: Mapping[str, Bools] = field(default_factory=dict)
    live: tuple[Node, ...] = ()
    hidden: tuple[Node, ...] = ()

    def columns(self) -> list[Floats]:
        """All that tells one row from another."""
        marks = [*(part for each in self.censoring.values() for part in each), *self.exact.values()]
        return [*self.table.values.values(), *(np.asarray(mark, float) for mark in marks)]

    def take(self, rows: Ints, weights: Floats) -> "Evidence":
        censoring = {name: Censoring(each.side[rows], each.limit[rows]) for name, each in self.censoring.items()}
        exact = {name: marks[rows] for name, marks in self.exact.items()}
        return replace(self, table=replace(self.table.take(rows), weights=weights), censoring=censoring, exact=exact)

    def outcome(self, name: str) -> Floats:
        """A node's values, with the limit where it is censored."""
        values, censoring = self.table.values[name], self.censoring.get(name)
        return values if censoring is None else np.where(censoring.side == 0, values, censoring.limit)

    def has_factor(self, node: Node) -> Bools:
        """For each row."""
        seen = np.ones(len(self.table), bool) if self.is_hidden(node.name) else ~np.isnan(self.outcome(node.name))
        return seen & ~self.exact[node.name] if node.name in self.exact else seen

    def is_hidden(self, name: str) -> bool:
        return any(node.name == name for node in self.hidden)


def gather_evidence(nodes: Mapping[str, Node], table: Table, *, keep: Collection[str] = ()) -> Evidence:
    """The nodes in `keep` count as hidden even if nothing observed depends on them."""
    for node in (node for node in nodes.values() if node.name in table.values):
        _check_support(node, table)
    evidence = Evidence(
        table.with_values({name: np.full(len(table), np.nan) for name in nodes if name not in table.values})
    )
    for node in (node for node in nodes.values() if isinstance(node.line.law, Censored)):
        evidence = _with_censoring(node, nodes, evidence)
    for node in (node for node in list(nodes.values())[::-1] if isinstance(node.line.law, Noisy)):
        evidence = _with_exact(node, nodes, evidence)
    fitted = [node for node in nodes.values() if not isinstance(node.line.law, Censored)]
    observed = {node.name for node in fitted if not np.isnan(evidence.outcome(node.name)).all()}
    needed, gaps = set(keep), {name for name in nodes if np.isnan(evidence.table.values[name]).any()}
    while True:
        live = [node for node in fitted if node.name in needed | observed]
        inputs = {name for node in live for name in names_in(node.fitted)}
        # A censored normal node with normal latent parents integrates with them, in closed form.
        inputs |= {n.name for n in live if n.name in evidence.censoring and n.family.as_gaussian() and n.parents & gaps}
        if needed >= inputs:
            break
        needed |= inputs
    evidence = replace(evidence, live=tuple(live), hidden=tuple(node for node in live if node.name in needed & gaps))
    for node in live:
        check_inputs(
            node, nodes, evidence.table, ~np.isnan(evidence.outcome(node.name)) | evidence.is_hidden(node.name)
        )
    return evidence


def stated_values(argument: Sum | None, table: Table) -> tuple[Floats, str | None] | None:
    """The values of an argument that the line gives as a number or a column, and that column."""
    if argument is None or (term := argument.stated) is None:
        return None
    values = np.broadcast_to(evaluate(np, term, lambda read: table.values[read.name]), len(table))
    return values, next((read.name for read in reads(term)), None)


def check_inputs(node: Node, nodes: Collection[str], table: Table, used: Bools) -> None:
    for name in sorted(node.parents.difference(nodes)):
        message = f"the cell is empty, but the line of {node.name!r} needs it. Fill it in, or set missing = 'drop'."
        table.require(name, ~used | ~np.isnan(table.values[name]), message)
    for key, spec in getattr(node.family, "inner", node.family).parameters.items():
        if (stated := stated_values(node.arguments.get(key), table)) is None:
            continue
        values, column = stated
        if spec.known:
            whole = (values >= 0) & (values % 1 == 0)
            table.require(column or node.name, ~used | whole, f"{{}} is not a number of {key}. Correct it.")
            too_many = table.values[node.name] > values
            table.require(node.name, ~too_many, f"{{}} is more than the number of {key}. Correct it.")
        elif column:
            exact = isinstance(node.line.law, Noisy)
            message = f"the {key} cannot be {{}}. It must be above zero{', or zero for an exact reading' * exact}."
            table.require(column, ~used | (values >= 0 if exact else values > 0), message)


def _check_support(node: Node, table: Table) -> None:
    values, scale = table.values[node.name], table.scales.get(node.name)
    if node.family.support is Support.CLASSES:
        return
    if scale and scale.labelled and not scale.ordered:
        message = "{} is a label, but its line needs numbers. Use bernoulli, ordinal or categorical."
        table.require(node.name, np.isnan(values), message)
    message = f"{{}} is not {node.family.support.value}, as its family needs. Correct it, or change the family."
    table.require(node.name, np.isnan(values) | node.family.allows(values), message)


def _with_known(table: Table, node: Node, values: Floats, reading: str) -> Table:
    """The table with some values of a node made known by an exact reading."""
    old = table.values[node.name]
    new = spread(table, np.where(np.isnan(old), values, old), node.unit)
    table.require(
        reading,
        ~(np.abs(new - values) > 1e-9 * np.abs(values)),
        f"{{}} is exact, but differs from another exact value of {node.name!r}. Correct one, or give it an error.",
    )
    message = f"{{}} is exact, but {node.name!r} is {node.family.support.value}. Correct it."
    table.require(reading, np.isnan(values) | node.family.allows(values), message)
    return table.with_values({node.name: new})


def _with_exact(node: Node, nodes: Mapping[str, Node], evidence: Evidence) -> Evidence:
    """A standard error of zero makes the reading and the truth one and the same."""
    table, truth = evidence.table, str(node.line.truth)
    if (stated := stated_values(node.arguments["sd"], table)) is None or not (exact := stated[0] == 0).any():
        return evidence
    if truth in nodes:
        table = _with_known(table, nodes[truth], np.where(exact, table.values[node.name], np.nan), node.name)
    table = _with_known(table, node, np.where(exact, table.values[truth], np.nan), truth)
    if any(node.name in other.parents for other in nodes.values()):
        message = f"an sd of zero ties {node.name!r} to {truth!r}, but neither is known here. Use one name for both."
        table.require(stated[1] or truth, ~exact | ~np.isnan(table.values[truth]), message)
    censoring = {
        name: each._replace(side=each.side * np.isnan(table.values[name])) for name, each in evidence.censoring.items()
    }
    return Evidence(table, censoring, {**evidence.exact, node.name: exact})


def _with_censoring(node: Node, nodes: Mapping[str, Node], evidence: Evidence) -> Evidence:
    table, truth = evidence.table, nodes.get(str(node.line.truth))
    if truth is None or not isinstance(truth.family, Continuous) or truth.name in evidence.censoring:
        raise node.line.error("censored needs a continuous truth with a line of its own, censored by no other line.")
    if any(node.name in other.parents for other in nodes.values()) or truth.unit != node.unit:
        raise InputError(
            f"model: {node.name!r} is censored, so it must share the unit of {truth.name!r}, and other lines "
            f"must use {truth.name!r}."
        )
    values, side, limit = table.values[node.name], np.zeros(len(table)), np.zeros(len(table))
    message = (
        "the cell is empty, which could mean not detected or not measured. Put the limit there, or remove the row."
    )
    table.require(node.name, ~np.isnan(values), message)
    for key, sign in (("below", 1.0), ("above", -1.0)):
        if stated := stated_values(node.arguments.get(key), table):
            limits, beyond = stated[0], sign * values <= sign * stated[0]
            table.require(stated[1] or node.name, ~np.isnan(limits), "the limit is empty. Fill it in.")
            message = "{} is beyond both limits. The lower limit must be below the upper."
            table.require(node.name, ~beyond | (side == 0), message)
            message = f"the limit of {{}} must be {truth.family.support.value}. Correct the limit."
            table.require(node.name, ~beyond | truth.family.allows(limits), message)
            side, limit = np.where(beyond, sign, side), np.where(beyond, limits, limit)
    table = _with_known(table, truth, np.where(side == 0, values, np.nan), node.name)
    side[~np.isnan(table.values[truth.name])] = 0
    return Evidence(table, {**evidence.censoring, **({truth.name: Censoring(side, limit)} if side.any() else {})})
