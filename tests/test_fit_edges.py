"""Fits at the edges: tails of queries, far origins, signs of latents and implied lines."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

from mismeasure import fit, simulate
from mismeasure.errors import InputError

R = np.random.default_rng(1)
X, Z, E1, E2 = R.normal(size=(4, 300))
U = R.random((6, 300))
Y, W, G, ILL = 1 + 0.7 * X + 0.5 * E1, X + 0.5 * E2, R.choice(list("abc"), 300), 1 * (U[0] < 0.4)
NOISY = "y ~ x\nw ~ noisy(x, sd=0.5)"


def near(row, value, sds=3):
    assert row["mean"] == pytest.approx(value, abs=sds * row["sd"])


def exceeds(found, limit, x):
    a, b, sd = (found.draws(f"y.{name}")[::10, None] for name in ("Intercept", "x", "sd"))
    return stats.norm.sf(limit, a + b * x, sd).mean()


def test_query_where_many_rows_share_a_covariate_value():
    random = np.random.default_rng(0)
    x = np.where(np.arange(10_000) < 5_000, 0, random.normal(size=10_000))
    found = fit({"y": x + random.normal(size=10_000), "x": x}, model="y ~ x", query="P(y > 1)")
    near(found.queries["P(y > 1)"], exceeds(found, 1, x), 0.3)


def test_query_about_a_small_subgroup():
    random = np.random.default_rng(0)
    x, query = random.normal(size=5_000), "P(y > 0 | g = 1)"
    data = {"y": x + random.normal(size=5_000), "x": x, "g": 1 * (np.arange(5_000) < 20)}
    found = fit(data, model="y ~ x", query=query)
    a, b, sd = (found.draws(f"y.{name}")[:, None] for name in ("Intercept", "x", "sd"))
    expected = stats.norm.sf(0, a + b * x[:20], sd).mean(axis=1)
    assert found.queries[query]["sd"] == pytest.approx(expected.std(), rel=0.1)
    near(found.queries[query], expected.mean(), 0.3)


def test_query_about_a_tail():
    found = fit({"y": X}, model="y ~ 1", query="P(y > 4)")
    expected = stats.norm.sf(4, found.draws("y.Intercept"), found.draws("y.sd")).mean()
    assert found.queries["P(y > 4)"]["mean"] == pytest.approx(expected, rel=0.1)


def test_query_given_a_tail():
    found = fit({"y": Y, "w": W}, model=NOISY, latent="x", query="E[y | w > 3.7]")
    a, b, centre, sd = map(found.draws, ("y.Intercept", "y.x", "x.Intercept", "x.sd"))
    spread = np.hypot(sd, 0.5)
    expected = a + b * (centre + sd**2 / spread * stats.norm.pdf(z := (3.7 - centre) / spread) / stats.norm.sf(z))
    near(found.queries["E[y | w > 3.7]"], expected.mean(), 0.1)


def test_numeric_levels_out_of_order_are_refused():
    """1 = yes, 2 = no, with the negative class listed first."""
    model = "t ~ misclassified(x, sensitivity=0.99, specificity=0.7)"
    with pytest.raises(InputError, match="must rise"):
        fit({"t": [1, 2], "n": [570, 430]}, model=model, latent="x", levels={"t": [2, 1]}, count="n")


def test_an_interaction_does_not_depend_on_the_origin():
    data = {"y": 2 * X * (G == "b") + 0.5 * E1, "x": X + 2000, "g": G}
    near(fit(data, model="y ~ x*g").parameters["y.x:g[b]"], 2)


def test_a_logistic_interaction_does_not_depend_on_the_origin():
    y = 1 * (U[1] < expit(2 * X * (G == "b")))
    a, b = (fit({"y": y, "x": X + s, "g": G}, model="y ~ bernoulli(x*g)").parameters for s in (0, 10))
    near(b["y.x:g[b]"], a["y.x:g[b]"]["mean"], 0.5)


def test_a_square_does_not_depend_on_the_origin():
    data = {"y": X * X + 0.5 * E1, "x": X + 2000}
    near(fit(data, model="y ~ x + I(x**2)").parameters["y.I(x**2)"], 1)


def test_levels_in_place_of_the_intercept_are_centred():
    near(fit({"y": Y, "x": X + 100, "g": G}, model="y ~ 0 + g + x").parameters["y.x"], 0.7)


def test_the_default_prior_is_no_narrower_than_a_known_error():
    data = {"w": [1, 1.1, 0.9, 1.05, 1.2]}
    found = fit(data, model="x ~ 1\nw ~ noisy(x, sd=1)", latent="x")
    assert found.parameters["x.Intercept"]["sd"] > 0.9 / np.sqrt(5)


def test_an_implied_line_takes_the_group_terms():
    s = np.arange(300) % 30
    x = Z[s] + X
    data = {"s": s, "y": 2 * Z[s] + 0.5 * x + 0.3 * E1, "w": x + 0.5 * E2}
    model = "y ~ x + (1 | s)\nw ~ noisy(x, sd=0.5)"
    implied, full = (fit(data, model=model + more, latent="x").parameters["y.x"] for more in ("", "\nx ~ (1 | s)"))
    near(implied, full["mean"], 0.5)


def test_a_naive_fit_leaves_out_a_query_about_the_measurement():
    model, queries = "t ~ misclassified(x, sensitivity=0.9, specificity=0.9)", ["P(x = 1 | t = 0)", "P(x = 1)"]
    naive = fit({"t": ILL}, model=model, latent="x", query=queries, naive=True).naive().queries
    assert list(naive) == queries[1:]
    near(naive["P(x = 1)"], ILL.mean(), 0.2)


def test_a_naive_query_does_not_lose_the_fit():
    model = "t ~ misclassified(x, sensitivity=0.9, specificity=0.9)\nx[s] ~ bernoulli(1)"
    data = {"t": np.where(U[1] < 0.1, np.nan, np.repeat(ILL[:150], 2)), "s": np.arange(300) // 2}
    near(fit(data, model=model, latent="x", query="P(t = 1)", naive=True).queries["P(t = 1)"], ILL[:150].mean(), 1)


def test_class_labels_do_not_depend_on_the_seed():
    data, model = {"y": 4 * ILL + Z}, "c ~ bernoulli(1)\ny ~ c"
    slopes = [fit(data, model=model, latent="c", seed=i).parameters["y.c"]["mean"] for i in range(6)]
    assert np.ptp(slopes) < 0.1


def test_an_anchor_does_not_overrule_a_stated_sign():
    data, model = {"a": -W, "b": X + 0.5 * Z, "c": Y}, "x ~ normal(0, sd=1)\na ~ x\nb ~ x\nc ~ x"
    near(fit(data, model=model, latent="x", priors={"a.x": "normal(-1, 0.1)"}).parameters["a.x"], -1)


def test_simulate_draws_from_the_stated_prior():
    priors = {"y.x": "normal(-2, 0.1)", "y.sd": 1}
    made = simulate(model="x ~ normal(0, sd=1)\ny ~ 0 + x", latent="x", rows=5, priors=priors)
    assert made.parameters["y.x"] < -1


def test_ability_as_a_predictor_beside_a_factor():
    items = {name: 1 * (U[i] < expit(1.3 * X)) for i, name in enumerate("abcd", 1)}
    found = fit(items | {"y": Y, "g": G}, model="y ~ x + g\n{a, b, c, d} ~ item_response(x)", latent="x")
    near(found.parameters["y.x"], 0.7)
    near(found.parameters["y.g[b]"], 0)


def test_a_factor_of_numbers_with_empty_cells():
    x = np.ceil(3 * U[2])
    found = fit({"y": 2.0 * (x == 2) + 0.5 * E1, "x": np.where(U[1] < 0.2, np.nan, x)}, model="y ~ C(x)")
    near(found.parameters["y.x[2]"], 2)
    near(found.parameters["y.x[3]"], 0)


def test_a_logged_predictor_with_empty_cells():
    found = fit({"y": Y, "x": np.where(U[1] < 0.2, np.nan, np.exp(X))}, model="y ~ log(x)")
    near(found.parameters["y.log(x)"], 0.7)


def test_a_logged_predictor_with_a_detection_limit():
    data = {"y": Y, "w": np.maximum(np.exp(X), 0.5)}
    near(fit(data, model="y ~ log(x)\nw ~ censored(x, below=0.5)", latent="x").parameters["y.log(x)"], 0.7)


def test_simulate_refuses_an_undefined_predictor():
    with pytest.raises(InputError):
        simulate(model="x ~ normal(0, sd=1)\ny ~ normal(0 + log(x), sd=1)", rows=50, priors={"slopes": 1})


@pytest.mark.parametrize(
    ("line", "cell"), [("binomial(1, trials=m)", -1), ("binomial(1, trials=m)", 1.5), ("normal(1, sd=m)", -1)]
)
def test_simulate_checks_its_columns(line, cell):
    with pytest.raises(InputError, match="row 1"):
        simulate({"m": [cell, 2]}, model=f"y ~ {line}", priors={"intercepts": 0})


def test_simulated_groups_take_their_levels():
    priors = {"intercepts": 0, "slopes": 1, "sds": 1}
    made = simulate(model="y ~ g", rows=30, priors=priors, groups={"g": 3}, levels={"g": ["a", "b", "c"]})
    assert set(made.columns()["g"]) == {"a", "b", "c"}


def test_new_rows_without_any_measurement_are_refused():
    found = fit({"y": Y, "w": W}, model=NOISY, latent="x")
    with pytest.raises(InputError, match="Check their names"):
        found.latent("x", {"ww": [1.0, 4.0]})


def test_setting_a_column_outside_the_model_is_refused():
    with pytest.raises(InputError):
        fit({"y": Y, "x": X, "z": Z}, model="y ~ x", query="E[y(z=1) - y(z=0)]")


def test_an_outcome_with_no_values():
    with pytest.raises(InputError):
        fit({"y": Y * np.nan, "x": X}, model="y ~ x")
