"""A hash table that numbers distinct strings in order of insertion.

`buckets` is uint32. A bucket is one cache line: 8 hashes, then their 8 ids, filled from the left
and `ABSENT` where empty. A full bucket overflows into the next one, and some bucket is never full.
String `i` is `stored[offsets[i] : offsets[i + 1]]`. `offsets` has at least `string_count + 2`
items, whose values and size in bytes fit 32 bits. Every text ends in one vector of padding.
"""

import numpy as np

from sparsefeat.arrays import Array, i64
from sparsefeat.kernels.byte_access import COMPARED_BYTES, count_equal_bytes, prefetch
from sparsefeat.kernels.jit import kernel, subkernel
from sparsefeat.kernels.lanes import find_lowest_bit, gather_words, load, load_until, to_bitmask
from sparsefeat.kernels.spans import compare_spans, copy_bytes

u64 = np.uint64

ABSENT = 2**32 - 1
SLOT_COUNT = 8
BUCKET_SIZE = 2 * SLOT_COUNT
# One bit of an integer for each span.
_CHUNK_SIZE = 64
# A table of fewer strings stays in the cache.
_MIN_PREFETCHED_COUNT = 2**14


@subkernel
def _locate_bucket(buckets: Array, string_hash: int) -> int:
    """Return the first index of a hash's bucket. It rises with the hash, so growing is in order."""
    return int(i64(string_hash) * (buckets.size // BUCKET_SIZE) >> 32) * BUCKET_SIZE


@subkernel
def _advance_bucket(buckets: Array, bucket: int) -> int:
    return bucket + BUCKET_SIZE if bucket + BUCKET_SIZE < buckets.size else 0


@subkernel
def _is_equal(
    text: Array, start: int, length: int, stored: Array, offsets: Array, string_id: int
) -> bool:
    stored_start = offsets[u64(string_id)]
    if offsets[u64(string_id + 1)] - stored_start != length:
        return False
    matched = count_equal_bytes(text, start, stored, stored_start)
    compared = COMPARED_BYTES
    while matched == compared and matched < length:
        matched += count_equal_bytes(text, start + compared, stored, stored_start + compared)
        compared += COMPARED_BYTES
    return bool(matched >= length)


@subkernel
def _probe(
    text: Array, start: int, length: int, string_hash: int, buckets: Array, stored: Array,
    offsets: Array,
) -> int:  # fmt: skip
    """Return the index in `buckets` of a string's id, or of the empty slot where it belongs."""
    bucket = _locate_bucket(buckets, string_hash)
    while True:
        lanes = load(buckets, bucket)
        empty_slots = to_bitmask(lanes == ABSENT) >> SLOT_COUNT
        matches = to_bitmask(lanes == string_hash) & ~empty_slots & (1 << SLOT_COUNT) - 1
        while matches:
            slot = bucket + SLOT_COUNT + find_lowest_bit(matches)
            if _is_equal(text, start, length, stored, offsets, i64(buckets[u64(slot)])):
                return int(slot)
            matches &= matches - 1
        if empty_slots:
            return int(bucket + SLOT_COUNT + find_lowest_bit(empty_slots))
        bucket = _advance_bucket(buckets, bucket)


@subkernel
def _find_candidates(hashes: Array, index: int, stop: int, buckets: Array, ids: Array) -> None:
    """Write the likely id of each hash. `ABSENT` is certain, until a string is inserted."""
    while index < stop:
        string_hash = hashes[u64(index)]
        bucket = _locate_bucket(buckets, string_hash)
        # Without a match this reads the last slot, which is ABSENT unless the bucket is full.
        matches = to_bitmask(load(buckets, bucket) == string_hash) | 1 << SLOT_COUNT - 1
        ids[u64(index)] = buckets[u64(bucket + SLOT_COUNT + find_lowest_bit(matches))]
        index += 1


@subkernel
def _check_candidates(
    text: Array, starts: Array, ends: Array, first: int, stop: int, stored: Array,
    offset_bytes: Array, ids: Array,
) -> tuple[int, int]:  # fmt: skip
    """Return bit masks of the spans from `first` on with a wrong candidate, and with none."""
    wrong_bits, absent_bits = 0, 0
    for index in range(first, stop, 16):
        start, candidate = load_until(starts, index, stop), load_until(ids, index, stop)
        length, is_present = load_until(ends, index, stop) - start, candidate != ABSENT
        # The low halves of a candidate's two offsets.
        stored_start, _, stored_end, _ = gather_words(offset_bytes, (candidate & is_present) * 8)
        is_equal = is_present & (stored_end - stored_start == length)
        is_equal = is_equal & compare_spans(
            text, start & is_present, stored, stored_start, length & is_equal
        )
        wrong_bits |= to_bitmask(is_present ^ is_equal) << index - first
        absent_bits |= to_bitmask((candidate == ABSENT) & (start != ABSENT)) << index - first
    return wrong_bits, absent_bits


@kernel
def index_strings(
    text: Array, starts: Array, ends: Array, hashes: Array, first: int, buckets: Array,
    stored: Array, offsets: Array, string_count: int, insert: bool, ids: Array,
) -> tuple[int, int]:  # fmt: skip
    """Write the id of each span from `first` on. A new string is inserted, or else gets `ABSENT`.

    Returns the index of the first span that did not fit in `offsets` or `stored` (the number of
    spans if all did), and the new `string_count`.
    """
    offset_bytes = offsets.view(np.uint8)
    # A pipeline of chunks: each stage prefetches what the next stage reads in the next iteration.
    for chunk in range(first - 2 * _CHUNK_SIZE, ids.size, _CHUNK_SIZE):
        second, third = chunk + _CHUNK_SIZE, chunk + 2 * _CHUNK_SIZE
        _find_candidates(hashes, third, min(third + _CHUNK_SIZE, ids.size), buckets, ids)
        if string_count >= _MIN_PREFETCHED_COUNT and chunk >= first:
            for index in range(second, min(third, ids.size - 2 * _CHUNK_SIZE)):
                prefetch(buckets, _locate_bucket(buckets, hashes[u64(index + 2 * _CHUNK_SIZE)]))
                prefetch(offsets, min(i64(ids[u64(index + _CHUNK_SIZE)]), string_count))
                prefetch(stored, offsets[u64(min(i64(ids[u64(index)]), string_count))])
        if chunk < first:
            continue
        wrong_bits, absent_bits = _check_candidates(
            text, starts, ends, chunk, min(second, ids.size), stored, offset_bytes, ids
        )
        pending = wrong_bits | absent_bits if insert else wrong_bits
        while pending:
            index = chunk + find_lowest_bit(pending)
            pending ^= 1 << index - chunk
            start, string_hash = i64(starts[u64(index)]), hashes[u64(index)]
            length = i64(ends[u64(index)]) - start
            slot = _probe(text, start, length, string_hash, buckets, stored, offsets)
            if insert and buckets[u64(slot)] == ABSENT:
                used = offsets[u64(string_count)]
                if string_count + 2 >= offsets.size or used + length + 64 > stored.size:
                    return index, string_count
                buckets[u64(slot - SLOT_COUNT)], buckets[u64(slot)] = string_hash, string_count
                string_count += 1
                offsets[u64(string_count)] = copy_bytes(text, start, start + length, stored, used)
            ids[u64(index)] = buckets[u64(slot)]
    return ids.size, string_count


@kernel
def rehash(old_buckets: Array, buckets: Array, fill_counts: Array) -> None:
    """Move every entry into the empty `buckets`. `fill_counts` has a zero for each of them."""
    for old_bucket in range(0, old_buckets.size, BUCKET_SIZE):
        for slot in range(old_bucket, old_bucket + SLOT_COUNT):
            string_hash, string_id = old_buckets[u64(slot)], old_buckets[u64(slot + SLOT_COUNT)]
            if string_id == ABSENT:
                break
            bucket = _locate_bucket(buckets, string_hash)
            while fill_counts[u64(bucket) // u64(BUCKET_SIZE)] == SLOT_COUNT:
                bucket = _advance_bucket(buckets, bucket)
            target = bucket + fill_counts[u64(bucket) // u64(BUCKET_SIZE)]
            fill_counts[u64(bucket) // u64(BUCKET_SIZE)] += 1
            buckets[u64(target)], buckets[u64(target + SLOT_COUNT)] = string_hash, string_id


@kernel
def translate_ids(ids: Array, values: Array, results: Array) -> None:
    """Write `values[id]` for each id, and the last value for an id past the end."""
    last = np.uint32(values.size - 1)
    for index in range(ids.size):
        results[index] = values[min(ids[index], last)]
