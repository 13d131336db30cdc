"""Refuse a model that neither the data's design nor a stated prior can identify.

A direction in which no unit's log likelihood moves, whatever the unit might have shown, is one that no sample
size would pin down. A binary node that reads a continuous latent counts as probit here, so that the
logit's exact shape does not pass for knowledge of the error.
"""

from dataclasses import replace

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bayes.integration.density import CHUNK_WORK, in_chunks
from mismeasure.bayes.integration.planning import Planned, first_plan, workable
from mismeasure.bayes.maths.backend import NUMPY, is_possible
from mismeasure.bayes.modelling.evidence import Evidence, evidence
from mismeasure.bayes.modelling.forward import simulated
from mismeasure.bayes.modelling.lines import Line
from mismeasure.bayes.modelling.model import Model
from mismeasure.bayes.modelling.parameters import Parameter
from mismeasure.bayes.modelling.units import grouping
from mismeasure.data.columns import Table
from mismeasure.errors import InputError, listing

FLAT = 1e-11
STEP = 1e-5
ROUNDS, MAX_WORK = 60, 2e9
QUICK_ROWS = 600


def check_identified(model: Model, found: Evidence) -> None:
    _check_spreads(model, found)
    open_ = [parameter for parameter in model.parameters if parameter.free and parameter.source != "name"]
    places = sorted({place for parameter in open_ for place in parameter.free})
    if not places:
        return
    random = np.random.default_rng(0)
    size = model.transform.shared + model.transform.local
    point = random.uniform(0.15, 0.4, size) * random.choice([-1, 1], size)
    information = np.zeros((len(places), len(places)))
    rank, stalled, spent = 0, 0, 0.0
    # Some rows of the data usually settle it. Otherwise add all of them, then data that the model might have given.
    for round_ in range(ROUNDS):
        table = (
            _head(model, len(places)) if round_ == 0 else model.table if round_ == 1 else _redrawn(model, point, random)
        )
        seen = found if table is model.table else evidence(model.nodes, table)
        current = workable(
            replace(model, rough=model.rough.take(np.searchsorted(model.table.rows, table.rows))),
            seen,
            replace(first_plan(seen, 17), probit=True),
        )
        extra = random.normal(0, 0.3, current.likelihood.size - len(point))
        information += _information(current, np.append(point, extra), places)
        scale = np.sqrt(np.maximum(np.diag(information), 1e-10 * max(np.diag(information).max(), 1e-6)))
        sizes, axes = np.linalg.eigh(information / scale / scale[:, None])
        flat = (sizes < FLAT) | (np.diag(information) @ axes**2 < 1e-15 * len(table))
        stalled, rank = stalled + 1 if (~flat).sum() <= rank else 0, int((~flat).sum())
        spent += 2 * len(places) * current.work
        if not flat.any() or (spent > MAX_WORK and not stalled):
            return
        if stalled >= 4 or (spent > MAX_WORK and round_ >= 2):
            break
    involved = {places[i] for i in np.flatnonzero((axes[:, flat] ** 2).sum(axis=1) > 1e-6)}
    raise _refusal(model, [parameter for parameter in open_ if involved & set(parameter.free)])


def _head(model: Model, parameters: int) -> Table:
    """Whole units from all over the table, enough for a quick answer."""
    owner = grouping(model.table, next((line.unit for line in model.lines if line.unit), None))[1]
    every = max(min(len(owner) // QUICK_ROWS, (owner.max() + 1) // (4 * parameters)), 1)
    return model.table.take(owner % every == 0)


def _redrawn(model: Model, point: Floats, random: np.random.Generator) -> Table:
    """Data from the model, with the same covariates and empty cells. A counted row stands for several draws."""
    table = model.table
    copies = np.minimum(table.weights, max(1, 2_000 // len(table))).astype(int)
    table = replace(table.take(np.repeat(np.arange(len(table)), copies)), weights=np.ones(copies.sum()))
    drawn = simulated(model, table, model.transform.computed(NUMPY, point[None])[0], random)
    return table.with_values({name: drawn[name][0] + 0 * table.values[name] for name in drawn if name in table.values})


def _information(current: Planned, point: Floats, places: list[int]) -> Floats:
    """The sum of outer products of the scores. Summing units in signed buckets keeps its flat directions."""
    likelihood, buckets = current.likelihood, 50 * len(places) + 1_000
    parts = sum(map(len, likelihood.weights))
    signs = np.random.default_rng(1).normal(size=parts) if parts > buckets else np.ones(parts)

    def scores(moves: Floats) -> Floats:
        with np.errstate(all="ignore"):
            params, values, _ = likelihood.unpacked(NUMPY, np.concatenate([point + moves, point - moves]))
            terms = np.concatenate([np.zeros((len(params), 0)), *likelihood.terms(NUMPY, params, values)], axis=1)
            slopes = np.where(is_possible(terms[: len(moves)]), terms[: len(moves)] - terms[len(moves) :], 0.0) / (
                2 * STEP
            )
        return np.asarray(NUMPY.add_by(np.nan_to_num(slopes) * signs, np.arange(parts) % buckets, buckets))

    moves = STEP * (np.arange(len(point)) == np.array(places)[:, None])
    found = in_chunks(scores, moves, max(int(CHUNK_WORK / current.work), 1))
    return found @ found.T


def _check_spreads(model: Model, found: Evidence) -> None:
    """Faults that the scores do not show: an outcome that is constant, or is so in each group; a group for each row."""
    named = {parameter.name for parameter in model.parameters if parameter.source == "name"}
    for line in (line for line in model.lines if line.kind in ("normal", "student", "lognormal", "gamma")):
        name, spread = line.names[0], "shape" if line.kind == "gamma" else "sd"
        if spread in line.args or f"{name}.{spread}" in named:
            continue
        values = np.concatenate([found.table.values[column] for column in line.names])
        if not np.isnan(values).any() and np.ptp(values) == 0:
            raise line.node.error(
                f"{name!r} has the same value in every row, so its {spread} cannot be estimated. Check the "
                f"column, or give {spread}=."
            )
        for terms, groups in line.formulas()["formula"].groups:
            rows = np.column_stack([model.table.values[group] for group in groups])[grouping(model.table, line.unit)[0]]
            count = len(np.unique(rows, axis=0))
            alone = count == len(rows) and len(line.names) == 1 and model.table.weights.max() == 1
            comparable = () in terms and len(line.names) == 1 and not line.unit and not np.isnan(values).any()
            if comparable and not alone and len(np.unique(np.column_stack([rows, values]), axis=0)) == count:
                raise _constant_within(line, groups)
            if alone and () in terms and line.kind != "gamma" and f"{name}.sd[{':'.join(groups)}]" not in named:
                raise line.node.error(
                    f"every group of {':'.join(groups)} has one row, so its effect cannot be told from the "
                    "residual. Remove the term."
                )


def _constant_within(line: Line, groups: tuple[str, ...]) -> InputError:
    name, unit = line.names[0], ":".join(groups)
    return line.node.error(
        f"{name!r} has one value in each group of {unit}, so no residual is left to estimate. Remove the group "
        f"term, and keep one row for each group{f', or write {name}[{unit}] on the left' * (len(groups) == 1)}."
    )


def _refusal(model: Model, parameters: list[Parameter]) -> InputError:
    names = [parameter.name for parameter in parameters]
    kinds = {line.kind for line in model.lines if any(name.startswith(f"{line.names[0]}.") for name in names)}
    fixes = []
    if "misclassified" in kinds:
        fixes += [
            "give the sensitivity and specificity (or the confusion matrix) in the line",
            "add a validated subsample, or more tests or populations",
        ]
    if "noisy" in kinds:
        fixes += [
            "give the error's sd, as in noisy(x, sd=0.3)",
            "add replicates, as in {w1, w2} ~ noisy(x), or a validated subsample",
        ]
    if not fixes and any(name not in model.table.values for name in model.nodes):
        fixes.append("fix each latent's origin and unit, as in x ~ normal(0, sd=1)")
    if not kinds & {"misclassified", "noisy"}:
        fixes.append("remove a predictor that is constant, never observed or determined by the others")
    example = next(
        (name for name in reversed(names) if any(word in name for word in (".sens", ".spec", ".sd"))),
        names[-1],
    )
    shown = listing(names, str)
    ways = "".join(
        f"\n  - {fix}" for fix in (*fixes, f"state what is known under [priors], by name, as for {example!r}")
    )
    return InputError(f"model: these data cannot identify {shown}, however many rows there are. Do one of these:{ways}")
