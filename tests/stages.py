"""A fit's first stages, for tests that look inside, and stock BlackJAX NUTS on the density that they give."""

import numpy as np

from mismeasure.bayes.design.studies import read_tables
from mismeasure.bayes.fitting import learn_model
from mismeasure.bayes.keys import FitKeys
from mismeasure.bayes.likelihood.likelihood import bind, first_plan
from mismeasure.bayes.maths.backend import NUMPY
from mismeasure.bayes.spec.parsing import parse_spec
from mismeasure.keys import checked


def model_of(data, **stated):
    keys = checked(stated, FitKeys)
    spec = parse_spec(keys)
    return learn_model(spec, read_tables(data, spec, keys), drop_incomplete=keys.missing == "drop")


def likelihood_of(model, order=25):
    evidence = model.evidence()
    return bind(model.design, evidence, first_plan(evidence, order))


def reference_draws(data, count=8_000, **keys):
    """Each parameter's draws. It shares the density with the product, and none of its sampling."""
    import blackjax
    import jax

    from mismeasure.bayes.likelihood.jitted import JAX

    likelihood = likelihood_of(model_of(data, **keys))
    design = likelihood.design
    with jax.enable_x64(True):
        density = jax.tree.map(lambda x: jax.numpy.asarray(x) if isinstance(x, np.ndarray) else x, likelihood.density)

        def log_density(free):
            return density.log_density(JAX, free[None])[0]

        warm_up = blackjax.window_adaptation(blackjax.nuts, log_density, target_acceptance_rate=0.9)
        (state, tuned), _ = warm_up.run(jax.random.key(0), jax.numpy.zeros(density.size), 800)
        kernel = blackjax.nuts(log_density, **tuned)

        def step(state, key):
            state, _ = kernel.step(key, state)
            return state, state.position

        free = np.asarray(jax.lax.scan(step, state, jax.random.split(jax.random.key(1), count))[1])
    values = design.reported(design.transform.forward(NUMPY, free)[0])
    return {parameter.name: values[:, parameter.slot] for parameter in design.estimated}
