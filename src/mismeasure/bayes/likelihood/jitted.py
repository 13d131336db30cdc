"""The likelihood in JAX, in float64, whatever the caller's own settings.

Its arrays are arguments and everything else is static, so the same model is compiled once in a process.
"""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import jax.scipy.special
import numpy as np

from mismeasure.arrays import Array, Floats
from mismeasure.bayes.likelihood.joint import JointDensity
from mismeasure.bayes.maths.backend import Backend

Skeleton = tuple[Any, tuple[Hashable, ...]]


@contextmanager
def our_settings() -> Iterator[None]:
    """Samplers try points where the density is undefined, and their code relies on NumPy's rules of promotion."""
    with (
        jax.enable_x64(True),
        jax.numpy_dtype_promotion("standard"),
        jax.numpy_rank_promotion("allow"),
        jax.debug_nans(False),
        jax.debug_infs(False),
        jax.disable_jit(False),
        jax.check_tracer_leaks(False),
        jax.transfer_guard("allow"),
        jax.default_prng_impl("threefry2x32"),
        jax.threefry_partitionable(True),
    ):
        yield


def _unfused(x: Array) -> Array:
    """The same array, behind a branch. XLA would otherwise compute an element anew each time that it is gathered."""
    return jax.lax.cond(jnp.isnan(x.ravel()[0]), lambda: x * jnp.nan, lambda: x)


_stored = jax.custom_vjp(_unfused)
_stored.defvjp(lambda x: (_unfused(x), None), lambda _, gradient: (_unfused(gradient),))


def _add_by(values: Array, owners: Array, size: int, picks: Array = None) -> Array:
    lines = jnp.moveaxis(values, -1, 0)
    lines = jnp.broadcast_to(lines if picks is None else _stored(lines)[picks], (len(owners), *lines.shape[1:]))
    return jnp.moveaxis(_stored(jax.ops.segment_sum(lines, owners, size, mode="promise_in_bounds")), 0, -1)


@jax.custom_jvp
def _log_sigmoid(x: Array) -> Array:
    return jnp.minimum(x, 0.0) - jnp.log1p(jnp.exp(-jnp.abs(x)))


_log_sigmoid.defjvps(lambda tangent, _, x: tangent / (1 + jnp.exp(x)))
JAX = Backend(
    jnp, jax.scipy.special, _add_by, _log_sigmoid, jax.lax.stop_gradient, lambda count: jax.lax.lgamma(count + 1.0)
)


def separated(density: JointDensity) -> tuple[Skeleton, list[Array]]:
    leaves, structure = jax.tree.flatten(density)
    with our_settings():
        arrays = jax.device_put([leaf for leaf in leaves if isinstance(leaf, np.ndarray)])
    return (structure, tuple(None if isinstance(leaf, np.ndarray) else leaf for leaf in leaves)), arrays


def log_density(skeleton: Skeleton, arrays: Sequence[Array], batch: Array) -> Array:
    remaining = iter(arrays)
    density = jax.tree.unflatten(skeleton[0], [next(remaining) if leaf is None else leaf for leaf in skeleton[1]])
    return density.log_density(JAX, batch)


_values = jax.jit(log_density, static_argnums=0)


@partial(jax.jit, static_argnums=0)
def _value_and_gradient(skeleton: Skeleton, arrays: Sequence[Array], batch: Array) -> Array:
    value, gradient = jax.value_and_grad(lambda one: log_density(skeleton, arrays, one)[0])(batch)
    return jnp.concatenate([value[None, None], gradient], axis=1)


class Jitted:
    def __init__(self, density: JointDensity) -> None:
        self._skeleton, self._arrays = separated(density)

    def values(self, batch: Floats) -> Floats:
        with our_settings():
            return np.asarray(_values(self._skeleton, self._arrays, batch))

    def value_and_gradient(self, batch: Floats) -> Floats:
        """For a batch of one: the value, then the gradient."""
        with our_settings():
            return np.asarray(_value_and_gradient(self._skeleton, self._arrays, batch))
