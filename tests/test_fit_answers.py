"""Queries, true values, the naive fit, diagnostics and checks."""

import numpy as np
import pandas
import pytest
from scipy import stats
from scipy.special import expit

from mismeasure import fit

N = 300
RANDOM = np.random.default_rng(2)
X, Z, E1, E2 = RANDOM.normal(size=(4, N))
Y, W, YES = 1 + 0.7 * X + 0.5 * E1, X + 0.5 * E2, 1 * (RANDOM.random(N) < expit(X))
NOISY = "y ~ x\nw ~ noisy(x, sd=0.5)"


@pytest.fixture(scope="module")
def noisy():
    query = ["E[y(x=2) - y(x=0)]", "P(y > 2)", "E[y | x > 0]"]
    return fit({"y": Y, "w": W}, model=NOISY, latent="x", query=query)


def failed(found):
    return [check["name"] for check in found.to_dict()["checks"] if check["passed"] is False]


def test_queries_of_a_normal_model_match_their_closed_forms(noisy):
    a, b, sd, centre, spread = map(noisy.draws, ["y.Intercept", "y.x", "y.sd", "x.Intercept", "x.sd"])
    above = centre + spread * stats.norm.pdf(centre / spread) / stats.norm.cdf(centre / spread)
    expected = [2 * b, stats.norm.sf(2, a + b * centre, np.hypot(sd, b * spread)), a + b * above]
    for found, draws in zip(noisy.queries.values(), expected, strict=True):
        assert found["mean"] == pytest.approx(draws.mean(), abs=0.1 * draws.std())
        assert found["sd"] == pytest.approx(draws.std(), rel=0.05)


def test_queries_average_over_the_covariates():
    query = ["P(y(x=1) = 1) / P(y(x=0) = 1)", "P(y = 1 | z > 0)", "log(odds(y = 1))"]
    found = fit({"y": YES, "x": X, "z": Z}, model="y ~ bernoulli(x + z)", query=query)
    a, b, c = (found.draws(f"y.{name}")[:, None] for name in ("Intercept", "x", "z"))
    chances = expit(a + b * X + c * Z)
    expected = [
        expit(a + b + c * Z).mean(axis=1) / expit(a + c * Z).mean(axis=1),
        chances[:, Z > 0].mean(axis=1),
        np.log(chances.mean(axis=1) / (1 - chances.mean(axis=1))),
    ]
    for text, draws in zip(query, expected, strict=True):
        assert found.draws(text) == pytest.approx(draws)


def test_queries_of_a_count():
    query = ["P(y >= 2)", "E[y | y > 0]", "E[y**2]"]
    found = fit({"y": [0, 1, 4, 2, 3, 1, 0, 2]}, model="y ~ poisson(1)", query=query)
    rate = np.exp(found.draws("y.Intercept"))
    expected = [stats.poisson.sf(1, rate), rate / -np.expm1(-rate), rate + rate**2]
    for text, draws in zip(query, expected, strict=True):
        assert found.draws(text) == pytest.approx(draws, rel=1e-5)


def test_a_new_reading_shrinks_towards_the_mean(noisy):
    centre, spread = noisy.draws("x.Intercept"), noisy.draws("x.sd")
    kept = spread**2 / (spread**2 + 0.25)
    means = centre + kept * (2 - centre)
    sd = np.sqrt(means.var() + (0.25 * kept).mean())
    found = noisy.latent("x", {"w": [2.0]}).loc[0, ["mean", "sd", "lower", "upper"]].tolist()
    assert found == pytest.approx([means.mean(), sd, *stats.norm.interval(0.95, means.mean(), sd)], abs=0.04)


def test_a_site_is_occupied_if_seen_and_a_visit_never_made_says_nothing(tmp_path):
    data = {"site": list("aabbcc"), "seen": [1, 0, 0, 0, 0, None]}
    model = "x[site] ~ bernoulli(1)\nseen ~ misclassified(x, sensitivity=0.5, specificity=1)"
    found = fit(data, model=model, latent="x")
    odds = np.exp(found.draws("x.Intercept"))
    found.write_latents(tmp_path / "true.csv")
    expected = [1, (odds / (odds + 4)).mean(), (odds / (odds + 2)).mean()]
    assert pandas.read_csv(tmp_path / "true.csv")["x.P(1)"].tolist() == pytest.approx(expected, abs=0.01)


def test_the_naive_fit_is_least_squares_on_the_reading(noisy):
    assert noisy.naive().parameters["y.x"]["mean"] == pytest.approx(np.polyfit(W, Y, 1)[0], abs=0.005)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_diagnostics_agree_with_arviz(noisy):
    arviz = pytest.importorskip("arviz")
    draws = noisy.to_arviz()
    sizes, r_hats = arviz.ess(draws), arviz.rhat(draws)
    for name, found in noisy.parameters.items():
        assert found["ess"] == pytest.approx(float(sizes[name]), rel=0.03)
        assert found["r_hat"] == pytest.approx(float(r_hats[name]), abs=1e-4)


def test_the_same_seed_gives_the_same_numbers(noisy):
    assert fit({"y": Y, "w": W}, model=NOISY, latent="x").parameters == noisy.parameters


def test_a_true_model_passes_every_check(noisy):
    assert failed(noisy) == []


def test_overdispersed_counts_fail_the_check_of_fit():
    assert failed(fit({"y": np.round(np.exp(1 + X))}, model="y ~ poisson(1)")) == ["fit"]


def test_a_missing_link_fails_the_check_of_independence():
    assert failed(fit({"y": Y, "w": W, "z": Z}, model="y ~ z\nw ~ z")) == ["independence"]


def test_separation_leans_on_the_prior():
    assert failed(fit({"y": 1 * (X > 0), "x": X}, model="y ~ bernoulli(x)")) == ["priors"]
