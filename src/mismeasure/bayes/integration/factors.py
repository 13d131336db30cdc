"""Nodes as factors of the likelihood, each distinct observation evaluated once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mismeasure.arrays import Floats, Ints
from mismeasure.bayes.integration.likelihood import Factor, Pool
from mismeasure.bayes.maths.families import Bernoulli, Binomial, Ordinal
from mismeasure.bayes.modelling.binding import bound
from mismeasure.bayes.modelling.evidence import EXACT
from mismeasure.bayes.modelling.nodes import ITEM, Node, names_in
from mismeasure.bayes.modelling.units import grouping
from mismeasure.data.columns import Table, distinct

DENSE_POOL = 12


@dataclass(frozen=True, slots=True)
class Observations:
    """The rows at which some nodes of one line have a factor, with the column that each belongs to."""

    node: Node
    rows: Ints
    items: Ints
    outcome: Floats | None
    unknown: frozenset[str]


def observations(nodes: Sequence[Node], table: Table, hidden: Mapping[str, Node]) -> Observations:
    parts = []
    for node in nodes:
        rows = grouping(table, node.unit)[0]
        if node.name not in hidden:
            rows = rows[~np.isnan(table.values[node.name][rows])]
        if EXACT + node.name in table.values:
            rows = rows[table.values[EXACT + node.name][rows] == 0]
        parts.append((rows, np.full(len(rows), node.item), table.values[node.name][rows]))
    rows, items, outcome = map(np.concatenate, zip(*parts, strict=True))
    node = nodes[0]
    unknown = frozenset((names_in(node.fitted) | {node.name}) & hidden.keys())
    return Observations(node, rows, items, None if node.name in hidden else outcome, unknown)


def factor(
    seen: Observations,
    table: Table,
    hidden: Mapping[str, Node],
    owner: Ints | None,
    *,
    counted: bool,
    alike: bool,
    probit: bool,
) -> tuple[Factor, Floats]:
    """The factor, pooled by each row's `owner` if given, and otherwise with the weights of its values.

    `counted` applies the rows' counts. `alike` says that the unknown variables take the same values for every owner.
    """
    node, rows = seen.node, seen.rows
    data = {name: table.values[name][rows] for name in sorted(names_in(node.fitted) - seen.unknown)} | {
        ITEM: seen.items.astype(float)
    }
    outcome = seen.outcome
    weights = table.weights[rows] if counted and node.unit is None else np.ones(len(rows))
    pattern = None
    columns = [*data.values(), *([] if outcome is None else [outcome])]
    if alike and (found := distinct(columns, len(rows), most=len(rows) // 2)):
        examples, pattern = found
        data, outcome = (
            {name: values[examples] for name, values in data.items()},
            None if outcome is None else outcome[examples],
        )
    if owner is None:
        pool, weights = Pool(0), weights if pattern is None else np.bincount(pattern, weights).astype(float)
    else:
        pool = _pool(owner[rows], int(owner.max()) + 1, weights, pattern)
    gathers: dict[str, Ints | None] = {}
    for name in sorted(seen.unknown):
        first, places = grouping(table, hidden[name].unit)
        gathers[name] = (
            None if pattern is not None or np.array_equal(places[rows], np.arange(len(first))) else places[rows]
        )
    family, classes = node.family, None
    if family.kind == "class":
        values = np.array(table.scales[node.name].values)
        outcome = None if outcome is None else np.searchsorted(values, outcome).astype(float)
        classes = values[:-1] if outcome is None and (values != np.arange(len(values))).any() else None
    if (
        probit
        and isinstance(family, Bernoulli | Binomial | Ordinal)
        and any(not hidden[name].family.discrete for name in seen.unknown)
    ):
        family = replace(family, link="probit")
    arguments = {key: bound(pieces, data, seen.unknown, table.scales) for key, pieces in node.fitted.items()}
    return Factor(node.name, family, outcome, classes, arguments, gathers, pool), weights


def _pool(owners: Ints, size: int, counts: Floats, pattern: Ints | None) -> Pool:
    weights = None if (counts == 1).all() else counts
    if np.array_equal(owners, np.arange(size)):
        return Pool(size, None, weights, pattern)
    if pattern is not None and (pattern.max() + 1) * size <= DENSE_POOL * len(owners):
        matrix = np.zeros((pattern.max() + 1, size))
        np.add.at(matrix, (pattern, owners), counts)
        return Pool(size, matrix=matrix)
    return Pool(size, owners, weights, pattern)
