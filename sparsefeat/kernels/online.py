"""Online updates with a variance for each weight: AROW with a diagonal covariance.

The updates are entries of a pool, with a linked list for each column. A row of `links` holds the
next entry of the list (0 ends it) and the output index. `values` is a float32 view of the same
memory, and holds the weight and its variance. A row of `heads` holds a column's first entry, and
its float32 view `masses` the column's sum of squares in the batch fit.
"""

import math

import numpy as np
from numpy import uint64 as u64

from sparsefeat.arrays import Array
from sparsefeat.kernels.byte_access import prefetch
from sparsefeat.kernels.jit import kernel, subkernel

NEXT, OUTPUT, WEIGHT, VARIANCE = 0, 1, 2, 3
# The hinge loss between the label and the other classes, the hinge loss of each class, and the
# squared error.
MULTICLASS, ONE_VS_ALL, REGRESSION = 0, 1, 2
# One row lowers the scores of at most this many classes, which keeps the updates sparse.
MAX_NEGATIVES = 16
_PREFETCH_DISTANCE = 8
_CURVATURE_DECAY = 0.995
_MIN_CURVATURE = 1.0
_INVERSE_TEMPERATURE_RANGE = 0.5, 30.0


@kernel
def link_entries(columns: Array, size: int, heads: Array, links: Array) -> None:
    """Add the entries from 1 up to `size` to the lists of their `columns`."""
    for entry in range(1, size):
        links[entry, NEXT] = heads[columns[entry], 0]
        heads[columns[entry], 0] = entry


@subkernel
def _prefetch_list(indices: Array, index: int, heads: Array, links: Array) -> None:
    last = u64(indices.size - 1)
    prefetch(heads, u64(2) * u64(indices[min(u64(index) + u64(2 * _PREFETCH_DISTANCE), last)]))
    column = u64(indices[min(u64(index) + u64(_PREFETCH_DISTANCE), last)])
    prefetch(links, u64(4) * u64(heads[column, 0]))


@kernel
def add_update_scores(
    indptr: Array,
    indices: Array,
    data: Array,
    heads: Array,
    links: Array,
    values: Array,
    scores: Array,
) -> None:
    """Add the product of the rows and the updates to `scores`."""
    for row in range(indptr.size - 1):
        for index in range(u64(indptr[row]), u64(indptr[row + 1])):
            _prefetch_list(indices, index, heads, links)
            entry = heads[u64(indices[index]), 0]
            while entry:
                scores[row, links[entry, OUTPUT]] += np.float64(data[index]) * values[entry, WEIGHT]
                entry = links[entry, NEXT]


@subkernel
def _compute_prior(value: float, mass: float, gain: float, scales: Array, index: int) -> float:
    """The largest variance of a weight. Dividing by a large value's square standardizes it."""
    if scales.size:
        return float(scales[index] / max(1.0, value * value))
    return 1 / max(1 + gain * mass, value * value)


@subkernel
def _find_worst_negative(scores: Array, targets: Array, steps: Array) -> int:
    """The class with the highest finite score that is not a label and has no step, or -1."""
    worst, worst_score = -1, -math.inf
    for output in range(scores.size):
        if scores[output] > worst_score and targets[output] == 0 and steps[output] == 0:
            worst, worst_score = output, scores[output]
    return worst


@subkernel
def _solve_multiclass(
    scores: Array, variances: Array, targets: Array, label: int, margin: float, slack: float,
    steps: Array,
) -> None:  # fmt: skip
    """Minimize the squared hinge losses against the worst classes, which share the label's step."""
    numerator, denominator = 0.0, 1.0
    for _ in range(MAX_NEGATIVES):
        output = _find_worst_negative(scores, targets, steps)
        if output < 0:
            break
        loss = margin - scores[label] + scores[output]
        if loss <= variances[label] * numerator / denominator:
            break
        numerator += loss / (variances[output] + slack)
        denominator += variances[label] / (variances[output] + slack)
        steps[output] = loss
    total = numerator / denominator
    for output in range(scores.size):
        if steps[output]:
            steps[output] = (variances[label] * total - steps[output]) / (variances[output] + slack)
    steps[label] = total


@subkernel
def _solve_one_vs_all(
    scores: Array, variances: Array, targets: Array, margin: float, slack: float, steps: Array
) -> None:
    for _ in range(MAX_NEGATIVES):
        output = _find_worst_negative(scores, targets, steps)
        if output < 0 or scores[output] <= -margin / 2:
            break
        steps[output] = (-margin / 2 - scores[output]) / (variances[output] + slack)
    for output in range(scores.size):
        if targets[output] and -math.inf < scores[output] < margin / 2:
            steps[output] = (margin / 2 - scores[output]) / (variances[output] + slack)


@subkernel
def _update_temperature(scores: Array, label: int, margin: float, state: Array) -> None:
    """Take an online Newton step on the log loss. `state` is [inverse temperature, curvature]."""
    max_score = -math.inf
    for output in range(scores.size):
        max_score = max(max_score, scores[output])
    total = mean = mean_square = 0.0
    for output in range(scores.size):
        if scores[output] > -math.inf:
            score = (scores[output] - max_score) / margin
            exponential = math.exp(state[0] * score)
            total += exponential
            mean += exponential * score
            mean_square += exponential * score * score
    mean /= total
    curvature = _CURVATURE_DECAY * state[1] + mean_square / total - mean * mean
    state[1] = max(curvature, _MIN_CURVATURE)
    step = (mean - (scores[label] - max_score) / margin) / state[1]
    low, high = _INVERSE_TEMPERATURE_RANGE
    state[0] = min(max(state[0] - min(step, state[0] / 4), low), high)


@kernel
def update_rows(
    indptr: Array,
    indices: Array,
    data: Array,
    scales: Array,
    first_row: int,
    targets: Array,
    costs: Array,
    loss: int,
    margin: float,
    is_exact: bool,
    heads: Array,
    masses: Array,
    links: Array,
    values: Array,
    columns: Array,
    size: int,
    intercept_variances: Array,
    intercept_steps: Array,
    calibration: Array,
    scores: Array,
) -> tuple[int, int]:
    """Learn the rows from `first_row` on. Return the next row and the pool's new size.

    It stops early at a row for which the pool may lack capacity. `scores` holds the rows' scores
    without the updates, with -inf for a class that does not apply, and is overwritten. `targets`
    holds a number, or 1 for each label; for `MULTICLASS` the label with the highest score counts.
    `scales`, unless empty, is each stored value's prior variance. With `is_exact`, the margin is
    reached at once and no variance changes. `calibration` is updated unless it is empty.
    """
    n_outputs = scores.shape[1]
    variances, steps, gains = np.empty(n_outputs), np.empty(n_outputs), np.empty(n_outputs)
    active, last_visits = np.empty(n_outputs, np.int64), np.zeros(n_outputs, np.uint64)
    for row in range(first_row, indptr.size - 1):
        start, stop, gain = u64(indptr[row]), u64(indptr[row + 1]), costs[row]
        row_scores, row_targets = scores[row], targets[row]
        n_labels = 0
        for output in range(n_outputs):
            n_labels += row_targets[output] != 0
        if size + int(stop - start) * min(n_outputs, n_labels + MAX_NEGATIVES) > columns.size:
            return row, size
        if gain == 0:
            continue

        for output in range(n_outputs):
            row_scores[output] += intercept_steps[output]
            variances[output] = intercept_variances[output]
        prior_sum = 0.0
        for index in range(start, stop):
            _prefetch_list(indices, index, heads, links)
            column, value = u64(indices[index]), np.float64(data[index])
            prior = _compute_prior(value, masses[column, 1], gain, scales, index)
            prior_sum += prior * value * value
            entry = heads[column, 0]
            while entry:
                row_scores[links[entry, OUTPUT]] += value * values[entry, WEIGHT]
                reduction = max(prior - values[entry, VARIANCE], 0.0)
                variances[links[entry, OUTPUT]] -= reduction * value * value
                entry = links[entry, NEXT]
        label = -1
        for output in range(n_outputs):
            variances[output], steps[output] = max(variances[output] + prior_sum, 0.0), 0.0
            if row_targets[output] and (label < 0 or row_scores[output] > row_scores[label]):
                label = output

        slack = 1e-6 * prior_sum + 1e-12 if is_exact else 1 / gain
        if loss == REGRESSION:
            steps[0] = (row_targets[0] - row_scores[0]) / (variances[0] + slack)
        elif loss == ONE_VS_ALL or n_outputs == 1:
            _solve_one_vs_all(row_scores, variances, row_targets, margin, slack, steps)
        elif label >= 0 and row_scores[label] > -math.inf:
            if calibration.size:
                _update_temperature(row_scores, label, margin, calibration)
            _solve_multiclass(row_scores, variances, row_targets, label, margin, slack, steps)

        n_active = 0
        for output in range(n_outputs):
            if steps[output]:
                active[n_active] = output
                n_active += 1
                gains[output] = 0.0 if is_exact else gain
                if loss == MULTICLASS:
                    gains[output] *= abs(steps[output] / steps[label])
                elif loss == REGRESSION and not is_exact:
                    # The other weights' uncertainty counts as noise.
                    gains[output] = 1 / (variances[output] + slack)
                variance = intercept_variances[output]
                intercept_steps[output] += steps[output] * variance
                intercept_variances[output] = variance / (1 + gains[output] * variance)
        for index in range(start, stop if n_active else start):
            column, value = u64(indices[index]), np.float64(data[index])
            prior = _compute_prior(value, masses[column, 1], gain, scales, index)
            if prior == 0:
                continue
            entry = heads[column, 0]
            while entry:
                last_visits[links[entry, OUTPUT]] = index + u64(1)
                entry = links[entry, NEXT]
            for position in range(n_active):
                if last_visits[active[position]] != index + u64(1):
                    links[size, NEXT], links[size, OUTPUT] = heads[column, 0], active[position]
                    values[size, WEIGHT], values[size, VARIANCE] = 0, prior
                    heads[column, 0], columns[size] = size, column
                    size += 1
            entry = heads[column, 0]
            while entry:
                output = links[entry, OUTPUT]
                if steps[output]:
                    variance = min(np.float64(values[entry, VARIANCE]), prior)
                    values[entry, WEIGHT] += steps[output] * variance * value
                    values[entry, VARIANCE] = variance / (1 + gains[output] * variance * value**2)
                entry = links[entry, NEXT]
    return indptr.size - 1, size
