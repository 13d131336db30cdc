"""What the data say about each node before any parameter is known: its values, or a bound on them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from mismeasure.arrays import Bools, Floats, Ints
from mismeasure.bayes.design.design import Design
from mismeasure.bayes.design.nodes import Node, Sum, names_in
from mismeasure.bayes.design.units import spread
from mismeasure.bayes.families.base import Continuous, Positive, Support
from mismeasure.bayes.likelihood.coarse import reading_limits, stated_values
from mismeasure.bayes.likelihood.outcomes import Limits
from mismeasure.bayes.spec.lines import Coarse, Derived, Noisy
from mismeasure.data.table import Table
from mismeasure.errors import InputError


@dataclass(frozen=True, slots=True)
class Evidence:
    """`table` has a column for every node. A reading that is `exact` in a row is its truth there, and has no factor.

    `live` nodes have a factor, and `hidden` ones are unknown somewhere it matters. A censored node that is not hidden
    has its tail probability as its factor. `validation` is the evidence of a separate study.
    """

    table: Table
    censoring: Mapping[str, Limits] = field(default_factory=dict)
    exact: Mapping[str, Bools] = field(default_factory=dict)
    live: tuple[Node, ...] = ()
    hidden: tuple[Node, ...] = ()
    validation: Evidence | None = None

    def columns(self) -> list[Floats]:
        """All that tells one row from another."""
        marks = [*(part for each in self.censoring.values() for part in each), *self.exact.values()]
        return [*self.table.values.values(), *(np.asarray(mark, float) for mark in marks)]

    def take(self, rows: Ints, weights: Floats) -> Evidence:
        censoring = {name: each.take(rows) for name, each in self.censoring.items()}
        exact = {name: marks[rows] for name, marks in self.exact.items()}
        return replace(self, table=replace(self.table.take(rows), weights=weights), censoring=censoring, exact=exact)

    def outcome(self, name: str) -> Floats:
        """A node's values, with a limit where it is censored."""
        values = self.table.values[name]
        return self.censoring[name].outcome(values) if name in self.censoring else values

    def has_factor(self, node: Node) -> Bools:
        """For each row."""
        seen = np.ones(len(self.table), bool) if self.is_hidden(node.name) else ~np.isnan(self.outcome(node.name))
        return seen & ~self.exact[node.name] if node.name in self.exact else seen

    def is_hidden(self, name: str) -> bool:
        return any(node.name == name for node in self.hidden)


def study_evidence(design: Design, table: Table, validation: Table | None) -> Evidence:
    evidence = gather_evidence(design.nodes, table)
    if design.validation is None or validation is None:
        return evidence
    return replace(evidence, validation=gather_evidence(design.validation.nodes, validation))


def gather_evidence(nodes: Mapping[str, Node], table: Table, *, keep: Collection[str] = ()) -> Evidence:
    """The nodes in `keep` count as hidden even if nothing observed depends on them."""
    for node in (node for node in nodes.values() if node.name in table.values):
        _check_support(node, table)
    evidence = Evidence(
        table.with_values({name: np.full(len(table), np.nan) for name in nodes if name not in table.values})
    )
    for node in (node for node in nodes.values() if isinstance(node.line.law, Coarse)):
        evidence = _with_censoring(node, nodes, evidence)
    for node in (node for node in nodes.values() if node.watch):
        evidence = _with_follow_up(node, evidence)
    for node in (node for node in list(nodes.values())[::-1] if isinstance(node.line.law, Noisy)):
        evidence = _with_exact(node, nodes, evidence)
    fitted = [node for node in nodes.values() if not isinstance(node.line.law, Coarse | Derived)]
    observed = {node.name for node in fitted if not np.isnan(evidence.outcome(node.name)).all()}
    needed, gaps = set(keep), {name for name in nodes if np.isnan(evidence.table.values[name]).any()}
    while True:
        live = [node for node in fitted if node.name in needed | observed]
        inputs = {name for node in live for name in names_in(node.fitted)}
        # A censored normal node with normal latent parents integrates with them, in closed form.
        censored = (node for node in live if node.name in evidence.censoring and not node.watch)
        inputs |= {node.name for node in censored if node.family.as_gaussian() and names_in(node.fitted) & gaps}
        if needed >= inputs:
            break
        needed |= inputs
    evidence = replace(evidence, live=tuple(live), hidden=tuple(node for node in live if node.name in needed & gaps))
    for node in live:
        check_inputs(
            node, nodes, evidence.table, ~np.isnan(evidence.outcome(node.name)) | evidence.is_hidden(node.name)
        )
    return evidence


def check_inputs(node: Node, nodes: Collection[str], table: Table, used: Bools) -> None:
    for name in sorted(names_in(node.fitted).difference(nodes)):
        message = f"the cell is empty, but the line of {node.name!r} needs it. Fill it in, or drop the row, as "
        message += "missing = 'drop' does in a fit."
        table.require(name, ~used | ~np.isnan(table.values[name]), message)
    for key, spec in getattr(node.family, "inner", node.family).parameters.items():
        if (stated := stated_values(node.arguments.get(key), table)) is None:
            continue
        values, column = stated
        if not node.arguments[key].names.isdisjoint(nodes):
            used = used & ~np.isnan(values)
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
    if node.watch and not node.family.allows(np.zeros(1)).all():
        table.require(
            node.name, values != 0, "a time of 0 has no density in this family. Give it a small one, or use cox."
        )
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
    law = node.line.law
    assert isinstance(law, Noisy)
    if law.logged == bool(law.measured.name) or (truth in nodes and isinstance(nodes[truth].line.law, Derived)):
        raise node.line.error("an sd of zero needs a reading of the truth itself, with both sides logged or neither.")
    if truth in nodes:
        table = _with_known(table, nodes[truth], np.where(exact, table.values[node.name], np.nan), node.name)
    table = _with_known(table, node, np.where(exact, table.values[truth], np.nan), truth)
    if any(node.name in other.parents for other in nodes.values()):
        message = f"an sd of zero ties {node.name!r} to {truth!r}, but neither is known here. Use one name for both."
        table.require(stated[1] or truth, ~exact | ~np.isnan(table.values[truth]), message)
    return _on(table, evidence.censoring, {**evidence.exact, node.name: exact})


def _on(table: Table, censoring: Mapping[str, Limits], exact: Mapping[str, Bools]) -> Evidence:
    """With no limits where the table has a value."""
    kept = {}
    for name, limits in censoring.items():
        unknown = np.isnan(table.values[name])
        kept[name] = limits._replace(
            low=np.where(unknown, limits.low, -np.inf), high=np.where(unknown, limits.high, np.inf)
        )
    return Evidence(table, kept, exact)


def _with_censoring(node: Node, nodes: Mapping[str, Node], evidence: Evidence) -> Evidence:
    table, truth = evidence.table, nodes.get(str(node.line.truth))
    if truth is None or not isinstance(truth.family, Continuous):
        raise node.line.error("this line needs a continuous truth with a line of its own.")
    if any(node.name in other.parents for other in nodes.values()) or truth.unit != node.unit:
        raise InputError(
            f"model: {node.name!r} gives only limits, so it must share the unit of {truth.name!r}, and other lines "
            f"must use {truth.name!r}."
        )
    low, high = reading_limits(node, table)
    if isinstance(truth.family, Positive):
        table.require(node.name, (high > 0) | (low == high), "the limit of {} must be above zero. Correct the limit.")
        low = np.where((low <= 0) & (low < high), -np.inf, low)
    if before := evidence.censoring.get(truth.name):
        low, high = np.maximum(low, before.low), np.minimum(high, before.high)
    known = table.values[truth.name]
    message = f"{{}} rules out what another column says of {truth.name!r}. Correct one, or give the reading an error."
    table.require(
        node.name, (low <= high) & ~(known < low - 1e-9 * np.abs(low)) & ~(known > high + 1e-9 * np.abs(high)), message
    )
    table = _with_known(table, truth, np.where(low == high, low, np.nan), node.name)
    evidence = _on(table, {**evidence.censoring, truth.name: Limits.between(low, high)}, {})
    return replace(evidence, censoring={name: each for name, each in evidence.censoring.items() if each.censored.any()})


def _with_follow_up(node: Node, evidence: Evidence) -> Evidence:
    """A time with no event is a lower limit."""
    assert node.watch is not None
    table, times = evidence.table, evidence.table.values[node.name]
    censored = ~np.isnan(times) & (table.values[node.watch.event] == 0)
    limits = Limits.between(np.where(censored, times, -np.inf), np.full(len(table), np.inf))
    if entry := node.watch.entry and stated_values(Sum.of_term(node.watch.entry), table):
        limits = limits._replace(entry=np.where(np.isnan(times), -np.inf, entry[0]))
    table = table.with_values({node.name: np.where(censored, np.nan, times)})
    return replace(evidence, table=table, censoring={**evidence.censoring, node.name: limits})
