"""Merging the variants of a category or label: Unicode forms, case, width and whitespace."""

import unicodedata
from collections.abc import Callable
from functools import partial

import numpy as np

from sparsefeat.data.strings import StringBuffer

# Only the width forms: all of NFKC would also merge 10² with 102.
_WIDTH_FORMS = {code: unicodedata.normalize("NFKC", chr(code)) for code in range(0xFF01, 0xFFEF)}
_SPACE = ord(" ")
# The UTF-8 lead byte of U+0300. Text below it is always in NFC.
_FIRST_COMBINING_BYTE = 0xCC

_compose = partial(unicodedata.normalize, "NFC")


def fold_string(text: str) -> str:
    """Return the key that all variants of a name have in common.

    >>> fold_string(" ＰＲＯ  Plan")
    'pro plan'
    """
    return " ".join(_compose(_compose(text).translate(_WIDTH_FORMS).casefold()).split())


def compose_strings(strings: StringBuffer) -> StringBuffer:
    """Return the strings in NFC."""
    text = strings.text[: strings.offsets[-1]]
    # Every substring of a text in NFC is in NFC.
    if text.max(initial=0) < _FIRST_COMBINING_BYTE or unicodedata.is_normalized(
        "NFC", str(text.data, "utf-8", "surrogatepass")
    ):
        return strings
    return _map_distinct(strings, _compose)


def fold_strings(strings: StringBuffer) -> StringBuffer:
    """Return `fold_string` of each string."""
    data = strings.text[: strings.offsets[-1]].tobytes()
    if data.isascii() and data.decode().isprintable() and b"  " not in data:
        folded = StringBuffer.from_bytes([data.lower()])._replace(offsets=strings.offsets)
        edges = strings.offsets, strings.offsets[1:] - 1
        if b" " not in data or not (folded.text[np.concatenate(edges)] == _SPACE).any():
            return folded
    return _map_distinct(strings, fold_string)


def _map_distinct(strings: StringBuffer, convert: Callable[[str], str]) -> StringBuffer:
    values = strings.decode_strings()
    converted = {value: convert(value) for value in set(values)}
    return StringBuffer.from_strings(list(map(converted.__getitem__, values)))
