"""Design-based uncertainty: move the draws of a weighted posterior so that their covariance is the sandwich.

In coordinates where the posterior is standard normal, the covariance becomes J + P (Williams and Savitsky, 2021). J is
the design's covariance of the clusters' scores, and P the precision that the prior and any validation study add, so
that what only those say stays as uncertain as it was. No Cholesky factor is taken, since J is singular where the
parameters outnumber the clusters.

Where an arm or a group lies in few clusters, each of them hides its own pull on the estimate, and together they have
few degrees of freedom. Both are allowed for as by Bell and McCaffrey (2002).
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from mismeasure.arrays import Bools, Floats, Ints
from mismeasure.bayes.design.design import Design
from mismeasure.bayes.design.units import grouping
from mismeasure.bayes.estimators.interface import Estimate
from mismeasure.bayes.likelihood.batched import differences, stencil
from mismeasure.bayes.likelihood.posterior import CHUNK_WORK, in_chunks
from mismeasure.bayes.maths.backend import NUMPY, Random
from mismeasure.data.survey import SurveyDesign
from mismeasure.data.table import Table, scale_of
from mismeasure.errors import listing
from mismeasure.tails import student_quantile

STEP = 0.05
STRETCHED = 1.25
"""The widening at about six degrees of freedom."""
FEW_CLUSTERS, MOST_LEVELS = 30, 200
CONFINED, ALONE, MOST_LEVERAGE = 0.85, 0.97, 0.9
"""Shares of the information: that of a group's own clusters, one that leaves a cluster's score nothing to show, and
the most that is allowed for."""


@dataclass(frozen=True, slots=True)
class Sandwich:
    """`white` are the draws' moves from their centre, and `scores` the design's deviations as [value, ...]."""

    table: Table
    white: Floats
    scores: Floats
    prior_root: Floats
    widening: float
    stretches_tails: bool

    def noise(self, influence: Floats, random: Random) -> Floats:
        """For each draw, the sampling error of a total over the rows, given that of the parameters."""
        survey = self.table.survey
        assert survey is not None
        (own,) = survey.deviations(*survey.cluster_totals(influence[None], self.table.weights))
        predictors, own = np.vstack([self.scores.T, self.prior_root]), np.append(own, np.zeros(len(self.prior_root)))
        slopes = np.linalg.lstsq(predictors, own, rcond=1e-4)[0]
        rest = np.linalg.norm(own - predictors @ slopes) * self.widening
        return np.asarray(self.white @ slopes + rest * random.standard_normal(len(self.white)))


@np.errstate(all="ignore")
def design_based(estimate: Estimate, table: Table, level: float) -> tuple[Estimate, Sandwich | None]:
    if (survey := table.survey) is None or (mode := estimate.mode) is None:
        return estimate, None
    density, size = estimate.likelihood.density, mode.root.shape[1]
    points = mode.point + stencil(size, STEP) @ mode.root.T
    prior = _clipped(differences(density.unpack(NUMPY, points)[2], size, STEP)[1], 0.0, 1.0)
    totals = _cluster_log_likelihoods(estimate, table, survey)
    axes, strata, copies = totals(points[: 1 + 2 * size])
    up, down = np.split(axes[1:] - axes[0], 2)
    plain = (up - down) / (2 * STEP)
    groups = _small_groups(estimate.likelihood.design, table, survey)
    heavy, leverages = np.flatnonzero(np.any(groups, axis=0)), np.zeros((0, size, size))
    if len(heavy):
        pairs = [totals(chunk)[0][:, heavy] for chunk in np.array_split(points[1 + 2 * size :], size) if len(chunk)]
        leverages = differences(np.vstack([axes[:, heavy], *pairs]).T, size, STEP)[1]
        leverages = _confined(leverages, groups[:, heavy] * copies[heavy])
    df = _degrees_of_freedom(table, survey)
    sizes, directions = np.linalg.eigh(leverages)
    gains = 1 / np.sqrt(1 - sizes.clip(0, MOST_LEVERAGE))
    scores = plain.copy()
    scores[:, heavy] = np.einsum("cij,cj,ckj,kc->ic", directions, gains, directions, plain[:, heavy])
    deviations = survey.deviations(scores, strata, copies)
    unseen = np.einsum("cij,cj,ckj->ik", directions, 1.0 * (sizes > ALONE), directions)
    widening = _student(
        np.einsum("cij,cj,ckj->cik", directions, sizes.clip(0, 1), directions), copies[heavy], df, level
    )
    root = _root(widening @ (deviations @ deviations.T + unseen) @ widening + prior)
    draws = estimate.draws.reshape(-1, len(mode.point))
    white = _residuals(draws, mode.root) @ np.linalg.pinv(mode.root).T
    moved = draws + white @ (root - np.eye(size)) @ mode.root.T
    problems = _lone_clusters(estimate, mode.root, unseen) if survey.clusters is not None else ()
    estimate = replace(estimate, draws=moved.reshape(estimate.draws.shape), problems=(*estimate.problems, *problems))
    deviations, stretched = survey.deviations(plain, strata, copies), np.linalg.norm(widening, 2) > STRETCHED
    return estimate, Sandwich(table, white @ root, deviations, _root(prior), _widened(df, level), bool(stretched))


def _cluster_log_likelihoods(
    estimate: Estimate, table: Table, survey: SurveyDesign
) -> Callable[[Floats], tuple[Floats, Ints, Floats]]:
    """From free vectors to `SurveyDesign.cluster_totals` of the weighted log likelihood."""
    likelihood = estimate.likelihood
    owner, shares = grouping(likelihood.table, likelihood.unit)[1][likelihood.pattern], table.masses
    if likelihood.unit:
        shares = survey.weights / np.bincount(owner)[owner]

    def totals(points: Floats) -> tuple[Floats, Ints, Floats]:
        theta = likelihood.density.transform.forward(NUMPY, points)[0]
        units = in_chunks(likelihood.pointwise, theta, max(int(CHUNK_WORK / likelihood.work), 1))
        return survey.cluster_totals(units.take(owner, axis=1) * shares, table.weights)

    return totals


def _degrees_of_freedom(table: Table, survey: SurveyDesign) -> float:
    """Clusters less strata, or fewer if the clusters' weights are very unequal (Kish)."""
    (masses,), _, copies = survey.cluster_totals(table.masses[None], table.weights)
    return float(np.clip((copies @ masses) ** 2 / (copies @ masses**2) - 1, 1, survey.df))


def _small_groups(design: Design, table: Table, survey: SurveyDesign) -> Bools:
    """For each level of a discrete column that lies in few of the clusters, which those are."""
    copies = survey.cluster_totals(np.empty((0, len(table))), table.weights)[2]
    groups = [np.zeros(len(copies), bool)]
    for name in sorted(table.values.keys() & {name for node in design.nodes.values() for name in node.parents}):
        levels = scale_of(table.values[name]).values
        if len(levels) <= (MOST_LEVELS if name in table.scales else 2):
            held = survey.cluster_totals(1.0 * np.equal.outer(levels, table.values[name]), table.weights)[0] > 0
            groups += [each for each in held if each @ copies <= min(FEW_CLUSTERS, 2 * copies.sum() / 3)]
    return np.array(groups)


def _confined(leverages: Floats, groups: Floats) -> Floats:
    """Each cluster's information, in only those directions that some group's clusters have nearly to themselves."""
    sizes, axes = np.linalg.eigh(np.tensordot(groups, leverages, 1))
    spanned, lengths, _ = np.linalg.svd(np.hstack(list(axes * (sizes > CONFINED)[:, None])), full_matrices=False)
    projection = spanned[:, lengths > 0.3] @ spanned[:, lengths > 0.3].T
    return np.asarray(projection @ leverages @ projection)


def _student(leverages: Floats, copies: Floats, df: float, level: float) -> Floats:
    """A matrix that widens each direction by t / z. One in which the clusters have the shares h has 1 / sum(h**2) - 1
    degrees of freedom, or the design's if those are fewer.
    """
    directions = np.linalg.eigh(np.einsum("c,cij,cjk->ik", copies, leverages, leverages))[1]
    shares = np.einsum("ij,cik,kj->cj", directions, leverages, directions)
    own = (1 / (copies @ shares**2).clip(1e-12) - 1).clip(1, df)
    return np.asarray(directions * [_widened(each, level) for each in own.round(1).tolist()] @ directions.T)


def _widened(df: float, level: float) -> float:
    return student_quantile(level, df) / NormalDist().inv_cdf((1 + level) / 2)


def _residuals(draws: Floats, root: Floats) -> Floats:
    """The draws less their centre, which moves with any held values."""
    held = draws[:, ~root.any(axis=1)]
    held = (held - held.mean(axis=0)) / held.std(axis=0)
    i, j = np.triu_indices(held.shape[1])
    columns = np.column_stack([np.ones(len(draws)), held, held[:, i] * held[:, j], held**3])
    return np.asarray(draws - columns @ np.linalg.lstsq(columns, draws)[0])


def _lone_clusters(estimate: Estimate, root: Floats, unseen: Floats) -> tuple[str, ...]:
    shares = np.einsum("ij,jk,ik->i", root, unseen, root) / (root**2).sum(axis=1)
    parameters = (each for each in estimate.likelihood.design.parameters if each.is_reported and each.free)
    if not (names := [each.name for each in parameters if shares[each.free[0]] > 0.5]):
        return ()
    return (
        f"All that is known of {listing(names, str)} comes from one cluster, so its sampling error cannot be "
        "estimated. Merge the level that lies in that cluster with another, or leave the term out.",
    )


def _clipped(matrix: Floats, low: float, high: float) -> Floats:
    sizes, axes = np.linalg.eigh(matrix)
    return np.asarray(axes * sizes.clip(low, high) @ axes.T)


def _root(matrix: Floats) -> Floats:
    sizes, axes = np.linalg.eigh(matrix)
    return np.asarray(axes * np.sqrt(sizes.clip(0)) @ axes.T)
