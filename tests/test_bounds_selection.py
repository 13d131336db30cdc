"""Selected samples, and the assumptions of Manski and Pepper, against closed forms."""

import numpy as np
import pytest

import mismeasure
from mismeasure.errors import InputError

STUDY = {"A": [1, 0, 1, 0], "Y": [1, 1, 0, 0], "n": [60, 40, 20, 80]}
EFFECT = {"query": "E[Y(A=1) - Y(A=0)]", "count": "n", "confidence": False}


@pytest.mark.parametrize("keys", [{"graph": "A -> Y -> S", "selected": "S"}, {"graph": "dag { S [s] A -> Y -> S }"}])
def test_cases_and_controls_give_king_and_zengs_bounds(keys):
    found = mismeasure.bounds(STUDY, **EFFECT, **keys)
    assert (found.lower, found.upper) == pytest.approx((0, (6**0.5 - 1) / (6**0.5 + 1)), abs=2e-4)
    assert "only units with S = 1" in repr(found)


def test_a_known_prevalence_fixes_the_effect():
    found = mismeasure.bounds(STUDY, graph="A -> Y -> S", selected="S", assume="P(Y = 1) = 0.1", **EFFECT)
    effect = 0.06 / (0.06 + 0.18) - 0.04 / (0.04 + 0.72)
    assert (found.lower, found.upper) == pytest.approx((effect, effect), abs=2e-4)


def test_selection_by_the_arm_changes_nothing():
    found = mismeasure.bounds(STUDY, graph="A -> {Y S}", selected="S", **EFFECT)
    assert (found.lower, found.upper) == pytest.approx((60 / 80 - 40 / 120,) * 2, abs=2e-4)


def test_strata_may_be_selected_at_different_rates():
    data = {"g": ["a", "a", "b", "b"], "Y": [0, 1, 0, 1], "n": [80, 20, 30, 70]}
    found = mismeasure.bounds(data, graph="Y; S", selected="S", adjust="g", query="E[Y]", count="n", confidence=False)
    assert (found.lower, found.upper) == pytest.approx((0.2, 0.7), abs=2e-4)


def test_a_monotone_instrument_skips_a_level_that_nobody_has():
    counts = np.random.default_rng(3).integers(5, 60, (3, 2, 2)) * np.array([[1, 1], [1, 3]])
    v, a, y = np.indices((3, 2, 2)).reshape(3, -1)
    found = mismeasure.bounds(
        {"V": 2 * v, "A": a, "Y": y, "n": counts.ravel()},
        graph="V -> {A Y}; A -> Y; A <-> Y",
        levels={"V": range(5)},
        assume="monotone_instrument(V, A, Y)",
        query="E[Y(A=1)]",
        count="n",
    )
    sizes = counts.sum(axis=(1, 2))
    lower = np.maximum.accumulate(counts[:, 1, 1] / sizes)
    upper = np.minimum.accumulate(1 - counts[::-1, 1, 0] / sizes[::-1])[::-1]
    assert (found.lower, found.upper) == pytest.approx(np.average([lower, upper], axis=1, weights=sizes))
    assert "units with a higher V would have no lower a mean of Y" in " ".join(found.to_dict()["assumed"])


def test_without_confounding_a_nested_outcome_follows_the_mediation_formula():
    counts = np.random.default_rng(0).integers(10, 90, (2, 3, 2))
    a, m, y = np.indices(counts.shape).reshape(3, -1)
    data = {"A": a, "M": np.array(["low", "mid", "high"])[m], "Y": y, "n": counts.ravel()}
    query = "E[Y(A=1, M=M(A=0))]"
    found = mismeasure.bounds(data, graph="A -> M -> Y; A -> Y", query=query, count="n", confidence=False)
    formula = counts[0].sum(axis=1) / counts[0].sum() @ (counts[1, :, 1] / counts[1].sum(axis=1))
    assert (found.lower, found.upper) == pytest.approx((formula, formula), abs=2e-4)


def test_a_column_may_be_named_overall():
    keys = {"graph": "X -> overall; X <-> overall", "latent": {"X": [0, 1]}, "query": "E[X]", "count": "n"}
    found = mismeasure.bounds({"overall": [0, 1], "n": [7, 3]}, assume="X <= overall overall", **keys)
    assert (found.lower, found.upper) == pytest.approx((0, 0.3))


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"graph": "A -> Y", "selected": "S"}, "not in the graph"),
        ({"graph": "S -> A -> Y", "selected": "S"}, "causes nothing"),
        ({"graph": "dag { S [selected] T [selected] A -> Y -> S }"}, "one new node"),
        ({"graph": "A -> Y", "query": "E[Y] overall"}, "always about everybody"),
        ({"graph": "A -> Y", "query": "E[Y(A=Y)]"}, "its own value"),
        ({"graph": "A -> Y", "assume": "monotone_instrument(A, A, Y)"}, "3 different variables"),
    ],
)
def test_refusals(keys, words):
    with pytest.raises(InputError, match=words):
        mismeasure.bounds(STUDY, **EFFECT | keys)


def test_what_a_rare_cause_of_selection_does_is_still_seen():
    data = {"A": [0, 0, 0, 0, 1, 1, 1, 1], "Y": [0, 0, 1, 1] * 2, "W": [0, 1] * 4, "n": [64, 16, 10, 30, 16, 4, 15, 45]}
    found = mismeasure.bounds(data, graph="A -> Y -> {S W}", selected="S", **EFFECT | {"query": "E[W(Y=1) - W(Y=0)]"})
    assert (found.lower, found.upper) == pytest.approx((0.55, 0.55), abs=2e-4)
