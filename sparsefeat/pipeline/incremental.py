"""Continuing a fitted pipeline: new columns, merged statistics, and the model's update.

Renumbering the columns and merging the statistics take time in proportion to the model. So a small
batch takes columns that were reserved, and its rows are pending until they are worth a merge.
"""

from dataclasses import replace

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.base.row_filter import RowFilter
from sparsefeat.data.matrix import Matrix, stack_rows
from sparsefeat.data.reindex import ColumnReindex
from sparsefeat.data.rows import TrainingRows
from sparsefeat.data.target import Target
from sparsefeat.errors import InputError
from sparsefeat.features.column_insertion import HashedRecords
from sparsefeat.features.featurizer import Featurizer
from sparsefeat.pipeline.driver import Batches, fit_chain
from sparsefeat.pipeline.stages import Stages
from sparsefeat.pipeline.summary import StageSize

# A batch is merged at once if the model has at most this many columns for each of its values.
_COLUMNS_PER_BATCH_VALUE = 64
_COLUMNS_PER_RECORD_VALUE = 8
# A pending matrix takes about the memory of this many stored values, besides its own.
_MATRIX_OVERHEAD = 16


class IncrementalFit:
    """The state between calls of `Pipeline.partial_fit`. `sizes` count the merged rows."""

    def __init__(self, stages: Stages, sizes: tuple[StageSize, ...]) -> None:
        stages.require_column_insertion_support()
        self.stages, self.sizes = stages, sizes
        self._pending: list[Matrix] = []
        self._pending_values = 0
        self._last_record: tuple[object, HashedRecords] | None = None
        steps = stages.chain.steps
        self._filters_rows = any(isinstance(s, RowFilter) and not s.reads_rows for s in steps)

    def transform_records(self, records: object) -> Matrix:
        """Return the source's matrix. A single record's hashes are kept for `partial_fit`."""
        source = self.stages.source
        assert source is not None
        if isinstance(source, Featurizer) and (key := _make_record_key(records, source)):
            hashed = HashedRecords(source, records)
            if hashed.has_only_known_users:
                self._last_record = key, hashed
                return hashed.assemble()
        return source.transform_blocks(records)

    def hash_records(self, records: object) -> HashedRecords:
        assert isinstance(self.stages.source, Featurizer)
        last_record, self._last_record = self._last_record, None
        if last_record and last_record[0] == _make_record_key(records, self.stages.source):
            return last_record[1]
        hashed = HashedRecords(self.stages.source, records)
        if not hashed.n_rows:
            raise InputError("partial_fit got 0 records, while a minimum of 1 is required.")
        return hashed

    def learn_records(
        self, records: HashedRecords, target: Target | None, weights: Array | None, merges: bool
    ) -> TrainingRows:
        """Learn the records' columns and statistics, and return the rows for the model."""
        source = self.stages.source
        assert isinstance(source, Featurizer)
        records.register_users()
        # Without a model the output is the user's, which must have no unused column.
        merges = merges or self.stages.predictor is None
        merges = merges or self._is_large(records.n_rows, records.n_values)
        if not merges and not self._is_merge_due and records.fits_reserved_columns:
            return self._defer_rows(TrainingRows(records.assemble(inserts=True), target, weights))
        self.merge_pending()
        self.reindex_columns(records.extend_columns(source.block_columns, reserves=not merges))
        return self._merge_rows(TrainingRows(records.assemble(), target, weights))

    def learn_matrix(self, rows: TrainingRows) -> TrainingRows:
        """Learn the statistics of rows whose columns are fixed, and return them for the model."""
        if self._is_merge_due or self._is_large(len(rows), rows.matrix.data.size):
            self.merge_pending()
            return self._merge_rows(rows)
        # The caller may reuse its arrays.
        return self._defer_rows(rows.take(np.arange(len(rows))))

    def merge_pending(self) -> None:
        pending, self._pending, self._pending_values = self._pending, [], 0
        if pending:
            self._merge_rows(TrainingRows(stack_rows(pending)))

    def reindex_columns(self, reindex: ColumnReindex) -> None:
        """Let the steps and the model follow a change of the featurizer's columns."""
        self._last_record = None
        reindexes = self.stages.chain.reindex_columns(reindex)
        if self.stages.predictor is not None:
            self.stages.predictor.reindex_columns(reindexes[-1])
        pairs = zip(self.sizes, reindexes, strict=True)
        self.sizes = tuple(replace(size, columns=stage.n_columns) for size, stage in pairs)

    def _is_large(self, n_rows: int, n_values: int) -> bool:
        factor = _COLUMNS_PER_BATCH_VALUE if n_rows > 1 else _COLUMNS_PER_RECORD_VALUE
        return self._filters_rows or self.sizes[0].columns <= factor * n_values

    @property
    def _is_merge_due(self) -> bool:
        return self._pending_values >= min(2 * self.sizes[0].columns, self.sizes[0].values)

    def _defer_rows(self, rows: TrainingRows) -> TrainingRows:
        self._pending.append(rows.matrix)
        self._pending_values += rows.matrix.data.size + _MATRIX_OVERHEAD
        return TrainingRows(
            self.stages.chain.transform(rows.matrix), rows.target, rows.sample_weight
        )

    def _merge_rows(self, rows: TrainingRows) -> TrainingRows:
        fit = fit_chain(self.stages.chain, Batches.from_rows(rows), resumes=True)
        self.sizes = tuple(
            replace(size, rows=size.rows + output.n_rows, values=size.values + output.n_values)
            for size, output in zip(self.sizes, fit.outputs, strict=True)
        )
        result: TrainingRows = fit.results[0]
        return result


def _make_record_key(records: object, featurizer: Featurizer) -> tuple[object, ...] | None:
    """Return the fields of a list's only record if they are strings, which cannot change."""
    if type(records) is not list or len(records) != 1:
        return None
    if type(record := records[0]) is str:
        return (record, str)
    if type(record) is not dict:
        return None
    values = tuple(record.get(field) for field in featurizer.plan.fields)
    return values if all(value is None or type(value) is str for value in values) else None
