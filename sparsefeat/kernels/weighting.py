"""Rescaling the stored values by column, by block and by row.

`stops` cuts the columns into ranges and ends at the column count. As a scope, it selects its
odd-numbered ranges. Each kernel returns the number of zeros, infinities and negative counts.
"""

import math

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.kernels.byte_access import prefetch
from sparsefeat.kernels.jit import kernel, subkernel
from sparsefeat.kernels.matrix import contains_column, get_rank

DIVIDE, COUNTS, LOG_COUNTS = 0, 1, 2
PRECOMPUTED, L1, L2, MAX = 0, 1, 2, 3
u64 = np.uint64
# More factors than this exceed the level 2 cache.
_MAX_CACHED_FACTORS = 2**16
_LOG_COUNTS = np.array([0, *(1 + math.log(count) for count in range(1, 256))])


@subkernel
def _find_range_end(indices: Array, index: np.uint64, end: np.uint64, stop: int) -> np.uint64:
    """The first position from `index` on whose column is at least `stop`, or else `end`."""
    if index == end or indices[end - u64(1)] < stop:
        return end
    while index < end:
        middle = (index + end) >> u64(1)
        if indices[middle] < stop:
            index = middle + u64(1)
        else:
            end = middle
    return index


@subkernel
def _apply_log_tf(value: float) -> float:
    if 0 <= value < _LOG_COUNTS.size and value == int(value):
        return float(_LOG_COUNTS[u64(int(value))])
    return 1 + math.log(value) if value > 1 else value


@subkernel
def _count_invalid(result: Array, start: np.uint64, end: np.uint64) -> int:
    n_invalid = 0
    for index in range(start, end):
        n_invalid += (result[index] == 0) | (abs(result[index]) == np.inf)
    return n_invalid


@kernel
def apply_column_factors(
    indptr: Array,
    indices: Array,
    data: Array,
    stops: Array,
    table: Array,
    factors: Array,
    mode: int,
    result: Array,
) -> int:
    """Apply a factor per column of the set `table`, and the last factor to other columns.

    An empty table stands for all columns. Counts must not be negative.
    """
    n_invalid, default_slot = 0, u64(factors.size - 1)
    use_prefetch, last_index = factors.size > _MAX_CACHED_FACTORS, u64(indices.size - 1)
    for row in range(indptr.size - 1):
        start, row_end = u64(indptr[row]), u64(indptr[row + 1])
        for range_index in range(stops.size):
            end = _find_range_end(indices, start, row_end, stops[range_index])
            for index in range(start, end):
                value, slot = float(np.float64(data[index])), u64(indices[index])
                if range_index & 1:
                    if use_prefetch:
                        ahead = u64(indices[min(index + u64(32), last_index)])
                        prefetch(factors, get_rank(table, ahead) if table.size else ahead)
                    if table.size:
                        slot = (
                            get_rank(table, slot) if contains_column(table, slot) else default_slot
                        )
                    if mode == DIVIDE:
                        value /= factors[slot]
                    else:
                        n_invalid += value < 0
                        if mode == LOG_COUNTS:
                            value = _apply_log_tf(value)
                        value *= factors[slot]
                result[index] = value
            start = end
        n_invalid += _count_invalid(result, u64(indptr[row]), row_end)
    return n_invalid


@kernel
def apply_block_weights(
    indptr: Array, indices: Array, data: Array, stops: Array, weights: Array, result: Array
) -> int:
    n_invalid = 0
    for row in range(indptr.size - 1):
        start, row_end = u64(indptr[row]), u64(indptr[row + 1])
        for range_index in range(stops.size):
            end, weight = (
                _find_range_end(indices, start, row_end, stops[range_index]),
                weights[range_index],
            )
            for index in range(start, end):
                result[index] = data[index] * weight
            start = end
        n_invalid += _count_invalid(result, u64(indptr[row]), row_end)
    return n_invalid


@subkernel
def _compute_norm(
    indices: Array,
    data: Array,
    start: np.uint64,
    row_end: np.uint64,
    stops: Array,
    norm: int,
    prescale: float,
) -> float:
    """The norm of a row's values in scope, with its values multiplied by `prescale`."""
    total = 0.0
    for range_index in range(stops.size):
        end = _find_range_end(indices, start, row_end, stops[range_index])
        if range_index & 1:
            for index in range(start, end):
                magnitude = abs(data[index] * prescale) if data[index] == data[index] else 0.0
                if norm == MAX:
                    total = max(total, magnitude)
                else:
                    total += magnitude * magnitude if norm == L2 else magnitude
        start = end
    return math.sqrt(total) if norm == L2 else total


@kernel
def saturate_counts(
    indptr: Array,
    indices: Array,
    data: Array,
    stops: Array,
    k1: float,
    b: float,
    mean_length: float,
    result: Array,
) -> None:
    """Write BM25's term frequency of each positive value in scope, and copy the other values."""
    for row in range(indptr.size - 1):
        start, row_end = u64(indptr[row]), u64(indptr[row + 1])
        length = _compute_norm(indices, data, start, row_end, stops, L1, 1.0)
        midpoint = k1 * (1 - b + b * length / mean_length)
        for range_index in range(stops.size):
            end = _find_range_end(indices, start, row_end, stops[range_index])
            for index in range(start, end):
                value = np.float64(data[index])
                is_count = range_index & 1 and value > 0
                result[index] = value * (k1 + 1) / (value + midpoint) if is_count else value
            start = end


@kernel
def normalize_rows(
    indptr: Array,
    indices: Array,
    data: Array,
    stops: Array,
    norm: int,
    lengths: Array,
    result: Array,
) -> int:
    """Divide each row's values in scope by their norm, which for `PRECOMPUTED` is in `lengths`."""
    n_invalid = 0
    for row in range(indptr.size - 1):
        start, row_end = u64(indptr[row]), u64(indptr[row + 1])
        prescale, length = 1.0, lengths[row] if norm == PRECOMPUTED else 0.0
        for attempt in range(0 if norm == PRECOMPUTED else 2):
            length = _compute_norm(indices, data, start, row_end, stops, norm, prescale)
            if attempt or 1e-140 < length < np.inf:
                break
            # The squares overflowed or underflowed; a power of two rescales them without rounding.
            prescale = 2.0**-600 if length > 1 else 2.0**600
        for range_index in range(stops.size):
            end = _find_range_end(indices, start, row_end, stops[range_index])
            factor, divisor = (prescale, length) if range_index & 1 and length > 0 else (1.0, 1.0)
            for index in range(start, end):
                result[index] = data[index] * factor / divisor
            start = end
        n_invalid += _count_invalid(result, u64(indptr[row]), row_end)
    return n_invalid
