"""How a linear program's end moves with the data."""

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bounding.programs.polynomial import Poly, evaluated, minus, tangent
from mismeasure.bounding.programs.program import Objective, Program


def share_slopes(program: Program, objective: Objective, point: Floats, multipliers: Floats) -> Floats:
    """The slope of the least value in each of the program's shares, in their order.

    By the envelope theorem it is that of the Lagrangian, objective - sum of multiplier * row, at the solution.
    """
    at, slopes = point.tolist(), np.zeros(len(point))

    def add(poly: Poly, weight: float) -> None:
        for monomial, coefficient in tangent(poly, at).items():
            if monomial:
                slopes[monomial[0]] += weight * coefficient

    below = evaluated(objective.denominator, at)
    add(minus(objective.numerator, objective.denominator, evaluated(objective.numerator, at) / below), 1 / below)
    for row, multiplier in zip(program.rows, multipliers.tolist(), strict=True):
        if multiplier:
            add(row.poly, -multiplier)
    return slopes[list(program.shares)]


def cell_slopes(program: Program, slopes: Floats, masses: Floats) -> Floats:
    """The same for the mass of each observed cell."""
    found = np.zeros(len(masses))
    for share, slope in zip(program.shares.values(), slopes.tolist(), strict=True):
        given = slice(None) if share.given is None else share.given
        found[share.cells] += slope / masses[given].sum()
        found[given] -= slope * share.of(masses) / masses[given].sum()
    return found
