"""The same jobs in other tools, each as a whole process: python benchmarks/peers.py NAME DATA.csv

It prints one answer, then the least ESS (or nan), then the seconds spent after imports where those are timed.
"""

import sys
import time
from pathlib import Path

import numpy as np


def full_program(data):
    """The paper's program, with one column for each response function, solved by HiGHS through SciPy."""
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    import oracle

    started = time.perf_counter()
    units = oracle.Population({"A": 2, "X": 6, "Y": 6}, {"X": ["A"], "Y": ["X"]}, ["A"], np.array([0.5, 0.5]))
    limits = [(units.mean(lambda v: abs(v("Y") - v("X")) > 2, A=arm), 0.01) for arm in (0, 1)]
    effect = units.mean(lambda v: v("X", A=1) - v("X", A=0))
    matrix, started = units.data_rows("AY")[1], time.perf_counter()
    return oracle.full_program(matrix, data["n"], limits, effect)[0], np.nan, time.perf_counter() - started


def causalboundingengine(data):
    from causalboundingengine.scenarios import BinaryIV

    z, a, y = (np.repeat(data[name], data["n"].astype(int)).astype(int) for name in "ZAY")
    return (BinaryIV(a, y, z).ATE.autobound()[0],)


def judgy(data):
    from judgy import estimate_success_rate

    seen, verdicts = ~np.isnan(data["human"]), data["judge"].astype(int)
    return estimate_success_rate(data["human"][seen].astype(int), verdicts[seen], verdicts[~seen])[:1]


def crowdkit(data):
    """A point estimate by EM, with no uncertainty."""
    import pandas
    from crowdkit.aggregation import DawidSkene

    return (DawidSkene(n_iter=100).fit(pandas.DataFrame(data).astype(int)).priors_[0],)


def main(name, path):
    table = np.genfromtxt(path, delimiter=",", names=True)
    data = {column: table[column] for column in table.dtype.names}
    if name in globals():
        found = globals()[name](data)
    else:
        import numpyro_models

        found = numpyro_models.fitted(name, data)
    print(*(*found, np.nan, np.nan)[:3])


if __name__ == "__main__":
    main(*sys.argv[1:])
