"""The values that a constant or a size takes, as users write them."""

from collections.abc import Mapping, Sequence

import numpy as np

from mismeasure.errors import InputError

MAX_POINTS = 10_000


def axis_texts(vary: str | Sequence[str] | Mapping[str, Sequence[float]]) -> list[str]:
    if isinstance(vary, Mapping):
        return [f"{name}={','.join(map(str, np.ravel(values).tolist()))}" for name, values in vary.items()]
    return [vary] if isinstance(vary, str) else list(vary)


def axis(text: str, points: int, fewest: int = 2) -> tuple[str, list[float]]:
    name, _, values = text.partition("=")
    try:
        numbers = [float(part) for part in values.split(":" if ":" in values else ",")]
        if ":" in values:
            low, high, count = [*numbers, points] if len(numbers) == 2 else numbers
            numbers = [float(f"{v:.12g}") for v in np.linspace(low, high, int(min(count, MAX_POINTS + 1)))]
    except ValueError:
        numbers = []
    if (
        len(numbers) < fewest
        or not np.isfinite(numbers).all()
        or abs(np.sign(np.diff(numbers)).sum()) != len(numbers) - 1
    ):
        raise InputError(
            f"vary: {text!r} gives no rising or falling values. Write eps=0:0.5, eps=0:0.5:51 or eps=0,0.1,0.3."
        )
    return name.strip(), numbers
