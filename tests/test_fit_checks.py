"""The checks of a fit, its priors' conflicts with the data, and what it says that it assumes."""

from pathlib import Path

import numpy as np
import pytest
from checks import DESIGNS, alarm
from scipy import stats
from scipy.special import expit, softmax

from mismeasure import InputError, fit, prevalence
from mismeasure.cli import run

FAULTY = [name for name, design in DESIGNS.items() if design.fuller]


def checks(result):
    return {check["name"]: check for check in result.to_dict()["checks"]}


def with_fault(name, times=1.6):
    design = DESIGNS[name]
    return design.draw(np.random.default_rng(0), design.rows, times * design.size), design.keys


@pytest.mark.parametrize("name", DESIGNS)
def test_a_right_model_seldom_fails(name):
    assert sum(alarm(name, False, seed) for seed in range(4)) <= 1


@pytest.mark.parametrize("name", FAULTY)
def test_a_fault_is_found_whatever_the_seed_and_the_order_of_rows(name):
    data, keys = with_fault(name)
    backwards = {column: values[::-1] for column, values in data.items()}
    verdicts = [
        [check["passed"] for check in checks(each).values()][:2]
        for each in (fit(data, **keys), fit(backwards, **keys, seed=5))
    ]
    assert False in verdicts[0]
    assert False in verdicts[1]


@pytest.mark.parametrize("name", FAULTY[:5])
def test_the_line_that_a_failed_check_names_mends_the_model(name):
    data, keys = with_fault(name)
    failed = [check["message"] for check in checks(fit(data, **keys)).values() if check["passed"] is False]
    line = failed[-1].rpartition(": ")[2]
    kept = [
        each for each in keys["model"].splitlines() if "~" not in line or not each.startswith(line.partition("~")[0])
    ]
    mended = checks(fit(data, **keys | {"model": "\n".join([*kept, line])}))
    assert (mended["fit"]["passed"], mended["independence"]["passed"]) == (True, True)


def test_the_score_test_of_a_square_agrees_with_least_squares():
    random = np.random.default_rng(3)
    x = random.normal(size=3_000)
    y = random.normal(x + 0.085 * x**2)
    residuals = [np.linalg.lstsq(np.vander(x, terms), y)[1][0] for terms in (2, 3)]
    z = np.sqrt(3_000 * (1 - residuals[1] / residuals[0]))
    message = checks(fit({"x": x, "y": y}, model="y ~ x"))["fit"]["message"]
    adjusted = float(message.partition("p = ")[2].partition(")")[0])
    assert stats.norm.isf(adjusted / 4 / 2) == pytest.approx(z, rel=0.06)
    assert message.endswith("y ~ x + I(x**2)")


def test_a_saturated_model_cannot_be_checked():
    cells = np.indices((2, 2, 2)).reshape(3, -1)
    data = dict(zip("abc", cells, strict=True), n=[500, 40, 50, 35, 30, 45, 40, 260])
    model = "\n".join(f"{name} ~ misclassified(ill)" for name in "abc")
    result = fit(data, model=model, latent="ill", count="n")
    assert [check["passed"] for check in checks(result).values()] == [None, None, True]
    assert "cannot be checked" in str(result)


def test_strict_fails_on_a_check_and_still_prints(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    x = np.linspace(-2, 2, 200)
    np.savetxt("d.csv", np.c_[x, np.random.default_rng(0).normal(x**2)], delimiter=",", header="x,y", comments="")
    for formula, status in (("x", 3), ("x + I(x**2)", 0)):
        Path("m.toml").write_text(f'model = "y ~ {formula}"')
        assert [run(["fit", "m.toml", "d.csv", *flags]) for flags in ([], ["--strict"])] == [0, status]
        assert capsys.readouterr().out.count("Parameters") == 2


def test_a_fit_says_what_each_error_is_independent_of():
    data, keys = with_fault("Differential error")
    assert (
        "The error in w is normal, has the mean zero, and is independent of x and of y."
        in fit(data, **keys).to_dict()["assumed"]
    )


def test_error_rates_that_only_the_links_shape_identifies_are_refused():
    random = np.random.default_rng(0)
    x = random.normal(size=2_000)
    data = {"x": x, "t": random.binomial(1, 0.1 + 0.7 * expit(2 * x))}
    with pytest.raises(InputError, match=r"(?s)cannot identify.*\[priors\]"):
        fit(data, model="y ~ bernoulli(x)\nt ~ misclassified(y)", latent="y")


def test_a_contradicted_prior_is_unreliable_and_a_vague_one_is_not():
    y = np.random.default_rng(0).normal(3, 1, 500)
    tight, vague = (
        fit({"y": y}, model="y ~ 1", priors={"y.Intercept": p, "y.sd": "half_normal(1e5)"})
        for p in ("normal(0, 0.3)", "normal(0, 2)")
    )
    assert (tight.status, vague.status) == ("unreliable", "ok")
    assert "y.Intercept" in checks(tight)["priors"]["message"]


def test_bias_parameters_keep_their_priors_and_the_rest_follow_each_draw():
    data, priors = {"t": [1, 0], "n": [30_000, 70_000]}, {"t.sensitivity": "uniform(0.5, 0.9)"}
    keys = {"model": "t ~ misclassified(x, specificity=0.95)", "latent": "x", "count": "n", "query": "P(x = 1)"}
    result = fit(data, **keys, priors=priors, bias="t.sensitivity")
    kept = result.draws("t.sensitivity")
    assert stats.kstest(kept, stats.uniform(0.5, 0.4).cdf).statistic < 0.02
    assert result.draws("P(x = 1)") == pytest.approx(0.25 / (kept - 0.05), abs=0.015)


def test_the_posterior_of_one_test_is_that_of_a_grid():
    share, sensitivity, specificity = np.ix_(*[(np.arange(n) + 0.5) / n for n in (400, 60, 60)])
    sensitivity, specificity = 0.7 + 0.25 * sensitivity, 0.85 + 0.14 * specificity
    weights = softmax(stats.binom.logpmf(60, 400, share * sensitivity + (1 - share) * (1 - specificity))).sum(
        axis=(1, 2)
    )
    result = prevalence(positive=60, tested=400, sensitivity="0.7..0.95", specificity="0.85..0.99")
    posterior = result.to_dict()["posterior"]
    assert result.fit.to_dict()["method"].startswith("importance sampling")
    assert posterior["mean"] == pytest.approx(weights @ share.ravel(), abs=0.002)
    assert posterior["upper"] == pytest.approx(np.interp(0.975, weights.cumsum(), share.ravel() + 1 / 800), abs=0.004)


@pytest.mark.parametrize("truth", [False, True])
def test_a_jobs_printed_model_gives_its_posterior_under_another_sampler(truth):
    data = {"t": [1, 0, 1, 0, 1, 0], "x": [1, 1, 0, 0, None, None], "n": [30, 8, 6, 70, 200, 500]}
    options = {"truth": "x"} if truth else {"sensitivity": "30/38", "specificity": "70/76"}
    result = prevalence(data, test="t", count="n", **options)
    job = result.jobs["fit"]
    again = fit(job.data, **job.keys | {"sampler": "nuts"})
    for name, own in result.fit.parameters.items():
        assert again.parameters[name]["median"] == pytest.approx(own["median"], abs=0.1 * own["sd"])
        assert again.parameters[name]["sd"] == pytest.approx(own["sd"], rel=0.1)


def one_step_away():
    """Each model, the data that it misfits, and the words that its check must have."""
    random = np.random.default_rng(0)
    x, z, noise = random.normal(size=(3, 1_500))
    ill, unit, end = random.binomial(1, 0.4, 1_500), np.arange(1_500) // 4, random.uniform(0.2, 3, 1_500)
    rates = "d ~ bernoulli(1)\nt ~ misclassified(d, sensitivity=0.95, specificity=0.8)"
    test, level = random.binomial(1, np.where(ill, 0.5, 0.2)), x[unit]
    treated = random.binomial(1, expit(2 * level))
    return {
        "stated error rates of t": ({"t": test, "d": np.where(z > 0, ill, np.nan)}, rates, []),
        "no values that the model allows": ({"t": random.binomial(1, 0.03, 1_500)}, rates, ["d"]),
        "skewness of T": (
            {"t": np.minimum(random.weibull(1.5, 1_500), end), "c": end},
            "T ~ lognormal(1)\nt ~ censored(T, above=c)",
            ["T"],
        ),
        "sd=loglinear(x + z)": (
            {"x": x, "z": z, "y": noise * np.exp(x / 2 + z / 2)},
            "y ~ normal(x + z, sd=loglinear(x))",
            [],
        ),
        "not all unbiased": ({"w": x + z, "v": 1 + x + noise}, "{w, v} ~ noisy(x)", ["x"]),
        "crossing=logistic(x + z)": (
            {"x": x, "z": z, "y": random.binomial(1, expit(z)) * np.exp(noise)},
            "y ~ hurdle(lognormal(x + z), crossing=logistic(x))",
            [],
        ),
        "the mean of a": (
            {"s": unit, "a": treated, "y": level + noise, "w": (x + z)[unit]},
            "y ~ a + u\nu[s] ~ 1\nw ~ noisy(u, sd=1)",
            ["u"],
        ),
        "y ~ x + a + x:a": ({"x": x, "a": ill, "y": x * ill + noise}, "y ~ x + a", []),
    }


@pytest.mark.parametrize("words", one_step_away())
def test_a_check_names_the_fault(words):
    data, model, latent = one_step_away()[words]
    failed = [
        check["message"] for check in checks(fit(data, model=model, latent=latent)).values() if check["passed"] is False
    ]
    assert words in " ".join(failed)


def test_a_posterior_piled_against_a_stated_limit_fails_the_priors():
    y = np.random.default_rng(0).normal(1, 1, 500)
    passed = [
        checks(fit({"y": y}, model="y ~ 1", priors={"y.Intercept": f"uniform(-5, {top})"}))["priors"]["passed"]
        for top in (0.5, 5)
    ]
    assert passed == [False, True]
