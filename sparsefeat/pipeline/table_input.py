"""Reading a data frame in the way that a model's training file was read."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from sparsefeat.data.arrow import from_strings
from sparsefeat.data.column_names import normalize_column_name
from sparsefeat.data.dataframes import convert_to_arrow_table, is_pandas
from sparsefeat.io.memory import open_table

type CellFormats = dict[str, dict[str, Any]]

# The cells that pandas reads as missing values, and the CSV reader as categories.
_MISSING_MARKERS = {"NA", "N/A", "n/a", "NaN", "nan", "None", "NULL", "null", "#N/A", "<NA>"}
_BOOLEANS = ("false", "true")


def find_cell_formats(rows: pa.Table, fields: list[str]) -> CellFormats:
    """Return how these category columns write what data frame libraries parse, and so lose.

    A field may have `booleans` (the false and the true cell), `digits` (the width of zero-padded
    integers) and `missing` (the only marker of missing values).
    """
    formats: CellFormats = {}
    for field in (name for name in fields if rows[name].type == pa.string()):
        cells, entry = set(rows[field].unique().to_pylist()), dict[str, Any]()
        if len(markers := cells & _MISSING_MARKERS) == 1 and None not in cells:
            entry["missing"] = markers.pop()
        cells -= {None, *_MISSING_MARKERS}
        if sorted(cell.lower() for cell in cells) == list(_BOOLEANS):
            entry["booleans"] = sorted(cells, key=str.lower)
        elif all(map(str.isdecimal, cells)) and len(widths := set(map(len, cells))) == 1:
            entry["digits"] = widths.pop()
        formats |= {field: entry} if entry else {}
    return formats


def restore_cell_formats(frame: object, metadata: Mapping[str, Any]) -> pa.Table:
    """Return the table with its column names and categories written as in the training file."""
    table, spec = convert_to_arrow_table(frame), metadata.get("input", {})
    names = list(map(normalize_column_name, table.column_names))
    if names == [str(number + 1) for number in range(len(names))]:
        file_names = list(spec.get("unnamed", ()))
        if len(file_names) > len(names):
            file_names = [name for name in file_names if name != spec.get("label")]
        names = file_names if len(file_names) == len(names) else names
    for index, name in enumerate(names):
        entry, column = metadata.get("cell_formats", {}).get(name, {}), table.column(index)
        if "booleans" in entry and column.type == pa.bool_():
            column = from_strings(entry["booleans"]).take(column.cast(pa.int8()))
        elif "digits" in entry and (pa.types.is_integer(column.type) or column.type == "double"):
            column = pc.ascii_lpad(column.cast(pa.string()), int(entry["digits"]), "0")
        if "missing" in entry and is_pandas(frame):
            column = column.cast(pa.string()).fill_null(entry["missing"])
        table = table.set_column(index, name, column)
    return table


def convert_model_table(frame: object, metadata: Mapping[str, Any]) -> object:
    """Return the table with the names and types of `metadata["input"]`.

    A table that has none of the model's fields, or is in that form already, is returned unchanged.
    """
    types = metadata["input"].get("types", {})
    if isinstance(frame, pa.Table | pa.RecordBatch) and _has_types(frame.schema, types):
        return frame
    source = open_table(restore_cell_formats(frame, metadata), types)
    has_fields = any(name in types or name.partition(".")[0] in types for name in source.columns)
    return source.table() if has_fields else frame


def _has_types(schema: pa.Schema, types: Mapping[str, str]) -> bool:
    """Return whether the schema is like that of a batch from the workflows, which have ids."""
    actual = dict(zip(schema.names, schema.types, strict=True))
    return (
        "id" in actual
        and all(
            pa.types.is_nested(actual[name])
            or actual[name] == (pa.float64() if type_name == "number" else pa.string())
            for name, type_name in types.items()
            if name in actual
        )
        and all(name in types or name == normalize_column_name(name) for name in actual)
    )
