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


def summed_matrix(rows: Ints, columns: Ints, values: Floats, shape: tuple[int, int]) -> Array:
    """The values added up by their places. It is sparse where that repays the import of SciPy."""
    if shape[0] * shape[1] <= max(100_000, 20 * len(values)):
        return np.bincount(rows * shape[1] + columns, values, shape[0] * shape[1]).reshape(shape)
    from scipy.sparse import csr_array

    return csr_array((values, (rows, columns)), shape)
