"""Base class of the linear models: weights for the used columns, and scoring with them."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.base.messages import emit_warning
from sparsefeat.data.csr import build_csr
from sparsefeat.data.matrix import ColumnSet, Matrix
from sparsefeat.data.reindex import ColumnReindex
from sparsefeat.data.rows import TrainingRows
from sparsefeat.data.target import Target
from sparsefeat.data.validation import (
    get_column_names,
    require_n_features,
    validate_matrix,
    validate_sample_weight,
)
from sparsefeat.errors import InputError, SpecError, StorageError
from sparsefeat.linear_model.online import OnlineModel, split_rows
from sparsefeat.linear_model.sparse_weights import (
    SparseWeights,
    Weights,
    score_matrix,
    take_weight_rows,
)
from sparsefeat.linear_model.updates import ColumnSquareSums

if TYPE_CHECKING:
    from scipy.sparse import csr_array
    from sklearn.utils import Tags


class LinearModel(OnlineModel):
    """Base of models whose batch fit scores `X[:, columns_] @ weights_ + intercept_`."""

    max_iter: int
    columns_: Array
    weights_: Weights
    intercept_: Array

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from a sparse, dense or centered matrix."""
        self.fit_rows(rows := self._validate_rows(X, y, sample_weight))
        self.store_input_names(rows.feature_names)
        return self

    def fit_rows(self, rows: TrainingRows) -> Self:
        target = Target.from_labels(rows.target, len(rows), self, self.target_kind)
        rows = replace(rows, matrix=prepare_model_matrix(rows.matrix), target=target)
        self._fit_batches([rows], is_streamed=False)
        self._discard_updates()
        self.masses_ = ColumnSquareSums.from_rows(rows)
        self.store_input_names(None)
        return self

    def _partial_fit(self, X: Any, y: Any, classes: Any, sample_weight: Any) -> Self:
        rows, is_first = self._validate_rows(X, y, sample_weight), not self.is_fitted
        self.require_input_names(X)
        self.partial_fit_rows(rows, classes)
        if is_first:
            self.store_input_names(rows.feature_names)
        return self

    def fit_stream(self, parts: Iterable[tuple[Any, ...]]) -> Self:
        """Learn what `fit` would from all the batches in `parts`, with one in memory at a time.

        Each is `(X, y)` or `(X, y, sample_weight)`, in any order of labels. `parts` is read
        several times and must yield the same rows each time.
        """
        if isinstance(parts, Iterator):
            raise InputError(
                "fit_stream reads parts several times, but got an iterator. "
                "Pass a list, or an object whose __iter__ restarts."
            )
        self._fit_batches(_ValidatedBatches(parts, self), is_streamed=True)
        self._discard_updates()
        return self

    def set_weights(
        self, n_features: int, columns: Array, weights: Weights, intercept: Array
    ) -> None:
        """Replace the learned weights, which have one row for each of the sorted `columns`."""
        self.n_features_in_, self.columns_ = n_features, columns
        self.weights_, self.intercept_ = weights, intercept
        self._refresh_caches()

    def remove_weights(self) -> None:
        """Set every weight to 0, including those of `partial_fit`. The intercept stays."""
        masses, intercept = self.masses_, self.intercept_
        self._discard_updates()
        self._set_zero_weights(self.n_features_in_, intercept.size)
        self.intercept_ = intercept
        if masses is not None:
            self.masses_ = masses

    def column_weights(self, columns: Any = None) -> Array:
        """Return the weights of `columns` (default: all) as columns by outputs.

        A row's values times these, plus `intercept_`, are its scores.
        """
        self.require_fitted("weights_")
        requested = np.arange(self.n_features_in_) if columns is None else np.ravel(columns)
        if requested.size and (
            requested.dtype.kind not in "iu"
            or not 0 <= requested.min() <= requested.max() < self.n_features_in_
        ):
            raise InputError(f"columns must be integers from 0 to {self.n_features_in_ - 1}.")
        weights = np.zeros((requested.size, self.intercept_.size), self.weights_.dtype)
        if self.columns_.size:
            positions = np.searchsorted(self.columns_, requested).clip(max=self.columns_.size - 1)
            is_used = self.columns_[positions] == requested
            weights[is_used] = self.weights_[positions[is_used]]
        if self.updates_ is not None:
            return weights + self.updates_.get_column_weights(requested)
        return weights

    def get_weight_matrix(self) -> Array | csr_array:
        """Return the weights of all columns by outputs, as a `csr_array` if they are sparse."""
        self.require_fitted("weights_")
        if not isinstance(self.weights_, SparseWeights):
            is_complete = self.updates_ is None and self.columns_.size == self.n_features_in_
            return self.weights_ if is_complete else self.column_weights()
        matrix, indptr = self.weights_.tocsr(), np.zeros(self.n_features_in_ + 1, np.int64)
        indptr[self.columns_ + 1] = np.diff(matrix.indptr)
        matrix = build_csr(indptr.cumsum(), matrix.indices, matrix.data, matrix.shape[1])
        return matrix if self.updates_ is None else matrix + self.updates_.tocsr()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.input_tags.sparse = True
        return tags

    def _fit_batches(self, batches: Iterable[TrainingRows], is_streamed: bool) -> None:
        raise NotImplementedError

    def _validate_rows(self, X: object, y: object, sample_weight: object = None) -> TrainingRows:
        matrix = prepare_model_matrix(X)
        weights = validate_sample_weight(sample_weight, n_rows := matrix.shape[0])
        target = Target.from_labels(y, n_rows, self, self.target_kind)
        return TrainingRows(matrix, target, weights, feature_names=get_column_names(X))

    def _require_booleans(self, *names: str) -> None:
        for name in names:
            if (value := self.get_params(deep=False)[name]) not in (True, False):
                raise SpecError(f"{type(self).__name__} needs a boolean {name}, got {value!r}.")

    def _warn_not_converged(self, advice: str) -> None:
        message = f"has not converged after max_iter={self.max_iter} passes. {advice}"
        emit_warning(f"{type(self).__name__} {message}")

    @cached_property
    def _column_table(self) -> Array:
        """The `ColumnSet` table of `columns_`, validated because kernels do not check bounds."""
        self.require_fitted("weights_")
        columns, n_features = self.columns_, self.n_features_in_
        is_valid = columns.ndim == self.intercept_.ndim == 1 and columns.dtype.kind == "i"
        is_valid = is_valid and self.weights_.shape == (columns.size, self.intercept_.size)
        if not is_valid or (columns.size and not 0 <= columns.min() <= columns.max() < n_features):
            raise StorageError("The model is damaged: weights_ does not match columns_.")
        return ColumnSet(n_features, columns).table

    @cached_property
    def _shift_cache(self) -> dict[str, tuple[Array, Array]]:
        return {}

    def _reindex_weights(self, reindex: ColumnReindex) -> None:
        columns, positions = reindex.map_columns(self.columns_)
        weights = take_weight_rows(self.weights_, positions)
        self.set_weights(reindex.n_columns, columns, weights, self.intercept_)

    def _set_zero_weights(self, n_features: int, n_outputs: int) -> None:
        weights = np.zeros((0, n_outputs), np.float32)
        self.set_weights(n_features, np.zeros(0, np.int32), weights, np.zeros(n_outputs))

    def _compute_scores(self, X: Any) -> Array:
        return self._score_matrix(self._validate_input(X))

    def _iter_scores(self, X: Any) -> Iterator[Array]:
        """Yield the scores of consecutive rows, in at least one batch of bounded size."""
        for _, batch in split_rows(self._validate_input(X), self.intercept_.size):
            yield self._score_matrix(batch)

    def _validate_input(self, X: Any) -> Matrix:
        self.require_fitted("weights_")
        matrix = prepare_model_matrix(X)
        require_n_features(matrix, self.n_features_in_, self)
        self.require_input_names(X)
        return matrix

    def _score_matrix(self, matrix: Matrix) -> Array:
        """Return the rows-by-outputs scores of a validated matrix. All predictions call this."""
        scores = self._compute_fitted_scores(matrix)
        if self.updates_ is not None:
            self.updates_.add_scores(matrix, scores)
        return scores

    def _compute_fitted_scores(self, matrix: Matrix) -> Array:
        scores = score_matrix(matrix, self._column_table, self.weights_, self.intercept_)
        if matrix.shift is not None and matrix.shift_rows is not None:
            scores -= matrix.shift_rows[:, None] * self._score_shift(matrix.shift)
        return scores

    def _score_shift(self, shift: Array) -> Array:
        # A fitted Center passes the same array each time, so the product is cached.
        cached = self._shift_cache.get("entry")
        if cached is None or cached[0] is not shift:
            weights = self.weights_
            if isinstance(weights, SparseWeights):
                product = shift[self.columns_] @ weights.tocsr()
            else:
                product = np.einsum("c,ck->k", shift[self.columns_], weights)
            cached = self._shift_cache["entry"] = shift, product
        scores: Array = cached[1]
        return scores


def prepare_model_matrix(X: Any) -> Matrix:
    """Validate a user's matrix, or impute and weight a `Matrix` as a pipeline would."""
    if not isinstance(X, Matrix):
        return validate_matrix(X, allow_missing=False)
    matrix, layout = X.fill_missing(), X.layout
    if layout is None or layout.weighted or all(block.weight == 1 for block in layout.blocks):
        return matrix
    weights = layout.repeat_per_column([block.weight for block in layout.blocks])
    matrix = matrix.with_data(matrix.data * weights.astype(matrix.data.dtype)[matrix.indices])
    shift = None if matrix.shift is None else matrix.shift * weights
    return replace(matrix, layout=replace(layout, weighted=True), shift=shift)


class _ValidatedBatches:
    """Validates each batch as it is read, against the first batch and the previous pass."""

    def __init__(self, batches: Iterable[tuple[Any, ...]], model: LinearModel) -> None:
        self._batches, self._model = batches, model
        self._first: Matrix | None = None
        self._sizes: list[tuple[int, int]] | None = None

    def __iter__(self) -> Iterator[TrainingRows]:
        sizes: list[tuple[int, int]] = []
        for index, batch in enumerate(self._batches):
            if not isinstance(batch, tuple | list) or len(batch) not in (2, 3):
                raise InputError(f"parts[{index}] is neither (X, y) nor (X, y, sample_weight).")
            rows = self._model._validate_rows(*batch)
            if not index:
                self._model.store_input_names(rows.feature_names)
            self._model.require_input_names(batch[0])
            self._require_same_columns(rows.matrix, index)
            sizes.append((len(rows), rows.matrix.data.size))
            if self._sizes is not None and self._sizes[index : index + 1] != sizes[-1:]:
                break
            if len(rows):
                yield rows
        if self._sizes not in (None, sizes):
            raise InputError("parts changed between passes. Yield the same rows in the same order.")
        self._sizes = sizes

    def _require_same_columns(self, matrix: Matrix, index: int) -> None:
        first = self._first = self._first or matrix.take_rows(np.arange(0))
        is_same = (matrix.n_columns, matrix.layout) == (first.n_columns, first.layout)
        if not is_same or not np.array_equal(np.asarray(matrix.shift), np.asarray(first.shift)):
            raise InputError(
                f"parts[{index}] differs from parts[0] in its columns ({matrix.n_columns:,} and "
                f"{first.n_columns:,}), blocks or centering. Use the same fitted steps for all."
            )
