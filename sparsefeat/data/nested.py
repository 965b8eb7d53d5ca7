"""Reassembling a mapping field from the `field.key` columns into which a reader flattened it."""

from collections.abc import Iterable, Mapping
from typing import Any

from sparsefeat.data.dataframes import is_arrow

# The key under which a reassembled mapping holds the cell of a column named like the field itself.
UNFLATTENED_KEY = "\0"


class MappingField(str):
    """The name of a field that may also be stored as the columns `name.key`."""

    __slots__ = ()


def find_field_columns(field: str, names: Iterable[Any]) -> tuple[str, ...]:
    """Return those of the column `names` that hold the field."""
    prefixes = (f"{field}.",) if isinstance(field, MappingField) else ()
    return tuple(name for name in map(str, names) if name == field or name.startswith(prefixes))


def nest_columns(field: str, columns: Mapping[str, Any]) -> Any:
    """Return the columns from `find_field_columns` as one Arrow struct array or list of dicts."""
    if list(columns) == [field]:
        return columns[field]
    keys = [name[len(field) + 1 :] if name != field else UNFLATTENED_KEY for name in columns]
    if all(map(is_arrow, columns.values())):
        import pyarrow as pa

        return pa.table(list(columns.values()), keys).to_struct_array().combine_chunks()
    cells = (column.to_pylist() if is_arrow(column) else column for column in columns.values())
    return [dict(zip(keys, row, strict=True)) for row in zip(*cells, strict=True)]
