"""Finding numeric columns that a few cells such as "unknown" have turned into text."""

import re
from collections.abc import Collection

import pyarrow as pa

from sparsefeat.io.numbers import parse_numbers
from sparsefeat.kernels.decimals import IDENTIFIER, NUMBER, WORD
from sparsefeat.workflows.leaks import MIN_EVIDENCE_ROWS, SAMPLE_ROWS
from sparsefeat.workflows.sources import RESERVED_COLUMNS, combine_chunks

ID_NAME = re.compile(r"(?:^|[\W_])(?:uu)?id$|^unnamed: \d+$")
_MIN_NUMBER_FRACTION = 0.8


def find_nearly_numeric_columns(rows: pa.Table, excluded: Collection[str | None]) -> list[str]:
    """Return the string columns that hold varied numbers, a few words, and no codes such as 007."""
    return [
        name
        for name in rows.column_names
        if name not in excluded
        and name not in (*RESERVED_COLUMNS, "text")
        and not ID_NAME.search(name)
        and _is_nearly_numeric(rows[name])
    ]


def _is_nearly_numeric(column: pa.ChunkedArray) -> bool:
    if column.type != pa.string():
        return False
    sample = combine_chunks(column[:SAMPLE_ROWS]).drop_null()
    if len(sample.unique()) < MIN_EVIDENCE_ROWS:
        return False
    if (parse_numbers(sample)[1] & NUMBER > 0).mean() < _MIN_NUMBER_FRACTION:
        return False
    flags = parse_numbers(combine_chunks(column).drop_null())[1]
    is_mostly_numeric = (flags & NUMBER > 0).mean() >= _MIN_NUMBER_FRACTION
    return bool(is_mostly_numeric and (flags & WORD).any() and not (flags & IDENTIFIER).any())
