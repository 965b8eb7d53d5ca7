"""`sparsefeat train`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import sparsefeat as sf
from sparsefeat.cli.options import (
    Ignore,
    InputKeywords,
    Inputs,
    RecipeName,
    Settings,
    Task,
    add_input_options,
    parse_fit_options,
    prepare_output_path,
)
from sparsefeat.cli.terminal import escape_text, print_table, show_progress


@add_input_options
def train(
    inputs: Inputs,
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The file to write.")],
    recipe: RecipeName = None,
    tune: Annotated[
        bool, Option("--tune", help="Choose the recipe's settings by cross-validation.")
    ] = False,
    positive: Annotated[
        str | None, Option(metavar="CLASS", help="Store a threshold for this class, such as spam.")
    ] = None,
    max_fpr: Annotated[
        float | None,
        Option(metavar="RATE", help="Choose that threshold for this false positive rate."),
    ] = None,
    task: Task = None,
    ignore: Ignore = None,
    settings: Settings = None,
    *,
    input_options: InputKeywords,
) -> None:
    """Train a model on labeled mail, text, a table or shards."""
    prepare_output_path(output, [*inputs, recipe])
    options = input_options | parse_fit_options(ignore, task, settings)
    with show_progress() as progress:
        model = sf.train(
            inputs,
            recipe,
            tune=tune,
            positive=positive,
            max_fpr=max_fpr,
            progress=progress,
            **options,
        )
    model.save(output)
    print_training(model, output)


def print_training(model: sf.Pipeline, path: Path) -> None:
    from sparsefeat.workflows.metadata import read_metadata
    from sparsefeat.workflows.models import is_classifier, is_multilabel

    metadata = read_metadata(model)
    if metadata.tuning:
        _print_tuning(metadata.tuning)
    if (rule := metadata.positive) and "max_fpr" in rule:
        print(
            escape_text(
                f"The threshold for {rule['label']!r} is {rule['threshold']:.6g}. On held-out rows "
                f"its recall is {rule['held_out_recall']:.2%} and its false positive rate "
                f"{rule['held_out_false_positive_rate']:.2%}."
            )
        )
    recipe = (metadata.recipe_name or "").removeprefix("The recipe ")
    origin = f", from the recipe {recipe}" if recipe else ""
    print(escape_text(f"Model: {type(model[-1]).__name__}{origin}."))
    noun = "labels (multi-label)" if is_multilabel(model) else "classes"
    target = f"{len(model.classes_):,} {noun}" if is_classifier(model) else "a numeric target"
    rows, columns = metadata.row_count, model.summary()[-1].columns
    print(
        escape_text(f"Trained on {rows:,} rows, {columns:,} features and {target}; wrote {path}.")
    )


def _print_tuning(tuning: dict[str, Any]) -> None:
    trials = [tuning[name] for name in ("plain", "default", "best")]
    measure, format_spec = (
        ("R²", ".3f") if tuning["measure"] == "r2" else (tuning["measure"], ".2%")
    )
    print(
        f"Tried {len(tuning['trials'])} settings on {tuning['held_out_rows']:,} held-out training "
        "rows. The best score is slightly optimistic."
    )
    settings = [[name, *(t["settings"][name] for t in trials)] for name in trials[0]["settings"]]
    scores = [measure, *(format(trial["score"], format_spec) for trial in trials)]
    print_table([["", "plain baseline", "default", "tuned"], *settings, scores])
