"""How often 95% intervals cover the truth where the fit is no plain posterior: surveys, Cox risks and smooths.

python benchmarks/study_coverage.py [--fits 500] [--jobs 2] [WORD ...]   (words pick designs by name)
"""

import argparse
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
import pandas
from scipy.special import expit
from scipy.stats import norm

import mismeasure
from mismeasure.parallel import Workers


def informative(random, clusters=None, treated=0):
    """People with an extreme outcome are five times as likely to be drawn.

    Clusters differ in x, in y and in the slope.
    """
    rows, psu = 3_000, np.arange(3_000) % (clusters or 3_000)
    shifts = random.normal(0, 0.3, (3, rows))[:, psu]
    x, arm = shifts[0] + random.normal(size=rows), 1 * (psu < treated)
    y = (1 + shifts[2] / 2) * x + 0.5 * arm + shifts[1] + random.normal(size=rows)
    chance = np.where(np.abs(y) > 1.5, 0.75, 0.15)
    data = pandas.DataFrame({"y": y, "arm": arm, "v": random.normal(x, 0.6), "w": random.normal(x, 0.6), "psu": psu})
    data = data.assign(people=1 / chance, stratum=psu % 15)[random.random(rows) < chance]
    keys = {"model": f"y ~ x{' + arm' * bool(treated)}\n{{v, w}} ~ noisy(x)", "latent": "x", "weight": "people"}
    if treated:
        return data, keys | {"cluster": "psu"}, {"y.arm": 0.5}
    keys |= {"query": "P(x > 1)"} | ({"cluster": "psu", "strata": "stratum"} if clusters else {})
    return data, keys, {"y.x": 1.0, "v.sd": 0.6, "P(x > 1)": norm.sf(1 / 1.09**0.5)}


def cox(random):
    """A hazard that falls and then rises, with a third of the readings' variance being error."""
    x = random.normal(size=800)
    grid = np.linspace(0, 30, 3_000)
    baseline = 0.15 * grid**0.5 + (grid / 12) ** 4
    times, ends = np.interp(random.exponential(size=800) * np.exp(-0.8 * x), baseline, grid), random.uniform(2, 14, 800)
    data = {"t": np.minimum(times, ends), "died": times < ends, "v": random.normal(x, 0.7), "w": random.normal(x, 0.7)}
    risks = {f"P(t(x=1) <= {time})": -np.expm1(-np.interp(time, grid, baseline) * np.exp(0.8)) for time in (0.2, 8)}
    return (
        data,
        {"model": "t ~ cox(x, event=died)\n{v, w} ~ noisy(x)", "latent": "x", "query": list(risks)},
        {"t.x": 0.8} | risks,
    )


def smooth(random, curve):
    x = random.normal(size=400)
    data = {"y": random.normal(curve(x), 0.5), "w": random.normal(x, 0.4)}
    heights = {f"E[y(x={at})]": curve(at) for at in (-1.5, -0.5, 0.5, 1.5)}
    return data, {"model": "y ~ s(x)\nw ~ noisy(x, sd=0.4)", "latent": "x", "query": list(heights)}, heights


DESIGNS = {
    "survey, informative weights": informative,
    "survey, and 45 clusters in 15 strata": partial(informative, clusters=45),
    "survey, and 30 clusters in 15 strata": partial(informative, clusters=30),
    "survey, 4 treated clusters of 40": partial(informative, clusters=40, treated=4),
    "Cox, a bathtub hazard": cox,
    "smooth, a sigmoid": partial(smooth, curve=lambda x: 2 * expit(3 * x)),
    "smooth, nearly straight": partial(smooth, curve=lambda x: 0.5 * x + 0.05 * x * x),
}


def covered(task):
    name, seed = task
    data, keys, truths = DESIGNS[name](np.random.default_rng([len(name), seed]))
    found = mismeasure.fit(data, seed=seed, **keys)
    answers = found.parameters | found.queries
    alarmed = any(check.passed is False for check in found.fit.checks[:2])
    return {key: answers[key]["lower"] <= value <= answers[key]["upper"] for key, value in truths.items()}, alarmed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--fits", type=int, default=500)
    parser.add_argument("--jobs", type=int, default=2)
    args = parser.parse_args()
    print("| Design | Coverage, % | Checks failed, % |\n|---|---|---|")
    with ProcessPoolExecutor(args.jobs, multiprocessing.get_context("spawn")) as pool:
        for name in (name for name in DESIGNS if not args.words or any(word in name for word in args.words)):
            hits, alarms = zip(
                *Workers(pool).map(name, covered, [(name, seed) for seed in range(args.fits)]), strict=True
            )
            shares = "; ".join(f"`{key}` {100 * share:.1f}" for key, share in pandas.DataFrame(hits).mean().items())
            print(f"| {name} | {shares} | {100 * np.mean(alarms):.1f} |", flush=True)


if __name__ == "__main__":
    main()
