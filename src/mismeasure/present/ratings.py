"""What is found from ratings, whether the raters are few and fitted separately, or a crowd and pooled."""

from dataclasses import dataclass

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bayes.estimators.crowds import ESS, Crowd, sample_crowd
from mismeasure.bayes.estimators.diagnostics import ess_and_r_hat
from mismeasure.bayes.fitting import mixing_problems, summary
from mismeasure.bayes.post.checks.crowds import agreement_check, sorting_check
from mismeasure.bayes.post.checks.verdicts import Check
from mismeasure.present.document import Block
from mismeasure.present.fit import FitResult
from mismeasure.present.fit_sections import data_words
from mismeasure.present.model_text import as_toml
from mismeasure.present.progress import progress_bar
from mismeasure.recipes.raters import Ratings


@dataclass(frozen=True, slots=True)
class Rated:
    """`chances` are [item, class], with a row for each item of the data. A crowd has no `fit`."""

    shares: dict[str, dict[str, float]]
    confusion: dict[str, Floats]
    chances: Floats
    problems: list[str]
    checks: list[Check]
    data: list[Block]
    model: str
    fingerprint: str
    fit: FitResult | None

    @property
    def mean_shares(self) -> Floats:
        return np.array([share["mean"] for share in self.shares.values()])


def separately(ratings: Ratings, result: FitResult) -> Rated:
    chances = np.column_stack(list(result.truths(ratings.truth).columns.values()))
    return Rated(
        dict(zip(ratings.classes, result.queries.values(), strict=True)),
        result.fit.confusion(ratings.rating),
        chances[ratings.copies.cumsum() - ratings.copies],
        result.problems,
        result.fit.checks,
        data_words(result.fit),
        result._provenance().model,
        result._fingerprint(),
        result,
    )


def pooled(ratings: Ratings, crowd: Crowd, names: list[str], seed: int, level: float) -> Rated:
    with progress_bar() as progress:
        posterior = sample_crowd(crowd, seed, progress)
    sizes, r_hats = ess_and_r_hat(posterior.shares)
    mixing = {
        f"the share of {name}": {"ess": size, "r_hat": r_hat}
        for name, size, r_hat in zip(ratings.classes, sizes.tolist(), r_hats.tolist(), strict=True)
    }
    draws = posterior.shares.reshape(-1, crowd.classes).T
    priors = Check("priors", None, "The weight of the priors is not checked for a crowd.")
    return Rated(
        {name: summary(own, level) for name, own in zip(ratings.classes, draws, strict=True)},
        dict(zip(names, posterior.confusion, strict=True)),
        posterior.chances.T[ratings.copies.cumsum() - ratings.copies],
        mixing_problems(mixing, ESS),
        [sorting_check(posterior.sorting), agreement_check(posterior.agreement), priors],
        [
            f"{len(crowd.items):,} ratings of {len(crowd.gold):,} items by {crowd.size:,} raters were used.",
            f"Gibbs sampling gave every share an effective sample size of at least {sizes.min():,.0f}.",
        ],
        f"# The same model without pooling, which `fit` does not do\n{as_toml(ratings.job.keys)}",
        ratings.job.table.fingerprint(),
        None,
    )
