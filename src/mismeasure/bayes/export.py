"""A fit as the groups of arrays that ArviZ takes."""

from dataclasses import replace

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bayes.design.units import grouping
from mismeasure.bayes.fitting import Fit
from mismeasure.bayes.post.loo import log_likelihoods
from mismeasure.bayes.post.replicates import replicate

MOST_CELLS, FEWEST_DRAWS, MOST_ROWS = 2e7, 25, 1_000_000


def arviz_groups(fit: Fit) -> dict[str, dict[str, Floats]]:
    """A counted row is repeated. With many rows, all groups keep an even share of each chain's draws."""
    design, table, (chains, length, _) = fit.model.design, fit.model.table, fit.values.shape
    posterior = {name: fit.draws(name) for name in (*fit.parameters, *design.effects)}
    if table.weights.sum() > MOST_ROWS:
        return {"posterior": posterior}
    rows = np.repeat(np.arange(len(table)), table.weights.astype(int))
    table, every = (
        replace(table.take(rows), weights=np.ones(len(rows))),
        int(chains * length * len(rows) / MOST_CELLS) + 1,
    )
    every = min(every, max(length // FEWEST_DRAWS, 1))
    theta = fit.theta.reshape(chains, length, -1)[:, ::every].reshape(-1, fit.theta.shape[1])
    random, names = np.random.default_rng(0), [name for name in design.nodes if name in table.values]
    drawn = [replicate(design, each, table, random).values for each in theta]
    groups = {
        "posterior": {name: draws[:, ::every] for name, draws in posterior.items()},
        "observed_data": {name: table.values[name] for name in names},
        "posterior_predictive": {
            name: np.reshape([each[name] for each in drawn], (chains, -1, len(rows))) for name in names
        },
    }
    if (plan := fit.posterior.estimate.likelihood.plan).sampled:
        return groups
    logs = log_likelihoods(design, table, plan, theta, grouping(table, design.main_unit)[1])
    return groups | {
        "log_likelihood": {names[0] if len(names) == 1 else "unit": logs.reshape(chains, -1, logs.shape[1])}
    }
