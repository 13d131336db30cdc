"""The points of a sweep, and where its conclusion changes."""

from dataclasses import dataclass
from typing import Any

from mismeasure.arrays import Interval


@dataclass(frozen=True, slots=True)
class Point:
    """One setting of the constants: the engine's JSON, and the first query's range and confidence interval.

    A fit's `estimate` is the posterior median.
    """

    constants: dict[str, float]
    content: dict[str, Any]
    range: Interval | None
    interval: Interval | None = None
    estimate: float | None = None


@dataclass(frozen=True, slots=True)
class Breakdown:
    """Where the first constant brings the range, and its interval, to the threshold while `others` are held.

    `undetermined_at` is a value with an unreliable fit, if the conclusion does not change before it.
    """

    others: dict[str, float]
    range: float | None
    interval: float | None
    undetermined_at: float | None = None


@dataclass(frozen=True, repr=False)
class Swept:
    """`kind` names the range: bounds, or a posterior interval."""

    query: str
    kind: str
    threshold: float
    points: list[Point]
    breakdowns: list[Breakdown]

    @property
    def names(self) -> list[str]:
        return list(self.points[0].constants)
