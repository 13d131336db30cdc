"""Lay out the latents of the rows, or of the units, for the likelihood."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from mismeasure.arrays import Floats, Ints
from mismeasure.bayes.design.nodes import Node
from mismeasure.bayes.design.units import grouping
from mismeasure.bayes.families.base import Positive
from mismeasure.bayes.likelihood.evidence import Evidence
from mismeasure.bayes.likelihood.factors import Observations, bind_factor
from mismeasure.bayes.likelihood.joint import ROW_AXIS, UNIT_AXIS, Factor, Gaussian, Sampled, Stage, forms
from mismeasure.bayes.maths.backend import IMPOSSIBLE
from mismeasure.bayes.maths.moments import moments
from mismeasure.bayes.maths.quadrature import product_rule
from mismeasure.data.columns import Table
from mismeasure.errors import TooLarge, listing
from mismeasure.notation.terms import reads

MAX_CLASS_COMBINATIONS = 4_096
MAX_ELEMENTS = 40_000_000


@dataclass(frozen=True, slots=True)
class Plan:
    """`order` is that of the quadrature, and `sampled` latents are left to the sampler.

    With `explicit`, every latent has a value at each node of the grid, and each row its own. With `shapeless`, links
    are replaced for the test of identification.
    """

    order: int
    sampled: frozenset[str] = frozenset()
    shapeless: bool = False
    explicit: bool = False


class NeedsSampling(Exception):
    """These latents are out of quadrature's reach."""

    def __init__(self, names: frozenset[str]) -> None:
        self.names = names


def lay_out_stage(
    latents: Sequence[Node], seen: Sequence[Observations], linked: frozenset[str], evidence: Evidence, plan: Plan
) -> Stage:
    """`linked` are the latents of this stage that the rows' own stage reads."""
    first, owner = grouping(evidence.table, latents[0].unit)
    axis = UNIT_AXIS if latents[0].unit else ROW_AXIS
    normals = {node.name: node for node in latents if not node.family.discrete}
    classes, allowed = _classes([node for node in latents if node.family.discrete], evidence.table, first, axis)
    touching = [each for each in seen if each.unknown & normals.keys()]
    linear = [
        each for each in touching if each.node.family.as_gaussian() and _is_affine(each, normals) and each.sides is None
    ]
    if stuck := [name for name in normals if not any(each.node.name == name for each in linear)]:
        raise NeedsSampling(frozenset(stuck))
    curved = [each for each in touching if not any(each is other for other in linear)]
    bounded = [name for name in normals if name in evidence.censoring]
    scored = [name for name in normals if name in (*bounded, *linked) or any(name in each.unknown for each in curved)]

    def bound(each: Observations, alike: bool) -> Factor:
        return bind_factor(
            each, evidence, owner, counted=axis == UNIT_AXIS, alike=alike, shapeless=plan.shapeless
        ).factor

    linear_factors = tuple(bound(each, False) for each in linear)
    gaussians = tuple(_gaussian(normals[name], evidence, first) for name in sorted(normals, key=scored.__contains__))
    uniform = {node.name for node in evidence.hidden if node.family.discrete}
    if _same_for_every_owner(gaussians, linear_factors, {*normals, *uniform}) and not plan.explicit:
        uniform |= normals.keys()
    others = tuple(
        bound(each, each.unknown <= uniform)
        for each in (*curved, *(each for each in seen if not each.unknown & normals.keys()))
    )
    one_index = (
        len(curved) == 1
        and not (bounded or linked or plan.explicit)
        and _is_affine(curved[0], normals)
        and all(part is None for part in (others[0].pool.owners, others[0].pool.matrix, others[0].pool.pattern))
    )
    # A lone bound with nothing depending on the value needs only its probability.
    order = 1 if len(scored) == 1 and not curved and not linked & normals.keys() else plan.order
    dimensions = scored[:1] if one_index else scored
    if order ** len(dimensions) * len(first) > MAX_ELEMENTS:
        raise NeedsSampling(frozenset(normals))
    (scores, log_weights), shape = product_rule(dict.fromkeys(dimensions, order)), (-1, *[1] * (-axis - 1))
    scores = {name: nodes.reshape(shape) for name, nodes in scores.items()}
    return Stage(
        axis, classes, allowed, gaussians, linear_factors, others, scores, log_weights.reshape(shape), one_index
    )


def sample_latent(node: Node, evidence: Evidence, plug_ins: Floats, first_place: int) -> Sampled:
    """Its unknown cells take the free values from `first_place` on, and start from its plug-in values."""
    first, logged = grouping(evidence.table, node.unit)[0], isinstance(node.family, Positive)
    known, side, limit = _limits(node, evidence, first, logged)
    with np.errstate(all="ignore"):
        guesses = (np.log if logged else np.asarray)(plug_ins[first])
    centre, sd = moments(guesses, np.ones(1))
    empty = np.isnan(known)
    origin, step = np.where(empty, np.where(np.isfinite(guesses), guesses, centre), known), sd * empty
    if side is not None and limit is not None:
        origin, step = np.where(side == 0, origin, limit), np.where(side == 0, step, -side * sd)
    places = first_place + np.maximum(np.cumsum(empty) - 1, 0)
    return Sampled(node.name, places, origin, step, None if side is None else np.abs(side), logged)


def _is_logged(node: Node) -> bool:
    form = node.family.as_gaussian()
    return form is not None and form.logged


def _is_affine(seen: Observations, normals: Mapping[str, Node]) -> bool:
    """Whether the normal latents enter the linear predictor linearly, and no other argument."""
    linear = {forms(name)[_is_logged(node)] for name, node in normals.items()}
    for key, argument in seen.node.fitted.items():
        for piece in argument.pieces:
            inside = [term for term in piece.factors if any(read.name in normals for read in reads(term))]
            if set(piece.keys) & normals.keys():
                raise seen.node.line.error(
                    "C() needs classes, but its variable is continuous. Give that a categorical line."
                )
            if inside and (key != "eta" or len(inside) > 1 or inside[0] not in linear):
                return False
    return True


def _same_for_every_owner(gaussians: Sequence[Gaussian], linear: Sequence[Factor], latents: set[str]) -> bool:
    """Whether no data enter the normal latents' conditional, so that all owners share one grid."""
    return all(x.open is None and x.side is None for x in gaussians) and all(
        factor.outcome is None
        and factor.pool.owners is None
        and factor.gathers.keys() <= latents
        and not any(argument.varies for argument in factor.arguments.values())
        for factor in linear
    )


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
        (classes[node.name] != known) & ~np.isnan(known)
        for node in latents
        if not np.isnan(known := table.values[node.name][first]).all()
    ]
    return classes, np.any(np.broadcast_arrays(*clashes), axis=0) * IMPOSSIBLE if clashes else None


def _limits(node: Node, evidence: Evidence, first: Ints, logged: bool) -> tuple[Floats, Floats | None, Floats | None]:
    """The known values, and the side and place of any limit, on the log scale if `logged`."""
    known = evidence.table.values[node.name][first]
    known = np.log(known) if logged else known
    if node.name not in evidence.censoring:
        return known, None, None
    side, limit = (part[first] for part in evidence.censoring[node.name])
    return known, side, np.log(np.where(limit > 0, limit, 1.0)) if logged else limit


def _gaussian(node: Node, evidence: Evidence, first: Ints) -> Gaussian:
    known, side, limit = _limits(node, evidence, first, _is_logged(node))
    if np.isnan(known).all():
        return Gaussian(node.name, _is_logged(node), None, None, side, limit)
    return Gaussian(node.name, _is_logged(node), np.nan_to_num(known), np.isnan(known).astype(float), side, limit)
