"""Input that `bounds` cannot use gets one message that says why."""

from itertools import product

import pytest

from mismeasure import bounds, ladder, sweep
from mismeasure.cli import run
from mismeasure.errors import InputError, TooLarge

DATA = {"A": [0, 0, 1, 1], "Y": [0, 1, 0, 1], "n": [400, 100, 300, 200]}
TRIAL = {"graph": "A -> X -> Y; X <-> Y", "latent": {"X": [0, 1]}, "query": "E[X]", "count": "n"}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"graph": "A -> X -> Y -> A"}, "cycle"),
        ({"graph": "A -> X -> Why"}, "declare it under `latent`"),
        ({"confounders": "X"}, "under both"),
        ({"confounders": "U"}, "'U' is not in the graph"),
        ({"asume": "Y >= X"}, "Did you mean 'assume'"),
        ({"query": []}, "no 'query'"),
        ({"query": "P(X = 2)"}, "has no level 2"),
        ({"query": "E[X(A=3)]"}, "has no level 3"),
        ({"query": "log(E[X]) * E[Y]"}, "add and subtract logs"),
        ({"query": "log(0 - E[X])"}, "never positive"),
        ({"graph": "X -> Y; X <-> Y", "query": "P(Y = 1 | X = 1)", "assume": "X = 0"}, "has no value"),
        ({"query": "P(Y = 1 | X = 1) - P(Y = 1 | X = 0)", "method": "relaxed"}, "is not linear"),
        ({"assume": "monotonic(A, X)"}, "Did you mean 'monotone'"),
        ({"assume": "monotone(A, X, slack=2)"}, "between 0 and 1"),
        ({"assume": "monotone(A, X, direction='left')"}, "'up' or 'down'"),
        ({"assume": "monotone(Y, A)"}, "no arrows lead from 'Y' to 'A'"),
        ({"assume": "Y >= X and monotone(X, X) under each A"}, "no arrows lead"),
        ({"assume": "P(X = 1) != 0.5"}, "compares them with"),
        ({"levels": {"X": [0, 1]}}, "is latent"),
        ({"levels": {"Y": [0, 2]}}, "not one of the declared levels"),
        ({"adjust": "A"}, "also a node"),
        ({"constants": {"A": 1}}, "also a node"),
        ({"probability": "n"}, "excludes `count`"),
        ({"probability": "n", "count": None}, "sums to 1000"),
        ({"latent": {"X": [0, 1, float("nan")]}}, "latent.X: nan is not a finite number"),
        ({"levels": {"Y": ["a", float("inf")]}}, "levels.Y: inf is not a finite number"),
        ({"confidence": 95}, "confidence"),
    ],
)
def test_a_bad_model(keys, message):
    with pytest.raises(InputError, match=message):
        bounds(DATA, **TRIAL | keys)


@pytest.mark.parametrize(
    ("columns", "keys", "message"),
    [
        ({"n": [1, -1, 1, 1]}, {}, "cannot be negative"),
        ({"n": [1, 1.5, 1, 1]}, {}, "not a whole number"),
        ({"n": [0, 0, 0, 0]}, {}, "no data"),
        ({"n": [1, None, 1, 1]}, {}, "count is empty"),
        ({"S": [1, None, 1, 2]}, {"adjust": "S"}, "no stratum"),
        ({"c": [1, None, 1, 2]}, {"cluster": "c"}, "cluster is empty"),
        ({"Y": [None] * 4}, {"missing": "drop"}, "is empty"),
        ({"Y": ["no", "yes"] * 2}, {"assume": "Y >= X"}, "have no order"),
        ({"Y": ["no", "yes"] * 2}, {"latent": {"X": ["No", "Yes"]}, "assume": "Y = X"}, "share no label"),
        (
            {"Y": ["no", "yes"] * 2},
            {"latent": {"X": ["no", "yes"]}, "levels": {"Y": ["yes", "no"]}, "assume": "Y >= X"},
            "in different places",
        ),
    ],
)
def test_bad_data(columns, keys, message):
    with pytest.raises(InputError, match=message):
        bounds(DATA | columns, **TRIAL | keys)


@pytest.mark.parametrize(
    ("vary", "message"),
    [
        ("esp=0:1", "not under `constants`"),
        ("eps=0.1", "no rising or falling values"),
        ("eps=0,0.2,0.1", "no rising or falling values"),
        ("eps=0:1:1000000", "more than 10,000 points"),
    ],
)
def test_a_bad_sweep(vary, message):
    with pytest.raises(InputError, match=message):
        sweep(DATA, vary=vary, constants={"eps": 0.1}, **TRIAL)


def test_too_many_subsets():
    with pytest.raises(TooLarge, match="at most 10 assumptions"):
        ladder(DATA, subsets=True, assume=[f"E[X] <= {limit}" for limit in range(1, 12)], **TRIAL)


def test_too_many_observed_cells():
    data = {name: list(range(50)) for name in "ABY"}
    with pytest.raises(TooLarge, match="more than 100,000 cells"):
        bounds(data, graph="A -> Y <- B", query="E[Y]")


def test_too_many_nodes():
    graph = "; ".join(f"{a}{b} -> Y" for a, b in product("ABCDEFG", repeat=2))
    with pytest.raises(TooLarge, match="more than 40 nodes"):
        bounds(DATA, graph=graph, query="E[Y]")


@pytest.mark.parametrize(
    ("model", "data", "message"),
    [
        ('graph = "Y"\nquery = "E[Y]"', "Y\n", "no row of data"),
        ('graph = "Y"\nquery = "E[Y"', "Y\n1\n", "query"),
        ('graph = "Y\n', "Y\n1\n", "line 1"),
    ],
)
def test_the_command_prints_one_message(model, data, message, tmp_path, capsys):
    (tmp_path / "model.toml").write_text(model)
    (tmp_path / "data.csv").write_text(data)
    assert run(["bounds", str(tmp_path / "model.toml"), str(tmp_path / "data.csv")]) == 2
    printed = capsys.readouterr()
    assert (printed.out, printed.err.count("mismeasure:")) == ("", 1)
    assert message in printed.err


@pytest.mark.parametrize("name", ["E", "P", "odds"])
def test_a_variable_named_like_a_quantity(name):
    """The rates are 0.2 and 0.4, so without monotonicity up to a fifth could be harmed."""
    data, keys = DATA | {name: DATA["Y"]}, {"graph": f"A -> {name}", "count": "n"}
    harmed = f"P({name}(A=1) < {name}(A=0))"
    for assume in (f"{name}(A=1) >= {name}(A=0)", f"E[A] <= 1 and {name}(A=0) = 0", f"{name}(A=1) >= {name}"):
        with pytest.raises(InputError, match=f"two readings. Write `{name}`"):
            bounds(data, assume=assume, query=harmed, **keys)
    assert bounds(data, assume=f"`{name}`(A=1) >= `{name}`(A=0)", query=harmed, **keys).upper == pytest.approx(0)
    assert bounds(
        data, assume=["P[A = 1] <= 0.6", f"P({name} = 1) <= 0.5"], query=harmed, **keys
    ).upper == pytest.approx(0.2)


def test_a_potential_outcome_of_e_is_no_query():
    with pytest.raises(InputError, match="two readings"):
        bounds(DATA | {"E": DATA["Y"]}, graph="A -> E", query="E(A=1) - E(A=0)", count="n")


BANDS = [1, 2, "3+"]
BANDED = {"graph": "X -> Y; X <-> Y", "latent": {"X": BANDS}, "levels": {"Y": BANDS}, "count": "n"}
ANSWERS = {"Y": ["1", "2", "3+"], "n": [70, 20, 10]}


@pytest.mark.parametrize("query", ["P(X = 1)", "P(X <= 1)", "P(1 < X)", "P(X = k)", "E[X]", "P(Y(X=1) = '1')"])
def test_a_label_that_reads_as_another_number_is_not_counted(query):
    with pytest.raises(InputError, match="in quotes, as in X = '1'"):
        bounds(ANSWERS, query=query, constants={"k": 1}, **BANDED)


@pytest.mark.parametrize(
    ("assume", "query", "expected"),
    [
        ("Y = X", "P(X = '1')", (0.7, 0.7)),
        ("Y >= X", "P(X <= '2')", (0.9, 1)),
        ("abs(Y - X) <= 1", "P(X = '3+')", (0, 0.3)),
    ],
)
def test_such_labels_can_be_quoted_ranked_and_subtracted(assume, query, expected):
    found = bounds(ANSWERS, assume=assume, query=query, **BANDED)
    assert (found.lower, found.upper) == pytest.approx(expected)


@pytest.mark.parametrize("assume", ["P(Y != X) <= 0.01", "Y >= X", "Y - X = 0", "symmetric(X, Y)"])
def test_truth_values_are_not_matched_backwards(assume):
    data, words = {"Y": ["TRUE", "FALSE"], "n": [90, 10]}, ["TRUE", "FALSE"]
    keys = {"graph": "X -> Y; X <-> Y", "count": "n", "query": "P(X = 'TRUE')"}
    with pytest.raises(InputError, match="Give both the same list of levels"):
        bounds(data, latent={"X": words}, assume=assume, **keys)
    for mended in ({"latent": {"X": words}, "levels": {"Y": words}}, {"latent": {"X": words[::-1]}}):
        assert bounds(data, assume="Y = X", **keys, **mended).lower == pytest.approx(0.9)
