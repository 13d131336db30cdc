"""Seeded inputs for the speed benchmark. Each is a command, its keys or options, and a table."""

from dataclasses import replace
from itertools import product

import awkward
import numpy as np
import pandas
import tutorials
from base import Workload, random, real
from bounds_coverage import DESIGNS
from scipy.special import expit
from scipy.stats import binom

PRIORS = {"intercepts": "normal(0, 1.5)", "slopes": "normal(0, 1)", "sds": "exponential(1)"}
FAR = "P(abs(Y - X) > 2) <= eps under each A"
WRONG = "P(Y != X) <= 0.1 under each A"
MONOTONE = ["monotone(A, X)", "monotone(X, Y)", FAR]
SLACKS = ["monotone(A, X, slack=0.02)", "monotone(X, Y, slack=0.02)", FAR, "symmetric(X, Y, slack=0.01) under each A"]
EFFECT = "E[X(A=1) - X(A=0)]"


def trial(levels, assume, arms=2, units=None, **options):
    shares = [0.98 * binom.pmf(range(levels), levels - 1, p) + 0.02 / levels for p in np.linspace(0.28, 0.63, arms)]
    table = pandas.DataFrame(product(range(arms), range(levels)), columns=["A", "Y"])
    table["n"] = (
        np.ravel(shares) / arms if units is None else np.ravel([random().multinomial(units, s) for s in shares])
    )
    keys = {
        "graph": "A -> X -> Y; X <-> Y",
        "latent": {"X": list(range(levels))},
        "assume": assume,
        "constants": {"eps": 0.01},
    }
    keys |= {"query": EFFECT, "probability" if units is None else "count": "n"}
    return Workload(options.pop("command", "bounds"), keys, table, **options)


def judges(count):
    rows = [
        (z, a, y, (take if a else 1 - take) * binom.pmf(y, 5, 0.3 + 0.3 * a) / count)
        for z, take in enumerate(np.linspace(0.1, 0.9, count))
        for a, y in product((0, 1), range(6))
    ]
    found = trial(6, MONOTONE)
    keys = found.keys | {"graph": "Z -> A -> X -> Y; U -> {A, X, Y}", "confounders": ["U"]}
    return Workload("bounds", keys, pandas.DataFrame(rows, columns=["Z", "A", "Y", "n"]))


def vitamin_a():
    """Sommer and Zeger (1991)."""
    rows = [(0, 0, 0, 74), (0, 0, 1, 11514), (1, 0, 0, 34), (1, 0, 1, 2385), (1, 1, 0, 12), (1, 1, 1, 9663)]
    keys = {"graph": "Z -> A -> Y; A <-> Y", "query": "E[Y(A=1) - Y(A=0)]", "count": "n"}
    return Workload(
        "bounds",
        keys,
        pandas.DataFrame(rows, columns=list("ZAYn")),
        peers=("causalboundingengine", "autobounds instrument"),
        answer="queries/0/lower",
        within=1e-3,
    )


def strata(count, rows=100):
    rng, site = random(), np.repeat(np.arange(count), rows)
    arm = rng.integers(0, 2, len(site))
    outcome = rng.random(len(site)) < expit(rng.normal(size=count)[site] + arm)
    keys = trial(2, ["P(Y != X) <= 0.05 under each A"]).keys | {"adjust": "site"}
    del keys["probability"]
    return Workload("bounds", keys, pandas.DataFrame({"site": site, "A": arm, "Y": outcome.astype(int)}))


def continuous(name, rows):
    design = DESIGNS[name]
    return Workload("bounds", design.keys, pandas.DataFrame(design.draw(random(), rows)))


def with_covariates():
    found = continuous("a continuous trial", 1000)
    return replace(found, peers=("dualbounds",), answer="queries/0/lower", within=0.06)


def formulas(*sizes):
    levels = {name: list(range(size)) for name, size in zip("ZAY", sizes, strict=True)}
    keys = {"graph": "Z -> A -> Y; A <-> Y", "levels": levels, "query": "P(Y(A=1) = 1) - P(Y(A=0) = 1)"}
    return Workload("bounds", keys, None, {"symbolic": True})


def many_rows(count):
    rng, keys = random(), trial(6, MONOTONE).keys
    del keys["probability"]
    arm = rng.integers(0, 2, count, dtype=np.int8)
    return Workload("bounds", keys, pandas.DataFrame({"A": arm, "Y": rng.binomial(5, 0.3 + 0.3 * arm).astype(np.int8)}))


def nondifferential(parents, reports, query, levels=2):
    """A random population on a graph without confounders. `reports` maps each report to its truth."""
    rng, nodes = random(), list(parents)
    joint = np.ones([levels] * len(nodes))
    for node, causes in parents.items():
        table = rng.dirichlet(np.full(levels, 5), [levels] * len(causes))
        table = 0.2 * table + 0.8 * np.eye(levels) if node in reports else table
        joint = joint * table.reshape([levels if other in (*causes, node) else 1 for other in nodes])
    truths = set(reports.values())
    observed = [node for node in nodes if node not in truths]
    table = pandas.DataFrame(product(range(levels), repeat=len(observed)), columns=observed)
    table["p"] = joint.sum(axis=tuple(nodes.index(node) for node in truths)).ravel()
    keys = {
        "graph": "; ".join(f"{cause} -> {node}" for node, causes in parents.items() for cause in causes),
        "latent": {truth: list(range(levels)) for truth in sorted(truths)},
        "assume": [
            f"P({report} = {k} | {truth} = {k}) >= 0.75" for report, truth in reports.items() for k in range(levels)
        ],
    }
    return Workload("bounds", keys | {"query": query, "probability": "p", "time_limit": 20}, table)


def chain(levels):
    return nondifferential({"A": [], "X": ["A"], "Y": ["X"]}, {"Y": "X"}, "E[X]", levels)


def regression(rows, *, binary=False, noisy=1, peer=True):
    rng = random()
    z = rng.normal(size=rows)
    table, lines, eta = {"z": z}, [], 0.3 - 0.4 * z
    for i in range(noisy):
        x, table[f"se{i}"] = 0.5 * z + rng.normal(size=rows), rng.uniform(0.3, 1, rows)
        table[f"w{i}"], eta = rng.normal(x, table[f"se{i}"]), eta + 0.7 * x
        lines += [f"x{i} ~ z", f"w{i} ~ noisy(x{i}, sd=se{i})"]
    table["y"] = rng.binomial(1, expit(eta)) if binary else rng.normal(eta)
    latent = [f"x{i}" for i in range(noisy)]
    lines.append(f"y ~ {'bernoulli' if binary else 'normal'}({' + '.join([*latent, 'z'])})")
    keys = {"model": "\n".join(lines), "latent": latent, "priors": PRIORS}
    return _fit(keys, table, "regression" if peer else None, "y.x0")


def cohort(rows, covariates=4, again=0.1):
    rng, names = random(), [f"z{i}" for i in range(covariates)]
    table = pandas.DataFrame(rng.normal(size=(rows, covariates)), columns=names)
    x = 0.3 * table.z0 + rng.normal(size=rows)
    times, ends = 12 * rng.weibull(1.4, rows) * np.exp(-0.3 * x - 0.1 * table.sum(axis=1)), rng.uniform(2, 12, rows)
    table["w1"], table["w2"] = rng.normal(x, 0.6), np.where(rng.random(rows) < again, rng.normal(x, 0.6), np.nan)
    table["t"], table["d"] = np.minimum(times, ends), (times < ends).astype(int)
    return _cohort(table, names)


def nhanes():
    """Keogh and Bartlett's, or else data of the same size."""
    if (table := real("nhanes_survival.csv")) is None:
        return cohort(2_667)
    table = table.dropna(subset="sbp1").rename(columns={"sbp1": "w1", "sbp2": "w2"})
    return _cohort(table, ["sex", "age", "smoke", "diabetes"])


def _cohort(table, covariates):
    keys = {"model": f"t ~ cox(x + {' + '.join(covariates)}, event=d)\n{{w1, w2}} ~ noisy(x)", "latent": ["x"]}
    return Workload("fit", keys, table, peers=("R regression_calibration",), answer="parameters/t.x/mean", within=0.02)


def smooth():
    """Berry, Carroll and Ruppert's trial, or else data of the same size. The error's variance is 0.35."""
    if (table := real("bcr.csv")) is None:
        rng = random()
        x, treated = rng.normal(0, 0.8, 490), rng.random(490) < 0.5
        table = pandas.DataFrame({"status": np.where(treated, "treatment", "control"), "w": rng.normal(x, 0.35**0.5)})
        table["y"] = rng.normal(np.sin(1.5 * x) - 0.5 * treated, 0.6)
    return Workload("fit", {"model": "y ~ s(x) + status\nw ~ noisy(x, sd=sqrt(0.35))", "latent": ["x"]}, table)


def survey(design):
    workload, rng = regression(5_000, binary=True, peer=False), random()
    table = workload.table.assign(stratum=rng.integers(15, size=5_000), psu=rng.integers(2, size=5_000))
    table["people"] = rng.lognormal(-0.7 * table.y, 0.5)
    keys = {"weight": "people", "cluster": "psu", "strata": "stratum"} if design else {}
    return replace(workload, keys=workload.keys | keys, table=table)


def divorce():
    rng, table = random(), {}
    table["age"], population = rng.normal(size=50), np.exp(rng.normal(1.3, 1, 50))
    marriage = rng.normal(-0.7 * table["age"], 0.5)
    for name, truth in (
        ("marriage", marriage),
        ("divorce", rng.normal(0.3 * marriage - 0.5 * table["age"], 0.6)),
    ):
        table[f"{name}_se"] = (0.7 if name == "marriage" else 0.9) / np.sqrt(population)
        table[f"{name}_obs"] = rng.normal(truth, table[f"{name}_se"])
    lines = (
        "divorce ~ age + marriage\nmarriage ~ age\ndivorce_obs ~ noisy(divorce, sd=divorce_se)\nmarriage_obs ~ "
        "noisy(marriage, sd=marriage_se)"
    )
    return _fit({"model": lines, "latent": ["divorce", "marriage"], "priors": PRIORS}, table, "divorce", "divorce.age")


def paternity(children=1000, peer=True):
    rng = random()
    mother, dyad = rng.integers(0, children // 10, children), rng.integers(0, children // 5, children)
    extra = rng.random(children) < expit(
        -0.3 + rng.normal(0, 0.8, children)[mother] + rng.normal(0, 0.6, children)[dyad]
    )
    table = {"mother": mother, "dyad": dyad, "test": (extra | (rng.random(children) < 0.05)).astype(int)}
    lines = (
        "extra ~ bernoulli(1 + (1 | mother) + (1 | dyad))\ntest ~ misclassified(extra, sensitivity=1, specificity=0.95)"
    )
    return _fit(
        {"model": lines, "latent": ["extra"], "priors": PRIORS},
        table,
        "paternity" if peer else None,
        "extra.Intercept",
    )


def slopes():
    rng = random()
    group = np.repeat(np.arange(60), np.exp(rng.normal(3, 1, 60)).astype(int) + 2)
    x, se = rng.normal(size=len(group)), rng.uniform(0.3, 1, len(group))
    y = rng.normal(rng.normal(0, 0.8, 60)[group] + rng.normal(0.7, 0.4, 60)[group] * x)
    keys = {"model": "x ~ 1\nw ~ noisy(x, sd=se)\ny ~ x + (1 + x | g)", "latent": ["x"], "priors": PRIORS}
    return _fit(keys, {"g": group, "w": rng.normal(x, se), "se": se, "y": y}, "slopes", "y.x")


def schools():
    rng = random()
    home = np.repeat(np.arange(50), rng.integers(2, 7, 50))
    group = np.repeat(np.arange(len(home)), rng.integers(5, 30, len(home)))
    x = rng.normal(size=len(group))
    y = rng.normal((rng.normal(0, 0.6, 50)[home] + rng.normal(0, 0.4, len(home)))[group] + 0.5 * x, 0.8)
    lines = "x ~ 1\nw ~ noisy(x, sd=0.6)\ny ~ x + (1 | school) + (1 | class)"
    table = {"school": home[group], "class": group, "w": rng.normal(x, 0.6), "y": y}
    return _fit({"model": lines, "latent": ["x"], "priors": PRIORS}, table, "schools", "y.x")


def occupancy(sites=2000, peer=True):
    rng, site = random(), np.repeat(np.arange(sites), 4)
    forest, wind = rng.normal(size=sites), rng.normal(size=len(site))
    seen = (rng.random(sites) < expit(0.3 + forest))[site] & (rng.random(len(site)) < expit(-0.2 - 0.7 * wind))
    lines = (
        "occupied[site] ~ bernoulli(forest)\ndetected ~ misclassified(occupied, sensitivity=logistic(wind), "
        "specificity=1)"
    )
    table = {"site": site, "forest": forest[site], "wind": wind, "detected": seen.astype(int)}
    return _fit(
        {"model": lines, "latent": ["occupied"], "priors": PRIORS},
        table,
        "occupancy" if peer else None,
        "occupied.forest",
    )


def items(people=1000, count=20, peer=True):
    rng, (person, item) = random(), np.indices((people, count)).reshape(2, -1)
    eta = rng.normal(size=count)[item] + rng.lognormal(0, 0.3, count)[item] * rng.normal(size=people)[person]
    keys = {
        "model": "ability[person] ~ normal(0, sd=1)\ny ~ item_response(ability, item=item)",
        "latent": ["ability"],
    }
    keys["priors"] = {"y.discrimination": "lognormal(0, 0.5)", "y.easiness": "normal(0, 1.5)"}
    return _fit(
        keys,
        {"person": person, "item": item, "y": rng.binomial(1, expit(eta))},
        "items" if peer else None,
        "y.discrimination[0]",
    )


def _fit(keys, table, model, parameter):
    peers = (f"numpyro {model}", f"nutpie {model}") if model else ()
    return Workload(
        "fit", keys, pandas.DataFrame(table), peers=peers, answer=f"parameters/{parameter}/mean", within=0.03
    )


def judge(rows):
    rng = random()
    truth = rng.random(rows) < 0.6
    verdict = np.where(rng.random(rows) < np.where(truth, 0.9, 0.8), truth, ~truth)
    table = pandas.DataFrame({"judge": verdict.astype(int), "human": np.where(rng.random(rows) < 0.1, truth, np.nan)})
    return Workload("prevalence", {}, table, {"test": "judge", "truth": "human"}, ("judgy",), "posterior/median", 0.02)


def ratings(count, raters, classes):
    rng, item = random(), np.repeat(np.arange(count // 5), 5)
    truth, rater = rng.integers(0, classes, count // 5)[item], rng.integers(0, raters, count)
    rating = np.where(rng.random(count) < rng.uniform(0.5, 0.9, raters)[rater], truth, rng.integers(0, classes, count))
    options = {"item": "task", "rater": "worker", "rating": "label"}
    return Workload(
        "raters",
        {},
        pandas.DataFrame({"task": item, "worker": rater, "label": rating}),
        options,
        ("crowdkit",),
        "shares/0/mean",
        0.02,
    )


def crowd(count, raters):
    return ratings(count, raters, 5)


def ratings_as_a_model():
    """The model that `raters` builds, written out so that its ESS can be set to a sampler's."""
    model = "kind[task] ~ bernoulli(1)\nlabel ~ misclassified(kind, by=worker)"
    keys = {"model": model, "latent": ["kind"], "query": "P(kind = 0)"}
    return Workload("fit", keys, ratings(2_000, 10, 2).table, None, ("numpyro raters",), "queries/0/mean", 0.02)


def dogs():
    """Zhou and others' breeds, or else data of the same size."""
    workload, table = crowd(8_070, 109), real("crowd_dogs.csv")
    if table is None:
        return workload
    return replace(workload, table=table.rename(columns={"item": "task"}).drop(columns="truth"))


def labelled(rows, validated, covariates):
    """A logistic regression with a predictor that a model labelled."""
    rng, names = random(), [f"z{i}" for i in range(covariates)]
    table = pandas.DataFrame(rng.normal(size=(rows, covariates)).round(3), columns=names)
    x = rng.binomial(1, expit(table.z0))
    table["y"], table["guess"] = rng.binomial(1, expit(x - table.z1)), x ^ (rng.random(rows) < 0.1)
    table["x"] = np.where(np.arange(rows) < validated, x, np.nan)
    return Workload("debias", {"model": f"y ~ bernoulli(x + {' + '.join(names)})", "proxies": {"x": ["guess"]}}, table)


def complaints():
    """Pan and Chen's, or else data of the same size."""
    if (table := real("panchen.csv")) is None:
        return labelled(1_412, 500, 5)
    model = "SendOrNot ~ bernoulli(prefecWrong + connect2b + prevalence + regionj + groupIssue + countyWrong)"
    return Workload("debias", {"model": model, "proxies": {"countyWrong": ["pred_countyWrong"]}}, table)


def two_by_two():
    table = pandas.DataFrame({"case": [1, 1, 0, 0], "exposed": [1, 0, 1, 0], "n": [15, 85, 8, 92]})
    options = {
        "exposure": "exposed",
        "outcome": "case",
        "count": "n",
        "sensitivity": "0.9",
        "specificity": "0.85..1",
    }
    return Workload("table", {}, table, options)


RISK = "E[Y(X=1) - Y(X=0)]"
WORKLOADS = {
    "trial, 6 levels": lambda: trial(6, [FAR], peers=("full_program",), answer="queries/0/lower"),
    "trial, 4 levels": lambda: trial(4, [WRONG], peers=("autobounds trial",), answer="queries/0/lower", within=1e-3),
    "trial, 41 levels": lambda: trial(41, MONOTONE),
    "trial, 101 levels": lambda: trial(101, MONOTONE),
    "trial, 21 levels, every assumption": lambda: trial(
        21, [*MONOTONE, "symmetric(X, Y, slack=0.01) under each A", "decaying(X, Y) under each A"]
    ),
    "trial, 30 levels, several slacks": lambda: trial(30, SLACKS),
    "three arms, 11 levels": lambda: trial(11, MONOTONE, arms=3),
    "instrument, 100 levels": lambda: judges(100),
    "vitamin A, with its interval": vitamin_a,
    "trial, 21 levels, with its interval": lambda: trial(21, MONOTONE, units=2000),
    "ladder, 6 levels": lambda: trial(6, MONOTONE, units=500, command="ladder"),
    "sweep, 100 points": lambda: trial(6, MONOTONE, command="sweep", options={"vary": "eps=0:0.5:100"}),
    "sweep, 100 points with intervals": lambda: trial(
        6, MONOTONE, units=500, command="sweep", options={"vary": "eps=0:0.5:100"}
    ),
    "100 strata": lambda: strata(100),
    "1,000 strata": lambda: strata(1000),
    "continuous, a corrupted mean of 100,000 values": lambda: continuous("a corrupted mean", 100_000),
    "continuous, their median": lambda: continuous("a corrupted median", 100_000),
    "continuous, Lee's bounds on 100,000 rows": lambda: continuous("Lee's bounds", 100_000),
    "30 covariates, 1,000 rows": with_covariates,
    "8 covariates, 100,000 rows": lambda: continuous("a binary trial", 100_000),
    "formulas, levels 5, 2, 2": lambda: formulas(5, 2, 2),
    "formulas, levels 3, 2, 3": lambda: formulas(3, 2, 3),
    "formulas, levels 6, 2, 2": lambda: formulas(6, 2, 2),
    "5 million rows": lambda: many_rows(5_000_000),
    "50 million rows": lambda: many_rows(50_000_000),
    "non-linear, 2 levels": lambda: replace(
        chain(2), peers=("autobounds chain",), answer="queries/0/lower", within=1e-3
    ),
    "non-linear, 3 levels": lambda: chain(3),
    "non-linear, 4 levels": lambda: chain(4),
    "non-linear, 5 levels": lambda: chain(5),
    "non-linear, exposure": lambda: nondifferential({"X": [], "W": ["X"], "Y": ["X"]}, {"W": "X"}, RISK),
    "non-linear, three proxies": lambda: nondifferential(
        {"X": [], "U": ["X"], "V": ["X"], "W": ["X"]}, dict.fromkeys("UVW", "X"), "E[X]"
    ),
    "non-linear, exposure and outcome": lambda: nondifferential(
        {"X": [], "Y": ["X"], "W": ["X"], "V": ["Y"]}, {"W": "X", "V": "Y"}, RISK
    ),
    "non-linear, confounder": lambda: nondifferential(
        {"C": [], "W": ["C"], "X": ["C"], "Y": ["C", "X"]}, {"W": "C"}, RISK
    ),
    "divorce": divorce,
    "linear, 10,000 rows": lambda: regression(10_000),
    "linear, 100,000 rows": lambda: regression(100_000, peer=False),
    "linear, a million rows": lambda: regression(1_000_000, peer=False),
    "logistic, 5,000 rows": lambda: regression(5_000, binary=True),
    "logistic, 3 noisy predictors": lambda: regression(3_000, binary=True, noisy=3),
    "Cox, NHANES": nhanes,
    "Cox, 100,000 rows": lambda: cohort(100_000, 10, 1),
    "smooth of a noisy predictor": smooth,
    "survey, without its design": lambda: survey(False),
    "survey, with its design": lambda: survey(True),
    "paternity": paternity,
    "paternity, 10,000 children": lambda: paternity(10_000, peer=False),
    "random slopes, unbalanced": slopes,
    "classes within schools": schools,
    "occupancy": occupancy,
    "occupancy, 20,000 sites": lambda: occupancy(20_000, peer=False),
    "item response": items,
    "item response, 200 items": lambda: items(count=200, peer=False),
    **awkward.WORKLOADS,
    "prevalence from counts": lambda: Workload(
        "prevalence",
        {},
        None,
        {"positive": 50, "tested": 3330, "sensitivity": "103/122", "specificity": "399/401"},
    ),
    "prevalence, a judge": lambda: judge(5_000),
    "table": two_by_two,
    "raters, 2,000 ratings": lambda: ratings(2_000, 10, 2),
    "raters, as a model": ratings_as_a_model,
    "crowd, dogs": dogs,
    "crowd, 100,000 ratings by 200": lambda: crowd(100_000, 200),
    "crowd, a million ratings by 5,000": lambda: crowd(1_000_000, 5_000),
    "debias, Pan and Chen": complaints,
    "debias, a million rows": lambda: labelled(1_000_000, 5_000, 10),
    **tutorials.WORKLOADS,
}
