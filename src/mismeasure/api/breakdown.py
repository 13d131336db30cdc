"""Solve for the value of a constant at which a range first reaches a threshold."""

from collections.abc import Callable, Sequence

from mismeasure.arrays import Interval

STEPS = 60


def breakdown(
    values: Sequence[float],
    ranges: Sequence[Interval | None],
    range_at: Callable[[float], Interval | None],
    threshold: float,
    *,
    precision: float,
) -> float | None:
    """The sweep brackets the point, and false position closes in. A refuted model (None) reaches nothing.

    >>> round(breakdown([0, 1], [(3, 5), (-1, 9)], lambda v: (3 - 4 * v, 5 + 4 * v), 0, precision=1e-7), 6)
    0.75
    """
    start = next((found for found in ranges if found), None)
    if start is None:
        return None
    above = start[0] > threshold or (start[1] >= threshold and threshold - start[0] < start[1] - threshold)

    def margin(found: Interval | None) -> float | None:
        return found and (found[0] - threshold if above else threshold - found[1])

    def reached(distance: float | None) -> bool:
        return distance is not None and distance <= 1e-9

    margins = [margin(found) for found in ranges]
    first = next((i for i, distance in enumerate(margins) if reached(distance)), None)
    if not first:
        return None if first is None else values[0]
    (safe, lost), (before, after) = values[first - 1 : first + 1], margins[first - 1 : first + 1]
    tolerance = precision * abs(values[-1] - values[0])
    for step in range(STEPS):
        if abs(lost - safe) <= tolerance:
            break
        part = before / (before - after) if before and after and step % 3 < 2 else 0.5
        edge = min(0.5, 0.9 * tolerance / abs(lost - safe))
        trial = safe + (lost - safe) * (min(max(part, edge), 1 - edge) if 0 < part < 2 else 0.5)
        if reached(distance := margin(range_at(trial))):
            lost, after = trial, distance or -1e-300
        else:
            safe, before = trial, distance
    return lost
