"""Bad input, and models that cannot be identified, get one message that names the cause."""

import numpy as np
import pytest

from mismeasure import fit
from mismeasure.errors import InputError

X, Z, E1, E2 = np.random.default_rng(0).normal(size=(4, 60))
DATA = {"x": X, "z": Z, "y": X + E1, "w": X + E2, "b": 1 * (X + E1 > 0), "same": 3 + 0 * X, "twice": 2 * X}


@pytest.mark.parametrize(
    ("model", "latent", "message"),
    [
        ("y ~ same", [], r"cannot identify y\.same"),
        ("y ~ x + twice", [], r"cannot identify y\.x, y\.twice"),
        ("same ~ x", [], "the same value in every row"),
        ("y ~ t\nw ~ noisy(t)", "t", r"(?s)cannot identify.*w\.sd.*replicates"),
        ("b ~ bernoulli(t)\nw ~ noisy(t)", "t", r"cannot identify.*w\.sd"),
        ("b ~ misclassified(t)", "t", r"(?s)cannot identify.*give the sensitivity"),
        ("w ~ 1\ny ~ w\nw <-> y", [], r"cannot identify.*corr\(w, y\)"),
        ("y ~ t", "t", "nothing measures it"),
        ("y ~ w\nw ~ y", [], "cycle"),
        ("y ~ xx", [], "xx"),
        ("b ~ misclassified(t, sensitivity=0.4, specificity=0.5)", "t", "no better than chance"),
        ("b ~ misclassified(t, sensitivity=90, specificity=0.9)", "t", "between 0 and 1"),
        ("b ~ misclassified(t, confusion=[[0.9, 0.3], [0.1, 0.7]])", "t", "sum to 1"),
        ("w ~ censored(t)", "t", "needs a limit"),
        ("b ~ bernoulli(1)\ny ~ 1\nb <-> y", [], "normal line"),
    ],
)
def test_a_model_is_refused(model, latent, message):
    with pytest.raises(InputError, match=message):
        fit(DATA, model=model, latent=latent)


@pytest.mark.parametrize(
    ("model", "column", "cell"),
    [
        ("y ~ poisson(1)", "y", -1),
        ("y ~ poisson(1)", "y", 0.5),
        ("y ~ gamma(1)", "y", 0),
        ("y ~ lognormal(1)", "y", -2),
        ("y ~ binomial(1, trials=5)", "y", 6),
        ("y ~ hurdle(gamma(1))", "y", -1),
        ("y ~ 1", "y", np.inf),
        ("y ~ log(v)", "v", 0),
        ("y ~ noisy(t, sd=v)", "v", -1),
        ("y ~ noisy(t, sd=v)", "v", np.nan),
        ("y ~ censored(t, below=1)", "y", np.nan),
        ("t[site] ~ v\ny ~ noisy(t, sd=1)", "v", 9),
    ],
)
def test_a_bad_cell_is_named_by_column_and_row(model, column, cell):
    data = {"y": [1.0, 2.0, 3.0, 2.0], "v": [1.0, 1.0, 2.0, 2.0], "site": [1, 1, 2, 2]}
    data[column][3] = cell
    with pytest.raises(InputError, match=f"column '{column}', row 4"):
        fit(data, model=model, latent=["t"] * ("(t," in model))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"priors": {"y.xx": "normal(0, 1)"}}, r"no parameter 'y\.xx'"),
        ({"priors": {"y.x": "nromal(0, 1)"}}, "no prior 'nromal'"),
        ({"priors": {"y.x": "normal(0, 0)"}}, "above zero"),
        ({"priors": {"y.sd": -1}}, "must lie between"),
        ({"query": "E[y(x=1) * y(x=0)]"}, "two worlds"),
        ({"query": "E[y | x = 0.123]"}, "no finite value"),
        ({"naive": True}, "no naive fit"),
    ],
)
def test_a_key_is_refused(keys, message):
    with pytest.raises(InputError, match=message):
        fit(DATA, model="y ~ x", **keys)


def test_only_a_prior_by_name_identifies_a_parameter():
    keys = {"model": "y ~ t\nw ~ noisy(t)", "latent": "t"}
    with pytest.raises(InputError, match="cannot identify"):
        fit(DATA, priors={"sds": "exponential(1)"}, **keys)
    found = fit(DATA, priors={"w.sd": "normal(0.3, 0.01)"}, **keys)
    assert found.parameters["w.sd"]["mean"] == pytest.approx(0.3, abs=0.002)
