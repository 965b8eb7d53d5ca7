"""MurmurHash3 (x86, 32 bits), sixteen strings at a time."""

from sparsefeat.arrays import Array
from sparsefeat.kernels.jit import kernel, subkernel
from sparsefeat.kernels.lanes import (
    Lanes,
    gather_words,
    lanewise_min,
    load_until,
    store_until,
    to_bitmask,
)


@subkernel
def _scramble(word: Lanes) -> Lanes:
    word = word * 0xCC9E2D51
    return ((word << 15) | (word >> 17)) * 0x1B873593


@subkernel
def _advance(state: Lanes) -> Lanes:
    return ((state << 13) | (state >> 19)) * 5 + 0xE6546B64


@subkernel
def keep_first_bytes(word: Lanes, count: Lanes) -> Lanes:
    """Return each word with zeros after its first 0 to 4 bytes."""
    return word & (((count & 0) + 1) << (count * 4) << (count * 4)) - 1


@subkernel
def _absorb(
    state: Lanes, tail: Lanes, word: Lanes, word_count: Lanes, index: int
) -> tuple[Lanes, Lanes]:
    """Mix in word `index` where it is one of `word_count` whole words, or keep it as the tail."""
    mixed = _advance(state ^ _scramble(word))
    return state ^ (state ^ mixed) & (word_count > index), tail | word & (word_count == index)


@subkernel
def _finalize(state: Lanes) -> Lanes:
    state = (state ^ (state >> 16)) * 0x85EBCA6B
    state = (state ^ (state >> 13)) * 0xC2B2AE35
    return state ^ (state >> 16)


@kernel
def hash_spans(text: Array, starts: Array, ends: Array, seed: int, hashes: Array) -> None:
    """Hash each `text[start:end]`. Requires start <= end, and 16 bytes of text after each end."""
    count = hashes.size
    for first in range(0, count, 16):
        position = load_until(starts, first, count)
        length = load_until(ends, first, count) - position
        position = position & (position != 0xFFFFFFFF)
        state, tail, word_count, index = (length & 0) + seed, length & 0, length >> 2, 0
        while to_bitmask(length > 4 * index):
            words = gather_words(text, position + lanewise_min(length, 4 * index))
            state, tail = _absorb(state, tail, words[0], word_count, index)
            state, tail = _absorb(state, tail, words[1], word_count, index + 1)
            state, tail = _absorb(state, tail, words[2], word_count, index + 2)
            state, tail = _absorb(state, tail, words[3], word_count, index + 3)
            index += 4
        # An empty tail scrambles to zero, which leaves the state as it is.
        state = state ^ _scramble(keep_first_bytes(tail, length & 3))
        store_until(hashes, first, count, _finalize(state ^ length))


@kernel
def hash_pairs(left: Array, right: Array, hashes: Array) -> None:
    """Hash the four bytes of each left hash, seeded with the right one. Sizes must be equal."""
    count = hashes.size
    for first in range(0, count, 16):
        state = load_until(right, first, count) ^ _scramble(load_until(left, first, count))
        store_until(hashes, first, count, _finalize(_advance(state) ^ 4))
