"""A confidence region that holds at any sample size: an exact interval for each share that the program reads."""

import math
from dataclasses import replace

import numpy as np

from mismeasure.arrays import Array, Floats
from mismeasure.bisection import bisect
from mismeasure.bounding.posing.sample import Sample
from mismeasure.bounding.programs.program import Program


def box_region(program: Program, sample: Sample, level: float) -> Program:
    """The program with each share free in its interval, all of which hold together (Bonferroni)."""
    assert sample.units is not None
    direct, everything = sample.direct.ravel(), np.arange(sample.direct.size)
    polys = [row.poly for row in program.rows] + [g for row in program.rows for g in row.guards]
    for objective in program.objectives:
        polys += [
            objective.numerator,
            objective.denominator,
            *objective.guards,
            *(row.poly for row in objective.rows),
        ]
    used = sorted({v for poly in polys for monomial in poly for v in monomial} & program.shares.keys())
    shares = [program.shares[variable] for variable in used]
    givens = [everything if share.given is None else share.given for share in shares]
    # A share and its complement have the same interval, so they count once.
    distinct = {
        frozenset([share.cells.tobytes(), np.setdiff1d(given, share.cells).tobytes()])
        for share, given in zip(shares, givens, strict=True)
    }
    tail = (1 - level) / (2 * max(len(distinct), 1))
    hits, trials = (
        np.array([direct[s.cells].sum() for s in shares]),
        np.array([direct[given].sum() for given in givens]),
    )
    if sample.design is None:
        low, high = _clopper_pearson(np.round(hits * sample.units), np.round(trials * sample.units), tail)
    else:
        low, high = _chernoff(hits / np.maximum(trials, 1e-300), trials / sample.design.largest_weight, tail)
    lower, upper = program.lower.copy(), program.upper.copy()
    lower[used], upper[used] = np.minimum(low, lower[used]), np.maximum(high, upper[used])
    return replace(program, lower=lower, upper=upper)


def _clopper_pearson(hits: Floats, trials: Floats, tail: float) -> tuple[Floats, Floats]:
    from scipy.special import betaincinv

    low = np.where(hits > 0, betaincinv(np.maximum(hits, 1), trials - hits + 1, tail), 0.0)
    return low, np.where(hits < trials, betaincinv(hits + 1, np.maximum(trials - hits, 1), 1 - tail), 1.0)


def _chernoff(share: Floats, trials: Floats, tail: float) -> tuple[Floats, Floats]:
    """Hoeffding's relative-entropy bound, for a weighted mean of independent units or clusters."""
    from scipy.special import rel_entr

    def is_close(value: Floats) -> Array:
        return trials * (rel_entr(share, value) + rel_entr((1 - share).clip(0), 1 - value)) < -math.log(tail)

    low, high = (bisect(is_close, share.clip(0, 1), np.full(len(share), edge), 50)[1] for edge in (0.0, 1.0))
    return low, high
