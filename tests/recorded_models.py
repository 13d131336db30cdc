"""The example and benchmark models whose log likelihoods are recorded, the latter at a small size."""

import workloads

import mismeasure
from mismeasure.api.examples import FOLDER

BENCHMARKS = {
    "divorce workload": workloads.divorce,
    "linear": lambda: workloads.regression(300),
    "logistic": lambda: workloads.regression(300, binary=True),
    "logistic, 3 noisy predictors": lambda: workloads.regression(200, binary=True, noisy=3),
    "paternity workload": lambda: workloads.paternity(100),
    "random slopes": workloads.slopes,
    "classes within schools": workloads.schools,
    "occupancy workload": lambda: workloads.occupancy(100),
    "item response": lambda: workloads.items(100, 8),
}
RATED = {"two classes": 2, "four classes": 4}
EXAMPLES = [
    "divorce",
    "divorce_both",
    "factors",
    "hurdle",
    "items",
    "occupancy",
    "paternity",
    "recall_attenuated",
    "recall_inflated",
    "three_tests",
]
NAMES = [*EXAMPLES, *BENCHMARKS, *RATED]


def data_and_keys(name):
    if name in BENCHMARKS:
        workload = BENCHMARKS[name]()
        return workload.table, workload.keys
    if name in RATED:
        family = "bernoulli" if RATED[name] == 2 else "categorical"
        model = f"kind[task] ~ {family}(1)\nlabel ~ misclassified(kind, by=worker)"
        return workloads.ratings(500, 4, RATED[name]).table, {"model": model, "latent": ["kind"]}
    folder = FOLDER / name
    keys, design = mismeasure.read_model(folder / "model.toml"), folder / "design.csv"
    if not (folder / "simulate.toml").is_file():
        return folder / "data.csv", keys
    given = {"rows": None if design.is_file() else 300, **mismeasure.read_model(folder / "simulate.toml")}
    return mismeasure.simulate(design if design.is_file() else None, **given).columns(), keys
