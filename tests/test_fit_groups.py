"""The sampler for group effects, against exact posteriors and against NUTS."""

import subprocess
import sys

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, softmax
from stages import likelihood_of, model_of, reference_draws

from mismeasure import fit
from mismeasure.bayes.estimators.groups.approximation import find_group_mode
from mismeasure.bayes.estimators.groups.moves import hop_block, move_block, move_structure, move_tie
from mismeasure.bayes.maths.backend import NUMPY
from mismeasure.errors import InputError

RANDOM = np.random.default_rng(4)
ROWS = 120
X, NOISE = RANDOM.normal(size=(2, ROWS))
DATA = {"x": X, "inner": np.arange(ROWS) // 4, "outer": np.arange(ROWS) // 20, "across": np.arange(ROWS) % 7}
LEVEL = sum(RANDOM.normal(0, 0.8, 30)[DATA[name]] for name in ("inner", "outer", "across"))
DATA |= {"y": LEVEL + X + 0.5 * NOISE, "yes": RANDOM.binomial(1, expit(LEVEL + X)), "w": RANDOM.normal(X, 0.5)}
DATA |= {"gaps": np.where(np.arange(ROWS) % 9, DATA["y"], np.nan), "cut": np.maximum(DATA["w"], -0.3)}
SDS = (np.arange(60) + 0.5) / 10


def agrees(found, name, values, weights):
    mean = weights @ values
    sd = np.sqrt(weights @ (values - mean) ** 2)
    assert found.status == "ok"
    assert found.to_dict()["method"].startswith("blocked Metropolis")
    assert found.parameters[name]["mean"] == pytest.approx(mean, abs=0.06 * sd)
    assert found.parameters[name]["sd"] == pytest.approx(sd, rel=0.07)


def test_the_eight_schools_have_their_exact_posterior():
    """The data are Rubin's (1981). The sd may well be zero, which makes a funnel."""
    y, se = np.array([28, 8, -3, 7, -1, 1, 18, 12]), np.array([15, 10, 16, 11, 9, 11, 10, 18])
    priors = {"y.Intercept": "normal(0, 5)", "y.sd[g]": "half_normal(10)"}
    found = fit({"y": y, "se": se, "g": np.arange(8)}, model="y ~ normal(1 + (1 | g), sd=se)", priors=priors, ess=6_000)
    sds = (np.arange(500) + 0.5) / 10
    heights = [stats.multivariate_normal.logpdf(y, np.zeros(8), np.diag(se**2 + sd**2) + 25) for sd in sds]
    agrees(found, "y.sd[g]", sds, softmax(heights + stats.norm.logpdf(sds, 0, 10)))


@pytest.mark.parametrize("pair", [("outer", "inner"), ("inner", "outer"), ("inner", "across")])
def test_nested_and_crossed_sds_have_their_exact_posterior(pair):
    model = f"y ~ normal(offset(x) + (1 | {pair[0]}) + (1 | {pair[1]}), sd=0.8)"
    found = fit(DATA, model=model, priors={"y.Intercept": "normal(0, 2)", "sds": "exponential(1)"}, ess=6_000)
    one, other = (1.0 * (DATA[name][:, None] == DATA[name]) for name in pair)
    covariances = [[4 + 0.64 * np.eye(ROWS) + a * a * one + b * b * other for b in SDS] for a in SDS[:40]]
    left = DATA["y"] - X
    heights = [[-np.linalg.slogdet(c)[1] - left @ np.linalg.solve(c, left) for c in row] for row in covariances]
    weights = softmax(np.array(heights) / 2 - SDS[:40, None] - SDS)
    agrees(found, f"y.sd[{pair[0]}]", SDS[:40], weights.sum(axis=1))
    agrees(found, f"y.sd[{pair[1]}]", SDS, weights.sum(axis=0))


def test_a_misclassified_outcome_has_its_exact_posterior():
    model = "t ~ bernoulli(offset(x) + (1 | inner))\nyes ~ misclassified(t, sensitivity=0.9, specificity=0.95)"
    priors = {"t.Intercept": 0.2, "sds": "exponential(1)"}
    found = fit(DATA, model=model, latent="t", priors=priors, ess=6_000)
    scores, sds = np.linspace(-6, 6, 121), (np.arange(100) + 0.5) / 10
    chances = 0.05 + 0.85 * expit(0.2 + X + np.multiply.outer(sds, scores)[..., None])
    groups = stats.bernoulli.pmf(DATA["yes"], chances).reshape(100, 121, 30, 4).prod(axis=3)
    joint = groups * stats.norm.pdf(scores)[:, None]
    weights = softmax(np.log(joint.sum(axis=1)).sum(axis=1) - sds)
    agrees(found, "t.sd[inner]", sds, weights)
    effects = weights * sds @ (scores @ joint / joint.sum(axis=1))
    assert [found.draws(f"t.(Intercept|inner)[{g}]").mean() for g in range(30)] == pytest.approx(effects, abs=0.08)


def test_random_slopes_on_a_latent_agree_with_stock_nuts():
    keys = {"model": "y ~ v + (1 + v | across)\nw ~ noisy(v, sd=0.5)", "latent": "v", "ess": 2_000}
    ours = {sampler: fit(DATA, **keys, sampler=sampler) for sampler in ("auto", "nuts")}
    assert ours["auto"].to_dict()["method"].startswith("blocked Metropolis")
    for name, theirs in reference_draws(DATA, **keys).items():
        for each in ours.values():
            assert each.parameters[name]["mean"] == pytest.approx(theirs.mean(), abs=0.1 * theirs.std())
            assert each.parameters[name]["sd"] == pytest.approx(theirs.std(), rel=0.1)


@pytest.mark.parametrize(
    ("model", "latent"),
    [
        ("y ~ x + (1 + x | outer) + (1 + x | inner) + (1 | across)", []),
        ("gaps ~ x + (1 | outer) + (1 | inner) + (1 | across)", []),
        ("y ~ x + (1 | outer)\nyes ~ bernoulli(1 + (1 | outer) + (1 | across))", []),
        ("y ~ 1 + (1 | outer)\nw ~ 1 + (1 | across)\ny <-> w", []),
        ("v ~ 1 + (1 | outer)\nw ~ noisy(v, sd=0.5)\nyes ~ bernoulli(v + (1 | across))", ["v"]),
        ("t[inner] ~ bernoulli(1 + (1 | outer))\nyes ~ misclassified(t, specificity=0.9)", ["t"]),
        (
            "t[inner] ~ bernoulli(1)\nyes ~ misclassified(t, sensitivity=logistic(1 + (1 | outer)), specificity=1)",
            ["t"],
        ),
        ("gaps ~ v + (1 | across)\nw ~ noisy(v, sd=0.5)", ["v"]),
        ("v ~ 1 + (1 | across)\ncut ~ censored(v, below=-0.3)\ngaps ~ v + (0 + v | outer)", ["v"]),
        ("v ~ 1 + (1 | outer)\n{gaps, w} ~ noisy(v)", ["v"]),
        ("u[inner] ~ 0\nv ~ offset(u) + (1 | outer)\nw ~ noisy(v, sd=0.5)", ["u", "v"]),
    ],
)
def test_every_move_keeps_the_walkers_log_density_true(model, latent):
    """It would not if a part read two groups of a block, or if a tie changed a prediction."""
    likelihood, random = likelihood_of(model_of(DATA, model=model, latent=latent), 7), np.random.default_rng(0)
    bulk = find_group_mode(likelihood, random, several=False)
    layout, walkers = bulk.approximation.layout, bulk.approximation.walkers(bulk.mode.draws(random, 8), random)

    def checked(moved):
        assert (moved.free != walkers.free).any()
        assert moved.log_densities == pytest.approx(likelihood.density.log_density(NUMPY, moved.free), abs=1e-8)
        return moved

    for nest, quadratic in zip(layout.nests, bulk.approximation.local, strict=True):
        walkers = checked(move_block(layout, nest, quadratic, walkers, random))
    for b in range(len(layout.blocks)):
        walkers = checked(hop_block(layout, b, walkers, random))
    for tie in layout.ties:
        walkers = checked(move_tie(layout, tie, walkers, random))
    checked(move_structure(layout, bulk.approximation.overall, walkers, bulk.mode.draws(random, 8), np.zeros(8)))


def covers_both_modes(seed, sampler):
    """A group's mean may be due to its class or to its effect. A latent for each group is integrated exactly."""
    random, group = np.random.default_rng(seed), np.arange(240) // 8
    truth = (random.random(30) < 0.5)[group]
    data = {"g": group, "w": 1 * np.where(random.random(240) < 0.3, ~truth, truth)}
    data["y"] = random.normal(0, 0.7, 30)[group] + 3 * truth + random.normal(0, 0.4, 240)
    lines = "t[g] ~ bernoulli(1)\nw ~ misclassified(t, sensitivity=0.7, specificity=0.7)\n"
    found = fit(data, model=lines + "y ~ t + (1 | g)", latent="t", sampler=sampler)
    if found.status != "ok":
        assert "u[g] ~ 0" in found.problems[-1]
        return False
    exact = fit(data, model=lines + "u[g] ~ 0\ny ~ t + offset(u)", latent=["t", "u"])
    assert found.latent("t")["P(1)"].to_numpy() == pytest.approx(exact.latent("t")["P(1)"].to_numpy(), abs=0.1)
    return True


def test_effects_with_two_modes_are_covered_or_called_unreliable():
    assert sum(covers_both_modes(seed, "auto") for seed in (2, 4, 11)) >= 2
    assert not covers_both_modes(4, "nuts")


@pytest.mark.parametrize("sampler", ["auto", "nuts"])
def test_a_term_whose_sd_is_fixed_at_zero_changes_nothing(sampler):
    found = fit(DATA, model="y ~ x + (1 | outer) + (1 | inner)", priors={"y.sd[outer]": 0}, sampler=sampler)
    assert found.status == "ok"
    for name, without in fit(DATA, model="y ~ x + (1 | inner)").parameters.items():
        assert found.parameters[name]["mean"] == pytest.approx(without["mean"], abs=0.2 * without["sd"])


def test_huge_counts_pin_each_groups_rate():
    levels = np.random.default_rng(0).normal(0, 0.3, 30)
    counts = np.random.default_rng(1).poisson(1e7 * np.exp(levels[DATA["inner"]]))
    found = fit({"y": counts, "g": DATA["inner"]}, model="y ~ poisson(1 + (1 | g))")
    rates = [found.draws("y.Intercept") + found.draws(f"y.(Intercept|g)[{g}]") for g in range(30)]
    assert found.status == "ok"
    assert np.mean(rates, axis=1) == pytest.approx(np.log(counts.reshape(30, 4).mean(axis=1)), abs=5e-5)


def test_an_outcome_that_is_constant_in_each_group_is_refused():
    with pytest.raises(InputError, match="one value in each group of inner"):
        fit(DATA, model="outer ~ 1 + (1 | inner)")


def test_groups_that_share_a_unit_are_left_to_nuts():
    model = "t[inner] ~ bernoulli(1)\nyes ~ misclassified(t, sensitivity=logistic(1 + (1 | across)), specificity=1)"
    assert fit(DATA, model=model, latent="t", ess=200).to_dict()["method"].startswith("NUTS")


def test_a_small_fit_with_groups_loads_neither_jax_nor_scipy():
    script = f"""
import sys, mismeasure
mismeasure.fit({{"y": {DATA["y"].tolist()}, "g": {DATA["inner"].tolist()}}}, model="y ~ 1 + (1 | g)")
print(*sys.modules)
"""
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "mismeasure.bayes.estimators.groups.sweeps" in loaded
    assert {"jax", "scipy"}.isdisjoint(loaded)
