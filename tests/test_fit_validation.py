"""A separate validation study shares its measurement lines, and nothing else."""

import json

import numpy as np
import pandas
import pytest
from scipy.stats import beta

import mismeasure
from mismeasure import InputError
from mismeasure.cli import run
from mismeasure.present.model_text import as_toml

LINEAR = {"model": "y ~ x\nw ~ noisy(x)", "latent": "x"}


def study(rows, spread, seed):
    random = np.random.default_rng(seed)
    x = random.normal(spread, spread, rows)
    return pandas.DataFrame(
        {"x": x, "w": random.normal(x, 0.7), "again": random.normal(x, 0.7), "y": random.normal(0.8 * x, 1.5)}
    )


@pytest.mark.parametrize("columns", [["x", "w"], ["w", "again"]])
def test_the_slope_is_corrected_by_the_errors_variance_alone(columns):
    main, other = study(3_000, 1, 0)[["y", "w"]], study(1_500, 3, 1)[columns]
    error = ((other[columns[0]] - other[columns[1]]) ** 2).mean() / (1 + ("again" in columns))
    model = "y ~ x\n{w, again} ~ noisy(x)" if "again" in columns else LINEAR["model"]
    found = mismeasure.fit(main, validation=other, model=model, latent="x", naive=True)
    slope, sd = found.parameters["y.x"], found.parameters["w.sd"]
    assert slope["median"] == pytest.approx(main.y.cov(main.w) / (main.w.var() - error), abs=0.2 * slope["sd"])
    assert sd["sd"] == pytest.approx(np.sqrt(error / 3_000), rel=0.1)
    assert found.naive().parameters["y.x"]["mean"] == pytest.approx(main.y.cov(main.w) / main.w.var(), abs=0.005)
    assert found.passes_checks and len(found.latent("x")) == 3_000


def test_counts_of_labels_give_the_rates_as_beta_priors_would():
    main = {"test": ["pos", "neg"], "n": [300, 700]}
    other = {"ill": ["pos", "pos", "neg", "neg"], "test": ["pos", "neg", "pos", "neg"], "n": [88, 12, 9, 191]}
    found = mismeasure.fit(
        main,
        validation=other,
        model="ill ~ bernoulli(1)\ntest ~ misclassified(ill)",
        levels={"test": ["neg", "pos"]},
        count="n",
        query="P(ill = 'pos')",
        priors={"ill.Intercept": "logistic(0, 1)"},
        ess=4_000,
    ).queries["P(ill = 'pos')"]
    random = np.random.default_rng(0)
    sensitivity, specificity, seen = (
        beta.rvs(a, b, size=200_000, random_state=random) for a, b in ((89, 13), (192, 10), (301, 701))
    )
    share, weights = (seen + specificity - 1) / (sensitivity + specificity - 1), 1 / (sensitivity + specificity - 1)
    assert found["mean"] == pytest.approx(np.average(share, weights=weights), abs=0.002)
    assert found["sd"] == pytest.approx(share.std(), rel=0.06)


def test_levels_are_matched_by_name_whichever_a_file_has():
    random = np.random.default_rng(2)
    sds, labs = {"a": 0.2, "b": 0.5, "c": 0.9}, [random.choice(["b", "c"], 900), random.choice(["a", "b", "c"], 900)]
    main, other = (study(900, 1.5, i).assign(lab=own) for i, own in enumerate(labs))
    main, other = (each.assign(w=random.normal(each.x, each.lab.map(sds))) for each in (main, other))
    found = mismeasure.fit(
        main.drop(columns="x"), validation=other, model="y ~ x\nx ~ 1\nw ~ noisy(x, by=lab)"
    ).parameters
    assert [found[f"w.sd[{lab}]"]["mean"] for lab in sds] == pytest.approx(list(sds.values()), rel=0.12)


def test_a_reading_that_falls_with_the_truth_keeps_its_sign():
    main, other = (study(1_000, 1.5, seed).assign(w=lambda d: 500 - 40 * d.w) for seed in (3, 4))
    found = mismeasure.fit(
        main[["y", "w"]], validation=other[["x", "w"]], model="w ~ x\ny ~ x", latent="x", measurements="w"
    )
    assert found.parameters["w.x"]["mean"] == pytest.approx(-40, abs=2)
    assert found.parameters["y.x"]["lower"] < 0.8 < found.parameters["y.x"]["upper"]


def test_a_bias_that_only_the_validation_study_shows_fails_the_check():
    other = study(500, 1, 6).assign(w=lambda d: d.w + 0.4)[["x", "w"]]
    found = mismeasure.fit(study(500, 1, 5)[["y", "w"]], validation=other, **LINEAR)
    assert "w is a biased reading of x" in found.fit.checks[0].message


@pytest.mark.parametrize("more", [{"model": "y ~ x + (1 | g)\nw ~ noisy(x)"}, {"cluster": "g"}, {"sampler": "nuts"}])
def test_it_goes_with_groups_surveys_and_nuts(more):
    main, other = study(800, 1.5, 7).assign(g=np.arange(800) % 40), study(150, 3, 8)
    error = np.sqrt(((other.w - other.x) ** 2).mean())
    sd = mismeasure.fit(main.drop(columns="x"), validation=other, **LINEAR | more).parameters["w.sd"]
    assert sd["median"] == pytest.approx(error, rel=0.02)
    assert sd["sd"] == pytest.approx(error / np.sqrt(300), rel=0.15)


def test_the_keys_path_is_the_model_files_and_the_flag_overrules_it(tmp_path, capsys):
    keys = LINEAR | {"validation": "near.csv", "constants": {"k": 1}, "query": "E[y(x=k)]"}
    (tmp_path / "model.toml").write_text(as_toml(keys))
    study(300, 2, 0)[["y", "w"]].to_csv(tmp_path / "main.csv", index=False)
    other = study(400, 1, 1)
    other.to_csv(tmp_path / "near.csv", index=False)
    other.assign(w=(other.w + other.x) / 2).to_csv(tmp_path / "far.csv", index=False)
    words, sds = [str(tmp_path / name) for name in ("model.toml", "main.csv")], []
    for flag in ([], ["--validation", str(tmp_path / "far.csv")]):
        assert run(["fit", *words, "--json", *flag]) == 0
        sds.append(json.loads(capsys.readouterr().out)["parameters"]["w.sd"]["mean"])
    assert sds == pytest.approx([0.7, 0.35], rel=0.1)
    assert run(["sweep", *words, "--vary", "k=1:2:2", *flag]) == 0
    assert run(["fit", *words, "--latent", str(tmp_path / "near.csv")]) == 2


@pytest.mark.parametrize(
    ("columns", "words"),
    [(["x", "y"], "shares no measurement"), (["again"], "shares no measurement"), (["w"], "cannot identify")],
)
def test_a_file_that_says_nothing_of_the_error_is_refused(columns, words):
    with pytest.raises(InputError, match=words):
        mismeasure.fit(study(200, 1, 0)[["y", "w"]], validation=study(200, 1, 1)[columns], **LINEAR)
