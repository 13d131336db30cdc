"""Each kind of unit is a ray: its cells, its part in each assumption, and its value. The data are in the cone that the
rays span, so a facet that slopes in the value is a term of a bound, and an upright one is an inequality on the data.
"""

from dataclasses import dataclass
from math import lcm

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bounding.formulas.facets import facets, too_large
from mismeasure.bounding.formulas.region import Region
from mismeasure.bounding.formulas.system import System, as_fraction, linear_system
from mismeasure.bounding.formulas.terms import Formula, by_length, quotient, simplest
from mismeasure.bounding.posing.problem import Problem

MOST_DIMENSIONS = 64


@dataclass(frozen=True, slots=True)
class Formulas:
    """Each query's lower bound is the largest of its first list, and its upper the least of the second.

    The data keep the model if each of `inequalities` is at least zero, and each of `equalities` is zero.
    """

    system: System
    bounds: list[tuple[list[Formula], list[Formula]]]
    inequalities: list[Formula]
    equalities: list[Formula]


def formulas_of(problem: Problem) -> Formulas:
    system = linear_system(problem)
    if system.size + len(system.limits) > MOST_DIMENSIONS:
        raise too_large(f"it has more than {MOST_DIMENSIONS} cells and limits")
    first, upright, flat = _facets(system, system.values[:, 0] if problem.queries else np.zeros(len(system.cells)))
    region = Region(system, upright, flat)
    bounds: list[tuple[list[Formula], list[Formula]]] = []
    for values, offset in zip(system.values.T, system.offsets, strict=True):
        lower, upper = map(
            region.highest, (_facets(system, values)[0] if bounds else first, _facets(system, -values)[0])
        )
        shift = [quotient(as_fraction(entry), 1) for entry in offset.tolist()]
        own = (
            [simplest(system, tuple(sign * a + b for a, b in zip(term, shift, strict=True))) for term in terms]
            for sign, terms in ((1, lower), (-1, upper))
        )
        bounds.append((sorted(next(own), key=by_length), sorted(next(own), key=by_length)))
    inequalities, equalities = region.testable()
    return Formulas(system, bounds, sorted(inequalities, key=by_length), sorted(equalities, key=by_length))


def _facets(system: System, values: Floats) -> tuple[list[Formula], list[Formula], list[Formula]]:
    """The terms under the least mean of the values; the formulas that are never negative; those that are zero."""
    count, columns = len(system.limits), np.column_stack([system.cells, system.uses, values])
    units = [lcm(*(as_fraction(value).denominator for value in np.unique(column).tolist())) for column in columns.T]
    rays = np.round(columns * np.array(units, float)).astype(np.int64)
    slack = (
        np.eye(count + 1, columns.shape[1], system.size, dtype=np.int64) * np.append(-np.ones(count, int), 1)[:, None]
    )
    arms = [slice(first, first + len(system.outcomes)) for first in range(0, system.size, len(system.outcomes))]
    blocks = [slice(system.size, None), *arms]
    limits = [list(map(as_fraction, limit.tolist())) for limit in system.limits]

    def formula(facet: list[int], divisor: int) -> Formula:
        found = [quotient(entry, divisor) for entry in facet[: system.size]] + [0] * (len(system.constants) + 1)
        for entry, unit, limit in zip(facet[system.size :], units[system.size :], limits, strict=False):
            found = (
                [a + quotient(b * entry * unit, divisor) for a, b in zip(found, limit, strict=True)] if entry else found
            )
        return simplest(system, tuple(found))

    found, flat = (each.tolist() for each in facets(rays, slack, blocks))
    sloping = [formula(facet, -facet[-1] * units[-1]) for facet in found if facet[-1]]
    return sloping, [formula(facet, 1) for facet in found if not facet[-1]], [formula(each, 1) for each in flat]
