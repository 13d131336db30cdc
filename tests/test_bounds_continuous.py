"""Continuous variables and quantiles, against closed forms and against a program over the data's own values."""

from itertools import product

import numpy as np
import pytest
from scipy.optimize import linprog

import mismeasure
from mismeasure.errors import InputError

INF = float("inf")
SCORE, INCOME = {"range": [0, 100]}, {"range": [0, INF]}


def scores(count=150, seed=0):
    return np.random.default_rng(seed).beta(4, 2, count) * 100


def reported(values, extent=SCORE, **keys):
    model = {"graph": "X -> Y; X <-> Y", "latent": {"X": extent}, "levels": {"Y": extent}, "confidence": False}
    return mismeasure.bounds(values if isinstance(values, dict) else {"Y": values}, **model | keys)


def assert_sharp(query, lower, upper, width):
    """Never inside the true bounds, and outside by no more than a thousandth of the range."""
    assert query.sharp
    assert lower - 1e-3 * width <= query.lower.value <= lower + 1e-7 * width
    assert upper - 1e-7 * width <= query.upper.value <= upper + 1e-3 * width or upper == query.upper.value


def lowest(values, share):
    """The mean of the lowest share of the values."""
    weights = np.clip(share * len(values) - np.arange(len(values)), 0, 1)
    return np.sort(values) @ weights / weights.sum()


@pytest.mark.parametrize(("count", "eps"), [(7, 0.2), (150, 0.03), (20_000, 0.25)])
def test_corrupted_data_give_horowitz_and_manskis_bounds(count, eps):
    y = scores(count)
    mean, median = reported(y, assume=f"P(Y != X) <= {eps}", query=["E[X]", "quantile(X, 0.5)"]).queries
    assert_sharp(mean, (1 - eps) * lowest(y, 1 - eps), 100 * eps - (1 - eps) * lowest(-y, 1 - eps), 100)
    assert_sharp(median, *np.quantile(y, [0.5 - eps, 0.5 + eps], method="inverted_cdf"), 100)


@pytest.mark.parametrize("seed", range(3))
def test_monotone_employment_gives_lees_bounds(seed):
    random = np.random.default_rng(seed)
    arm = random.integers(2, size=600)
    pay = random.lognormal(arm / 3) * (random.random(600) < 0.5 + 0.25 * arm)
    treated, controls = (pay[(arm == a) & (pay > 0)] for a in (1, 0))
    kept = (pay[arm == 0] > 0).mean() / (pay[arm == 1] > 0).mean()
    (found,) = mismeasure.bounds(
        {"A": arm, "Y": pay},
        graph="A -> Y",
        levels={"Y": INCOME},
        assume="Y(A=1) > 0 or Y(A=0) = 0",
        query="E[Y(A=1) - Y(A=0) | Y(A=0) > 0]",
    ).queries
    assert_sharp(found, lowest(treated, kept) - controls.mean(), -lowest(-treated, kept) - controls.mean(), pay.max())
    assert (
        -pay.max() < found.confidence.lower < found.lower.value < found.upper.value < found.confidence.upper < pay.max()
    )


@pytest.mark.parametrize("assume", [[], ["monotone(A, Y)"], ["monotone(A, Y)", "monotone_selection(A, Y)"]])
def test_a_confounded_treatment_gives_manskis_bounds(assume):
    y = scores()
    a = 1 * (y + np.random.default_rng(1).normal(0, 30, len(y)) > 65)
    keys = {"graph": "A -> Y; A <-> Y", "levels": {"Y": SCORE}, "query": "E[Y(A=1) - Y(A=0)]"}
    (found,) = mismeasure.bounds({"A": a, "Y": y}, assume=assume, **keys).queries
    seen = (y * a).mean() - (y * (1 - a)).mean()
    upper = y[a == 1].mean() - y[a == 0].mean() if len(assume) == 2 else seen + 100 * (1 - a.mean())
    assert_sharp(found, 0.0 if assume else seen - 100 * a.mean(), upper, 100)


def test_empty_cells_and_non_response_give_the_same_worst_case():
    y, keys = scores(), {"levels": {"Y": SCORE}, "query": "E[Y]"}
    gappy = mismeasure.bounds({"Y": [*y, *[None] * 50], "id": range(200)}, graph="Y", **keys)
    selected = mismeasure.bounds({"Y": y}, graph="Y -> S", selected="S", assume="P(S = 1) >= 0.75", **keys)
    for found in (gappy, selected):
        assert_sharp(found.queries[0], 0.75 * y.mean(), 0.75 * y.mean() + 25, 100)


def test_the_share_who_gain_has_makarovs_bounds():
    before, after = scores(40), scores(50, 1).clip(0, 90) + 10
    data = {"A": [0] * 40 + [1] * 50, "Y": [*before, *after]}
    (found,) = mismeasure.bounds(data, graph="A -> Y", levels={"Y": SCORE}, query="P(Y(A=1) > Y(A=0))").queries
    gaps = [(before <= t).mean() - (after <= t).mean() for t in data["Y"]]
    assert_sharp(found, max(gaps), 1 + min(gaps), 1)


def test_an_end_is_infinite_only_where_the_range_lets_it_be():
    y = np.random.default_rng(0).lognormal(3, 1, 3000)
    free = reported(y, INCOME, assume="P(Y != X) <= 1e-4", query="E[X]")
    assert_sharp(free.queries[0], (1 - 1e-4) * lowest(y, 1 - 1e-4), INF, y.max())
    for assume, lower, upper in [
        ("0.8 * X <= Y <= 1.25 * X", 0.8 * y.mean(), 1.25 * y.mean()),
        ("E[abs(Y - X)] <= 2", y.mean() - 2, y.mean() + 2),
    ]:
        (found,) = reported(y, INCOME, assume=assume, query="E[X]", confidence=True).queries
        assert_sharp(found, lower, upper, y.max())
        assert found.confidence.upper < 2 * upper


def random_claim(random):
    """A term's text, and its value for a truth and a report."""
    c, d = int(random.integers(2, 19)), int(random.integers(1, 7))
    terms = [
        ("(Y != X)", lambda x, y: y != x),
        ("(Y <= X)", lambda x, y: y <= x),
        (f"(abs(Y - X) > {d})", lambda x, y: abs(y - x) > d),
        (f"(X > {c})", lambda x, y: x > c),
        (f"(X >= {c} and Y < X - {d})", lambda x, y: (x >= c) & (y < x - d)),
        ("(X <= 1.5 * Y)", lambda x, y: x <= 1.5 * y),
        ("abs(Y - X)", lambda x, y: abs(y - x)),
        ("X", lambda x, y: x + 0 * y),
        (f"X * (Y > {c})", lambda x, y: x * (y > c)),
        ("X**2 / 20", lambda x, y: x**2 / 20 + 0 * y),
        (f"(sqrt(X) < {d})", lambda x, y: np.sqrt(x + 0 * y) < d),
    ]
    return terms[random.integers(len(terms))]


@pytest.mark.parametrize("seed", range(24))
def test_random_models_agree_with_a_program_over_the_exact_values(seed):
    """Each report may have any truth on a grid, at the report plus a whole number, or just beside those."""
    random = np.random.default_rng(seed)
    truth = random.uniform(0, 20, 36)
    y = np.where(random.random(36) < 0.6, truth, (truth + random.normal(0, 3, 36)).clip(0, 20))
    options = np.hstack([y[:, None] + np.arange(-7, 8), 1.5 * y[:, None], np.tile(np.arange(0, 20.1, 0.25), (36, 1))])
    options = np.hstack([options, options - 1e-6, options + 1e-6, truth[:, None]]).clip(0, 20)
    claims = [(*random_claim(random), random.choice([-1, 1])) for _ in range(random.integers(1, 4))]
    limits = [float(np.mean(value(truth, y)) + sign * 0.02) for _, value, sign in claims]
    text, value = random_claim(random)
    assume = [
        f"E[{t}] {'<=' if sign > 0 else '>='} {limit}" for (t, _, sign), limit in zip(claims, limits, strict=True)
    ]
    (found,) = reported(y, {"range": [0, 20]}, assume=assume, query=f"E[{text}]", time_limit=5).queries

    rows = [sign * np.ravel(each(options, y[:, None])) / 36 for _, each, sign in claims]
    sides = [sign * limit for (_, _, sign), limit in zip(claims, limits, strict=True)]
    owners, cost = np.kron(np.eye(36), np.ones(options.shape[1])), 1.0 * np.ravel(value(options, y[:, None])) / 36
    lower, upper = (sign * linprog(sign * cost, rows, sides, owners, np.ones(36)).fun for sign in (1, -1))
    assert found.lower.value - 1e-5 <= min(lower, np.mean(value(truth, y)))
    assert found.upper.value + 1e-5 >= max(upper, np.mean(value(truth, y)))
    for end, exact in ((found.lower, lower), (found.upper, upper)):
        assert not end.sharp or abs(end.value - exact) <= 2 * end.tolerance
        assert abs(end.value - exact) <= 10 * end.tolerance


@pytest.mark.parametrize(("factor", "shift"), [(1e-4, 0), (1e6, 0), (1, 1e5), (-1, 0)])
def test_units_and_order_change_nothing(factor, shift):
    y, extent = scores(), {"range": sorted([shift, 100 * factor + shift])}
    keys = {"assume": "P(abs(Y - X) > d) <= 0.1", "query": "E[X]", "confidence": True}
    plain = reported(y, constants={"d": 4}, **keys).queries[0]
    moved = reported(y[::-1] * factor + shift, extent, constants={"d": 4 * abs(factor)}, **keys).queries[0]
    ends = sorted((end.value - shift) / factor for end in (moved.lower, moved.upper))
    limits = sorted((end - shift) / factor for end in (moved.confidence.lower, moved.confidence.upper))
    assert moved.sharp and ends == pytest.approx([plain.lower.value, plain.upper.value], abs=0.05)
    assert limits == pytest.approx([plain.confidence.lower, plain.confidence.upper], abs=0.3)


def test_strata_counts_and_weights_agree():
    y, group = scores(120), np.arange(120) % 3
    keys = {"assume": "P(Y != X) <= 0.1", "query": "E[X]"}
    each = [reported(y[group == g], **keys) for g in range(3)]
    whole = reported({"Y": y, "g": group}, adjust="g", **keys)
    assert (whole.lower, whole.upper) == pytest.approx(np.mean([(r.lower, r.upper) for r in each], axis=0), abs=0.05)
    repeated = reported(np.repeat(y, group + 1), **keys)
    for key in ("count", "weight"):
        assert reported({"Y": y, "n": group + 1}, **keys, **{key: "n"}).lower == pytest.approx(repeated.lower, abs=0.05)


def test_a_band_does_not_screen_off_what_the_exact_value_does():
    """The arm moves the truth within any band, and only the truth moves the report."""
    random = np.random.default_rng(0)
    arm = random.integers(2, size=400)
    x = random.integers(1, 90, 400) + arm / 1000
    keys = {"latent": {"X": SCORE}, "levels": {"Y": SCORE}, "assume": "abs(X - Y) <= 0 under each A"}
    data = {"A": arm, "Y": x, "W": arm}
    found = mismeasure.bounds(data, graph="A -> X -> {Y W}", query="E[X(A=1) - X(A=0)]", **keys)
    assert found.status == "compatible"
    assert found.lower - 1e-6 <= x[arm == 1].mean() - x[arm == 0].mean() <= found.upper + 1e-6


def test_an_instrument_is_not_refuted_for_having_no_ties():
    random = np.random.default_rng(0)
    z, u = random.integers(2, size=300), random.normal(size=300)
    a = 1 * (u + 2 * z > 1)
    data = {"Z": z, "A": a, "Y": (50 + 10 * a + 10 * u).clip(0, 100)}
    found = mismeasure.bounds(data, graph="Z -> A -> Y; A <-> Y", levels={"Y": SCORE}, query="E[Y(A=1) - Y(A=0)]")
    assert found.status != "refuted" and found.lower < 10 < found.upper < found.lower + 60
    assert not found.queries[0].sharp


def test_quantiles_of_levels_are_exact():
    counts = np.array([10, 15, 25, 30, 20])
    keys = {"graph": "X -> Y; X <-> Y", "latent": {"X": range(5)}, "assume": "P(Y != X) <= 0.1", "count": "n"}
    for share in (0.1, 0.35, 0.4, 0.6, 0.95):
        found = mismeasure.bounds({"Y": range(5), "n": counts}, query=f"quantile(X, {share})", **keys)
        percent = round(100 * share)
        assert (found.lower, found.upper) == tuple(
            min(np.searchsorted(np.cumsum(counts), percent + move), 4) for move in (-10, 10)
        )
        assert found.queries[0].sharp and found.queries[0].confidence.lower <= found.lower


def test_a_difference_of_quantiles_holds_every_pair():
    y, arm = scores(), np.arange(150) % 2
    query = "quantile(Y(A=1), 0.5) - quantile(Y | A = 0, 0.25)"
    found = mismeasure.bounds({"A": arm, "Y": y}, graph="A -> Y", levels={"Y": SCORE}, query=query, confidence=False)
    first, second = (np.quantile(y[arm == a], share, method="inverted_cdf") for a, share in ((1, 0.5), (0, 0.25)))
    assert_sharp(found.queries[0], first - second, first - second, 100)


def test_a_refuted_model_names_its_conflict_and_a_sweep_follows_it():
    keys = {"assume": ["abs(Y - X) <= d", "E[X] <= 50"], "constants": {"d": 2.0}}
    for query in ("E[X]", "quantile(X, 0.5)"):
        found = reported(scores(), query=query, **keys)
        assert found.status == "refuted" and found.answer.conflict == keys["assume"]
        assert found.answer.reconciled["d"] == pytest.approx(scores().mean() - 50, abs=0.2)
    model = {"graph": "X -> Y; X <-> Y", "latent": {"X": SCORE}, "levels": {"Y": SCORE}, "query": "E[X]"}
    swept = mismeasure.sweep(
        {"Y": scores()}, vary="d=2:9:3", threshold=60, assume=keys["assume"][0], constants={"d": 2}, **model
    )
    assert swept.breakdown == pytest.approx(scores().mean() - 60, abs=0.05)


def test_a_witness_shows_the_data_in_its_margin(tmp_path):
    found = reported(scores(), assume="P(Y != X) <= 0.1", query="E[X]")
    (table,) = found.queries[0].lower.witness
    assert table.row_levels[0] == "to 20" and np.trace(table.shares) >= 0.9 - 1e-9
    assert table.shares.sum(axis=0) == pytest.approx(np.histogram(scores(), range(0, 101, 20))[0] / 150, abs=0.08)
    found.report(tmp_path / "report.html")
    found.save(tmp_path / "saved")
    assert mismeasure.load(tmp_path / "saved").to_dict() == found.to_dict()
    assert "range = [0, 100]" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("values", "keys", "words"),
    [
        ([1, 100.5], {}, r"'Y', row 2: 100.5 lies outside the range \[0, 100\]"),
        (["low", "high"], {}, "not a finite number"),
        ([1, 2], {"levels": {"Y": {"range": [5, 1]}}}, "from a lower number to a higher"),
        ([1, 2], {"query": "E[Y(X=3)]"}, "'X' is continuous"),
        ([1, 2], {"assume": "symmetric(X, Y)"}, "'X' is continuous"),
        ([1, 2], {"assume": "quantile(X, 0.5) <= 3"}, r"Write P\(X <= 30\)"),
        ([1, 2], {"query": "quantile(X, 50)"}, "between 0 and 1"),
        ([1, 2], {"query": "quantile(X, 0.5) / E[X]"}, "not mixed"),
        ([1, 2], {"query": "E[log(X)]"}, "no finite value"),
    ],
)
def test_refusals(values, keys, words):
    with pytest.raises(InputError, match=words):
        reported(values, **{"query": "E[X]"} | keys)


def test_two_reports_hold_the_truth_between_them():
    pairs = np.array([(a, a + step) for a, step in product([10.5, 40.25, 71.0], [-3, 1, 4])])
    (found,) = mismeasure.bounds(
        {"Y": pairs[:, 0], "W": pairs[:, 1]},
        graph="U -> {X Y W}",
        confounders="U",
        latent={"X": SCORE},
        levels={"Y": SCORE, "W": SCORE},
        assume=["abs(Y - X) <= 3", "abs(W - X) <= 3"],
        query="E[X]",
        confidence=False,
    ).queries
    assert_sharp(found, pairs.max(axis=1).mean() - 3, pairs.min(axis=1).mean() + 3, 100)


@pytest.mark.parametrize(
    ("assume", "query", "expected"),
    [
        ("9000 * Y <= X <= 11000 * Y", "E[X]", (4500, 5500)),
        ("900 * Y <= X <= 1100 * Y", "E[X]", (450, 550)),
        ("E[X] <= 40000", "E[X]", (0, 40000)),
        ("E[X] = 40000", "P(X > 80000)", (0, 0.5)),
        ("P(X != Y) <= 0.1", "P(log(1 + X) > 30)", (0, 0.1)),
        ("P(X != Y) <= 0.1", "P(X - Y > 20000)", (0, 0.1)),
    ],
)
def test_an_infinite_range_reaches_as_far_as_the_model_asks(assume, query, expected):
    found = reported(np.linspace(0.01, 0.99, 99), INCOME, assume=assume, query=query)
    assert (found.lower, found.upper) == pytest.approx(expected, abs=2e-3 * expected[1])


def test_a_long_tail_or_a_huge_range_does_not_excuse_loose_bounds():
    y = np.random.default_rng(0).lognormal(10, 2, 1001)
    found = reported(y, INCOME, assume="X = Y", query="quantile(X, 0.5)")
    assert found.lower == found.upper == np.median(y)
    (found,) = reported(scores() / 10, {"range": [0, 1e12]}, assume="abs(X - Y) <= 1", query="E[X]").queries
    assert not found.sharp or found.upper.value - found.lower.value < 2.3


def test_a_quantile_of_events_is_one_of_their_values():
    found = reported(scores(), assume="X = Y", query="quantile(0.5 * (Y > 70), 0.9)")
    assert found.lower == found.upper == 0.5


@pytest.mark.parametrize("most", [1e6, 1e9, 1e12])
def test_a_far_upper_end_does_not_excuse_a_loose_lower_one(most):
    values = np.sort(np.random.default_rng(0).normal(5, 1, 200))
    found = mismeasure.bounds(
        {"Y": values},
        graph="X -> Y; X <-> Y",
        latent={"X": {"range": [0, most]}},
        levels={"Y": {"range": [0, np.inf]}},
        assume="P(X != Y) <= 0.1",
        query="E[X]",
        confidence=False,
    )
    least = values[:180].sum() / 200
    assert found.lower <= least + 1e-6
    assert found.lower == pytest.approx(least, abs=0.1) or (most > 1e9 and not found.queries[0].sharp)
