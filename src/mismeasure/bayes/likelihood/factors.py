"""Nodes as factors of the likelihood, each distinct observation evaluated once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mismeasure.arrays import Floats, Ints
from mismeasure.bayes.design.binding import bind_sum
from mismeasure.bayes.design.nodes import Node, names_in
from mismeasure.bayes.design.units import grouping
from mismeasure.bayes.families.base import Family, Linked, Support
from mismeasure.bayes.families.links import LINEAR
from mismeasure.bayes.likelihood.evidence import Evidence
from mismeasure.bayes.likelihood.joint import Factor, Pool
from mismeasure.bayes.likelihood.outcomes import Limits, partly_seen
from mismeasure.bayes.spec.lines import Misclassified
from mismeasure.data.grouping import distinct

DENSE_POOL = 12


@dataclass(frozen=True, slots=True)
class Observations:
    """The rows at which some nodes of one line have a factor, with the stacked column that each belongs to.

    A hidden node has no `outcome`. A censored node that is not hidden has `limits`.
    """

    node: Node
    rows: Ints
    columns: Ints
    outcome: Floats | None
    limits: Limits | None
    unknown: frozenset[str]


@dataclass(frozen=True, slots=True)
class Part:
    """A factor that no latent is integrated over. Observation i is in `rows[i]`, and has the value `places[i]`."""

    factor: Factor
    weights: Floats
    rows: Ints
    places: Ints


def observe(nodes: Sequence[Node], evidence: Evidence) -> Observations:
    parts = []
    for node in nodes:
        rows = grouping(evidence.table, node.unit)[0]
        rows = rows[evidence.has_factor(node)[rows]]
        parts.append((rows, np.full(len(rows), node.column), evidence.outcome(node.name)[rows]))
    rows, columns, outcome = map(np.concatenate, zip(*parts, strict=True))
    node = nodes[0]
    unknown = frozenset(filter(evidence.is_hidden, names_in(node.fitted) | {node.name}))
    if node.name in unknown:
        return Observations(node, rows, columns, None, None, unknown)
    limits = evidence.censoring[node.name].take(rows) if node.name in evidence.censoring else None
    return Observations(node, rows, columns, outcome, limits, unknown)


def bind_factor(
    seen: Observations, evidence: Evidence, owner: Ints | None, *, counted: bool, alike: bool, shapeless: bool
) -> Part:
    """The factor, pooled by each row's `owner` if given, and otherwise with the weights of its values.

    `counted` applies the rows' counts. `alike` says that the unknown variables take the same values for every owner.
    """
    node, rows, table = seen.node, seen.rows, evidence.table
    data = {name: table.values[name][rows] for name in sorted(names_in(node.fitted) - seen.unknown)}
    weights = table.weights[rows] if counted and node.unit is None else np.ones(len(rows))
    marks = [seen.columns.astype(float), *([] if seen.outcome is None else [seen.outcome]), *(seen.limits or ())]
    merged = distinct([*data.values(), *marks], len(rows), most=len(rows) // 2) if alike else None
    kept, pattern = merged or (slice(None), None)
    data, columns = {name: values[kept] for name, values in data.items()}, seen.columns[kept]
    outcome = None if seen.outcome is None else seen.outcome[kept]
    if owner is None:
        weights = weights * table.survey.weights[rows] if table.survey else weights
        pool, weights = Pool(0), weights if pattern is None else np.bincount(pattern, weights).astype(float)
    else:
        pool = _pool(owner[rows], int(owner.max()) + 1, weights, pattern)
    gathers: dict[str, Ints | None] = {}
    for latent in sorted((each for each in evidence.hidden if each.name in seen.unknown), key=lambda each: each.name):
        first, places = grouping(table, latent.unit)
        in_step = pattern is not None or np.array_equal(places[rows], np.arange(len(first)))
        gathers[latent.name] = None if in_step else places[rows]
    classes = None
    if node.family.support is Support.CLASSES:
        values = np.array(table.scales[node.name].values)
        outcome = None if outcome is None else np.searchsorted(values, outcome).astype(float)
        classes = values[:-1] if outcome is None and (values != np.arange(len(values))).any() else None
    arguments = {key: bind_sum(each, data, columns, seen.unknown, table.scales) for key, each in node.fitted.items()}
    family, partly = _shapeless(seen, evidence) if shapeless else node.family, None
    if outcome is not None and seen.limits:
        partly = partly_seen(family, outcome, seen.limits.take(kept), data.get(node.line.law.by or "", 0.0))
    factor = Factor(node.name, family, outcome, classes, partly, arguments, gathers, pool)
    return Part(factor, weights, rows, np.arange(len(rows)) if pattern is None else pattern)


def _shapeless(seen: Observations, evidence: Evidence) -> Family:
    """The family with a link whose exact shape cannot pass for knowledge of the error.

    Misclassification maps chances linearly, as a latent count does, and so leaves a linear link linear.
    Normal error leaves a probit a probit.
    """
    node, family = seen.node, seen.node.family
    if not isinstance(family, Linked):
        return family
    truths = {each.line.truth for each in evidence.live if isinstance(each.line.law, Misclassified)}
    has_formula = isinstance(node.line.law, Misclassified) and node.line.law.formulas()
    if evidence.is_hidden(node.line.counted or "") or evidence.is_hidden(
        node.name if node.name in truths else str(node.line.truth) if has_formula else ""
    ):
        return replace(family, link=LINEAR)
    continuous = any(each.name in seen.unknown and not each.family.discrete for each in evidence.hidden)
    return replace(family, link="probit") if continuous else family


def _pool(owners: Ints, size: int, counts: Floats, pattern: Ints | None) -> Pool:
    weights = None if (counts == 1).all() else counts
    if np.array_equal(owners, np.arange(size)):
        return Pool(size, None, weights, pattern)
    if pattern is not None and (pattern.max() + 1) * size <= DENSE_POOL * len(owners):
        matrix = np.zeros((pattern.max() + 1, size))
        np.add.at(matrix, (pattern, owners), counts)
        return Pool(size, matrix=matrix)
    return Pool(size, owners, weights, pattern)
