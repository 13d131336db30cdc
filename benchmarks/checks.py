"""False alarms and power of the checks of a fit.

Each design draws data with a fault of some size, and fits the model that lacks it. With no fault the model is right.
The size is set where a likelihood-ratio test of the fault, at 5%, has a power of 99.9%: `--tune` finds it, as the
size at which the statistic's mean on ample data gives the noncentrality that is needed.
"""

import argparse
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass

import numpy as np
from scipy import optimize, stats
from scipy.special import expit

import mismeasure
from mismeasure.bayes.maths.backend import NUMPY


@dataclass(frozen=True)
class Design:
    """`fuller` adds the fault's `df` parameters to the model."""

    draw: Callable
    keys: dict
    rows: int = 1_000
    fuller: dict | None = None
    df: int = 1
    size: float = 0.0


def curve(random, n, size):
    x = random.normal(size=n)
    return {"y": random.binomial(1, expit(-0.5 + 0.5 * x + size * x**2))} | _replicates(random, x, 2, 0.6)


def differential(random, n, size):
    x = random.normal(size=n)
    y = random.binomial(1, expit(0.5 * x))
    return {"y": y, "w": random.normal(x + size * y, 0.7), "x": np.where(random.random(n) < 0.25, x, np.nan)}


def dependent(random, n, size):
    ill = random.binomial(1, 0.35, n)
    tests = {name: random.binomial(1, expit(np.where(ill, 1.3, -2.2))) for name in "abcd"}
    return tests | {"e": random.binomial(1, expit(np.where(ill, 1.3 + size * (tests["d"] - 0.8), -2.2)))}


def cross_loading(random, n, size):
    f, g = random.multivariate_normal([0, 0], [[1, 0.4], [0.4, 1]], n).T
    means = [f, f, f, g, g, g + size * f]
    return {f"x{i}": random.normal(0.8 * mean, 0.6) for i, mean in enumerate(means)}


def variances(random, n, size):
    older = random.binomial(1, 0.5, n)
    x = random.normal(0.3 * older, np.exp(size * older))
    return {"older": older} | _replicates(random, x, 3, 0.6)


def humps(random, n, size):
    return _replicates(random, random.normal(size * random.binomial(1, 0.5, n)), 3, 0.6)


def two_phase(random, n, _):
    x = random.binomial(1, 0.3, n)
    y, w = random.binomial(1, expit(-2 + x)), random.binomial(1, np.where(x, 0.8, 0.1))
    return {"y": y, "w": w, "x": np.where(random.random(n) < np.where(y, 1, 0.15 + 0.3 * w), x, np.nan)}


def remeasured(random, n, _):
    data = curve(random, n, 0.0)
    return data | {"w1": np.where(data["w0"] > 0.4, data["w1"], np.nan)}


def counts(random, n, _):
    x, z, group = *random.normal(size=(2, n)), np.arange(n) % 30
    return {"x": x, "z": z, "g": group, "y": random.poisson(np.exp(0.4 * x + random.normal(0, 0.5, 30)[group]))}


def occupancy(random, n, _):
    site = np.arange(n) // 4
    present = random.binomial(1, 0.5, n // 4 + 1)[site]
    return {"site": site, "seen": random.binomial(1, 0.45 * present)}


def items(random, n, _):
    trait = random.normal(size=n)
    return {f"i{k}": random.binomial(1, expit(k / 4 - 1 + 1.2 * trait)) for k in range(8)}


def _replicates(random, x, count, sd):
    return {f"w{i}": random.normal(x, sd) for i in range(count)}


def _model(*lines, latent=(), **keys):
    return {"model": "\n".join(lines), "latent": list(latent), **keys}


TWO, THREE = "{w0, w1} ~ noisy(x)", "{w0, w1, w2} ~ noisy(x)"
TESTS = ["ill ~ bernoulli(1)", *(f"{name} ~ misclassified(ill)" for name in "abcd")]
FACTORS = ["f ~ normal(0, sd=1)", "g ~ normal(0, sd=1)", "f <-> g", *(f"x{i} ~ {'fffgg'[i]}" for i in range(5))]
LOGISTIC = _model("y ~ bernoulli(x)", TWO, latent="x")
DESIGNS = {
    "A missed curve": Design(curve, LOGISTIC, 1_000, _model("y ~ bernoulli(x + I(x**2))", TWO, latent="x"), 1, 0.322),
    "Differential error": Design(
        differential,
        _model("y ~ bernoulli(x)", "w ~ noisy(x)"),
        1_000,
        _model("y ~ bernoulli(x)", "w ~ 0 + offset(x) + y"),
        1,
        0.276,
    ),
    "Dependent tests": Design(
        dependent,
        _model(*TESTS, "e ~ misclassified(ill)", latent=["ill"]),
        2_000,
        _model(*TESTS, "e ~ misclassified(ill, sensitivity=logistic(d))", latent=["ill"]),
        1,
        1.209,
    ),
    "A cross-loading": Design(
        cross_loading,
        _model(*FACTORS, "x5 ~ g", latent="fg"),
        500,
        _model(*FACTORS, "x5 ~ g + f", latent="fg"),
        1,
        0.281,
    ),
    "Unequal variances": Design(
        variances,
        _model("x ~ older", THREE, latent="x"),
        500,
        _model("x ~ normal(older, by=older)", THREE, latent="x"),
        1,
        0.346,
    ),
    "A two-humped truth": Design(
        humps,
        _model("x ~ 1", THREE, latent="x"),
        1_000,
        _model("c ~ bernoulli(0)", "x ~ c", THREE, latent="xc"),
        1,
        2.244,
    ),
    "Two-phase validation": Design(two_phase, _model("y ~ bernoulli(x)", "w ~ misclassified(x)"), 2_000),
    "Only high readings repeated": Design(remeasured, LOGISTIC),
    "A small sample": Design(curve, LOGISTIC, 60),
    "Counts in groups": Design(counts, _model("y ~ poisson(x + z + (1 | g))"), 300),
    "Occupancy": Design(
        occupancy,
        _model("here[site] ~ bernoulli(1)", "seen ~ misclassified(here, specificity=1)", latent=["here"]),
        400,
    ),
    "Eight items": Design(
        items, _model(f"{{{', '.join(f'i{k}' for k in range(8))}}} ~ item_response(t)", latent="t"), 400
    ),
}


def alarm(name, faulty, seed):
    design = DESIGNS[name]
    data = design.draw(np.random.default_rng(seed), design.rows, design.size * faulty)
    checks = mismeasure.fit(data, **design.keys, ess=100, seed=seed).to_dict()["checks"]
    return any(check["passed"] is False for check in checks if check["name"] != "priors")


def _log_likelihood(data, keys):
    estimate = mismeasure.fit(data, **keys, ess=100).fit.posterior.estimate
    theta = estimate.likelihood.density.transform.forward(NUMPY, estimate.thin(400))[0]
    # The posterior mean of the log likelihood lies below its maximum by half the number of parameters.
    totals = [estimate.likelihood.pointwise(each[None])[0] @ estimate.likelihood.unit_weights for each in theta[::8]]
    return np.mean(totals) + estimate.likelihood.density.size / 2


def tuned_size(name, times=40):
    design = DESIGNS[name]
    needed = optimize.brentq(lambda nc: stats.ncx2.sf(stats.chi2.isf(0.05, design.df), design.df, nc) - 0.999, 1, 99)

    def shortfall(size):
        data = design.draw(np.random.default_rng(0), times * design.rows, size)
        return 2 * (_log_likelihood(data, design.fuller) - _log_likelihood(data, design.keys)) / times - needed

    size, power = (3.0, 5.0) if design.draw is humps else (1.0 if design.draw is dependent else 0.3, 2.0)
    for _ in range(3):
        size *= (needed / (shortfall(size) + needed)) ** (1 / power)
    return size


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=300)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--tune", action="store_true")
    parser.add_argument("--only", default="")
    arguments = parser.parse_args()
    print("| Design | Rows | False alarms, % | Power, % |\n|---|---|---|---|")
    with ProcessPoolExecutor(arguments.jobs) as pool:
        for name, design in ((name, design) for name, design in DESIGNS.items() if arguments.only in name):
            if arguments.tune:
                print(name, design.fuller and f"{tuned_size(name):.3f}", flush=True)
                continue
            seeds = range(arguments.samples)
            rates = [
                f"{100 * np.mean(list(pool.map(alarm, [name] * len(seeds), [faulty] * len(seeds), seeds))):.1f}"
                for faulty in (False, True)[: 1 + bool(design.fuller)]
            ]
            print(f"| {name} | {design.rows:,} | {rates[0]} | {''.join(rates[1:]) or '-'} |", flush=True)


if __name__ == "__main__":
    main()
