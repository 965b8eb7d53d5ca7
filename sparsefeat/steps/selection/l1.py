"""Choosing features by an L1 penalty, which sets the weights of the others to zero."""

import logging
import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.base.arguments import require_count, require_positive
from sparsefeat.base.estimator import has_methods
from sparsefeat.data.layout import Layout
from sparsefeat.data.rows import TrainingRows
from sparsefeat.errors import InputError, SpecError
from sparsefeat.linear_model.base import prepare_model_matrix
from sparsefeat.steps.column_profile import ColumnProfile
from sparsefeat.steps.cross_validation import declare_target_kind, fit_estimator_copy
from sparsefeat.steps.selection.search_base import CandidateColumnGroups, TrainingSelector

_PENALTIES = (0.5, 0.2, 0.1, 0.05, 0.02, 0.01, 0.003, 0.001)
# Development scores this close to the best are a tie, which the strongest penalty wins.
_TIE_TOLERANCE = 0.005


@dataclass(eq=False, repr=False)
class L1Select(TrainingSelector):
    """Keep the features that a model with an L1 penalty gives a weight.

    Unlike `Select` it evaluates features jointly, so it keeps few of several redundant ones; and
    unlike the searches it takes a number of fits that does not grow with the features.

    Parameters
    ----------
    estimator : estimator, optional
        A model that brings its own penalty and has `coef_` or `feature_importances_`. The default
        is a linear support vector machine, or the lasso, on standardized continuous features.
    k : int, optional
        Keep the `k` largest weights, at most. An "auto" penalty is lowered until there are enough.
    penalty : float or "auto"
        The default model's penalty, as a fraction of the one that leaves no feature. Without `k`,
        "auto" tries eight values on development data.
    on, development, scoring, n_jobs, random_state
        As in `Ablation`.

    Attributes
    ----------
    kept_, importances_ : arrays
        The surviving columns, and each one's largest absolute weight (0 outside `on`).
    penalty_ : float or None
        The penalty that was used.

    Examples
    --------
    >>> import sparsefeat as sf
    >>> X = [[1, 1, 0], [0, 1, 1], [1, 0, 1], [0, 0, 0]] * 5
    >>> sf.L1Select().fit(X, ["spam", "spam", "ham", "ham"] * 5).kept_.tolist()
    [1]
    """

    k: int | None = None
    penalty: float | str = "auto"

    def _finalize(self, statistics: TrainingRows, layout: Layout | None) -> None:
        self._validate_arguments()
        self.reject_label_sets(statistics.y, "Use Select.")
        rows = declare_target_kind(statistics, self.estimator)
        if (rows.y.values == rows.y.values[:1]).all():
            raise InputError("L1Select needs two different labels or more, and y has one class.")
        problem = _L1Problem(rows, self.on, self.estimator)
        penalties: Any = [self.penalty]
        if self.estimator is not None:
            penalties = [None]
        elif self.penalty == "auto":
            penalties = _PENALTIES if self.k else [self._tune_penalty(rows)]
        for penalty in penalties:
            importances = problem.compute_importances(penalty)
            if np.count_nonzero(importances) >= (self.k or 0):
                break
        importances[np.argsort(-importances, kind="stable")[self.k or importances.size :]] = 0
        self.kept_ = problem.units.get_columns(importances > 0)
        self.penalty_, self.importances_ = penalty, np.zeros(self.kept_.size)
        self.importances_[np.isin(self.kept_, problem.units.columns)] = importances[importances > 0]

    def _tune_penalty(self, rows: TrainingRows) -> float:
        from joblib import Parallel, delayed

        def generate_candidates(train: TrainingRows) -> list[Array]:
            problem = _L1Problem(train, self.on, None)
            fits = Parallel(self.n_jobs)(map(delayed(problem.compute_importances), _PENALTIES))
            return [problem.units.get_columns(importances > 0) for importances in fits]

        validator = self._build_validator(rows)
        n_fits = 2 * len(_PENALTIES) * len(validator.folds) + 1
        logging.getLogger("sparsefeat").info("L1Select takes %d fits.", n_fits)
        scores = np.nan_to_num(validator.score_candidates(generate_candidates), nan=-np.inf)
        return _PENALTIES[int(np.argmax(scores >= scores.max() - _TIE_TOLERANCE))]

    def _validate_arguments(self) -> None:
        if self.k is not None:
            require_count(self, "k")
        if self.penalty != "auto":
            require_positive(self, "penalty", below=1)
            if self.estimator is not None:
                raise SpecError(
                    "L1Select takes an estimator or a penalty. Set the estimator's own."
                )


class _L1Problem:
    """Training rows, prepared once for fits under several penalties."""

    def __init__(self, rows: TrainingRows, on: Any, estimator: Any) -> None:
        matrix, self._estimator = rows.matrix, estimator
        self.units = CandidateColumnGroups(matrix, on, "feature")
        profile = ColumnProfile.from_matrix(matrix)
        matrix = prepare_model_matrix(profile.standardize(matrix) if estimator is None else matrix)
        used = profile.statistics.columns
        self._unit_indices = np.searchsorted(used, self.units.columns)
        # The input factors are what is selected, whatever classes they are conjoined with.
        self._rows = rows.with_matrix(replace(matrix.take_columns(used), layout=None))

    def compute_importances(self, penalty: float | None) -> Array:
        """Return the largest weight of each of the units' columns."""
        from sklearn.exceptions import ConvergenceWarning

        estimator = self._estimator if penalty is None else self._build_default_model(penalty)
        if estimator is None or not self._unit_indices.size:
            return np.zeros(self._unit_indices.size)
        with warnings.catch_warnings():
            if penalty is not None:
                # Which weights are zero is stable long before the solver converges.
                warnings.simplefilter("ignore", ConvergenceWarning)
            model = fit_estimator_copy(estimator, self._rows)
        model = model[-1] if has_methods(model, "__getitem__", "steps") else model
        weights = getattr(model, "coef_", getattr(model, "feature_importances_", None))
        if weights is None or np.shape(weights)[-1] != self._rows.matrix.n_columns:
            raise SpecError(
                f"L1Select needs coef_ or feature_importances_ for each column, which "
                f"{estimator!r} lacks. Use a linear model, or Ablation."
            )
        weights = weights.toarray() if has_methods(weights, "toarray") else np.atleast_2d(weights)
        return np.array(abs(weights).max(axis=0)[self._unit_indices], np.float64)

    def _build_default_model(self, penalty: float) -> Any:
        """Return the model with that penalty, or None if no column correlates with the target."""
        from sklearn.linear_model import Lasso
        from sklearn.svm import LinearSVC

        weights, values, classes = self._rows.weights, self._rows.y.values, self._rows.y.classes
        X, max_gradient = self._rows.matrix.tocsr(), 0.0
        n_classes = 0 if classes is None else classes.size
        signs = (2.0 * (values == code) - 1 for code in range(n_classes))
        # The largest gradient of the loss at zero is the smallest penalty that zeroes all weights.
        for target in signs if n_classes else [values.astype(np.float64)]:
            gradients = (weights * (target - np.average(target, weights=weights))) @ X
            max_gradient = max(max_gradient, abs(gradients).max(initial=0))
        if not max_gradient:
            return None
        if classes is None:
            return Lasso(penalty * max_gradient / weights.sum())
        # liblinear penalizes the intercept too, the less the larger its constant feature is.
        options = {"dual": False, "intercept_scaling": 100, "tol": 1e-3, "random_state": 0}
        return LinearSVC("l1", C=1 / (2 * penalty * max_gradient), **options)
