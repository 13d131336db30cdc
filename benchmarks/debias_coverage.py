"""How often the intervals of `debias` and `mean` cover the truth, and how wide they are beside PPI++.

python benchmarks/debias_coverage.py [--fits 500] [--jobs 2] [--data FOLDER] [WORD ...]   (words pick designs by name)

PPI++ is written out here, for linear and logistic scores. With --data, llm_judge.csv is resampled too.
"""

import argparse
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas
from scipy.special import expit

import mismeasure
from mismeasure.parallel import Workers

ROWS, LABELS, Z = 4_000, (50, 200, 1_000), 1.959964


def flipped(random, truth, chance):
    return 1.0 * (truth != (random.random(len(truth)) < chance))


def by_group(random, rows):
    g = random.integers(2, size=rows)
    y = 1.0 * (random.random(rows) < expit(-0.5 + 0.5 * g))
    return {"y": y, "x": g, "f": flipped(random, y, np.where(y == 0, 0.03 + 0.15 * g, 0.08 - 0.05 * g))}


def predictor(random, rows):
    x = random.normal(size=rows)
    return {"y": random.normal(0.5 * x), "x": x, "f": random.normal(x, 0.6)}


def score(random, rows):
    quality = random.normal(size=rows)
    human, judge = (np.clip(np.round(centre + random.normal(quality, 0.35)), 1, 5) for centre in (3, 3.6))
    return {"y": human, "f": judge}


def judges(random, rows):
    y = 1.0 * (random.random(rows) < 0.4)
    return {"y": y, "f": flipped(random, y, 0.15), "f2": flipped(random, y, 0.15)}


def rare(random, rows):
    y = 1.0 * (random.random(rows) < 0.03)
    return {"y": y, "f": flipped(random, y, np.where(y == 1, 0.2, 0.01))}


def by_verdict(random, rows):
    y = 1.0 * (random.random(rows) < 0.15)
    return {"y": y, "f": flipped(random, y, 0.1)}


def paired(random, rows):
    item, model = np.divmod(np.arange(rows), 2)
    y = 1.0 * (random.normal(0, 3, rows // 2)[item] + random.logistic(size=rows) + 0.3 * model > 0)
    return {"y": y, "x": model, "f": flipped(random, y, 0.15), "item": item}


def cohort(random, rows):
    x = 1.0 * (random.random(rows) < 0.4)
    time = random.exponential(np.exp(-0.7 * x))
    return {"y": np.minimum(time, 0.8), "died": 1 * (time < 0.8), "x": x, "f": flipped(random, x, 0.1)}


def real(path, random, rows):
    table = read(path)
    chosen = table.iloc[random.integers(len(table), size=rows)]
    return {"y": chosen.human.to_numpy(float), "f": chosen.judge_umbrela.to_numpy(float)}


read = cache(pandas.read_csv)
# Each design: its rows, the column with gaps, and its regression, if it is no mean.
DESIGNS = {
    "errors differ by group": (by_group, "y", "y ~ bernoulli(x)"),
    "a mismeasured predictor": (predictor, "x", "y ~ x"),
    "a 1 to 5 score": (score, "y", None),
    "two judges": (judges, "y", None),
    "sampled by the verdict": (by_verdict, "y", None),
    "paired": (paired, "y", None),
    "a rare outcome": (rare, "y", None),
    "Cox, a misclassified predictor": (cohort, "x", "y ~ cox(x, event=died)"),
}


def answer(design, table):
    """The corrected answer and that of the validated rows, each as its estimate and ends."""
    make, gap, model = design
    proxies = [name for name in ("f", "f2") if name in table]
    if model:
        found = mismeasure.debias(table, model=model, proxies={gap: proxies})
        return found.parameters["y.x"], found.validated_only["y.x"]
    options = {"by": "x", "cluster": "item"} if make is paired else {"sampled_by": "f"} if make is by_verdict else {}
    found = mismeasure.mean(table, truth="y", test=proxies, **options).to_dict()
    return found.get("difference", found), found.get("difference", found)["validated_only"]


def ppi(design, table, known):
    """The ends of PPI++ for the last coefficient, with its weight tuned for that."""
    make, gap, model = design
    true, guess = pandas.DataFrame(table), pandas.DataFrame(table | {gap: table["f"]})
    if make is paired:
        true, guess = (pandas.DataFrame({"y": np.diff(each.y)[::2]}) for each in (true, guess))
        known = known[::2]
    parts = [
        (np.c_[np.ones(len(t)), t[["x"] * bool(model)]], t.y.to_numpy())
        for t in (true[known], guess[known], guess[~known])
    ]
    logistic, slopes, weight = "bernoulli" in (model or ""), np.zeros(1 + bool(model)), 1.0
    for _ in range(2):
        for _ in range(8):
            means = [expit(x @ slopes) if logistic else x @ slopes for x, _ in parts]
            scores = [x * (y - mean)[:, None] for (x, y), mean in zip(parts, means, strict=True)]
            curves = [
                x.T * (m * (1 - m) if logistic else 1) @ x / len(x) for (x, _), m in zip(parts, means, strict=True)
            ]
            inverse = np.linalg.pinv(curves[0] + weight * (curves[2] - curves[1]))
            slopes = slopes + inverse @ (scores[0].mean(0) + weight * (scores[2].mean(0) - scores[1].mean(0)))
        own, near, far = (each @ inverse[-1] for each in scores)
        variance = (own - weight * near).var() / len(own) + weight**2 * far.var() / len(far)
        weight = np.clip(np.cov(own, near)[0, 1] / (1 + len(own) / len(far)) / np.r_[near, far].var(), 0, 1)
    return slopes[-1] - Z * variance**0.5, slopes[-1] + Z * variance**0.5


def trial(task):
    design, labels, seed = task
    make, gap, _ = design
    random = np.random.default_rng([labels, seed])
    table = make(random, ROWS)
    known = random.permutation(ROWS) < labels
    if make is paired:
        known = np.repeat(random.permutation(ROWS // 2) < labels, 2)
    if make is by_verdict:
        known = pandas.Series(random.random(ROWS)).groupby(table["f"]).rank().to_numpy() <= min(labels / 2, 500)
    try:
        corrected, alone = answer(design, table | {gap: np.where(known, table[gap], np.nan)})
    except mismeasure.InputError:
        return [np.nan] * 6
    rival = (np.nan, np.nan) if make in (by_verdict, cohort) else ppi(design, table, known)
    return [*(each[end] for each in (corrected, alone) for end in ("lower", "upper")), *rival]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--fits", type=int, default=500)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--data", type=Path)
    args = parser.parse_args()
    designs = DESIGNS | (
        {"llm_judge.csv": (partial(real, args.data / "llm_judge.csv"), "y", None)} if args.data else {}
    )
    print("| Design | Covers, % | Width | PPI++ covers, % | Refused |\n|---|---|---|---|---|")
    with ProcessPoolExecutor(args.jobs, multiprocessing.get_context("spawn")) as pool:
        for name, design in designs.items():
            if args.words and not any(word in name for word in args.words):
                continue
            truth, cells = answer(design, design[0](np.random.default_rng(0), 1_000_000))[0]["estimate"], []
            for labels in LABELS:
                ends = np.array(Workers(pool).map(name, trial, [(design, labels, seed) for seed in range(args.fits)]))
                lower, upper = (ends[~np.isnan(ends[:, 0]), side::2] for side in (0, 1))
                covers, widths = 100 * ((lower <= truth) & (truth <= upper)).mean(axis=0), (upper - lower).mean(axis=0)
                rival = "-" if np.isnan(widths[2]) else f"{covers[2]:.0f}"
                cells.append(
                    [f"{covers[0]:.1f}", f"{widths[0] / np.nanmin(widths[1:]):.2f}", rival, str(len(ends) - len(lower))]
                )
            print(f"| {name} | {' | '.join(', '.join(column) for column in zip(*cells, strict=True))} |", flush=True)


if __name__ == "__main__":
    main()
