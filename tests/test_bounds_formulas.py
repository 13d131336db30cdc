"""Formulas, against published ones and against the numeric bounds."""

import re
from itertools import product

import numpy as np
import pytest
from random_models import random_question

import mismeasure
from mismeasure.errors import InputError, TooLarge

INSTRUMENT = {"graph": "Z -> A -> Y; A <-> Y", "query": "P(Y(A=1) = 1) - P(Y(A=0) = 1)"}
PROXY = {"graph": "X -> Y; X <-> Y", "latent": {"X": [0, 1]}, "levels": {"Y": [0, 1]}, "query": "P(X = 1)"}


def value(text, data, constants=None):
    """A term, or the truth of an inequality, in a table whose last column is its weights."""
    *names, weights = (np.asarray(column) for column in data.values())
    columns = dict(zip(data, names, strict=False))

    def holds(event):
        tests = (columns[name] == float(level) for name, level in re.findall(r"(\w+) = (\d+)", event))
        return np.prod([np.ones(len(weights)), *tests], axis=0)

    def chance(match):
        event, _, given = match[1].partition("|")
        return repr(float(weights @ (holds(event) * holds(given)) / (weights @ holds(given))))

    plain = re.sub(r"P\(([^)]*)\)", chance, text)
    plain = re.sub(r"(.*) = (.*)", r"abs(\1 - (\2)) <= 0", plain).replace("<=", "<= 1e-9 +").replace(">=", "+ 1e-9 >=")
    return eval(plain, {"abs": abs}, constants or {})


def ends(content, data, constants=None):
    formula = content["queries"][0]["formula"]
    return tuple(
        pick(value(t, data, constants) for t in formula[side]) for pick, side in ((max, "lower"), (min, "upper"))
    )


def random_table(random, sizes, concentration=0.6):
    cells = np.array(list(product(*map(range, sizes.values())))).T
    return dict(zip(sizes, cells, strict=True)) | {"p": random.dirichlet([concentration] * cells.shape[1])}


def formulas(sizes, **keys):
    return mismeasure.bounds(
        symbolic=True, levels={name: range(size) for name, size in sizes.items()}, **keys
    ).to_dict()


@pytest.mark.parametrize("instrument", ["Z -> A", "Z -> A; Z <-> A", "Z <-> A"])
def test_balke_and_pearls_lower_bound(instrument):
    """Balke and Pearl (1997), with p[y, a, z] for P(Y = y and A = a | Z = z). The paper's Proposition 2 adds graphs."""
    sizes = {"Y": 2, "A": 2, "Z": 2}
    data = random_table(np.random.default_rng(0), sizes)
    p = data["p"].reshape(2, 2, 2) / data["p"].reshape(2, 2, 2).sum(axis=(0, 1))
    published = [
        term
        for z, w in ((0, 1), (1, 0))
        for term in (
            p[1, 1, z] + p[0, 0, z] - 1,
            p[1, 1, z] + p[0, 0, w] - 1,
            p[1, 1, z] - p[1, 1, w] - p[1, 0, w] - p[0, 1, z] - p[1, 0, z],
            p[0, 0, z] - p[0, 1, z] - p[1, 0, z] - p[0, 1, w] - p[0, 0, w],
        )
    ]
    found = formulas(sizes, **INSTRUMENT | {"graph": f"{instrument}; A -> Y; A <-> Y"})
    assert sorted(value(term, data) for term in found["queries"][0]["formula"]["lower"]) == pytest.approx(
        sorted(published)
    )
    assert (
        "P(A = 0 and Y = 0 | Z = 0) + P(A = 0 and Y = 1 | Z = 1) <= 1" in found["implies"]
        and len(found["implies"]) == 4
    )


@pytest.mark.parametrize(
    ("assume", "lower", "upper"),
    [
        (["P(Y != X) <= eps"], {"0", "P(Y = 1) - eps"}, {"1", "P(Y = 1) + eps"}),
        (["P(Y != X) <= eps", "Y <= X"], {"P(Y = 1)"}, {"1", "P(Y = 1) + eps"}),
        (["P(Y != X) <= 1 / 3", "Y >= X"], {"0", "P(Y = 1) - 1 / 3"}, {"P(Y = 1)"}),
    ],
)
def test_one_proxy_under_the_papers_linear_assumptions(assume, lower, upper):
    formula = mismeasure.bounds(symbolic=True, assume=assume, constants={"eps": 0.1}, **PROXY).to_dict()["queries"][0]
    assert {side: set(terms) for side, terms in formula["formula"].items()} == {"lower": lower, "upper": upper}


@pytest.mark.parametrize(
    ("sizes", "keys"),
    [
        ({"Z": 3, "A": 2, "Y": 2}, INSTRUMENT),
        ({"Z": 2, "A": 2, "Y": 3}, INSTRUMENT | {"query": "E[Y(A=1) - Y(A=0)] / 2 + P(Y = 1 | Z = 0)"}),
        ({"Z": 2, "A": 2, "Y": 2}, INSTRUMENT | {"assume": "monotone(Z, A, slack=eps)"}),
        ({"Z": 2, "A": 2, "Y": 2}, INSTRUMENT | {"assume": "monotone(A, Y)"}),
        (
            {"Z": 2, "Y": 3},
            {"graph": "Z -> X -> Y; X <-> Y", "latent": {"X": range(3)}, "query": "E[X(Z=1) - X(Z=0)]"}
            | {"assume": ["P(Y != X) <= eps under each Z", "abs(Y - X) <= 1 under each Z", "monotone(X, Y)"]},
        ),
        (
            {"Y": 3},
            {"graph": "X -> Y; X <-> Y", "latent": {"X": range(3)}, "query": "E[X]"}
            | {"assume": ["P(Y != X) <= eps", "P(Y = 0 | X = 0) >= sure", "E[X] <= 2 * eps + 0.5"]},
        ),
    ],
)
def test_a_formula_is_the_numeric_bound_and_the_inequalities_are_the_model(sizes, keys):
    found, random = formulas(sizes, constants={"eps": 0.9, "sure": 0.75}, **keys), np.random.default_rng(0)
    statuses = set()
    for _ in range(30):
        data, constants = random_table(random, sizes), {"eps": random.random() ** 2 / 2, "sure": 0.75}
        numeric = mismeasure.bounds(data, probability="p", constants=constants, **keys)
        statuses.add(numeric.status)
        assert all(value(each, data, constants) for each in found["implies"]) == (numeric.status == "compatible")
        if numeric.status == "compatible":
            assert ends(found, data, constants) == pytest.approx((numeric.lower, numeric.upper), abs=1e-7)
    assert statuses == ({"compatible", "refuted"} if found["implies"] else {"compatible"})


def test_on_random_graphs_a_formula_is_the_numeric_bound():
    compared = 0
    for seed in range(400):
        question = random_question(np.random.default_rng(seed))
        data, keys = question.posed()
        if len(question.shape.sizes) > 4 or "|" in keys["query"]:
            continue
        try:
            found = mismeasure.bounds(data, symbolic=True, confidence=False, **keys)
        except InputError as error:
            assert str(error).startswith("symbolic:")
            continue
        if found.problem.sample.masses.sum(
            axis=tuple(
                i
                for i, name in enumerate(found.problem.sample.names, 1)
                if name not in found.problem.structure.roots.values()
            )
        ).all():
            compared += 1
            assert ends(found.to_dict(), data) == pytest.approx((found.lower, found.upper), abs=1e-6), keys
            assert all(value(each, data) for each in found.to_dict()["implies"]), keys
    assert compared >= 12


@pytest.mark.parametrize("symbolic", [False, True])
def test_a_refuted_instrument_names_the_inequality(symbolic):
    data = {"Z": [0, 0, 1, 1], "A": [0, 1, 0, 1], "Y": [0, 1, 1, 0], "n": [800, 200, 700, 300]}
    found = mismeasure.bounds(data, count="n", symbolic=symbolic, **INSTRUMENT)
    inequality = "P(A = 0 and Y = 0 | Z = 0) + P(A = 0 and Y = 1 | Z = 1) <= 1"
    assert found.to_dict()["broken"] == {"inequality": inequality, "by": pytest.approx(0.5)} and inequality in repr(
        found
    )


def test_labels_stay_text_in_every_output(tmp_path):
    keys = {
        "graph": "`a_%` -> Y; `a_%` <-> Y",
        "levels": {"a_%": ["$<b>", "}"], "Y": [0, 1]},
        "query": "E[Y(`a_%`='}')]",
    }
    found = mismeasure.bounds(symbolic=True, **keys)
    assert found.to_dict()["queries"][0]["formula"]["lower"] == ["P(`a_%` = '}' and Y = 1)"]
    found.write_latex(tmp_path / "formulas.tex")
    found.report(tmp_path / "report.html")
    found.save(tmp_path / "saved")
    assert r"\textit{a\_\%} = \text{\}}" in (tmp_path / "formulas.tex").read_text()
    assert "$<b>" not in (tmp_path / "report.html").read_text()
    assert mismeasure.load(tmp_path / "saved").to_dict() == found.to_dict()


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"graph": "X -> Y"}, "unknowns multiply"),
        ({"query": "P(Y = 1 | X = 1)"}, "a ratio or a product"),
        ({"latent": {"X": {"range": [0, 1]}}, "query": "E[X]"}, "is continuous"),
        ({"levels": {}}, "needs its levels"),
        ({"symbolic": False}, "The data are missing"),
    ],
)
def test_refusals(keys, words):
    with pytest.raises(InputError, match=words):
        mismeasure.bounds(**PROXY | {"symbolic": True} | keys)


@pytest.mark.parametrize("sizes", [(3, 3, 3), (4, 6, 6)])
def test_a_large_model_is_refused(sizes):
    with pytest.raises(TooLarge, match="too large for formulas"):
        formulas(dict(zip("ZAY", sizes, strict=True)), **INSTRUMENT)
