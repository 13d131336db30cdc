"""A polynomial program over cell probabilities: what the compiler makes and both solvers take."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from mismeasure.arrays import Floats, Ints
from mismeasure.bounding.programs import polynomial
from mismeasure.bounding.programs.network import Network
from mismeasure.bounding.programs.polynomial import ONE, Poly, degree, evaluated

DATA = -1
DEFINITION = -2
IMPOSSIBLE = 1e-9
SEEN, WIDEST = 1e3, 1e7
"""In a row's unit, the smallest coefficient should be at least 1 / SEEN, and the largest is at most WIDEST."""


@dataclass(frozen=True, slots=True)
class Row:
    """lower <= poly <= upper, unless a guard (the probability of a condition) is zero.

    `source` is an assumption's position, DATA or DEFINITION.
    """

    poly: Poly
    lower: float
    upper: float
    source: int
    guards: tuple[Poly, ...] = ()

    def mapped(self, change: Callable[[Poly], Poly]) -> Row:
        return Row(change(self.poly), self.lower, self.upper, self.source, tuple(map(change, self.guards)))

    @property
    def unit(self) -> float:
        """What a solver's tolerance is a share of: the largest coefficient, unless that would hide the others.

        An assumption whose large terms are zero is decided by its small terms and its limit.
        """
        sizes = [abs(c) for monomial, c in self.poly.items() if monomial and c] or [1.0]
        if self.source < 0:
            return max(sizes)
        sides = (abs(side - self.poly.get((), 0.0)) for side in (self.lower, self.upper) if np.isfinite(side))
        return min(max(SEEN * min(sizes), min(sides, default=0.0), max(sizes) / WIDEST), max(sizes))

    def binds(self, point: Sequence[float], impossible: float) -> bool:
        return all(evaluated(guard, point) > impossible for guard in self.guards)


@dataclass(frozen=True, slots=True)
class Objective:
    """A ratio of polynomials, the range that it cannot leave, and the rows that define its own variables.

    It is undefined where the denominator or a guard is zero.
    """

    numerator: Poly
    denominator: Poly = field(default_factory=lambda: ONE)
    low: float = -np.inf
    high: float = np.inf
    guards: tuple[Poly, ...] = ()
    rows: tuple[Row, ...] = ()

    @property
    def linear(self) -> bool:
        simple = max(degree(self.numerator), degree(self.denominator)) <= 1
        return simple and not self.rows and not any(map(degree, self.guards))

    def mapped(self, change: Callable[[Poly], Poly]) -> Objective:
        rows = tuple(row.mapped(change) for row in self.rows)
        return Objective(
            change(self.numerator),
            change(self.denominator),
            self.low,
            self.high,
            tuple(map(change, self.guards)),
            rows,
        )

    def negated(self) -> Objective:
        return replace(self, numerator={m: -c for m, c in self.numerator.items()}, low=-self.high, high=-self.low)


@dataclass(frozen=True, slots=True)
class Share:
    """A proportion in the data: the mass of `cells` among `given`, or among all cells.

    An arm's or a stratum's `weighs` others.
    """

    cells: Ints
    given: Ints | None
    weighs: bool = False

    def of(self, masses: Floats) -> float:
        return float(masses[self.cells].sum() / (1.0 if self.given is None else masses[self.given].sum()))


@dataclass(frozen=True, slots=True)
class Program:
    """Variables with bounds, rows, and networks whose flows give the cell variables.

    The variables in `shares` are read off the data, so their two bounds are equal until sampling error is let in.
    """

    lower: Floats
    upper: Floats
    rows: tuple[Row, ...]
    networks: tuple[Network, ...]
    shares: dict[int, Share]
    objectives: tuple[Objective, ...]

    @property
    def linear(self) -> bool:
        return all(degree(row.poly) <= 1 and not row.guards for row in self.rows)

    @property
    def arcs(self) -> int:
        return sum(network.arcs for network in self.networks)

    def mapped(self, change: Callable[[Poly], Poly]) -> Program:
        rows = tuple(row.mapped(change) for row in self.rows)
        return replace(self, rows=rows, objectives=tuple(objective.mapped(change) for objective in self.objectives))

    def folded(self) -> Program:
        """The same program with numbers in place of the variables that cannot move."""
        fixed = np.flatnonzero(self.lower == self.upper)
        values = dict(zip(fixed.tolist(), self.lower[fixed].tolist(), strict=True))
        program = self.mapped(lambda poly: polynomial.substituted(poly, values))
        rows = tuple(
            replace(row, guards=tuple(filter(degree, row.guards))) if row.guards else row
            for row in program.rows
            if all(row.guards)
        )
        return replace(program, rows=rows)

    def tangent(self, point: Floats) -> Program:
        """The linear program that agrees with this one to first order about a point."""
        at = point.tolist()

        def unguarded(row: Row) -> Row:
            if not row.guards:
                return row
            return replace(row, guards=()) if row.binds(at, IMPOSSIBLE) else Row({}, 0.0, 0.0, row.source)

        rows = [*self.rows, *(row for objective in self.objectives for row in objective.rows)]
        return replace(
            self,
            rows=tuple(map(unguarded, rows)),
            objectives=tuple(replace(objective, guards=(), rows=()) for objective in self.objectives),
        ).mapped(lambda poly: polynomial.tangent(poly, at))

    def violation(self, point: Floats, impossible: float = IMPOSSIBLE) -> float:
        """How far the point is from keeping every row."""
        at = point.tolist()
        values = ((row, evaluated(row.poly, at)) for row in self.rows if row.binds(at, impossible))
        misses = ((row, max(row.lower - value, value - row.upper, 0.0)) for row, value in values)
        return max((miss / (min(row.unit, 1.0) if row.source >= 0 else 1.0) for row, miss in misses), default=0.0)


class Draft:
    """A program under construction."""

    def __init__(self, start: Program | None = None) -> None:
        self.lower: list[float] = start.lower.tolist() if start else []
        self.upper: list[float] = start.upper.tolist() if start else []
        self.rows: list[Row] = list(start.rows) if start else []
        self.shares: dict[int, Share] = dict(start.shares) if start else {}

    def variables(self, count: int, lower: float = 0.0, upper: float = 1.0) -> int:
        """Add variables, and return the first."""
        self.lower += [lower] * count
        self.upper += [upper] * count
        return len(self.lower) - count

    def share(self, share: Share, value: float) -> int:
        variable = self.variables(1, value, value)
        self.shares[variable] = share
        return variable

    def is_known(self, poly: Poly) -> bool:
        return all(variable in self.shares for monomial in poly for variable in monomial)

    def is_linear(self, poly: Poly) -> bool:
        return all(sum(variable not in self.shares for variable in monomial) <= 1 for monomial in poly)

    def finished(self, networks: Sequence[Network], objectives: Sequence[Objective]) -> Program:
        bounds = np.array(self.lower), np.array(self.upper)
        return Program(*bounds, tuple(self.rows), tuple(networks), dict(self.shares), tuple(objectives))
