"""The small numerical tools, against SciPy and against closed forms."""

import numpy as np
import pytest
from scipy import optimize, stats

from mismeasure.bayes.estimators.groups.proposal import Proposal
from mismeasure.bayes.estimators.nuts import turning_step
from mismeasure.bayes.estimators.optimiser import ascend
from mismeasure.bayes.maths.pareto import pareto_smoothed


@pytest.mark.parametrize("size", [2, 10, 60])
def test_an_ascent_follows_rosenbrocks_valley_to_its_end(size):
    *_, last = ascend(lambda x: (-1e4 * optimize.rosen(x), -1e4 * optimize.rosen_der(x)), np.zeros(size))
    assert last == pytest.approx(np.ones(size), abs=0.01)


def test_an_ascent_backs_away_from_where_the_function_is_undefined():
    def slope(x):
        return (np.log(x[0]) - 1e3 * x[0], 1 / x - 1e3) if x[0] > 0 else (-np.inf, 0 * x)

    *_, last = ascend(slope, np.array([0.5]))
    assert last == pytest.approx([1e-3], rel=0.1)


def test_proposals_and_their_hurdles_keep_a_skewed_distribution():
    random, target = np.random.default_rng(0), stats.loggamma([1.0, 5.0, 0.5])
    values = target.rvs((20_000, 3), random)
    proposal = Proposal.normal(np.zeros(3), np.eye(3)).refitted(values[:300] * 1.3 + 0.4)
    for _ in range(10):
        proposed, hurdle = proposal.drawn(values, random)
        with np.errstate(over="ignore"):
            gain = (target.logpdf(proposed) - target.logpdf(values)).sum(axis=1)
        values = np.where((gain > hurdle)[:, None], proposed, values)
    assert (gain > hurdle).mean() > 0.2
    assert min(stats.kstest(column, "uniform").pvalue for column in target.cdf(values).T) > 0.001


@pytest.mark.parametrize("step", np.geomspace(0.003, 0.75, 25))
def test_some_doubling_of_a_path_ends_in_its_second_half_turn(step):
    turns = (2 ** np.arange(1, 12) - 1) * turning_step(step) / np.pi
    assert ((turns > 1.09) & (turns < 1.81)).any()
    assert turning_step(step) == pytest.approx(step, rel=0.25)


@pytest.mark.parametrize("count", [200, 2_000])
def test_pareto_smoothing_agrees_with_arviz(count):
    from arviz_stats.base import array_stats

    random = np.random.default_rng(0)
    logs = np.hstack([random.normal(size=(count, 3)) * [0.3, 1, 3], random.exponential([0.4, 1.2], (count, 2))])
    smoothed, shapes = pareto_smoothed(logs)
    theirs, their_shapes = array_stats.psislw(-logs.T)
    assert shapes == pytest.approx(their_shapes, abs=1e-6)
    assert smoothed - np.logaddexp.reduce(smoothed) == pytest.approx(theirs.T, abs=1e-6)


def test_weights_whose_tail_is_all_ties_are_left_alone():
    logs = np.repeat([[0.0], [-1.0]], 200, axis=0)
    smoothed, shapes = pareto_smoothed(logs)
    assert (smoothed == logs).all() and shapes[0] == np.inf
