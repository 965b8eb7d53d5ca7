"""Dropping each row's repeated hashes with a hash table, which is faster than sorting them."""

from numpy import uint64 as u64

from sparsefeat.arrays import Array
from sparsefeat.kernels.jit import kernel
from sparsefeat.kernels.lanes import count_leading_zeros, load_until, store_compressed, to_bitmask

# A table this sparse rarely has a collision, so the probe loop is predictable.
_SLOTS_PER_ENTRY = 8
# Beyond this size, cache misses cost more than collisions.
_MAX_SPARSE_SLOTS = 2**15


def compute_table_size(max_row_size: int) -> int:
    """Return the number of slots, a power of two, that `find_distinct` needs."""
    sparse_size = min(_SLOTS_PER_ENTRY * max_row_size, _MAX_SPARSE_SLOTS)
    return 1 << max(3 * max_row_size // 2, sparse_size, 1).bit_length()


@kernel
def find_distinct(
    offsets: Array, hashes: Array, multiplier: int, table: Array, new_offsets: Array,
    flags: Array, distinct: Array,
) -> None:  # fmt: skip
    """Write each row's distinct hashes in order of first use. The odd `multiplier` picks slots.

    `table` is uint64 zeros. A slot holds a row number above a hash, so it is free for later rows.
    `flags` and `distinct` are like `hashes`, and `distinct` has one vector of padding.
    """
    min_shift = count_leading_zeros(table.size - 1)
    for row in range(1, offsets.size):
        slot_count = _SLOTS_PER_ENTRY * (offsets[row] - offsets[row - 1]) | 2047
        shift = u64(max(count_leading_zeros(slot_count), min_shift))
        for entry in range(u64(offsets[row - 1]), u64(offsets[row])):
            key = u64(row) << u64(32) | u64(hashes[entry])
            slot = u64(hashes[entry]) * u64(multiplier) >> shift
            while (table[slot] ^ key) - u64(1) < u64(2**32 - 1):
                slot = slot + u64(1) & u64(table.size - 1)
            flags[entry], table[slot] = (table[slot] ^ key) >> u64(32), key
    # A second pass, since a store whose address depends on the table would stall its loads.
    written = new_offsets[0] = 0
    for row in range(1, offsets.size):
        stop = offsets[row]
        for first in range(offsets[row - 1], stop, 16):
            keep_bits = to_bitmask(load_until(flags, first, stop) + 1 > 1)
            lanes = load_until(hashes, first, stop)
            written = store_compressed(distinct, written, lanes, keep_bits)
        new_offsets[row] = written
