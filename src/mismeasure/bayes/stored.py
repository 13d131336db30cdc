"""A fit's design as plain data, for a saved result.

These structs are the file's format: add to them, and change nothing.
"""

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

import msgspec
import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bayes.design.declarations import Declarations
from mismeasure.bayes.design.design import Design
from mismeasure.bayes.design.group_terms import Recentring
from mismeasure.bayes.design.layout import lay_out
from mismeasure.bayes.design.nodes import Node, Piece, Sum, Watch
from mismeasure.bayes.design.parameters import Name, Parameter, Role
from mismeasure.bayes.families.base import Family
from mismeasure.bayes.families.clipped import Clipped
from mismeasure.bayes.families.cox import Clock, Cox
from mismeasure.bayes.families.guessing import Guessing
from mismeasure.bayes.families.hurdle import Hurdle
from mismeasure.bayes.families.registry import named_families
from mismeasure.bayes.families.rounding import Rounding
from mismeasure.bayes.keys import FitKeys
from mismeasure.bayes.maths.priors import fixed
from mismeasure.bayes.post.predictor import Predictor
from mismeasure.bayes.spec.expressions import Expression
from mismeasure.bayes.spec.lines import Component
from mismeasure.bayes.spec.model import ModelSpec, UnitMean
from mismeasure.bayes.spec.parsing import parse_spec
from mismeasure.notation.expressions import parse
from mismeasure.notation.resolve import Scope
from mismeasure.notation.scales import Scale
from mismeasure.notation.terms import Apply, Constant, Piecewise, Read, Term
from mismeasure.operators import OPERATORS

UNNAMED: dict[str, type[Family]] = {"clipped": Clipped, "rounding": Rounding, "guessing": Guessing, "hurdle": Hurdle}


class Operation(msgspec.Struct, omit_defaults=True):
    """A term is a number, a variable's name, or this. With `coefficients` it is a piecewise polynomial."""

    operator: str
    args: list[float | str | Operation]
    knots: tuple[float, ...] = ()
    origins: tuple[float, ...] = ()
    coefficients: tuple[tuple[float, ...], ...] = ()


StoredTerm = float | str | Operation


class StoredPiece(msgspec.Struct):
    slots: list[int]
    shape: list[int]
    keys: tuple[str, ...]
    factors: list[StoredTerm]
    scaled: tuple[tuple[int, int], ...]
    by_column: bool


class StoredSum(msgspec.Struct):
    pieces: list[StoredPiece]
    loglinear: bool


class StoredClock(msgspec.Struct):
    level: float
    times: list[float]
    readings: list[float]
    at_events: list[float]
    end: float


class StoredFamily(msgspec.Struct, omit_defaults=True):
    name: str
    link: str | None = None
    classes: int | None = None
    inner: StoredFamily | None = None
    clocks: list[StoredClock] = []
    edges: list[float] = []


class StoredWatch(msgspec.Struct):
    event: str
    entry: StoredTerm | None
    quartiles: tuple[float, ...]


class StoredNode(msgspec.Struct):
    name: str
    column: int
    family: StoredFamily
    arguments: dict[str, StoredSum]
    noise: dict[str, StoredSum]
    conditional: dict[str, StoredSum] | None
    watch: StoredWatch | None


class StoredScale(msgspec.Struct):
    levels: tuple[float | str, ...]
    ordered: bool
    spellings: tuple[str, ...]


class StoredMean(msgspec.Struct):
    name: str
    factor: str
    level: float | None
    unit: str
    fill: float
    least: bool


class StoredRecentring(msgspec.Struct):
    means: list[float]
    sds: list[int]
    correlations: list[list[int]]
    effects: list[list[int]]


class StoredDesign(msgspec.Struct):
    """`lines` include the `implied` ones. `parameters` and `effects` give each name's column of the draws."""

    lines: list[str]
    implied: list[str]
    latent: list[str]
    measurements: list[str]
    queries: list[str]
    constants: dict[str, float]
    unit_means: list[StoredMean]
    scales: dict[str, StoredScale]
    nodes: list[StoredNode]
    parameters: dict[str, int]
    effects: dict[str, int]
    new_effects: dict[int, int]
    recentrings: list[StoredRecentring]
    window: int


def store(predictor: Predictor) -> StoredDesign:
    """The ids of units are left out, unless they are groups too."""
    design, spec = predictor.design, predictor.design.spec
    lines = [line for line in spec.lines if not isinstance(line.law, Component)]
    read = {name for node in design.nodes.values() for name in (node.name, *node.parents)}
    units = {line.unit for line in lines} - read
    means = [
        StoredMean(
            m.name, m.factor.curve.inner.text if m.factor.curve else m.factor.text, m.level, m.unit, m.fill, m.least
        )
        for m in spec.unit_means
    ]
    read |= {
        name for each in (*spec.queries, *(m.factor for m in spec.unit_means)) for name in each.variables
    } | spec.mentions().keys()
    return StoredDesign(
        [*(line.text for line in lines), *(link.text for link in spec.links)],
        [line.name for line in lines if line.implied],
        [name for name in spec.latent if not isinstance(spec.nodes[name].law, Component)],
        [name for name in spec.measurements if name in spec.nodes],
        [query.text for query in spec.queries],
        dict(spec.constants),
        means,
        {
            name: StoredScale(s.levels, s.ordered, s.spellings)
            for name, s in design.scales.items()
            if name in read - units
        },
        [_store_node(node) for node in design.nodes.values()],
        {name: slot for name, slot in design.slots.items() if name not in design.effects},
        design.effects,
        predictor.new_effects,
        [StoredRecentring(*(getattr(each, f.name).tolist() for f in fields(each))) for each in design.recentrings],
        predictor.window,
    )


def restore(stored: StoredDesign, theta: Floats) -> Predictor:
    """It has no priors and no transform, so it can answer but not be fitted again."""
    spec = _restore_spec(stored)
    scales = {name: Scale(each.levels, each.ordered, each.spellings) for name, each in stored.scales.items()}
    scales |= {line.unit: Scale((0.0,)) for line in spec.lines if line.unit and line.unit not in scales}
    nodes = {each.name: _restore_node(each, spec) for each in stored.nodes}
    used = (
        int(slot)
        for node in nodes.values()
        for each in node.fitted.values()
        for piece in each.pieces
        for slot in piece.slots.flat
    )
    slots = [*used, *stored.parameters.values(), *stored.effects.values(), *stored.new_effects.values()]
    if not 0 <= min(slots) <= max(slots) < theta.shape[1]:
        raise ValueError("a slot is beyond the draws")
    parameters = [
        Parameter(Name("", name), Role.CONSTANT, slot, fixed(0.0), "line") for name, slot in stored.parameters.items()
    ]
    design = Design(
        spec,
        nodes,
        scales,
        Scope({name: scales.get(name) for name in (*spec.mentions(), *scales)}, spec.constants),
        lay_out(Declarations({}, ()))[0],
        parameters,
        stored.effects,
        (),
        np.empty((0, 2), int),
        tuple(Recentring(*map(np.array, msgspec.structs.astuple(each))) for each in stored.recentrings),
        {},
        (),
        {},
    )
    return Predictor(design, theta, stored.new_effects, stored.window)


def _restore_spec(stored: StoredDesign) -> ModelSpec:
    keys = FitKeys(
        model="\n".join(stored.lines),
        latent=stored.latent,
        measurements=stored.measurements,
        query=stored.queries,
        constants=stored.constants,
    )
    spec = parse_spec(keys)
    means = (
        UnitMean(m.name, Expression.of(parse(m.factor, "model"), spec.constants), m.level, m.unit, m.fill, m.least)
        for m in stored.unit_means
    )
    lines = (replace(line, implied=True) if line.name in stored.implied else line for line in spec.lines)
    return replace(spec, lines=tuple(lines), unit_means=tuple(means))


def _store_node(node: Node) -> StoredNode:
    watch = node.watch
    return StoredNode(
        node.name,
        node.column,
        _store_family(node.family),
        _store_sums(node.arguments),
        _store_sums(node.noise),
        None if node.conditional is None else _store_sums(node.conditional),
        StoredWatch(watch.event, _store_term(watch.entry) if watch.entry else None, tuple(map(float, watch.quartiles)))
        if watch
        else None,
    )


def _restore_node(node: StoredNode, spec: ModelSpec) -> Node:
    watch = node.watch
    return Node(
        node.name,
        spec.nodes[node.name],
        node.column,
        _restore_family(node.family),
        _restore_sums(node.arguments),
        _restore_sums(node.noise),
        None if node.conditional is None else _restore_sums(node.conditional),
        Watch(watch.event, None if watch.entry is None else _restore_term(watch.entry), None, watch.quartiles)
        if watch
        else None,
    )


def _store_family(family: Family) -> StoredFamily:
    name = next((name for name, kind in UNNAMED.items() if type(family) is kind), family.name)
    if isinstance(family, Cox):
        clocks = [
            StoredClock(c.level, c.times.tolist(), c.readings.tolist(), c.at_events.tolist(), c.end)
            for c in family.clocks
        ]
        return StoredFamily(name, clocks=clocks, edges=family.edges.tolist())
    inner = _store_family(family.inner) if isinstance(family, Hurdle) else None
    return StoredFamily(name, getattr(family, "link", None), getattr(family, "classes", None), inner)


def _restore_family(family: StoredFamily) -> Family:
    if family.name == Cox.name:
        clocks = (
            Clock(c.level, np.array(c.times), np.array(c.readings), np.array(c.at_events), c.end) for c in family.clocks
        )
        return Cox(tuple(clocks), np.array(family.edges))
    settings: dict[str, Any] = {
        "link": family.link,
        "classes": family.classes,
        "inner": family.inner and _restore_family(family.inner),
    }
    return (named_families() | UNNAMED)[family.name](**{key: value for key, value in settings.items() if value})


def _store_sums(sums: Mapping[str, Sum]) -> dict[str, StoredSum]:
    def stored(p: Piece) -> StoredPiece:
        return StoredPiece(
            p.slots.ravel().tolist(),
            list(p.slots.shape),
            p.keys,
            list(map(_store_term, p.factors)),
            p.scaled,
            p.by_column,
        )

    return {key: StoredSum(list(map(stored, each.pieces)), each.loglinear) for key, each in sums.items()}


def _restore_sums(sums: Mapping[str, StoredSum]) -> dict[str, Sum]:
    def restored(p: StoredPiece) -> Piece:
        return Piece(np.reshape(p.slots, p.shape), p.keys, tuple(map(_restore_term, p.factors)), p.scaled, p.by_column)

    return {key: Sum(tuple(map(restored, each.pieces)), each.loglinear) for key, each in sums.items()}


def _store_term(term: Term) -> StoredTerm:
    if isinstance(term, Apply):
        curve = (term.knots, term.origins, term.coefficients) if isinstance(term, Piecewise) else ((), (), ())
        return Operation(term.operator, list(map(_store_term, term.args)), *curve)
    assert isinstance(term, Constant | Read)
    return float(term.value) if isinstance(term, Constant) else term.name


def _restore_term(term: StoredTerm) -> Term:
    if not isinstance(term, Operation):
        return Read(term) if isinstance(term, str) else Constant(term)
    args = tuple(map(_restore_term, term.args))
    if term.coefficients:
        return Piecewise("curve", args, term.knots, term.origins, term.coefficients)
    if term.operator not in OPERATORS:
        raise ValueError(f"{term.operator!r} is no operator")
    return Apply(term.operator, args)
