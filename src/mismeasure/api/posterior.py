"""A model's posterior as a result, for every command that fits one."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from mismeasure.bayes.fitting import Model, Sampling, fit_model, naive_model
from mismeasure.keys import Reading
from mismeasure.present.fit import FitResult
from mismeasure.present.progress import progress_bar


def fit_result(
    model: Model,
    sampling: Sampling,
    keys: Mapping[str, Any],
    reading: Reading,
    *,
    naive: bool = False,
    checked: bool = True,
) -> FitResult:
    if naive:
        # A model that has no naive fit is refused before any sampling.
        naive_model(model)
    with progress_bar() as progress:
        fit = fit_model(model, sampling, progress, checked=checked)
    result = FitResult(fit, keys, reading, partial(_naive_result, model, sampling, keys, reading), naive)
    if naive:
        result.naive()
    return result


def _naive_result(model: Model, sampling: Sampling, keys: Mapping[str, Any], reading: Reading) -> FitResult:
    return fit_result(naive_model(model), sampling, keys, reading, checked=False)
