"""How the common jobs read their files and options: each reading is right, or refused."""

import numpy as np
import pytest

import mismeasure
from mismeasure import InputError

PERFECT = {"sensitivity": 1, "specificity": 1}
LOW_GRADES = {"g": [0, 1], "n": [200, 100]}


@pytest.mark.parametrize("rule", ["2,3", ">=2"])
def test_a_rule_holds_where_no_grade_meets_it(rule):
    found = mismeasure.prevalence(LOW_GRADES, test="g", count="n", levels="0,1,2,3", positive_if=rule, **PERFECT)
    assert found.to_dict()["observed"] == 0


@pytest.mark.parametrize(
    ("rule", "levels", "message"),
    [
        ("23", "0,1,2,3", "`levels` gives 0, 1, 2, 3, and '23' is none of them"),
        (">=23", "0,1,2,3", "does not tell apart"),
        ("2,3", None, "'2' is none of them.*`levels`"),
        (">=2", None, "does not tell apart.*`levels`"),
    ],
)
def test_a_rule_off_the_scale_is_refused(rule, levels, message):
    with pytest.raises(InputError, match=message):
        mismeasure.prevalence(LOW_GRADES, test="g", count="n", levels=levels, positive_if=rule, **PERFECT)


@pytest.mark.parametrize(
    ("grades", "truth", "rule", "levels"),
    [
        ([0, 1, 2, 3], [0, 0, 1, 1], ">=2", None),
        ([0, 1, 2, 3], [0, 0, 1, 1], "2,3", "0,1,2,3"),
        ([0, 1, 2, 3], [1, 1, 2, 2], "2,3", None),
        ([0, 1, 2, 3], ["no", "no", "yes", "yes"], ">=2", "0,1,2,3"),
        ([4, 3, 2, 1], [0, 0, 1, 1], "<=2", "1,2,3,4"),
        (list("abcd"), [0, 0, 1, 1], "c,d", "a,b,c,d"),
        ([1, 1, 0, 0], [1, 1, 0, 0], "0", None),
        (["pass", "pass", "fail", "fail"], ["pass", "pass", "fail", "fail"], "fail", None),
    ],
)
def test_a_truth_is_a_grade_or_a_plain_verdict(grades, truth, rule, levels):
    data = {"t": grades, "x": truth, "n": [40, 30, 20, 10]}
    found = mismeasure.prevalence(data, test="t", truth="x", count="n", positive_if=rule, levels=levels)
    assert (found.to_dict()["observed"], found.bounds.lower) == pytest.approx((0.3, 0.3))


@pytest.mark.parametrize(("grades", "rule"), [([0, 1, 2], ">=2"), ([0.5, 0.01, 0.02], "<0.05")])
def test_a_truth_that_could_be_either_is_refused(grades, rule):
    with pytest.raises(InputError, match="Write 'x' as no and yes"):
        data = {"t": grades, "x": [0, 1, 1], "n": [70, 28, 2]}
        mismeasure.prevalence(data, test="t", truth="x", count="n", positive_if=rule)


SURVEY = {"test": [1, 0], "n": [300, 700]}
TALLY = {"test": [1, 0, 0, 1], "truth": [1, 1, 0, 0]}
COUNTS = [80, 20, 90, 10]
UNITS = {name: np.repeat(values, COUNTS) for name, values in TALLY.items()}
CORRECTED = (0.3 - 0.1) / (0.8 - 0.1)
GROUPS = {"g": list("aabb"), "test": [1, 0, 1, 0], "n": [300, 700, 400, 600]}


def validated(data, study, **options):
    return mismeasure.prevalence(data, test="test", truth="truth", validation=study, **{"count": "n"} | options)


def test_the_main_files_layout_leaves_the_validation_file_whole(tmp_path):
    main, study = tmp_path / "main.csv", tmp_path / "study.csv"
    main.write_text("A survey,\ntest,n\n1,300\n0,700\nTotal,1000\n")
    study.write_text("test,truth,n\n1,1,80\n0,1,20\n0,0,90\n1,0,10\n")
    assert validated(main, study, skip=1, footer=1).bounds.lower == pytest.approx(CORRECTED, abs=1e-4)
    study.write_text(study.read_text() + "Total,,200\n")
    with pytest.raises(InputError, match=r"study\.csv.*row of totals\. Save the table alone"):
        validated(main, study, skip=1, footer=1)


@pytest.mark.parametrize(
    ("study", "options"),
    [
        (TALLY | {"k": COUNTS}, {"validation_count": "k"}),
        (UNITS, {}),
        (UNITS | {"id": np.arange(200), "age": 20 + np.arange(200) % 7}, {"count": None}),
    ],
)
def test_a_validation_file_has_its_own_counts_or_a_row_for_each_unit(study, options):
    data = {"test": np.repeat([1, 0], [300, 700]), "n": np.ones(1000)}
    assert validated(data, study, **options).bounds.lower == pytest.approx(CORRECTED, abs=1e-4)


@pytest.mark.parametrize("count", ["n", None])
@pytest.mark.parametrize(
    "study",
    [
        TALLY | {"k": COUNTS},
        {name: values * 2 for name, values in (TALLY | {"k": COUNTS}).items()} | {"site": list("aaaabbbb")},
        {name: values * 2 for name, values in (TALLY | {"Freq": COUNTS}).items()},
    ],
)
def test_a_validation_column_that_may_be_a_count_is_refused(study, count):
    with pytest.raises(InputError, match="name it with `validation_count`"):
        validated(SURVEY, study, count=count)


def test_a_validation_row_of_no_group_is_refused():
    study = {"g": [*"aaaabbbb", None], "test": [1, 0, 0, 1] * 2 + [0], "truth": [1, 1, 0, 0] * 2 + [1]}
    with pytest.raises(InputError, match="column 'g', row 9: the cell is empty"):
        validated(GROUPS, study | {"n": [*COUNTS, *COUNTS, 50]}, by="g")


def test_one_validation_study_serves_several_groups_only_if_they_share_their_rates():
    with pytest.raises(InputError, match=r"no column 'g'.*shared_rates=True"):
        validated(GROUPS, TALLY | {"n": COUNTS}, by="g")
    found = validated(GROUPS, TALLY | {"n": COUNTS}, by="g", shared_rates=True).to_dict()
    assert found["difference"]["bounds"]["lower"] == pytest.approx(0.1 / 0.7, abs=1e-3)


OUTCOME = {"exposure": "a", "outcome": "y", "count": "n", "misclassified": "outcome"}


def case_control():
    """Risks of 0.1 and 0.2, read with rates of 0.8 and 0.9. Every reported case is taken, and a fifth of the rest."""
    a, true, y = np.indices((2, 2, 2)).reshape(3, -1)
    risk, positive = np.array([0.1, 0.2])[a], np.array([0.1, 0.8])[true]
    n = np.round(50_000 * np.where(true, risk, 1 - risk) * np.where(y, positive, (1 - positive) / 5))
    return {"a": [*a, *a], "y": [*y, *y], "true": [*true, *[np.nan] * 8], "n": [*n, *3 * n]}


def test_a_validated_subsample_corrects_an_outcome_that_chose_the_sample():
    found = mismeasure.table(case_control(), truth="true", **OUTCOME).to_dict()
    expected = (0.2 / 0.8) / (0.1 / 0.9)
    assert found["bounds"]["odds_ratio"]["lower"] == pytest.approx(expected, abs=0.005)
    assert found["posterior"]["odds_ratio"]["median"] == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize(
    "options",
    [
        {"sensitivity": 0.8, "specificity": 0.9},
        {"sensitivity": 0.8, "truth": "true"},
        {"truth": "true", "differential": True},
    ],
)
def test_a_populations_rates_are_refused_for_an_outcome_that_chose_the_sample(options):
    with pytest.raises(InputError, match=r"by the reported outcome.*cohort=True"):
        mismeasure.table(case_control(), **OUTCOME, **options)


PATTERNS = {"000": 700, "111": 150, "100": 50, "010": 40, "001": 30, "110": 30}
RATED = {
    "i": np.repeat([f"p{pattern}" for pattern in PATTERNS], 3),
    "r": list("abc") * 6,
    "y": [int(rating) for pattern in PATTERNS for rating in pattern],
    "n": np.repeat(list(PATTERNS.values()), 3),
}
RATERS = {"item": "i", "rater": "r", "rating": "y", "count": "n"}


def test_a_raters_count_is_the_number_of_items_with_a_pattern():
    ratings, counts = np.reshape(RATED["y"], (6, 3)), np.array(list(PATTERNS.values()))
    chance = ratings.mean(axis=1)
    for _ in range(500):  # Expectation-maximisation, as in Dawid and Skene.
        weights = np.array([counts * (1 - chance), counts * chance])
        rates = (weights @ ratings / weights.sum(axis=1, keepdims=True))[:, None]
        joint = weights.sum(axis=1, keepdims=True) * np.where(ratings, rates, 1 - rates).prod(axis=2)
        chance = joint[1] / joint.sum(axis=0)
    found = mismeasure.raters(RATED, **RATERS)
    assert found.shares["1"]["mean"] == pytest.approx(counts @ chance / 1000, abs=0.01)
    assert {name: item["probabilities"]["1"] for name, item in found.to_dict()["items"].items()} == pytest.approx(
        {f"p{pattern}": own for pattern, own in zip(PATTERNS, chance, strict=True)}, abs=0.05
    )
    assert "of 1,000 items" in str(found)


def test_a_raters_count_that_varies_within_an_item_is_refused():
    with pytest.raises(InputError, match="row 2: 'n' differs from an earlier row of the item 'p000'"):
        mismeasure.raters(RATED | {"n": np.arange(1, 19)}, **RATERS)
    with pytest.raises(InputError, match="more than 5,000,000 ratings"):
        mismeasure.raters(RATED | {"n": np.full(18, 10**9)}, **RATERS)


def test_a_placeholder_is_no_negative_result():
    data = {"y": ["good", "bad", "good", "bad"], "h": ["good", "bad", "-", "?"]}
    with pytest.raises(InputError, match="row 3: '-' could be a negative result or none"):
        mismeasure.prevalence(data, test="y", truth="h", positive_if="good")
