"""Scoring candidate pipelines on cross-validation folds, with a cached feature matrix."""

import warnings
from dataclasses import replace

import numpy as np
import pyarrow as pa

from sparsefeat.arrays import Array
from sparsefeat.base.estimator import has_methods
from sparsefeat.data.arrow import pack_boolean_array
from sparsefeat.data.layout import Layout
from sparsefeat.data.matrix import Matrix
from sparsefeat.data.target import Target
from sparsefeat.errors import InputError
from sparsefeat.features.featurizer import Featurizer
from sparsefeat.kernels.linear import softmax_rows
from sparsefeat.linear_model import JointClassifier, OneVsAllClassifier
from sparsefeat.linear_model.calibration import fit_inverse_temperature
from sparsefeat.linear_model.classifier import LinearClassifier
from sparsefeat.pipeline.estimator import Pipeline
from sparsefeat.templates.hierarchy import Hierarchy
from sparsefeat.workflows.class_names import append_class_name_rows
from sparsefeat.workflows.digests import compute_row_digests
from sparsefeat.workflows.folds import (
    Fold,
    assign_stratified,
    encode_column,
    fit_folds,
    keep_rare_classes,
    list_folds,
)
from sparsefeat.workflows.metrics import create_metrics
from sparsefeat.workflows.recipe_binding import BoundRecipe

_FOLD_COUNT = 5
_MIN_ROWS = 20
# More held-out rows would only resolve negligible differences.
_SUFFICIENT_HELD_OUT_ROWS = 10_000
# Stored values times the cost of each, over all folds of one candidate: about two seconds.
_COST_BUDGET = 3e7
# Larger input is sampled.
_MAX_INPUT_BYTES = 40 * 2**20


class FoldScorer:
    """The folds of the training rows, and the feature matrix that candidates reuse."""

    def __init__(self, bound: BoundRecipe, rows: pa.Table, target: Target) -> None:
        if len(rows) < _MIN_ROWS:
            raise InputError(f"tune=True needs at least {_MIN_ROWS} labeled rows, got {len(rows)}.")
        if rows.nbytes > _MAX_INPUT_BYTES:
            fraction = max(_MAX_INPUT_BYTES / rows.nbytes, 10 * _MIN_ROWS / len(rows))
            is_sampled = np.random.default_rng(0).random(len(rows)) < fraction
            rows, target = rows.filter(pack_boolean_array(is_sampled)), target.take(is_sampled)
        digests = compute_row_digests(rows, bound.build_pipeline())
        users = encode_column(rows, next(iter(bound.roles["USER"]), None))
        self._target, self._training = target, append_class_name_rows(bound, rows, target)
        row_folds = keep_rare_classes(
            assign_stratified(target, users, digests, _FOLD_COUNT), target
        )
        if np.unique(row_folds[row_folds >= 0]).size < 2:
            raise InputError("tune=True needs more distinct rows in each class.")
        self._folds = list_folds(row_folds, digests)[::-1]
        self._scored_folds: list[Fold] = []
        self._matrix_cache: dict[str, Matrix] = {}

    @property
    def held_out_count(self) -> int:
        return sum(int(fold.held_out.sum()) for fold in self._scored_folds)

    def compute_cache_key(self, pipeline: Pipeline) -> str:
        """Return a key that is equal for pipelines with the same results on this target."""
        featurizer, *stages = pipeline
        model, classes = stages[-1], self._target.classes
        hierarchy = (
            model.hierarchy if isinstance(model, JointClassifier | OneVsAllClassifier) else None
        )
        if isinstance(hierarchy, Hierarchy) and classes is not None:
            weights = (list(hierarchy.features(name).values()) for name in classes.tolist())
            if all(class_weights == [1] for class_weights in weights):
                model.hierarchy = None
        return repr((_compute_matrix_key(featurizer), featurizer.template, stages))

    def score_pipeline(self, pipeline: Pipeline) -> tuple[float, float]:
        """Return the score and the loss on the held-out rows."""
        matrix = self._featurize_rows(pipeline[0])
        folds = self._scored_folds = self._scored_folds or self._select_folds(matrix)
        is_multilabel = self._target.kind == "multi-label"
        if isinstance(pipeline[-1], LinearClassifier) and not is_multilabel:
            pipeline[-1].calibrate = False
        score = self._measure_label_sets if is_multilabel else self._predict_fold
        # The final fit repeats the warnings of the best candidate.
        with warnings.catch_warnings(action="ignore"):
            results = list(fit_folds(pipeline, *self._training, folds, score, matrix))
        scores = np.concatenate(results)
        if is_multilabel:
            precision, micro_f1 = scores.mean(axis=0).tolist()
            return micro_f1, 1 - (precision + micro_f1) / 2
        expected = np.concatenate([self._target.values[fold.held_out] for fold in folds])
        if self._target.classes is None:
            mse = np.mean((scores - expected) ** 2)
            return float(1 - mse / (expected.var() or 1)), float(mse)
        return _compute_accuracy_and_brier(scores, expected.astype(np.int64))

    def _select_folds(self, matrix: Matrix) -> list[Fold]:
        """Return fewer folds for larger data. The count depends on size only, never on time."""
        output_count = 1 if self._target.classes is None else self._target.classes.size
        count_by_cost = round(_COST_BUDGET / (1 + matrix.data.size * (1 + output_count / 10)))
        count_by_rows = -(-_SUFFICIENT_HELD_OUT_ROWS * _FOLD_COUNT // len(self._target))
        return self._folds[: max(1, min(count_by_cost, count_by_rows))]

    def _featurize_rows(self, featurizer: Featurizer) -> Matrix:
        """Featurize, unless the previous candidate differed only in its block weights."""
        key = _compute_matrix_key(featurizer)
        if key not in self._matrix_cache:
            self._matrix_cache.clear()
            rows, target = self._training
            self._matrix_cache[key] = featurizer.fit_blocks(rows, target.labels)
        matrix = self._matrix_cache[key]
        assert matrix.layout is not None
        blocks = tuple(block.build_info() for block in featurizer.unfitted_plan.blocks)
        return replace(matrix, layout=Layout(blocks, matrix.layout.bounds))

    def _measure_label_sets(self, pipeline: Pipeline, held_out: object, fold: Fold) -> Array:
        metrics = create_metrics(pipeline)
        metrics.add(held_out, self._target.take(fold.held_out))
        result = metrics.compute_metrics()
        return np.array([[result["precision_at_1"] or 0, result["micro_f1"] or 0]], float)

    def _predict_fold(self, pipeline: Pipeline, held_out: object, fold: Fold) -> Array:
        if (classes := self._target.classes) is None:
            return np.asarray(pipeline.predict(held_out))
        if has_methods(pipeline, "decision_function"):
            margins = pipeline.decision_function(held_out)
        else:
            margins = np.log(pipeline.predict_proba(held_out) + 1e-12)
        # The classes of other users score -inf, which the calibration cannot average.
        margins = np.maximum(margins, margins[np.isfinite(margins)].min() - 1)
        margins = np.column_stack([-margins, margins]) / 2 if margins.ndim == 1 else margins
        # A row filter may have dropped every row of a class.
        scores = np.full((len(margins), classes.size), margins.min() - 1, float)
        scores[:, classes.searchsorted(pipeline.classes_)] = margins
        return scores


def _compute_matrix_key(featurizer: Featurizer) -> str:
    parameters = featurizer.get_params(deep=False) | {"template": None}
    return repr(([block.inputs for block in featurizer.unfitted_plan.blocks], parameters))


def _compute_accuracy_and_brier(scores: Array, codes: Array) -> tuple[float, float]:
    accuracy = float(np.mean(scores.argmax(axis=1) == codes))
    softmax_rows(scores, fit_inverse_temperature(scores, codes, np.ones(codes.size)))
    scores[np.arange(codes.size), codes] -= 1
    return accuracy, float(np.mean(np.sum(scores**2, axis=1)))
