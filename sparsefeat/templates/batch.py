"""A cache-sized batch of rows, whose fields atoms read as tokens, categories or numbers."""

from collections.abc import Callable, Iterator, Sequence
from operator import length_hint
from typing import Any, cast

import numpy as np

from sparsefeat.arrays import Array, ArrowArray
from sparsefeat.data.columns import Column, ColumnBatch, convert_to_list
from sparsefeat.data.dataframes import is_arrow, is_missing, list_chunks
from sparsefeat.data.spans import Spans
from sparsefeat.data.strings import (
    StringBuffer,
    build_string_array,
    format_category,
    get_validity_mask,
    locate_strings,
)
from sparsefeat.errors import InputError
from sparsefeat.kernels.python_strings import LENGTH
from sparsefeat.text.tokenizer import Tokenizer, Tokens

DEFAULT_TOKENIZER = Tokenizer()
_SEQUENCES = (list, tuple, np.ndarray)


class Batch:
    """Typed views of some rows. A field that the rows lack reads as all missing."""

    def __init__(self, columns: ColumnBatch, tokenizer: Tokenizer = DEFAULT_TOKENIZER) -> None:
        self.columns = columns
        self.n_rows = columns.n_rows
        self.tokenizer = tokenizer
        self._tokens: dict[tuple[str, Tokenizer | None], Tokens] = {}
        self._numbers: dict[str, Array] = {}
        self._cache: dict[Any, Any] = {}

    def compute_once[Result](
        self, key: Any, compute: Callable[[], Result], as_column: bool = False
    ) -> Result:
        """Return `compute()`, which runs once for each hashable `key` that is not a field's name.

        With `as_column` the result, one item a row, stays with the rows when they are split again.
        """
        cache = self.columns.data if as_column or key in self.columns.data else self._cache
        if key not in cache:
            cache[key] = compute()
        return cast(Result, cache[key])

    def column(self, field: str) -> Column:
        """Return the field as it came: a list, a NumPy array or one Arrow array."""
        column = self.columns.data.get(field)
        if column is None:
            return [None] * self.n_rows
        if not isinstance(column, list) and is_arrow(column):
            chunks = list_chunks(column)
            return chunks[0] if len(chunks) == 1 else column.combine_chunks()
        return column

    def objects(self, field: str) -> list[Any]:
        """Return the field as Python objects, with None for every kind of missing value."""
        return [None if is_missing(cell) else cell for cell in convert_to_list(self.column(field))]

    def arrow(self, field: str) -> ArrowArray:
        """Return the field as one Arrow array."""
        import pyarrow as pa

        column = self.column(field)
        if is_arrow(column):
            return column.cast(pa.large_string()) if _is_string(column.type) else column
        cells = self.objects(field)
        if all(cell is None or isinstance(cell, str) for cell in cells):
            return build_string_array(cells)
        return pa.array([c.tolist() if isinstance(c, np.ndarray) else c for c in cells])

    def tokens(self, field: str, tokenizer: Tokenizer | None = None) -> Tokens:
        """Return the field's tokens, which are found once however many atoms ask."""
        key = field, None if tokenizer is None or tokenizer == self.tokenizer else tokenizer
        if key not in self._tokens:
            tokenizer = tokenizer or self.tokenizer
            words = self._tokenize_field(field, tokenizer)
            self._tokens[key] = Tokens(tokenizer.drop_stop_words(words))
        return self._tokens[key]

    def categories(
        self, field: str, normalize: Callable[[StringBuffer], StringBuffer] | None = None
    ) -> Spans:
        """Return each row's value as a canonical string, and nothing for a missing or empty one."""
        column = self.column(field)
        picks = None
        if not isinstance(column, list) and not (is_arrow(column) and _is_string(column.type)):
            distinct, indices = _encode_dictionary(column)
            if distinct is not None:
                column, picks = _format_cells(distinct, field), indices
        strings = _pack_strings(column, field)
        strings = normalize(strings) if normalize else strings
        if picks is not None:
            return Spans.from_picks(strings.decode_strings(), picks).drop_empty()
        return Spans.from_packed(strings, np.arange(self.n_rows + 1)).drop_empty()

    def numbers(self, field: str) -> Array:
        """Return the field as finite float64 values, with NaN if missing. Do not modify it."""
        if field not in self._numbers:
            numbers = _convert_floats(self.column(field), field)
            if numbers.shape != (self.n_rows,):
                raise InputError(f"The field {field!r} must hold one number per record, not lists.")
            if np.isinf(numbers).any():
                raise InputError(
                    f"The field {field!r} holds an infinity. Clip it, or use None if missing."
                )
            self._numbers[field] = numbers
        return self._numbers[field]

    def _tokenize_field(self, field: str, tokenizer: Tokenizer) -> Spans:
        column = self.column(field)
        if isinstance(column, list):
            try:
                texts = StringBuffer.from_strings(column)
            except TypeError:
                pass
            else:
                return tokenizer.split(texts.check_size_limit(field))
        elif is_arrow(column) and _is_string(column.type):
            return tokenizer.split(StringBuffer.from_arrow(column).check_size_limit(field))
        elif is_arrow(column) and _is_list_of_strings(column):
            return Spans.from_lists(column)
        cells = convert_to_list(column)
        if not any(isinstance(cell, _SEQUENCES) for cell in cells):
            return tokenizer.split(_pack_strings(cells, field).check_size_limit(field))
        rows = [
            cell if isinstance(cell, _SEQUENCES) else _require_missing(cell, field)
            for cell in cells
        ]
        try:
            return Spans.from_lists(rows)
        except TypeError:
            return Spans.from_lists([[t for t in _format_cells(row, field) if t] for row in rows])


def split_rows(
    columns: ColumnBatch, text_fields: Sequence[str], max_rows: int, max_text_size: int
) -> Iterator[ColumnBatch]:
    """Yield batches of up to `max_rows` rows and, unless there is one row, `max_text_size` text."""
    if columns.n_rows == 1:
        yield columns
        return
    for first in range(0, columns.n_rows, 8 * max_rows):
        window = columns.slice(first, min(first + 8 * max_rows, columns.n_rows))
        sizes = [
            _measure_cells(window.data[field]) for field in text_fields if field in window.data
        ]
        ends = np.cumsum(sum(sizes, np.zeros(window.n_rows, np.int64)))
        start = 0
        while start < window.n_rows:
            consumed = ends[start - 1] if start else 0
            limit = int(ends.searchsorted(consumed + max_text_size, "right"))
            stop = max(start + 1, min(start + max_rows, limit))
            yield window.slice(start, stop)
            start = stop


def _measure_cells(column: Column) -> Array:
    if is_arrow(column) and len(column):
        import pyarrow as pa

        if _is_string(column.type):
            large = (chunk.cast(pa.large_string()) for chunk in list_chunks(column) if len(chunk))
            return np.concatenate([_measure_strings(chunk) for chunk in large])
        return np.full(len(column), column.nbytes // len(column))
    if not isinstance(column, list):
        return np.zeros(len(column), np.int64)
    locations, _ = locate_strings(tuple(column))
    if locations is not None:
        return locations[:, LENGTH]
    return np.fromiter(map(length_hint, column), np.int64, len(column))


def _measure_strings(array: ArrowArray) -> Array:
    ends = np.frombuffer(array.buffers()[1], np.int64, array.offset + len(array) + 1)
    return np.maximum(np.diff(ends[array.offset :]), 0)


def _is_string(arrow_type: object) -> bool:
    return str(arrow_type) in ("string", "large_string", "string_view")


def _is_list_of_strings(array: ArrowArray) -> bool:
    is_list = str(array.type).startswith(("list<", "large_list<"))
    return is_list and _is_string(array.type.value_type) and not array.values.null_count


def _require_missing(cell: object, field: str) -> tuple[()]:
    if is_missing(cell):
        return ()
    raise InputError(
        f"The field {field!r} mixes lists of tokens with {cell!r:.40}. Use one form throughout."
    )


def _pack_strings(column: Column, field: str) -> StringBuffer:
    if is_arrow(column) and _is_string(column.type):
        return StringBuffer.from_arrow(column)
    cells = convert_to_list(column)
    try:
        return StringBuffer.from_strings(cells)
    except TypeError:
        return StringBuffer.from_strings(_format_cells(cells, field))


def _format_cells(cells: Any, field: str) -> list[str]:
    for kind in set(map(type, cells)):
        if issubclass(kind, (*_SEQUENCES, dict, set)):
            raise InputError(
                f"The field {field!r} must hold text or single values, got a {kind.__name__}. "
                "Unigram takes a list of names per record."
            )
    return list(map(format_category, cells))


def _encode_dictionary(column: Column) -> tuple[list[Any] | None, Array]:
    """Return a typed column's distinct values and each row's position among them, if it has any."""
    import pyarrow as pa

    if not is_arrow(column):
        if column.ndim > 1 or column.dtype.kind == "b" or not column.dtype.isnative:
            return None, column
        buffers = [None, pa.py_buffer(np.ascontiguousarray(column))]
        column = pa.Array.from_buffers(pa.from_numpy_dtype(column.dtype), column.size, buffers)
    if not pa.types.is_dictionary(column.type):
        if not pa.types.is_primitive(column.type) or column.type in (pa.null(), pa.float16()):
            return None, column
        column = column.dictionary_encode()
    picks = convert_arrow_numbers(column.indices, len(column.dictionary))
    dictionary = column.dictionary
    if len(dictionary) > len(column):
        used, picks = np.unique(picks, return_inverse=True)
        dictionary = dictionary.take(used[used < len(dictionary)])
    if dictionary.type == pa.float32():
        return [*convert_arrow_numbers(dictionary).astype(np.float32), None], picks
    return [*dictionary.to_pylist(), None], picks


def convert_arrow_numbers(array: ArrowArray, fill_value: float = np.nan) -> Array:
    """Return an Arrow array of integers or floats as NumPy, without importing pandas."""
    dtype = np.dtype(array.type.to_pandas_dtype())
    values = np.frombuffer(array.buffers()[1] or b"", dtype, array.offset + len(array))
    values = values[array.offset :]
    if not array.null_count:
        return values
    return np.where(get_validity_mask(array), values, np.array(fill_value))


def _convert_floats(column: Column, field: str) -> Array:
    if is_arrow(column):
        import pyarrow as pa

        if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
            return np.array(convert_arrow_numbers(column), np.float64)
        column = column.to_pylist()
    try:
        return np.array(column, np.float64)
    except TypeError, ValueError, OverflowError:
        return np.array([_convert_float(cell, field) for cell in column], np.float64)


def _convert_float(cell: Any, field: str) -> float:
    if is_missing(cell) or (isinstance(cell, str) and not cell.strip()):
        return np.nan
    try:
        return float(cell)
    except TypeError, ValueError, OverflowError:
        raise InputError(
            f"The field {field!r} must hold numbers, got {cell!r:.40}. "
            "Use None for a missing value, or Category for names."
        ) from None
