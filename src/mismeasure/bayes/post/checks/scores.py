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
from mismeasure.bayes.post.predict import expanded, some_units
from mismeasure.bayes.post.replicates import replicate
from mismeasure.bayes.post.worlds import nearly_complete
from mismeasure.data.table import Table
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

    def first(self, parameters: int) -> _Scores:
        return replace(self, own=self.own[:parameters])

    def mean_square(self, values: Floats) -> Floats:
        return np.asarray(values**2 @ self.weights / self.weights.sum())


@np.errstate(all="ignore")
def score_checks(estimate: Estimate, table: Table, validation: Table | None) -> list[Check]:
    """The checks `fit` and `independence`, for the tables that were fitted."""
    likelihood = estimate.likelihood
    density, untested = likelihood.density, nearly_complete(likelihood.design, table)
    if density.size > density.transform.shared or density.size > MOST_PROJECTED:
        points = estimate.thin(DRAWS)
    elif estimate.mode is None:
        points = (some := estimate.thin(20))[[np.argmax(log_density(likelihood, some))]]
    else:
        points = estimate.mode.point[None]
    try:
        runs = [_statistics(likelihood, point, table, validation, untested) for point in points]
        tests = table_tests(likelihood, _moved(likelihood, points[0]), STEP) if len(points) == 1 else []
    except InputError:
        return unchecked("its latents are too many, or it gives data that it cannot itself read")
    for key, (alternative, _) in runs[0].items():
        z = float(np.mean([run[key][1] if key in run else 0.0 for run in runs]))
        tests.append(Test(alternative.check, math.erfc(abs(z) / math.sqrt(2)), alternative.finding, alternative.fix))
    return verdicts(tests)


@dataclass(frozen=True, slots=True)
class _Study:
    """One study's alternatives, with their scores in its `real` data and in simulated data.

    `masses` weigh the real units' scores into their total.
    """

    alternatives: list[Alternative]
    real: Likelihood
    seen: _Scores
    expected: _Scores
    masses: Floats
    has_gaps: bool

    @property
    def information(self) -> Floats:
        return self.covariance(self.expected.own)

    def covariance(self, scores: Floats) -> Floats:
        """Of the totals of some simulated scores with those of the parameters' own."""
        expected = self.expected
        return np.asarray((scores * expected.weights) @ expected.own.T * (self.masses.sum() / expected.weights.sum()))


def _statistics(
    fitted: Likelihood, point: Floats, table: Table, validation: Table | None, untested: set[str]
) -> dict[tuple[int, int], tuple[Alternative, float]]:
    """Each alternative that the data can show, by its study and its place, with its z at one free vector."""
    thetas, random = _moved(fitted, point), np.random.default_rng(0)
    studies = [_study(fitted, _with_sampled(fitted, point, table), thetas, untested, random)]
    if (other := fitted.validation) and validation:
        own = {name for name, line in other.design.spec.nodes.items() if not other.design.spec.is_measurement(line)}
        studies.append(_study(other, validation, thetas, own, random))
    projected = min(len(each.seen.own) for each in studies)
    studies = [
        replace(each, seen=each.seen.first(projected), expected=each.expected.first(projected)) for each in studies
    ]
    information = np.sum([each.information for each in studies], axis=0)
    scale = np.sqrt(np.diag(information)).clip(1e-6 * np.sqrt(np.diag(information).max(initial=1e-300)))
    inverse = np.linalg.pinv(information / scale / scale[:, None], 1e-9, hermitian=True) / scale / scale[:, None]
    statistics: dict[tuple[int, int], tuple[Alternative, float]] = {}
    for number, study in enumerate(studies):
        z = _z(study, [each for each in studies if each is not study], inverse)
        statistics |= {
            (number, i): (study.alternatives[i], float(z[i])) for i in np.flatnonzero(np.isfinite(z)).tolist()
        }
    return statistics


def _study(fitted: Likelihood, table: Table, thetas: Floats, untested: set[str], random: Random) -> _Study:
    design, window = fitted.design, fitted.plan.window
    # A score is less smooth than the likelihood, so where one latent alone takes quadrature it gets a finer rule.
    alone = sum(len(stage.normals) for stage in fitted.density.stages) <= 1
    order = ORDERS[min(ORDERS.index(fitted.plan.order) + alone, len(ORDERS) - 1)]
    some = _explicit(design, some_units(table, fitted.unit, 200, random), window)
    most = min(MOST_ROWS, MOST_CELLS / (point_count(some, order) * len(fitted.evidence.live)))
    table = _share(table, fitted.unit, most / len(table), random)
    copies = _copies(
        design,
        replace(table, survey=None, weights=table.masses if table.survey and not fitted.unit else table.weights),
        fitted.unit,
        most,
        random,
    )
    real, made = (
        _explicit(design, table, window),
        _explicit(design, replicate(design, thetas[0], copies, random), window),
    )
    data, made_data = (Completed(each, thetas[0], order) for each in (real, made))
    alternatives = list(Alternatives(real, data, untested))
    projected = len(thetas) - 1 <= min(made.unit_weights.sum() / UNITS_PER_PARAMETER, MOST_PROJECTED)
    seen, expected = (
        _Scores(
            np.reshape([each.score(own) for each in alternatives], (-1, len(bound.unit_weights))),
            _own_scores(bound, thetas if projected else thetas[:1], order),
            bound.unit_weights,
        )
        for bound, own in ((real, data), (made, made_data))
    )
    masses = seen.weights * (table.survey.weights[grouping(table, real.unit)[0]] if table.survey else 1.0)
    gaps = (np.isnan(values).sum() for name, values in table.values.items() if name not in untested)
    return _Study(alternatives, real, seen, expected, masses, any(0 < count < len(table) for count in gaps))


def _z(study: _Study, others: list[_Study], inverse: Floats) -> Floats:
    """Not a number for an alternative that cannot be tested."""
    seen, expected, units = study.seen, study.expected, study.expected.weights.sum()
    loads = study.covariance(expected.added) @ inverse
    free, efficient = (each.added - loads @ each.own for each in (expected, seen))
    model_variance = expected.mean_square(free) / (1 - len(inverse) / units)
    variance = (2 * model_variance + seen.mean_square(efficient)) / 3
    if study.has_gaps:
        # The simulation keeps the empty cells, but not the reasons for them.
        variance = np.maximum(variance, seen.mean_square(efficient))
    df: float
    total, variance, df = efficient @ study.masses, variance * (study.masses**2 / seen.weights).sum(), units
    if (survey := study.real.table.survey) and len(total):
        first = grouping(study.real.table, study.real.unit)[0]
        survey = survey.take(first)
        deviations = survey.row_deviations(efficient * study.masses, seen.weights)
        variance, df = np.maximum(variance, (deviations**2).sum(axis=1)), min(df, survey.df)
    for other in others:
        total = total - loads @ other.seen.own @ other.masses
        variance = variance + ((loads @ other.information) * loads).sum(axis=1)
    z = np.sign(total) * np.sqrt(df * np.log1p(total**2 / variance / df))
    testable = model_variance > np.maximum(LEAST_FREE * expected.mean_square(expected.added), LEAST_SEEN)
    return np.asarray(np.where(testable, z, np.nan))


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


def _explicit(design: Design, table: Table, window: int) -> Likelihood:
    evidence = gather_evidence(design.nodes, table)
    likelihood = bind(design, evidence, replace(first_plan(evidence, 2, window), explicit=True), merge=not table.survey)
    if likelihood.plan.sampled:
        raise InputError("some latents can only be sampled")
    return likelihood


def _with_sampled(likelihood: Likelihood, point: Floats, whole: Table) -> Table:
    """The fitted rows, with the sampled latents as columns and no column for the other latents.

    Rows that are alike count as one, unless they are a survey's.
    """
    table, design, values = likelihood.table, likelihood.design, likelihood.density.unpack(NUMPY, point[None])[1]
    if whole.survey:
        return whole
    times = {name: likelihood.evidence.outcome(name) for name, node in design.nodes.items() if node.watch}
    columns = {name: column for name, column in table.values.items() if name not in design.spec.latent} | times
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
