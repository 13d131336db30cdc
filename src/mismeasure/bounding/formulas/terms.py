"""A formula is exact: a fraction for each cell given its arm, for each constant, and for the number 1."""

from fractions import Fraction

from mismeasure.bounding.formulas.system import System

Exact = Fraction | int
Formula = tuple[Exact, ...]


def quotient(above: Exact, below: Exact) -> Exact:
    """A whole number where it is one, since arithmetic in those is many times faster."""
    return Fraction(above, below) if above % below else above // below


def simplest(system: System, formula: Formula) -> Formula:
    """An arm's cells sum to 1, so its commonest coefficient can be moved to the number at the end."""
    found, size = list(formula), len(system.outcomes)
    for first in range(0, system.size, size):
        own = found[first : first + size]
        if shift := max(own, key=lambda value: (own.count(value), -value)):
            found[first : first + size], found[-1] = [value - shift for value in own], found[-1] + shift
    return tuple(found)


def by_length(formula: Formula) -> tuple[int, list[bool], Formula]:
    return sum(map(bool, formula[:-1])), [not entry for entry in formula], formula
