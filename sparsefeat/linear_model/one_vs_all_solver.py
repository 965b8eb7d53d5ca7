"""Solving one binary problem per class, on threads, into sparse weights."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array, csr_array

from sparsefeat.arrays import Array
from sparsefeat.base.parallel import map_in_threads
from sparsefeat.data.csr import build_csr, choose_index_dtype
from sparsefeat.data.hashing import VECTOR_PADDING
from sparsefeat.kernels import one_vs_all as kernels
from sparsefeat.kernels.column_order import GROUP_COUNT, renumber_columns

# Columns sampled to normalize the naive Bayes scales of each class.
_SAMPLED_COLUMN_COUNT = 256
# A class with this many positive rows gets half of `naive_bayes`: its counts are unreliable.
_NAIVE_BAYES_ROWS = 30
# Pruning keeps about this many weights over all classes, or more: small models stay exact.
_MIN_WEIGHT_COUNT = 2**18
# A model that only scores held-out rows is solved to this multiple of `tol`.
_HELD_OUT_TOL_FACTOR = 3
# Each task allocates one workspace, which this many tasks keep negligible.
_MAX_TASK_COUNT = 32


@dataclass(frozen=True)
class SolverOptions:
    """The parameters of `OneVsAllClassifier` that the solver reads."""

    naive_bayes: float
    prune: float
    tol: float
    max_iter: int
    seed: int
    n_jobs: int


class TrainingSet(NamedTuple):
    """Rows in the solver's columns, of which the last is the constant 1.

    `targets` is the rows-by-classes indicator matrix. The columns from `feature_count` on are
    auxiliary and never pruned. `count_column_mask` marks those that may get naive Bayes scales.
    """

    matrix: csr_array
    targets: csr_array
    costs: Array
    column_variances: Array
    count_column_mask: Array
    feature_count: int


class Solution(NamedTuple):
    """The solver-columns-by-classes weights without each held-out fold, and last on all rows."""

    class_indices: Array
    weights: list[csc_array]
    max_pass_count: int
    row_visits: int


class _Subproblem(NamedTuple):
    """Classes that train on the same rows. `fold_costs` has one array for each model.

    `original_columns` has the training set's index of each of the problem's columns.
    """

    problem: kernels.BinaryProblem
    original_columns: Array
    targets: csc_array
    fold_costs: list[Array]


def solve_classes(
    training_set: TrainingSet,
    partitions: Sequence[tuple[Array | None, Array]],
    held_out_masks: Sequence[Array],
    options: SolverOptions,
) -> Iterator[Solution]:
    """Yield the solutions of batches of classes, in the order of `partitions`.

    Each partition is `(row_indices, class_indices)`. None stands for all rows in a single
    partition, and then the matrix's indices are overwritten.
    """
    class_count = sum(class_indices.size for _, class_indices in partitions)
    batch_size = -(-class_count // _MAX_TASK_COUNT)
    fold_costs = [training_set.costs * ~mask for mask in held_out_masks] + [training_set.costs]

    def iter_tasks() -> Iterator[tuple[_Subproblem, Array]]:
        for row_indices, class_indices in partitions:
            subproblem = _build_subproblem(training_set, fold_costs, row_indices, options)
            for start in range(0, class_indices.size, batch_size):
                yield subproblem, class_indices[start : start + batch_size]

    min_weight_count = _MIN_WEIGHT_COUNT // class_count
    return map_in_threads(
        lambda task: _solve_batch(*task, min_weight_count, options), iter_tasks(), options.n_jobs
    )


def _build_subproblem(
    training_set: TrainingSet,
    fold_costs: list[Array],
    row_indices: Array | None,
    options: SolverOptions,
) -> _Subproblem:
    matrix, targets = training_set.matrix, training_set.targets
    if row_indices is not None:
        matrix, targets = matrix[row_indices], targets[row_indices]
        fold_costs = [costs[row_indices] for costs in fold_costs]
    states, columns = np.zeros((2, matrix.shape[1]), matrix.indices.dtype)
    column_count = renumber_columns(matrix.indices, states, np.zeros(GROUP_COUNT, int), columns)
    columns = columns[:column_count].copy()
    matrix = build_csr(matrix.indptr, matrix.indices, matrix.data, column_count)
    inverted_index = matrix.tocsc()
    table = np.zeros(column_count, kernels.COLUMN_DTYPE)
    table["prior_variance"] = training_set.column_variances[columns]
    if options.naive_bayes > 0:
        table["has_naive_bayes_scale"] = training_set.count_column_mask[columns]
    table["is_prunable"] = columns < training_set.feature_count
    kernels.compute_column_statistics(
        inverted_index.indptr, inverted_index.data, matrix.shape[0], table
    )
    problem = kernels.BinaryProblem(
        matrix.indptr,
        matrix.indices,
        matrix.data,
        inverted_index.indptr,
        inverted_index.indices,
        inverted_index.data,
        table,
        _sample_columns(table),
    )
    return _Subproblem(problem, columns, targets.tocsc(), fold_costs)


def _sample_columns(table: Array) -> Array:
    """Return a systematic sample of the scaled columns, weighted by their sums of squares."""
    squares = table["mean_square"] * table["row_count"] * table["has_naive_bayes_scale"]
    cumulative = np.cumsum(squares, dtype=np.float64)
    count = _SAMPLED_COLUMN_COUNT if cumulative[-1] > 0 else 0
    quantiles = (np.arange(count) + 0.5) / _SAMPLED_COLUMN_COUNT
    columns: Array = np.searchsorted(cumulative, quantiles * cumulative[-1])
    return columns


def _allocate_workspace(row_count: int, column_count: int) -> kernels.Workspace:
    index_type = choose_index_dtype(row_count, column_count)
    return kernels.Workspace(
        weights=np.zeros((column_count, 2), np.float32),
        positive_counts=np.zeros(column_count, np.float32),
        used_columns=np.empty(column_count + 1, index_type),
        scanned_columns=np.empty(column_count + 1, index_type),
        column_bins=np.empty(column_count, np.uint16),
        working_rows=np.empty(row_count + VECTOR_PADDING, np.uint32),
        signs=np.full(row_count, -1, np.int8),
        duals=np.zeros(row_count),
        squared_norms=np.empty(row_count, np.float32),
        slacks=np.empty(row_count, np.float32),
        histogram=np.empty((kernels.HISTOGRAM_BINS, 2)),
        state=np.zeros(1, kernels.STATE_DTYPE),
    )


def _solve_batch(
    subproblem: _Subproblem, class_indices: Array, min_weight_count: int, options: SolverOptions
) -> Solution:
    problem, original_columns, targets, fold_costs = subproblem
    column_count = problem.column_table.size
    workspace = _allocate_workspace(targets.shape[0], column_count)
    columns, values = np.empty_like(workspace.used_columns), np.empty(column_count, np.float32)
    total_costs = [float(costs.sum()) or 1.0 for costs in fold_costs]
    entries: list[list[tuple[Array, Array]]] = [[] for _ in fold_costs]
    max_pass_count = 0
    for class_index in class_indices.tolist():
        class_rows = targets.indices[targets.indptr[class_index] : targets.indptr[class_index + 1]]
        workspace.state["random_state"] = (options.seed + class_index) % 2**64
        for fold, costs in enumerate(fold_costs):
            is_final = fold == len(fold_costs) - 1
            positive_rows = class_rows[costs[class_rows] > 0]
            pass_count = kernels.solve_class(
                problem,
                workspace,
                positive_rows,
                costs,
                2 * float(costs[positive_rows].sum()) / total_costs[fold] - 1,
                options.naive_bayes * positive_rows.size / (positive_rows.size + _NAIVE_BAYES_ROWS),
                float(options.tol) * (1 if is_final else _HELD_OUT_TOL_FACTOR),
                int(options.max_iter),
                is_final and fold > 0,
            )
            count = kernels.extract_weights(
                problem, workspace, float(options.prune), min_weight_count, columns, values
            )
            entries[fold].append((original_columns[columns[:count]], values[:count].copy()))
        max_pass_count = max(max_pass_count, pass_count)
    weights = [_stack_weights(fold_entries, original_columns[-1] + 1) for fold_entries in entries]
    return Solution(class_indices, weights, max_pass_count, int(workspace.state["row_visits"][0]))


def _stack_weights(entries: list[tuple[Array, Array]], column_count: int) -> csc_array:
    columns, values = (np.concatenate(arrays) for arrays in zip(*entries, strict=True))
    sizes = [0] + [class_values.size for _, class_values in entries]
    indptr = np.cumsum(sizes, dtype=choose_index_dtype(values.size, column_count))
    return csc_array((values, columns, indptr), shape=(column_count, len(entries)))
