"""Each row's score for a regression's coefficients. The means and the risk sets are those of `fit`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bayes.design.risk_sets import RiskSets
from mismeasure.bayes.families.base import Family

STEP, CHUNK = 1e-6, 50_000


@dataclass(frozen=True, slots=True)
class Scores:
    """A row's score is its one of `columns` times its factor.

    `information` sums the rows' with some weights. The square of a row's one of `roots()` is about its own.
    """

    columns: Floats
    factors: Floats
    information: Callable[[Floats], Floats]
    roots: Callable[[], Floats]

    def total(self, weights: Floats) -> Floats:
        return np.asarray(self.columns @ (self.factors * weights))


class Rows(Protocol):
    @property
    def columns(self) -> Floats: ...

    def scores(self, slopes: Floats) -> Scores: ...


@dataclass(frozen=True, slots=True)
class Outcomes:
    """With a canonical link, the score is the column times the residual. `scale` is that of the predictor."""

    columns: Floats
    offset: Floats
    family: Family
    outcomes: Floats
    scale: float

    def scores(self, slopes: Floats) -> Scores:
        eta = self.offset + slopes @ self.columns
        means, step = self.family.mean({"eta": eta}), STEP * self.scale
        rises = (self.family.mean({"eta": eta + step}) - means) / step
        return Scores(
            self.columns,
            self.outcomes - means,
            lambda weights: gram(self.columns, weights * rises),
            lambda: self.columns * np.sqrt(rises.clip(0)),
        )


@dataclass(frozen=True, slots=True)
class Times:
    """A Cox model's rows. They make up the risk sets by their `masses`."""

    columns: Floats
    offset: Floats
    strata: list[RiskSets]
    masses: Floats

    def scores(self, slopes: Floats) -> Scores:
        eta, scores = self.offset + slopes @ self.columns, np.zeros(self.columns.shape)
        risks = np.exp(eta - np.median(eta))
        strata = [
            each.hazards(self.masses[each.rows], risks[each.rows], self.columns[:, each.rows])
            for each in self.strata
            if len(each.times)
        ]
        for each in strata:
            scores[:, each.sets.rows] = each.scores()

        def information(weights: Floats) -> Floats:
            return sum((each.information(weights[each.sets.rows]) for each in strata), np.zeros([len(slopes)] * 2))

        def roots() -> Floats:
            found = np.zeros(self.columns.shape)
            for each in strata:
                found[:, each.sets.rows] = each.expected_scores() / np.sqrt(each.over_time(1.0).clip(1e-12))
            return found

        return Scores(scores, np.ones(len(eta)), information, roots)


def gram(columns: Floats, weights: Floats) -> Floats:
    """The weighted sums of products, with no copy of all the columns."""
    parts = (slice(start, start + CHUNK) for start in range(0, len(weights), CHUNK))
    return np.asarray(sum(columns[:, part] * weights[part] @ columns[:, part].T for part in parts))
