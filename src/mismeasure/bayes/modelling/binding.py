"""Sums of pieces with the data filled in, leaving only parameters and unknown nodes to supply."""

import operator
from collections.abc import Collection, Mapping
from functools import reduce
from itertools import product
from typing import NamedTuple

import numpy as np

from mismeasure.arrays import Array, Floats, Ints
from mismeasure.bayes.maths.backend import Backend
from mismeasure.bayes.modelling.nodes import ITEM, Piece, Sum
from mismeasure.bayes.modelling.parameters import ONE, ZERO
from mismeasure.notation.scales import Scale
from mismeasure.notation.terms import Constant, Read, Term, apply, reads
from mismeasure.operators import evaluate


class Bound(NamedTuple):
    """A parameter for each row (or one for all), times numbers from the data, times terms of unknown nodes."""

    slots: Ints | None
    multiplier: Floats | None
    terms: tuple[Term, ...]
    scaled: tuple[tuple[int, int], ...]


class BoundSum(NamedTuple):
    """Plain slopes on plain columns are gathered into one matrix. `columns` holds the data that the terms read."""

    pieces: tuple[Bound, ...]
    slots: Ints | None
    matrix: Floats | None
    columns: dict[str, Floats]

    def value(self, be: Backend, params: Array, unknown: Mapping[Term, Array]) -> Array:
        def term_value(term: Term) -> Array:
            if term in unknown:
                return unknown[term]
            return evaluate(be.xp, term, lambda read: unknown[read] if read in unknown else self.columns[read.name])

        total = (
            []
            if self.matrix is None
            else [(params[..., self.slots].reshape(-1, len(self.matrix)) @ self.matrix).reshape(*params.shape[:-1], -1)]
        )
        for piece in self.pieces:
            parts = [] if piece.slots is None else [be.take(params, piece.slots)]
            parts += [params[..., slot : slot + 1] ** power for slot, power in piece.scaled]
            parts += [] if piece.multiplier is None else [piece.multiplier]
            total.append(reduce(operator.mul, [*parts, *map(term_value, piece.terms)] or [1.0]))
        return reduce(operator.add, total) if total else 0.0

    @property
    def varies(self) -> bool:
        """Whether the data make it differ from row to row."""
        arrays = [array for piece in self.pieces for array in (piece.slots, piece.multiplier) if array is not None]
        return self.matrix is not None or bool(self.columns) or any(len(array) > 1 for array in arrays)


def bound(pieces: Sum, data: Mapping[str, Floats], unknown: Collection[str], scales: Mapping[str, Scale]) -> BoundSum:
    """`data` has the known variables' values in the rows wanted, and ITEM where columns are stacked."""
    found = [each for piece in pieces for each in _bound(piece, data, unknown, scales)]
    columns = {
        read.name: data[read.name]
        for each in found
        for term in each.terms
        for read in reads(term)
        if read.name not in unknown
    }
    plain = [
        (i, each.slots[0], np.ones(1) if each.multiplier is None else each.multiplier)
        for i, each in enumerate(found)
        if each.slots is not None and len(each.slots) == 1 and not each.terms and not each.scaled
    ]
    if sum(len(multiplier) > 1 for _, _, multiplier in plain) < 2:
        return BoundSum(tuple(found), None, None, columns)
    merged, slots, multipliers = zip(*plain, strict=True)
    rest = tuple(each for i, each in enumerate(found) if i not in merged)
    return BoundSum(rest, np.array(slots), np.array(np.broadcast_arrays(*multipliers)), columns)


def _bound(
    piece: Piece, data: Mapping[str, Floats], unknown: Collection[str], scales: Mapping[str, Scale]
) -> list[Bound]:
    terms = tuple(term for term in piece.factors if any(read.name in unknown for read in reads(term)))
    numbers = [evaluate(np, term, lambda read: data[read.name]) for term in piece.factors if term not in terms]
    multiplier = _compact(np.asarray(reduce(operator.mul, numbers), float)) if numbers else None
    choices: list[list[tuple[Array, tuple[Term, ...]]]] = []
    for key in piece.keys:
        if key in unknown:
            choices.append(
                [(i, (apply("=", Read(key), Constant(value)),)) for i, value in enumerate(scales[key].values)]
            )
        else:
            choices.append(
                [
                    (
                        data[key].astype(int) if key == ITEM else np.searchsorted(scales[key].values, data[key]),
                        (),
                    )
                ]
            )
    found = []
    for choice in product(*choices):
        slots = _compact(np.asarray(piece.slots[tuple(position for position, _ in choice)], np.int32))
        if (slots != ZERO).any():
            picks = tuple(term for _, picked in choice for term in picked)
            found.append(Bound(None if (slots == ONE).all() else slots, multiplier, picks + terms, piece.scaled))
    return found


def _compact(array: Array) -> Array:
    """One element, if all are alike."""
    flat = np.atleast_1d(array)
    return flat[:1] if (flat == flat[0]).all() else flat


def without_gaps(values: Floats) -> Floats:
    """Empty cells in rows that nothing needs, filled with some value that is valid."""
    empty = np.isnan(values)
    return np.where(empty, np.nan_to_num(values[np.argmin(empty)]), values) if empty.any() else values
