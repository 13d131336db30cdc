"""The fit workloads in PyMC, sampled by nutpie: a latent for each row, and 4 chains of 1,000 + 1,000 draws.

The parameter named `target` is the one compared. Names that start with an underscore are not structural.
"""

import numpy as np
import nutpie
import pymc as pm
import pytensor.tensor as pt

INTERCEPT, SLOPE = (0.0, 1.5), (0.0, 1.0)


def normal(name, prior, shape=()):
    return pm.Normal(name, *prior, shape=shape)


def sd(name, shape=()):
    return pm.Exponential(name, 1.0, shape=shape)


def divorce(data):
    marriage = pm.Normal("_marriage", normal("m0", INTERCEPT) + normal("m1", SLOPE) * data["age"], sd("ms"))
    mean = normal("d0", INTERCEPT) + normal("target", SLOPE) * data["age"] + normal("d2", SLOPE) * marriage
    pm.Normal("a", marriage, data["marriage_se"], observed=data["marriage_obs"])
    pm.Normal("b", pm.Normal("_divorce", mean, sd("ds")), data["divorce_se"], observed=data["divorce_obs"])


def regression(data):
    eta = normal("y0", INTERCEPT) + normal("yz", SLOPE) * data["z"]
    for i in range(sum(name.startswith("w") for name in data)):
        x = pm.Normal(f"_x{i}", normal(f"a{i}", INTERCEPT) + normal(f"b{i}", SLOPE) * data["z"], sd(f"s{i}"))
        pm.Normal(f"w{i}", x, data[f"se{i}"], observed=data[f"w{i}"])
        eta += normal(f"y{i + 1}" if i else "target", SLOPE) * x
    if set(data["y"]) == {0, 1}:
        pm.Bernoulli("y", logit_p=eta, observed=data["y"])
    else:
        pm.Normal("y", eta, sd("ys"), observed=data["y"])


def paternity(data):
    eta = normal("target", INTERCEPT)
    for name in ("mother", "dyad"):
        group = data[name].astype(int)
        eta += sd(name) * normal(f"_{name}", SLOPE, (group.max() + 1,))[group]
    pm.Bernoulli("test", 0.05 + 0.95 * pm.math.sigmoid(eta), observed=data["test"])


def slopes(data):
    group, spreads, corr = data["g"].astype(int), sd("spreads", (2,)), pm.Uniform("corr", -1, 1)
    scores = normal("_effects", SLOPE, (2, group.max() + 1))
    levels, tilts = spreads[0] * scores[0], spreads[1] * (corr * scores[0] + pt.sqrt(1 - corr**2) * scores[1])
    x = pm.Normal("_x", normal("x0", INTERCEPT), sd("xs"), shape=group.shape)
    pm.Normal("w", x, data["se"], observed=data["w"])
    eta = normal("y0", INTERCEPT) + levels[group] + (normal("target", SLOPE) + tilts[group]) * x
    pm.Normal("y", eta, sd("ys"), observed=data["y"])


def schools(data):
    """Centred, since each class has enough pupils."""
    school, group = data["school"].astype(int), data["class"].astype(int)
    schools = pm.Normal("_schools", normal("y0", INTERCEPT), sd("school"), shape=(school.max() + 1,))
    home = school[np.unique(group, return_index=True)[1]]
    classes = pm.Normal("_classes", schools[home], sd("class"))
    x = pm.Normal("_x", normal("x0", INTERCEPT), sd("xs"), shape=group.shape)
    pm.Normal("w", x, 0.6, observed=data["w"])
    pm.Normal("y", classes[group] + normal("target", SLOPE) * x, sd("ys"), observed=data["y"])


def occupancy(data):
    seen, wind = data["detected"].reshape(-1, 4), data["wind"].reshape(-1, 4)
    eta = normal("o0", INTERCEPT) + normal("target", SLOPE) * data["forest"][::4]
    logits = normal("d0", INTERCEPT) + normal("d1", SLOPE) * wind
    present = -pt.softplus(-eta) - pt.softplus((1 - 2 * seen) * logits).sum(axis=1)
    pm.Potential("sites", pt.where(seen.any(axis=1), present, pt.logaddexp(present, -pt.softplus(eta))).sum())


def items(data):
    answers = data["y"].reshape(int(data["person"].max()) + 1, -1)
    people, count = answers.shape
    slopes = pm.LogNormal("target", 0, 0.5, shape=count)
    eta = normal("easiness", INTERCEPT, (count,)) + slopes * normal("_ability", SLOPE, (people, 1))
    pm.Bernoulli("y", logit_p=eta, observed=answers)


def fitted(name, data):
    import arviz

    with pm.Model() as model:
        globals()[name](data)
    draws = nutpie.sample(nutpie.compile_pymc_model(model), chains=4, tune=1000, draws=1000, seed=0, progress_bar=False)
    names = [variable.name for variable in model.free_RVs if variable.name[0] != "_"]
    sizes = arviz.ess(draws, var_names=names)
    return draws.posterior["target"].values.reshape(4000, -1)[:, 0].mean(), min(sizes[n].values.min() for n in names)
