"""`fit` and `simulate`."""

from functools import partial
from typing import Any

from mismeasure.bayes.fitting import fitted, posed
from mismeasure.bayes.keys import FitKeys
from mismeasure.bayes.modelling.model import Model
from mismeasure.bayes.modelling.naive import naive_model
from mismeasure.bayes.simulation import simulation
from mismeasure.keys import checked, checked_seed
from mismeasure.present.files import Location
from mismeasure.present.fit import FitResult
from mismeasure.present.progress import progress_bar
from mismeasure.present.simulation import SimulationResult


def fit(data: Any, /, *, naive: bool = False, seed: int = 0, **keys: Any) -> FitResult:
    """The posterior of a measurement-error model, written as one line for each node of its graph.

    The approach is that of McElreath's Statistical Rethinking (2023), lecture 17.

    Parameters
    ----------
    data
        A path, a dict of columns, or a pandas, polars or Arrow table.
    naive
        Also fit the model that ignores the error, and show it beside this one.
    **keys
        The model file's keys: `model`, `latent`, `priors`, `query` and so on.

    Examples
    --------
    >>> found = fit(
    ...     {"test": [1, 0], "n": [300, 700]},
    ...     model='''
    ...         ill ~ bernoulli(1)
    ...         test ~ misclassified(ill, sensitivity=0.9, specificity=0.95)
    ...     ''',
    ...     latent=["ill"],
    ...     query="P(ill = 1)",
    ...     count="n",
    ... )
    >>> round(found.queries["P(ill = 1)"]["mean"], 2)
    0.29
    """
    model, table = posed(data, checked(keys, FitKeys))
    # Built first, so that a model with no naive fit is refused before any sampling.
    naively = partial(_unchecked, naive_model(model), seed) if naive else partial(_naive_fit, model, seed)
    with progress_bar() as progress:
        result = FitResult(fitted(model, table, checked_seed(seed), progress), seed, naively, naive)
        if naive:
            progress("Fitting the naive model", None)
            result.naive()
    return result


def _naive_fit(model: Model, seed: int) -> FitResult:
    return _unchecked(naive_model(model), seed)


def _unchecked(model: Model, seed: int) -> FitResult:
    return FitResult(fitted(model, None, seed, checked=False), seed, partial(_naive_fit, model, seed))


def simulate(
    data: Any = None,
    /,
    *,
    rows: int | None = None,
    out: Location | None = None,
    truth: bool = False,
    seed: int = 0,
    **keys: Any,
) -> SimulationResult:
    """Run a `fit` model forward, with each parameter drawn once from its stated prior.

    Parameters
    ----------
    data
        The columns that have no line, such as covariates and standard errors.
    rows
        The number of rows. With `data`, its rows are drawn with replacement.
    out
        A CSV file to write.
    truth
        Add each latent, as `NAME.true`.

    Examples
    --------
    >>> made = simulate(rows=5, model="y ~ poisson(1)", priors={"y.Intercept": 1.5})
    >>> made.parameters, len(made.columns()["y"])
    ({'y.Intercept': 1.5}, 5)
    """
    result = SimulationResult(simulation(data, checked(keys, FitKeys), rows, checked_seed(seed)), seed, truth)
    if out is not None:
        result.write(out)
    return result
