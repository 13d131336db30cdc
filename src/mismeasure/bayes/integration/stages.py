"""Lay out the latents of the rows, or of the units, for the likelihood."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from mismeasure.arrays import Floats, Ints
from mismeasure.bayes.integration.factors import Observations, factor
from mismeasure.bayes.integration.likelihood import (
    ROW_AXIS,
    UNIT_AXIS,
    Factor,
    Gaussian,
    Sampled,
    Stage,
    forms,
)
from mismeasure.bayes.maths.backend import IMPOSSIBLE
from mismeasure.bayes.maths.families import LogNormal, Normal
from mismeasure.bayes.maths.quadrature import product_rule
from mismeasure.bayes.modelling.evidence import LIMIT, SIDE
from mismeasure.bayes.modelling.nodes import Node
from mismeasure.bayes.modelling.pilots import moments
from mismeasure.bayes.modelling.units import grouping
from mismeasure.data.columns import Table
from mismeasure.errors import TooLarge, listing
from mismeasure.notation.terms import reads

MAX_CLASS_COMBINATIONS = 4_096
MAX_ELEMENTS = 40_000_000
ROUGH = "`rough "


@dataclass(frozen=True, slots=True)
class Plan:
    """`sampled` latents are left to the sampler. With `explicit`, quadrature never merges latents into one index."""

    order: int
    sampled: frozenset[str] = frozenset()
    probit: bool = False
    explicit: bool = False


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


def stage_of(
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


def sampled_latent(node: Node, table: Table, first_place: int) -> Sampled:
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
