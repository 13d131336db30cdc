"""Input past a limit is refused before the work begins."""

import gzip

import numpy as np
import pytest

import mismeasure
from mismeasure import InputError

DATA = dict(zip("xyz", np.random.default_rng(0).normal(size=(3, 200)), strict=True))
DOUBLING = "\n".join(["y ~ p40", "p0 = x", *(f"p{i + 1} = (p{i} + p{i}) / 2" for i in range(40))])
CORRUPTED = {"graph": "X -> x; X <-> x", "levels": {"x": {"range": [-np.inf, np.inf]}}}


@pytest.mark.parametrize(
    ("data", "model", "words"),
    [
        (DATA, "y ~ ns(x, df=20):ns(z, df=20)", "400 columns"),
        (DATA, "y ~ ns(ns(x, df=2), df=2)", "inside another"),
        (DATA, "y ~ ns(x, knots=[1e308], boundary=[-1e308, 1.7e308])", "too large to compute"),
        (DATA, DOUBLING, "too long"),
        (DATA | {"x": np.append(DATA["x"][1:], 1e300)}, "y ~ x", "'x', row 200: 1e\\+300 is too large"),
    ],
)
def test_a_fit(data, model, words):
    with pytest.raises(InputError, match=words):
        mismeasure.fit(data, model=model)


@pytest.mark.parametrize(
    ("most", "query", "words"),
    [(1e308, "E[X]", "write inf"), (9, "+".join(f"quantile(X, {i / 20})" for i in range(1, 20)), "19 quantiles")],
)
def test_continuous_bounds(most, query, words):
    with pytest.raises(InputError, match=words):
        mismeasure.bounds(DATA, **CORRUPTED, latent={"X": {"range": [-most, most]}}, query=query)


def test_deeply_nested_outcomes():
    query = f"E[{'M(A=A(M=' * 12}M(A=1){'))' * 12}]"
    with pytest.raises(InputError, match="nests too many"):
        mismeasure.bounds({"A": [0, 1], "M": [0, 1]}, graph="A -> M", query=query)


def test_a_line_with_no_end(tmp_path):
    (path := tmp_path / "data.csv.gz").write_bytes(gzip.compress(b"x,y\n" + b"1" * 40_000_000, 1))
    with pytest.raises(InputError, match="a line has over"):
        mismeasure.fit(path, model="y ~ x")


@pytest.mark.parametrize("count", [0, -1, 101])
def test_the_rows_to_label_next(count, tmp_path):
    data = DATA | {"y": np.where(np.arange(200) % 2, DATA["y"], np.nan)}
    with pytest.raises(InputError, match="from 1 to 100"):
        mismeasure.plan(data, truth="y", test="x", next=count, out=tmp_path / "next.csv")
