"""One binary test of a binary truth, in groups: the model of `prevalence` and `table`.

The data fix each group's share of positives, q = p se + (1 - p) (1 - sp), and leave the rest to the priors. So the
posterior is a thin curved sheet, which is slow for any general sampler. In coordinates that include q it is nearly a
product of betas (Gustafson, 2005), and draws from those need only be reweighted.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bayes.design.nodes import Node
from mismeasure.bayes.design.parameters import ONE, RATE, REAL, Parameter, Role
from mismeasure.bayes.estimators.interface import Declined, Estimate, Target
from mismeasure.bayes.families.bernoulli import Bernoulli
from mismeasure.bayes.families.links import logit
from mismeasure.bayes.likelihood.likelihood import Likelihood
from mismeasure.bayes.maths.backend import NUMPY, Random
from mismeasure.bayes.maths.priors import fixed
from mismeasure.bayes.spec.lines import RATES, Misclassified
from mismeasure.bayes.thresholds import CHAINS
from mismeasure.parallel import Progress

SPARE, MOST_PROPOSED = 3, 2_000_000
"""The weighted draws are worth this many times those that are kept, so that few are kept twice."""
Proposals = tuple[dict[int, Floats], Floats]
"""Each slot's values, and their log weights."""
Block = Callable[[Random, int], Proposals]


@dataclass(frozen=True, slots=True)
class _Group:
    """`log_odds` is that of a true positive. `counts` is [truth, test], each as negative, positive and empty."""

    log_odds: Parameter
    counts: Floats


@dataclass(frozen=True, slots=True)
class OneTest:
    name: str = "Importance sampling"

    def run(self, target: Target, progress: Progress) -> Estimate | Declined:
        likelihood, kept = target.likelihood, CHAINS * target.ess // 2
        if not (blocks := _blocks(likelihood)):
            return Declined("the model is not one test of a binary truth")
        transform = likelihood.density.transform
        values = transform.forward(NUMPY, np.zeros((kept, transform.shared)))[0].copy()
        for block in blocks:
            if (drawn := _resample(block, target.random, kept)) is None:
                return Declined("the data are at odds with the priors, so too few draws had any weight")
            values[:, list(drawn)] = np.transpose(list(drawn.values()))
        draws = transform.free_scalars(values)[: kept // CHAINS * CHAINS]
        return Estimate(draws.reshape(CHAINS, -1, transform.shared), likelihood, "importance sampling")


def _resample(block: Block, random: Random, kept: int) -> dict[int, Floats] | None:
    """Systematic resampling."""
    count = (SPARE + 1) * kept
    while count <= MOST_PROPOSED:
        values, log_weights = block(random, count)
        weights = np.nan_to_num(np.exp(log_weights - np.nanmax(np.append(log_weights, -1e300))))
        worth = weights.sum() ** 2 / max(weights @ weights, 1e-300)
        if worth >= SPARE * kept:
            places = np.searchsorted(
                np.cumsum(weights), (random.permutation(kept) + random.random()) / kept * weights.sum()
            )
            return {slot: own[places] for slot, own in values.items()}
        count = int(1.2 * count * SPARE * kept / max(worth, 1))
    return None


def _blocks(likelihood: Likelihood) -> list[Block]:
    """The independent parts of the posterior; none if the model has another shape."""
    design, table = likelihood.design, likelihood.table
    tests = [node for node in design.nodes.values() if isinstance(node.line.law, Misclassified)]
    if len(tests) != 1 or design.transform.constraints or design.effects or any(n.unit for n in design.nodes.values()):
        return []
    if table.survey or design.validation:
        return []
    test, truth = tests[0], design.nodes.get(str(tests[0].line.truth))
    plain = test.family == Bernoulli() and not test.line.law.formulas() and truth in likelihood.evidence.hidden
    others = [node for node in design.nodes.values() if node is not test and node is not truth]
    if not plain or truth is None or any(node.parents or np.isnan(table.values[node.name]).any() for node in others):
        return []
    groups = {node.name: list(_groups(likelihood, node, test)) for node in (truth, *others)}
    if not all(groups.values()) or (test.line.law.by and {test.line.law.by} != truth.parents):
        return []
    blocks: list[Block] = [partial(_exact, groups[node.name][0]) for node in others]
    sets = [[group] for group in groups[truth.name]] if test.line.law.by else [groups[truth.name]]
    for level, members in enumerate(sets):
        rates = [_rate(likelihood, test, key, level) for key in RATES]
        if not any(group.counts[:2].any() for group in members):
            blocks.append(partial(_from_rates, members, rates[0], rates[1]))
        elif len(members) == 1 and not any(rate.is_fixed for rate in rates):
            ordered = rates[0].slot in design.rate_pairs
            blocks.append(partial(_from_predictive_values, members[0], rates[0], rates[1], ordered))
        else:
            return []
    return blocks


def _groups(likelihood: Likelihood, node: Node, test: Node) -> Iterator[_Group]:
    """Nothing, unless the node has one free log odds of its own for each level of at most one column."""
    table, by_slot = likelihood.table, {parameter.slot: parameter for parameter in likelihood.design.parameters}
    pieces = node.arguments["eta"].pieces if node.family == Bernoulli() else ()
    if len(pieces) != 1 or pieces[0].factors or len(pieces[0].keys) > 1:
        return
    log_odds = [by_slot.get(slot) for slot in pieces[0].slots.ravel().tolist()]
    if all(each and each.limits == REAL and not each.centred for each in log_odds):
        level = table.codes(pieces[0].keys[0]) if pieces[0].keys else np.zeros(len(table), int)
        cells = [np.where(np.isnan(table.values[n]), 2, table.codes(n)) for n in (node.name, test.name)]
        counts = np.bincount(9 * level + 3 * cells[0] + cells[1], table.weights, 9 * len(log_odds)).reshape(-1, 3, 3)
        yield from (_Group(each, own.astype(float)) for each, own in zip(filter(None, log_odds), counts, strict=True))


def _rate(likelihood: Likelihood, test: Node, key: str, level: int) -> Parameter:
    design, stem = likelihood.design, f"{test.line.name}.{key}"
    if estimated := [each for each in design.parameters if each.role is Role.RATE and each.key.stem == stem]:
        return estimated[level]
    value = test.line.law.arguments[key].value(design.spec.constants)  # type: ignore[union-attr]
    return Parameter(design.parameters[0].key, Role.CONSTANT, ONE, fixed(value), "line", RATE)


def _log_prior(parameter: Parameter, values: Floats) -> Floats:
    inside = (values > parameter.limits[0]) & (values < parameter.limits[1])
    return np.where(inside, parameter.prior.log_kernel(values), -np.inf)


def _share_prior(group: _Group, share: Floats) -> Floats:
    """The log density that the prior of the log odds gives to the share."""
    return np.asarray(_log_prior(group.log_odds, logit(share)) - np.log(share * (1 - share)))


def _beta(random: Random, counts: Floats, size: int) -> Floats:
    return random.beta(counts[1] + 1, counts[0] + 1, size)


def _exact(group: _Group, random: Random, size: int) -> Proposals:
    share = _beta(random, group.counts.sum(axis=1), size)
    return {group.log_odds.slot: logit(share)}, _share_prior(group, share)


def _from_rates(
    groups: list[_Group], sensitivity: Parameter, specificity: Parameter, random: Random, size: int
) -> Proposals:
    """The rates come from their priors. Then p = (q - 1 + sp) / (se + sp - 1), whose Jacobian is that divisor."""
    values, log_weights, drawn = {}, np.zeros(size), []
    for rate in (sensitivity, specificity):
        drawn.append(np.full(size, rate.prior.arguments[0]) if rate.is_fixed else rate.prior.draws(random, size))
        if not rate.is_fixed:
            values[rate.slot] = drawn[-1]
            log_weights += np.where(np.isfinite(_log_prior(rate, drawn[-1])), 0.0, -np.inf)
    youden = drawn[0] + drawn[1] - 1
    for group in groups:
        share = (_beta(random, group.counts[2], size) - 1 + drawn[1]) / youden
        values[group.log_odds.slot] = logit(share)
        log_weights += _share_prior(group, share) - np.log(youden)
    return values, log_weights


def _from_predictive_values(
    group: _Group, sensitivity: Parameter, specificity: Parameter, ordered: bool, random: Random, size: int
) -> Proposals:
    """With validated rows, q and the truth's share at each result are betas. The Jacobian is q(1 - q) / p(1 - p)."""
    positive = _beta(random, group.counts.sum(axis=0), size)
    missed, confirmed = (_beta(random, group.counts[:, result], size) for result in (0, 1))
    share = positive * confirmed + (1 - positive) * missed
    rates = positive * confirmed / share, (1 - positive) * (1 - missed) / (1 - share)
    log_weights = _share_prior(group, share) + _log_prior(sensitivity, rates[0]) + _log_prior(specificity, rates[1])
    log_weights += np.log(positive * (1 - positive) / (share * (1 - share)))
    log_weights += group.counts[1, 2] * np.log(share) + group.counts[0, 2] * np.log1p(-share)
    values = {group.log_odds.slot: logit(share), sensitivity.slot: rates[0], specificity.slot: rates[1]}
    return values, np.where(ordered & (rates[0] + rates[1] <= 1), -np.inf, log_weights)
