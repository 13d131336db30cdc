"""Random graphs, assumptions and queries, against the full response-function program."""

from itertools import combinations, product

import numpy as np
import pytest
from oracle import Population, as_table, full_program, reaches

import mismeasure
from mismeasure.bounding.solving import simplex


def random_graph(rng):
    """Roots, then nodes under one confounder, among them a truth X with a report Y."""
    while True:
        roots = ["A", "B"][: rng.integers(0, 3)]
        inner = [*["T"][: rng.integers(0, 2)], "X", *["W"][: rng.integers(0, 2)], "Y"]
        sizes = {node: int(rng.choice([2, 2, 3, 4] if node in roots else [2, 2, 3])) for node in roots + inner}
        sizes["Y"] = sizes["X"]
        order = roots + inner
        parents = {
            n: [p for p in order[: order.index(n)] if (p, n) == ("X", "Y") or rng.random() < 0.45] for n in inner
        }
        kinds = np.prod([float(sizes[n]) ** np.prod([sizes[p] for p in parents[n]]) for n in inner])
        if kinds <= 7000 and all(any(root in found for found in parents.values()) for root in roots):
            table = rng.dirichlet(np.ones(int(np.prod([sizes[r] for r in roots]))) * 3)
            return Population(sizes, parents, roots, table.reshape([sizes[r] for r in roots]))


def random_assumption(rng, units):
    """Its text, and its rows for the oracle."""
    sizes, names = units.sizes, list(units.sizes)
    levels, limit = range(sizes["X"]), round(float(rng.choice([0.0, 0.05, 0.2, 0.4])), 2)
    paths = [pair for pair in combinations(names, 2) if reaches(units.parents, *pair)]
    cause, effect = paths[rng.integers(len(paths))]
    sign = int(rng.choice([1, 1, -1]))

    def falls(v):
        pairs = combinations(range(sizes[cause]), 2)
        return np.any([sign * v(effect, **{cause: a}) > sign * v(effect, **{cause: b}) for a, b in pairs], axis=0)

    def cell(x, y):
        return lambda v: 1.0 * ((v("X") == x) & (v("Y") == y))

    def gap(x, y, z):
        return lambda v: cell(x, y)(v) - cell(x, z)(v)

    triples = list(product(levels, repeat=3))
    monotone = f"monotone({cause}, {effect}, slack={limit}, direction='{'up' if sign > 0 else 'down'}')"
    options = [
        (f"P(Y != X) <= {limit}", [(lambda v: v("Y") != v("X"), limit)]),
        ("Y >= X", [(lambda v: v("Y") < v("X"), 0)]),
        (f"E[abs(Y - X)] <= {limit}", [(lambda v: abs(v("Y") - v("X")), limit)]),
        (f"P(Y = 0 | X = 0) >= {1 - limit}", [(lambda v: (v("X") == 0) * (1 - limit - (v("Y") == 0)), 0)]),
        (
            f"symmetric(X, Y, slack={limit})",
            [(gap(x, y, z), limit) for x, y, z in triples if abs(x - y) == abs(x - z)],
        ),
        ("decaying(X, Y)", [(gap(x, y, z), 0) for x, y, z in triples if abs(x - y) > abs(x - z)]),
        *[(monotone, [(falls, limit)])] * 4,
    ]
    text, terms = options[rng.integers(len(options))]
    worlds = [{}]
    if rng.random() < 0.35 and names[0] != "X":
        text, worlds = f"{text} under each {names[0]}", [{names[0]: a} for a in range(sizes[names[0]])]
    return text, [(units.mean(term, **world), bound) for term, bound in terms for world in worlds]


def random_query(rng, units):
    names = list(units.sizes)
    cause, effect = (names[i] for i in sorted(rng.choice(len(names), 2, replace=False)))
    one, zero = f"{effect}({cause}=1)", f"{effect}({cause}=0)"

    def at(v, level):
        return v(effect, **{cause: level})

    options = [
        ("E[X]", lambda v: v("X"), None),
        (f"E[{one} - {zero}]", lambda v: at(v, 1) - at(v, 0), None),
        (f"P({one} > {zero})", lambda v: at(v, 1) > at(v, 0), None),
        ("E[X * X | Y = 1]", lambda v: v("X") ** 2 * (v("Y") == 1), lambda v: v("Y") == 1),
        (f"P({one} = 1 | X = 1)", lambda v: (at(v, 1) == 1) & (v("X") == 1), lambda v: v("X") == 1),
        (f"E[{one}] / E[{zero}]", lambda v: at(v, 1), lambda v: at(v, 0)),
    ]
    text, top, bottom = options[rng.integers(len(options))]
    return text, units.mean(top), bottom and units.mean(bottom)


def random_problem(seed):
    rng = np.random.default_rng(seed)
    units = random_graph(rng)
    assumptions = [random_assumption(rng, units) for _ in range(rng.integers(0, 4))]
    limits = [limit for _, rows in assumptions for limit in rows]
    # Most populations lean towards the assumptions, so that most problems are feasible.
    strain = sum((np.maximum(row - bound, 0) for row, bound in limits), np.zeros(units.count))
    truth = rng.dirichlet(np.full(units.count, 0.3)) * np.exp(-rng.choice([1, 30, 30]) * (strain - strain.min()))
    observed = [name for name in units.sizes if name != "X"]
    cells, matrix = units.data_rows(observed)
    data = matrix @ truth / truth.sum()
    data[data < 1e-6] = 0.0
    arrows = [f"{p} -> {n}" for n, found in units.parents.items() for p in found]
    keys = {
        "graph": "; ".join([*arrows, f"U -> {{{', '.join(units.parents)}}}"]),
        "confounders": ["U"],
        "latent": {"X": list(range(units.sizes["X"]))},
        "assume": [text for text, _ in assumptions],
        "probability": "p",
    }
    data /= data.sum()
    table = as_table(observed, cells, data)
    if units.roots:
        units.root_table = data.reshape(*units.root_table.shape, -1).sum(axis=-1)
    return rng, units, dict(assumptions), keys, table, units.data_rows(observed)[1], data


@pytest.mark.parametrize("seed", range(150))
def test_bounds_agree_with_the_full_program(seed, monkeypatch):
    if seed % 2:
        monkeypatch.setattr(simplex, "WHOLE_NETWORK", -(10**9))
    rng, units, assumptions, keys, table, matrix, data = random_problem(seed)
    query, numerator, denominator = random_query(rng, units)

    def oracle(texts, *objective):
        return full_program(matrix, data, [row for text in texts for row in assumptions[text]], *objective)

    expected = oracle(assumptions, numerator, denominator)
    if expected is None and oracle(assumptions, numerator):
        with pytest.raises(mismeasure.InputError, match="no value"):
            mismeasure.bounds(table, query=query, **keys)
        return
    found = mismeasure.bounds(table, query=query, **keys)
    if expected is None:
        blamed = found.answer.conflict
        assert found.status == "refuted"
        assert oracle(blamed, numerator) is None
        assert all(oracle(set(blamed) - {text}, numerator) for text in blamed)
        return
    assert (found.lower, found.upper) == pytest.approx(expected, rel=1e-4, abs=1e-4)
    assert found.queries[0].sharp
    assert found.answer.linear
    reported = [
        sum(p for p, y in zip(data, table["Y"], strict=True) if y == level) for level in range(units.sizes["Y"])
    ]
    for end in (found.queries[0].lower, found.queries[0].upper):
        witness = next(table for table in end.witness if (table.rows, table.columns) == ("X", "Y"))
        assert witness.shares.sum(axis=0) == pytest.approx(reported, abs=1e-6)
        if query == "E[X]":
            assert witness.shares.sum(axis=1) @ np.arange(units.sizes["X"]) == pytest.approx(end.value, abs=1e-6)
