"""`sparsefeat cross-validate`."""

from typing import Annotated

from typer import Option

import sparsefeat as sf
from sparsefeat.cli.evaluate import AsJson, Level, print_evaluation
from sparsefeat.cli.options import (
    Ignore,
    InputKeywords,
    Inputs,
    RecipeName,
    Settings,
    Task,
    add_input_options,
    parse_fit_options,
)
from sparsefeat.cli.terminal import show_progress


@add_input_options
def cross_validate(
    inputs: Inputs,
    recipe: RecipeName = None,
    folds: Annotated[int, Option(metavar="N", help="The number of folds.")] = 5,
    group: Annotated[
        str | None, Option(metavar="COLUMN", help="Keep rows with the same value in one fold.")
    ] = None,
    time: Annotated[
        str | None, Option(metavar="COLUMN", help="Train each fold on earlier rows only.")
    ] = None,
    level: Level = None,
    as_json: AsJson = False,
    task: Task = None,
    ignore: Ignore = None,
    settings: Settings = None,
    *,
    input_options: InputKeywords,
) -> None:
    """Estimate accuracy by cross-validation."""
    options = input_options | parse_fit_options(ignore, task, settings)
    with show_progress() as progress:
        metrics = sf.cross_validate(
            inputs, recipe, folds=folds, group=group, time=time, level=level, progress=progress,
            **options,
        )  # fmt: skip
    print_evaluation(metrics, as_json)
