"""Recognizing pandas, Polars and Arrow objects, without importing those libraries."""

import math
import sys
from typing import Any

import numpy as np

from sparsefeat.arrays import ArrowArray


def is_arrow(value: object) -> bool:
    arrow = sys.modules.get("pyarrow")
    return arrow is not None and isinstance(
        value, arrow.Array | arrow.ChunkedArray | arrow.Table | arrow.RecordBatch
    )


def is_pandas(value: object) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, pandas.Series | pandas.DataFrame)


def is_table(value: object) -> bool:
    """Whether `value` is an Arrow table, or a data frame of any library."""
    # A LazyFrame warns when its `columns` are accessed, and has no `shape`.
    return hasattr(value, "shape") and hasattr(value, "columns")


def is_lazy_frame(value: object) -> bool:
    polars = sys.modules.get("polars")
    return polars is not None and isinstance(value, polars.LazyFrame)


def is_frame(value: object) -> bool:
    """Whether `convert_to_arrow_table` accepts `value`."""
    return is_lazy_frame(value) or is_table(value) or is_arrow_export(value)


def is_arrow_export(value: object) -> bool:
    """Whether `value` exports Arrow data, and is of no library that is handled by its own API."""
    libraries = ("pandas", "polars", "pyarrow")
    return (
        hasattr(value, "__arrow_c_stream__") or hasattr(value, "__arrow_c_array__")
    ) and not any(cls.__module__.startswith(libraries) for cls in type(value).__mro__)


def import_arrow_data(value: Any) -> Any:
    """Return an object of the Arrow PyCapsule interface as a table or a chunked array."""
    import pyarrow as pa

    array = pa.chunked_array(value if hasattr(value, "__arrow_c_stream__") else [pa.array(value)])
    if not pa.types.is_struct(array.type):
        return array
    return pa.Table.from_arrays(array.flatten(), [field.name for field in array.type])


def normalize_arrow_column(column: ArrowArray) -> ArrowArray:
    """Return a column in a type that Arrow can concatenate, take from and convert."""
    import pyarrow as pa

    if not pa.types.is_dictionary(column.type):
        return column
    value_type = column.type.value_type
    is_view = pa.types.is_string_view(value_type)
    # The chunks together may have more values than a small index type can number.
    if is_view or column.type.index_type.bit_width < 32:
        return column.cast(pa.dictionary(pa.int32(), pa.large_string() if is_view else value_type))
    return column


def convert_label_column(y: Any) -> Any:
    """Return labels in a form that `numpy.asarray` can convert."""
    polars = sys.modules.get("polars")
    if polars is not None and isinstance(y, polars.Series):
        return _narrow_polars_integers(y)
    y = import_arrow_data(y) if is_arrow_export(y) else y
    return normalize_arrow_column(y) if is_arrow(y) and not is_table(y) else y


def _narrow_polars_integers(series: Any) -> Any:
    """Return a Series of 128-bit integers, which Arrow lacks, as int64 or else as strings."""
    if not str(series.dtype).endswith("Int128"):
        return series
    narrowed = series.cast(int, strict=False)
    return narrowed if narrowed.null_count() == series.null_count() else series.cast(str)


def is_missing(value: object) -> bool:
    """Whether a cell is None, NaN, `pandas.NA` or `pandas.NaT`."""
    if value is None:
        return True
    if isinstance(value, float | np.floating):
        return math.isnan(value)
    pandas = sys.modules.get("pandas")
    return pandas is not None and (value is pandas.NA or value is pandas.NaT)


def list_column_names(table: Any) -> list[Any]:
    return list(table.column_names if is_arrow(table) else table.columns)


def list_chunks(array: ArrowArray) -> list[ArrowArray]:
    return list(array.chunks) if isinstance(array, sys.modules["pyarrow"].ChunkedArray) else [array]


def convert_to_arrow_table(frame: Any) -> Any:
    """Return a pandas, Polars or Arrow table as a `pyarrow.Table`.

    Positional column names become "1", "2" and so on, as for a file without a header. A pandas
    index becomes the column `id`, unless it is the default index or there is such a column.
    """
    import pyarrow as pa

    if is_lazy_frame(frame):
        frame = frame.collect()
    if is_arrow_export(frame):
        frame = import_arrow_data(frame)
    if hasattr(frame, "to_arrow"):  # Polars
        return frame.with_columns(map(_narrow_polars_integers, frame.get_columns())).to_arrow()
    if not is_pandas(frame):
        return pa.table(frame if is_table(frame) else {"text": frame})
    names = list(frame.columns)
    if names == list(range(len(names))):
        names = [number + 1 for number in names]
    columns = [column for _, column in frame.items()]
    has_default_index = frame.index.equals(sys.modules["pandas"].RangeIndex(len(frame)))
    if not has_default_index and "id" not in (str(name).strip().lower() for name in names):
        names, columns = [*names, "id"], [*columns, frame.index.map(str).to_series()]
    arrays = [_convert_pandas_column(column) for column in columns]
    return pa.Table.from_arrays(arrays, list(map(str, names)))


def _convert_pandas_column(column: Any) -> ArrowArray:
    import pyarrow as pa

    try:
        return pa.array(column, from_pandas=True)
    except pa.ArrowException, TypeError, OverflowError, UnicodeError:
        # The cells have mixed types, or lone surrogates.
        cells = [
            None if is_missing(cell) else str(cell).encode(errors="replace") for cell in column
        ]
        return pa.array(cells, pa.string())


def convert_series(values: Any) -> Any:
    """Return a Series or another iterable as a list, a numeric NumPy array or an Arrow array."""
    if is_arrow_export(values):
        return import_arrow_data(values)
    if hasattr(values, "to_arrow"):  # Polars
        values = _narrow_polars_integers(values)
        return values.to_list() if str(values.dtype) == "Object" else values.to_arrow()
    if isinstance(values, np.ma.MaskedArray):
        return values.tolist()
    if isinstance(getattr(values, "dtype", None), np.dtype):
        array = np.asarray(values)
        if array.dtype.kind == "M":
            import pyarrow as pa

            times = array.astype("datetime64[us]")
            return pa.array(times) if times.ndim == 1 else times.tolist()
        return array if array.dtype.kind in "biuf" else array.tolist()
    if not is_pandas(values):
        return list(values)
    import pyarrow as pa

    try:
        return pa.array(values, from_pandas=True)
    except pa.ArrowException, TypeError:  # For example, categories of mixed types.
        return list(values)
