"""The classifier for label sets and for many classes."""

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.base.arguments import require_number
from sparsefeat.base.parallel import resolve_n_jobs
from sparsefeat.data.label_sets import build_indicator, format_label_sets
from sparsefeat.data.matrix import Matrix, stack_rows
from sparsefeat.data.rows import TrainingRows
from sparsefeat.data.target import Target
from sparsefeat.data.validation import validate_sample_weight
from sparsefeat.errors import InputError, SpecError
from sparsefeat.linear_model import calibration
from sparsefeat.linear_model.calibration import Calibration, ScoreSample
from sparsefeat.linear_model.classifier import LinearClassifier
from sparsefeat.linear_model.sparse_weights import SparseWeights
from sparsefeat.linear_model.user_classes import list_user_labels
from sparsefeat.templates.classes import Class

if TYPE_CHECKING:
    from scipy.sparse import csr_array
    from sklearn.utils import Tags

    from sparsefeat.linear_model.one_vs_all_training import FittedWeights

# Every row gets its best label unless at least this fraction of the training rows has none.
_MIN_EMPTY_FRACTION = 0.02
# Fewer held-out rows rarely share a word with the others, so a fit would ignore the scores.
_MIN_CALIBRATION_ROWS = 12
# Without a batch fit to choose a threshold, a label of a set has probability 0.5 at this score.
_ONLINE_THRESHOLD_SCORE = -0.25


class OneVsAllClassifier(LinearClassifier):
    """A linear support vector machine for each class: for one label per row, or a set of labels.

    Choose it for tagging, for many classes, and for most text. Time and memory follow the
    support vectors and the stored weights, not the columns times the classes.

    `y` has one label per row, a list or set of labels per row, or is a 0/1 indicator matrix.
    `predict` returns the same form. For label sets, the probabilities of a row need not sum to 1.

    Parameters
    ----------
    C : float or "auto"
        The cost of a training error, as in `LinearSVC`. For rows of unit length, "auto" is 2 for
        one label, 1 for label sets and 0.5 for sets of rare labels.
    hierarchy : Hierarchy, its tree, or a list of Hierarchy, optional
        For one label per row: each group of classes gets a classifier too, and a class's score is
        the weighted mean of its own and its groups'. The weights get denser. It is ignored where
        classes belong to users.
    naive_bayes : float
        From 0 up to 1: the fraction of each weight's prior variance that follows its column's
        naive Bayes log-count ratio for the class. 0 regularizes all columns equally.
    prune : float
        The fraction of each class's sum of squared weights that may be dropped. Small models
        keep all their weights.
    threshold : float or "auto"
        For label sets, the probability from which a label is predicted. "auto" maximizes
        micro-F1 on held-out training rows.
    standardize : bool
        Solve as if each column whose values are larger than 1 had been standardized.
    class_weight : "balanced" or mapping, optional
        For one label per row, a factor on the cost of each class's rows. Where classes belong to
        users, "balanced" gives each class of each user the same total.
    calibrate : bool
        Fit `predict_proba` and `threshold` on held-out rows, which takes about half as long
        again. Without it, a label set has the classes whose scores are positive.
    tol : float
        Stop when a class's duality gap is under this fraction of its objective.
    max_iter : int
        The maximum number of passes for each class. Reaching it gives a warning.
    random_state : int, optional
        Seeds the row order and the held-out rows.
    n_jobs : int, optional
        Threads over the classes; -1 is every core. The result does not depend on it.

    Attributes
    ----------
    classes_, intercept_, C_
        The sorted classes, their biases, and the cost that was used.
    threshold_, min_labels_
        For label sets: the probability threshold, and 1 if each row gets its best label anyway,
        because almost all training rows had a label.
    user_classes_
        Exists only if each user has their own classes. A row then trains, and is scored
        against, only its user's.

    Examples
    --------
    >>> import sparsefeat as sf
    >>> X = [[1, 0, 0], [1, 1, 0], [0, 1, 0], [0, 0, 1]] * 5
    >>> tags = [["bread"], ["bread", "yeast"], ["yeast"], ["knives"]] * 5
    >>> model = sf.OneVsAllClassifier().fit(X, tags)
    >>> model.predict([[1, 1, 0], [0, 0, 1]]).tolist()
    [['bread', 'yeast'], ['knives']]
    >>> model.predict_top_k([[1, 0, 0]], k=1).labels.tolist()
    [['bread']]
    """

    accepts_label_sets, margin = True, 2.0
    calibration_: Calibration | None
    label_format_: str | None

    def __init__(
        self,
        C: float | str = "auto",
        *,
        hierarchy: Any = None,
        naive_bayes: float = 0.8,
        prune: float = 0.03,
        threshold: float | str = "auto",
        standardize: bool = True,
        class_weight: Mapping[Any, float] | str | None = None,
        calibrate: bool = True,
        tol: float = 0.1,
        max_iter: int = 1000,
        random_state: int | None = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.C = C
        self.hierarchy = hierarchy
        self.naive_bayes = naive_bayes
        self.prune = prune
        self.threshold = threshold
        self.standardize = standardize
        self.class_weight = class_weight
        self.calibrate = calibrate
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state
        self.n_jobs = n_jobs

    @property
    def is_multilabel(self) -> bool:
        return vars(self).get("label_format_") is not None

    def predict(self, X: Any) -> Any:
        """Return each row's class, or its label set in the form that `fit` received."""
        if not self.is_multilabel or self.label_format_ is None:
            return super().predict(X)
        return format_label_sets(self.predict_indicator(X), self.classes_, self.label_format_)

    def predict_indicator(self, X: Any) -> csr_array:
        """Return the predicted labels as a Boolean `csr_array` of rows by `classes_`."""
        self.require_fitted("weights_")
        min_score = 0.0 if self.is_multilabel else np.inf
        if self.is_multilabel and self.calibration_ is not None:
            min_score = self.calibration_.invert_probability(self.threshold_)
        row_indices, class_indices, row_count = [], [], 0
        for scores in self._iter_scores(X):
            is_label = scores >= min_score
            is_label[np.arange(len(scores)), scores.argmax(axis=1)] |= self.min_labels_ > 0
            batch_rows, batch_classes = np.divmod(np.flatnonzero(is_label), self.classes_.size)
            row_indices.append(batch_rows + row_count)
            class_indices.append(batch_classes)
            row_count += len(scores)
        shape = row_count, self.classes_.size
        return build_indicator(np.concatenate(row_indices), np.concatenate(class_indices), shape)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy or, for label sets, the fraction of rows whose set is exact."""
        if not self.is_multilabel:
            return super().score(X, y, sample_weight)
        predicted = self.predict_indicator(X)
        row_count = predicted.shape[0]
        target = Target.from_labels(y, row_count, self).with_kind("multi-label")
        both = Target.concatenate([Target(predicted, self.classes_, None, "lists"), target])
        is_exact = (both.indicator[:row_count] != both.indicator[row_count:]).sum(axis=1) == 0
        return float(np.average(is_exact, weights=validate_sample_weight(sample_weight, row_count)))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    @property
    def _is_calibrated(self) -> bool:
        return self.calibration_ is not None

    def _convert_to_probabilities(self, scores: Array) -> Array:
        assert self.calibration_ is not None
        return self.calibration_.compute_probabilities(scores)

    def _fit_batches(self, batches: Iterable[TrainingRows], is_streamed: bool) -> None:
        from sparsefeat.linear_model.one_vs_all_solver import SolverOptions
        from sparsefeat.linear_model.one_vs_all_training import OneVsAllTrainer

        self._validate_arguments()
        rows = _stack_batches(list(batches))
        target, users = rows.y, rows.matrix.users
        classes, loss_weights = self._compute_loss_weights(rows)
        user_classes = self._fit_user_classes(*list_user_labels(users, target), classes.size)
        if user_classes is not None and users is not None and self.class_weight == "balanced":
            # Users may give one name to classes of very different sizes.
            pairs = (user_classes.find_user_indices(users) + 1) * classes.size + target.values
            pairs, codes = np.unique(pairs, return_inverse=True)
            loss_weights = self._apply_class_weights(pairs, codes, rows.weights)
        trainer = OneVsAllTrainer(rows, loss_weights, self.standardize, self)
        rng = np.random.default_rng(self.random_state)
        folds = calibration.iter_held_out_masks(target.strata, rows.weights, rng)
        masks = list(folds) if self.calibrate else []
        self.C_ = trainer.choose_cost() if isinstance(self.C, str) else float(self.C)
        seed, n_jobs = int(rng.integers(2**32)), resolve_n_jobs(self.n_jobs)
        options = SolverOptions(self.naive_bayes, self.prune, self.tol, self.max_iter, seed, n_jobs)
        has_groups = self.hierarchy is not None and target.kind == "single-label"
        class_factor = Class(self.hierarchy) if has_groups else None
        *fold_weights, weights = trainer.solve(self.C_, options, masks, user_classes, class_factor)
        self.classes_, self.label_format_ = classes, target.label_format
        self.min_labels_ = int(np.mean(target.strata == 0) < _MIN_EMPTY_FRACTION)
        self.set_weights(*weights)
        self._fit_calibration(self._score_folds(rows, masks, fold_weights))
        self.n_iter_, self.n_visits_ = min(trainer.pass_count, self.max_iter), trainer.row_visits
        self.converged_ = trainer.pass_count <= self.max_iter
        if not self.converged_:
            self._warn_not_converged("Normalize the rows, lower C or raise max_iter.")

    def _initialize_weights(self, matrix: Matrix, target: Target) -> None:
        super()._initialize_weights(matrix, target)
        no_entries = np.zeros(1, np.int32), np.zeros(0, np.uint8), np.zeros(0, np.float32)
        self.weights_ = SparseWeights(self.classes_.size, *no_entries)
        self.label_format_ = target.label_format
        self.min_labels_ = int(np.mean(target.strata == 0) < _MIN_EMPTY_FRACTION)
        self._fit_calibration([])
        if self.is_multilabel:
            self.intercept_ -= self.margin / 2
            if self.calibration_ is not None:
                offset = -_ONLINE_THRESHOLD_SCORE * float(self.calibration_.slopes[0])
                self.calibration_ = replace(self.calibration_, offset=offset)

    def _has_intercept(self) -> bool:
        return True

    def _set_inverse_temperature(self, inverse_temperature: float) -> None:
        if self.calibration_ is not None:
            self.calibration_ = Calibration(
                np.zeros(0), np.array([inverse_temperature]), 0.0, False
            )

    def _compute_loss_weights(self, rows: TrainingRows) -> tuple[Array, Array]:
        """Return the classes, and each row's weight including `class_weight`."""
        if not rows.weights.any():
            raise InputError("There are no rows with a positive weight: all weights are zero.")
        if rows.y.kind != "multi-label":
            classes, codes = rows.y.require_classes(self)
            return classes, self._apply_class_weights(classes, codes, rows.weights)
        if self.class_weight is not None:
            raise SpecError("class_weight does not apply to label sets. Use threshold instead.")
        if rows.y.classes is None or not rows.y.indicator.nnz:
            raise InputError("Every label set in y is empty, so there is nothing to learn.")
        return rows.y.classes, rows.weights

    def _score_folds(
        self, rows: TrainingRows, masks: Sequence[Array], fold_weights: Sequence[FittedWeights]
    ) -> list[ScoreSample]:
        """Score each mask's rows with the weights that were fitted without them."""
        fold_model, samples = copy(self), []
        fold_model.store_input_names(None)
        for mask, weights in zip(masks, fold_weights, strict=True):
            fold_model.set_weights(*weights)
            remaining = np.flatnonzero(mask)
            for scores in fold_model._iter_scores(rows.matrix.take_rows(mask)):
                batch, remaining = np.split(remaining, [len(scores)])
                labels = rows.y.indicator[batch]
                samples.append(calibration.summarize_scores(scores, labels, rows.weights[batch]))
        return samples

    def _fit_calibration(self, samples: list[ScoreSample]) -> None:
        self.calibration_ = Calibration.from_default(self.is_multilabel) if self.calibrate else None
        self.threshold_ = 0.5 if isinstance(self.threshold, str) else float(self.threshold)
        if sum(len(sample.scores) for sample in samples) < _MIN_CALIBRATION_ROWS:
            return
        sample, knots = calibration.concatenate_samples(samples), calibration.ONE_VS_ALL_KNOTS
        self.calibration_ = calibration.fit_calibration(sample, self.is_multilabel, knots)
        if self.is_multilabel and self.threshold == "auto":
            threshold = calibration.select_f1_threshold(sample, self.calibration_, self.min_labels_)
            self.threshold_ = threshold

    def _validate_arguments(self) -> None:
        super()._validate_arguments()
        for name, value in (("naive_bayes", self.naive_bayes), ("prune", self.prune)):
            require_number(self, name, value, "at least 0 and below 1", lambda x: 0 <= x < 1)
        if self.threshold != "auto":
            rule = "'auto', or with calibrate=True a probability"
            is_allowed = bool(self.calibrate)
            require_number(
                self, "threshold", self.threshold, rule, lambda p: is_allowed and 0 <= p <= 1
            )


def _stack_batches(batches: list[TrainingRows]) -> TrainingRows:
    if not batches:
        raise InputError("There are no rows with a positive weight to learn from.")
    return TrainingRows(
        stack_rows([batch.matrix for batch in batches]),
        Target.concatenate([batch.y for batch in batches]),
        np.concatenate([batch.weights for batch in batches]),
    )
