"""An error rate as the user knows it: a number, a range, or the counts of a validation study."""

import math
from dataclasses import dataclass

from mismeasure.errors import InputError

Stated = float | str | None


@dataclass(frozen=True, slots=True)
class Range:
    low: float
    high: float

    @property
    def best(self) -> float:
        return self.high

    def __str__(self) -> str:
        return f"{self.low:g}" if self.low == self.high else f"between {self.low:g} and {self.high:g}"


@dataclass(frozen=True, slots=True)
class Validated:
    right: int
    total: int

    @property
    def best(self) -> float:
        return self.right / self.total

    def __str__(self) -> str:
        return f"estimated from {self.right:,} right in {self.total:,}"


Rate = Range | Validated


def parsed_rates(stated: Stated, place: str, groups: int) -> list[Rate]:
    """One rate for each group. Groups get different ones from a list with commas.

    >>> parsed_rates("0.8..0.9, 103/122", "sensitivity", 2)
    [Range(low=0.8, high=0.9), Validated(right=103, total=122)]
    """
    parts = str(stated).split(",")
    if len(parts) not in (1, groups) or (len(parts) > 1 and parts[0].strip() == "0"):
        raise InputError(
            f"{place}: {stated!r} has a comma. Write decimals with a point; a list needs one rate for each "
            "group that has its own."
        )
    return [_rate(part.strip(), place) for part in parts] * (groups // len(parts))


def _rate(text: str, place: str) -> Rate:
    try:
        numbers = [float(part) for part in text.split("/" if "/" in text else "..")]
    except ValueError:
        numbers = []
    if not 1 + ("/" in text) <= len(numbers) <= 2 or not all(map(math.isfinite, numbers)):
        raise InputError(
            f"{place}: {text!r} is no rate. Give a number (0.94), a range (0.8..0.9) or validation counts (103/122)."
        )
    low, high = numbers[0], numbers[-1]
    if "/" in text:
        if low % 1 or high % 1 or not 0 <= low <= high or not high:
            raise InputError(
                f"{place}: {text} must be two whole numbers, the right results over all that were validated."
            )
        return Validated(int(low), int(high))
    if not 0 <= low <= high <= 1:
        raise InputError(f"{place}: {text} is not between 0 and 1, with the lower end first. Write 94% as 0.94.")
    return Range(low, high)
