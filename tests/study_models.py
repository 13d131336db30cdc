"""A model of each kind of study, with the values that it is simulated from. Each has the covariate z."""

import numpy as np
import pandas

import mismeasure

TRUTH = {"x.Intercept": 0.2, "x.z": 0.4, "x.sd": 1.0}
READ_TWICE = "x ~ z\n{v, w} ~ noisy(x)\n"
TWICE = TRUTH | {"v.sd": 0.6}
LINEAR = {"y.Intercept": 1.0, "y.x": 0.7, "y.z": -0.4, "y.sd": 0.8}
LOGS = {"x.Intercept": 2.0, "x.z": 0.2, "x.sd": 0.5}
SLOPES = {"y.x": 0.7, "y.z": -0.4}
EFFECT = "E[y(x=2)] - E[y(x=1)]"
RISK = "P(y(x=1) <= 0.5)"

# Each has its lines, its true values, and a query.
MODELS = {
    "cox": (READ_TWICE + "y ~ cox(x + z, event=died, until=1.5)", TWICE | SLOPES, RISK),
    "cox, misclassified, late entry, strata": (
        "x ~ bernoulli(z)\nw ~ misclassified(x, sensitivity=0.9, specificity=0.85)\n"
        "y ~ cox(x + z, event=(status == 2), entry=start, until=2, by=site)",
        {"x.Intercept": 0.2, "x.z": 0.4} | SLOPES,
        RISK,
    ),
    "weibull, late entry": (
        READ_TWICE + "y ~ weibull(x + z, event=died, entry=start, until=2)",
        TWICE | SLOPES | {"y.Intercept": -0.5, "y.shape": 1.5},
        RISK,
    ),
    "lognormal time": (READ_TWICE + "y ~ lognormal(x + z, event=died, entry=start, until=6)", TWICE | LINEAR, RISK),
    "gamma time": (
        READ_TWICE + "y ~ gamma(x + z, event=died, until=3)",
        TWICE | SLOPES | {"y.Intercept": 0.3, "y.shape": 2.0},
        RISK,
    ),
    "ns": (
        READ_TWICE + "y ~ ns(x, knots=[0], boundary=[-2, 2]) + z",
        TWICE
        | {"y.Intercept": 1.0, "y.z": -0.4, "y.sd": 0.8}
        | {"y.ns(x,knots=[0],boundary=[-2,2])[1]": 2.0, "y.ns(x,knots=[0],boundary=[-2,2])[2]": -1.0},
        EFFECT,
    ),
    "cut": (
        READ_TWICE + "y ~ bernoulli(cut(x, [0, 1]) + z)",
        TWICE | {"y.Intercept": -1.0, "y.z": -0.4, "y.cut(x,[0,1])[0 to 1]": 1.0, "y.cut(x,[0,1])[over 1]": 2.0},
        EFFECT,
    ),
    "mixture": (
        "x ~ mixture(z)\n{v, w} ~ noisy(x)\ny ~ x + z",
        LINEAR
        | {"x.Intercept": 0.2, "x.z": 0.4, "v.sd": 0.6}
        | {"x.share[2]": 0.3, "x.gap[2]": 3.0, "x.sd[1]": 0.6, "x.sd[2]": 0.9},
        "P(x > 2)",
    ),
    "logged": (
        "log(x) ~ z\n{log(v), log(w)} ~ noisy(log(x))\ny ~ log(x) + z",
        LOGS | {"v.sd": 0.3, "y.Intercept": 1.0, "y.log(x)": 0.7, "y.z": -0.4, "y.sd": 0.8},
        EFFECT,
    ),
    "proportional error": (
        "x ~ lognormal(z)\nw ~ noisy(x, sd=0.25*x)\ny ~ x + z",
        LOGS | LINEAR | {"y.x": 0.2},
        EFFECT,
    ),
    "correlated errors": (
        "x ~ z\ny ~ x + z\nw ~ noisy(x, sd=0.6)\nv ~ noisy(y, sd=0.5)\ncorr(w, v) = r",
        TRUTH | LINEAR,
        EFFECT,
    ),
    "derived": (
        READ_TWICE + "dose = x * start\ntotal = 2 * x + z\ny ~ dose + total",
        TWICE | {"y.Intercept": 1.0, "y.dose": 2.0, "y.total": 0.3, "y.sd": 0.8},
        "E[y(dose=1)] - E[y(dose=0)] + E[total]",
    ),
    "derived class": (
        READ_TWICE + "high = (x > 0.5)\ny ~ misclassified(high)",
        TWICE | {"y.sensitivity": 0.85, "y.specificity": 0.9},
        "P(high = 1)",
    ),
    "interval": ("x ~ z\nw ~ interval(x, upper=top, breaks=[-1, 0, 0.5, 1.5])\ny ~ x + z", TRUTH | LINEAR, EFFECT),
    "rounded": (
        "x ~ z\nw ~ rounded(x, to=1)\ny ~ bernoulli(x + z)",
        TRUTH | SLOPES | {"y.Intercept": -0.5},
        EFFECT,
    ),
    "N-mixture": (
        "x ~ poisson(z)\n{y, v, w} ~ binomial(1, trials=x)",
        {"x.Intercept": 1.5, "x.z": 0.4, "y.Intercept": 0.3},
        "E[x]",
    ),
    "guessing": (
        "x ~ normal(0 + z, sd=1)\n{y, v, w, u, t} ~ item_response(x, guessing=0.2)",
        {"x.z": 0.6, "y.easiness": -0.3, "y.discrimination": 1.6},
        "P(y(x=1) = 1)",
    ),
}


def covariates(rows, random):
    return pandas.DataFrame(
        {
            "z": random.normal(size=rows),
            "start": random.uniform(0, 0.4, rows),
            "r": random.uniform(-0.8, 0.8, rows),
            "site": random.choice(["north", "south"], rows),
            "g": random.integers(15, size=rows),
        }
    )


def simulated(name, rows=1_200, seed=0, change=lambda lines: lines, values=None):
    """The data, the keys that fit them, and the true values by the names that a fit gives."""
    lines, truth, query = MODELS[name]
    keys = {"model": change(lines), "latent": ["x", *["y"] * (name == "correlated errors")], "query": query}
    design = covariates(rows, np.random.default_rng([1, seed]))
    made = mismeasure.simulate(design, seed=seed, priors=truth | (values or {}), **keys)
    return design.assign(**made.columns()), keys, made.parameters
