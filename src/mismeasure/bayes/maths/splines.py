"""Natural cubic splines as polynomials between their knots. Importing SciPy's takes longer than a small fit."""

import numpy as np

from mismeasure.arrays import Floats


def natural_basis(knots: Floats) -> Floats:
    """R's ns(), as [column, interval, power]. `knots` include both boundaries, beyond which it is linear.

    Each power is of the distance from the interval's lower knot, or from the first knot for the first interval.
    """
    splines, width = _b_splines(knots)[1:], knots[-1] - knots[-2]
    at_end = splines[:, -1] @ np.array(
        [[1, 0, 0], [width, 1, 0], [width**2, 2 * width, 2], [width**3, 3 * width**2, 6 * width]]
    )
    below, above = np.zeros((2, len(splines), 1, 4))
    below[:, 0, :2], above[:, 0, :2] = splines[:, 0, :2], at_end[:, :2]
    straight = np.linalg.qr(np.column_stack([2 * splines[:, 0, 2], at_end[:, 2]]), mode="complete")[0][:, 2:]
    return np.tensordot(straight.T, np.concatenate([below, splines, above], axis=1), 1)


def roughness(basis: Floats, knots: Floats) -> Floats:
    """The integrals of the products of the columns' second derivatives."""
    widths = np.diff(knots)
    middle, slope = 2 * basis[:, 1:-1, 2] + 3 * basis[:, 1:-1, 3] * widths, 6 * basis[:, 1:-1, 3]
    return np.asarray((middle * widths) @ middle.T + (slope * widths**3 / 12) @ slope.T)


def _b_splines(knots: Floats) -> Floats:
    """The cubic B-splines as [spline, interval, power], by the recursion of Cox and de Boor."""
    padded, starts = np.pad(knots, 3, "edge"), knots[:-1, None]
    splines = np.zeros((len(padded) - 1, len(starts), 4))
    splines[3:-3, :, 0] = np.eye(len(starts))
    for degree in (1, 2, 3):
        low, high = padded[: len(splines), None, None], padded[degree : degree + len(splines), None, None]
        rising = (np.roll(splines, 1, axis=-1) + splines * (starts - low)) / np.where(high > low, high - low, 1.0)
        splines = rising[:-1] + (splines - rising)[1:]
    return splines
