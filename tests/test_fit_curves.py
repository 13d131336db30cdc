"""Curves, against SciPy's splines and least squares."""

import numpy as np
import pandas
import pytest
from scipy.interpolate import CubicSpline

import mismeasure
from mismeasure import InputError

POINTS = [-3.5, -1.0, 0.3, 1.2]


def wavy(rows=800, seed=0):
    random = np.random.default_rng(seed)
    x, g = random.normal(size=rows), random.choice(["a", "b"], rows)
    return pandas.DataFrame(
        {
            "x": x,
            "g": g,
            "y": random.normal(np.sin(1.5 * x), 0.4),
            "v": random.normal(x, 0.5),
            "w": random.normal(x, 0.5),
        }
    )


def curve(data, model, points=POINTS, **keys):
    found = mismeasure.fit(data, model=model, query=[f"E[y(x={x})]" for x in points], **keys)
    assert found.answered
    return (np.array([each[key] for each in found.queries.values()]) for key in ("mean", "sd"))


def natural(x, knots):
    spline, inside = CubicSpline(knots, np.eye(len(knots)), bc_type="natural"), np.clip(x, knots[0], knots[-1])
    return spline(inside) + spline(inside, 1) * (x - inside)[:, None]


@pytest.mark.parametrize(
    ("term", "columns"),
    [
        ("ns(x, knots=[-0.5, 0.4], boundary=[-2, 1])", lambda x, _: natural(x, [-2, -0.5, 0.4, 1])),
        ("ns(x, df=4)", lambda x, data: natural(x, np.quantile(data, [0, 0.25, 0.5, 0.75, 1]))),
        ("poly(x, 3)", lambda x, _: np.vander(x, 4)),
        ("cut(x, [-1, 0.3])", lambda x, _: np.eye(3)[np.searchsorted([-1, 0.3], x)]),
        ("0 + cut(x, [-1, 0.3])", lambda x, _: np.eye(3)[np.searchsorted([-1, 0.3], x)]),
    ],
)
def test_a_curve_is_least_squares_on_its_columns(term, columns):
    data = wavy()
    slopes = np.linalg.lstsq(columns(data.x.to_numpy(), data.x), data.y)[0]
    means, sds = curve(data, f"y ~ {term}")
    assert (np.abs(means - columns(np.array(POINTS), data.x) @ slopes) < 0.15 * sds).all()


def test_the_coefficients_are_those_of_r():
    """From lm(y ~ splines::ns(x, df = 3)) and lm(y ~ poly(x, 2)), with x <- 1:200 and y <- sqrt(x) + sin(x) / 10."""
    x = np.arange(1.0, 201)
    for term, expected in (("ns(x, df=3)", [2.283, 7.224, 16.747, 8.181]), ("poly(x, 2)", [9.462, 45.901, -8.324])):
        found = mismeasure.fit({"x": x, "y": np.sqrt(x) + np.sin(x) / 10}, model=f"y ~ {term}").parameters
        assert [each["mean"] for each in found.values()][:-1] == pytest.approx(expected, abs=0.02)


def test_a_smooth_follows_a_wave_through_error_in_any_units():
    data, points = wavy(), np.array([-1.0, 0.0, 1.0])
    keys = {"model": "y ~ s(x)\n{v, w} ~ noisy(x)", "latent": "x"}
    means, sds = curve(data, points=points, **keys)
    assert (np.abs(means - np.sin(1.5 * points)) < 3 * sds).all() and sds.max() < 0.06
    moved, _ = curve(
        data.assign(v=data.v * 1e3 + 7e3, w=data.w * 1e3 + 7e3, y=data.y / 50), points=points * 1e3 + 7e3, **keys
    )
    assert (np.abs(50 * moved - means) < 0.2 * sds).all()


def test_a_smooth_of_a_straight_line_is_nearly_as_narrow_as_the_line():
    data = wavy().assign(y=lambda d: d.y - np.sin(1.5 * d.x) + d.x)
    (_, smooth), (_, line), (_, free) = (curve(data, f"y ~ {term}", [1.0]) for term in ("s(x)", "x", "ns(x, df=9)"))
    assert line < 1.1 * smooth < 0.9 * free


def test_scale_of_a_latent_is_in_sds_of_the_truth():
    data = wavy(2_000).assign(y=lambda d: d.y + 2 * d.x)
    fits = [
        mismeasure.fit(data, model=f"y ~ {term}\nw ~ noisy(x, sd=0.5)", latent="x").parameters
        for term in ("x", "scale(x)")
    ]
    assert fits[1]["y.scale(x)"]["mean"] == pytest.approx(fits[0]["y.x"]["mean"] * fits[0]["x.sd"]["mean"], rel=0.01)


def test_a_curve_for_each_level():
    data = wavy().assign(y=lambda d: d.y * np.where(d.g == "a", 1, -1))
    found = mismeasure.fit(data, model="y ~ s(x) * g", query=["E[y(x=1, g='a')]", "E[y(x=1, g='b')]"])
    assert [each["mean"] for each in found.queries.values()] == pytest.approx([1, -1], abs=0.12)
    assert [check.message for check in found.fit.checks if not check.passed] == []


@pytest.mark.parametrize(
    ("term", "words"),
    [
        ("ns(x)", "write ns"),
        ("ns(x, knots=[9])", "must rise"),
        ("poly(x, 1.5)", "whole number"),
        ("cut(x, [1, 0])", "must rise"),
        ("cut(x, [90])", "cannot identify"),
        ("s(I(x > 0))", "not in the model|needs 3 different values"),
        ("ns(g, df=2)", "labels"),
    ],
)
def test_a_bad_curve_is_refused(term, words):
    with pytest.raises(InputError, match=words):
        mismeasure.fit(wavy(60), model=f"y ~ {term}")
