"""Solve for the value of a constant at which a range first reaches a threshold."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from mismeasure.arrays import Interval

STEPS = 60
Found = Interval | Literal["unknown"] | None
"""A range; "unknown" where it could not be computed reliably; None where the model is refuted."""


@dataclass(frozen=True, slots=True)
class Undetermined:
    """The range is unknown at this value, and has not reached the threshold before it."""

    at: float


def breakdown(
    values: Sequence[float],
    ranges: Sequence[Found],
    range_at: Callable[[float], Found],
    threshold: float,
    *,
    precision: float,
) -> float | Undetermined | None:
    """The sweep brackets the point, and false position closes in.

    A refuted model reaches nothing. An unknown range may have, so only a point before it can be the first.

    >>> round(breakdown([0, 1], [(3, 5), (-1, 9)], lambda v: (3 - 4 * v, 5 + 4 * v), 0, precision=1e-7), 6)
    0.75
    """
    start = next((found for found in ranges if isinstance(found, tuple)), (threshold, threshold))
    above = start[0] > threshold or (start[1] >= threshold and threshold - start[0] < start[1] - threshold)

    def margin(found: Found) -> float | None:
        if not isinstance(found, tuple):
            return None
        return found[0] - threshold if above else threshold - found[1]

    def stops(found: Found) -> bool:
        return found == "unknown" or ((distance := margin(found)) is not None and distance <= 1e-9)

    first = next((i for i, found in enumerate(ranges) if stops(found)), None)
    if first is None:
        return None
    safe, lost, last = values[max(first - 1, 0)], values[first], ranges[first]
    before, after = margin(ranges[max(first - 1, 0)]), margin(last)
    tolerance = precision * abs(values[-1] - values[0])
    for step in range(STEPS):
        if abs(lost - safe) <= tolerance:
            break
        part = before / (before - after) if before and after and step % 3 < 2 else 0.5
        edge = min(0.5, 0.9 * tolerance / abs(lost - safe))
        trial = safe + (lost - safe) * (min(max(part, edge), 1 - edge) if 0 < part < 2 else 0.5)
        distance = margin(found := range_at(trial))
        if stops(found):
            lost, last, after = trial, found, -1e-300 if distance == 0 else distance
        else:
            safe, before = trial, distance
    return Undetermined(lost) if last == "unknown" else lost
