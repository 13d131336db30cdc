"""A model's posterior as a result, for every command that fits one."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from mismeasure.bayes.design.studies import Tables
from mismeasure.bayes.fitting import Model, Sampling, fit_model, learn_model, naive_model
from mismeasure.keys import Reading
from mismeasure.present.fit import FitResult
from mismeasure.present.progress import progress_bar

if TYPE_CHECKING:
    from mismeasure.recipes.fitted import FitJob


def fit_result(
    model: Model,
    sampling: Sampling,
    keys: Mapping[str, Any],
    reading: Reading,
    *,
    naive: bool = False,
    checked: bool = True,
) -> FitResult:
    # Built first, so that a model with no naive fit is refused before any sampling.
    built = naive_model(model) if naive else None
    with progress_bar() as progress:
        fit = fit_model(model, sampling, progress, checked=checked)
    result = FitResult(fit, keys, reading, _NaiveFit(model, built, sampling, keys, reading), naive)
    if naive:
        result.naive()
    return result


def job_result(job: FitJob, seed: int, level: float) -> FitResult:
    return fit_result(
        learn_model(job.spec, Tables(job.table)), Sampling(ess=job.ess, seed=seed, level=level), job.keys, Reading()
    )


@dataclass
class _NaiveFit:
    """Fits the naive model when first called. Copies of a result share the one fit, and it can be pickled."""

    model: Model
    built: Model | None
    sampling: Sampling
    keys: Mapping[str, Any]
    reading: Reading
    result: FitResult | None = None

    def __call__(self) -> FitResult:
        if self.result is None:
            naive = self.built or naive_model(self.model)
            self.result = fit_result(naive, self.sampling, self.keys, self.reading, checked=False)
        return self.result
