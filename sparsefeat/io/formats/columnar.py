"""The readers of Parquet, which is split by row groups, and of Arrow IPC."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import pyarrow as pa

from sparsefeat.data.column_names import deduplicate_names
from sparsefeat.errors import InputError
from sparsefeat.io.filesystem.files import InputFile, is_seekable, read_start, read_whole
from sparsefeat.io.formats.jsonl import flatten_columns
from sparsefeat.io.problems import ReadLog
from sparsefeat.io.reader import BLOCK_BYTES, FileReader, Reader, RowBlock

# Dictionary encoding makes the stored size a poor estimate of a batch's size in memory.
_MAX_BATCH_ROWS = 2**14
_PANDAS_INDEX = "__index_level_0__"


@dataclass(frozen=True, kw_only=True)
class ArrowReader(FileReader):
    """An Arrow IPC file or stream."""

    is_loaded_whole: ClassVar[bool] = True

    names: tuple[str, ...]

    @property
    def columns(self) -> tuple[str, ...]:
        return self.names

    def iter_blocks(self, log: ReadLog) -> Iterator[RowBlock]:
        row = self.first_row
        with _open_ipc_file(self.file) as (schema, batches):
            yield self._build_block(pa.Table.from_batches([], schema), row)
            for batch in batches:
                batch.validate(full=True)
                table = pa.Table.from_batches([batch])
                step = _compute_batch_size(len(batch), batch.get_total_buffer_size())
                for start in range(0, len(batch), step):
                    yield self._build_block(table.slice(start, step), row + start)
                row += len(batch)

    def _build_block(self, table: pa.Table, first_row: int, is_last: bool = False) -> RowBlock:
        arrays = (array for _, array in flatten_columns(table))
        columns = dict(zip(self.names, arrays, strict=True))
        return RowBlock(self.file, columns, len(table), first_row, is_last=is_last)


@dataclass(frozen=True, kw_only=True)
class ParquetReader(ArrowReader):
    is_loaded_whole: ClassVar[bool] = False

    # The rows and the stored bytes of the row groups from `first_group` on.
    row_groups: tuple[tuple[int, int], ...]
    first_group: int = 0

    @property
    def size(self) -> int:
        return sum(size for _, size in self.row_groups)

    def iter_blocks(self, log: ReadLog) -> Iterator[RowBlock]:
        row = self.first_row
        with _open_parquet_file(self.file) as parquet_file:
            empty_table = pa.Table.from_batches([], parquet_file.schema_arrow)
            yield self._build_block(empty_table, row, self.size == 0)
            for index, (row_count, size) in enumerate(self.row_groups, self.first_group):
                uncompressed_bytes = parquet_file.metadata.row_group(index).total_byte_size
                batch_size = _compute_batch_size(row_count, uncompressed_bytes)
                end = row + row_count
                for batch in parquet_file.iter_batches(batch_size, [index], use_threads=False):
                    batch.validate(full=True)
                    log.bytes_read += size * len(batch) // max(row_count, 1)
                    yield self._build_block(pa.Table.from_batches([batch]), row)
                    row += len(batch)
                if row != end:
                    raise pa.ArrowInvalid("A row group's row count differs from the footer's.")

    def split_by_size(self, target_bytes: int) -> Sequence[Reader]:
        readers, begin, size, row = [], 0, 0, self.first_row
        for end, (_, group_size) in enumerate(self.row_groups, 1):
            size += group_size
            if size >= target_bytes or end == len(self.row_groups):
                groups, first = self.row_groups[begin:end], self.first_group + begin
                readers.append(replace(self, row_groups=groups, first_group=first, first_row=row))
                begin, size, row = end, 0, row + sum(rows for rows, _ in groups)
        return readers


def open_arrow(file: InputFile) -> ArrowReader:
    with _open_ipc_file(file) as (schema, _):
        return ArrowReader(file=file, names=_list_column_names(schema))


def open_parquet(file: InputFile) -> ParquetReader:
    with _open_parquet_file(file) as parquet_file:
        metadata, names = parquet_file.metadata, _list_column_names(parquet_file.schema_arrow)
        row_counts = [metadata.row_group(i).num_rows for i in range(metadata.num_row_groups)]
        if min(row_counts, default=0) < 0 or sum(row_counts) != metadata.num_rows:
            raise pa.ArrowInvalid("The row counts in its footer are inconsistent.")
    groups = tuple((count, file.size * count // max(metadata.num_rows, 1)) for count in row_counts)
    return ParquetReader(file=file, names=names, row_groups=groups)


def _compute_batch_size(row_count: int, byte_count: int) -> int:
    return max(1, min(_MAX_BATCH_ROWS, row_count * BLOCK_BYTES // max(byte_count, 1)))


def _list_column_names(schema: pa.Schema) -> tuple[str, ...]:
    names = [name for name, _ in flatten_columns(pa.Table.from_batches([], schema))]
    if "id" not in deduplicate_names(names):
        names = ["id" if name == _PANDAS_INDEX else name for name in names]
    return tuple(deduplicate_names(names))


@contextmanager
def _open_parquet_file(file: InputFile) -> Iterator[Any]:
    from pyarrow import parquet

    with _open_seekable(file, "Parquet") as source:
        yield parquet.ParquetFile(source, buffer_size=BLOCK_BYTES // 16, pre_buffer=False)


@contextmanager
def _open_ipc_file(file: InputFile) -> Iterator[tuple[pa.Schema, Iterable[pa.RecordBatch]]]:
    with _open_seekable(file, "Arrow IPC") as source:
        if read_start(file, 16).startswith(b"ARROW1"):
            reader = pa.ipc.open_file(source)
            yield reader.schema, map(reader.get_batch, range(reader.num_record_batches))
        else:
            yield (reader := pa.ipc.open_stream(source)).schema, reader


@contextmanager
def _open_seekable(file: InputFile, format_name: str) -> Iterator[pa.NativeFile]:
    is_plain = file.member is None and is_seekable(file)
    try:
        with pa.OSFile(file.path) if is_plain else pa.BufferReader(read_whole(file)) as source:
            yield source
    except (pa.ArrowException, OSError, UnicodeError) as error:
        message = f"{file} cannot be read as {format_name}: {error}"
        if "more than 64 bits" in str(error):
            message += " in pyarrow. Cast Int128 columns to Int64 or String before writing."
        raise InputError(message) from error
