"""Solve an estimating equation by Newton's method."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.debiasing.scores import Rows, Scores

STEPS, HALVINGS, TOLERANCE = 100, 40, 1e-8
LEAST_INFORMATION = 1e-4
"""For all the validated units together. With less, some combination of the slopes is running off to infinity."""


@dataclass(frozen=True, slots=True)
class Root:
    slopes: Floats
    scores: list[Scores]
    inverse: Floats
    """That of the information."""


@np.errstate(all="ignore")
def solve(parts: Sequence[tuple[Rows, Floats]], start: Floats, scale: float, unit: float) -> Root | None:
    """Where the weighted scores of all the parts sum to zero; None if that is nowhere.

    `scale` is that of the slopes, and `unit` the weight of a typical validated unit.
    """

    def at(slopes: Floats) -> tuple[list[Scores], Floats]:
        scores = [rows.scores(slopes) for rows, _ in parts]
        return scores, np.sum([each.total(weights) for each, (_, weights) in zip(scores, parts, strict=True)], axis=0)

    slopes, (scores, total) = start, at(start)
    for _ in range(STEPS):
        information = np.sum([each.information(w) for each, (_, w) in zip(scores, parts, strict=True)], axis=0)
        if not np.isfinite(information).all() or np.linalg.eigvalsh(information)[0] < LEAST_INFORMATION * unit:
            return None
        inverse = np.linalg.inv(information)
        step = inverse @ total
        if np.linalg.norm(step) < TOLERANCE * scale:
            return Root(slopes, scores, inverse)
        gap = step @ total
        for _ in range(HALVINGS):
            scores, total = at(slopes + step)
            if total @ inverse @ total < gap:
                break
            step = step / 2
        slopes = slopes + step
    return None
