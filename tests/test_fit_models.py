"""Whole models against least squares, closed forms and the values that made the data."""

import numpy as np
import pytest
from scipy import optimize, stats
from scipy.special import expit

from mismeasure import fit

N = 400
RANDOM = np.random.default_rng(1)
X, Z, E1, E2, E3 = RANDOM.normal(size=(5, N))
U = RANDOM.random((8, N))
Y, W = 1 + 0.7 * X + 0.5 * E1, X + 0.5 * E2
G, ILL = RANDOM.choice(list("abc"), N), 1 * (U[0] < 0.4)


def near(found, expected, sds=3.0):
    assert found.status == "ok"
    for name, value in expected.items():
        row = (found.parameters | found.queries)[name]
        assert row["mean"] == pytest.approx(value, abs=sds * row["sd"]), name


def test_a_formula_agrees_with_least_squares():
    b, c = G == "b", G == "c"
    columns = {"Intercept": 1 + 0 * X, "x": X, "g[b]": b, "g[c]": c, "x:g[b]": X * b, "x:g[c]": X * c}
    columns |= {"I(x**2)": X**2, "log(v)": Z}
    best = np.linalg.lstsq(np.column_stack(list(columns.values())), Y)[0]
    data = {"y": Y + E3, "x": X, "g": G, "v": np.exp(Z), "o": E3}
    found = fit(data, model="y ~ x*g + I(x**2) + log(v) + offset(o)")
    near(found, {f"y.{name}": value for name, value in zip(columns, best, strict=True)}, 0.15)


def test_a_known_error_undoes_the_attenuation():
    found = fit({"y": Y, "w": W}, model="y ~ x\nw ~ noisy(x, sd=0.5)", latent="x")
    near(found, {"y.x": np.cov(W, Y)[0, 1] / (W.var(ddof=1) - 0.25)}, 0.2)


def test_replicates_give_the_error():
    found = fit({"y": Y, "a": W, "b": X + 0.5 * E3}, model="y ~ x\n{a, b} ~ noisy(x)", latent="x")
    near(found, {"a.sd": 0.5 * np.sqrt(np.mean((E2 - E3) ** 2) / 2)}, 0.5)
    near(found, {"y.x": 0.7})


def test_differential_error_with_a_validation_subsample():
    data = {"y": Y, "w": W + 0.5 * Y, "x": np.where(U[1] < 0.3, X, np.nan)}
    near(fit(data, model="y ~ x\nw ~ offset(x) + y"), {"y.x": 0.7, "w.y": 0.5, "w.sd": 0.5})


def test_an_error_of_zero_is_exact():
    found = fit({"y": Y, "w": X}, model="y ~ x\nw ~ noisy(x, sd=0)", latent="x")
    near(found, {"y.x": np.polyfit(X, Y, 1)[0]}, 0.15)
    assert found.latent("x")["mean"].to_numpy() == pytest.approx(X)


def test_a_predictor_that_is_empty_where_the_outcome_is_high():
    found = fit({"y": Y, "x": np.where(Y > 1.3, np.nan, X), "z": Z}, model="y ~ x + z")
    near(found, {"y.Intercept": 1, "y.x": 0.7, "y.sd": 0.5})
    assert found.to_dict()["implied"] == ["x ~ z"]


@pytest.mark.parametrize(("origin", "unit"), [(1e9, 1), (0, 1e-9), (-273, 1e6)])
def test_a_change_of_units_changes_no_conclusion(origin, unit):
    def slope(origin, unit):
        data = {"y": Y[:30], "w": origin + unit * W[:30]}
        found = fit(data, model=f"y ~ x\nw ~ noisy(x, sd={0.5 * unit})", latent="x").parameters["y.x"]
        return [found[key] * unit for key in ("lower", "median", "upper")]

    assert slope(origin, unit) == pytest.approx(slope(0, 1), abs=0.06)


def test_a_trillion_units():
    model = "t ~ misclassified(x, sensitivity=0.9, specificity=0.95)"
    found = fit({"t": [1, 0], "n": [3e11, 7e11]}, model=model, latent="x", count="n", query="P(x = 1)")
    near(found, {"P(x = 1)": 0.25 / 0.85}, 0.2)
    assert found.queries["P(x = 1)"]["sd"] == pytest.approx(np.sqrt(0.21 / 1e12) / 0.85, rel=0.1)


def test_rates_by_group_follow_the_validated_rows():
    test = np.where(U[1] < np.where(G == "a", 0.7, 0.9), ILL, 1 - ILL)
    found = fit({"x": ILL, "t": test, "g": G}, model="t ~ misclassified(x, by=g)")
    rates = {f"t.sensitivity[{g}]": test[(g == G) & (ILL == 1)] for g in "abc"}
    rates |= {f"t.specificity[{g}]": 1 - test[(g == G) & (ILL == 0)] for g in "abc"}
    near(found, {name: (right.sum() + 1) / (len(right) + 2) for name, right in rates.items()}, 0.15)


def test_repeated_trials_identify_both_rates():
    positives = (U[1:6] < np.where(ILL, 0.7, 0.1)).sum(axis=0)
    found = fit({"t": positives}, model="t ~ misclassified(x, trials=5)", latent="x", query="P(x = 1)")
    near(found, {"t.sensitivity": 0.7, "t.specificity": 0.9, "P(x = 1)": 0.4})


def test_a_confusion_matrix_from_three_ratings():
    truth = np.digitize(U[0], [0.5, 0.8])
    data = {name: np.where(U[i] < 0.8, truth, (truth + 1) % 3) for i, name in enumerate("abc", 1)}
    found = fit(data, model="{a, b, c} ~ misclassified(x)", latent="x", query="P(x = 0)")
    near(found, {"a.confusion[0, 0]": 0.8, "a.confusion[0, 1]": 0.2, "P(x = 0)": 0.5})


def test_censoring_on_both_sides_agrees_with_maximum_likelihood():
    def loss(p):
        law = stats.norm(*p)
        return -np.where(X <= -0.5, law.logcdf(-0.5), np.where(X >= 1, law.logsf(1), law.logpdf(X))).sum()

    best = optimize.minimize(loss, [0, 1], method="Nelder-Mead").x
    model = "x ~ lognormal(1)\nw ~ censored(x, below=low, above=high)"
    low, high = np.exp([-0.5, 1])
    data = {"w": np.exp(X).clip(low, high)}
    found = fit(data, model=model, latent="x", constants={"low": low, "high": high})
    near(found, {"x.Intercept": best[0], "x.sd": best[1]}, 0.25)


def test_a_hurdle_with_a_noisy_predictor():
    data = {"y": (U[1] < expit(Z)) * np.exp(Y), "w": W, "z": Z}
    model = "y ~ hurdle(lognormal(x), crossing=logistic(z))\nw ~ noisy(x, sd=0.5)"
    near(fit(data, model=model, latent="x"), {"y.x": 0.7, "y.sd": 0.5, "y.crossing.z": 1})


def test_long_and_wide_items_agree_and_a_reversed_item_is_negative():
    slopes = {"a": 1.2, "b": 1.0, "c": -1.2, "d": 1.0, "e": 1.3}
    wide = {name: 1 * (U[i] < expit(slope * X)) for i, (name, slope) in enumerate(slopes.items())}
    found = fit(wide, model="{a, b, c, d, e} ~ item_response(x)", latent="x")
    near(found, {f"a.discrimination[{name}]": slope for name, slope in slopes.items()})
    long = {"p": np.tile(range(N), 5), "item": np.repeat(list(wide), N), "a": np.ravel(list(wide.values()))}
    again = fit(long, model="x[p] ~ normal(0, sd=1)\na ~ item_response(x, item=item)", latent="x")
    near(again, {name: row["mean"] for name, row in found.parameters.items()}, 0.2)


def test_judges_scores():
    data = {"a": W, "b": 5 - 2 * (X + 0.5 * E3), "c": Y}
    found = fit(data, model="{a, b, c} ~ item_response(x, family='normal')", latent="x")
    near(found, {"a.discrimination[a]": 1, "a.discrimination[b]": -2, "a.easiness[b]": 5, "a.sd[b]": 1})


def test_correlated_residuals_give_the_instrumental_estimate():
    a = 2 * Z + X + 0.5 * E1
    b = 2 * a + 2 * X + 0.5 * E2
    found = fit({"a": a, "b": b, "z": Z}, model="a ~ z\nb ~ a\na <-> b")
    near(found, {"b.a": np.cov(Z, b)[0, 1] / np.cov(Z, a)[0, 1]}, 0.25)
    near(found, {"corr(a, b)": 2 / np.sqrt(1.25 * 4.25)})


def test_group_effects_agree_with_the_analysis_of_variance():
    group = np.arange(N) % 40
    y = Z[group] + E1
    table = y.reshape(-1, 40)
    within = table.var(axis=0, ddof=1).mean()
    between = table.mean(axis=0).var(ddof=1) - within / 10
    found = fit({"y": y, "g": group}, model="y ~ (1 | g)")
    near(found, {"y.Intercept": y.mean(), "y.sd": np.sqrt(within), "y.sd[g]": np.sqrt(between)}, 0.35)
