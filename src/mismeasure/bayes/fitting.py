"""From a model to its posterior, summarised and checked."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bayes.checks import Check, predictive_checks, prior_check
from mismeasure.bayes.identification import check_identified
from mismeasure.bayes.keys import FitKeys
from mismeasure.bayes.maths.backend import NUMPY
from mismeasure.bayes.modelling.dataset import read_table
from mismeasure.bayes.modelling.evidence import evidence
from mismeasure.bayes.modelling.lines import parse_model
from mismeasure.bayes.modelling.model import Model, built
from mismeasure.bayes.queries import parsed_queries, query_draws
from mismeasure.bayes.sampling.diagnostics import ess_and_r_hat
from mismeasure.bayes.sampling.posterior import Posterior, sampled
from mismeasure.data.columns import Table
from mismeasure.errors import InputError
from mismeasure.parallel import Progress, silent

LEAST_ESS_SHARE, WORST_R_HAT, MOST_DIVERGENT = 0.4, 1.03, 0.005


@dataclass(frozen=True, slots=True)
class Fit:
    """`values` holds every slot as [chain, draw, slot]. `dropped` rows had an empty cell."""

    model: Model
    dropped: int
    posterior: Posterior
    values: Floats
    parameters: dict[str, dict[str, float]]
    queries: dict[str, Floats]
    problems: list[str]
    checks: list[Check]

    def draws(self, name: str) -> Floats:
        """A parameter's draws, as [chain, draw]."""
        slots = {parameter.name: parameter.slot for parameter in self.model.parameters} | self.model.effects
        return self.values[..., slots[name]]


def summary(draws: Floats) -> dict[str, float]:
    lower, median, upper = np.quantile(draws, [0.025, 0.5, 0.975]).tolist()
    return {
        "mean": float(draws.mean()),
        "median": median,
        "sd": float(draws.std(ddof=1)),
        "lower": lower,
        "upper": upper,
    }


def posed(data: Any, keys: FitKeys) -> tuple[Model, Table]:
    lines, links = parse_model(keys.model)
    table = read_table(data, keys, lines)
    return built(table, keys, lines, links), table


def fitted(model: Model, read: Table | None, seed: int, progress: Progress = silent, *, checked: bool = True) -> Fit:
    """Unless `checked`, the checks of the model are left out; those of the computation never are."""
    found, queries = evidence(model.nodes, model.table), parsed_queries(model)
    free = [parameter for parameter in model.parameters if not parameter.is_fixed]
    if not free:
        raise InputError(
            "model: every parameter is fixed, so there is nothing to fit. Give one a prior, or use `simulate`."
        )
    if not any(np.isfinite(model.table.values.get(name, np.nan)).any() for name in model.nodes):
        raise InputError(
            f"{model.table.origin}: every cell of the model's outcomes is empty, so there is nothing to fit. "
            "Check the columns."
        )
    check_identified(model, found)
    random = np.random.default_rng(seed)
    posterior = sampled(model, found, random, progress)
    progress("Summarising", None)
    with np.errstate(all="ignore"):
        values, log_prior, _ = posterior.planned.likelihood.transform.computed(NUMPY, posterior.draws)
    flat = values.reshape(-1, values.shape[-1])
    sizes, r_hats = ess_and_r_hat(values[..., [parameter.slot for parameter in free]])
    parameters = {
        parameter.name: summary(flat[:, parameter.slot]) | {"ess": float(size), "r_hat": float(r_hat)}
        for parameter, size, r_hat in zip(free, sizes, r_hats, strict=True)
    }
    answers = {query.text: query_draws(query, flat) for query in queries}
    checks = []
    if checked:
        watched = answers | {parameter.name: flat[:, parameter.slot] for parameter in free}
        checks = [
            *predictive_checks(model, flat, random),
            prior_check(watched, log_prior.ravel(), float(sizes.min())),
        ]
    return Fit(
        model,
        len(read) - len(model.table) if read else 0,
        posterior,
        values,
        parameters,
        answers,
        _problems(model, parameters, posterior),
        checks,
    )


def _problems(model: Model, parameters: dict[str, dict[str, float]], posterior: Posterior) -> list[str]:
    problems = []
    worst = max(parameters, key=lambda name: parameters[name]["r_hat"])
    if parameters[worst]["r_hat"] > WORST_R_HAT + 0.02 * (len(parameters) > 30):
        problems.append(
            f"The chains disagree about {worst} (R-hat {parameters[worst]['r_hat']:.2f}), so the posterior may have "
            "several modes. Stronger priors or a simpler model may help."
        )
    worst = min(parameters, key=lambda name: parameters[name]["ess"])
    if parameters[worst]["ess"] < LEAST_ESS_SHARE * min(model.keys.ess, 1_000):
        problems.append(
            f"The chains mix too slowly: {worst} has an effective sample size of {parameters[worst]['ess']:.0f}."
        )
    if posterior.divergent > MOST_DIVERGENT:
        problems.append(
            f"{posterior.divergent:.1%} of transitions diverged, so part of the posterior was "
            "missed. An sd near zero is the usual cause; give it a prior that keeps it away."
        )
    if posterior.uncovered is not None:
        name = next(name for name, slot in model.effects.items() if slot == posterior.uncovered)
        problems.append(
            f"The group effect {name} was not fully explored, and may have several modes. In place of (1 | g), "
            "write offset(u), with a latent for each group, u[g] ~ 0, which is integrated out."
        )
    if problems and any(".corr[" in name for name in parameters):
        problems.append("A random slope is far easier to fit if its predictor is centred, so subtract a typical value.")
    return problems
