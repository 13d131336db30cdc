"""What must not change a conclusion, on generated studies; and that ample data give the maximum likelihood answer."""

import numpy as np
import pytest
from scipy import optimize, stats
from scipy.special import expit

from mismeasure import InputError, fit

ROWS = 500
EFFECT = "E[y(a=1) - y(a=0)]"
OUTCOMES = {
    "normal": lambda random, eta: random.normal(eta),
    "student": lambda random, eta: eta + random.standard_t(4, len(eta)),
    "bernoulli": lambda random, eta: random.binomial(1, expit(eta)),
    "poisson": lambda random, eta: random.poisson(np.exp(eta / 2)),
    "gamma": lambda random, eta: random.gamma(3, np.exp(eta / 2) / 3),
}
MEASUREMENTS = ["replicates", "validated", "multiplicative", "indicators"]


def study(seed):
    """A treatment a, confounded by a mismeasured x, a covariate z and a factor g."""
    random = np.random.default_rng(seed)
    family, measured = list(OUTCOMES)[seed % len(OUTCOMES)], MEASUREMENTS[seed % len(MEASUREMENTS)]
    z, g = random.normal(size=ROWS), random.choice(["north", "south", "west"], ROWS)
    a = random.binomial(1, expit(z))
    x = random.normal(0.5 * z + 0.6 * a)
    data = {"y": OUTCOMES[family](random, 0.5 * a + 0.4 * x - 0.4 * z + 0.3 * (g == "west")), "a": a, "z": z, "g": g}
    data |= {name: random.normal(x, 0.6) for name in ("v", "w")}
    lines, latent, scaled = [f"y ~ {family}(a + x + z + g)", "{v, w} ~ noisy(x)"], ["x"], ["v", "w"]
    if measured == "validated":
        data["x"], latent, scaled = np.where(random.random(ROWS) < 0.3, x, np.nan), [], ["v", "w", "x"]
    elif measured == "multiplicative":
        data |= {name: np.exp(data[name]) for name in "vw"}
        lines = [lines[0].replace(" x ", " log(x) "), "{v, w} ~ lognormal(0 + offset(log(x)))"]
    elif measured == "indicators":
        data["u"] = random.normal(-x, 0.8)
        lines, latent = [lines[0], "x ~ normal(0 + a + z, sd=1)", "v ~ x", "w ~ x", "u ~ x"], ["x"]
    return data, {"model": "\n".join(lines), "latent": latent, "query": EFFECT}, scaled, measured


def changes(data, keys, scaled, measured):
    order = np.random.default_rng(0).permutation(ROWS)
    names = {"north": "z1", "south": "a2", "west": "m3"}
    yield "units", data | {name: 4184 * data[name] for name in scaled} | {"z": data["z"] / 1e3}, keys
    if measured in ("replicates", "validated"):
        yield "a shift", data | {name: data[name] + 2000 for name in (*scaled, "z")}, keys
    yield "the order of lines", data, keys | {"model": "\n".join(keys["model"].splitlines()[::-1])}
    yield "the order of rows", {name: values[order] for name, values in data.items()}, keys
    yield "the labels' names", data | {"g": [names[label] for label in data["g"]]}, keys
    yield "the spelling of numbers", data | {"a": [f"{value:.2f}" for value in data["a"]]}, keys
    yield "the seed", data, keys | {"seed": 11}
    for name in ("z", "w"):
        yield f"an emptied cell of {name}", data | {name: np.where(np.arange(ROWS) == 7, np.nan, data[name])}, keys


@pytest.mark.parametrize("seed", range(5))
def test_what_must_not_change_a_conclusion(seed):
    data, keys, scaled, measured = study(seed)
    before = fit(data, **keys)
    assert before.status == "ok"
    for change, changed_data, changed_keys in changes(data, keys, scaled, measured):
        after = fit(changed_data, **changed_keys)
        assert after.status == "ok", change
        for old, new in (
            (before.queries[EFFECT], after.queries[EFFECT]),
            (before.parameters["y.a"], after.parameters["y.a"]),
        ):
            assert new["median"] == pytest.approx(old["median"], abs=0.25 * old["sd"]), change
            assert new["sd"] == pytest.approx(old["sd"], rel=0.15), change


@pytest.mark.parametrize("seed", range(3))
def test_neither_the_order_of_lines_nor_of_latents_flips_a_factor(seed):
    random = np.random.default_rng(seed)
    f = random.normal(size=400)
    g = random.normal(-0.7 * f)
    data = {f"{name}{i}": random.normal(0.8 * trait, 0.6) for name, trait in (("f", f), ("g", g)) for i in range(3)}
    structure, indicators = ["f ~ normal(0, sd=1)", "g ~ normal(0 + f, sd=1)"], [f"{name} ~ {name[0]}" for name in data]
    for lines, latent in ((structure + indicators, "fg"), (indicators + structure[::-1], "gf")):
        slope = fit(data, model="\n".join(lines), latent=list(latent), seed=seed).parameters["g.f"]
        assert slope["mean"] == pytest.approx(-0.7, abs=3 * slope["sd"])


@pytest.mark.parametrize("spelling", ["1", "1.0", "1.00", "100/100"])
def test_the_spelling_of_a_perfect_rate_does_not_change_the_naive_fit(spelling):
    random = np.random.default_rng(0)
    site = np.arange(600) // 4
    seen = random.binomial(1, 0.3 * random.binomial(1, 0.6, 150)[site])
    model = f"here[site] ~ bernoulli(1)\nseen ~ misclassified(here, specificity={spelling})"
    naive = fit({"site": site, "seen": seen}, model=model, latent="here", query="P(here = 1)").naive()
    assert naive.queries["P(here = 1)"]["mean"] == pytest.approx(seen.reshape(150, 4).any(axis=1).mean(), abs=0.01)


@pytest.mark.parametrize("spread", [1.0, 2.0, 2.5])
def test_ample_data_give_the_maximum_likelihood_slope_however_skewed_the_predictor(spread):
    random = np.random.default_rng(1)
    x = random.lognormal(2, spread, 3_000)
    y = random.binomial(1, expit(-1 + 0.05 * x))
    best = optimize.minimize(
        lambda b: np.logaddexp(0, (1 - 2 * y) * (b[0] + b[1] * x)).sum(), [-1, 0.05], method="Nelder-Mead"
    ).x
    slope = fit({"x": x, "y": y}, model="y ~ bernoulli(x)").parameters["y.x"]
    assert slope["mean"] == pytest.approx(best[1], abs=0.25 * slope["sd"])


@pytest.mark.parametrize("seed", range(4))
def test_leverage_points_do_not_capture_a_robust_regression(seed):
    random = np.random.default_rng(5)
    x = np.r_[random.normal(size=90), random.normal(9, 0.3, 10)]
    y = np.r_[random.normal(x[:90], 0.2), random.normal(-4, 0.3, 10)]
    assert fit({"x": x, "y": y}, model="y ~ student(x, df=2)", seed=seed).parameters["y.x"]["mean"] == pytest.approx(
        1, abs=0.1
    )


def test_a_random_slope_on_calendar_year_is_as_when_centred():
    random = np.random.default_rng(0)
    g, year = np.arange(300) // 10, np.arange(300) % 10 - 4.5
    y = random.normal(random.normal(size=30)[g] + random.normal(0.3, 0.2, 30)[g] * year, 0.5)
    centred, calendar = (fit({"y": y, "g": g, "t": year + shift}, model="y ~ t + (1 + t | g)") for shift in (0, 2010))
    assert calendar.status == "ok"
    for name in ("y.t", "y.sd", next(name for name in centred.parameters if name.startswith("y.sd[") and "t" in name)):
        assert calendar.parameters[name]["mean"] == pytest.approx(
            centred.parameters[name]["mean"], abs=0.2 * centred.parameters[name]["sd"]
        )


@pytest.mark.parametrize("covariate", [False, True])
def test_the_mean_of_a_lognormals_square_is_its_closed_form(covariate):
    random = np.random.default_rng(0)
    z = random.normal(size=3_000) * covariate
    result = fit(
        {"x": random.lognormal(0.3 * z, 1.5), "z": z},
        model=f"x ~ lognormal({'z' if covariate else 1})",
        query="E[x**2]",
    )
    slope = result.draws("x.z")[:, None] if covariate else 0.0
    exact = np.exp(2 * result.draws("x.Intercept") + 2 * result.draws("x.sd") ** 2) * np.exp(2 * slope * z).mean(
        axis=-1
    )
    assert result.status == "ok"
    assert result.queries["E[x**2]"]["median"] == pytest.approx(np.median(exact), rel=0.02)


def test_a_reading_copied_down_a_units_rows_counts_once():
    random = np.random.default_rng(0)
    x, unit = random.normal(size=150), np.arange(600) // 4
    w = random.normal(x, 0.8)
    data = {"y": random.normal(x[unit]), "w": w[unit], "id": unit}
    copied, once = (
        fit(data, model=f"x[id] ~ 1\ny ~ x\n{left} ~ noisy(x, sd=0.8)", latent="x") for left in ("w", "w[id]")
    )
    assert copied.parameters == once.parameters


def test_a_rater_below_chance_is_reported_as_such():
    random = np.random.default_rng(0)
    truth, item, who = random.binomial(1, 0.5, 300), np.arange(1500) // 5, np.arange(1500) % 5
    right = random.random(1500) < np.where(who == 0, 0.06, 0.85)
    data = {"item": item, "who": who, "said": np.where(right, truth[item], 1 - truth[item])}
    model = "t[item] ~ bernoulli(1)\nsaid ~ misclassified(t, by=who)"
    rate = fit(data, model=model, latent="t").parameters["said.sensitivity[0]"]
    assert rate["mean"] == pytest.approx(0.06, abs=3 * rate["sd"] if rate["sd"] < 0.03 else 0)


def test_items_have_only_their_own_thresholds():
    random = np.random.default_rng(0)
    trait = random.normal(size=400)
    data = {
        name: np.digitize(trait + stats.logistic.rvs(size=400, random_state=random), cuts)
        for name, cuts in (("a", [0]), ("b", [-1, 1]), ("c", [-1, 0, 1]))
    }
    result = fit(data, model="{a, b, c} ~ item_response(t)", latent="t")
    assert sum("easiness" in name for name in result.parameters) == 6
    assert result.latent("t", {"a": [1], "b": [2], "c": [3]})["mean"][0] > 0.5
    with pytest.raises(InputError, match=r"row 2: .*a category"):
        result.latent("t", {"a": [1, 3], "b": [2, 2], "c": [3, 3]})
