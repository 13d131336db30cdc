"""A normal in place of the posterior, where the rows are so many that exact evaluations show no difference."""

from dataclasses import dataclass

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bayes.estimators.interface import Declined, Estimate, Target
from mismeasure.bayes.estimators.modes import Mode
from mismeasure.bayes.likelihood.posterior import LogPosterior
from mismeasure.bayes.thresholds import CHAINS, NORMAL_TAIL_TOLERANCE, NORMAL_TOLERANCE
from mismeasure.parallel import Progress

TRIALS, REACH, TAIL = 24, np.sqrt(3), 3.0
"""Differences over REACH sds give the mean, not the mode. Each value is tried TAIL sds out on both sides."""
PLAIN_FAILURE = 0.8


@dataclass(frozen=True, slots=True)
class VerifiedNormal:
    name: str = "The normal approximation"

    def run(self, target: Target, progress: Progress) -> Estimate | Declined:
        if target.has_local_values or len(target.modes) > 1:
            return Declined("there are group effects, sampled latents or several modes")
        progress("Checking the normal approximation", None)
        density, random = LogPosterior(target.likelihood), target.random
        differs = Declined("exact evaluations differ from it")
        # With many parameters the whole test is slow, and a few draws show a plain failure.
        few = np.random.default_rng(0).standard_normal((TRIALS, density.size))
        if not _log_weights(density, target.modes[0], few).std() < PLAIN_FAILURE:
            return differs
        if (normal := _recentred(density, target.modes[0])) is None:
            return Declined("the posterior is not concave")
        half = random.standard_normal((max(TRIALS // 2, density.size), density.size))
        axes = normal.root / np.linalg.norm(normal.root, axis=1, keepdims=True)
        white = np.vstack([half, -half, TAIL * axes, -TAIL * axes])
        typical, tails = np.split(_log_weights(density, normal, white), [2 * len(half)])
        if not (typical.std() < NORMAL_TOLERANCE and np.abs(tails - typical.mean()).max() < NORMAL_TAIL_TOLERANCE):
            return differs
        draws = normal.draws(random, CHAINS * max(target.ess, 1_000)).reshape(CHAINS, -1, density.size)
        method = f"a normal approximation, verified at {len(white)} points"
        return Estimate(draws, target.likelihood, method, target.modes[0])


def _log_weights(density: LogPosterior, normal: Mode, white: Floats) -> Floats:
    return np.asarray(density.values(normal.point + white @ normal.root.T) + (white**2).sum(axis=1) / 2)


def _recentred(density: LogPosterior, mode: Mode) -> Mode | None:
    """With the slope and the curvature along each axis averaged over the posterior."""
    moves: Floats = REACH * mode.root.T
    values = density.values(mode.point + np.vstack([0 * mode.point, moves, -moves]))
    up, down = np.split(values[1:] - values[0], 2)
    precisions = -(up + down) / REACH**2
    if not (np.isfinite(precisions) & (precisions > 0)).all():
        return None
    shift = (up - down) / (2 * REACH) / precisions
    return Mode(mode.point + mode.root @ shift, mode.log_density, mode.root / np.sqrt(precisions))
