"""The base of the steps that multiply or divide each column by a factor."""

from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.base.step import IncrementalTransformer, require_columns
from sparsefeat.data.layout import Kind, Layout
from sparsefeat.data.matrix import ColumnSet, Matrix
from sparsefeat.data.reindex import ColumnReindex
from sparsefeat.data.validation import check_scaled_matrix
from sparsefeat.kernels import weighting as kernels
from sparsefeat.steps.scope import get_block_mask, get_scope_mask, invert_scope, resolve_scope
from sparsefeat.steps.scores import reject_negative
from sparsefeat.steps.statistics import ColumnStatistics, expand_columns


class ResumableStep(IncrementalTransformer):
    """Keeps `statistics_` for the columns that it acts on, which `Pipeline.partial_fit` adds to."""

    statistics_: ColumnStatistics | None = None

    def get_statistics(self) -> ColumnStatistics | None:
        return self.statistics_

    def _reindex_columns(self, reindex: ColumnReindex) -> ColumnReindex:
        if self.statistics_ is not None:
            self.statistics_ = self.statistics_.reindex_columns(reindex)
        return reindex


class FactorStep(ResumableStep):
    """Holds `factors_` for the `columns_` in use, and `unseen_factor_` for the rest of `scope_`."""

    default_kind: ClassVar[Kind]
    on: Any

    def get_reweighted_blocks(self, layout: Layout) -> Array:
        return get_block_mask(self.on, layout, self.default_kind)

    def transform_matrix(self, matrix: Matrix) -> Matrix:
        stops, table, factors, mode = self._kernel_arguments
        data = np.empty_like(matrix.data)
        arrays = matrix.indptr, matrix.indices, matrix.data
        if not kernels.apply_column_factors(*arrays, stops, table, factors, mode, data):
            return matrix.with_data(data)
        if mode != kernels.DIVIDE:
            reject_negative(matrix, self.scope_, type(self).__name__)
        return check_scaled_matrix(matrix.with_data(data))

    def _get_kernel_mode(self) -> int:
        return kernels.COUNTS

    def _resolve_scope(self, layout: Layout | None, n_columns: int) -> Array:
        return resolve_scope(self.on, layout, n_columns, self.default_kind)

    def _store_factors(
        self, columns: Array, factors: Array, unseen: float, layout: Layout | None
    ) -> None:
        self.scope_ = self._resolve_scope(layout, self.n_features_in_)
        factors[~get_scope_mask(self.scope_, columns)] = 1
        self.columns_, self.factors_, self.unseen_factor_ = columns, factors, unseen

    def _reindex_columns(self, reindex: ColumnReindex) -> ColumnReindex:
        self.columns_, positions = reindex.map_columns(self.columns_)
        self.factors_ = self.factors_[positions]
        self.scope_ = self._resolve_scope(reindex.layout, reindex.n_columns)
        return super()._reindex_columns(reindex)

    def _expand_factors(self) -> Array:
        factors = expand_columns(
            self.columns_, self.factors_, self.n_features_in_, self.unseen_factor_
        )
        factors[invert_scope(self.scope_, self.n_features_in_)] = 1
        return factors

    @cached_property
    def _kernel_arguments(self) -> tuple[Array, Array, Array, int]:
        require_columns(self.columns_, self, self.factors_)
        table = np.zeros((0, 2), np.uint64)
        if self.columns_.size < self.n_features_in_:
            table = ColumnSet(self.n_features_in_, self.columns_).table
        factors = np.append(self.factors_, np.float64(self.unseen_factor_))
        return np.append(self.scope_, self.n_features_in_), table, factors, self._get_kernel_mode()
