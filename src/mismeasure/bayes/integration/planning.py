"""Decide which latents are integrated out, where, and by what means."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mismeasure.arrays import Ints
from mismeasure.bayes.integration.factors import factor, observations
from mismeasure.bayes.integration.likelihood import (
    Likelihood,
    Pool,
)
from mismeasure.bayes.integration.stages import ROUGH, NeedsSampling, Plan, sampled_latent, stage_of
from mismeasure.bayes.integration.work import estimated_work
from mismeasure.bayes.maths.families import LogNormal, Normal
from mismeasure.bayes.modelling.evidence import Evidence
from mismeasure.bayes.modelling.model import Model
from mismeasure.bayes.modelling.nodes import Node
from mismeasure.bayes.modelling.units import grouping
from mismeasure.data.columns import Table, distinct
from mismeasure.errors import InputError, TooLarge, listing

MAX_SAMPLED = 50_000


@dataclass(frozen=True, slots=True)
class Planned:
    """`table` holds the rows that the likelihood sees, and `pattern` the place there of each row of the data.

    `nodes` is the size of the quadrature grid, and `work` roughly the operations of one evaluation.
    """

    plan: Plan
    likelihood: Likelihood
    table: Table
    pattern: Ints
    nodes: int
    work: float


def first_plan(found: Evidence, order: int) -> Plan:
    """Integrate every normal and discrete latent of the rows, and of one kind of unit."""
    for node in found.hidden:
        if node.family.kind == "count" or node.line.hurdle:
            raise InputError(
                f"model: {node.name!r} is a {node.line.kind} node, and its empty or latent "
                "values cannot be summed over. Fill them in, or set missing = 'drop'."
            )
    discrete = {node.unit for node in found.hidden if node.unit and node.family.discrete}
    if len(discrete) > 1:
        raise InputError(
            f"model: discrete latents of different units ({listing(sorted(discrete))}) cannot be summed out "
            "together. Keep one."
        )
    units = discrete or {node.unit for node in found.hidden if node.unit and node.family in (Normal(), LogNormal())}
    main = max(sorted(units), key=lambda unit: len(found.table.scales[unit]), default=None)
    sampled = [
        n.name
        for n in found.hidden
        if not n.family.discrete and (n.family not in (Normal(), LogNormal()) or n.unit not in (None, main))
    ]
    return Plan(order, frozenset(sampled))


def planned(model: Model, found: Evidence, plan: Plan) -> Planned:
    hidden = {node.name: node for node in found.hidden}
    for node in found.live:
        if loose := [name for name in node.parents if node.unit and name in hidden and hidden[name].unit is None]:
            raise node.line.node.error(
                f"{node.name!r} has one value for each {node.unit}, but {loose[0]!r} has one for each row. "
                "Give both the same unit."
            )
    rough = {ROUGH + name: model.rough.values[name] for name in plan.sampled}
    table, pattern = _merged_rows(
        found.table.with_values(rough), any(hidden[name].unit is None for name in plan.sampled)
    )
    integrated = [node for node in found.hidden if node.name not in plan.sampled]
    by_row, by_unit = ([node for node in integrated if (node.unit is None) == side] for side in (True, False))
    row_names, unit_names = {node.name for node in by_row}, {node.name for node in by_unit}
    everything = [
        seen for nodes in _stacked(found.live, hidden) if len((seen := observations(nodes, table, hidden)).rows)
    ]
    at_rows = [seen for seen in everything if seen.unknown & row_names]
    at_units = [seen for seen in everything if seen.unknown & unit_names and not seen.unknown & row_names]
    direct = [
        factor(seen, table, hidden, None, counted=True, alike=not seen.unknown, probit=False)
        for seen in everything
        if not seen.unknown - plan.sampled
    ]
    linked = frozenset[str]().union(*(seen.unknown for seen in at_rows)) & unit_names
    rows = stage_of(by_row, at_rows, frozenset(), table, hidden, plan) if by_row else None
    units = stage_of(by_unit, at_units, linked, table, hidden, plan) if by_unit else None
    weights, into_units = [weight for _, weight in direct], None
    if rows and not linked:
        weights.append(table.weights)
    if units:
        first, owner = grouping(table, by_unit[0].unit)
        weights.append(np.ones(len(first)))
        into_units = Pool(len(first), owner, table.weights) if linked else None
    size, sampled = model.transform.shared + model.transform.local, []
    for name in sorted(plan.sampled):
        sampled.append(sampled_latent(hidden[name], table, size))
        size += int(np.count_nonzero(sampled[-1].step))
    if size - model.transform.shared - model.transform.local > MAX_SAMPLED:
        raise TooLarge(
            f"model: {listing(sorted(plan.sampled))} would need more than {MAX_SAMPLED:,} sampled values. Use "
            "fewer rows, or normal latents."
        )
    likelihood = Likelihood(
        model.transform,
        size,
        tuple(sampled),
        tuple(f for f, _ in direct),
        rows,
        units,
        into_units,
        tuple(weights),
    )
    nodes = math.prod(stage.log_weights.size for stage in (rows, units) if stage)
    return Planned(plan, likelihood, table, pattern, nodes, estimated_work(likelihood, len(table)))


def _merged_rows(table: Table, individually: bool) -> tuple[Table, Ints]:
    """Identical rows count once, unless each unit needs a sampled value of its own."""
    rows = np.arange(len(table))
    if individually:
        if table.weights.sum() > MAX_SAMPLED:
            raise TooLarge(
                f"model: its latents would need more than {MAX_SAMPLED:,} sampled values. Use fewer rows, or "
                "normal latents."
            )
        counts = table.weights.astype(int)
        return replace(table.take(np.repeat(rows, counts)), weights=np.ones(counts.sum())), np.cumsum(counts) - counts
    if (found := distinct(list(table.values.values()), len(table), most=int(0.8 * len(table)))) is None:
        return table, rows
    return replace(table.take(found[0]), weights=np.bincount(found[1], table.weights).astype(float)), found[1]


def _stacked(live: Sequence[Node], hidden: Mapping[str, Node]) -> list[list[Node]]:
    """The columns of one line make one factor, apart from latents and a few replicates."""
    groups: dict[str, list[Node]] = {}
    for node in live:
        apart = node.name in hidden or (node.family == Normal() and len(node.line.names) <= 4)
        groups.setdefault(node.name if apart else f"`{node.line.names[0]}", []).append(node)
    return list(groups.values())


def workable(model: Model, found: Evidence, plan: Plan) -> Planned:
    """The plan, with whatever it cannot integrate left to the sampler."""
    while True:
        try:
            return planned(model, found, plan)
        except NeedsSampling as stuck:
            plan = replace(plan, sampled=plan.sampled | stuck.names)
