"""How often the interval covers the worse end of the population's bounds, with continuous variables or covariates.

usage: python benchmarks/bounds_coverage.py [SAMPLES [ROWS ...]]
"""

import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import expit, ndtr, ndtri

import mismeasure

GRID = (np.arange(200_000) + 0.5) / 200_000
NORMAL = ndtri(GRID)
SCORE, INCOME, ANY = {"range": [0, 100]}, {"range": [0, np.inf]}, {"range": [-np.inf, np.inf]}
GAIN = {"graph": "A -> Y", "query": "P(Y(A=1) > Y(A=0))"}


@dataclass(frozen=True)
class Design:
    keys: dict
    draw: Callable
    truth: Callable


def scores(uniform):
    return 100 * np.sqrt(uniform)


def earnings(random, rows):
    arm = random.integers(2, size=rows)
    return {"A": arm, "Y": random.lognormal(0.2 * arm, 0.5) * (random.random(rows) < 0.6 + 0.15 * arm)}


def lee_bounds():
    treated, kept = np.exp(0.2 + NORMAL / 2), round(0.8 * len(GRID))
    return treated[:kept].mean() - np.exp(0.125), treated[-kept:].mean() - np.exp(0.125)


def corrupted(query):
    variables = {"graph": "X -> Y; X <-> Y", "latent": {"X": SCORE}, "levels": {"Y": SCORE}}
    return variables | {"assume": "P(Y != X) <= 0.1", "query": query}


CONTINUOUS_DESIGNS = {
    "a corrupted mean": Design(
        corrupted("E[X]"),
        lambda random, rows: {"Y": scores(random.random(rows))},
        lambda: ((scores(GRID) * (GRID < 0.9)).mean(), (scores(GRID) * (GRID > 0.1)).mean() + 10),
    ),
    "a corrupted median": Design(
        corrupted("quantile(X, 0.5)"),
        lambda random, rows: {"Y": scores(random.random(rows))},
        lambda: (scores(0.4), scores(0.6)),
    ),
    "Lee's bounds": Design(
        {
            "graph": "A -> Y",
            "levels": {"Y": INCOME},
            "assume": "Y(A=1) > 0 or Y(A=0) = 0",
            "query": "E[Y(A=1) - Y(A=0) | Y(A=0) > 0]",
        },
        earnings,
        lee_bounds,
    ),
}


def columns(random, rows, count):
    return {f"x{i}": random.normal(size=rows) for i in range(count)}


def binary_trial(random, rows, *, slope, effect):
    data, arm = columns(random, rows, 8), random.integers(2, size=rows)
    return data | {"A": arm, "Y": random.binomial(1, expit(slope * data["x0"] + effect * arm))}


def frechet_bounds(slope, effect):
    treated, control = expit(slope * NORMAL + effect), expit(slope * NORMAL)
    return (treated - control).clip(0).mean(), np.minimum(treated, 1 - control).mean()


def targeted_survey(random, rows):
    """The arms' chances are known, and the outcome bends in a way that the learner cannot follow."""
    data = columns(random, rows, 3)
    arm = random.binomial(1, chance := 0.2 + 0.6 * expit(2 * data["x0"]))
    said = random.binomial(1, reporting(data["x0"], arm))
    return data | {"A": arm, "Y": said, "chance": np.where(arm, chance, 1 - chance)}


def reporting(x, arm):
    return expit(2 * np.sin(1.5 * x) - 2 + arm)


def misreported_bounds():
    treated, control = reporting(NORMAL, 1), reporting(NORMAL, 0)
    return ((treated - 0.1).clip(0) - control).mean(), (treated - (control - 0.1).clip(0)).mean()


def continuous_trial(random, rows, covariates=30):
    data, arm = columns(random, rows, covariates), random.integers(2, size=rows)
    return data | {"A": arm, "Y": 4 * sum(data.values()) / covariates**0.5 + 2 * arm + random.normal(size=rows)}


COVARIATE_DESIGNS = {
    "a binary trial": Design(
        GAIN | {"covariates": [f"x{i}" for i in range(8)]},
        partial(binary_trial, slope=2.5, effect=1),
        partial(frechet_bounds, 2.5, 1),
    ),
    "noise, and no effect": Design(
        GAIN | {"covariates": [f"x{i}" for i in range(8)]},
        partial(binary_trial, slope=0, effect=0),
        partial(frechet_bounds, 0, 0),
    ),
    "misreports, known chances": Design(
        {
            "graph": "A -> X -> Y; A -> Y; X <-> Y",
            "latent": {"X": [0, 1]},
            "assume": ["Y >= X", "P(Y != X) <= 0.1 under each A"],
            "query": "E[X(A=1) - X(A=0)]",
            "covariates": ["x0", "x1", "x2"],
            "propensity": "chance",
        },
        targeted_survey,
        misreported_bounds,
    ),
    "a continuous trial": Design(
        GAIN | {"covariates": [f"x{i}" for i in range(30)], "levels": {"Y": ANY}},
        continuous_trial,
        lambda: (2 * ndtr(1) - 1, 1.0),
    ),
}
DESIGNS = CONTINUOUS_DESIGNS | COVARIATE_DESIGNS


def interval(name, rows, seed):
    design = DESIGNS[name]
    found = mismeasure.bounds(design.draw(np.random.default_rng([seed, rows]), rows), **design.keys)
    return (found.queries[0].confidence.lower, found.queries[0].confidence.upper) if found.queries else (np.nan, np.nan)


def main(samples=400, *sizes):
    sizes = sizes or (200, 2000)
    print("| Design |", " | ".join(f"{rows:,} rows" for rows in sizes), "|\n|---|" + "---|" * len(sizes))
    with ProcessPoolExecutor() as pool:
        for name, design in DESIGNS.items():
            (lower, upper), cells = design.truth(), []
            for rows in sizes:
                low, high = np.array(list(pool.map(partial(interval, name, rows), range(samples), chunksize=10))).T
                worse = min((low <= lower + 1e-9).mean(), (high >= upper - 1e-9).mean())
                cells.append(f"{100 * worse:.1f} ({np.nanmean(high - low) - (upper - lower):.3g})")
            print(f"| {name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
