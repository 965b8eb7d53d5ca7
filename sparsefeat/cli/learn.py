"""`sparsefeat learn`."""

from typing import Annotated

from typer import Option

import sparsefeat as sf
from sparsefeat.cli.options import InputKeywords, Inputs, ModelFile, add_input_options
from sparsefeat.cli.terminal import show_progress


@add_input_options
def learn(
    model: ModelFile,
    inputs: Inputs,
    as_label: Annotated[
        str | None,
        Option(metavar="LABEL", help="The label of every row: a class, or an ancestor of classes."),
    ] = None,
    *,
    input_options: InputKeywords,
) -> None:
    """Update a model file with corrections or new data."""
    with show_progress() as progress:
        sf.learn(model, inputs, as_label=as_label, progress=progress, **input_options)
