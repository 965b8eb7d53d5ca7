"""From counted terms to the rows of a vectorizer, with the same bits as scikit-learn's."""

import numpy as np

from sparsefeat.arrays import Array, i64
from sparsefeat.kernels.jit import kernel
from sparsefeat.kernels.sorting import find_aligned_start, sort_keys

u64 = np.uint64


@kernel
def count_ids(ids: Array, totals: Array) -> None:
    """Add 1 to the total of each id."""
    for index in range(ids.size):
        totals[ids[index]] += np.uint32(1)


@kernel
def sum_counts(ids: Array, counts: Array, totals: Array) -> None:
    """Add each count to the total of its id."""
    for index in range(ids.size):
        totals[ids[index]] += counts[index]


@kernel
def map_ids(
    offsets: Array, ids: Array, counts: Array, columns: Array, kept_columns: Array,
    kept_counts: Array,
) -> int:  # fmt: skip
    """Write the column and count of each id whose column is not -1, and return their number.

    `offsets` is updated to match. An omitted entry is written too, and then overwritten.
    """
    written = entry = 0
    for row in range(1, offsets.size):
        stop = offsets[row]
        while entry < stop:
            column = columns[ids[u64(entry)]]
            kept_columns[u64(written)], kept_counts[u64(written)] = column, counts[u64(entry)]
            written += column >= 0
            entry += 1
        offsets[row] = written
    return written


@kernel
def weight_rows(indptr: Array, indices: Array, data: Array, idf: Array, norm_order: int) -> None:
    """Multiply by `idf` unless it is empty, then divide by the L1 or L2 norm unless the order is 0.

    A norm is summed as float64 in the order of storage, which fixes its rounding.
    """
    if idf.size:
        for index in range(data.size):
            data[index] *= idf[np.uint32(indices[index])]
    for row in range(indptr.size - 1 if norm_order else 0):
        start, stop, total = i64(indptr[row]), i64(indptr[row + 1]), 0.0
        for index in range(start, stop):
            value = data[u64(index)]
            total += value * value if norm_order == 2 else abs(value)
        if total != 0:
            norm = np.sqrt(total) if norm_order == 2 else total
            for index in range(start, stop):
                data[u64(index)] /= norm


@kernel
def sort_row_entries(
    offsets: Array, columns: Array, values: Array, keys: Array, sorted_columns: Array,
    sorted_values: Array,
) -> bool:  # fmt: skip
    """Sort each row by column, stably. Return whether some row has one column three times.

    `keys` is uint64, and as large as `sort_keys` needs for the longest row.
    """
    origin, has_triple = find_aligned_start(keys), False
    for row in range(offsets.size - 1):
        start, size = offsets[row], offsets[row + 1] - offsets[row]
        for index in range(size):
            keys[u64(origin + index)] = i64(columns[u64(start + index)]) << 32 | index
        sort_keys(keys, origin, size)
        previous = second_previous = -1
        for index in range(size):
            key = i64(keys[u64(origin + index)])
            sorted_columns[u64(start + index)] = key >> 32
            sorted_values[u64(start + index)] = values[u64(start + (key & 0xFFFFFFFF))]
            has_triple |= key >> 32 == second_previous
            previous, second_previous = key >> 32, previous
    return has_triple
