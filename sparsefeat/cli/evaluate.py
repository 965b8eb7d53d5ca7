"""`sparsefeat evaluate`."""

import json
from typing import Annotated, Any

from typer import Option

import sparsefeat as sf
from sparsefeat.cli.options import InputKeywords, Inputs, ModelFile, add_input_options
from sparsefeat.cli.terminal import print_table, show_progress

AsJson = Annotated[bool, Option("--json", help="Write the metrics as JSON.")]
Level = Annotated[
    int | None, Option(metavar="N", help="Aggregate classes to this level; 1 is the top.")
]

# The title and format of each metric that is printed below the first line, if it is present.
_METRICS = {
    "precision_at_1": ("precision at 1", ".2%"),
    "precision_at_3": ("precision at 3", ".2%"),
    "precision_at_5": ("precision at 5", ".2%"),
    "micro_f1": ("micro F1", ".2%"),
    "macro_f1": ("macro F1", ".2%"),
    "true_positive_rate": ("true positive rate", ".2%"),
    "false_positive_rate": ("false positive rate", ".2%"),
    "roc_auc": ("ROC area", ".4f"),
    "log_loss": ("log loss", ".4f"),
    "calibration_error": ("calibration error", ".4f"),
}
_MAX_CLASS_ROWS = 100


@add_input_options
def evaluate(
    model: ModelFile,
    inputs: Inputs,
    as_json: AsJson = False,
    level: Level = None,
    *,
    input_options: InputKeywords,
) -> None:
    """Measure a model on labeled input."""
    with show_progress() as progress:
        metrics = sf.evaluate(model, inputs, level=level, progress=progress, **input_options)
    print_evaluation(metrics, as_json)


def print_evaluation(metrics: dict[str, Any], as_json: bool = False) -> None:
    """Print the result of `sf.evaluate` or `sf.cross_validate`."""
    if as_json:
        print(json.dumps(metrics, indent=2))
        return
    deviations, rows = metrics.get("standard_deviations", {}), f"on {metrics['rows']:,} rows"

    def format_metric(name: str, format_spec: str) -> str:
        spread = deviations.get(name)
        suffix = "" if spread is None else f" ± {spread:{format_spec}}"
        return _format_number(metrics[name], format_spec) + suffix

    if "folds" in metrics:
        rows += f" in {len(metrics['folds'])} folds (± is the standard deviation over the folds)"
    else:
        deviations = {"accuracy": metrics.get("standard_error")}
    if "rmse" in metrics:
        print(
            f"R² {format_metric('r2', '.3f')}, root mean squared error "
            f"{format_metric('rmse', '.6g')} and mean absolute error "
            f"{format_metric('mae', '.6g')} {rows}"
        )
        return
    title = "Exact label sets" if "micro_f1" in metrics else "Accuracy"
    print(f"{title} {format_metric('accuracy', '.2%')} {rows}")
    _print_classes(metrics["classes"])
    scalars = [
        (title, format_metric(name, format_spec))
        for name, (title, format_spec) in _METRICS.items()
        if metrics.get(name) is not None
    ]
    coverage = [
        (f"{row['threshold']:g}", _format_number(row["coverage"]), _format_number(row["accuracy"]))
        for row in metrics["coverage"][1:]
    ]
    for header, table in (
        (("metric", "value"), scalars),
        (("threshold", "coverage", "accuracy"), coverage),
    ):
        if table:
            print()
            print_table([header, *table])


def _print_classes(classes: dict[str, dict[str, Any]]) -> None:
    largest = set(sorted(classes, key=lambda name: -classes[name]["rows"])[:_MAX_CLASS_ROWS])
    table = [
        (name, _format_number(row["precision"]), _format_number(row["recall"]), f"{row['rows']:,}")
        for name, row in classes.items()
        if name in largest
    ]
    print_table([("class", "precision", "recall", "rows"), *table])
    if omitted_count := len(classes) - len(table):
        print(f"--json lists {omitted_count:,} smaller classes too.")


def _format_number(value: float | None, format_spec: str = ".1%") -> str:
    return "-" if value is None else format(value, format_spec)
