"""`debias` and `mean`, against closed forms, a direct optimiser and what must not change an answer."""

import numpy as np
import pandas
import pytest
from scipy.optimize import minimize
from scipy.special import expit

import mismeasure
from mismeasure import InputError
from mismeasure.cli import run

LOGISTIC = {"model": "ill ~ bernoulli(x + arm)", "proxies": {"x": ["w"]}}


def study(rows=1_500, seed=0):
    random = np.random.default_rng(seed)
    x, arm = random.normal(size=rows), random.choice(["a", "b", "c"], rows)
    ill, time = 1.0 * (random.random(rows) < expit(x - (arm == "b"))), random.exponential(np.exp(-x / 2))
    data = {"x": x, "arm": arm, "ill": ill, "w": random.normal(2 * x + ill, 0.8), "y": random.normal(x + x * x)}
    data |= {"guess": np.abs(ill - (random.random(rows) < 0.1)), "visits": random.poisson(np.exp(x / 2))}
    data |= {"time": time.clip(max=1.5), "died": 1 * (time < 1.5), "site": random.integers(60, size=rows)}
    return pandas.DataFrame(data | {"weight": random.uniform(1, 4, rows), "known": random.random(rows) < 0.3})


def hidden(data, *names):
    return data.assign(**{name: data[name].where(data.known) for name in names})


def numbers(result):
    return pandas.DataFrame(result.parameters).sort_index(axis=1).to_numpy()


def test_with_every_row_validated_it_is_least_squares_with_sandwich_errors():
    data = study()
    found = mismeasure.debias(data, model="y ~ x", proxies={"y": "w"}).parameters
    columns = np.c_[np.ones(len(data)), data.x]
    moves = np.linalg.pinv(columns)
    errors = (data.y - columns @ (moves @ data.y)).to_numpy() / np.sqrt(1 - np.einsum("ij,ji->i", columns, moves))
    assert [each["estimate"] for each in found.values()] == pytest.approx(moves @ data.y)
    assert [each["se"] for each in found.values()] == pytest.approx(np.sqrt(moves**2 @ errors**2), rel=1e-3)


def partial_likelihood(data, eta):
    return sum(eta[i] - np.log(np.exp(eta[data.time >= data.time[i]]).sum()) for i in data.index[data.died == 1])


@pytest.mark.parametrize(
    ("model", "log_likelihood"),
    [
        ("ill ~ bernoulli(0 + x)", lambda d, eta: (d.ill * eta - np.log1p(np.exp(eta))).sum()),
        ("visits ~ poisson(0 + x)", lambda d, eta: (d.visits * eta - np.exp(eta)).sum()),
        ("time ~ cox(x, event=died)", partial_likelihood),
    ],
)
def test_each_family_maximises_its_likelihood_and_the_proxy_brings_it_near_the_whole(model, log_likelihood):
    data = study(500)
    found = mismeasure.debias(hidden(data, "x"), model=model, proxies={"x": "w"})
    own, whole = (minimize(lambda b, d=d: -log_likelihood(d, b[0] * d.x), [0.3]).x[0] for d in (data[data.known], data))
    (corrected,), (alone,) = found.parameters.values(), found.validated_only.values()
    assert alone["estimate"] == pytest.approx(own, abs=1e-4)
    assert corrected["se"] < 0.9 * alone["se"] and corrected["lower"] < whole < corrected["upper"]


def test_a_binary_judge_gives_the_post_stratified_share():
    table = {"judge": [1, 1, 1, 0, 0, 0], "human": [1, 0, None] * 2, "n": [800, 200, 2_000, 50, 950, 6_000]}
    found = mismeasure.mean(table, truth="human", test="judge", count="n", sampled_by="judge").to_dict()
    variance = 0.09 * 0.16 / 1_000 + 0.49 * 0.0475 / 1_000 + 0.21 * 0.75**2 / 10_000
    assert (found["estimate"], found["se"]) == pytest.approx((0.275, variance**0.5), rel=0.01)
    job = mismeasure.prevalence(table, truth="human", test="judge", count="n", sampled_by="judge").to_dict()
    assert (job["estimate"], job["bounds"]["confidence"]["lower"]) == pytest.approx((found["estimate"], found["lower"]))


@pytest.mark.parametrize("design", [{}, {"weight": "weight", "cluster": "site"}])
def test_order_units_and_spelling_change_nothing(design):
    data = hidden(study(), "x")
    first = mismeasure.debias(data, **LOGISTIC, **design)
    changed = data.sample(frac=1, random_state=1).assign(w=lambda d: 273 - 1e4 * d.w, weight=lambda d: 1e3 * d.weight)
    changed = changed.assign(site=changed.site.map("s{}".format))
    assert numbers(mismeasure.debias(changed, **LOGISTIC, **design)) == pytest.approx(numbers(first), rel=1e-5)
    moved = mismeasure.debias(data.assign(x=1e6 + 1e3 * data.x, arm=data.arm.replace("a", "z")), **LOGISTIC, **design)
    for key in ("estimate", "se"):
        assert 1e3 * moved.parameters["ill.x"][key] == pytest.approx(first.parameters["ill.x"][key], rel=1e-4)


def test_counted_rows_are_repeated_rows():
    data = hidden(study(), "ill")[["ill", "guess", "arm"]]
    keys = {"model": "ill ~ bernoulli(arm)", "proxies": {"ill": "guess"}}
    counted = mismeasure.debias(data.value_counts(dropna=False).reset_index(), count="count", **keys)
    assert numbers(counted) == pytest.approx(numbers(mismeasure.debias(data, **keys)), rel=1e-6)


@pytest.mark.parametrize(
    ("gaps", "design"), [(["x", "ill"], {}), (["x"], {"weight": "weight", "cluster": "site", "sampled_with": "p"})]
)
def test_the_standard_error_is_the_spread_over_samples(gaps, design):
    keys = {"model": "ill ~ bernoulli(x)", "proxies": {name: {"x": "w", "ill": "guess"}[name] for name in gaps}}
    answers = []
    for seed in range(80):
        data = study(900, seed)
        data["p"] = np.where(data.guess == 1, 0.5, 0.2) if design else 0.3
        data["known"] = np.random.default_rng(seed + 999).random(900) < data.p
        found = mismeasure.debias(hidden(data, *gaps), query="E[ill(x = x + 1) - ill]", **keys, **design)
        answers.append(
            [[each["estimate"], each["se"]] for each in (found.parameters["ill.x"], *found.queries.values())]
        )
    (estimates, errors), whole = np.transpose(answers, (2, 0, 1)), study(200_000)
    slope, intercept = (
        mismeasure.debias(whole, **keys).parameters[name]["estimate"] for name in ("ill.x", "ill.Intercept")
    )
    shift = np.mean(expit(intercept + slope * (whole.x + 1)) - expit(intercept + slope * whole.x))
    assert errors.mean(axis=0) == pytest.approx(estimates.std(axis=0), rel=0.22)
    assert (np.abs(estimates.mean(axis=0) - [slope, shift]) < 0.45 * estimates.std(axis=0)).all()


def test_groups_are_ranked_with_intervals_that_hold_together():
    found = mismeasure.mean(hidden(study(6_000), "ill"), truth="ill", test=["guess", "w"], by="arm").to_dict()
    ranks = {name: (each["best_rank"], each["worst_rank"]) for name, each in found["groups"].items()}
    assert ranks == {"a": (1, 2), "b": (3, 3), "c": (1, 2)} and found["difference"] is None
    assert [(each["upper"] - each["estimate"]) / each["se"] for each in found["pairs"]] == pytest.approx(
        [2.4] * 3, 0.01
    )


@pytest.mark.parametrize(
    ("change", "keys", "words"),
    [
        (lambda d: d.assign(known=d.known & (d.w > 0)), {}, "differ plainly.*sampled_by.*sampled_with"),
        (lambda d: d.assign(known=d.known & (d.arm != "c")), {"sampled_by": "arm"}, "no row has 'x' where arm is 'c'"),
        (lambda d: d.assign(p=0.6), {"sampled_with": "p"}, "do not follow the chances"),
        (lambda d: d.assign(p=30), {"sampled_with": "p"}, "between 0 and 1"),
        (lambda d: d.assign(ill=1.0 * (d.x > 0)), {}, "infinite"),
        (lambda d: d.assign(w=d.w.where(d.index != 3)), {}, "'w', row 4: the cell is empty"),
        (lambda d: d.assign(ill=d.ill.where(d.index != 3)), {}, "'ill', row 4: the cell is empty"),
        (lambda d: d, {"model": "y ~ x", "query": "P(y > 1)"}, "only the mean"),
        (lambda d: d, {"model": "y ~ x", "query": "y.sd"}, "does not estimate"),
        (lambda d: d, {"query": "E[ill | site = 3]"}, "not in the regression"),
        (lambda d: d, {"model": "y ~ x + (1 | site)"}, "no group term"),
        (lambda d: d, {"model": "y ~ x\nw ~ noisy(x)"}, "one regression"),
    ],
)
def test_what_would_be_wrong_is_refused(change, keys, words):
    with pytest.raises(InputError, match=words):
        mismeasure.debias(hidden(change(study()), "x"), **LOGISTIC | keys)


def test_a_table_takes_known_chances_as_the_strata_that_they_are():
    data = study(3_000).assign(sick=lambda d: 1 * (d.y > 1), p=lambda d: 0.1 + 0.4 * d.guess + 0.2 * d.sick)
    data = hidden(data.assign(known=np.random.default_rng(5).random(3_000) < data.p), "ill")
    columns = {"exposure": "guess", "outcome": "sick", "truth": "ill", "differential": True}
    known, strata = (
        mismeasure.table(data, **columns, **rule) for rule in ({"sampled_with": "p"}, {"sampled_by": "guess"})
    )
    assert known.to_dict()["bounds"] == strata.to_dict()["bounds"]


def test_a_fit_with_differential_error_points_to_debias():
    found = mismeasure.fit(hidden(study().assign(w=lambda d: d.w - d.x), "x"), model="ill ~ bernoulli(x)\nw ~ noisy(x)")
    assert any("`debias`" in check.message for check in found.fit.checks)


@pytest.mark.parametrize(("command", "flag"), [("mean", "--truth"), ("plan", "--width"), ("fit", "--naive")])
def test_help_lists_a_commands_own_options(command, flag, capsys):
    run([command, "--help"])
    assert flag in capsys.readouterr().out


def test_a_report_gives_the_command_that_makes_it_again(tmp_path):
    hidden(study(), "ill").to_csv(path := tmp_path / "scores.csv", index=False)
    mismeasure.mean(path, truth="ill", test=["guess", "w"], levels=[0, 1]).report(tmp_path / "report.html")
    command = "mismeasure mean scores.csv --truth ill --test guess --test w --levels 0,1"
    assert command in (tmp_path / "report.html").read_text("utf-8")
