"""Several models of the same data, each scored by leave-one-out."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from mismeasure.arrays import Floats, Ints
from mismeasure.bayes.design.nodes import Node
from mismeasure.bayes.design.units import grouping
from mismeasure.bayes.estimators.estimation import estimate_posterior
from mismeasure.bayes.families.cox import Cox
from mismeasure.bayes.families.hurdle import Hurdle
from mismeasure.bayes.fitting import Model, Sampling, fit_model
from mismeasure.bayes.maths.backend import NUMPY
from mismeasure.bayes.post.loo import LeftOut, leave_one_out
from mismeasure.bayes.spec.lines import Coarse
from mismeasure.data.table import Table
from mismeasure.errors import InputError, listing, option
from mismeasure.parallel import silent

REFIT_ESS = 1_000


@dataclass(frozen=True, slots=True)
class Scored:
    left_out: LeftOut
    problems: list[str]


def shared_units(models: Mapping[str, Model], node: str | None) -> tuple[str | None, Ints]:
    """The column of the units that are left out, and each row's unit. Models that cannot be compared are refused."""
    (first_name, first), *_ = models.items()
    for name, model in models.items():
        if model.table.survey or any(parameter.held for parameter in model.design.parameters):
            raise InputError(
                f"{name}: with a survey design or `bias` the draws are no posterior, so no unit can be left out of "
                "them. Compare the models without those keys."
            )
        scored = _scored(model, node)
        if node and not scored:
            raise InputError(
                f"{option('node')}: in {name}, {node!r} is no column with a line. Name one that every model has."
            )
        if scored.keys() != (wanted := _scored(first, node)).keys():
            raise InputError(
                f"{first_name} scores {listing(wanted)}, but {name} scores {listing(scored)}, so they are models of "
                f"different data. Give each a line for the same columns, or score one with {option('node')}."
            )
        same = np.array_equal(model.table.rows, first.table.rows) and np.array_equal(
            model.table.weights, first.table.weights
        )
        if not same:
            raise InputError(
                f"{first_name} and {name} use different rows or counts, so they are models of different data. Give "
                "both the same `count`, and drop the same rows."
            )
        for column in (column for column in scored if _record(model, scored[column]) != _record(first, wanted[column])):
            raise InputError(
                f"{first_name} and {name} take {column!r} as different kinds of data, so their scores are on different "
                "scales. A count or a class cannot be compared with a density, nor cox with another family or with "
                "other strata, nor a column with other limits, events or entry times."
            )
    units = {model.design.main_unit: model.table for model in models.values() if model.design.main_unit}
    if len(units) > 1:
        raise InputError(f"The models have different units ({listing(units)}), so no one unit can be left out of all.")
    unit, table = units.popitem() if units else (None, first.table)
    return unit, grouping(table, unit)[1]


def _scored(model: Model, node: str | None) -> dict[str, Node]:
    nodes = model.design.nodes
    return {name: nodes[name] for name in sorted(nodes) if name in model.table.values and node in (None, name)}


def _record(model: Model, node: Node) -> tuple[object, ...]:
    """What a score of the node is the chance, or the density, of."""
    evidence, law = model.evidence(), node.line.law
    truth = law.truth if isinstance(law, Coarse) else node.name
    limits = [part.tobytes() for part in evidence.censoring.get(truth, ()) if np.isfinite(part).any()]
    has_atom = isinstance(node.family, Hurdle) and not node.family.discrete
    return (
        node.family.discrete,
        has_atom,
        isinstance(node.family, Cox) and [law.by],
        node.watch and node.watch.entry,
        node.unit,
        np.isnan(model.table.values[node.name]).tobytes(),
        limits,
    )


def score_model(task: tuple[Model, Sampling, Ints, str | None]) -> Scored:
    model, sampling, owner, node = task
    fit = fit_model(model, sampling, checked=False)

    def refit(table: Table) -> Floats:
        fewer, random = replace(fit.model, table=table), np.random.default_rng(sampling.seed)
        estimate = estimate_posterior(fewer.design, fewer.evidence(), "auto", REFIT_ESS, random, silent).estimate
        return np.asarray(estimate.likelihood.density.transform.forward(NUMPY, estimate.thin(4 * REFIT_ESS))[0])

    with np.errstate(all="ignore"):
        left_out = leave_one_out(fit.posterior.estimate.likelihood, model.table, fit.theta, owner, node, refit)
    return Scored(left_out, fit.problems)
