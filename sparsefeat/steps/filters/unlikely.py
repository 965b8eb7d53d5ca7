"""Dropping rows that a fitted model finds improbable."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.base.arguments import require_choice, require_positive
from sparsefeat.base.estimator import has_methods
from sparsefeat.base.external import convert_model_input
from sparsefeat.base.row_filter import RowFilter
from sparsefeat.data.matrix import ColumnSet, Matrix
from sparsefeat.data.rows import TrainingRows
from sparsefeat.data.target import Target
from sparsefeat.errors import SpecError
from sparsefeat.linear_model.base import prepare_model_matrix
from sparsefeat.steps.column_profile import ColumnProfile, restrict_to_scope
from sparsefeat.steps.cross_validation import (
    CrossValidator,
    declare_target_kind,
    fit_estimator_copy,
)

# Above this many features the covariance is too large, and they are taken as independent.
_MAX_COVARIANCE_COLUMNS = 1000
_IMPUTATION_ITERATIONS = 30


@dataclass(eq=False, repr=False)
class DropUnlikely(RowFilter):
    """Drop training rows that are improbable: in their label, or in their features.

    A label is scored by a model that did not train on the row, which finds mislabeled rows.
    Features are scored by a density, which finds rows whose values do not fit together.

    Parameters
    ----------
    estimator : estimator, optional
        A classifier with `predict_proba`, a regressor, or a density with `score_samples`. The
        defaults are `JointClassifier`, ridge regression, a Gaussian for numbers, and word
        frequencies for text.
    of : {"auto", "labels", "features"}
        "auto" scores the labels if there are any and the estimator is not a density.
    threshold : float
        For classes: a row is dropped if its label's probability is under this many times its
        class prior. So a rare class loses no row for being rare.
    k : float
        For a numeric target or for features: a row is dropped if its error, or its distance from
        the most probable row, is this many robust standard deviations above the median.
    fraction : float, optional
        Drop this fraction of the rows, the least probable first, in place of `threshold` or `k`.
    folds, n_jobs, random_state
        How labels are held out: a number of folds or a splitter, the fits at once, and the seed.

    Attributes
    ----------
    dropped_rows_, reasons_, kept_rows_
        The dropped rows, the reason for each, and the kept rows.
    surprise_ : array
        Per row, higher is less probable. NaN for a row that could not be scored.

    Examples
    --------
    >>> import sparsefeat as sf
    >>> X = [[1, 0]] * 100 + [[0, 1]] * 100
    >>> y = ["spam"] + ["ham"] * 99 + ["spam"] * 100
    >>> sf.DropUnlikely().fit(X, y).dropped_rows_.tolist()
    [0]
    """

    preserves_classes = True

    estimator: Any = None
    _: KW_ONLY
    of: str = "auto"
    threshold: float = 0.05
    k: float = 5.0
    fraction: float | None = None
    folds: Any = 5
    n_jobs: int | None = None
    random_state: int | None = 0

    @property
    def needs_labels(self) -> bool:
        predicts = self.estimator is not None and not has_methods(self.estimator, "score_samples")
        return self.of == "labels" or (self.of == "auto" and predicts)

    def find_dropped_rows(self, batch: TrainingRows) -> dict[int, str]:
        require_choice(self, "of", ("auto", "labels", "features"))
        require_positive(self, "threshold", below=1)
        require_positive(self, "k")
        if self.fraction is not None:
            require_positive(self, "fraction", below=1)
        by_default = self.of == "auto" and self.estimator is None
        if batch.target is None or not (self.needs_labels or by_default):
            return self._find_unlikely_features(batch.matrix)
        self.reject_label_sets(batch.target, 'Use of="features".')
        batch = declare_target_kind(TrainingRows(batch.matrix, batch.target), self.estimator)
        is_continuous = batch.y.classes is None
        self._require_method("predict" if is_continuous else "predict_proba")
        validator = CrossValidator(
            batch, self.estimator, self.folds, n_jobs=self.n_jobs, random_state=self.random_state
        )
        if is_continuous:
            return self._find_unlikely_targets(validator, batch.y.values.astype(np.float64))
        return self._find_unlikely_classes(validator, batch.y)

    def _find_unlikely_classes(self, validator: CrossValidator, target: Target) -> dict[int, str]:
        y, class_counts = target.labels, target.class_counts
        probabilities = np.ones(y.size)
        if class_counts.size > 1:
            probabilities = validator.predict_out_of_fold(_predict_label_probability)
        priors = class_counts[target.values] / y.size
        with np.errstate(divide="ignore"):
            rows = self._select_outliers(-np.log(probabilities / priors), -np.log(self.threshold))
        return {
            row: f"its label {y[row].item()!r} has a probability of {probabilities[row]:.2g}, "
            f"where {priors[row]:.2g} of all rows have it"
            for row in rows
        }

    def _find_unlikely_targets(self, validator: CrossValidator, y: Array) -> dict[int, str]:
        predicted = validator.predict_out_of_fold(_predict_values)
        scores = _compute_robust_scores(y - predicted, float(abs(y).max()))
        rows = self._select_outliers(abs(scores), self.k)
        return {
            row: f"its target is {y[row]:g} and the model expects {predicted[row]:.4g}, which is "
            f"{self.surprise_[row]:.1f} standard deviations off"
            for row in rows
        }

    def _find_unlikely_features(self, matrix: Matrix) -> dict[int, str]:
        self._require_method("score_samples")
        if self.estimator is None:
            distances = _compute_default_distances(matrix)
        else:
            points = prepare_model_matrix(matrix)
            points = points.take_columns(ColumnSet(points.n_columns, points.indices).columns())
            # Density estimators ignore `y`, but some require the argument.
            placeholder = Target(np.zeros(points.shape[0]))
            model = fit_estimator_copy(self.estimator, TrainingRows(points, placeholder))
            X = convert_model_input(model, points)
            log_densities = np.asarray(model.score_samples(X), float)
            # For a Gaussian this is the distance in standard deviations.
            distances = np.sqrt(2 * (log_densities.max() - log_densities))
        rows = self._select_outliers(_compute_robust_scores(distances, 1), self.k)
        return {
            row: f"its features are {self.surprise_[row]:.1f} standard deviations less probable "
            "than the median row's"
            for row in rows
        }

    def _select_outliers(self, surprise: Array, cutoff: float) -> list[int]:
        self.surprise_ = surprise
        if self.fraction is None:
            return list(np.flatnonzero(surprise > cutoff).tolist())
        n_dropped = min(round(self.fraction * surprise.size), np.count_nonzero(~np.isnan(surprise)))
        return list(np.argsort(-surprise, kind="stable")[:n_dropped].tolist())

    def _require_method(self, method: str) -> None:
        if self.estimator is not None and not has_methods(self.estimator, method):
            raise SpecError(
                f"DropUnlikely needs {method}, which {self.estimator!r} lacks. Give an estimator "
                "that has it, or leave the estimator out."
            )


def _predict_label_probability(model: Any, X: Any, y: Array) -> Array:
    """Return the probability of each row's label; NaN if the model never saw that label."""
    class_indices = np.searchsorted(model.classes_, y).clip(max=len(model.classes_) - 1)
    probabilities = model.predict_proba(X)[np.arange(y.size), class_indices]
    return np.where(model.classes_[class_indices] == y, probabilities, np.nan)


def _predict_values(model: Any, X: Any, y: Array) -> Array:
    return np.ravel(model.predict(X))


def _compute_robust_scores(values: Array, size: float) -> Array:
    """Return standard scores that outliers do not mask; a spread far below `size` is rounding."""
    finite = values[np.isfinite(values)]
    if not finite.size:
        return values
    median = np.median(finite)
    deviation = abs(finite - median).mean() * np.sqrt(np.pi / 2)
    return np.asarray((values - median) / (max(deviation, 1e-7 * size) or 1))


def _compute_default_distances(matrix: Matrix) -> Array:
    layout = matrix.layout
    matrix = restrict_to_scope(matrix)
    profile = ColumnProfile.from_matrix(matrix)
    is_continuous = profile.is_multivalued & profile.is_dense
    if profile.is_text(layout) or not is_continuous.any():
        counts = matrix.fill_missing().take_columns(profile.statistics.columns)
        return _compute_word_surprisal(counts)
    columns = profile.statistics.columns[is_continuous]
    return _compute_mahalanobis(profile.standardize(matrix).take_columns(columns).toarray())


def _compute_word_surprisal(matrix: Matrix) -> Array:
    """Return each row's mean surprisal per word, under the word frequencies of the other rows."""
    rows, counts = matrix.compute_entry_rows(), abs(matrix.data.astype(np.float64))
    lengths = np.bincount(rows, counts, matrix.shape[0])
    other_counts = np.bincount(matrix.indices, counts)[matrix.indices] - counts
    smoothing = counts.sum() / max(counts.size, 1) / 2
    other_totals = counts.sum() - lengths[rows]
    probabilities = (other_counts + smoothing) / (other_totals + smoothing * matrix.n_columns)
    totals = np.bincount(rows, -counts * np.log(probabilities), lengths.size)
    return np.asarray(totals / np.where(lengths > 0, lengths, np.nan))


def _compute_mahalanobis(points: Array) -> Array:
    """Return the distances of standardized rows from the mean of a Gaussian."""
    from sklearn.covariance import ledoit_wolf

    is_missing = np.isnan(points)
    points[is_missing] = 0
    if points.shape[1] > _MAX_COVARIANCE_COLUMNS:
        return np.asarray(np.linalg.norm(points, axis=1))
    precision = np.linalg.pinv(ledoit_wolf(points, assume_centered=True)[0], hermitian=True)
    # Each missing value is set to its most probable value, where it adds nothing to the distance.
    for column in np.tile(np.flatnonzero(is_missing.any(axis=0)), _IMPUTATION_ITERATIONS):
        rows = is_missing[:, column]
        points[rows, column] -= points[rows] @ precision[column] / precision[column, column]
    return np.asarray(np.sqrt(np.maximum((points @ precision * points).sum(axis=1), 0)))
