"""Refuse a model that neither the data's design nor a stated prior can identify.

A direction in which no unit's log likelihood moves, whatever the unit might have shown, is one that no sample
size would pin down. The links are replaced here by ones whose exact shape cannot pass for knowledge of the error.
"""

from dataclasses import replace

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bayes.design.design import Design
from mismeasure.bayes.design.parameters import Parameter, Role
from mismeasure.bayes.design.units import grouping
from mismeasure.bayes.families.base import SPREAD, Continuous
from mismeasure.bayes.likelihood.evidence import Evidence, study_evidence
from mismeasure.bayes.likelihood.likelihood import Likelihood, bind, first_plan
from mismeasure.bayes.likelihood.posterior import CHUNK_WORK, in_chunks
from mismeasure.bayes.maths.backend import NUMPY, Random, is_possible
from mismeasure.bayes.post.replicates import replicate
from mismeasure.bayes.spec.lines import Line, Misclassified, Noisy, Regression
from mismeasure.data.table import Table
from mismeasure.errors import InputError, listing

FLAT = 1e-11
STEP = 1e-5
ROUNDS, MAX_WORK = 60, 2e9
QUICK_ROWS = 600


def check_identified(design: Design, table: Table, validation: Table | None, evidence: Evidence) -> None:
    _check_spreads(design, table, evidence)
    open_ = [
        parameter
        for parameter in design.parameters
        if parameter.free and parameter.source != "name" and parameter.role is not Role.WIGGLE
    ]
    places = sorted({place for parameter in open_ for place in parameter.free})
    if not places:
        return
    random = np.random.default_rng(0)
    size = design.transform.shared + design.transform.local
    point = random.uniform(0.15, 0.4, size) * random.choice([-1, 1], size)
    information = np.zeros((len(places), len(places)))
    rank, stalled, spent = 0, 0, 0.0
    # Some rows of the data usually settle it. Otherwise add all of them, then data that the model might have given.
    for round_ in range(ROUNDS):
        rows = (
            _head(design, table, len(places))
            if round_ == 0
            else table
            if round_ == 1
            else _redrawn(design, table, point, random)
        )
        other = (
            _redrawn(design.validation, validation, point, random)
            if design.validation and validation and round_ > 1
            else validation
        )
        seen = evidence if rows is table else study_evidence(design, rows, other)
        plan = first_plan(seen, 17)
        current = bind(design, seen, replace(plan, shapeless=True, window=3 * plan.window))
        extra = random.normal(0, 0.3, current.density.size - len(point))
        information += _information(current, np.append(point, extra), places)
        information += _information(current.validation, point, places) if current.validation else 0.0
        scale = np.sqrt(np.maximum(np.diag(information), 1e-10 * max(np.diag(information).max(), 1e-6)))
        sizes, axes = np.linalg.eigh(information / scale / scale[:, None])
        flat = (sizes < FLAT) | (np.diag(information) @ axes**2 < 1e-15 * len(rows))
        stalled, rank = stalled + 1 if (~flat).sum() <= rank else 0, int((~flat).sum())
        spent += 2 * len(places) * current.work
        if not flat.any() or (spent > MAX_WORK and not stalled):
            return
        if stalled >= 4 or (spent > MAX_WORK and round_ >= 2):
            break
    involved = {places[i] for i in np.flatnonzero((axes[:, flat] ** 2).sum(axis=1) > 1e-6)}
    raise _refusal(design, [parameter for parameter in open_ if involved & set(parameter.free)])


def _head(design: Design, table: Table, parameters: int) -> Table:
    """Whole units from all over the table, enough for a quick answer."""
    owner = grouping(table, design.main_unit)[1]
    every = max(min(len(owner) // QUICK_ROWS, (int(owner.max()) + 1) // (4 * parameters)), 1)
    return table.take(owner % every == 0)


def _redrawn(design: Design, table: Table, point: Floats, random: Random) -> Table:
    """Data from the model, with the same covariates and empty cells. A counted row stands for several draws."""
    copies = np.minimum(table.weights, max(1, 2_000 // len(table))).astype(int)
    table = replace(table.take(np.repeat(np.arange(len(table)), copies)), weights=np.ones(copies.sum()))
    return replicate(design, design.transform.forward(NUMPY, point[None])[0][0], table, random)


def _information(current: Likelihood, point: Floats, places: list[int]) -> Floats:
    """The sum of outer products of the scores. Summing units in signed buckets keeps its flat directions."""
    density, buckets = current.density, 50 * len(places) + 1_000
    parts = sum(map(len, density.weights))
    signs = np.random.default_rng(1).normal(size=parts) if parts > buckets else np.ones(parts)

    def scores(moves: Floats) -> Floats:
        with np.errstate(all="ignore"):
            params, values, _ = density.unpack(NUMPY, np.concatenate([point + moves, point - moves]))
            terms = np.concatenate([np.zeros((len(params), 0)), *density.terms(NUMPY, params, values)], axis=1)
            slopes = np.where(is_possible(terms[: len(moves)]), terms[: len(moves)] - terms[len(moves) :], 0.0) / (
                2 * STEP
            )
        return np.asarray(NUMPY.add_by(np.nan_to_num(slopes) * signs, np.arange(parts) % buckets, buckets))

    moves = STEP * (np.arange(len(point)) == np.array(places)[:, None])
    sums = in_chunks(scores, moves, max(int(CHUNK_WORK / current.work), 1))
    return np.asarray(sums @ sums.T)


def _check_spreads(design: Design, table: Table, evidence: Evidence) -> None:
    """Faults that the scores do not show: an outcome that is constant, or is so in each group; a group for each row."""
    stated = [parameter for parameter in design.parameters if parameter.source == "name"]
    for line in design.spec.lines:
        law, own = line.law, [parameter for parameter in stated if parameter.key.node == line.name]
        if not isinstance(law, Regression) or not isinstance(law.family, Continuous) or law.crossing or law.follow_up:
            continue
        spread = "sd" if "sd" in law.family.parameters else next(iter(law.family.parameters))
        if spread in law.arguments or any(parameter.role in (Role.SD, Role.SHAPE) for parameter in own):
            continue
        values = np.concatenate([evidence.table.values[column] for column in line.names])
        if not np.isnan(values).any() and np.ptp(values) == 0:
            raise line.error(
                f"{line.name!r} has the same value in every row, so its {spread} cannot be estimated. Check the "
                f"column, or give {spread}=."
            )
        for group in (group for group in law.formula.groups if () in group.terms and len(line.names) == 1):
            rows = np.column_stack([table.values[column] for column in group.columns])[grouping(table, line.unit)[0]]
            count = len(np.unique(rows, axis=0))
            alone = count == len(rows) and table.weights.max() == 1
            comparable = not (alone or line.unit or np.isnan(values).any())
            if comparable and len(np.unique(np.column_stack([rows, values]), axis=0)) == count:
                raise _constant_within(line, group.columns)
            if alone and law.family.parameters[spread] == SPREAD and not any(p.role is Role.GROUP_SD for p in own):
                raise line.error(
                    f"every group of {':'.join(group.columns)} has one row, so its effect cannot be told from the "
                    "residual. Remove the term."
                )


def _constant_within(line: Line, groups: tuple[str, ...]) -> InputError:
    name, unit = line.name, ":".join(groups)
    return line.error(
        f"{name!r} has one value in each group of {unit}, so no residual is left to estimate. Remove the group "
        f"term, and keep one row for each group{f', or write {name}[{unit}] on the left' * (len(groups) == 1)}."
    )


def _refusal(design: Design, parameters: list[Parameter]) -> InputError:
    parameters = [parameter for parameter in parameters if parameter.is_reported] or parameters
    names = [parameter.name for parameter in parameters]
    lines = (design.validation or design).spec.nodes | design.spec.nodes
    kinds = {type(lines[parameter.key.node].law) for parameter in parameters if parameter.key.node in lines}
    fixes = []
    if Misclassified in kinds:
        fixes += [
            "give the sensitivity and specificity (or the confusion matrix) in the line",
            "add a validated subsample, or more tests or populations",
        ]
    if Noisy in kinds:
        fixes += [
            "give the error's sd, as in noisy(x, sd=0.3)",
            "add replicates, as in {w1, w2} ~ noisy(x), or a validated subsample",
        ]
    if any(line.counted in design.spec.latent for line in design.spec.lines):
        fixes.append("count each unit more than once, and name it, as in N[site]")
    if not fixes and design.spec.latent:
        fixes.append("fix each latent's origin and unit, as in x ~ normal(0, sd=1)")
    if not kinds & {Misclassified, Noisy}:
        fixes.append("remove a predictor that is constant, never observed or determined by the others")
    example = next((p.name for p in reversed(parameters) if p.role in (Role.RATE, Role.SD, Role.GROUP_SD)), names[-1])
    shown = listing(names, str)
    ways = "".join(
        f"\n  - {fix}" for fix in (*fixes, f"state what is known under [priors], by name, as for {example!r}")
    )
    return InputError(f"model: these data cannot identify {shown}, however many rows there are. Do one of these:{ways}")
