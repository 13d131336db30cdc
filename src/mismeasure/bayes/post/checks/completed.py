"""The data, with the latents filled in at weighted points, and each node's residuals there.

By Fisher's identity, the score of a term that the model leaves out is the mean, given the data, of the score that it
would have if the latents were known. That is a residual of one node times a function of other variables.
"""

import math
from collections.abc import Callable
from enum import Enum, auto
from functools import cache, lru_cache, partial

import numpy as np

from mismeasure.arrays import Array, Floats
from mismeasure.bayes.design.units import grouping
from mismeasure.bayes.families.base import Classes, Continuous
from mismeasure.bayes.families.normal import HALF_LOG_TAU
from mismeasure.bayes.likelihood.joint import Stage, spaced
from mismeasure.bayes.likelihood.likelihood import Likelihood
from mismeasure.bayes.likelihood.outcomes import Limits, partly_seen
from mismeasure.bayes.maths import special
from mismeasure.bayes.maths.backend import NUMPY
from mismeasure.bayes.maths.quadrature import product_rule
from mismeasure.bayes.maths.truncation import truncated_score
from mismeasure.bayes.post.predict import BoundNode
from mismeasure.bayes.post.support import Rule, support_of_rows, with_rule
from mismeasure.operators import evaluate

MOST_GRID_POINTS, RANDOM_POINTS = 300, 64
POLYNOMIAL_ORDER, BOUNDED_ORDER = 3, 17
"""Three nodes are exact for the powers of a normal latent up to the fifth."""
STEP = 1e-4


class Residual(Enum):
    """Each has the mean zero, given all that is not downstream of its node."""

    LOCATION = auto()
    """d log f / d eta, or for unordered classes whether the outcome is one class, less the chance of that."""
    SPREAD = auto()
    """d log f / d log(sd), or the same for a shape."""
    SKEWNESS = auto()
    KURTOSIS = auto()
    """The third and fourth Hermite polynomials of the outcome's normal score."""
    DISPERSION = auto()
    """f'' / f along eta: the score of a random effect's variance."""
    EARLY = auto()
    """A survival time's location residual up to one quartile of the event times, or summed over all three."""
    ZEROS = auto()
    AGREEMENT = auto()
    """Whether a reading names the true class, less the chance of that."""


HERMITE: dict[Residual, Callable[[Array], Array]] = {
    Residual.LOCATION: lambda z: z,
    Residual.SPREAD: lambda z: z * z - 1,
    Residual.SKEWNESS: lambda z: z * (z * z - 3),
    Residual.KURTOSIS: lambda z: (z * z - 3) ** 2 - 6,
}
"""For a normal node, every residual is such a polynomial of its standard score."""
SHAPES = (Residual.SKEWNESS, Residual.KURTOSIS)


def _orders(stage: Stage, order: int) -> dict[str, int]:
    return {
        x.name: max(order, BOUNDED_ORDER)
        if x.low is not None
        else order
        if x.name in stage.scores
        else POLYNOMIAL_ORDER
        for x in stage.normals
    }


def _fits_a_grid(orders: dict[str, int]) -> bool:
    return len(orders) <= 1 or math.prod(orders.values()) <= MOST_GRID_POINTS


def point_count(likelihood: Likelihood, order: int) -> int:
    """The points of each row."""
    stages = likelihood.density.stages
    orders = [_orders(stage, order) for stage in stages]
    grids = [math.prod(each.values()) if _fits_a_grid(each) else RANDOM_POINTS for each in orders]
    return math.prod([*grids, *(stage.combinations for stage in stages)])


def _rule(stage: Stage, likelihood: Likelihood, order: int) -> Rule:
    orders = _orders(stage, order)
    if not _fits_a_grid(orders):
        owners = len(likelihood.unit_weights) if stage is likelihood.density.units else len(likelihood.table)
        half = np.random.default_rng(0).standard_normal((len(orders), 1, RANDOM_POINTS // 2, owners))
        return dict(zip(orders, np.concatenate([half, -half], axis=2), strict=True)), np.zeros((1, 1, 1))
    scores, log_weights = product_rule(orders)
    return {name: each[None, :, None] for name, each in scores.items()}, log_weights[None, :, None]


class Completed:
    """For an explicit likelihood, at one vector of values. Arrays have the axes of its density."""

    def __init__(self, likelihood: Likelihood, theta: Floats, order: int) -> None:
        self._likelihood, self._theta = likelihood, spaced(theta[None])
        self._definitions = likelihood.design.definitions
        density = with_rule(likelihood.density, partial(_rule, likelihood=likelihood, order=order))
        self._hidden, of_units, of_rows = support_of_rows(likelihood, density, self._theta, {})
        self._of_units, self._of_rows = np.exp(of_units), np.exp(of_rows)
        self._weights = self._of_units * self._of_rows * np.ones(len(likelihood.table))
        first, self._owner = grouping(likelihood.table, likelihood.unit)
        self._units, self.residual = len(first), cache(self._find_residual)
        # The tests come node by node. Keeping only the last arrays lets their memory be used again.
        self._law, self._normal_score = lru_cache(1)(self._find_law), lru_cache(1)(self._find_normal_score)
        self._weighted = lru_cache(1)(self._weigh)

    def value(self, name: str) -> Array:
        if name in self._definitions:
            return evaluate(np, self._definitions[name], lambda read: self.value(read.name))
        return self._hidden[name] if name in self._hidden else self._likelihood.table.values[name]

    def mean(self, values: Array) -> float:
        """Over the rows and their points."""
        return float(np.average(_total(self._weights, np.nan_to_num(values)), weights=self._likelihood.table.weights))

    def unit_mean(self, values: Floats, unit: str) -> Floats:
        """For each row, the mean of a column over its unit."""
        owner, counts = grouping(self._likelihood.table, unit)[1], self._likelihood.table.weights
        return np.asarray((np.bincount(owner, values * counts) / np.bincount(owner, counts))[owner])

    def score(self, name: str, kind: Residual, level: int, feature: Array) -> Floats:
        """For each independent unit, the sum over its rows of the mean of a residual times a feature."""
        by_row = _total(self._weighted(name, kind, level), feature)
        return np.bincount(self._owner, by_row, self._units).astype(float) if self._likelihood.unit else by_row

    def pair_score(self, name: str, kind: Residual) -> Floats:
        """For each unit, the sum of the products of two rows' residuals, which are independent given it."""
        own = self.residual(name, kind, 0) * self._of_rows * np.ones((1, 1, 1, 1, 1, len(self._owner)))
        own, counts = own.sum(axis=(3, 4), keepdims=True), self._likelihood.table.weights
        sums, squares = (NUMPY.add_by(own**power * counts, self._owner, self._units) for power in (1, 2))
        first = grouping(self._likelihood.table, self._likelihood.unit)[0]
        return _total(
            np.broadcast_to(self._of_units, (*self._of_units.shape[:-1], len(counts)))[..., first], sums**2 - squares
        )

    def _weigh(self, name: str, kind: Residual, level: int) -> Array:
        likelihood, unit = self._likelihood, self._likelihood.design.nodes[name].unit
        counts: Array = likelihood.table.weights if likelihood.unit else 1.0
        if unit:
            counts = np.bincount(grouping(likelihood.table, unit)[0], minlength=len(likelihood.table))
        residual = self._find_residual(name, kind, level)
        return self._weights * (residual * counts if np.ndim(counts) else residual)

    def _find_law(self, name: str) -> tuple[Array, dict[str, Array]]:
        """A node's outcome, and its family's arguments."""
        likelihood, node = self._likelihood, self._likelihood.design.nodes[name]
        bound = BoundNode(node, likelihood.table, np.arange(len(likelihood.table)), self._hidden, conditional=True)
        outcome = self._hidden[name] if name in self._hidden else likelihood.evidence.outcome(name)
        return bound.outcome(outcome), bound.arguments(self._theta, self._hidden)

    def _find_normal_score(self, name: str) -> Array:
        return self._score_of(name, self._law(name)[0])

    def _score_of(self, name: str, y: Array) -> Array:
        family, args = self._likelihood.design.nodes[name].family, self._law(name)[1]
        assert isinstance(family, Continuous)
        if form := family.as_gaussian():
            return ((np.log(y) if form.logged else y) - args["eta"]) / args["sd"]
        return special.ndtri(np.exp(family.log_cdf(NUMPY, y, args)).clip(1e-15, 1 - 1e-15))

    def _shape(self, name: str, kind: Residual, limits: Limits | None) -> Array:
        """The mean of H[k] between a and b is (H[k - 1](a) phi(a) - H[k - 1](b) phi(b)) / (Phi(b) - Phi(a))."""
        values = HERMITE[kind](self._normal_score(name))
        if limits is None:
            return values
        lower = HERMITE[Residual.SPREAD if kind is Residual.SKEWNESS else Residual.SKEWNESS]
        a, b = (
            np.where(np.isfinite(end), self._score_of(name, end), open_)
            for end, open_ in ((limits.low, -40.0), (limits.high, 40.0))
        )
        log_mass = truncated_score(NUMPY, 0.0, a, b)[1] + HALF_LOG_TAU
        means = lower(a) * np.exp(-a * a / 2 - log_mass) - lower(b) * np.exp(-b * b / 2 - log_mass)
        return np.where(limits.censored, means, values)

    def _early(self, name: str, limits: Limits, level: int) -> Array:
        node, y = self._likelihood.design.nodes[name], self._law(name)[0]
        assert node.watch is not None
        total: Array = 0.0
        for time in node.watch.quartiles if level < 0 else [node.watch.quartiles[level]]:
            until = Limits(np.where(y > time, time, limits.low), limits.high, np.minimum(limits.entry, time))
            total = total + _slope(self._log_density(name, np.minimum(y, time), until), self._law(name)[1])[0]
        return total

    def _log_density(self, name: str, y: Array, limits: Limits | None) -> Callable[..., Array]:
        """As a function of any arguments that are changed."""
        family, args = self._likelihood.design.nodes[name].family, self._law(name)[1]
        if partly := partly_seen(family, y, limits, args.get("stratum")):
            return lambda **changed: partly.log_density(NUMPY, family, y, args | changed)
        return lambda **changed: family.log_density(NUMPY, y, args | changed)

    def _find_residual(self, name: str, kind: Residual, level: int) -> Array:
        """It is zero where the node has no factor. `level` is the class, for unordered ones."""
        values = self._raw_residual(name, kind, level)
        has_factor = self._likelihood.evidence.has_factor(self._likelihood.design.nodes[name])
        return (
            values
            if has_factor.all() and np.isfinite(np.sum(values))
            else np.where(has_factor & np.isfinite(values), values, 0.0)
        )

    def _raw_residual(self, name: str, kind: Residual, level: Array) -> Array:
        node, (y, args) = self._likelihood.design.nodes[name], self._law(name)
        family, limits = node.family, None if name in self._hidden else self._likelihood.evidence.censoring.get(name)
        if (kind in HERMITE and family.as_gaussian() and not limits) or kind in SHAPES:
            return self._shape(name, kind, limits)
        if kind is Residual.EARLY and limits:
            return self._early(name, limits, level)
        if kind is Residual.AGREEMENT or "eta" not in args:
            assert isinstance(family, Classes)
            if kind is Residual.AGREEMENT:
                truth = str(node.line.truth)
                level = np.searchsorted(self._likelihood.table.scales[truth].values[:-1], self.value(truth))
            return (y == level) - np.exp(family.log_density(NUMPY, 1.0 * level, args))
        if kind is Residual.ZEROS:
            return (y == 0) - np.exp(family.log_density(NUMPY, 0.0, args))
        log_density = self._log_density(name, y, limits)
        if kind is Residual.SPREAD:
            key = next(iter(family.parameters))
            up, down = (log_density(**{key: args[key] * math.exp(step)}) for step in (STEP, -STEP))
            return (up - down) / (2 * STEP)
        slope, both = _slope(log_density, args)
        return slope if kind is Residual.LOCATION else slope**2 + (both - 2 * log_density()) / STEP**2


def _slope(log_density: Callable[..., Array], args: dict[str, Array]) -> tuple[Array, Array]:
    """Along eta, and the sum of the two values that gave it.

    It is in units of the sd, so that rows with very different standard errors weigh alike.
    """
    step = STEP * args.get("sd", 1.0)
    up, down = log_density(eta=args["eta"] + step), log_density(eta=args["eta"] - step)
    return (up - down) / (2 * STEP), up + down


def _total(weights: Array, values: Array) -> Floats:
    """The sum over the points."""
    return np.asarray(
        np.einsum("abcdef,abcdef->f", weights, np.reshape(values, (1,) * (6 - np.ndim(values)) + np.shape(values)))
    )
