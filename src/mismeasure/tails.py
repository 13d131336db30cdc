"""Chi-square and Student tails. Importing SciPy for them would double a small problem's running time."""

import math
from functools import cache
from typing import Any

from mismeasure.bisection import bisect

FRACTION_TERMS = 24


def chi_square_tail(statistic: float, df: int) -> float:
    """P(chi-square with `df` degrees of freedom > statistic).

    >>> round(chi_square_tail(3.841459, 1), 6)
    0.05
    """
    if statistic <= 0 or math.isinf(statistic):
        return float(statistic <= 0)
    half, odd = statistic / 2, df % 2 / 2
    terms = (math.exp((k + odd) * math.log(half) - half - math.lgamma(k + odd + 1)) for k in range(df // 2))
    return min(1.0, math.fsum(terms) + (math.erfc(math.sqrt(half)) if odd else 0.0))


@cache
def chi_square_quantile(level: float, df: int) -> float:
    _, high = bisect(lambda x: chi_square_tail(x, df) > 1 - level, 0.0, df + 20 * math.sqrt(df) + 100, 45)
    return float(high)


def student_tail(statistic: float, df: float) -> float:
    """P(|T| > statistic), which is the incomplete beta function I_x(df / 2, 1 / 2) at x = df / (df + statistic**2).

    >>> round(student_tail(12.7062047, 1), 6), round(student_tail(2.0422725, 30), 6)
    (0.05, 0.05)
    """
    x, a, b = df / (df + statistic**2), df / 2, 0.5
    if x >= 1:
        return 1.0
    return _incomplete_beta(x, a, b) if x < (a + 1) / (a + b + 2) else 1 - _incomplete_beta(1 - x, b, a)


@cache
def student_quantile(level: float, df: float) -> float:
    """The t with P(|T| <= t) = level."""
    _, high = bisect(lambda log: student_tail(math.exp(log), min(df, 1e6)) > 1 - level, -10.0, 30.0, 45)
    return math.exp(high)


def beta_fraction(x: Any, a: Any, b: Any) -> Any:
    """The continued fraction B in I_x(a, b) = x**a (1 - x)**b / (a Beta(a, b) B), of DLMF 8.17.22.

    It converges for x below (a + 1) / (a + b + 2), and takes numbers or arrays.
    """
    fraction = 1.0
    for m in reversed(range(FRACTION_TERMS)):
        even = (m + 1) * (b - m - 1) * x / ((a + 2 * m + 1) * (a + 2 * m + 2))
        odd = -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
        fraction = 1 + odd / (1 + even / fraction)
    return fraction


def _incomplete_beta(x: float, a: float, b: float) -> float:
    log_beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    return math.exp(a * math.log(x) + b * math.log1p(-x) - log_beta) / (a * float(beta_fraction(x, a, b)))
