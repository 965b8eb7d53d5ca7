"""A source's rows with the field names and class names that a model uses."""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from email.utils import getaddresses
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from sparsefeat.data.arrow import from_strings, repeat_string
from sparsefeat.data.labels import build_class_resolver
from sparsefeat.data.nested import MappingField, nest_columns
from sparsefeat.data.target import Target
from sparsefeat.io.problems import Problem
from sparsefeat.workflows.label_cells import LabelSetFormat, expand_labels
from sparsefeat.workflows.messages import report_problems
from sparsefeat.workflows.options import ProgressCallback
from sparsefeat.workflows.sources import combine_chunks, iterate_batches, read_table

# For each field, the source columns that are joined to fill it. With none, its values are missing.
type FieldSources = dict[str, tuple[str, ...]]


@dataclass(frozen=True)
class FieldMapping:
    """How a source's columns become a model's fields."""

    columns: Mapping[str, tuple[str, ...]]
    classes: Sequence[str] = ()
    user_is_address: bool = False  # The user is the first address in a mail header.
    user_field: str = "user"
    user_id: str | None = None  # The user of every row.
    file_users: Mapping[str, str] = field(default_factory=dict)  # By `InputFile.name`.
    label_sets: LabelSetFormat | None = None  # With it, `label` is a list column.

    @cached_property
    def _resolve_class(self) -> Callable[[str], str]:
        return build_class_resolver(self.classes)

    def apply(self, rows: pa.Table | pa.RecordBatch) -> pa.Table | pa.RecordBatch:
        fields = {
            name: nest_columns(name, {source: rows[source] for source in sources})
            if isinstance(name, MappingField) and sources
            else _join_columns(rows, sources)
            for name, sources in self.columns.items()
            if name != "label"
        }
        if "label" in self.columns:
            fields["label"] = self._read_labels([rows[name] for name in self.columns["label"]])
        if self.user_id is not None:
            fields[self.user_field] = repeat_string(self.user_id, len(rows))
        elif self.file_users:
            path_users = _map_strings(rows["id"], self._find_file_user)
            fields[self.user_field] = pc.coalesce(path_users, fields[self.user_field])
        if self.user_is_address and "user" in fields:
            fields["user"] = _map_strings(fields["user"], extract_address)
        names = list(dict.fromkeys([*self.columns, *fields]))
        return type(rows).from_arrays([fields[name] for name in names], names)

    def _read_labels(self, columns: Sequence[pa.Array]) -> pa.Array:
        labels = self.label_sets.parse_columns(columns) if self.label_sets else columns[0]
        if not self.classes:
            return labels
        if pa.types.is_list(labels.type):
            return expand_labels(Target.from_arrow(labels), lambda tag: [self._resolve_class(tag)])
        return _map_strings(labels, self._resolve_class)

    def _find_file_user(self, row_id: str) -> str | None:
        return self.file_users.get(row_id) or self.file_users.get(row_id.rpartition(":")[0])


@dataclass(frozen=True)
class MappedSource:
    """A `Source` or split whose batches have a model's fields, `id` and, if present, `label`."""

    source: Any
    mapping: FieldMapping
    progress: ProgressCallback | None = field(default=None, compare=False)

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        return map(self.mapping.apply, iterate_batches(self.source, self.progress))

    def table(self) -> pa.Table:
        """Return all rows, and warn of the input's problems."""
        table = self.mapping.apply(read_table(self.source, self.progress))
        report_problems(self.problems)
        return table

    def splits(self, target_bytes: int) -> list[MappedSource]:
        splits = self.source.splits(target_bytes)
        return [replace(self, source=split, progress=None) for split in splits]

    @property
    def columns(self) -> list[str]:
        return list(self.mapping.columns)

    @property
    def problems(self) -> list[Problem]:
        return list(self.source.problems)

    @property
    def total_bytes(self) -> int:
        return int(self.source.total_bytes)

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(ascii((self.source.fingerprint, self.mapping)).encode()).hexdigest()


def _join_columns(rows: pa.Table | pa.RecordBatch, names: Sequence[str]) -> pa.Array:
    if len(names) < 2:
        return rows[names[0]] if names else pa.nulls(len(rows), pa.string())
    texts = [rows[name].cast(pa.string()) for name in names]
    return pc.binary_join_element_wise(*texts, repeat_string("\n", 1)[0], null_handling="replace")


def _map_strings(column: pa.Array, convert: Callable[[str], str | None]) -> pa.Array:
    """Apply `convert` once to each distinct string of a column."""
    encoded = combine_chunks(column).dictionary_encode()
    strings = encoded.dictionary.to_pylist()
    converted = list(map(convert, strings))
    return column if converted == strings else from_strings(converted).take(encoded.indices)


def extract_address(header: str) -> str | None:
    addresses = (address for _, address in getaddresses([header[:1000]]) if "@" in address)
    return next(addresses, header).strip().casefold() or None
