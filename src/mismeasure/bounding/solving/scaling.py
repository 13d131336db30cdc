"""The likely size of each variable, so that a solver's absolute tolerances do not swallow a rare outcome."""

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bounding.programs.program import DATA, Program
from mismeasure.bounding.solving.lifting import Lifted

COMMON, SMALLEST = 1e-2, 1e-9
PASSES = 3


def grain(program: Program) -> float:
    """1, or less in step with the rarest share that the data give."""
    shares = [abs(row.poly[()]) for row in program.rows if row.source == DATA and row.poly.get(())]
    return max(min(1.0, min(shares, default=1.0) / COMMON), SMALLEST)


def sizes(program: Program, lifted: Lifted) -> Floats:
    """A cell is as small as the largest share of the data that it feeds. Sums and products follow from their parts."""
    found = np.ones(len(lifted.program.lower))
    if grain(program) == 1:
        return found
    fed: dict[int, float] = {}
    for row in (row for row in program.rows if row.source == DATA and row.poly.get(())):
        for variable in {variable for monomial in row.poly for variable in monomial}:
            fed[variable] = max(fed.get(variable, 0.0), abs(row.poly[()]) / COMMON)
    found[list(fed)] = np.clip(list(fed.values()), SMALLEST, 1.0)
    balances = [row.poly for row in lifted.program.rows if row.lower == row.upper == 0 and not row.poly.get(())]
    for _ in range(PASSES):
        for product, a, b in lifted.products:
            found[product] = min(found[product], max(found[a] * found[b], SMALLEST))
        for poly in balances:
            sides = [[(m[0], abs(c)) for m, c in poly.items() if m and sign * c > 0] for sign in (1, -1)]
            for side, other in (sides, sides[::-1]):
                if other and all(lifted.program.lower[v] >= 0 for v, _ in side):
                    for variable, weight in side:
                        total = sum(found[v] * c for v, c in other) / weight
                        found[variable] = min(found[variable], total) if total < COMMON else found[variable]
    return found.clip(SMALLEST)
