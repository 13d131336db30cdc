"""Sums of pieces with the data filled in, leaving only parameters and unknown nodes to supply."""

import operator
from collections.abc import Collection, Mapping, Sequence
from functools import reduce
from itertools import product
from typing import NamedTuple

import numpy as np

from mismeasure.arrays import Array, Floats, Ints
from mismeasure.bayes.design.nodes import Piece, Sum, names_in
from mismeasure.bayes.design.parameters import ONE, ZERO
from mismeasure.bayes.families.links import safe_exp
from mismeasure.bayes.maths.backend import NUMPY, Backend
from mismeasure.data.table import Table
from mismeasure.notation.scales import Scale
from mismeasure.notation.terms import Constant, Piecewise, Read, Term, apply, reads
from mismeasure.operators import evaluate, piecewise


class BoundPiece(NamedTuple):
    """A parameter for each row (or one for all), times numbers from the data, times terms of unknown nodes."""

    slots: Ints | None
    multiplier: Floats | None
    terms: tuple[Term, ...]
    scaled: tuple[tuple[int, int], ...]


class BoundCurve(NamedTuple):
    """The columns of one curve of an unknown node, added up before they are evaluated. `shape` is any of them."""

    shape: Piecewise
    slots: Ints
    basis: Floats

    def value(self, be: Backend, params: Array, x: Array) -> Array:
        coefficients = be.xp.tensordot(params[..., self.slots], self.basis, 1)
        return piecewise(be.xp, self.shape, be.xp.asarray(x), coefficients[..., None, :, :])


class BoundSum(NamedTuple):
    """Plain slopes on plain columns are gathered into one matrix. `columns` holds the data that the terms read."""

    pieces: tuple[BoundPiece, ...]
    slots: Ints | None
    matrix: Floats | None
    columns: dict[str, Floats]
    loglinear: bool
    curves: tuple[BoundCurve, ...] = ()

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
        total += [curve.value(be, params, term_value(curve.shape.args[0])) for curve in self.curves]
        for piece in self.pieces:
            parts = [] if piece.slots is None else [be.take(params, piece.slots)]
            parts += [params[..., slot : slot + 1] ** power for slot, power in piece.scaled]
            parts += [] if piece.multiplier is None else [piece.multiplier]
            total.append(reduce(operator.mul, [*parts, *map(term_value, piece.terms)] or [1.0]))
        linear = reduce(operator.add, total) if total else 0.0
        return safe_exp(be, linear) if self.loglinear else linear

    @property
    def varies(self) -> bool:
        """Whether the data make it differ from row to row."""
        arrays = [array for piece in self.pieces for array in (piece.slots, piece.multiplier) if array is not None]
        return self.matrix is not None or bool(self.columns) or any(len(array) > 1 for array in arrays)


def bind_arguments(
    arguments: Mapping[str, Sum], table: Table, rows: Ints, unknown: Collection[str] = (), column: int = 0
) -> dict[str, BoundSum]:
    """Some arguments in some rows, for one of a line's stacked columns."""
    data = {name: without_gaps(table.values[name])[rows] for name in names_in(arguments) if name not in unknown}
    return {key: bind_sum(each, data, np.array([column]), unknown, table.scales) for key, each in arguments.items()}


@np.errstate(all="ignore")
def linear_columns(predictor: Sum, table: Table, slots: Sequence[int], size: int) -> tuple[Floats, Floats]:
    """The offset, and what each of some `slots` multiplies, as [slot, row]. The model has `size` slots."""
    theta = np.zeros((len(slots) + 1, size))
    theta[:, ONE], theta[np.arange(1, len(theta)), slots] = 1.0, 1.0
    values = bind_arguments({"eta": predictor}, table, np.arange(len(table)))["eta"].value(NUMPY, theta, {})
    values = np.broadcast_to(values, (len(theta), len(table)))
    return values[0].copy(), values[1:] - values[0]


def bind_sum(
    argument: Sum, data: Mapping[str, Floats], column: Ints, unknown: Collection[str], scales: Mapping[str, Scale]
) -> BoundSum:
    """`data` has the known variables' values in the rows wanted, and `column` the stacked column of each."""
    pieces = [each for piece in argument.pieces for each in _bind_piece(piece, data, column, unknown, scales)]
    columns = {
        read.name: data[read.name]
        for each in pieces
        for term in each.terms
        for read in reads(term)
        if read.name not in unknown
    }
    pieces, curves = _gather_curves(pieces)
    plain = [
        (i, each.slots[0], np.ones(1) if each.multiplier is None else each.multiplier)
        for i, each in enumerate(pieces)
        if each.slots is not None and len(each.slots) == 1 and not each.terms and not each.scaled
    ]
    if sum(len(multiplier) > 1 for _, _, multiplier in plain) < 2:
        return BoundSum(tuple(pieces), None, None, columns, argument.loglinear, curves)
    merged, slots, multipliers = zip(*plain, strict=True)
    rest = tuple(each for i, each in enumerate(pieces) if i not in merged)
    return BoundSum(
        rest, np.array(slots), np.array(np.broadcast_arrays(*multipliers)), columns, argument.loglinear, curves
    )


def _gather_curves(pieces: list[BoundPiece]) -> tuple[list[BoundPiece], tuple[BoundCurve, ...]]:
    rest, curves = [], dict[object, list[tuple[int, Piecewise]]]()
    for piece in pieces:
        alone = len(piece.terms) == 1 and piece.multiplier is None and not piece.scaled
        if (
            alone
            and isinstance(term := piece.terms[0], Piecewise)
            and piece.slots is not None
            and len(piece.slots) == 1
        ):
            key = term.args, term.knots, term.origins, len(term.coefficients[0])
            curves.setdefault(key, []).append((int(piece.slots[0]), term))
        else:
            rest.append(piece)
    return rest, tuple(
        BoundCurve(own[0][1], np.array([slot for slot, _ in own]), np.array([term.coefficients for _, term in own]))
        for own in curves.values()
    )


def _bind_piece(
    piece: Piece, data: Mapping[str, Floats], column: Ints, unknown: Collection[str], scales: Mapping[str, Scale]
) -> list[BoundPiece]:
    terms = tuple(term for term in piece.factors if any(read.name in unknown for read in reads(term)))
    numbers = [evaluate(np, term, lambda read: data[read.name]) for term in piece.factors if term not in terms]
    multiplier = _compact(np.asarray(reduce(operator.mul, numbers), float)) if numbers else None
    choices: list[list[tuple[Array, tuple[Term, ...]]]] = [[(column, ())]] if piece.by_column else []
    for key in piece.keys:
        if key in unknown:
            choices.append(
                [(i, (apply("=", Read(key), Constant(value)),)) for i, value in enumerate(scales[key].values)]
            )
        else:
            choices.append([(np.searchsorted(scales[key].values, data[key]), ())])
    pieces = []
    for choice in product(*choices):
        slots = _compact(np.asarray(piece.slots[tuple(position for position, _ in choice)], np.int32))
        if (slots != ZERO).any():
            picks = tuple(term for _, picked in choice for term in picked)
            pieces.append(BoundPiece(None if (slots == ONE).all() else slots, multiplier, picks + terms, piece.scaled))
    return pieces


def _compact(array: Array) -> Array:
    """One element, if all are alike."""
    flat = np.atleast_1d(array)
    return flat[:1] if (flat == flat[0]).all() else flat


def without_gaps(values: Floats) -> Floats:
    """Empty cells in rows that nothing needs, filled with some value that is valid."""
    empty = np.isnan(values)
    return np.where(empty, np.nan_to_num(values[np.argmin(empty)]), values) if empty.any() else values
