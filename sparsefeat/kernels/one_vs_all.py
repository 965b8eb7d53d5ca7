"""Dual coordinate descent for one class against the rest, on a working set of rows.

The intercept starts at the optimum for zero weights, which for a rare class puts every negative
row on the margin. A negative row then violates the margin only if it shares a column with the
weights, so an inverted index finds the violators, and the time follows the support vectors.
"""

from typing import NamedTuple

import numpy as np
from numpy import uint64 as u64

from sparsefeat.arrays import Array
from sparsefeat.kernels.byte_access import prefetch
from sparsefeat.kernels.hinge import (
    SHRINKING_SLACK,
    compute_dual_step,
    compute_duality_gap,
    compute_row_score,
    prefetch_rows,
)
from sparsefeat.kernels.jit import kernel, subkernel
from sparsefeat.kernels.lanes import load_until, make_lane_indices, store_compressed, to_bitmask

# The fields of `Workspace.weights`. A variance of 0 marks a column that is not in use yet.
_WEIGHT, _VARIANCE = range(2)

HISTOGRAM_BINS = 1024
_BINS_PER_UNIT_SLACK = 64
# A scan adds rows whose slack exceeds `tol` times this factor.
_MIN_SLACK_PER_TOL = 0.5
# A scan at most doubles the working set, or adds this many rows to a smaller one.
_MIN_ADDED_ROWS = 64
# A scan may skip columns that hold `tol` times this fraction of the scores' sum of squares, but
# only once it has read `_SCAN_BUDGET` times the working set's stored values.
_SCAN_ERROR_PER_TOL = 2
_MAX_SCAN_ERROR = 0.3
_SCAN_BUDGET = 2
# The next scan starts when the duality gap has fallen to this fraction.
_GAP_REDUCTION = 0.2
# Below this mean, log-count ratios are sampling noise and are not amplified further.
_MIN_MEAN_RATIO = 0.1
# Once one column in this many is in use, listing them in order pays for itself in cache misses.
_DENSE_COLUMN_STRIDE = 16
_PREFETCH_DISTANCE = 8
_INFINITY_BITS = 0x7F800000

COLUMN_DTYPE = np.dtype(
    [
        ("prior_variance", np.float32),
        ("row_count", np.float32),
        ("mean", np.float32),  # over all rows
        ("mean_square", np.float32),  # over the stored values
        ("has_naive_bayes_scale", np.bool_),
        ("is_prunable", np.bool_),
    ],
    align=True,
)
STATE_DTYPE = np.dtype(
    [
        ("row_count", np.int64),  # in Workspace.working_rows
        ("column_count", np.int64),  # in Workspace.used_columns
        ("random_state", np.uint64),
        ("positive_scale", np.float32),  # all stored values over those in positive rows
        ("negative_scale", np.float32),
        ("variance_offset", np.float32),
        ("variance_slope", np.float32),
        ("row_visits", np.int64),
    ]
)


class BinaryProblem(NamedTuple):
    """The read-only training matrix in CSR and CSC form. Its last column is the constant 1.

    `column_table` has COLUMN_DTYPE; the last column's `mean` and `mean_square` are 0 in it.
    `sampled_columns` samples those with a naive Bayes scale in proportion to their sums of squares.
    """

    indptr: Array
    indices: Array
    data: Array
    column_indptr: Array
    column_rows: Array
    column_data: Array
    column_table: Array
    sampled_columns: Array


class Workspace(NamedTuple):
    """One thread's buffers. `state` is one record.

    `used_columns` has one element of padding, and the uint32 `working_rows` one vector. Between
    calls, `positive_counts` is 0, `signs` is -1, and `duals` is 0 outside the working set.
    """

    weights: Array
    positive_counts: Array
    used_columns: Array
    scanned_columns: Array
    column_bins: Array
    working_rows: Array
    signs: Array
    duals: Array
    squared_norms: Array
    slacks: Array
    histogram: Array
    state: Array


@subkernel
def _approximate_log(value: np.float32) -> np.float32:
    """Return the logarithm of a positive normal number within 0.001, without a library call."""
    bits = np.float32(value).view(np.int32)
    mantissa = np.float32(bits & 0x7FFFFF) * np.float32(2**-23)
    # The bits are a linear interpolation of log2; a cubic that is 0 at both ends corrects it.
    bulge = (mantissa - mantissa * mantissa) * (np.float32(0.2928) - np.float32(0.1086) * mantissa)
    return np.float32(bits - (127 << 23)) * np.float32(np.log(2) * 2**-23) + bulge


@subkernel
def _compute_log_ratio(problem: BinaryProblem, workspace: Workspace, column: int) -> float:
    """Return the absolute naive Bayes log-count ratio, smoothed by 2 rows at the class prior."""
    state, positive_count = workspace.state[0], workspace.positive_counts[u64(column)]
    negative_count = problem.column_table[u64(column)].row_count - positive_count
    ratio = (positive_count * state.positive_scale + np.float32(2)) / (
        negative_count * state.negative_scale + np.float32(2)
    )
    return abs(_approximate_log(ratio))  # type: ignore[return-value]


@subkernel
def _count_positives(problem: BinaryProblem, workspace: Workspace, rows: Array, step: int) -> int:
    """Add `step` to `positive_counts` for each stored value of `rows`, and return their number."""
    value_count = 0
    for row in rows:
        value_count += problem.indptr[row + 1] - problem.indptr[row]
        for entry in range(u64(problem.indptr[row]), u64(problem.indptr[row + 1])):
            workspace.positive_counts[u64(problem.indices[entry])] += step
    return value_count


@subkernel
def _fit_variance_scale(problem: BinaryProblem, workspace: Workspace, strength: float) -> None:
    """Set the map from log-count ratio to variance that preserves the mean squared row norm."""
    state, mean_ratio = workspace.state[0], 0.0
    for column in problem.sampled_columns:
        mean_ratio += _compute_log_ratio(problem, workspace, column) / problem.sampled_columns.size
    state.variance_slope = strength / max(mean_ratio, _MIN_MEAN_RATIO)
    state.variance_offset = 1 - state.variance_slope * mean_ratio


@subkernel
def _initialize_row(problem: BinaryProblem, workspace: Workspace, row: int) -> None:
    """Compute the variances of the row's unused columns, and the row's squared norm."""
    state, weights, table = workspace.state[0], workspace.weights, problem.column_table
    first_new = state.column_count
    start, stop = u64(problem.indptr[row]), u64(problem.indptr[row + 1])
    # Branch-free, because whether a column is in use is unpredictable.
    column_count = u64(first_new)
    for entry in range(start, stop):
        column = u64(problem.indices[entry])
        workspace.used_columns[column_count] = column
        column_count += u64(weights[column, _VARIANCE] == 0)
    state.column_count = column_count
    for position in range(u64(first_new), column_count):
        prefetch(table, workspace.used_columns[position])
        prefetch(workspace.positive_counts, workspace.used_columns[position])
    for position in range(u64(first_new), column_count):
        column = u64(workspace.used_columns[position])
        variance = table[column].prior_variance
        if table[column].has_naive_bayes_scale:
            ratio = _compute_log_ratio(problem, workspace, int(column))
            variance *= state.variance_offset + state.variance_slope * ratio
        weights[column, _VARIANCE] = variance
    first = second = 0.0
    for entry in range(start, stop):
        square = problem.data[entry] * problem.data[entry]
        first, second = second + weights[u64(problem.indices[entry]), _VARIANCE] * square, first
    workspace.squared_norms[row] = first + second


@subkernel
def _add_row(problem: BinaryProblem, weights: Array, row: int, step: float) -> None:
    factor = np.float32(step)
    for entry in range(u64(problem.indptr[row]), u64(problem.indptr[row + 1])):
        column = u64(problem.indices[entry])
        weights[column, _WEIGHT] += factor * problem.data[entry] * weights[column, _VARIANCE]


@subkernel
def _shuffle_rows(workspace: Workspace, rows: Array) -> None:
    """Apply a Fisher-Yates shuffle, with Knuth's 64-bit linear congruential generator."""
    bits = workspace.state[0].random_state
    for position in range(1, rows.size):
        bits = bits * u64(6364136223846793005) + u64(1442695040888963407)
        other = ((bits >> u64(32)) * u64(position + 1)) >> u64(32)
        rows[position], rows[other] = rows[other], rows[position]
    workspace.state[0].random_state = bits


@subkernel
def _run_pass(problem: BinaryProblem, workspace: Workspace, costs: Array) -> float:
    """Update and shrink the working set once. Return its duality gap relative to the objective."""
    state, duals = workspace.state[0], workspace.duals
    indptr, indices, data = problem.indptr, problem.indices, problem.data
    order = workspace.working_rows[: state.row_count]
    _shuffle_rows(workspace, order)
    state.row_visits += order.size
    gap, dual_sum, kept_count = 0.0, 0.0, 0
    for position in range(order.size):
        prefetch_rows(indptr, indices, data, order, position)
        row = order[position]
        sign, dual, cost = workspace.signs[row], duals[row], costs[row]
        slack = 1.0 - sign * compute_row_score(indptr, indices, data, row, workspace.weights)
        if dual == 0 and slack < -SHRINKING_SLACK:
            continue
        order[kept_count] = row
        kept_count += 1
        if dual == 0 and slack <= 0:
            continue
        if workspace.squared_norms[row] == 0:
            _initialize_row(problem, workspace, row)
        gap += compute_duality_gap(slack, dual, cost)
        step, _ = compute_dual_step(slack, dual, cost, workspace.squared_norms[row])
        duals[row] += step
        dual_sum += duals[row]
        _add_row(problem, workspace.weights, row, sign * step)
    state.row_count = kept_count
    # At the optimum, the objective is about half the sum of the duals.
    return 2 * gap / max(dual_sum, 1e-300)


@subkernel
def _sort_used_columns(workspace: Workspace) -> None:
    count = u64(0)
    for column in range(u64(len(workspace.weights))):
        workspace.used_columns[count] = column
        count += u64(workspace.weights[column, _VARIANCE] != 0)
    workspace.state[0].column_count = count


@subkernel
def _rank_columns(
    problem: BinaryProblem, workspace: Workspace, max_error: float, budget: float, per_value: bool
) -> int:
    """Write each used column's importance bin to `column_bins`, and return the lowest bin to keep.

    The kept columns hold all but `max_error` of the squared products of weight and value, or more
    if `budget` allows. With `per_value`, a column counts once per stored value in both sums.
    """
    histogram, total_error = workspace.histogram, 0.0
    if _DENSE_COLUMN_STRIDE * workspace.state[0].column_count > len(workspace.weights):
        _sort_used_columns(workspace)
    for bin_index in range(HISTOGRAM_BINS):
        histogram[bin_index, 0] = histogram[bin_index, 1] = 0
    for position in range(workspace.state[0].column_count):
        column = u64(workspace.used_columns[position])
        statistics = problem.column_table[column]
        importance = float(workspace.weights[column, _WEIGHT]) ** 2 * statistics.mean_square
        # The exponent and two mantissa bits: a logarithmic scale with four bins per factor of 2.
        bin_index = (int(np.float32(importance).view(np.int32)) >> 21) & (HISTOGRAM_BINS - 1)
        workspace.column_bins[position] = bin_index
        count = statistics.row_count if per_value else 1.0
        histogram[bin_index, 0] += count
        histogram[bin_index, 1] += count * importance
        total_error += count * importance
    error = total_error
    for bin_index in range(HISTOGRAM_BINS - 1, 0, -1):
        budget -= histogram[bin_index, 0]
        if budget < 0 and error <= max_error * total_error:
            return bin_index + 1
        error -= histogram[bin_index, 1]
    return 1


@subkernel
def _estimate_slacks(
    problem: BinaryProblem, workspace: Workspace, positive_rows: Array, tol: float
) -> None:
    """Write each row's slack, with the least important columns replaced by their means."""
    state, slacks, weights = workspace.state[0], workspace.slacks, workspace.weights
    budget = _SCAN_BUDGET * state.row_count * problem.data.size / slacks.size
    max_error = min(_SCAN_ERROR_PER_TOL * tol, _MAX_SCAN_ERROR)
    lowest_bin = _rank_columns(problem, workspace, max_error, budget, True)
    for row in range(slacks.size):
        slacks[row] = 0
    offset = np.float32(1) + weights[-1, _WEIGHT]
    # The scanned columns move to the front without a branch, so that they can be prefetched.
    columns, count = workspace.used_columns, u64(0)
    for position in range(u64(state.column_count)):
        column, is_skipped = u64(columns[position]), workspace.column_bins[position] < lowest_bin
        offset += weights[column, _WEIGHT] * problem.column_table[column].mean * is_skipped
        workspace.scanned_columns[count] = column
        count += u64(not is_skipped)
    columns, last = workspace.scanned_columns, int(count) - 1
    for position in range(last + 1):
        prefetch(problem.column_indptr, columns[min(position + _PREFETCH_DISTANCE, last)])
        ahead = problem.column_indptr[columns[min(position + _PREFETCH_DISTANCE // 2, last)]]
        prefetch(problem.column_rows, ahead)
        prefetch(problem.column_data, ahead)
        column = u64(columns[position])
        weight = weights[column, _WEIGHT]
        start, stop = problem.column_indptr[column], problem.column_indptr[column + u64(1)]
        for entry in range(u64(start), u64(stop)):
            slacks[u64(problem.column_rows[entry])] += weight * problem.column_data[entry]
    for row in range(slacks.size):
        slacks[row] += offset
    for row in positive_rows:
        slacks[row] = 2 - slacks[row]


@subkernel
def _get_bin_index(slack: float) -> int:
    return int(min(slack * _BINS_PER_UNIT_SLACK, HISTOGRAM_BINS - 1))


@subkernel
def _extend_working_set(workspace: Workspace, costs: Array, min_slack: float) -> None:
    """Append the rows with the largest slacks above `min_slack` and a positive cost."""
    state, slacks, rows = workspace.state[0], workspace.slacks, workspace.working_rows
    for row in rows[: state.row_count]:
        slacks[row] = 0
    # The bits of positive floats are in order, and those of negative ones lie above infinity's.
    stop, slack_bits = state.row_count, slacks.view(np.uint32)
    min_bits = np.float32(min_slack).view(np.uint32) + 1
    for first in range(0, slacks.size, 16):
        excess = load_until(slack_bits, first, slacks.size) - min_bits
        keep_bits = to_bitmask(excess < _INFINITY_BITS - min_bits)
        stop = store_compressed(rows, stop, make_lane_indices(rows) + first, keep_bits)
    candidates, histogram = rows[state.row_count : stop], workspace.histogram[:, 0]
    for bin_index in range(HISTOGRAM_BINS):
        histogram[bin_index] = 0
    for row in candidates:
        histogram[u64(_get_bin_index(slacks[row]))] += costs[row] > 0
    lowest_bin, capacity = HISTOGRAM_BINS - 1, float(max(_MIN_ADDED_ROWS, state.row_count))
    while lowest_bin > 0 and histogram[lowest_bin] < capacity:
        capacity -= histogram[lowest_bin]
        lowest_bin -= 1
    for row in candidates:
        bin_index = _get_bin_index(slacks[row])
        if bin_index >= lowest_bin and costs[row] > 0 and (bin_index > lowest_bin or capacity > 0):
            capacity -= bin_index == lowest_bin
            rows[state.row_count] = row
            state.row_count += 1


@subkernel
def _initialize_working_set(
    problem: BinaryProblem,
    workspace: Workspace,
    positive_rows: Array,
    intercept: float,
    warm_start: bool,
) -> None:
    """Collect the positive rows and, with `warm_start`, the support vectors of the last call."""
    state, rows, duals = workspace.state[0], workspace.working_rows, workspace.duals
    for column in workspace.used_columns[: state.column_count]:
        workspace.weights[u64(column), _WEIGHT] = workspace.weights[u64(column), _VARIANCE] = 0
    for row in range(workspace.squared_norms.size):
        workspace.squared_norms[row] = 0
    workspace.weights[-1, _WEIGHT] = intercept
    state.column_count = row_count = 0
    for row in rows[: state.row_count]:
        duals[row] *= warm_start
        if duals[row] > 0:
            # The variances depend on `positive_rows`, so the weights are rebuilt from the duals.
            _initialize_row(problem, workspace, row)
            _add_row(problem, workspace.weights, row, workspace.signs[row] * duals[row])
            rows[row_count] = row
            row_count += 1
    for row in positive_rows:
        if duals[row] == 0:
            rows[row_count] = row
            row_count += 1
    state.row_count = row_count


@kernel
def solve_class(
    problem: BinaryProblem,
    workspace: Workspace,
    positive_rows: Array,
    costs: Array,
    intercept: float,
    naive_bayes: float,
    tol: float,
    max_iter: int,
    warm_start: bool,
) -> int:
    """Minimize the squared hinge loss into `workspace.weights`, and return the number of passes.

    `intercept` is the prior mean of the last weight. Rows of cost 0 are excluded, and must not be
    in `positive_rows`. With `warm_start`, the last call had the same class and a subset of the
    rows. A result above `max_iter` means that the duality gap has not reached `tol`.
    """
    for row in positive_rows:
        workspace.signs[row] = 1
    value_count = _count_positives(problem, workspace, positive_rows, 1)
    state, positive_fraction = workspace.state[0], (value_count + 1) / (problem.data.size + 2)
    state.positive_scale, state.negative_scale = 1 / positive_fraction, 1 / (1 - positive_fraction)
    _fit_variance_scale(problem, workspace, naive_bayes)
    _initialize_working_set(problem, workspace, positive_rows, intercept, warm_start)
    pass_count, target_gap, is_first_pass, has_scanned = 1, 0.0, True, False
    while pass_count <= max_iter:
        gap = _run_pass(problem, workspace, costs)
        if is_first_pass:
            # The working set has the worst violators of a scan, so its gap stands for all rows.
            if has_scanned and gap <= tol:
                break
            target_gap = max(0.5 * tol, _GAP_REDUCTION * gap)
        is_first_pass = gap <= target_gap
        if is_first_pass:
            _estimate_slacks(problem, workspace, positive_rows, tol)
            _extend_working_set(workspace, costs, _MIN_SLACK_PER_TOL * tol)
            has_scanned = True
        pass_count += 1
    _count_positives(problem, workspace, positive_rows, -1)
    for row in positive_rows:
        workspace.signs[row] = -1
    return pass_count


@kernel
def extract_weights(
    problem: BinaryProblem,
    workspace: Workspace,
    max_error: float,
    min_count: int,
    columns: Array,
    values: Array,
) -> int:
    """Write the weights that remain after pruning, and return their number.

    Pruning removes at most `max_error` of the sum of squared products of weight and value, and
    keeps about `min_count` weights or more. The last entry is the intercept, which absorbs the
    mean score of the pruned weights. The outputs need one element for each column.
    """
    weights, intercept_column = workspace.weights, len(workspace.weights) - 1
    lowest_bin = _rank_columns(problem, workspace, max_error, min_count, False)
    intercept, count = float(weights[intercept_column, _WEIGHT]), 0
    for position in range(workspace.state[0].column_count):
        column = u64(workspace.used_columns[position])
        weight, statistics = weights[column, _WEIGHT], problem.column_table[column]
        is_pruned = statistics.is_prunable & (workspace.column_bins[position] < lowest_bin)
        intercept += weight * statistics.mean * is_pruned
        columns[u64(count)], values[u64(count)] = column, weight
        count += (not is_pruned) & (column != intercept_column)
    columns[count], values[count] = intercept_column, intercept
    return count + 1


@kernel
def compute_column_statistics(
    column_indptr: Array, column_data: Array, row_count: int, table: Array
) -> None:
    """Write the counts and moments of all columns but the last, the intercept, to `table`."""
    for column in range(table.size - 1):
        start, stop = column_indptr[column], column_indptr[column + 1]
        total = squares = 0.0
        for entry in range(u64(start), u64(stop)):
            total += column_data[entry]
            squares += np.float64(column_data[entry]) ** 2
        table[column].row_count = stop - start
        table[column].mean = total / row_count
        table[column].mean_square = squares / max(stop - start, 1)
