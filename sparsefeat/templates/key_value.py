"""The template for a column of dicts, Arrow structs or maps, or JSON objects."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from math import nan
from numbers import Real
from typing import Any, ClassVar

import numpy as np

from sparsefeat import limits
from sparsefeat.arrays import Array, ArrowArray
from sparsefeat.data.column_names import normalize_column_name
from sparsefeat.data.dataframes import is_arrow, is_missing
from sparsefeat.data.layout import Kind
from sparsefeat.data.nested import UNFLATTENED_KEY, MappingField
from sparsefeat.data.spans import Spans
from sparsefeat.data.strings import compute_offsets, format_category
from sparsefeat.errors import InputError, LimitError
from sparsefeat.templates.base import Block
from sparsefeat.templates.batch import Batch, convert_arrow_numbers
from sparsefeat.templates.registry import register
from sparsefeat.templates.tables import CellAtom

_SEQUENCES = (list, tuple, set, frozenset, np.ndarray)


@dataclass(frozen=True, repr=False)
class _MappingAtom(CellAtom):
    """The categories or, if `kind` is "numeric", the numbers of a mapping field."""

    prefix = "KEYVALUE"

    @property
    def fields(self) -> tuple[str, ...]:
        return (MappingField(self.field),)

    @property
    def repeats(self) -> str:
        return "add"

    def emit(self, batch: Batch) -> Spans:
        entries = batch.compute_once(("mapping", self.field), lambda: _Entries(self.field, batch))
        return entries.build_spans(self.kind == "numeric")

    def display(self, value: str) -> str:
        return f"{self.field}.{value}"


@register("KeyValue")
@dataclass(frozen=True, repr=False)
class KeyValue(_MappingAtom):
    """A feature for each entry of a dict: `key=value` for a string, and `key` for a number.

    The field holds dicts, Arrow structs or maps, or JSON objects as text, or is flattened into
    the columns `field.key`, as `sf.read` does. Keys are lowercased, as column names are. A nested
    dict extends the key, and each item of a list is a category. The numbers are a block of their
    own, which `Scale` takes by default; an absent key counts as 0.

    Parameters
    ----------
    field : str
        The field that holds the mapping, or the prefix of its flattened columns.

    Examples
    --------
    >>> import sparsefeat as sf
    >>> record = {"attributes": {"color": "red", "weight": 2.5}}
    >>> sf.Featurizer(sf.KeyValue("attributes")).features(record)
    {'attributes.color=red': 1.0, 'attributes.weight': 2.5}
    """

    kind: ClassVar[Kind] = "category"

    def blocks(self) -> tuple[Block, ...]:
        return Block(1.0, (self,)), Block(1.0, (_MappingNumbers(self.field),))


@dataclass(frozen=True, repr=False)
class _MappingNumbers(_MappingAtom):
    kind: ClassVar[Kind] = "numeric"

    def __repr__(self) -> str:
        return repr(KeyValue(self.field))


class _Entries:
    """The entries of a batch's mappings. A category has the value NaN."""

    def __init__(self, field: str, batch: Batch) -> None:
        self._field, self._row_count = field, batch.n_rows
        self._names: list[str] = []
        # Row indices, indices into `_names` and values: of whole columns, and of single entries.
        self._arrays: list[tuple[Array, Array, Array]] = []
        self._rows = [np.empty(0, np.intp)]
        # For each parent path, the paths of its `str` keys.
        self._paths: defaultdict[str | None, dict[str, str]] = defaultdict(dict)
        self._entry_names: list[str] = []
        self._values: list[float] = []
        column = batch.column(field)
        if is_arrow(column):
            self._add_column(None, column)
        else:
            self._add_cells(None, column)
        values = np.fromiter(self._values, np.float64, len(self._values))
        self._add_arrays(
            np.concatenate(self._rows), self._entry_names, np.arange(values.size), values
        )
        rows, picks, values = map(np.concatenate, zip(*self._arrays, strict=True))
        if np.isinf(values).any():
            raise InputError(f"The field {field!r} holds an infinity. Use None if missing.")
        order = np.argsort(rows, kind="stable")
        self._sorted = rows[order], picks[order], values[order]
        self._strings = Spans.from_lists([self._names])

    def build_spans(self, numeric: bool) -> Spans:
        rows, picks, values = self._sorted
        mask = np.isnan(values) != numeric
        offsets = compute_offsets(np.bincount(rows[mask], minlength=self._row_count))
        return self._strings.with_entries(picks[mask], offsets, values[mask] if numeric else None)

    def _add_column(self, key: str | None, array: ArrowArray) -> None:
        """Add an Arrow column. Strings and numbers need no Python object for each row."""
        import pyarrow as pa

        if pa.types.is_struct(array.type):
            for child, values in zip(array.type, array.flatten(), strict=True):
                self._add_column(_join_keys(key, child.name), values)
        elif key is not None and array.type in (pa.string(), pa.large_string()):
            encoded = array.dictionary_encode()
            strings = encoded.dictionary.to_pylist()
            codes = convert_arrow_numbers(encoded.indices, len(strings))
            rows = np.flatnonzero(np.array([*map(bool, strings), False])[codes])
            names = [f"{key}={string}" for string in strings]
            self._add_arrays(rows, names, codes[rows], np.full(rows.size, np.nan))
        elif key is not None and (
            pa.types.is_integer(array.type) or pa.types.is_floating(array.type)
        ):
            numbers = convert_arrow_numbers(array).astype(np.float64)
            rows = np.flatnonzero(~np.isnan(numbers))
            self._add_arrays(rows, [key], np.zeros_like(rows), numbers[rows])
        else:
            self._add_cells(key, array.to_pylist())

    def _add_arrays(self, rows: Array, names: list[str], codes: Array, values: Array) -> None:
        self._arrays.append((rows, codes.astype(np.intp) + len(self._names), values))
        self._names += names

    def _add_cells(self, key: str | None, cells: Iterable[Any]) -> None:
        values, depth = self._values, limits.FIELD_DEPTH
        offsets = [len(values)]
        for cell in cells:
            self._add_value(key, cell, depth)
            offsets.append(len(values))
        sizes: Array = np.diff(np.array(offsets, np.intp))
        self._rows.append(np.repeat(np.arange(sizes.size), sizes))

    def _add_value(self, key: str | None, value: Any, depth: int) -> None:
        """Add the value of `key` or, if that is None, a whole cell."""
        if depth < 0:
            raise LimitError(
                f"The field {self._field!r} is nested more than {limits.FIELD_DEPTH} levels."
            )
        if key is None and type(value) is not dict:
            value = self._convert_cell(value)
        if type(value) is int:
            self._add_entry(str(key), float(value))
        elif type(value) is dict or isinstance(value, Mapping):
            names, values, paths = self._entry_names, self._values, self._paths[key]
            for name, item in value.items():
                if (path := paths.get(name)) is None:
                    if (path := _join_keys(key, name)) is None:
                        self._add_value(None, item, depth - 1)
                        continue
                    if type(name) is str:
                        paths[name] = path
                # The common types need no call for each entry.
                if type(item) is str and item:
                    names.append(f"{path}={item}")
                    values.append(nan)
                elif type(item) is float and item == item:
                    names.append(path)
                    values.append(item)
                else:
                    self._add_value(path, item, depth - 1)
        elif isinstance(value, _SEQUENCES):
            for item in value:
                if isinstance(item, tuple) and len(item) == 2:  # An entry of an Arrow map.
                    item = {item[0]: item[1]}
                elif not isinstance(item, (Mapping, *_SEQUENCES)):
                    item = format_category(item)
                self._add_value(key, item, depth - 1)
        elif isinstance(value, Real | Decimal) and not isinstance(value, bool):
            if not is_missing(number := float(value)):
                self._add_entry(str(key), number)
        elif category := format_category(value):
            self._add_entry(f"{key}={category}", np.nan)

    def _add_entry(self, name: str, value: float) -> None:
        self._entry_names.append(name)
        self._values.append(value)

    def _convert_cell(self, cell: Any) -> Mapping[Any, Any]:
        """Convert a mapping, a list of pairs or the JSON text of either."""
        if isinstance(cell, Mapping):
            return cell
        try:
            value = json.loads(cell.strip() or "null") if isinstance(cell, str) else cell
            if is_missing(value):
                return {}
            if isinstance(value, dict):
                return value
            # Polars converts an Arrow map to a list of structs.
            pairs = [(p["key"], p["value"]) if isinstance(p, dict) else p for p in value]
            if all(isinstance(pair, list | tuple) for pair in pairs):
                return dict(pairs)
        except TypeError, ValueError, KeyError, RecursionError:
            pass
        raise InputError(
            f"The field {self._field!r} must hold dicts or JSON objects, got {cell!r:.60}. "
            "Use Category for single values, and Unigram for lists of names."
        )


@lru_cache(maxsize=2**14, typed=True)
def _join_keys(parent: str | None, key: object) -> str | None:
    """Return a key's path, in the form of the column name that a reader would give it."""
    if key == UNFLATTENED_KEY:
        return parent
    name = normalize_column_name(format_category(key))
    return name if parent is None else f"{parent}.{name}"
