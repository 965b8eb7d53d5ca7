"""The line formats: svmlight, and Vowpal Wabbit's plain and label-dependent ones."""

import math
import os
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from functools import cache
from typing import BinaryIO
from urllib.parse import quote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparsefeat.arrays import Array
from sparsefeat.data.matrix import Matrix
from sparsefeat.data.strings import StringBuffer
from sparsefeat.data.validation import format_first_position
from sparsefeat.errors import InputError
from sparsefeat.io.writers.class_numbers import number_classes
from sparsefeat.io.writers.export_data import ExportData, has_numbers
from sparsefeat.kernels.lines import PAIR_BYTES, format_lines

_CHUNK_BYTES = 2**19
_NO_NAMES = StringBuffer(np.empty(0, np.uint8), np.empty(0, np.int64))
_TEXT = pa.large_string()
# The percent sign comes first, or it would be escaped again inside the other escapes.
_VW_SYNTAX = "% :|"
# Control characters and line separators.
_VW_CONTROLS = "".join(map(chr, [*range(0x20), *range(0x7F, 0xA0), 0x2028, 0x2029]))


def resolve_classes(content: ExportData, path: str | os.PathLike[str]) -> ExportData:
    """Make the labels numeric: keep numbers, parse numeric strings, or else derive `classes`."""
    labels = content.flat_labels
    if labels is None or content.classes is not None:
        return content
    if has_numbers(labels):
        if content.has_label_sets and pc.any(pc.less(labels, 0)).as_py():
            raise InputError("A label set has a negative number. List all labels in classes=.")
        return content
    distinct = labels.unique().drop_null().sort()
    is_numeric_text = pc.all(
        pc.match_substring_regex(distinct, r"^[-+]?\d+(\.\d+)?([eE][-+]?\d+)?$")
    )
    is_numeric_text = is_numeric_text.as_py() and not content.has_label_sets
    # "007" and "7" are two classes.
    if is_numeric_text and len(distinct.cast(pa.float64()).unique()) == len(distinct):
        return replace(content, labels=labels.cast(pa.float64()))
    return replace(content, classes=pa.array(number_classes(path, distinct.to_pylist()), _TEXT))


def write_svmlight(file: BinaryIO, content: ExportData, first_column: int = 1) -> None:
    matrix = content.matrix
    n_rows, n_columns = matrix.shape
    prefixes = (
        pa.repeat(_to_scalar("0"), n_rows) if content.labels is None else _format_labels(content, 0)
    )
    if prefixes.null_count:
        raise InputError(
            f"svmlight cannot represent that a label is missing, and {prefixes.null_count:,} are. "
            "Remove those rows, or write npz, Parquet or vw."
        )
    # The format has no header, so readers infer the column count from the highest index.
    first_row = matrix.indices[: matrix.indptr[min(1, n_rows)]]
    needs_last_column = n_columns > 0 and n_columns - 1 not in first_row
    if content.has_label_sets:
        # Readers skip a blank line, so a row without labels or features gets an explicit zero.
        is_blank = pc.and_(pc.equal(prefixes, ""), pa.array(np.diff(matrix.indptr) == 0))
        prefixes = pc.if_else(is_blank, _to_scalar(f" {n_columns}:0"), prefixes)
        needs_last_column &= not pc.any(is_blank[:1]).as_py()
    for chunk in _iter_line_chunks(matrix, prefixes, None, first_column):
        if needs_last_column and b"\n" in chunk.tobytes():
            last_entry = b" %d:0\n" % (n_columns - 1 + first_column)
            file.write(chunk.tobytes().replace(b"\n", last_entry, 1))
            needs_last_column = False
        else:
            file.write(chunk)


def write_vw(file: BinaryIO, content: ExportData) -> None:
    n_rows = content.matrix.shape[0]
    labels = (
        ""
        if content.labels is None
        else _join_strings(_format_labels(content, 1), " ").fill_null("")
    )
    tags = _format_tags(content.ids, n_rows)
    file.writelines(
        _iter_line_chunks(content.matrix, _join_strings(labels, tags), _format_vw_names(content))
    )


def write_vw_ldf(file: BinaryIO, content: ExportData) -> None:
    n_rows = content.matrix.shape[0]
    record, candidate = np.divmod(np.arange(n_rows), len(content.classes))
    costs = ""
    if content.labels is not None:
        if content.has_label_sets:
            is_missing = content.labels.is_null().to_numpy(zero_copy_only=False)[record]
            is_true_class = pa.array(content.encode_label_sets().toarray().ravel(), mask=is_missing)
        else:
            is_true_class = pc.equal(content.encode_labels().take(record), candidate)
        costs = pc.if_else(is_true_class, _to_scalar(":0"), _to_scalar(":1")).fill_null("")
    # An empty line ends a record's candidates.
    separators = pc.if_else((candidate == 0) & (record > 0), _to_scalar("\n"), _to_scalar(""))
    tags = _format_tags(content.ids, n_rows).take(record)
    prefixes = _join_strings(separators, pa.array(candidate + 1).cast(_TEXT), costs, " ", tags)
    file.writelines(_iter_line_chunks(content.matrix, prefixes, _format_vw_names(content)))
    file.write(b"\n" if n_rows else b"")


@cache
def build_decimal_scales(itemsize: int) -> Array:
    """Return the table that turns a float's integer mantissa into 9 or 17 decimal digits.

    A binary exponent has two rows, for the floats below and from a power of ten. A row holds the
    factor as a sum of two floats, the result's power of ten, and the mantissa where the rows meet.
    """
    info = np.finfo(f"f{itemsize}")
    digits = 9 if itemsize == 4 else 17
    rows = []
    for biased in range(2 * info.maxexp - 1):
        exponent = max(biased, 1) - info.maxexp + 1
        lowest = math.floor(exponent * math.log10(2)) - digits + 1
        factor = Fraction(2) ** (exponent - info.nmant) / Fraction(10) ** lowest
        boundary = 10**digits / float(factor)
        for power, exact in ((lowest, factor), (lowest + 1, factor / 10)):
            rows.append((float(exact), float(exact - Fraction(float(exact))), power, boundary))
    return np.array(rows)


def _iter_line_chunks(
    matrix: Matrix, prefixes: pa.Array, names: pa.Array, first_column: int = 0
) -> Iterator[memoryview]:
    """Yield the text in chunks, in one buffer that each chunk overwrites."""
    values = matrix.data
    _check_finite(matrix)
    prefix_buffer = StringBuffer.from_arrow(prefixes)
    name_buffer = _NO_NAMES if names is None else StringBuffer.from_arrow(names)
    max_length = sum(np.diff(b.offsets).max(initial=0) for b in (prefix_buffer, name_buffer))
    out = np.empty(_CHUNK_BYTES + max_length + PAIR_BYTES, np.uint8)
    rows = (matrix.indptr, matrix.indices, values, values.view(f"i{values.itemsize}"))
    texts = build_decimal_scales(values.itemsize), *prefix_buffer, *name_buffer
    row = position = 0
    while row < matrix.shape[0]:
        row, position, size = format_lines(
            *rows, *texts, first_column, row, position, out, _CHUNK_BYTES
        )
        yield out.data[:size]


def _check_finite(matrix: Matrix) -> None:
    finite = np.isfinite(matrix.data)
    if not finite.all():
        raise InputError(
            f"X has NaN or infinity {format_first_position(matrix, ~finite)}, which svmlight "
            "and Vowpal Wabbit cannot represent. Impute those values, or write npz or Parquet."
        )


def _format_labels(content: ExportData, first_class: int) -> pa.Array:
    if content.has_label_sets:
        # Vowpal Wabbit numbers the labels of sets from 0, unlike classes.
        indicator = content.encode_label_sets()
        offsets, items = indicator.indptr.astype(np.int32), pa.array(indicator.indices).cast(_TEXT)
        numbers = pa.ListArray.from_arrays(offsets, items, mask=content.labels.is_null())
        return pc.binary_join(numbers, _to_scalar(","))
    if content.classes is not None:
        return pc.add(content.encode_labels(), first_class).cast(_TEXT)
    labels = content.labels
    if pa.types.is_floating(labels.type) and pc.any(pc.is_inf(labels)).as_py():
        raise InputError("A label is infinite. Labels must be finite numbers, or text.")
    return (labels.cast(pa.int8()) if pa.types.is_boolean(labels.type) else labels).cast(_TEXT)


def _format_tags(ids: pa.Array, n_rows: int) -> pa.Array:
    if ids is None:
        return pa.repeat(_to_scalar("|"), n_rows)
    return _join_strings("'", _escape_vw_syntax(ids), "|").fill_null("|")


def _format_vw_names(content: ExportData) -> pa.Array:
    """Return names that Vowpal Wabbit reads as one feature each, and never as the same one."""
    names = content.names
    if names is None or not content.has_inline_names:
        return None
    # A name of digits is read as a number, so 007 would be 7.
    names = pc.replace_substring_regex(_escape_vw_syntax(names), r"^0(\d+)$", r"%30\1").fill_null(
        ""
    )
    columns = np.arange(len(names))
    is_first = np.zeros(len(names), bool)
    is_first[pc.index_in(names, names).to_numpy()] = True
    numbered = _join_strings(names, "%_", pa.array(columns).cast(_TEXT))
    return pc.if_else(pc.and_(is_first, pc.not_equal(names, "")), names, numbered)


def _escape_vw_syntax(column: pa.Array) -> pa.Array:
    texts = column.cast(_TEXT)
    has_controls = pc.any(pc.match_substring_regex(texts, r"[\p{Cc}\p{Zl}\p{Zp}]")).as_py()
    for character in _VW_SYNTAX + (_VW_CONTROLS if has_controls else ""):
        texts = pc.replace_substring(texts, character, quote(character))
    return texts


def _to_scalar(value: str) -> pa.Scalar:
    return pa.scalar(value, _TEXT)


def _join_strings(*operands: str | pa.Array) -> pa.Array:
    texts = [_to_scalar(operand) if isinstance(operand, str) else operand for operand in operands]
    return pc.binary_join_element_wise(*texts, _to_scalar(""))
