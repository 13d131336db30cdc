"""What a planned study would find: simulate it from a model's stated values, and fit it."""

from dataclasses import dataclass, replace
from typing import Any

import msgspec
import numpy as np

from mismeasure.bayes.design.records import with_limits
from mismeasure.bayes.design.studies import Tables
from mismeasure.bayes.fitting import Sampling, fit_model, learn_model
from mismeasure.bayes.keys import FitKeys
from mismeasure.bayes.post.queries import bind_query
from mismeasure.bayes.post.simulation import simulate_model, with_validated
from mismeasure.bayes.spec.parsing import parse_spec
from mismeasure.errors import InputError

ESS = 400


@dataclass(frozen=True, slots=True)
class Trial:
    """The first query in one simulated study."""

    truth: float
    median: float
    lower: float
    upper: float


def run_trial(task: tuple[Any, FitKeys, dict[str, float], list[int]]) -> Trial | str:
    """Or why the study gives no answer. A number under `priors` is a true value, which the fit does not know."""
    data, keys, setting, seed = task
    sizes = {name: int(setting[name]) for name in ("rows", "validated") if name in setting}
    keys = msgspec.structs.replace(keys, constants=keys.constants | {k: setting[k] for k in setting.keys() - sizes})
    spec, random = parse_spec(keys), np.random.default_rng(seed)
    spec = replace(spec, queries=spec.queries[:1])
    made = simulate_model(spec, data, keys, sizes.get("rows"), random)
    truth = float(np.ravel(bind_query(made.design, made.table, spec.queries[0]).at(made.theta[None], 1))[0])
    if not np.isfinite(truth):
        raise InputError(f"query: {spec.queries[0].text!r} has no finite value at the stated values. Change either.")
    if "validated" in sizes:
        made = with_validated(made, sizes["validated"], random)
    shown = {name for name in spec.mentions() if name in made.table.values and name not in made.latent}
    shown |= {name for name in spec.queries[0].variables if name in made.table.values} - {*made.latent}
    fitted = replace(
        spec,
        latent=tuple(name for name in dict.fromkeys([*spec.latent, *made.latent]) if name not in shown),
        priors={name: prior for name, prior in spec.priors.items() if prior.law != "fixed"},
    )
    table = replace(made.table, values={name: made.table.values[name] for name in sorted(shown)})
    try:
        model = learn_model(fitted, Tables(with_limits(fitted, table)))
        fit = fit_model(model, Sampling(keys.sampler, ESS, seed[-1], keys.confidence), checked=False)
    except InputError as error:
        return error.message
    if fit.problems:
        return fit.problems[0]
    found = fit.summary(fit.queries[spec.queries[0].text])
    return Trial(truth, found["median"], found["lower"], found["upper"])
