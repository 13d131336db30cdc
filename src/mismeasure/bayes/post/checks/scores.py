"""Score tests of the terms that a model leaves out (Neyman's C(alpha)).

With s the units' scores for an added term and g those for the parameters, the statistic is

    z = sum(s - B g) / sqrt(V),   B = cov(s, g) / var(g).

A unit's score has the mean zero whichever of its cells were observed, if that depended on observed values alone. So the
tests hold under two-phase sampling. B comes from data simulated with a fixed seed. V is two parts the variance in
those and one part that in the real data, which cancels the skewness of z to first order.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bayes.design.design import Design
from mismeasure.bayes.design.units import grouping
from mismeasure.bayes.estimators.interface import Estimate
from mismeasure.bayes.likelihood.evidence import gather_evidence
from mismeasure.bayes.likelihood.likelihood import Likelihood, bind, first_plan
from mismeasure.bayes.likelihood.posterior import CHUNK_WORK, in_chunks, log_density
from mismeasure.bayes.maths.backend import NUMPY, Random
from mismeasure.bayes.maths.quadrature import ORDERS
from mismeasure.bayes.post.checks.alternatives import Alternative, Alternatives
from mismeasure.bayes.post.checks.completed import Completed, point_count
from mismeasure.bayes.post.checks.tables import table_tests
from mismeasure.bayes.post.checks.verdicts import Check, Test, unchecked, verdicts
from mismeasure.bayes.post.predict import expanded, replicate, some_units
from mismeasure.bayes.post.worlds import nearly_complete
from mismeasure.data.columns import Table
from mismeasure.errors import InputError
from mismeasure.notation.terms import Read

MOST_ROWS, MOST_CELLS = 20_000, 1e6
"""Beyond these rows, or rows times points times nodes, a fixed random share of the units is tested."""
ENOUGH_UNITS, ENOUGH_ROWS = 1_000, 5_000
"""But the share has one of these at least."""
SIMULATED_UNITS, SIMULATED_ROWS, SIMULATED_COUNTS = 1_500, 4_000, 20_000
UNITS_PER_PARAMETER, MOST_PROJECTED = 10, 150
DRAWS = 3
"""With group effects or sampled latents, z is averaged over posterior draws. At each it is standard normal."""
LEAST_FREE, LEAST_SEEN = 0.01, 1e-5
"""A term is not tested if the parameters explain all but this share of its score, or the data show only this of it."""
STEP = 1e-6


@dataclass(frozen=True, slots=True)
class _Scores:
    """`added` is [alternative, unit], and `own` [parameter, unit]."""

    added: Floats
    own: Floats
    weights: Floats

    def mean_square(self, values: Floats) -> Floats:
        return np.asarray(values**2 @ self.weights / self.weights.sum())


@np.errstate(all="ignore")
def score_checks(estimate: Estimate, table: Table) -> list[Check]:
    """The checks `fit` and `independence`, for the table that was fitted."""
    likelihood = estimate.likelihood
    density, untested = likelihood.density, nearly_complete(likelihood.design, table)
    if density.size > density.transform.shared or density.size > MOST_PROJECTED:
        points = estimate.thin(DRAWS)
    elif estimate.mode is None:
        points = (some := estimate.thin(20))[[np.argmax(log_density(likelihood, some))]]
    else:
        points = estimate.mode[None]
    try:
        runs = [_statistics(likelihood, point, untested) for point in points]
        tests = table_tests(likelihood, _moved(likelihood, points[0]), STEP) if len(points) == 1 else []
    except InputError:
        return unchecked("its latents are too many, or it gives data that it cannot itself read")
    for key, (alternative, _) in runs[0].items():
        z = float(np.mean([run[key][1] if key in run else 0.0 for run in runs]))
        tests.append(Test(alternative.check, math.erfc(abs(z) / math.sqrt(2)), alternative.finding, alternative.fix))
    return verdicts(tests)


def _statistics(fitted: Likelihood, point: Floats, untested: set[str]) -> dict[int, tuple[Alternative, float]]:
    """Each alternative that the data can show, by its place, with its z at one free vector."""
    design, random = fitted.design, np.random.default_rng(0)
    # A score is less smooth than the likelihood, so where one latent alone takes quadrature it gets a finer rule.
    alone = sum(len(stage.normals) for stage in fitted.density.stages) <= 1
    order = ORDERS[min(ORDERS.index(fitted.plan.order) + alone, len(ORDERS) - 1)]
    table, thetas = _with_sampled(fitted, point), _moved(fitted, point)
    cells = point_count(_explicit(design, some_units(table, fitted.unit, 200, random)), order) * len(
        fitted.evidence.live
    )
    most = min(MOST_ROWS, MOST_CELLS / cells)
    table = _share(table, fitted.unit, most / len(table), random)
    simulated = replicate(design, thetas[0], _copies(design, table, fitted.unit, most, random), random)
    real, made = (_explicit(design, each) for each in (table, simulated))
    data, made_data = (Completed(each, thetas[0], order) for each in (real, made))
    if not (alternatives := list(Alternatives(real, data, untested))):
        return {}
    units = made.unit_weights.sum()
    projected = len(thetas) - 1 <= min(units / UNITS_PER_PARAMETER, MOST_PROJECTED)
    seen, expected = (
        _Scores(
            np.array([each.score(own) for each in alternatives]),
            _own_scores(bound, thetas if projected else thetas[:1], order),
            bound.unit_weights,
        )
        for bound, own in ((real, data), (made, made_data))
    )
    information = (expected.own * expected.weights) @ expected.own.T
    scale = np.sqrt(np.diag(information)).clip(1e-6 * np.sqrt(np.diag(information).max(initial=1e-300)))
    inverse = np.linalg.pinv(information / scale / scale[:, None], 1e-9, hermitian=True) / scale / scale[:, None]
    loads = (expected.added * expected.weights) @ expected.own.T @ inverse
    free, efficient = (each.added - loads @ each.own for each in (expected, seen))
    model_variance = expected.mean_square(free) / (1 - len(information) / units)
    variance = (2 * model_variance + seen.mean_square(efficient)) / 3
    if any(0 < np.isnan(values).sum() < len(table) for name, values in table.values.items() if name not in untested):
        # The simulation keeps the empty cells, but not the reasons for them.
        variance = np.maximum(variance, seen.mean_square(efficient))
    z = efficient @ seen.weights / np.sqrt(variance * seen.weights.sum())
    z = np.sign(z) * np.sqrt(units * np.log1p(z**2 / units))
    testable = model_variance > np.maximum(LEAST_FREE * expected.mean_square(expected.added), LEAST_SEEN)
    return {i: (alternatives[i], float(z[i])) for i in np.flatnonzero(testable & np.isfinite(z)).tolist()}


def _moved(likelihood: Likelihood, point: Floats) -> Floats:
    """The values at a free vector, and after a step in each parameter."""
    transform = likelihood.density.transform
    moves = STEP * np.eye(1 + transform.shared * (transform.shared <= MOST_PROJECTED), len(point), -1)
    return np.asarray(transform.forward(NUMPY, point + moves)[0])


def _own_scores(explicit: Likelihood, thetas: Floats, order: int) -> Floats:
    plain = (
        explicit
        if explicit.nodes == 1
        else bind(explicit.design, explicit.evidence, replace(explicit.plan, order=order, explicit=False), merge=False)
    )
    if plain.plan.sampled:
        plain = explicit
    values = in_chunks(plain.pointwise, thetas, max(int(CHUNK_WORK / plain.work), 1))
    return np.asarray(np.nan_to_num((values[1:] - values[0]) / STEP, posinf=0.0, neginf=0.0))


def _explicit(design: Design, table: Table) -> Likelihood:
    evidence = gather_evidence(design.nodes, table)
    likelihood = bind(design, evidence, replace(first_plan(evidence, 2), explicit=True))
    if likelihood.plan.sampled:
        raise InputError("some latents can only be sampled")
    return likelihood


def _with_sampled(likelihood: Likelihood, point: Floats) -> Table:
    """The fitted rows, with the sampled latents as columns and no column for the other latents."""
    table, design, values = likelihood.table, likelihood.design, likelihood.density.unpack(NUMPY, point[None])[1]
    columns = {name: column for name, column in table.values.items() if name not in design.spec.latent}
    for name in likelihood.plan.sampled:
        columns[name] = np.ravel(values[Read(name)])[grouping(table, design.nodes[name].unit)[1]]
    return replace(table, values=columns)


def _share(table: Table, unit: str | None, share: float, random: Random) -> Table:
    units = len(grouping(table, unit)[0])
    return some_units(
        table, unit, max(share * units, min(ENOUGH_UNITS, max(ENOUGH_ROWS * units / len(table), 2))), random
    )


def _copies(design: Design, table: Table, unit: str | None, most: float, random: Random) -> Table:
    """Rows like these, with enough units to give the scores' covariance."""
    tabulated = all(node.family.discrete for node in design.nodes.values()) and table.weights.sum() > 10 * len(table)
    rows = SIMULATED_COUNTS if tabulated and unit is None else int(min(most, SIMULATED_ROWS))
    table = expanded(table, unit, max(rows, len(table) if unit else SIMULATED_UNITS), random)
    units = {node.unit for node in design.nodes.values() if node.unit}
    renamable = units.isdisjoint(name for node in design.nodes.values() for name in node.parents)
    wanted = rows / len(table) if tabulated else min(SIMULATED_UNITS / len(grouping(table, unit)[0]), rows / len(table))
    copy = np.repeat(np.arange(math.ceil(wanted) if renamable else 1), len(table))
    copied = table.take(np.resize(np.arange(len(table)), len(copy)))
    return copied.with_values({name: copied.values[name] + copy * (np.ptp(table.values[name]) + 1) for name in units})
