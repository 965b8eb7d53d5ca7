"""Weighting words by how rare they are, or by how well they separate the classes."""

import math
from typing import Any

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.base.arguments import require_choice, require_number
from sparsefeat.data.csr import choose_index_dtype
from sparsefeat.data.layout import Layout
from sparsefeat.data.matrix import Matrix
from sparsefeat.data.reindex import ColumnReindex
from sparsefeat.data.rows import TrainingRows
from sparsefeat.kernels import weighting as kernels
from sparsefeat.steps.scaling.column_factors import FactorStep
from sparsefeat.steps.scope import get_scope_mask
from sparsefeat.steps.scores import ClassComparison, reject_negative
from sparsefeat.steps.statistics import ClassStatistics, ColumnStatistics


class _CountWeight(FactorStep):
    default_kind = "text"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        return tags

    def _require_counts(self, matrix: Matrix) -> None:
        scope = self._resolve_scope(matrix.layout, matrix.n_columns)
        reject_negative(matrix, scope, type(self).__name__)


class _IdfWeight(_CountWeight):
    # With it the document frequencies follow from the factors, so a file need not store them.
    n_rows_: int | None = None

    @property
    def idf_(self) -> Array:
        """Every input column's inverse document frequency."""
        return self._expand_factors()

    def get_statistics(self) -> ColumnStatistics | None:
        if self.n_rows_ is None:
            return self.statistics_
        counts = np.rint(self._invert_factors()).clip(0, self.n_rows_)
        counts, empty = counts.astype(choose_index_dtype(self.n_rows_, 0)), np.zeros(0)
        arrays = self.columns_, counts, counts[:0], self._restore_moments(counts), empty, empty
        return ColumnStatistics(self.n_rows_, self.n_features_in_, *arrays)

    def _keep_statistics(self, statistics: ColumnStatistics) -> None:
        missing = statistics.n_missing
        if missing.size and missing[get_scope_mask(self.scope_, self.columns_)].any():
            self.statistics_ = statistics
        else:
            self.n_rows_ = statistics.n_rows

    def _invert_factors(self) -> Array:
        """Return the document frequency that gives each of `factors_`."""
        raise NotImplementedError

    def _restore_moments(self, counts: Array) -> Array:
        return np.zeros((0, 2))


class TfIdf(_IdfWeight):
    """Multiply each count by `1 + ln((1 + rows) / (1 + rows with the feature))`.

    That is scikit-learn's smoothed idf. Lengths are left to `Normalize`, which should follow.

    Parameters
    ----------
    log_tf : bool
        Replace a count `n` above 1 by `1 + ln(n)` first, so that repeats matter less.
    on : template, kind, column numbers or a list of these, optional
        The columns to weight. In a mixed template the default is the text.

    Examples
    --------
    >>> import sparsefeat as sf
    >>> sf.TfIdf().fit_transform([[2, 1], [1, 0]]).toarray().round(2)
    array([[2.  , 1.41],
           [1.  , 0.  ]])
    """

    def __init__(self, log_tf: bool = False, *, on: Any = None) -> None:
        self.log_tf, self.on = log_tf, on

    def compute_statistics(self, rows: TrainingRows) -> ColumnStatistics:
        self._require_counts(rows.matrix)
        return ColumnStatistics.from_matrix(rows.matrix, moments=False)

    def _finalize(self, statistics: ColumnStatistics, layout: Layout | None) -> None:
        idf = np.log(statistics.counts + 1.0)
        np.subtract(1 + np.log(statistics.get_row_counts() + 1.0), idf, out=idf)
        unseen_idf = 1 + float(np.log(statistics.n_rows + 1.0))
        self._store_factors(statistics.columns, idf, unseen_idf, layout)
        self._keep_statistics(statistics)

    def _invert_factors(self) -> Array:
        return np.asarray(np.exp(self.unseen_factor_ - self.factors_) - 1)

    def _get_kernel_mode(self) -> int:
        return kernels.LOG_COUNTS if self.log_tf else kernels.COUNTS


class BM25(_IdfWeight):
    """Replace each count `n` by `idf * n * (k1 + 1) / (n + k1 * (1 - b + b * length / mean))`.

    This is Okapi BM25 with Lucene's `idf = ln(1 + (rows - df + 0.5) / (df + 0.5))`, which is always
    positive. A row's `length` is the sum of its counts in the weighted columns, and `mean` is the
    mean length of the training rows. Use templates with `counts=True`.

    Parameters
    ----------
    k1 : float
        How slowly repeats saturate. 0 reads only presence.
    b : float
        The strength of the length normalization, from 0 (none) to 1.
    on : template, kind, column numbers or a list of these, optional
        The columns to weight. In a mixed template the default is the text.

    Attributes
    ----------
    mean_length_ : float

    Examples
    --------
    >>> import sparsefeat as sf
    >>> sf.BM25().fit_transform([[2, 1], [1, 0]]).toarray().round(2)
    array([[0.22, 0.58],
           [0.23, 0.  ]])
    """

    def __init__(self, k1: float = 1.2, b: float = 0.75, *, on: Any = None) -> None:
        self.k1, self.b, self.on = k1, b, on

    def compute_statistics(self, rows: TrainingRows) -> ColumnStatistics:
        require_number(self, "k1", self.k1, "at least 0", lambda k1: 0 <= k1 < np.inf)
        require_number(self, "b", self.b, "between 0 and 1", lambda b: 0 <= b <= 1)
        self._require_counts(rows.matrix)
        return ColumnStatistics.from_matrix(rows.matrix)

    def _finalize(self, statistics: ColumnStatistics, layout: Layout | None) -> None:
        idf = np.log((statistics.get_row_counts() + 1) / (statistics.counts + 0.5))
        self._store_factors(statistics.columns, idf, math.log(2 * statistics.n_rows + 2), layout)
        column_sums = statistics.counts * statistics.moments[:, 0]
        total = float(column_sums[get_scope_mask(self.scope_, statistics.columns)].sum())
        self.mean_length_ = total / statistics.n_rows if total else 1.0
        self._keep_statistics(statistics)

    def _invert_factors(self) -> Array:
        return np.asarray((np.exp(self.unseen_factor_ - self.factors_) - 1) / 2)

    def _restore_moments(self, counts: Array) -> Array:
        # Only the total over the columns counts, so each gets the same mean.
        value_count = int(counts[get_scope_mask(self.scope_, self.columns_)].sum())
        mean = self.mean_length_ * (self.n_rows_ or 0) / max(value_count, 1)
        return np.tile([mean, 0.0], (counts.size, 1))

    def transform_matrix(self, matrix: Matrix) -> Matrix:
        stops, data = self._kernel_arguments[0], np.empty_like(matrix.data)
        parameters = float(self.k1), float(self.b), float(self.mean_length_)
        arrays = matrix.indptr, matrix.indices, matrix.data
        kernels.saturate_counts(*arrays, stops, *parameters, data)
        return super().transform_matrix(matrix.with_data(data))


class SupervisedWeight(_CountWeight):
    """Multiply each feature by how differently the classes use it.

    The weight is a magnitude, never negative: the model learns the direction. With more than two
    classes or with label sets, each class that uses the feature is compared with all other rows,
    and the largest weight is taken. A feature that was never seen in training gets weight 0.

    Parameters
    ----------
    method : {"nb", "bns"}
        The naive Bayes log-count ratio, or the bi-normal separation. Both read presence.
    alpha : float
        The count added to every feature in every class, for "nb".
    on : template, kind, column numbers or a list of these, optional
        The columns to weight. In a mixed template the default is the text.

    Examples
    --------
    >>> import sparsefeat as sf
    >>> X = [[1, 0, 1], [1, 0, 1], [0, 1, 1], [0, 1, 1]]
    >>> sf.SupervisedWeight().fit(X, ["spam", "spam", "ham", "ham"]).weights_.round(2)
    array([1.1, 1.1, 0. ])
    """

    @property
    def needs_labels(self) -> bool:
        return True

    def __init__(self, method: str = "nb", *, alpha: float = 1.0, on: Any = None) -> None:
        self.method, self.alpha, self.on = method, alpha, on

    @property
    def weights_(self) -> Array:
        """Every input column's weight."""
        return self._expand_factors()

    def compute_statistics(self, rows: TrainingRows) -> ClassStatistics:
        require_choice(self, "method", ("nb", "bns"))
        require_number(self, "alpha", self.alpha, "above 0", lambda alpha: 0 < alpha < np.inf)
        if rows.y.kind != "multi-label":
            rows.y.require_classes(self)
        self._require_counts(rows.matrix)
        return ClassStatistics.from_matrix(rows.matrix, rows.y)

    def _finalize(self, statistics: ClassStatistics, layout: Layout | None) -> None:
        classes = ClassComparison(statistics, layout, by_presence=True)
        columns = classes.total.columns
        if len(classes.by_class) < 2 and not classes.has_label_sets:
            weights = np.ones(columns.size)
        elif self.method == "bns":
            weights = classes.compute_scores("bns")
        else:
            in_scope = get_scope_mask(self._resolve_scope(layout, statistics.n_columns), columns)
            weights = classes.compute_log_count_ratios(self.alpha, in_scope)
        self._store_factors(columns, weights, 0.0, layout)

    def _reindex_columns(self, reindex: ColumnReindex) -> ColumnReindex:
        # With the weight 0, a model could never learn an inserted column.
        if not self.unseen_factor_ and (reindex.sources < 0).any():
            weights = self.factors_[get_scope_mask(self.scope_, self.columns_)]
            self.unseen_factor_ = float(weights.mean()) if weights.any() else 1.0
        return super()._reindex_columns(reindex)
