"""`sparsefeat report`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import sparsefeat as sf
from sparsefeat.cli.options import (
    InputKeywords,
    Inputs,
    ModelFile,
    add_input_options,
    prepare_output_path,
)
from sparsefeat.cli.terminal import print_message, show_progress


@add_input_options
def report(
    model: ModelFile,
    inputs: Inputs,
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="The page to write.")
    ] = Path("report.html"),
    training: Annotated[
        list[str] | None,
        Option("--train", metavar="INPUT", help="The training input, for ablations by retraining."),
    ] = None,
    *,
    input_options: InputKeywords,
) -> None:
    """Write an HTML report on a model and its errors."""
    from sparsefeat.io.filesystem.atomic import atomic_write
    from sparsefeat.report import render_report
    from sparsefeat.report.evaluation import validate_report_model
    from sparsefeat.workflows.options import InputOptions
    from sparsefeat.workflows.report import read_report_arguments

    prepare_output_path(output, [model, *inputs, *(training or ())])
    pipeline = sf.load(model)
    validate_report_model(pipeline)
    options = InputOptions.from_keywords(**input_options)
    with show_progress() as progress:
        rows, labels, keywords = read_report_arguments(
            pipeline, inputs, training, options, progress
        )
    page = render_report(pipeline, rows, labels, title=f"Report on {model.name}", **keywords)
    with atomic_write(output) as file:
        file.write(page.encode())
    print_message(f"Wrote {output}. It quotes the input, so share it as you would share that.")
