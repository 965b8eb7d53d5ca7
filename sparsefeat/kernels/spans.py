"""Making spans from spans: joining, windows and pairs.

Spans lie inside their text, which ends in one vector of padding, as every output buffer does.
"""

import numpy as np

from sparsefeat.arrays import Array, i64
from sparsefeat.kernels.jit import kernel, subkernel
from sparsefeat.kernels.lanes import (
    Lanes,
    gather_words,
    lanewise_min,
    load,
    load_until,
    store,
    to_bitmask,
)
from sparsefeat.kernels.murmur import keep_first_bytes
from sparsefeat.unicode.classes import START_MARK

u64 = np.uint64
_SPACE = 32


@subkernel
def copy_bytes(text: Array, start: int, end: int, result: Array, written: int) -> int:
    store(result, written, load(text, start))
    for position in range(start + 64, end, 64):
        store(result, written + position - start, load(text, position))
    return written + end - start


@subkernel
def compare_spans(
    text: Array, position: Lanes, other: Array, other_position: Lanes, remaining: Lanes
) -> Lanes:
    """Return the lanes in which `remaining` bytes of the two texts are equal."""
    difference = remaining & 0
    while to_bitmask(remaining > 0):
        words, other_words = gather_words(text, position), gather_words(other, other_position)
        position = position + lanewise_min(remaining, 16)
        other_position = other_position + lanewise_min(remaining, 16)
        for word in (
            words[0] ^ other_words[0],
            words[1] ^ other_words[1],
            words[2] ^ other_words[2],
            words[3] ^ other_words[3],
        ):
            difference = difference | keep_first_bytes(word, lanewise_min(remaining, 4))
            remaining = remaining - lanewise_min(remaining, 4)
    return difference == 0


@kernel
def pack_spans(text: Array, starts: Array, ends: Array, packed: Array) -> None:
    """Concatenate the spans."""
    written = 0
    for index in range(starts.size):
        written = copy_bytes(text, i64(starts[index]), i64(ends[index]), packed, written)


@kernel
def join_tokens(
    text: Array, starts: Array, ends: Array, offsets: Array, joined: Array, bounds: Array,
    segments: Array,
) -> None:  # fmt: skip
    """Write each row as the start mark and its tokens, each followed by one space.

    A row's segment of `bounds` is where each of those begins, and then where the row ends.
    """
    written = 0
    segments[0] = 0
    for row in range(offsets.size - 1):
        bounds[u64(offsets[row] + 2 * row)] = written
        joined[u64(written)], joined[u64(written + 1)] = START_MARK, _SPACE
        written += 2
        for token in range(offsets[row], offsets[row + 1]):
            bounds[u64(token + 2 * row + 1)] = written
            start, end = i64(starts[u64(token)]), i64(ends[u64(token)])
            written = copy_bytes(text, start, end, joined, written)
            joined[u64(written)] = _SPACE
            written += 1
        segments[row + 1] = offsets[row + 1] + 2 * row + 2
        bounds[u64(segments[row + 1] - 1)] = written


@kernel
def find_characters(text: Array, starts: Array, ends: Array, bounds: Array, segments: Array) -> int:
    """Write a segment of `bounds` for each span: where its characters begin, then its end."""
    count = 0
    segments[0] = 0
    for span in range(starts.size):
        for position in range(i64(starts[span]), i64(ends[span])):
            bounds[u64(count)] = position
            count += text[u64(position)] & 0xC0 != 0x80
        bounds[u64(count)] = ends[span]
        count += 1
        segments[span + 1] = count
    return count


@kernel
def slide_windows(
    bounds: Array,
    segments: Array,
    min_units: int,
    max_units: int,
    min_initial_size: int,
    end_trim: int,
    keep_short: bool,
    starts: Array,
    ends: Array,
    offsets: Array,
) -> int:
    """Write every window of `min_units` to `max_units` (both >= 1) of each segment, and offsets.

    Only windows of at least `min_initial_size` units may use a segment's first unit. A window stops
    `end_trim` bytes before its bound. With `keep_short`, a segment of fewer than `min_units` is one
    window. `starts` and `ends` have one vector of padding.
    """
    count = 0
    offsets[0] = 0
    for segment in range(segments.size - 1):
        first, units = segments[segment], segments[segment + 1] - segments[segment] - 1
        min_size = units if keep_short and units < min_units else min_units
        for size in range(min_size, (max_units if max_units < units else units) + 1):
            begin, stop = first + (size < min_initial_size), first + units - size + 1
            total = count + stop - begin
            for index in range(begin, stop, 16):
                end = load_until(bounds, index + size, stop + size) - end_trim
                store(starts, count + index - begin, load_until(bounds, index, stop))
                store(ends, count + index - begin, end)
            count = total
        offsets[segment + 1] = count
    return count


@kernel
def pair_tokens(
    joined: Array, bounds: Array, segments: Array, skip: int, text: Array, edges: Array,
    offsets: Array,
) -> int:  # fmt: skip
    """Concatenate the pairs of joined tokens that have 1 to `skip` tokens between them."""
    count, written = 0, 0
    offsets[0], edges[0] = 0, 0
    for row in range(segments.size - 1):
        stop = segments[row + 1] - 1
        for left in range(segments[row] + 1, stop):
            for right in range(left + 2, left + 2 + skip if left + 2 + skip < stop else stop):
                start, end = i64(bounds[left]), i64(bounds[left + 1])
                written = copy_bytes(joined, start, end, text, written)
                start, end = i64(bounds[right]), i64(bounds[right + 1])
                written = copy_bytes(joined, start, end - 1, text, written)
                count += 1
                edges[count] = written
        offsets[row + 1] = count
    return count
