"""The inferred schema of a read, and the conversion of row blocks to it."""

import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparsefeat.arrays import Array
from sparsefeat.data.arrow import (
    build_byte_table,
    decode_dictionary,
    from_strings,
    get_utf8_buffers,
    repeat_string,
    to_numpy,
    unpack_boolean_array,
    wrap_numpy_array,
    wrap_utf8_buffer,
)
from sparsefeat.io.formats.jsonl import format_value
from sparsefeat.io.formats.text_reader import WHITESPACE
from sparsefeat.io.numbers import format_numbers, list_units
from sparsefeat.io.problems import ReadLog
from sparsefeat.io.reader import RowBlock, build_partition_block, build_row_ids, check_shape
from sparsefeat.kernels.decimals import AMBIGUOUS_COMMA, AMBIGUOUS_POINT, NUMBER, WORD

_IS_WHITESPACE = build_byte_table(WHITESPACE)
_LIST_TYPES = (
    pa.ListType | pa.LargeListType | pa.FixedSizeListType | pa.ListViewType | pa.LargeListViewType
)


class ColumnSpec(NamedTuple):
    """The type of a column, "text" or "number", nested in `depth` levels of lists."""

    type: str
    depth: int
    is_user_specified: bool
    # Whether its numbers have units or accounting signs, or are JSON strings.
    is_formatted: bool

    @property
    def arrow_type(self) -> pa.DataType:
        data_type = pa.float64() if self.type == "number" else pa.string()
        for _ in range(self.depth):
            data_type = pa.list_(data_type)
        return data_type


@dataclass(frozen=True)
class ReadSchema:
    columns: Mapping[str, ColumnSpec]
    # The decimal mark (".", ",", "both" or "") by (file, column), (file, ""), or by default.
    decimal_marks: Mapping[tuple[str, str], str]
    default_decimal_mark: str

    @cached_property
    def schema(self) -> pa.Schema:
        return pa.schema([(name, column.arrow_type) for name, column in self.columns.items()])

    @cached_property
    def _number_columns(self) -> frozenset[str]:
        return frozenset(name for name, spec in self.columns.items() if spec[:2] == ("number", 0))

    def convert_block(self, block: RowBlock, log: ReadLog) -> pa.RecordBatch:
        """Return the block as a record batch of this schema."""
        check_shape(block.file, block.row_count, len(self.columns) - ("id" not in block.columns))
        for name in sorted(block.columns.keys() - self.columns.keys()):
            cause = f"The key {name!r} first appears late and was skipped; add it to types=."
            log.report_once(block.file, cause)
        unparsed = [name for name in block.string_columns if name in self._number_columns]
        arrays = dict(zip(unparsed, self._convert_numbers(block, unparsed, log), strict=True))
        partition = build_partition_block(block)
        for name, column in self.columns.items():
            if name in partition.columns:
                value = self._convert_column(partition, name, column.depth, log)
                arrays[name] = pa.repeat(value[0], block.row_count)
            elif name == "user" and name not in block.columns and block.file.user:
                arrays[name] = repeat_string(block.file.user, block.row_count)
            elif name not in block.columns:
                arrays[name] = pa.nulls(block.row_count, column.arrow_type)
            elif name not in arrays:
                arrays[name] = self._convert_column(block, name, column.depth, log)
        if arrays["id"].null_count:
            ids = build_row_ids(block.file, block.first_row, block.row_count)
            arrays["id"] = pc.coalesce(arrays["id"], ids) if "id" in block.columns else ids
        return pa.record_batch([arrays[name] for name in self.columns], schema=self.schema)

    def _convert_column(self, block: RowBlock, name: str, depth: int, log: ReadLog) -> pa.Array:
        array = block.columns[name]
        if depth:
            return self._convert_lists(block, name, depth, log)
        if self.columns[name].type == "text":
            strings = _convert_to_text(array)
            return _normalize_labels(strings) if name in ("label", "user") else strings
        if is_numeric(array.type) or pa.types.is_null(array.type):
            return array.cast(pa.float64(), safe=False)
        columns = {name: _convert_to_text(array)}
        text_block = RowBlock(block.file, columns, len(array), get_line=block.get_line)
        return self._convert_numbers(text_block, [name], log)[0]

    def _convert_lists(self, block: RowBlock, name: str, depth: int, log: ReadLog) -> pa.Array:
        """Convert the items of a list column. A scalar counts as a list of one item."""
        array = block.columns[name]
        lengths = valid = unpack_boolean_array(array.is_valid())
        if is_list(array.type):
            counts = pc.list_value_length(array).cast(pa.int32())
            lengths = np.where(valid, to_numpy(counts, np.int32), 0)
        offsets = np.append(0, np.cumsum(lengths)).astype(np.int32)
        values = array.flatten() if is_list(array.type) else array.drop_null()
        items = RowBlock(block.file, {name: values}, len(values))
        items.get_line = lambda item: block.get_line(int(offsets.searchsorted(item, "right")) - 1)
        converted = self._convert_column(items, name, depth - 1, log)
        return pa.ListArray.from_arrays(wrap_numpy_array(offsets), converted, mask=array.is_null())

    def _convert_numbers(
        self, block: RowBlock, names: Sequence[str], log: ReadLog
    ) -> list[pa.Array]:
        if not names or not block.row_count:
            return [pa.nulls(0, pa.float64()) for _ in names]
        values, flags = block.parse_columns(names)
        column_flags = np.bitwise_or.reduce(flags, axis=1).tolist()
        has_missing = (~np.bitwise_and.reduce(flags, axis=1) & NUMBER).tolist()
        arrays = []
        for index, name in enumerate(names):
            column, row_flags = values[index], flags[index]
            if column_flags[index] & WORD:
                self._report_text(block, name, np.flatnonzero(row_flags & WORD).tolist(), log)
            if name in block.point_columns:
                row_flags = row_flags & ~np.uint8(AMBIGUOUS_POINT)
            if column_flags[index] & (AMBIGUOUS_POINT | AMBIGUOUS_COMMA):
                thousands = row_flags & self._get_thousands_flag(block, name, row_flags) > 0
                column = np.where(thousands, np.round(column * 1000, 2), column)
            is_valid = row_flags & NUMBER > 0 if has_missing[index] else None
            arrays.append(wrap_numpy_array(column, is_valid))
        return arrays

    def _report_text(self, block: RowBlock, name: str, rows: list[int], log: ReadLog) -> None:
        for row in rows:
            cause = f"{block.columns[name][row].as_py()[:40]!r} in column {name!r} is not a number"
            if not self.columns[name].is_user_specified:
                cause += (
                    ", unlike the cells that its type was inferred from. Set "
                    f"types={ {name: 'text'} }, or types={ {name: 'number'} } to read such cells "
                    "as missing values."
                )
                raise block.locate_problem(row, cause).to_error()
            log.problems.append(block.locate_problem(row, f"{cause} and was read as missing."))

    def _get_thousands_flag(self, block: RowBlock, name: str, row_flags: Array) -> int:
        """Return the flag of the cells whose only mark is a thousands separator."""
        file_mark = self.decimal_marks.get((block.file.name, ""), self.default_decimal_mark)
        mark = self.decimal_marks.get((block.file.name, name), file_mark)
        if mark in (".", ","):
            return AMBIGUOUS_COMMA if mark == "." else AMBIGUOUS_POINT
        # 1.200 € is usually 1200, but a fuel price has three decimals.
        is_money = self.columns[name].is_formatted and list_units(block.columns[name]) - {"%"}
        is_point_ambiguous = mark or block.has_ambiguous_points or is_money
        ambiguous = AMBIGUOUS_COMMA | (AMBIGUOUS_POINT if is_point_ambiguous else 0)
        if not len(rows := np.flatnonzero(row_flags & ambiguous)):
            return 0
        cell = block.columns[name][int(rows[0])].as_py()
        decimal, integer = cell.replace(",", "."), cell.replace(",", "").replace(".", "")
        cause = (
            f"{cell!r} in column {name!r} can mean {integer} or {decimal} with a decimal point. "
            "Set decimal='.' or decimal=',', whichever is the file's decimal mark."
        )
        raise block.locate_problem(int(rows[0]), cause).to_error()


def is_list(data_type: pa.DataType) -> bool:
    return isinstance(data_type, _LIST_TYPES) and not pa.types.is_map(data_type)


def is_numeric(data_type: pa.DataType) -> bool:
    checks = pa.types.is_floating, pa.types.is_integer, pa.types.is_decimal
    return any(check(data_type) for check in checks)


def _convert_to_text(array: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(array.type):
        array = decode_dictionary(array)
    if is_numeric(array.type):
        return format_numbers(array)
    if pa.types.is_boolean(array.type):
        # The format that `Category` gives to Python booleans.
        return pc.ascii_capitalize(array.cast(pa.string()))
    try:
        return array.cast(pa.string())
    except pa.ArrowException:
        return from_strings([format_value(value) for value in array.to_pylist()])


def trim_strings(strings: pa.Array) -> pa.Array:
    """Return the strings without surrounding whitespace, and null for empty ones."""
    data, offsets = get_utf8_buffers(strings)
    is_nonempty = offsets[1:] > offsets[:-1]
    edges = np.concatenate([offsets[:-1][is_nonempty], offsets[1:][is_nonempty] - 1])
    if _IS_WHITESPACE[data[edges]].any():
        data, offsets = get_utf8_buffers(pc.ascii_trim_whitespace(strings))
    elif strings.null_count == len(strings) - is_nonempty.sum():
        return strings
    return wrap_utf8_buffer(
        data, offsets, (offsets[1:] > offsets[:-1]) & unpack_boolean_array(strings.is_valid())
    )


def _normalize_labels(strings: pa.Array) -> pa.Array:
    """Normalize the whitespace and the Unicode form of labels or users."""
    strings = trim_strings(strings)
    if get_utf8_buffers(strings)[0].max(initial=0) < 0x80:
        return strings
    encoded = strings.dictionary_encode()
    names = [unicodedata.normalize("NFC", name).strip() for name in encoded.dictionary.to_pylist()]
    return from_strings([name or None for name in names]).take(encoded.indices)
