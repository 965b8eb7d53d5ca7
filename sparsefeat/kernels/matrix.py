"""Validation of CSR arrays, and row and column selection.

A column set is a bitmap with a running count per 64-bit word, so that a column's rank in the set is
found in constant time from a table that stays in the cache: 256 KiB for 2**20 columns.
"""

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.kernels.jit import kernel, subkernel
from sparsefeat.kernels.lanes import count_bits

BAD_INDPTR, BAD_INDEX, UNSORTED, ZERO, MISSING, INFINITE = 1, 2, 4, 8, 16, 32
u64 = np.uint64


@kernel
def inspect_csr(indptr: Array, indices: Array, data: Array, n_columns: int) -> int:
    """Return the problem flags. Requires `indptr[0] == 0` and `indptr[-1] == data.size`."""
    for row in range(indptr.size - 1):
        if indptr[row] > indptr[row + 1]:
            return BAD_INDPTR
    # Flat loops vectorize; descents at the start of a row are subtracted below.
    outside = zero = missing = infinite = False
    descents = 0
    for index in range(data.size):
        outside |= (indices[index] < 0) | (indices[index] >= n_columns)
        zero |= data[index] == 0
        missing |= data[index] != data[index]
        infinite |= abs(data[index]) == np.inf
    for index in range(data.size - 1):
        descents += indices[index] >= indices[index + 1]
    for row in range(indptr.size - 1):
        start = indptr[row]
        if 0 < start < indptr[row + 1]:
            descents -= indices[start - 1] >= indices[start]
    flags = BAD_INDEX * outside + UNSORTED * (descents > 0) + ZERO * zero
    return int(flags + MISSING * missing + INFINITE * infinite)


@subkernel
def contains_column(table: Array, column: np.uint64) -> np.uint64:
    """Return 1 if the set contains `column`, else 0."""
    return u64((table[column >> u64(6), 0] >> (column & u64(63))) & u64(1))


@subkernel
def get_rank(table: Array, column: np.uint64) -> np.uint64:
    """Return how many columns of the set lie below `column`."""
    below = table[column >> u64(6), 0] & ((u64(1) << (column & u64(63))) - u64(1))
    return u64(table[column >> u64(6), 1] + u64(count_bits(below)))


@kernel
def mark_columns(starts: Array, stops: Array, indices: Array, table: Array) -> None:
    """Add the columns in each range of `indices` to the set."""
    for row in range(starts.size):
        for index in range(u64(starts[row]), u64(stops[row])):
            column = u64(indices[index])
            table[column >> u64(6), 0] |= u64(1) << (column & u64(63))


@kernel
def build_rank_index(table: Array) -> int:
    """Write the running counts, and return the size of the set."""
    total = u64(0)
    for word in range(table.shape[0]):
        table[word, 1] = total
        total += u64(count_bits(table[word, 0]))
    return int(total)


@kernel
def list_columns(table: Array, columns: Array) -> None:
    for word in range(table.shape[0]):
        bits, index = table[word, 0], table[word, 1]
        while bits:
            columns[index] = u64(word * 64) + u64(count_bits(~bits & (bits - u64(1))))
            bits &= bits - u64(1)
            index += u64(1)


@kernel
def find_ranks(table: Array, columns: Array, ranks: Array) -> None:
    for index in range(columns.size):
        ranks[index] = get_rank(table, u64(columns[index]))


@kernel
def count_members(table: Array, indices: Array) -> int:
    total = u64(0)
    for index in range(indices.size):
        total += contains_column(table, u64(indices[index]))
    return int(total)


@kernel
def take_columns(
    indptr: Array,
    indices: Array,
    data: Array,
    table: Array,
    new_indptr: Array,
    new_indices: Array,
    new_data: Array,
) -> int:
    """Keep and renumber the set's columns. The outputs need one element of padding."""
    end = u64(0)
    new_indptr[0] = 0
    for row in range(indptr.size - 1):
        for index in range(u64(indptr[row]), u64(indptr[row + 1])):
            # Writing always and advancing sometimes avoids a branch that cannot be predicted.
            column = u64(indices[index])
            new_indices[end] = get_rank(table, column)
            new_data[end] = data[index]
            end += contains_column(table, column)
        new_indptr[row + 1] = end
    return int(end)


@kernel
def take_rows(
    starts: Array,
    indices: Array,
    data: Array,
    new_indptr: Array,
    new_indices: Array,
    new_data: Array,
) -> None:
    for row in range(starts.size):
        source, target = u64(starts[row]), u64(new_indptr[row])
        for step in range(u64(new_indptr[row + 1]) - target):
            new_indices[target + step] = indices[source + step]
            new_data[target + step] = data[source + step]


@kernel
def has_missing(data: Array) -> bool:
    missing = False
    for index in range(data.size):
        missing |= data[index] != data[index]
    return missing


@kernel
def subtract_outer(
    indptr: Array,
    indices: Array,
    data: Array,
    row_factors: Array,
    columns: Array,
    column_values: Array,
    new_indptr: Array,
    new_indices: Array,
    new_data: Array,
) -> int:
    """Subtract `outer(row_factors, column_values)` in the sorted `columns`, storing no zeros."""
    end = 0
    new_indptr[0] = 0
    for row in range(indptr.size - 1):
        index, dense_index = np.int64(indptr[row]), 0
        while index < indptr[row + 1] or dense_index < columns.size:
            stored = index < indptr[row + 1]
            if stored and (dense_index == columns.size or indices[index] <= columns[dense_index]):
                column, value = np.int64(indices[index]), np.float64(data[index])
                index += 1
            else:
                column, value = np.int64(columns[dense_index]), np.float64(0)
            if dense_index < columns.size and columns[dense_index] == column:
                value -= row_factors[row] * column_values[dense_index]
                dense_index += 1
            new_indices[end] = column
            new_data[end] = value
            end += new_data[end] != 0
        new_indptr[row + 1] = end
    return end
