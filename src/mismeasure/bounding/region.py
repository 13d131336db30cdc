"""The distributions near the sample, as extra variables and rows of the same program.

The distance adds up, over the observed patterns, the smaller of Pearson's term and the likelihood-ratio
term. It is convex, and is laid out in straight pieces so that a linear program stays linear.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bounding.polynomial import Poly
from mismeasure.bounding.program import DEFINITION, Draft, Program, Row
from mismeasure.bounding.sample import Sample

FINE, COARSE = 1.35, 2.0
MANY_PATTERNS = 300
FAR = 10.0
LEAST_FRACTION = 1e-3


@dataclass(frozen=True, slots=True)
class Region:
    """`program` has its shares set free, and its last row holds `distance` below a limit.

    Cell c's mass moves by `steps[c]` times the variable `first + c`.
    """

    program: Program
    distance: Poly
    sample: Sample
    first: int
    steps: Floats
    share_rows: slice
    knots: list[Floats]

    def within(self, limit: float) -> Program:
        return replace(self.program, rows=(*self.program.rows[:-1], replace(self.program.rows[-1], upper=limit)))

    def rank(self, point: Floats) -> int:
        """The number of independent constraints of the model that hold a solution where it is.

        At a vertex, each direction of the table is fixed either by a knot of the distance or by the model.
        """
        sample, cells = self.sample, len(self.steps)
        masses, moved = sample.masses.ravel(), point[self.first : self.first + cells]
        shifts = point[self.first + cells : self.first + cells + len(self.knots)]
        pinned = [
            p for p, knots, z in zip(sample.patterns, self.knots, shifts, strict=True) if np.abs(knots - z).min() < 1e-7
        ]
        free = np.flatnonzero((masses > 0) | (moved > 1e-7))
        if all(len(pattern) == 1 for pattern in sample.patterns):
            return max(len(free) - len(pinned) - 1, 0)
        fixed = np.array([np.ones(len(free)), *(np.isin(free, pattern) for pattern in pinned)])
        return len(free) - int(np.linalg.matrix_rank(fixed))

    def direction(self, multipliers: Floats) -> Floats:
        """How a solution's value changes with each cell's mass."""
        slope = np.zeros(len(self.steps))
        for row, multiplier in zip(self.program.rows[self.share_rows], multipliers[self.share_rows], strict=True):
            for (variable,), coefficient in row.poly.items() if multiplier else ():
                if variable >= self.first:
                    slope[variable - self.first] += multiplier * coefficient
        return slope / self.steps

    def fixed_at(self, point: Floats, program: Program) -> Program:
        """The original program with its shares where a solution has them."""
        lower, upper, shares = program.lower.copy(), program.upper.copy(), list(program.shares)
        lower[shares] = upper[shares] = np.where(point[shares] < 1e-12, 0.0, point[shares])
        return replace(program, lower=lower, upper=upper)


def region(program: Program, sample: Sample, units: float) -> Region:
    """The program, for a sample that carries the information of `units` independent units."""
    draft, masses = Draft(program), sample.masses.ravel()
    steps = np.sqrt(np.maximum(masses * units, 1.0)) / units
    first = len(draft.lower)
    for mass, step, full in zip(masses.tolist(), steps.tolist(), sample.full_cells().tolist(), strict=True):
        draft.variables(1, -mass / step, (1 - mass) / step if full or mass else 0.0)
    first_shift = draft.variables(len(sample.patterns), -math.inf, math.inf)
    moves = steps.tolist()

    start = len(draft.rows)
    for variable, share in program.shares.items():
        value, total = share.of(masses), 1.0 if share.given is None else float(masses[share.given].sum())
        poly: Poly = {
            (first + c,): value * moves[c] / total for c in ([] if share.given is None else share.given.tolist())
        }
        for c in share.cells.tolist():
            poly[first + c,] = poly.get((first + c,), 0.0) - moves[c] / total
        draft.lower[variable], draft.upper[variable] = 0.0, 1.0
        draft.rows.append(Row({**poly, (variable,): 1.0}, value, value, DEFINITION))
    share_rows = slice(start, len(draft.rows))
    draft.rows.append(
        Row({(first + c,): step * math.sqrt(units) for c, step in enumerate(moves)}, 0.0, 0.0, DEFINITION)
    )

    distance: Poly = {}
    knots, unclaimed = [], np.ones(len(masses))
    grid, correction = _grid(len(sample.patterns), units)
    for i, (cells, weight) in enumerate(zip(sample.patterns, sample.pattern_shares.tolist(), strict=True)):
        count, mass, shift = weight * units, float(masses[cells].sum()), (first_shift + i,)
        unclaimed[cells] -= weight / mass
        ends, costs = _pieces(count, units, grid)
        knots.append(ends)
        draft.lower[shift[0]], draft.upper[shift[0]] = float(ends[0]), float(ends[-1])
        moved: Poly = {(first + c,): moves[c] * math.sqrt(count) / mass for c in cells.tolist()}
        draft.rows.append(Row({**moved, shift: -1.0}, 0.0, 0.0, DEFINITION))
        pieces: Poly = {shift: -1.0}
        widths = np.diff(ends)
        for width, slope in zip(widths.tolist(), (correction * np.diff(costs) / widths).tolist(), strict=True):
            piece = (draft.variables(1, 0.0, width),)
            pieces[piece], distance[piece] = math.copysign(1.0, slope), abs(slope)
        draft.rows.append(Row(pieces, 0.0, 0.0, DEFINITION))
    for c in np.flatnonzero(masses == 0).tolist():
        distance[first + c,] = max(float(unclaimed[c]), 1e-6)
    draft.rows.append(Row(distance, -math.inf, math.inf, DEFINITION))
    return Region(
        draft.finished(program.networks, program.objectives),
        distance,
        sample,
        first,
        steps,
        share_rows,
        knots,
    )


def _grid(patterns: int, units: float) -> tuple[Floats, float]:
    """Knots in standard errors, and the factor that brings the chords back down to the curve."""
    ratio = FINE if patterns <= MANY_PATTERNS else COARSE
    near = 0.25 / math.sqrt(patterns) * ratio ** np.arange(math.log(4 * FAR * math.sqrt(patterns), ratio) + 1)
    far = near[-1] * 4.0 ** np.arange(1, max(math.log(min(units, 1e6) / FAR, 4), 0) + 2)
    return np.append(near, far), 4 * ratio / (1 + ratio) ** 2


def _pieces(count: float, units: float, grid: Floats) -> tuple[Floats, Floats]:
    """Knots, as (expected - count) / sqrt(count), and the distance at each."""
    root = math.sqrt(count)
    logs = grid / root
    logs = np.append(logs[logs < -math.log(2 * LEAST_FRACTION)], -math.log(LEAST_FRACTION))[::-1]
    rises = grid[: np.searchsorted(grid, units / root) + 1]
    ends = np.concatenate([root * np.expm1(-logs), [0.0], rises])
    return ends, np.concatenate([2 * count * (logs + np.expm1(-logs)), [0.0], rises**2 / (1 + rises / root)])
