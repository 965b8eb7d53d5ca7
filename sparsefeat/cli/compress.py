"""`sparsefeat compress`."""

import re
import warnings
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import sparsefeat as sf
from sparsefeat.cli.options import InputKeywords, ModelFile, add_input_options, prepare_output_path
from sparsefeat.cli.terminal import escape_text, print_table, show_progress
from sparsefeat.errors import SpecError

_UNIT_BYTES = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "ki": 2**10, "mi": 2**20, "gi": 2**30}
_REPORTED_METRICS = ("accuracy", "precision_at_1", "micro_f1", "log_loss", "r2", "rmse")


@add_input_options
def compress(
    model: ModelFile,
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The file to write.")],
    max_bytes: Annotated[
        str, Option(metavar="SIZE", help="The largest file size, such as 1000000, 500kB or 1MB.")
    ],
    inputs: Annotated[
        list[str] | None,
        Argument(metavar="INPUT", help="Labeled test data, on which to compare both models."),
    ] = None,
    *,
    input_options: InputKeywords,
) -> None:
    """Prune and quantize a linear model to a file size."""
    byte_count = parse_byte_count(max_bytes)
    if "-" in (inputs or ()):
        raise SpecError("compress reads the test data twice, so it must be a file, not -.")
    prepare_output_path(output, [model, *(inputs or ())])
    original = sf.load(model)
    compressed = sf.compress(original, byte_count)
    rows = [["features", *(f"{m.summary()[-1].columns:,}" for m in (original, compressed))]]
    if inputs:
        with show_progress() as progress:
            before = sf.evaluate(original, inputs, progress=progress, **input_options)
            # The warnings about this input have just been shown.
            with warnings.catch_warnings(action="ignore"):
                after = sf.evaluate(compressed, inputs, progress=progress, **input_options)
        names = [name for name in _REPORTED_METRICS if before.get(name) is not None]
        rows += [[name, f"{before[name]:.4f}", f"{after[name]:.4f}"] for name in names]
    compressed.save(output)
    sizes = (f"{path.stat().st_size:,}" for path in (model, output))
    print_table([["", "original", "compressed"], ["bytes", *sizes], *rows])
    print(escape_text(f"Wrote {output}."))


def parse_byte_count(text: str) -> int:
    """Return the bytes in a size with an optional decimal or binary unit.

    >>> parse_byte_count("1.5MB"), parse_byte_count("2 KiB")
    (1500000, 2048)
    """
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?([kmg]i?)?b?", re.sub("[_,]", "", text).lower())
    if not match or re.search(r",(?!\d{3})", text):
        raise SpecError(f"--max-bytes takes a size such as 1000000, 500kB or 1MB, got {text!r}.")
    return int(float(match[1]) * _UNIT_BYTES[match[2] or ""])
