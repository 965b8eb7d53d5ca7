"""Comparing whole rows: digests, groups of equal digests, and near neighbors."""

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.kernels.jit import kernel, subkernel

_SEEDS = np.array([0x9E3779B97F4A7C15, 0xD1B54A32D192ED03], np.uint64)


@subkernel
def _mix_bits(word: np.uint64) -> np.uint64:
    """The finalizer of SplitMix64: each input bit reaches every output bit."""
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@kernel
def digest_rows(indptr: Array, indices: Array, data: Array, digests: Array) -> None:
    """Write two 64-bit sums of hashed (column, value) pairs per row. NaNs are all equal."""
    for row in range(digests.shape[0]):
        first = second = np.uint64(0)
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            column, value = np.uint64(indices[entry]), np.float64(data[entry])
            bits = np.float64(value).view(np.uint64) if value == value else np.uint64(0)
            first += _mix_bits(_mix_bits(column + _SEEDS[0]) ^ bits)
            second += _mix_bits(_mix_bits(column + _SEEDS[1]) ^ bits)
        digests[row, 0] = first
        digests[row, 1] = second


@kernel
def find_first_duplicates(digests: Array, slots: Array, first_rows: Array) -> None:
    """Write the first row that has each row's digest.

    `slots` is a hash table full of -1, whose size is a power of two above the number of rows.
    """
    mask = np.uint64(slots.size - 1)
    for row in range(first_rows.size):
        slot = digests[row, 0] & mask
        while slots[slot] >= 0 and (
            digests[slots[slot], 0] != digests[row, 0] or digests[slots[slot], 1] != digests[row, 1]
        ):
            slot = (slot + np.uint64(1)) & mask
        if slots[slot] < 0:
            slots[slot] = row
        first_rows[row] = slots[slot]


@subkernel
def _compute_squared_distance(
    indptr: Array, indices: Array, data: Array, imputed: Array, row: int, other: int
) -> float:
    """Skip missing values in `row`. Those in `other` are imputed, or it would match any row."""
    a, a_stop, b, b_stop = indptr[row], indptr[row + 1], indptr[other], indptr[other + 1]
    total = 0.0
    while a < a_stop or b < b_stop:
        in_row = b == b_stop or (a < a_stop and indices[a] <= indices[b])
        in_other = a == a_stop or (b < b_stop and indices[b] <= indices[a])
        difference = (data[a] if in_row else 0.0) - (imputed[b] if in_other else 0.0)
        if difference == difference:
            total += difference * difference
        a += in_row
        b += in_other
    return total


@kernel
def count_neighbors(
    rows: tuple[Array, Array, Array, Array],
    lists_of_rows: tuple[Array, Array],
    rows_of_lists: tuple[Array, Array],
    max_distance: float,
    max_count: int,
    row: int,
    max_work: int,
    visited_by: Array,
    counts: Array,
    nearest: Array,
) -> tuple[int, int]:
    """From `row` on, count up to `max_count` rows within the squared `max_distance`.

    A row is compared with those that share an inverted list with it. `nearest` receives the minimum
    squared distance seen. `visited_by` starts as -1. Returns the next row and the work done, once
    that reaches `max_work`.
    """
    indptr, indices, data, imputed = rows
    list_offsets, lists = lists_of_rows
    member_offsets, members = rows_of_lists
    work = 0
    while row < counts.size and work < max_work:
        visited_by[row] = row
        for entry in range(list_offsets[row], list_offsets[row + 1]):
            start, stop = member_offsets[lists[entry]], member_offsets[lists[entry] + 1]
            # Each row starts elsewhere, so that sorted input is no slower than shuffled input.
            first = np.int64(_mix_bits(np.uint64(row)) % np.uint64(stop - start))
            for step in range(stop - start):
                if counts[row] == max_count:
                    break
                other = members[start + (first + step * 2_147_483_647) % (stop - start)]
                if visited_by[other] != row:
                    visited_by[other] = row
                    distance = _compute_squared_distance(indptr, indices, data, imputed, row, other)
                    nearest[row] = min(nearest[row], distance)
                    counts[row] += distance <= max_distance
                    work += 1 + indptr[row + 1] - indptr[row] + indptr[other + 1] - indptr[other]
        row += 1
    return row, work
