"""Climb a smooth function by L-BFGS. Importing SciPy's would take longer than the rest of a small fit."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from mismeasure.arrays import Floats

Slope = Callable[[Floats], tuple[float, Floats]]
"""The height at a point, and the gradient there."""
MEMORY, TRIALS = 30, 25
FLAT, GAIN = 1e-3, 1e-3


def climb(slope: Slope, point: Floats) -> Iterator[Floats]:
    """The start and each later point, until the gradient or the gain of a step is negligible."""
    height, gradient = slope(point)
    history: deque[tuple[Floats, Floats]] = deque(maxlen=MEMORY)
    yield point
    while np.abs(gradient).max() > FLAT:
        direction = _direction(gradient, history)
        if (found := _line_search(slope, point, height, float(gradient @ direction), direction)) is None:
            return
        step, fall, gain = found[0] - point, gradient - found[2], found[1] - height
        if step @ fall > 0:
            history.append((step, fall))
        point, height, gradient = found
        yield point
        if gain < GAIN:
            return


def _direction(gradient: Floats, history: Sequence[tuple[Floats, Floats]]) -> Floats:
    """The two-loop recursion (Nocedal and Wright, 2006, algorithm 7.4), over past steps and falls of the gradient."""
    if not history:
        return np.asarray(gradient / np.linalg.norm(gradient))
    direction, loads = gradient, []
    for step, fall in reversed(history):
        loads.append(step @ direction / (step @ fall))
        direction = direction - loads[-1] * fall
    step, fall = history[-1]
    direction = direction * (step @ fall) / (fall @ fall)
    for (step, fall), load in zip(history, reversed(loads), strict=True):
        direction = direction + (load - fall @ direction / (step @ fall)) * step
    return direction


def _line_search(
    slope: Slope, point: Floats, height: float, rise: float, direction: Floats
) -> tuple[Floats, float, Floats] | None:
    """A higher point along `direction`, with its height and gradient; if possible, one where the rise has eased."""
    short, length, long, best = 0.0, 1.0, np.inf, None
    for _ in range(TRIALS):
        trial = point + length * direction
        new_height, gradient = slope(trial)
        if new_height > height + 1e-4 * length * rise:
            short, best = length, (trial, new_height, gradient)
            if gradient @ direction < 0.9 * rise or long < np.inf:
                break
        else:
            long = length
        length = 4 * length if long == np.inf else short + 0.3 * (long - short)
    return best
