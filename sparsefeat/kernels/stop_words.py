"""Dropping the spans that are stop words. Both texts end in one vector of padding."""

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.kernels.jit import kernel
from sparsefeat.kernels.lanes import (
    count_bits,
    gather_words,
    load_until,
    store_compressed,
    to_bitmask,
)
from sparsefeat.kernels.spans import compare_spans

u64 = np.uint64

# The uint32 of a slot: a word's hash, its span, and whether any word probed past this slot.
HASH, START, LENGTH, PROBED_PAST = range(4)
EMPTY_SLOT = 2**32 - 1


@kernel
def drop_stop_words(
    text: Array, starts: Array, ends: Array, offsets: Array, hashes: Array, slots: Array,
    stop_text: Array, kept_starts: Array, kept_ends: Array, kept_offsets: Array,
) -> int:  # fmt: skip
    """Keep the spans that are not stop words, in arrays with 16 elements of padding.

    `slots` is the bytes of an open-addressing table whose size is a power of two.
    """
    count, size, row = 0, starts.size, 0
    for first in range(0, size, 16):
        start, end = load_until(starts, first, size), load_until(ends, first, size)
        query_hashes, searching = load_until(hashes, first, size), start != EMPTY_SLOT
        kept, slot_offset, position = searching, query_hashes * 16, start & searching
        while to_bitmask(searching):
            slot = gather_words(slots, slot_offset & slots.size - 1)
            is_candidate = searching & (slot[HASH] == query_hashes) & (slot[LENGTH] == end - start)
            is_stop_word = is_candidate & compare_spans(
                text, position, stop_text, slot[START], slot[LENGTH] & is_candidate
            )
            kept, searching = (
                kept ^ is_stop_word,
                (searching ^ is_stop_word) & (slot[PROBED_PAST] != 0),
            )
            slot_offset = slot_offset + 16
        bits = to_bitmask(kept)
        while row < offsets.size and offsets[u64(row)] < first + 16:
            kept_offsets[u64(row)] = count + count_bits(bits & (1 << offsets[u64(row)] - first) - 1)
            row += 1
        store_compressed(kept_starts, count, start, bits)
        count = store_compressed(kept_ends, count, end, bits)
    kept_offsets[row:] = count
    return count
