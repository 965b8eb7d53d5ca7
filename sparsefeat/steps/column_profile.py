"""Detecting continuous features among indicators, counts and words, and standardizing them."""

from dataclasses import dataclass

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.data.layout import Layout
from sparsefeat.data.matrix import ColumnSet, Matrix
from sparsefeat.kernels.value_ranges import FRACTIONAL, VARIED, update_value_ranges
from sparsefeat.steps.scope import get_entry_mask, resolve_scope
from sparsefeat.steps.statistics import ColumnStatistics


@dataclass(frozen=True, eq=False)
class ColumnProfile:
    """Column statistics, with the range and the bit flags of each column's stored values."""

    statistics: ColumnStatistics
    minimums: Array
    maximums: Array
    flags: Array

    @classmethod
    def from_matrix(cls, matrix: Matrix) -> ColumnProfile:
        profile, used = cls._allocate(ColumnStatistics.from_matrix(matrix))
        profile._update_ranges(used, matrix.indices, matrix.data)
        return profile

    def __add__(self, other: ColumnProfile) -> ColumnProfile:
        profile, used = self._allocate(self.statistics + other.statistics)
        for operand in (self, other):
            columns = operand.statistics.columns
            profile.flags[used.find_indices(columns)] |= operand.flags
            for extremes in (operand.minimums, operand.maximums):
                values = np.where(np.isfinite(extremes), extremes, np.nan)
                profile._update_ranges(used, columns, values)
        return profile

    @property
    def is_dense(self) -> Array:
        """Whether a column is zero in fewer than half of the rows."""
        return np.asarray(self.statistics.counts > self.statistics.n_known / 2)

    @property
    def is_multivalued(self) -> Array:
        """Whether a column takes three values or more, zero included."""
        # Copies of one number may differ by rounding, which is not variation.
        varies = self.maximums - self.minimums > 1e-12 * abs(self.maximums)
        return np.asarray(varies & ((self.flags & VARIED > 0) | self._has_zeros))

    @property
    def is_mostly_sparse(self) -> bool:
        """Whether most columns in use are absent from three rows in four."""
        counts = self.statistics.counts
        return bool(2 * np.count_nonzero(counts <= self.statistics.n_rows / 4) > counts.size)

    def is_text(self, layout: Layout | None) -> bool:
        """Whether the columns in use include words: by the layout, or else by their sparsity."""
        if layout is None:
            return self.is_mostly_sparse
        return bool(self._get_kind_mask(layout, "text").any())

    def find_continuous(self, layout: Layout | None) -> Array:
        """Return a mask of the continuous columns; without a layout, only the unambiguous ones."""
        if layout is not None:
            return np.asarray(self.is_multivalued & self._get_kind_mask(layout, "numeric"))
        fractional = self.flags & FRACTIONAL > 0
        may_be_counts = ~fractional & (self._has_zeros | (self.minimums == 1))
        # Among weighted words, even one that occurs in every text looks continuous.
        weighted_words = 2 * np.count_nonzero(fractional & ~self.is_dense) > fractional.size
        not_words = (self.minimums < 0) | ~(may_be_counts | weighted_words)
        return np.asarray(self.is_multivalued & self.is_dense & not_words)

    def standardize(self, matrix: Matrix) -> Matrix:
        """Return rows with their continuous features standardized and their words unchanged.

        A column that is mostly zero is not centered, and is divided by its nonzero values' RMS.
        """
        statistics, is_scaled = self.statistics, self.find_continuous(matrix.layout)
        if matrix.layout is None and not self.is_mostly_sparse:
            is_scaled = self.is_multivalued
        if not is_scaled.any():
            return matrix
        stored_means, stored_squares = statistics.moments.T
        stored_rms = np.sqrt(stored_means**2 + stored_squares / np.maximum(statistics.counts, 1))
        deviations = np.sqrt(statistics.compute_variances())
        scales = np.where(self.is_dense, deviations, stored_rms)[is_scaled]
        is_centered = is_scaled & self.is_dense
        matrix = matrix.with_data(matrix.data.astype(np.float64))
        means = statistics.compute_means()[is_centered]
        matrix = matrix.subtract(np.ones(matrix.shape[0]), statistics.columns[is_centered], means)
        columns = statistics.columns[is_scaled]
        positions = np.searchsorted(columns, matrix.indices).clip(max=columns.size - 1)
        is_divided = (columns[positions] == matrix.indices) & (scales[positions] > 0)
        return matrix.with_data(matrix.data / np.where(is_divided, scales[positions], 1))

    @property
    def _has_zeros(self) -> Array:
        return np.asarray(self.statistics.counts < self.statistics.n_known)

    def _get_kind_mask(self, layout: Layout, kind: str) -> Array:
        block_mask = [block.kind == kind for block in layout.blocks]
        return layout.select(self.statistics.columns).repeat_per_column(block_mask).astype(bool)

    @classmethod
    def _allocate(cls, statistics: ColumnStatistics) -> tuple[ColumnProfile, ColumnSet]:
        size = statistics.columns.size
        extremes = np.full(size, np.inf), np.full(size, -np.inf)
        used = ColumnSet(statistics.n_columns, statistics.columns)
        return cls(statistics, *extremes, np.zeros(size, np.uint8)), used

    def _update_ranges(self, used: ColumnSet, columns: Array, values: Array) -> None:
        update_value_ranges(columns, values, used.table, self.minimums, self.maximums, self.flags)


def restrict_to_scope(matrix: Matrix, on: object = None) -> Matrix:
    """Return a matrix of the same shape with only the values in the columns that `on` names.

    None means the text blocks if there are any, and otherwise everything but the biases.
    """
    layout = matrix.layout
    if on is None and layout and any(block.kind == "text" for block in layout.blocks):
        on = "text"
    scope = resolve_scope(on, layout, matrix.n_columns)
    if scope.tolist() == [0, matrix.n_columns]:
        return matrix
    return matrix.take_entries(get_entry_mask(scope, matrix.indices))
