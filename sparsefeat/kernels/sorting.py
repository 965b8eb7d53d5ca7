"""Sorting one row's uint32 or uint64 keys: a bitonic network on vectors, without branches."""

from sparsefeat.arrays import Array, i64
from sparsefeat.kernels.jit import subkernel
from sparsefeat.kernels.lanes import (
    Lanes,
    count_lanes,
    lanewise_max,
    lanewise_min,
    load,
    load_until,
    order_pairs,
    reverse_lanes,
    store,
)

# The network's cost per key grows with the row, so longer rows go to the radix sort.
MAX_NETWORK_KEYS = 2**16
_RADIX = 256
# Short rows are laid out about this many keys at a time, so that their sorts overlap.
GROUP_KEYS = 512


def compute_scratch_size(max_row_length: int) -> int:
    """Return the buffer size that `sort_keys` needs, from any start below `GROUP_KEYS`."""
    return (
        GROUP_KEYS
        + 32
        + (max_row_length if max_row_length <= MAX_NETWORK_KEYS else 2 * max_row_length + _RADIX)
    )


@subkernel
def find_aligned_start(keys: Array) -> int:
    """Return the first index in `keys` where a vector lies within one cache line."""
    return int(-i64(keys.ctypes.data) & 63) // keys.itemsize


@subkernel
def sort_keys(buffer: Array, start: int, count: int) -> None:
    """Sort `count` keys from `start` on. It writes to the end of their last vector, or past
    `MAX_NETWORK_KEYS` keys, as far as `compute_scratch_size` says.
    """
    keys = buffer[start:]
    if count > MAX_NETWORK_KEYS:
        _radix_sort(keys, count)
        return
    n_lanes = count_lanes(keys)
    for first in range(0, count, n_lanes):
        lanes = order_pairs(load_until(keys, first, count), 1)
        lanes = order_pairs(order_pairs(lanes, 3), 1)
        lanes = order_pairs(order_pairs(order_pairs(lanes, 7), 2), 1)
        if n_lanes == 16:
            lanes = order_pairs(order_pairs(order_pairs(order_pairs(lanes, 15), 4), 2), 1)
        store(keys, first, lanes)
    # Every comparison moves the larger key up, so those that reach past `count` can be skipped.
    run = n_lanes
    while run < count:
        high = run
        while high < count:
            low = high ^ (2 * run - n_lanes)
            lower, higher = load(keys, low), reverse_lanes(load(keys, high))
            store(keys, low, lanewise_min(lower, higher))
            store(keys, high, reverse_lanes(lanewise_max(lower, higher)))
            high = (high + n_lanes) | run
        stride = run >> 1
        while stride >= n_lanes:
            high = stride
            while high < count:
                lower, higher = load(keys, high - stride), load(keys, high)
                store(keys, high - stride, lanewise_min(lower, higher))
                store(keys, high, lanewise_max(lower, higher))
                high = (high + n_lanes) | stride
            stride >>= 1
        for first in range(0, count, n_lanes):
            store(keys, first, _merge_lanes(load(keys, first)))
        run *= 2


@subkernel
def _merge_lanes(lanes: Lanes) -> Lanes:
    return order_pairs(order_pairs(order_pairs(order_pairs(lanes, 8), 4), 2), 1)


@subkernel
def _radix_sort(keys: Array, count: int) -> None:
    # An even number of passes between the two halves of `keys` ends in the first half.
    source, target, cursors = 0, count, 2 * count
    for shift in range(0, 8 * keys.itemsize, 8):
        for digit in range(_RADIX):
            keys[cursors + digit] = 0
        for index in range(source, source + count):
            keys[cursors + (i64(keys[index]) >> shift & 255)] += 1
        position = target
        for digit in range(_RADIX):
            size = i64(keys[cursors + digit])
            keys[cursors + digit] = position
            position += size
        for index in range(source, source + count):
            cursor = cursors + (i64(keys[index]) >> shift & 255)
            keys[keys[cursor]] = keys[index]
            keys[cursor] += 1
        source, target = target, source
