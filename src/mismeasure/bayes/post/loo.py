"""Leave-one-out scores of independent units, with their latents integrated out.

Reweighting a draw by 1 / p(unit | theta) gives the posterior without that unit. The largest weights are smoothed by a
Pareto tail, whose shape k says whether that can be trusted (Vehtari, Gelman and Gabry, 2017). Where it cannot, the
model is fitted again without the unit.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from mismeasure.arrays import Floats, Ints
from mismeasure.bayes.design.design import Design
from mismeasure.bayes.design.records import limit_columns
from mismeasure.bayes.design.units import grouping
from mismeasure.bayes.likelihood.evidence import gather_evidence
from mismeasure.bayes.likelihood.likelihood import Likelihood, bind, first_plan
from mismeasure.bayes.likelihood.posterior import CHUNK_WORK, in_chunks, threads
from mismeasure.bayes.likelihood.stages import Plan
from mismeasure.bayes.maths.backend import NUMPY
from mismeasure.bayes.maths.pareto import pareto_smoothed
from mismeasure.bayes.maths.quadrature import ORDERS
from mismeasure.data.table import Table
from mismeasure.errors import InputError, listing

WORST_K, MOST_REFITS = 0.7, 20
MOST_CELLS, CHUNK_CELLS, FEWEST_DRAWS, MOST_DRAWS = 2e7, 3e6, 200, 2_000
BLOCK_CELLS = 100_000
"""So many log likelihoods stay in the processor's cache."""
EVEN = 0.25
"""Log weights with a smaller sd than this need no smoothing."""


@dataclass(frozen=True, slots=True)
class LeftOut:
    """Each unit's score, and how many units it stands for.

    `doubtful` ones have too large a k, and were not `refitted`.
    """

    scores: Floats
    counts: Floats
    refitted: int
    doubtful: Ints


def log_likelihoods(design: Design, table: Table, plan: Plan, theta: Floats, owner: Ints) -> Floats:
    """log p(a unit's data | theta) as [draw, unit], where `owner` gives each row's unit.

    A row that is a unit by itself counts once. The quadrature is finer than the fit's, as each unit's error matters.
    """
    evidence = gather_evidence(design.nodes, table)
    own = first_plan(evidence, ORDERS[min(ORDERS.index(plan.order) + 1, len(ORDERS) - 1)], plan.window)
    likelihood = bind(design, evidence, own, merge=False)
    if likelihood.plan.sampled:
        raise InputError(
            f"{listing(sorted(likelihood.plan.sampled))} cannot be integrated out, so a unit has no likelihood of its "
            "own. Give it a normal or lognormal line."
        )
    first, units = grouping(table, likelihood.unit)[0], int(owner.max()) + 1
    counts = 1.0 if likelihood.unit or units == len(table) else table.weights
    constants = likelihood.constants()

    def totals(chunk: Floats) -> Floats:
        return np.asarray(NUMPY.add_by((likelihood.pointwise(chunk) + constants) * counts, owner[first], units))

    return in_chunks(totals, theta, max(int(CHUNK_WORK / likelihood.work), 1))


def leave_one_out(
    fitted: Likelihood, table: Table, theta: Floats, owner: Ints, node: str | None, refit: Callable[[Table], Floats]
) -> LeftOut:
    """With a `node`, the score is of that alone, given the rest of its unit.

    `refit` gives the draws from other rows.
    """
    design, units = fitted.design, int(owner.max()) + 1
    tables = [table, *([_without(table, node)] if node else [])]

    def both(draws: Floats, rows: Ints) -> tuple[Floats, Floats]:
        numbered = np.unique(owner[rows], return_inverse=True)[1]
        whole, *rest = (log_likelihoods(design, each.take(rows), fitted.plan, draws, numbered) for each in tables)
        return whole, rest[0] if rest else np.broadcast_to(0.0, whole.shape)

    theta = theta[:: max(int(len(theta) / np.clip(MOST_CELLS / units, FEWEST_DRAWS, MOST_DRAWS)), 1)].copy()
    scores, shapes, size = np.empty(units), np.zeros(units), int(CHUNK_CELLS / len(theta))
    for start in range(0, units, size):
        whole, rest = both(theta, np.flatnonzero((owner >= start) & (owner < start + size)))
        blocks = (np.array_split(each, -(-whole.size // BLOCK_CELLS), axis=1) for each in (whole, rest))
        scores[start : start + size], shapes[start : start + size] = np.hstack(list(threads().map(_scored, *blocks)))
    counts = table.weights if units == len(table) else np.ones(units)
    doubtful = np.argsort(-shapes)[: np.count_nonzero(shapes > WORST_K)]
    if len(doubtful) > MOST_REFITS:
        return LeftOut(scores, counts, 0, doubtful)
    for unit in doubtful:
        left = np.where(owner == unit, (table.weights - 1) * (units == len(table)), table.weights)
        whole, rest = both(refit(replace(table, weights=left).take(left > 0)), np.flatnonzero(owner == unit))
        scores[unit] = (_log_total(whole) - _log_total(rest))[0]
    return LeftOut(scores, counts, len(doubtful), doubtful[:0])


def _without(table: Table, node: str) -> Table:
    ends = dict(zip(limit_columns(node), (-np.inf, np.inf), strict=True))
    emptied = {
        name: np.full(len(table), value) for name, value in ({node: np.nan} | ends).items() if name in table.values
    }
    return table.with_values(emptied)


@np.errstate(all="ignore")
def _scored(whole: Floats, rest: Floats) -> Floats:
    """For log likelihoods as [draw, unit]: a row of the units' scores, and one of their k."""
    log_weights = -whole
    shapes, uneven = np.zeros(log_weights.shape[1]), log_weights.std(axis=0) > EVEN
    if uneven.any():
        log_weights[:, uneven], shapes[uneven] = pareto_smoothed(log_weights[:, uneven])
    return np.array([_log_total(log_weights + whole) - _log_total(log_weights + rest), shapes])


def _log_total(logs: Floats) -> Floats:
    return np.asarray(NUMPY.log_sum_exp(logs, 0)[0])
