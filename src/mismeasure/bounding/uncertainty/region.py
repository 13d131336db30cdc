"""The distributions near the sample, as extra variables and rows of the same program.

The distance adds up, over the observed patterns, the smaller of Pearson's term and the likelihood-ratio
term. It is convex, and is laid out in straight pieces so that a linear program stays linear.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bounding.posing.sample import Sample
from mismeasure.bounding.programs.polynomial import Poly
from mismeasure.bounding.programs.program import DEFINITION, Draft, Program, Row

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
        fixed = np.array([np.ones(len(free)), *(np.isin(free, pattern) for pattern in pinned)], np.float64)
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
    first, moves = len(draft.lower), steps.tolist()
    for mass, step, full in zip(masses.tolist(), moves, sample.full_cells().tolist(), strict=True):
        draft.variables(1, -mass / step, (1 - mass) / step if full or mass else 0.0)
    share_rows = _free_shares(draft, masses, first, moves)
    total: Poly = {(first + c,): step * math.sqrt(units) for c, step in enumerate(moves)}
    draft.rows.append(Row(total, 0.0, 0.0, DEFINITION))
    distance, knots = _distance(draft, sample, units, first, moves)
    draft.rows.append(Row(distance, -math.inf, math.inf, DEFINITION))
    finished = draft.finished(program.networks, program.objectives)
    return Region(finished, distance, sample, first, steps, share_rows, knots)


def _free_shares(draft: Draft, masses: Floats, first: int, moves: list[float]) -> slice:
    """Let each share follow the cells' masses, to first order, and say which rows tie them."""
    start = len(draft.rows)
    for variable, share in draft.shares.items():
        value, total = share.of(masses), 1.0 if share.given is None else float(masses[share.given].sum())
        poly: Poly = {
            (first + c,): value * moves[c] / total for c in ([] if share.given is None else share.given.tolist())
        }
        for c in share.cells.tolist():
            poly[first + c,] = poly.get((first + c,), 0.0) - moves[c] / total
        draft.lower[variable], draft.upper[variable] = 0.0, 1.0
        draft.rows.append(Row({**poly, (variable,): 1.0}, value, value, DEFINITION))
    return slice(start, len(draft.rows))


def _distance(draft: Draft, sample: Sample, units: float, first: int, moves: list[float]) -> tuple[Poly, list[Floats]]:
    """The distance from the sample, and each pattern's knots. The patterns' shifts follow the cells' variables."""
    masses = sample.masses.ravel()
    first_shift = draft.variables(len(sample.patterns), -math.inf, math.inf)
    distance: Poly = {}
    knots, unclaimed = [], np.ones(len(masses))
    grid, correction = _grid(len(sample.patterns), units)
    for i, (cells, weight) in enumerate(zip(sample.patterns, sample.pattern_shares.tolist(), strict=True)):
        count, mass, shift = weight * units, float(masses[cells].sum()), first_shift + i
        unclaimed[cells] -= weight / mass
        moved: Poly = {(first + c,): moves[c] * math.sqrt(count) / mass for c in cells.tolist()}
        draft.rows.append(Row({**moved, (shift,): -1.0}, 0.0, 0.0, DEFINITION))
        ends, costs = _pieces(count, units, grid)
        knots.append(ends)
        distance |= _piecewise(draft, shift, ends, correction * costs)
    for c in np.flatnonzero(masses == 0).tolist():
        distance[first + c,] = max(float(unclaimed[c]), 1e-6)
    return distance, knots


def _piecewise(draft: Draft, shift: int, ends: Floats, costs: Floats) -> Poly:
    """A convex cost of a variable that is zero at zero, with one new variable for each straight piece."""
    draft.lower[shift], draft.upper[shift] = float(ends[0]), float(ends[-1])
    pieces: Poly = {(shift,): -1.0}
    cost: Poly = {}
    widths = np.diff(ends)
    for width, slope in zip(widths.tolist(), (np.diff(costs) / widths).tolist(), strict=True):
        piece = (draft.variables(1, 0.0, width),)
        pieces[piece], cost[piece] = math.copysign(1.0, slope), abs(slope)
    draft.rows.append(Row(pieces, 0.0, 0.0, DEFINITION))
    return cost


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
