"""Preparing rows for a linear model, and scoring them with one."""

import math

import numpy as np
from numpy import uint64 as u64

from sparsefeat.arrays import Array
from sparsefeat.kernels.byte_access import prefetch
from sparsefeat.kernels.jit import kernel, subkernel
from sparsefeat.kernels.matrix import contains_column, get_rank

# How many stored values ahead a row of weights is prefetched, to hide memory latency.
PREFETCH_DISTANCE = 16


@subkernel
def prefetch_weight_row(weights: Array, column: np.uint64) -> None:
    n_outputs = u64(weights.shape[1])
    prefetch(weights, column * n_outputs)
    prefetch(weights, column * n_outputs + min(n_outputs - u64(1), u64(16)))


@kernel
def add_moments(
    indptr: Array,
    indices: Array,
    data: Array,
    table: Array,
    shift: Array,
    shift_rows: Array,
    row_weights: Array,
    sums: Array,
) -> None:
    """Add, over each column's stored values, the weighted v, v², r and r².

    v is the value after its shift and r its row's factor. `table` contains every stored column.
    """
    for row in range(indptr.size - 1):
        weight, factor = row_weights[row], shift_rows[row]
        for entry in range(u64(indptr[row]), u64(indptr[row + 1])):
            column = get_rank(table, u64(indices[entry]))
            value = data[entry] - factor * shift[column]
            sums[column, 0] += weight * value
            sums[column, 1] += weight * value * value
            sums[column, 2] += weight * factor
            sums[column, 3] += weight * factor * factor


@kernel
def pack_rows(
    indptr: Array,
    indices: Array,
    data: Array,
    table: Array,
    extras: Array,
    first_extra: int,
    stops: Array,
    gram_indices: Array,
    new_indices: Array,
    new_data: Array,
    norms: Array,
) -> None:
    """Renumber the columns, append each row's `extras`, and add up its squares per Gram matrix.

    `table` has every stored column. Range `r` ends before `stops[r]`; the last holds all extras.
    """
    end = u64(0)
    for row in range(indptr.size - 1):
        start = end
        for entry in range(u64(indptr[row]), u64(indptr[row + 1])):
            new_indices[end] = get_rank(table, u64(indices[entry]))
            new_data[end] = data[entry]
            end += u64(1)
        for extra in range(extras.shape[1]):
            new_indices[end] = first_extra + extra
            new_data[end] = extras[row, extra]
            end += u64(1)
        for range_index in range(stops.size):
            squares = 0.0
            while start < end and new_indices[start] < stops[range_index]:
                squares += np.float64(new_data[start]) ** 2
                start += u64(1)
            norms[row, gram_indices[range_index]] += squares


@kernel
def score_rows(
    indptr: Array,
    indices: Array,
    data: Array,
    table: Array,
    weights: Array,
    intercept: Array,
    scores: Array,
) -> None:
    """Write `X @ weights + intercept`. `weights` has a row for each column of the set."""
    last = u64(indices.size - 1)
    for row in range(indptr.size - 1):
        for k in range(u64(intercept.size)):
            scores[row, k] = intercept[k]
        for entry in range(u64(indptr[row]), u64(indptr[row + 1])):
            prefetch_weight_row(
                weights, get_rank(table, u64(indices[min(entry + u64(PREFETCH_DISTANCE), last)]))
            )
            if contains_column(table, u64(indices[entry])):
                column, value = get_rank(table, u64(indices[entry])), np.float64(data[entry])
                for k in range(u64(intercept.size)):
                    scores[row, k] += value * weights[column, k]


@kernel
def multiply_normal_matrix(
    indptr: Array, indices: Array, data: Array, row_weights: Array, values: Array, pairs: Array
) -> None:
    """Make `values` D (X w + values), and add X' times that to t. D holds the rows' weights.

    Each row of `pairs` is a column's w and t, so the transposed product hits the cache.
    """
    last = u64(indices.size - 1)
    for row in range(indptr.size - 1):
        value = values[row]
        for entry in range(u64(indptr[row]), u64(indptr[row + 1])):
            prefetch(pairs, u64(2) * u64(indices[min(entry + u64(4 * PREFETCH_DISTANCE), last)]))
            value += data[entry] * pairs[u64(indices[entry]), 0]
        values[row] = value = value * row_weights[row]
        for entry in range(u64(indptr[row]), u64(indptr[row + 1])):
            pairs[u64(indices[entry]), 1] += data[entry] * value


@kernel
def softmax_rows(scores: Array, inverse_temperature: float) -> None:
    """Turn each row of scores into probabilities, in place."""
    for row in range(scores.shape[0]):
        max_score, total = -math.inf, 0.0
        for k in range(scores.shape[1]):
            max_score = max(max_score, scores[row, k])
        for k in range(scores.shape[1]):
            scores[row, k] = math.exp(inverse_temperature * (scores[row, k] - max_score))
            total += scores[row, k]
        for k in range(scores.shape[1]):
            scores[row, k] /= total
