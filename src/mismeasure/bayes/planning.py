"""Decide which latents are integrated out, where, and by what means."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mismeasure.arrays import Floats, Ints
from mismeasure.bayes.backend import IMPOSSIBLE
from mismeasure.bayes.evidence import LIMIT, SIDE, Evidence
from mismeasure.bayes.factors import Observations, factor, observations
from mismeasure.bayes.families import LogNormal, Normal
from mismeasure.bayes.likelihood import (
    ROW_AXIS,
    UNIT_AXIS,
    Factor,
    Gaussian,
    Likelihood,
    Pool,
    Sampled,
    Stage,
    forms,
)
from mismeasure.bayes.model import Model
from mismeasure.bayes.nodes import Node
from mismeasure.bayes.pilots import moments
from mismeasure.bayes.quadrature import product_rule
from mismeasure.bayes.units import grouping
from mismeasure.data.columns import Table, distinct
from mismeasure.errors import InputError, TooLarge, listing
from mismeasure.notation.terms import reads

MAX_CLASS_COMBINATIONS = 4_096
MAX_SAMPLED = 50_000
MAX_ELEMENTS = 40_000_000
ROUGH = "`rough "


@dataclass(frozen=True, slots=True)
class Plan:
    """`sampled` latents are left to the sampler. With `explicit`, quadrature never merges latents into one index."""

    order: int
    sampled: frozenset[str] = frozenset()
    probit: bool = False
    explicit: bool = False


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
            f"model: discrete latents of different units ({listing(sorted(discrete))}) cannot be summed out together. Keep one."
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
                f"{node.name!r} has one value for each {node.unit}, but {loose[0]!r} has one for each row. Give both the same unit."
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
    rows = _stage(by_row, at_rows, frozenset(), table, hidden, plan) if by_row else None
    units = _stage(by_unit, at_units, linked, table, hidden, plan) if by_unit else None
    weights, into_units = [weight for _, weight in direct], None
    if rows and not linked:
        weights.append(table.weights)
    if units:
        first, owner = grouping(table, by_unit[0].unit)
        weights.append(np.ones(len(first)))
        into_units = Pool(len(first), owner, table.weights) if linked else None
    size, sampled = model.transform.shared + model.transform.local, []
    for name in sorted(plan.sampled):
        sampled.append(_sampled(hidden[name], table, size))
        size += int(np.count_nonzero(sampled[-1].step))
    if size - model.transform.shared - model.transform.local > MAX_SAMPLED:
        raise TooLarge(
            f"model: {listing(sorted(plan.sampled))} would need more than {MAX_SAMPLED:,} sampled values. Use fewer rows, or normal latents."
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
    return Planned(plan, likelihood, table, pattern, nodes, _work(likelihood, len(table)))


def _merged_rows(table: Table, individually: bool) -> tuple[Table, Ints]:
    """Identical rows count once, unless each unit needs a sampled value of its own."""
    rows = np.arange(len(table))
    if individually:
        if table.weights.sum() > MAX_SAMPLED:
            raise TooLarge(
                f"model: its latents would need more than {MAX_SAMPLED:,} sampled values. Use fewer rows, or normal latents."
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


def _is_affine(seen: Observations, normals: Mapping[str, Node]) -> bool:
    """Whether the normal latents enter the linear predictor linearly, and no other argument."""
    linear = {forms(name)[node.family == LogNormal()] for name, node in normals.items()}
    for key, pieces in seen.node.fitted.items():
        for piece in pieces:
            inside = [term for term in piece.factors if any(read.name in normals for read in reads(term))]
            if set(piece.keys) & normals.keys():
                raise seen.node.line.node.error(
                    "C() needs classes, but its variable is continuous. Give that a categorical line."
                )
            if inside and (key != "eta" or len(inside) > 1 or inside[0] not in linear):
                return False
    return True


def _stage(
    latents: list[Node],
    seen: list[Observations],
    linked: frozenset[str],
    table: Table,
    hidden: Mapping[str, Node],
    plan: Plan,
) -> Stage:
    first, owner = grouping(table, latents[0].unit)
    axis = UNIT_AXIS if latents[0].unit else ROW_AXIS
    normals = {node.name: node for node in latents if not node.family.discrete}
    classes, allowed = _classes([node for node in latents if node.family.discrete], table, first, axis)
    touching = [each for each in seen if each.unknown & normals.keys()]
    linear = [each for each in touching if each.node.family in (Normal(), LogNormal()) and _is_affine(each, normals)]
    if stuck := [name for name in normals if not any(each.node.name == name for each in linear)]:
        raise NeedsSampling(frozenset(stuck))
    curved = [each for each in touching if not any(each is other for other in linear)]
    bounded = [name for name in normals if SIDE + name in table.values]
    scored = [name for name in normals if name in (*bounded, *linked) or any(name in each.unknown for each in curved)]

    def made(each: Observations, alike: bool) -> Factor:
        return factor(each, table, hidden, owner, counted=axis == UNIT_AXIS, alike=alike, probit=plan.probit)[0]

    linear_factors = tuple(made(each, False) for each in linear)
    gaussians = [_gaussian(normals[name], table, first) for name in sorted(normals, key=scored.__contains__)]
    uniform = {name for name, node in hidden.items() if node.family.discrete}
    if all(x.open is None and x.side is None for x in gaussians) and all(
        f.outcome is None
        and f.pool.owners is None
        and f.gathers.keys() <= {*normals, *uniform}
        and not any(a.varies for a in f.arguments.values())
        for f in linear_factors
    ):
        uniform |= normals.keys()
    others = [*curved, *(each for each in seen if not each.unknown & normals.keys())]
    other_factors = tuple(made(each, each.unknown <= uniform) for each in others)
    one_index = (
        len(curved) == 1
        and not (bounded or linked or plan.explicit)
        and _is_affine(curved[0], normals)
        and other_factors[0].pool.owners is None
        and other_factors[0].pool.matrix is None
        and other_factors[0].pool.pattern is None
    )
    # A lone bound with nothing depending on the value needs only its probability.
    order = 1 if len(scored) == 1 and not curved and not linked & normals.keys() else plan.order
    dimensions = scored[:1] if one_index else scored
    if order ** len(dimensions) * len(first) > MAX_ELEMENTS:
        raise NeedsSampling(frozenset(normals))
    scores, log_weights = product_rule(dimensions, order)
    shape = (-1, *[1] * (-axis - 1))
    scores = {name: nodes.reshape(shape) for name, nodes in scores.items()}
    return Stage(
        axis,
        classes,
        allowed,
        tuple(gaussians),
        linear_factors,
        other_factors,
        scores,
        log_weights.reshape(shape),
        one_index,
    )


class NeedsSampling(Exception):
    """These latents are out of quadrature's reach."""

    def __init__(self, names: frozenset[str]) -> None:
        self.names = names


def _classes(latents: list[Node], table: Table, first: Ints, axis: int) -> tuple[dict[str, Floats], Floats | None]:
    """Every combination of the discrete latents, and the log indicator of those that each owner's data allow."""
    sizes = [len(table.scales[node.name]) for node in latents]
    if not latents:
        return {}, None
    if math.prod(sizes) > MAX_CLASS_COMBINATIONS or math.prod(sizes) * len(first) > MAX_ELEMENTS:
        names = listing(node.name for node in latents)
        raise TooLarge(
            f"model: {names} have too many combinations of classes to sum over. Merge classes, or fill in empty cells."
        )
    grid = np.indices(sizes).reshape(len(sizes), -1, *[1] * -axis)
    classes = {
        node.name: np.array(table.scales[node.name].values)[codes] for node, codes in zip(latents, grid, strict=True)
    }
    clashes = [
        (classes[n.name] != known) & ~np.isnan(known)
        for n in latents
        if not np.isnan(known := table.values[n.name][first]).all()
    ]
    return classes, np.any(clashes, axis=0) * IMPOSSIBLE if clashes else None


def _limits(node: Node, table: Table, first: Ints, logged: bool) -> tuple[Floats, Floats | None, Floats | None]:
    """The known values, and the side and place of any limit, on the log scale if `logged`."""
    side, limit = (
        table.values[prefix + node.name][first] if prefix + node.name in table.values else None
        for prefix in (SIDE, LIMIT)
    )
    known = table.values[node.name][first]
    if logged:
        known, limit = np.log(known), None if limit is None else np.log(np.where(limit > 0, limit, 1.0))
    return known, side, limit


def _gaussian(node: Node, table: Table, first: Ints) -> Gaussian:
    logged = node.family == LogNormal()
    known, side, limit = _limits(node, table, first, logged)
    if np.isnan(known).all():
        return Gaussian(node.name, logged, None, None, side, limit)
    return Gaussian(node.name, logged, np.nan_to_num(known), np.isnan(known).astype(float), side, limit)


def _sampled(node: Node, table: Table, first_place: int) -> Sampled:
    first, logged = grouping(table, node.unit)[0], node.family.kind == "positive"
    known, side, limit = _limits(node, table, first, logged)
    with np.errstate(all="ignore"):
        rough = (np.log if logged else np.asarray)(table.values[ROUGH + node.name][first])
    centre, sd = moments(rough, np.ones(1))
    empty = np.isnan(known)
    origin, step = np.where(empty, np.where(np.isfinite(rough), rough, centre), known), sd * empty
    if side is not None and limit is not None:
        origin, step = np.where(side == 0, origin, limit), np.where(side == 0, step, -side * sd)
    places = first_place + np.maximum(np.cumsum(empty) - 1, 0)
    return Sampled(node.name, places, origin, step, None if side is None else np.abs(side), logged)


def _work(likelihood: Likelihood, rows: int) -> float:
    def cost(factors: Sequence[Factor], grid: float) -> float:
        total = 0.0
        for each in factors:
            pool, count = (
                each.pool,
                max(
                    (len(p.slots) for a in each.arguments.values() for p in a.pieces if p.slots is not None),
                    default=1,
                ),
            )
            count = max(count, 1 if each.outcome is None else len(each.outcome))
            pooled = pool.size + (
                pool.matrix.size / 40 if pool.matrix is not None else 0 if pool.owners is None else len(pool.owners)
            )
            total += grid * (count * (1 + 0.2 * sum(len(a.pieces) for a in each.arguments.values())) + 0.5 * pooled)
        return total

    def grid(stage: Stage | None) -> tuple[int, int]:
        return (
            (1, 1) if stage is None else (max(map(np.size, stage.classes.values()), default=1), stage.log_weights.size)
        )

    total = cost(likelihood.direct, 1) + likelihood.size + rows / 10
    for stage, outer in (
        (likelihood.units, 1),
        (likelihood.rows, math.prod(grid(likelihood.units)) if likelihood.into_units else 1),
    ):
        if stage:
            classes, nodes = grid(stage)
            total += cost(stage.linear, outer * classes) + cost(stage.others, outer * classes * nodes)
    return total


def workable(model: Model, found: Evidence, plan: Plan) -> Planned:
    """The plan, with whatever it cannot integrate left to the sampler."""
    while True:
        try:
            return planned(model, found, plan)
        except NeedsSampling as stuck:
            plan = replace(plan, sampled=plan.sampled | stuck.names)
