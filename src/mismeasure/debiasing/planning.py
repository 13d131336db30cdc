"""From a pilot: how an interval narrows with more labels, and which rows to label next."""

from dataclasses import dataclass

import numpy as np

from mismeasure.arrays import Bools, Floats
from mismeasure.bayes.maths.backend import Random
from mismeasure.bisection import bisect
from mismeasure.debiasing.analysis import Analysis
from mismeasure.debiasing.imputation import fit_validated, with_chances
from mismeasure.debiasing.intervals import estimates
from mismeasure.errors import InputError
from mismeasure.learning.features import Features
from mismeasure.tails import student_quantile

EVEN_SHARE = 0.3
"""So much of the choice is even, in case the pilot is wrong about where the errors are."""


@dataclass(frozen=True, slots=True)
class Narrowing:
    """With a share f of the `units` labelled, the variance is whole + (1 / f - 1) * missed + unseen / f**2."""

    units: float
    whole: float
    missed: float
    unseen: float
    df_of_all: float
    level: float

    def width(self, labels: float) -> float:
        share = labels / self.units
        variance = self.whole + (1 / share - 1) * self.missed + self.unseen / share**2
        return 2 * student_quantile(self.level, max(round(share * self.df_of_all), 1)) * float(np.sqrt(variance))


def narrowing(analysis: Analysis, contrast: Floats) -> tuple[Narrowing, Narrowing]:
    """With the proxies and without, as rows are drawn at random. Where there are clusters, whole ones are."""
    solved, sample = analysis.solved, analysis.sample
    table, known = sample.table, sample.validated
    found, solution = estimates(solved, contrast, "the quantity", analysis.level)[0], solved.helped or solved.alone
    direction, true = contrast @ solution.directions, np.zeros(len(table))
    true[known] = direction @ solution.true
    guessed = 0 * true if solution.guessed is None else direction @ solution.guessed
    parts, copies, weights = np.array([true, guessed]) * table.masses / table.weights, table.weights, sample.weights
    if sample.clusters is not None:
        _, first, cluster = np.unique(sample.clusters, return_index=True, return_inverse=True)
        if (mixed := weights != weights[first][cluster]).any():
            raise InputError(
                f"{table.origin}, row {table.rows[mixed.argmax()]:,}: its cluster is only partly labelled, or its rows "
                "have different chances. A plan with clusters needs a pilot of whole ones."
            )
        parts = np.array([np.bincount(cluster, each * table.weights) for each in parts])
        copies, weights = np.ones(len(first)), weights[first]
    (true, guessed), units = parts, float(table.weights.sum())
    helped, share = found.tuning * guessed, sample.labels / units
    whole = max(float(copies @ (helped**2 + weights * (true**2 - helped**2))), float(copies @ helped**2))
    with_proxies, without = (
        Narrowing(
            units, whole, float(copies * weights @ errors**2), found.unseen * share**2, found.df / share, analysis.level
        )
        for errors in (true - helped, true)
    )
    return with_proxies, without


def next_rows(analysis: Analysis, count: int, random: Random) -> tuple[Bools, Floats]:
    """`count` rows with no label yet, and every row's chance of having one afterwards.

    That chance follows the sd of the row's error (Neyman's allocation). It is one function of the proxies for all
    rows, since a prediction that left out a row's own label would give that label away.
    """
    sample = analysis.sample
    table, earlier, is_open = sample.table, sample.chances, ~sample.validated
    worth = _error_sds(analysis) * table.masses
    worth = EVEN_SHARE + (1 - EVEN_SHARE) * worth / (worth.mean() or 1.0)

    def further(factor: float) -> Floats:
        return np.asarray(((factor * worth - earlier) / (1 - earlier).clip(1e-12)).clip(0, 1))

    _, high = bisect(lambda factor: further(factor)[is_open].sum() < count, 0.0, 1 / EVEN_SHARE, 60)
    chances, order = further(high), random.permutation(np.flatnonzero(is_open))
    # Systematic sampling in a random order draws the exact number, and each row with its chance.
    passed = np.cumsum(chances[order])
    chosen = np.zeros(len(table), bool)
    chosen[order[np.searchsorted(passed, (np.arange(count) + random.random()) * passed[-1] / count)]] = True
    return chosen, np.where(chances < 1, earlier + (1 - earlier) * chances, 1.0)


def _error_sds(analysis: Analysis) -> Floats:
    sample, others = with_chances(analysis.sample, analysis.others)
    ((truth, proxies),), table = sample.proxies.items(), sample.table
    features, seen = Features.of(table, sample.validated, proxies, others), table.values[truth][sample.validated]
    ridge = fit_validated(sample, features, seen[:, None])
    if len(np.unique(seen)) <= 2:
        means = ridge.leaving_nothing_out().predict(table.values)[0]
        return np.asarray(np.sqrt(((means - seen.min()) * (seen.max() - means)).clip(0)))
    sizes = np.abs(seen - ridge.predict(table.values)[0, sample.validated])
    return np.asarray(
        fit_validated(sample, features, sizes[:, None]).leaving_nothing_out().predict(table.values)[0].clip(0)
    )
