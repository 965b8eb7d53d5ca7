"""The matrix that is passed between featurizer, steps and model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sparsefeat import limits
from sparsefeat.arrays import Array
from sparsefeat.data.csr import build_csr, choose_index_dtype
from sparsefeat.data.layout import Layout
from sparsefeat.errors import LimitError
from sparsefeat.kernels import matrix as kernels

# Up to this many stored values, over-allocating an output is cheaper than a counting pass.
_MAX_UNCOUNTED_ENTRIES = 4096
# A centered matrix is exported as sparse if it has this many more uncentered than centered columns.
_MIN_SPARSE_EXCESS = 1000
NO_USER = -1


class ColumnSet:
    """A set of column indices, with constant-time lookup of each one's rank."""

    def __init__(
        self, n_columns: int, *columns: Array, ranges: tuple[Array, Array] | None = None
    ) -> None:
        """Collect every number in the arrays `columns`, or in their `ranges` (starts, stops)."""
        self.table = np.zeros((n_columns // 64 + 1, 2), np.uint64)
        self._dtype = choose_index_dtype(0, n_columns)
        for array in columns:
            full_range = np.array([[0], [array.size]], choose_index_dtype(array.size, 0))
            starts, stops = ranges or full_range
            kernels.mark_columns(starts, stops, array, self.table)
        self.size = kernels.build_rank_index(self.table)

    def columns(self) -> Array:
        """Return the columns in increasing order."""
        columns = np.empty(self.size, self._dtype)
        kernels.list_columns(self.table, columns)
        return columns

    def find_indices(self, columns: Array) -> Array:
        """Return the rank of each of `columns`, which are all in the set."""
        indices = np.empty(columns.size, np.intp)
        kernels.find_ranks(self.table, columns, indices)
        return indices


@dataclass(slots=True)
class Matrix:
    """Canonical CSR arrays that are safe to pass to a kernel. They are never modified in place.

    `data` is float32 or float64. A stored NaN is a missing value. After centering, the
    logical values are the sparse part minus `outer(shift_rows, shift)`, both float64.
    `users` has int64 user ids, as rows by the template's user fields, with `NO_USER` where missing.
    """

    indptr: Array
    indices: Array
    data: Array
    n_columns: int
    layout: Layout | None = None
    shift: Array | None = None
    shift_rows: Array | None = None
    users: Array | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return self.indptr.size - 1, self.n_columns

    def tocsr(self) -> Any:
        """Return the sparse part as a `csr_array` that shares these arrays."""
        return build_csr(self.indptr, self.indices, self.data, self.n_columns)

    def toarray(self) -> Array:
        """Return the logical values as a dense array, however large. Missing values stay NaN."""
        dense: Array = self.tocsr().toarray()
        if self.shift is not None and self.shift_rows is not None:
            dense -= np.outer(self.shift_rows, self.shift)
        return dense

    def compute_entry_rows(self) -> Array:
        """Return the row of each stored value."""
        return np.repeat(np.arange(self.shape[0]), np.diff(self.indptr))

    def take_rows(self, rows: Array) -> Matrix:
        """Return the rows given by a mask, or by indices in any order."""
        starts = self.indptr[:-1][rows]
        indptr = _compute_indptr(self.indptr[1:][rows] - starts)
        indices, data = self._allocate_entries(indptr[-1])
        kernels.take_rows(starts, self.indices, self.data, indptr, indices, data)
        shift_rows = None if self.shift_rows is None else self.shift_rows[rows]
        users = None if self.users is None else self.users[rows]
        metadata = self.n_columns, self.layout, self.shift, shift_rows, users
        return Matrix(indptr, indices, data, *metadata)

    def take_columns(self, kept: Array) -> Matrix:
        """Return the columns `kept`, given in increasing order, with their layout."""
        kept = np.ascontiguousarray(kept, choose_index_dtype(0, self.n_columns))
        if kept.size and not 0 <= kept.min() <= kept.max() < self.n_columns:
            raise IndexError(f"Columns must lie between 0 and {self.n_columns - 1}.")
        layout = self.layout.select(kept) if self.layout else None
        result = self.take_column_set(ColumnSet(self.n_columns, kept), layout)
        if self.shift is not None:
            result.shift, result.shift_rows = self.shift[kept], self.shift_rows
        return result

    def take_column_set(self, kept: ColumnSet, layout: Layout | None) -> Matrix:
        """Return the sparse part's columns in a set that was prepared for `n_columns`."""
        size = self.data.size
        if size > _MAX_UNCOUNTED_ENTRIES:
            size = kernels.count_members(kept.table, self.indices)
        indptr = np.empty_like(self.indptr)
        indices, data = self._allocate_entries(size + 1)
        size = kernels.take_columns(
            self.indptr, self.indices, self.data, kept.table, indptr, indices, data
        )
        return Matrix(indptr, indices[:size], data[:size], kept.size, layout, users=self.users)

    def take_entries(self, keep: Array) -> Matrix:
        """Return the matrix with only the stored values marked in the mask `keep`."""
        dropped_before = np.searchsorted(np.flatnonzero(~keep), self.indptr)
        indptr = (self.indptr - dropped_before).astype(self.indptr.dtype)
        return replace(self, indptr=indptr, indices=self.indices[keep], data=self.data[keep])

    def with_users(self, users: Array | None) -> Matrix:
        return self if users is self.users else replace(self, users=users)

    def with_data(self, data: Array) -> Matrix:
        """Return the same pattern with other values, none of which is zero."""
        metadata = self.n_columns, self.layout, self.shift, self.shift_rows, self.users
        return Matrix(self.indptr, self.indices, data, *metadata)

    def drop_zeros(self) -> Matrix:
        return self.take_entries(self.data != 0)

    def fill_missing(self) -> Matrix:
        """Return the matrix with 0 for each missing value, which is, after centering, the mean."""
        if not kernels.has_missing(self.data):
            return self
        is_missing = np.isnan(self.data)
        if self.shift is None or self.shift_rows is None:
            return self.take_entries(~is_missing)
        data = self.data.copy()
        row_factors = self.shift_rows[self.compute_entry_rows()[is_missing]]
        data[is_missing] = row_factors * self.shift[self.indices[is_missing]]
        return self.with_data(data).drop_zeros()

    def subtract(self, row_factors: Array, columns: Array, values: Array) -> Matrix:
        """Return the sparse part minus `outer(row_factors, values)` in increasing `columns`."""
        capacity = self.data.size + self.shape[0] * columns.size + 1
        indptr = np.empty(self.indptr.size, choose_index_dtype(capacity, 0))
        indices, data = self._allocate_entries(capacity)
        operands = self.indptr, self.indices, self.data, row_factors, columns, values
        size = kernels.subtract_outer(*operands, indptr, indices, data)
        return Matrix(indptr, indices[:size], data[:size], self.n_columns, self.layout)

    def export(self) -> Any:
        """Return what another library can read: a `csr_array`, or a dense array after centering.

        A few centered columns beside many sparse ones, such as numbers beside words, stay a
        `csr_array`. The type depends on the columns alone, so it is the same for any rows.
        """
        if self.shift is None or self.shift_rows is None:
            return self.tocsr()
        columns = np.flatnonzero(self.shift)
        if self.layout and self.n_columns > 2 * columns.size + _MIN_SPARSE_EXCESS:
            self.require_dense_limit(columns.size)
            return self.subtract(self.shift_rows, columns, self.shift[columns]).tocsr()
        self.require_dense_limit(self.n_columns)
        return self.toarray()

    def fits_dense_limit(self, n_dense_columns: int) -> bool:
        """Whether that many full columns are within the limit, or about what is stored anyway."""
        return self.shape[0] * n_dense_columns <= max(limits.DENSE_CELLS, 2 * self.data.size)

    def require_dense_limit(self, n_dense_columns: int) -> None:
        """Raise LimitError if that many dense columns exceed `DENSE_CELLS`."""
        if not self.fits_dense_limit(n_dense_columns):
            raise LimitError(
                f"A centered matrix of {self.shape[0]:,} rows by {n_dense_columns:,} columns would "
                f"have to be made dense, and the limit is {limits.DENSE_CELLS:,} cells. Select "
                "fewer columns before Center, leave Center out, or use JointClassifier, which "
                "takes the sparse form."
            )

    def _allocate_entries(self, size: int) -> tuple[Array, Array]:
        return np.empty(size, self.indices.dtype), np.empty(size, self.data.dtype)


def stack_rows(matrices: Sequence[Matrix]) -> Matrix:
    """Return the rows of several matrices that have the same columns, one after another."""
    first = matrices[0]
    if len(matrices) == 1:
        return first
    shift_rows = [matrix.shift_rows for matrix in matrices if matrix.shift_rows is not None]
    users = [matrix.users for matrix in matrices if matrix.users is not None]
    return replace(
        first,
        indptr=_compute_indptr(np.concatenate([np.diff(matrix.indptr) for matrix in matrices])),
        indices=np.concatenate([matrix.indices for matrix in matrices]),
        data=np.concatenate([matrix.data for matrix in matrices]),
        shift_rows=np.concatenate(shift_rows) if shift_rows else None,
        users=np.concatenate(users) if users else None,
    )


def _compute_indptr(lengths: Array) -> Array:
    offsets = np.zeros(lengths.size + 1, choose_index_dtype(int(lengths.sum()), 0))
    np.cumsum(lengths, out=offsets[1:])
    return offsets
