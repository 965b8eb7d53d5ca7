"""Base class of the linear classifiers: arguments, class weights, calibration and prediction."""

import math
from collections.abc import Callable, Iterator, Mapping
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.base.arguments import (
    require_choice,
    require_count,
    require_number,
    require_positive,
)
from sparsefeat.base.predictor import Classifier
from sparsefeat.data.labels import align_labels
from sparsefeat.data.matrix import Matrix
from sparsefeat.data.strings import format_category
from sparsefeat.data.target import Target
from sparsefeat.data.validation import validate_sample_weight
from sparsefeat.errors import InputError, SpecError, suggest_name
from sparsefeat.linear_model.base import LinearModel
from sparsefeat.linear_model.calibration import select_top_classes
from sparsefeat.linear_model.online import OnlineClassifier, compute_balancing_factors
from sparsefeat.linear_model.sparse_weights import insert_weight_outputs
from sparsefeat.linear_model.user_classes import UserClasses, infer_user_classes, list_user_labels

# The passes needed grow with C times the squared row norm; C="auto" keeps it in this range.
_MIN_AUTO_COST, _MAX_AUTO_COST = 1.0, 3.0


class TopClasses(NamedTuple):
    """Each row's most probable classes, best first, as two arrays of rows by `k`."""

    labels: Array
    probabilities: Array


class _NotCalibratedError(SpecError, AttributeError):
    """Also an AttributeError, which is how scikit-learn tests whether a method exists."""


class LinearClassifier(LinearModel, OnlineClassifier, Classifier):
    """Predicts the class with the highest score."""

    C: float | str
    standardize: bool
    class_weight: Mapping[Any, float] | str | None
    calibrate: bool
    tol: float
    random_state: int | None

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn from one more batch, with one confidence-weighted update (AROW) for each row.

        It starts from nothing, or from a fitted or loaded model. A new label becomes a class, as
        does each of `classes`.
        """
        return self._partial_fit(X, y, classes, sample_weight)

    def class_scores(self, X: Any) -> Array:
        """Return w . f(x, y) as rows by classes, for two classes too."""
        return self._compute_scores(X)

    def decision_function(self, X: Any) -> Array:
        """Return the class scores, or for two exclusive classes the second minus the first."""
        scores = self._compute_scores(X)
        return scores[:, 1] - scores[:, 0] if self._is_binary else scores

    def predict(self, X: Any) -> Array:
        """Return each row's class."""
        codes = np.concatenate([scores.argmax(axis=1) for scores in self._iter_scores(X)])
        labels: Array = self.classes_[codes]
        return labels

    @property
    def predict_proba(self) -> Callable[[Any], Array]:
        """Return calibrated probabilities, as rows by `classes_`."""
        self._require_calibration()
        return self._compute_probabilities

    @property
    def predict_top_k(self) -> Callable[..., TopClasses]:
        """`predict_top_k(X, k=5)` returns each row's `k` best labels and their probabilities.

        Its memory does not grow with the rows times the classes. `k` is capped at the class
        count. Where a user has fewer than `k` classes, others follow with the probability 0.
        """
        self._require_calibration()
        return self._select_top_classes

    @property
    def iter_probabilities(self) -> Callable[[Any], Iterator[Array]]:
        """`iter_probabilities(X)` yields `predict_proba(X)` in batches of rows, of about 2 MiB."""
        self._require_calibration()
        return lambda X: map(self._convert_to_probabilities, self._iter_scores(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy."""
        predicted = self.predict(X)
        labels = Target.from_labels(y, predicted.size, self).labels
        is_correct = predicted == align_labels(labels, self.classes_)
        return float(
            np.average(is_correct, weights=validate_sample_weight(sample_weight, predicted.size))
        )

    @property
    def coef_(self) -> Array:
        """The weights in scikit-learn's shape: classes by columns, or one row for two classes."""
        weights = self.column_weights().T
        return weights[1:] - weights[:1] if self._is_binary else weights

    def _fit_user_classes(
        self, label_users: Array | None, class_indices: Array, class_count: int
    ) -> UserClasses | None:
        """Set or delete `user_classes_`, and return it. See `infer_user_classes`."""
        vars(self).pop("user_classes_", None)
        if label_users is not None and (
            user_classes := infer_user_classes(label_users, class_indices, class_count)
        ):
            self.user_classes_ = user_classes
        return self.get_user_classes()

    @property
    def _is_binary(self) -> bool:
        return self.classes_.size == 2 and not self.is_multilabel

    @property
    def _is_calibrated(self) -> bool:
        raise NotImplementedError

    def _convert_to_probabilities(self, scores: Array) -> Array:
        """Return the probabilities of rows-by-classes `scores`, which may be overwritten."""
        raise NotImplementedError

    def _require_calibration(self) -> None:
        if not self.calibrate or (self.is_fitted and not self._is_calibrated):
            raise _NotCalibratedError("predict_proba needs a model fitted with calibrate=True.")

    def _compute_fitted_scores(self, matrix: Matrix) -> Array:
        scores = super()._compute_fitted_scores(matrix)
        if user_classes := self.get_user_classes():
            user_classes.mask_scores(scores, matrix.users)
        return scores

    def _compute_probabilities(self, X: Any) -> Array:
        return self._convert_to_probabilities(self._compute_scores(X))

    def _select_top_classes(self, X: Any, k: int = 5) -> TopClasses:
        require_number(self, "k", k, "a positive integer", lambda k: k >= 1 and k == int(k))
        indices, probabilities = [], []
        for scores in self._iter_scores(X):
            top_indices, top_scores = select_top_classes(scores, int(k))
            indices.append(top_indices)
            if self.is_multilabel:
                probabilities.append(self._convert_to_probabilities(top_scores))
            else:
                dense = self._convert_to_probabilities(scores)
                probabilities.append(np.take_along_axis(dense, top_indices, axis=1))
        return TopClasses(self.classes_[np.concatenate(indices)], np.concatenate(probabilities))

    def _apply_class_weights(self, classes: Array, codes: Array, weights: Array) -> Array:
        """Return the row weights times `class_weight`. Two classes must keep a positive weight."""
        if isinstance(self.class_weight, str):
            totals = np.bincount(codes, weights)
            mean = totals.sum() / np.count_nonzero(totals)
            weights = weights * (mean / np.where(totals > 0, totals, np.inf))[codes]
        elif self.class_weight is not None:
            names = [format_category(label) for label in classes.tolist()]
            factors = {format_category(label): w for label, w in self.class_weight.items()}
            # A class may be absent from one fold, so a key is a typo only if a class has no key.
            if (unknown := sorted(set(factors) - set(names))) and set(names) - set(factors):
                hint = suggest_name(unknown[0], names)
                raise SpecError(f"class_weight has {unknown[0]!r}, which is not a class. {hint}")
            weights = weights * np.array([factors.get(name, 1.0) for name in names], float)[codes]
        if np.count_nonzero(np.bincount(codes, weights)) < 2:
            raise InputError(
                f"{type(self).__name__} needs at least two classes, but only one class has a "
                f"positive weight: {format_category(classes[codes[weights.argmax()]].item())!r}."
            )
        return weights

    def _get_class_factors(self, class_totals: Array) -> Array:
        if class_totals.any() and self.class_weight == "balanced":
            return compute_balancing_factors(class_totals)
        if not isinstance(self.class_weight, Mapping):
            return np.ones(self.classes_.size)
        factors = {format_category(label): w for label, w in self.class_weight.items()}
        return np.array([factors.get(format_category(c), 1.0) for c in self.classes_.tolist()])

    def _initialize_weights(self, matrix: Matrix, target: Target) -> None:
        assert target.classes is not None
        self.classes_, self.C_ = target.classes, self._get_online_cost(matrix) / 2
        self._fit_user_classes(*list_user_labels(matrix.users, target), self.classes_.size)
        self._set_zero_weights(matrix.n_columns, self.classes_.size)

    def _insert_outputs(self, positions: Array, intercept: float) -> None:
        weights = insert_weight_outputs(self.weights_, positions)
        intercepts = np.insert(self.intercept_, positions, intercept)
        self.set_weights(self.n_features_in_, self.columns_, weights, intercepts)

    def _resolve_cost(self, squared_norm: float) -> float:
        if isinstance(self.C, str):
            return min(max(squared_norm, _MIN_AUTO_COST), _MAX_AUTO_COST) / squared_norm
        return float(self.C)

    def _validate_arguments(self) -> None:
        if self.C != "auto":
            rule = "a positive number or 'auto'"
            require_number(self, "C", self.C, rule, lambda C: 0 < C < math.inf)
        self._require_booleans("calibrate", "standardize")
        require_positive(self, "tol")
        require_count(self, "max_iter")
        if (seed := self.random_state) is not None:
            rule, is_integer = "an integer from 0 up or None", isinstance(seed, Integral)
            require_number(self, "random_state", seed, rule, lambda n: is_integer and n >= 0)
        if isinstance(self.class_weight, Mapping):
            rule = "a mapping to numbers from 0 up"
            for weight in self.class_weight.values():
                require_number(self, "class_weight", weight, rule, lambda w: 0 <= w < math.inf)
        elif self.class_weight is not None:
            require_choice(self, "class_weight", ["balanced"])
