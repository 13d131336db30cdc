"""Each unit's true value, from its conditional distribution given each posterior draw."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from mismeasure.arrays import Array, Floats
from mismeasure.bayes.design.nodes import Node, names_in
from mismeasure.bayes.design.units import grouping
from mismeasure.bayes.estimators.interface import Estimate
from mismeasure.bayes.families.base import Continuous, Support
from mismeasure.bayes.families.cox import Cox
from mismeasure.bayes.likelihood.evidence import gather_evidence
from mismeasure.bayes.likelihood.joint import Stage
from mismeasure.bayes.likelihood.likelihood import Likelihood, bind, first_plan
from mismeasure.bayes.maths import special
from mismeasure.bayes.maths.backend import NUMPY, Random, is_possible
from mismeasure.bayes.maths.moments import tails
from mismeasure.bayes.maths.quadrature import line_rule
from mismeasure.bayes.post.predict import BoundNode
from mismeasure.bayes.post.support import Rule, support_of_rows, support_of_units, with_rule
from mismeasure.bayes.spec.lines import Coarse
from mismeasure.data.table import Table
from mismeasure.errors import InputError
from mismeasure.notation.scales import Scale
from mismeasure.notation.terms import Read, reads
from mismeasure.operators import evaluate

MAX_WORK, CHUNK = 5e7, 500_000
PICKS, MAX_PICKED = 4_000, 4e7
RANDOM_NODES = 400


@dataclass(frozen=True, slots=True)
class Truths:
    """A row for each row of the data, or for each unit.

    `columns` has mean, sd, lower and upper, or each class's probability.
    """

    name: str
    key: str
    labels: list[str] | list[int]
    columns: dict[str, Floats]


def truths(estimate: Estimate, table: Table, name: str, level: float, *, fitted: bool) -> Truths:
    """For the table that was `fitted`, or for new rows."""
    design = replace(estimate.likelihood.design, transform=estimate.likelihood.density.transform)
    node, evidence = design.nodes[name], gather_evidence(design.nodes, table)
    if isinstance(node.family, Cox) or isinstance(node.line.law, Coarse):
        raise InputError(f"latent: the values of {name!r} cannot be drawn. Ask for a variable that it depends on.")
    first = grouping(table, node.unit)[0]
    labels = (
        [table.scales[node.unit].names[i] for i in table.codes(node.unit)[first]] if node.unit else table.rows.tolist()
    )
    known, random = evidence.table.values[name][first], np.random.default_rng(0)
    classes = table.scales[name] if node.family.support is Support.CLASSES else None
    if not np.isnan(known).any():
        return Truths(
            name,
            node.unit or "row",
            labels,
            _named(_summary(classes, [(known[None], np.ones((1, 1)))], random, 1, level), classes),
        )
    # What nothing depends on is drawn from its own line, unless it is normal and so integrates with the rest.
    is_leaf = isinstance(node.family, Continuous) and not (node.family.as_gaussian() or evidence.is_hidden(name))
    derived = [read.name for read in reads(design.definitions.get(name, Read(name)))]
    evidence = gather_evidence(design.nodes, table, keep=names_in(node.fitted) if is_leaf else derived)
    before = estimate.likelihood.plan
    plan = replace(first_plan(evidence, max(before.order, 33) if fitted else 101, before.window), explicit=True)
    if not fitted and plan.sampled:
        raise InputError(
            f"latent: {min(plan.sampled)!r} is sampled with the fit, so new rows must be fitted together with the old."
        )
    likelihood = bind(design, evidence, replace(plan, sampled=before.sampled if fitted else plan.sampled, order=3))
    if likelihood.plan.sampled - before.sampled:
        raise InputError(
            f"latent: the values of {name!r} cannot be drawn apart from the fit. Leave out the rows in which "
            "it is empty."
        )
    if not fitted:
        check_rows_possible(likelihood, table, design.transform.forward(NUMPY, estimate.thin(1))[0])
    stages = likelihood.density.stages
    work = likelihood.work / likelihood.nodes * np.prod([node_count(stage, plan.order) for stage in stages])
    draws = estimate.thin(int(np.clip(MAX_WORK / work, 100, 4_000)))[:, : likelihood.density.size]
    draws = draws[random.permutation(len(draws))]
    names = [*(x.name for stage in stages for x in stage.normals), name]
    shifts = {each: (random.permutation(len(draws)) + 0.5) / len(draws) for each in dict.fromkeys(names)}
    size = max(int(CHUNK / work), 1)
    chunks = (
        _weighted(
            likelihood, node, draws[part], {key: shift[part] for key, shift in shifts.items()}, plan.order, random
        )
        for part in (slice(i, i + size) for i in range(0, len(draws), size))
    )
    count = len(grouping(likelihood.table, node.unit)[0])
    columns = _summary(classes, chunks, random, -(-int(min(PICKS, MAX_PICKED / count)) // len(draws)), level)
    places = np.arange(count) if node.unit else likelihood.pattern
    return Truths(
        name, node.unit or "row", labels, _named([np.broadcast_to(each, count)[places] for each in columns], classes)
    )


def check_rows_possible(likelihood: Likelihood, table: Table, theta: Floats) -> None:
    owner = grouping(likelihood.table, likelihood.unit)[1][likelihood.pattern]
    if not (possible := is_possible(likelihood.pointwise(theta)[0])[owner]).all():
        raise InputError(
            f"{table.origin}, row {table.rows[np.argmin(possible)]:,}: the fitted model gives these values no chance, "
            "as for a category that an item did not have. Correct the row, or list the item's categories under "
            "`levels` and fit again."
        )


def _named(columns: list[Floats], classes: Scale | None) -> dict[str, Floats]:
    return dict(
        zip(
            [f"P({level})" for level in classes.names] if classes else ["mean", "sd", "lower", "upper"],
            columns,
            strict=True,
        )
    )


def node_count(stage: Stage, order: int) -> int:
    if not stage.normals:
        return 1
    return 2 if stage.log_weights.size == 1 else order if len(stage.scores) == 1 else RANDOM_NODES


def shifted_rule(stage: Stage, order: int, shifts: dict[str, Floats], random: Random) -> Rule:
    """Scores that differ from draw to draw, so that together they fill each latent's distribution."""
    count, scores, log_weights = node_count(stage, order), {}, np.zeros((1, 1))
    for x in stage.normals:
        shift = shifts[x.name][:, None]
        if count == 2:
            scores[x.name] = special.ndtri(shift) * [1, -1]
        elif list(stage.scores) == [x.name]:
            nodes = line_rule(count)[0]
            scores[x.name] = nodes + (shift - 0.5) * (nodes[1] - nodes[0])
            log_weights = -0.5 * scores[x.name] ** 2
        else:
            scores[x.name] = special.ndtri((random.random((len(shift), count)).argsort(axis=1) + shift) / count)
    return {name: each[..., None] for name, each in scores.items()}, log_weights[..., None]


@np.errstate(all="ignore")
def _weighted(
    likelihood: Likelihood, node: Node, free: Floats, shifts: dict[str, Floats], order: int, random: Random
) -> tuple[Floats, Floats]:
    """A node's values and their weights, as [draw, point, owner]."""
    density = with_rule(likelihood.density, partial(shifted_rule, order=order, shifts=shifts, random=random))
    theta, values, _ = density.unpack(NUMPY, free)
    log_weight: Array = np.zeros((len(free), 1, 1, 1, 1, 1))
    if node.name in likelihood.plan.sampled:
        value = values[Read(node.name)]
    elif node.unit and likelihood.evidence.is_hidden(node.name):
        values, log_weight = support_of_units(density, theta, values)
        value = values[Read(node.name)]
    else:
        hidden, of_units, of_rows = support_of_rows(likelihood, density, theta, values)
        if term := likelihood.design.definitions.get(node.name):
            value = evaluate(np, term, lambda read: (likelihood.table.values | hidden)[read.name])
        else:
            value = (
                hidden[node.name] if node.name in hidden else _leaf(likelihood, node, theta, hidden, shifts[node.name])
            )
        value, log_weight = np.broadcast_arrays(value, of_units + of_rows)
        if node.unit:
            value, log_weight = (part[..., grouping(likelihood.table, node.unit)[0]] for part in (value, log_weight))
    value, weight = (
        part.reshape(len(free), -1, part.shape[-1]) for part in np.broadcast_arrays(value, np.exp(log_weight))
    )
    return value, weight / weight.sum(axis=1, keepdims=True)


def _leaf(likelihood: Likelihood, node: Node, theta: Floats, hidden: dict[str, Array], chance: Floats) -> Array:
    """Where it is unknown, the quantile at `chance` of its line's distribution, within any limit."""
    table, family, chance = likelihood.table, node.family, chance.reshape(-1, 1, 1, 1, 1, 1)
    assert isinstance(family, Continuous)
    args = BoundNode(node, table, np.arange(len(table)), hidden, conditional=True).arguments(theta, hidden)
    if limits := likelihood.evidence.censoring.get(node.name):
        low, high = (
            np.where(np.isfinite(end), np.exp(family.log_cdf(NUMPY, end, args)), open_)
            for end, open_ in ((limits.low, 0.0), (limits.high, 1.0))
        )
        chance = low + chance * (high - low)
    known = table.values[node.name]
    return np.where(np.isnan(known), family.quantile(chance.clip(1e-300, 1 - 1e-16), args), known)


def _summary(
    classes: Scale | None, chunks: Iterable[tuple[Floats, Floats]], random: Random, picks: int, level: float
) -> list[Floats]:
    sums: Array = 0.0
    count, picked, centre = 0, [], None
    for values, weights in chunks:
        values, weights = (part.reshape(-1, *values.shape[-2:]) for part in np.broadcast_arrays(values, weights))
        count += len(values)
        if classes:
            sums = sums + np.array([(weights * (values == each)).sum(axis=(0, 1)) for each in classes.values])
            continue
        centre = (values[0] * weights[0]).sum(axis=0) if centre is None else centre
        sums = sums + np.array([(weights * (values - centre) ** power).sum(axis=(0, 1)) for power in (1, 2)])
        passed = np.cumsum(weights, axis=1)
        for step in range(picks):
            chosen = (passed < (step + random.random((len(values), 1, values.shape[-1]))) / picks).sum(
                axis=1, keepdims=True
            )
            picked.append(
                (np.take_along_axis(values, chosen.clip(max=values.shape[1] - 1), axis=1)[:, 0] - centre).astype(
                    np.float32
                )
            )
    if classes:
        return list(sums / count)
    assert centre is not None
    mean, square = sums / count
    return [
        centre + mean,
        np.sqrt(np.maximum(square - mean**2, 0)),
        *(centre + np.quantile(np.concatenate(picked), tails(level), axis=0)),
    ]
