"""Only a proof refutes, a sweep may run either way, and few clusters get few degrees of freedom."""

import numpy as np
import pytest
from scipy import stats

import mismeasure
from mismeasure import InputError
from mismeasure.notation.graphs import parse_graph
from mismeasure.tails import student_quantile

REPORTS = {"graph": "X -> Y; X <-> Y", "latent": {"X": [0, 1]}, "query": "E[X]", "count": "n"}
EFFECT = {"query": "E[Y(A=1) - Y(A=0)]", "count": "n"}


@pytest.mark.parametrize("seconds", [1e-4, 0.02, 0.06, 0.15, 0.4])
def test_running_out_of_time_never_refutes(seconds):
    """30 of 39 is within noise of the cap."""
    found = mismeasure.bounds(
        {"A": [0, 0, 1, 1], "B": [0, 0, 0, 0], "C": [0, 1, 0, 1], "n": [44, 17, 9, 30]},
        graph="A -> B -> C; A -> C",
        levels={"C": [0, 1, 2]},
        assume=["monotone(A, C)", "P(C >= 1 | A = 1) <= 0.72", "monotone(A, B)"],
        query="P(B(A=1) = 1)",
        count="n",
        confidence=False,
        time_limit=seconds,
    )
    assert found.status in ("borderline", "undecided")


@pytest.mark.parametrize("large", ["1e4", "1e7", "1e10"])
@pytest.mark.parametrize("tiny", [False, True])
def test_coefficients_far_apart_both_count(large, tiny):
    assume = f"P(Y > X) + P(Y < X) / {large} <= 0.1 / {large}" if tiny else f"{large} * P(Y > X) + P(Y < X) <= 0.1"
    found = mismeasure.bounds({"Y": [0, 1], "n": [700, 300]}, assume=assume, **REPORTS)
    assert (found.lower, found.upper) == pytest.approx((0.3 - 0.1 / float(large), 0.4), abs=1e-6)


def test_coefficients_too_far_apart_are_refused():
    with pytest.raises(InputError, match="times apart"):
        mismeasure.bounds({"Y": [0, 1], "n": [700, 300]}, assume="1e12 * P(Y > X) + P(Y < X) <= 0.1", **REPORTS)


@pytest.mark.parametrize("vary", ["eps=0:0.5:6", "eps=0.5:0:6", "eps=0.31,0.02"])
@pytest.mark.parametrize(("threshold", "crossing"), [(0.18, 0.12), (0.37, 0.07), (0.3, None), (0.99, None)])
def test_a_breakdown_is_where_the_conclusion_changes(vary, threshold, crossing):
    keys = REPORTS | {"assume": "P(Y != X) <= eps", "constants": {"eps": 0.1}}
    found = mismeasure.sweep({"Y": [0, 1], "n": [700, 300]}, vary=vary, threshold=threshold, **keys)
    assert found.breakdown == (crossing and pytest.approx(crossing, abs=1e-5))


def test_a_count_is_no_node():
    with pytest.raises(InputError, match="count: 'Y' is a variable of the model"):
        mismeasure.bounds({"Y": [0, 1]}, **REPORTS | {"count": "Y"})
    with pytest.raises(InputError, match="count: 'y' is a variable of the model"):
        mismeasure.fit({"Y": [0, 1]}, model="Y ~ bernoulli(1)", count="y")


def test_an_empty_cell_leaves_the_arm_randomised():
    found = mismeasure.bounds({"A": [0, 1, None], "Y": [0, 1, 1], "n": [5, 5, 1]}, graph="A -> Y", **EFFECT)
    assert "A is as good as randomised." in found.to_dict()["assumed"]


@pytest.mark.parametrize(
    "graph",
    [
        "dag { U [u]; U -> A; U -> Y; A -> Y }",
        'dag "my graph" {\nbb="0,0,1,1"\nU [l;pos="0.1,-0.2"]\nA [e,adjusted] Y [o]\nU -> {A -> Y} [pos="1,2"] }',
        'strict digraph G { graph [bb="0,0,1,1"]; U [latent=1, label=""] {A Y} <- U A->Y }',
    ],
)
def test_dagittys_syntax(graph):
    drawing = parse_graph(graph)
    assert (set(drawing.arrows), drawing.hidden) == ({("U", "A"), ("U", "Y"), ("A", "Y")}, {"U"})
    assert set(drawing.names) == {"U", "A", "Y"}


@pytest.mark.parametrize(
    ("graph", "words"),
    [
        ("pdag { A -- Y }", "Draw it as a dag"),
        ("A @-> Y", "does not say what causes what"),
        ("U -> A [latent]", "marks no node"),
    ],
)
def test_a_graph_that_means_something_else_is_refused(graph, words):
    with pytest.raises(InputError, match=words):
        parse_graph(graph)


@pytest.mark.parametrize("df", [1, 1.3, 2, 7.5, 39, 1200, 1e9])
@pytest.mark.parametrize("level", [0.5, 0.95, 0.999999])
def test_students_quantile(level, df):
    assert student_quantile(level, df) == pytest.approx(stats.t.ppf((1 + level) / 2, df), rel=1e-4)


def cluster_trial(cases, treated, size=2000):
    arm, cluster = (np.arange(len(cases)) < treated).astype(int), np.arange(len(cases))
    data = {"A": np.tile(arm, 2), "c": np.tile(cluster, 2), "Y": np.repeat([1, 0], len(cases))}
    return data | {"n": np.append(cases, size - cases), "pair": data["c"] % (len(cases) // 2)}


@pytest.mark.parametrize("treated", [3, 4, 8, 20])
def test_a_cluster_trials_interval_is_welchs_on_the_cluster_means(treated):
    scores = [
        stats.zscore(stats.norm.ppf((np.arange(count) + 0.5) / count), ddof=1) for count in (treated, 40 - treated)
    ]
    cases = np.round(1000 + 40 * np.concatenate(scores))
    interval = (
        mismeasure.bounds(cluster_trial(cases, treated), graph="A -> Y", cluster="c", **EFFECT).queries[0].confidence
    )
    welch = stats.ttest_ind(cases[:treated] / 2000, cases[treated:] / 2000, equal_var=False).confidence_interval()
    assert (interval.lower, interval.upper) == pytest.approx(welch, rel=0.04)


def test_matched_pairs_get_the_paired_interval_and_one_cluster_gets_no_asymptotic_one():
    cases = np.round(np.random.default_rng(0).normal(1000, 60, 40))
    keys = EFFECT | {"graph": "A -> Y", "cluster": "c"}
    interval = mismeasure.bounds(cluster_trial(cases, 20), adjust="pair", **keys).queries[0].confidence
    paired = stats.ttest_rel(cases[:20] / 2000, cases[20:] / 2000).confidence_interval()
    assert (interval.lower, interval.upper) == pytest.approx(paired, abs=0.001)
    assert mismeasure.bounds(cluster_trial(cases, 1), **keys).queries[0].confidence.method == "finite-sample"
