"""Adaptive quadrature: few nodes, placed for each owner where its latent lies, in place of a fine grid for all."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bayes.likelihood.likelihood import Likelihood
from mismeasure.bayes.maths.backend import NUMPY
from mismeasure.bayes.maths.quadrature import ORDERS, line_rule

WIDENING = 1.15


def adaptive_rules(likelihood: Likelihood, points: Floats) -> Iterator[Likelihood]:
    """Rules with at most a third of the nodes, the smallest first, fitted to some likely free vectors.

    With z = m + s u, the mean of f(z) over a standard normal is that of f(z) s exp((u**2 - z**2) / 2) over u. The
    means m and sds s are those of each owner's score given its data. There are none unless one score has a grid.
    """
    density = likelihood.density
    if len(density.stages) != 1 or len((stage := density.stages[0]).scores) != 1 or density.sampled:
        return
    orders = [order for order in ORDERS[1:] if order <= stage.log_weights.size / 3]
    if not orders or any(each.pool.pattern is not None or each.pool.matrix is not None for each in stage.others):
        return
    ((name, scores),), moments = stage.scores.items(), []
    for point in points:
        joint = stage.joint(NUMPY, *density.unpack(NUMPY, point[None])[:2])[0]
        weights = np.exp(joint - stage.marginal(NUMPY, joint))
        moments.append([(weights * scores**power).reshape(-1, weights.shape[-1]).sum(axis=0) for power in (1, 2)])
    mean, square = np.mean(moments, axis=0)
    sd = WIDENING * np.sqrt(np.maximum(square - mean**2, 1e-4))
    for order in orders:
        nodes, log_weights = (each.reshape(-1, *scores.shape[1:]) for each in line_rule(order))
        moved = mean + sd * nodes
        own = stage._replace(scores={name: moved}, log_weights=log_weights + np.log(sd) + (nodes**2 - moved**2) / 2)
        placed = density._replace(rows=own) if stage is density.rows else density._replace(units=own)
        yield replace(likelihood, density=placed, work=likelihood.work * order / stage.log_weights.size)
