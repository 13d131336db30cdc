"""Non-linear bounds against closed forms, and against the truth of random causal models."""

from itertools import combinations, product

import numpy as np
import pytest
from oracle import as_table, reaches

import mismeasure

CHAIN = {"graph": "A -> X -> Y", "latent": {"X": [0, 1]}, "query": "P(X = 1)", "probability": "p"}


def merged(intervals):
    (a, b), (c, d) = sorted(intervals)
    return [(a, max(b, d))] if c <= b else [(a, b), (c, d)]


def closed_form(assumption, p, rates):
    """Proposition 3 and its corollaries, as corrected in docs/methods.md."""
    low, high = (p - rates.min()) / (1 - rates.min()), p / rates.max()
    least = min(rates.min(), 1 - rates.max())
    a, b = sorted([p, (p - least) / (1 - 2 * least)])
    return {
        "Y >= 0": merged([(low, high), (1 - high, 1 - low)]),
        "P(Y = 1 | X = 0) = 0": [(p, high)],
        "P(Y = 1 | X = 1) >= P(Y = 1 | X = 0)": [(low, high)],
        "P(Y = 1 | X = 0) = P(Y = 0 | X = 1)": merged([(a, b), (1 - b, 1 - a)]),
    }[assumption]


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(
    "assumption",
    [
        "Y >= 0",
        "P(Y = 1 | X = 0) = 0",
        "P(Y = 1 | X = 1) >= P(Y = 1 | X = 0)",
        "P(Y = 1 | X = 0) = P(Y = 0 | X = 1)",
    ],
)
def test_the_chain_matches_its_closed_forms(assumption, seed):
    rng = np.random.default_rng(seed)
    arms = 2 + seed % 2
    shares, rates = rng.dirichlet(np.full(arms, 4)), rng.uniform(0.05, 0.9, arms)
    masses = np.column_stack([shares * (1 - rates), shares * rates]).ravel()
    found = mismeasure.bounds(
        as_table("AY", list(product(range(arms), (0, 1))), masses), assume=assumption, **CHAIN
    ).queries[0]
    expected = closed_form(assumption, shares @ rates, rates)
    if len(expected) == 2 and expected[1][0] - expected[0][1] <= found.resolution and len(found.intervals) == 1:
        expected = [(expected[0][0], expected[1][1])]
    assert np.array(found.intervals) == pytest.approx(np.array(expected), abs=3e-4)
    assert found.sharp


class TrueModel:
    """Binary nodes, each a random function of its parents, its confounders and its own noise."""

    def __init__(self, rng):
        self.nodes = ["A", "B", "X", "Y"][rng.integers(0, 2) :]
        pairs = list(combinations(self.nodes, 2))
        self.arrows = [pair for pair in pairs if pair == ("X", "Y") or rng.random() < 0.4]
        self.links = [pairs[i] for i in rng.choice(len(pairs), rng.integers(0, 3), replace=False)]
        sources = [*self.links, *((node,) for node in self.nodes)]
        grid = np.indices([3] * len(sources)).reshape(len(sources), -1)
        self.weights = np.prod([rng.dirichlet(np.full(3, 3))[row] for row in grid], axis=0)
        self.noise = {
            node: [row for row, source in zip(grid, sources, strict=True) if node in source] for node in self.nodes
        }
        self.parents = {node: [a for a, b in self.arrows if b == node] for node in self.nodes}
        self.tables = {}
        for node in self.nodes:
            table = rng.integers(0, 2, [2] * len(self.parents[node]) + [3] * len(self.noise[node]))
            table[..., 0], table[..., 1] = 1 - table[..., 1], table[..., 1]
            self.tables[node] = table

    def __call__(self, node, **world):
        if node in world:
            return np.full(len(self.weights), world[node])
        return self.tables[node][(*(self(parent, **world) for parent in self.parents[node]), *self.noise[node])]

    def mean(self, values, given=True):
        return self.weights @ (values * given) / (self.weights * given).sum()


@pytest.mark.parametrize("seed", range(60))
def test_the_truth_lies_inside_the_sharp_bounds_and_they_inside_the_relaxed(seed):
    rng = np.random.default_rng(seed)
    v = TrueModel(rng)
    cause, effect = (v.nodes[i] for i in sorted(rng.choice(len(v.nodes), 2, replace=False)))
    one, zero = v(effect, **{cause: 1}), v(effect, **{cause: 0})
    query, truth = [
        ("P(X = 1)", v.mean(v("X"))),
        (f"E[{effect}({cause}=1) - {effect}({cause}=0)]", v.mean(one - zero)),
        (f"P({effect}({cause}=1) > {effect}({cause}=0))", v.mean(one > zero)),
    ][seed % 3]
    rates = [v.mean(v("Y"), v("X") == x) for x in (0, 1)]
    options = [
        f"P(Y != X) <= {v.mean(v('Y') != v('X')) + 0.02}",
        f"monotone({cause}, {effect}, slack={min(v.mean(one < zero) + 0.01, 1)})",
        *(f"{rate - 0.05} <= P(Y = 1 | X = {x}) <= {rate + 0.05}" for x, rate in enumerate(rates)),
    ]
    if not reaches(v.parents, cause, effect):
        del options[1]
    observed = [node for node in v.nodes if node != "X" or seed % 5 == 0]
    cells = list(product((0, 1), repeat=len(observed)))
    masses = np.bincount(np.ravel_multi_index([v(n) for n in observed], [2] * len(observed)), v.weights, len(cells))
    edges = [*v.nodes, *(f"{a} -> {b}" for a, b in v.arrows), *(f"{a} <-> {b}" for a, b in v.links)]
    keys = {
        "graph": "; ".join(edges),
        "latent": {} if "X" in observed else {"X": [0, 1]},
        "assume": [text for text in options if rng.random() < 0.6],
        "query": query,
        "probability": "p",
        "time_limit": 4,
    }
    table = as_table(observed, cells, masses)
    sharp, relaxed = mismeasure.bounds(table, **keys), mismeasure.bounds(table, method="relaxed", **keys)
    found = sharp.queries[0]
    assert any(low - 1e-4 <= truth <= high + 1e-4 for low, high in found.intervals)
    assert relaxed.lower - 1e-6 <= truth <= relaxed.upper + 1e-6
    for end in (found.lower, found.upper):
        assert end.attained is None or relaxed.lower - 1e-4 <= end.attained <= relaxed.upper + 1e-4
        for witness in end.witness:
            if (witness.rows, witness.columns) == ("X", "Y"):
                assert witness.shares[:, 1].sum() == pytest.approx(v.mean(v("Y")), abs=1e-5)
    if relaxed.queries[0].sharp:
        assert (relaxed.lower, relaxed.upper) == pytest.approx((sharp.lower, sharp.upper), abs=1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_a_local_search_and_a_cutoff_give_the_closed_form_too(monkeypatch, seed):
    monkeypatch.setattr("mismeasure.bounding.solving.nonlinear.FIRST_SECONDS", 0)
    test_the_chain_matches_its_closed_forms("P(Y = 1 | X = 1) >= P(Y = 1 | X = 0)", seed)
