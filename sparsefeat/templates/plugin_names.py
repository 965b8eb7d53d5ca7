"""The atoms behind `plugin` and `batch_plugin`: a function's results become spans."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any

import numpy as np

from sparsefeat.arrays import Array, ArrowArray
from sparsefeat.data.dataframes import is_arrow
from sparsefeat.data.spans import Spans, check_buffer_size
from sparsefeat.data.strings import PADDING, StringBuffer, format_category
from sparsefeat.errors import InputError, SpecError
from sparsefeat.templates.base import Atom
from sparsefeat.templates.batch import Batch, convert_arrow_numbers
from sparsefeat.templates.calls import FunctionTemplate


@dataclass(frozen=True, repr=False)
class NamesPlugin(FunctionTemplate, Atom):
    """The base class of per-record and batch plugins."""

    _: KW_ONLY
    counts: bool = True

    @property
    def namespace(self) -> str:
        return self.format_title(with_options=False)

    @property
    def repeats(self) -> str:
        return "add" if self.counts else "once"

    def emit(self, batch: Batch) -> Spans:
        spans = self.compute_spans(batch)
        spans.check(batch.n_rows, self)
        if spans.values is not None and not self.counts:
            raise SpecError(f"{self!r} gives values, which counts=False would lose. Leave it out.")
        return spans.drop_empty()

    def compute_spans(self, batch: Batch) -> Spans:
        raise NotImplementedError


@dataclass(frozen=True, repr=False)
class RecordPlugin(NamesPlugin):
    """Calls its function for each record."""

    holds_gil = True

    def compute_spans(self, batch: Batch) -> Spans:
        function, cells = self.bind_options(), self.read_arguments(batch)
        names: list[Any] = []
        values: list[Any] = []
        ends = [0]
        try:
            for cell in cells:
                if cell is not None:
                    result = function(cell)
                    if type(result) is list and result and type(result[0]) is str:
                        names += result
                    else:
                        _append_result(result, names, values)
                ends.append(len(names))
        except Exception as error:
            raise self.build_error(cell, error) from error
        offsets = np.array(ends, np.int64)

        def convert_each(convert: Callable[[Any], object], items: list[Any]) -> list[Any]:
            """Convert items one by one, to identify the record that fails."""
            converted: list[Any] = []
            try:
                converted.extend(map(convert, items))
            except (TypeError, ValueError, OverflowError) as error:
                row = offsets.searchsorted(len(converted), "right") - 1
                raise self.build_error(cells[row], error) from None
            return converted

        try:
            spans = _pack_names(names, offsets)
        except TypeError:
            spans = _pack_names(convert_each(_convert_name, names), offsets)
        if values:
            spans.values = np.ones(len(names))
            try:
                spans.values[: len(values)] = np.fromiter(values, np.float64, len(values))
            except TypeError, ValueError, OverflowError:
                spans.values[0] = math.nan
            if not np.isfinite(spans.values).all():
                convert_each(_convert_value, values)
        return spans


@dataclass(frozen=True, repr=False)
class BatchPlugin(NamesPlugin):
    """Calls its function with an Arrow array of many records."""

    def compute_spans(self, batch: Batch) -> Spans:
        arrays = {field: _normalize_array(batch.arrow(field)) for field in self.fields}
        if all(array.null_count == len(array) for array in arrays.values()):
            # An all-null array has no type that the function could rely on.
            return Spans.from_lists([()] * batch.n_rows)
        try:
            return _convert_result(
                self.bind_options()(arrays[self.field] if isinstance(self.field, str) else arrays)
            )
        except Exception as error:
            raise self._find_failing_record(batch, error) from error

    def _find_failing_record(self, batch: Batch, error: Exception) -> InputError:
        """Bisect the batch until one record is left that fails on its own."""
        if batch.n_rows == 1:
            return self.build_error(self.read_arguments(batch)[0], error)
        half = batch.n_rows // 2
        try:
            for start, stop in ((0, half), (half, batch.n_rows)):
                self.compute_spans(Batch(batch.columns.slice(start, stop)))
        except InputError as record_error:
            return record_error
        return InputError(
            f"{self.title} failed on a batch of {batch.n_rows:,} records, but on neither half: "
            f"{type(error).__name__}: {error}"
        )


def _append_result(result: Any, names: list[Any], values: list[Any]) -> None:
    """Add one record's result. `values` reaches as far as the last name that came with one."""
    if isinstance(result, dict | Mapping):
        new_names, new_values = result.keys(), result.values()
    else:
        if isinstance(result, str | bytes) or not isinstance(result, Iterable):
            result = () if result is None else (result,)
        items = list(result)
        if not items or not isinstance(items[0], tuple | list):
            names += items
            return
        if not all(isinstance(item, tuple | list) and len(item) == 2 for item in items):
            raise TypeError(f"it must give all names or all (name, value) pairs, got {items!r:.60}")
        new_names, new_values = zip(*items, strict=True)  # type: ignore[assignment]
    values += [1.0] * (len(names) - len(values))
    names += new_names
    values += new_values


def _pack_names(names: list[str], offsets: Array) -> Spans:
    """Encode all names in one call, which is several times faster than one by one."""
    raw = "\0".join([*names, "\0" * PADDING]).encode("utf-8", "surrogatepass")
    check_buffer_size(len(raw))
    text = np.frombuffer(bytearray(raw), np.uint8)
    ends = np.flatnonzero(text[:-PADDING] == 0).astype(np.uint32)
    if ends.size != len(names):
        return Spans.from_packed(StringBuffer.from_strings(names), offsets)
    starts = np.zeros_like(ends)
    starts[1:] = ends[:-1] + 1
    return Spans(text, starts, ends, offsets)


def _convert_name(name: object) -> str:
    if name is None or isinstance(name, str | bytes | Integral | np.bool_):
        return format_category(name)
    raise TypeError(f"a name must be a string, got {name!r:.40}; give values as {{name: value}}")


def _convert_value(value: Any) -> float:
    if value is None or not math.isfinite(float(value)):
        raise ValueError(f"a value must be a finite number, got {value!r}; leave that name out")
    return float(value)


def _normalize_array(array: ArrowArray) -> ArrowArray:
    import pyarrow as pa

    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    return array.cast(pa.large_string()) if pa.types.is_string(array.type) else array


def _convert_result(result: object) -> Spans:
    if isinstance(result, Spans):
        return result
    if not isinstance(result, tuple):
        return _convert_name_lists(_convert_to_lists(result))
    names, values = map(_convert_to_lists, result)
    spans = _convert_name_lists(names)
    if not np.array_equal(np.diff(spans.offsets), convert_arrow_numbers(values.value_lengths(), 0)):
        raise ValueError("each record needs as many values as names")
    spans.values = np.array(convert_arrow_numbers(values.flatten().cast("float64", safe=False)))
    return spans


def _convert_name_lists(lists: ArrowArray) -> Spans:
    lists.validate()
    return Spans.from_lists(lists)


def _convert_to_lists(array: ArrowArray) -> ArrowArray:
    """Return an Arrow array of lists; single items become lists of one."""
    import pyarrow as pa

    if not is_arrow(array) or isinstance(array, pa.Table | pa.RecordBatch):
        raise TypeError(f"it must return an Arrow array or Spans, got {type(array).__name__}")
    if isinstance(array, pa.ChunkedArray):
        array = array.combine_chunks()
    if isinstance(array.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        return array
    return pa.FixedSizeListArray.from_arrays(array, 1)
