"""The solvers' pass loops and stopping criteria."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.kernels import solvers as kernels
from sparsefeat.linear_model.buckets import Buckets
from sparsefeat.linear_model.problem import TrainingProblem
from sparsefeat.linear_model.sharing import compute_class_distances, require_weight_limit

# Inactive rows are rechecked after this many passes, and within this factor of `tol`.
_RECHECK_PASSES = 8
_NEAR_TOLERANCE = 2.5
_MAX_STALLED_PASSES = 5
_MAX_CHUNKS = 32
# A pass that gains less than this fraction of the objective has reached float32 precision.
_MIN_RELATIVE_GAIN = 1e-13

type _KernelArguments = tuple[Array, Array, Array, Array, Array, Array, Array, Array]
type _DualState = tuple[Array, Array, Array, Array]


@dataclass
class SolverTask:
    """A problem with its rows. `labels` and `costs` are ordered as `buckets.row_indices`."""

    problem: TrainingProblem
    buckets: Buckets
    labels: Array
    costs: Array
    rng: np.random.Generator
    n_passes: int = 0
    n_visits: int = 0

    def iter_chunks(
        self, row_mask: Array, n_chunks: int = 1
    ) -> Iterator[tuple[_KernelArguments, slice]]:
        """Make one pass in `n_chunks` or more: yield a kernel's first arguments and its rows."""
        self.n_passes += 1
        self.n_visits += int(np.count_nonzero(row_mask))
        ranges = self.problem.stops, self.problem.gram_indices
        for matrix, rows in map(self.buckets.load_bucket, self.rng.permutation(len(self.buckets))):
            csr = matrix.indptr, matrix.indices, matrix.data
            shuffled = self.rng.permutation(np.flatnonzero(row_mask[rows]))
            for order in np.array_split(shuffled, -(-n_chunks // len(self.buckets))):
                yield (*csr, order, self.labels[rows], self.costs[rows], *ranges), rows


class Solver:
    """Learns `weights`, which are the solvers' columns by padded classes."""

    weights: Array

    def __init__(self, task: SolverTask) -> None:
        self._task = task
        n_grams, _, self._n_outputs = task.problem.grams.shape
        steps = np.zeros((n_grams, self._n_outputs), np.float32)
        self._scratch = np.zeros(self._n_outputs, np.float32), steps, np.zeros(self._n_outputs, int)

    def fit(self, row_mask: Array, tol: float, max_iter: int) -> bool:
        """Fit the rows in `row_mask`, a superset of any earlier one. True if it converged."""
        raise NotImplementedError

    def _allocate_weights(self, n_outputs: int) -> Array:
        """Return zero weights aligned to a cache line, so that a row spans the fewest lines."""
        size = self._task.problem.n_columns * n_outputs
        buffer = np.zeros(size + 16, np.float32)
        start = -buffer.ctypes.data % 64 // 4
        return buffer[start : start + size].reshape(-1, n_outputs)


class DualDescent(Solver):
    """Stops when a pass over all rows has a duality gap under `tol` times the objective."""

    _has_binary_kernel = True

    def __init__(self, task: SolverTask) -> None:
        super().__init__(task)
        n_rows, n_classes = task.labels.size, task.problem.grams.shape[1]
        require_weight_limit(n_rows, "rows", n_classes)
        self._is_binary = n_classes == 2 and self._has_binary_kernel
        self._class_distances = compute_class_distances(task.problem.grams)
        self._current = self._allocate_weights(1 if self._is_binary else self._n_outputs)
        self._duals = np.zeros((n_rows, 1 if self._is_binary else n_classes), np.float32)
        self._is_inactive = np.zeros(n_rows, bool)
        self._objective = 0.0
        # With many noisy rows per column the last weights oscillate around the optimum, and their
        # mean over a pass is much closer. In that case averaging is also cheap.
        max_chunks = task.buckets.n_values // (8 * max(task.problem.n_columns, 1))
        self._n_chunks = max(1, min(_MAX_CHUNKS, max_chunks, n_rows // 64))

    def fit(self, row_mask: Array, tol: float, max_iter: int) -> bool:
        is_near = False
        for iteration in range(max_iter):
            is_full = is_near or iteration % _RECHECK_PASSES == 0 or iteration == max_iter - 1
            previous = self._objective
            active = row_mask if is_full else row_mask & ~self._is_inactive
            gap = self._run_pass(active, self._n_chunks if is_full else 1)
            is_stalled = self._objective - previous <= _MIN_RELATIVE_GAIN * previous
            if is_full and (is_stalled or gap <= tol * self._objective):
                return True
            is_near = is_stalled or gap <= _NEAR_TOLERANCE * tol * self._objective
        return False

    def _run_pass(self, row_mask: Array, n_chunks: int) -> float:
        """Return the duality gap. `weights` becomes the mean of the weights after each chunk."""
        task, total_gap, count = self._task, 0.0, 0
        self.weights = self._current if n_chunks == 1 else np.zeros_like(self._current)
        for arguments, rows in task.iter_chunks(row_mask, n_chunks):
            norms = task.buckets.norms[rows]
            state = self._current, norms, self._duals[rows], self._is_inactive[rows]
            gap, gain = self._run_kernel(arguments, state)
            total_gap += gap
            self._objective += gain
            if n_chunks > 1:
                count += 1
                self.weights += (self._current - self.weights) / count
        return total_gap

    def _run_kernel(self, arguments: _KernelArguments, state: _DualState) -> tuple[float, float]:
        if self._is_binary:
            return kernels.run_binary_dual_pass(*arguments, self._class_distances, *state)
        return kernels.run_dual_pass(*arguments, self._task.problem.grams, *state, *self._scratch)


class LogisticDualDescent(DualDescent):
    """Dual coordinate ascent on the multinomial logistic loss. No row is ever inactive."""

    _has_binary_kernel = False

    def _run_kernel(self, arguments: _KernelArguments, state: _DualState) -> tuple[float, float]:
        grams, (weights, norms, duals, _) = self._task.problem.grams, state
        buffers = np.empty((2, grams.shape[1]))
        return kernels.run_logistic_dual_pass(
            *arguments, grams, weights, norms, duals, buffers, *self._scratch
        )


class Perceptron(Solver):
    """Stops when the errors per pass have not fallen by the fraction `tol` for several passes."""

    def fit(self, row_mask: Array, tol: float, max_iter: int) -> bool:
        # An average cannot be continued, since it would favor the rows that came first.
        self.weights = self._allocate_weights(self._n_outputs)
        timed_updates = self._allocate_weights(self._n_outputs)
        n_steps, min_errors, n_stalled = 0, math.inf, 0
        for _ in range(max_iter):
            errors = 0.0
            for arguments, _rows in self._task.iter_chunks(row_mask):
                state = self._task.problem.grams, self.weights, timed_updates, n_steps
                errors += kernels.run_perceptron_pass(*arguments, *state, *self._scratch)
                n_steps += arguments[3].size
            n_stalled = 0 if errors < min_errors * (1 - tol) else n_stalled + 1
            min_errors = min(min_errors, errors)
            if n_stalled == _MAX_STALLED_PASSES:
                break
        timed_updates /= n_steps
        self.weights -= timed_updates
        return n_stalled == _MAX_STALLED_PASSES


SOLVERS: dict[str, type[Solver]] = {"dual": DualDescent, "perceptron": Perceptron}
DUAL_SOLVERS: dict[str, type[Solver]] = {"hinge": DualDescent, "logistic": LogisticDualDescent}
