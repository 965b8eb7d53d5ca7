"""The precision-recall, calibration and coverage plots."""

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.report.charts import Axis, render_calibration_chart, render_line_chart
from sparsefeat.report.evaluation import ModelEvaluation
from sparsefeat.report.markup import Html, format_tick, render_section, tag
from sparsefeat.report.results import get_metric
from sparsefeat.workflows.curves import bin_confidences, count_hits_by_threshold

type Points = list[tuple[float, float]]

_MAX_POINTS = 200
_MIN_COVERAGE = 0.05
_TICKS = (0, 0.25, 0.5, 0.75, 1)
_PLOT_RIGHT = 330
_METRIC_NAMES = {
    "log_loss": "log loss",
    "calibration_error": "calibration error",
    "roc_auc": "ROC AUC",
}


def render_probabilities(evaluation: ModelEvaluation) -> Html | None:
    """Return the section, or None for a model without probabilities."""
    confidences, is_correct = map(evaluation.metrics.get_values, ("confidence", "is_correct"))
    if not confidences.size:
        return None
    metric = get_metric(evaluation)[0]
    calibration = render_calibration_chart(
        _build_axis("probability of the top label"),
        _build_axis(metric),
        bin_confidences(confidences, is_correct),
    )
    points = compute_coverage_curve(confidences, is_correct)
    coverage = render_line_chart(
        _build_axis("coverage"),
        Axis.from_values(metric, [1, *(y for _, y in points)], format_tick),
        {"rows that reach a probability threshold": points},
        title=f"{metric.capitalize()} against coverage",
    )
    precision_recall = render_line_chart(
        _build_axis("recall"),
        _build_axis("precision"),
        compute_precision_recall_curves(evaluation),
        title="Precision against recall",
    )
    values = {name: evaluation.results.get(key) for key, name in _METRIC_NAMES.items()}
    figures = ", ".join(f"{name} {v:.3f}" for name, v in values.items() if v is not None)
    method = f"On these rows: {figures}. Calibrated probabilities lie on the dashed line."
    plots = tag("div.plots", precision_recall, calibration, coverage)
    return render_section("probabilities", "Probabilities", method, plots)


def compute_coverage_curve(confidences: Array, is_correct: Array) -> Points:
    """Return the fraction of rows that reach each threshold, and their accuracy."""
    rows, hits = count_hits_by_threshold(confidences, is_correct)
    # The accuracy of the first few rows is noise, and would set the range of the axis.
    is_shown = rows >= confidences.size * _MIN_COVERAGE
    return _pair((rows / confidences.size)[is_shown], (hits / rows)[is_shown])


def compute_precision_recall_curves(evaluation: ModelEvaluation) -> dict[str, Points]:
    """Return the curve over all thresholds and the model's operating point, by legend text."""
    get_values, label_count = evaluation.metrics.get_values, evaluation.class_counts.total()
    assert evaluation.policy is not None
    if evaluation.is_multilabel:
        name = "top 5 labels, pooled"
        scores, is_hit = get_values("top_probability"), get_values("is_top_hit")
        pairs = zip(evaluation.predicted_sets, evaluation.targets, strict=True)
        predicted_hits = np.array([label in true for labels, true in pairs for label in labels])
    elif (mask := evaluation.policy.positive_mask) is not None and get_values("is_positive").any():
        name = ", ".join(np.array(evaluation.classes)[mask])
        name = f"positive class: {name:.40}"
        scores, is_hit = get_values("positive_probability"), get_values("is_positive")
        predicted_hits, label_count = is_hit[get_values("is_flagged")], is_hit.sum()
    else:
        name = "top label, pooled"
        scores = get_values("confidence")
        predicted_hits = is_hit = get_values("is_correct")
    rows, hits = count_hits_by_threshold(scores, is_hit)
    label_count = max(label_count, 1)
    curves = {name: _pair(hits / label_count, hits / rows)}
    if predicted_hits.size:
        curves["operating point"] = [(predicted_hits.sum() / label_count, predicted_hits.mean())]
    return curves


def _build_axis(title: str) -> Axis:
    return Axis(title, _TICKS, format_tick, right=_PLOT_RIGHT)


def _pair(x: Array, y: Array) -> Points:
    """Return at most `_MAX_POINTS` points, evenly spaced along the curve, with both ends."""
    indices = np.arange(x.size)
    if x.size > _MAX_POINTS:
        distances = np.append(0, np.hypot(np.diff(x), np.diff(y)).cumsum())
        indices = np.unique(distances.searchsorted(np.linspace(0, distances[-1], _MAX_POINTS)))
    return list(zip(x[indices].tolist(), y[indices].tolist(), strict=True))
