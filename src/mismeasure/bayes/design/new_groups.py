"""Groups that a fit never saw. Each takes an effect that is drawn from the groups' distribution."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from mismeasure.arrays import Bools, Floats, Ints
from mismeasure.bayes.design.design import Design
from mismeasure.bayes.design.nodes import Node, Piece, Sum
from mismeasure.bayes.design.parameters import ZERO
from mismeasure.bayes.maths.backend import NUMPY
from mismeasure.data.levels import as_number
from mismeasure.data.table import Table
from mismeasure.errors import InputError
from mismeasure.notation.scales import Scale, spelled


def with_new_effects(design: Design, theta: Floats) -> tuple[Floats, dict[int, int]]:
    """The draws with a further slot for each group term, and that slot by the slot of the term's first effect."""
    transform, random = design.transform, np.random.default_rng(0)
    ordered, slot_of = theta[:, np.argsort(transform.order)], np.argsort(transform.order)
    columns, firsts = [theta], list[int]()
    for effects in transform.effects:
        terms, groups = effects.centring.shape
        half = random.standard_normal((-(-len(theta) // 2), terms))
        scores = np.stack([half, -half], axis=1).reshape(-1, terms)[: len(theta)]
        columns.append(effects._replace(first=0, centring=np.zeros((terms, 1))).forward(NUMPY, scores, ordered)[0])
        firsts += slot_of[len(slot_of) - transform.local + effects.first + groups * np.arange(terms)].tolist()
    return np.hstack(columns), {first: theta.shape[1] + i for i, first in enumerate(firsts)}


def group_columns(design: Design) -> set[str]:
    """The columns that only name groups, so that they may have new levels."""
    effects, pieces = set(design.effects.values()), _pieces(design)
    fixed = {name for piece in pieces if int(piece.slots.max()) not in effects for name in piece.names}
    return {key for piece in pieces for key in piece.keys} - fixed


def on_new_groups(design: Design, table: Table, new_effects: Mapping[int, int]) -> tuple[Design, Bools]:
    """The design on the table's own levels of the groups, and which rows lie in a new one."""
    is_new, effects = np.zeros(len(table), bool), set(design.effects.values())

    def moved(piece: Piece) -> Piece:
        if int(piece.slots.max()) not in effects or not all(table.scales.get(key) for key in piece.keys):
            return piece
        new = new_effects[int(piece.slots[piece.slots != ZERO].min())]
        slots = np.pad(np.where(piece.slots == ZERO, new, piece.slots), (0, 1), constant_values=new)
        places = [_fitted_places(design.scales[key], table, key) for key in piece.keys]
        slots = slots[np.ix_(*places)]
        is_new[slots[tuple(map(table.codes, piece.keys))] == new] = True
        return replace(piece, slots=slots)

    def arguments(sums: Mapping[str, Sum]) -> dict[str, Sum]:
        return {key: replace(each, pieces=tuple(map(moved, each.pieces))) for key, each in sums.items()}

    def changed(node: Node) -> Node:
        return replace(
            node, arguments=arguments(node.arguments), conditional=node.conditional and arguments(node.conditional)
        )

    return replace(design, nodes={name: changed(node) for name, node in design.nodes.items()}), is_new


def _fitted_places(fitted: Scale, table: Table, key: str) -> Ints:
    """Of each of the table's groups, by its name. A new one comes after the last."""
    own, known = table.scales[key], {name.removesuffix(".0"): i for i, name in enumerate(fitted.names)}
    if fitted.labelled and not own.labelled:
        # With no other word beside them, true and false were read as numbers.
        known = {spelled(n): i for i, name in enumerate(fitted.names) if (n := as_number(name, ".")) in (0, 1)} | known
    known |= {name: i for i, name in enumerate(fitted.names)}
    places = np.array([known.get(name, known.get(name.removesuffix(".0"), len(fitted))) for name in own.names], int)
    if not fitted.labelled:
        for name in (name for name, place in zip(own.names, places, strict=True) if place == len(fitted)):
            if (number := as_number(name, ".")) in fitted.levels:
                raise InputError(
                    f"{table.origin}, column {key!r}: the fit has no group {name!r}, but it has "
                    f"{fitted.names[fitted.levels.index(number)]!r}. Spell it so or, if it is another group, rename it."
                )
    return places


def _pieces(design: Design) -> list[Piece]:
    return [
        piece for node in design.nodes.values() for argument in node.arguments.values() for piece in argument.pieces
    ]
