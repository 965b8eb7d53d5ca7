"""Any linear model as one table of weights, whichever library fitted it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csc_array, csr_array

from sparsefeat.arrays import Array
from sparsefeat.data.matrix import Matrix
from sparsefeat.data.strings import format_category
from sparsefeat.errors import InputError, SpecError, suggest_name
from sparsefeat.linear_model.base import LinearModel
from sparsefeat.linear_model.classifier import LinearClassifier
from sparsefeat.linear_model.user_classes import UserClasses


@dataclass(frozen=True, eq=False)
class LinearForm:
    """Scores are `X @ weights + intercept`: one for each class, or one if `classes` is empty."""

    weights: Array | csr_array
    intercept: Array
    classes: list[Any]
    user_classes: UserClasses | None = None
    is_multilabel: bool = False

    def get_column_weights(self, columns: Array) -> Array:
        """Return the dense weights of `columns` by outputs."""
        return _densify(self.weights[columns])

    def get_output_weights(self, output: int) -> Array:
        """Return every column's weight for one output."""
        return _densify(self._column_major_weights[:, output : output + 1])[:, 0]

    def compute_weight_ranges(self) -> Array:
        """Return the difference between each column's largest and smallest weight."""
        return _densify(self.weights.max(axis=1) - self.weights.min(axis=1))

    def multiply_matrix(self, matrix: Matrix, columns: Array | None = None) -> Array:
        """Return the scores without the intercept. `matrix` has only `columns`, if given."""
        weights = self.weights if columns is None else self.weights[columns]
        scores = _densify(matrix.tocsr() @ weights).astype(np.float64)
        if matrix.shift is not None and matrix.shift_rows is not None:
            scores -= np.outer(matrix.shift_rows, matrix.shift @ weights)
        return scores

    def restrict_scores(self, scores: Array, users: Array | None) -> Array:
        """Set to -inf, in place, the scores of classes that belong only to other users."""
        if self.user_classes:
            self.user_classes.mask_scores(scores, users)
        return scores

    def get_class_index(self, label: Any) -> int:
        names = [format_category(known) for known in self.classes]
        if format_category(label) not in names:
            raise InputError(f"The model has no class {label!r}. {suggest_name(label, names)}")
        return names.index(format_category(label))

    def get_baseline_index(self, class_index: int) -> int | None:
        """Of two exclusive classes only the difference counts: each is the other's baseline."""
        return 1 - class_index if len(self.classes) == 2 and not self.is_multilabel else None

    def build_contrast(self, class_index: int, baseline: int | None) -> Array:
        """Return the output coefficients that give a class's score minus the baseline's."""
        contrast = np.zeros(self.intercept.size)
        contrast[class_index] = 1
        if baseline is not None:
            contrast[baseline] -= 1
        return contrast

    @cached_property
    def _column_major_weights(self) -> Array | csc_array:
        return self.weights if isinstance(self.weights, np.ndarray) else self.weights.tocsc()


def _densify(values: Array | csr_array) -> Array:
    return values if isinstance(values, np.ndarray) else np.asarray(values.toarray())


def extract_linear_form(model: Any) -> LinearForm:
    """Return a fitted model's weights, or raise a `SpecError` if it has none."""
    classes = np.asarray(getattr(model, "classes_", [])).tolist()
    if isinstance(model, LinearClassifier):
        weights, user_classes = model.get_weight_matrix(), model.get_user_classes()
        return LinearForm(weights, model.intercept_, classes, user_classes, model.is_multilabel)
    if isinstance(model, LinearModel):
        return LinearForm(model.get_weight_matrix(), model.intercept_, classes)
    name = type(model).__name__
    if name in ("MultinomialNB", "ComplementNB"):
        # A term common to all classes changes no probability, and would mask their differences.
        weights, prior = model.feature_log_prob_.T, model.class_log_prior_
        prior = prior * (name == "MultinomialNB")
        return LinearForm(weights - weights.mean(1, keepdims=True), prior - prior.mean(), classes)
    # SVC's coefficients belong to pairs of classes.
    if hasattr(model, "coef_") and not (hasattr(model, "support_") and len(classes) > 2):
        weights = np.atleast_2d(_densify(model.coef_)).T
        intercept = np.zeros(weights.shape[1]) + getattr(model, "intercept_", 0)
        if len(classes) == 2 and intercept.size == 1:
            weights, intercept = np.pad(weights, ((0, 0), (1, 0))), np.append(0, intercept)
        if intercept.size == max(len(classes), 1):
            return LinearForm(weights, intercept, classes)
    raise SpecError(
        f"{'A featurizer or step' if model is None else name} has no weight for each column and "
        "class, so only its names can be shown. End the pipeline in a linear model, such as "
        "sf.JointClassifier()."
    )
