"""Roughly how many operations one evaluation of a likelihood takes. Budgets use this, never the clock."""

import math
from collections.abc import Sequence

from mismeasure.bayes.likelihood.joint import (
    Factor,
    JointDensity,
    Stage,
)


def estimate_work(density: JointDensity, rows: int) -> float:
    def cost(factors: Sequence[Factor], grid: float) -> float:
        total = 0.0
        for each in factors:
            pool, count = (
                each.pool,
                max(
                    (len(p.slots) for a in each.arguments.values() for p in a.pieces if p.slots is not None),
                    default=1,
                ),
            )
            count = max(count, 1 if each.outcome is None else len(each.outcome))
            pooled = pool.size + (
                pool.matrix.size / 40 if pool.matrix is not None else 0 if pool.owners is None else len(pool.owners)
            )
            total += grid * (
                count
                * (each.family.cost + 0.2 * sum(len(a.pieces) + 12 * len(a.curves) for a in each.arguments.values()))
                + 0.5 * pooled
            )
        return total

    def grid(stage: Stage | None) -> tuple[int, int]:
        return (1, 1) if stage is None else (stage.combinations, stage.log_weights.size)

    total = cost(density.direct, 1) + density.size + rows / 10
    for stage, outer in (
        (density.units, 1),
        (density.rows, math.prod(grid(density.units)) if density.into_units else 1),
    ):
        if stage:
            classes, nodes = grid(stage)
            total += cost(stage.linear, outer * classes) + cost(stage.others, outer * classes * nodes)
    return total
