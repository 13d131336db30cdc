"""Chi-square tails in closed form. Importing SciPy for them would double a small problem's running time."""

import math
from functools import cache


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
    low, high = 0.0, df + 20 * math.sqrt(df) + 100
    for _ in range(45):
        middle = (low + high) / 2
        low, high = (middle, high) if chi_square_tail(middle, df) > 1 - level else (low, middle)
    return high
