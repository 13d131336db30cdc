"""Maximise a smooth function by L-BFGS.

It stands in for SciPy's, whose import takes 0.2 s on a whole fit of 0.4 s. It needs no test of convergence of its own:
Newton's steps finish the ascent, and every estimator corrects for a mode that is only near.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from mismeasure.arrays import Floats

Objective = Callable[[Floats], tuple[float, Floats]]
"""The value at a point, and the gradient there."""
MEMORY, TRIALS = 30, 25
FLAT, GAIN = 1e-3, 1e-3


def ascend(objective: Objective, point: Floats) -> Iterator[Floats]:
    """The start and each later point, until the gradient or the gain of a step is negligible."""
    value, gradient = objective(point)
    history: deque[tuple[Floats, Floats]] = deque(maxlen=MEMORY)
    yield point
    while np.abs(gradient).max() > FLAT:
        direction = _direction(gradient, history)
        if (step_end := _line_search(objective, point, value, float(gradient @ direction), direction)) is None:
            return
        step, fall, gain = step_end[0] - point, gradient - step_end[2], step_end[1] - value
        if step @ fall > 0:
            history.append((step, fall))
        point, value, gradient = step_end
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
    return np.asarray(direction)


def _line_search(
    objective: Objective, point: Floats, value: float, slope: float, direction: Floats
) -> tuple[Floats, float, Floats] | None:
    """A higher point along `direction`, with its value and gradient; if possible, one where the slope has eased."""
    short, length, long, best = 0.0, 1.0, np.inf, None
    for _ in range(TRIALS):
        trial = point + length * direction
        new_value, gradient = objective(trial)
        if new_value > value + 1e-4 * length * slope:
            short, best = length, (trial, new_value, gradient)
            if gradient @ direction < 0.9 * slope or long < np.inf:
                break
        else:
            long = length
        length = 4 * length if long == np.inf else short + 0.3 * (long - short)
    return best
