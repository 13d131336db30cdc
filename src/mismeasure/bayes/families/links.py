"""From a linear predictor to a rate or a chance, without overflow."""

import numpy as np

from mismeasure.arrays import Array
from mismeasure.bayes.maths.backend import Backend

LINKS = ("logit", "probit", "cloglog")
LINEAR, LINEAR_RANGE = "linear", 16.0
"""The chance 1/2 + eta / 16. No line may ask for it: having no shape, it tests what a link's shape identifies."""
LARGEST_LOG = 300.0


def logit(chance: Array) -> Array:
    return np.log(chance) - np.log1p(-chance)


def safe_exp(be: Backend, x: Array) -> Array:
    """exp, continued along its tangent where it would overflow a sum."""
    if isinstance(x, np.ndarray | float) and np.max(x) < LARGEST_LOG:
        return be.xp.exp(x)
    capped = be.xp.where(x < LARGEST_LOG, x, LARGEST_LOG)
    return be.xp.exp(capped) * (1 + (x - capped))


def log_chance(be: Backend, link: str, eta: Array, success: Array) -> Array:
    """The log probability of a success where `success` is 1, and of a failure where it is 0."""
    if link == "cloglog":
        rate = safe_exp(be, be.xp.maximum(eta, -30.0))
        return be.xp.where(success > 0, be.xp.where(eta < -30, eta, be.log_complement(-rate)), -safe_exp(be, eta))
    signed = (2 * success - 1) * eta
    if link == LINEAR:
        return be.log(be.xp.clip(0.5 + signed / LINEAR_RANGE, 0.0, 1.0))
    return be.log_sigmoid(signed) if link == "logit" else be.special.log_ndtr(signed)
