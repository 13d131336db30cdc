"""The share of items that `raters` labels rightly, beside crowd-kit's Dawid-Skene, on simulated crowds.

python benchmarks/crowds.py   (it needs crowd-kit)
"""

import numpy as np
import pandas
from crowdkit.aggregation import DawidSkene

import mismeasure

CLASSES, PER_ITEM = 4, 5


def crowd(ratings, workers, random):
    """Workers differ in skill and in how they err, and a few of them do most of the work."""
    truth, task = random.choice(CLASSES, ratings // PER_ITEM, p=[0.4, 0.3, 0.2, 0.1]), np.arange(ratings) // PER_ITEM
    skills = random.beta(3, 2, (workers, 1, 1))
    matrices = skills * np.eye(CLASSES) + (1 - skills) * random.dirichlet(np.full(CLASSES, 2), (workers, CLASSES))
    worker = random.choice(workers, ratings, p=random.dirichlet(np.ones(workers)))
    label = (matrices[worker, truth[task]].cumsum(axis=1)[:, :-1] < random.random((ratings, 1))).sum(axis=1)
    return pandas.DataFrame({"task": task, "worker": worker, "label": label}), truth


if __name__ == "__main__":
    print("| Ratings, workers | Right here | Right by crowd-kit |\n|---|---|---|")
    for ratings, workers in ((10_000, 300), (100_000, 200)):
        table, truth = crowd(ratings, workers, np.random.default_rng(2027))
        own = mismeasure.raters(table, item="task", rater="worker", rating="label").to_frame()["class"].astype(int)
        theirs = DawidSkene(n_iter=100).fit_predict(table).sort_index()
        print(f"| {ratings:,}; {workers:,} | {np.mean(own == truth):.3f} | {np.mean(theirs == truth):.3f} |")
