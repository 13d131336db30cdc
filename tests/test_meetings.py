"""Where features meet: Cox risks and saved fits, validation files and units, few clusters and skewed posteriors."""

import numpy as np
import pandas
import pytest

import mismeasure
from mismeasure import InputError, fit


@pytest.mark.parametrize("weighted", [False, True])
def test_a_cox_risk_that_is_asked_for_later_has_nelson_and_aalens_sd(weighted, tmp_path):
    random = np.random.default_rng(0)
    times, weights = random.exponential(10, 1_500), random.choice([1.0, 4.0 if weighted else 1.0], 1_500)
    data = {"t": times, "x": random.normal(size=1_500), "people": weights}
    found = fit(data, model="t ~ cox(x)", weight="people" if weighted else None)
    order = np.argsort(times)
    jumps = weights[order] / np.cumsum(weights[order][::-1])[::-1]
    for time in (0.1, 0.3, 1.0, 12.0):
        own = jumps[times[order] <= time]
        sd = np.exp(-own.sum()) * np.linalg.norm(own)
        assert found.query(f"P(t(x=0) <= {time})")["sd"] == pytest.approx(sd, rel=0.1)
        (risk,) = found.predict({"x": [0]}, by=time).itertuples()
        assert risk.upper - risk.lower == pytest.approx(2 * 1.96 * sd, rel=0.12)


def test_a_reading_copied_down_a_validation_files_rows_counts_once():
    random = np.random.default_rng(0)
    x, truth = random.normal(size=500), random.normal(size=40)
    main = {"id": np.arange(500), "w": random.normal(x, 0.6), "y": random.normal(x)}
    study = pandas.DataFrame({"id": np.arange(40), "x": truth, "w": random.normal(truth, 0.6)})
    once, copied = (
        fit(main, model="y ~ x\nx[id] ~ 1\nw ~ noisy(x)", latent="x", validation=each).parameters["w.sd"]
        for each in (study, study.loc[study.index.repeat(8)])
    )
    assert copied["sd"] == pytest.approx(once["sd"], rel=0.15)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"g": ["a", "b", "c"] * 20}, r"row 1: .* no row with the level 'a'"),
        ({"w": "abc"}, "validation.*'abc' is no number"),
    ],
)
def test_a_validation_file_that_does_not_suit_the_main_one_is_blamed(change, words):
    random = np.random.default_rng(0)
    study = pandas.DataFrame({"x": random.normal(size=60), "w": random.normal(size=60), "g": ["b", "c"] * 30})
    main = study.rename(columns={"x": "y"})
    with pytest.raises(InputError, match=words):
        fit(main, model="y ~ x\nw ~ noisy(x, by=g)", latent="x", validation=study.assign(**change))


def test_naming_the_clusters_does_not_move_an_estimate():
    cluster = np.arange(1_200) // 30
    data = {"g": np.where(cluster < 2, "few", "many"), "c": cluster}
    data["y"] = np.random.default_rng(0).normal(0, np.where(cluster < 2, 2, 1))
    sd = fit(data, model="y ~ normal(1, by=g)", cluster="c").parameters["y.sd[few]"]
    assert sd["mean"] == pytest.approx(data["y"][cluster < 2].std(), rel=0.1)


def test_a_new_row_finds_its_group_however_it_is_named():
    groups = np.arange(200) % 5
    data = {"g": np.array(["a", "b", "c", "true", "e"])[groups], "y": np.random.default_rng(0).normal(10 * groups)}
    found = fit(data, model="y ~ 1 + (1 | g)")
    assert found.predict({"g": ["true"]})["mean"][0] == pytest.approx(30, abs=0.5)
    with pytest.raises(InputError, match="'g', row 1: the cell is empty"):
        found.predict({"g": [None], "other": [1]})


def test_a_few_validated_rows_of_one_class_do_not_blow_up_a_tables_interval():
    cells = {"y": [0] * 6 + [1] * 6, "x": [0, 0, 1, 1, None, None] * 2, "w": [0, 1] * 6}
    cells["n"] = [77, 4, 2, 16, 190, 62, 22, 2, 4, 23, 45, 53]
    found = mismeasure.table(cells, exposure="w", outcome="y", truth="x", count="n").to_dict()
    interval = found["bounds"]["odds_ratio"]["confidence"]
    woolf = 2 * 1.96 * np.sqrt(1 / 81 + 1 / 18 + 1 / 24 + 1 / 27)
    assert 0.6 * woolf < np.log(interval["upper"] / interval["lower"]) < woolf
