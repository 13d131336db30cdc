"""The same jobs in other tools, each as a whole process: python benchmarks/peers.py NAME DATA.csv [MODEL]

It prints one answer, and then any of: the least ESS, the seconds spent after imports, and its interval's width.
"""

import sys
import time
from itertools import permutations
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


def autobounds(data, model):
    """The lower end. It builds the full program over response functions, for SCIP."""
    import pandas
    from autobounds import DAG, causalProblem

    table = pandas.DataFrame({name: values.astype(int) for name, values in data.items() if name.isupper()})
    table["prob"] = (weights := data.get("p", data.get("n"))) / weights.sum()
    levels = int(data["Y"].max()) + 1
    edges = {"instrument": "Z -> A, A -> Y, U -> A, U -> Y", "trial": "A -> X, X -> Y, U -> X, U -> Y"}
    graph = DAG()
    graph.from_structure(edges.get(model, "A -> X, X -> Y"), unob="U" if model in edges else "")
    problem = causalProblem(graph, dict.fromkeys("XY", levels) if model == "trial" else {})
    problem.load_data(table)
    if model == "instrument":
        problem.set_ate("A", "Y")
    elif model == "trial":
        for arm in (0, 1):
            wrong = [problem.p(f"X(A={arm})={x}&Y(A={arm})={y}") for x, y in permutations(range(levels), 2)]
            problem.add_assumption(sum(wrong[1:], wrong[0]), "<=", 0.1)
        problem.set_estimand(problem.E("X(A=1)") - problem.E("X(A=0)"))
    else:
        for level in (0, 1):
            problem.add_assumption(problem.p(f"Y(X={level})={level}"), ">=", 0.75)
        problem.set_estimand(problem.p("X=1"))
    return (problem.write_program().run_scip(verbose=False, theta=1e-4, maxtime=60)[0]["dual"],)


def numpyro(data, model):
    import numpyro_models

    return numpyro_models.fitted(model, data)


def nutpie(data, model):
    import pymc_models

    return pymc_models.fitted(model, data)


def judgy(data):
    from judgy import estimate_success_rate

    seen, verdicts = ~np.isnan(data["human"]), data["judge"].astype(int)
    return estimate_success_rate(data["human"][seen].astype(int), verdicts[seen], verdicts[~seen])[:1]


def ppi(data, model):
    """The middle of the interval of PPI++, for a mean or for a logistic slope."""
    import ppi_py

    seen, guess = ~np.isnan(data["human"]), data["judge"]
    if model == "mean":
        return (np.mean(ppi_py.ppi_mean_ci(data["human"][seen], guess[seen], guess[~seen], alpha=0.05)),)
    terms = np.column_stack([np.ones(len(guess)), data["other"]])
    ends = ppi_py.ppi_logistic_ci(terms[seen], data["human"][seen], guess[seen], terms[~seen], guess[~seen], alpha=0.05)
    return (np.mean(ends, axis=0)[1],)


def crowdkit(data):
    """A point estimate by EM, with no uncertainty."""
    import pandas
    from crowdkit.aggregation import DawidSkene

    return (DawidSkene(n_iter=100).fit(pandas.DataFrame(data).astype(int)).priors_[0],)


def dualbounds(data):
    """The lower end, with the chances of the arms learnt, as ours are."""
    from dualbounds.generic import DualBounds

    covariates = np.column_stack([column for name, column in data.items() if name.startswith("x")])
    found = DualBounds(lambda y0, y1, x: y0 < y1, data["Y"], data["A"], covariates).fit(verbose=False)
    return found.estimates[0], np.nan, np.nan, min(found.cis[1], 1) - max(found.cis[0], 0)


def main(name, path, *model):
    table = np.genfromtxt(path, delimiter=",", names=True)
    data = {column: table[column] for column in table.dtype.names}
    print(*globals()[name](data, *model))


if __name__ == "__main__":
    main(*sys.argv[1:])
