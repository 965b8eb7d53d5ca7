"""Conversion between Arrow and NumPy through buffers, because Arrow's converters import pandas."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from sparsefeat.arrays import Array, ArrowArray
from sparsefeat.data.spans import Spans
from sparsefeat.data.strings import StringBuffer, build_string_array

_get_arrow_type = cache(pa.from_numpy_dtype)


class CellSpans(NamedTuple):
    """A 1D or 2D array of spans of a padded `text`. An empty span is a missing value."""

    text: Array
    starts: Array
    ends: Array

    @classmethod
    def from_arrow(cls, strings: ArrowArray) -> CellSpans:
        text, offsets = StringBuffer.from_arrow(strings)
        boundaries = offsets.astype(np.uint32)
        return cls(text, boundaries[:-1], boundaries[1:])

    def pick(self, index: Any) -> CellSpans:
        """Return the cells at a NumPy index as a 1D array, in column-major order."""
        return CellSpans(self.text, self.starts[index].ravel("F"), self.ends[index].ravel("F"))

    def to_arrow(self) -> ArrowArray:
        text, offsets = Spans(*self, np.zeros(1, np.int64)).pack_strings()
        return wrap_utf8_buffer(text, offsets, self.ends > self.starts)


def wrap_numpy_array(values: Array, valid: Array | None = None) -> ArrowArray:
    """Return a numeric Arrow array on the memory of `values`, null where `valid` is false."""
    buffers = [_pack_bitmap(valid), pa.py_buffer(np.ascontiguousarray(values))]
    return pa.Array.from_buffers(_get_arrow_type(values.dtype), len(values), buffers)


def pack_boolean_array(mask: Array) -> ArrowArray:
    return pa.Array.from_buffers(pa.bool_(), len(mask), [None, _pack_bitmap(mask)])


def wrap_utf8_buffer(data: Any, offsets: Array, valid: Array | None = None) -> ArrowArray:
    """Return the strings between `offsets` in `data`, without checking them."""
    buffers = [_pack_bitmap(valid), pa.py_buffer(offsets.astype(np.int32)), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.string(), len(offsets) - 1, buffers)


def from_strings(strings: Sequence[str | None]) -> ArrowArray:
    return build_string_array(strings).cast(pa.string())


def from_label_indicator(indicator: Any, classes: Sequence[str], valid: Array) -> ArrowArray:
    """Return each row of a CSR indicator matrix as a list of `classes`, null unless `valid`."""
    items = from_strings(classes).take(wrap_numpy_array(indicator.indices))
    offsets = wrap_numpy_array(indicator.indptr.astype(np.int32))
    return pa.ListArray.from_arrays(offsets, items, mask=pack_boolean_array(~valid))


def to_numpy(array: ArrowArray, dtype: Any) -> Array:
    """Return a view of a fixed-width array's values, which are arbitrary where it is null."""
    values: Array = np.frombuffer(array.buffers()[1] or b"", dtype, array.offset + len(array))
    return values[array.offset :]


def unpack_boolean_array(array: ArrowArray) -> Array:
    """Return a Boolean array that has no nulls as a NumPy mask."""
    bits = np.frombuffer(array.buffers()[1] or b"", np.uint8)
    mask = np.unpackbits(bits, count=array.offset + len(array), bitorder="little")
    return mask[array.offset :].view(bool)


def get_utf8_buffers(strings: ArrowArray) -> tuple[Array, Array]:
    """Return the bytes of a string array, and each string's offset in them."""
    if not len(strings):
        return np.zeros(0, np.uint8), np.zeros(1, np.int32)
    _, offset_buffer, data = strings.buffers()
    offsets = np.frombuffer(offset_buffer, np.int32, len(strings) + 1, strings.offset * 4)
    return np.frombuffer(data or b"", np.uint8)[offsets[0] : offsets[-1]], offsets - offsets[0]


def decode_dictionary(array: ArrowArray) -> ArrowArray:
    """Return the values of a dictionary array. Arrow cannot decode one of string views."""
    values = array.dictionary
    is_view = pa.types.is_string_view(values.type)
    return (values.cast(pa.large_string()) if is_view else values).take(array.indices)


def repeat_string(text: str | None, count: int) -> ArrowArray:
    if text is None:
        return pa.nulls(count, pa.string())
    data = text.encode()
    return wrap_utf8_buffer(data * count, np.arange(count + 1) * len(data))


def build_byte_table(members: bytes) -> Array:
    """Return a lookup table that is true for each byte value in `members`."""
    table = np.zeros(256, bool)
    table[list(members)] = True
    return table


def _pack_bitmap(mask: Array | None) -> pa.Buffer | None:
    return None if mask is None else pa.py_buffer(np.packbits(mask, bitorder="little"))
