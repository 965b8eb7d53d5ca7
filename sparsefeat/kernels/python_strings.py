"""Encoding Python strings as UTF-8, with the GIL held only to locate them.

A string's kind is the number of bytes in which it stores each code point: 1, 2 or 4.
"""

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.kernels.cpython import (
    acquire_gil,
    get_item_address,
    get_string_data,
    get_string_kind,
    get_string_length,
    get_tuple_item,
    get_type,
    move_memory,
    release_gil,
)
from sparsefeat.kernels.jit import kernel, subkernel
from sparsefeat.kernels.lanes import load, store, store_word, to_bitmask, widen_lanes

u64 = np.uint64

# The columns of `locations`.
ADDRESS, LENGTH, KIND = range(3)
# Code points that are encoded at a time.
_CHUNK_SIZE = 512
SCRATCH_SIZE = 3 * _CHUNK_SIZE + 16


@kernel
def locate_strings(strings: int, str_type: int, locations: Array) -> int:
    """Fill a row of `locations` for each item of the tuple at address `strings`.

    Returns a bound of their total size in UTF-8, or -1 if an item's type is not `str_type`.
    """
    gil_state, max_size = acquire_gil(), 0
    for index in range(locations.shape[0]):
        string = get_tuple_item(strings, index)
        if get_type(string) != str_type:
            max_size = -1
            break
        length, kind = get_string_length(string), get_string_kind(string)
        locations[index, ADDRESS] = get_string_data(string)
        locations[index, LENGTH], locations[index, KIND] = length, kind
        max_size += length * min(kind + 1, 4)
    release_gil(gil_state)
    return max_size


@subkernel
def _is_ascii(text: Array, start: int, stop: int) -> bool:
    while stop - start > 64:
        if to_bitmask(load(text, start) > 0x7F):
            return False
        start += 64
    return stop == start or not to_bitmask(load(text, start) > 0x7F) << 64 - (stop - start)


@subkernel
def _convert_points(points: Array, count: int, sequences: Array, sizes: Array) -> None:
    """Write each code point's UTF-8, first byte lowest, and its size. Surrogates take 3 bytes."""
    for index in range(0, count, 16):
        point = widen_lanes(load(points, index), sequences)
        sequence, continuation, size = point, point & 0, (point & 0) + 1
        for extra_count, max_shorter, lead in (
            (1, 0x7F, 0xC0),
            (2, 0x7FF, 0xE0),
            (3, 0xFFFF, 0xF0),
        ):
            is_longer = point > max_shorter
            continuation = (continuation | point >> 6 * (extra_count - 1) & 0x3F | 0x80) << 8
            longer = continuation | point >> 6 * extra_count | lead
            sequence, size = sequence ^ (sequence ^ longer) & is_longer, size - is_longer
        store(sequences, index, sequence)
        store(sizes, index, size)


@kernel
def encode_strings(locations: Array, scratch: Array, text: Array, offsets: Array) -> None:
    """Write the strings end to end. They must stay alive, and `scratch` is `SCRATCH_SIZE` uint32.

    `text` has the size that `locate_strings` returned, and one vector of padding.
    """
    sequences, sizes, points = scratch, scratch[_CHUNK_SIZE:], scratch[2 * _CHUNK_SIZE :]
    points8, points16 = points.view(np.uint8), points.view(np.uint16)
    written = offsets[0] = 0
    for row in range(locations.shape[0]):
        address, kind = locations[row, ADDRESS], locations[row, KIND]
        remaining = locations[row, LENGTH]
        if kind == 1:
            move_memory(get_item_address(text, written), address, remaining)
            if _is_ascii(text, written, written + remaining):
                written, remaining = written + remaining, 0
        while remaining:
            count = min(remaining, _CHUNK_SIZE)
            move_memory(get_item_address(points, 0), address, count * kind)
            if kind == 1:
                _convert_points(points8, count, sequences, sizes)
            elif kind == 2:
                _convert_points(points16, count, sequences, sizes)
            else:
                _convert_points(points, count, sequences, sizes)
            index = 0
            while index < count:
                store_word(text, written, sequences[u64(index)])
                written += sizes[u64(index)]
                index += 1
            address, remaining = address + count * kind, remaining - count
        offsets[row + 1] = written
