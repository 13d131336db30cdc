"""Each family against scipy: its density, its mean, its draws, and its behaviour at extreme logits."""

import jax
import numpy as np
import pytest
from scipy import optimize, stats
from scipy.special import expit, softmax

from mismeasure import fit
from mismeasure.bayes.families.bernoulli import Bernoulli
from mismeasure.bayes.families.binomial import Binomial
from mismeasure.bayes.families.categorical import Categorical
from mismeasure.bayes.families.gamma import Gamma
from mismeasure.bayes.families.hurdle import Hurdle
from mismeasure.bayes.families.lognormal import LogNormal
from mismeasure.bayes.families.negative_binomial import NegativeBinomial
from mismeasure.bayes.families.normal import Normal
from mismeasure.bayes.families.ordinal import Ordinal
from mismeasure.bayes.families.poisson import Poisson
from mismeasure.bayes.families.student import Student
from mismeasure.bayes.families.weibull import Weibull
from mismeasure.bayes.likelihood.jitted import JAX
from mismeasure.bayes.maths.backend import NUMPY

INVERSE = {"logit": expit, "probit": stats.norm.cdf, "cloglog": lambda eta: -np.expm1(-np.exp(eta))}
ARGS = {"eta": 0.4, "sd": 0.7, "df": 5.0, "shape": 2.5, "trials": 6.0, "crossing": -0.3}
ARGS |= {"cut 0": -1.0, "cut 1": 0.2, "cut 2": 1.5, "eta 0": 0.0, "eta 1": 0.4, "eta 2": -1.0}
MEAN = np.exp(0.4)


def classes(chances):
    return stats.rv_discrete(values=(range(len(chances)), chances))


LAWS = [
    (Normal(), stats.norm(0.4, 0.7)),
    (Student(), stats.t(5, 0.4, 0.7)),
    (LogNormal(), stats.lognorm(0.7, scale=MEAN)),
    (Gamma(), stats.gamma(2.5, scale=MEAN / 2.5)),
    (Weibull(), stats.weibull_min(2.5, scale=np.exp(-0.4 / 2.5))),
    (Poisson(), stats.poisson(MEAN)),
    (NegativeBinomial(), stats.nbinom(2.5, 2.5 / (2.5 + MEAN))),
    (Categorical(classes=3), classes(softmax([0, 0.4, -1]))),
    *[(Bernoulli(link=link), stats.bernoulli(chance(0.4))) for link, chance in INVERSE.items()],
    *[(Binomial(link=link), stats.binom(6, chance(0.4))) for link, chance in INVERSE.items()],
    *[
        (Ordinal(classes=4, link=link), classes(-np.diff([1, *chance(0.4 - np.array([-1, 0.2, 1.5])), 0])))
        for link, chance in INVERSE.items()
    ],
]
NAMES = [repr(family) for family, _ in LAWS]


def log_chance(family, law, y):
    return law.logpmf(y) if family.discrete else law.logpdf(y)


@pytest.mark.parametrize(("family", "law"), LAWS, ids=NAMES)
def test_density_mean_and_draws_match_scipy(family, law):
    y = law.ppf([0.001, 0.2, 0.5, 0.9, 0.999])
    assert family.log_density(NUMPY, y, ARGS) == pytest.approx(log_chance(family, law, y))
    assert family.mean(ARGS) == pytest.approx(law.mean())
    drawn = family.sample(np.random.default_rng(0), ARGS, (20_000,))
    assert (drawn[:, None] <= y).mean(axis=0) == pytest.approx(law.cdf(y), abs=0.012)


@pytest.mark.parametrize(("inner", "law"), LAWS[2:7], ids=NAMES[2:7])
def test_a_hurdle_is_zero_or_its_family_above_zero(inner, law):
    hurdle, crossed, y = Hurdle(inner), expit(-0.3), np.array([1.0, 2.0, 7.0])
    kept = crossed / law.sf(0)
    assert hurdle.log_density(NUMPY, np.zeros(1), ARGS) == pytest.approx(np.log(1 - crossed))
    assert hurdle.log_density(NUMPY, y, ARGS) == pytest.approx(np.log(kept) + log_chance(inner, law, y))
    assert hurdle.mean(ARGS) == pytest.approx(kept * law.mean())
    drawn = hurdle.sample(np.random.default_rng(0), ARGS, (20_000,))
    assert (drawn[:, None] > y).mean(axis=0) == pytest.approx(kept * law.sf(y), abs=0.012)


@pytest.mark.parametrize(
    ("family", "y", "eta", "value", "slope"),
    [
        (Bernoulli(), 1, -700, -700, 1),
        (Bernoulli(), 0, 700, -700, -1),
        (Bernoulli(), 1, 700, 0, 0),
        (Bernoulli(link="cloglog"), 1, -700, -700, 1),
        (Bernoulli(link="cloglog"), 1, 700, 0, 0),
        (Bernoulli(link="probit"), 1, -700, stats.norm.logcdf(-700), 700 + 1 / 700),
        (Bernoulli(link="probit"), 1, 700, 0, 0),
        (Binomial(), 2, 700, np.log(15) - 2800, -4),
        (Binomial(), 2, -700, np.log(15) - 1400, 2),
        (Ordinal(classes=4), 1, 700, -700 + np.log(np.exp(0.2) - np.exp(-1)), -1),
        (Ordinal(classes=4), 1, -700, -700 + np.log(np.exp(1) - np.exp(-0.2)), 1),
        (Poisson(), 1, -700, -700, 1),
        (NegativeBinomial(), 0, 700, -2.5 * (700 - np.log(2.5)), -2.5),
        (Hurdle(Poisson()), 1, -700, np.log(expit(-0.3)), 0),
    ],
)
def test_densities_and_gradients_are_accurate_at_extreme_logits(family, y, eta, value, slope):
    def density(eta):
        return family.log_density(JAX, jax.numpy.asarray(float(y)), ARGS | {"eta": eta})

    with jax.enable_x64(True):
        found = [float(part) for part in jax.value_and_grad(density)(float(eta))]
    assert found == pytest.approx([value, slope], rel=1e-6, abs=1e-9)


REGRESSIONS = {
    "student(x, df=4, sd=0.5)": lambda eta: stats.t(4, eta, 0.5),
    "lognormal(x, sd=0.5)": lambda eta: stats.lognorm(0.5, scale=np.exp(eta)),
    "gamma(x, shape=3)": lambda eta: stats.gamma(3, scale=np.exp(eta) / 3),
    "poisson(x)": lambda eta: stats.poisson(np.exp(eta)),
    "negative_binomial(x, shape=2)": lambda eta: stats.nbinom(2, 2 / (2 + np.exp(eta))),
    "bernoulli(x, link='probit')": lambda eta: stats.bernoulli(stats.norm.cdf(eta)),
    "binomial(x, trials=5, link='cloglog')": lambda eta: stats.binom(5, INVERSE["cloglog"](eta)),
}


@pytest.mark.parametrize("line", REGRESSIONS)
def test_a_regression_agrees_with_maximum_likelihood(line):
    random, law = np.random.default_rng(0), REGRESSIONS[line]
    x = random.normal(size=400)
    y = law(0.2 + 0.5 * x).rvs(random_state=random)

    def loss(b):
        found = law(b[0] + b[1] * x)
        return -(found.logpmf(y) if y.dtype.kind == "i" else found.logpdf(y)).sum()

    best = optimize.minimize(loss, [0.2, 0.5]).x
    found = fit({"x": x, "y": y}, model=f"y ~ {line}").parameters
    for name, value in zip(["y.Intercept", "y.x"], best, strict=True):
        assert found[name]["mean"] == pytest.approx(value, abs=0.25 * found[name]["sd"])


@pytest.mark.parametrize(("family", "law"), LAWS[:5], ids=NAMES[:5])
def test_tails_and_quantiles_match_scipy(family, law):
    chances = np.array([1e-6, 0.2, 0.5, 0.9, 1 - 1e-6])
    y = law.ppf(chances)
    assert family.quantile(chances, ARGS) == pytest.approx(y, rel=1e-6)
    assert family.log_cdf(NUMPY, y, ARGS) == pytest.approx(law.logcdf(y), rel=1e-5)
    assert family.log_survival(NUMPY, y, ARGS) == pytest.approx(law.logsf(y), rel=1e-5)


@pytest.mark.parametrize(
    ("family", "law"),
    [
        ("weibull", lambda eta, shape: stats.weibull_min(shape, scale=np.exp(-eta / shape))),
        ("gamma", lambda eta, shape: stats.gamma(shape, scale=np.exp(eta) / shape)),
    ],
)
def test_a_censored_time_is_sampled_in_three_dimensions_and_passes_its_checks(family, law):
    random = np.random.default_rng(0)
    x, end = random.normal(size=800), random.uniform(0.5, 3, 800)
    time = np.minimum(law(-0.5 + 0.6 * x, 1.5).rvs(random_state=random), end)

    def loss(b):
        own = law(b[0] + b[1] * x, b[2])
        return -np.where(time < end, own.logpdf(time), own.logsf(end)).sum()

    best = optimize.minimize(loss, [-0.5, 0.6, 1.5], method="Nelder-Mead").x
    model = f"t ~ {family}(x)\ntime ~ censored(t, above=end)"
    result = fit({"x": x, "time": time, "end": end}, model=model, latent="t")
    assert result.fit.posterior.estimate.draws.shape[-1] == 3
    assert [check.passed for check in result.fit.checks] == [True] * 3
    for row, value in zip(result.parameters.values(), best, strict=True):
        assert row["mean"] == pytest.approx(value, abs=0.25 * row["sd"])
    row = int(np.argmax(time == end))
    expected = law(best[0] + best[1] * x[row], best[2]).expect(lb=end[row], conditional=True)
    assert result.latent("t")["mean"][row] == pytest.approx(expected, rel=0.03)
