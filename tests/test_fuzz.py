"""Any text gives a result or our own error."""

from contextlib import contextmanager

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from stages import likelihood_of, model_of

import mismeasure
from mismeasure.bayes.families.registry import named_families
from mismeasure.bayes.keys import FitKeys
from mismeasure.bayes.post.queries import bind_query
from mismeasure.bayes.spec.laws import MEASUREMENTS
from mismeasure.bounding.keys import BoundsKeys
from mismeasure.errors import SolverError

RNG = np.random.default_rng(0)
DATA = {"A": [0, 1] * 10, "Y": RNG.integers(0, 3, 20), "g": list("abcd") * 5, "w": RNG.normal(size=20).round(1)}
BOUNDS = {"graph": "A -> X -> Y; X <-> Y", "latent": {"X": [0, 1, 2]}, "query": "E[X]", "confidence": False}
BOUNDS |= {"time_limit": 1, "constants": {"c": 0.5}}
fuzzing = settings(max_examples=250, deadline=None, derandomize=True, database=None)


def expressions(leaves, calls, operators, keywords):
    def grown(inner):
        argument = inner | st.builds("{}={}".format, st.sampled_from(keywords), inner)
        return st.one_of(
            st.builds("{} {} {}".format, inner, st.sampled_from(operators), inner),
            st.builds(str.format, st.sampled_from(["({})", "-{}", "not {}", "E[{}]", "[{}]", "{{{}}}"]), inner),
            st.builds("{}({})".format, st.sampled_from(calls), st.lists(argument, max_size=3).map(", ".join)),
        )

    return st.recursive(st.sampled_from(leaves), grown, max_leaves=6)


NUMBERS = ["0", "1", "2", "0.5", "1e300", "'a'", "c"]
CLAIMS = expressions(
    ["A", "X", "Y", "X(A=1)", "E[X]", "P(Y = 1 | X = 1)", "P(Y != X)", *NUMBERS],
    ["P", "odds", "log", "abs", "X", "Y", "monotone", "symmetric", "decaying"],
    ["+", "-", "*", "/", "**", "=", "!=", "<=", ">", "and", "or", "|", "under each"],
    ["A", "X", "slack", "direction"],
)
FORMULAS = expressions(
    ["A", "X", "g", "w", "(1 | g)", *NUMBERS],
    ["I", "C", "log", "offset", "logistic", "poisson"],
    ["+", "+", "-", "*", ":", "/", "|", "**"],
    ["sd"],
)
KEYWORDS = sorted(
    {"df", "shape", "link", "crossing", "event", "entry", "knots", "components"}.union(*MEASUREMENTS.values())
)
LINES = st.builds(
    lambda left, kind, first, rest: f"{left} ~ {kind}({', '.join([first, *rest])})",
    st.sampled_from(["Y", "A", "w", "X", "g", "X[g]", "{A, Y}"]),
    st.sampled_from(["", "hurdle", "mixture", "ns", "s", "poly", "scale", "cut", *named_families(), *MEASUREMENTS]),
    FORMULAS | st.just("X"),
    st.lists(st.builds("{}={}".format, st.sampled_from(KEYWORDS), FORMULAS), max_size=1),
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.sampled_from(["", "A", "X", "Y", "g", "drop"]),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["X", "Y", "c", ""]), inner, max_size=2)
    ),
    max_leaves=4,
)


@contextmanager
def refusals_allowed():
    """A solver that fails is our fault, not the input's."""
    try:
        yield
    except SolverError:
        raise
    except mismeasure.InputError:
        pass


def check_bounds(changes):
    with refusals_allowed():
        found = mismeasure.bounds(DATA, **BOUNDS | changes)
        assert all(query.lower.value <= query.upper.value + 1e-6 for query in found.queries)
        assert "nan" not in str(found).split("Assumed")[0].lower().split()


def check_model(changes):
    with refusals_allowed():
        keys = {"model": "w ~ A", "constants": {"c": 0.5}} | changes
        model = model_of(DATA, **{"latent": ["X"] * ("X" in str(keys["model"]))} | keys)
        for query in model.design.spec.queries:
            bind_query(model.design, model.table, query)
        assert likelihood_of(model, 3).density.size >= model.design.transform.shared


@fuzzing
@given(st.sampled_from(["query", "assume"]), CLAIMS | st.text(max_size=30))
def test_the_notation(key, text):
    check_bounds({key: text})


@fuzzing
@given(
    st.lists(
        st.sampled_from(["A", "X", "Y", "g", "->", "->", "<->", "<-", ";", "{", "}", "[latent]", "dag", '"A"', "="])
    ).map(" ".join)
)
def test_graphs(text):
    check_bounds({"graph": f"A -> X; Y {text}"})


@fuzzing
@given(st.lists(LINES, min_size=1, max_size=2).map("\n".join) | st.text(max_size=30))
def test_model_lines(text):
    check_model({"model": text})


@fuzzing
@given(st.sampled_from(BoundsKeys.__struct_fields__), st.sampled_from(FitKeys.__struct_fields__), VALUES)
def test_keys(bounds_key, fit_key, value):
    check_bounds({bounds_key: value})
    check_model({fit_key: value})


@fuzzing
@given(st.binary(max_size=60) | st.text("a=[]{}\"'\n1.,#", max_size=30).map(str.encode))
def test_model_files(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "fuzzed.toml"
    path.write_bytes(content)
    with refusals_allowed():
        assert isinstance(mismeasure.read_model(path), dict)
