"""`prevalence`, `table` and `raters`, against closed forms and grids."""

import tomllib

import numpy as np
import pytest
from scipy import stats

import mismeasure

SANTA_CLARA = {
    "positive": 50,
    "tested": 3330,
    "sensitivity": "103/122",
    "specificity": "399/401",
}  # Bendavid et al. (2020)
CASES = {"case": [1, 1, 0, 0], "exposed": [1, 0, 1, 0], "n": [15, 85, 8, 92]}
TABLE = {"exposure": "exposed", "outcome": "case", "count": "n"}


def corrected(share, sensitivity, specificity):
    return (share + specificity - 1) / (sensitivity + specificity - 1)


def quantiles(values, weights):
    order = np.argsort(values)
    return values[order][np.searchsorted(np.cumsum(weights[order]) / weights.sum(), [0.025, 0.5, 0.975])]


def judged(seed, prompts=40, each=50):
    """A judge whose false positives vary greatly by prompt, with a tenth of the rows checked."""
    rng = np.random.default_rng(seed)
    prompt = np.repeat(np.arange(prompts), each)
    truth = rng.random(len(prompt)) < rng.beta(1, 2, prompts)[prompt]
    judge = rng.random(len(prompt)) < np.where(truth, 0.85, rng.beta(1, 4, prompts)[prompt])
    return truth, {"prompt": prompt, "judge": judge, "human": np.where(rng.random(len(prompt)) < 0.1, truth, np.nan)}


def test_a_rare_prevalence_matches_the_exact_posterior_for_twenty_seeds():
    rng = np.random.default_rng(0)
    share, sensitivity, specificity = rng.uniform(0, 0.04, 10**6), rng.beta(104, 20, 10**6), rng.beta(400, 3, 10**6)
    expected = quantiles(share, stats.binom.pmf(50, 3330, share * sensitivity + (1 - share) * (1 - specificity)))
    first = mismeasure.prevalence(**SANTA_CLARA)
    assert first.bounds.lower == pytest.approx(corrected(50 / 3330, 103 / 122, 399 / 401), abs=1e-4)
    for seed in range(20):
        found = mismeasure.fit(first.jobs["fit"].data, seed=seed, **first.jobs["fit"].keys | {"ess": 1000})
        (posterior,) = found.queries.values()
        assert found.status == "ok"
        assert [posterior[key] for key in ("lower", "median", "upper")] == pytest.approx(expected, abs=0.0009)


def test_a_validation_file_informs_the_rates_only():
    study = {"truth": [1, 1, 0, 0], "test": [1, 0, 0, 1], "n": [103, 19, 399, 2]}
    found = mismeasure.prevalence(
        {"test": [1, 0], "n": [50, 3280]}, test="test", truth="truth", count="n", validation=study
    )
    assert found.bounds.lower == pytest.approx(corrected(50 / 3330, 103 / 122, 399 / 401), abs=1e-4)
    assert found.to_dict()["posterior"]["median"] == pytest.approx(0.0106, abs=0.0005)


def test_the_interval_covers_a_judged_rate_and_widens_for_clusters():
    covered = 0
    for seed in range(25):
        truth, data = judged(seed)
        plain = mismeasure.prevalence(data, test="judge", truth="human").to_dict()
        covered += plain["bounds"]["confidence"]["lower"] <= truth.mean() <= plain["bounds"]["confidence"]["upper"]
    clustered = mismeasure.prevalence(data, test="judge", truth="human", cluster="prompt").to_dict()
    widths = [
        found["bounds"]["confidence"]["upper"] - found["bounds"]["confidence"]["lower"] for found in (plain, clustered)
    ]
    assert covered >= 22
    assert widths[1] > 1.2 * widths[0]
    assert clustered["posterior"] is None


def test_a_difference_is_paired_where_the_groups_share_clusters():
    rng = np.random.default_rng(1)
    first = rng.random(400) < 0.5
    second = first ^ (rng.random(400) < 0.1)
    data = {"prompt": np.tile(np.arange(400), 2), "model": ["a"] * 400 + ["b"] * 400, "judge": np.append(first, second)}
    found = mismeasure.prevalence(
        data, test="judge", by="model", cluster="prompt", sensitivity=1, specificity=1
    ).to_dict()
    expected = stats.ttest_rel(1.0 * second, 1.0 * first).confidence_interval()
    interval = found["difference"]["bounds"]["confidence"]
    assert (interval["lower"], interval["upper"]) == pytest.approx(expected, abs=0.004)


def test_weights_move_the_estimate():
    data = {"test": ["yes", "no"] * 100, "w": [1.0, 3.0] * 100}
    found = mismeasure.prevalence(data, test="test", weight="w", sensitivity="90/100", specificity=0.95)
    assert found.bounds.lower == pytest.approx(corrected(0.25, 0.9, 0.95), abs=1e-4)


def test_grades_become_positive_by_a_rule():
    found = mismeasure.prevalence(
        {"grade": [0, 1, 2, 3] * 50}, test="grade", positive_if=">=1", sensitivity=1, specificity=1
    )
    assert found.to_dict()["observed"] == 0.75


def test_rates_that_the_data_rule_out_lose_weight():
    rng = np.random.default_rng(0)
    shares, specificity = rng.uniform(0, 0.4, (2, 10**6)), rng.uniform(0.85, 1, 10**6)
    weights = stats.binom.pmf([[8], [15]], 100, 0.9 * shares + (1 - specificity) * (1 - shares)).prod(axis=0)
    expected = quantiles(shares[1] / (1 - shares[1]) / (shares[0] / (1 - shares[0])), weights)
    found = mismeasure.table(CASES, sensitivity=0.9, specificity="0.85..1", **TABLE).to_dict()
    posterior = found["posterior"]["odds_ratio"]
    assert (posterior["lower"], posterior["median"]) == pytest.approx(expected[:2], rel=0.1)
    assert found["bounds"]["odds_ratio"]["lower"] == pytest.approx((15 / 75) / (8 / 82), abs=1e-3)
    assert found["bounds"]["odds_ratio"]["upper"] is None
    assert list(found["observed"]) == ["odds_ratio"]


@pytest.mark.parametrize("misclassified", ["exposure", "outcome"])
def test_a_cohort_with_differential_error_matches_the_matrix_method(misclassified):
    counts = np.array([[4000, 1000], [1500, 1500]])
    data = {"other": [0, 0, 1, 1], "measured": [0, 1, 0, 1], "n": counts.ravel()}
    shares = corrected(counts[:, 1] / counts.sum(axis=1), np.array([0.8, 0.9]), 0.95)
    true = counts.sum(axis=1)[:, None] * np.column_stack([1 - shares, shares])
    true = true.T if misclassified == "exposure" else true
    risks = true[:, 1] / true.sum(axis=1)
    roles = {misclassified: "measured", "outcome" if misclassified == "exposure" else "exposure": "other"}
    rates = {"sensitivity": "0.8,0.9", "specificity": 0.95, "differential": True, "misclassified": misclassified}
    found = mismeasure.table(data, count="n", cohort=True, **roles, **rates).to_dict()
    for name, value in {"risk_ratio": risks[1] / risks[0], "risk_difference": risks[1] - risks[0]}.items():
        assert found["bounds"][name]["lower"] == pytest.approx(value, abs=1e-3)
        assert found["posterior"][name]["median"] == pytest.approx(value, rel=0.01)


@pytest.mark.parametrize("classes", [["cat", "dog"], ["ant", "bee", "cow"]])
def test_raters_recover_their_accuracy(classes):
    rng, size = np.random.default_rng(2), len(classes)
    truth, skill = rng.integers(0, size, 1500), np.array([0.9, 0.8, 0.6, 0.4])
    item, rater = np.repeat(np.arange(1500), 5), np.tile([0, 0, 1, 2, 3], 1500)
    rating = np.where(rng.random(7500) < skill[rater], truth[item], rng.integers(0, size, 7500))
    data = {"item": item, "rater": rater, "label": np.where(rng.random(7500) < 0.1, "", np.array(classes)[rating])}
    found = mismeasure.raters(data, item="item", rater="rater", rating="label")
    for matrix, own in zip(found.confusion.values(), skill, strict=True):
        assert matrix == pytest.approx(own * np.eye(size) + (1 - own) / size, abs=0.07)
    assert np.mean(found.to_frame()["class"] == np.array(classes)[truth]) > 0.96
    assert found.shares[classes[0]]["mean"] == pytest.approx(np.mean(truth == 0), abs=0.02)


def test_the_models_shown_give_the_same_answers():
    found = mismeasure.prevalence(
        positive=300, tested=1000, sensitivity="0.8..0.95", specificity="95/100", show_model=True
    )
    models = {engine: tomllib.loads(text) for engine, text in found.to_dict()["models"].items()}
    assert mismeasure.bounds(found.jobs["bounds"].data, **models["bounds"]).upper == found.bounds.upper
    assert mismeasure.fit(found.jobs["fit"].data, **models["fit"]).queries == found.fit.queries


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"positive": 4000}, "up to the number tested"),
        ({"sensitivity": None}, "never assumed"),
        ({"sensitivity": 94}, "not between 0 and 1"),
        ({"sensitivity": "0,94"}, "comma"),
        ({"specificity": "401/399"}, "right results over all"),
        ({"sensitivity": 0.4, "specificity": 0.6}, "no better than chance"),
    ],
)
def test_bad_rates(changes, message):
    with pytest.raises(mismeasure.InputError, match=message):
        mismeasure.prevalence(**SANTA_CLARA | changes)


def test_bad_tables():
    with pytest.raises(mismeasure.InputError, match="row 3: '5' is not one of the declared levels"):
        mismeasure.prevalence(
            {"g": [0, 3, 5]}, test="g", levels="0,1,2,3", positive_if=">=2", sensitivity=1, specificity=1
        )
    with pytest.raises(mismeasure.InputError, match="`validation`"):
        mismeasure.prevalence(
            {"t": [1, 0, 1, 0], "x": [1, 0, None, None], "n": [90, 110, 20, 2000]}, test="t", truth="x", count="n"
        )
    with pytest.raises(mismeasure.InputError, match="no item has 3 ratings"):
        mismeasure.raters({"i": [1, 1, 2, 2], "r": [1, 2, 1, 2], "y": [0, 1, 1, 1]}, item="i", rater="r", rating="y")


def test_a_tiny_range_is_printed_as_a_range():
    assert "[0.00015, 0.0003]" in str(
        mismeasure.prevalence(positive=150, tested=10**6, sensitivity="0.5..1", specificity=1)
    )


def test_a_rule_for_the_test_leaves_a_binary_truth_alone():
    data = {"t": [2, 1, 2, 1], "x": [1, 0, None, None], "n": [30, 70, 300, 700]}
    assert mismeasure.prevalence(data, test="t", truth="x", count="n", positive_if="2").bounds.lower == pytest.approx(
        0.3, abs=1e-4
    )


@pytest.mark.parametrize("classes", [["1", "2", "3+"], ["a", "it's", "x"]])
def test_raters_name_their_classes_by_label(classes):
    truth = np.repeat([0, 1, 2], [60, 30, 10])
    data = {"item": np.tile(np.arange(100), 3), "rater": np.repeat(list("pqr"), 100)}
    data["rating"] = np.take(classes, np.tile(truth, 3))
    found = mismeasure.raters(data, item="item", rater="rater", rating="rating", levels=classes)
    assert [found.shares[name]["mean"] for name in classes] == pytest.approx([0.6, 0.3, 0.1], abs=0.02)
