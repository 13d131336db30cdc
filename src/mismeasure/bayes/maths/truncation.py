"""A standard normal between two limits."""

from mismeasure.arrays import Array
from mismeasure.bayes.maths.backend import Backend

FAR, OPEN = 30.0, 1e6
"""In sds: where a tail's chance would underflow, and beyond which a limit is none."""


def truncated_score(be: Backend, score: Array, low: Array, high: Array) -> tuple[Array, Array]:
    """The point between the limits whose chance there is that of a standard `score`, and the log chance between them.

    It is found in the lower tail, mirrored if need be, where small chances keep their digits.
    """
    xp, special = be.xp, be.special
    sign = xp.where(low + high > 0, -1.0, 1.0)
    near = xp.clip(xp.where(sign > 0, high, -low), -OPEN, OPEN)
    far = xp.clip(xp.where(sign > 0, low, -high), -2 * OPEN, OPEN)
    log_near = special.log_ndtr(near)
    log_beyond = special.log_ndtr(far) - log_near
    beyond, shift = xp.exp(log_beyond), xp.minimum(near + FAR, 0.0)
    chance = special.ndtr(near - shift) * (beyond + (1 - beyond) * special.ndtr(score))
    point = xp.maximum(special.ndtri(xp.clip(chance, 1e-300, 1 - 1e-16)) + shift, far)
    return sign * point, log_near + be.log_complement(log_beyond)
