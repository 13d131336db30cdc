"""Each kind of study: its likelihood against brute force, and a whole analysis of its own simulated data."""

import numpy as np
import pandas
import pytest
from scipy.special import expit
from scipy.stats import (
    binom,
    gamma,
    kstest,
    lognorm,
    multivariate_normal,
    norm,
    poisson,
    trapezoid,
    triang,
    weibull_min,
)
from stages import model_of
from study_models import MODELS, simulated

import mismeasure
from mismeasure import InputError
from mismeasure.bayes.likelihood.likelihood import bind, first_plan
from mismeasure.bayes.maths.backend import NUMPY

# The breaks of every model lie midway between two of these points.
GRID = ((np.arange(-8_000, 8_000) + 0.5) / 1_000)[:, None]
POSITIVE, COUNTS = np.exp(GRID / 2 + 2), np.arange(120)[:, None]


def truth(d, p, x=GRID):
    return norm.pdf(x, p["x.Intercept"] + p["x.z"] * d.z, p["x.sd"])


def twice(d, p, x=GRID):
    return norm.pdf(d.v, x, p["v.sd"]) * norm.pdf(d.w, x, p["v.sd"])


def eta(d, p, x=GRID):
    return p["y.Intercept"] + p["y.x"] * x + p["y.z"] * d.z


def followed(d, law, entry=0.0):
    return np.where(d.died, law.pdf(d.y), law.sf(d.y)) / law.sf(entry)


def log_truth(d, p):
    return truth(d, p, np.log(POSITIVE))


def mixed(d, p):
    share, gap, mean = p["x.share[2]"], p["x.gap[2]"], p["x.Intercept"] + p["x.z"] * d.z
    return (1 - share) * norm.pdf(GRID, mean - share * gap, p["x.sd[1]"]) + share * norm.pdf(
        GRID, mean + (1 - share) * gap, p["x.sd[2]"]
    )


def correlated(d, p):
    means, slope, variance = p["x.Intercept"] + p["x.z"] * d.z, p["y.x"], p["x.sd"] ** 2
    covariance = np.array(
        [[variance + 0.36, slope * variance], [slope * variance, slope**2 * variance + p["y.sd"] ** 2 + 0.25]]
    )
    residuals = np.column_stack([d.w - means, d.v - eta(d, p, means)])
    return np.array(
        [
            [
                multivariate_normal.pdf(own, cov=covariance + 0.3 * r * (1 - np.eye(2)))
                for own, r in zip(residuals, d.r, strict=True)
            ]
        ]
    )


def guessed(d, p):
    chances = [0.2 + 0.8 * expit(p[f"y.easiness[{i}]"] + p[f"y.discrimination[{i}]"] * GRID) for i in "yvwut"]
    return norm.pdf(GRID, p["x.z"] * d.z) * np.prod(
        [binom.pmf(d[i], 1, own) for i, own in zip("yvwut", chances, strict=True)], axis=0
    )


JOINT = {
    "weibull, late entry": lambda d, p: (
        truth(d, p)
        * twice(d, p)
        * followed(d, weibull_min(p["y.shape"], scale=np.exp(-eta(d, p) / p["y.shape"])), d.start)
    ),
    "lognormal time": lambda d, p: (
        truth(d, p) * twice(d, p) * followed(d, lognorm(p["y.sd"], scale=np.exp(eta(d, p))), d.start)
    ),
    "gamma time": lambda d, p: (
        truth(d, p) * twice(d, p) * followed(d, gamma(p["y.shape"], scale=np.exp(eta(d, p)) / p["y.shape"]))
    ),
    "cut": lambda d, p: (
        truth(d, p)
        * twice(d, p)
        * binom.pmf(
            d.y,
            1,
            expit(
                p["y.Intercept"]
                + p["y.z"] * d.z
                + np.select([GRID > 1, GRID > 0], [p["y.cut(x,[0,1])[over 1]"], p["y.cut(x,[0,1])[0 to 1]"]])
            ),
        )
    ),
    "mixture": lambda d, p: mixed(d, p) * twice(d, p) * norm.pdf(d.y, eta(d, p), p["y.sd"]),
    "proportional error": lambda d, p: (
        log_truth(d, p) * norm.pdf(d.w, POSITIVE, 0.25 * POSITIVE) * norm.pdf(d.y, eta(d, p, POSITIVE), p["y.sd"])
    ),
    "correlated errors": correlated,
    "derived": lambda d, p: (
        truth(d, p)
        * twice(d, p)
        * norm.pdf(d.y, p["y.Intercept"] + p["y.dose"] * GRID * d.start + p["y.total"] * (2 * GRID + d.z), p["y.sd"])
    ),
    "derived class": lambda d, p: (
        truth(d, p) * twice(d, p) * binom.pmf(d.y, 1, np.where(GRID > 0.5, p["y.sensitivity"], 1 - p["y.specificity"]))
    ),
    "interval": lambda d, p: truth(d, p) * ~(d.w > GRID) * ~(d.top < GRID) * norm.pdf(d.y, eta(d, p), p["y.sd"]),
    "rounded": lambda d, p: truth(d, p) * (abs(GRID - d.w) < 0.5) * binom.pmf(d.y, 1, expit(eta(d, p))),
    "N-mixture": lambda d, p: (
        poisson.pmf(COUNTS, np.exp(p["x.Intercept"] + p["x.z"] * d.z))
        * np.prod([binom.pmf(d[i], COUNTS, expit(p["y.Intercept"])) for i in "yvw"], axis=0)
    ),
    "guessing": guessed,
}


@pytest.mark.parametrize("name", JOINT)
def test_the_likelihood_is_the_sum_over_a_fine_grid(name):
    data, keys, _ = simulated(name, rows=40)
    design, evidence = (model := model_of(data, **keys)).design, model.evidence()
    thetas = design.transform.forward(NUMPY, np.random.default_rng(0).normal(0, 0.2, (2, design.transform.shared)))[0]
    ours = bind(design, evidence, first_plan(evidence, 101, 100), merge=False).pointwise(thetas)
    columns = data.drop(columns="site").astype(float).to_records()
    theirs = [
        np.log(JOINT[name](columns, {p.name: theta[p.slot] for p in design.parameters}).sum(axis=0)) for theta in thetas
    ]
    assert ours[1] - ours[0] == pytest.approx(theirs[1] - theirs[0], abs=2e-4)


@pytest.mark.parametrize("name", MODELS)
def test_a_whole_analysis_finds_the_values_that_it_was_drawn_from(name, tmp_path):
    data, keys, values = simulated(name, rows=700, seed=2)
    if "w" in data and name != "proportional error":
        data.loc[:30, data.columns.intersection(["w", "top"])] = np.nan
    found = mismeasure.fit(data, ess=400, **keys)
    assert found.answered and all(check.passed for check in found.fit.checks[:2])
    assert (
        max(abs(each["mean"] - values[key]) / each["sd"] for key, each in found.parameters.items() if key in values)
        < 3.3
    )
    for kind in set(found.plot_kinds) - {"posterior", "shrinkage", "shrinkage2d", "graph"}:
        found.save_plot(tmp_path / f"{kind}.png", kind)
    assert np.isfinite(found.latent("x", data[40:45]).to_numpy(float)).all()


@pytest.mark.parametrize("name", ["cox", "ns", "interval", "mixture"])
def test_it_goes_with_a_group_term_and_with_a_survey(name):
    grouped = simulated(
        name,
        700,
        change=lambda lines: lines.replace("z\n", "z + (1 | g)\n", 1).replace("(z)", "(z + (1 | g))"),
        values={"x.sd[g]": 0.4},
    )
    data, keys, values = simulated(name, 700)
    weighted = (
        data.assign(people=1 + data.start, psu=data.index % 50),
        keys | {"weight": "people", "cluster": "psu"},
        values,
    )
    for data, keys, values in (grouped, weighted):
        found = mismeasure.fit(data, ess=400, **keys)
        assert found.answered
        assert (
            max(abs(each["mean"] - values[key]) / each["sd"] for key, each in found.parameters.items() if key in values)
            < 3.3
        )


@pytest.mark.parametrize("name", ["cox", "cut", "ns", "N-mixture", "interval", "mixture", "weibull, late entry"])
def test_jax_gives_the_same_density_and_a_gradient(name):
    from mismeasure.bayes.likelihood.jitted import Jitted
    from mismeasure.bayes.likelihood.posterior import LogPosterior

    data, keys, _ = simulated(name, rows=60)
    model = model_of(data, **keys)
    likelihood = bind(model.design, model.evidence(), first_plan(model.evidence(), 5))
    point = np.random.default_rng(0).normal(0, 0.2, (1, likelihood.density.size))
    values, gradients = LogPosterior(likelihood).gradients(point)
    assert Jitted(likelihood.density).value_and_gradient(point)[0] == pytest.approx(
        [*values, *gradients[0]], rel=1e-3, abs=2e-3
    )


def test_a_logged_left_side_is_the_model_of_the_logs():
    data, keys, _ = simulated("logged", 400)
    logs = mismeasure.fit(
        data.assign(v=np.log(data.v), w=np.log(data.w)),
        model="x ~ z\n{v, w} ~ noisy(x)\ny ~ x + z",
        latent="x",
        naive=True,
    )
    found = mismeasure.fit(data, **keys, naive=True)
    for own, other in ((found, logs), (found.naive(), logs.naive())):
        assert own.parameters["y.log(x)"]["mean"] == pytest.approx(other.parameters["y.x"]["mean"], abs=0.01)


def test_limits_in_the_cells_are_limits_in_columns(tmp_path):
    random = np.random.default_rng(0)
    x, limit = random.lognormal(size=300).round(2), random.choice([0.505, 0.905], 300)
    data = pandas.DataFrame({"y": random.normal(np.log(x)).round(2), "w": x, "limit": limit})
    cells = np.select([x < limit, x > 4], [np.char.add("< ", limit.astype(str)), ">4.001"], x.astype(str))
    text = pandas.concat([data.assign(w=cells), pandas.DataFrame({"w": [""]})]).to_csv(sep=";", index=False)
    (tmp_path / "cells.csv").write_text(text.replace(".", ","))
    stated = mismeasure.fit(data, model="y ~ log(x)\nw ~ censored(x, below=limit, above=4.001)", latent="x")
    found = mismeasure.fit(tmp_path / "cells.csv", model="y ~ log(x)\nw ~ censored(x)", latent="x", decimal=",")
    for name, own in found.parameters.items():
        assert own["mean"] == pytest.approx(stated.parameters[name]["mean"], abs=0.15 * own["sd"])


@pytest.mark.parametrize("child", ["", "\ny ~ x"])
def test_a_gamma_between_limits_stays_between_them(child):
    random = np.random.default_rng(1)
    x = random.gamma(3, 2, 150)
    data = {"lo": np.floor(x / 3) * 3, "hi": np.floor(x / 3) * 3 + 3, "y": random.normal(x)}
    found = mismeasure.fit(
        data, model="x ~ gamma(1)\nlo ~ interval(x, upper=hi)" + child, latent="x", query="E[x]", ess=200
    )
    truths = found.latent("x")
    assert found.queries["E[x]"]["mean"] == pytest.approx(x.mean(), abs=0.25)
    assert ((truths["lower"] >= data["lo"]) & (truths["upper"] <= data["hi"])).all()


def test_usual_intake_has_the_distribution_of_the_peoples_own_means():
    random, person = np.random.default_rng(2), np.arange(1_200) // 4
    u, v = random.multivariate_normal([0.5, 4], [[1, 0.2], [0.2, 0.16]], 300).T
    recall = (random.random(1_200) < expit(u[person])) * random.gamma(3, np.exp(v[person]) / 3)
    model = """
        u[person] ~ 1
        v[person] ~ 1
        u <-> v
        recall ~ hurdle(gamma(0 + offset(v)), crossing=logistic(0 + offset(u)))
        usual = expit(u) * exp(v)
    """
    found = mismeasure.fit(
        {"person": person, "recall": recall},
        model=model,
        latent=["u", "v"],
        query=["E[usual]", "P(usual < 20)"],
        ess=300,
    )
    all_u, all_v = random.multivariate_normal([0.5, 4], [[1, 0.2], [0.2, 0.16]], 200_000).T
    everyone = expit(all_u) * np.exp(all_v)
    for own, value in zip(found.queries.values(), (everyone.mean(), np.mean(everyone < 20)), strict=True):
        assert own["lower"] < value < own["upper"]
    assert np.corrcoef(found.latent("usual")["mean"], expit(u) * np.exp(v))[0, 1] > 0.65


@pytest.mark.parametrize(
    ("prior", "law"),
    [
        ("triangular(0.6, 0.9, 0.95)", triang(0.3 / 0.35, 0.6, 0.35)),
        ("trapezoidal(0.6, 0.7, 0.8, 1)", trapezoid(0.25, 0.5, 0.6, 0.4)),
        ("trapezoidal(0.6, 0.6, 0.8, 1)", trapezoid(0, 0.5, 0.6, 0.4)),
    ],
)
@pytest.mark.parametrize("bias", [[], ["t.sensitivity"]])
def test_a_prior_that_the_data_cannot_move_comes_back(prior, law, bias):
    found = mismeasure.fit(
        {"t": [0, 1, 0], "x": [0, 0, 0]},
        model="t ~ misclassified(x)",
        priors={"t.sensitivity": prior},
        bias=bias,
        ess=4_000,
    )
    assert kstest(found.draws("t.sensitivity"), law.cdf).statistic < 0.03


@pytest.mark.parametrize(
    ("model", "words"),
    [
        ("b ~ interval(x, upper=a)", "column 'b', row 1: 2 is above the upper end"),
        ("a ~ censored(x)", "censored needs a limit"),
        ("a ~ rounded(x, to=1)\nb ~ rounded(x, to=0.5)", "column 'b', row 1: 2 rules out"),
        ("sqrt(a) ~ noisy(x, sd=1)", "Add any other transform as a column"),
        ("log(a) ~ poisson(x)", "a logged left side needs"),
        ("x ~ poisson(1)\na ~ binomial(1, trials=x)", "count each unit more than once"),
        ("x ~ poisson(1)\na ~ binomial(b, trials=x)", "cannot identify"),
        ("a ~ item_response(x, guessing=0.25)", "right or wrong"),
        ("a ~ noisy(x, sd=1)\nb ~ noisy(x, sd=1)\ncorr(a, b) = a", "a column with no line"),
        ("a ~ noisy(x, sd=1)\nb ~ noisy(x, sd=1)\ncorr(a, b) = 1", "strictly between"),
        ("a ~ noisy(x, sd=1)\nhigh = x > 1", "in brackets"),
        ("x ~ mixture(1, components=1)\na ~ noisy(x, sd=1)", "from 2 to 5"),
    ],
)
def test_bad_input_is_refused(model, words):
    with pytest.raises(InputError, match=words):
        mismeasure.fit({"a": [1, 2, 3, 5] * 5, "b": [2, 4, 5, 9] * 5}, model=model, latent="x")
