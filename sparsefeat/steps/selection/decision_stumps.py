"""The `training_error` score: how far a decision stump on one feature lowers the error."""

from itertools import pairwise

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.data.csr import choose_index_dtype
from sparsefeat.data.matrix import ColumnSet, Matrix
from sparsefeat.data.target import Target
from sparsefeat.kernels import stumps as kernels
from sparsefeat.steps.statistics import ColumnStatistics, center_target


class SortedColumns:
    """Each column's stored values in sorted order, reusable for any target."""

    def __init__(self, matrix: Matrix) -> None:
        used = ColumnStatistics.from_matrix(matrix, moments=False)
        self.columns = used.columns
        self.offsets = np.zeros(used.columns.size + 1, np.int64)
        lengths = used.counts + used.n_missing if used.n_missing.size else used.counts
        np.cumsum(lengths, out=self.offsets[1:])
        self.values = np.empty_like(matrix.data)
        self.rows = np.empty(matrix.data.size, choose_index_dtype(matrix.shape[0], 0))
        table = ColumnSet(matrix.n_columns, used.columns).table
        arrays = matrix.indptr, matrix.indices, matrix.data
        kernels.transpose_entries(*arrays, table, self.offsets.copy(), self.values, self.rows)
        kernels.sort_columns(self.offsets, self.values, self.rows, np.empty((64, 2), np.int64))
        self.category_ranges = []
        if matrix.layout:
            ranges = pairwise(matrix.layout.select(self.columns).bounds)
            for block, (start, stop) in zip(matrix.layout.blocks, ranges, strict=True):
                if block.kind == "category" and self._is_one_hot(start, stop):
                    self.category_ranges.append((start, stop))

    def compute_error_reductions(self, target: Target) -> Array:
        """Return the decrease in error rate or, for a continuous target, in mean squared error."""
        gains, arrays = np.zeros(self.columns.size), (self.offsets, self.values, self.rows)
        if is_continuous := target.classes is None:
            targets = center_target(target.values)
            kernels.score_numeric_splits(*arrays, targets, gains)
        else:
            codes, counts = target.values, target.class_counts
            order = np.argsort(-counts)
            codes, counts = np.argsort(order)[codes], counts[order]
            buffers = counts.copy(), np.zeros_like(counts), np.empty(len(target), np.int64)
            kernels.score_class_splits(*arrays, codes, counts, *buffers, gains)
        for start, stop in self.category_ranges:
            # Rows without the category count as one more value of it.
            values = np.zeros(len(target), np.int64)
            lengths = np.diff(self.offsets[start : stop + 1])
            values[self._get_rows(start, stop)] = np.repeat(np.arange(lengths.size) + 1, lengths)
            gains[start:stop] = (
                _compute_mean_gain(values, targets)
                if is_continuous
                else _compute_majority_gain(values, codes)
            )
        gains /= len(target)
        return gains

    def _get_rows(self, start: int, stop: int) -> Array:
        return self.rows[self.offsets[start] : self.offsets[stop]]

    def _is_one_hot(self, start: int, stop: int) -> bool:
        return bool(np.bincount(self._get_rows(start, stop)).max(initial=0) == 1)


def _compute_majority_gain(values: Array, codes: Array) -> float:
    n_classes = codes.max() + 1
    cells, counts = np.unique(values * n_classes + codes, return_counts=True)
    majorities = np.zeros(values.max() + 1, np.int64)
    np.maximum.at(majorities, cells // n_classes, counts)
    return float(majorities.sum() - np.bincount(codes).max())


def _compute_mean_gain(values: Array, targets: Array) -> float:
    return float((np.bincount(values, targets) ** 2 / np.maximum(np.bincount(values), 1)).sum())
