"""Models from other tools' tutorials, on those tutorials' data, and again at ten times the size.

Data come from the folder that --data names, or from an installed R package. A model whose data are absent is skipped.
"""

import io
import shutil
import subprocess
from dataclasses import dataclass, field
from functools import partial

import pandas
from base import Workload, random, real


@dataclass
class Tutorial:
    """`source` is a file, or an R expression. `units` are the columns whose levels are new in each copy of the data."""

    source: str
    command: str
    keys: dict
    peer: str | None = None
    answer: str | None = None
    within: float = 0.0
    units: tuple[str, ...] = ()
    options: dict = field(default_factory=dict)
    prepare: object = None


def fit(source, model, peer, parameter, within, *, units=(), prepare=None, **keys):
    answer = f"parameters/{parameter}/mean"
    return Tutorial(source, "fit", {"model": model, **keys}, f"R tutorials {peer}", answer, within, units, {}, prepare)


def read(source):
    if source.endswith(".csv"):
        return real(source)
    if not shutil.which("Rscript"):
        return None
    done = subprocess.run(["Rscript", "-e", f"write.csv({source}, row.names=FALSE)"], capture_output=True, text=True)
    return None if done.returncode else pandas.read_csv(io.StringIO(done.stdout))


def ten_times(table, tutorial):
    """Ten copies. Each has its fractional values stretched a little, since identical rows would count once."""
    if count := tutorial.keys.get("count") or tutorial.options.get("count"):
        return table.assign(**{count: 10 * table[count]})
    fractional = [name for name in table.select_dtypes(float) if table[name].nunique() > 12]
    copies = [
        table.assign(
            **{unit: 10 * table[unit].factorize()[0] + i for unit in tutorial.units},
            **{name: table[name] * (1 + (i - 4.5) / 1000) for name in fractional},
        )
        for i in range(10)
    ]
    return pandas.concat(copies, ignore_index=True)


def workload(tutorial, large):
    if (table := read(tutorial.source)) is None:
        return None
    table = ten_times(table, tutorial) if large else table
    table = tutorial.prepare(table) if tutorial.prepare else table
    peers = (tutorial.peer,) if tutorial.peer else ()
    return Workload(tutorial.command, tutorial.keys, table, tutorial.options, peers, tutorial.answer, tutorial.within)


def relevance(table):
    """A tenth of the pairs keep their human grade."""
    relevant = (table.human >= 2).where(random().random(len(table)) < 0.1).astype(float)
    return pandas.DataFrame({"human": relevant, "judge": 1 * (table.judge_gpt4o >= 2), "other": table.judge_umbrela})


def two_phases(table):
    """The central reading is kept for all who relapsed, and a sixth of the rest."""
    central = (table.histol - 1).where((table.rel == 1) | (random().random(len(table)) < 1 / 6))
    return table.assign(central=central, local=table.instit - 1, years=table.edrel / 365.25, age=table.age / 12)


def programme(table):
    """Shuffled, since the file is sorted by arm and dualbounds takes its folds in order."""
    table = table.sample(frac=1, random_state=0)
    covariates = table[["age", "educ", "black", "hisp", "married", "nodegr", "re74", "re75"]].add_prefix("x_")
    return covariates.assign(A=table.treat, Y=1 * (table.re78 > 0))


FACTORS = "\n".join(
    [
        *(f"{name} ~ normal(0, sd=1)" for name in ("visual", "textual", "speed")),
        *(f"x{i + 1} ~ {('visual', 'textual', 'speed')[i // 3]}" for i in range(9)),
        "visual <-> textual\nvisual <-> speed\ntextual <-> speed",
    ]
)
GROWTH = "\n".join(
    ["i ~ x1 + x2\ns ~ x1 + x2\ni <-> s", *(f"t{k + 1} ~ 0 + offset(i) + offset({k} * s) + c{k + 1}" for k in range(4))]
)
ARTICLES = "fem + mar + kid5 + phd + ment"
SATISFACTION = {"count": "Freq", "levels": {"Sat": ["Low", "Medium", "High"]}}
LIPID = {"graph": "Z -> A -> Y; A <-> Y", "query": "E[Y(A=1) - Y(A=0)]", "count": "n"}
JOBS = {
    "graph": "assigned -> efficacy -> employed; assigned -> employed; efficacy <-> employed",
    "query": "E[employed(assigned=1, efficacy=efficacy(assigned=0)) - employed(assigned=0)]",
    "count": "n",
}
VITAMIN = {
    "graph": "assigned -> treated -> alive -> survived; treated <-> alive; alive <-> survived; treated <-> survived",
    "latent": {"alive": [0, 1]},
    "assume": ["P(survived != alive) <= eps under each assigned", "survived >= alive"],
    "constants": {"eps": 0.01},
    "query": "E[alive(treated=1) - alive(treated=0)]",
    "count": "n",
}
JUDGED = {"truth": "human", "test": "judge"}
TUTORIALS = {
    "sleep, random slopes": fit(
        "lme4::sleepstudy", "Reaction ~ Days + (1 + Days | Subject)", "sleep", "Reaction.Days", 0.5, units=("Subject",)
    ),
    "herds, binomial": fit(
        "lme4::cbpp",
        "incidence ~ binomial(C(period) + (1 | herd), trials=size)",
        "herds",
        "incidence.period[2]",
        0.1,
        units=("herd",),
    ),
    "penicillin, crossed": fit(
        "lme4::Penicillin",
        "diameter ~ 1 + (1 | plate) + (1 | sample)",
        "penicillin",
        "diameter.sd",
        0.03,
        units=("plate",),
    ),
    "aggression, people by items": fit(
        "lme4::VerbAgg",
        "r2 ~ bernoulli(Anger + Gender + btype + situ + (1 | id) + (1 | item))",
        "aggression",
        "r2.Anger",
        0.005,
        units=("id",),
        levels={"r2": ["N", "Y"]},
    ),
    "three factors": fit(
        "holzinger_swineford.csv", FACTORS, "factors", "x4.textual", 0.03, latent=["visual", "textual", "speed"]
    ),
    "latent growth": fit("lavaan::Demo.growth", GROWTH, "growth", "s.x1", 0.02, latent=["i", "s"]),
    "lung, Cox": fit(
        "transform(survival::lung, time = time / 365.25)",
        "time ~ cox(age + sex + `ph.ecog`, event=(status == 2))",
        "lung",
        "time.sex",
        0.05,
    ),
    "veterans, Weibull": fit(
        "transform(survival::veteran, time = time / 365.25)",
        "time ~ weibull(trt + celltype + karno + age, event=status)",
        "veterans",
        "time.karno",
        0.003,
    ),
    "kidneys, frailty": fit(
        "transform(survival::kidney, time = time / 365.25)",
        "time ~ cox(age + sex + (1 | id), event=status)",
        "kidneys",
        "time.sex",
        0.3,
        units=("id",),
    ),
    "durables, tobit": fit(
        "survival::tobin",
        "wish ~ age + quant\ndurable ~ censored(wish, below=0)",
        "durables",
        "wish.age",
        0.15,
        latent=["wish"],
    ),
    "absences, negative binomial": fit(
        "MASS::quine", "Days ~ negative_binomial(Eth + Sex * Age + Lrn)", "absences", "Days.Eth[N]", 0.04
    ),
    "housing, ordinal": fit(
        "MASS::housing", "Sat ~ ordinal(Infl + Type + Cont)", "ordinal", "Sat.Cont[Low]", 0.02, **SATISFACTION
    ),
    "housing, multinomial": fit(
        "MASS::housing",
        "Sat ~ categorical(Infl + Type + Cont)",
        "multinomial",
        "Sat.Cont[Low, High]",
        0.02,
        **SATISFACTION,
    ),
    "articles, hurdle": fit(
        "biochemists.csv",
        f"art ~ hurdle(negative_binomial({ARTICLES}), crossing=logistic({ARTICLES}))",
        "articles",
        "art.ment",
        0.003,
    ),
    "helmets, smooth": fit("MASS::mcycle", "accel ~ s(times)", "helmets", "accel.sd", 2),
    "vaccine, meta-regression": fit(
        "bcg.csv",
        "effect ~ ablat\nlog_rr ~ noisy(effect, sd=se)",
        "vaccine",
        "effect.ablat",
        0.004,
        latent=["effect"],
    ),
    "dentists, latent classes": fit(
        "dentistry.csv",
        "caries ~ bernoulli(1)\n" + "\n".join(f"dentist{i} ~ misclassified(caries)" for i in range(1, 6)),
        "dentists",
        "dentist5.sensitivity",
        0.02,
        latent=["caries"],
        count="n",
    ),
    "frogs, occupancy": fit(
        "frogs_pcru.csv",
        "present[site] ~ bernoulli(1)\n"
        "detected ~ misclassified(present, sensitivity=logistic(min_after_sunset + temperature), specificity=1)",
        "frogs",
        "detected.sensitivity.temperature",
        0.03,
        units=("site",),
        latent=["present"],
    ),
    "mallards, N-mixture": fit(
        "{data(mallard, package='unmarked'); na.omit(data.frame(site = c(row(mallard.y)), seen = c(mallard.y), "
        "date = c(mallard.obs$date), mallard.site[c(row(mallard.y)), ]))}",
        "N[site] ~ poisson(elev + forest + length)\nseen ~ binomial(date, trials=N)",
        "mallards",
        "N.elev",
        0.08,
        units=("site",),
        latent=["N"],
    ),
    "science, graded items": fit(
        "mirt::Science",
        "view ~ normal(0, sd=1)\n{Comfort, Work, Future, Benefit} ~ item_response(view)",
        "science",
        "Comfort.discrimination[Comfort]",
        0.1,
        latent=["view"],
    ),
    "schools, survey": fit(
        "apistrat.csv", "api00 ~ ell + meals + mobility", "schools", "api00.meals", 0.05, weight="pw", strata="stype"
    ),
    "articles, compared": Tutorial(
        "biochemists.csv",
        "compare",
        {"models": {name: {"model": f"art ~ {name}({ARTICLES})"} for name in ("poisson", "negative_binomial")}},
        "R tutorials compared",
        "models/0/elpd",
        3,
    ),
    "vaccine, simulated": Tutorial(
        "bcg.csv",
        "simulate",
        {
            "model": "effect ~ ablat\ndrawn ~ noisy(effect, sd=se)",
            "latent": ["effect"],
            "priors": {"intercepts": 0.25, "slopes": -0.03, "sds": 0.28},
        },
        options={"out": "drawn.csv"},
    ),
    "tumours, two phases": Tutorial(
        "nwtco.csv",
        "debias",
        {
            "model": "years ~ cox(central + C(stage) + age, event=rel)",
            "proxies": {"central": ["local"]},
            "sampled_by": ["rel"],
        },
        "R tutorials tumours",
        "parameters/years.central/estimate",
        0.15,
        prepare=two_phases,
    ),
    "relevance, logistic": Tutorial(
        "llm_judge.csv",
        "debias",
        {"model": "human ~ bernoulli(other)", "proxies": {"human": ["judge"]}},
        "ppi logistic",
        "parameters/human.other/estimate",
        0.1,
        prepare=relevance,
    ),
    "relevance, mean": Tutorial("llm_judge.csv", "mean", {}, "ppi mean", "estimate", 0.01, (), JUDGED, relevance),
    "relevance, labels needed": Tutorial(
        "llm_judge.csv", "plan", {}, options=JUDGED | {"width": 0.05}, prepare=relevance
    ),
    "serosurvey": Tutorial(
        "data.frame(test = c(1, 0), n = c(44, 447))",
        "prevalence",
        {},
        "R tutorials serosurvey",
        "estimate",
        options={"test": "test", "count": "n", "sensitivity": "0.96", "specificity": "0.95"},
        within=1e-5,
    ),
    "smoking, 2 by 2": Tutorial(
        "chu_smoking.csv",
        "table",
        {},
        options={
            "exposure": "smoker_reported",
            "outcome": "case",
            "count": "n",
            "sensitivity": 0.94,
            "specificity": 0.97,
        },
    ),
    "ducks, crowd": Tutorial(
        "crowd_ducks.csv",
        "raters",
        {},
        "crowdkit",
        "shares/0/mean",
        0.05,
        ("item",),
        {"item": "task", "rater": "worker", "rating": "label"},
        lambda table: table.rename(columns={"item": "task"}).drop(columns="truth"),
    ),
    "lipids, instrument": Tutorial(
        "lipid.csv",
        "bounds",
        LIPID,
        "causalboundingengine",
        "queries/0/lower",
        1e-5,
        prepare=lambda table: table.set_axis(["Z", "A", "Y", "n"], axis="columns"),
    ),
    "training, covariates": Tutorial(
        "lalonde.csv",
        "bounds",
        {
            "graph": "A -> Y",
            "query": "P(Y(A=0) < Y(A=1))",
            "covariates": [
                f"x_{name}" for name in ["age", "educ", "black", "hisp", "married", "nodegr", "re74", "re75"]
            ],
        },
        "dualbounds",
        "queries/0/lower",
        0.06,
        prepare=programme,
    ),
    "jobs, mediation": Tutorial("jobs2.csv", "bounds", JOBS),
    "vitamin A, ladder": Tutorial("vitamin_a.csv", "ladder", VITAMIN),
    "vitamin A, sweep": Tutorial("vitamin_a.csv", "sweep", VITAMIN, options={"vary": "eps=0:0.1"}),
}
WORKLOADS = {
    f"tutorial: {name}{', 10x' * large}": partial(workload, tutorial, large)
    for name, tutorial in TUTORIALS.items()
    for large in (False, True)
}
