"""Checks of the model: against data drawn from its own posterior, and for its reliance on priors."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bayes.maths.backend import NUMPY
from mismeasure.bayes.maths.families import Random
from mismeasure.bayes.modelling.binding import without_gaps
from mismeasure.bayes.modelling.forward import simulated
from mismeasure.bayes.modelling.model import Model
from mismeasure.bayes.modelling.units import grouping
from mismeasure.data.columns import Table, all_distinct, distinct
from mismeasure.errors import listing

REPLICATES, CELLS = 60, 12_000
SURPRISE = 4.5
"""In sds of the replicates. It is high because many statistics are looked at."""
LEANING = 0.3
MAX_COMPARED = 40


@dataclass(frozen=True, slots=True)
class Check:
    name: str
    passed: bool
    message: str


def predictive_checks(model: Model, params: Floats, random: Random) -> list[Check]:
    """In each array below, the first row is the data and the others are replicates."""
    table = _some_units(model, random)
    drawn = simulated(model, table, params[np.linspace(0, len(params) - 1, REPLICATES).astype(int)], random)
    outcomes = {
        name: np.vstack([table.values[name], drawn[name] + 0 * table.values[name]])
        for name in model.nodes
        if name in table.values and np.isfinite(table.values[name]).sum() > 3
    }
    with np.errstate(all="ignore"):
        fit = _worst(_fit_statistics(model, table, outcomes))
        independence = _worst(_partial_correlations(model, table, outcomes))
    return [
        Check(
            "fit",
            not fit,
            f"The model fits the data poorly: {fit}." if fit else "Data drawn from the fit resemble the real data.",
        ),
        Check(
            "independence",
            not independence,
            f"The data contradict an independence that the model assumes: {independence}. A term or a link "
            "may be missing."
            if independence
            else "The data show no link that the model lacks.",
        ),
    ]


def prior_check(draws: Mapping[str, Floats], log_prior: Floats, ess: float) -> Check:
    """Power-scaling: doubling the prior's weight moves a mean by about its covariance with the log prior."""
    leaning = {}
    for name, values in draws.items():
        own = log_prior[:: -(-len(log_prior) // len(values))][: len(values)]
        if values.std() > 1e-12 * np.abs(values).max() and len(own) == len(values):
            scores, centred = (values - values.mean()) / values.std(), own - own.mean()
            noise = 3 * centred.std() / np.sqrt(max(min(ess, len(values)), 1))
            leaning[name] = max(abs(np.mean(scores * centred)), -np.mean(scores**2 * centred) / 1.4) - noise
    names = sorted((name for name, amount in leaning.items() if amount > LEANING), key=lambda name: -leaning[name])
    if not names:
        return Check("priors", True, "Doubling the weight of the priors would change little.")
    shown = listing(names, str)
    return Check("priors", False, f"These lean on the priors, so check that you believe them: {shown}.")


def _some_units(model: Model, random: Random) -> Table:
    """One row for each counted unit, or a random share of them if they are many."""
    table, unit = model.table, next((line.unit for line in model.lines if line.unit), None)
    share = min(CELLS / len(model.nodes) / table.weights.sum(), 1.0)
    if unit:
        owner = grouping(table, unit)[1]
        table = table.take((random.permutation(owner.max() + 1) < max(share * (owner.max() + 1), 20))[owner])
        share = min(4 * CELLS / table.weights.sum(), 1.0)
    copies = random.binomial(table.weights.astype(np.int64), share)
    return replace(table.take(np.repeat(np.arange(len(table)), copies)), weights=np.ones(copies.sum()))


def _worst(statistics: Iterator[tuple[str, Floats]]) -> str:
    """The most surprising statistic in words, if any is surprising."""
    found = [(0.0, "")]
    for words, values in statistics:
        own, others = values[0], values[1:][np.isfinite(values[1:])]
        if (
            len(others) > REPLICATES / 2
            and np.isfinite(own)
            and not others.min() <= own <= others.max()
            and others.std() > 1e-9 * abs(own)
        ):
            low, high = np.quantile(others, [0.025, 0.975])
            digits = max(3, 2 + int(np.log10(max(abs(own) / others.std(), 1))))
            found.append(
                (
                    abs(own - others.mean()) / others.std(),
                    f"{words} is {own:.{digits}g}, where the model expects {low:.{digits}g} to {high:.{digits}g}",
                )
            )
    surprise, message = max(found)
    return message if surprise > SURPRISE else ""


def _covariates(model: Model, table: Table) -> list[str]:
    return [
        name
        for name in table.values
        if name not in model.nodes and any(name in node.parents for node in model.nodes.values())
    ]


def _fit_statistics(model: Model, table: Table, outcomes: Mapping[str, Floats]) -> Iterator[tuple[str, Floats]]:
    for name, everything in outcomes.items():
        node, seen = model.nodes[name], np.isfinite(everything[0])
        rows = grouping(table, node.unit)[0]
        values = everything[:, rows[seen[rows]]]
        yield f"the mean of {name}", values.mean(axis=1)
        if node.family.kind != "class":
            scores = (values - values.mean(axis=1, keepdims=True)) / values.std(axis=1, keepdims=True)
            squares = scores * scores
            yield f"the log of the sd of {name}", np.log(values.std(axis=1))
            yield f"the skewness of {name}", (squares * scores).mean(axis=1)
            yield f"the log of the kurtosis of {name}", np.log((squares * squares).mean(axis=1))
            if node.family.discrete:
                yield f"the share of zeros in {name}", (values == 0).mean(axis=1)
        for unit in sorted({line.unit for line in model.lines if line.unit} - {node.unit}):
            owner = np.unique(table.values[unit][seen], return_inverse=True)[1]
            means = NUMPY.add_by(everything[:, seen], owner, owner.max() + 1) / np.bincount(owner)
            yield f"the spread of {name} between units of {unit}", means.std(axis=1)
    classes = [name for name in outcomes if model.nodes[name].family.kind == "class"]
    few = [
        without_gaps(table.values[name])
        for name in _covariates(model, table)
        if len(np.unique(table.values[name])) <= 60
    ]
    strata = distinct(few, len(table), most=len(table) // 20) or all_distinct([], len(table))
    if classes:
        cells, size = strata[1], len(strata[0])
        for name in classes[:10]:
            levels = table.scales[name].values
            if size * (len(levels) + 1) <= 1_000_000 // REPLICATES * 8:
                cells, size = (
                    cells * (len(levels) + 1) + np.searchsorted(levels, outcomes[name]),
                    size * (len(levels) + 1),
                )
        roots = np.sqrt(
            [np.bincount(row, minlength=size) for row in np.broadcast_to(cells, outcomes[classes[0]].shape)]
        )
        yield (
            f"the misfit of the joint table of {', '.join(classes[:10])} (Freeman-Tukey)",
            4 * ((roots - roots[1:].mean(axis=0)) ** 2).sum(axis=1),
        )


def _partial_correlations(model: Model, table: Table, outcomes: Mapping[str, Floats]) -> Iterator[tuple[str, Floats]]:
    """Between each outcome and every variable that it has no arrow to, given all the other variables."""
    columns = list(outcomes.items())
    for name in _covariates(model, table):
        values, scale = without_gaps(table.values[name]), table.scales.get(name)
        if scale is None or len(scale) == 2:
            columns.append((name, values))
        elif len(scale) <= 8:
            columns += [(name, 1.0 * (values == level)) for level in scale.values[1:]]
    columns = columns[:MAX_COMPARED]
    if not outcomes or len(columns) < 2 or len(table) < 5 * len(columns):
        return
    stacked = np.stack(np.broadcast_arrays(*(values for _, values in columns)), axis=1)
    stacked = np.where(seen := np.isfinite(stacked), stacked, 0.0)
    stacked -= seen * (stacked.sum(axis=2, keepdims=True) / seen.sum(axis=2, keepdims=True))
    stacked /= np.sqrt((stacked * stacked).sum(axis=2, keepdims=True)) + 1e-300
    precision = np.linalg.inv(stacked @ stacked.transpose(0, 2, 1) + 1e-8 * np.eye(len(columns)))
    for i, (a, _) in enumerate(columns[: len(outcomes)]):
        for j, (b, _) in enumerate(columns[i + 1 :], i + 1):
            if b not in model.nodes[a].parents and not (b in model.nodes and a in model.nodes[b].parents):
                yield (
                    f"the partial correlation of {a} and {b}",
                    -precision[:, i, j] / np.sqrt(precision[:, i, i] * precision[:, j, j]),
                )
