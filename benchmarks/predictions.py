"""Time `predict` on many new rows, from a saved fit of 1,000.

python benchmarks/predictions.py [--rows 1000000] [WORD ...]   (words pick models by name)
"""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import numpy as np
import pandas
from scipy.special import expit
from speed import process

import mismeasure

TWICE = "\n{v, w} ~ noisy(x)"
MODELS = {
    "linear": "y ~ x + z" + TWICE,
    "logistic": "ill ~ bernoulli(x + z)" + TWICE,
    "Poisson": "visits ~ poisson(x + z)" + TWICE,
    "with a group term": "y ~ x + z + (1 | g)" + TWICE,
    "misclassified predictor": "u ~ x + z\nx ~ bernoulli(z)\nt ~ misclassified(x, sensitivity=0.9, specificity=0.9)",
}


def people(rows, random):
    z = random.normal(size=rows)
    x, exposed = random.normal(z / 2), random.binomial(1, expit(z))
    columns = {"z": z, "v": random.normal(x, 0.6), "w": random.normal(x, 0.6), "y": random.normal(x - z)}
    columns |= {"ill": random.binomial(1, expit(x)), "visits": random.poisson(np.exp(x / 2))}
    columns |= {"t": np.where(random.random(rows) < 0.9, exposed, 1 - exposed), "u": random.normal(exposed + z)}
    return pandas.DataFrame(columns | {"g": random.integers(30, size=rows)}).round(4)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--rows", type=int, default=1_000_000)
    args, random = parser.parse_args(), np.random.default_rng(2027)
    print("| Model | Command, s | MB |\n|---|---|---|")
    with TemporaryDirectory() as name:
        folder, fitted = Path(name), people(1_000, random)
        duckdb.from_df(people(args.rows, random)).write_csv(str(folder / "new.csv"))
        for title, model in MODELS.items():
            if not args.words or any(word in title for word in args.words):
                mismeasure.fit(fitted, model=model, latent="x").save(folder / "saved")
                command = [
                    Path(sys.executable).with_name("mismeasure"),
                    "predict",
                    "saved",
                    "new.csv",
                    "--out",
                    "out.csv",
                ]
                _, seconds, megabytes = process(command, folder, patience=0)
                print(f"| {title} | {seconds:.1f} | {megabytes:.0f} |", flush=True)


if __name__ == "__main__":
    main()
