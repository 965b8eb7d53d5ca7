"""The dual coordinate update of the binary squared hinge loss, shared by all binary solvers."""

import numpy as np
from numpy import uint64 as u64

from sparsefeat.arrays import Array
from sparsefeat.kernels.byte_access import prefetch
from sparsefeat.kernels.jit import subkernel

# A row with a zero dual and a margin above 1 + SHRINKING_SLACK is skipped in the next passes.
SHRINKING_SLACK = 0.05


@subkernel
def prefetch_rows(indptr: Array, indices: Array, data: Array, order: Array, position: int) -> None:
    """Prefetch the rows after `order[position]`; the hardware cannot predict a random order."""
    prefetch(indptr, order[min(position + 4, order.size - 1)])
    start = indptr[order[min(position + 2, order.size - 1)]]
    for cache_line in range(3):
        prefetch(indices, start + 16 * cache_line)
        prefetch(data, start + 16 * cache_line)


@subkernel
def compute_row_score(
    indptr: Array, indices: Array, data: Array, row: int, weights: Array
) -> float:
    """Return the inner product of `row` and `weights[:, 0]`."""
    # Two accumulators halve the dependency chain of the additions.
    first = second = np.float32(0)
    for entry in range(u64(indptr[row]), u64(indptr[row + 1])):
        first, second = second + data[entry] * weights[u64(indices[entry]), 0], first
    return float(first + second)


@subkernel
def compute_duality_gap(slack: float, dual: float, cost: float) -> float:
    """Return one row's term of the duality gap. `slack` is 1 minus the row's margin."""
    return 0.5 * (cost * max(slack, 0.0) ** 2 + dual * dual / cost) - dual * slack


@subkernel
def compute_dual_step(
    slack: float, dual: float, cost: float, squared_norm: float
) -> tuple[float, float]:
    """Return the optimal change of `dual`, and the resulting increase of the dual objective."""
    curvature = squared_norm + 1.0 / cost
    gradient = slack - dual / cost
    step = max(gradient / curvature, -dual)
    return step, step * (gradient - 0.5 * step * curvature)
