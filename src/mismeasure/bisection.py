"""Bisection of one bracket, or of an array of them."""

from collections.abc import Callable
from typing import Any


def bisect(holds: Callable[[Any], Any], inside: Any, outside: Any, steps: int) -> tuple[Any, Any]:
    """Halve the gap between a point where a condition holds and one where it does not.

    >>> bisect(lambda x: x * x < 2, 0.0, 2.0, 3)
    (1.25, 1.5)
    """
    for _ in range(steps):
        middle = (inside + outside) / 2
        is_inside = holds(middle)
        inside, outside = is_inside * middle + (1 - is_inside) * inside, is_inside * outside + (1 - is_inside) * middle
    return inside, outside
