"""Records of every accepted type, as columns."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.data.dataframes import (
    convert_series,
    convert_to_arrow_table,
    import_arrow_data,
    is_arrow,
    is_arrow_export,
    is_lazy_frame,
    is_missing,
    is_table,
    list_chunks,
    list_column_names,
    normalize_arrow_column,
)
from sparsefeat.data.nested import MappingField, find_field_columns, nest_columns
from sparsefeat.errors import InputError

# A Python list, a NumPy array (of numbers; more than one axis for vectors), or an Arrow array.
type Column = Any

DEFAULT_FIELD = "text"
_ROWS_PER_BATCH = 4096


@dataclass(slots=True)
class ColumnBatch:
    """The requested fields of a batch of rows, and the names of all fields in the input.

    `has_optional_keys` is true if the rows were dicts, in which an absent key is a missing value.
    """

    data: dict[str, Column]
    n_rows: int
    names: Collection[Any]
    has_optional_keys: bool = False

    def __len__(self) -> int:
        return self.n_rows

    def slice(self, start: int, stop: int) -> ColumnBatch:
        if stop - start == self.n_rows:
            return self
        data = {name: column[start:stop] for name, column in self.data.items()}
        return ColumnBatch(data, stop - start, self.names, self.has_optional_keys)

    def take(self, rows: Sequence[int] | Array) -> ColumnBatch:
        """Return the rows at the given positions."""
        row_indices = np.ascontiguousarray(rows, np.int64)
        data = {name: _take_rows(column, row_indices) for name, column in self.data.items()}
        return ColumnBatch(data, row_indices.size, self.names, self.has_optional_keys)


class TypedSource(ABC):
    """Records that are parsed from files, with inferred column types."""

    @abstractmethod
    def preserve_text(self, names: Collection[str]) -> TypedSource:
        """Return the input with the amounts and quoted numbers in these columns as written."""


def iter_columns(records: Any, fields: Collection[str] | None = None) -> Iterator[ColumnBatch]:
    """Yield the records in order: as one batch if they are in memory, else in batches."""
    if isinstance(records, list | tuple):
        if records and is_table(records[0]):
            for table in records:
                yield from iter_columns(table, fields)
        else:
            yield _read_rows(records if isinstance(records, list) else list(records), fields)
    elif isinstance(records, ColumnBatch):
        yield records
    elif isinstance(records, str | bytes):
        raise InputError(
            "Records must be a list of texts, got one bare string. Put it in a list: [text]."
        )
    elif isinstance(records, Mapping):
        yield _read_table(list(records), records.__getitem__, fields)
    elif is_arrow_export(records):
        yield from iter_columns(import_arrow_data(records), fields)
    elif is_lazy_frame(records):
        yield from iter_columns(convert_to_arrow_table(records), fields)
    elif is_table(records):
        yield _read_table(list_column_names(records), records.__getitem__, fields, len(records))
    elif is_arrow(records) or hasattr(records, "dtype"):
        yield _read_array(records, fields)
    elif isinstance(records, Iterable) and not isinstance(records, set | frozenset):
        yield from _read_iterator(iter(records), fields)
    else:
        raise InputError(
            "Records must be a list of texts or dicts, a dict of columns, or a pandas, Polars "
            f"or Arrow table; got {type(records).__name__}. To read a file, use sf.read(path)."
        )


def collect_columns(records: Any, fields: Collection[str] | None = None) -> ColumnBatch:
    """Return all the records at once, so that they can be read more than once."""
    batches = list(iter_columns(records, fields))
    if len(batches) == 1:
        return batches[0]
    data = {
        name: _concatenate_columns([batch.data.get(name, [None] * len(batch)) for batch in batches])
        for name in dict.fromkeys(name for batch in batches for name in batch.data)
    }
    names = dict.fromkeys(name for batch in batches for name in batch.names)
    return ColumnBatch(
        data, sum(map(len, batches)), names, all(batch.has_optional_keys for batch in batches)
    )


def convert_to_list(column: Column) -> list[Any]:
    if isinstance(column, list):
        return column
    if is_arrow(column):
        return list(column.to_pylist())
    # tolist() would widen float32, and 0.1 would be formatted as 0.10000000149011612.
    return list(column.tolist() if column.ndim == 1 and column.dtype != np.float32 else column)


def _read_iterator(records: Iterator[Any], fields: Collection[str] | None) -> Iterator[ColumnBatch]:
    for first in records:
        if is_table(first) or isinstance(first, ColumnBatch):
            yield from iter_columns(first, fields)
        else:
            # A generator may yield the same dict repeatedly and mutate it in between.
            rows = chain([first], islice(records, _ROWS_PER_BATCH - 1))
            yield _read_rows([row.copy() if type(row) is dict else row for row in rows], fields)


def _read_rows(rows: list[Any], fields: Collection[str] | None) -> ColumnBatch:
    first = next((row for row in rows if isinstance(row, str) or not is_missing(row)), None)
    if not isinstance(first, Mapping):
        return ColumnBatch(
            {DEFAULT_FIELD: rows}, len(rows), [DEFAULT_FIELD], has_optional_keys=first is None
        )
    try:
        names = dict.fromkeys(first)
        if fields is None or not all(field in names for field in fields):
            names = dict.fromkeys(chain.from_iterable(row.keys() for row in rows))
        selected = names if fields is None else [field for field in fields if field in names]
        data = {name: [row.get(name) for row in rows] for name in selected}
        data |= _read_mapping_fields(fields, names, lambda name: [row.get(name) for row in rows])
    except AttributeError:
        invalid = next((r for r in rows if not (isinstance(r, Mapping) or is_missing(r))), None)
        if invalid is None:
            return _read_rows([{} if is_missing(row) else row for row in rows], fields)
        raise InputError(
            f"Records must be all dicts or all texts, got {invalid!r:.60} among dicts."
        ) from None
    return ColumnBatch(data, len(rows), names, has_optional_keys=True)


def _read_array(array: Any, fields: Collection[str] | None) -> ColumnBatch:
    shape: tuple[int, ...] = getattr(array, "shape", ())
    if len(shape) == 2 and shape[1] == 1:
        array = array[:, 0]
    elif len(shape) > 1:
        raise InputError(
            f"An array of shape {shape} has no field names. Pass a dict of columns or a table."
        )
    column = _convert_column(array, DEFAULT_FIELD)
    if isinstance(column, list):
        return _read_rows(column, fields)
    return ColumnBatch({DEFAULT_FIELD: column}, len(column), [DEFAULT_FIELD])


def _read_table(
    names: list[Any],
    get_column: Callable[[Any], object],
    fields: Collection[str] | None,
    n_rows: int | None = None,
) -> ColumnBatch:
    by_field = {str(name): name for name in names}
    if len(names) == 1 and n_rows is not None and list(fields or ()) == [DEFAULT_FIELD]:
        by_field = {DEFAULT_FIELD: names[0]}
    selected = [field for field in (by_field if fields is None else fields) if field in by_field]
    if len(by_field) < len(names):
        for field in selected:
            if sum(str(name) == field for name in names) > 1:
                raise InputError(f"The table has several columns named {field!r}. Rename them.")
    if n_rows is None and not selected:
        selected = list(by_field)[:1]
    data = {field: _convert_column(get_column(by_field[field]), field) for field in selected}
    data |= _read_mapping_fields(
        fields, by_field, lambda name: _convert_column(get_column(by_field[name]), name)
    )
    lengths = {field: len(column) for field, column in data.items()}
    if len(set(lengths.values())) > 1:
        raise InputError(f"Columns must be equally long, got the lengths {lengths}.")
    return ColumnBatch(data, next(iter(lengths.values()), n_rows or 0), by_field)


def _read_mapping_fields(
    fields: Collection[str] | None, names: Collection[Any], read_column: Callable[[str], Column]
) -> dict[str, Column]:
    """Return each `MappingField` that the input has as `field.key` columns."""
    data: dict[str, Column] = {}
    for field in fields or ():
        if isinstance(field, MappingField):
            sources = find_field_columns(field, names)
            if sources not in ((), (field,)):
                data[field] = nest_columns(field, {name: read_column(name) for name in sources})
    return data


def _convert_column(values: Any, name: str) -> Column:
    if isinstance(values, list):
        return values
    is_iterable = hasattr(values, "__iter__") or is_arrow_export(values)
    if isinstance(values, str | bytes | Mapping) or not is_iterable:
        raise InputError(
            f"A dict of records holds one column per field, but {name!r} is {values!r:.40}. "
            "For a single record, put the dict in a list."
        )
    column = values if is_arrow(values) else convert_series(values)
    return normalize_arrow_column(column) if is_arrow(column) else column


def _take_rows(column: Column, row_indices: Array) -> Column:
    if isinstance(column, list):
        return [column[index] for index in row_indices.tolist()]
    if not is_arrow(column):
        return column[row_indices]
    import pyarrow as pa

    from sparsefeat.data.arrow import wrap_numpy_array

    if pa.types.is_string_view(column.type) or pa.types.is_string(column.type):
        column = column.cast(pa.large_string())
    return column.take(wrap_numpy_array(row_indices))


def _concatenate_columns(batches: list[Column]) -> Column:
    if all(map(is_arrow, batches)) and len({batch.type for batch in batches}) == 1:
        import pyarrow as pa

        return pa.chunked_array([c for batch in batches for c in list_chunks(batch)])
    return list(chain.from_iterable(map(convert_to_list, batches)))
