"""Names for the numeric types in signatures."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.signedinteger[Any]]
Bools = NDArray[np.bool_]
Array = Any
"""A NumPy or a JAX array, or a number."""
Interval = tuple[float, float]
