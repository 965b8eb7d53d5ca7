"""Raw shards as the fit driver's batches, which it turns into finished shards."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import batched
from typing import Any, NamedTuple

from sparsefeat.base.external import as_predictor
from sparsefeat.base.row_filter import RowFilter
from sparsefeat.data.arrow import wrap_numpy_array
from sparsefeat.data.rows import TrainingRows
from sparsefeat.features.column_map import ColumnMap
from sparsefeat.pipeline.driver import BatchCursor, Batches, map_reduce_serially
from sparsefeat.shards.directory import RunDirectory
from sparsefeat.shards.encoding import EncodingResult, ManifestEntry
from sparsefeat.shards.job import CorpusJob
from sparsefeat.shards.reading import MAX_TASKS
from sparsefeat.shards.shard_file import ShardData, read_shard, write_shard
from sparsefeat.shards.template_passes import make_no_rows_error
from sparsefeat.shards.workers import WorkerPool


class DroppedRow(NamedTuple):
    """A training row that a filter dropped."""

    id: str
    step: str
    reason: str


class _WrittenShard(NamedTuple):
    """The manifest entry, unless no row was left, and the ids that each filter dropped."""

    entry: ManifestEntry | None
    dropped_ids: dict[int, list[str]]


@dataclass(frozen=True)
class _RawShardReader:
    """The state shared by all shards of a fit, which is sent to each worker once."""

    directory: RunDirectory
    fingerprint: str
    columns: ColumnMap
    has_labels: bool

    def __call__(self, file_name: str, is_last_pass: bool) -> BatchCursor:
        self.directory.require_running()
        return _ShardCursor(self, file_name, is_last_pass)


class _ShardCursor(BatchCursor):
    def __init__(self, reader: _RawShardReader, file_name: str, is_last_pass: bool) -> None:
        self._reader, self._path = reader, reader.directory.path / file_name
        contents = read_shard(self._path, reader.fingerprint)
        self._ids, self._labels, self._digests = contents.ids, contents.labels, contents.digests
        target = contents.labels if reader.has_labels else None
        matrix = reader.columns.remap_matrix(contents.matrix, contents.keys or ())
        matrix = matrix.with_users(contents.matrix.users)
        super().__init__(TrainingRows(matrix, target, is_complete=False), is_last_pass)

    def finish(self) -> _WrittenShard:
        dropped_ids = {
            index: self._ids.take(wrap_numpy_array(rows)).to_pylist()
            for index, rows in self.dropped_indices.items()
        }
        if not self.row_indices.size:
            return _WrittenShard(None, dropped_ids)
        labels = None if self._labels is None else self._labels.take(self.row_indices)
        digests = None if self._digests is None else self._digests[self.row_indices]
        ids = self._ids.take(wrap_numpy_array(self.row_indices))
        contents = ShardData(self.get_model_rows().matrix, ids, labels, digests=digests)
        path = self._path.with_suffix(".npz")
        self._reader.directory.require_running()
        write_shard(path, self._reader.fingerprint, contents)
        return _WrittenShard(ManifestEntry.from_shard(path, contents), dropped_ids)


def fit_steps(
    job: CorpusJob, encoded: EncodingResult, fingerprint: str, workers: WorkerPool
) -> tuple[list[ManifestEntry], list[DroppedRow]]:
    """Fit the job's pipeline. Return the entries of its finished shards, and the dropped rows."""
    featurizer, chain = job.featurizer, job.chain
    if encoded.keys is None or chain is None:
        raise make_no_rows_error()
    featurizer.keys_ = encoded.keys
    featurizer.fit_classes(encoded.classes or None)
    has_labels = any(entry.labelled for entry in encoded.entries)
    reader = _RawShardReader(workers.directory, fingerprint, featurizer.block_columns, has_labels)
    file_names = [entry.file for entry in encoded.entries]
    kind = as_predictor(job.model).target_kind
    shards = job.stages.fit_steps(Batches(file_names, reader, partial(_map_reduce, workers), kind))
    dropped = []
    for index, step in enumerate(chain.steps):
        if isinstance(step, RowFilter):
            ids = [row_id for shard in shards for row_id in shard.dropped_ids.get(index, ())]
            pairs = zip(ids, step.reasons_, strict=True)
            dropped += [DroppedRow(row_id, type(step).__name__, reason) for row_id, reason in pairs]
    return [shard.entry for shard in shards if shard.entry], dropped


def _map_reduce(
    workers: WorkerPool, stage: str, function: Callable[[Any], Any], items: Sequence[Any]
) -> Any:
    groups = list(batched(items, -(-len(items) // MAX_TASKS), strict=False))
    return workers.reduce(stage, partial(map_reduce_serially, stage, function), groups)
