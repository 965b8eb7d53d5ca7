"""Centering and scaling each feature, and normalizing each row's length."""

from functools import cached_property
from typing import Any

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.base.arguments import require_choice
from sparsefeat.base.step import IncrementalTransformer, convert_output, require_columns
from sparsefeat.data.layout import Layout
from sparsefeat.data.matrix import Matrix
from sparsefeat.data.reindex import ColumnReindex
from sparsefeat.data.rows import TrainingRows
from sparsefeat.data.validation import check_scaled_matrix, validate_matrix
from sparsefeat.errors import SpecError
from sparsefeat.kernels import weighting as kernels
from sparsefeat.steps.scaling.centered_statistics import ShiftNorms, compute_centered_statistics
from sparsefeat.steps.scaling.column_factors import FactorStep, ResumableStep
from sparsefeat.steps.scope import get_scope_mask, resolve_scope
from sparsefeat.steps.statistics import ColumnStatistics, expand_columns

_NORMS = {"l2": kernels.L2, "l1": kernels.L1, "max": kernels.MAX}
_NO_NORMS = np.zeros(0)
# A standard deviation below this fraction of the mean is float64's rounding, not variation.
_RELATIVE_TOLERANCE = 1e-14


class Center(ResumableStep):
    """Subtract each column's mean, without making a sparse matrix dense.

    The result is a `CenteredMatrix`: a SciPy `LinearOperator` with `toarray()`. `Scale`,
    `Normalize` and `JointClassifier` take it exactly; other estimators get a dense array if
    that is small. A missing value is excluded from the mean, and centered to zero.

    Parameters
    ----------
    on : template, kind, column numbers or a list of these, optional
        The columns to center. In a mixed template the default is the numbers.

    Examples
    --------
    >>> import sparsefeat as sf
    >>> sf.Center().fit_transform([[1, 0], [3, 0], [5, 6]]).toarray()
    array([[-2., -2.],
           [ 0., -2.],
           [ 2.,  4.]])
    """

    def __init__(self, *, on: Any = None) -> None:
        self.on = on

    @property
    def mean_(self) -> Array:
        """What is subtracted from every input column."""
        return expand_columns(self.columns_, self.column_means_, self.n_features_in_)

    def compute_statistics(self, rows: TrainingRows) -> ColumnStatistics:
        return ColumnStatistics.from_matrix(rows.matrix)

    def transform_matrix(self, matrix: Matrix) -> Matrix:
        full_columns, full_means, shift = self._kernel_arguments
        ones = np.ones(matrix.shape[0])
        if full_columns.size:
            matrix.require_dense_limit(full_columns.size)
            matrix = matrix.subtract(ones, full_columns, full_means)
        centered = matrix.with_data(matrix.data)
        centered.shift, centered.shift_rows = shift, ones
        return centered

    def _finalize(self, statistics: ColumnStatistics, layout: Layout | None) -> None:
        scope = resolve_scope(self.on, layout, statistics.n_columns, "numeric")
        in_scope = get_scope_mask(scope, statistics.columns)
        self.statistics_ = statistics.take(in_scope)
        is_centered = in_scope & (statistics.counts > 0)
        self.columns_ = statistics.columns[is_centered]
        self.column_means_ = statistics.compute_means()[is_centered]
        # A column without zeros is centered in place, which costs no memory. Only there can the
        # mean far exceed the deviations, which a deferred subtraction would lose to rounding.
        self.full_ = (statistics.counts == statistics.n_known)[is_centered]

    def _reindex_columns(self, reindex: ColumnReindex) -> ColumnReindex:
        self.columns_, positions = reindex.map_columns(self.columns_)
        self.column_means_, self.full_ = self.column_means_[positions], self.full_[positions]
        return super()._reindex_columns(reindex)

    @cached_property
    def _kernel_arguments(self) -> tuple[Array, Array, Array]:
        columns, means, full = self.columns_, self.column_means_, self.full_
        require_columns(columns, self, means)
        shift = expand_columns(columns[~full], means[~full], self.n_features_in_)
        return columns[full], means[full], shift


class Scale(FactorStep):
    """Divide each column by its standard deviation or by its largest magnitude.

    Zeros stay zeros, and a constant column has no deviation to divide by and is unchanged.

    Parameters
    ----------
    method : {"variance", "absolute"}
        Unit variance (dividing by n - 1), or training values between -1 and 1.
    on : template, kind, column numbers or a list of these, optional
        The columns to scale. In a mixed template the default is the numbers.

    Examples
    --------
    >>> import sparsefeat as sf
    >>> sf.Scale("absolute").fit_transform([[-5], [3]]).toarray().tolist()
    [[-1.0], [0.6]]
    """

    default_kind = "numeric"
    accepts_centered = True

    def __init__(self, method: str = "variance", *, on: Any = None) -> None:
        self.method, self.on = method, on

    @property
    def scale_(self) -> Array:
        """What every input column is divided by."""
        return self._expand_factors()

    def compute_statistics(self, rows: TrainingRows) -> ColumnStatistics:
        matrix = rows.matrix
        require_choice(self, "method", ("variance", "absolute"))
        is_absolute = self.method == "absolute"
        if matrix.shift is None or matrix.shift_rows is None:
            return ColumnStatistics.from_matrix(
                matrix, moments=not is_absolute, max_abs=is_absolute
            )
        return compute_centered_statistics(matrix, is_absolute)

    def transform_matrix(self, matrix: Matrix) -> Matrix:
        scaled = super().transform_matrix(matrix)
        if (shift := matrix.shift) is not None:
            scaled.shift = self._memoize("shift", shift, lambda: shift / self.scale_)
        return scaled

    def _finalize(self, statistics: ColumnStatistics, layout: Layout | None) -> None:
        if self.method == "absolute":
            scales = np.where(statistics.max_abs > 0, statistics.max_abs, 1.0)
        else:
            scales = np.sqrt(statistics.compute_variances())
            scales[scales <= _RELATIVE_TOLERANCE * np.abs(statistics.moments[:, 0])] = 1
        self._store_factors(statistics.columns, scales, 1.0, layout)
        self.statistics_ = statistics.take(get_scope_mask(self.scope_, statistics.columns))

    def _get_kernel_mode(self) -> int:
        return kernels.DIVIDE


class Normalize(IncrementalTransformer):
    """Give every row length 1, so that a long text weighs no more than a short one.

    An empty row stays empty. Nothing is learned, so `transform` works without `fit`.

    Parameters
    ----------
    norm : {"l2", "l1", "max"}
        The root of the sum of squares, the sum of magnitudes, or the largest magnitude.
    on : template, kind, column numbers or a list of these, optional
        The columns to normalize. In a mixed template the default is the text.

    Examples
    --------
    >>> import sparsefeat as sf
    >>> sf.Normalize().transform([[3, 4], [30, 40]]).toarray().tolist()
    [[0.6, 0.8], [0.6, 0.8]]
    """

    accepts_centered = True
    needs_block_weights = True
    reads_rows = False

    def __init__(self, norm: str = "l2", *, on: Any = None) -> None:
        self.norm, self.on = norm, on

    def transform(self, X: Any) -> Any:
        if self.is_fitted:
            return super().transform(X)
        matrix, fitted = validate_matrix(X), Normalize(self.norm, on=self.on)
        fitted._fit_rows(TrainingRows(matrix))
        return convert_output(fitted.transform_matrix(matrix), matrix)

    def compute_statistics(self, rows: TrainingRows) -> ColumnStatistics:
        require_choice(self, "norm", _NORMS)
        return ColumnStatistics.from_matrix(rows.matrix, slice(0))

    def transform_matrix(self, matrix: Matrix) -> Matrix:
        norm, row_norms, shift_rows = _NORMS[self.norm], _NO_NORMS, matrix.shift_rows
        if (shift := matrix.shift) is not None and shift_rows is not None:
            shift_norms = self._memoize("shift", shift, lambda: self._build_shift_norms(shift))
            if shift_norms.any_in_scope:
                norm, row_norms = kernels.PRECOMPUTED, shift_norms.compute_norms(matrix, shift_rows)
                shift_rows = shift_rows / row_norms
        result = matrix.with_data(np.empty_like(matrix.data))
        result.shift_rows = shift_rows
        arrays = matrix.indptr, matrix.indices, matrix.data
        is_irregular = kernels.normalize_rows(*arrays, self._stops, norm, row_norms, result.data)
        return check_scaled_matrix(result) if is_irregular else result

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags

    def _finalize(self, statistics: ColumnStatistics, layout: Layout | None) -> None:
        self.scope_ = resolve_scope(self.on, layout, statistics.n_columns, "text")

    def _reindex_columns(self, reindex: ColumnReindex) -> ColumnReindex:
        self.scope_ = resolve_scope(self.on, reindex.layout, reindex.n_columns, "text")
        return reindex

    def _build_shift_norms(self, shift: Array) -> ShiftNorms:
        shift_norms = ShiftNorms(shift, self.scope_, self.norm)
        if shift_norms.any_in_scope and not shift_norms.all_in_scope:
            raise SpecError(
                "Normalize must cover all of the centered columns or none, or the result would be "
                "dense. Give it the same on= as Center, or move it before Center."
            )
        return shift_norms

    @cached_property
    def _stops(self) -> Array:
        return np.append(self.scope_, self.n_features_in_)
