"""The CSV and TSV reader, which tolerates titles, repeated headers, short rows and footers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count, pairwise

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.data.column_names import deduplicate_names, normalize_column_name
from sparsefeat.data.strings import PADDING
from sparsefeat.io.filesystem.files import InputFile
from sparsefeat.io.formats.cells import DelimitedRows, Dialect, find_record_start, split_records
from sparsefeat.io.formats.dialect import (
    NO_SEPARATOR,
    RowSample,
    SampledRow,
    TableStart,
    compute_cell_flags,
    find_table_start,
    is_units_row,
    sample_rows,
)
from sparsefeat.io.formats.text_reader import HEAD_LINE_BYTES, FileHead, TextChunk, TextReader
from sparsefeat.io.options import ReadOptions
from sparsefeat.io.problems import Problem, ReadLog
from sparsefeat.io.reader import CellBlock, CellColumns, RowBlock, check_shape
from sparsefeat.kernels.decimals import NUMBER, WORD

_TOTAL = re.compile(r"(?:grand )?totals?:?|sum:?|summe:?|gesamt:?", re.IGNORECASE)
# A Markdown fence, the end-of-file mark of DOS, and the row count of a database client.
_FOOTER = re.compile(r"```|\x1a|\(\d+ rows?(?: affected)?\)")
_DIGITS = re.compile(r"\d+")
_MULTILINE_CELL = "A quoted cell spans lines; if they are rows, balance its quotes."


@dataclass(frozen=True, kw_only=True)
class DelimitedReader(TextReader):
    dialect: Dialect
    names: tuple[str, ...]
    # The first line and the cells of the header, which recur in concatenated files.
    header_line: bytes = b""
    header: tuple[str, ...] = ()
    # The `_list_edge_values` of the first rows, and whether any of them has a multi-line cell.
    edge_values: frozenset[tuple[int, str]] = field(default=frozenset(), repr=False)
    has_multiline_cells: bool = False

    @property
    def columns(self) -> tuple[str, ...]:
        return self.names

    def find_last_record(self, data: bytes) -> int:
        return self._find_record_start(data, super().find_last_record(data))

    def find_record_end(self, data: bytes) -> int:
        return self._find_record_start(data, super().find_record_end(data))

    def _find_record_start(self, data: bytes, line_start: int) -> int:
        is_quoted = self.dialect.quote
        return find_record_start(data, line_start, self.dialect) if is_quoted else line_start

    def count_rows(self, chunk: TextChunk) -> int:
        return self._split_chunk(chunk, ReadLog())[1].size

    def build_block(self, chunk: TextChunk, log: ReadLog) -> RowBlock:
        chunk = self._remove_footer(chunk, log)
        records, rows = self._split_chunk(chunk, log)
        indices = dict(zip(self.names, count(), strict=False))
        lines = chunk.first_line + records.lines[rows].astype(np.int64)
        return CellBlock(
            self.file,
            CellColumns(records.select_cells(rows, len(indices)), indices),
            rows.size,
            get_line=lambda row: int(lines[row]),
            untyped=indices,
            has_ambiguous_points=self.dialect.separator == ";",
            is_last=chunk.is_last,
        )

    def _split_chunk(self, chunk: TextChunk, log: ReadLog) -> tuple[DelimitedRows, Array]:
        """Return the chunk's records and the indices of the data rows among them."""
        records = split_records(chunk.data, self.dialect)
        if data := self._separate_merged_rows(chunk, records, log):
            chunk, records = chunk._replace(data=data), split_records(data, self.dialect)
        n_columns = len(self.names)
        is_irregular = (records.cell_counts < n_columns) | (records.trimmed_counts > n_columns)
        headers = self._find_repeated_headers(chunk.data, records)
        is_irregular[headers] = True
        check_shape(self.file, is_irregular.size, n_columns)
        is_data = np.ones(is_irregular.size, bool)
        is_data[headers] = False
        for row in np.flatnonzero(is_irregular).tolist():
            line, cell_count = chunk.first_line + int(records.lines[row]), records.cell_counts[row]
            if not is_data[row]:
                cause = "The header is repeated here and was skipped."
            elif cell_count < n_columns:
                cause = f"The row has only {cell_count} of {n_columns} cells; the rest are empty."
            else:
                cause = (
                    f"The row has {cell_count} cells, but the table has {n_columns} columns. "
                    f"Put quotes around a cell that contains {self.dialect.separator!r}, or set "
                    "separator=."
                )
                raise Problem(self.file.display_path, line, cause).to_error()
            log.report(self.file, cause, line)
        return records, np.flatnonzero(is_data)

    def _separate_merged_rows(
        self, chunk: TextChunk, records: DelimitedRows, log: ReadLog
    ) -> bytes:
        """Report unbalanced quotes that pair up across rows. Return the data if any was escaped."""
        if records.line_counts.max(initial=0) <= 1:
            return b""
        (separator, quote, _), column_count = self.dialect, len(self.names)
        ignores_prose = self.has_multiline_cells and b", " not in self.header_line
        segments, position = [], 0
        for line, start, end in records.list_row_like_records(
            separator, column_count, ignores_prose
        ):
            line, lines = chunk.first_line + line, chunk.data[start:end].split(b"\n")
            if column_count == 1 or not self._has_row_boundary(lines):
                if column_count == 1 or not self.has_multiline_cells:
                    log.report_once(self.file, _MULTILINE_CELL, line)
            elif self.has_multiline_cells or not (
                rows := _split_as_rows(lines, self.dialect, column_count)
            ):
                log.report(self.file, _MULTILINE_CELL, line)
            else:
                log.report(
                    self.file, "A quote is not closed in its row, and was kept as text.", line
                )
                quoted = ([quote + c.replace(quote, 2 * quote) + quote for c in r] for r in rows)
                escaped = (text and separator.join(next(quoted)).encode() for text in lines)
                segments += [chunk.data[position:start], b"\n".join(escaped)]
                position = end
        return b"".join([*segments, chunk.data[position:]]) if segments else b""

    def _has_row_boundary(self, lines: list[bytes]) -> bool:
        """Distinguish rows from prose, in which a few lines can have the right number of commas."""
        rows = [line.decode().split(self.dialect.separator) for line in lines if line]
        regular_count = sum(len(cells) == len(self.names) and bool(cells[-1]) for cells in rows)
        if self.dialect.separator == "\t" or regular_count > max(4, 0.8 * len(rows)):
            return True
        inner = _list_edge_values([b[:1] + a[-1:] for a, b in pairwise(rows) if len(b) > 1])
        outer = _list_edge_values([rows[0][:1] + rows[-1][-1:]])
        return bool(inner & outer or inner & self.edge_values)

    def _find_repeated_headers(self, data: bytes, records: DelimitedRows) -> list[int]:
        if not self.header:
            return []
        line = self.header_line + b"\n"
        rows = np.flatnonzero(records.text[records.positions] == line[0])
        for shift, byte in enumerate(line[1:PADDING], 1):
            rows = rows[records.text[records.positions[rows] + shift] == byte]
            if not rows.size:
                return []
        return [
            row
            for row, start in zip(rows.tolist(), records.positions[rows].tolist(), strict=True)
            if data[start : start + len(line)] in (line, self.header_line)
            and tuple(records.decode_row(row)) == self.header
        ]

    def _remove_footer(self, chunk: TextChunk, log: ReadLog) -> TextChunk:
        """Remove a spreadsheet's totals row, or a `_FOOTER` line."""
        if not chunk.is_last:
            return chunk
        start = TextReader.find_last_record(self, chunk.data)
        if len(chunk.data) - start > HEAD_LINE_BYTES:
            return chunk
        last_rows = split_records(chunk.data[start:], self.dialect).decode_rows()
        cells = last_rows[0][1] if last_rows else [""]
        is_total, is_footer = False, len(cells) == 1 and _FOOTER.fullmatch(cells[0])
        if len(cells) > 1 and _TOTAL.fullmatch(cells[0]):
            flags = np.bitwise_or.reduce(compute_cell_flags([cells[1:]])[0])
            is_total = flags & (NUMBER | WORD) == NUMBER
        if not (is_total or is_footer) or start != self.find_last_record(chunk.data):
            return chunk
        line = chunk.first_line + chunk.data.count(b"\n", 0, start)
        cause = f"The last row, {cells[0]!r}, was skipped as a footer."
        log.report(self.file, cause, line)
        return chunk._replace(data=chunk.data[:start])


def open_delimited(
    file: InputFile, head: FileHead, separator: str | None, options: ReadOptions, log: ReadLog
) -> DelimitedReader | None:
    """Detect a file's dialect and columns. Return None if it has no rows."""
    text, known_names = head.text, options.known_names
    sample = sample_rows(text, separator, known_names)
    if not sample.rows:
        return None
    check_shape(file, 0, max(len(cells) for _, cells in sample.rows))
    table_start = find_table_start(sample, known_names, options.has_header)
    # Types keyed by column number imply a file without a header.
    if (options.names or "1" in options.types) and not table_start.is_certain:
        table_start = TableStart(table_start.row_index, is_header=False)
    for line, cells in sample.rows[: table_start.row_index]:
        title = next(cell for cell in cells if cell)[:40]
        log.report(file, f"{title!r} stands above the table and was skipped.", line + 1)
    line, cells = sample.rows[table_start.row_index]
    if not table_start.is_certain:
        cause = "This row was read as the header; set has_header=False if it is data."
        log.report(file, cause, line + 1)
    names = _resolve_column_names(file, sample, table_start, options, log)
    first = table_start.row_index + table_start.is_header
    data_rows = sample.rows[first:]
    if table_start.is_header and len(names) > 1 and is_units_row(data_rows):
        log.report(file, "This row was skipped as a row of units.", data_rows[0][0] + 1)
        first += 1
    n_lines = text.count("\n") + (not text.endswith("\n"))
    skipped_lines = sample.rows[first][0] if first < len(sample.rows) else n_lines
    header_may_repeat = table_start.is_header and len(names) > 1
    rest = head.data.split(b"\n", skipped_lines)
    return DelimitedReader(
        file=file,
        text_encoding=head.text_encoding,
        start=len(head.data) - (len(rest[-1]) if len(rest) > skipped_lines else 0),
        first_line=skipped_lines + 1,
        dialect=sample.dialect,
        edge_values=_list_edge_values([cells for _, cells in data_rows]),
        has_multiline_cells=_has_multiline_cells(text, sample.dialect, data_rows, len(names)),
        names=tuple(names),
        header_line=text.split("\n", line + 1)[line].encode() if header_may_repeat else b"",
        header=tuple(cells) if header_may_repeat else (),
    )


def _split_as_rows(lines: Sequence[bytes], dialect: Dialect, column_count: int) -> list[list[str]]:
    """Return the cells of the non-empty lines if each is a whole row, and otherwise nothing."""
    rows = []
    for line in filter(None, lines):
        rows += [cells for _, cells in split_records(line, dialect).decode_rows()] or [[]]
        if not 1 < len(rows[-1]) == column_count:
            return []
    return rows


def _list_edge_values(rows: Sequence[list[str]]) -> frozenset[tuple[int, str]]:
    """Return the values of the first and the last column, with all numbers alike."""
    values = {(index, cells[index].strip(" \"'")) for cells in rows for index in (0, -1)}
    return frozenset((i, _DIGITS.sub("0", cell)) for i, cell in values if 0 < len(cell) < 40)


def _has_multiline_cells(
    text: str, dialect: Dialect, rows: Sequence[SampledRow], column_count: int
) -> bool:
    for line, cells in rows:
        if break_count := "".join(cells).count("\n"):
            lines = text.encode().split(b"\n")[line : line + break_count + 1]
            if not _split_as_rows(lines, dialect, column_count):
                return True
    return False


def _resolve_column_names(
    file: InputFile, sample: RowSample, table_start: TableStart, options: ReadOptions, log: ReadLog
) -> list[str]:
    line, first_cells = sample.rows[table_start.row_index]
    # Rows may end in separators, and a header may leave the last columns without a name.
    max_columns = len(first_cells) if table_start.is_header else sample.column_count
    rows = [cells for _, cells in sample.rows[table_start.row_index :]]
    n_columns = max_columns
    while n_columns > 1 and not any(any(cells[n_columns - 1 : n_columns]) for cells in rows):
        n_columns -= 1
    if options.names:
        if not n_columns <= len(options.names) <= max_columns:
            separator = sample.dialect.separator
            hint = "" if separator == NO_SEPARATOR else f", split at {separator!r}"
            cause = f"The table has {n_columns} columns{hint}, but names= has {len(options.names)}."
            raise Problem(file.display_path, line + 1, cause).to_error()
        return list(options.names)
    if not table_start.is_header:
        return [str(number + 1) for number in range(n_columns)]
    header_names = [normalize_column_name(cell) for cell in first_cells[:n_columns]]
    # pandas and R write the index first, under an empty name. It is not a feature.
    if not header_names[0] and "id" not in header_names:
        header_names[0] = "id"
    names = deduplicate_names(name or str(number + 1) for number, name in enumerate(header_names))
    for name, unique_name in zip(header_names, names, strict=True):
        if name and name != unique_name:
            log.report(file, f"A second column {name!r} was named {unique_name!r}.", line + 1)
    return names
