"""Rank-normalised split R-hat and bulk ESS (Vehtari, Gelman, Simpson, Carpenter and Buerkner, 2021)."""

from functools import lru_cache
from statistics import NormalDist

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bayes.thresholds import CHAINS, r_hat_goal

MAX_STORED = 60_000_000


def most_draws(size: int, ess: int) -> int:
    """How many draws of `size` values a chain may keep."""
    return int(np.clip(MAX_STORED / size / CHAINS, 250, 8 * ess))


def has_converged(r_hats: Floats) -> bool:
    return bool(r_hats.max() <= r_hat_goal(len(r_hats)))


def ess_and_r_hat(draws: Floats) -> tuple[Floats, Floats]:
    """For draws as [chain, draw, quantity]."""
    half = draws.shape[1] // 2
    split = np.ascontiguousarray(np.concatenate([draws[:, :half], draws[:, -half:]]).transpose(2, 0, 1))
    scores = _normal_scores(split)
    folded = _normal_scores(np.abs(split - np.median(split, axis=(1, 2), keepdims=True)))
    with np.errstate(all="ignore"):
        return np.nan_to_num(_ess(scores)), np.nan_to_num(np.maximum(_r_hat(scores), _r_hat(folded)), nan=np.inf)


def _normal_scores(split: Floats) -> Floats:
    """Ties, which every rejected proposal makes, share their mean rank."""
    flat = split.reshape(len(split), -1)
    scores, table = np.empty_like(flat), _scores_of_ranks(flat.shape[1])
    for target, values in zip(scores, flat, strict=True):
        _, inverse, ties = np.unique(values, return_inverse=True, return_counts=True)
        target[:] = table[2 * np.cumsum(ties) - ties - 1][inverse]
    return scores.reshape(split.shape)


@lru_cache(maxsize=2)
def _scores_of_ranks(count: int) -> Floats:
    """For the ranks 1, 1.5, 2 and so on."""
    chances = (np.arange(2, count + 2) / 2 - 0.375) / (count + 0.25)
    lower = np.array(list(map(NormalDist().inv_cdf, chances.tolist())))
    return np.concatenate([lower, -lower[-2::-1]])


def _variances(scores: Floats) -> tuple[Floats, Floats]:
    within, length = scores.var(axis=2, ddof=1).mean(axis=1), scores.shape[2]
    return within, within * (length - 1) / length + scores.mean(axis=2).var(axis=1, ddof=1)


def _r_hat(scores: Floats) -> Floats:
    within, pooled = _variances(scores)
    return np.sqrt(pooled / within)


def _ess(scores: Floats) -> Floats:
    _, chains, length = scores.shape
    spectrum = np.fft.rfft(scores - scores.mean(axis=2, keepdims=True), 2 * length)
    covariance = np.fft.irfft((spectrum.real**2 + spectrum.imag**2).mean(axis=1))[:, : length - length % 2] / length
    within, pooled = _variances(scores)
    correlation = 1 - (within[:, None] - covariance) / pooled[:, None]
    correlation[:, 0] = 1
    # Geyer's initial positive, monotone sequence of pairs.
    pairs = np.minimum.accumulate(correlation[:, ::2] + correlation[:, 1::2], axis=1).clip(0)
    return np.asarray(chains * length / np.maximum(2 * pairs.sum(axis=1) - 1, 1 / np.log10(chains * length)))


def slowest(draws: Floats) -> tuple[int, float]:
    """Among many quantities, the place and the ESS of the slowest of the few whose draws follow one another closest."""
    some = draws[:, : max(2_000_000 // draws[:, 0].size, 50)]
    watched = np.argsort((np.diff(some, axis=1) ** 2).mean(axis=(0, 1)) / some.var(axis=(0, 1)))[:4]
    sizes = ess_and_r_hat(draws[..., watched])[0]
    return int(watched[sizes.argmin()]), float(sizes.min())
