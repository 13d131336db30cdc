"""Ratios, queries, levels, factor summaries, predictions and comparisons, against closed forms."""

import numpy as np
import pandas
import pytest
from scipy.optimize import minimize
from scipy.special import expit
from scipy.stats import multivariate_normal, norm, t
from study_models import simulated
from test_fit_studies import GRID, JOINT

import mismeasure
from mismeasure import InputError
from mismeasure.bayes.likelihood.stages import Plan
from mismeasure.bayes.post.loo import log_likelihoods

NOISY = {"model": "y ~ x + z\n{v, w} ~ noisy(x)", "latent": "x"}


def rows(count, seed=0):
    random = np.random.default_rng(seed)
    z, g = random.normal(size=count), random.integers(25, size=count)
    x, effects = 0.5 * z + random.normal(size=count), np.random.default_rng(9).normal(size=25)
    data = {
        "x": x,
        "z": z,
        "g": g,
        "v": random.normal(x, 0.7),
        "w": random.normal(x, 0.7),
        "y": random.normal(x - z, 0.5),
    }
    data |= {
        "ill": 1 * (random.random(count) < expit(x)),
        "visits": random.poisson(np.exp(x / 2)),
        "arm": random.choice(["a", "b"], count),
    }
    return pandas.DataFrame(data | {"score": random.normal(z + effects[g])})


@pytest.fixture(scope="module")
def noisy():
    return mismeasure.fit(rows(1_500), confidence=0.8, ess=3_000, **NOISY)


def test_each_scale_has_its_kind_of_ratio():
    model = (
        "ill ~ bernoulli(x + arm)\nvisits ~ hurdle(poisson(x), crossing=logistic(z))\ny ~ normal(x, "
        "sd=loglinear(z))\nv ~ z"
    )
    found = mismeasure.fit(rows(300), model=model + "\ng ~ poisson(0 + arm + ns(z, df=2))")
    kinds = {
        "ill.x": "odds ratio",
        "ill.arm[b]": "odds ratio",
        "visits.x": "rate ratio",
        "visits.crossing.z": "odds ratio",
    }
    assert {name: each["kind"] for name, each in found.ratios.items()} == kinds | {"y.sd.z": "ratio"}
    assert found.ratios["ill.x"]["upper"] == pytest.approx(np.quantile(np.exp(found.draws("ill.x")), 0.975), rel=1e-4)
    assert found.query("exp(ill.arm['b'])")["median"] == pytest.approx(found.ratios["ill.arm[b]"]["median"], rel=1e-4)


def test_queries_of_parameters_shifts_and_quantiles(noisy):
    slope, sd, z = noisy.draws("y.x"), noisy.draws("x.sd"), rows(1_500).z.to_numpy()
    assert noisy.query("P(y.x > 1 and y.z < 0)")["mean"] == pytest.approx(np.mean(slope > 1))
    assert noisy.query("P(E[y(x=1)] - E[y(x=0)] > 1)")["mean"] == pytest.approx(np.mean(slope > 1))
    assert noisy.query("E[y(x = x + 2) - y]")["lower"] == pytest.approx(2 * np.quantile(slope, 0.1), abs=0.005)
    assert noisy.query("E[y(z = 2 * z + 1)] - E[y]")["mean"] == pytest.approx(
        noisy.draws("y.z").mean() * (z.mean() + 1), abs=1e-3
    )
    top = noisy.query("quantile(x, 0.9)")["mean"]
    means = noisy.draws("x.Intercept").mean() + noisy.draws("x.z").mean() * z
    assert norm.cdf(top, means, sd.mean()).mean() == pytest.approx(0.9, abs=0.001)
    assert noisy.query("quantile(z | z > 0, 0.5)")["median"] == np.quantile(z[z > 0], 0.5, method="inverted_cdf")


@pytest.mark.parametrize(
    ("query", "words"),
    [("y.X", "Did you mean 'y.x'"), ("E[y * y.x]", "outside the mean"), ("quantile(x, 90)", "a share")],
)
def test_a_bad_query_is_refused(noisy, query, words):
    with pytest.raises(InputError, match=words):
        noisy.query(query)


def test_a_sweep_follows_a_coefficient_with_its_median():
    data = rows(2_000)
    found = mismeasure.sweep(
        data, model="y ~ x\nw ~ noisy(x, sd=k)", latent="x", constants={"k": 0.5}, query="y.x", vary="k=0.1,0.7"
    )
    assert found.to_frame()["median"].tolist() == pytest.approx(
        [data.y.cov(data.w) / (data.w.var() - k * k) for k in (0.1, 0.7)], abs=0.01
    )


def test_every_job_takes_a_level():
    wide, narrow = (
        mismeasure.prevalence(positive=300, tested=1_000, sensitivity=1, specificity=1, confidence=level).to_dict()
        for level in (0.99, 0.8)
    )
    for found, level in ((wide, 0.99), (narrow, 0.8)):
        for interval in (found["posterior"], found["bounds"]["confidence"]):
            assert interval["upper"] - interval["lower"] == pytest.approx(
                2 * norm.ppf((1 + level) / 2) * 0.00021**0.5, rel=0.08
            )
    with pytest.raises(InputError, match=r"from 0\.5 to 0\.999"):
        mismeasure.prevalence(positive=3, tested=10, sensitivity=1, specificity=1, confidence=95)


def test_a_factor_model_has_the_chi_square_of_maximum_likelihood():
    random, loadings = np.random.default_rng(1), np.array([0.8, 0.7, -0.6, 0.9, 0.5])
    values = np.outer(random.normal(size=200), loadings) + random.normal(size=(200, 5)) * 0.6
    values[:, 0] += 0.4 * values[:, 1]
    sample = np.cov(values.T, bias=True)

    def implied(v):
        return np.outer(v[:5], v[:5]) + np.diag(np.exp(v[5:]))

    best = minimize(
        lambda v: np.linalg.slogdet(implied(v))[1] + np.trace(np.linalg.solve(implied(v), sample)),
        [*loadings, *[-1] * 5],
    )
    statistic, covariance = 200 * (best.fun - np.linalg.slogdet(sample)[1] - 5), implied(best.x)
    model = "f ~ normal(0, sd=1)\n" + "\n".join(f"{name} ~ f" for name in "abcde")
    found = mismeasure.fit(dict(zip("abcde", values.T, strict=True)), model=model, latent="f")
    assert found.covariance_fit["df"] == 5
    assert found.covariance_fit["chi_square"] == pytest.approx(statistic, abs=0.05)
    assert found.covariance_fit["rmsea"] == pytest.approx(np.sqrt((statistic - 5) / 5 / 200), abs=0.002)
    factor, signs = found.factors["f"], np.sign(loadings)
    assert [each["mean"] for each in factor["loadings"].values()] == pytest.approx(
        best.x[:5] / np.sqrt(np.diag(covariance)), abs=0.015
    )
    assert factor["reliability"]["mean"] == pytest.approx(
        (signs @ best.x[:5]) ** 2 / (signs @ covariance @ signs), abs=0.01
    )


def test_the_reliability_of_items_is_the_correlation_of_two_sittings():
    random = np.random.default_rng(2)
    chances = expit(np.outer(random.normal(size=20_000), [1, 1.5, 2, 1.2]) + np.array([0, 1, -1, 0.5]))
    first, second = 1 * (random.random((2, *chances.shape)) < chances)
    found = mismeasure.fit(dict(zip("abcd", first.T, strict=True)), model="{a, b, c, d} ~ item_response(x)", latent="x")
    assert found.factors["x"]["reliability"]["mean"] == pytest.approx(
        np.corrcoef(first.sum(axis=1), second.sum(axis=1))[0, 1], abs=0.015
    )


@pytest.mark.parametrize("count", [6, 3_000])
def test_a_prediction_counts_the_doubt_about_the_rows_own_truth(noisy, count):
    new = rows(count, 1).set_axis(np.arange(count)[::-1] * 7)
    new.loc[7, "w"] = np.nan
    p, readings = {name: noisy.draws(name)[::10, None] for name in noisy.parameters}, new[["v", "w"]]
    variance = 1 / (p["x.sd"] ** -2 + readings.count(axis=1).to_numpy() / p["v.sd"] ** 2)
    truth = variance * (
        (p["x.Intercept"] + p["x.z"] * new.z.to_numpy()) / p["x.sd"] ** 2
        + readings.sum(axis=1).to_numpy() / p["v.sd"] ** 2
    )
    expected = p["y.Intercept"] + p["y.x"] * truth + p["y.z"] * new.z.to_numpy()
    spread = expected.var(axis=0) + (p["y.x"] ** 2 * variance).mean(axis=0)
    found, reach = noisy.predict(new, keep="arm"), norm.ppf(0.9)
    assert found.index.equals(new.index) and found.arm.equals(new.arm)
    assert found["mean"].to_numpy() == pytest.approx(expected.mean(axis=0), abs=0.02)
    assert found.upper.to_numpy() == pytest.approx(expected.mean(axis=0) + reach * np.sqrt(spread), abs=0.03)
    assert found.predicted_lower.to_numpy() == pytest.approx(
        expected.mean(axis=0) - reach * np.sqrt(spread + p["y.sd"].mean() ** 2), abs=0.05
    )
    assert noisy.predict(new.drop(columns="y"), "x")["mean"].to_numpy() == pytest.approx(truth.mean(axis=0), abs=0.01)


@pytest.mark.parametrize("model", ["ill ~ bernoulli(x)", "visits ~ poisson(x)", "y ~ student(x + z)"])
def test_many_rows_are_predicted_as_few_are(model):
    found, new = mismeasure.fit(rows(800), model=f"{model}\n{{v, w}} ~ noisy(x)", latent="x"), rows(1_500, 1)
    many, few = found.predict(new)[:40], found.predict(new[:40])
    step = 1 if "poisson" in model else 0.1
    assert ((many - few).abs().quantile(0.9) <= 0.05 * (few.upper - few.lower).max() + [0, 0, 0, step, step]).all()


def test_a_new_group_is_drawn_from_the_groups():
    found = mismeasure.fit(rows(1_000), model="score ~ z + (1 | g)")
    old, new = found.predict({"z": [0, 0], "g": [3, 99]}).itertuples()
    intercept, effect = found.draws("score.Intercept"), found.draws("score.(Intercept|g)[3]")
    assert (old.mean, new.mean) == pytest.approx(((intercept + effect).mean(), intercept.mean()), abs=0.02)
    assert new.upper - new.lower == pytest.approx(
        3.92 * np.sqrt(intercept.var() + np.mean(found.draws("score.sd[g]") ** 2)), rel=0.08
    )


def test_occupancy_is_predicted_with_visits_and_without(tmp_path):
    found = mismeasure.example("occupancy", tmp_path)
    presence = expit(found.draws("occupied.Intercept") + found.draws("occupied.forest"))
    missed = presence * expit(-found.draws("detected.sensitivity.Intercept")) ** 2
    visits = {"site": ["p", "q", "p"], "forest": [1, 1, 1], "wind": [0, 0, 0], "detected": [0, 1, 0]}
    assert found.predict(visits)["mean"].tolist() == pytest.approx(
        [own := np.mean(missed / (missed + 1 - presence)), 1, own], abs=1e-3
    )
    assert found.predict({"forest": [1]}).upper[0] == pytest.approx(np.quantile(presence, 0.975), abs=0.003)


def test_a_cox_model_predicts_the_risk_that_a_query_gives():
    data, _, _ = simulated("cox", 500)
    found = mismeasure.fit(data.assign(x=data.v), model="y ~ cox(x + z, event=died)", query="P(y(x=1, z=0) <= 0.5)")
    risk = found.predict({"x": [1], "z": [0]})
    assert (
        risk["mean"][0] == pytest.approx(*(each["mean"] for each in found.queries.values()), abs=0.002)
        and risk.by[0] == 0.5
    )
    with pytest.raises(InputError, match="end of follow-up"):
        found.predict({"x": [1], "z": [0]}, by=9)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda new: new.drop(columns="z"), "no column 'z'"),
        (lambda new: new.drop(columns=["v", "w"]), "no column 'v', 'w'"),
        (lambda new: new.assign(arm=["a", "b", "c"]), "row 3: the fit never saw the level 'c'"),
        (lambda new: new.assign(z=[0, np.nan, 1]), "column 'z', row 2: the cell is empty"),
    ],
)
def test_new_rows_that_lack_something_are_refused(change, words):
    found = mismeasure.fit(rows(100), model="y ~ x + z + arm\n{v, w} ~ noisy(x)", latent="x", ess=100)
    with pytest.raises(InputError, match=words):
        found.predict(change(rows(3)))


def student_scores(y, columns):
    """Each row's log density given the others, under flat priors."""
    x = np.column_stack([np.ones(len(y)), *columns])
    hat = np.diag(x @ np.linalg.pinv(x))
    residuals, df = y - x @ np.linalg.lstsq(x, y)[0], len(y) - x.shape[1] - 2
    variances = (residuals @ residuals - residuals**2 / (1 - hat)) / df
    return t.logpdf(residuals / (1 - hat), df, scale=np.sqrt(variances / (1 - hat)))


def test_leave_one_out_is_students_and_an_outlier_is_refitted():
    data = rows(60)
    data.loc[0, ["z", "y"]] = 9, -3
    found = mismeasure.compare(data, models={"x": {"model": "y ~ x"}, "both": {"model": "y ~ x + z"}}).models
    exact = {
        "x": student_scores(data.y.to_numpy(), [data.x]),
        "both": student_scores(data.y.to_numpy(), [data.x, data.z]),
    }
    assert {each["name"]: each["elpd"] for each in found} == pytest.approx(
        {k: each.sum() for k, each in exact.items()}, abs=2.5
    )
    assert {each["name"]: each["refitted"] for each in found} == {"x": 0, "both": 1}


def test_a_log_is_scored_on_the_data_s_own_scale_and_counts_as_rows():
    data = rows(300).assign(y=lambda d: np.exp(d.x / 3).round(1))[["y"]]
    models = {
        "log": {"model": "log(y) ~ 1"},
        "latent": {"model": "x ~ lognormal(1)\nlog(y) ~ noisy(log(x), sd=0.1)", "latent": "x"},
    }
    exact = (student_scores(np.log(data.y.to_numpy()), []) - np.log(data.y)).sum()
    counted = data.value_counts().reset_index(name="n"), {name: keys | {"count": "n"} for name, keys in models.items()}
    for own, keys in ((data, models), counted):
        assert [each["elpd"] for each in mismeasure.compare(own, models=keys).models] == pytest.approx(
            [exact] * 2, abs=0.4
        )


def test_a_units_density_is_whole_where_some_truths_are_known():
    data = rows(30).assign(x=lambda d: d.x.where(d.index % 2 == 0))
    fit = mismeasure.fit(data, model="x ~ 1\nw ~ noisy(x)", ess=100).fit
    mean, sd, error = (fit.flat_draws(name)[0] for name in ("x.Intercept", "x.sd", "w.sd"))
    both = multivariate_normal.logpdf(data[["x", "w"]].fillna(0), [mean] * 2, sd**2 + np.diag([0, error**2]))
    exact = np.where(data.x.isna(), norm.logpdf(data.w, mean, np.hypot(sd, error)), both)
    assert log_likelihoods(fit.model.design, fit.model.table, Plan(3), fit.theta[:1], np.arange(30))[
        0
    ] == pytest.approx(exact)


@pytest.mark.parametrize("name", ["weibull, late entry", "cut", "mixture", "interval"])
def test_a_units_density_is_the_integral_over_its_latent(name):
    data, keys, _ = simulated(name, rows=150)
    fit = mismeasure.fit(data, ess=100, **keys).fit
    values = {each.name: fit.theta[0, each.slot] for each in fit.model.design.parameters}
    exact = np.log(
        JOINT[name](data.drop(columns="site").astype(float).to_records(), values).sum(axis=0) * np.diff(GRID[:2, 0])
    )
    assert log_likelihoods(fit.model.design, fit.model.table, Plan(45), fit.theta[:1], np.arange(150))[
        0
    ] == pytest.approx(exact, abs=1e-3)


@pytest.mark.parametrize(
    ("other", "words"),
    [
        ({"model": "v ~ x"}, "models of different data"),
        ({"model": "visits ~ x"}, "different kinds of data"),
        ({"model": "visits ~ poisson(x + score)", "missing": "drop"}, "different rows"),
        ({"model": "visits ~ poisson(x)", "cluster": "g"}, "survey design"),
    ],
)
def test_models_that_cannot_be_compared_are_refused(other, words):
    data = rows(80).assign(score=lambda d: d.score.where(d.index > 3))
    with pytest.raises(InputError, match=words):
        mismeasure.compare(data, models={"one": {"model": "visits ~ poisson(x)"}, "other": other})


@pytest.mark.filterwarnings("ignore")
def test_arviz_gives_the_same_score():
    import arviz

    data = rows(80)
    exported = mismeasure.fit(data, model="y ~ x + z").to_arviz()
    loo = arviz.loo(exported)
    assert (loo.elpd if hasattr(loo, "elpd") else loo.elpd_loo) == pytest.approx(
        student_scores(data.y.to_numpy(), [data.x, data.z]).sum(), abs=0.5
    )
    assert exported.observed_data["y"].to_numpy() == pytest.approx(data.y.to_numpy())
    assert np.corrcoef(exported.posterior_predictive["y"].mean(("chain", "draw")), data.y)[0, 1] > 0.8


def test_cox_models_with_other_strata_are_not_compared():
    models = {name: {"model": f"y ~ cox(z, event=died{by})"} for name, by in (("one", ""), ("each", ", by=site"))}
    with pytest.raises(InputError, match="other strata"):
        mismeasure.compare(simulated("cox", 200)[0], models=models)


def test_a_cox_risk_takes_a_shift():
    data = simulated("cox", 300)[0]
    found = mismeasure.fit(data, model="y ~ cox(z, event=died)", query="P(y(z = z + 1) <= 0.5)")
    risks = found.predict({"z": data.z + 1}, by=0.5)["mean"]
    assert found.queries["P(y(z = z + 1) <= 0.5)"]["mean"] == pytest.approx(risks.mean(), abs=0.005)
    with pytest.raises(InputError, match="no finite value"):
        found.query("P(log(y.z - 100) < 0)")


def test_a_group_is_predicted_by_its_spelling_whatever_else_is_in_the_file():
    data = rows(500)
    found = mismeasure.fit(data.assign(g=[f"1.{g}" for g in data.g]), model="score ~ (1 | g)")
    both, alone = (found.predict({"g": names})["mean"].tolist() for names in (["1.1", "1.10"], ["1.10"]))
    assert alone[0] == pytest.approx(both[1]) and abs(both[0] - both[1]) > 0.1


def test_a_reading_too_far_out_for_a_new_group_is_refused():
    data = rows(300)
    readings = {name: data.score + np.random.default_rng(i).normal(0, 0.5, 300) for i, name in enumerate("vw")}
    found = mismeasure.fit(data.assign(**readings), model="u ~ (1 | g)\n{v, w} ~ noisy(u)", latent="u")
    with pytest.raises(InputError, match="row 2: its group is new"):
        found.predict({"g": [99, 98], "v": [1, 14], "w": [1, 14]}, "u")


def test_a_correlated_outcome_is_predicted_as_by_its_regression():
    linked, plain = (mismeasure.fit(rows(400), model=m) for m in ("y ~ z\nv ~ z\ny <-> v", "y ~ z + v"))
    first, second = (each.predict({"z": [0], "v": [2]}, "y").to_numpy() for each in (linked, plain))
    assert first == pytest.approx(second, abs=0.08)


@pytest.mark.parametrize("threshold", [30, np.nan])
def test_a_threshold_that_no_share_can_reach_is_refused(threshold):
    with pytest.raises(InputError, match="from 0 to 1"):
        mismeasure.prevalence(positive=3, tested=10, sensitivity=1, specificity=1, below=threshold)
