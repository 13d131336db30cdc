"""Refutation, ladders and sweeps."""

import json
import math
import subprocess
import sys

import pytest

from mismeasure import InputError, bounds, ladder, sweep
from mismeasure.api.breakdown import Undetermined, breakdown

DATA = {"A": [0, 0, 1, 1], "Y": [0, 1, 0, 1], "n": [400, 100, 300, 200]}
LIMIT = "P(Y != X) <= eps under each A"
TRIAL = {
    "graph": "A -> X -> Y; X <-> Y",
    "latent": {"X": [0, 1]},
    "assume": [LIMIT],
    "constants": {"eps": 0.05},
    "query": "E[X(A=1) - X(A=0)]",
    "count": "n",
}
HARMFUL = "monotone(A, X, direction='down')"


def ends(step):
    return step["queries"][0]["lower"], step["queries"][0]["upper"]


def test_a_conflict_is_minimal_and_comes_with_the_constant_that_mends_it():
    found = bounds(DATA, **TRIAL | {"assume": [LIMIT, "P(X = 1) <= 0.9", HARMFUL]}).to_dict()
    assert (found["status"], found["conflict"]) == ("refuted", [LIMIT, HARMFUL])
    assert found["reconciled"] == pytest.approx({"eps": 0.2}, abs=1e-6)


def test_a_graph_that_fails_alone_has_an_empty_conflict():
    data = {"Z": [0, 0, 1, 1], "A": [0, 1, 0, 1], "Y": [0, 0, 1, 1], "n": [500, 20, 500, 20]}
    keys = {"graph": "Z -> A -> Y; A <-> Y", "assume": "monotone(Z, A)", "query": "E[Y(A=1)]"}
    found = bounds(data, count="n", **keys).to_dict()
    assert (found["status"], found["conflict"]) == ("refuted", [])


def test_a_non_linear_model_is_refuted_by_a_population():
    floor = "P(Y = 1 | X = 0) >= 0.3"
    found = bounds(
        {"A": DATA["A"], "Y": DATA["Y"], "p": [0.4, 0.1, 0.3, 0.2]},
        probability="p",
        graph="A -> X -> Y",
        latent={"X": [0, 1]},
        assume=["P(Y = 1 | X = 1) >= 0.8", "P(X = 1) <= 0.9", floor],
        query=TRIAL["query"],
    ).to_dict()
    assert (found["status"], found["conflict"]) == ("refuted", ["P(Y = 1 | X = 1) >= 0.8", floor])


def test_a_ladder_of_subsets():
    one_sided = "Y <= X under each A"
    steps = ladder(DATA, subsets=True, **TRIAL | {"assume": [LIMIT, one_sided]}).to_dict()["steps"]
    assert [step["assume"] for step in steps] == [[], [LIMIT], [one_sided], [LIMIT, one_sided]]
    assert [end for step in steps for end in ends(step)] == pytest.approx([-1, 1, 0.1, 0.3, -0.4, 0.8, 0.15, 0.25])


def test_a_ladder_shows_the_step_that_is_refuted():
    steps = ladder(DATA, **TRIAL | {"assume": [LIMIT, HARMFUL]}).to_dict()["steps"]
    assert [step["status"] for step in steps] == ["compatible", "compatible", "refuted"]


@pytest.mark.parametrize(
    ("query", "threshold", "expected"),
    [
        (TRIAL["query"], 0, 0.1),
        (TRIAL["query"], 0.33, 0.065),
        (TRIAL["query"], 0.99, None),
        ("P(X(A=1) = 1) / P(X(A=0) = 1)", 1.2, 0.16 / 2.2),
        ("P(X(A=1) = 1) / P(X(A=0) = 1)", 100, 19.6 / 101),
    ],
)
def test_the_breakdown_point_is_solved_for(query, threshold, expected):
    found = sweep(DATA, vary="eps=0:0.45:4", threshold=threshold, confidence=False, **TRIAL | {"query": query})
    assert found.breakdown == pytest.approx(expected, abs=1e-5)


def test_the_interval_breaks_down_before_the_bounds():
    (found,) = sweep(DATA, vary="eps=0:0.45:4", **TRIAL).breakdowns
    assert found.interval == pytest.approx((0.2 - 1.96 * math.sqrt(0.4 / 500)) / 2, abs=1e-3)


def test_a_grid_has_a_breakdown_point_for_each_value_of_the_second_constant():
    assume = ["P(Y(A=0) != X(A=0)) <= a", "P(Y(A=1) != X(A=1)) <= b"]
    keys = TRIAL | {"assume": assume, "constants": {"a": 0, "b": 0}}
    found = sweep(DATA, vary=["a=0:0.3:3", "b=0,0.07,0.15"], confidence=False, **keys)
    assert [line.range for line in found.breakdowns] == pytest.approx([0.2, 0.13, 0.05], abs=1e-5)


def test_a_non_linear_breakdown_point():
    assume = ["P(Y = 1 | X = 1) >= 1 - eps", "P(Y = 1 | X = 0) <= eps"]
    keys = TRIAL | {"graph": "A -> X -> Y", "assume": assume}
    found = sweep(DATA, vary="eps=0.01:0.15:3", threshold=0.25, confidence=False, **keys)
    assert found.breakdown == pytest.approx(0.1, abs=5e-4)


def test_two_jobs_give_the_serial_numbers(tmp_path):
    (tmp_path / "data.csv").write_text("A,Y,n\n0,0,400\n0,1,100\n1,0,300\n1,1,200\n")
    (tmp_path / "model.toml").write_text(
        f'graph = "{TRIAL["graph"]}"\nlatent = {{ X = [0, 1] }}\nassume = "{LIMIT}"\n'
        f'constants = {{ eps = 0.05 }}\nquery = "{TRIAL["query"]}"\ncount = "n"\n'
    )
    files = [str(tmp_path / name) for name in ("model.toml", "data.csv")]
    command = [sys.executable, "-m", "mismeasure", "sweep", *files, "--vary", "eps=0:0.3:4", "--json"]
    printed = json.loads(subprocess.run([*command, "--jobs", "2"], capture_output=True, check=True).stdout)
    assert printed["curve"] == sweep(DATA, vary="eps=0:0.3:4", **TRIAL).to_dict()["curve"]
    assert printed["breakdown"] == pytest.approx(0.1, abs=1e-5)


@pytest.mark.parametrize(
    ("gap", "filler", "expected"),
    [
        ((0.5, 9), None, None),
        ((0.5, 9), "unknown", Undetermined(pytest.approx(0.5, abs=1e-4))),
        ((0.9, 1.1), "unknown", Undetermined(pytest.approx(0.9, abs=1e-4))),
        ((1.4, 1.6), "unknown", Undetermined(pytest.approx(1.4, abs=1e-4))),
        ((-1, 0.1), "unknown", Undetermined(0)),
        ((1.8, 9), "unknown", pytest.approx(1.5, abs=1e-4)),
    ],
)
def test_an_unknown_range_hides_a_breakdown_after_it(gap, filler, expected):
    def range_at(value):
        return filler if gap[0] < value < gap[1] else (3 - 2 * value, 5)

    assert breakdown([0, 1, 2], list(map(range_at, [0, 1, 2])), range_at, 0, precision=1e-6) == expected


def test_a_constant_that_nothing_uses_cannot_be_swept():
    with pytest.raises(InputError, match="no assumption or query uses 'eps'"):
        sweep(DATA, vary="eps=0:0.5", **TRIAL | {"assume": "P(Y != X) <= 0.1"})
    keys = {"model": "y ~ normal(1, sd=1)", "constants": {"m": 0}, "query": "E[y]", "vary": "m=4,8"}
    for priors in ({}, {"slopes": "normal(m, 1)"}):
        with pytest.raises(InputError, match="prior uses 'm'"):
            sweep({"y": [1, 2, 3]}, priors=priors, **keys)
    curve = sweep({"y": [1, 2, 3]}, priors={"y.Intercept": "normal(m, 1)"}, **keys).to_dict()["curve"]
    assert [point["queries"][0]["mean"] for point in curve] == pytest.approx([(6 + 4) / 4, (6 + 8) / 4], abs=0.05)
