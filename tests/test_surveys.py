"""Survey designs, against linearisation written out by hand."""

import numpy as np
import pandas
import pytest
from scipy.stats import norm, t

import mismeasure
from mismeasure import InputError

DESIGN = {"weight": "people", "cluster": "psu", "strata": "stratum"}
PERFECT = {"sensitivity": 1, "specificity": 1}


def sample(seed=0, strata=12, clusters=3, size=40):
    random, rows = np.random.default_rng(seed), strata * clusters * size
    stratum, psu = np.repeat(np.arange(strata), clusters * size), np.arange(rows) // size
    z = random.normal(size=rows) + 0.5 * random.normal(size=psu.max() + 1)[psu]
    y = (
        0.6 * z
        + random.normal(size=strata)[stratum]
        + 0.4 * random.normal(size=psu.max() + 1)[psu]
        + random.normal(size=rows)
    )
    columns = {"stratum": stratum, "psu": psu % clusters + 1, "z": z, "y": y, "high": 1 * (y > 0.5)}
    return pandas.DataFrame(
        columns | {"people": 900 * random.lognormal(-0.1 * y, 0.3), "arm": random.integers(2, size=rows)}
    )


def half_width(data, influence, clustered=True):
    """Of a 95% interval, for an estimate whose error is the sum of the rows' influences."""
    totals = influence.groupby([data.stratum, data.psu if clustered else data.index]).sum().groupby(level=0)
    return t.ppf(0.975, (totals.size() - 1).sum()) * np.sqrt((totals.var() * totals.size()).sum())


def of_mean(data, name, rows=1):
    weights = data.people * rows / (data.people * rows).sum()
    return weights @ data[name], weights * (data[name] - weights @ data[name])


def assert_interval(found, centre, half, rel=0.1):
    assert (found["upper"] + found["lower"]) / 2 == pytest.approx(centre, abs=0.1 * half)
    assert (found["upper"] - found["lower"]) / 2 == pytest.approx(half, rel=rel)


@pytest.mark.parametrize("clustered", [True, False])
def test_a_regression_is_weighted_least_squares_with_its_sandwich(clustered):
    data = sample()
    x = np.column_stack([np.ones(len(data)), data.z])
    pull = np.linalg.solve(x.T * data.people.to_numpy() @ x, x.T * data.people.to_numpy())
    slopes = pull @ data.y
    found = mismeasure.fit(data, model="y ~ z", ess=4_000, **DESIGN | {"cluster": "psu" if clustered else None})
    for name, slope, own in zip(("y.Intercept", "y.z"), slopes, pull, strict=True):
        assert_interval(found.parameters[name], slope, half_width(data, own * (data.y - x @ slopes), clustered))


@pytest.mark.parametrize(("model", "name"), [("y ~ z", "y"), ("high ~ bernoulli(z)", "high")])
def test_a_query_allows_for_the_sampling_of_its_covariates(model, name):
    data = sample(1)
    mean, influence = of_mean(data, name)
    (found,) = mismeasure.fit(data, model=model, query=f"E[{name}]", ess=4_000, **DESIGN).queries.values()
    assert_interval(found, mean, half_width(data, influence))


def test_rows_of_weight_zero_make_a_domain():
    data = sample(2)
    inside = (data.psu + data.stratum) % 3 > 0
    mean, influence = of_mean(data, "y", inside)
    found = mismeasure.fit(data.assign(people=data.people * inside), model="y ~ 1", ess=4_000, **DESIGN)
    # The domain has 12 degrees of freedom, where the whole has 24.
    assert_interval(
        found.parameters["y.Intercept"], mean, half_width(data, influence) * t.ppf(0.975, 12) / t.ppf(0.975, 24)
    )


def test_the_scale_of_the_weights_the_clusters_numbers_and_counting_change_nothing():
    data = sample(3, size=10).assign(z=lambda d: np.sign(d.z), people=lambda d: 1.0 + d.arm)[
        [*DESIGN.values(), "z", "high"]
    ]
    renamed = data.assign(people=data.people * 1e4, psu=data.psu + 10 * data.stratum)
    counted = data.value_counts().reset_index(name="n")
    fits = [
        mismeasure.fit(each, model="high ~ bernoulli(z)", count=count, **DESIGN).parameters["high.z"]
        for each, count in ((data, None), (renamed, None), (counted, "n"))
    ]
    assert [each["sd"] for each in fits] == pytest.approx([fits[0]["sd"]] * 3, rel=0.05)
    assert [each["mean"] for each in fits] == pytest.approx([fits[0]["mean"]] * 3, abs=0.1 * fits[0]["sd"])


def test_what_only_a_prior_says_stays_as_uncertain():
    keys = {"model": "ill ~ bernoulli(1)\nhigh ~ misclassified(ill, specificity=1)", "latent": "ill"}
    found = mismeasure.fit(sample(4), priors={"high.sensitivity": "beta(80, 20)"}, ess=4_000, **keys, **DESIGN)
    assert found.parameters["high.sensitivity"]["sd"] == pytest.approx(np.sqrt(0.8 * 0.2 / 101), rel=0.1)


def test_an_arm_in_two_clusters_has_about_one_degree_of_freedom_and_in_one_has_none():
    data = sample(5, strata=1, clusters=30)
    two = data.assign(arm=1 * (data.psu <= 2))
    means = two.groupby("psu").y.mean()
    found = mismeasure.fit(two, model="y ~ arm", cluster="psu").parameters["y.arm"]
    assert found["sd"] * norm.ppf(0.975) > 0.8 * t.ppf(0.975, 1) * means[:2].sem()
    lone = mismeasure.fit(data.assign(arm=1 * (data.psu == 1)), model="y ~ arm", cluster="psu")
    assert lone.status == "unreliable" and "y.arm comes from one cluster" in lone.problems[0]


def test_more_parameters_than_clusters():
    data, names = sample(6, strata=2, clusters=2, size=150), [f"v{i}" for i in range(6)]
    data[names] = np.random.default_rng(1).normal(size=(len(data), 6))
    found = mismeasure.fit(data, model=f"y ~ z + {' + '.join(names)}", **DESIGN)
    assert found.answered and all(0 < each["sd"] < 5 for each in found.parameters.values())


@pytest.mark.parametrize("clustered", [True, False])
def test_bounds_and_prevalence_take_the_same_design(clustered):
    data, design = sample(7), DESIGN | {"cluster": "psu" if clustered else None}
    mean, influence = of_mean(data, "high")
    job = mismeasure.prevalence(data, test="high", **PERFECT, **design).to_dict()["bounds"]
    own = mismeasure.bounds(data, graph="high", query="E[high]", **design).to_dict()["queries"][0]
    for found in (job, own):
        assert found["lower"] == pytest.approx(mean, abs=1e-5)
        assert_interval(found["confidence"], mean, half_width(data, influence, clustered))


def test_a_group_that_misses_clusters_is_a_domain():
    data = sample(8).assign(arm=lambda d: 1 * ((d.psu > 1) & (d.arm > 0)))
    mean, influence = of_mean(data, "high", data.arm == 1)
    found = mismeasure.prevalence(data, test="high", by="arm", **PERFECT, **DESIGN).to_dict()["groups"]["1"]["bounds"]
    assert_interval(found["confidence"], mean, half_width(data, influence) * t.ppf(0.975, 12) / t.ppf(0.975, 24), 0.15)


def test_a_table_takes_it_too():
    data = sample(9)
    (first, a), (second, b) = (of_mean(data, "high", data.arm == arm) for arm in (0, 1))
    found = mismeasure.table(
        data, exposure="arm", outcome="high", misclassified="outcome", cohort=True, **PERFECT, **DESIGN
    ).to_dict()
    assert found["observed"]["risk_difference"] == pytest.approx(second - first)
    assert_interval(found["bounds"]["risk_difference"]["confidence"], second - first, half_width(data, b - a), 0.15)


COMMANDS = [
    lambda data: mismeasure.fit(data, model="y ~ z", **DESIGN),
    lambda data: mismeasure.bounds(data, graph="high", query="E[high]", **DESIGN),
    lambda data: mismeasure.prevalence(data, test="high", **PERFECT, **DESIGN),
]


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize(
    ("column", "value", "words"),
    [
        ("stratum", 99, "this stratum has a single cluster"),
        ("people", -1, "a weight cannot be negative"),
        ("psu", np.nan, "the .* is empty"),
    ],
)
def test_a_bad_row_is_named(command, column, value, words):
    data = sample(size=4).astype(float)
    data.loc[6, column] = value
    with pytest.raises(InputError, match=f"column '{column}', row 7: {words}"):
        command(data)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"model": "y ~ z + (1 | arm)"}, "a group term cannot go with a survey design"),
        ({"model": "u[arm] ~ 0\ny ~ offset(u)", "latent": "u"}, "another weight in an earlier row"),
        ({"model": "u ~ gamma(1)\nz ~ noisy(u, sd=0.5)", "latent": "u"}, "every latent must be integrated out"),
    ],
)
def test_what_cannot_go_with_a_design_is_refused(keys, words):
    with pytest.raises(InputError, match=words):
        mismeasure.fit(sample(size=4), **keys, **DESIGN)
