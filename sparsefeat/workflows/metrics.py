"""Evaluation metrics that accumulate over batches, and over the models of several folds."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.data.target import Target
from sparsefeat.errors import suggest_name
from sparsefeat.linear_model.calibration import select_top_classes
from sparsefeat.pipeline.estimator import Pipeline
from sparsefeat.workflows.curves import compute_calibration_error, compute_roc_auc, list_coverage
from sparsefeat.workflows.decisions import NO_LABEL, DecisionOptions, DecisionPolicy, Decisions
from sparsefeat.workflows.messages import format_names
from sparsefeat.workflows.models import is_classifier

_PRECISION_RANKS = (1, 3, 5)
_MIN_PROBABILITY = 1e-15


def create_metrics(model: Pipeline, level: int | None = None) -> Metrics:
    """Return empty metrics of the kind that suits a fitted model."""
    options = DecisionOptions(level=level)
    options.check_model(model)
    if not is_classifier(model):
        return RegressionMetrics(model)
    policy = DecisionPolicy(model, options)
    return LabelSetMetrics(policy) if policy.is_multilabel else SingleLabelMetrics(policy)


class Metrics:
    """Sums and per-row values of one model's predictions. `merge` adds those of another model."""

    def __init__(self) -> None:
        self.row_count = 0
        self._counts: Counter[tuple[str, ...]] = Counter()
        self._arrays: defaultdict[str, list[Array]] = defaultdict(list)

    def add(self, records: object, target: Target) -> None:
        """Predict the records, which all have a label, and count the outcome."""
        raise NotImplementedError

    def compute_metrics(self) -> dict[str, object]:
        raise NotImplementedError

    def list_warnings(self) -> list[str]:
        return []

    def merge(self, other: Metrics) -> None:
        self.row_count += other.row_count
        self._counts.update(other._counts)
        for name, arrays in other._arrays.items():
            self._arrays[name] += arrays

    def get_values(self, name: str) -> Array:
        """Return one of the per-row values, such as "confidence"; empty if it does not apply."""
        return np.concatenate(self._arrays.get(name) or [np.zeros(0)])

    def _append(self, **arrays: Array) -> None:
        for name, array in arrays.items():
            self._arrays[name].append(array)


class RegressionMetrics(Metrics):
    def __init__(self, model: Pipeline) -> None:
        super().__init__()
        self._model = model

    def add(self, records: object, target: Target) -> None:
        self.row_count += len(target)
        self._append(target=target.values, error=self._model.predict(records) - target.values)

    def compute_metrics(self) -> dict[str, object]:
        errors, targets = self.get_values("error"), self.get_values("target")
        # Subtracting one value makes the variance of a constant target exactly 0.
        mse, variance = float(np.mean(errors**2)), float(np.var(targets - targets[0]))
        return {
            "r2": 1 - mse / variance if variance > 0 else None,
            "rmse": math.sqrt(mse),
            "mae": float(np.abs(errors).mean()),
        }


class _ClassMetrics(Metrics):
    """`_counts` has ("actual" | "predicted" | "correct", class name) and what subclasses add."""

    def __init__(self, policy: DecisionPolicy) -> None:
        super().__init__()
        self._policy = policy
        self._indices = {name: index for index, name in enumerate(policy.classes)}

    def list_warnings(self) -> list[str]:
        if not (unknown := self._list_classes()[len(self._indices) :]):
            return []
        return [
            f"The model has no class {format_names(unknown)}, so rows with such a label count as "
            f"errors. {suggest_name(unknown[0], self._indices)}"
        ]

    def _iter_batches(self, records: object, target: Target) -> Iterator[tuple[Decisions, Target]]:
        start, target = 0, target.map_classes(self._policy.map_label)
        for decisions in self._policy.iter_decisions(records):
            yield decisions, target.take(np.arange(start, start + decisions.n_records))
            start += decisions.n_records
        self.row_count += len(target)

    def _find_class_indices(self, target: Target) -> tuple[list[str], Array]:
        """Return the target's class names, and each one's index in the model or -1."""
        names = list(map(str, () if target.classes is None else target.classes.tolist()))
        return names, np.array([self._indices.get(name, -1) for name in names], np.int64)

    def _count_classes(self, kind: str, names: list[str], codes: Array) -> None:
        for code, count in zip(*np.unique(codes, return_counts=True), strict=True):
            self._counts[kind, names[code]] += int(count)

    def _list_classes(self) -> list[str]:
        return list(dict.fromkeys([*self._indices, *(key[1] for key in self._counts)]))

    def _summarize(self, correct_count: int) -> dict[str, object]:
        accuracy, counts = correct_count / self.row_count, self._counts
        return {
            "accuracy": accuracy,
            "standard_error": math.sqrt(accuracy * (1 - accuracy) / self.row_count),
            "classes": {
                name: {
                    "precision": _divide(counts["correct", name], counts["predicted", name]),
                    "recall": _divide(counts["correct", name], counts["actual", name]),
                    "rows": counts["actual", name],
                }
                for name in self._list_classes()
            },
        }

    def _summarize_probabilities(self) -> dict[str, object]:
        confidences, is_correct = self.get_values("confidence"), self.get_values("is_correct")
        losses = self.get_values("log_loss")
        return {
            "log_loss": float(losses.mean()) if losses.size else None,
            "calibration_error": compute_calibration_error(confidences, is_correct),
            "coverage": list_coverage(confidences, is_correct),
        }


class SingleLabelMetrics(_ClassMetrics):
    def add(self, records: object, target: Target) -> None:
        classes, mask = self._policy.classes, self._policy.positive_mask
        for decisions, batch in self._iter_batches(records, target):
            (names, indices), predicted = self._find_class_indices(batch), decisions.labels
            actual = indices[batch.values]
            pairs = batch.values.astype(np.int64) * len(classes) + predicted
            for pair, count in zip(*np.unique(pairs, return_counts=True), strict=True):
                code, index = divmod(int(pair), len(classes))
                self._counts["confusion", names[code], classes[index]] += int(count)
            self._count_classes("actual", names, batch.values)
            self._count_classes("predicted", classes, predicted)
            self._count_classes("correct", classes, predicted[predicted == actual])
            if decisions.probabilities is None or decisions.class_probabilities is None:
                continue
            self._append(confidence=decisions.probabilities, is_correct=predicted == actual)
            known, probabilities = np.flatnonzero(actual >= 0), decisions.class_probabilities
            self._append(log_loss=_compute_losses(probabilities[known, actual[known]]))
            if mask is not None:
                self._append(
                    positive_probability=probabilities[:, mask].sum(axis=1)[known],
                    is_positive=mask[actual[known]],
                    is_flagged=mask[predicted[known]],
                )

    def compute_metrics(self) -> dict[str, object]:
        confusion: dict[str, dict[str, int]] = {name: {} for name in self._list_classes()}
        for (kind, *names), count in self._counts.items():
            if kind == "confusion":
                confusion[names[0]][names[1]] = count
        correct_count = sum(counts.get(name, 0) for name, counts in confusion.items())
        metrics = self._summarize(correct_count) | {"confusion": confusion}
        metrics |= self._summarize_probabilities()
        is_positive, is_flagged = self.get_values("is_positive") > 0, self.get_values("is_flagged")
        if self._policy.positive_mask is not None:
            scores = self.get_values("positive_probability")
            metrics["roc_auc"] = compute_roc_auc(scores, is_positive)
        if self._policy.has_rule:
            for name, rows in (("false", ~is_positive), ("true", is_positive)):
                metrics[f"{name}_positive_rate"] = _divide(is_flagged[rows].sum(), int(rows.sum()))
        return metrics


class LabelSetMetrics(_ClassMetrics):
    def add(self, records: object, target: Target) -> None:
        classes = self._policy.classes
        for decisions, batch in self._iter_batches(records, target):
            (names, indices), (rows, codes) = (
                self._find_class_indices(batch),
                batch.indicator.nonzero(),
            )
            is_known, n_rows = indices[codes] >= 0, len(batch)
            rows_known, actual = rows[is_known], indices[codes[is_known]]
            # Each pair of row and class as one number.
            true_pairs = rows_known.astype(np.int64) * len(classes) + actual
            is_label = decisions.labels != NO_LABEL
            records_of_labels, predicted = decisions.records[is_label], decisions.labels[is_label]
            is_hit = np.isin(records_of_labels * len(classes) + predicted, true_pairs)
            self._count_classes("actual", names, codes)
            self._count_classes("predicted", classes, predicted)
            self._count_classes("correct", classes, predicted[is_hit])
            sizes = [
                np.bincount(members, minlength=n_rows)
                for members in (rows, records_of_labels, records_of_labels[is_hit])
            ]
            self._append(is_exact=(sizes[0] == sizes[2]) & (sizes[1] == sizes[2]))
            if (probabilities := decisions.class_probabilities) is None:
                continue
            top, top_probabilities = select_top_classes(probabilities, _PRECISION_RANKS[-1])
            hits = np.isin(np.arange(n_rows)[:, None] * len(classes) + top, true_pairs)
            self._append(confidence=top_probabilities[:, 0], is_correct=hits[:, 0])
            self._append(**{f"hits_at_{k}": hits[:, :k].sum(axis=1) for k in _PRECISION_RANKS})
            self._append(top_probability=top_probabilities.ravel(), is_top_hit=hits.ravel())
            likelihoods = 1 - probabilities
            likelihoods[rows_known, actual] = probabilities[rows_known, actual]
            self._append(log_loss=_compute_losses(likelihoods).sum(axis=1))

    def compute_metrics(self) -> dict[str, object]:
        counts, names = self._counts, self._list_classes()
        hits = np.array([counts["correct", name] for name in names])
        sizes = np.array([counts["actual", name] + counts["predicted", name] for name in names])
        metrics = self._summarize(int(self.get_values("is_exact").sum()))
        for k in _PRECISION_RANKS:
            top_hits = self.get_values(f"hits_at_{k}")
            metrics[f"precision_at_{k}"] = _divide(top_hits.sum(), k * top_hits.size)
        f1_scores = 2 * hits[sizes > 0] / sizes[sizes > 0]
        metrics["micro_f1"] = _divide(2 * hits.sum(), sizes.sum())
        metrics["macro_f1"] = _divide(f1_scores.sum(), f1_scores.size)
        return metrics | self._summarize_probabilities()


def _compute_losses(likelihoods: Array) -> Array:
    return np.asarray(-np.log(np.maximum(likelihoods, _MIN_PROBABILITY)))


def _divide(numerator: float, denominator: float) -> float | None:
    return float(numerator / denominator) if denominator else None
