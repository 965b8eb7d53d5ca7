"""Strings in one contiguous buffer, padded so that kernels can read full SIMD vectors."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from sparsefeat import limits
from sparsefeat.arrays import Array, ArrowArray
from sparsefeat.data.dataframes import is_missing
from sparsefeat.errors import InputError, LimitError
from sparsefeat.kernels import python_strings

PADDING = 64
_PADDING_BYTES = bytes(PADDING)


class StringBuffer(NamedTuple):
    """String `i` is the UTF-8 in `text[offsets[i] : offsets[i + 1]]`. Offsets are int64 from 0."""

    text: Array
    offsets: Array

    @classmethod
    def from_bytes(cls, encoded: list[bytes]) -> StringBuffer:
        offsets = np.fromiter([0, *map(len, encoded)], np.int64, len(encoded) + 1)
        if len(encoded) > 1:
            np.cumsum(offsets, out=offsets)
        text = bytearray().join([*encoded, _PADDING_BYTES])
        return cls(np.frombuffer(text, np.uint8), offsets)

    @classmethod
    def from_strings(cls, strings: Sequence[str]) -> StringBuffer:
        """Pack strings; raises TypeError if one is anything else."""
        # The tuple keeps the strings alive while they are read without the GIL.
        references = tuple(strings)
        locations, max_size = locate_strings(references)
        if locations is None:
            # A lone surrogate keeps its three bytes, which no table classifies as a letter.
            return cls.from_bytes([str.encode(s, "utf-8", "surrogatepass") for s in references])
        text = np.empty(max_size + PADDING, np.uint8)
        offsets = np.empty(len(references) + 1, np.int64)
        scratch = np.empty(python_strings.SCRATCH_SIZE, np.uint32)
        python_strings.encode_strings(locations, scratch, text, offsets)
        return cls(text[: offsets[-1] + PADDING], offsets)

    @classmethod
    def from_arrow(cls, array: ArrowArray) -> StringBuffer:
        """Pack an Arrow string array. A null becomes the empty string."""
        import pyarrow as pa

        if not pa.types.is_string(array.type):
            array = array.cast(pa.large_string())
        if not len(array):
            return cls.from_bytes([])
        _, raw_offsets, raw_text = array.buffers()
        offset_dtype = np.int32 if pa.types.is_string(array.type) else np.int64
        ends = np.frombuffer(raw_offsets, offset_dtype, array.offset + len(array) + 1)
        ends = ends[array.offset :]
        source = np.frombuffer(raw_text or b"", np.uint8)
        sizes = np.diff(ends)
        if ends[0] < 0 or ends[-1] > source.size or sizes.min() < 0:
            raise InputError("An Arrow string array has offsets that do not fit its data.")
        source = source[ends[0] : ends[-1]]
        if array.null_count:
            # Arrow lets a null span bytes, which must not be read as text.
            valid = get_validity_mask(array)
            if sizes[~valid].any():
                source, sizes = source[np.repeat(valid, sizes)], sizes * valid
        text = np.empty(source.size + PADDING, np.uint8)
        text[: source.size] = source
        return cls(text, compute_offsets(sizes))

    def to_arrow(self, valid: Array | None = None) -> ArrowArray:
        """Return an Arrow `large_binary` array over the same memory."""
        import pyarrow as pa

        bitmap = None if valid is None else pa.py_buffer(np.packbits(valid, bitorder="little"))
        buffers = [bitmap, pa.py_buffer(self.offsets), pa.py_buffer(self.text)]
        return pa.Array.from_buffers(pa.large_binary(), self.offsets.size - 1, buffers)

    def decode_strings(self, errors: str = "surrogatepass") -> list[str]:
        text, count = self.text[: self.offsets[-1]], self.offsets.size - 1
        # Many short strings decode faster as one, if NUL can separate them.
        if count > 256 and text.size < 32 * count and text.all():
            return str(np.insert(text, self.offsets[1:-1], 0).data, "utf-8", errors).split("\0")
        raw, pieces = text.tobytes(), pairwise(self.offsets.tolist())
        return [raw[start:end].decode("utf-8", errors) for start, end in pieces]

    def check_size_limit(self, field: str) -> StringBuffer:
        """Reject text above `TEXT_BYTES`, which also keeps every offset within 32 bits."""
        if self.text.size > limits.TEXT_BYTES + 2**24 or (
            self.text.size > limits.TEXT_BYTES and np.diff(self.offsets).max() > limits.TEXT_BYTES
        ):
            raise LimitError(
                f"The field {field!r} has {self.offsets[-1]:,} bytes of text in one value, and "
                f"the limit is {limits.TEXT_BYTES:,}. Split it into several records."
            )
        return self


def locate_strings(items: tuple[object, ...]) -> tuple[Array | None, int]:
    """Return the results of the kernel, or None unless there are many items, all exactly `str`."""
    if len(items) < 16 or type(items[0]) is not str:
        return None, 0
    locations = np.empty((len(items), 3), np.intp)
    max_size = python_strings.locate_strings(id(items), id(str), locations)
    return (locations if max_size >= 0 else None), max_size


def compute_offsets(sizes: Array, dtype: Any = np.int64) -> Array:
    offsets = np.zeros(sizes.size + 1, dtype)
    np.add.accumulate(sizes, dtype=dtype, out=offsets[1:])
    return offsets


def get_validity_mask(array: ArrowArray) -> Array:
    """Return which items of an Arrow array with nulls are not null."""
    bits = np.frombuffer(array.buffers()[0], np.uint8)[array.offset // 8 :]
    bit_offset = array.offset % 8
    mask = np.unpackbits(bits, count=bit_offset + len(array), bitorder="little")
    return mask[bit_offset:].view(bool)


def build_string_array(strings: Sequence[str | None]) -> ArrowArray:
    """Return an Arrow `large_string` array. Unlike `pyarrow.array`, this never imports pandas."""
    import pyarrow as pa

    valid = np.array([s is not None for s in strings], bool) if None in strings else None
    encoded = [s.encode("utf-8", "replace") if s else b"" for s in strings]
    return StringBuffer.from_bytes(encoded).to_arrow(valid).view(pa.large_string())


def format_category(value: object) -> str:
    """Return the canonical string of a category, user or class, so that 7, 7.0 and "7" agree.

    >>> [format_category(value) for value in (7, 7.0, "7", 0.25, True, None)]
    ['7', '7', '7', '0.25', 'True', '']
    """
    if isinstance(value, str):
        return str.__str__(value)
    if is_missing(value):
        return ""
    if isinstance(value, bytes):
        return decode_utf8(value)
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)


def decode_utf8(raw: bytes) -> str:
    try:
        return raw.decode()
    except UnicodeDecodeError as error:
        raise InputError(
            f"The bytes {raw[:40]!r} are not UTF-8 ({error.reason}). Decode them first, "
            "or read the file with sf.read."
        ) from None
