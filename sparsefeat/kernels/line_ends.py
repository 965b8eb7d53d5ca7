"""Counting and normalizing the lines of unpadded text."""

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.kernels.jit import kernel, subkernel
from sparsefeat.kernels.lanes import (
    Lanes,
    count_bits,
    find_lowest_bit,
    load,
    load_until,
    store,
    to_bitmask,
)

u64 = np.uint64
_NEWLINE, _RETURN, _SPACE = b"\n\r "


@subkernel
def load_bounded_vector(text: Array, position: int, size: int) -> Lanes:
    """Like `load_until`, but avoids the masked byte load, which is slow without AVX-512."""
    return load(text, position) if position + 64 <= size else load_until(text, position, size)


@kernel
def count_byte(text: Array, byte: int) -> int:
    """Return how often an ASCII byte occurs."""
    count = 0
    for position in range(0, text.size, 64):
        count += count_bits(to_bitmask(load_bounded_vector(text, position, text.size) == byte))
    return count


@kernel
def count_line_starts(text: Array, byte: int) -> int:
    """Return how many lines open with an ASCII byte."""
    count, after_line_end = 0, 1
    for position in range(0, text.size, 64):
        lanes = load_bounded_vector(text, position, text.size)
        newlines = to_bitmask(lanes == _NEWLINE)
        count += count_bits(to_bitmask(lanes == byte) & (newlines << 1 | after_line_end))
        after_line_end = newlines >> 63 & 1
    return count


@kernel
def copy_normalized_lines(text: Array, output: Array) -> int:
    """Copy `text` without line-initial byte-order marks and line-final carriage returns.

    Other carriage returns become spaces. `output` has one vector of padding. Returns the number of
    bytes written.
    """
    position, written, size = 0, 0, text.size
    while position < size:
        lanes = load_bounded_vector(text, position, size)
        store(output, written, lanes)
        run_length = min(
            find_lowest_bit(to_bitmask((lanes == _RETURN) | (lanes == 0xEF))), size - position
        )
        position, written = position + run_length, written + run_length
        if run_length == 64 or position == size:
            continue
        if text[u64(position)] == _RETURN:
            output[u64(written)] = _SPACE
            written += position + 1 == size or text[u64(position + 1)] != _NEWLINE
        elif (position == 0 or text[u64(position - 1)] == _NEWLINE) and _is_byte_order_mark(
            text, position
        ):
            position += 2
        else:
            written += 1
        position += 1
    return written


@subkernel
def _is_byte_order_mark(text: Array, position: int) -> bool:
    return bool(
        position + 2 < text.size and text[position + 1] == 0xBB and text[position + 2] == 0xBF
    )
