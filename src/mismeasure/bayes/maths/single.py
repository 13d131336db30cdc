"""NumPy with its exponentials and logs in single precision, and all else in double.

Without AVX-512, NumPy has vector code for those functions in single precision alone, which is four times as fast.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from types import ModuleType

import numpy as np

from mismeasure.arrays import Array
from mismeasure.bayes.maths.backend import NUMPY, log_sigmoid

FEWEST = 2_000
"""A smaller array does not repay the two conversions."""


def _in_single(single: Callable[[Array], Array], double: Callable[[Array], Array]) -> Callable[[Array], Array]:
    return lambda x: single(x.astype(np.float32)).astype(float) if np.size(x) >= FEWEST else double(x)


def _log1p(x: Array) -> Array:
    """The second term restores what rounding took from 1 + x."""
    whole = 1 + x
    return np.log(whole) - (whole - 1 - x) / whole


_xp = ModuleType("numpy in single precision")
vars(_xp).update(
    vars(np), exp=_in_single(np.exp, np.exp), log=_in_single(np.log, np.log), log1p=_in_single(_log1p, np.log1p)
)
_softplus = _in_single(lambda x: _log1p(np.exp(x)), lambda x: np.log1p(np.exp(x)))
SINGLE = replace(NUMPY, xp=_xp, log_sigmoid=partial(log_sigmoid, softplus=_softplus))
