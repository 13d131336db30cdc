"""Survival times, against the partial likelihood and closed forms."""

import numpy as np
import pandas
import pytest
from scipy.optimize import minimize
from scipy.stats import gamma, lognorm

import mismeasure
from mismeasure import InputError


def cohort(rows=600, seed=1, slope=0.8):
    random = np.random.default_rng(seed)
    x, arm = random.normal(size=rows), random.integers(2, size=rows)
    times, ends = random.weibull(0.7, rows) * np.exp(-(slope * x - 0.5 * arm) / 0.7), random.uniform(0.5, 4, rows)
    return pandas.DataFrame({"x": x, "arm": arm, "t": np.minimum(times, ends), "died": 1 * (times < ends)})


def efron(data, names, entry=None, by=None):
    """The slopes and their standard errors, from the partial likelihood written out risk set by risk set."""
    x, t, died = data[names].to_numpy(float), data.t.to_numpy(), data.died.to_numpy() > 0
    start, level = (data[name].to_numpy() if name else np.full(len(t), -1.0) for name in (entry, by))
    sets = [
        ((level == g) & (start < s) & (t >= s), (level == g) & died & (t == s))
        for g, s in set(zip(level[died], t[died], strict=True))
    ]

    def cost(slopes):
        risk = np.exp(x @ slopes)
        return sum(
            np.log(risk[at].sum() - np.arange(own.sum()) / own.sum() * risk[own].sum()).sum() - np.log(risk[own]).sum()
            for at, own in sets
        )

    best, steps = minimize(cost, np.zeros(len(names))).x, 1e-3 * np.eye(len(names))
    hessian = [
        [(cost(best + a + b) - cost(best + a) - cost(best + b) + cost(best)) / 1e-6 for a in steps] for b in steps
    ]
    return best, np.sqrt(np.diag(np.linalg.inv(hessian)))


def assert_is_partial_likelihood(data, options="", **design):
    found = mismeasure.fit(data, model=f"t ~ cox(x + arm, event=died{options})").parameters
    assert list(found) == ["t.x", "t.arm"]
    for own, slope, se in zip(found.values(), *efron(data, ["x", "arm"], **design), strict=True):
        assert own["mean"] == pytest.approx(slope, abs=0.25 * se)
        assert own["sd"] == pytest.approx(se, rel=0.12)


@pytest.mark.parametrize("slope", [0.3, 2.5])
def test_with_no_error_cox_is_the_partial_likelihood(slope):
    assert_is_partial_likelihood(cohort(slope=slope))


def test_heavy_ties_follow_efron():
    data = cohort()
    assert_is_partial_likelihood(data.assign(t=np.ceil(2 * data.t)))


def test_late_entry_and_strata():
    data, random = cohort(900), np.random.default_rng(2)
    data = data.assign(start=random.uniform(0, 0.5, 900), site=random.integers(3, size=900)).query("t > start")
    data = data.assign(t=data.t * (1 + data.site), start=data.start * (1 + data.site))
    assert_is_partial_likelihood(data, ", entry=start, by=site", entry="start", by="site")


def test_only_the_order_of_the_times_matters_and_rows_may_be_split():
    data = cohort()
    first = data.assign(start=0.0, t=data.t / 3, died=0)
    split = pandas.concat([first, data.assign(start=data.t / 3)])
    fits = [
        mismeasure.fit(each, model=f"t ~ cox(x + arm, event=died{entry})").parameters["t.x"]
        for each, entry in ((data, ""), (data.assign(t=np.expm1(data.t) * 365), ""), (split, ", entry=start"))
    ]
    assert fits[1] == pytest.approx(fits[0], rel=1e-6)
    assert fits[2]["mean"] == pytest.approx(fits[0]["mean"], abs=0.15 * fits[0]["sd"])


@pytest.mark.parametrize("time", [0.01, 1.0])
def test_a_risk_with_no_predictor_is_kaplan_and_meiers(time):
    data = cohort(1_500)
    at_risk = np.array([(data.t >= each).sum() for each in data.t[(data.died > 0) & (data.t <= time)]])
    alive = np.prod(1 - 1 / at_risk)
    greenwood = alive * np.sqrt((1 / (at_risk * (at_risk - 1))).sum())
    (risk,) = mismeasure.fit(data, model="t ~ cox(1, event=died)", query=f"P(t <= {time})").queries.values()
    assert risk["mean"] == pytest.approx(1 - alive, abs=0.2 * greenwood)
    assert risk["sd"] == pytest.approx(greenwood, rel=0.1)


@pytest.mark.parametrize("family", ["lognormal", "gamma"])
def test_a_truncated_and_censored_family_is_maximum_likelihood(family):
    random = np.random.default_rng(3)
    x, start = random.normal(size=2_000), random.uniform(0, 2, 2_000)

    def law(v):
        scale = np.exp(v[0] + v[1] * x)
        return (
            lognorm(np.exp(v[2]), scale=scale)
            if family == "lognormal"
            else gamma(np.exp(v[2]), scale=scale / np.exp(v[2]))
        )

    times = law([0.8, 0.5, 0.0]).rvs(random_state=random)
    kept, t, died = times > start, np.minimum(times, 4), times < 4
    best = minimize(
        lambda v: -(np.where(died, law(v).logpdf(t), law(v).logsf(t)) - law(v).logsf(start))[kept].sum(), [0.8, 0.5, 0]
    ).x
    data = {"x": x[kept], "t": t[kept], "died": died[kept], "start": start[kept]}
    found = mismeasure.fit(data, model=f"t ~ {family}(x, event=died, entry=start)").parameters
    for own, value in zip(found.values(), [*best[:2], np.exp(best[2])], strict=True):
        assert own["median"] == pytest.approx(value, abs=0.25 * own["sd"])


def test_crossing_hazards_fail_the_check_and_its_advice_mends_it():
    data, random = cohort(1_500), np.random.default_rng(4)
    times = random.weibull(np.where(data.arm, 2.0, 0.9)) * np.exp(-0.5 * data.x / np.where(data.arm, 2.0, 0.9))
    data = data.assign(t=np.minimum(times, 2), died=1 * (times < 2))
    check = mismeasure.fit(data, model="t ~ cox(x + arm, event=died)").fit.checks[0]
    assert "not proportional: the effect of arm" in check.message
    assert mismeasure.fit(data, model=check.message.split("Try: ")[1].split(" Or:")[0]).passes_checks


def test_a_hazard_of_another_shape_fails_a_weibull():
    random = np.random.default_rng(5)
    times = np.minimum(random.weibull(0.5, 1_000) * 8, random.weibull(6, 1_000) * 3)
    check = mismeasure.fit({"t": times, "died": np.ones(1_000)}, model="t ~ weibull(1, event=died)").fit.checks[0]
    assert "Try: t ~ cox(1, event=died)" in check.message


@pytest.mark.parametrize(
    ("column", "value", "words"),
    [
        ("t", -1, "column 't', row 4: a time cannot be negative"),
        ("start", 99, "column 't', row 4: the time .* is not after the entry"),
        ("died", 2, r"column 'died', row 4: an event is 0 or 1, and this is 2.*event=\(died == 2\)"),
        ("died", np.nan, "column 'died', row 4: the cell is empty"),
    ],
)
def test_a_bad_row_is_named(column, value, words):
    data = cohort(50).assign(start=0.0).astype(float)
    data.loc[3, column] = value
    with pytest.raises(InputError, match=words):
        mismeasure.fit(data, model="t ~ cox(x, event=died, entry=start)")


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"query": "E[t]"}, "use weibull"),
        ({"query": "P(t <= 100)"}, "end of follow-up"),
        ({"model": "t ~ cox(x, event=(died == 7))"}, "no row .* has the event"),
        ({"model": "t ~ cox(x, event=died)\narm ~ bernoulli(t)"}, "no other line can use it"),
    ],
)
def test_what_a_cox_model_cannot_say_is_refused(keys, words):
    with pytest.raises(InputError, match=words):
        mismeasure.fit(cohort(80), **{"model": "t ~ cox(x, event=died)"} | keys)
