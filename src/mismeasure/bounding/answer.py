"""What `bounds` finds."""

import math
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Literal

from mismeasure.arrays import Floats, Interval
from mismeasure.bounding.solving.search import attains

Status = Literal["compatible", "borderline", "refuted", "undecided", "undefined"]


@dataclass(frozen=True, slots=True)
class Table:
    """The joint distribution of two variables in a witness."""

    rows: str
    columns: str
    row_levels: tuple[str, ...]
    column_levels: tuple[str, ...]
    shares: Floats


@dataclass(frozen=True, slots=True)
class Bound:
    """One end. `prices` is how fast the end moves as each assumption's limit is loosened, where duals say so.

    It is sharp if `attained` is within the solvers' precision of it or, for continuous variables, within `tolerance`.
    """

    value: float
    attained: float | None
    witness: tuple[Table, ...] = ()
    prices: dict[str, float] | None = None
    cut_short: bool = False
    tolerance: float = 0.0

    @property
    def gap(self) -> float:
        if self.attained is None:
            return math.inf
        return 0.0 if self.attained == self.value else abs(self.attained - self.value)

    @property
    def sharp(self) -> bool:
        return self.gap <= self.tolerance if self.tolerance else attains(self.attained, self.value)


@dataclass(frozen=True, slots=True)
class Confidence:
    level: float
    lower: float
    upper: float
    method: str


@dataclass(frozen=True, slots=True)
class QueryAnswer:
    """`without` holds the bounds when each assumption in turn is left out.

    `interval_trouble` says why the confidence interval may be wider than its method would make it. The ends are
    `estimated` where they rest on covariates.
    """

    query: str
    lower: Bound
    upper: Bound
    intervals: list[Interval]
    resolution: float = 0.0
    confidence: Confidence | None = None
    without: dict[str, Interval] | None = None
    interval_trouble: str | None = None
    estimated: bool = False

    @property
    def sharp(self) -> bool:
        return self.lower.sharp and self.upper.sharp

    def between(self, lower: Bound, upper: Bound) -> QueryAnswer:
        """With other ends. Any holes stay."""
        holes = [(a, b) for (_, a), (b, _) in pairwise(self.intervals) if lower.value <= a and b <= upper.value]
        edges = [lower.value, *(edge for hole in holes for edge in hole), upper.value]
        return replace(self, lower=lower, upper=upper, intervals=list(zip(edges[::2], edges[1::2], strict=True)))


@dataclass(frozen=True, slots=True)
class FitTest:
    """How far the sample is from the nearest distribution that keeps the assumptions."""

    statistic: float
    df: int
    p_value: float


@dataclass(frozen=True, slots=True)
class Answer:
    """`reconciled` gives each constant the nearest value at which the data are no longer refuted."""

    status: Status
    queries: list[QueryAnswer]
    linear: bool = True
    test: FitTest | None = None
    conflict: list[str] | None = None
    reconciled: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    interrupted: bool = False
