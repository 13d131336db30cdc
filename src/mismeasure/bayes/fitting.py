"""From a spec and its table to a posterior, summarised and checked."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bayes.design.dataset import prepare
from mismeasure.bayes.design.design import Design, learn
from mismeasure.bayes.design.plug_ins import measured_values
from mismeasure.bayes.design.predictors import FIRST_WIDTH
from mismeasure.bayes.design.studies import Tables, Validation, prepare_both, read_tables
from mismeasure.bayes.estimators.diagnostics import ess_and_r_hat
from mismeasure.bayes.estimators.estimation import Posterior, estimate_posterior, pilot_draws
from mismeasure.bayes.estimators.sandwich import Sandwich, design_based
from mismeasure.bayes.keys import FitKeys
from mismeasure.bayes.likelihood.evidence import Evidence, gather_evidence, study_evidence
from mismeasure.bayes.maths.backend import NUMPY
from mismeasure.bayes.maths.moments import tails
from mismeasure.bayes.post.baselines import with_fine_baselines
from mismeasure.bayes.post.checks.priors import piled_at_limits, prior_check, prior_conflict
from mismeasure.bayes.post.checks.scores import score_checks
from mismeasure.bayes.post.checks.verdicts import Check
from mismeasure.bayes.post.confusion import confusion_matrices
from mismeasure.bayes.post.identification import check_identified
from mismeasure.bayes.post.latents import Truths, truths
from mismeasure.bayes.post.queries import bind_query, query_draws
from mismeasure.bayes.spec.expressions import Expression
from mismeasure.bayes.spec.lines import Coarse
from mismeasure.bayes.spec.model import ModelSpec
from mismeasure.bayes.spec.naive import measured_nodes, naive_spec, stand_ins
from mismeasure.bayes.spec.parsing import parse_queries, parse_spec
from mismeasure.bayes.thresholds import least_ess, r_hat_limit
from mismeasure.bayes.tuning import scaled_truths, tuned_constants
from mismeasure.data.table import Table, fingerprint
from mismeasure.errors import InputError, option
from mismeasure.parallel import Progress, silent

PILOTS, PILOT_DRAWS = 3, 2_000
MOST_ESS = 20_000


@dataclass(frozen=True, slots=True)
class Model:
    """A design, and the rows that it was learnt from. `dropped` others had an empty cell.

    In a naive model, `stand_ins` says what took the place of each truth.
    """

    design: Design
    table: Table
    dropped: int = 0
    validation: Validation | None = None
    stand_ins: dict[str, str] = field(default_factory=dict)

    @property
    def validation_table(self) -> Table | None:
        return self.validation.table if self.validation else None

    def fingerprint(self) -> str:
        """Of both studies' values."""
        return fingerprint(table.fingerprint() for table in (self.table, self.validation_table) if table is not None)

    def evidence(self) -> Evidence:
        return study_evidence(self.design, self.table, self.validation_table)

    @property
    def latents(self) -> list[str]:
        """The nodes that have no column, or a column with empty cells."""
        nodes = (
            name for name, node in self.design.nodes.items() if not (node.watch or isinstance(node.line.law, Coarse))
        )
        return [name for name in nodes if np.isnan(self.table.values.get(name, np.nan)).any()]


@dataclass(frozen=True, slots=True)
class Sampling:
    sampler: str = "auto"
    ess: int = 1_000
    seed: int = 0
    level: float = 0.95

    @property
    def wanted(self) -> int:
        """The effective sample size. A far end of an interval needs more draws beyond it."""
        return max(self.ess, min(round(self.ess * 0.05 / (1 - self.level) / 2), MOST_ESS))


@dataclass(frozen=True, slots=True)
class Fit:
    """`theta` holds every slot as [draw, slot], and `values` the same as reported, by chain.

    `forward` is the design and the draws for queries and predictions.
    """

    model: Model
    sampling: Sampling
    posterior: Posterior
    theta: Floats
    values: Floats
    parameters: dict[str, dict[str, float]]
    queries: dict[str, Floats]
    problems: list[str]
    checks: list[Check]
    sandwich: Sandwich | None
    forward: tuple[Design, Floats]

    def summary(self, draws: Floats) -> dict[str, float]:
        return summary(draws, self.sampling.level, self.sandwich)

    def draws(self, name: str) -> Floats:
        """A parameter's draws, as [chain, draw]."""
        return self.values[..., self.model.design.slots[name]]

    def flat_draws(self, name: str) -> Floats:
        """Those of a query, a parameter or a group effect."""
        return self.queries[name] if name in self.queries else self.draws(name).ravel()

    def truths(self, name: str, new_rows: Table | None = None) -> Truths:
        return truths(
            self.posterior.estimate, new_rows or self.model.table, name, self.sampling.level, fitted=new_rows is None
        )

    def confusion(self, name: str) -> dict[str, Floats]:
        return confusion_matrices(self.model.design, self.model.table, self.theta, name)


def summary(draws: Floats, level: float, sandwich: Sandwich | None = None) -> dict[str, float]:
    """Widening for very few clusters would drag a mean into one tail, so the median stands in, except for an event."""
    lower, upper, median = np.quantile(draws, [*tails(level), 0.5]).tolist()
    stretched = sandwich and sandwich.stretches_tails and not np.isin(draws, (0, 1)).all()
    return {
        "mean": median if stretched else float(draws.mean()),
        "median": median,
        "sd": float(draws.std(ddof=1)),
        "lower": lower,
        "upper": upper,
    }


def answer_query(
    design: Design, table: Table | None, theta: Floats, text: str, level: float, sandwich: Sandwich | None = None
) -> dict[str, float]:
    """A query that comes after the fit."""
    (expression,) = parse_queries(text, design.spec.constants)
    draws, problems = query_draws(bind_query(design, table, expression), theta, sandwich)
    if problems:
        raise InputError(problems[0])
    return summary(draws, level, sandwich)


def learn_model(spec: ModelSpec, tables: Tables, *, drop_incomplete: bool = False) -> Model:
    if tables.validation is None:
        (spec, used), validation = prepare(spec, tables.main, drop_incomplete=drop_incomplete), None
    else:
        spec, used, validation = prepare_both(spec, tables.main, tables.validation, drop_incomplete=drop_incomplete)
    return Model(learn(spec, used, validation), used, len(tables.main) - len(used), validation)


def read_fit_model(data: Any, keys: FitKeys) -> Model:
    spec = parse_spec(keys)
    return learn_model(spec, read_tables(data, spec, keys), drop_incomplete=keys.missing == "drop")


def naive_model(model: Model) -> Model:
    """The model that ignores error: each node that is measured takes its measurement's value."""
    spec, table = model.design.spec, model.table
    measured = measured_nodes(spec, model.latents)
    values = {name: own for name in measured if (own := measured_values(spec, table, name)) is not None}
    if not values:
        raise InputError(
            f"{option('naive')}: no latent has a measurement to stand in for it, so there is no naive fit. Leave the "
            "option out."
        )
    dropped = {column for name in values for column in measured[name]}
    naive, table = naive_spec(spec, values, dropped), table.with_values(values)
    try:
        naive, table = prepare(replace(naive, bias=(), tuned={}), table)
        design = learn(naive, table, strict=False)
        gather_evidence(design.nodes, table)
    except InputError as error:
        taken = "; ".join(f"{name} is {words}" for name, words in stand_ins(spec, values).items())
        raise InputError(
            f"{option('naive')}: leave the option out, as there is no naive fit, in which {taken}. There, "
            f"{error.message}"
        ) from None
    kept = replace(
        table, values={name: column for name, column in table.values.items() if name not in dropped - values.keys()}
    )
    queries = tuple(each for each in spec.queries if _can_answer(design, kept, each))
    return Model(replace(design, spec=replace(naive, queries=queries)), table, stand_ins=stand_ins(spec, values))


def _can_answer(design: Design, table: Table, query: Expression) -> bool:
    scope = replace(
        design.scope,
        variables={
            name: each for name, each in design.scope.variables.items() if name in (*design.nodes, *table.values)
        },
    )
    try:
        bind_query(replace(design, scope=scope), table, query)
    except InputError:
        return False
    return True


def tune_model(model: Model, progress: Progress) -> Model:
    """With the constants that a pilot fit settles, if it has any.

    A smooth that the pilot held too stiff gets another.
    """
    for _ in range(PILOTS if model.design.smooths or scaled_truths(model.design) else 0):
        progress("Tuning", None)
        design, before = model.design, model.design.spec.tuned
        free = pilot_draws(design, model.evidence(), PILOT_DRAWS, progress)
        tuned = tuned_constants(design, model.table, design.transform.forward(NUMPY, free)[0])
        model = replace(
            model, design=learn(replace(design.spec, tuned=tuned), model.table, model.validation, strict=False)
        )
        if all(tuned[stem][0] < 2 * before.get(stem, (FIRST_WIDTH,))[0] for stem in design.smooths):
            break
    return model


def fit_model(model: Model, sampling: Sampling, progress: Progress = silent, *, checked: bool = True) -> Fit:
    """Unless `checked`, the checks of the model are left out; those of the computation never are."""
    design, table, free = model.design, model.table, model.design.estimated
    evidence = model.evidence()
    for query in design.spec.queries:
        # A bad query is refused before the sampling.
        bind_query(design, table, query)
    if not free:
        raise InputError(
            "model: every parameter is fixed, so there is nothing to fit. Give one a prior, or use `simulate`."
        )
    if not any(np.isfinite(table.values.get(name, np.nan)).any() for name in design.nodes):
        raise InputError(
            f"{table.origin}: every cell of the model's outcomes is empty, so there is nothing to fit. Check the "
            "columns."
        )
    check_identified(design, table, model.validation_table, evidence)
    if (model := tune_model(model, progress)).design is not design:
        design, evidence, free = model.design, model.evidence(), model.design.estimated
    random = np.random.default_rng(sampling.seed)
    posterior = estimate_posterior(design, evidence, sampling.sampler, sampling.wanted, random, progress)
    progress("Summarising", None)
    estimate, sandwich = design_based(posterior.estimate, table, sampling.level)
    posterior = replace(posterior, estimate=estimate)
    with np.errstate(all="ignore"):
        theta, log_prior, _ = estimate.likelihood.density.transform.forward(NUMPY, estimate.draws)
    values = design.reported(theta)
    theta, flat = (each.reshape(-1, each.shape[-1]) for each in (theta, values))
    sizes, r_hats = ess_and_r_hat(values[..., [parameter.slot for parameter in free]])
    parameters = {
        parameter.name: summary(flat[:, parameter.slot], sampling.level, sandwich)
        | {"ess": float(size), "r_hat": float(r_hat)}
        for parameter, size, r_hat in zip(free, sizes, r_hats, strict=True)
    }
    answers, problems = {}, [*mixing_problems(parameters, sampling.ess), *estimate.problems]
    forward, draws = with_fine_baselines(design, table, theta)
    for query in design.spec.queries:
        answers[query.text], own = query_draws(bind_query(forward, table, query), draws, sandwich)
        problems += own
    conflict, checks = prior_conflict(free, flat), []
    if checked:
        progress("Checking", None)
        kept = [parameter for parameter in free if parameter.held or not parameter.is_reported]
        watched = answers | {parameter.name: flat[:, parameter.slot] for parameter in free if parameter not in kept}
        held = sum((p.prior.log_kernel(theta[:, p.slot]) for p in kept if not p.centred), np.zeros(len(theta)))
        checks = [
            *score_checks(estimate, table, model.validation_table),
            prior_check(watched, log_prior.ravel() - held, float(sizes.min()), conflict, piled_at_limits(free, theta)),
        ]
    parameters = {parameter.name: parameters[parameter.name] for parameter in free if parameter.is_reported}
    return Fit(
        model,
        sampling,
        posterior,
        theta,
        values,
        parameters,
        answers,
        [*problems, *filter(None, [conflict])],
        checks,
        sandwich,
        (forward, draws),
    )


def mixing_problems(parameters: dict[str, dict[str, float]], ess: int) -> list[str]:
    problems = []
    worst = max(parameters, key=lambda name: parameters[name]["r_hat"])
    if parameters[worst]["r_hat"] > r_hat_limit(len(parameters)):
        problems.append(
            f"The chains disagree about {worst} (R-hat {parameters[worst]['r_hat']:.2f}), so the posterior may have "
            "several modes. Stronger priors or a simpler model may help."
        )
    worst = min(parameters, key=lambda name: parameters[name]["ess"])
    if parameters[worst]["ess"] < least_ess(ess):
        problems.append(
            f"The chains mix too slowly: {worst} has an effective sample size of {parameters[worst]['ess']:.0f}."
        )
    return problems
