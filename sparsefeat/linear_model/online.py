"""`partial_fit` for linear models, as sparse updates beside the weights of any batch fit."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, ClassVar, Self, cast

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.base.predictor import Predictor
from sparsefeat.data.matrix import Matrix
from sparsefeat.data.reindex import ColumnReindex
from sparsefeat.data.rows import TrainingRows
from sparsefeat.data.target import Target
from sparsefeat.data.validation import require_n_features, require_rows_and_columns
from sparsefeat.errors import InputError
from sparsefeat.kernels.online import MULTICLASS, ONE_VS_ALL
from sparsefeat.linear_model.updates import (
    ColumnSquareSums,
    UpdateRule,
    WeightUpdates,
    compute_squared_norm,
)
from sparsefeat.linear_model.user_classes import UserClasses, list_user_labels

# The number of scores in one dense batch: 2 MiB.
_BATCH_SCORE_COUNT = 2**18
# The intercept's variance after a batch fit that recorded no masses.
_FITTED_INTERCEPT_VARIANCE = 0.01
# The inverse temperature in units of the margin, and the curvature of its log loss.
_INITIAL_CALIBRATION = 3.0, 1.0
# Early in a stream, a class's frequency is too uncertain for more extreme balancing.
_MAX_BALANCING_FACTOR = 4.0


class OnlineModel(Predictor):
    """A linear model whose scores are those of its batch fit, if any, plus those of `updates_`."""

    intercept_prior: ClassVar[float] = 0.1
    intercept_: Array
    updates_: WeightUpdates | None = None
    masses_: ColumnSquareSums | None = None

    def reindex_columns(self, reindex: ColumnReindex) -> None:
        if self.updates_ is not None:
            self.updates_ = self.updates_.reindex_columns(reindex)
        if self.masses_ is not None:
            self.masses_ = self.masses_.reindex_columns(reindex)
        self._reindex_weights(reindex)

    def _discard_updates(self) -> None:
        for name in ("updates_", "masses_"):
            vars(self).pop(name, None)

    def _reindex_weights(self, reindex: ColumnReindex) -> None:
        """Renumber the columns of the batch fit, and set `n_features_in_`."""
        raise NotImplementedError

    def _initialize_weights(self, matrix: Matrix, target: Target) -> None:
        """Validate the arguments, and become a fitted model whose weights are all 0."""
        raise NotImplementedError

    def _compute_fitted_scores(self, matrix: Matrix) -> Array:
        """Return the rows-by-outputs scores with the intercept, and without `updates_`."""
        raise NotImplementedError

    def _has_intercept(self) -> bool:
        raise NotImplementedError

    def _start_updates(self, matrix: Matrix, target: Target, cost: float) -> WeightUpdates:
        """Return `updates_`, after creating it and, if nothing is fitted, the model."""
        require_rows_and_columns(matrix, self)
        is_streamed = not self.is_fitted
        if is_streamed:
            self._initialize_weights(matrix, target)
        require_n_features(matrix, self.n_features_in_, self)
        if self.updates_ is None:
            variance = self.intercept_prior if is_streamed else _FITTED_INTERCEPT_VARIANCE
            if self.masses_ is not None:
                variance = 1 / (1 / self.intercept_prior + cost * self.masses_.total_weight)
            n_outputs = self.intercept_.size
            self.updates_ = WeightUpdates.create_empty(
                self.n_features_in_,
                np.full(n_outputs, variance * self._has_intercept()),
                np.array(_INITIAL_CALIBRATION if is_streamed else ()),
                np.zeros(n_outputs * is_streamed),
            )
        return self.updates_

    def _learn_batches(
        self,
        matrix: Matrix,
        get_targets: Callable[[slice], Array],
        costs: Array,
        rule: UpdateRule,
        scales: Array | None = None,
    ) -> None:
        """Learn the rows in batches whose dense scores and targets stay small."""
        assert self.updates_ is not None
        for rows, batch in split_rows(matrix, self.intercept_.size):
            scores, batch = self._compute_fitted_scores(batch), self.updates_.prepare_matrix(batch)
            batch_scales = None if scales is None else scales[batch.indices]
            self.intercept_ += self.updates_.learn_rows(
                batch, scores, get_targets(rows), costs[rows], rule, self.masses_, batch_scales
            )


class OnlineClassifier(OnlineModel):
    """Learns a label or a label set per row, and adds the classes that it has not seen."""

    accepts_label_sets: ClassVar[bool] = False
    # The difference between the scores of a label and another class that the batch fit aims at.
    margin: ClassVar[float] = 1.0
    class_weight: Any
    classes_: Array

    def get_user_classes(self) -> UserClasses | None:
        """Return `user_classes_`, which exists only where classes belong to users."""
        return vars(self).get("user_classes_")

    @property
    def is_multilabel(self) -> bool:
        """Whether the model was fitted on label sets."""
        return False

    def partial_fit_rows(self, rows: TrainingRows, classes: object = None) -> Self:
        target, cost = self._validate_target(rows), self._get_online_cost(rows.matrix)
        labels = expected = cast(Array, target.classes)
        if classes is not None:
            declared = Target.from_labels(classes, np.size(classes), self)  # type: ignore[arg-type]
            expected = _merge_classes(labels, declared.require_classes(self)[0])
        updates = self._start_updates(rows.matrix, target, cost)
        self.add_classes(expected)
        outputs, costs = self.classes_.searchsorted(labels), np.full(len(rows), cost)
        if rows.sample_weight is not None:
            costs *= rows.sample_weight
        if rows.matrix.users is not None:
            label_users, codes = list_user_labels(rows.matrix.users, target)
            self.allow_classes(label_users, outputs[codes])
        if self.class_weight is not None and not self.is_multilabel:
            row_outputs = outputs[target.values]
            if updates.class_totals.size:
                updates.class_totals += np.bincount(row_outputs, rows.weights, self.classes_.size)
            costs *= self._get_class_factors(updates.class_totals)[row_outputs]

        def get_targets(span: slice) -> Array:
            targets = np.zeros((span.stop - span.start, self.classes_.size))
            if self.is_multilabel:
                targets[:, outputs] = target.indicator[span].toarray()
            else:
                targets[np.arange(len(targets)), outputs[target.values[span]]] = 1
            return targets

        self._learn_batches(rows.matrix, get_targets, costs, UpdateRule(self._loss, self.margin))
        if updates.calibration.size and not self.is_multilabel:
            self._set_inverse_temperature(float(updates.calibration[0]) / self.margin)
        return self

    def correct_rows(
        self, matrix: Matrix, is_label: Array, margin_factor: float, scales: Array | None = None
    ) -> None:
        """Make the smallest change that puts, for each row in turn, a label ahead by the margin.

        `is_label` is a rows-by-classes mask, of which a row's best class counts. `scales` has each
        column's prior variance, where 0 freezes it, and then the intercept is frozen too.
        """
        cost = self._get_online_cost(matrix)
        self._start_updates(matrix, Target(np.zeros(0)), cost)
        rule = UpdateRule(self._loss, margin_factor * self.margin, is_exact=True)
        costs = np.full(len(is_label), cost)
        self._learn_batches(matrix, lambda rows: is_label[rows].astype(float), costs, rule, scales)

    def add_classes(self, classes: Array) -> None:
        """Add those of the sorted `classes` that are new, without any weight."""
        known = self.classes_
        if set(known.tolist()).issuperset(classes.tolist()):
            return
        merged = _merge_classes(known, classes)
        positions = known.searchsorted(np.setdiff1d(merged, known))
        # After a batch fit a new class starts below the others, so it changes no other prediction.
        is_streamed = self.updates_ is not None and self.updates_.calibration.size > 0
        is_neutral = is_streamed and not self.is_multilabel
        intercept = 0.0 if is_neutral else min(self.intercept_.min(), -self.margin / 2)
        if self.updates_ is not None:
            self.updates_.insert_outputs(positions, self.intercept_prior * self._has_intercept())
        self._insert_outputs(positions, intercept * self._has_intercept())
        if user_classes := self.get_user_classes():
            class_indices = merged.searchsorted(known)[user_classes.class_indices]
            self.user_classes_ = replace(user_classes, class_indices=class_indices)
        self.classes_ = merged

    def allow_classes(self, label_users: Array | None, class_indices: Array) -> None:
        """Where classes belong to users, give each row of `label_users` its class."""
        if label_users is not None and (user_classes := self.get_user_classes()):
            count = self.classes_.size
            self.user_classes_ = user_classes.add_labels(label_users, class_indices, count)

    @property
    def _loss(self) -> int:
        return ONE_VS_ALL if self.is_multilabel else MULTICLASS

    def _validate_target(self, rows: TrainingRows) -> Target:
        """Return the target as the kind that the model has learned so far."""
        target = Target.from_labels(rows.target, len(rows), self, self.target_kind)
        if self.is_multilabel:
            return target.with_kind("multi-label")
        if target.kind != "multi-label" or not self.accepts_label_sets:
            target.require_classes(self)
        elif self.is_fitted:
            raise InputError("y holds label sets, but this model has learned one label per row.")
        elif not target.indicator.shape[1]:
            raise InputError("Every label set in the first batch is empty, so there is no class.")
        return target

    def _get_online_cost(self, matrix: Matrix) -> float:
        """Return the inverse of the slack variance, which is `2 C` for a squared hinge loss."""
        require_rows_and_columns(matrix, self)
        if self.updates_ is None:
            self._validate_arguments()
        return 2 * self._resolve_cost(compute_squared_norm(matrix))

    def _validate_arguments(self) -> None:
        raise NotImplementedError

    def _resolve_cost(self, squared_norm: float) -> float:
        raise NotImplementedError

    def _get_class_factors(self, class_totals: Array) -> Array:
        """Return the factor of `class_weight` on each class's cost."""
        raise NotImplementedError

    def _insert_outputs(self, positions: Array, intercept: float) -> None:
        """Insert a class without weights before each of the sorted class indices `positions`."""
        raise NotImplementedError

    def _set_inverse_temperature(self, inverse_temperature: float) -> None:
        raise NotImplementedError


def compute_balancing_factors(class_totals: Array) -> Array:
    """Return the factors of `class_weight="balanced"` for the totals of a stream."""
    mean = class_totals.sum() / np.count_nonzero(class_totals)
    ratios: Array = np.clip(class_totals / mean, 1 / _MAX_BALANCING_FACTOR, _MAX_BALANCING_FACTOR)
    return 1 / ratios


def split_rows(matrix: Matrix, n_outputs: int) -> Iterator[tuple[slice, Matrix]]:
    """Yield at least one range of rows with its matrix, each with a bounded number of scores."""
    n_rows, size = matrix.shape[0], max(1, _BATCH_SCORE_COUNT // n_outputs)
    for start in range(0, max(n_rows, 1), size):
        rows = slice(start, min(start + size, n_rows))
        yield rows, matrix if n_rows <= size else matrix.take_rows(np.arange(start, rows.stop))


def _has_strings(classes: Array) -> bool:
    return classes.dtype.kind in "US"


def _merge_classes(known: Array, classes: Array) -> Array:
    if not known.size:
        return classes
    if _has_strings(known) != _has_strings(classes):
        raise InputError(
            f"The label {classes[0].item()!r} and the class {known[0].item()!r} have different "
            "types. Pass all strings or all numbers."
        )
    return np.union1d(known, classes)
