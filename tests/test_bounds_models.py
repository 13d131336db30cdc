"""Graphs, ratios and labels, against closed forms and the full response-function program."""

import math
from itertools import product

import numpy as np
import pytest
from oracle import Population, as_table, full_program

from mismeasure import bounds

BINARY = {"X": [0, 1]}
EFFECT = "E[X(A=1) - X(A=0)]"
RATES = ["0.8 <= P(Y = 1 | X = 1) <= 0.9", "P(Y = 0 | X = 0) >= 0.9"]


def table(names, masses):
    return as_table(names, list(product([0, 1], repeat=len(names))), np.ravel(masses))


def ends(data, **keys):
    found = bounds(data, probability="p", **keys)
    assert found.queries[0].sharp
    return found.lower, found.upper


def kernel(rng, *shape):
    return rng.dirichlet([2, 2], size=shape)


def dirichlet(seed, size):
    return np.random.default_rng(seed).dirichlet(np.ones(size))


@pytest.mark.parametrize(
    ("query", "formula"),
    [
        (EFFECT, lambda a, b: b - a),
        ("P(X(A=1) = 1) / P(X(A=0) = 1)", lambda a, b: b / a),
        ("odds(X = 1 | A = 1) / odds(X = 1 | A = 0)", lambda a, b: b * (1 - a) / (a * (1 - b))),
        (
            "log(odds(X = 1 | A = 1)) - log(odds(X = 1 | A = 0))",
            lambda a, b: np.log(b / a * (1 - a) / (1 - b)),
        ),
        ("1 - 2 * log(P(X = 1))", lambda a, b: 1 - 2 * np.log((a + b) / 2)),
        (f"1 / {EFFECT}", lambda a, b: 1 / (b - a)),
    ],
)
def test_non_differential_error_matches_a_grid_of_corrections(query, formula):
    hit, false = np.meshgrid(np.linspace(0.8, 0.9, 21), np.linspace(0, 0.1, 21))
    values = formula((0.2 - false) / (hit - false), (0.4 - false) / (hit - false))
    data = table("AY", [0.4, 0.1, 0.3, 0.2])
    found = ends(data, graph="A -> X -> Y", latent=BINARY, assume=RATES, query=query)
    assert found == pytest.approx((values.min(), values.max()), rel=2e-4, abs=2e-4)


def test_a_divisor_that_changes_sign_gives_two_rays():
    (query,) = bounds(
        table("AY", [0.3, 0.2, 0.25, 0.25]),
        probability="p",
        graph="A -> X -> Y; X <-> Y",
        latent=BINARY,
        assume="P(Y != X) <= 0.1 under each A",
        query=f"1 / {EFFECT}",
    ).queries
    assert np.ravel(query.intervals) == pytest.approx([-math.inf, -10, 1 / 0.3, math.inf])


def test_a_divisor_with_a_hole_gives_two_intervals():
    data = table("AY", [0.3, 0.2, 0.25, 0.25])
    (query,) = bounds(data, probability="p", graph="A -> X -> Y", latent=BINARY, query=f"1 / {EFFECT}").queries
    assert np.ravel(query.intervals) == pytest.approx([-10, -1, 1, 10], rel=2e-4)


@pytest.mark.parametrize(("query", "lower"), [("odds(X = 1)", 3), ("log(odds(X = 1))", math.log(3))])
def test_odds_can_grow_without_limit(query, lower):
    keys = {"graph": "X -> Y; X <-> Y", "latent": BINARY, "assume": "odds(X = 1) >= 3", "query": query}
    assert ends(table("Y", [0.3, 0.7]), **keys) == pytest.approx((lower, math.inf))


@pytest.mark.parametrize("graph", ["X -> Y", "X -> Y; X <-> Y"])
def test_an_assumption_holds_trivially_where_its_condition_is_impossible(graph):
    (query,) = bounds(
        table("Y", [0.3, 0.7]),
        probability="p",
        graph=graph,
        latent=BINARY,
        assume="P(Y = 1 | X = 1) >= P(Y = 1 | X = 0) + 0.5",
        query="P(X = 1)",
    ).queries
    assert np.ravel(query.intervals) == pytest.approx([0, 0, 0.4, 1], abs=1e-4)


@pytest.mark.parametrize("share", [1e-3, 1e-5, 1e-7])
def test_a_linear_risk_ratio_of_a_rare_outcome(share):
    found = ends(
        table("AY", [0.5 - share / 2, share / 2, 0.5 - share, share]),
        graph="A -> X -> Y; X <-> Y",
        latent=BINARY,
        assume=f"P(Y != X) <= {share / 2} under each A",
        query="P(X(A=1) = 1) / P(X(A=0) = 1)",
    )
    assert found == pytest.approx((1, 5), rel=1e-6)


@pytest.mark.parametrize(
    ("latent", "levels", "query"),
    [
        (["low", "high"], {}, "P(X = 'high')"),
        (["low", "high"], {}, "E[X]"),
        (["high", "low"], {"Y": ["low", "high"]}, "P(X = 'high')"),
        ([0, 1], {"Y": ["low", "high"]}, "P(X = 1)"),
    ],
)
def test_labels_are_matched_by_name(latent, levels, query):
    data = {"Y": ["low", "high"], "p": [0.7, 0.3]}
    keys = {"graph": "X -> Y; X <-> Y", "assume": "P(Y != X) <= 0.1"}
    assert ends(data, latent={"X": latent}, levels=levels, query=query, **keys) == pytest.approx((0.2, 0.4))


def test_distances_between_decimal_levels_are_not_lost_to_rounding():
    found = ends(
        {"Y": [0.1, 0.2, 0.3], "p": [0.5, 0.3, 0.2]},
        graph="X -> Y; X <-> Y",
        latent={"X": [0.1, 0.2, 0.3]},
        assume="abs(Y - X) <= 0.1",
        query="E[X]",
    )
    assert found == pytest.approx((0.12, 0.25))


def test_an_unreported_level_can_still_be_intervened_on():
    data = table("AY", [0.4, 0.1, 0.3, 0.2])
    keys = {"graph": "A -> Y", "levels": {"A": [0, 1, 2]}, "query": "E[Y(A=2)]"}
    assert ends(data, **keys) == pytest.approx((0, 1))
    assert ends(data, assume="monotone(A, Y)", **keys) == pytest.approx((0.4, 1))


@pytest.mark.parametrize(
    ("graph", "confounders"),
    [
        ("Z -> A -> Y; A <-> Y", []),
        ("Z -> A -> Y; U -> {A, Y}", ["U"]),
        ("Y <- A <- Z; V -> U -> A; V -> Y", ["U", "V"]),
        ("Z -> V -> A -> Y; U -> A; U <-> Y", ["U", "V"]),
        ("Z <-> A; A -> Y; A <-> Y", []),
        ("Z <-> A; Z -> A -> Y; A <-> Y", []),
        (
            'dag {\nbb="0,0,1,1"\nA [exposure,pos="-0.5,0.1"]\nU [latent,pos="0,1"]\nY [outcome]\nZ\n'
            'Z -> A\nA -> Y [pos="0.1,-0.2"]\nU -> A\nU -> Y\n}',
            [],
        ),
    ],
)
def test_every_way_to_draw_an_instrument_gives_the_same_bounds(graph, confounders):
    units = Population(dict.fromkeys("ZAY", 2), {"A": "Z", "Y": "A"}, ["Z"], np.array([0.4, 0.6]))
    cells, matrix = units.data_rows("ZAY")
    data = matrix @ dirichlet(1, units.count)
    expected = full_program(matrix, data, [], units.mean(lambda v: v("Y", A=1) - v("Y", A=0)))
    keys = {"graph": graph, "confounders": confounders, "query": "E[Y(A=1) - Y(A=0)]"}
    assert ends(as_table("ZAY", cells, data), **keys) == pytest.approx(expected)


def test_a_confounder_passes_on_its_parent_and_so_spoils_the_instrument():
    masses = dirichlet(2, 8).reshape(2, 2, 2)
    keys = {"graph": "Z -> U -> {A, Y}; A -> Y", "confounders": "U", "query": "E[Y(A=1)]"}
    assert ends(table("ZAY", masses), **keys) == pytest.approx((masses[:, 1, 1].sum(), 1 - masses[:, 1, 0].sum()))


def test_setting_a_confounded_instrument_is_not_conditioning_on_it():
    masses = np.array([0.2, 0.1, 0.1, 0.1, 0.05, 0.1, 0.15, 0.2]).reshape(2, 2, 2)
    data, graph = table("ZAY", masses), "Z -> A -> Y; Z <-> A; A <-> Y"
    assert ends(data, graph=graph, query="E[A(Z=1)]") == pytest.approx((0.35, 0.85))
    assert ends(data, graph=graph, query="E[A(Z=1) - A(Z=0)]", assume="monotone(Z, A)") == pytest.approx((0, 0.65))
    assert ends(data, graph="Z <-> A; A -> Y; A <-> Y", query="E[A(Z=1)]") == pytest.approx((0.55, 0.55))


@pytest.mark.parametrize("seed", range(3))
def test_the_front_door_identifies_the_effect(seed):
    rng = np.random.default_rng(seed)
    u, a, m, y = kernel(rng), kernel(rng, 2), kernel(rng, 2), kernel(rng, 2, 2)
    data = table("AMY", np.einsum("u,ua,am,umy->amy", u, a, m, y))
    truth = np.einsum("u,m,um->", u, m[1] - m[0], y[..., 1])
    found = ends(data, graph="A -> M -> Y; A <-> Y", query="E[Y(A=1) - Y(A=0)]")
    assert found == pytest.approx((truth, truth))


@pytest.mark.parametrize("seed", range(3))
def test_the_g_formula_identifies_two_treatments_in_turn(seed):
    rng = np.random.default_rng(seed)
    u, a, m, b, y = kernel(rng), kernel(rng), kernel(rng, 2, 2), kernel(rng, 2), kernel(rng, 2, 2)
    data = table("AMBY", np.einsum("u,a,uam,mb,uby->amby", u, a, m, b, y))
    truth = u @ y[:, 1, 1]
    found = ends(data, graph="A -> M -> B -> Y; M <-> Y", query="E[Y(A=1, B=1)]")
    assert found == pytest.approx((truth, truth))


@pytest.mark.parametrize("seed", range(3))
def test_two_confounders_in_one_district_leave_the_ends_independent(seed):
    rng = np.random.default_rng(seed)
    u, v, a, m, y = kernel(rng), kernel(rng), kernel(rng, 2), kernel(rng, 2, 2), kernel(rng, 2, 2)
    data = table("AMY", np.einsum("u,v,ua,uvm,vay->amy", u, v, a, m, y))
    truth = v @ y[:, 1, 1]
    found = ends(data, graph="A -> Y; A <-> M; M <-> Y", query="E[Y(A=1)]")
    assert found == pytest.approx((truth, truth), abs=2e-4)


def test_the_probability_of_necessity_has_the_bounds_of_tian_and_pearl():
    found = ends(table("AY", [0.4, 0.1, 0.3, 0.2]), graph="A -> Y", query="P(Y(A=0) = 0 | A = 1 and Y = 1)")
    assert found == pytest.approx((0.5, 1))


def test_the_effect_among_compliers_is_the_wald_ratio():
    found = ends(
        table("ZAY", [0.25, 0.15, 0.05, 0.05, 0.075, 0.05, 0.1, 0.275]),
        graph="Z -> A -> Y; A <-> Y",
        assume="monotone(Z, A)",
        query="E[Y(A=1) - Y(A=0) | A(Z=1) > A(Z=0)]",
    )
    assert found == pytest.approx((0.25 / 0.55, 0.25 / 0.55))


def test_a_relaxed_answer_is_wider_and_not_called_sharp():
    keys = {"graph": "A -> X -> Y", "latent": BINARY, "assume": RATES, "query": EFFECT}
    found = bounds(table("AY", [0.4, 0.1, 0.3, 0.2]), probability="p", method="relaxed", **keys)
    assert not found.queries[0].sharp
    assert found.lower <= 0.2 / 0.9 < 0.2 / 0.7 <= found.upper
