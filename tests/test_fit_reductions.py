"""Each way of making a fit cheaper leaves its posterior as it was."""

import numpy as np
import pandas
import pytest
from scipy import integrate, stats
from scipy.special import expit

import mismeasure
from mismeasure.bayes.estimators import estimation
from mismeasure.bayes.estimators.groups.layout import Nest
from mismeasure.bayes.estimators.groups.normal import NestedNormals
from mismeasure.bayes.estimators.independence import IndependenceMetropolis
from mismeasure.bayes.estimators.interface import Declined
from mismeasure.bayes.estimators.modes import Mode
from mismeasure.bayes.estimators.surrogate import verified_surrogate
from mismeasure.bayes.fitting import read_fit_model
from mismeasure.bayes.keys import FitKeys
from mismeasure.bayes.likelihood.adaptive import adaptive_rules
from mismeasure.bayes.likelihood.likelihood import bind, first_plan
from mismeasure.bayes.likelihood.posterior import log_density, sampling_backend
from mismeasure.bayes.likelihood.sufficient import sufficient_rows
from mismeasure.bayes.maths.backend import NUMPY
from mismeasure.bayes.maths.single import SINGLE


def likelihood_of(data, order=5, **keys):
    model = read_fit_model(data, FitKeys(**keys))
    evidence = model.evidence()
    return bind(model.design, evidence, first_plan(evidence, order))


def points_of(likelihood, spread=0.3):
    return np.random.default_rng(1).normal(0, spread, (6, likelihood.density.size))


def study(rows=900):
    random = np.random.default_rng(0)
    x, z, group = random.normal(size=rows), random.normal(size=rows), random.integers(4, size=rows)
    table = pandas.DataFrame({"z": 1e4 + 50 * z, "g": group, "a": random.integers(2, size=rows)})
    table = table.assign(w=random.normal(x, 0.6), v=random.normal(x, 0.6), y=random.normal(x + z + group / 3))
    table["gappy"], table["checked"] = table.v.where(z < 0.5), np.where(random.random(rows) < 0.2, x, np.nan)
    return table.assign(n=random.integers(1, 4, rows), se=np.where(table.a, 0.5, 0.8), yes=1 * (table.y > 0))


@pytest.mark.parametrize(
    "keys",
    [
        {"model": "y ~ z + w"},
        {"model": "y ~ x + z\n{w, gappy} ~ noisy(x)", "latent": ["x"], "count": "n"},
        {"model": "y ~ checked + z\nw ~ noisy(checked)"},
        {"model": "y ~ x * a + C(g) * z\nw ~ noisy(x, sd=se)", "latent": ["x"]},
        {"model": "y ~ normal(z + (1 + w | g), by=a)"},
        {"model": "u[g] ~ 0\ny ~ z + offset(u)", "latent": ["u"]},
        {"model": "y ~ z + a\nw ~ z\ny <-> w\nyes ~ bernoulli(a)"},
    ],
)
def test_a_few_rows_with_the_same_moments_give_the_same_density(keys):
    whole = likelihood_of(study(), **keys)
    few = bind(whole.design, sufficient_rows(whole), whole.plan)
    assert len(few.table) < len(whole.table) / 4
    assert log_density(few, points_of(whole)) == pytest.approx(log_density(whole, points_of(whole)), rel=1e-9)


@pytest.mark.parametrize(
    "model", ["y ~ z * w", "y ~ I(z**2) + z", "y ~ student(z)", "yes ~ bernoulli(z)", "y ~ normal(w, sd=loglinear(z))"]
)
def test_rows_that_enter_otherwise_are_all_kept(model):
    assert sufficient_rows(likelihood_of(study(), model=model)) is None


def test_a_nests_normal_is_that_of_its_whole_precision_matrix():
    random, homes = np.random.default_rng(0), (np.array([0, 0, 1, 2, 2, 3]), np.array([0, 0, 1, 1, 0]))
    sds, curvature, linear_term = [0.5, 1.2, 0.8], random.uniform(0, 9, 6), random.normal(size=6)
    normals = NestedNormals(
        Nest((0, 1, 2), homes, (5, 3)),
        [np.full((1, 1, 1), sd) for sd in sds],
        curvature[None, None],
        linear_term[None, None],
    )
    columns = np.hstack([sds[0] * np.eye(6), sds[1] * np.eye(5)[homes[0]], sds[2] * np.eye(3)[homes[1][homes[0]]]])
    precision = np.eye(14) + columns.T * curvature @ columns
    mean, white = (
        np.linalg.solve(precision, columns.T @ linear_term),
        [random.normal(size=(1, 1, n)) for n in (6, 5, 3)],
    )
    assert np.concatenate(normals.scores(), axis=None) == pytest.approx(mean)
    moved = np.concatenate(scores := normals.scores(white), axis=None) - mean
    assert moved @ precision @ moved == pytest.approx((np.concatenate(white, axis=None) ** 2).sum())
    assert np.concatenate(normals.white(scores), axis=None) == pytest.approx(np.concatenate(white, axis=None))
    assert normals.log_volume == pytest.approx(-np.linalg.slogdet(precision)[1] / 2)


def test_a_student_truth_is_integrated_given_its_readings():
    data = study(12)[["w", "y"]].assign(x=[0.3, *[np.nan] * 11])
    priors = {"x.Intercept": 0.2, "x.sd": 0.9, "x.df": 4, "y.Intercept": 0, "y.sd": 1.5}
    likelihood = likelihood_of(data, 33, model="x ~ student(1)\nw ~ noisy(x, sd=0.6)\ny ~ x", priors=priors)
    assert not likelihood.plan.sampled
    theta = likelihood.density.transform.forward(NUMPY, np.ones((1, 1)))[0]
    slope = theta[0, likelihood.design.slots["y.x"]]

    def joint(x, w, y):
        return stats.t.pdf(x, 4, 0.2, 0.9) * stats.norm.pdf(w, x, 0.6) * stats.norm.pdf(y, slope * x, 1.5)

    exact = [integrate.quad(joint, -9, 9, (w, y))[0] if np.isnan(x) else joint(x, w, y) for w, y, x in data.to_numpy()]
    assert likelihood.pointwise(theta)[0] + likelihood.constants() == pytest.approx(np.log(exact), abs=1e-4)


def test_one_with_a_row_that_has_no_reading_is_sampled():
    assert likelihood_of(study(60), model="x ~ student(1)\ngappy ~ noisy(x, sd=0.6)\ny ~ x", latent=["x"]).plan.sampled


def test_an_adaptive_rule_does_with_few_nodes_what_needs_a_fine_grid():
    random = np.random.default_rng(0)
    data, keys = {"y": random.poisson(random.lognormal(3, 1, 200)), "z": random.normal(size=200)}, {"latent": ["u"]}
    fine, coarse = (
        likelihood_of(data, order, model="u ~ z\ny ~ poisson(0 + offset(u))", **keys) for order in (251, 11)
    )
    points = points_of(fine, 0.01)
    rule = next(rule for rule in adaptive_rules(fine, points) if len(rule.density.rows.log_weights) == 11)
    errors = [np.abs(log_density(each, points) - log_density(fine, points)).max() for each in (rule, coarse)]
    assert errors[0] < 0.02 < 10 < errors[1]


def test_single_precision_is_used_only_where_it_changes_nothing():
    random = np.random.default_rng(0)
    z = random.normal(size=3_000)
    plain = likelihood_of({"z": z, "y": random.binomial(1, expit(z))}, model="y ~ bernoulli(z)")
    huge = likelihood_of({"z": z, "y": random.poisson(1e8 * np.exp(z))}, model="y ~ poisson(z)")
    assert [sampling_backend(each, points_of(each)) for each in (plain, huge)] == [SINGLE, NUMPY]


def test_a_normal_stands_in_only_for_a_posterior_that_is_one(monkeypatch):
    monkeypatch.setattr(estimation, "COSTLY_WORK", 0)
    monkeypatch.setattr(estimation, "START_ROWS", 2_000)
    random = np.random.default_rng(0)
    table = pandas.DataFrame({"z": random.normal(size=40_000), "se": random.uniform(0.5, 2, 40_000)})
    table["y"] = random.normal(1 + table.z / 2, table.se)
    found = mismeasure.fit(table, model="y ~ normal(z, sd=se)").to_dict()
    columns = np.column_stack([np.ones(len(table)), table.z]) / table.se.to_numpy()[:, None]
    slope, sd = np.linalg.lstsq(columns, table.y / table.se)[0][1], np.linalg.inv(columns.T @ columns)[1, 1] ** 0.5
    assert found["method"].startswith("a normal approximation")
    assert [found["parameters"]["y.z"][key] for key in ("mean", "sd")] == pytest.approx([slope, sd], abs=0.06 * sd)
    rare = table.assign(z=np.arange(len(table)) < 3, y=np.arange(len(table)) % 3 == 0)
    assert "exact evaluations differ" in str(mismeasure.fit(rare, model="y ~ bernoulli(z)").to_dict()["declined"])


def test_walkers_with_no_group_effects_follow_a_skewed_posterior(monkeypatch):
    monkeypatch.setattr(IndependenceMetropolis, "run", lambda *_: Declined("this test says so"))
    y, shape = np.array([0.3, -0.9, 0.5]), 0.5
    priors = {"y.Intercept": 0, "y.sd": f"gamma({shape + 3}, 1)"}
    found = mismeasure.fit({"y": y}, model="y ~ 1", priors=priors, ess=4_000).to_dict()
    sds = np.linspace(1e-3, 40, 40_000)
    chances = np.cumsum(sds ** (shape - 1) * np.exp(-sds - y @ y / 2 / sds**2))
    reached = np.interp([found["parameters"]["y.sd"][key] for key in ("lower", "median", "upper")], sds, chances)
    assert found["method"] == "blocked Metropolis"
    assert reached / chances[-1] == pytest.approx([0.025, 0.5, 0.975], abs=0.02)
    assert reached[[0, 2]] / chances[-1] == pytest.approx([0.025, 0.975], abs=0.008)


@pytest.mark.parametrize("kink", [0.0, 0.3])
def test_a_polynomial_stands_in_only_where_it_is_right(kink):
    def exact(points):
        counts = (400 * points - 400 * np.exp(points)).sum(axis=1)
        return counts - kink * np.abs(20 * points[:, 0] - 1)

    mode, random = Mode(np.zeros(3), 0.0, np.eye(3) / 20), np.random.default_rng(0)
    known, new = random.standard_t(8, (2, 500, 3)) / 20
    surrogate = verified_surrogate(exact, mode, known, exact(known))
    assert (surrogate is None) == bool(kink)
    if surrogate:
        assert surrogate(3 * new) == pytest.approx(exact(3 * new), abs=0.002)


def test_draws_from_a_polynomial_have_the_exact_posterior(monkeypatch):
    random = np.random.default_rng(0)
    x = random.normal(size=6_000)
    data = {"w": random.normal(x), "y": random.binomial(1, 1 / (1 + np.exp(3 - x)))}
    keys = {"model": "y ~ bernoulli(x)\nw ~ noisy(x, sd=1)", "latent": "x", "ess": 3_000}
    quick = mismeasure.fit(data, **keys)
    monkeypatch.setattr("mismeasure.bayes.estimators.independence.verified_surrogate", lambda *_: None)
    exact = mismeasure.fit(data, **keys)
    assert ["polynomial" in each.to_dict()["method"] for each in (quick, exact)] == [True, False]
    for name, own in exact.parameters.items():
        for key in ("mean", "sd", "lower", "upper"):
            assert quick.parameters[name][key] == pytest.approx(own[key], abs=0.03 * own["sd"])
