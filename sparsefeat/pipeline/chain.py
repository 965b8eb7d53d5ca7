"""Applying fitted steps in order, with each block's weight multiplied in at the right point."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.base.external import ExternalTransformer
from sparsefeat.base.row_filter import RowFilter
from sparsefeat.base.step import Step, Transformer
from sparsefeat.data.layout import Layout
from sparsefeat.data.matrix import Matrix
from sparsefeat.data.reindex import ColumnReindex
from sparsefeat.data.validation import check_scaled_matrix, require_n_features
from sparsefeat.kernels.weighting import apply_block_weights


class Chain:
    """The steps between a featurizer and a model."""

    def __init__(self, steps: Sequence[Step]) -> None:
        self.steps = list(steps)
        self._weightings: dict[int, _BlockWeighting] = {}

    def transform(self, matrix: Matrix) -> Matrix:
        """Return what the model receives. Row filters are skipped."""
        users = matrix.users
        for index, step in enumerate(self.steps):
            if isinstance(step, Transformer):
                if not isinstance(step, ExternalTransformer):
                    require_n_features(matrix, step.n_features_in_, step)
                matrix = step.transform_matrix(self.prepare_input(index, matrix))
        return self.prepare_input(len(self.steps), matrix).with_users(users)

    def prepare_input(self, index: int, matrix: Matrix) -> Matrix:
        """Convert the previous step's output for step `index`; past the last, for the model."""
        if index == len(self.steps):
            return self._apply_weights(index, matrix).fill_missing()
        step = self.steps[index]
        step.require_supported(matrix)
        needs_weights = isinstance(step, Transformer) and step.needs_block_weights
        return self._apply_weights(index, matrix) if needs_weights else matrix

    def get_source_columns(self) -> Array | slice | None:
        """Return each output column's input column: a full slice for all, None if they mix."""
        columns: Array | slice = slice(None)
        for step in self.steps:
            kept = step.get_source_columns() if isinstance(step, Transformer) else slice(None)
            if kept is None:
                return None
            columns = kept if isinstance(columns, slice) else columns[kept]
        return columns

    def compute_dropped_rows(self, n_rows: int) -> Array:
        """Return which of the `n_rows` input rows the fitted row filters dropped."""
        kept_rows = np.arange(n_rows)
        for step in self.steps:
            if isinstance(step, RowFilter):
                kept_rows = np.delete(kept_rows, step.dropped_rows_)
        return np.delete(np.arange(n_rows), kept_rows)

    def reindex_columns(self, reindex: ColumnReindex) -> list[ColumnReindex]:
        """Renumber the steps' columns. Return `reindex`, then that of each step's output."""
        reindexes = [reindex]
        for step in self.steps:
            reindexes.append(step.reindex_columns(reindexes[-1]))
        return reindexes

    def _apply_weights(self, index: int, matrix: Matrix) -> Matrix:
        """Multiply in the block weights that no later step would cancel or distort."""
        layout = matrix.layout
        if layout is None or layout.weighted:
            return matrix
        weighting = self._weightings.get(index)
        if weighting is None or weighting.input_layout is not layout:
            deferred = np.zeros(len(layout.blocks), bool)
            for step in self.steps[index:]:
                if isinstance(step, ExternalTransformer):
                    break
                if isinstance(step, Transformer):
                    deferred |= step.get_reweighted_blocks(layout)
            weighting = self._weightings[index] = _BlockWeighting(layout, deferred)
        return weighting.apply(matrix)


class _BlockWeighting:
    """Multiplies in the weights of all blocks but the `deferred` ones."""

    def __init__(self, layout: Layout, deferred: Array) -> None:
        weights = np.array([block.weight for block in layout.blocks], np.float64)
        self.input_layout, self._output_layout = layout, replace(layout, weighted=True)
        if (weights[deferred] != 1).any():
            pairs = zip(layout.blocks, deferred, strict=True)
            blocks = (block if defers else replace(block, weight=1.0) for block, defers in pairs)
            self._output_layout = replace(layout, blocks=tuple(blocks))
        self._weights = np.where(deferred, 1.0, weights)
        self._stops = np.array(layout.bounds[1:], np.int64)
        self._changes_values = bool((self._weights != 1).any())
        # The last input shift and its weighted copy.
        self._shifts: tuple[Array | None, Array | None] = None, None

    def apply(self, matrix: Matrix) -> Matrix:
        data = np.empty_like(matrix.data) if self._changes_values else matrix.data
        result = matrix.with_data(data)
        result.layout = self._output_layout
        if not self._changes_values:
            return result
        if matrix.shift is not None:
            shifts = self._shifts
            if shifts[0] is not matrix.shift:
                weighted = matrix.shift * self.input_layout.repeat_per_column(self._weights)
                shifts = self._shifts = matrix.shift, weighted
            result.shift = shifts[1]
        arrays = matrix.indptr, matrix.indices, matrix.data
        needs_check = apply_block_weights(*arrays, self._stops, self._weights, data)
        return check_scaled_matrix(result) if needs_check else result
