"""`sparsefeat predict`."""

import csv
import re
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated

from typer import Option

import sparsefeat as sf
from sparsefeat.cli.evaluate import Level
from sparsefeat.cli.options import IdColumn, InputKeywords, Inputs, ModelFile, add_input_options
from sparsefeat.cli.terminal import escape_text, show_progress

if TYPE_CHECKING:
    import pyarrow as pa

# Where a spreadsheet would see a formula start; some split cells at semicolons.
_FORMULA = re.compile(r'(?:^|(?<=;))(?=[\s"]*[=+\-@＝＋－＠])')
_SIGNED_NUMBER = re.compile(r"[+-]+|[+-](?:[0-9]+(?:[.,][0-9]*)?|[.,][0-9]+)(?:[eE][+-]?[0-9]+)?%?")
# In Arrow's syntax: any cell that `escape_cell` might change.
_MAY_NEED_ESCAPING = r'(?:^|;)[\s\pZ"]*[=+\-@＝＋－＠]|[\pC\p{Zl}\p{Zp}]'


@add_input_options
def predict(
    model: ModelFile,
    inputs: Inputs,
    top_k: Annotated[
        int | None, Option(metavar="K", help="Write up to K labels for each record, best first.")
    ] = None,
    threshold: Annotated[
        float | None,
        Option(metavar="P", help="Below this probability, write an ancestor or an empty label."),
    ] = None,
    level: Level = None,
    id_column: IdColumn = None,
    *,
    input_options: InputKeywords,
) -> None:
    """Write each row's id, label and probability as CSV."""
    writer = csv.writer(sys.stdout, lineterminator="\n")
    # Written only once the input is known to be readable.
    header = [("id", "label", "probability")]
    with show_progress(not sys.stdout.isatty()) as progress:
        for batch in sf.predict(
            model,
            inputs,
            top_k=top_k,
            threshold=threshold,
            level=level,
            id_column=id_column,
            progress=progress,
            **input_options,
        ):
            writer.writerows(header)
            header = []
            columns = (
                _format_cells(batch["id"]),
                _format_cells(batch["label"]),
                _format_numbers(batch["probability"], 6),
            )
            writer.writerows(zip(*columns, strict=True))
            sys.stdout.flush()
    writer.writerows(header)


def escape_cell(text: str) -> str:
    """Escape spreadsheet formulas and terminal control characters.

    >>> [escape_cell(text) for text in ("=1+1", "-1.5", "a-1")]
    ["'=1+1", '-1.5', 'a-1']
    """
    return text if _SIGNED_NUMBER.fullmatch(text) else _FORMULA.sub("'", escape_text(text))


def _format_cells(column: pa.Array) -> Iterable[object]:
    import pyarrow.compute as pc

    if column.type != "string":
        return _format_numbers(column, 10)
    cells: list[str] = column.to_pylist()
    for row in pc.indices_nonzero(pc.match_substring_regex(column, _MAY_NEED_ESCAPING)).to_pylist():
        cells[row] = escape_cell(cells[row])
    return cells


def _format_numbers(column: pa.Array, digits: int) -> Iterable[object]:
    numbers: list[float | None] = column.to_pylist()
    return numbers if column.null_count else map(f"%.{digits}g".__mod__, numbers)
