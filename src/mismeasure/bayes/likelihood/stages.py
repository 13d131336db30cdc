"""Lay out the latents of the rows, or of the units, for the likelihood."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from mismeasure.arrays import Array, Bools, Floats, Ints
from mismeasure.bayes.design.nodes import Node, names_in
from mismeasure.bayes.design.units import grouping
from mismeasure.bayes.families.base import Classes, Positive
from mismeasure.bayes.families.normal import Normal
from mismeasure.bayes.likelihood.evidence import Evidence
from mismeasure.bayes.likelihood.factors import Observations, bind_factor
from mismeasure.bayes.likelihood.joint import ROW_AXIS, UNIT_AXIS, Factor, Gaussian, Sampled, Stage, forms
from mismeasure.bayes.likelihood.outcomes import Limits
from mismeasure.bayes.maths.backend import IMPOSSIBLE
from mismeasure.bayes.maths.moments import moments
from mismeasure.bayes.maths.quadrature import product_rule
from mismeasure.errors import TooLarge, listing
from mismeasure.notation.terms import Read, reads, steps

MAX_CLASS_COMBINATIONS = 4_096
MAX_ELEMENTS = 40_000_000
FAR_LIMIT = 1e100
"""An open end. Being finite, it has a gradient."""


@dataclass(frozen=True, slots=True)
class Plan:
    """`order` is that of the quadrature, and `sampled` latents are left to the sampler.

    With `explicit`, every latent has a value at each node of the grid, and each row its own. With `shapeless`, links
    are replaced for the test of identification. A latent count is summed over `window` values, from the least that its
    readings allow.
    """

    order: int
    sampled: frozenset[str] = frozenset()
    shapeless: bool = False
    explicit: bool = False
    window: int = 0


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
    jumps = {name: edges for name, node in normals.items() if len(edges := _band_edges(node, evidence)) > 2}
    classes, allowed = _classes(
        [node for node in latents if node.family.discrete], jumps, evidence, first, axis, plan.window
    )
    shape = (-1, *[1] * (-axis - 1))
    touching = [each for each in seen if each.unknown & normals.keys()]
    linear = [
        each
        for each in touching
        if each.node.family.as_gaussian() and _is_affine(each, normals) and each.limits is None
    ]
    conditioned = {each.node.name for each in linear} | {
        name for name, x in normals.items() if not x.family.as_gaussian()
    }
    if stuck := normals.keys() - conditioned:
        raise NeedsSampling(frozenset(stuck))
    curved = [each for each in touching if not any(each is other for other in linear)]
    bounded = [name for name in normals if name in (*evidence.censoring, *jumps)]
    scored = [name for name in normals if name in (*bounded, *linked) or any(name in each.unknown for each in curved)]

    def bound(each: Observations, alike: bool) -> Factor:
        return bind_factor(
            each, evidence, owner, counted=axis == UNIT_AXIS, alike=alike, shapeless=plan.shapeless
        ).factor

    linear_factors = tuple(bound(each, False) for each in linear)
    gaussians = tuple(_gaussian(normals[name], evidence, first) for name in sorted(normals, key=scored.__contains__))
    for place, x in ((place, x) for place, x in enumerate(gaussians) if x.name in jumps):
        banded, possible = _in_bands(x, jumps[x.name], classes.pop(_band_name(x.name)))
        gaussians, allowed = (*gaussians[:place], banded, *gaussians[place + 1 :]), possible & allowed
    uniform = {node.name for node in evidence.hidden if isinstance(node.family, Classes)}
    if _same_for_every_owner(gaussians, linear_factors, {*normals, *uniform}) and not plan.explicit:
        uniform |= normals.keys()
    others = tuple(
        bound(each, each.unknown <= uniform)
        for each in (*curved, *(each for each in seen if not each.unknown & normals.keys()))
    )
    one_index = (
        len(curved) == 1
        and not (bounded or linked or plan.explicit)
        and curved[0].node.name not in normals
        and _is_affine(curved[0], normals)
        and all(part is None for part in (others[0].pool.owners, others[0].pool.matrix, others[0].pool.pattern))
    )
    # A lone bound with nothing depending on the value needs only its probability.
    order = 1 if len(scored) == 1 and not curved and not linked & normals.keys() else plan.order
    dimensions = scored[:1] if one_index else scored
    if order ** len(dimensions) * len(allowed) * len(first) > MAX_ELEMENTS and normals:
        raise NeedsSampling(frozenset(normals))
    scores, log_weights = product_rule(dict.fromkeys(dimensions, order))
    scores = {name: nodes.reshape(shape) for name, nodes in scores.items()}
    log_allowed = None if allowed.all() else np.where(allowed, 0.0, IMPOSSIBLE)
    return Stage(
        axis,
        len(allowed),
        classes,
        log_allowed,
        gaussians,
        linear_factors,
        others,
        scores,
        log_weights.reshape(shape),
        one_index,
    )


def sample_latent(node: Node, evidence: Evidence, plug_ins: Floats, first_place: int) -> Sampled:
    """Its unknown cells take the free values from `first_place` on, and start from its plug-in values."""
    first, logged = grouping(evidence.table, node.unit)[0], isinstance(node.family, Positive)
    known, limits = _limits(node, evidence, first, logged)
    with np.errstate(all="ignore"):
        guesses = (np.log if logged else np.asarray)(plug_ins[first])
    centre, sd = moments(guesses, np.ones(1))
    empty = np.isnan(known)
    origin, step = np.where(empty, np.where(np.isfinite(guesses), guesses, centre), known), sd * empty
    bounded = None
    if limits:
        low, high = np.isfinite(limits.low), np.isfinite(limits.high)
        origin, bounded = limits.outcome(origin), low.astype(float) + high
        step = np.select([low & high, high], [limits.high - limits.low, -step], step)
    places = first_place + np.maximum(np.cumsum(empty) - 1, 0)
    return Sampled(node.name, places, origin, step, bounded, logged)


def is_plain_reading(node: Node, truth: str, evidence: Evidence) -> bool:
    """Whether the node is that truth plus a normal error, with nothing else about it unknown."""
    others = names_in({key: each for key, each in node.fitted.items() if key != "eta"})
    return (
        node.family == Normal()
        and node.fitted["eta"].stated == Read(truth)
        and node.name not in evidence.censoring
        and not any(map(evidence.is_hidden, {node.name, *others}))
    )


def least_count(node: Node, evidence: Evidence) -> Floats:
    """For each row, the most successes that its unit showed in the trials that a latent count numbers."""
    owner, least = grouping(evidence.table, node.unit)[1], np.zeros(len(evidence.table))
    for reading in (each for each in evidence.live if each.line.counted == node.name):
        np.fmax.at(least, owner, evidence.table.values[reading.name])
    return least[owner]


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
    return all(x.open is None and x.low is None for x in gaussians) and all(
        factor.outcome is None
        and factor.pool.owners is None
        and factor.gathers.keys() <= latents
        and not any(argument.varies for argument in factor.arguments.values())
        for factor in linear
    )


def _classes(
    latents: list[Node], jumps: Mapping[str, Floats], evidence: Evidence, first: Ints, axis: int, window: int
) -> tuple[dict[str, Floats], Bools]:
    """Every combination of discrete latents and normal ones' bands, and those that each owner's data allow."""
    table = evidence.table
    levels = {
        node.name: np.array(table.scales[node.name].values)
        if isinstance(node.family, Classes)
        else np.arange(window * 1.0)
        for node in latents
    } | {_band_name(name): np.arange(len(edges) - 1) for name, edges in jumps.items()}
    sizes = [len(values) for values in levels.values()]
    if math.prod(sizes) > MAX_CLASS_COMBINATIONS or math.prod(sizes) * len(first) > MAX_ELEMENTS:
        raise TooLarge(
            f"model: {listing(levels)} have too many combinations of values to sum over. Merge classes, fill in empty "
            "cells, or give a latent count and its chance of being seen priors that keep it smaller."
        )
    grid = np.indices(sizes).reshape(len(sizes), math.prod(sizes), *[1] * -axis)
    classes = {name: values[codes] for (name, values), codes in zip(levels.items(), grid, strict=True)}
    allowed = np.ones(grid.shape[1:], bool)
    for node in latents:
        known = table.values[node.name][first]
        if not isinstance(node.family, Classes):
            classes[node.name] = classes[node.name] + np.where(
                np.isnan(known), least_count(node, evidence)[first], known
            )
        if not np.isnan(known).all():
            allowed = allowed & ((classes[node.name] == known) | np.isnan(known))
    return classes, allowed


def _band_name(name: str) -> str:
    return f"the band of {name}"


def _band_edges(node: Node, evidence: Evidence) -> Floats:
    """Between these, on a latent's own normal scale, every line is smooth in it. Quadrature takes each band apart."""
    factors = [factor for other in evidence.live for argument in other.fitted.values() for factor in argument.factors]
    plain, logs = (np.array([at for factor in factors for at in steps(factor, form)]) for form in forms(node.name))
    inner = np.append(np.log(plain[plain > 0]), logs) if _is_logged(node) else np.append(plain, np.exp(logs))
    return np.unique([-FAR_LIMIT, *inner, FAR_LIMIT])


def _in_bands(x: Gaussian, edges: Floats, band: Array) -> tuple[Gaussian, Bools]:
    """The latent within each band, and whether it can be there. A known value needs no bands, and takes the first."""
    low, high = edges[band], edges[band + 1]
    if x.low is not None and x.high is not None:
        low, high = np.maximum(low, x.low), np.minimum(high, x.high)
    unknown = True if x.open is None else x.open > 0
    limited = unknown & (low < high)
    banded = x._replace(low=np.where(limited, low, -FAR_LIMIT), high=np.where(limited, high, FAR_LIMIT))
    return banded, np.where(unknown, limited, band == 0)


def _limits(node: Node, evidence: Evidence, first: Ints, logged: bool) -> tuple[Floats, Limits | None]:
    """The known values and any limits, on the log scale if `logged`."""
    known, limits = evidence.table.values[node.name][first], evidence.censoring.get(node.name)
    limits = limits and limits.take(first)
    if not logged:
        return known, limits
    with np.errstate(divide="ignore"):
        return np.log(known), limits and Limits.between(np.log(limits.low.clip(0)), np.log(limits.high))


def _gaussian(node: Node, evidence: Evidence, first: Ints) -> Gaussian:
    known, limits = _limits(node, evidence, first, _is_logged(node))
    low, high = (end.clip(-FAR_LIMIT, FAR_LIMIT) for end in limits[:2]) if limits else (None, None)
    if np.isnan(known).all():
        return Gaussian(node.name, _is_logged(node), None, None, low, high)
    return Gaussian(node.name, _is_logged(node), np.nan_to_num(known), np.isnan(known).astype(float), low, high)
