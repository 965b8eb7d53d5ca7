"""Splitting delimited text into rows of cells."""

from typing import NamedTuple

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.data.arrow import CellSpans
from sparsefeat.data.spans import Spans
from sparsefeat.data.strings import PADDING, compute_offsets
from sparsefeat.kernels import cells as kernels
from sparsefeat.kernels.line_ends import count_byte


class Dialect(NamedTuple):
    """The separator, the quote character ("" for none), and whether backslashes are escapes."""

    separator: str
    quote: str = '"'
    has_backslashes: bool = False

    @property
    def kernel_arguments(self) -> tuple[int, int, bool]:
        return ord(self.separator), ord(self.quote or "\0"), self.has_backslashes


class DelimitedRows(NamedTuple):
    """The rows that are not blank. Their trimmed cells are spans of `text`, row after row."""

    text: Array
    starts: Array
    ends: Array
    # Per row: the index of its first cell, its cell count, and that without trailing empty cells.
    first_cells: Array
    cell_counts: Array
    trimmed_counts: Array
    # Per row: its 0-based first line, its byte offset, and how many lines it spans.
    lines: Array
    positions: Array
    line_counts: Array

    def decode_row(self, row: int) -> list[str]:
        first = int(self.first_cells[row])
        return self._decode_cells(first, first + int(self.cell_counts[row]))

    def decode_rows(self) -> list[tuple[int, list[str]]]:
        """Return each row's line and cells."""
        cells = self._decode_cells(0, self.starts.size)
        row_spans = zip(
            self.lines.tolist(), self.first_cells.tolist(), self.cell_counts.tolist(), strict=True
        )
        return [(line, cells[first : first + cell_count]) for line, first, cell_count in row_spans]

    def list_row_like_records(
        self, separator: str, column_count: int, ignores_prose: bool
    ) -> list[list[int]]:
        """Return the line, start and end of each multi-line record whose lines look like rows."""
        ends = np.empty(self.positions.size, np.int64)
        arguments = ord(separator), column_count, ignores_prose, ends
        kernels.find_row_like_records(
            self.text, self.positions.copy(), self.line_counts.copy(), *arguments
        )
        return list(np.stack([self.lines, self.positions, ends], axis=1)[ends > 0].tolist())

    def select_cells(self, rows: Array, column_count: int) -> CellSpans:
        """Return `rows` with at least `column_count` columns, padded with empty cells."""
        cell_counts = self.cell_counts[rows]
        has_all_rows = 0 < rows.size == self.first_cells.size
        if has_all_rows and column_count <= cell_counts.min() == cell_counts.max():
            shape = rows.size, -1
            return CellSpans(self.text, self.starts.reshape(shape), self.ends.reshape(shape))
        is_present = np.arange(column_count) < cell_counts[:, None]
        indices = (self.first_cells[rows, None] + np.arange(column_count)) * is_present
        return CellSpans(
            self.text, self.starts[indices] * is_present, self.ends[indices] * is_present
        )

    def _decode_cells(self, first: int, stop: int) -> list[str]:
        # Splitting one string is several times faster than decoding each cell.
        starts, ends = self.starts[first:stop], self.ends[first:stop] + 1
        text, offsets = Spans(self.text, starts, ends, compute_offsets(ends[:0])).pack_strings()
        text[offsets[1:] - 1] = ord("\r")
        return text[: offsets[-1]].tobytes().decode().split("\r")[:-1]


def split_records(data: bytes, dialect: Dialect, max_rows: int = 2**31) -> DelimitedRows:
    """Split UTF-8 that has no carriage returns."""
    size, source = len(data), np.frombuffer(data, np.uint8)
    # The kernel's scratch space and most of the cell capacity are rarely touched.
    text = np.empty(2 * (size + 1 + PADDING), np.uint8)
    text[:size], text[size] = source, ord("\n")
    n_lines = count_byte(source, ord("\n")) + 1
    n_cells = count_byte(source, ord(dialect.separator)) + n_lines
    starts, ends = np.empty(n_cells, np.uint32), np.empty(n_cells, np.uint32)
    rows = np.empty((min(n_lines, max_rows), 6), np.int32)
    n_rows, n_cells = kernels.find_cells(text, size, *dialect.kernel_arguments, starts, ends, rows)
    return DelimitedRows(text, starts[:n_cells], ends[:n_cells], *rows[:n_rows].T)


def find_record_start(data: bytes, line_start: int, dialect: Dialect) -> int:
    """Return the offset of the record that contains the line at `line_start`."""
    text = np.frombuffer(data, np.uint8)
    return kernels.find_record_start(text, line_start, *dialect.kernel_arguments)


def count_literal_quotes(data: bytes, dialect: Dialect) -> int:
    """Return how many cells have a quote that is neither escaped nor encloses the cell."""
    data = data[: find_record_start(data, len(data), dialect)]
    quotes = np.flatnonzero(np.frombuffer(data, np.uint8) == ord(dialect.quote))
    # Unescaped cells were copied past the end, so they match no offset here.
    _, starts, ends, *_ = split_records(data, dialect)
    return int((quotes.searchsorted(starts) < quotes.searchsorted(ends)).sum())
