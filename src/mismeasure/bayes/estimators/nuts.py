"""BlackJAX's NUTS, compiled once and run in short stretches on a whitened posterior."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from blackjax.adaptation.step_size import DualAveragingAdaptationState, dual_averaging_adaptation
from blackjax.mcmc import hmc, integrators, nuts

from mismeasure.arrays import Array, Floats
from mismeasure.bayes.estimators.whitening import Whitening
from mismeasure.bayes.likelihood.jitted import Skeleton, log_density, our_settings, separated
from mismeasure.bayes.likelihood.joint import JointDensity

STRETCH = 50
LONGEST_STEP = 0.75


class Chain(NamedTuple):
    """A chain between stretches, in whitened coordinates."""

    state: Any
    tuning: Any

    @staticmethod
    def at(position: Floats, value: float, step: float) -> Chain:
        """A start for warm-up. Its gradient is guessed, which can spoil no more than the first proposals."""
        log_step, zero = np.log(step), np.float64(0)
        tuning = DualAveragingAdaptationState(log_step, zero, np.int64(1), zero, log_step + np.log(2))
        return Chain(hmc.HMCState(position, np.float64(value), -position), tuning)

    @property
    def tuned_step(self) -> float:
        return min(float(np.exp(self.tuning.log_step_size_avg)), LONGEST_STEP)


class Stretch(NamedTuple):
    positions: Floats
    gradients: Floats
    divergent: Floats
    steps: Floats


def turning_step(step: float) -> float:
    """The nearest step at which some doubling of a path ends well within its second half turn of a standard normal.

    NUTS sees a U-turn only there. At the steps in between, a path circles a round posterior many times.
    """
    steps = 2 ** np.ceil(np.log2(np.pi / step + 1)) - 1
    return float(np.clip(step * steps / np.pi, 1.1, 1.8) * np.pi / steps)


def _rotating(log_posterior: Callable[[Array], Array], _: Any) -> Callable[[Any, Array], Any]:
    """An integrator that follows a standard normal exactly, and kicks for the rest (Shahbaba et al., 2014).

    On a nearly normal posterior its step need not shrink with the dimension, as the leapfrog's must.
    """

    def advance_one(state: Any, step: Array) -> Any:
        position, momentum, _, gradient = state
        momentum = momentum + step / 2 * (gradient + position)
        cos, sin = jnp.cos(step), jnp.sin(step)
        position, momentum = cos * position + sin * momentum, cos * momentum - sin * position
        value, gradient = jax.value_and_grad(log_posterior)(position)
        return integrators.IntegratorState(position, momentum + step / 2 * (gradient + position), value, gradient)

    return advance_one


@partial(jax.jit, static_argnums=0)
def _run(
    skeleton: Skeleton,
    arrays: Sequence[Array],
    whitening: Whitening,
    chain: Chain,
    seed: Array,
    count: Array,
    step: Array,
    target: Array,
) -> Any:
    kernel, update, size = nuts.build_kernel(_rotating), dual_averaging_adaptation(target)[1], len(whitening.centre)
    key = jax.random.wrap_key_data(seed, impl="unsafe_rbg")

    def log_posterior(position: Array) -> Array:
        return log_density(skeleton, arrays, whitening.restored(jnp, position[None]))[0]

    def advance(i: Array, carried: tuple[Chain, Array]) -> tuple[Chain, Array]:
        (state, tuning), record = carried
        stride = jnp.minimum(jnp.where(step > 0, step, jnp.exp(tuning.log_step_size)), LONGEST_STEP)
        state, info = kernel(jax.random.fold_in(key, i), state, log_posterior, stride, jnp.ones(size))
        row = jnp.concatenate(
            [
                state.position,
                state.logdensity_grad,
                jnp.array([info.is_divergent, info.num_integration_steps], float),
            ]
        )
        return Chain(state, update(tuning, info.acceptance_rate)), record.at[i].set(row)

    return jax.lax.fori_loop(0, count, advance, (chain, jnp.zeros((STRETCH, 2 * size + 2))))


class Kernel:
    def __init__(self, density: JointDensity) -> None:
        self._skeleton, self._arrays = separated(density)

    def run(
        self, whitening: Whitening, chain: Chain, seed: Array, count: int, *, step: float, target: float
    ) -> tuple[Chain, Stretch]:
        """Up to STRETCH transitions. With a `step` of zero, the step is tuned towards the `target` acceptance."""
        with our_settings():
            numbers = np.int64(count), np.float64(step), np.float64(target)
            chain, record = jax.device_get(_run(self._skeleton, self._arrays, whitening, chain, seed, *numbers))
        size, record = len(whitening.centre), record[:count]
        return chain, Stretch(record[:, :size], record[:, size:-2], record[:, -2], record[:, -1])
