"""The reader of a pandas, Polars or Arrow table in memory."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from sparsefeat.data.column_names import deduplicate_names, normalize_column_name
from sparsefeat.data.dataframes import convert_to_arrow_table
from sparsefeat.io.filesystem.files import InputFile
from sparsefeat.io.formats.jsonl import flatten_columns
from sparsefeat.io.options import ReadOptions
from sparsefeat.io.problems import ReadLog
from sparsefeat.io.reader import BLOCK_BYTES, Reader, RowBlock
from sparsefeat.io.schema import trim_strings
from sparsefeat.io.source import Source

_PSEUDO_FILE = InputFile("", "The table", "row", 0, 0)


@dataclass(frozen=True, repr=False)
class MemoryReader(Reader):
    """Strings are parsed like the cells of a CSV file. Categorical columns stay text."""

    table: pa.Table
    names: tuple[str, ...]
    first_row: int = 1

    @property
    def files(self) -> Sequence[InputFile]:
        return ()

    @property
    def first_file(self) -> InputFile:
        return _PSEUDO_FILE

    @property
    def columns(self) -> tuple[str, ...]:
        return self.names

    @property
    def size(self) -> int:
        return int(self.table.nbytes)

    def iter_blocks(self, log: ReadLog) -> Iterator[RowBlock]:
        for reader in self.split_by_size(BLOCK_BYTES):
            arrays = (_normalize_strings(array) for _, array in flatten_columns(reader.table))
            columns = dict(zip(self.names, arrays, strict=True))
            strings = {name for name, array in columns.items() if array.type == pa.string()}
            is_last = reader.first_row + len(reader.table) == self.first_row + len(self.table)
            yield RowBlock(
                _PSEUDO_FILE, columns, len(reader.table), reader.first_row, untyped=strings,
                is_last=is_last,
            )  # fmt: skip
            log.bytes_read += reader.size

    def split_by_size(self, target_bytes: int) -> list[MemoryReader]:
        step = max(1, len(self.table) * target_bytes // max(self.size, 1))
        return [
            replace(self, table=self.table.slice(start, step), first_row=self.first_row + start)
            for start in range(0, max(len(self.table), 1), step)
        ]

    def _serialize_table(self) -> pa.Buffer:
        """Return the IPC stream. Unlike a pickle, it omits the rest of a slice's buffers."""
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, self.table.schema) as writer:
            writer.write_table(self.table)
        return sink.getvalue()

    def __reduce__(self) -> tuple[object, ...]:
        return _deserialize_reader, (self._serialize_table(), self.names, self.first_row)

    def __repr__(self) -> str:
        """Identify the content, because a source's fingerprint is a hash of this string."""
        digests = [
            hashlib.sha256(reader._serialize_table()).hexdigest()
            for reader in self.split_by_size(BLOCK_BYTES)
        ]
        return f"MemoryReader{self.names, self.first_row, digests}"


def open_table(frame: object, types: Mapping[str, str], decimal: str | None = None) -> Source:
    """Return a source of the table's rows, whose ids are `row:1` and onward without an `id`."""
    table = convert_to_arrow_table(frame)
    names = deduplicate_names([name for name, _ in flatten_columns(table.slice(0, 0))])
    types = {normalize_column_name(name): type_name for name, type_name in types.items()}
    options = ReadOptions(types=types, decimal=decimal)
    return Source([MemoryReader(table, tuple(names))], options, (), None)


def _normalize_strings(array: pa.Array) -> pa.Array:
    is_string = array.type in (pa.string(), pa.large_string(), pa.string_view())
    return trim_strings(array.cast(pa.string())) if is_string else array


def _deserialize_reader(data: pa.Buffer, names: tuple[str, ...], first_row: int) -> MemoryReader:
    return MemoryReader(pa.ipc.open_stream(data).read_all(), names, first_row)
