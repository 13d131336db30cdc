"""Where to start the search for further modes.

The starts have a seed of their own, so the user's finds the same modes.
"""

import numpy as np

from mismeasure.arrays import Floats, Ints
from mismeasure.bayes.design.binding import bind_arguments
from mismeasure.bayes.design.nodes import Node
from mismeasure.bayes.design.plug_ins import plug_in_table
from mismeasure.bayes.likelihood.likelihood import Likelihood
from mismeasure.bayes.likelihood.posterior import LogPosterior
from mismeasure.bayes.maths.backend import NUMPY, Random
from mismeasure.data.table import Table

FEW, MANY, CHEAP_WORK = 2, 8, 60_000
"""Mixtures get many random starts where a gradient takes less work than this."""
SUBSETS, MOST_ROWS, CONCENTRATIONS, KEPT = 400, 1_000, 3, 4


def random_starts(size: int, count: int = FEW) -> Floats:
    return np.random.default_rng(0).normal(0, 0.8, (count, size)) * np.where(np.arange(count) < FEW, 1, 2)[:, None]


def choose_starts(posterior: LogPosterior) -> Floats:
    likelihood, evidence = posterior.likelihood, posterior.likelihood.evidence
    mixture = any(node.family.discrete for node in evidence.hidden)
    starts = [random_starts(posterior.size, MANY if mixture and posterior.work * posterior.size < CHEAP_WORK else FEW)]
    for node in (node for node in evidence.live if node.family.heavy_tailed and not evidence.is_hidden(node.name)):
        starts += [_with_best_spread(posterior, start)[None] for start in _trimmed_fits(likelihood, node)]
    return np.concatenate(starts)


def _trimmed_fits(likelihood: Likelihood, node: Node) -> list[Floats]:
    """Least trimmed squares from exact fits to a few rows (Rousseeuw and Van Driessen, 2006).

    Outliers with leverage hold a mode of their own, and a fit to rows without them starts in the other.
    """
    random, table = np.random.default_rng(0), likelihood.table
    rows = np.flatnonzero(~np.isnan(table.values[node.name]))
    rows = rows if len(rows) <= MOST_ROWS else random.choice(rows, MOST_ROWS, replace=False)
    origin, columns = _design_matrix(likelihood, node, rows)
    places = np.flatnonzero(np.abs(columns).max(axis=0, initial=0.0) > 0)
    if not 0 < len(places) < len(rows) / 2:
        return []
    x, y = columns[:, places], table.values[node.name][rows] - origin
    chosen = _subsets(random, len(rows), len(places))
    for step in range(CONCENTRATIONS + 1):
        some = x[chosen].transpose(0, 2, 1)
        slopes = np.linalg.solve(some @ x[chosen] + 1e-9 * np.diag((x * x).mean(axis=0)), some @ y[chosen][..., None])[
            ..., 0
        ]
        squares = (y - slopes @ x.T) ** 2
        chosen = np.argpartition(squares, half := (len(rows) + len(places)) // 2, axis=1)[:, :half]
        best = np.argsort(np.take_along_axis(squares, chosen, axis=1).sum(axis=1))[
            : SUBSETS // 10 if step else SUBSETS // 4
        ]
        chosen, slopes, squares = chosen[best], slopes[best], squares[best]
    starts: list[Floats] = []
    for own, residuals in zip(slopes, squares, strict=True):
        if all(np.mean((x @ (own - other[places])) ** 2) > 4 * np.median(residuals) for other in starts):
            starts.append(np.bincount(places, own, likelihood.density.size).astype(float))
    return starts[:KEPT]


def _subsets(random: Random, rows: int, size: int) -> Ints:
    return random.integers(rows, size=(SUBSETS, size + 1))


def _design_matrix(likelihood: Likelihood, node: Node, rows: Ints) -> tuple[Floats, Floats]:
    """The predictor at the free vector zero, and its change with each free value, at the plug-in values."""
    table, size = likelihood.table, likelihood.density.size
    seen = {name: values for name, values in table.values.items() if not np.isnan(values).all()}
    plug_ins = plug_in_table(likelihood.design.spec, Table(table.origin, seen, table.scales, table.rows, table.weights))
    theta = likelihood.density.transform.forward(NUMPY, np.eye(size + 1, size, -1))[0]
    eta = bind_arguments(node.arguments, plug_ins, rows, (), node.column)["eta"].value(NUMPY, theta, {}) + np.zeros(
        (size + 1, len(rows))
    )
    return eta[0], (eta[1:] - eta[0]).T


def _with_best_spread(posterior: LogPosterior, start: Floats) -> Floats:
    """The start with the best of some moves of one other value, such as the log of the sd, which outliers inflated."""
    others = np.flatnonzero(start == 0)
    moves = np.multiply.outer([-0.7, -1.5, -3.0, -5.0], np.eye(len(start))[others]).reshape(-1, len(start))
    trials = np.vstack([start, start + moves])
    return np.asarray(trials[np.argmax(posterior.values(trials))])
