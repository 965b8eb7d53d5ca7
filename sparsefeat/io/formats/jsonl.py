"""The JSON Lines reader. Arrow parses chunks with consistent types, and Python the others."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import islice
from types import NoneType
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import json as arrow_json

from sparsefeat import limits
from sparsefeat.data.arrow import (
    from_strings,
    pack_boolean_array,
    to_numpy,
    wrap_numpy_array,
    wrap_utf8_buffer,
)
from sparsefeat.data.column_names import normalize_column_name
from sparsefeat.data.strings import StringBuffer
from sparsefeat.errors import InputError, LimitError
from sparsefeat.io.formats.text_reader import HEAD_LINE_BYTES, TextChunk, TextReader, count_newlines
from sparsefeat.io.numbers import EXACT_INTEGER_LIMIT, format_numbers
from sparsefeat.io.problems import Problem, ReadLog
from sparsefeat.io.reader import RowBlock, check_shape
from sparsefeat.kernels.line_ends import count_line_starts

_SAMPLE_RECORDS = 8
_NONBLANK_LINE = re.compile(rb"\S[^\n]*+")
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+(?:"|(?P<open>))')
# At most about 1 MiB of a string, which ends inside no character, escape or surrogate pair.
_STRING_PIECE = re.compile(
    rb"(?:[^\\]{1,1024}+[\x80-\xbf]*+|(?:\\u[dD][89abAB]..)?\\u....|\\.){1,1024}+"
)
_SCALAR_TYPES = {str: pa.string(), bool: pa.bool_(), int: pa.float64(), float: pa.float64()}
# Control characters in strings violate the standard, but are unambiguous.
decode_json = json.JSONDecoder(strict=False).decode


@dataclass(frozen=True, kw_only=True)
class JsonLinesReader(TextReader):
    has_dynamic_columns: ClassVar[bool] = True

    # An example value per key in the current pass, from which the schema for Arrow is built.
    examples: dict[str, Any] = field(default_factory=dict, repr=False, compare=False)

    @property
    def columns(self) -> tuple[str, ...]:
        return ()

    def iter_blocks(self, log: ReadLog) -> Iterator[RowBlock]:
        return TextReader.iter_blocks(replace(self, examples={}), log)

    def build_block(self, chunk: TextChunk, log: ReadLog) -> RowBlock:
        # Arrow rejects a very long record, and no example or closure may retain one.
        is_long = len(chunk.data) > HEAD_LINE_BYTES
        if is_long or (block := self._parse_with_arrow(chunk)) is None:
            records = [self._parse_record(text, line) for line, text in _iter_nonblank_lines(chunk)]
            block = self._build_mixed_block(records)
            _collect_examples([] if is_long else records, self.examples)
        block.is_last = chunk.is_last
        lines = cache(lambda: [line for line, _ in _iter_nonblank_lines(chunk)])
        block.get_line = lines().__getitem__ if is_long else lambda row: lines()[row]
        return block

    def count_rows(self, chunk: TextChunk) -> int:
        object_count = count_line_starts(np.frombuffer(chunk.data, np.uint8), ord("{"))
        if object_count == count_newlines(chunk.data) + (not chunk.data.endswith(b"\n")):
            return object_count
        return sum(1 for _ in _NONBLANK_LINE.finditer(chunk.data))

    def _parse_with_arrow(self, chunk: TextChunk) -> RowBlock | None:
        first = islice(_iter_nonblank_lines(chunk), _SAMPLE_RECORDS)
        _collect_examples([self._parse_record(text, line) for line, text in first], self.examples)
        size = self.count_rows(chunk)
        try:
            schema = pa.schema(list(_infer_arrow_type(self.examples, limits.FIELD_DEPTH)))
            if size * len(schema) > limits.BATCH_CELLS:
                return None
            table = arrow_json.read_json(
                pa.BufferReader(chunk.data),
                arrow_json.ReadOptions(use_threads=False, block_size=len(chunk.data) + 1),
                arrow_json.ParseOptions(schema, unexpected_field_behavior="error"),
            )
        except pa.ArrowException, ValueError:
            return None
        columns = flatten_columns(table)
        names = [normalize_column_name(name) for name, _ in columns]
        arrays = [array for _, array in columns]
        if (
            table.num_rows != size
            or len(set(names)) < len(names)
            or not all(map(_is_exact, arrays))
        ):
            return None
        return RowBlock(self.file, dict(zip(names, arrays, strict=True)), size, untyped=set(names))

    def _parse_record(self, text: memoryview, line: int) -> dict[str, Any]:
        if len(text) > HEAD_LINE_BYTES and (record := _parse_long_record(text)):
            return record
        try:
            record = decode_json(str(text, "utf-8"))
        except json.JSONDecodeError as error:
            cause = f"This is not valid JSON ({error.msg.lower()}, character {error.pos + 1})"
        except RecursionError, ValueError:
            cause = "The record is nested too deeply or has a number that is too long"
        else:
            if isinstance(record, dict):
                return record
            cause = "This is not a JSON object"
        cause += ". Each line must be one complete object."
        raise Problem(self.file.display_path, line, cause).to_error()

    def _build_mixed_block(self, records: Sequence[dict[str, Any]]) -> RowBlock:
        values: dict[str, list[Any]] = {}
        normalize_name, row_count = cache(normalize_column_name), len(records)

        def add_record(record: dict[str, Any], row: int, prefix: str, depth: int) -> None:
            for key, value in record.items():
                name = prefix + key
                if isinstance(value, dict):
                    add_record(value, row, f"{name}.", _decrement_depth(depth))
                    continue
                name = normalize_name(name)
                if name not in values:
                    check_shape(self.file, row_count, len(values) + 1)
                    values[name] = [None] * row_count
                if values[name][row] is not None and value is not None:
                    raise InputError(
                        f"A record has two keys that normalize to {name!r}. Rename one."
                    )
                if value is not None:
                    values[name][row] = value

        try:
            for row, record in enumerate(records):
                add_record(record, row, "", limits.FIELD_DEPTH)
            # The recursive closure is a reference cycle, which would retain `values`.
            columns = {
                name: _build_array(values.pop(name), limits.FIELD_DEPTH) for name in [*values]
            }
        except InputError as error:
            if str(error).startswith(self.file.display_path):
                raise
            raise type(error)(f"{self.file}: {error}") from None
        return RowBlock(self.file, columns, row_count, untyped=columns)


def flatten_columns(table: pa.Table) -> list[tuple[str, pa.Array]]:
    """Return each column as one array, with the field `b` of a struct `a` as the column `a.b`."""
    while any(pa.types.is_struct(data_type) for data_type in table.schema.types):
        table = table.flatten()
    return [
        (name, column.chunk(0) if column.num_chunks == 1 else _concatenate_chunks(column))
        for name, column in zip(table.column_names, table.columns, strict=True)
    ]


def _concatenate_chunks(column: pa.ChunkedArray) -> pa.Array:
    return pa.concat_arrays(column.chunks) if column.num_chunks else pa.nulls(0, column.type)


def _iter_nonblank_lines(chunk: TextChunk) -> Iterator[tuple[int, memoryview]]:
    line, position, view = chunk.first_line, 0, memoryview(chunk.data)
    for match in _NONBLANK_LINE.finditer(chunk.data):
        line += chunk.data.count(b"\n", position, match.start())
        position = match.end()
        yield line, view[match.start() : position]


def _parse_long_record(text: memoryview) -> dict[str, Any] | None:
    """Parse a record with its long values as UTF-8, which `str` would copy and widen.

    Return None if it is invalid, or if a long string is not a top-level value.
    """
    spans: dict[str, tuple[int, int]] = {}

    def replace_long_string(match: re.Match[bytes]) -> bytes:
        if match.lastgroup == "open" or match.end() - match.start() <= HEAD_LINE_BYTES // 16:
            return match[0]
        spans[placeholder := f"\0{match.start()}"] = match.start() + 1, match.end() - 1
        return json.dumps(placeholder).encode()

    try:
        record = decode_json(_STRING.sub(replace_long_string, text).decode())
        for key, value in record.items():
            if isinstance(value, str) and value in spans:
                record[key] = utf8 = bytearray()
                for piece in _STRING_PIECE.finditer(text, *spans.pop(value)):
                    utf8 += decode_json(f'"{piece[0].decode()}"').encode(errors="replace")
    except AttributeError, RecursionError, ValueError:
        return None
    return None if spans else record


def _collect_examples(records: Sequence[dict[str, Any]], examples: dict[str, Any]) -> None:
    for record in records:
        for key, value in record.items():
            if examples.get(key) in (None, []):
                examples[key] = value


def _infer_arrow_type(value: object, depth: int) -> pa.DataType:
    if isinstance(value, dict):
        return pa.struct(
            {key: _infer_arrow_type(item, _decrement_depth(depth)) for key, item in value.items()}
        )
    if isinstance(value, list):
        item = _infer_arrow_type(value[0] if value else None, _decrement_depth(depth))
        if pa.types.is_struct(item):
            raise ValueError("Objects in lists are kept as JSON text, which Arrow does not do.")
        return pa.list_(item)
    return _SCALAR_TYPES.get(type(value), pa.null())


def _is_exact(array: pa.Array) -> bool:
    """Return whether no integer can have been rounded by the conversion to float."""
    while pa.types.is_list(array.type):
        array = array.flatten()
    if not pa.types.is_floating(array.type):
        return True
    return not (np.abs(to_numpy(array.drop_null(), np.float64)) >= EXACT_INTEGER_LIMIT).any()


def _is_number(value: object) -> bool:
    return type(value) is float or (type(value) is int and abs(value) < EXACT_INTEGER_LIMIT)


def _build_array(values: list[Any], depth: int) -> pa.Array:
    """Return numbers if all the values are, lists if any is, and otherwise text."""
    is_present = np.array([value is not None for value in values], bool)
    if any(isinstance(value, list) for value in values):
        lists = [[] if v is None else v if isinstance(v, list) else [v] for v in values]
        offsets = np.cumsum([0, *map(len, lists)], dtype=np.int32)
        items = _build_array([item for items in lists for item in items], _decrement_depth(depth))
        mask = pack_boolean_array(~is_present)
        return pa.ListArray.from_arrays(wrap_numpy_array(offsets), items, mask=mask)
    if not is_present.any():
        return pa.nulls(len(values))
    if set(map(type, values)) <= {str, bytearray, NoneType}:
        encoded = [v.encode(errors="replace") if type(v) is str else v or b"" for v in values]
        return wrap_utf8_buffer(*StringBuffer.from_bytes(encoded), is_present)
    numeric = np.array([_is_number(value) for value in values])
    floats = [value if is_number else 0 for value, is_number in zip(values, numeric, strict=True)]
    numbers = wrap_numpy_array(np.array(floats, np.float64), numeric)
    if np.array_equal(numeric, is_present):
        return numbers
    texts = [format_value(value) for value in values]
    return pc.if_else(pack_boolean_array(numeric), format_numbers(numbers), from_strings(texts))


def format_value(value: object) -> str | None:
    """Format a value for a text column, with objects and lists as JSON."""
    if isinstance(value, bytes | bytearray):
        return value.decode(errors="backslashreplace")
    if isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False, default=str)
    return None if value is None else str(value)


def _decrement_depth(depth: int) -> int:
    if not depth:
        raise LimitError(
            f"A field is nested more than {limits.FIELD_DEPTH} levels, which is the limit."
        )
    return depth - 1
