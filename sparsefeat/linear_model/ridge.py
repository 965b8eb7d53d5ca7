"""Ridge regression on sparse and centered matrices."""

from collections.abc import Iterable, Iterator
from typing import Any, Self

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.base.arguments import require_count, require_number, require_positive
from sparsefeat.base.predictor import Regressor
from sparsefeat.data.matrix import Matrix
from sparsefeat.data.rows import TrainingRows
from sparsefeat.data.target import Target
from sparsefeat.data.validation import validate_sample_weight
from sparsefeat.errors import InputError
from sparsefeat.kernels.linear import multiply_normal_matrix
from sparsefeat.kernels.online import REGRESSION
from sparsefeat.linear_model.base import LinearModel
from sparsefeat.linear_model.statistics import TrainingStatistics
from sparsefeat.linear_model.updates import UpdateRule, require_bounded_values

# An online update needs some noise variance, which is what `alpha` stands for there.
_MIN_ONLINE_ALPHA = 1e-3


class RidgeRegressor(LinearModel, Regressor):
    """Least squares with a penalty on the weights, for a numeric target.

    It solves what scikit-learn's `Ridge` does, by conjugate gradients, and also takes a centered
    matrix without making it dense.

    Parameters
    ----------
    alpha : float
        The penalty on the sum of squared weights; larger regularizes more.
    fit_intercept : bool
        Add a constant, which is not penalized.
    tol : float
        Stop when the gradient has fallen to this fraction of its initial norm.
    max_iter : int
        The maximum number of passes over the data. Reaching it gives a warning.

    Examples
    --------
    >>> import sparsefeat as sf
    >>> model = sf.RidgeRegressor(alpha=1e-6).fit([[0], [1], [2]], [1, 3, 5])
    >>> model.predict([[10]]).round(3).tolist()
    [21.0]
    """

    intercept_prior = 100.0

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        tol: float = 1e-6,
        max_iter: int = 1000,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.max_iter = max_iter

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from one more batch, by recursive least squares with a diagonal covariance.

        It starts from nothing, or from a fitted or loaded model, and approximates one `fit`.
        """
        return self._partial_fit(X, y, None, sample_weight)

    def partial_fit_rows(self, rows: TrainingRows, classes: object = None) -> Self:
        target = Target.from_labels(rows.target, len(rows), self, self.target_kind)
        targets = _convert_to_floats(target)[:, None]
        if self.updates_ is None:
            self._validate_arguments()
        require_bounded_values(rows.matrix)
        cost = 1 / max(self.alpha, _MIN_ONLINE_ALPHA)
        self._start_updates(rows.matrix, target, cost)
        rule = UpdateRule(REGRESSION, 0.0)
        self._learn_batches(rows.matrix, targets.__getitem__, cost * rows.weights, rule)
        return self

    def predict(self, X: Any) -> Array:
        """Return each row's estimate."""
        return self._compute_scores(X)[:, 0]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R², the fraction of the target's variance that is explained."""
        predicted = self.predict(X)
        targets = _convert_to_floats(Target.from_labels(y, predicted.size, self, "continuous"))
        weights = validate_sample_weight(sample_weight, predicted.size)
        error = np.average((targets - predicted) ** 2, weights=weights)
        variance = np.cov(targets, aweights=weights, bias=True)
        return float(1 - error / variance if variance else error == 0)

    @property
    def coef_(self) -> Array:
        """One weight for each column."""
        return self.column_weights()[:, 0]

    def _validate_arguments(self) -> None:
        require_number(self, "alpha", self.alpha, "a number from 0 up", lambda a: 0 <= a < np.inf)
        self._require_booleans("fit_intercept")
        require_positive(self, "tol")
        require_count(self, "max_iter")

    def _initialize_weights(self, matrix: Matrix, target: Target) -> None:
        _reject_class_factors(matrix)
        self._set_zero_weights(matrix.n_columns, 1)

    def _has_intercept(self) -> bool:
        return self.fit_intercept

    def _fit_batches(self, batches: Iterable[TrainingRows], is_streamed: bool) -> None:
        from scipy.sparse.linalg import LinearOperator, cg

        self._validate_arguments()
        statistics = TrainingStatistics.from_batches(batches, self)
        _reject_class_factors(statistics.empty_matrix)
        n_features = statistics.empty_matrix.n_columns
        targets = _convert_to_floats(statistics.target)
        moments = statistics.compute_moments(batches)
        target_mean = np.average(targets, weights=statistics.weights) * self.fit_intercept
        design = _DesignMatrix(statistics, batches, moments.mean * self.fit_intercept)
        if not is_streamed:
            design.cache_matrices()
        # Scaling the columns down keeps a large one from determining the precision.
        variances = moments.variance if self.fit_intercept else moments.mean_square
        scales = 1 / np.sqrt(np.maximum(variances, 1))
        self.n_iter_ = 1

        def multiply_scaled(scaled: Array) -> Array:
            self.n_iter_ += 1
            weights = scales * scaled
            product: Array = scales * (design.multiply_normal(weights, 0) + self.alpha * weights)
            return product

        right_side = scales * design.multiply_normal(np.zeros(scales.size), targets - target_mean)
        operator = LinearOperator((scales.size, scales.size), multiply_scaled, dtype=float)
        solution, status = cg(operator, right_side, rtol=self.tol, maxiter=self.max_iter)
        if status:
            self._warn_not_converged("Raise alpha or max_iter.")
        weights = scales * solution
        intercept = np.array([target_mean - design.means @ weights])
        self.set_weights(n_features, statistics.columns, weights[:, None], intercept)


class _DesignMatrix:
    """The used columns minus their shift and `means`, which is never materialized."""

    def __init__(
        self, statistics: TrainingStatistics, batches: Iterable[TrainingRows], means: Array
    ) -> None:
        self._statistics, self._batches, self.means = statistics, batches, means
        self._shift = None if statistics.empty_matrix.shift is None else statistics.shift
        self._pairs = np.empty((means.size, 2))
        self._cached: list[tuple[Matrix, Array | None]] = []

    def cache_matrices(self) -> None:
        self._cached = list(self._iter_matrices())

    def _iter_matrices(self) -> Iterator[tuple[Matrix, Array | None]]:
        for matrix in (batch.matrix for batch in self._batches):
            yield matrix.take_column_set(self._statistics.used, None), matrix.shift_rows

    def multiply_normal(self, weights: Array, offsets: Array | float) -> Array:
        """Return X' D (X weights + offsets), where D holds the rows' weights."""
        pairs, shift, row_weights = self._pairs, self._shift, self._statistics.weights
        pairs[:, 0], pairs[:, 1] = weights, 0
        values = np.zeros(row_weights.size) + (offsets - self.means @ weights)
        start, shift_score, shift_gradient = 0, 0 if shift is None else shift @ weights, 0.0
        for matrix, shift_rows in self._cached or self._iter_matrices():
            rows = slice(start, start := start + matrix.shape[0])
            if shift_rows is not None:
                values[rows] -= shift_rows * shift_score
            csr = matrix.indptr, matrix.indices, matrix.data
            multiply_normal_matrix(*csr, row_weights[rows], values[rows], pairs)
            shift_gradient += 0 if shift_rows is None else values[rows] @ shift_rows
        total: Array = pairs[:, 1] - values.sum() * self.means
        return total if shift is None else total - shift_gradient * shift


def _reject_class_factors(matrix: Matrix) -> None:
    layout = matrix.layout
    if layout and layout.is_class_dependent:
        raise InputError(
            "The template depends on the class, and a numeric target has no classes. "
            "Remove the class factors, or use JointClassifier."
        )


def _convert_to_floats(target: Target) -> Array:
    try:
        numbers = target.labels.astype(np.float64)
    except ValueError as error:
        raise InputError(
            f"RidgeRegressor needs a numeric target: {error}. For classes, use JointClassifier."
        ) from error
    if not np.isfinite(numbers).all():
        row = np.isfinite(numbers).argmin()
        raise InputError(f"The target in row {row} is {numbers[row]}. Remove that row.")
    return numbers
