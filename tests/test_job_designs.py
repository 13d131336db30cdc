"""`prevalence` and `table` on stratified audits, many groups and empty cells, against closed forms."""

import numpy as np
import pytest
from scipy import stats

import mismeasure
from mismeasure import InputError

AUDIT = {"judge": [1, 1, 1, 0, 0, 0], "human": [1, 0, None] * 2, "n": [160, 40, 2800, 10, 190, 6800]}
JUDGED = {"test": "judge", "truth": "human", "count": "n"}
TABLE = {"exposure": "exposed", "outcome": "case", "count": "n"}


def ends(interval):
    return [interval["lower"], interval["upper"]]


def stratified(sizes, hits, checked):
    """The post-stratified estimate and its standard error."""
    shares, rates = np.array(sizes) / sum(sizes), np.array(hits) / checked
    estimate = shares @ rates
    return estimate, np.sqrt(
        shares**2 @ (rates * (1 - rates) / checked) + shares @ (rates - estimate) ** 2 / sum(sizes)
    )


def test_rows_checked_by_the_judges_verdict():
    with pytest.raises(InputError, match="sampled_by='judge'"):
        mismeasure.prevalence(AUDIT, **JUDGED)
    found = mismeasure.prevalence(AUDIT, sampled_by="judge", **JUDGED).to_dict()
    estimate, se = stratified([3000, 7000], [160, 10], np.array([200, 200]))
    assert found["estimate"] == pytest.approx(estimate) == 0.275
    assert ends(found["bounds"]["confidence"]) == pytest.approx([estimate - 1.96 * se, estimate + 1.96 * se], abs=0.005)
    assert found["posterior"]["median"] == pytest.approx(estimate, abs=0.005)


def test_rows_checked_by_another_column():
    """Hard items are checked more often, and the judge errs more on them."""
    data = {"kind": ["easy"] * 6 + ["hard"] * 6, "judge": AUDIT["judge"] * 2, "human": AUDIT["human"] * 2}
    data["n"] = [95, 5, 3900, 4, 96, 3900, 150, 150, 700, 120, 180, 700]
    estimate, se = stratified([4000, 4000, 1000, 1000], [95, 4, 150, 120], np.array([100, 100, 300, 300]))
    found = mismeasure.prevalence(data, sampled_by="kind", **JUDGED).to_dict()
    assert found["estimate"] == pytest.approx(estimate)
    assert ends(found["bounds"]["confidence"]) == pytest.approx([estimate - 1.96 * se, estimate + 1.96 * se], abs=0.006)
    assert found["posterior"]["median"] == pytest.approx(estimate, abs=0.005)
    assert found["posterior"]["sd"] == pytest.approx(se, rel=0.15)


def test_rows_checked_by_a_grade():
    data = {"judge": np.repeat([0, 1, 2], 3), "human": ["yes", "no", None] * 3}
    data["n"] = [2, 98, 5900, 100, 200, 700, 90, 10, 2900]
    found = mismeasure.prevalence(data, sampled_by="judge", positive_if=">=2", **JUDGED).to_dict()
    assert found["estimate"] == pytest.approx(
        stratified([6000, 1000, 3000], [2, 100, 90], np.array([100, 300, 100]))[0]
    )


def test_a_stratum_needs_validated_rows():
    with pytest.raises(InputError, match="empty in every row where judge is 0"):
        mismeasure.prevalence(AUDIT | {"n": [160, 40, 2800, 0, 0, 6800]}, sampled_by="judge", **JUDGED)


@pytest.mark.parametrize(
    "options",
    [
        {"truth": "human"},
        {"sensitivity": "80/100", "specificity": "0.9..0.97"},
        {"sensitivity": "80/100", "specificity": "93/100", "shared_rates": True},
        {"sensitivity": "80/100", "specificity": 0.95, "cluster": "site", "weight": "w"},
    ],
)
def test_a_groups_interval_is_what_it_gets_alone(options):
    rng = np.random.default_rng(0)
    group = np.repeat(list("abcd"), [600, 600, 600, 90])
    truth = rng.random(len(group)) < 0.4
    data = {"g": group, "judge": truth ^ (rng.random(len(group)) < 0.1), "site": rng.integers(30, size=len(group))}
    data |= {"human": np.where(rng.random(len(group)) < 0.15, truth, np.nan), "w": rng.integers(1, 4, len(group))}
    together = mismeasure.prevalence(data, test="judge", by="g", **options).to_dict()["groups"]
    for level in "ad":
        rows = {name: values[group == level] for name, values in data.items()}
        alone = mismeasure.prevalence(rows, test="judge", **options).to_dict()["bounds"]
        own = together[level]["bounds"]
        if "truth" in options:
            # The groups lend each other their guesses at the truth.
            assert own["confidence"] == pytest.approx(alone["confidence"], abs=0.03)
        else:
            assert own == alone


@pytest.mark.parametrize("seed", range(8))
def test_a_tables_interval_is_that_of_the_global_search(seed):
    """The jobs follow tangents from the bound. `bounds` on the same model proves that nothing lies further out."""
    rng = np.random.default_rng(seed)
    sizes, shares = rng.choice([80, 400, 5000], 2), rng.uniform(0.15, 0.6) + rng.choice([0, 0.15]) * np.array([1, 0])
    exposed = rng.binomial(sizes, shares)
    data = {"case": [1, 0, 1, 0], "exposed": [1, 1, 0, 0], "n": [*exposed, *sizes - exposed]}
    rates = {"sensitivity": rng.choice(["0.9", "0.8..0.95", "85/100"]), "specificity": rng.choice(["0.9..1", "48/50"])}
    found = mismeasure.table(data, cohort=True, differential=bool(seed % 2), **TABLE, **rates)
    job = found.jobs["bounds"]
    for ours, proven in zip(found.bounds.queries, mismeasure.bounds(job.data, **job.keys).queries, strict=True):
        limits = [proven.confidence.lower, proven.confidence.upper]
        assert [ours.confidence.lower, ours.confidence.upper] == pytest.approx(limits, rel=0.01, abs=0.003)


@pytest.mark.parametrize("flipped", [False, True])
def test_a_zero_cell_leaves_one_end_of_the_odds_ratio(flipped):
    data = {"case": [0, 0, 1, 1] if flipped else [1, 1, 0, 0], "exposed": [1, 0, 1, 0], "n": [40, 60, 0, 100]}
    found = mismeasure.table(data, sensitivity=1, specificity=1, **TABLE).to_dict()
    lower, upper = ends(found["bounds"]["odds_ratio"]["confidence"])
    exact = stats.contingency.odds_ratio([[40, 60], [0, 100]]).confidence_interval().low
    assert (1 / upper if flipped else lower) == pytest.approx(exact, rel=0.25)
    assert (lower if flipped else upper) == (0 if flipped else None)


def test_an_odds_ratio_of_nothing_over_nothing_may_be_anything():
    data = {"case": [1, 0], "exposed": [0, 0], "n": [60, 100]}
    found = mismeasure.table(data, sensitivity=0.9, specificity=1, cohort=True, **TABLE).to_dict()["bounds"]
    assert ends(found["odds_ratio"]) == [0, None]
    assert ends(found["risk_difference"]) == pytest.approx([0 - 60 / 160, 1 - 60 / 160], abs=1e-5)


def test_one_number_is_headed_as_an_estimate_and_no_note_quotes_a_query():
    point = mismeasure.prevalence(positive=50, tested=3330, sensitivity="103/122", specificity="399/401")
    assert point.to_dict()["estimate"] == pytest.approx((50 / 3330 - 2 / 401) / (103 / 122 - 2 / 401), abs=1e-7)
    assert "observed estimate" in " ".join(str(point).split())
    assert point.to_dict()["notes"] == []
    ranged = mismeasure.prevalence(positive=300, tested=1000, sensitivity="0.8..0.9", specificity=1)
    assert ranged.to_dict()["estimate"] is None
    assert "observed bounds" in " ".join(str(ranged).split())


def test_the_truth_may_have_a_rule_of_its_own():
    data = {"judge": [0, 1, 2], "human": [0, 1, 1], "n": [70, 28, 2]}
    found = mismeasure.prevalence(data, positive_if=">=2", truth_positive_if="1", **JUDGED).to_dict()
    assert (found["observed"], found["estimate"]) == pytest.approx((0.02, 0.3))
