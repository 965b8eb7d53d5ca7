"""From hashes to the columns and values of entries."""

import numpy as np

from sparsefeat.arrays import Array, i64
from sparsefeat.kernels.jit import kernel
from sparsefeat.kernels.lanes import find_lowest_bit, load_until, to_bitmask
from sparsefeat.kernels.matrix import contains_column, get_rank

u64 = np.uint64


@kernel
def expand_pairs(
    left_offsets: Array,
    left: Array,
    right_offsets: Array,
    right: Array,
    paired_left: Array,
    paired_right: Array,
) -> None:
    """Write every pair of a left and a right item of the same row, as two parallel arrays."""
    written = 0
    for row in range(left_offsets.size - 1):
        start, size = left_offsets[row], left_offsets[row + 1] - left_offsets[row]
        for right_index in range(right_offsets[row], right_offsets[row + 1]):
            item = right[u64(right_index)]
            for index in range(size):
                paired_left[u64(written + index)] = left[u64(start + index)]
                paired_right[u64(written + index)] = item
            written += size


@kernel
def fold_hashes(hashes: Array, n_features: int, columns: Array) -> None:
    """Write `abs(signed hash) % n_features`. Requires n_features >= 1."""
    if n_features & (n_features - 1) == 0:
        for index in range(hashes.size):
            columns[index] = abs(i64(np.int32(hashes[index]))) & (n_features - 1)
    else:
        # Dividing as floats is exact for 32-bit numbers and, unlike `%`, runs on vectors.
        for index in range(hashes.size):
            magnitude = abs(np.float64(np.int32(hashes[index])))
            columns[index] = np.int32(magnitude - np.floor(magnitude / n_features) * n_features)


@kernel
def apply_signed_weight(
    hashes: Array, values: Array, weight: float, signed: bool, weighted: Array
) -> None:
    """Write value (1 if `values` is empty) times weight, negated for top-bit hashes if `signed`."""
    for index in range(hashes.size):
        value = values[index] * weight if values.size else weight
        weighted[index] = -value if signed and hashes[index] >> 31 else value


@kernel
def look_up_columns(
    sorted_keys: Array,
    bucket_starts: Array,
    shift: int,
    first_column: int,
    keys: Array,
    columns: Array,
    unknown_column: int,
) -> None:
    """Write `first_column` plus each key's position in `sorted_keys`, or else `unknown_column`.

    `sorted_keys` is sorted, and its keys with `key >> shift == b` begin at `bucket_starts[b]`.
    """
    for index in range(keys.size):
        key = keys[index]
        first, stop = i64(bucket_starts[key >> shift]), i64(bucket_starts[u64((key >> shift) + 1)])
        while stop - first > 16 and sorted_keys[u64(first + 15)] < key:
            first += 16
        lane = find_lowest_bit(to_bitmask(load_until(sorted_keys, first, stop) == key))
        is_found = (lane < 16) & (first + lane < stop)
        columns[index] = first_column + first + lane if is_found else unknown_column


@kernel
def rank_columns(table: Array, first_column: int, columns: Array, unknown_column: int) -> None:
    """Replace each column by `first_column` plus its rank in a set, or else by `unknown_column`."""
    for index in range(columns.size):
        column = u64(columns[index])
        offset = first_column + i64(get_rank(table, column)) - unknown_column
        columns[index] = unknown_column + offset * i64(contains_column(table, column))


@kernel
def append_signs(hashes: Array, signed: bool, columns: Array) -> None:
    """Give each column a lowest bit, which is set for top-bit hashes if `signed`."""
    for index in range(hashes.size):
        columns[index] = columns[index] << 1 | hashes[index] >> 31 & signed


@kernel
def take_hashes(hashes: Array, picks: Array, picked: Array) -> None:
    """NumPy's `take`, without its check of each position."""
    for index in range(picks.size):
        picked[index] = hashes[u64(picks[index])]
