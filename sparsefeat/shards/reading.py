"""Dividing the input into splits, and a split into tables that each become one shard."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, cast

import pyarrow as pa

from sparsefeat.errors import InputError, SpecError, suggest_name
from sparsefeat.features.plan import ExecutionPlan
from sparsefeat.io.source import Source, Split
from sparsefeat.shards.directory import MANIFEST, RunDirectory, is_shard_directory

# A pass has at most about this many tasks, which bounds what the driver has to merge.
MAX_TASKS = 1024
_MIN_SHARDS = 16
_SHARD_BYTES = (2**20, 2**24)
# In batches of the featurizer, whose size falls as a template gives more features per word.
_SHARD_BATCHES = 40
# Parsing documents holds the GIL, but starting processes takes a second.
_PROCESS_BYTES = 2**27


def choose_shard_bytes(total_bytes: int) -> int:
    min_bytes, max_bytes = _SHARD_BYTES
    return min(max(total_bytes // _MIN_SHARDS, min_bytes), max_bytes)


def split_source(shard_bytes: int, source: Any) -> list[Any]:
    """Return the source's splits, which depend on nothing but the input and `shard_bytes`."""
    get_reader(source).check_files_visible()
    return list(source.splits(max(shard_bytes, source.total_bytes // MAX_TASKS)))


def iter_shard_tables(
    directory: RunDirectory, split: Any, plan: ExecutionPlan, shard_bytes: int, fitting: bool
) -> Iterator[pa.Table]:
    """Yield the split's rows as Arrow tables, each small enough to featurize in one go."""
    for table in _read_tables(directory, split, shard_bytes):
        start = 0
        for columns in plan.iter_batches(table, fitting, scale=_SHARD_BATCHES):
            directory.require_running()
            yield table.slice(start, columns.n_rows)
            start += columns.n_rows


def _read_tables(directory: RunDirectory, split: Any, shard_bytes: int) -> Iterator[pa.Table]:
    get_reader(split).check_files_visible()
    batches, size = [], 0
    for batch in split:
        directory.require_running()
        batches.append(batch)
        size += batch.nbytes
        # A split that is slightly over its target size should still make one shard.
        if size >= 1.25 * shard_bytes:
            yield pa.Table.from_batches(batches)
            batches, size = [], 0
    if batches:
        yield pa.Table.from_batches(batches)


def resolve_label_column(source: Any, label: str | int | None) -> str | None:
    """Return the name of the label column. Only the default, "label", may be absent."""
    if label is None or label == "label":
        return label if label in source.columns else None
    if isinstance(source, Source):
        return str(source.resolve(label))
    if label not in source.columns:
        raise InputError(
            f"The input has no column {label!r}. {suggest_name(label, source.columns)}"
        )
    return str(label)


def get_reader(source: Any) -> Split:
    """Return the source or split itself, or the one behind a view that renames its columns."""
    return source if isinstance(source, Split) else cast(Split, source.source)


def benefits_from_processes(source: Any) -> bool:
    reader = get_reader(source)
    return reader.is_parsed_in_python and reader.total_bytes >= _PROCESS_BYTES


def reject_nested_output(source: Any, directory: Path) -> None:
    """Raise `SpecError` if the source includes files in the output directory."""
    for file in get_reader(source).files if is_shard_directory(directory) else ():
        parent, _, name = file.path.rpartition(os.sep)
        if name.startswith((MANIFEST, "shard-")) and directory.samefile(parent or os.sep):
            raise SpecError(
                f"The output directory {directory} is inside the input, so its shards would be "
                "read as input. Move it out, or start its name with a dot."
            )
