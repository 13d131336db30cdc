"""The prior distributions that a model may name."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mismeasure.arrays import Array
from mismeasure.bayes.maths.backend import NUMPY, Backend, Random

INF = math.inf


@dataclass(frozen=True, slots=True)
class Law:
    """`log_kernel(be, x, 1 - x, *arguments)` is the log density up to a constant.

    The first `signed` arguments may be negative.
    """

    arguments: tuple[str, ...]
    signed: int
    log_kernel: Callable[..., Array]
    draw: Callable[..., Array]
    support: Callable[..., tuple[float, float]] = lambda *_: (-INF, INF)


def _student(be: Backend, x: Array, _: Array, df: Array, m: Array, s: Array) -> Array:
    return -(df + 1) / 2 * be.xp.log1p(((x - m) / s) ** 2 / df)


def _logistic(be: Backend, x: Array, _: Array, m: Array, s: Array) -> Array:
    return be.log_sigmoid((x - m) / s) + be.log_sigmoid((m - x) / s)


def _lognormal(be: Backend, x: Array, _: Array, m: Array, s: Array) -> Array:
    return -0.5 * ((be.xp.log(x) - m) / s) ** 2 - be.xp.log(x)


def _beta(be: Backend, x: Array, rest: Array, a: Array, b: Array) -> Array:
    return (a - 1) * be.xp.log(x) + (b - 1) * be.xp.log(rest)


def _trapezoid(be: Backend, x: Array, _: Array, a: Array, b: Array, c: Array, d: Array) -> Array:
    """It rises from a to b, is level up to c, and falls until d."""
    xp = be.xp
    rise, fall = (
        xp.where(width > 0, gap / xp.where(width > 0, width, 1.0), 1.0)
        for gap, width in ((x - a, b - a), (d - x, d - c))
    )
    return be.log(xp.minimum(xp.minimum(rise, fall), 1.0))


def _draw_trapezoid(random: Random, a: float, b: float, c: float, d: float, count: int) -> Array:
    area = random.random(count) * (d + c - a - b) / 2
    rising, falling = a + np.sqrt(2 * area * (b - a)), d - np.sqrt((d + c - a - b - 2 * area) * (d - c))
    return np.select([area < (b - a) / 2, area > c - (a + b) / 2], [rising, falling], area + (a + b) / 2)


def _positive(*_: float) -> tuple[float, float]:
    return 0.0, INF


LAWS = {
    "normal": Law(("m", "s"), 1, lambda be, x, _, m, s: -0.5 * ((x - m) / s) ** 2, Random.normal),
    "student": Law(("df", "m", "s"), 0, _student, lambda r, df, m, s, n: m + s * r.standard_t(df, n)),
    "logistic": Law(("m", "s"), 1, _logistic, Random.logistic),
    "half_normal": Law(
        ("s",), 0, lambda be, x, _, s: -0.5 * (x / s) ** 2, lambda r, s, n: abs(r.normal(0, s, n)), _positive
    ),
    "exponential": Law(("rate",), 0, lambda be, x, _, k: -k * x, lambda r, k, n: r.exponential(1 / k, n), _positive),
    "lognormal": Law(("m", "s"), 1, _lognormal, Random.lognormal, _positive),
    "gamma": Law(
        ("shape", "rate"),
        0,
        lambda be, x, _, a, k: (a - 1) * be.xp.log(x) - k * x,
        lambda r, a, k, n: r.gamma(a, 1 / k, n),
        _positive,
    ),
    "beta": Law(("a", "b"), 0, _beta, Random.beta, lambda *_: (0.0, 1.0)),
    "uniform": Law(("a", "b"), 2, lambda be, x, _, a, b: 0 * x, Random.uniform, lambda a, b: (a, b)),
    "triangular": Law(
        ("low", "mode", "high"),
        3,
        lambda be, x, rest, a, b, d: _trapezoid(be, x, rest, a, b, b, d),
        Random.triangular,
        lambda a, _, d: (a, d),
    ),
    "trapezoidal": Law(("low", "first", "last", "high"), 4, _trapezoid, _draw_trapezoid, lambda a, b, c, d: (a, d)),
}
DIRICHLET = ("diagonal", "other")


@dataclass(frozen=True, slots=True)
class Prior:
    """A law of LAWS; `fixed`, with its value; or `dirichlet`, for the rows of a confusion matrix."""

    law: str
    arguments: tuple[float, ...]

    @property
    def support(self) -> tuple[float, float]:
        return LAWS[self.law].support(*self.arguments)

    def draws(self, random: Random, count: int) -> Array:
        return LAWS[self.law].draw(random, *self.arguments, count)

    @property
    def written(self) -> float | str:
        """As a model file would state it, to the last digit."""
        numbers = ", ".join(repr(float(value)).removesuffix(".0") for value in self.arguments)
        return self.arguments[0] if self.law == "fixed" else f"{self.law}({numbers})"

    def log_kernel(self, values: Array) -> Array:
        """The log density up to a constant, within the support."""
        return LAWS[self.law].log_kernel(NUMPY, values, 1 - values, *self.arguments)

    def __str__(self) -> str:
        numbers = ", ".join(f"{value:.4g}" for value in self.arguments)
        return numbers if self.law == "fixed" else f"{self.law}({numbers})"


def fixed(value: float) -> Prior:
    return Prior("fixed", (value,))
