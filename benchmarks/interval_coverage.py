"""Coverage and width of the default confidence interval, and how often a true model is refuted.

python benchmarks/interval_coverage.py [--samples 1000] [--jobs 2] [--only kink "2 of 40" ...]
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from itertools import product

import numpy as np
from scipy.stats import binom

import mismeasure
from mismeasure.parallel import Workers

INSTRUMENT = {"graph": "Z -> A -> Y; A <-> Y", "query": "E[Y(A=1) - Y(A=0)]"}
BINARY = {"latent": {"X": [0, 1]}}


def trial(eps, levels=2):
    return {
        "graph": "Z -> X -> Y; X <-> Y",
        "latent": {"X": list(range(levels))},
        "assume": f"P(Y != X) <= {eps} under each Z",
        "query": "E[X(Z=1) - X(Z=0)]",
    }


def rates(*shares):
    return [[1 - share, share] for share in shares]


# Each design: the model, the columns, and their distribution in each arm Z.
DESIGNS = {
    "regular": (INSTRUMENT, "AY", [[0.5, 0.3, 0.1, 0.1], [0.15, 0.1, 0.2, 0.55]]),
    "ties": (INSTRUMENT, "AY", [[0.25] * 4] * 2),
    "boundary": (
        INSTRUMENT | {"assume": "monotone(Z, A)"},
        "AY",
        [[0.45, 0.25, 0.15, 0.15], [0.15, 0.25, 0.15, 0.45]],
    ),
    "sparse": (
        INSTRUMENT,
        "AY",
        [np.array([74, 11514, 0, 0]) / 11588, np.array([34, 2385, 12, 9663]) / 12094],
    ),
    "kink": (trial(0.1), "Y", rates(0.1, 0.9)),
    "narrow": (trial(0.002), "Y", rates(0.3, 0.6)),
    "six levels": (trial(0.1, 6), "Y", [binom.pmf(range(6), 5, share) for share in (0.3, 0.6)]),
    "ratio": (trial(0.02) | {"query": "E[X(Z=1)] / E[X(Z=0)]"}, "Y", rates(0.3, 0.5)),
    "front door": (
        {"graph": "Z -> M -> Y; Z <-> Y", "query": "E[Y(Z=1) - Y(Z=0)]"},
        "MY",
        [[0.55, 0.15, 0.12, 0.18], [0.2, 0.1, 0.2, 0.5]],
    ),
    "non-linear": (
        BINARY
        | {"graph": "Z -> X -> Y", "query": "E[X(Z=1) - X(Z=0)]"}
        | {"assume": ["0.8 <= P(Y = 1 | X = 1) <= 0.95", "P(Y = 0 | X = 0) >= 0.9"]},
        "Y",
        rates(0.3, 0.6),
    ),
}


def table(design, amounts):
    _, columns, arms = DESIGNS[design]
    cells = list(product(range(2), *[range(round(len(arms[0]) ** (1 / len(columns))))] * len(columns)))
    return {name: [cell[i] for cell in cells] for i, name in enumerate("Z" + columns)} | {"n": np.ravel(amounts)}


def study(task):
    design, size, samples = task
    model, _, arms = DESIGNS[design]
    truth = mismeasure.bounds(table(design, np.array(arms) / 2), probability="n", **model)
    rng, limits = np.random.default_rng([size, list(DESIGNS).index(design)]), []
    for _ in range(samples):
        found = mismeasure.bounds(table(design, [rng.multinomial(size, arm) for arm in arms]), count="n", **model)
        if found.answered:
            limits.append((found.queries[0].confidence.lower, found.queries[0].confidence.upper))
    low, high = np.array(limits).T
    # A refuted sample counts as a miss.
    covered = min((low <= truth.lower + 1e-9).sum(), (high >= truth.upper - 1e-9).sum()) / samples
    added = np.mean(high - low) - (truth.upper - truth.lower)
    return f"{100 * covered:.1f} ({added:.3f})", 1 - len(limits) / samples


def split(treated, clusters):
    return np.arange(clusters) < treated


# Each cluster trial: which clusters are treated, the spread of their log sizes, and how many form a matched set.
TRIALS = {
    "1 of 40": (split(1, 40), 0, None),
    "2 of 40": (split(2, 40), 0, None),
    "3 of 40": (split(3, 40), 0, None),
    "4 of 40": (split(4, 40), 0, None),
    "8 of 40": (split(8, 40), 0, None),
    "20 of 40": (split(20, 40), 0, None),
    "5 of 10": (split(5, 10), 0, None),
    "4 of 40, unequal": (split(4, 40), 0.8, None),
    "20 of 40, unequal": (split(20, 40), 0.8, None),
    "20 matched pairs": (np.arange(40) % 2 == 0, 0, 2),
    "4 strata, 2 of 10 each": (np.arange(40) % 10 < 2, 0, 10),
}
RISKS, CLUSTER_SIZE, CORRELATIONS = np.array([0.3, 0.45]), 50, (0.01, 0.1, 0.4)


def cluster_study(task):
    """The effect is identified, so the interval must cover it from both sides."""
    design, correlation, samples = task
    treated, spread, matched = TRIALS[design]
    rng = np.random.default_rng([round(100 * correlation), list(TRIALS).index(design)])
    arm, cluster, limits = treated.astype(int), np.arange(len(treated)), []
    columns = {"A": arm, "cluster": cluster, "set": cluster // (matched or len(arm))}
    model = {"graph": "A -> Y", "query": "E[Y(A=1) - Y(A=0)]", "count": "n", "cluster": "cluster", "adjust": "set"}
    for _ in range(samples):
        sizes = np.ceil(CLUSTER_SIZE * rng.lognormal(0, spread, len(arm))).astype(int)
        cases = rng.binomial(sizes, rng.beta(*np.array([RISKS[arm], 1 - RISKS[arm]]) * (1 / correlation - 1)))
        data = {name: np.tile(values, 2) for name, values in columns.items()}
        data |= {"Y": np.repeat([1, 0], len(arm)), "n": np.append(cases, sizes - cases)}
        interval = mismeasure.bounds(data, **model).queries[0].confidence
        limits.append((interval.lower, interval.upper))
    (low, high), effect = np.array(limits).T, RISKS[1] - RISKS[0]
    return f"{100 * np.mean((low <= effect) & (effect <= high)):.1f} ({np.mean(high - low):.2f})"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=1000)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--only", nargs="*", default=[*DESIGNS, *TRIALS])
    args = parser.parse_args()
    print("| Design | 50 an arm | 500 | 5,000 | Most refuted |\n|---|---|---|---|---|")
    with ProcessPoolExecutor(args.jobs) as pool:
        for design in (design for design in args.only if design in DESIGNS):
            samples = args.samples // 4 if design in ("front door", "non-linear") else args.samples
            cells = Workers(pool).map(design, study, [(design, size, samples) for size in (50, 500, 5000)])
            print(
                f"| {design} | {' | '.join(text for text, _ in cells)} | {max(share for _, share in cells):.1%} |",
                flush=True,
            )
        print(f"\n| Treated clusters | Correlation {' | '.join(map(str, CORRELATIONS))} |\n|---|---|---|---|")
        for design in (design for design in args.only if design in TRIALS):
            cells = Workers(pool).map(design, cluster_study, [(design, each, args.samples) for each in CORRELATIONS])
            print(f"| {design} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
