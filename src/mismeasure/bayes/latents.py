"""Each unit's true value, from its conditional distribution given each posterior draw."""

from dataclasses import dataclass, replace

import numpy as np

from mismeasure.arrays import Array, Floats
from mismeasure.bayes.integration.likelihood import Likelihood, Stage, taken
from mismeasure.bayes.integration.planning import first_plan, workable
from mismeasure.bayes.maths import special
from mismeasure.bayes.maths.backend import NUMPY
from mismeasure.bayes.maths.families import Random
from mismeasure.bayes.maths.quadrature import line_rule
from mismeasure.bayes.modelling.evidence import evidence
from mismeasure.bayes.modelling.model import Model
from mismeasure.bayes.modelling.units import grouping
from mismeasure.bayes.sampling.posterior import Posterior
from mismeasure.data.columns import Table
from mismeasure.errors import InputError
from mismeasure.notation.scales import Scale
from mismeasure.notation.terms import Read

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


def truths(model: Model, posterior: Posterior, name: str, table: Table | None = None) -> Truths:
    """For the fitted rows, or for a new `table`."""
    node, own = model.nodes[name], table is None
    table = model.table if table is None else table
    found = evidence(model.nodes, table, keep=name)
    first = grouping(table, node.unit)[0]
    labels = (
        [table.scales[node.unit].names[i] for i in table.codes(node.unit)[first]] if node.unit else table.rows.tolist()
    )
    known = found.table.values[name][first]
    classes = table.scales[name] if node.family.kind == "class" else None
    if not np.isnan(known).any():
        samples, weights = known[None], np.ones((1, 1))
        columns = _summary(classes, [(samples, weights)], np.random.default_rng(0), 1)
        return Truths(name, node.unit or "row", labels, _named(columns, classes))
    fitted = posterior.planned.plan
    plan = replace(first_plan(found, max(fitted.order, 33) if own else 101), explicit=True)
    if not own and plan.sampled:
        raise InputError(
            f"latent: {min(plan.sampled)!r} is sampled with the fit, so new rows must be fitted together with the old."
        )
    model = replace(model, transform=posterior.planned.likelihood.transform)
    current = workable(model, found, replace(plan, sampled=fitted.sampled if own else plan.sampled, order=3))
    if current.plan.sampled - fitted.sampled:
        raise InputError(
            f"latent: the values of {name!r} cannot be drawn apart from the fit. Leave out the rows in which "
            "it is empty."
        )
    random, likelihood = np.random.default_rng(0), current.likelihood
    stages = [stage for stage in (likelihood.rows, likelihood.units) if stage]
    work = current.work / current.nodes * np.prod([_node_count(stage, plan.order) for stage in stages])
    draws = posterior.thinned(int(np.clip(MAX_WORK / work, 100, 4_000)))[:, : likelihood.size]
    draws = draws[random.permutation(len(draws))]
    size = max(int(CHUNK / work), 1)
    shifts = {x.name: (random.permutation(len(draws)) + 0.5) / len(draws) for stage in stages for x in stage.normals}
    chunks = (
        _weighted(
            _randomised(likelihood, plan.order, {key: shift[i : i + size] for key, shift in shifts.items()}, random),
            draws[i : i + size],
            name,
            node.unit,
        )
        for i in range(0, len(draws), size)
    )
    count = len(grouping(current.table, node.unit)[0])
    columns = _summary(classes, chunks, random, -(-int(min(PICKS, MAX_PICKED / count)) // len(draws)))
    places = np.arange(count) if node.unit else current.pattern
    spread = [np.broadcast_to(column, count)[places] for column in columns]
    return Truths(name, node.unit or "row", labels, _named(spread, classes))


def _named(columns: list[Floats], classes: Scale | None) -> dict[str, Floats]:
    return dict(
        zip(
            [f"P({level})" for level in classes.names] if classes else ["mean", "sd", "lower", "upper"],
            columns,
            strict=True,
        )
    )


def _node_count(stage: Stage, order: int) -> int:
    return (
        1
        if not stage.normals
        else 2
        if stage.log_weights.size == 1
        else order
        if len(stage.scores) == 1
        else RANDOM_NODES
    )


def _randomised(likelihood: Likelihood, order: int, shifts: dict[str, Floats], random: Random) -> Likelihood:
    """Give every normal latent scores that differ from draw to draw, so that together they fill its distribution."""

    def changed(stage: Stage | None) -> Stage | None:
        if stage is None or not stage.normals:
            return stage
        count, scores, log_weights = _node_count(stage, order), {}, np.zeros((1, 1))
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

        def shaped(values: Floats) -> Floats:
            return values.reshape(len(values), *[1] * (stage.axis + 5), -1, *[1] * (-stage.axis - 1))

        return stage._replace(
            scores={name: shaped(values) for name, values in scores.items()}, log_weights=shaped(log_weights)
        )

    return likelihood._replace(rows=changed(likelihood.rows), units=changed(likelihood.units))


def _weighted(likelihood: Likelihood, free: Floats, name: str, unit: str | None) -> tuple[Floats, Floats]:
    """A latent's values and their weights, as [draw, point, owner]."""
    with np.errstate(all="ignore"):
        params, values, _ = likelihood.unpacked(NUMPY, free)
        log_weight: Array = np.zeros((len(free), 1, 1, 1, 1, 1))
        if Read(name) not in values:
            if likelihood.units and (unit or likelihood.into_units):
                joint, values = likelihood.unit_joint(NUMPY, params, values)
                log_weight = log_weight + joint - likelihood.units.marginal(NUMPY, joint)
            if likelihood.rows and not unit:
                joint, values = likelihood.rows.joint(NUMPY, params, values)
                log_weight = taken(NUMPY, log_weight, likelihood.into_units.owners if likelihood.into_units else None)
                log_weight = log_weight + joint - likelihood.rows.marginal(NUMPY, joint)
    value, weight = (
        part.reshape(len(free), -1, part.shape[-1])
        for part in np.broadcast_arrays(values[Read(name)], np.exp(log_weight))
    )
    return value, weight / weight.sum(axis=1, keepdims=True)


def _summary(classes: Scale | None, chunks: Array, random: Random, picks: int) -> list[Floats]:
    sums: Array = 0.0
    count, picked, centre = 0, [], None
    for values, weights in chunks:
        values, weights = (part.reshape(-1, *values.shape[-2:]) for part in np.broadcast_arrays(values, weights))
        count += len(values)
        if classes:
            sums = sums + np.array([(weights * (values == level)).sum(axis=(0, 1)) for level in classes.values])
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
    mean, square = sums / count
    return [
        centre + mean,
        np.sqrt(np.maximum(square - mean**2, 0)),
        *(centre + np.quantile(np.concatenate(picked), [0.025, 0.975], axis=0)),
    ]
