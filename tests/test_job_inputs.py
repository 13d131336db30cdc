"""How the common jobs read their files and options: each reading is right, or refused."""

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
        ("23", "0,1,2,3", "--levels gives 0, 1, 2, 3, and '23' is none of them"),
        (">=23", "0,1,2,3", "does not tell apart"),
        ("2,3", None, "'2' is none of them.*--levels"),
        (">=2", None, "does not tell apart.*--levels"),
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
