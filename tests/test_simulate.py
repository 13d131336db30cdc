"""Simulated data have the distribution that the model states, and are ready for `fit`."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, softmax

from mismeasure import fit, simulate
from mismeasure.errors import InputError

ROWS = 20_000


def made(model, priors=None, **keys):
    return simulate(model=model, priors=priors or {}, rows=ROWS, truth=True, **keys).to_frame()


@pytest.mark.parametrize(
    ("line", "law"),
    [
        ("normal(1, sd=2)", stats.norm(0.5, 2)),
        ("student(1, sd=2, df=3)", stats.t(3, 0.5, 2)),
        ("lognormal(1, sd=2)", stats.lognorm(2, scale=np.exp(0.5))),
        ("gamma(1, shape=3)", stats.gamma(3, scale=np.exp(0.5) / 3)),
        ("poisson(1)", stats.poisson(np.exp(0.5))),
        ("negative_binomial(1, shape=3)", stats.nbinom(3, 3 / (3 + np.exp(0.5)))),
        ("bernoulli(1, link='probit')", stats.bernoulli(stats.norm.cdf(0.5))),
        ("binomial(1, trials=7)", stats.binom(7, expit(0.5))),
    ],
)
def test_each_family(line, law):
    y, points = made(f"y ~ {line}", {"y.Intercept": 0.5}).y.to_numpy(), law.ppf([0.1, 0.5, 0.9])
    assert (y[:, None] <= points).mean(axis=0) == pytest.approx(law.cdf(points), abs=0.012)


def test_labelled_classes():
    levels = {"y": ["low", "mid", "high"]}
    y = made("y ~ ordinal(1)", {"y.cut[low|mid]": -1, "y.cut[mid|high]": 0.5}, levels=levels).y
    shares = np.diff([0, expit(-1), expit(0.5), 1])
    assert [(y == level).mean() for level in levels["y"]] == pytest.approx(shares, abs=0.012)
    y = made("y ~ categorical(1)", {"y.Intercept[mid]": 1, "y.Intercept[high]": -1}, levels=levels).y
    assert [(y == level).mean() for level in levels["y"]] == pytest.approx(softmax([0, 1, -1]), abs=0.012)


def test_misclassification_depends_on_the_truth():
    model = "x ~ bernoulli(0)\nt ~ misclassified(x, sensitivity=0.7)"
    data = made(model, {"t.specificity": 0.9}, latent="x")
    assert data.groupby("x.true").t.mean().tolist() == pytest.approx([0.1, 0.7], abs=0.015)


def test_a_confusion_matrix_has_a_row_for_each_true_class():
    matrix = [[0.8, 0.2, 0], [0.1, 0.6, 0.3], [0, 0, 1]]
    model = f"x ~ categorical(1)\nt ~ misclassified(x, confusion={matrix})"
    data = made(model, {"intercepts": 0}, latent="x")
    found = [[(data.t[data["x.true"] == i] == j).mean() for j in range(3)] for i in range(3)]
    assert np.array(found) == pytest.approx(np.array(matrix), abs=0.02)


def test_a_censored_reading_is_held_at_its_limits():
    data = made("x ~ normal(0, sd=1)\nw ~ censored(x, below=-1, above=0.5)", latent="x")
    assert data.w.tolist() == data["x.true"].clip(-1, 0.5).tolist()


def test_correlated_residuals():
    data = made("a ~ normal(0, sd=2)\nb ~ normal(0, sd=3)\na <-> b", {"corr(b, a)": -0.5})
    assert np.cov(data.a, data.b) == pytest.approx(np.array([[4, -3], [-3, 9]]), rel=0.05)


@pytest.mark.parametrize("model", ["y ~ normal(0 + (1 | g), sd=1)", "u[g] ~ 0\ny ~ noisy(u, sd=1)"])
def test_groups_share_an_effect(model):
    data = made(model, {"sds": 2}, groups={"g": 1_000}, latent=["u"] * ("u[g]" in model))
    assert data.groupby("g").y.mean().std() == pytest.approx(2, rel=0.07)
    assert data.groupby("g").y.var().mean() == pytest.approx(1, rel=0.05)


def test_parameters_are_drawn_from_their_priors():
    priors = {"y.Intercept": "normal(3, 2)", "y.sd": "gamma(4, 2)"}
    drawn = [simulate(model="y ~ 1", priors=priors, rows=1, seed=i).parameters for i in range(100)]
    assert stats.kstest([p["y.Intercept"] for p in drawn], stats.norm(3, 2).cdf).pvalue > 0.001
    assert stats.kstest([p["y.sd"] for p in drawn], stats.gamma(4, scale=0.5).cdf).pvalue > 0.001


def test_the_file_is_ready_for_fit(tmp_path):
    keys = {"model": "x ~ 1\ny ~ x + g\nw ~ noisy(x, sd=se)", "latent": "x"}
    given = {"g": ["a", "b"] * 200, "se": np.linspace(0.2, 0.8, 400)}
    priors = {"intercepts": "normal(0, 1)", "slopes": "normal(0, 1)", "sds": 1}
    truth = simulate(given, priors=priors, out=tmp_path / "made.csv", **keys).parameters
    for name, found in fit(tmp_path / "made.csv", **keys).parameters.items():
        assert found["mean"] == pytest.approx(truth[name], abs=3.5 * found["sd"])


def test_every_parameter_needs_a_prior():
    with pytest.raises(InputError, match=r"needs a prior.*y\.sd"):
        made("y ~ 1", {"y.Intercept": 0})


@pytest.mark.parametrize(
    ("labels", "written"),
    [(["-ve", "+ve"], ["-ve", "+ve"]), (["=1+1", "-SUM(A1)"], ["\xa0=1+1", "\xa0-SUM(A1)"])],
)
def test_labels_like_formulas_are_read_back(labels, written, tmp_path):
    keys, path = {"model": "`@t` ~ bernoulli(1)", "levels": {"@t": labels}}, tmp_path / "made.csv"
    simulate(rows=2000, out=path, priors={"intercepts": 1}, **keys)
    header, *cells = path.read_text(encoding="utf-8").splitlines()
    assert (header, set(cells)) == ("\xa0@t", set(written))
    found = fit(path, query="P(`@t` = 1)", **keys).queries["P(`@t` = 1)"]
    assert found["mean"] == pytest.approx(cells.count(written[1]) / 2000, abs=0.003)
