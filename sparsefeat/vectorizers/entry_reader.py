"""Batches of dicts, pairs or strings, read into spans."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from types import NoneType
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from scipy.sparse import csr_array

from sparsefeat.arrays import Array
from sparsefeat.data.spans import Spans, check_buffer_size
from sparsefeat.data.strings import PADDING
from sparsefeat.features.assembly import CsrArrays
from sparsefeat.kernels import python_objects
from sparsefeat.kernels.sorting import compute_scratch_size
from sparsefeat.kernels.term_counts import sort_row_entries

_BATCH_ROW_COUNT = 2048
# In the order that `python_objects` expects.
_TYPES = (
    *(str, list, tuple, NoneType),
    *(dict, Counter, defaultdict),
    *(float, int, bool, np.float64, np.float32, np.int64, np.int32),
)
_TYPE_ADDRESSES = np.array(list(map(id, _TYPES)), np.intp)


def iter_row_batches(rows: Iterable[Any], row_kind: int) -> Iterator[list[Any]]:
    """Yield new lists of rows. A streamed row is copied, since a generator may reuse its object."""
    if not isinstance(rows, list | tuple):
        rows = map(_copy_dict if row_kind >= python_objects.DICTS else list, rows)
    remaining = iter(rows)
    return iter(lambda: list(islice(remaining, _BATCH_ROW_COUNT)), [])


def _copy_dict(row: Any) -> Any:
    return row.copy() if isinstance(row, dict) else row


class EntryReader:
    """Reads rows of one of the kinds in `python_objects`, into buffers that it reuses."""

    def __init__(self, row_kind: int, separator: str) -> None:
        self._row_kind, self._separator = row_kind, separator
        self._allocate(2**12)

    def _allocate(self, entry_count: int) -> None:
        check_buffer_size(16 * entry_count)
        self._text = np.empty(16 * entry_count + PADDING, np.uint8)
        self._edges, self._values = np.empty(entry_count + 1, np.uint32), np.empty(entry_count)

    def read(self, rows: list[Any]) -> Spans | None:
        """Return the names and values, valid until the next call, or None for unusual types."""
        offsets = np.empty(len(rows) + 1, np.int64)
        while True:
            status = python_objects.read_rows(
                id(rows), self._row_kind, id(self._separator), _TYPE_ADDRESSES,
                np.zeros(python_objects.STATE_SIZE, np.intp), self._text[:-PADDING], self._edges,
                self._values, offsets,
            )  # fmt: skip
            if status == python_objects.UNSUPPORTED:
                return None
            if status == python_objects.COMPLETE:
                edges, values = self._edges[: offsets[-1] + 1], self._values[: offsets[-1]]
                return Spans(self._text, edges[:-1], edges[1:], offsets, values=values)
            self._allocate(4 * self._values.size)


def cast_values(values: Array, dtype: DTypeLike) -> Array | None:
    """Return a copy of float64 `values` as `dtype`, or None if an integer type cannot hold them."""
    if np.dtype(dtype).kind == "f":
        return values.astype(dtype)
    with np.errstate(invalid="ignore"):
        converted = values.astype(dtype)
    # Past 2**53, a Python int has already been rounded.
    is_exact = (converted == np.trunc(values)) & (np.abs(values) < 2**53)
    return converted if is_exact.all() else None


def sort_rows(offsets: Array, columns: Array, data: Array, any_order: bool) -> CsrArrays:
    """Return the rows sorted by column, with repeated columns in SciPy's order unless `any_order`.

    That order decides how a sum of three or more values is rounded.
    """
    rows = CsrArrays(offsets, np.empty_like(columns), np.empty_like(data))
    keys = np.empty(compute_scratch_size(int(np.diff(offsets).max())), np.uint64)
    if sort_row_entries(offsets, columns, data, keys, rows.indices, rows.data) and not any_order:
        matrix = csr_array((data, columns, offsets), (offsets.size - 1, int(columns.max()) + 1))
        matrix.sort_indices()
        return CsrArrays(offsets, matrix.indices, matrix.data)
    return rows
