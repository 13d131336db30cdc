"""Ridge regression on some rows, which predicts each of them, and each cluster, without its own outcome."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mismeasure.arrays import Floats, Ints
from mismeasure.data.table import Table
from mismeasure.learning.features import Features

CHUNK = 500_000


@dataclass(frozen=True, slots=True)
class Ridge:
    """`slopes` are [feature, target]. A row's `fold` picks the `shifts` that leave its cluster out, and is -1 for none.

    `sds` are those of the errors in left-out rows.
    """

    features: Features
    slopes: Floats
    shifts: Floats
    folds: Ints
    sds: Floats

    def leaving_nothing_out(self) -> Ridge:
        return replace(self, folds=np.full(len(self.folds), -1))

    def predict(self, values: Mapping[str, Floats]) -> Floats:
        """As [target, row]."""
        parts = []
        for rows in np.array_split(np.arange(len(self.folds)), -(-len(self.folds) * len(self.slopes) // CHUNK)):
            matrix, seen = self.features.matrix(values, rows), self.folds[rows] >= 0
            parts.append(self.slopes.T @ matrix)
            parts[-1][:, seen] -= np.einsum("fr,rft->tr", matrix[:, seen], self.shifts[self.folds[rows[seen]]])
        return np.hstack(parts)


def fit_ridge(
    table: Table,
    features: Features,
    rows: Ints,
    targets: Floats,
    weights: Floats,
    clusters: Ints | None,
    penalties: Iterable[Sequence[float]],
) -> Ridge:
    """`targets` are [one of `rows`, target].

    Each of `penalties` has one for each kind of feature but the constant. That which predicts best is kept.
    """
    owner = np.arange(len(table)) if clusters is None else clusters
    places = np.full(owner.max() + 1, -1)
    seen = np.unique(owner[rows])
    places[seen] = np.arange(len(seen))
    folds, matrix = places[owner[rows]], features.matrix(table.values, rows).T
    # A row that stands for several units loses only one of them.
    left_out = np.sqrt(weights / table.weights[rows] if clusters is None else weights)[:, None]
    gram, fits = matrix.T * weights @ matrix, []
    for each in penalties:
        ridge = np.diag(np.array([1e-9, *each])[features.kinds])
        root = np.linalg.inv(np.linalg.cholesky(gram + ridge))
        slopes = root.T @ (root @ (matrix.T * weights @ targets))
        errors = targets - matrix @ slopes
        shifts = root.T @ _shifts(left_out * matrix @ root.T, left_out * errors, folds)
        errors = errors + np.einsum("rf,rft->rt", matrix, shifts[folds])
        fits.append(Ridge(features, slopes, shifts, places[owner], np.sqrt(weights @ errors**2 / weights.sum())))
        fits = [min(fits, key=lambda fit: float(fit.sds @ fit.sds))]
    return fits[0]


def _shifts(white: Floats, errors: Floats, folds: Ints) -> Floats:
    """(I - Z'Z)^-1 Z'e for the rows of each fold, where Z has the identity as its penalised Gram matrix."""
    order, sizes = np.argsort(folds, kind="stable"), np.bincount(folds)
    shifts, count = np.empty((len(sizes), white.shape[1], errors.shape[1])), white.shape[1]
    for size in np.unique(sizes).tolist():
        own = np.flatnonzero(sizes == size)
        rows = order[(np.cumsum(sizes) - sizes)[own, None] + np.arange(size)]
        z, e = white[rows], errors[rows]
        shifts[own] = (
            z.mT @ np.linalg.solve(np.eye(size) - z @ z.mT, e)
            if size < count
            else np.linalg.solve(np.eye(count) - z.mT @ z, z.mT @ e)
        )
    return shifts
