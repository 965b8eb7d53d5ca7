"""Metrics and curves over each row's probability and whether it was right."""

import numpy as np

from sparsefeat.arrays import Array

_CALIBRATION_BINS = 10
_COVERAGE_THRESHOLDS = (0.0, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)


def bin_confidences(confidences: Array, is_correct: Array) -> tuple[Array, Array, Array]:
    """Return the row count, mean confidence and accuracy of each nonempty bin of equal width."""
    bins = np.minimum(confidences * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(np.intp)
    counts = np.bincount(bins)
    used = counts > 0
    means, accuracies = (
        np.bincount(bins, v)[used] / counts[used] for v in (confidences, is_correct)
    )
    return counts[used], means, accuracies


def compute_calibration_error(confidences: Array, is_correct: Array) -> float | None:
    """Return the expected calibration error of the top label."""
    if not confidences.size:
        return None
    counts, means, accuracies = bin_confidences(confidences, is_correct)
    return float(np.average(np.abs(means - accuracies), weights=counts))


def list_coverage(confidences: Array, is_correct: Array) -> list[dict[str, float | None]]:
    """Return, for some thresholds, the fraction of rows that reach it and their accuracy."""
    masks = {threshold: confidences >= threshold for threshold in _COVERAGE_THRESHOLDS}
    return [
        {
            "threshold": threshold,
            "coverage": float(mask.mean()),
            "accuracy": float(is_correct[mask].mean()) if mask.any() else None,
        }
        for threshold, mask in masks.items()
        if mask.size
    ]


def count_hits_by_threshold(scores: Array, is_hit: Array) -> tuple[Array, Array]:
    """Return the rows and the hits that reach each distinct score, from the highest down."""
    _, ranks, counts = np.unique(-scores, return_inverse=True, return_counts=True)
    return counts.cumsum(), np.bincount(ranks, is_hit, counts.size).cumsum()


def compute_roc_auc(scores: Array, is_positive: Array) -> float | None:
    """Return the area under the ROC curve, or None unless both classes occur."""
    if is_positive.all() or not is_positive.any():
        return None
    rows, hits = (np.append(0, counts) for counts in count_hits_by_threshold(scores, is_positive))
    return float(np.trapezoid(hits / hits[-1], (rows - hits) / (rows - hits)[-1]))
