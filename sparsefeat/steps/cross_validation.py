"""Scoring candidate sets of columns by cross-validation or on held-out rows."""

from collections.abc import Callable, Iterable
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral, Real
from typing import Any

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.base.estimator import has_methods
from sparsefeat.base.external import as_predictor, convert_model_input, get_weight_option
from sparsefeat.base.predictor import Predictor
from sparsefeat.base.step import Step
from sparsefeat.data.matrix import ColumnSet
from sparsefeat.data.rows import TrainingRows
from sparsefeat.data.target import Target
from sparsefeat.errors import InputError, SpecError
from sparsefeat.linear_model import JointClassifier, OneVsAllClassifier, RidgeRegressor
from sparsefeat.linear_model.base import prepare_model_matrix
from sparsefeat.steps.column_profile import ColumnProfile

# Maps a fold's training rows to sets of increasing column indices.
type CandidateGenerator = Callable[[TrainingRows], Iterable[Array]]
type FoldRows = tuple[TrainingRows, TrainingRows]
type Fold = tuple[Array, Array]

# From this many rows on, one held-out fifth is precise enough, at a fifth of the cost.
_MIN_HOLDOUT_ROWS = 5000
# Above this fraction of one class, accuracy hardly depends on the other classes.
_MAX_MAJORITY_FRACTION = 0.9
_MAX_PRECISE_COLUMNS = 100


@dataclass(eq=False)
class CrossValidator:
    """Trains a model on some rows, with some columns, and scores it on the other rows.

    Parameters
    ----------
    rows : TrainingRows
        Labeled and not centered.
    estimator : estimator, optional
        It is cloned. The default is `JointClassifier`, `OneVsAllClassifier` for label sets, or
        `RidgeRegressor` for a continuous target, on standardized continuous features.
    split : "auto", float, int, boolean mask, splitter or list of index pairs
        A float holds out that fraction of each class, an int is a fold count, and a mask marks
        the development rows. "auto" is 5 folds below 5,000 rows and 0.2 from there on.
    scoring : str or callable, optional
        A scikit-learn scorer; higher is better. The default is the estimator's `score`, with equal
        weight for each class if one has over 90% of the rows.
    n_jobs : int, optional
        Fits that run at once, as in joblib.
    random_state : int
        Seeds the split.
    """

    rows: TrainingRows
    estimator: Any = None
    split: Any = "auto"
    scoring: Any = None
    n_jobs: int | None = None
    random_state: int | None = 0

    def __post_init__(self) -> None:
        self.folds = make_folds(self.split, self.rows.y, self.random_state)

    def score_candidates(self, generate_candidates: CandidateGenerator) -> Array:
        """Return each candidate's score, averaged over the folds.

        `generate_candidates` receives each fold's training rows only, so the development rows
        cannot leak into it. It must return the same number of column sets for every fold.
        """
        per_fold = [generate_candidates(train) for train, _ in self._fold_rows]
        tasks = (
            (self.estimator, self.scoring, fold, columns)
            for fold, column_sets in zip(self._prepared_folds, per_fold, strict=True)
            for columns in column_sets
        )
        scores = np.array(self._run_tasks(_score_fold, tasks), np.float64)
        return np.asarray(scores.reshape(len(self.folds), -1).mean(axis=0))

    def predict_out_of_fold(self, predict: Callable[[Any, Any, Array], Array]) -> Array:
        """Return `predict(model, X, y)` for each row, or NaN for one that is never held out."""
        tasks = ((self.estimator, predict, fold) for fold in self._prepared_folds)
        predictions = np.full(len(self.rows), np.nan)
        results = self._run_tasks(_predict_fold, tasks)
        for (_, test), values in zip(self.folds, results, strict=True):
            predictions[test] = values
        return predictions

    @cached_property
    def _fold_rows(self) -> list[FoldRows]:
        return [(self.rows.take(train), self.rows.take(test)) for train, test in self.folds]

    @cached_property
    def _prepared_folds(self) -> list[FoldRows]:
        folds = []
        for train, test in self._fold_rows:
            matrices = [train.matrix, test.matrix]
            if self.estimator is None:
                matrices = list(map(ColumnProfile.from_matrix(train.matrix).standardize, matrices))
            train_matrix, test_matrix = map(prepare_model_matrix, matrices)
            folds.append((train.with_matrix(train_matrix), test.with_matrix(test_matrix)))
        return folds

    def _run_tasks(
        self, function: Callable[..., Any], tasks: Iterable[tuple[Any, ...]]
    ) -> list[Any]:
        from joblib import Parallel, delayed

        # Our models release the GIL. Others may hold it, or share a random state as liblinear does.
        is_builtin = self.estimator is None or isinstance(self.estimator, Predictor)
        parallel = Parallel(self.n_jobs, prefer="threads" if is_builtin else "processes")
        return list(parallel(delayed(function)(*arguments) for arguments in tasks))


class ValidatingStep(Step):
    """Base of the steps whose parameters configure a `CrossValidator`."""

    estimator: Any
    development: Any
    scoring: Any
    n_jobs: int | None
    random_state: int | None

    def _build_validator(self, rows: TrainingRows) -> CrossValidator:
        return CrossValidator(
            rows, self.estimator, self.development, self.scoring, self.n_jobs, self.random_state
        )


def declare_target_kind(rows: TrainingRows, estimator: object) -> TrainingRows:
    """Return `rows` with integer labels interpreted as `estimator` requires."""
    return replace(rows, target=rows.y.with_kind(as_predictor(estimator).target_kind))


def fit_estimator_copy(estimator: object, rows: TrainingRows) -> Any:
    """Return a copy of `estimator`, fitted to `rows`."""
    if not has_methods(estimator, "fit"):
        raise SpecError(f"estimator must be a model such as LinearSVC(), got {estimator!r}.")
    if isinstance(estimator, Predictor):
        return deepcopy(estimator).fit_rows(declare_target_kind(rows, estimator))
    from sklearn.base import clone

    model = clone(estimator, safe=False)
    as_predictor(model).fit_rows(rows)
    return model


def make_folds(split: Any, target: Target, random_state: int | None) -> list[Fold]:
    """Return pairs of training and development row indices; see `CrossValidator` for `split`."""
    n_rows = len(target)
    if isinstance(split, str) and split == "auto":
        split = 5 if n_rows < _MIN_HOLDOUT_ROWS else 0.2
    if isinstance(split, Real):
        folds = _make_stratified_folds(split, target, random_state)
    elif has_methods(split, "get_n_splits"):
        folds = list(split.split(np.zeros((n_rows, 1)), target.labels))
    else:
        folds = _parse_explicit_folds(split, n_rows)
    folds = [(np.asarray(train), np.asarray(test)) for train, test in folds]
    if not folds or any(train.size == 0 or test.size == 0 for train, test in folds):
        raise InputError(
            f"The development split leaves no rows to train on or none to score on, of {n_rows} "
            f"(n_samples={n_rows}). Pass more rows or another split."
        )
    if max(rows.max() for fold in folds for rows in fold) >= n_rows:
        raise InputError(_format_row_mismatch(n_rows))
    return folds


def _make_stratified_folds(split: Any, target: Target, random_state: int | None) -> list[Fold]:
    """Shuffle the rows and assign those of each class to the folds round-robin."""
    is_count = isinstance(split, Integral)
    if not (split >= 2 if is_count else 0 < split < 1):
        raise SpecError(
            f"development={split!r} is neither a fraction between 0 and 1 nor 2 or more folds."
        )
    order = np.random.default_rng(random_state).permutation(len(target))
    if target.classes is not None:
        codes = target.strata
        # The only row of a class could never be predicted, so it always trains.
        order = order[np.bincount(codes)[codes[order]] > 1]
        order = order[np.argsort(codes[order], kind="stable")]
    if is_count:
        # R squared needs two rows in a fold.
        n_folds = min(split, max(order.size // 2, 2))
        test_sets = [order[start::n_folds] for start in range(n_folds)]
    else:
        test_sets = [order[np.diff(np.floor(np.arange(order.size + 1) * split + 0.5)) > 0]]
    return [(np.delete(np.arange(len(target)), test), np.sort(test)) for test in test_sets]


def _parse_explicit_folds(split: Any, n_rows: int) -> list[Fold]:
    if isinstance(split, list | tuple) and all(isinstance(pair, list | tuple) for pair in split):
        return list(split)
    mask = np.asarray(split)
    if mask.dtype != bool or mask.ndim != 1:
        raise SpecError(
            "development takes a fraction of the rows, a number of folds, a boolean mask of the "
            f"development rows, a splitter or a list of (train, test) indices; got {split!r:.80}."
        )
    if mask.size != n_rows:
        raise InputError(_format_row_mismatch(n_rows))
    return [(np.flatnonzero(~mask), np.flatnonzero(mask))]


def _format_row_mismatch(n_rows: int) -> str:
    return (
        f"The development split was made for other rows than the {n_rows:,} that reach this step. "
        "After a row filter, or inside cross-validation, pass a fraction or a number of folds."
    )


def _balance_skewed_classes(test: TrainingRows, training_target: Target) -> TrainingRows:
    """Give each class the same total weight, if one dominates the training rows."""
    if training_target.kind != "single-label":
        return test
    if training_target.class_counts.max() <= _MAX_MAJORITY_FRACTION * len(training_target):
        return test
    totals = np.bincount(test.y.values, test.weights)[test.y.values]
    return replace(test, sample_weight=test.weights / np.where(totals > 0, totals, 1))


def _score_fold(estimator: object, scoring: object, fold: FoldRows, columns: Array) -> float:
    train, test = (rows.with_matrix(rows.matrix.take_columns(columns)) for rows in fold)
    model, X = _fit_fold(estimator, train, test, calibrate=scoring is not None)
    test = test if scoring is not None else _balance_skewed_classes(test, train.y)
    options = get_weight_option(test.sample_weight)
    if scoring is None and has_methods(model, "score"):
        return float(model.score(X, test.y.labels, **options))
    from sklearn.metrics import check_scoring

    return float(check_scoring(model, scoring)(model, X, test.y.labels, **options))


def _predict_fold(estimator: object, predict: Callable[..., Array], fold: FoldRows) -> Array:
    return predict(*_fit_fold(estimator, *fold, calibrate=True), fold[1].y.labels)


def _fit_fold(
    estimator: object, train: TrainingRows, test: TrainingRows, calibrate: bool
) -> tuple[Any, Any]:
    """Return a model fitted to `train`, and the matrix of `test` in the form that it accepts."""
    # External estimators would keep a weight per class for every unused hashed column.
    used = ColumnSet(train.n_columns, train.matrix.indices).columns()
    if used.size < train.n_columns:
        train, test = (rows.with_matrix(rows.matrix.take_columns(used)) for rows in (train, test))
    is_continuous = train.y.classes is None
    if train.y.kind == "multi-label":
        estimator = OneVsAllClassifier() if estimator is None else estimator
        if not train.n_columns:  # One empty column leaves the intercepts.
            train, test = (
                rows.with_matrix(replace(rows.matrix, n_columns=1, layout=None))
                for rows in (train, test)
            )
    if not train.n_columns:
        from sklearn.dummy import DummyClassifier, DummyRegressor

        is_continuous |= as_predictor(estimator).target_kind == "continuous"
        model = DummyRegressor() if is_continuous else DummyClassifier()
        model.fit(np.zeros((len(train), 1)), train.y.labels, train.sample_weight)
        return model, np.zeros((len(test), 1))
    if estimator is None and is_continuous:
        estimator = RidgeRegressor()
    elif estimator is None:
        # With few columns, the solver's error at its default `tol` would hide one column's effect.
        options = {"tol": 0.002} if train.n_columns <= _MAX_PRECISE_COLUMNS else {}
        estimator = JointClassifier(calibrate=calibrate).set_params(**options)
    model = fit_estimator_copy(estimator, train)
    return model, convert_model_input(model, test.matrix)
