"""Each way of integrating a latent out, against a posterior for one slope that is summed on a grid."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, softmax

from mismeasure import fit

N = 40
SLOPES = np.linspace(-3, 4, 141)
B = SLOPES[:, None, None]
EDGES = np.linspace(-6, 6, 481)
GRID = (EDGES[1:] + EDGES[:-1]) / 2
PRIOR = stats.norm.pdf(GRID)
TRUTH = "x ~ normal(0, sd=1)\n"
RANDOM = np.random.default_rng(0)
X, E1, E2, E3 = RANDOM.normal(size=(4, N))
Y, W, YES = X + 0.7 * E1, X + 0.6 * E2, 1 * (RANDOM.random(N) < expit(X))
MEASURED = stats.norm.pdf(W[:, None], GRID, 0.6)
LINEAR = stats.norm.pdf(Y[:, None], B * GRID, 0.7)
LOGISTIC = stats.bernoulli.pmf(YES[:, None], expit(B * GRID))


def agrees(data, model, joint, values=GRID, **keys):
    """`joint` is the chance of each unit's data and true value, as [slope, unit, value]."""
    found = fit(data, model=model, priors={"y.x": "normal(0, 1)"}, **{"latent": "x"} | keys)
    weights = softmax(np.log(joint.sum(axis=2)).sum(axis=1) + stats.norm.logpdf(SLOPES))
    mean = weights @ SLOPES
    sd = np.sqrt(weights @ (SLOPES - mean) ** 2)
    assert found.status == "ok"
    assert found.parameters["y.x"]["mean"] == pytest.approx(mean, abs=0.12 * sd)
    assert found.parameters["y.x"]["sd"] == pytest.approx(sd, rel=0.1)
    chances = np.tensordot(weights, joint / joint.sum(axis=2, keepdims=True), 1)
    truths, means = found.latent("x"), chances @ values
    if "P(1)" in truths:
        assert truths["P(1)"].to_numpy() == pytest.approx(means, abs=0.015)
    else:
        assert truths["mean"].to_numpy() == pytest.approx(means, abs=0.07)
        assert truths["sd"].to_numpy() == pytest.approx(np.sqrt(chances @ values**2 - means**2), abs=0.06)


@pytest.mark.parametrize("sampler", ["auto", "plain"])
def test_a_normal_latent_in_closed_form(sampler):
    model = TRUTH + "y ~ normal(0 + x, sd=0.7)\nw ~ noisy(x, sd=0.6)"
    agrees({"y": Y, "w": W}, model, PRIOR * MEASURED * LINEAR, sampler=sampler)


def test_a_normal_latent_by_quadrature():
    model = TRUTH + "y ~ bernoulli(0 + x)\nw ~ noisy(x, sd=0.6)"
    agrees({"y": YES, "w": W}, model, PRIOR * MEASURED * LOGISTIC)


def test_berkson_error():
    agrees({"y": YES, "w": W}, "x ~ noisy(w, sd=0.6)\ny ~ bernoulli(0 + x)", MEASURED * LOGISTIC)


def test_a_validation_subsample():
    nearest = np.abs(X[:, None] - GRID).argmin(axis=1)
    known = np.arange(N) < 15
    allowed = ~known[:, None] | (np.arange(len(GRID)) == nearest[:, None])
    data = {"y": YES, "w": W, "x": np.where(known, GRID[nearest] + 0.0, np.nan)}
    model = TRUTH + "y ~ bernoulli(0 + x)\nw ~ noisy(x, sd=0.6)"
    joint = PRIOR * MEASURED * LOGISTIC * (allowed + 1e-12)
    agrees(data, model, joint, latent=[])


@pytest.mark.parametrize("side", ["below", "above"])
def test_a_censored_reading_of_a_noisy_predictor(side):
    hit = W <= 0 if side == "below" else W >= 0
    beyond = stats.norm.cdf(GRID / (-0.6 if side == "below" else 0.6))
    model = TRUTH + f"y ~ bernoulli(0 + x)\nv ~ noisy(x, sd=0.6)\nw ~ censored(v, {side}=0)"
    joint = PRIOR * np.where(hit[:, None], beyond, MEASURED) * LOGISTIC
    agrees({"y": YES, "w": np.where(hit, 0, W)}, model, joint, latent=["x", "v"])


def test_a_latent_for_each_unit():
    model = "x[site] ~ normal(0, sd=1)\ny ~ bernoulli(0 + x)\nw ~ noisy(x, sd=0.6)"
    joint = PRIOR * (MEASURED * LOGISTIC).reshape(len(SLOPES), N // 2, 2, -1).prod(axis=2)
    agrees({"y": YES, "w": W, "site": np.arange(N) // 2}, model, joint)


@pytest.mark.parametrize(("sensitivity", "specificity"), [(0.8, 0.9), (1, 0.7), (0.7, 1)])
def test_a_misclassified_predictor_is_summed_out(sensitivity, specificity):
    values = np.array([0.0, 1.0])
    model = f"""
        x ~ bernoulli(0)
        y ~ normal(0 + x, sd=0.7)
        t ~ misclassified(x, sensitivity={sensitivity}, specificity={specificity})
    """
    reported = stats.bernoulli.pmf(YES[:, None], [1 - specificity, sensitivity])
    agrees({"y": Y, "t": YES}, model, reported * stats.norm.pdf(Y[:, None], B * values, 0.7), values)
