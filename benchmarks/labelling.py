"""The loop of `plan --next`: its coverage, and how many labels drawn at random would be as precise.

python benchmarks/labelling.py [--studies 500]
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas
from scipy.special import expit

import mismeasure

ROWS, PILOT, ROUND, ROUNDS = 20_000, 200, 200, 2
SCORED = {"truth": "human", "test": "judge"}


def probability(random, rows):
    judge = expit(random.normal(-3, 4, rows))
    return judge.round(3), 1.0 * (random.random(rows) < judge)


def verdict(random, rows):
    truth = 1.0 * (random.random(rows) < 0.4)
    return np.abs(truth - (random.random(rows) < 0.15)), truth


def study(make, seed, folder):
    """The answers after the planned labels, and after as many drawn at random."""
    judge, truth = make(np.random.default_rng([1, seed]), ROWS)
    data, even = (
        pandas.DataFrame({"judge": judge, "human": np.where(np.arange(ROWS) < labels, truth, np.nan)})
        for labels in (PILOT, PILOT + ROUNDS * ROUND)
    )
    for turn in range(ROUNDS):
        rule = {"sampled_with": "chance"} if turn else {}
        mismeasure.plan(data, next=ROUND, out=folder / "next.csv", seed=ROUNDS * seed + turn, **SCORED, **rule)
        data = pandas.read_csv(folder / "next.csv")
        data["human"] = data.human.where(data.to_label == 0, truth)
    return mismeasure.mean(data, sampled_with="chance", **SCORED).to_dict(), mismeasure.mean(even, **SCORED).to_dict()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=500)
    count = parser.parse_args().studies
    print("| Judge | Covers, % | At random, % | Labels at random for the same width |\n|---|---|---|---|")
    with TemporaryDirectory() as folder:
        for name, make in (("gives a probability", probability), ("errs evenly", verdict)):
            truth = make(np.random.default_rng(0), 4_000_000)[1].mean()
            found = [study(make, seed, Path(folder)) for seed in range(count)]
            lower, upper = (np.array([[each[end] for each in pair] for pair in found]) for end in ("lower", "upper"))
            covers, (planned, even) = (
                100 * ((lower < truth) & (truth < upper)).mean(axis=0),
                (upper - lower).mean(axis=0),
            )
            labels = (PILOT + ROUNDS * ROUND) * (even / planned) ** 2
            print(f"| {name} | {covers[0]:.1f} | {covers[1]:.1f} | {labels:,.0f} |", flush=True)


if __name__ == "__main__":
    main()
