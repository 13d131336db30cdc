"""Bounds from samples: intervals, empty cells, weights, clusters and strata."""

import math
from itertools import product

import numpy as np
import pytest
from oracle import as_table
from scipy import stats

from mismeasure import bounds

TRIAL = {
    "graph": "A -> X -> Y; X <-> Y",
    "latent": {"X": [0, 1]},
    "assume": "P(Y != X) <= 0.05 under each A",
    "query": "E[X(A=1) - X(A=0)]",
}
NON_DIFFERENTIAL = TRIAL | {
    "graph": "A -> X -> Y",
    "assume": ["0.8 <= P(Y = 1 | X = 1) <= 0.9", "P(Y = 0 | X = 0) >= 0.9"],
}
SURVEY = {"graph": "X -> Y; X <-> Y", "latent": {"X": [0, 1]}, "assume": "P(Y != X) <= 0.1", "query": "E[X]"}
ARMS = [400, 100, 300, 200]


def table(names, counts):
    return as_table(names, list(product([0, 1], repeat=len(names))), counts, "n")


def ends(found):
    return found.lower, found.upper


def interval(found):
    confidence = found.queries[0].confidence
    return confidence.lower, confidence.upper


@pytest.mark.parametrize("level", [0.8, 0.95, 0.99])
@pytest.mark.parametrize("scale", [10, 10**6, 10**10])
def test_a_regular_interval_is_the_normal_one(level, scale):
    found = bounds(table("AY", [n * scale for n in ARMS]), count="n", confidence=level, **TRIAL)
    margin = stats.norm.ppf((1 + level) / 2) * math.sqrt((0.16 + 0.24) / (500 * scale))
    low, high = interval(found)
    assert ends(found) == pytest.approx((0.1, 0.3))
    assert (0.1 - low, high - 0.3) == pytest.approx((margin, margin), rel=0.03)


def test_the_finite_interval_of_one_share_is_clopper_and_pearsons():
    exact = stats.binomtest(30, 100).proportion_ci()
    found = bounds(table("Y", [70, 30]), count="n", interval="finite", **SURVEY)
    assert interval(found) == pytest.approx((exact.low - 0.1, exact.high + 0.1))


def test_one_row_gets_the_finite_interval_unasked():
    found = bounds({"Y": [1]}, **SURVEY)
    assert (*ends(found), *interval(found)) == pytest.approx((0.9, 1, 0, 1))
    assert found.queries[0].confidence.method == "finite-sample"


@pytest.mark.parametrize("kind", ["auto", "finite"])
def test_a_weak_instrument_has_an_endless_interval(kind):
    found = bounds(
        table("ZAY", [130, 120, 125, 125, 100, 145, 100, 155]),
        count="n",
        graph="Z -> A -> Y; A <-> Y",
        query="(E[Y | Z = 1] - E[Y | Z = 0]) / (E[A | Z = 1] - E[A | Z = 0])",
        interval=kind,
    )
    assert (*ends(found), *interval(found)) == pytest.approx((11, 11, -math.inf, math.inf))


def test_a_non_linear_interval_is_the_normal_one_rescaled():
    margin = 1.96 * math.sqrt(0.4 / 500)
    found = bounds(table("AY", ARMS), count="n", **NON_DIFFERENTIAL)
    assert interval(found) == pytest.approx(((0.2 - margin) / 0.9, (0.2 + margin) / 0.7), abs=0.004)


def test_a_sample_just_outside_the_model_is_borderline():
    keys = TRIAL | {"assume": ["Y = X under each A", "monotone(A, X)"]}
    found = bounds(table("AY", [300, 200, 310, 190]), count="n", **keys)
    expected = stats.chi2_contingency([[300, 200], [310, 190]], correction=False).pvalue
    assert found.status == "borderline"
    assert ends(found) == pytest.approx((0, 0), abs=1e-9)
    assert found.answer.test.p_value == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(
    ("keys", "expected"),
    [({}, (0, 0.4)), ({"missing": "random"}, (11 / 90, 29 / 90)), ({"missing": "drop"}, (11 / 90, 29 / 90))],
)
def test_empty_outcomes(keys, expected):
    data = {"A": [0, 0, 0, 1, 1, 1], "Y": [0, 1, None] * 2, "n": [350, 100, 50, 250, 200, 50]}
    assert ends(bounds(data, count="n", **TRIAL, **keys)) == pytest.approx(expected, abs=1e-9)


def test_empty_arms_are_filled_in_the_worst_way():
    data = {"A": [0, 0, 1, 1, None, None], "Y": [0, 1] * 3, "n": [*ARMS, 30, 30]}
    expected = 200 / 530 - 130 / 530 - 0.1, 230 / 530 - 100 / 530 + 0.1
    assert ends(bounds(data, count="n", **TRIAL)) == pytest.approx(expected, abs=1e-4)


def test_a_random_validation_sample_gives_the_double_sampling_estimate():
    data = {"X": [0, 0, 1, 1, None, None], "Y": [0, 1] * 3, "n": [60, 10, 5, 25, 6000, 4000]}
    expected = (6065 * 5 / 65 + 4035 * 25 / 35) / 10100
    found = bounds(data, count="n", graph="X -> Y", query="E[X]", missing="random")
    assert ends(found) == pytest.approx((expected, expected))


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_the_scale_of_weights_changes_nothing(scale):
    data = table("AY", ARMS)
    equal = bounds(data | {"w": [scale] * 4}, count="n", weight="w", **TRIAL)
    assert interval(equal) == pytest.approx(interval(bounds(data, count="n", **TRIAL)))
    unequal = bounds(data | {"w": [scale, 2 * scale, scale, 3 * scale]}, count="n", weight="w", **TRIAL)
    assert ends(unequal) == pytest.approx((1 / 3 - 0.1, 1 / 3 + 0.1))


def test_clusters_of_identical_rows_count_as_one_row_each():
    rows = {"A": np.repeat([0, 0, 1, 1], ARMS), "Y": np.repeat([0, 1, 0, 1], ARMS)}
    clustered = bounds(rows | {"c": np.arange(1000), "n": [50] * 1000}, count="n", cluster="c", **TRIAL)
    assert interval(clustered) == pytest.approx(interval(bounds(rows, **TRIAL)), abs=1e-3)


def test_two_clusters_say_nothing():
    found = bounds(table("AY", ARMS) | {"c": [1, 1, 2, 2]}, count="n", cluster="c", **TRIAL)
    assert interval(found) == pytest.approx((-1, 1))


@pytest.mark.parametrize(("keys", "expected"), [(TRIAL, (-0.65, 0.45)), (NON_DIFFERENTIAL, (-0.625, 0.5))])
def test_an_empty_arm_could_hold_anything(keys, expected):
    assert ends(bounds(table("AY", [0, 0, 30, 20]), count="n", **keys)) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        (TRIAL["query"], ((0.2 - 0.25) / 3, (0.6 + 0.85) / 3)),
        ("P(X = 1 | A = 1)", (0.55, 0.65)),
        ("P(X(A=1) = 1) / P(X(A=0) = 1)", (1.45 / 1.5, 1.75 / 0.3)),
    ],
)
def test_a_stratum_without_an_arm_is_bounded_by_the_worst_case(query, expected):
    found = bounds(table("SAY", [*ARMS, 0, 0, 100, 400]), count="n", adjust="S", **TRIAL | {"query": query})
    assert ends(found) == pytest.approx(expected)


def test_many_strata_are_averaged_by_their_size():
    counts = np.random.default_rng(0).integers(1, 60, (130, 2, 2))
    data = as_table("SAY", list(np.ndindex(counts.shape)), counts.ravel(), "n")
    rates, sizes = counts[..., 1] / counts.sum(axis=2), counts.sum(axis=(1, 2)) / counts.sum()
    low, high = (rates - 0.05).clip(0), (rates + 0.05).clip(max=1)
    found = bounds(data, count="n", adjust="S", confidence=False, **TRIAL)
    assert ends(found) == pytest.approx((sizes @ (low[:, 1] - high[:, 0]), sizes @ (high[:, 1] - low[:, 0])))


def test_each_stratum_has_its_own_error_rates():
    data = table("SAY", [*ARMS, 300, 200, 400, 100])
    found = bounds(data, count="n", adjust="S", confidence=False, **NON_DIFFERENTIAL)
    half = (0.2 / 0.7 - 0.2 / 0.9) / 2
    assert ends(found) == pytest.approx((-half, half), abs=1e-4)
