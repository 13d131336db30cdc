"""Polynomials in a program's variables, as maps from sorted tuples of variables to coefficients."""

import math
from collections.abc import Iterable, Mapping, Sequence

Monomial = tuple[int, ...]
Poly = dict[Monomial, float]
ONE: Poly = {(): 1.0}
CANCELLED = 1e-13


def symbol(variable: int) -> Poly:
    return {(variable,): 1.0}


def accumulate(total: Poly, poly: Poly, weight: float = 1.0) -> None:
    for monomial, coefficient in poly.items():
        _add(total, monomial, weight * coefficient)


def _add(total: Poly, monomial: Monomial, amount: float) -> None:
    """What is left when terms cancel is rounding, and would pass for a constraint once its row is scaled."""
    value = total.get(monomial, 0.0) + amount
    if abs(value) > CANCELLED * abs(amount):
        total[monomial] = value
    else:
        total.pop(monomial, None)


def combined(parts: Iterable[tuple[float, Poly]]) -> Poly:
    total: Poly = {}
    for weight, poly in parts:
        accumulate(total, poly, weight)
    return total


def minus(a: Poly, b: Poly, weight: float = 1.0) -> Poly:
    return combined([(1.0, a), (-weight, b)])


def times(a: Poly, b: Poly) -> Poly:
    if a == ONE:
        return b
    total: Poly = {}
    for left, x in a.items():
        for right, y in b.items():
            monomial = tuple(sorted(left + right))
            total[monomial] = total.get(monomial, 0.0) + x * y
    return total


def divided(a: Poly, b: Poly) -> Poly | None:
    """The exact quotient, if there is one that shares no variable with the divisor."""
    inside = {variable for monomial in b for variable in monomial}
    lead = next(iter(b))
    quotient = {
        tuple(v for v in monomial if v not in inside): coefficient / b[lead]
        for monomial, coefficient in a.items()
        if tuple(v for v in monomial if v in inside) == lead
    }
    if len(quotient) * len(b) != len(a):
        return None
    return quotient if all(abs(c) < 1e-12 for c in minus(a, times(quotient, b)).values()) else None


def evaluated(poly: Poly, point: Sequence[float]) -> float:
    return math.fsum(c * math.prod([point[v] for v in monomial]) for monomial, c in poly.items())


def substituted(poly: Poly, values: Mapping[int, float]) -> Poly:
    total: Poly = {}
    for monomial, coefficient in poly.items():
        rest: Monomial = ()
        for variable in monomial:
            if variable in values:
                coefficient *= values[variable]
            else:
                rest += (variable,)
        _add(total, rest, coefficient)
    return total


def tangent(poly: Poly, point: Sequence[float]) -> Poly:
    """The first-order expansion about a point."""
    if degree(poly) <= 1:
        return poly
    total: Poly = {(): 0.0}
    for monomial, coefficient in poly.items():
        values = [point[variable] for variable in monomial]
        total[()] += coefficient * (1 - len(values)) * math.prod(values)
        for i, variable in enumerate(monomial):
            total[variable,] = total.get((variable,), 0.0) + coefficient * math.prod(values[:i] + values[i + 1 :])
    return total


def degree(poly: Poly) -> int:
    return max(map(len, poly), default=0)
