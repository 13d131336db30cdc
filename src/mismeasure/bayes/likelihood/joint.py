"""The joint log density of the parameters and the data, with the latents of each row and of each unit integrated out.

    p(data | theta) = product over units of  sum over classes c of  integral of  product of factors f(c, x) dx

The factors that are normal and linear in the normal latents x multiply to mass * N(x; m, P^-1), in closed form. The
integral is that mass times the mean of the remaining factors under this conditional, which quadrature gives.

Arrays have the axes [batch, unit classes, unit nodes, row classes, row nodes, rows], and broadcast.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from mismeasure.arrays import Array, Floats, Ints
from mismeasure.bayes.design.binding import BoundSum
from mismeasure.bayes.families.base import Family
from mismeasure.bayes.families.normal import HALF_LOG_TAU, Normal
from mismeasure.bayes.likelihood.outcomes import Exposure, Tails
from mismeasure.bayes.maths.affine import Affine
from mismeasure.bayes.maths.backend import Backend
from mismeasure.bayes.maths.elimination import Elimination, accumulate
from mismeasure.bayes.maths.transform import Transform
from mismeasure.bayes.maths.truncation import truncated_score
from mismeasure.notation.terms import Read, Term, apply

Values = dict[Term, Array]
ROW_AXIS, UNIT_AXIS = -2, -4


class Pool(NamedTuple):
    """Adds up observations by their owner. Values come one for each `pattern`, if those are given."""

    size: int
    owners: Ints | None = None
    weights: Floats | None = None
    pattern: Ints | None = None
    matrix: Floats | None = None

    def applied(self, be: Backend, values: Array) -> Array:
        values = be.xp.atleast_1d(values)
        if self.matrix is not None:
            lines = be.xp.broadcast_to(values, (*values.shape[:-1], len(self.matrix))).reshape(-1, len(self.matrix))
            return (lines @ self.matrix).reshape(*values.shape[:-1], self.size)
        if self.owners is not None and self.weights is None and values.shape[-1] > 1:
            return be.add_by(values, self.owners, self.size, self.pattern)
        values = take_rows(be, values, self.pattern)
        values = values if self.weights is None else values * self.weights
        return values if self.owners is None else be.add_by(values, self.owners, self.size)

    def links(self, count: int) -> tuple[Ints, Ints]:
        """Each use of a value: its place, and its owner among `count`."""
        if self.matrix is not None:
            places, pools = self.matrix.nonzero()
            return places, pools
        owners = np.arange(count) if self.owners is None else self.owners
        return np.arange(len(owners)) if self.pattern is None else self.pattern, owners


class Factor(NamedTuple):
    """One node's density at its observations. `gathers` gives their places in each unknown variable's values.

    Where some outcomes are only limits, `partly` gives the density.
    """

    name: str
    family: Family
    outcome: Floats | None
    classes: Floats | None
    partly: Tails | Exposure | None
    arguments: dict[str, BoundSum]
    gathers: dict[str, Ints | None]
    pool: Pool

    def inputs(self, be: Backend, params: Array, values: Mapping[Term, Array]) -> tuple[Values, dict[str, Array]]:
        local = {
            term: take_rows(be, values[term], at)
            for name, at in self.gathers.items()
            for term in forms(name)
            if term in values
        }
        return local, {key: argument.value(be, params, local) for key, argument in self.arguments.items()}

    def log_density(self, be: Backend, local: Values, args: Mapping[str, Array]) -> Array:
        y = local[Read(self.name)] if self.outcome is None else self.outcome
        if self.classes is not None:
            y = (y[..., None] > self.classes).sum(axis=-1)
        if self.partly:
            return self.pool.applied(be, self.partly.log_density(be, self.family, y, args))
        return self.pool.applied(be, self.family.log_density(be, y, args))

    def residual(self, be: Backend, params: Array, values: Mapping[Term, Array]) -> tuple[Affine, Array]:
        """A linear normal factor's residual and its sd."""
        local, args = self.inputs(be, params, values)
        logged = bool((form := self.family.as_gaussian()) and form.logged)
        y = local.get(forms(self.name)[logged]) if self.outcome is None else self.outcome
        if logged and (self.outcome is not None or y is None):
            y = be.xp.log(local[Read(self.name)] if y is None else y)
        return Affine.of(y) + Affine.of(args["eta"]) * -1.0, args["sd"]


class Gaussian(NamedTuple):
    """A normal latent (on the log scale if `logged`).

    It is `known` where not `open`, and lies between `low` and `high`.
    """

    name: str
    logged: bool
    known: Floats | None
    open: Floats | None
    low: Floats | None
    high: Floats | None

    def entries(self, be: Backend, free: Array) -> Values:
        value = free if self.open is None else free * self.open + self.known
        plain, log = forms(self.name)
        if not self.logged:
            return {plain: value}
        return {log: value} if isinstance(value, Affine) else {log: value, plain: be.xp.exp(value)}


class Stage(NamedTuple):
    """The latents of each row, or of each unit, and the factors that read them.

    It sums over `combinations` of the discrete latents, and of the bands of any normal one in which a line has steps.
    `scores` gives the quadrature's standard normal nodes for some `normals`, which come last. If `one_index`,
    the first of `others` reads them through one linear predictor, so one dimension of nodes is enough.
    """

    axis: int
    combinations: int
    classes: dict[str, Floats]
    allowed: Floats | None
    normals: tuple[Gaussian, ...]
    linear: tuple[Factor, ...]
    others: tuple[Factor, ...]
    scores: dict[str, Floats]
    log_weights: Floats
    one_index: bool

    def joint(
        self, be: Backend, params: Array, outer: Values, inner: Callable[[Values], Array] | None = None
    ) -> tuple[Array, Values]:
        """The log weight of each class and node for each owner, and the latents' values there."""
        values = outer | {Read(name): value for name, value in self.classes.items()}
        total: Array = 0.0 if self.allowed is None else self.allowed
        others = self.others
        if self.normals:
            symbols = values | {
                t: v for x in self.normals for t, v in x.entries(be, Affine(0.0, {x.name: 1.0})).items()
            }
            conditional = _Conditional(
                be, self, [(factor, *factor.residual(be, params, symbols)) for factor in self.linear]
            )
            total = total + conditional.log_mass + self.log_weights
            if self.one_index:
                local, args = others[0].inputs(be, params, symbols)
                eta = args["eta"].at(conditional.mean) + conditional.spread(args["eta"]) * next(
                    iter(self.scores.values())
                )
                total, others = total + others[0].log_density(be, local, args | {"eta": eta}), others[1:]
            elif self.scores:
                point, log_chance = conditional.point(self.scores)
                total = total + log_chance
                values |= {term: value for x in self.normals for term, value in x.entries(be, point[x.name]).items()}
        for factor in others:
            total = total + factor.log_density(be, *factor.inputs(be, params, values))
        total = total + inner(values) if inner else total
        return total.reshape((1,) * (params.ndim - total.ndim) + total.shape), values

    def marginal(self, be: Backend, joint: Array) -> Array:
        axes = tuple(axis for axis in (self.axis - 1, self.axis) if joint.shape[axis] > 1)
        return be.log_sum_exp(joint, axes) if axes else joint


class _Conditional:
    """The normal latents given the linear factors.

    With residuals r = a + b . x of sd s, the precision is P = sum(b b' / s**2) and the mean m solves
    P m = -sum(a b / s**2). The log mass is sum(log N(a + b . m; 0, s)) + (d log(2 pi) - log det P) / 2.
    """

    def __init__(self, be: Backend, stage: Stage, residuals: list[tuple[Factor, Affine, Array]]) -> None:
        self._be, self._normals = be, stage.normals
        names = [x.name for x in stage.normals]
        precision = {(x.name, x.name): 1 - x.open for x in stage.normals if x.open is not None}
        linear_term: dict[str, Array] = {}
        for factor, residual, sd in residuals:
            pool, inverse = factor.pool, 1 / (sd * sd)
            for a, slope in residual.slopes.items():
                weighted = slope * inverse
                accumulate(linear_term, a, pool.applied(be, -weighted * residual.constant))
                for b in names[names.index(a) :]:
                    if b in residual.slopes:
                        accumulate(precision, (a, b), pool.applied(be, weighted * residual.slopes[b]))
        self._normal = Elimination(names, precision, linear_term)
        self.mean = self.point({})[0]
        self.log_mass = len(names) * HALF_LOG_TAU - 0.5 * self._normal.log_determinant(be.xp)
        for factor, residual, sd in residuals:
            left = residual.at({name: take_rows(be, self.mean[name], factor.gathers[name]) for name in residual.slopes})
            self.log_mass = self.log_mass + factor.pool.applied(
                be, Normal().log_density(be, left, {"eta": 0.0, "sd": sd})
            )

    def point(self, scores: Mapping[str, Array]) -> tuple[dict[str, Array], Array]:
        """The latents at some standard scores, and the log chance of keeping within their limits (GHK)."""
        point: dict[str, Array] = {}
        log_chance = 0.0
        for x in reversed(self._normals):
            value = self._normal.centre(x.name, point)
            if x.name in scores:
                score, root = scores[x.name], self._be.xp.sqrt(self._normal.pivots[x.name])
                if x.low is not None:
                    score, log_mass = truncated_score(self._be, score, (x.low - value) * root, (x.high - value) * root)
                    log_chance = log_chance + log_mass
                value = value + score / root
            point[x.name] = value
        return point, log_chance

    def spread(self, value: Affine) -> Array:
        return self._be.xp.sqrt(self._normal.variance(value.slopes) + 1e-30)


class Sampled(NamedTuple):
    """A latent whose unknown cells are `origin + step * g(free)`.

    `bounded` counts the limits. With none g is the identity, with one exp, and with two the logistic function.
    """

    name: str
    places: Ints
    origin: Floats
    step: Floats
    bounded: Floats | None
    logged: bool

    def forward(self, be: Backend, free: Array) -> tuple[Array, Array]:
        """Its values, and the log Jacobian."""
        raw = free[..., self.places]
        moved, jacobian = raw, 0.0
        if self.bounded is not None:
            log = be.xp.where(self.bounded > 1, be.log_sigmoid(raw), raw * (self.bounded > 0))
            moved = be.xp.where(self.bounded > 0, be.xp.exp(log), raw)
            jacobian = log + (self.bounded > 1) * be.log_sigmoid(-raw)
        value = self.origin + self.step * moved
        if self.logged:
            value, jacobian = be.xp.exp(value), jacobian + value
        return value, (jacobian + 0 * raw).sum(axis=-1)


class JointDensity(NamedTuple):
    """`into_units` is given where the rows' latents depend on the unit's.

    Each of `weights` goes with one array of `terms`. A `validation` study has no part among those: like the
    prior, it tells the main study about the parameters.
    """

    transform: Transform
    size: int
    sampled: tuple[Sampled, ...]
    direct: tuple[Factor, ...]
    rows: Stage | None
    units: Stage | None
    into_units: Pool | None
    weights: tuple[Floats, ...]
    validation: JointDensity | None = None

    @property
    def stages(self) -> list[Stage]:
        """Those that it has, the rows' first."""
        return [stage for stage in (self.rows, self.units) if stage]

    def unpack(self, be: Backend, free: Array) -> tuple[Array, Values, Array]:
        """For a batch of free vectors: the parameters, the sampled latents, and the log density apart from the
        likelihood.
        """
        params, prior, other = self.transform.forward(be, free)
        values: Values = {}
        for latent in self.sampled:
            value, jacobian = latent.forward(be, free)
            values[Read(latent.name)], other = spaced(value), other + jacobian
        return spaced(params), values, prior + other + self.external(be, params)

    def external(self, be: Backend, params: Array) -> Array:
        """The log likelihood of any validation study, for parameters as [batch, slot]."""
        return self.validation.log_likelihood(be, spaced(params), {}) if self.validation else 0.0

    def unit_joint(self, be: Backend, params: Array, values: Values) -> tuple[Array, Values]:
        rows, pool = self.rows, self.into_units
        assert self.units is not None
        if rows is None or pool is None:
            return self.units.joint(be, params, values)
        return self.units.joint(
            be,
            params,
            values,
            lambda outer: pool.applied(be, rows.marginal(be, rows.joint(be, params, outer)[0])),
        )

    def terms(self, be: Backend, params: Array, values: Values) -> list[Array]:
        """The log likelihoods of independent parts of the data, each as [batch, parts]."""
        terms = [factor.log_density(be, *factor.inputs(be, params, values)) for factor in self.direct]
        if self.rows and not self.into_units:
            terms.append(self.rows.marginal(be, self.rows.joint(be, params, values)[0]))
        if self.units:
            terms.append(self.units.marginal(be, self.unit_joint(be, params, values)[0]))
        shapes = [(*params.shape[:-1], len(weights)) for weights in self.weights]
        return [
            be.xp.broadcast_to(term, shape).reshape(shape[0], -1) for term, shape in zip(terms, shapes, strict=True)
        ]

    def log_likelihood(self, be: Backend, params: Array, values: Values) -> Array:
        terms = zip(self.terms(be, params, values), self.weights, strict=True)
        return sum((term * weights).sum(axis=-1) for term, weights in terms)

    def log_density(self, be: Backend, free: Array) -> Array:
        params, values, total = self.unpack(be, free)
        return total + self.log_likelihood(be, params, values)


def forms(name: str) -> tuple[Term, Term]:
    """A latent and its log."""
    return Read(name), apply("log", Read(name))


def take_rows(be: Backend, value: Array, places: Ints | None) -> Array:
    if places is None:
        return value
    if isinstance(value, Affine):
        return value.mapped(lambda part: take_rows(be, part, places))
    return value if getattr(value, "shape", ())[-1:] in ((), (1,)) else be.take(value, places)


def spaced(batch: Array) -> Array:
    """Vectors with room for the axes of classes and nodes."""
    return batch[:, None, None, None, None, :]
