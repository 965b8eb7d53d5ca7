"""Marking HTML tags by their names."""

import numpy as np

from sparsefeat.arrays import Array, i64
from sparsefeat.kernels.jit import kernel, subkernel

u64 = np.uint64

# A name of up to ten characters from "0" to "z" is one number, whose digits run from 1 to 75.
_MAX_NAME_LENGTH, _BASE, _DIGIT_OFFSET = 10, 75, ord("0") - 1
_OPEN, _CLOSE, _SLASH, _SPACE, _TAB, _RETURN, _NEWLINE, _PREFIX = b"<>/ \t\r\nx"


def encode_tag_names(names: str) -> Array:
    """Return the integer codes that `mark_tags` uses for these lower-case names."""
    digits = [[ord(letter) - _DIGIT_OFFSET for letter in name] for name in names.split()]
    return np.array([np.polyval(name, _BASE) for name in digits], np.int64)


@kernel
def mark_tags(html: Array, blocks: Array, renamed: Array, marked: Array) -> int:
    """Copy `html` with a line break before the tags of `blocks`, and "x" before a `renamed` name.

    `marked` is twice as long as `html`. Returns the number of bytes written.
    """
    written, prefix_position = 0, -1
    for position in range(html.size):
        byte = html[position]
        if byte == _OPEN and position + 2 < html.size:
            name_start = position + 1 + (html[u64(position + 1)] == _SLASH)
            code = _encode_name(html, name_start)
            if _contains_code(code, renamed):
                prefix_position = name_start
            elif _contains_code(code, blocks):
                marked[u64(written)] = _NEWLINE
                written += 1
        elif position == prefix_position:
            marked[u64(written)] = _PREFIX
            written += 1
        marked[u64(written)] = byte
        written += 1
    return written


@subkernel
def _encode_name(html: Array, start: int) -> int:
    """Return the code of the name that begins at `start`, or 0 if it cannot be a known one."""
    code = 0
    for position in range(start, min(html.size, start + _MAX_NAME_LENGTH + 1)):
        byte = i64(html[u64(position)])
        # "<" ends a name too, since a line break may be put before it.
        if byte in (_CLOSE, _SLASH, _SPACE, _OPEN) or _TAB <= byte <= _RETURN:
            return code
        digit = (byte | 32) - _DIGIT_OFFSET
        if byte <= _DIGIT_OFFSET or digit > _BASE:
            break
        code = code * _BASE + digit
    return 0


@subkernel
def _contains_code(code: int, codes: Array) -> bool:
    is_member = False
    for candidate in codes:
        is_member |= candidate == code
    return is_member
