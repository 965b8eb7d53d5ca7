"""`sparsefeat featurize`."""

import csv
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import sparsefeat as sf
from sparsefeat.cli.help import SHARD_OPTIONS, STEP_OPTIONS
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
from sparsefeat.cli.terminal import escape_text, print_message, show_progress


def _create_count_option(*names: str, help: str, rich_help_panel: str | None = None) -> Any:
    return Option(*names, metavar="N", min=1, help=help, rich_help_panel=rich_help_panel)


@add_input_options
def featurize(
    inputs: Inputs,
    output: Annotated[
        str,
        Option(
            "--output",
            "-o",
            metavar="OUT",
            help="A .npz, .svm, .xgb, .lgb, .vw or .parquet file, or DIR/.",
        ),
    ],
    recipe: RecipeName = None,
    min_count: Annotated[
        int | None,
        _create_count_option(
            help="Drop features seen in fewer rows.", rich_help_panel=STEP_OPTIONS
        ),
    ] = None,
    select: Annotated[
        int | None,
        _create_count_option(
            help="Keep the N features with the highest scores.", rich_help_panel=STEP_OPTIONS
        ),
    ] = None,
    score: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="The score for --select. [default: chi2]",
            rich_help_panel=STEP_OPTIONS,
        ),
    ] = None,
    tfidf: Annotated[
        bool,
        Option("--tfidf", help="Weight words by log tf and idf.", rich_help_panel=STEP_OPTIONS),
    ] = False,
    normalize: Annotated[
        bool,
        Option("--normalize", help="Scale each row to unit L2 norm.", rich_help_panel=STEP_OPTIONS),
    ] = False,
    n_features: Annotated[
        int | None, _create_count_option(help="The number of columns. [default: 1048576]")
    ] = None,
    save_model: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Save the fitted pipeline, for --model.",
            rich_help_panel=STEP_OPTIONS,
        ),
    ] = None,
    model: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Apply a saved pipeline instead of fitting one.",
            rich_help_panel=STEP_OPTIONS,
        ),
    ] = None,
    output_format: Annotated[
        str | None, Option(metavar="NAME", help="npz, svmlight, xgboost, lightgbm, vw or parquet.")
    ] = None,
    classes: Annotated[
        list[str] | None,
        Option(metavar="A,B,...", help="All classes, in the order of their numbers."),
    ] = None,
    jobs: Annotated[
        int | None,
        _create_count_option("--jobs", "-j", help="The number of workers. [default: every core]"),
    ] = None,
    scheduler: Annotated[
        str | None,
        Option(
            metavar="ADDRESS",
            help="A Dask cluster to write shards with.",
            rich_help_panel=SHARD_OPTIONS,
        ),
    ] = None,
    overwrite: Annotated[
        bool,
        Option(
            "--overwrite", help="Replace the shards of another run.", rich_help_panel=SHARD_OPTIONS
        ),
    ] = False,
    task: Task = None,
    ignore: Ignore = None,
    settings: Settings = None,
    *,
    input_options: InputKeywords,
) -> None:
    """Write features as a matrix file or a directory of shards."""
    from sparsefeat.workflows.featurize import is_directory_output

    if model and not model.exists():
        raise sf.SpecError(
            f"There is no {model}. --model reads saved steps; to write them, use --save-model."
        )
    if score and not select:
        raise sf.SpecError("--score requires --select.")
    if not is_directory_output(output):
        prepare_output_path(Path(output), [*inputs, model, recipe])
    if save_model:
        prepare_output_path(save_model, [*inputs, output, recipe])
    steps: list[object] = [sf.PruneRare(min_count)] if min_count else []
    steps += [sf.Select(score or "chi2", k=select)] if select else []
    steps += [sf.TfIdf(log_tf=True)] if tfidf else []
    steps += [sf.Normalize()] if normalize else []
    class_names = [name for row in csv.reader(classes or (), skipinitialspace=True) for name in row]
    with show_progress() as progress:
        result = sf.featurize(
            inputs, output, recipe, steps=steps, n_features=n_features, model=model,
            output_as=output_format, n_jobs=jobs or -1, scheduler=scheduler, overwrite=overwrite,
            classes=class_names if classes else None, progress=progress,
            **input_options, **parse_fit_options(ignore, task, settings),
        )  # fmt: skip
    if save_model:
        sf.save(result.model, save_model)
    # The matrix itself may be going to standard output.
    print_result = print_message if output.startswith("/dev/") else print
    print_result(
        escape_text(
            f"Wrote {result.rows:,} rows, {result.columns:,} columns and {result.values:,} "
            f"stored values to {output}."
        )
    )
