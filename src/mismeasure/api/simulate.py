"""`simulate`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from mismeasure.api.request import Seed, function_of, keys_of
from mismeasure.bayes.keys import FitKeys
from mismeasure.errors import InputError, option
from mismeasure.keys import Doc, Reading

if TYPE_CHECKING:
    from mismeasure.present.simulation import SimulationResult


class SimulateRequest(FitKeys, frozen=True):
    """Run a `fit` model forward, with each parameter drawn once from its stated prior.

    Examples
    --------
    >>> made = simulate(rows=5, model="y ~ poisson(1)", priors={"y.Intercept": 1.5})
    >>> made.parameters, len(made.columns()["y"])
    ({'y.Intercept': 1.5}, 5)
    """

    KEYS: ClassVar[type[Reading]] = FitKeys
    data: Annotated[Any, Doc("The columns that have no line, such as covariates and standard errors.")] = None
    rows: Annotated[int | None, Doc("The number of rows. With data, its rows are drawn with replacement.")] = None
    out: Annotated[str | os.PathLike[str] | None, Doc("The CSV file to write.", typed_as=Path)] = None
    truth: Annotated[bool, Doc("Add each latent, as NAME.true.")] = False
    validated: Annotated[
        int | None, Doc("Keep each measured variable in so many rows, drawn at random, and empty it in the rest.")
    ] = None
    seed: Seed = 0

    def run(self) -> SimulationResult:
        import numpy as np

        from mismeasure.bayes.post.simulation import simulate_model, with_validated
        from mismeasure.bayes.spec.parsing import parse_spec
        from mismeasure.present.simulation import SimulationResult

        keys, random = keys_of(self), np.random.default_rng(self.seed)
        whole = simulate_model(parse_spec(keys), self.data, keys, self.rows, random)
        simulation = whole if self.validated is None else with_validated(whole, self.validated, random)
        if shown := [name for name in whole.latent if name not in simulation.latent]:
            raise InputError(f"{option('validated')} makes {shown[0]!r} a column, so remove it from `latent`.")
        result = SimulationResult(simulation, keys, self.seed, self.truth, whole.table, self.validated)
        if self.out is not None:
            result.write(self.out)
        return result


simulate = function_of(SimulateRequest, "simulate")
