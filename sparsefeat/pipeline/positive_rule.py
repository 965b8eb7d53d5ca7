"""The decision threshold that a model stores for one class and its descendants."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.base.predictor import Predictor
from sparsefeat.data.labels import align_labels
from sparsefeat.data.matrix import Matrix
from sparsefeat.data.strings import format_category
from sparsefeat.data.target import Target
from sparsefeat.data.validation import validate_sample_weight
from sparsefeat.errors import InputError
from sparsefeat.pipeline.class_tree import Lineage, find_descendants, list_ancestor_paths


@dataclass(frozen=True)
class PositiveClassThreshold:
    """Predict a class in `mask` exactly if their total probability reaches `threshold`."""

    mask: Array
    threshold: float

    @classmethod
    def from_metadata(
        cls, metadata: Mapping[str, Any], lineages: Sequence[Lineage]
    ) -> PositiveClassThreshold | None:
        """Return the rule of `metadata["positive"]`, which `train(positive=...)` writes."""
        match metadata.get("positive"):
            case None:
                return None
            case {"label": str(label), "threshold": float(threshold)} if threshold > 0:
                mask = find_descendants(lineages, label)
                if mask.any() and not mask.all():
                    return cls(mask, threshold)
        raise InputError(
            "Invalid model: metadata_['positive'] needs the label of some of its classes, and a "
            "positive threshold."
        )

    def sum_probabilities(self, probabilities: Array) -> Array:
        """Return each row's total probability of the positive classes."""
        return np.asarray(probabilities[:, self.mask].sum(axis=1, dtype=np.float64))

    def find_allowed_classes(self, probabilities: Array) -> Array:
        """Return a rows-by-classes mask of the side of the threshold that each row is on."""
        is_positive = self.sum_probabilities(probabilities) >= self.threshold
        return np.asarray(is_positive[:, None] == self.mask)

    def select_classes(self, probabilities: Array) -> Array:
        """Return the index of each row's most probable class on its side of the threshold."""
        allowed = self.find_allowed_classes(probabilities)
        return np.asarray(np.where(allowed, probabilities, -1).argmax(axis=1))


class ThresholdedClassifier(Predictor):
    """A fitted classifier whose `predict` and `score` follow the rule in a pipeline's metadata."""

    def __init__(self, predictor: Predictor, estimator: Any, metadata: Mapping[str, Any]) -> None:
        self._predictor, self._estimator, self._metadata = predictor, estimator, metadata

    def get_method(self, name: str) -> Callable[..., Any]:
        methods: dict[str, Callable[..., Any]] = {"predict": self._predict, "score": self._score}
        return methods.get(name) or self._predictor.get_method(name)

    def _predict(self, matrix: Matrix) -> Array:
        classes: Array = self._estimator.classes_
        lineages = list_ancestor_paths(
            self._estimator, list(map(format_category, classes.tolist()))
        )
        rule = PositiveClassThreshold.from_metadata(self._metadata, lineages)
        assert rule is not None
        return classes[rule.select_classes(self.get_method("predict_proba")(matrix))]

    def _score(self, matrix: Matrix, y: object, sample_weight: object = None) -> float:
        predicted = self._predict(matrix)
        labels = Target.from_labels(y, predicted.size, self._estimator).labels
        is_correct = predicted == align_labels(labels, self._estimator.classes_)
        weights = validate_sample_weight(sample_weight, predicted.size)
        return float(np.average(is_correct, weights=weights))
