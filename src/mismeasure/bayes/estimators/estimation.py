"""Choose the order of the quadrature and an estimator, and check the first against the draws of the second."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bayes.design.design import Design
from mismeasure.bayes.estimators.independence import IndependenceMetropolis
from mismeasure.bayes.estimators.interface import Declined, Estimate, Estimator, Target
from mismeasure.bayes.estimators.laplace import VerifiedNormal
from mismeasure.bayes.estimators.modes import Mode
from mismeasure.bayes.estimators.one_test import OneTest
from mismeasure.bayes.likelihood.adaptive import adaptive_rules
from mismeasure.bayes.likelihood.evidence import Evidence
from mismeasure.bayes.likelihood.likelihood import MAX_SAMPLED, Likelihood, bind, first_plan
from mismeasure.bayes.likelihood.posterior import log_density
from mismeasure.bayes.likelihood.sufficient import sufficient_rows
from mismeasure.bayes.maths.backend import Random
from mismeasure.bayes.maths.quadrature import ORDERS
from mismeasure.bayes.thresholds import QUADRATURE_TOLERANCE
from mismeasure.errors import InputError
from mismeasure.parallel import Progress

MAX_NODES, SMALL_GRID = 200, 400_000
PILOT_ESS = 400
START_ROWS = 10_000
COSTLY_WORK = 3e5
"""Below this for each evaluation, exact draws are quick enough."""


@dataclass(frozen=True, slots=True)
class Posterior:
    """`declined` gives the reason of each estimator that was tried first."""

    estimate: Estimate
    declined: dict[str, str]

    @property
    def method(self) -> str:
        likelihood = self.estimate.likelihood
        stages = likelihood.density.stages
        nodes = math.prod(stage.log_weights.size for stage in stages)
        how = "in closed form" if nodes == 1 else f"by quadrature on {nodes} nodes"
        ways = {
            "summed out": [name for stage in stages for name in stage.classes],
            f"integrated out {how}": [latent.name for stage in stages for latent in stage.normals],
            "sampled": sorted(likelihood.plan.sampled),
        }
        return self.estimate.method + "".join(f"; {', '.join(names)} {way}" for way, names in ways.items() if names)


@np.errstate(all="ignore")
def estimate_posterior(
    design: Design, evidence: Evidence, sampler: str, ess: int, random: Random, progress: Progress
) -> Posterior:
    whole = _first_likelihood(design, evidence, sampler, random)
    if (few := sufficient_rows(whole)) is None:
        return _estimate(whole, evidence, sampler, ess, random, progress)
    posterior = _estimate(bind(design, few, whole.plan), few, sampler, ess, random, progress)
    used = posterior.estimate.likelihood
    if used.plan != whole.plan or used.density.transform is not design.transform:
        whole = bind(replace(design, transform=used.density.transform), evidence, used.plan)
    return replace(posterior, estimate=replace(posterior.estimate, likelihood=whole))


def _estimate(
    first: Likelihood, evidence: Evidence, sampler: str, ess: int, random: Random, progress: Progress
) -> Posterior:
    held = any(parameter.held for parameter in first.design.parameters)
    target = Target(first, ess, random, None if held else _modes_of_some_rows(first, random))
    lowest = ORDERS[0]
    while True:
        progress("Finding the mode", None)
        coarse, typical = target.likelihood, None
        if (coarse.nodes > 1 or coarse.plan.window) and (typical := _typical_points(target, held, sampler)) is not None:
            likelihood = _refine(coarse, evidence, typical, lowest, QUADRATURE_TOLERANCE)
            if likelihood.plan != replace(coarse.plan, order=min(coarse.plan.order, likelihood.plan.order)):
                target = Target(likelihood, ess, random, None if held else target.modes)
                continue
            target = (
                Target(likelihood, ess, random)
                if held or (sampler != "auto" and not target.modes)
                else target.on(likelihood)
            )
        adapted = None if held or typical is None or sampler != "auto" else _adaptively(target, typical, progress)
        posterior = adapted or _first_answer(_estimators(target, held, sampler), target, progress)
        used = posterior.estimate.likelihood
        better = _refine(used, evidence, posterior.estimate.thin(12), used.plan.order, 2 * QUADRATURE_TOLERANCE)
        if better.plan == used.plan:
            return posterior
        target, lowest = Target(better, ess, random, None if held else target.modes), better.plan.order


@np.errstate(all="ignore")
def pilot_draws(design: Design, evidence: Evidence, count: int, progress: Progress) -> Floats:
    """Free vectors roughly from the posterior, with a fixed seed: Laplace's approximation where there is one."""
    random = np.random.default_rng(0)
    target = Target(_first_likelihood(design, evidence, "auto", random), 0, random)
    if target.modes and not any(parameter.held for parameter in design.parameters):
        mode, half = (
            target.modes[0],
            np.linalg.qr(random.standard_normal((count // 2, target.likelihood.density.size)))[0],
        )
        return np.asarray(mode.point + np.vstack([half, -half]) @ mode.root.T * math.sqrt(count // 2))
    return estimate_posterior(design, evidence, "auto", PILOT_ESS, random, progress).estimate.thin(count)


def _adaptively(target: Target, typical: Floats, progress: Progress) -> Posterior | None:
    """Draws under an adaptive rule, if one agrees with the target's own both before and after."""
    fine = target.likelihood

    def agrees(rule: Likelihood, points: Floats, tolerance: float) -> bool:
        return bool(np.ptp(log_density(rule, points) - log_density(fine, points)) < tolerance)

    rules = (rule for rule in adaptive_rules(fine, typical) if agrees(rule, typical, QUADRATURE_TOLERANCE / 2))
    if (rule := next(rules, None)) is None:
        return None
    posterior = _first_answer(_estimators(target, False, "auto"), target.on(rule), progress)
    used, transform = posterior.estimate.likelihood, posterior.estimate.likelihood.density.transform
    fine = replace(fine, density=fine.density._replace(transform=transform))
    if not agrees(used, posterior.estimate.thin(12), QUADRATURE_TOLERANCE):
        return None
    return replace(posterior, estimate=replace(posterior.estimate, likelihood=fine))


def _modes_of_some_rows(likelihood: Likelihood, random: Random) -> list[Mode] | None:
    """A start for very many rows: the modes of some of them, each standing for as many as it was drawn from."""
    table, density = likelihood.table, likelihood.density
    if len(table) < 5 * START_ROWS or likelihood.unit or table.survey or density.size > density.transform.shared:
        return None
    rows = np.sort(np.random.default_rng(0).choice(len(table), START_ROWS, replace=False))
    some = likelihood.evidence.take(rows, table.weights[rows] * len(table) / START_ROWS)
    return Target(bind(likelihood.design, some, likelihood.plan), 0, random).modes


def _estimators(target: Target, held: bool, sampler: str) -> Iterator[Estimator]:
    """The fastest first. Most fits never reach the later ones, so those are loaded as they come."""
    if held:
        from mismeasure.bayes.estimators.bias import BiasAnalysis

        yield BiasAnalysis()
        return
    if sampler == "auto":
        yield OneTest()
        if target.likelihood.work >= COSTLY_WORK:
            yield VerifiedNormal()
        yield IndependenceMetropolis()
        from mismeasure.bayes.estimators.groups.sweeps import BlockedMetropolis

        yield BlockedMetropolis()
    from mismeasure.bayes.estimators.hamiltonian import Nuts

    yield Nuts()


def _first_answer(estimators: Iterator[Estimator], target: Target, progress: Progress) -> Posterior:
    declined: dict[str, str] = {}
    for estimator in estimators:
        if not isinstance(outcome := estimator.run(target, progress), Declined):
            return Posterior(outcome, declined)
        declined[estimator.name] = outcome.reason
    name, reason = declined.popitem()
    raise InputError(f"{name} cannot fit this model, because {reason}.")


def _typical_points(target: Target, held: bool, sampler: str) -> Floats | None:
    if held:
        from mismeasure.bayes.estimators.bias import central_mode

        return None if target.has_local_values else central_mode(target)[None] + target.random.normal(0, 0.05, (8, 1))
    approximation = target.modes[0] if target.modes else target.group_mode if sampler == "auto" else None
    return approximation.draws(target.random, 8) if approximation else None


def _first_likelihood(design: Design, evidence: Evidence, sampler: str, random: Random) -> Likelihood:
    """With a guess at the order of quadrature, from points about the start."""
    plan = first_plan(evidence, ORDERS[1])
    if sampler == "plain":
        plan = replace(plan, sampled=frozenset(node.name for node in evidence.hidden if not node.family.discrete))
    likelihood = bind(design, evidence, plan)
    if likelihood.nodes == 1:
        return likelihood
    points = random.normal(0, 0.35, (3, likelihood.density.size))
    values = np.nan_to_num(log_density(likelihood, points), neginf=0)
    for order in ORDERS[2:7]:
        finer = bind(design, evidence, replace(likelihood.plan, order=order))
        if finer.plan.sampled != likelihood.plan.sampled or not _is_affordable(finer):
            break
        finer_values = np.nan_to_num(log_density(finer, points), neginf=0)
        if np.median(np.abs(finer_values - values)) < 0.01 * np.sqrt(likelihood.table.weights.sum()):
            break
        likelihood, values = finer, finer_values
    return likelihood


def _is_affordable(likelihood: Likelihood) -> bool:
    small = likelihood.nodes <= MAX_NODES or likelihood.nodes * len(likelihood.table) <= SMALL_GRID
    # With a survey design, or very many rows, the latents cannot be sampled instead.
    return bool(small or likelihood.table.survey or likelihood.table.weights.sum() > MAX_SAMPLED)


def _refine(likelihood: Likelihood, evidence: Evidence, points: Floats, lowest: int, tolerance: float) -> Likelihood:
    """The fewest nodes, from the order `lowest` up, that a finer rule agrees with.

    Failing that, sample more latents.
    """
    likelihood = _widen(likelihood, evidence, points, tolerance)
    if likelihood.nodes == 1:
        return likelihood
    plan, design = likelihood.plan, replace(likelihood.design, transform=likelihood.density.transform)
    tried: list[tuple[Likelihood, Floats]] = []
    for order in ORDERS[ORDERS.index(lowest) :]:
        finer = likelihood if order == plan.order else bind(design, evidence, replace(plan, order=order))
        if finer.plan.sampled != plan.sampled or (tried and not _is_affordable(tried[-1][0])):
            break
        values = log_density(finer, points)
        usable = np.isfinite(values)
        for coarser, own in tried if order > plan.order and usable.any() else ():
            if np.ptp((values - own)[usable]) < tolerance:
                return coarser
        tried.append((finer, values))
    if not (stage := next((each for each in reversed(likelihood.density.stages) if each.log_weights.size > 1), None)):
        raise InputError(
            "validation: its latents cannot be integrated out closely. Keep only the rows that have the truth."
        )
    sampled = plan.sampled | {latent.name for latent in stage.normals}
    return bind(design, evidence, replace(plan, order=ORDERS[2], sampled=sampled))


def _widen(likelihood: Likelihood, evidence: Evidence, points: Floats, tolerance: float) -> Likelihood:
    """With latent counts summed far enough that going twice as far changes nothing."""
    design = replace(likelihood.design, transform=likelihood.density.transform)
    while plan := likelihood.plan if likelihood.plan.window else None:
        wider = bind(design, evidence, replace(plan, window=2 * plan.window))
        gain = log_density(wider, points) - log_density(likelihood, points)
        if not (np.nan_to_num(gain, nan=0.0) > tolerance).any():
            break
        likelihood = wider
    return likelihood
