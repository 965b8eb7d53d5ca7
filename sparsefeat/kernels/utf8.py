"""Reading and writing UTF-8. Malformed bytes give some code point, never an invalid index."""

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.kernels.jit import subkernel

u64 = np.uint64


@subkernel
def read_character(text: Array, position: int) -> tuple[int, int]:
    """Return the code point at `position` and its length. Requires three bytes after it."""
    lead = int(np.int64(text[u64(position)]))
    if lead < 0x80:
        return lead, 1
    second = text[u64(position + 1)] & 63
    if lead < 0xE0:
        return (lead & 31) << 6 | second, 2
    third = text[u64(position + 2)] & 63
    if lead < 0xF0:
        return (lead & 15) << 12 | second << 6 | third, 3
    code_point = (lead & 7) << 18 | second << 12 | third << 6 | text[u64(position + 3)] & 63
    return (code_point if code_point < 0x110000 else 0xFFFD), 4


@subkernel
def write_character(text: Array, position: int, code_point: int) -> int:
    """Write a code point and return the position after it."""
    n_trailing = 0 + (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000)
    text[position] = code_point >> 6 * n_trailing | (
        0xFF80 >> n_trailing & 0xF0 if n_trailing else 0
    )
    for index in range(1, n_trailing + 1):
        text[position + index] = 0x80 | code_point >> 6 * (n_trailing - index) & 63
    return position + n_trailing + 1
