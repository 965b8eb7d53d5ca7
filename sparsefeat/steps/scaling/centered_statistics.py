"""Statistics and row norms of a centered matrix, without making it dense.

The cells that are not stored hold `-shift_rows[i] * shift[j]`. Their sums are those over all cells
less those over the stored ones.
"""

import operator
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.data.chunks import iter_row_chunks
from sparsefeat.data.matrix import ColumnSet, Matrix
from sparsefeat.steps.scope import get_entry_mask, get_scope_mask
from sparsefeat.steps.statistics import ColumnStatistics


def compute_centered_statistics(matrix: Matrix, max_abs: bool) -> ColumnStatistics:
    """Return column statistics in which every cell that is not missing counts as stored."""
    summaries = (_summarize_rows(chunk, max_abs) for chunk in iter_row_chunks(matrix))
    return reduce(operator.add, summaries)


def _summarize_rows(matrix: Matrix, max_abs: bool) -> ColumnStatistics:
    shift, shift_rows = matrix.shift, matrix.shift_rows
    assert shift is not None and shift_rows is not None
    n_rows, rows = matrix.shape[0], matrix.compute_entry_rows()
    centered_values = matrix.data - shift_rows[rows] * shift[matrix.indices]
    stored = ColumnStatistics.from_matrix(matrix.with_data(centered_values), max_abs=max_abs)
    if not n_rows:
        return stored
    used = ColumnSet(matrix.n_columns, stored.columns, np.flatnonzero(shift))
    columns, positions = used.columns(), used.find_indices(matrix.indices)
    counts = (n_rows - np.bincount(positions, minlength=used.size)).astype(stored.counts.dtype)
    row_offsets = shift_rows - shift_rows.mean()
    sums = -np.bincount(positions, row_offsets[rows], used.size)
    squares = row_offsets @ row_offsets - np.bincount(positions, row_offsets[rows] ** 2, used.size)
    mean_offsets = sums / np.maximum(counts, 1)
    means = -shift[columns] * (shift_rows.mean() + mean_offsets)
    deviations = shift[columns] ** 2 * np.maximum(squares - sums * mean_offsets, 0)
    largest = stored.max_abs[:0]
    if max_abs:
        magnitudes = _RankedMagnitudes.from_values(np.abs(shift_rows))
        largest = np.abs(shift[columns]) * magnitudes.find_max_absent(positions, rows, used.size)
    moments = np.column_stack([means, deviations])
    absent = replace(
        stored, n_rows=0, columns=columns, counts=counts, n_missing=counts[:0], moments=moments
    )
    return stored + replace(absent, max_abs=largest)


class ShiftNorms:
    """Computes row norms within `scope` for centered matrices with the same `shift`."""

    def __init__(self, shift: Array, scope: Array, norm: str) -> None:
        self.shift, self.scope, self.norm = shift, scope, norm
        self.columns = np.flatnonzero(shift)
        in_scope = get_scope_mask(scope, self.columns)
        self.any_in_scope, self.all_in_scope = bool(in_scope.any()), bool(in_scope.all())
        magnitudes = np.abs(shift[self.columns])
        self.power = 2 if norm == "l2" else 1
        self.total = float(
            magnitudes.max(initial=0) if norm == "max" else (magnitudes**self.power).sum()
        )
        self.magnitudes = _RankedMagnitudes.from_values(magnitudes) if norm == "max" else None

    def compute_norms(self, matrix: Matrix, shift_rows: Array) -> Array:
        """Return each row's norm, or 1 for a row at the mean. The whole shift is in scope."""
        n_rows = matrix.shape[0]
        in_scope = get_entry_mask(self.scope, matrix.indices)
        rows, columns = matrix.compute_entry_rows()[in_scope], matrix.indices[in_scope]
        shifts = self.shift[columns]
        stored = np.nan_to_num(np.abs(matrix.data[in_scope] - shift_rows[rows] * shifts))
        shifted = shifts != 0
        if self.magnitudes:
            positions = np.searchsorted(self.columns, columns[shifted])
            norms = shift_rows * self.magnitudes.find_max_absent(rows[shifted], positions, n_rows)
            np.maximum.at(norms, rows, stored)
        else:
            absent = self.total - np.bincount(rows, np.abs(shifts) ** self.power, n_rows)
            absent *= np.bincount(rows[shifted], minlength=n_rows) < self.columns.size
            norms = np.maximum(absent, 0) * shift_rows**self.power
            norms += np.bincount(rows, stored**self.power, n_rows)
            norms **= 1 / self.power
        epsilon = np.finfo(matrix.data.dtype).eps
        tolerance = 4 * epsilon * shift_rows * self.total ** (1 / self.power)
        return np.where(norms > tolerance, norms, 1.0)


@dataclass(frozen=True, eq=False)
class _RankedMagnitudes:
    """Magnitudes in descending order, followed by a 0, and the rank of each."""

    descending: Array
    ranks: Array

    @classmethod
    def from_values(cls, magnitudes: Array) -> _RankedMagnitudes:
        order = np.argsort(-magnitudes)
        return cls(np.append(magnitudes[order], 0), np.argsort(order))

    def find_max_absent(self, groups: Array, members: Array, n_groups: int) -> Array:
        """Return for each group the largest magnitude that is not among its members."""
        # A group of n members lacks one of the first n + 1 ranks.
        capacities = np.bincount(groups, minlength=n_groups) + 1
        starts, ranks = capacities.cumsum() - capacities, self.ranks[members]
        is_absent = np.ones(capacities.sum(), bool)
        is_absent[(starts[groups] + ranks)[ranks < capacities[groups]]] = False
        absent_positions = np.flatnonzero(is_absent)
        first_absent = absent_positions[np.searchsorted(absent_positions, starts)]
        return np.asarray(self.descending[first_absent - starts])
