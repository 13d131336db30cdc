"""Bounds given covariates, against the population's own, which are known for each design."""

import numpy as np
import pytest
from bounds_coverage import COVARIATE_DESIGNS
from scipy.special import expit

import mismeasure
from mismeasure.errors import InputError

GAIN = {"graph": "A -> Y", "query": "P(Y(A=1) > Y(A=0))"}


def interval(result):
    found = result.queries[0].confidence
    return found.lower, found.upper


def trial(count=1500, seed=0):
    random = np.random.default_rng(seed)
    x, arm = random.normal(size=count), random.integers(2, size=count)
    return {"x": x, "g": random.choice(list("abc"), count), "A": arm, "Y": random.binomial(1, expit(3 * x + arm))}


@pytest.mark.parametrize("name", COVARIATE_DESIGNS)
def test_the_estimates_approach_the_populations_bounds(name):
    design = COVARIATE_DESIGNS[name]
    found = mismeasure.bounds(design.draw(np.random.default_rng(1), 20_000), **design.keys)
    (lower, upper), (low, high) = design.truth(), interval(found)
    assert lower - 0.05 < low < lower + 0.004 and upper - 0.004 < high < upper + 0.05
    assert found.to_dict()["queries"][0]["estimated"] and "estimated" in repr(found)


def test_order_units_spelling_and_counts_change_nothing():
    data = trial()
    data["x"] = data["x"].round(1)
    plain = interval(mismeasure.bounds(data, covariates=["x", "g"], **GAIN))
    order = np.random.default_rng(0).permutation(1500)
    other = {name: column[order] for name, column in data.items()}
    other |= {"x": 1000 - other["x"] * 1e-3, "g": [{"a": "z", "b": "y", "c": "x"}[each] for each in other["g"]]}
    assert interval(mismeasure.bounds(other, covariates=["g", "x"], **GAIN)) == pytest.approx(plain, abs=1e-6)
    import pandas

    counted = pandas.DataFrame(data).value_counts().reset_index()
    assert interval(mismeasure.bounds(counted, covariates=["x", "g"], count="count", **GAIN)) == pytest.approx(
        plain, abs=2e-3
    )


def test_useless_covariates_cost_little():
    data, random = trial(), np.random.default_rng(5)
    noise = {f"n{i}": random.normal(size=1500) for i in range(20)}
    without = np.diff(interval(mismeasure.bounds(data, **GAIN)))
    assert (
        0.95 * without
        < np.diff(interval(mismeasure.bounds(data | noise, covariates=list(noise), **GAIN)))
        < 1.05 * without
    )


def test_copies_in_a_cluster_add_no_certainty():
    data = trial(500)
    copied = {name: np.repeat(column, 4) for name, column in data.items()} | {"home": np.repeat(range(500), 4)}
    alone = interval(mismeasure.bounds(data, covariates="x", **GAIN))
    assert interval(mismeasure.bounds(copied, covariates="x", cluster="home", **GAIN)) == pytest.approx(alone, abs=0.01)


@pytest.mark.parametrize(
    "keys",
    [
        {"assume": ["R <= D", "P(R != D) <= 0.15"], "query": "E[Y(D=1) - Y(D=0)]"},
        {"assume": ["R <= D", "P(R != D) <= 0.15", "P(D = 1) = 0.47 overall"], "query": "P(Y = 1 | D = 1)"},
        {"assume": ["R <= D", "P(R != D) <= 0.1 overall"], "query": "P(D = 1 and Y = 1)"},
        {"assume": ["R = D", "monotone_selection(R, Y)"], "query": "E[Y(R=1)]", "graph": "R -> Y; U -> {D Y R}"},
    ],
)
def test_a_few_large_strata_give_what_adjust_gives(keys):
    random = np.random.default_rng(0)
    group = random.integers(3, size=30_000)
    took = random.binomial(1, np.array([0.15, 0.4, 0.7])[group])
    data = {"g": np.array(list("abc"))[group], "R": took, "Y": random.binomial(1, 0.1 + 0.3 * group + 0.2 * took)}
    keys = {"graph": "D -> {Y R}; U -> {D Y R}", "confounders": "U", "latent": {"D": [0, 1]}} | keys
    exact, estimated = (mismeasure.bounds(data, **keys, **{key: "g"}) for key in ("adjust", "covariates"))
    assert (estimated.lower, estimated.upper) == pytest.approx((exact.lower, exact.upper), abs=0.004)
    assert interval(estimated) == pytest.approx(interval(exact), abs=0.01)


def test_a_model_that_fails_given_the_covariates_is_refuted():
    data = trial(4000)
    data["Y"] = np.random.default_rng(1).binomial(1, expit(data["x"] * (2 * data["A"] - 1)))
    found = mismeasure.bounds(data, covariates="x", assume=["P(Y = 1) <= 1", "monotone(A, Y)"], **GAIN)
    assert found.status == "refuted" and found.answer.conflict == ["monotone(A, Y)"]


def test_thin_strata_suggest_covariates():
    data = trial(400)
    assert "`covariates`" in " ".join(
        mismeasure.bounds(data | {"x": data["x"].round(1)}, adjust="x", **GAIN).answer.notes
    )
    assert not mismeasure.bounds(data, adjust="g", **GAIN).answer.notes


@pytest.mark.parametrize(
    ("columns", "keys", "words"),
    [
        ({"x": [None, *range(199)]}, {}, "row 1: the covariate is empty"),
        ({"p": [0.0, *[0.5] * 199]}, {"propensity": "p"}, "row 1: a propensity is a chance"),
        ({"p": [0.9] * 200}, {"propensity": "p"}, "chance of the arm that each row got"),
        ({"p": [0.9] * 200, "c": np.arange(200) // 2}, {"propensity": "p", "cluster": "c"}, "arm that each row got"),
        ({"A": [0] * 100 + [1] * 100, "x": range(200)}, {}, "all but decide 'A'"),
        ({"p": [0.5] * 200}, {"propensity": "p", "graph": "A -> Y; A <-> Y"}, "no arm"),
        ({"p": [0.5] * 200}, {"propensity": "p", "covariates": []}, "needs `covariates`"),
        ({"A": [1] * 5 + [0] * 195}, {}, "only 5 units"),
        ({}, {"graph": "A -> X -> Y", "latent": {"X": [0, 1]}}, "need a linear model"),
        ({}, {"query": "E[Y(A=1)] * E[Y(A=0)]"}, "not a sum of means"),
    ],
)
def test_refusals(columns, keys, words):
    with pytest.raises(InputError, match=words):
        mismeasure.bounds(trial(200) | columns, **GAIN | {"covariates": "x"} | keys)


def test_no_events_are_no_proof_of_no_risk():
    data, keys = trial(300) | {"Y": [0] * 300}, GAIN | {"query": "E[Y(A=1) - Y(A=0)]"}
    without = interval(mismeasure.bounds(data, **keys))
    assert interval(mismeasure.bounds(data, covariates="x", **keys)) == pytest.approx(without, abs=0.006)
