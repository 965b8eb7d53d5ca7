"""Renumbering a matrix's columns so that a solver's random accesses hit the cache."""

import numpy as np
from numpy import uint64 as u64

from sparsefeat.arrays import Array
from sparsefeat.kernels.byte_access import prefetch
from sparsefeat.kernels.jit import kernel
from sparsefeat.kernels.lanes import count_leading_zeros

GROUP_COUNT = 65
_PREFETCH_DISTANCE = 32


@kernel
def renumber_columns(indices: Array, states: Array, cursors: Array, originals: Array) -> int:
    """Renumber the used columns in place, write each one's original index, and return their count.

    Frequent columns come first, so they share cache lines. Within a power of two they are in order
    of first use, so a row's rare columns are neighbors. The last column stays the last. `states`
    has a zero for each column, and `cursors` has `GROUP_COUNT` zeros.
    """
    last_entry, last_column = u64(indices.size - 1), states.size - 1
    for entry in range(u64(indices.size)):
        prefetch(states, indices[np.minimum(entry + u64(_PREFETCH_DISTANCE), last_entry)])
        states[u64(indices[entry])] += 1
    for row_count in states[:last_column]:
        cursors[u64(count_leading_zeros(row_count))] += row_count > 0
    count = 0
    for index in range(GROUP_COUNT):
        count, cursors[index] = count + cursors[index], count
    # From here a state is a count until its column is numbered, and then the complement of that.
    states[last_column], originals[count] = ~count, last_column
    for entry in range(u64(indices.size)):
        prefetch(states, indices[np.minimum(entry + u64(_PREFETCH_DISTANCE), last_entry)])
        column = u64(indices[entry])
        if states[column] > 0:
            group = u64(count_leading_zeros(states[column]))
            states[column], originals[u64(cursors[group])] = ~cursors[group], column
            cursors[group] += 1
        indices[entry] = ~states[column]
    return count + 1
