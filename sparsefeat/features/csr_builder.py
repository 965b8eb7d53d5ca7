"""Building one batch's CSR arrays from streams of hashes and a column map."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.data.hashing import VECTOR_PADDING, HashStream, count_entries
from sparsefeat.errors import InputError
from sparsefeat.features.assembly import CsrArrays
from sparsefeat.features.column_map import ColumnMap
from sparsefeat.kernels import assembly, entries
from sparsefeat.kernels.sorting import compute_scratch_size

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

_NO_VALUES = np.empty(0)


def assemble_rows(
    streams: Sequence[HashStream], column_map: ColumnMap, n_rows: int, dtype: DTypeLike
) -> CsrArrays:
    """Return the canonical CSR arrays of one stream per block."""
    segments, n_entries, has_unit_values, signed = [], 0, True, False
    n_columns = column_map.n_columns
    for index, stream in enumerate(streams):
        if stream.hashes.size:
            segments.append(
                (stream, index, slice(n_entries, n_entries := n_entries + stream.hashes.size))
            )
            has_unit_values &= stream.values is None and column_map.weights[index] == 1
            signed |= column_map.signed[index]
    columns = np.empty(n_entries + VECTOR_PADDING, np.uint32)
    for stream, index, span in segments:
        column_map.write_columns(index, stream.hashes, columns[span])
        if has_unit_values and signed:
            entries.append_signs(stream.hashes, column_map.signed[index], columns[span])
    offsets = np.concatenate(
        [stream.offsets for stream, _, _ in segments] or [np.empty(0, np.int64)]
    )
    if not has_unit_values:
        return _sum_weighted_entries(segments, offsets, columns, n_rows, column_map, dtype)
    # Values that are all 1 or -1 need not be carried through the sort.
    indptr, indices, data = count_entries(
        offsets, columns[:n_entries], n_rows, (n_columns << signed) - 1, signed, dtype
    )
    return CsrArrays(indptr, indices.view(np.int32), data)


def _sum_weighted_entries(
    segments: Sequence[tuple[HashStream, int, slice]], offsets: Array, columns: Array, n_rows: int,
    column_map: ColumnMap, dtype: DTypeLike,
) -> CsrArrays:  # fmt: skip
    values, may_overflow, n_columns = np.empty(columns.size), False, column_map.n_columns
    max_column = n_columns if column_map.drops_unknown else n_columns - 1
    for stream, index, span in segments:
        weight, signed = column_map.weights[index], column_map.signed[index]
        raw_values = _NO_VALUES if stream.values is None else stream.values
        may_overflow |= stream.values is not None or not 1e-20 < abs(weight) < 1e20
        entries.apply_signed_weight(stream.hashes, raw_values, weight, signed, values[span])
    max_row_size = columns.size if n_rows == 1 else assembly.compute_max_row_size(offsets, n_rows)
    position_bits = max(max_row_size - 1, 0).bit_length()
    fits_32_bits = max_column.bit_length() + position_bits <= 32
    keys = np.empty(compute_scratch_size(max_row_size), np.uint32 if fits_32_bits else np.uint64)
    indptr = np.empty(n_rows + 1, np.int64)
    indices, data = np.empty(columns.size, np.int32), np.empty(columns.size, dtype)
    size = assembly.sum_row_entries(
        offsets, columns, values, n_columns, position_bits, keys, np.empty(keys.size), indptr,
        indices, data,
    )  # fmt: skip
    if may_overflow and np.isinf(data[:size]).any():
        raise InputError(
            f"A feature's value is too large for {data.dtype}. Rescale the field, "
            "or use dtype=numpy.float64."
        )
    return CsrArrays(indptr, indices[:size], data[:size])
