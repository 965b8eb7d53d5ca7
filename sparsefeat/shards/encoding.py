"""The featurizing pass: a worker reads its split and writes that split's shards."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from sparsefeat.arrays import Array
from sparsefeat.data.matrix import Matrix
from sparsefeat.data.target import Target
from sparsefeat.errors import StorageError
from sparsefeat.features.column_map import ColumnMap
from sparsefeat.features.digests import hash_rows
from sparsefeat.features.users import list_distinct_users
from sparsefeat.io.filesystem.atomic import atomic_write
from sparsefeat.io.problems import Problem
from sparsefeat.pipeline.driver import merge_results
from sparsefeat.shards.directory import RunDirectory
from sparsefeat.shards.job import CorpusJob
from sparsefeat.shards.labels import read_target
from sparsefeat.shards.reading import get_reader, iter_shard_tables
from sparsefeat.shards.shard_file import ShardData, read_shard, write_shard


class ManifestEntry(NamedTuple):
    """One shard's entry in the manifest. The field names are stored keys."""

    file: str
    rows: int
    labelled: int
    values: int

    @classmethod
    def from_shard(cls, path: Path, contents: ShardData) -> ManifestEntry:
        return cls(path.name, len(contents.ids), contents.n_labeled, contents.matrix.data.size)


@dataclass(frozen=True)
class EncodingResult:
    """A mergeable summary of shards. Only raw shards have `keys` and `classes`."""

    entries: list[ManifestEntry] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    keys: list[Array] | None = None
    classes: set[Any] = field(default_factory=set)
    users: list[Array] | None = None  # As in `Featurizer.users_`.

    def __add__(self, other: EncodingResult) -> EncodingResult:
        return EncodingResult(
            self.entries + other.entries,
            self.problems + other.problems,
            merge_results(self.keys, other.keys, ColumnMap.merge_keys),
            self.classes | other.classes,
            merge_results(self.users, other.users, ColumnMap.merge_keys),
        )


def _list_labels(target: Target) -> list[Any]:
    labels = target.values[target.is_labeled] if target.classes is None else target.classes
    return list(labels.tolist())


@dataclass(frozen=True)
class SplitEncoder:
    """Writes raw shards if the job's steps are still to be fitted, else finished shards."""

    directory: RunDirectory
    fingerprint: str
    job: CorpusJob
    label: str | None
    shard_bytes: int

    @property
    def is_raw(self) -> bool:
        return self.job.chain is not None and not self.job.is_fitted

    def __call__(self, task: tuple[int, Any]) -> EncodingResult:
        split_index, split = task
        checkpoint, restored = self.directory.get_path(f"{split_index:05}.done"), None
        # If an earlier attempt's checkpoint is invalid in any way, the split is encoded again.
        with suppress(OSError, ValueError, LookupError, TypeError):
            restored = self._restore_checkpoint(split_index, json.loads(checkpoint.read_bytes()))
        shards = restored or sum(self._encode(split_index, split), EncodingResult())
        get_reader(split).check_files_unchanged()
        if restored:
            return restored
        n_shards = len(shards.entries)
        state = {"stamp": self.fingerprint, "shards": n_shards, "problems": split.problems}
        with atomic_write(checkpoint, sync=False) as file:
            file.write(json.dumps(state).encode())
        return shards + EncodingResult(problems=split.problems)

    def _restore_checkpoint(self, split_index: int, checkpoint: dict[str, Any]) -> EncodingResult:
        if checkpoint["stamp"] != self.fingerprint:
            raise ValueError("the checkpoint belongs to another fit")
        result = EncodingResult(problems=[Problem(*problem) for problem in checkpoint["problems"]])
        for shard_index in range(checkpoint["shards"]):
            self.directory.require_running()
            path = self._get_shard_path(split_index, shard_index)
            result += self._summarize(path, read_shard(path, self.fingerprint))
        return result

    def _encode(self, split_index: int, split: Any) -> Iterator[EncodingResult]:
        job = self.job
        tables = iter_shard_tables(
            self.directory, split, job.unfitted_plan, self.shard_bytes, not job.is_fitted
        )
        for shard_index, table in enumerate(tables):
            yield self._write_shard(self._get_shard_path(split_index, shard_index), table)

    def _write_shard(self, path: Path, table: pa.Table) -> EncodingResult:
        # A compressed file is one split of any size, so some of its shards may exist already.
        with suppress(StorageError):
            return self._summarize(path, read_shard(path, self.fingerprint))
        matrix, keys = self._featurize(table)
        labels = read_target(table[self.label].combine_chunks()) if self.label else None
        plan = self.job.unfitted_plan
        matrix = matrix.with_users(plan.hash_users(table))
        digests = hash_rows(table, plan) if self.label else None
        contents = ShardData(matrix, table["id"].combine_chunks(), labels, keys, digests)
        self.directory.require_running()
        write_shard(path, self.fingerprint, contents)
        return self._summarize(path, contents)

    def _featurize(self, table: pa.Table) -> tuple[Matrix, list[Array] | None]:
        if self.is_raw:
            return self.job.featurizer.encode_blocks(table)
        if self.job.chain is not None:
            return self.job.stages.transform_matrix(table), None
        X = self.job.featurizer.transform(table)
        return Matrix(X.indptr, X.indices, X.data, X.shape[1]), None

    def _summarize(self, path: Path, contents: ShardData) -> EncodingResult:
        labels = (
            contents.labels if self.is_raw and self.job.unfitted_plan.is_class_dependent else None
        )
        classes = set() if labels is None else set(_list_labels(labels))
        entry = ManifestEntry.from_shard(path, contents)
        users = contents.matrix.users
        distinct_users = None if users is None else list_distinct_users(users)
        return EncodingResult([entry], [], contents.keys, classes, distinct_users)

    def _get_shard_path(self, split_index: int, shard_index: int) -> Path:
        suffix = "raw" if self.is_raw else "npz"
        return self.directory.get_path(f"{split_index:05}-{shard_index:03}.{suffix}")
