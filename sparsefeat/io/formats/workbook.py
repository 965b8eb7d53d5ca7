"""Spreadsheets. A sheet is converted to CSV, so that titles, headers and numbers are read alike."""

import csv
import io
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from sparsefeat import limits
from sparsefeat.errors import InputError, LimitError
from sparsefeat.io.filesystem.files import InputFile, read_whole
from sparsefeat.io.formats.delimited import DelimitedReader, open_delimited
from sparsefeat.io.formats.text_reader import FileHead, TextChunk, TextEncoding
from sparsefeat.io.options import ReadOptions
from sparsefeat.io.problems import ReadLog
from sparsefeat.io.reader import RowBlock, select_table


@dataclass(frozen=True, kw_only=True)
class SheetReader(DelimitedReader):
    sheet_name: str
    csv_data: bytes = field(repr=False)
    # The columns with numeric cells such as 1.234, whose point never separates thousands.
    point_columns: tuple[str, ...]

    @property
    def is_splittable(self) -> bool:
        return False

    def iter_chunks(self, log: ReadLog, chunk_bytes: int = 0) -> Iterator[TextChunk]:
        yield TextChunk(self.csv_data[self.start :], self.first_line, True)

    def build_block(self, chunk: TextChunk, log: ReadLog) -> RowBlock:
        return replace(super().build_block(chunk, log), point_columns=self.point_columns)


def open_workbook(file: InputFile, options: ReadOptions, log: ReadLog) -> SheetReader | None:
    """Open the sheet `options.table`, or else the only visible one that holds a table."""
    sheets = _load_sheets(file, options.table)
    # Notes fill one column or a few rows, and known column names identify the data.
    names = [name for name, rows in sheets.items() if _has_header(rows, options)]
    names = names or [name for name, rows in sheets.items() if len(rows) > 2 and len(rows[0]) > 1]
    if not (names := names or list(sheets)):
        return None
    name = select_table(file, list(sheets) if options.table else names, options.table)
    if len(sheets) > 1 and not options.table:
        log.report(file, f"Of the sheets {list(sheets)}, {name!r} was read; table= overrides.")
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n", quoting=csv.QUOTE_ALL)
    writer.writerows(map(_format_cell, row) for row in sheets[name])
    data = buffer.getvalue().encode()
    reader = open_delimited(file, FileHead(data, TextEncoding(), True, b""), ",", options, log)
    if reader is None:
        return None
    point_columns = tuple(
        column
        for column, cells in zip(reader.names, zip(*sheets[name], strict=True), strict=False)
        if any(isinstance(cell, float) and not cell.is_integer() for cell in cells)
    )
    return SheetReader(**vars(reader), sheet_name=name, csv_data=data, point_columns=point_columns)


def _load_sheets(file: InputFile, table: str | None) -> dict[str, list[list[object]]]:
    try:
        import python_calamine as calamine
    except ImportError:
        raise InputError(f"{file} is a workbook. Install sparsefeat[excel] to read it.") from None
    stream = io.BytesIO(read_whole(file))
    try:
        members = zipfile.ZipFile(stream).infolist() if zipfile.is_zipfile(stream) else []
        if sum(member.file_size for member in members) > limits.WORKBOOK_BYTES:
            raise LimitError(f"{file} expands past {limits.WORKBOOK_BYTES:,} bytes, the limit.")
        stream.seek(0)
        workbook = calamine.CalamineWorkbook.from_filelike(stream)
        sheets = {
            sheet.name: workbook.get_sheet_by_name(sheet.name, load_merged_cells=False).to_python()
            for sheet in workbook.sheets_metadata
            if sheet.visible == calamine.SheetVisibleEnum.Visible or sheet.name == table
        }
    except (calamine.CalamineError, zipfile.BadZipFile) as error:
        cause = f"cannot be read as a workbook ({error}). Repair it, or save the sheet as CSV."
        raise InputError(f"{file} {cause}") from error
    return {name: list(map(list, rows)) for name, rows in sheets.items() if rows}


def _has_header(rows: list[list[object]], options: ReadOptions) -> bool:
    return any(str(cell).strip().lower() in options.known_names for r in rows[:5] for cell in r)


def _format_cell(value: object) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return str(value).replace("\r\n", "\n").replace("\r", "\n")
