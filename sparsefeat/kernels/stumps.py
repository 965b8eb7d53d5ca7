"""Decision stumps: each column's best threshold, in time proportional to its stored values.

Columns are ranges of `values` and `rows`, sorted by value, with missing values last as infinity.
Zeros are never visited: a threshold separates some negative or some positive values from the rest.
"""

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.kernels.jit import kernel, subkernel
from sparsefeat.kernels.matrix import get_rank

u64 = np.uint64


@kernel
def transpose_entries(
    indptr: Array,
    indices: Array,
    data: Array,
    table: Array,
    cursors: Array,
    values: Array,
    rows: Array,
) -> None:
    for row in range(indptr.size - 1):
        for index in range(u64(indptr[row]), u64(indptr[row + 1])):
            slot = get_rank(table, u64(indices[index]))
            target = u64(cursors[slot])
            cursors[slot] += 1
            values[target] = data[index] if data[index] == data[index] else np.inf
            rows[target] = row


@subkernel
def _partition(
    values: Array, rows: Array, start: int, end: int, pivot: float, include_equal: bool
) -> int:
    """Move the values below `pivot` to the front without branching; return where they end."""
    for index in range(start, end):
        value, row = values[u64(index)], rows[u64(index)]
        values[u64(index)], rows[u64(index)] = values[u64(start)], rows[u64(start)]
        values[u64(start)], rows[u64(start)] = value, row
        start += (value < pivot) | (include_equal & (value == pivot))
    return start


@kernel
def sort_columns(offsets: Array, values: Array, rows: Array, stack: Array) -> None:
    """Three-way quicksort, which is linear on counts. `stack` has 64 rows of two."""
    state = u64(1)
    for column in range(offsets.size - 1):
        start, end, depth = offsets[column], offsets[column + 1], 0
        while end - start > 1 or depth:
            if end - start <= 1:
                depth -= 1
                start, end = stack[depth, 0], stack[depth, 1]
                continue
            state = state * u64(6364136223846793005) + u64(1442695040888963407)
            pivot = values[u64(start) + ((state >> u64(32)) * u64(end - start) >> u64(32))]
            low = _partition(values, rows, start, end, pivot, False)
            high = _partition(values, rows, low, end, pivot, True)
            # Taking the smaller side first bounds the depth.
            if low - start < end - high:
                stack[depth, 0], stack[depth, 1], end = high, end, low
            else:
                stack[depth, 0], stack[depth, 1], start = start, low, high
            depth += 1


@subkernel
def _find_signed_range(values: Array, start: int, end: int, step: int) -> tuple[int, int]:
    """The outermost position and the number of negative (step 1) or positive (-1) values."""
    first, length = start if step > 0 else end - 1, 0
    while length < end - start and values[first + length * step] * step < 0:
        length += 1
    return first, length


@kernel
def score_class_splits(
    offsets: Array,
    values: Array,
    rows: Array,
    codes: Array,
    class_sizes: Array,
    outer_counts: Array,
    split_counts: Array,
    majorities: Array,
    gains: Array,
) -> None:
    """Write how many more rows the best threshold classifies correctly than the majority class.

    `class_sizes` is decreasing. `outer_counts` starts as a copy of it and `split_counts` as zeros;
    both are restored.
    """
    for column in range(offsets.size - 1):
        start, end = offsets[column], offsets[column + 1]
        while end > start and values[end - 1] == np.inf:
            end -= 1
            outer_counts[codes[rows[end]]] -= 1
        for step in (1, -1):
            first, length = _find_signed_range(values, start, end, step)
            if length == 0:
                continue
            majority = 0
            for n_split in range(length):
                code = u64(codes[u64(rows[u64(first + n_split * step)])])
                split_counts[code] += 1
                outer_counts[code] -= 1
                majority = max(majority, split_counts[code])
                majorities[n_split] = majority
            majority = best = 0
            for other in range(class_sizes.size):
                if class_sizes[other] <= majority:
                    break
                majority = max(majority, outer_counts[other])
            for n_split in range(length - 1, -1, -1):
                index = first + n_split * step
                if n_split == length - 1 or values[u64(index)] != values[u64(index + step)]:
                    best = max(best, majorities[n_split] + majority)
                code = u64(codes[u64(rows[u64(index)])])
                split_counts[code] -= 1
                outer_counts[code] += 1
                majority = max(majority, outer_counts[code])
            gains[column] = max(gains[column], best - majority)
        for index in range(end, offsets[column + 1]):
            outer_counts[codes[rows[index]]] += 1


@kernel
def score_numeric_splits(
    offsets: Array, values: Array, rows: Array, targets: Array, gains: Array
) -> None:
    """Write how much squared error the best threshold saves. `targets` sum to zero."""
    for column in range(offsets.size - 1):
        start, end, total = offsets[column], offsets[column + 1], 0.0
        while end > start and values[end - 1] == np.inf:
            end -= 1
            total -= targets[rows[end]]
        n_present = targets.size - (offsets[column + 1] - end)
        for step in (1, -1):
            first, length = _find_signed_range(values, start, end, step)
            split_sum = 0.0
            for size in range(1, min(length + 1, n_present)):
                index = first + (size - 1) * step
                split_sum += targets[rows[index]] - total / n_present
                if size == length or values[index] != values[index + step]:
                    gains[column] = max(
                        gains[column],
                        split_sum * split_sum * n_present / (size * (n_present - size)),
                    )
