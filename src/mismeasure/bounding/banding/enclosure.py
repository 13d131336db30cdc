"""Interval arithmetic: limits on a term, and on its slope, while each read stays within a band."""

from collections.abc import Mapping
from functools import reduce

import numpy as np

from mismeasure.arrays import Array
from mismeasure.bounding.banding.comparisons import TRUE_SIGNS
from mismeasure.notation.terms import Apply, Constant, Read, Term, apply, reads
from mismeasure.operators import operate

Box = tuple[Array, Array]
ROUNDING = 1e-13


def enclosure(term: Term, boxes: Mapping[Read, Box]) -> Box:
    """Where the term may have no value, the limits are infinite."""
    if isinstance(term, Constant):
        return np.array(term.value), np.array(term.value)
    if isinstance(term, Read):
        return boxes[term]
    assert isinstance(term, Apply)
    with np.errstate(all="ignore"):
        low, high = _operated(term.operator, *(enclosure(arg, boxes) for arg in term.args))
    unknown = np.isnan(low) | np.isnan(high)
    return np.where(unknown, -np.inf, low), np.where(unknown, np.inf, high)


def truth(operator: str, signs: Mapping[int, Array]) -> Box:
    """Whether a comparison must hold, and whether it can, given the signs that its difference can have."""
    true, false = ([can for sign, can in signs.items() if (sign in TRUE_SIGNS[operator]) == side] for side in (1, 0))
    return 1.0 - reduce(np.logical_or, false), 1.0 * reduce(np.logical_or, true)


def _operated(operator: str, a: Box, b: Box | None = None) -> Box:
    if b is None:
        ends = [operate(np, operator, end) for end in a]
        low = np.minimum(*ends)
        return np.where((a[0] < 0) & (a[1] > 0), 0.0, low) if operator == "abs" else low, np.maximum(*ends)
    if operator in TRUE_SIGNS:
        low, high = _difference(a[0], b[1]), _difference(a[1], b[0])
        return truth(operator, {-1: low < 0, 0: (low <= 0) & (high >= 0), 1: high > 0})
    corners = [operate(np, operator, x, y) for x in a for y in b]
    low, high = reduce(np.minimum, corners), reduce(np.maximum, corners)
    if operator == "/":
        return np.where((b[0] <= 0) & (b[1] >= 0), np.nan, low), high
    if operator == "**":
        crosses, whole = (a[0] < 0) & (a[1] > 0), (b[0] == b[1]) & (b[0] == np.round(b[0]))
        undefined = ((a[0] < 0) & ~whole) | ((a[0] <= 0) & (a[1] >= 0) & (b[0] < 0))
        return np.where(undefined, np.nan, np.where(crosses, np.minimum(low, 0.0), low)), high
    return low, high


def _difference(a: Array, b: Array) -> Array:
    gap = a - b
    return np.where(np.isfinite(gap) & (np.abs(gap) <= ROUNDING * (np.abs(a) + np.abs(b))), 0.0, gap)


def derivative(term: Term, by: Read) -> Term | None:
    """None for a term that jumps."""
    if by not in reads(term) or not isinstance(term, Apply):
        return Constant(float(term == by))
    u, v, one = term.args[0], term.args[-1], Constant(1.0)
    partials: dict[str, tuple[Term, ...]] = {
        "+": (one, one),
        "-": (one, Constant(-1.0)),
        "*": (v, u),
        "/": (apply("/", one, v), apply("/", apply("*", Constant(-1.0), term), v)),
        "**": (apply("*", v, apply("**", u, apply("-", v, one))), apply("*", term, apply("log", u))),
        "abs": (apply("rank", u, Constant(0.0)),),
        "log": (apply("/", one, u),),
        "exp": (term,),
        "sqrt": (apply("/", Constant(0.5), term),),
        "expit": (apply("*", term, apply("-", one, term)),),
    }
    if term.operator not in partials:
        return None
    total: Term = Constant(0.0)
    for arg, partial in zip(term.args, partials[term.operator], strict=True):
        if by in reads(arg):
            if (inner := derivative(arg, by)) is None:
                return None
            total = apply("+", total, apply("*", partial, inner))
    return total
