"""The distinct rows of some columns."""

from collections.abc import Sequence

import numpy as np

from mismeasure.arrays import Floats, Ints


def distinct(columns: Sequence[Floats | Ints], length: int, *, most: int | None = None) -> tuple[Ints, Ints] | None:
    """One example of each distinct row, and each row's example; None if there are more than `most`."""
    pattern, examples = np.zeros(length, np.int64), np.zeros(min(length, 1), np.int64)
    for column in columns:
        levels, codes = np.unique(column, return_inverse=True)
        if most is not None and len(levels) > most:
            return None
        _, examples, pattern = np.unique(pattern * len(levels) + codes, return_index=True, return_inverse=True)
    return None if most is not None and len(examples) > most else (examples, pattern)


def all_distinct(columns: Sequence[Floats | Ints], length: int) -> tuple[Ints, Ints]:
    found = distinct(columns, length)
    assert found is not None
    return found


def group_codes(columns: Sequence[Ints]) -> tuple[Ints, Ints]:
    """As `all_distinct`, for whole numbers from 0 up, which seldom need sorting."""
    length = len(columns[0])
    key, span = np.zeros(length, np.int64), 1
    for column in columns:
        size = int(column.max()) + 1
        if span * size > 2**62:
            key, span = np.unique(key, return_inverse=True)[1], length
        key, span = key * size + column, span * size
    if span > 4 * length + 1024:
        _, examples, numbers = np.unique(key, return_index=True, return_inverse=True)
        return examples, numbers.astype(np.int32)
    example = np.full(span, -1, np.int32)
    example[key] = np.arange(length, dtype=np.int32)
    present = example >= 0
    return example[present], (np.cumsum(present, dtype=np.int32) - 1)[key]
