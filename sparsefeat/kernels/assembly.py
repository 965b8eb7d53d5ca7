"""Assembly of canonical CSR rows from streams of column indices.

`offsets` concatenates the offsets of all streams, as the other inputs concatenate their entries. A
stream's offsets start at 0 and never decrease. `keys` is a scratch buffer sized by
`sorting.compute_scratch_size`.
"""

import numpy as np

from sparsefeat.arrays import Array, i64
from sparsefeat.kernels.jit import kernel, subkernel
from sparsefeat.kernels.lanes import (
    count_bits,
    count_lanes,
    load,
    load_until,
    make_lane_indices,
    store,
    store_compressed,
    to_bitmask,
    widen_lanes,
)
from sparsefeat.kernels.sorting import GROUP_KEYS, find_aligned_start, sort_keys

u64 = np.uint64  # An unsigned index skips Numba's check for negative ones.


@kernel
def compute_max_row_size(offsets: Array, n_rows: int) -> int:
    """Return the sum of each stream's longest row."""
    bound = 0
    for first in range(0, offsets.size, n_rows + 1):
        max_length = 0
        for row in range(first, first + n_rows):
            max_length = max(max_length, offsets[u64(row + 1)] - offsets[u64(row)])
        bound += max_length
    return bound


@kernel
def count_row_entries(
    offsets: Array, entries: Array, max_entry: int, signed: bool, keys: Array, indptr: Array,
    distinct: Array, totals: Array,
) -> int:  # fmt: skip
    """Write each row's distinct entries up to `max_entry` in order, and return their number.

    `totals` gets the running count of entries: 0, then one for each distinct one.
    If `signed`, two entries that differ only in their lowest bit cancel. All of these arrays
    are uint32, and the outputs have 16 elements of padding.
    """
    n_rows, aligned_start = indptr.size - 1, find_aligned_start(keys)
    # With a literal `stop_row`, Numba would compile `_sort_rows` twice.
    written, total, stop_row = 0, 0, i64(0)
    indptr[0] = totals[0] = 0
    while stop_row < n_rows:
        first_row, start = stop_row, aligned_start
        stop_row = _sort_rows(offsets, entries, None, 0, keys, None, indptr, first_row)
        for row in range(first_row + 1, stop_row + 1):
            size = indptr[u64(row)]
            stop = _cancel_signs(keys, start, start + size) if signed else start + size
            for first in range(start, stop, 16):
                lanes, last = load(keys, first), 1 << min(stop - 1 - first, 16)
                valid_bits = ~to_bitmask(lanes > max_entry) & 2 * last - 1 & 0xFFFF
                run_ends = (to_bitmask(lanes != load(keys, first + 1)) | last) & valid_bits
                running_counts = make_lane_indices(keys) + (total + 1)
                store_compressed(totals, written + 1, running_counts, run_ends)
                total += count_bits(valid_bits)
                written = store_compressed(distinct, written, lanes, run_ends)
            indptr[u64(row)] = written
            start += size + 15 & -16
    return written


@subkernel
def _cancel_signs(keys: Array, start: int, stop: int) -> int:
    """Drop the pairs of sorted keys that differ only in their lowest bit. Return the new stop."""
    for first in range(start, stop, 16):
        if to_bitmask(load(keys, first) ^ load(keys, first + 1) == 1):
            kept = first
            for index in range(first, stop):
                if kept > start and keys[u64(kept - 1)] ^ keys[u64(index)] == 1:
                    kept -= 1
                else:
                    keys[u64(kept)] = keys[u64(index)]
                    kept += 1
            return kept
    return stop


@kernel
def split_counts(distinct: Array, totals: Array, signed: bool, data: Array) -> None:
    """Write the counts of `count_row_entries`. If `signed`, the lowest key bit is the sign."""
    for index in range(data.size):
        count = np.int32(totals[index + 1] - totals[index])
        data[index] = -count if distinct[index] & signed else count
        distinct[index] >>= signed


@kernel
def sum_row_entries(
    offsets: Array,
    columns: Array,
    values: Array,
    n_columns: int,
    position_bits: int,
    keys: Array,
    row_values: Array,
    indptr: Array,
    indices: Array,
    data: Array,
) -> int:
    """Sort each row by column, sum duplicates and drop zeros. Return the number of values.

    The column `n_columns` is dropped too. A key is a column followed by `position_bits` for the
    entry's position in its row. That locates the value after sorting, and fixes the order in which
    duplicates are summed. `values` has 16 elements of padding, and `row_values` is as long as
    `keys`.
    """
    n_rows, aligned_start = indptr.size - 1, find_aligned_start(keys)
    last, stop_row = -1, i64(0)
    indptr[0] = 0
    while stop_row < n_rows:
        first_row, start = stop_row, aligned_start
        stop_row = _sort_rows(
            offsets, columns, values, position_bits, keys, row_values, indptr, first_row
        )
        for row in range(first_row + 1, stop_row + 1):
            size = indptr[u64(row)]
            last = _merge_duplicates(
                keys, row_values, start, size, position_bits, indices, data, last
            )
            last -= size > 0 and indices[u64(last)] == n_columns
            indptr[u64(row)] = last + 1
            start += size + 15 & -16
        _drop_zeros(indptr, first_row, stop_row, indices, data)
        last = indptr[u64(stop_row)] - 1
    return last + 1


@subkernel
def _sort_rows(
    offsets: Array, columns: Array, values: Array | None, position_bits: int, keys: Array,
    row_values: Array | None, sizes: Array, first_row: int,
) -> int:  # fmt: skip
    """Copy a group of rows into `keys`, each aligned to a vector, and sort them.

    Row `r` has `sizes[r + 1]` entries. Returns the row after the group.
    """
    n_rows, stop_row, start = sizes.size - 1, first_row, find_aligned_start(keys)
    while stop_row < n_rows and start < GROUP_KEYS:
        size = _gather_row(
            offsets, n_rows, stop_row, columns, values, position_bits, keys, row_values, start
        )
        stop_row += 1
        sizes[u64(stop_row)] = size
        start += size + 15 & -16
    start = find_aligned_start(keys)
    for row in range(first_row + 1, stop_row + 1):
        sort_keys(keys, start, sizes[u64(row)])
        start += sizes[u64(row)] + 15 & -16
    return stop_row


@subkernel
def _gather_row(
    offsets: Array, n_rows: int, row: int, columns: Array, values: Array | None,
    position_bits: int, keys: Array, row_values: Array | None, target: int,
) -> int:  # fmt: skip
    """Write a row's keys and values from `target` on, and return their number."""
    size, stream_start, first, n_lanes = 0, 0, 0, count_lanes(keys)
    while first < offsets.size:
        start = stream_start + offsets[u64(first + row)]
        count = offsets[u64(first + row + 1)] - offsets[u64(first + row)]
        stream_start += offsets[u64(first + n_rows)]
        first += n_rows + 1
        if values is not None and count == 1:  # One entry is cheaper as a scalar.
            keys[u64(target + size)] = i64(columns[u64(start)]) << position_bits | size
            row_values[u64(target + size)] = values[u64(start)]  # type: ignore[index]
            size += 1
            continue
        # Copy whole vectors, even for zero entries, so that short rows do not branch.
        n_copied = 0
        while True:
            lanes = widen_lanes(load_until(columns, start + n_copied, start + count), keys)
            if values is None:
                store(keys, target + size + n_copied, lanes)
            else:
                shifted = lanes << position_bits
                store(
                    keys,
                    target + size + n_copied,
                    shifted | make_lane_indices(keys) + (size + n_copied),
                )
                store(row_values, target + size + n_copied, load(values, start + n_copied))
                if n_lanes == 16:
                    store(
                        row_values, target + size + n_copied + 8, load(values, start + n_copied + 8)
                    )
            n_copied += n_lanes
            if n_copied >= count:
                break
        size += count
    return size


@subkernel
def _merge_duplicates(
    keys: Array, row_values: Array, start: int, size: int, position_bits: int, indices: Array,
    data: Array, last: int,
) -> int:  # fmt: skip
    """Append a sorted row after index `last`, and return the index of its last value."""
    position_mask, n_lanes = (1 << position_bits) - 1, count_lanes(keys)
    first, stop, previous, total = start, start + size, -1, 0.0
    while first < stop:
        count = n_lanes if n_lanes < stop - first else stop - first
        duplicate_bits = to_bitmask(
            load(keys, first) >> position_bits == load(keys, first + 1) >> position_bits
        )
        if duplicate_bits & (1 << count) - 1:
            break
        for index in range(count):
            key = i64(keys[u64(first + index)])
            indices[u64(last + 1 + index)] = key >> position_bits
            data[u64(last + 1 + index)] = row_values[u64(start + (key & position_mask))]
        first, last = first + count, last + count
    # From the first vector that has a duplicate, if any.
    for index in range(first, stop):
        key = i64(keys[u64(index)])
        column = key >> position_bits
        last += column != previous
        value = row_values[u64(start + (key & position_mask))]
        total = (total if column == previous else 0.0) + value
        indices[u64(last)] = column
        data[u64(last)] = total
        previous = column
    return last


@subkernel
def _drop_zeros(indptr: Array, first_row: int, stop_row: int, indices: Array, data: Array) -> None:
    start, has_zeros = indptr[u64(first_row)], False
    for index in range(start, indptr[u64(stop_row)]):
        has_zeros |= data[u64(index)] == 0
    kept = start
    for row in range(first_row + 1, stop_row + 1 if has_zeros else 0):
        for index in range(start, indptr[u64(row)]):
            indices[u64(kept)], data[u64(kept)] = indices[u64(index)], data[u64(index)]
            kept += data[u64(index)] != 0
        start, indptr[u64(row)] = indptr[u64(row)], kept


@kernel
def normalize_counts(indptr: Array, data: Array, use_l2: bool) -> None:
    """Divide rows of integer counts by their norm, bit-identical to scikit-learn."""
    for row in range(indptr.size - 1):
        # Integer sums are exact in any order, so the loop vectorizes.
        total = 0
        for index in range(indptr[row], indptr[row + 1]):
            value = data[u64(index)]
            total += i64(value * value if use_l2 else abs(value))
        norm = np.sqrt(total) if use_l2 else np.float64(total)
        for index in range(indptr[row], indptr[row + 1]):
            data[u64(index)] /= norm
