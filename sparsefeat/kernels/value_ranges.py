"""The range and kind of values in each column."""

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.kernels.jit import kernel
from sparsefeat.kernels.matrix import get_rank

VARIED, FRACTIONAL = 1, 2


@kernel
def update_value_ranges(
    indices: Array, data: Array, table: Array, lows: Array, highs: Array, flags: Array
) -> None:
    """Widen each column's range, and mark it VARIED at its third value. NaNs are ignored.

    `table` holds every column in `indices`. `lows` starts as infinity and `highs` as its negative.
    """
    for index in range(indices.size):
        value = data[index]
        if value != value:
            continue
        slot = get_rank(table, np.uint64(indices[index]))
        low, high = lows[slot], highs[slot]
        is_third = (low < high) & (value != low) & (value != high)
        flags[slot] |= VARIED * is_third + FRACTIONAL * (value != np.floor(value))
        lows[slot] = min(low, value)
        highs[slot] = max(high, value)
