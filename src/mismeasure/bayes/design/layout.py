"""Lay declared parameters out along the free vector."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from mismeasure.bayes.design.declarations import Declarations, Scalar
from mismeasure.bayes.design.parameters import Parameter, Role
from mismeasure.bayes.maths.transform import Logits, Mixing, Mixture, PriorGroup, Scalars, Transform

REAL, HALF, INTERVAL, PARTNERED, FIXED = range(5)


def lay_out(declared: Declarations) -> tuple[Transform, list[Parameter]]:
    """The transform, and the named parameters in the order of their declaration."""
    slots = np.concatenate(
        [list(declared.scalars), *(taken for _, taken in (*declared.blocks, *declared.effects))]
    ).astype(int)
    place = np.argsort(slots)
    scalars = sorted(declared.scalars.values(), key=_kind)
    free = [scalar for scalar in scalars if _kind(scalar) != FIXED]
    kinds = [_kind(scalar) for scalar in free]
    position = {scalar.parameter.slot: i for i, scalar in enumerate(scalars)}
    first_interval = kinds.count(REAL) + kinds.count(HALF)

    def mixing(weights: Mapping[int, Mapping[int, float]]) -> Mixing:
        matrix, targets = np.zeros((len(weights) + 1, len(scalars))), np.full(len(scalars), len(weights))
        for row, (slot, terms) in enumerate(weights.items()):
            targets[place[slot]] = row
            matrix[row, place[list(terms)]] = list(terms.values())
        return Mixing(matrix, targets)

    laws: dict[str, list[Parameter]] = {}
    for scalar in free:
        laws.setdefault(scalar.parameter.prior.law, []).append(scalar.parameter)
    origin, step = np.array([_origin(scalar) for scalar in free]).reshape(-1, 2).T
    low, high = np.array([scalar.parameter.limits for scalar in free]).reshape(-1, 2).T
    packed = Scalars(
        kinds.count(REAL),
        kinds.count(HALF),
        origin,
        step,
        low,
        high,
        np.array([position[scalar.partner] - first_interval for scalar in free if scalar.partner is not None], int),
        np.array([scalar.parameter.prior.arguments[0] for scalar in scalars[len(free) :]]),
        np.array([position[slot] for slot in declared.scalars]),
        mixing({slot: scalar.follows for slot, scalar in declared.scalars.items() if scalar.follows}),
        mixing({slot: scalar.centre for slot, scalar in declared.scalars.items() if scalar.centre}),
        tuple(
            PriorGroup(law, place[[p.slot for p in group]], np.array([p.prior.arguments for p in group]).T)
            for law, group in laws.items()
        ),
    )
    blocks = tuple(
        type(block)(place[block.slots]) if isinstance(block, Logits | Mixture) else block
        for block, _ in declared.blocks
    )
    effects = tuple(
        e._replace(sds=place[e.sds], factor=None if e.factor is None else place[e.factor]) for e, _ in declared.effects
    )
    transform = Transform(
        len(free) + declared.block_free, declared.local, packed, blocks, effects, tuple(declared.constraints), place
    )
    named = [
        replace(s.parameter, free=(i,) if i < len(free) else ())
        for i, s in enumerate(scalars)
        if s.parameter.role is not Role.CONSTANT
    ]
    named += [
        replace(parameter, free=tuple(len(free) + i for i in parameter.free)) for parameter in declared.block_parameters
    ]
    return transform, sorted(named, key=lambda parameter: parameter.slot)


def _kind(scalar: Scalar) -> int:
    low, high = scalar.parameter.limits
    if scalar.parameter.is_fixed:
        return FIXED
    if scalar.partner is not None:
        return PARTNERED
    return INTERVAL if math.isfinite(high) else HALF if math.isfinite(low) else REAL


def _origin(scalar: Scalar) -> tuple[float, float]:
    """Where the free value zero lies, and its unit. A stated prior overrules a start that it all but excludes."""
    parameter, start, step = scalar.parameter, scalar.start, scalar.step
    low, high = parameter.limits
    if parameter.source != "default" and not scalar.follows:
        draws = parameter.prior.draws(np.random.default_rng(0), 400)
        if len(draws := draws[(draws > low) & (draws < high)]):
            start, step = (
                float(np.clip(start, *np.quantile(draws, [0.05, 0.95]))),
                min(step, float(draws.std()) or step),
            )
    if _kind(scalar) == REAL:
        return start, step
    if _kind(scalar) == HALF:
        return math.log(start - low if start > low else step), 1.0
    share = (start - low) / (high - low) if low < start < high else 0.5
    return math.log(share / (1 - share)), 1.0
