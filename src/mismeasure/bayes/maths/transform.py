"""From a free vector, on which the samplers move, to every parameter's value and the log prior.

Arrays may have leading axes for several vectors at once. What JAX traces is held in named tuples.
"""

from typing import NamedTuple

import numpy as np

from mismeasure.arrays import Array, Floats, Ints
from mismeasure.bayes.maths.backend import NUMPY, Backend
from mismeasure.bayes.maths.priors import LAWS

PENALTY = 1e4
"""Times the square of a constraint's violation. It is a wall that gradients can still climb away from."""


class Mixing(NamedTuple):
    """Adds `weights @ values` to some values. `targets` gives each value's row of weights, or the last, of zeros."""

    weights: Floats
    targets: Ints

    def applied(self, values: Array) -> Array:
        return values + (values @ self.weights.T)[..., self.targets] if len(self.weights) > 1 else values


class PriorGroup(NamedTuple):
    law: str
    slots: Ints
    arguments: Floats


class Scalars(NamedTuple):
    """In order: `reals` unbounded values, `halves` with a lower limit, those in an interval, and fixed ones.

    The last intervals are sensitivities, held above 1 less their `partners`. `order` sorts the values into slots.
    """

    reals: int
    halves: int
    origin: Floats
    step: Floats
    low: Floats
    high: Floats
    partners: Ints
    fixed: Floats
    order: Ints
    uncentring: Mixing
    recentring: Mixing
    priors: tuple[PriorGroup, ...]

    def forward(self, be: Backend, free: Array) -> tuple[Array, Array, Array, Array]:
        """The values, 1 less each of them, the log prior and the log Jacobian."""
        xp, first, size = be.xp, self.reals + self.halves, len(self.origin)
        raw = self.origin + self.step * free[..., :size]
        values = [raw[..., : self.reals], self.low[self.reals : first] + xp.exp(raw[..., self.reals : first])]
        rests = [1 - part for part in values]
        jacobian = raw[..., self.reals : first].sum(axis=-1)
        middle = size - len(self.partners)
        for start, stop in ((first, middle), (middle, size)):
            if start < stop:
                low, high = self.low[start:stop], self.high[start:stop]
                if start == middle:
                    low = xp.maximum(low, rests[2][..., self.partners])
                up, down = be.log_sigmoid(raw[..., start:stop]), be.log_sigmoid(-raw[..., start:stop])
                values.append(low + (high - low) * xp.exp(up))
                rests.append((1 - high) + (high - low) * xp.exp(down))
                jacobian = jacobian + (xp.log(high - low) + up + down).sum(axis=-1)
        fixed = xp.broadcast_to(self.fixed, (*free.shape[:-1], len(self.fixed)))
        value = self.uncentring.applied(be.take(xp.concatenate([*values, fixed], axis=-1), self.order))
        rest = xp.concatenate([*rests, 1 - fixed], axis=-1)[..., self.order]
        judged = self.recentring.applied(value)
        terms = (
            LAWS[g.law].log_kernel(be, judged[..., g.slots], rest[..., g.slots], *g.arguments) for g in self.priors
        )
        return value, rest, sum((term.sum(axis=-1) for term in terms), 0 * jacobian), jacobian

    def invert(self, value: Floats) -> Floats:
        """The free values that `forward` takes to these, as [batch, scalar]."""
        mixing = self.uncentring.applied(np.eye(len(self.order)))
        plain = np.linalg.solve(mixing.T, value.T).T[:, np.argsort(self.order)][:, : len(self.origin)]
        first, low = self.reals + self.halves, np.tile(self.low, (len(plain), 1))
        partnered = slice(len(self.origin) - len(self.partners), None)
        low[:, partnered] = np.maximum(low[:, partnered], 1 - plain[:, first + self.partners])
        raw = plain.copy()
        raw[:, self.reals :] = np.log(plain[:, self.reals :] - low[:, self.reals :])
        raw[:, first:] -= np.log(self.high[first:] - plain[:, first:])
        return np.asarray((raw - self.origin) / self.step)


class Logits(NamedTuple):
    """The log odds of some rates, exact at 0 and 1."""

    slots: Ints

    @property
    def size(self) -> int:
        return len(self.slots)

    def complete(self, own: Floats, value: Floats) -> Array:
        return self.forward(NUMPY, None, value, 1 - value)[0]

    def forward(self, be: Backend, free: Array, value: Array, rest: Array) -> tuple[Array, Array, Array]:
        return be.log(value[..., self.slots]) - be.log(rest[..., self.slots]), 0.0, 0.0


class Mixture(NamedTuple):
    """The log shares of a mixture's components, then their means, of which the overall mean is zero.

    `slots` has the chance of each step up from one component to the next, then the gap between their means.
    """

    slots: Ints

    @property
    def size(self) -> int:
        return len(self.slots) + 2

    def complete(self, own: Floats, value: Floats) -> Array:
        return self.forward(NUMPY, None, value, 1 - value)[0]

    def forward(self, be: Backend, free: Array, value: Array, rest: Array) -> tuple[Array, Array, Array]:
        xp, steps = be.xp, len(self.slots) // 2
        up, gaps = self.slots[:steps], value[..., self.slots[steps:]]
        zero = 0 * gaps[..., :1]
        reached = xp.cumsum(be.log(value[..., up]), axis=-1)
        logs = xp.concatenate([zero, reached], axis=-1) + xp.concatenate([be.log(rest[..., up]), zero], axis=-1)
        means = xp.concatenate([zero, xp.cumsum(gaps, axis=-1)], axis=-1)
        return xp.concatenate([logs, means - (xp.exp(reached) * gaps).sum(axis=-1, keepdims=True)], axis=-1), 0.0, 0.0


class Simplexes(NamedTuple):
    """Rows of probabilities under Dirichlet priors: first the probabilities, then their logs."""

    first: int
    concentration: Floats
    basis: Floats

    @property
    def size(self) -> int:
        return 2 * self.concentration.size

    def complete(self, own: Floats, value: Floats) -> Array:
        return np.append(own[: self.concentration.size], NUMPY.log(own[: self.concentration.size]))

    def forward(self, be: Backend, free: Array, value: Array, rest: Array) -> tuple[Array, Array, Array]:
        rows, classes = self.concentration.shape
        raw = free[..., self.first : self.first + rows * (classes - 1)].reshape(*free.shape[:-1], rows, classes - 1)
        logits = raw @ self.basis + 1.5 * be.xp.log(self.concentration)
        logs = (logits - be.log_sum_exp(logits, -1)).reshape(*free.shape[:-1], -1)
        return (
            be.xp.concatenate([be.xp.exp(logs), logs], axis=-1),
            logs @ (self.concentration.ravel() - 1),
            logs.sum(axis=-1),
        )


class Correlations(NamedTuple):
    """A correlation matrix, its Cholesky factor, and each variable's regression on the earlier ones, each by rows.

    `entries[i][j]`, for j below i, is a fixed value or a law and its arguments.
    """

    first: int
    entries: tuple[tuple[float | tuple[str, tuple[float, ...]], ...], ...]

    @property
    def size(self) -> int:
        return 3 * len(self.entries) ** 2

    def complete(self, own: Floats, value: Floats) -> Array:
        """It raises LinAlgError if the correlations cannot all hold."""
        identity = np.eye(len(self.entries))
        lower = np.tril(own[: identity.size].reshape(identity.shape), -1)
        factor = np.linalg.cholesky(lower + lower.T + identity)
        return np.ravel([lower, factor, identity - np.diag(factor)[:, None] * np.linalg.inv(factor)])

    def forward(self, be: Backend, free: Array, value: Array, rest: Array) -> tuple[Array, Array, Array]:
        xp, size, position = be.xp, len(self.entries), self.first
        zero = 0 * value[..., 0]
        matrix, factor, inverse = ([[zero] * size for _ in range(size)] for _ in range(3))
        prior = jacobian = zero
        for i, row in enumerate(self.entries):
            left = zero + 1
            for j, entry in enumerate(row):
                shared = sum((factor[i][k] * factor[j][k] for k in range(j)), zero)
                if isinstance(entry, tuple):
                    low, high = LAWS[entry[0]].support(*entry[1])
                    reach = factor[j][j] * xp.sqrt(left)
                    low, high = xp.maximum(low, shared - reach), xp.minimum(high, shared + reach)
                    up, down = (
                        be.log_sigmoid(2 * free[..., position]),
                        be.log_sigmoid(-2 * free[..., position]),
                    )
                    matrix[i][j], position = low + (high - low) * xp.exp(up), position + 1
                    jacobian = jacobian + xp.log(high - low) + up + down
                    prior = prior + LAWS[entry[0]].log_kernel(be, matrix[i][j], 1 - matrix[i][j], *entry[1])
                else:
                    matrix[i][j] = zero + entry
                factor[i][j] = (matrix[i][j] - shared) / factor[j][j]
                left = left - factor[i][j] ** 2
            factor[i][i] = xp.sqrt(left)
            jacobian = jacobian + 0 * factor[i][i]
            for j in range(i):
                inverse[i][j] = sum(factor[i][k] / factor[k][k] * ((k == j) - inverse[k][j]) for k in range(j, i))
        return (
            xp.stack([cell for part in (matrix, factor, inverse) for row in part for cell in row], axis=-1),
            prior,
            jacobian,
        )


class Effects(NamedTuple):
    """Group effects, term by term.

    `centring` runs from 0 (free values are standard scores) to 1 (they are the effects). Two of `terms` are equal
    where they multiply the same thing in the same predictor.
    """

    first: int
    terms: tuple[str, ...]
    sds: Ints
    units: Floats
    centring: Floats
    factor: Ints | None

    def stretch(self, be: Backend, value: Array) -> Array:
        """The log of each sd in its own units, with an axis for the groups."""
        return be.xp.log(be.xp.maximum(value[..., self.sds] / self.units, 1e-150))[..., None]

    def forward(self, be: Backend, local: Array, value: Array) -> tuple[Array, Array]:
        raw = local[..., self.first : self.first + self.centring.size].reshape(*local.shape[:-1], *self.centring.shape)
        log_scale = self.centring * self.stretch(be, value)
        scores = raw * be.xp.exp(-log_scale)
        mixed = scores if self.factor is None else value[..., self.factor] @ scores
        effects = (value[..., self.sds][..., None] * mixed).reshape(*local.shape[:-1], -1)
        return effects, (-0.5 * scores**2 - log_scale).sum(axis=(-1, -2))


class SignConstraint(NamedTuple):
    """Keeps each weighted sum of values above zero, so that classes keep their labels."""

    slots: Ints
    weights: Floats

    def margins(self, values: Array) -> Array:
        return (values[..., self.slots] * self.weights).sum(axis=-1)


class Transform(NamedTuple):
    """The free vector holds `shared` structural values, then `local` group effects.

    The values are the scalars, then each block's and each effect's; `order` sorts them into slots.
    """

    shared: int
    local: int
    scalars: Scalars
    blocks: tuple[Logits | Mixture | Simplexes | Correlations, ...]
    effects: tuple[Effects, ...]
    constraints: tuple[SignConstraint, ...]
    order: Ints

    def forward(self, be: Backend, free: Array) -> tuple[Array, Array, Array]:
        """The values by slot, the log prior of the structural ones, and the rest of the free vector's log density."""
        scalars, rest, prior, other = self.scalars.forward(be, free)
        parts = [scalars]
        for block in self.blocks:
            values, log_prior, jacobian = block.forward(be, free[..., len(self.scalars.origin) :], scalars, rest)
            parts.append(values)
            prior, other = prior + log_prior, other + jacobian
        structural = be.xp.concatenate(parts, axis=-1)
        for effects in self.effects:
            values, log_density = effects.forward(be, free[..., self.shared :], structural)
            parts.append(values)
            other = other + log_density
        value = be.take(be.xp.concatenate(parts, axis=-1), self.order) if len(parts) > 1 else scalars
        for constraint in self.constraints:
            other = other - PENALTY * (be.xp.minimum(constraint.margins(value), 0.0) ** 2).sum(axis=-1)
        return value, prior, other

    def complete(self, values: Floats, scores: Floats | None = None) -> Floats:
        """One vector of values with the slots that follow from the parameters filled in.

        The group effects follow from their standard `scores`, if those are given.
        """
        ordered = values[np.argsort(self.order)]
        start = len(self.scalars.order)
        for block in self.blocks:
            own = ordered[start : (start := start + block.size)]
            own[:] = block.complete(own, ordered)
        for effects in self.effects if scores is not None else ():
            own = ordered[start : (start := start + effects.centring.size)]
            own[:] = effects.forward(NUMPY, scores, ordered)[0]
        return ordered[self.order]

    def free_scalars(self, values: Floats) -> Floats:
        """The free values of the scalars, for values as [batch, slot]."""
        return self.scalars.invert(values[:, np.argsort(self.order)[: len(self.scalars.order)]])
