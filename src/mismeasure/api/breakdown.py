"""Solve for the value of a constant at which a range meets a threshold, or parts from it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from mismeasure.arrays import Interval

STEPS = 80
TOUCHING = 1e-9
Found = Interval | Literal["unknown"] | None
"""A range; "unknown" where it could not be computed reliably; None where the model is refuted."""


@dataclass(frozen=True, slots=True)
class Undetermined:
    """The range is unknown at this value, and the conclusion has not changed before it."""

    at: float


def breakdown(
    values: Sequence[float],
    ranges: Sequence[Found],
    range_at: Callable[[float], Found],
    threshold: float,
    *,
    precision: float,
) -> float | Undetermined | None:
    """The first value at which the conclusion changes. The sweep brackets it, and false position closes in.

    The range may come to the threshold or leave it, and the value returned is on the side where it holds it. A refuted
    model reaches nothing. An unknown range may be on either side, so only a point before it can be the first.

    >>> range_at = lambda v: (3 - 4 * v, 5 + 4 * v)
    >>> [round(breakdown(ends, list(map(range_at, ends)), range_at, 0, precision=1e-7), 6) for ends in ([0, 1], [1, 0])]
    [0.75, 0.75]
    """

    def side(found: Found) -> float | None:
        """1 above the threshold, -1 below it, 0 for a range that holds it, and None for none."""
        if not isinstance(found, tuple):
            return None
        return float(found[0] - threshold > TOUCHING) - float(threshold - found[1] > TOUCHING)

    leaving = side(ranges[0]) == 0
    sign = next(filter(None, map(side, ranges)), None)

    def margin(found: Found) -> float | None:
        if not isinstance(found, tuple):
            return None
        return threshold - found[1] if sign == -1 else found[0] - threshold

    def reached(found: Found) -> bool:
        return isinstance(found, tuple) and side(found) in (0, -(sign or 0))

    def changed(found: Found) -> bool:
        return found == "unknown" or reached(found) != leaving

    first = next((i for i, found in enumerate(ranges) if changed(found)), None)
    if first is None:
        return None
    kept, lost, last = values[max(first - 1, 0)], values[first], ranges[first]
    before, after = margin(ranges[max(first - 1, 0)]), margin(last)
    tolerance = precision * abs(values[-1] - values[0])
    for step in range(STEPS):
        if abs(lost - kept) <= tolerance:
            break
        part = 0.5 if before is None or after is None or before == after or step % 3 == 2 else before / (before - after)
        edge = min(0.5, 0.9 * tolerance / abs(lost - kept))
        trial = kept + (lost - kept) * (min(max(part, edge), 1 - edge) if -1 < part < 2 else 0.5)
        if changed(found := range_at(trial)):
            lost, last, after = trial, found, margin(found)
        else:
            kept, before = trial, margin(found)
    return Undetermined(lost) if last == "unknown" else kept if leaving else lost
