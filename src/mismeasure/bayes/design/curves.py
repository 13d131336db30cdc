"""The columns of ns(), s(), poly(), scale() and cut(), as terms that can be taken at any value."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bayes.maths.moments import moments
from mismeasure.bayes.maths.splines import natural_basis, roughness
from mismeasure.bayes.spec.expressions import Expression
from mismeasure.notation.scales import spelled
from mismeasure.notation.terms import Constant, Piecewise, Term, apply
from mismeasure.operators import piecewise

MAX_COLUMNS, SMOOTH_KNOTS, MOST_ROWS = 30, 10, 5_000


@dataclass(frozen=True, slots=True)
class BasisColumn:
    """`freedom` is a penalised column's prior sd, as a share of that of the smoothest."""

    index: tuple[str, ...]
    term: Term
    freedom: float | None = None


@dataclass(frozen=True, slots=True)
class Values:
    """The term `x` of a curve, with its finite plug-in values in rising order, their counts and their masses.

    `tuned` is what a pilot fit found for this `factor`.
    """

    factor: Expression
    x: Term
    values: Floats
    counts: Floats
    masses: Floats
    settings: Mapping[str, list[float]]
    tuned: tuple[float, ...] | None

    def quantiles(self, chances: Floats) -> Floats:
        """As R's, with each value repeated by its count."""
        places, passed = chances * (self.counts.sum() - 1), np.cumsum(self.counts)
        low, high = (self.values[np.searchsorted(passed, side(places), "right")] for side in (np.floor, np.ceil))
        return np.asarray(low + (places % 1) * (high - low))

    def whole(self, key: str, least: int, default: int = 0) -> int:
        numbers = self.settings.get(key, [default])
        if len(numbers) != 1 or numbers[0] % 1 or not least <= numbers[0] <= MAX_COLUMNS:
            raise self.factor.error(f"{key} must be a whole number from {least} to {MAX_COLUMNS}.")
        return int(numbers[0])

    def need_distinct(self, count: int) -> None:
        if (distinct := len(np.unique(self.values))) < count:
            raise self.factor.error(
                f"{self.factor.text} needs {count} different values, and there are {distinct}. Ask for a simpler "
                "curve, or give ns() its knots and boundary."
            )

    def spline(self, knots: Floats, coefficients: Floats) -> Piecewise:
        origins = (float(knots[0]), *knots.tolist())
        return Piecewise("curve", (self.x,), origins[1:], origins, tuple(map(tuple, coefficients.tolist())))


def basis_columns(seen: Values) -> list[BasisColumn]:
    assert seen.factor.curve is not None
    return BASES[seen.factor.curve.kind](seen)


def _numbered(terms: list[Piecewise]) -> list[BasisColumn]:
    return [BasisColumn((str(number),), term) for number, term in enumerate(terms, 1)]


def _natural(seen: Values) -> list[BasisColumn]:
    settings = seen.settings
    if ("df" in settings) == ("knots" in settings) or len(settings.get("boundary", [0, 0])) != 2:
        raise seen.factor.error("write ns(x, df=4), or ns(x, knots=[1, 2]), and perhaps add boundary=[0, 3].")
    if "df" in settings or "boundary" not in settings:
        seen.need_distinct(seen.whole("df", 1, 1) + 1)
    low, high = settings.get("boundary") or seen.values[[0, -1]].tolist()
    inner = sorted(settings.get("knots", []))
    if "df" in settings and (inside := (seen.values >= low) & (seen.values <= high)).any():
        within = replace(seen, values=seen.values[inside], counts=seen.counts[inside])
        inner = within.quantiles(np.linspace(0, 1, seen.whole("df", 1) + 1)[1:-1]).tolist()
    knots = np.array([low, *inner, high])
    if (np.diff(knots) <= 0).any() or len(knots) > MAX_COLUMNS + 1:
        raise seen.factor.error(
            f"the boundary and the knots would be {', '.join(f'{knot:g}' for knot in knots)}, but they must rise, and "
            f"be at most {MAX_COLUMNS + 1}. Give other knots, or a smaller df."
        )
    return _numbered([seen.spline(knots, column) for column in natural_basis(knots)])


def _smooth(seen: Values) -> list[BasisColumn]:
    """A natural spline, as its trend and then ever rougher shapes of the mean 0 and the sd 1.

    Independent normal priors on those penalise the squared second derivative (Demmler and Reinsch, 1975).
    """
    seen.need_distinct(3)
    distinct = np.unique(seen.values)
    knots = np.quantile(distinct, np.linspace(0, 1, min(seen.whole("k", 3, SMOOTH_KNOTS), len(distinct))))
    basis, x = natural_basis(knots), np.append(seen.quantiles(np.linspace(0, 1, MOST_ROWS)), knots)
    columns = np.array([piecewise(np, seen.spline(knots, column), x, column) for column in basis])
    whiten = np.linalg.inv(np.linalg.cholesky(np.cov(columns)))
    sizes, axes = np.linalg.eigh(whiten @ roughness(basis, knots) @ whiten.T)
    mixes = axes.T @ whiten
    shapes = np.tensordot(mixes * np.sign(mixes @ (columns[:, -1] - columns[:, -2]))[:, None], basis, 1)
    shapes[:, :, 0] -= np.array([[piecewise(np, seen.spline(knots, shape), x, shape).mean()] for shape in shapes])
    shapes[0] /= shapes[0, 0, 1]
    wiggles = zip(shapes[1:], np.sqrt(sizes[1] / sizes[1:]).tolist(), strict=True)
    return [
        BasisColumn(("trend",), seen.spline(knots, shapes[0])),
        *(BasisColumn((str(i),), seen.spline(knots, shape), freedom) for i, (shape, freedom) in enumerate(wiggles, 1)),
    ]


def _polynomial(seen: Values) -> list[BasisColumn]:
    """As R's: orthogonal over the data, each with a sum of squares of 1."""
    seen.need_distinct((degree := seen.whole("degree", 1)) + 1)
    mean, sd = moments(seen.values, seen.counts)
    powers = np.vander((seen.values - mean) / sd, degree + 1, increasing=True) * np.sqrt(seen.counts)[:, None]
    triangle = np.linalg.qr(powers, mode="r")
    rows = (np.linalg.inv(triangle) * np.sign(np.diag(triangle))).T / sd ** np.arange(degree + 1)
    return _numbered([Piecewise("curve", (seen.x,), (), (mean,), (tuple(row),)) for row in rows[1:].tolist()])


def _scaled(seen: Values) -> list[BasisColumn]:
    seen.need_distinct(2)
    (mean, sd), units = moments(seen.values, seen.masses), seen.counts.sum()
    mean, sd = seen.tuned or (mean, sd * float(np.sqrt(units / (units - 1))))
    return [BasisColumn((), apply("/", apply("-", seen.x, Constant(mean)), Constant(sd)))]


def _bands(seen: Values) -> list[BasisColumn]:
    breaks = tuple(seen.settings["breaks"])
    if any(a >= b for a, b in pairwise(breaks)) or len(breaks) >= MAX_COLUMNS:
        raise seen.factor.error(f"the breaks must rise, as in cut(x, [120, 140]), and be fewer than {MAX_COLUMNS}.")
    words = list(map(spelled, breaks))
    names = [f"up to {words[0]}", *(f"{a} to {b}" for a, b in pairwise(words)), f"over {words[-1]}"]
    return [
        BasisColumn((name,), Piecewise("curve", (seen.x,), breaks, (0.0,) * len(names), tuple(zip(row))))
        for name, row in zip(names, np.eye(len(names)).tolist(), strict=True)
    ]


BASES: dict[str, Callable[[Values], list[BasisColumn]]] = {
    "ns": _natural,
    "s": _smooth,
    "poly": _polynomial,
    "scale": _scaled,
    "cut": _bands,
}
