"""A survey's design: weights, strata, and clusters that are numbered within the strata."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from mismeasure.arrays import Bools, Floats, Ints
from mismeasure.errors import InputError


@dataclass(frozen=True, slots=True)
class SurveyDesign:
    """Each row's weight, stratum and cluster. With no `clusters`, each unit is one.

    `sizes` counts the clusters of each stratum in the whole sample. It outlasts the dropping of rows, so that a part
    of the sample is analysed as a domain of the whole.
    """

    weights: Floats
    strata: Ints
    clusters: Ints | None
    sizes: Floats

    @staticmethod
    def of(
        weights: Floats, strata: Ints | None, clusters: Ints | None, counts: Floats, place: Callable[[int], str]
    ) -> SurveyDesign:
        """From the codes as the file has them. `place` says where a row's stratum is written."""
        if strata is None:
            strata, stratified = np.zeros(len(weights), int), False
        else:
            strata, stratified = np.unique(strata, return_inverse=True)[1], True
        sizes: Floats | Ints
        if clusters is None:
            sizes = np.bincount(strata, counts)
        else:
            nested = strata * (clusters.max() + 1) + clusters
            _, first, clusters = np.unique(nested, return_index=True, return_inverse=True)
            sizes = np.bincount(strata[first])
        if stratified and (lone := (sizes[strata] == 1)).any():
            raise InputError(
                f"{place(int(np.argmax(lone)))}: this stratum has a single {'row' if clusters is None else 'cluster'}, "
                "so its sampling variance cannot be estimated. Merge it with a similar stratum. To study a part of "
                "the sample, keep every row and give the others a weight of 0."
            )
        return SurveyDesign(weights, strata, clusters, sizes.astype(float))

    @property
    def df(self) -> float:
        """The clusters that hold some rows, less their strata."""
        strata = np.unique(self.strata)
        clusters = self.sizes[strata].sum() if self.clusters is None else len(np.unique(self.clusters))
        return max(float(clusters - len(strata)), 1.0)

    def take(self, rows: Ints | Bools) -> SurveyDesign:
        clusters = None if self.clusters is None else self.clusters[rows]
        return replace(self, weights=self.weights[rows], strata=self.strata[rows], clusters=clusters)

    def cluster_totals(self, totals: Floats, counts: Floats) -> tuple[Floats, Ints, Floats]:
        """From the rows' totals as [quantity, row]: each cluster's, its stratum, and how many clusters are like it."""
        if self.clusters is None:
            return totals / counts, self.strata, counts
        _, first, cluster = np.unique(self.clusters, return_index=True, return_inverse=True)
        sums = np.reshape([np.bincount(cluster, each) for each in totals], (len(totals), len(first)))
        return sums.astype(float), self.strata[first], np.ones(len(first))

    def row_deviations(self, totals: Floats, counts: Floats) -> Floats:
        """Those of the rows' totals, as [quantity, row]."""
        return self.deviations(*self.cluster_totals(totals, counts))

    def deviations(self, totals: Floats, strata: Ints, copies: Floats) -> Floats:
        """Z as [quantity, ...], such that Z Z' is the covariance of the sums of the clusters' totals t:

            sum over strata h of  n_h / (n_h - 1) * sum over its clusters of (t - mean_h) (t - mean_h)'.

        A cluster that holds no row has the total zero. Clusters are taken to be drawn with replacement.
        """
        sizes = np.maximum(self.sizes, 1)
        means = np.array([np.bincount(strata, each * copies, len(sizes)) for each in totals]) / sizes
        factors, absent = sizes / np.maximum(sizes - 1, 1), (sizes - np.bincount(strata, copies, len(sizes))).clip(0)
        present = (totals - means[:, strata]) * np.sqrt(copies * factors[strata])
        return np.hstack([present, -means * np.sqrt(absent * factors)])
