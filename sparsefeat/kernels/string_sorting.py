"""Sorting and reordering packed strings. The order of UTF-8 bytes is that of code points.

A sort key is a uint64: a few bytes of a string, 3 bits for how many bytes remain, and the string's
id in the lowest `id_bits`. Strings whose keys tie are sorted again by their next bytes.
"""

import numpy as np

from sparsefeat.arrays import Array, i64
from sparsefeat.kernels.byte_access import load_big_endian, prefetch
from sparsefeat.kernels.jit import kernel, subkernel
from sparsefeat.kernels.sorting import find_aligned_start, sort_keys
from sparsefeat.kernels.spans import copy_bytes

u64 = np.uint64
_LENGTH_BITS = 3
_PREFETCH_DISTANCE = 16


@subkernel
def _count_key_bytes(id_bits: int) -> int:
    return min((64 - _LENGTH_BITS - id_bits) // 8, 6)


@subkernel
def _build_key(text: Array, offsets: Array, string_id: int, depth: int, id_bits: int) -> int:
    start, key_bytes = offsets[u64(string_id)] + depth, _count_key_bytes(id_bits)
    remaining = offsets[u64(string_id + 1)] - start
    excess_bits = ~u64(0) >> u64(8 * min(remaining, key_bytes))
    prefix = i64(load_big_endian(text, start) & ~excess_bits)
    return int(prefix | min(remaining, key_bytes + 1) << id_bits | string_id)


@kernel
def build_sort_keys(text: Array, offsets: Array, id_bits: int, keys: Array) -> None:
    """Replace each string id in `keys` by the key of that string's first bytes."""
    for index in range(keys.size):
        keys[index] = _build_key(text, offsets, i64(keys[index]), 0, id_bits)


@kernel
def resolve_ties(
    text: Array, offsets: Array, id_bits: int, keys: Array, depths: Array, scratch: Array
) -> None:
    """Finish sorting the sorted `keys` of distinct strings, and replace each by its id.

    `depths` has a zero for each key, and `scratch` is as large as `sort_keys` needs for all keys.
    """
    id_mask, origin = (1 << id_bits) - 1, find_aligned_start(scratch)
    start, prefetched = 0, 0
    while start < keys.size:
        while prefetched < min(start + _PREFETCH_DISTANCE, keys.size):
            ahead = min(prefetched + _PREFETCH_DISTANCE, keys.size - 1)
            prefetch(offsets, i64(keys[u64(ahead)]) & id_mask)
            prefetch(text, offsets[u64(i64(keys[u64(prefetched)]) & id_mask)])
            prefetched += 1
        # Keys that follow a re-sorted run have a smaller depth, so a tie never extends past it.
        stop, prefix = start + 1, i64(keys[u64(start)]) >> id_bits
        while stop < keys.size and i64(keys[u64(stop)]) >> id_bits == prefix:
            if depths[u64(stop)] != depths[u64(start)]:
                break
            stop += 1
        if stop == start + 1:
            keys[u64(start)] = i64(keys[u64(start)]) & id_mask
            start += 1
            continue
        depth = depths[u64(start)] + _count_key_bytes(id_bits)
        for index in range(start, stop):
            string_id = i64(keys[u64(index)]) & id_mask
            scratch[u64(origin + index - start)] = _build_key(
                text, offsets, string_id, depth, id_bits
            )
        sort_keys(scratch, origin, stop - start)
        for index in range(start, stop):
            keys[u64(index)], depths[u64(index)] = scratch[u64(origin + index - start)], depth
        prefetched = max(prefetched, stop)


@kernel
def take_strings(text: Array, offsets: Array, ids: Array, prefix: Array, result: Array) -> None:
    """Copy the strings `ids` end to end, each after `prefix`. Each text has 64 bytes of padding."""
    written = 0
    for index in range(ids.size):
        prefetch(offsets, ids[min(index + 2 * _PREFETCH_DISTANCE, ids.size - 1)])
        prefetch(text, offsets[u64(ids[min(index + _PREFETCH_DISTANCE, ids.size - 1)])])
        if prefix.size > 64:
            written = copy_bytes(prefix, 0, prefix.size - 64, result, written)
        start, end = offsets[u64(ids[index])], offsets[u64(ids[index] + 1)]
        written = copy_bytes(text, start, end, result, written)
