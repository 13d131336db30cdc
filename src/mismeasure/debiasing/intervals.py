"""One quantity's tuning, standard error and interval."""

import math
from dataclasses import dataclass, replace

import numpy as np

from mismeasure.arrays import Floats, Interval
from mismeasure.debiasing.estimator import Solved
from mismeasure.errors import InputError
from mismeasure.tails import student_quantile

ALONE = 0.9


@dataclass(frozen=True, slots=True)
class Estimate:
    """`unseen` is the part of the variance that stands for one error that no validated row shows."""

    estimate: float
    se: float
    lower: float
    upper: float
    df: float
    tuning: float
    unseen: float

    def exp(self) -> Estimate:
        estimate, lower, upper = np.exp([self.estimate, self.lower, self.upper]).tolist()
        return replace(self, estimate=estimate, se=estimate * self.se, lower=lower, upper=upper)

    def within(self, limits: Interval) -> Estimate:
        """An estimate past a limit moves to it, and takes its interval along."""
        estimate = float(np.clip(self.estimate, *limits))
        lower, upper = np.clip(np.add([self.lower, self.upper], estimate - self.estimate), *limits).tolist()
        return replace(self, estimate=estimate, lower=lower, upper=upper)

    def at(self, level: float) -> Estimate:
        reach = student_quantile(level, self.df) * self.se
        return replace(self, lower=self.estimate - reach, upper=self.estimate + reach)

    def to_dict(self) -> dict[str, float]:
        return {"estimate": self.estimate, "se": self.se, "lower": self.lower, "upper": self.upper}


def estimates(solved: Solved, contrast: Floats, name: str, level: float) -> tuple[Estimate, Estimate]:
    """Of a weighted sum of the coefficients and queries: with the proxies' help, and from the validated rows alone."""
    solutions = [solved.alone, *filter(None, [solved.helped])]
    directions = np.array([contrast @ each.directions for each in solutions])
    blocks = solved.covariance.reshape(*directions.shape, *directions.shape)
    covariance = np.einsum("as,asbt,bt->ab", directions, blocks, directions)
    df, hidden = _freedom(solved, directions[0], name)
    values, unseen = [float(contrast @ each.values) for each in solutions], _unseen(solved, directions[0])

    def at(tuning: float) -> Estimate:
        weights = np.array([1 - tuning, tuning])[: len(solutions)]
        se = math.sqrt(max(weights @ covariance @ weights, 0.0) / (1 - hidden) + unseen)
        return Estimate(float(weights @ values), se, math.nan, math.nan, df, tuning, unseen).at(level)

    apart = covariance[0, 0] - 2 * covariance[0, -1] + covariance[-1, -1]
    best = (covariance[0, 0] - covariance[0, -1]) / apart if apart > 1e-12 * covariance[0, 0] + 1e-300 else 0.0
    return at(float(np.clip(best, 0, 1))), at(0.0)


def _freedom(solved: Solved, direction: Floats, name: str) -> tuple[float, float]:
    """Student's degrees of freedom, and the share of the variance that clusters hide by their pull on the estimate.

    Both follow from each validated cluster's share of the variance, were all rows equally noisy (Bell and McCaffrey).
    """
    sample, table = solved.sample, solved.sample.table
    counts, weights = table.weights[sample.validated], _unit_weights(solved)
    pulls = (direction[: len(solved.roots)] @ solved.roots) ** 2
    shares, copies = weights**2 * (pulls if pulls.any() else 1.0), counts
    if sample.clusters is not None:
        shares = np.bincount(sample.clusters[sample.validated], shares * counts).astype(float)
        copies = np.ones(len(shares))
    shares = shares / (shares @ copies)
    most, squares = table.survey.df if table.survey else math.inf, float(shares**2 @ copies)
    if sample.clusters is not None and shares.max() > ALONE:
        raise InputError(
            f"{table.origin}: nearly all that the validated rows say of {name} comes from one cluster, so its error "
            "cannot be estimated. Validate rows in more clusters, or merge levels."
        )
    hidden = 0.0 if sample.clusters is None else max(squares - 1 / len(shares), 0.0)
    df = min(max(1 / squares - 1, 1.0), most)
    return float(f"{df:.3g}"), hidden


def _unseen(solved: Solved, direction: Floats) -> float:
    """The variance from one more error in each discrete truth, in a validated row that bears on the quantity."""
    counts, weights = solved.sample.table.weights[solved.sample.validated], _unit_weights(solved)
    moves = (np.abs(direction @ slip) * weights for slip in solved.slips)
    return float(sum((counts @ move**2 / (counts @ move)) ** 2 for move in moves if move.any()))


def _unit_weights(solved: Solved) -> Floats:
    sample = solved.sample
    rows = sample.validated
    return sample.table.masses[rows] / sample.table.weights[rows] / sample.chances[rows]
