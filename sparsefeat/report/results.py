"""The headline metrics, and the results by class."""

import math
from collections.abc import Callable

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.explain.results import escape_control_characters
from sparsefeat.report.charts import render_scatter_chart
from sparsefeat.report.evaluation import ModelEvaluation
from sparsefeat.report.markup import (
    Html,
    format_percent,
    render_bar,
    render_section,
    render_table,
    render_text,
    tag,
)

_MAX_CLASSES = 60
_MAX_LABELS = 24
# Beyond this many classes the confusion matrix numbers its columns, and its cells shrink.
_NAMED_COLUMNS = 8
_SHADES = 6


def render_results(evaluation: ModelEvaluation) -> Html:
    if evaluation.is_multilabel:
        return _render_labels(evaluation)
    return _render_confusion(evaluation) if evaluation.classes else _render_estimates(evaluation)


def get_metric(evaluation: ModelEvaluation) -> tuple[str, Callable[[float], str]]:
    if evaluation.is_multilabel:
        return "precision at 1", format_percent
    return ("accuracy", format_percent) if evaluation.classes else ("R²", "{:.3f}".format)


def render_summary(evaluation: ModelEvaluation, is_training: Array | None) -> list[Html]:
    (metric, format_score), n_rows = get_metric(evaluation), evaluation.targets.size
    results = evaluation.results
    if evaluation.is_multilabel:
        tiles = [
            (format_score(evaluation.score), metric),
            (format_score(results["micro_f1"]), "micro-F1"),
            (format_score(results["macro_f1"]), "macro-F1"),
            (f"{len(evaluation.classes):,}", "labels"),
        ]
    elif evaluation.classes:
        error, majority = results["standard_error"], max(evaluation.class_counts.values()) / n_rows
        tiles = [
            (format_score(results["accuracy"]), f"accuracy, standard error {100 * error:.1f}"),
            (format_score(majority), "in the majority class"),
            (f"{len(evaluation.classes):,}", "classes"),
        ]
    else:
        tiles = [
            (format_score(evaluation.score), metric),
            (f"{results['mae']:,.4g}", "mean absolute error"),
            (f"{results['rmse']:,.4g}", "root mean squared error"),
        ]
    tiles += [
        (f"{n_rows:,}", "rows measured"),
        (f"{evaluation.matrix.n_columns:,}", "columns in the model"),
    ]
    if is_training is None:
        note = tag("p.method", "It is not known whether any of these rows were in training.")
    elif not is_training.any():
        note = tag("p.method", "None of these rows was in training.")
    else:
        others = "Report on other rows to see how the model does on new data."
        if not is_training.all():
            score = format_score(evaluation.compute_score(evaluation.predictions, ~is_training))
            others = f"On the other {np.sum(~is_training):,} rows, {metric} is {score}."
        flag = tag("b", f"{is_training.sum():,} of these {n_rows:,} rows were in training")
        note = tag("p.warning", flag, f", so the figures here may be optimistic. {others}")
    tile_row = tag("div.tiles", (tag("div", tag("b", value), name) for value, name in tiles))
    return [tile_row, note]


def select_classes(evaluation: ModelEvaluation) -> list[str]:
    """Return the model's classes and then any others, limited to the most frequent ones."""
    counts = evaluation.class_counts
    all_classes = list(dict.fromkeys([*evaluation.classes, *sorted(counts)]))
    by_frequency = sorted(all_classes, key=lambda name: -counts[name])
    if evaluation.is_multilabel:
        return by_frequency[:_MAX_LABELS]
    most_frequent = set(by_frequency[:_MAX_CLASSES])
    return [name for name in all_classes if name in most_frequent]


def _render_confusion(evaluation: ModelEvaluation) -> Html:
    classes, true_counts = select_classes(evaluation), evaluation.class_counts
    confusion, by_class = evaluation.results["confusion"], evaluation.results["classes"]
    named = len(classes) <= _NAMED_COLUMNS

    def render_cell(true: str, predicted: str) -> Html:
        if not (count := confusion[true].get(predicted)):
            return tag("td.cell")
        shade = math.ceil(math.sqrt(count / true_counts[true]) * _SHADES)
        kind = "right" if true == predicted else "wrong"
        names = (escape_control_characters(name, 80) for name in (true, predicted))
        hint = f"{' predicted as '.join(names)}: {count:,}"
        return tag(f"td.cell.{kind}.shade{shade}", f"{count:,}", title=hint)

    def render_row(number: int, name: str) -> Html:
        rates = [format_percent(by_class[name][key]) for key in ("recall", "precision")]
        heading = tag("th", render_text(name, 32), None if named else tag("i", number), scope="row")
        cells = (render_cell(name, other) for other in classes)
        figures = (tag("td", text) for text in (f"{true_counts[name]:,}", *rates))
        return tag("tr", heading, cells, figures)

    heads = (render_text(name, 20) if named else number for number, name in enumerate(classes, 1))
    head = tag(
        "tr",
        tag("th", "true ↓ predicted →"),
        (tag("th.cell", name, scope="col") for name in heads),
        (tag("th", name, scope="col") for name in ("rows", "recall", "precision")),
    )
    size = "wide" if named else "narrow" if len(classes) <= 24 else "narrow.tiny"
    body = tag("tbody", (render_row(number, name) for number, name in enumerate(classes, 1)))
    method = "The model's predictions on these rows. A cell is shaded by its fraction of the row."
    if "false_positive_rate" in evaluation.results:
        rate = format_percent(evaluation.results["false_positive_rate"])
        method += f" The stored threshold applies; its false positive rate here is {rate}."
    if unknown := len(true_counts.keys() - set(evaluation.classes)):
        method += f" The model does not know {unknown:,} of the labels; their rows are errors."
    if len(by_class) > len(classes):
        method += f" Only the {len(classes)} most frequent classes are shown, here and below."
    matrix = tag("div.scroll", tag(f"table.confusion.{size}", tag("thead", head), body))
    return render_section("results", "Confusion matrix", method, matrix)


def _render_estimates(evaluation: ModelEvaluation) -> Html:
    method = "The model as given, on these rows. A perfect estimate lies on the dashed line."
    chart = render_scatter_chart(evaluation.targets, evaluation.predictions)
    return render_section("results", "Estimates", method, chart)


def _render_labels(evaluation: ModelEvaluation) -> Html:
    by_label, rows = evaluation.results["classes"], []
    for name in select_classes(evaluation):
        rates = (
            tag("div.amount", tag("span", format_percent(rate)), render_bar(rate or 0))
            for rate in (by_label[name]["precision"], by_label[name]["recall"])
        )
        rows.append([render_text(name, 60), f"{by_label[name]['rows']:,}", *rates])
    method = "The model's predicted label sets, on these rows."
    if unknown := len(evaluation.class_counts.keys() - set(evaluation.classes)):
        method += f" The model lacks {unknown:,} of the true labels, which count as missed."
    if len(by_label) > len(rows):
        method += f" Only the {len(rows)} most frequent labels are shown, here and below."
    table = render_table(("label", "rows", "precision", "recall"), rows)
    return render_section("results", "Results by label", method, table)
