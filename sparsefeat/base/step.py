"""The interfaces of the steps between a featurizer and a model.

Every step is fitted in three phases, by the fit driver or by its own `fit`: `compute_statistics`
on each batch, `+` on the results, and `finalize` on their sum.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self, cast

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.base.estimator import Estimator
from sparsefeat.data.layout import Layout
from sparsefeat.data.matrix import ColumnSet, Matrix
from sparsefeat.data.reindex import ColumnReindex
from sparsefeat.data.rows import TrainingRows
from sparsefeat.data.target import Target
from sparsefeat.data.validation import (
    get_column_names,
    require_n_features,
    require_rows_and_columns,
    validate_matrix,
    validate_sample_weight,
)
from sparsefeat.errors import InputError, SpecError

if TYPE_CHECKING:
    from sklearn.utils import Tags


class Statistics(Protocol):
    """A picklable summary of a batch, which `+` merges with that of another."""

    @property
    def n_columns(self) -> int: ...

    def __add__(self, other: Any) -> Any: ...


class Step(Estimator):
    """Base of transformers and row filters.

    Only `fit`, `transform` and their variants validate input. The other methods trust theirs.
    """

    accepts_centered: ClassVar[bool] = False
    # False where the statistics of any one batch suffice, which saves a pass over the data.
    reads_rows: ClassVar[bool] = True
    # True where labels are optional, but used if there are any.
    uses_available_labels: ClassVar[bool] = False

    @property
    def needs_labels(self) -> bool:
        return False

    def streaming_obstacle(self) -> str | None:
        """Return why this step, with its arguments, cannot be fitted shard by shard; or None."""
        return f"{type(self).__name__} needs all training rows at once"

    def compute_statistics(self, rows: TrainingRows) -> Statistics:
        """Summarize a batch. The default is the rows themselves, which do not stream."""
        return rows

    def finalize(self, statistics: Statistics, layout: Layout | None) -> None:
        """Replace the last fit with one from the merged statistics of all batches."""
        self.reset()
        self.n_features_in_ = statistics.n_columns
        try:
            self._finalize(statistics, layout)
            self._fill_caches()
        except BaseException:
            self.reset()
            raise

    def get_statistics(self) -> Statistics | None:
        """Return what a pipeline's `partial_fit` adds to, or None if this step's fit is frozen."""
        return None

    def reindex_columns(self, reindex: ColumnReindex) -> ColumnReindex:
        """Follow a renumbering of the input columns, and return that of the output columns."""
        self.n_features_in_ = reindex.n_columns
        output = self._reindex_columns(reindex)
        self._refresh_caches()
        return output

    def _reindex_columns(self, reindex: ColumnReindex) -> ColumnReindex:
        return reindex

    def require_supported(self, matrix: Matrix) -> None:
        """Reject a centered matrix unless this step handles it exactly."""
        if matrix.shift is not None and not self.accepts_centered:
            raise SpecError(
                f"{type(self).__name__} cannot follow Center, whose result is no longer sparse. "
                "Only Scale and Normalize can. Move it before Center."
            )

    def reject_label_sets(self, target: Target, fix: str = "Remove this step.") -> None:
        if target.kind == "multi-label":
            raise InputError(f"{self!r} needs one label for each row, but got label sets. {fix}")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        tags.target_tags.required = self.needs_labels
        if tags.transformer_tags:
            tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _finalize(self, statistics: Any, layout: Layout | None) -> None:
        """Set the learned attributes."""

    def _validate_rows(self, X: object, y: object, sample_weight: object = None) -> TrainingRows:
        matrix = validate_matrix(X)
        require_rows_and_columns(matrix, self)
        self.require_supported(matrix)
        n_rows = matrix.shape[0]
        reads_labels = self.needs_labels or (y is not None and self.uses_available_labels)
        target = Target.from_labels(y, n_rows, self) if reads_labels else None
        weights = validate_sample_weight(sample_weight, n_rows)
        return TrainingRows(matrix, target, weights, feature_names=get_column_names(X))

    def _fit_rows(self, rows: TrainingRows) -> Statistics:
        statistics = self.compute_statistics(rows)
        self.finalize(statistics, rows.matrix.layout)
        self.store_input_names(rows.feature_names)
        return statistics


class Transformer(Step):
    """A step that changes the columns or values of any rows.

    A subclass implements `_finalize` and `transform_matrix`.
    """

    # True where the result depends on the relative weight of the blocks.
    needs_block_weights: ClassVar[bool] = False

    def transform_matrix(self, matrix: Matrix) -> Matrix:
        raise NotImplementedError

    def transform_training_matrix(self, matrix: Matrix) -> Matrix:
        """Transform the matrix that this step was fitted on."""
        return self.transform_matrix(matrix)

    def get_reweighted_blocks(self, layout: Layout) -> Array:
        """Return a mask of the blocks whose weights must be applied after this step."""
        return np.zeros(len(layout.blocks), bool)

    def get_source_columns(self) -> Array | slice | None:
        """Return each output column's input column: a full slice for all, None if they mix."""
        return slice(None)

    def find_emptied_rows(self, matrix: Matrix) -> Array:
        """Return the indices of the rows that lose their last feature here, if that is tracked."""
        return np.zeros(0, np.int64)

    def record_emptied_rows(self, row_indices: Array, n_rows: int) -> None:
        """Receive the result of `find_emptied_rows` for all `n_rows` training rows."""

    def fit(self, X: object, y: object = None) -> Self:
        """Learn from a sparse or dense matrix, and from labels if this step uses them."""
        self._fit_rows(self._validate_rows(X, y))
        return self

    def fit_transform(self, X: object, y: object = None) -> Any:
        """Learn from `X` and return it transformed."""
        rows = self._validate_rows(X, y)
        self._fit_rows(rows)
        return self._format_output(
            convert_output(self.transform_matrix(rows.matrix), rows.matrix), X
        )

    def transform(self, X: object) -> Any:
        """Return `X` transformed, as a canonical `csr_array`; after centering, as an operator."""
        self.require_fitted()
        matrix = validate_matrix(X)
        self._require_fitted_columns(X, matrix)
        self.require_supported(matrix)
        return self._format_output(convert_output(self.transform_matrix(matrix), matrix), X)

    def get_feature_names_out(self, input_features: object = None) -> Array:
        """Return the output columns' names: those given, a DataFrame's, or `x0`, `x1` and so on."""
        self.require_fitted()
        columns = self.get_source_columns()
        columns = None if isinstance(columns, slice) else columns
        return self.resolve_input_names(input_features, self.n_features_in_, columns)

    def _fit_rows(self, rows: TrainingRows) -> Statistics:
        statistics = super()._fit_rows(rows)
        self.record_emptied_rows(self.find_emptied_rows(rows.matrix), len(rows))
        return statistics

    def _require_fitted_columns(self, X: object, matrix: Matrix) -> None:
        require_n_features(matrix, self.n_features_in_, self)
        self.require_input_names(X)

    @cached_property
    def _memo(self) -> dict[str, tuple[object, object]]:
        return {}

    def _memoize[Value](self, name: str, source: object, derive: Callable[[], Value]) -> Value:
        """Cache a value derived from a layout or a shift, the same object in call after call."""
        entry = self._memo.get(name)
        if entry is None or entry[0] is not source:
            entry = self._memo[name] = source, derive()
        return cast(Value, entry[1])


class IncrementalTransformer(Transformer):
    """A transformer whose statistics stay small. Every row counts once, whatever its weight."""

    # What `partial_fit` continues from.
    _statistics: Statistics | None = None

    def streaming_obstacle(self) -> str | None:
        return None

    def partial_fit(self, X: object, y: object = None) -> Self:
        """Learn from one more batch. The result is that of one `fit` on all batches."""
        rows = replace(self._validate_rows(X, y), is_complete=False)
        statistics, names = self._detach(self.compute_statistics(rows)), rows.feature_names
        if self.is_fitted:
            if self._statistics is None:
                raise SpecError(
                    f"This {type(self).__name__} has not kept the statistics of its fit. "
                    "Start with a new one, and pass every batch to partial_fit."
                )
            self._require_fitted_columns(X, rows.matrix)
            statistics = self._statistics + statistics
            names = names if self.get_input_names() is None else self.get_input_names()
        self.finalize(statistics, rows.matrix.layout)
        self.store_input_names(names)
        self._statistics = statistics
        return self

    def reindex_columns(self, reindex: ColumnReindex) -> ColumnReindex:
        vars(self).pop("_statistics", None)
        return super().reindex_columns(reindex)

    def reset(self) -> None:
        super().reset()
        vars(self).pop("_statistics", None)

    def __getstate__(self) -> dict[str, object]:
        state = super().__getstate__()
        # A pickled model must not contain the training rows.
        if isinstance(self._statistics, TrainingRows):
            del state["_statistics"]
        return state

    def _fit_rows(self, rows: TrainingRows) -> Statistics:
        self._statistics = self._detach(super()._fit_rows(rows))
        return self._statistics

    @staticmethod
    def _detach(statistics: Statistics) -> Statistics:
        """Copy rows that are their own statistics, since the caller may reuse its arrays."""
        if isinstance(statistics, TrainingRows):
            return statistics.take(np.arange(len(statistics)))
        return statistics


class Selector(Transformer):
    """A transformer that drops columns. `_finalize` sets `kept_`, in increasing order.

    It must keep the columns of bias blocks: see `sparsefeat.steps.scope`.
    """

    kept_: Array

    def transform_matrix(self, matrix: Matrix) -> Matrix:
        if self.kept_.size == matrix.n_columns:
            return matrix
        layout = matrix.layout
        if (input_layout := layout) is not None:
            layout = self._memoize("layout", layout, lambda: input_layout.select(self.kept_))
        return matrix.take_column_set(self._kept_set, layout)

    def get_source_columns(self) -> Array:
        return self.kept_

    def get_support(self, indices: bool = False) -> Array:
        """Return a mask of the input columns that are kept, or their indices."""
        self.require_fitted("kept_")
        if indices:
            return self.kept_.copy()
        mask = np.zeros(self.n_features_in_, bool)
        mask[self.kept_] = True
        return mask

    def _reindex_columns(self, reindex: ColumnReindex) -> ColumnReindex:
        self.kept_, output = reindex.select(self.kept_)
        return output

    @cached_property
    def _kept_set(self) -> ColumnSet:
        require_columns(self.kept_, self)
        return ColumnSet(self.n_features_in_, self.kept_)


def convert_output(result: Matrix, source: Matrix | None = None) -> Any:
    """Return a `csr_array` or a centered operator that shares no array with the input `source`."""
    if source is not None:
        indptr, indices, data = (
            array.copy() if array is original else array
            for array, original in (
                (result.indptr, source.indptr),
                (result.indices, source.indices),
                (result.data, source.data),
            )
        )
        result = replace(result, indptr=indptr, indices=indices, data=data)
    if result.shift is None:
        return result.tocsr()
    from sparsefeat.data.centered import CenteredMatrix

    return CenteredMatrix(result)


def require_columns(columns: Array, step: Step, values: Array | None = None) -> None:
    """Validate learned column indices, which may come from a file, before a kernel uses them."""
    valid = columns.ndim == 1 and columns.dtype.kind in "iu"
    valid = valid and (values is None or values.shape == columns.shape)
    if valid and columns.size:
        valid = columns[0] >= 0 and columns[-1] < step.n_features_in_
        valid = valid and bool((columns[1:] > columns[:-1]).all())
    if not valid:
        raise InputError(
            f"The columns learned by {type(step).__name__} are damaged: they must increase, and "
            f"lie below {step.n_features_in_}. Fit it again."
        )
