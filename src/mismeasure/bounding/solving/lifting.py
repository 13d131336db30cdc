"""Give each product of variables a variable of its own, and state every linear fact about those too."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from mismeasure.bounding.programs.polynomial import Monomial, Poly, degree, times
from mismeasure.bounding.programs.program import DEFINITION, Draft, Program, Row
from mismeasure.bounding.programs.quantities import range_product
from mismeasure.errors import TooLarge

MAX_PRODUCTS = 60_000
LONGEST_MULTIPLIED = 64


@dataclass(frozen=True, slots=True)
class Lifted:
    """A program whose polynomials are all linear, given that each (w, a, b) in `products` has w = a * b."""

    program: Program
    products: list[tuple[int, int, int]]


def lift_products(program: Program) -> Lifted:
    draft = Draft(program)
    names: dict[Monomial, int] = {}
    products: list[tuple[int, int, int]] = []
    partners: dict[int, set[Monomial]] = {}

    def name(monomial: Monomial) -> int:
        if len(monomial) == 1:
            return monomial[0]
        if monomial not in names:
            if len(names) > MAX_PRODUCTS:
                raise TooLarge(
                    f"The non-linear program has more than {MAX_PRODUCTS:,} products. Merge levels into bands, "
                    "or set method = 'relaxed' for outer bounds."
                )
            splits = {(v, monomial[:i] + monomial[i + 1 :]) for i, v in enumerate(monomial)}
            pairs = sorted({tuple(sorted((v, name(rest)))) for v, rest in sorted(splits)})
            a, b = pairs[0]
            names[monomial] = draft.variables(
                1, *range_product((draft.lower[a], draft.upper[a]), (draft.lower[b], draft.upper[b]))
            )
            products.extend((names[monomial], a, b) for a, b in pairs)
            for v, rest in splits:
                partners.setdefault(v, set()).add(rest)
        return names[monomial]

    def linear(poly: Poly) -> Poly:
        return {(name(monomial),) if monomial else (): coefficient for monomial, coefficient in poly.items()}

    flat = program.mapped(linear)
    implied = [
        replace(
            row,
            poly=times({factor: 1.0}, {**row.poly, (): row.poly.get((), 0.0) - side}),
            lower=low,
            upper=high,
        )
        for row in (*program.rows, *_margins(program))
        if degree(row.poly) == 1 and len(row.poly) <= LONGEST_MULTIPLIED
        for factor in sorted(set.intersection(*(partners.get(m[0], set()) for m in row.poly if m)))
        if all(draft.lower[v] >= 0 for v in factor)
        for side, low, high in _sides(row)
    ]
    rows = (*flat.rows, *(row.mapped(linear) for row in implied))
    return Lifted(replace(flat, lower=np.array(draft.lower), upper=np.array(draft.upper), rows=rows), products)


def envelope(program: Program) -> Program:
    """A linear program that contains the given one: each product lies within its McCormick envelope."""
    found = lift_products(program)
    lower, upper = found.program.lower, found.program.upper
    rows = [
        Row({(w,): sign, (a,): -sign * y, (b,): -sign * x, (): sign * x * y}, 0.0, math.inf, DEFINITION)
        for w, a, b in found.products
        if a != b
        for x, y, sign in (
            (lower[a], lower[b], 1),
            (upper[a], upper[b], 1),
            (lower[a], upper[b], -1),
            (upper[a], lower[b], -1),
        )
    ]
    return replace(found.program, rows=(*found.program.rows, *rows))


def _margins(program: Program) -> Iterator[Row]:
    """The cells of each table sum to 1."""
    for network in program.networks:
        for tables in np.split(network.variables, np.cumsum(network.table_sizes)[:-1], axis=1):
            yield from (Row({(v,): 1.0 for v in cells}, 1.0, 1.0, DEFINITION) for cells in tables.tolist())


def _sides(row: Row) -> Iterator[tuple[float, float, float]]:
    """Each finite limit of a row, and the range of the row less that limit."""
    if row.lower == row.upper:
        yield row.lower, 0.0, 0.0
        return
    if math.isfinite(row.lower):
        yield row.lower, 0.0, math.inf
    if math.isfinite(row.upper):
        yield row.upper, -math.inf, 0.0
