"""The fit driver: one pass over the batches for each step. Data in memory is a single batch."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.base.row_filter import RowDecisions, RowFilter
from sparsefeat.base.step import Statistics, Transformer
from sparsefeat.data.layout import Layout
from sparsefeat.data.matrix import Matrix
from sparsefeat.data.rows import TrainingRows
from sparsefeat.data.target import TargetKind
from sparsefeat.errors import InputError
from sparsefeat.pipeline.chain import Chain

# For each row filter's index in the chain, the rows that it drops from those that reach it.
type DroppedRows = dict[int, Array]


class StageOutput(NamedTuple):
    """What one stage leaves of a batch. `emptied_rows` index the stage's input."""

    n_rows: int
    n_columns: int
    n_values: int
    emptied_rows: Array


class BatchCursor:
    """A batch on its way through a chain. `row_indices` are its remaining rows' original ones."""

    def __init__(self, rows: TrainingRows, measures: bool = True) -> None:
        self.rows, self.row_indices = rows, np.arange(len(rows))
        self.outputs = [_measure(rows.matrix)]
        # The original indices of the rows that each filter dropped.
        self.dropped_indices: DroppedRows = {}
        self._measures, self._is_prepared = measures, False
        # Steps need not preserve the users, which only the model reads.
        self._users = rows.matrix.users

    def advance(self, chain: Chain, stop: int, dropped: DroppedRows) -> TrainingRows:
        """Apply the fitted steps before index `stop`, and return what that step receives."""
        for index in range(len(self.outputs) - 1, stop):
            step, emptied = chain.steps[index], None
            rows = self._prepare(chain, index)
            if isinstance(step, Transformer):
                emptied = step.find_emptied_rows(rows.matrix) if self._measures else None
                names, columns = rows.feature_names, step.get_source_columns()
                names = None if names is None or columns is None else names[columns]
                matrix = step.transform_training_matrix(rows.matrix)
                rows = replace(rows, matrix=matrix, feature_names=names)
            elif index in dropped:
                kept = np.delete(np.arange(len(rows)), dropped[index])
                self.dropped_indices[index] = self.row_indices[dropped[index]]
                rows, self.row_indices = rows.take(kept), self.row_indices[kept]
            self.rows, self._is_prepared = rows, False
            self.outputs.append(_measure(rows.matrix, emptied))
        return self._prepare(chain, stop)

    def finish(self) -> object:
        """Return the fit's result for this batch, once it has passed all steps."""
        return self.get_model_rows()

    def get_model_rows(self) -> TrainingRows:
        users = None if self._users is None else self._users[self.row_indices]
        return self.rows.with_matrix(self.rows.matrix.with_users(users))

    def _prepare(self, chain: Chain, index: int) -> TrainingRows:
        if not self._is_prepared:
            self.rows = self.rows.with_matrix(chain.prepare_input(index, self.rows.matrix))
            self._is_prepared = True
        return self.rows


class BatchResult(NamedTuple):
    outputs: list[StageOutput]
    dropped_rows: Array
    result: Any


class ChainFit(NamedTuple):
    """Each stage's output over all batches, the rows that filters dropped, and each `finish()`."""

    outputs: list[StageOutput]
    dropped_rows: Array
    results: list[Any]


class _Task(NamedTuple):
    handle: Any
    dropped: DroppedRows


@dataclass(frozen=True)
class _StepInput:
    statistics: Statistics
    layout: Layout | None

    def __add__(self, other: _StepInput) -> _StepInput:
        return _StepInput(self.statistics + other.statistics, self.layout)


def merge_results(total: Any, result: Any, merge: Callable[[Any, Any], Any] = operator.add) -> Any:
    """Merge two results, either of which may be None."""
    return result if total is None else total if result is None else merge(total, result)


def map_reduce_serially(stage: str, work: Callable[[Any], Any], items: Sequence[Any]) -> Any:
    return reduce(merge_results, map(work, items), None)


@dataclass(frozen=True)
class Batches:
    """Training rows that can be read in every pass.

    `open_batch(handle, is_last_pass)` returns a batch's cursor. `map_reduce(stage, work, items)`
    runs `work` on each item, anywhere, and adds up in order the results that are not None.
    """

    handles: Sequence[Any]
    open_batch: Callable[[Any, bool], BatchCursor]
    map_reduce: Callable[[str, Callable[[Any], Any], Sequence[Any]], Any] = map_reduce_serially
    target_kind: TargetKind | None = None

    @classmethod
    def from_rows(cls, rows: TrainingRows) -> Batches:
        """Return a single batch. It keeps one cursor, so that each step is applied once."""
        return cls([BatchCursor(rows)], lambda cursor, is_last_pass: cursor)


def fit_chain(chain: Chain, batches: Batches, resumes: bool = False) -> ChainFit:
    """Fit the chain's steps in order, then pass every batch through all of them.

    With `resumes`, the batches are added to the statistics that fitted steps have kept. The other
    steps stay as they are, and of the row filters only those that need no statistics apply.
    """
    tasks = [_Task(handle, {}) for handle in batches.handles]
    map_reduce, work = (
        batches.map_reduce,
        _BatchWork(chain, batches.open_batch, batches.target_kind),
    )
    for index, step in enumerate(chain.steps):
        previous = step.get_statistics() if resumes else None
        if resumes and previous is None and (step.reads_rows or isinstance(step, Transformer)):
            continue
        name, compute = type(step).__name__, partial(work.compute_statistics, index)
        merged = map_reduce(f"Fitting {name}", compute, tasks if step.reads_rows else tasks[:1])
        if merged is None:
            raise InputError(f"{name} needs labels, and no row has one.")
        step.finalize(merge_results(previous, merged.statistics), merged.layout)
        del merged
        if isinstance(step, RowFilter):
            decisions = map_reduce(f"Applying {name}", partial(work.decide_rows, index), tasks)
            step.record_decisions(reduce(operator.add, decisions))
            for task, decision in zip(tasks, decisions, strict=True):
                if decision.reasons:
                    task.dropped[index] = decision.dropped_rows
    fit = _merge_batches(map_reduce("Writing", work.finish, tasks))
    for step, output in zip(chain.steps, fit.outputs[1:], strict=True):
        if isinstance(step, Transformer) and not resumes:
            step.record_emptied_rows(output.emptied_rows, output.n_rows)
    return fit


@dataclass(frozen=True)
class _BatchWork:
    """What each pass does with one batch, possibly in another process."""

    chain: Chain
    open_batch: Callable[[Any, bool], BatchCursor]
    target_kind: TargetKind | None

    def compute_statistics(self, index: int, task: _Task) -> _StepInput | None:
        step, (rows, _, _) = self.chain.steps[index], self._read_input(index, task)
        if step.reads_rows and not len(rows):
            return None
        return _StepInput(step.compute_statistics(rows), rows.matrix.layout)

    def decide_rows(self, index: int, task: _Task) -> list[RowDecisions]:
        step, (rows, indices, n_rows) = self.chain.steps[index], self._read_input(index, task)
        assert isinstance(step, RowFilter)
        decisions = step.decide_rows(rows)
        return [replace(decisions, n_rows=n_rows, dropped_rows=indices[decisions.dropped_rows])]

    def finish(self, task: _Task) -> list[BatchResult]:
        cursor = self.open_batch(task.handle, True)
        cursor.advance(self.chain, len(self.chain.steps), task.dropped)
        dropped = np.concatenate([np.zeros(0, np.int64), *cursor.dropped_indices.values()])
        return [BatchResult(cursor.outputs, np.sort(dropped), cursor.finish())]

    def _read_input(self, index: int, task: _Task) -> tuple[TrainingRows, Array, int]:
        """Return the rows that a step learns from, their indices, and how many rows reach it."""
        rows = self.open_batch(task.handle, False).advance(self.chain, index, task.dropped)
        step, target, indices = self.chain.steps[index], rows.target, np.arange(len(rows))
        rows = rows.with_weights_for(step)
        reads_labels = step.needs_labels or step.uses_available_labels
        if (
            target is None
            or not reads_labels
            or (target.kind == "multi-output" and isinstance(step, RowFilter))
        ):
            return replace(rows, target=None), indices, indices.size
        is_labeled = target.is_labeled
        rows = rows if is_labeled.all() else rows.take(is_labeled)
        rows = replace(rows, target=rows.y.with_kind(self.target_kind))
        return rows, indices[is_labeled], indices.size


def _measure(matrix: Matrix, emptied_rows: Array | None = None) -> StageOutput:
    emptied_rows = np.zeros(0, np.int64) if emptied_rows is None else emptied_rows
    return StageOutput(*matrix.shape, matrix.data.size, emptied_rows)


def _merge_batches(batches: Sequence[BatchResult]) -> ChainFit:
    outputs = []
    for stage in zip(*(batch.outputs for batch in batches), strict=True):
        n_rows = [output.n_rows for output in stage]
        emptied_rows = _concatenate_indices([output.emptied_rows for output in stage], n_rows)
        n_values = sum(output.n_values for output in stage)
        outputs.append(StageOutput(sum(n_rows), stage[0].n_columns, n_values, emptied_rows))
    n_rows = [batch.outputs[0].n_rows for batch in batches]
    dropped_rows = _concatenate_indices([batch.dropped_rows for batch in batches], n_rows)
    return ChainFit(outputs, dropped_rows, [batch.result for batch in batches])


def _concatenate_indices(indices: Sequence[Array], n_rows: Sequence[int]) -> Array:
    """Convert row indices within each batch to indices over all batches."""
    starts = np.cumsum([0, *n_rows[:-1]])
    return np.concatenate([rows + start for rows, start in zip(indices, starts, strict=True)])
