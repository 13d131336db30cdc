"""Simulation-based calibration: a true value drawn from the prior must rank uniformly among the posterior draws.

python benchmarks/calibration.py [--fits 500] [--jobs 2] [WORD ...]   (words pick models by name)
"""

import argparse
import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from scipy.stats import kstest

import mismeasure
from mismeasure.parallel import Workers

PRIORS = {"intercepts": "normal(0, 1)", "slopes": "normal(0, 1)", "sds": "lognormal(0, 0.4)"}
RATES = {"t.sensitivity": "beta(8, 2)", "t.specificity": "beta(8, 2)"}
GROUPS = "x ~ 1\nw ~ noisy(x, sd=0.7)\ny ~ x + (1 | g)"
TWICE = "x ~ 1\n{v, w} ~ noisy(x)\n"
GENTLE = {"slopes": "normal(0, 0.5)"}
SHAPED = GENTLE | {"t.shape": "lognormal(0.3, 0.3)"}
# Each model: its rows, its lines, and any further priors and keys. The latent is always x.
MODELS = {
    "linear, 20 rows, heavy error": (20, "x ~ 1\nw ~ noisy(x, sd=2)\ny ~ x", {}, {}),
    "logistic, replicates, 25 rows": (25, "x ~ 1\n{w1, w2} ~ noisy(x)\ny ~ bernoulli(x)", {}, {}),
    "Poisson, heavy error": (80, "x ~ 1\nw ~ noisy(x, sd=1.5)\ny ~ poisson(x)", {"slopes": "normal(0, 0.4)"}, {}),
    "one test, identified by priors alone": (300, "x ~ bernoulli(1)\nt ~ misclassified(x)", RATES, {}),
    "misclassified predictor, weak": (150, "x ~ bernoulli(1)\nt ~ misclassified(x)\ny ~ bernoulli(x)", RATES, {}),
    "occupancy, 25 sites": (
        75,
        "x[site] ~ bernoulli(1)\nt ~ misclassified(x, specificity=1)",
        {"t.sensitivity": "beta(3, 3)"},
        {"groups": {"site": 25}},
    ),
    "item response, 28 people": (
        28,
        "x ~ normal(0, sd=1)\n{a, b, c, d} ~ item_response(x)",
        {"a.discrimination": "lognormal(0, 0.4)"},
        {},
    ),
    "detection limit": (60, "x ~ 1\nw ~ censored(x, below=-0.5)\ny ~ x", {"x.Intercept": "normal(0, 0.4)"}, {}),
    "12 groups": (60, GROUPS, {}, {"groups": {"g": 12}}),
    "12 groups, by NUTS": (60, GROUPS, {}, {"groups": {"g": 12}, "sampler": "nuts"}),
    "crossed groups, misclassified": (
        200,
        "x ~ bernoulli(1 + (1 | g) + (1 | h))\nt ~ misclassified(x, sensitivity=0.9, specificity=0.95)",
        {},
        {"groups": {"g": 20, "h": 8}},
    ),
    "random slopes, 10 groups": (
        100,
        "x ~ normal(0, sd=1)\nw ~ noisy(x, sd=0.5)\ny ~ x + (1 + x | g)",
        {"y.corr": "uniform(-1, 1)"},
        {"groups": {"g": 10}},
    ),
    "Cox, replicates": (150, TWICE + "t ~ cox(x, event=died, until=2)", GENTLE, {}),
    "Weibull, censored": (100, TWICE + "t ~ weibull(x, event=died, until=2)", SHAPED, {}),
    "lognormal, late entry": (
        100,
        TWICE + "a ~ gamma(0, shape=4)\nt ~ lognormal(x, event=died, entry=a, until=9)",
        {},
        {},
    ),
    "gamma, censored": (100, TWICE + "t ~ gamma(x, event=died, until=4)", SHAPED, {}),
    "natural spline": (150, TWICE + "y ~ ns(x, knots=[0], boundary=[-2, 2])", {}, {}),
    "bands of a truth": (150, TWICE + "y ~ cut(x, [-0.5, 0.5])", {}, {}),
    "mixture": (200, "x ~ mixture(1)\nw ~ noisy(x, sd=0.5)", {"x.share": "beta(8, 8)", "x.gap": "gamma(25, 5)"}, {}),
    "logged error": (80, "log(x) ~ 1\n{log(v), log(w)} ~ noisy(log(x))\ny ~ log(x)", {}, {}),
    "proportional error": (80, "x ~ lognormal(1, sd=0.5)\nw ~ noisy(x, sd=0.3*x)\ny ~ log(x)", {}, {}),
    "intervals": (100, "x ~ 1\nlo ~ interval(x, upper=hi, breaks=[-2, -1, 0, 1, 2])\ny ~ x", {}, {}),
    "rounding": (60, "x ~ 1\nw ~ rounded(x, to=1)\ny ~ bernoulli(x)", {}, {}),
    "N-mixture": (60, "x ~ poisson(1)\n{a, b, c} ~ binomial(1, trials=x)", {"x.Intercept": "normal(1.5, 0.5)"}, {}),
    "guessing": (
        150,
        "x ~ normal(0, sd=1)\n{a, b, c, d} ~ item_response(x, guessing=0.25)",
        {"a.discrimination": "lognormal(0, 0.4)"},
        {},
    ),
}


def ranks(task):
    """Each parameter's share of draws below its true value, and whether the fit called itself unreliable."""
    name, seed = task
    rows, lines, priors, more = MODELS[name]
    keys = {"model": lines, "latent": ["x"], "priors": PRIORS | priors, **more}
    made = mismeasure.simulate(rows=rows, seed=seed, **keys)
    found = mismeasure.fit(made.columns(), seed=seed + 1, **keys)
    return [np.mean(found.draws(key) < made.parameters[key]) for key in found.parameters], not found.answered


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--fits", type=int, default=500)
    parser.add_argument("--jobs", type=int, default=2)
    args = parser.parse_args()
    print("| Model | Parameters | 95% coverage | Uniformity p | Unreliable |\n|---|---|---|---|---|")
    with ProcessPoolExecutor(args.jobs, multiprocessing.get_context("spawn")) as pool:
        for i, name in enumerate(MODELS):
            if args.words and not any(word in name for word in args.words):
                continue
            found = Workers(pool).map(name, ranks, [(name, 10_000 * (i + 1) + seed) for seed in range(args.fits)])
            shares = np.array([own for own, _ in found])
            least = min(1, shares.shape[1] * min(kstest(column, "uniform").pvalue for column in shares.T))
            covered = np.mean(np.abs(shares - 0.5) <= 0.475)
            print(
                f"| {name} | {shares.shape[1]} | {covered:.1%} | {least:.2f} | {sum(bad for _, bad in found)} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
