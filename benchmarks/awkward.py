"""Fits that lie off the quickest path: many parameters, several group terms, or a posterior far from normal."""

import numpy as np
import pandas
from base import Workload, random, real
from scipy.special import expit

DEMOCRACY = """
ind60 ~ 0
dem60 ~ 0 + ind60
dem65 ~ 0 + ind60 + dem60
x1 ~ 1 + offset(ind60)
{x2, x3} ~ ind60
y1 ~ 1 + offset(dem60)
y2 ~ dem60
y3 ~ dem60
y4 ~ dem60
y5 ~ 1 + offset(dem65)
y6 ~ dem65
y7 ~ dem65
y8 ~ dem65
y1 <-> y5
y2 <-> y4
y2 <-> y6
y3 <-> y7
y4 <-> y8
y6 <-> y8
"""
MEASURED = "{w1, w2} ~ noisy(x)\ny ~ x + z"


def democracy(rows=None):
    """Bollen's model. The real data have 75 rows."""
    rng, count = random(), rows or 75
    industry = rng.normal(0, 0.67, count)
    early = 1.5 * industry + rng.normal(0, 2, count)
    late = 0.57 * industry + 0.84 * early + rng.normal(0, 0.4, count)
    table = {f"x{i}": 4 + slope * industry + rng.normal(0, 0.4, count) for i, slope in enumerate((1, 2.2, 1.8), 1)}
    for i in range(8):
        table[f"y{i + 1}"] = 5 + (1.2 if i % 4 else 1) * (early, late)[i // 4] + rng.normal(0, 1.9, count)
    table = pandas.DataFrame(table) if rows or (found := real("democracy.csv")) is None else found
    keys = {"model": DEMOCRACY, "latent": ["ind60", "dem60", "dem65"]}
    return Workload("fit", keys, table, peers=("R democracy",), answer="parameters/dem65.dem60/mean", within=0.06)


def ticks():
    """Elston and others' grouse chicks, or else data of the same size."""
    if (table := real("grouseticks.csv")) is None:
        rng = random()
        brood, chick = np.sort(rng.integers(118, size=403)), np.arange(403)
        place, year = rng.integers(63, size=118)[brood], rng.integers(95, 98, 118)[brood]
        height = rng.normal(0, 36, 63)[place]
        eta = 0.4 + (year == 96) - 0.02 * height + sum(rng.normal(0, 0.6, 403)[g] for g in (brood, place, chick))
        table = pandas.DataFrame({"INDEX": chick, "BROOD": brood, "YEAR": year, "LOCATION": place, "cHEIGHT": height})
        table["TICKS"] = rng.poisson(np.exp(eta))
    keys = {"model": "TICKS ~ poisson(C(YEAR) + cHEIGHT + (1 | BROOD) + (1 | INDEX) + (1 | LOCATION))"}
    return Workload("fit", keys, table, peers=("R ticks",), answer="parameters/TICKS.cHEIGHT/mean", within=0.003)


def few_groups(count):
    rng = random()
    x, site = rng.normal(size=200), np.arange(200) % count
    y = rng.normal(rng.normal(0, 0.7, count)[site] + rng.normal(1, 0.4, count)[site] * x)
    return _fit("x ~ 1\nw ~ noisy(x, sd=0.5)\ny ~ x + (1 + x | site)", {"w": rng.normal(x, 0.5), "site": site, "y": y})


def censored():
    """Nine readings in ten lie below the limit of detection."""
    rng = random()
    z = rng.normal(size=200)
    x = rng.normal(z / 2)
    limit = round(float(np.quantile(x, 0.9)), 2)
    table = {"z": z, "seen": x.clip(limit), "y": rng.normal(x / 2 + z)}
    return _fit(f"x ~ z\nseen ~ censored(x, below={limit})\ny ~ x + z", table)


def five_items():
    """Bock and Lieberman's law school test, or else data of the same size."""
    if (table := real("lsat6.csv")) is None:
        rng = random()
        easiness = np.array([2.8, 1.0, 0.25, 1.3, 2.1])
        answers = rng.binomial(1, expit(easiness + 0.75 * rng.normal(size=(1_000, 1))))
        table = pandas.DataFrame(answers, columns=[f"item{i}" for i in range(1, 6)]).value_counts()
        table = table.reset_index(name="n")
    workload = _fit("x ~ normal(0, sd=1)\n{item1, item2, item3, item4, item5} ~ bernoulli(x)", table)
    workload.keys["count"] = "n"
    return workload


def skewed_truth(family):
    rng = random()
    z = rng.normal(size=300)
    x = rng.lognormal(z / 2, 0.6) if family == "lognormal" else z / 2 + rng.standard_t(4, 300)
    table = {"w1": rng.normal(x, 0.6), "w2": rng.normal(x, 0.6), "y": rng.normal(x + z), "z": z}
    return _fit(f"x ~ {family}(z)\n{MEASURED}", table)


def _fit(model, table):
    return Workload("fit", {"model": model, "latent": ["x"]}, pandas.DataFrame(table))


WORKLOADS = {
    "structural equations": democracy,
    "structural equations, 100,000 rows": lambda: democracy(100_000),
    "three group terms": ticks,
    "awkward: 3 groups": lambda: few_groups(3),
    "awkward: 6 groups": lambda: few_groups(6),
    "awkward: 90% censored": censored,
    "awkward: five items": five_items,
    "awkward: a lognormal truth": lambda: skewed_truth("lognormal"),
    "awkward: a Student truth": lambda: skewed_truth("student"),
}
