"""Bounds at the edges: samples just outside a model, rare outcomes, huge ratios and curved queries."""

from itertools import product

import highspy
import pytest

from mismeasure import bounds, sweep
from mismeasure.errors import InputError, SolverError, TooLarge

X = {"X": [0, 1]}
EFFECT, RISK_RATIO = "E[X(A=1) - X(A=0)]", "P(X(A=1) = 1) / P(X(A=0) = 1)"
CHAIN = {"graph": "A -> X -> Y", "latent": X}
SURVEY = {"graph": "X -> Y; X <-> Y", "latent": X}
RATES = ["0.8 <= P(Y = 1 | X = 1) <= 0.9", "0.85 <= P(Y = 0 | X = 0) <= 0.9"]


def table(names, values, column="n"):
    cells = list(product([0, 1], repeat=len(names)))
    return {name: [cell[i] for cell in cells] for i, name in enumerate(names)} | {column: values}


def rare(p):
    return table("AY", [0.5 - p / 2, p / 2, 0.5 - p, p], "p")


@pytest.mark.parametrize(("counts", "status"), [([490, 10, 300, 200], "refuted"), ([462, 38, 300, 200], "borderline")])
def test_a_sample_outside_a_non_linear_model(counts, status):
    assert bounds(table("AY", counts), count="n", assume=RATES, query=EFFECT, **CHAIN).status == status


def test_a_true_graph_is_not_refuted():
    """Pearson's statistic is 1.8 on 2 degrees of freedom."""
    data = table("AMY", [79, 4, 7, 9, 21, 3, 32, 45])
    assert bounds(data, count="n", graph="A -> M -> Y", query="E[Y(A=1)]").status == "borderline"


def test_a_front_door_interval_has_width():
    data = table("AMY", [49, 21, 21, 9] * 2)
    (query,) = bounds(data, count="n", graph="A -> M -> Y; A <-> Y", query="E[Y(A=1) - Y(A=0)]").queries
    assert query.confidence.upper > 0.003


def test_an_odds_ratio_interval_excludes_one():
    """Woolf's interval is 15 to 438."""
    data = table("AY", [27, 3, 3, 27])
    (query,) = bounds(data, count="n", graph="A -> Y", query="odds(Y = 1 | A = 1) / odds(Y = 1 | A = 0)").queries
    assert query.confidence.lower > 5


@pytest.mark.parametrize("p", [1e-4, 2e-5, 3e-6])
def test_a_rare_risk_ratio_is_identified(p):
    assume = ["P(Y = 1 | X = 1) >= 0.8", "P(Y = 0 | X = 0) = 1"]
    found = bounds(rare(p), probability="p", assume=assume, query=RISK_RATIO, time_limit=5, **CHAIN)
    assert found.lower <= 2 + 1e-6 and found.upper >= 2 - 1e-6
    assert not found.queries[0].sharp or (found.lower, found.upper) == pytest.approx((2, 2), abs=4e-4)


def test_a_rare_rate_is_inside_its_bounds():
    assume = ["P(Y = 1 | X = 1) >= 0.8", "P(Y = 0 | X = 0) = 1"]
    found = bounds(rare(3e-6), probability="p", assume=assume, query=f"100000 * {EFFECT}", time_limit=3, **CHAIN)
    assert found.upper >= 0.375 - 1e-4


def test_sharp_means_sharp_at_two_in_ten_thousand():
    assume = ["P(Y = 1 | X = 1) >= 0.8", "P(Y = 1 | X = 0) <= 0.00005"]
    found = bounds(rare(1e-4), probability="p", assume=assume, query=RISK_RATIO, time_limit=5, **CHAIN)
    assert not found.queries[0].sharp or (found.lower, found.upper) == pytest.approx((2, 3), abs=6e-4)


@pytest.mark.parametrize("cost", [25_000, 30_000])
def test_a_large_ratio_is_not_unbounded(cost):
    assume = ["0.8 <= P(Y = 1 | X = 1) <= 0.9", "P(Y = 0 | X = 0) >= 0.9"]
    data = table("AY", [0.4, 0.1, 0.3, 0.2], "p")
    found = bounds(data, probability="p", assume=assume, query=f"{cost} / {EFFECT}", **CHAIN)
    assert (found.lower, found.upper) == pytest.approx((3.5 * cost, 4.5 * cost), rel=2e-4)


def test_a_finite_interval_with_random_gaps_reaches_below_the_estimate():
    data = {"X": [0, None, None], "Y": [0, 0, 1], "n": [10, 9500, 490]}
    (query,) = bounds(data, count="n", graph="X -> Y", query="P(Y = 1)", missing="random", interval="finite").queries
    assert query.confidence.lower < 0.046


def test_an_assumption_met_exactly_rules_nothing_out():
    """P(Y = 1) is 0.1 + 0.2, and X is independent of Y, so P(X = 1) is free."""
    data = {"Y": [0, 1, 1], "p": [0.7, 0.1, 0.2]}
    found = bounds(data, probability="p", graph="X; Y", latent=X, assume="P(Y = 1 | X = 1) <= 0.3", query="E[X]")
    assert (found.lower, found.upper) == pytest.approx((0, 1))


@pytest.mark.parametrize("p", [1e-9, 1e-12])
def test_tiny_shares_in_a_linear_model(p):
    found = bounds(
        table("Y", [1 - p, p], "p"),
        probability="p",
        assume=f"P(Y != X) <= {p / 2}",
        query="P(X = 1 | Y = 1)",
        **SURVEY,
    )
    assert not found.queries[0].sharp or (found.lower, found.upper) == pytest.approx((0.5, 1), abs=1e-4)


def test_a_narrow_window_of_reconciling_values_is_found():
    assume = ["P(Y != X) <= 0.05", "P(X = 1) = c"]
    found = bounds(
        table("Y", [0.7, 0.3], "p"),
        probability="p",
        assume=assume,
        constants={"c": 0.9},
        query="E[X]",
        **SURVEY,
    )
    assert found.answer.reconciled == pytest.approx({"c": 0.35}, abs=1e-4)


def test_one_undefined_point_does_not_end_a_sweep():
    keys = {"assume": "P(Y != X) <= eps", "constants": {"eps": 0.1}, "query": "P(X = 1 | Y != X)"}
    found = sweep(table("Y", [700, 300]), count="n", vary="eps=0:0.2:3", **keys, **SURVEY)
    assert found.points[-1].range == pytest.approx((0, 1))


def test_a_population_on_the_edge_of_a_non_linear_model_is_compatible():
    """Specificity 0.9 and nobody positive in arm 0 give these data exactly."""
    data = table("AY", [0.45, 0.05, 0.3, 0.2], "p")
    found = bounds(data, probability="p", assume=RATES, query=EFFECT, **CHAIN)
    assert found.status == "compatible"
    assert (found.lower, found.upper) == pytest.approx((0.3 / 0.8, 0.3 / 0.7), abs=1e-4)


def tabulated(names, count):
    return table(names, [count(*cell) for cell in product([0, 1], repeat=len(names))])


def test_a_confounded_instrument_can_be_set_against_its_natural_value():
    """P(Z = 1, A = 1) is 0.45, and the half with Z = 0 could do anything."""
    data = tabulated("ZAMY", lambda z, a, m, y: 90 if z == a else 10)
    graph = "Z -> A -> M -> X -> Y; Z <-> A; A <-> M; X <-> Y"
    found = bounds(data, count="n", graph=graph, latent=X, query="P(A(Z=1) = 1)", confidence=False, time_limit=5)
    assert (found.lower, found.upper) == pytest.approx((0.45, 0.95), abs=1e-4)


def test_a_sum_over_a_child_of_the_natural_value_keeps_to_the_arm_that_is_set():
    """D shares no cause with B, so setting B is the same as seeing it, and D follows B four times in five."""
    data = tabulated("BCDFG", lambda b, c, d, f, g: (4 if d == b else 1) * (9 if c == d else 1))
    graph = "B -> D; B <-> C; C <-> D; C -> G; D -> F; F <-> G"
    found = bounds(data, count="n", graph=graph, query="P(D(B=1) = 1)", confidence=False)
    assert (found.lower, found.upper) == pytest.approx((0.8, 0.8))


@pytest.mark.parametrize("more", ["", "; W -> A"])
def test_a_chain_of_confounders_allows_a_parity(more):
    """W can track A only as far as A follows their shared cause. At worst a tenth never take A and a tenth always
    do, and only the first tenth hide their Y(A=1). With W -> A there is more room.
    """
    data = tabulated("ZWAY", lambda z, w, a, y: 90 if w == z ^ a else 10)
    graph = "Z <-> W; W <-> A; A <-> Y; A -> Y" + more
    found = bounds(data, count="n", graph=graph, query="P(Y(A=1) = 1)", confidence=False, time_limit=2)
    assert found.status != "refuted"
    assert found.lower <= 0.45 + 1e-4 and found.upper >= 0.55 - 1e-4


@pytest.mark.parametrize("assume", ["E[X] >= 2", "E[X] >= 1e25", "E[X] <= -1e21", "E[X] = 1e300", "log(E[X]) >= 50"])
@pytest.mark.parametrize("model", [{**SURVEY, "graph": "A -> X -> Y; X <-> Y"}, CHAIN])
def test_a_limit_out_of_reach_is_refuted(model, assume):
    found = bounds(table("AY", [40, 10, 30, 20]), count="n", assume=assume, query="E[X]", time_limit=5, **model)
    assert (found.status, found.answer.conflict) == ("refuted", [assume])


def test_a_huge_non_linear_query_keeps_valid_bounds():
    """Each factor can be anything from 0 to 1."""
    query = "1e21 * P(X = 1 | A = 1) * P(X = 1 | A = 0)"
    keys = {"graph": "A -> X -> Y; X <-> Y", "latent": X, "time_limit": 2}
    found = bounds(table("AY", [40, 10, 30, 20]), count="n", query=query, **keys)
    assert (found.lower, found.upper) == pytest.approx((0, 1e21))


@pytest.mark.parametrize("error", [SolverError("The solver stopped."), TooLarge("Time ran out.")])
def test_a_failed_interval_keeps_the_bounds_and_says_so(error, monkeypatch):
    def fail(*args, **options):
        raise error

    monkeypatch.setattr("mismeasure.bounding.uncertainty.confidence.LinearSearch", fail)
    found = bounds(table("Y", [700, 300]), count="n", assume="P(Y != X) <= 0.1", query="E[X]", **SURVEY)
    interval, (note,) = found.queries[0].confidence, found.answer.notes
    assert (found.lower, found.upper, interval.lower, interval.upper) == pytest.approx((0.2, 0.4, 0, 1))
    assert "interval of E[X]" in note and str(error) in note


@pytest.mark.parametrize(("status", "advice"), [("kUnbounded", "divisor"), ("kMemoryLimit", "out of memory")])
def test_each_way_that_the_linear_solver_stops_has_its_own_advice(status, advice, monkeypatch):
    monkeypatch.setattr(highspy.Highs, "getModelStatus", lambda _: getattr(highspy.HighsModelStatus, status))
    with pytest.raises(InputError, match=advice):
        bounds(table("Y", [700, 300]), count="n", query="E[X]", **SURVEY)


def test_writing_out_a_program_keeps_to_the_time_limit(monkeypatch):
    monkeypatch.setattr("mismeasure.bounding.programs.deadline.LEAST_SECONDS", 0)
    with pytest.raises(TooLarge, match="not written out within time_limit"):
        bounds({"A": [0, 1], "Y": [0, 1]}, graph="A -> Y; A <-> Y", query="E[Y(A=1)]", time_limit=1e-9)


@pytest.mark.parametrize("shift", [0.0, 0.4])
def test_ends_that_are_sought_before_feasibility_is_known_are_the_same(monkeypatch, shift):
    table = {"A": [0, 0, 1, 1], "Y": [0, 1, 0, 1], "p": [0.3 - shift / 2, 0.2 + shift / 2, 0.2, 0.3]}
    keys = {"graph": "A -> X -> Y; X <-> Y", "latent": {"X": [0, 1]}, "probability": "p", "query": "E[X(A=1) - X(A=0)]"}
    keys["assume"] = ["monotone(A, X)", "P(Y != X) <= 0.05 under each A"]
    usual = bounds(table, **keys)
    monkeypatch.setattr("mismeasure.bounding.solving.engines.needs_interior_points", lambda _: True)
    found = bounds(table, **keys)
    assert found.status == usual.status == ("refuted" if shift else "compatible")
    assert [query.intervals[0] for query in found.queries] == [pytest.approx((0.2, 0.3))] * (not shift)
