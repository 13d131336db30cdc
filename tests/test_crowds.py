"""`raters` with many raters, and with gold items."""

import numpy as np
import pandas
import pytest
from scipy.special import gammaln

import mismeasure
from mismeasure import InputError
from mismeasure.bayes.estimators.crowds import Crowd, sample_crowd
from mismeasure.parallel import silent

COLUMNS = {"item": "item", "rater": "rater", "rating": "label"}


def crowd(skills, items=1_000, hard=0.0, seed=0):
    """A rater with a negative skill gives the next class."""
    random, item = np.random.default_rng(seed), np.repeat(np.arange(items), 6)
    truth, rater = random.choice(3, items, p=[0.5, 0.3, 0.2]), random.integers(len(skills), size=len(item))
    seen = np.where(random.random(items) < hard, (truth + 1) % 3, truth)[item]
    label = np.where(
        random.random(len(item)) < np.abs(skills)[rater], seen + (skills[rater] < 0), random.integers(3, size=len(item))
    )
    return pandas.DataFrame(
        {"item": item, "rater": rater, "label": label % 3, "gold": np.where(item < 150, truth[item], np.nan)}
    ), truth


def test_the_sampler_agrees_with_a_sum_over_every_labelling():
    random, gold = np.random.default_rng(0), np.array([0, 1, -1, -1, -1])
    items, raters = np.repeat(np.arange(5), 3), np.tile(np.arange(3), 5)
    ratings = np.array([0, 0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 1, 0, 1, 0])
    priors, weights = random.gamma([[2, 1], [1, 2]], size=(40_000, 1, 2, 2)), []
    for free in np.ndindex(2, 2, 2):
        classes, counts = np.array([0, 1, *free]), np.zeros((3, 2, 2))
        np.add.at(counts, (raters, classes[items], ratings), 1)
        logs = (gammaln(priors + counts) - gammaln(priors)).sum(axis=3)
        logs -= gammaln((priors + counts).sum(axis=3)) - gammaln(priors.sum(axis=3))
        weights.append(np.exp(logs.sum(axis=(1, 2)) + gammaln(np.bincount(classes) + 1).sum()).mean())
    found = [sample_crowd(Crowd(items, raters, ratings, gold, 2), seed, silent).chances[1] for seed in range(8)]
    assert np.mean(found, axis=0) == pytest.approx([0, 1, *np.average(list(np.ndindex(2, 2, 2)), 0, weights)], abs=0.03)


def test_a_crowd_beats_its_vote_and_names_those_who_do_not_help(tmp_path):
    data, truth = crowd(np.r_[0, 0, -0.85, np.linspace(0.5, 0.85, 22)])
    found = mismeasure.raters(data.sample(frac=1, random_state=0), **COLUMNS)
    voted = data.groupby("item").label.agg(lambda own: own.mode()[0])
    assert np.mean(found.to_frame()["class"].astype(int) == truth) > np.mean(voted == truth) + 0.01
    assert found.suspects == {"chance": ["0", "1"], "swapped": ["2"]} and found.passes_checks and found.answered
    assert found.shares["0"]["lower"] < np.mean(truth == 0) < found.shares["0"]["upper"]
    found.save(tmp_path / "saved")
    assert mismeasure.load(tmp_path / "saved").to_dict() == found.to_dict()


def test_gold_items_settle_the_classes_of_a_crowd_that_swaps_them():
    data, truth = crowd(np.r_[[-0.8] * 15, [0.8] * 8])
    found = mismeasure.raters(data, truth="gold", **COLUMNS)
    assert np.mean(found.to_frame()["class"].astype(int) == truth) > 0.97 and len(found.suspects["swapped"]) == 15


def test_gold_items_show_a_model_that_is_too_sure():
    found = mismeasure.raters(crowd(np.full(25, 0.8), hard=0.15)[0], truth="gold", **COLUMNS)
    assert found.to_dict()["checks"][-1]["name"] == "gold" and found.to_dict()["checks"][-1]["passed"] is False


def test_a_gold_item_has_one_class_of_the_ratings():
    data = crowd(np.full(3, 0.8), 200)[0]
    for gold, words in ((data.gold + 5, "none of the ratings' classes"), (data.label, "one true class")):
        with pytest.raises(InputError, match=words):
            mismeasure.raters(data.assign(gold=gold), truth="gold", **COLUMNS)


def test_raters_who_were_given_other_classes_fail_the_check_of_fit():
    data, truth = crowd(np.full(24, 0.8))
    apart = (truth[data.item] == 0) & (data.item % 2 == 0)
    found = mismeasure.raters(data.assign(rater=np.where(apart, data.rater % 12, data.rater)), **COLUMNS)
    assert [check["passed"] for check in found.to_dict()["checks"]] == [False, True, None]
