"""A model's scores on labeled records, also with fewer columns or another `n_features`."""

import math
import warnings
from collections import Counter
from copy import copy
from functools import cached_property
from operator import contains
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from sparsefeat.arrays import Array
from sparsefeat.base.estimator import has_methods
from sparsefeat.base.external import convert_model_input
from sparsefeat.data.columns import ColumnBatch
from sparsefeat.data.hashing import fold_hashes
from sparsefeat.data.label_sets import build_indicator
from sparsefeat.data.layout import Layout
from sparsefeat.data.matrix import Matrix
from sparsefeat.data.rows import TrainingRows
from sparsefeat.data.strings import format_category
from sparsefeat.data.target import Target, TargetKind
from sparsefeat.errors import InputError, SpecError
from sparsefeat.explain import Explainer
from sparsefeat.features.assembly import find_distinct_keys
from sparsefeat.features.naming import get_vocabulary_names
from sparsefeat.linear_model.classifier import LinearClassifier
from sparsefeat.steps.cross_validation import fit_estimator_copy
from sparsefeat.workflows.decisions import NO_LABEL, DecisionOptions, DecisionPolicy
from sparsefeat.workflows.labels import count_classes
from sparsefeat.workflows.metrics import create_metrics
from sparsefeat.workflows.models import get_class_names, is_classifier, is_multilabel

_CURVE_POINTS = 10
_MAX_TEMPLATES = 20
_BATCH_ROWS = 1000


class AblationResult(NamedTuple):
    """A template's columns, and the score without them and with them alone."""

    name: str
    columns: int
    without: float
    alone: float


class ModelEvaluation:
    """Labels are compared as canonical strings. The score is accuracy, or R² in a regression.

    With label sets, each of `targets` is a list, each of `predictions` is the best label, and the
    score is precision at 1. `metrics` and `results` are those of `evaluate`.
    """

    def __init__(self, model: Any, records: Any, labels: Any, training: Any = None) -> None:
        self.layout, self.model, self.explainer = (
            validate_report_model(model),
            model,
            Explainer(model),
        )
        self.featurizer, self.estimator = model[0], model[-1]
        self.form = self.explainer.form if self.explainer.is_linear else None
        self.classes = get_class_names(model) if is_classifier(model) else []
        self.is_multilabel = is_multilabel(model)
        self.records, self.matrix, self.target = self._prepare_rows(records, labels)
        self.targets = self.target.labels
        self.training = None if training is None else self._prepare_rows(*training)
        self.metrics = create_metrics(model)
        self.metrics.add(self.records, self.target)
        self.results: dict[str, Any] = self.metrics.compute_metrics()
        self.policy = DecisionPolicy(model, DecisionOptions()) if self.classes else None
        if self.policy and self.policy.has_rule:
            self.predictions = np.array([name for [name] in self.predicted_sets])
        else:
            self.predictions = self._predict(self.estimator, self.matrix)
        self.score = self.compute_score(self.predictions)

    @cached_property
    def predicted_sets(self) -> list[list[str]]:
        """Each row's labels under the model's stored thresholds, best first."""
        assert self.policy is not None
        rows: list[list[str]] = []
        for decisions in self.policy.iter_decisions(self.records):
            start = len(rows)
            rows += ([] for _ in range(decisions.n_records))
            for row, label in zip(decisions.records, decisions.labels, strict=True):
                if label != NO_LABEL:
                    rows[start + row].append(self.policy.names[label])
        return rows

    @cached_property
    def class_counts(self) -> Counter[str]:
        return count_classes(self.target)

    def compute_score(self, predictions: Array, rows: Array | slice = slice(None)) -> float:
        if self.classes:
            return float(self._find_hits(predictions)[rows].mean())
        predictions, targets = predictions[rows], self.targets[rows]
        error, variance = np.mean((predictions - targets) ** 2), targets.var()
        return float(1 - error / variance if variance else error == 0)

    def _find_hits(self, predictions: Array) -> Array:
        if not self.is_multilabel:
            return np.asarray(predictions == self.targets)
        return np.array(list(map(contains, self.targets, predictions.tolist(), strict=True)))

    def find_true_class(self, row: int) -> str | None:
        """Return the row's true label that scores highest, among those that the model has."""
        assert self.form is not None
        scores = self.form.multiply_matrix(self.matrix.take_rows(np.array([row])))[0]
        scores += self.form.intercept
        indices = self._true_classes[[row]].indices
        return self.classes[indices[scores[indices].argmax()]] if indices.size else None

    @cached_property
    def _true_classes(self) -> csr_array:
        """The indicator of rows by the model's classes."""
        assert self.target.classes is not None
        indices = {name: index for index, name in enumerate(self.classes)}
        columns = np.array([indices.get(name, -1) for name in self.target.classes.tolist()], int)
        rows, codes = self.target.indicator.nonzero()
        is_known = columns[codes] >= 0
        shape = len(self.target), len(self.classes)
        return build_indicator(rows[is_known], columns[codes][is_known], shape)

    def rank_errors(self) -> Array:
        """Return the rows with a wrong best label, in decreasing order of its margin."""
        if not self.classes:
            errors = np.abs(self.predictions - self.targets)
            return np.argsort(-errors, kind="stable")[: np.count_nonzero(errors)]
        wrong = np.flatnonzero(~self._find_hits(self.predictions))
        if self.is_multilabel:
            wrong = wrong[[bool(self.predicted_sets[row]) for row in wrong]]
        if self.form is None:
            return wrong
        scores = self.form.multiply_matrix(self.matrix.take_rows(wrong))
        scores += self.form.intercept
        users = None if self.matrix.users is None else self.matrix.users[wrong]
        best_scores = self.form.restrict_scores(scores.copy(), users).max(axis=1)
        is_true = self._true_classes[wrong].toarray()
        true_scores = scores.max(axis=1, where=is_true, initial=-np.inf)
        # A class that the model never saw says nothing about its weights, so those rows come last.
        margin = np.where(is_true.any(axis=1), best_scores - true_scores, -1)
        return wrong[np.argsort(-margin, kind="stable")]

    def compute_curve(self) -> list[tuple[float, float]]:
        """Return the score with only the columns that matter most, for growing numbers of them."""
        order = np.argsort(-self._importance, kind="stable")
        order = order[~self._is_bias[order]]
        if not order.size:
            return []
        sizes = np.geomspace(1, order.size, _CURVE_POINTS).round().astype(int)
        return [(size, self.score_columns(order[:size])) for size in np.unique(sizes).tolist()]

    def compute_ablation(self) -> tuple[list[AblationResult], int]:
        """Return the templates that matter most, by score without them, and the template count."""
        block_columns: dict[str, list[Array]] = {}
        for index, block in enumerate(self.layout.blocks):
            arrays = np.arange(*self.layout.bounds[index : index + 2])
            if block.kind != "bias" and arrays.size:
                block_columns.setdefault(block.name, []).append(arrays)
        by_name = {name: np.concatenate(parts) for name, parts in block_columns.items()}
        ranked = sorted(by_name, key=lambda name: -self._importance[by_name[name]].sum())
        all_columns, rows = np.arange(self.matrix.n_columns), []
        for name in ranked[:_MAX_TEMPLATES] if len(ranked) > 1 else ():
            columns = by_name[name]
            scores = map(self.score_columns, (np.delete(all_columns, columns), columns))
            rows.append(AblationResult(name, by_name[name].size, *scores))
        return sorted(rows, key=lambda row: row.without), len(ranked)

    def collect_hashes(self) -> list[Array]:
        """Return each hashed block's distinct hashes in the training rows, or else the others."""
        plan, records = self.featurizer.plan, (self.training or (self.records,))[0]
        block_hashes: dict[int, list[Array]] = {index: [] for index in self._hashed_blocks}
        for streams in plan.map_batches(plan.iter_batches(records), plan.compute_streams, 1):
            for index, arrays in block_hashes.items():
                arrays.append(find_distinct_keys([streams[index].hashes], None))
        return [find_distinct_keys(arrays, None) for arrays in block_hashes.values()]

    def estimate_name_counts(self) -> list[float]:
        """Estimate how many names each hashed block saw in training, from the columns they fill."""
        n_features = self.featurizer.n_features or 2**32
        filled = [self.featurizer.keys_[index].size for index in self._hashed_blocks]
        if n_features in filled:
            return []
        return [-n_features * math.log1p(-size / n_features) for size in filled]

    @cached_property
    def _hashed_blocks(self) -> list[int]:
        return [n for n, b in enumerate(self.featurizer.plan.blocks) if not get_vocabulary_names(b)]

    @cached_property
    def _is_bias(self) -> Array:
        return self.layout.repeat_per_column([block.kind == "bias" for block in self.layout.blocks])

    @cached_property
    def _importance(self) -> Array:
        """The range of a column's weights, times the mean magnitude of a value in its block."""
        assert self.form is not None
        form, matrix = self.form, self.training[1] if self.training else self.matrix
        spread = form.compute_weight_ranges() if self.classes else abs(form.get_output_weights(0))
        blocks = self.layout.repeat_per_column(np.arange(len(self.layout.blocks)))
        entry_blocks, count = blocks[matrix.indices], len(self.layout.blocks)
        stored = np.maximum(np.bincount(entry_blocks, minlength=count), 1)
        sizes = (np.bincount(entry_blocks, np.abs(matrix.data), count) / stored)[blocks]
        # A measurement's level goes to the intercept; only its deviation tells rows apart.
        numeric = [block.kind == "numeric" for block in self.layout.blocks]
        numbers = np.flatnonzero(self.layout.repeat_per_column(numeric))
        if numbers.size and matrix.fits_dense_limit(numbers.size):
            sizes[numbers] = matrix.take_columns(numbers).toarray().std(axis=0)
        return np.asarray(spread * sizes)

    @cached_property
    def _mean_scores(self) -> Array:
        assert self.form is not None
        scores = self.form.multiply_matrix(self.matrix)
        return np.asarray(scores.mean(0) + self.form.intercept)

    def score_columns(self, columns: Array) -> float:
        """Return the score with only these columns and the biases."""
        is_kept = self._is_bias.copy()
        is_kept[columns] = True
        kept = np.flatnonzero(is_kept)
        if self.training:
            return self._score_retrained(kept)
        assert self.form is not None
        scores = self.form.multiply_matrix(self.matrix.take_columns(kept), kept)
        # The intercept was fitted beside all columns, and alone would dominate the few that remain.
        scores += self._mean_scores - scores.mean(axis=0)
        self.form.restrict_scores(scores, self.matrix.users)
        predictions = np.array(self.classes)[scores.argmax(1)] if self.classes else scores[:, 0]
        return self.compute_score(predictions)

    @cached_property
    def _training_rows(self) -> TrainingRows:
        assert self.training is not None
        _, matrix, target = self.training
        if (names := target.classes) is None:
            return TrainingRows(matrix, target)
        if unknown := set(names.tolist()) - set(self.classes):
            raise InputError(f"training has a class that the model lacks: {min(unknown)!r}.")
        # Arguments such as class_weight name the classes in their original type.
        classes = self.estimator.classes_[[self.classes.index(name) for name in names.tolist()]]
        return TrainingRows(matrix, target.replace_classes(classes))

    def _score_retrained(self, kept: Array) -> float:
        estimator, rows = copy(self.estimator), self._training_rows
        if isinstance(estimator, LinearClassifier):
            estimator.calibrate = False
        with warnings.catch_warnings():
            # A fit on one or two columns need not converge to show that they are too few.
            warnings.filterwarnings("ignore", ".*converge")
            fitted = fit_estimator_copy(estimator, rows.with_matrix(rows.matrix.take_columns(kept)))
        return self.compute_score(self._predict(fitted, self.matrix.take_columns(kept)))

    def _prepare_rows(self, records: Any, labels: Any) -> tuple[ColumnBatch, Matrix, Target]:
        columns = self.featurizer.plan.collect_columns(self.model.convert_records(records))
        if not len(columns):
            raise InputError("A report needs at least one labeled row.")
        target = Target.from_labels(labels, len(columns), self.estimator)
        if not self.classes and target.has_strings:
            raise InputError("This model estimates a number, but the labels are text.")
        if target.kind == "multi-label":
            if not self.is_multilabel:
                raise InputError("The labels are sets, but this model predicts one for each row.")
            assert target.classes is not None
            target = target.replace_classes(self._normalize_labels(target.classes))
        else:
            kind: TargetKind = "single-label" if self.classes else "continuous"
            values = self._normalize_labels(target.labels)
            target = Target.from_labels(values, len(columns), self.estimator, kind)
        target = target.with_kind("multi-label" if self.is_multilabel else None)
        return columns, self.model.transform_matrix(columns), target

    def _predict(self, estimator: Any, matrix: Matrix) -> Array:
        if self.is_multilabel:
            batches = np.array_split(np.arange(matrix.shape[0]), matrix.shape[0] // _BATCH_ROWS + 1)
            best = [estimator.class_scores(matrix.take_rows(rows)).argmax(1) for rows in batches]
            return self._normalize_labels(estimator.classes_[np.concatenate(best)])
        return self._normalize_labels(estimator.predict(convert_model_input(estimator, matrix)))

    def _normalize_labels(self, labels: Array) -> Array:
        if not self.classes:
            return np.ravel(labels).astype(np.float64)
        distinct, inverse = np.unique(labels, return_inverse=True)
        return np.array(list(map(format_category, distinct.tolist())), str)[inverse]


def validate_report_model(model: Any) -> Layout:
    """Return the layout of the columns that a pipeline's model sees, or say why there is none."""
    layout = Explainer(model).columns.layout
    if layout is None or not has_methods(model, "predict"):
        raise SpecError(
            "A report needs a pipeline that starts with an sf.Featurizer, keeps its columns "
            "apart and ends in a model."
        )
    return layout


def compute_collision_rate(hashes: list[Array], n_features: int) -> float:
    """Return the fraction of names that fall in one column with another name of their block."""
    unique_count = 0
    for block_hashes in (array for array in hashes if array.size):
        columns = np.sort(fold_hashes(block_hashes, n_features))
        differs = columns[1:] != columns[:-1]
        unique_count += int(np.sum(np.append(True, differs) & np.append(differs, True)))
    return 1 - unique_count / sum(array.size for array in hashes)


def estimate_collision_rate(counts: list[float], n_features: int) -> float:
    """Return the same fraction for blocks with these numbers of names, under a uniform hash."""
    return sum(-n * math.expm1(-max(n - 1, 0) / n_features) for n in counts) / sum(counts)
