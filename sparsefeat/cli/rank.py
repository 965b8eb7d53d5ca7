"""`sparsefeat rank`."""

import json
from typing import Annotated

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
)
from sparsefeat.cli.terminal import print_table, show_progress

_SCORE_HELP = "chi2, information_gain, bns, anova, correlation or training_error."


@add_input_options
def rank(
    inputs: Inputs,
    score: Annotated[str, Option(metavar="NAME", help=_SCORE_HELP)] = "chi2",
    top: Annotated[int, Option(metavar="N", min=0, help="The number of features; 0 is all.")] = 20,
    min_count: Annotated[
        int, Option(metavar="N", min=1, help="Leave out features seen in fewer rows.")
    ] = 1,
    as_json: Annotated[bool, Option("--json", help="Print a JSON array.")] = False,
    recipe: RecipeName = None,
    task: Task = None,
    ignore: Ignore = None,
    settings: Settings = None,
    *,
    input_options: InputKeywords,
) -> None:
    """Rank features by how well they predict the labels."""
    options = input_options | parse_fit_options(ignore, task, settings)
    with show_progress() as progress:
        features = sf.rank(
            inputs, recipe, score=score, top=top or None, min_count=min_count, progress=progress,
            **options,
        )  # fmt: skip
    if as_json:
        print(json.dumps([feature._asdict() for feature in features], indent=2))
    else:
        rows = [(name, f"{value:.6g}", f"{count:,}") for name, value, count in features]
        print_table([("feature", score, "rows"), *rows])
