"""`plan`, and simulated validation samples."""

import numpy as np
import pandas
import pytest
from scipy.special import expit

import mismeasure
from mismeasure import InputError
from mismeasure.cli import run

SCORED = {"truth": "human", "test": "judge"}
MODEL = {
    "model": "x ~ 1\nw ~ noisy(x)\ny ~ x",
    "priors": {"intercepts": 0, "y.x": 0.3, "sds": 1},
    "query": "y.x",
}


def judged(seed, rows=3_000, labels=200):
    random = np.random.default_rng(seed)
    judge = expit(random.normal(-2, 4, rows))
    truth = 1.0 * (random.random(rows) < judge)
    return pandas.DataFrame({"judge": judge, "human": np.where(np.arange(rows) < labels, truth, np.nan)}), truth


def test_the_labels_asked_for_give_the_width():
    needed = mismeasure.plan(judged(0, labels=600)[0], width=0.04, **SCORED).labels
    found = mismeasure.mean(judged(0, labels=needed)[0], **SCORED).to_dict()
    assert found["upper"] - found["lower"] == pytest.approx(0.04, rel=0.06)
    with pytest.raises(InputError, match=r"narrowest possible is 0\.03"):
        mismeasure.plan(judged(0)[0], width=0.01, **SCORED)


def test_the_next_rows_lie_where_the_judge_doubts_and_their_chances_give_no_label_away(tmp_path):
    (data, truth), out = judged(1), tmp_path / "next.csv"
    mismeasure.plan(data.assign(judge=data.judge.round(1)), next=300, out=out, **SCORED)
    drawn = pandas.read_csv(out)
    assert drawn.to_label.sum() == 300 and drawn.human[drawn.to_label == 1].isna().all()
    assert drawn.groupby("judge").chance.std().max() < 1e-12
    assert drawn.chance[drawn.judge == 0.5].mean() > 1.5 * drawn.chance[drawn.judge == 0].mean()
    assert drawn.chance.sum() == pytest.approx(500, rel=0.03)
    drawn["human"] = drawn.human.where(drawn.to_label == 0, truth)
    found = mismeasure.mean(drawn, sampled_with="chance", **SCORED).to_dict()
    assert found["lower"] < truth.mean() < found["upper"]
    assert mismeasure.prevalence(
        drawn.assign(judge=1 * (drawn.judge > 0.5)), sampled_with="chance", **SCORED
    ).to_dict()["estimate"] == pytest.approx(found["estimate"], abs=0.01)


def test_with_every_row_validated_a_model_plans_least_squares():
    found = mismeasure.plan(vary=["validated=40,400", "rows=400"], studies=6, **MODEL)
    few, every = found.points
    assert every["width"] == pytest.approx(2 * 1.96 / 20, rel=0.1) and few["width"] > 1.2 * every["width"]
    assert abs(every["bias"]) < 0.06 and every["power"] == 1 and not every["failed"]


def test_a_model_file_is_planned_and_plotted(tmp_path, capsys):
    (model := tmp_path / "m.toml").write_text(
        'model = "x ~ 1\\nw ~ noisy(x, sd=e)\\ny ~ x"\nlatent = "x"\nquery = "y.x"\nconstants = {e = 1}\n'
        "priors = {intercepts = 0, slopes = 1, sds = 1}"
    )
    words = ["--vary", "e=0.2,0.6", "--vary", "rows=200", "--studies", "2", "--plot", str(tmp_path / "plan.png")]
    assert run(["plan", str(model), *words]) == 0 and "power" in capsys.readouterr().out


def test_a_simulation_keeps_the_truth_in_so_many_rows():
    made = mismeasure.simulate(rows=100, validated=30, truth=True, **MODEL).to_frame()
    assert (
        made.x.count() == 30
        and made["x.true"].count() == 100
        and made.x.dropna().equals(made["x.true"][made.x.notna()])
    )
    with pytest.raises(InputError, match="remove it from `latent`"):
        mismeasure.simulate(rows=100, validated=30, latent="x", **MODEL)
