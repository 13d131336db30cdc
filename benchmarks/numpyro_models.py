"""The fit workloads as NumPyro's documentation advises: a latent for each row, and 4 chains of 1,000 + 1,000 draws.

The parameter named `target` is the one compared. Names that start with an underscore are not structural.
"""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from numpyro import distributions as dist
from numpyro import sample
from numpyro.diagnostics import effective_sample_size
from numpyro.infer import MCMC, NUTS, init_to_mean, init_to_uniform

numpyro.set_host_device_count(4)
INTERCEPT, SLOPE = (0.0, 1.5), (0.0, 1.0)


def normal(name, prior, shape=()):
    return sample(name, dist.Normal(*prior).expand(shape))


def sd(name, shape=()):
    return sample(name, dist.Exponential(1.0).expand(shape))


def divorce(data):
    mean = normal("m0", INTERCEPT) + normal("m1", SLOPE) * data["age"]
    marriage = sample("_marriage", dist.Normal(mean, sd("ms")))
    mean = normal("d0", INTERCEPT) + normal("target", SLOPE) * data["age"] + normal("d2", SLOPE) * marriage
    truth = sample("_divorce", dist.Normal(mean, sd("ds")))
    sample("a", dist.Normal(marriage, data["marriage_se"]), obs=data["marriage_obs"])
    sample("b", dist.Normal(truth, data["divorce_se"]), obs=data["divorce_obs"])


def regression(data):
    eta = normal("y0", INTERCEPT) + normal("yz", SLOPE) * data["z"]
    for i in range(sum(name.startswith("w") for name in data)):
        x = sample(
            f"_x{i}",
            dist.Normal(normal(f"a{i}", INTERCEPT) + normal(f"b{i}", SLOPE) * data["z"], sd(f"s{i}")),
        )
        sample(f"w{i}", dist.Normal(x, data[f"se{i}"]), obs=data[f"w{i}"])
        eta += normal(f"y{i + 1}" if i else "target", SLOPE) * x
    binary = set(data["y"]) == {0, 1}
    sample("y", dist.Bernoulli(logits=eta) if binary else dist.Normal(eta, sd("ys")), obs=data["y"])


def paternity(data):
    eta = normal("target", INTERCEPT)
    for name in ("mother", "dyad"):
        group = data[name].astype(int)
        eta += sd(name) * normal(f"_{name}", SLOPE, (group.max() + 1,))[group]
    sample("test", dist.Bernoulli(0.05 + 0.95 * jax.nn.sigmoid(eta)), obs=data["test"])


def slopes(data):
    group = data["g"].astype(int)
    factor = sd("spreads", (2,))[:, None] * sample("_factor", dist.LKJCholesky(2))
    effects = factor @ normal("_effects", SLOPE, (2, group.max() + 1))
    x = sample("_x", dist.Normal(normal("x0", INTERCEPT), sd("xs")).expand(group.shape))
    sample("w", dist.Normal(x, data["se"]), obs=data["w"])
    eta = normal("y0", INTERCEPT) + effects[0, group] + (normal("target", SLOPE) + effects[1, group]) * x
    sample("y", dist.Normal(eta, sd("ys")), obs=data["y"])


def schools(data):
    """Centred, since each class has enough pupils."""
    school, group = data["school"].astype(int), data["class"].astype(int)
    schools = sample("_schools", dist.Normal(normal("y0", INTERCEPT), sd("school")).expand((school.max() + 1,)))
    classes = sample("_classes", dist.Normal(schools[school[np.unique(group, return_index=True)[1]]], sd("class")))
    x = sample("_x", dist.Normal(normal("x0", INTERCEPT), sd("xs")).expand(group.shape))
    sample("w", dist.Normal(x, 0.6), obs=data["w"])
    sample("y", dist.Normal(classes[group] + normal("target", SLOPE) * x, sd("ys")), obs=data["y"])


def raters(data):
    """The model of Dawid and Skene, with the classes summed out."""
    item, rater, label = (data[name].astype(int) for name in ("task", "worker", "label"))
    classes = label.max() + 1
    shares = sample("target", dist.Dirichlet(jnp.ones(classes)))
    confusion = sample(
        "confusion", dist.Dirichlet(1 + (classes - 1) * jnp.eye(classes)).expand((rater.max() + 1, classes))
    )
    votes = jax.ops.segment_sum(jnp.log(confusion)[rater, :, label], item, item.max() + 1)
    numpyro.factor("items", jax.nn.logsumexp(votes + jnp.log(shares), axis=1).sum())


def occupancy(data):
    seen, wind = data["detected"].reshape(-1, 4), data["wind"].reshape(-1, 4)
    eta = normal("o0", INTERCEPT) + normal("target", SLOPE) * data["forest"][::4]
    visits = dist.Bernoulli(logits=normal("d0", INTERCEPT) + normal("d1", SLOPE) * wind).log_prob(seen).sum(axis=1)
    present = jax.nn.log_sigmoid(eta) + visits
    numpyro.factor(
        "sites", jnp.where(seen.any(axis=1), present, jnp.logaddexp(present, jax.nn.log_sigmoid(-eta))).sum()
    )


def items(data):
    answers = data["y"].reshape(int(data["person"].max()) + 1, -1)
    people, count = answers.shape
    eta = normal("easiness", INTERCEPT, (count,)) + sample("target", dist.LogNormal(0, 0.5).expand((count,))) * normal(
        "_ability", SLOPE, (people, 1)
    )
    sample("y", dist.Bernoulli(logits=eta), obs=answers)


def fitted(name, data):
    run = MCMC(
        # From a random start, the chains of the raters' model would each label the classes their own way.
        NUTS(lambda: globals()[name](data), init_strategy=init_to_mean if name == "raters" else init_to_uniform),
        num_warmup=1000,
        num_samples=1000,
        num_chains=4,
        progress_bar=False,
    )
    run.run(jax.random.key(0))
    draws = {key: np.asarray(value) for key, value in run.get_samples(group_by_chain=True).items() if key[0] != "_"}
    return draws["target"].reshape(4000, -1)[:, 0].mean(), min(
        effective_sample_size(value).min() for value in draws.values()
    )
