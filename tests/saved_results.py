"""One small result of each kind. `python tests/saved_results.py` writes those that the format's folder lacks."""

from pathlib import Path

import numpy as np
from study_models import simulated

import mismeasure
from mismeasure.present.archive import VERSION

FOLDER = Path(__file__).parent / "saved"
TRIAL = {"Y": [0, 1], "n": [700, 300]}
BOUNDED = {
    "graph": "X -> Y; X <-> Y",
    "latent": {"X": [0, 1]},
    "assume": "P(Y != X) <= eps",
    "constants": {"eps": 0.1},
    "query": "P(X = 1)",
    "count": "n",
}
RATES = {"sensitivity": 0.9, "specificity": 0.95}
NEW_ROWS = {
    "fit": {"v": [0.5, -1], "w": [1, None], "z": [0, 1], "site": ["north", "south"], "g": [3, 99]},
    "raters": {"item": ["new"] * 3, "rater": [0, 1, 2], "rating": [1, 1, 0]},
}


def cohort():
    model = "y ~ cox(ns(x, df=2) + z + (1 | g), event=died, by=site)\n{v, w} ~ noisy(x)"
    return simulated("cox", 200)[0], {"model": model, "latent": "x", "query": "P(y(x=1) <= 0.5)", "ess": 100}


def ratings():
    random = np.random.default_rng(0)
    truth = np.repeat(random.integers(2, size=40), 3)
    return {"item": np.arange(120) // 3, "rater": np.arange(120) % 3, "rating": truth ^ (random.random(120) < 0.15)}


JUDGED = {"judge": [1, 1, 0, 0, 1, 0], "human": [1, 0, 1, 0, None, None], "n": [80, 20, 10, 90, 900, 900]}
SCORED = {"truth": "human", "test": "judge", "count": "n"}
KINDS = {
    "debias": lambda: mismeasure.debias(JUDGED, model="human ~ bernoulli(1)", proxies={"human": "judge"}, count="n"),
    "mean": lambda: mismeasure.mean(JUDGED, **SCORED),
    "plan": lambda: mismeasure.plan(JUDGED, width=0.07, **SCORED),
    "bounds": lambda: mismeasure.bounds(TRIAL, **BOUNDED),
    "formulas": lambda: mismeasure.bounds(symbolic=True, levels={"Y": [0, 1]}, **BOUNDED | {"count": None}),
    "ladder": lambda: mismeasure.ladder(TRIAL, **BOUNDED),
    "sweep": lambda: mismeasure.sweep(TRIAL, vary="eps=0:0.4:3", **BOUNDED),
    "fit": lambda: mismeasure.fit(cohort()[0], **cohort()[1]),
    "simulate": lambda: mismeasure.simulate(rows=5, model="y ~ poisson(1)", priors={"y.Intercept": 1}),
    "prevalence": lambda: mismeasure.prevalence(positive=30, tested=100, above=0.1, **RATES),
    "table": lambda: mismeasure.table(
        {"e": [0, 1, 0, 1], "d": [0, 0, 1, 1], "n": [80, 20, 60, 40]},
        exposure="e",
        outcome="d",
        misclassified="exposure",
        count="n",
        **RATES,
    ),
    "raters": lambda: mismeasure.raters(ratings(), item="item", rater="rater", rating="rating"),
    "compare": lambda: mismeasure.compare(cohort()[0], models={"flat": {"model": "v ~ 1"}, "line": {"model": "v ~ z"}}),
}

if __name__ == "__main__":
    (FOLDER / str(VERSION)).mkdir(parents=True, exist_ok=True)
    for kind, make in KINDS.items():
        if not (path := FOLDER / str(VERSION) / f"{kind}.zip").exists():
            make().save(path)
            path.with_suffix(".txt").write_text(repr(saved := mismeasure.load(path)), encoding="utf-8")
            if kind in NEW_ROWS:
                saved.predict(NEW_ROWS[kind]).to_csv(path.with_suffix(".csv"), index=False)
