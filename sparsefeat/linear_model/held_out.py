"""Fitting the dense solvers without held-out folds, to calibrate their scores."""

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.data.matrix import ColumnSet
from sparsefeat.kernels.linear import score_rows
from sparsefeat.linear_model.calibration import fit_inverse_temperature, iter_held_out_masks
from sparsefeat.linear_model.solvers import Solver, SolverTask

# A model that only yields held-out scores stops at this multiple of `tol`.
_TOLERANCE_FACTOR = 3


def fit_held_out_folds(
    task: SolverTask, solver_class: type[Solver], tol: float, max_iter: int
) -> tuple[Solver, float]:
    """Fit without each fold in turn. Return the last solver and the inverse temperature."""
    solver, fold_rows, scores = solver_class(task), [], list[Array]()
    for is_held_out in iter_held_out_masks(task.labels, task.costs, task.rng):
        solver = solver_class(task) if scores else solver
        solver.fit((task.costs > 0) & ~is_held_out, _TOLERANCE_FACTOR * tol, max_iter)
        scores.append(_score_fold(task, solver.weights, is_held_out))
        fold_rows.append(np.flatnonzero(is_held_out))
    if not scores:
        return solver, 1.0
    rows = np.concatenate(fold_rows)
    return solver, fit_inverse_temperature(np.vstack(scores), task.labels[rows], task.costs[rows])


def _score_fold(task: SolverTask, weights: Array, is_held_out: Array) -> Array:
    n_columns, n_outputs = weights.shape
    all_columns = ColumnSet(n_columns, np.arange(n_columns, dtype=np.int32)).table
    bucket_scores = []
    for bucket, rows in map(task.buckets.load_bucket, range(len(task.buckets))):
        matrix = bucket.take_rows(is_held_out[rows])
        bucket_scores.append(np.empty((matrix.shape[0], n_outputs)))
        csr = matrix.indptr, matrix.indices, matrix.data
        score_rows(*csr, all_columns, weights, np.zeros(n_outputs), bucket_scores[-1])
    scores = np.concatenate(bucket_scores)
    if n_outputs == 1:
        return np.hstack([np.zeros_like(scores), scores])
    return scores[:, : task.problem.grams.shape[1]]
