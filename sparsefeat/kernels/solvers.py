"""One pass of each solver over the rows in `order`.

The weights are float32, columns by classes, padded to a multiple of four classes. The columns fall
into ranges; range `r` ends before `stops[r]`, and its classes share weights as the Gram matrix
`grams[gram_of[r]]` specifies. `norms[row, g]` is a row's sum of squares under Gram matrix `g`.
"""

import math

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
from sparsefeat.kernels.linear import PREFETCH_DISTANCE, prefetch_weight_row
from sparsefeat.kernels.weight_rows import add_scaled_4, add_scaled_8

# A row's subproblem stops at this fraction of its first violation, or after this many steps.
_STOP_FRACTION = 0.2
_MAX_ROW_STEPS = 16
_MIN_VIOLATION = 1e-6
# The logistic line search stops at this relative change of the step, or after this many steps.
_LINE_SEARCH_TOL = 0.1
_LINE_SEARCH_STEPS = 20
_MIN_PROBABILITY = 1e-30
_MIN_DIVERGENCE = 1e-9


@subkernel
def _add_row(
    target: Array, offset: int, source: Array, start: int, factor: float, width: int
) -> None:
    for lane in range(width >> 3):
        add_scaled_8(target, offset + 8 * lane, source, start + 8 * lane, factor)
    if width & 4:
        add_scaled_4(target, offset + width - 4, source, start + width - 4, factor)


@subkernel
def _score_row(
    indptr: Array,
    indices: Array,
    data: Array,
    order: Array,
    order_index: int,
    weights: Array,
    scores: Array,
) -> None:
    """Score row `order[order_index]`, and prefetch the first weights of the next row."""
    prefetch_rows(indptr, indices, data, order, order_index)
    width, row, next_row = (
        weights.shape[1],
        order[order_index],
        order[min(order_index + 1, order.size - 1)],
    )
    for k in range(width):
        scores[k] = 0
    stop = u64(indptr[row + 1])
    for offset in range(u64(indptr[row]), stop):
        prefetch_weight_row(
            weights, u64(indices[min(offset + u64(PREFETCH_DISTANCE), stop - u64(1))])
        )
        _add_row(scores, 0, weights, indices[offset] * width, data[offset], width)
    for ahead in range(
        indptr[next_row], min(indptr[next_row + 1], indptr[next_row] + PREFETCH_DISTANCE)
    ):
        prefetch_weight_row(weights, u64(indices[ahead]))


@subkernel
def _add_transfer(
    steps: Array, grams: Array, gram: int, to_class: int, from_class: int, delta: float, offset: int
) -> None:
    """Add the effect of moving `delta` from `from_class` to `to_class` under one Gram matrix."""
    n_classes, width = grams.shape[1], grams.shape[2]
    _add_row(steps, offset, grams, (gram * n_classes + to_class) * width, delta, width)
    _add_row(steps, offset, grams, (gram * n_classes + from_class) * width, -delta, width)


@subkernel
def _update_weights(
    indices: Array,
    data: Array,
    offset: int,
    stop: int,
    stops: Array,
    gram_indices: Array,
    steps: Array,
    factor: float,
    weights: Array,
    changed: Array,
) -> None:
    """Add a row times `steps` to the weights, four classes at a time, where a step is not 0."""
    width = weights.shape[1]
    for range_index in range(stops.size):
        if offset == stop or indices[offset] >= stops[range_index]:
            continue
        gram, count = gram_indices[range_index], 0
        for k in range(0, width, 4):
            changed[count] = k
            pair = abs(steps[gram, k]) + abs(steps[gram, k + 1])
            count += pair + abs(steps[gram, k + 2]) + abs(steps[gram, k + 3]) > 0
        while offset < stop and indices[u64(offset)] < stops[range_index]:
            start, value = indices[u64(offset)] * width, data[u64(offset)] * factor
            for group in range(u64(count)):
                k = changed[group]
                add_scaled_4(weights, start + k, steps, gram * width + k, value)
            offset += 1


@subkernel
def _clear_steps(steps: Array) -> None:
    for gram in range(steps.shape[0]):
        for k in range(steps.shape[1]):
            steps[gram, k] = 0


@subkernel
def _find_best_other_class(scores: Array, label: int, n_classes: int) -> int:
    best_other, max_score = 0, -math.inf
    for k in range(n_classes):
        if k != label and scores[k] > max_score:
            best_other, max_score = k, scores[k]
    return best_other


@kernel
def run_dual_pass(
    indptr: Array,
    indices: Array,
    data: Array,
    order: Array,
    labels: Array,
    costs: Array,
    stops: Array,
    gram_indices: Array,
    grams: Array,
    weights: Array,
    norms: Array,
    duals: Array,
    is_inactive: Array,
    scores: Array,
    steps: Array,
    changed: Array,
) -> tuple[float, float]:
    """Increase the dual of the squared multiclass hinge loss. Return the duality gap and the gain.

    `duals[row, k]` is the dual variable of the margin between the row's label and class `k`. Each
    step moves weight from the class with the lowest gradient to the one with the highest; the label
    stands for the unassigned weight.
    """
    n_grams, n_classes, width = grams.shape
    gap = gain = 0.0
    for order_index in range(order.size):
        row = order[order_index]
        label, cost = labels[row], costs[row]
        prefetch(duals, row * n_classes)
        _score_row(indptr, indices, data, order, order_index, weights, scores)
        margin_score = scores[label] - 1.0
        loss, dual_sum = (
            scores[_find_best_other_class(scores, label, n_classes)] - margin_score,
            0.0,
        )
        for k in range(n_classes):
            dual_sum += duals[row, k]
            gap -= duals[row, k] * (scores[k] - margin_score)
        gap += 0.5 * (cost * max(loss, 0.0) ** 2 + dual_sum * dual_sum / cost)
        is_inactive[row] = dual_sum == 0 and loss < -SHRINKING_SLACK
        if dual_sum == 0 and loss <= 0:
            continue
        # From here on, `scores` is the dual's gradient, up to a constant.
        scores[label] = margin_score + dual_sum / cost
        threshold = _MIN_VIOLATION
        _clear_steps(steps)
        for _ in range(_MAX_ROW_STEPS):
            max_class = min_class = label
            for k in range(n_classes):
                if scores[k] > scores[max_class]:
                    max_class = k
                if duals[row, k] > 0 and scores[k] < scores[min_class]:
                    min_class = k
            violation = scores[max_class] - scores[min_class]
            if violation <= threshold:
                break
            threshold = max(threshold, _STOP_FRACTION * violation)
            sum_change = (min_class == label) - (max_class == label)
            curvature = abs(sum_change) / cost
            for gram in range(n_grams):
                diagonal_sum = grams[gram, max_class, max_class] + grams[gram, min_class, min_class]
                curvature += norms[row, gram] * (
                    diagonal_sum - 2 * grams[gram, max_class, min_class]
                )
            delta = violation / max(curvature, 1e-30)
            if min_class != label:
                delta = min(delta, duals[row, min_class])
                duals[row, min_class] -= delta
            if max_class != label:
                duals[row, max_class] += delta
            gain += delta * (violation - 0.5 * delta * curvature)
            scores[label] += sum_change * delta / cost
            for gram in range(n_grams):
                _add_transfer(steps, grams, gram, min_class, max_class, delta, gram * width)
                _add_transfer(
                    scores, grams, gram, min_class, max_class, delta * norms[row, gram], 0
                )
        start, stop = indptr[row], indptr[row + 1]
        _update_weights(
            indices, data, start, stop, stops, gram_indices, steps, 1.0, weights, changed
        )
    return gap, gain


@kernel
def run_binary_dual_pass(
    indptr: Array,
    indices: Array,
    data: Array,
    order: Array,
    labels: Array,
    costs: Array,
    stops: Array,
    gram_indices: Array,
    class_distances: Array,
    weights: Array,
    norms: Array,
    duals: Array,
    is_inactive: Array,
) -> tuple[float, float]:
    """Do what `run_dual_pass` does for two classes, on one column of weights: their difference.

    `spreads[g]` is the squared distance between the classes under Gram matrix `g`.
    """
    gap = gain = 0.0
    for order_index in range(order.size):
        prefetch_rows(indptr, indices, data, order, order_index)
        row = order[order_index]
        start, stop = u64(indptr[row]), u64(indptr[row + 1])
        sign, cost, dual = 2 * labels[row] - 1, costs[row], duals[row, 0]
        loss = 1.0 - sign * compute_row_score(indptr, indices, data, row, weights)
        gap += compute_duality_gap(loss, dual, cost)
        is_inactive[row] = dual == 0 and loss < -SHRINKING_SLACK
        if dual == 0 and loss <= 0:
            continue
        squared_norm = 0.0
        for gram in range(class_distances.size):
            squared_norm += norms[row, gram] * class_distances[gram]
        delta, increase = compute_dual_step(loss, dual, cost, squared_norm)
        duals[row, 0] += delta
        gain += increase
        for range_index in range(stops.size):
            step, limit = (
                np.float32(sign * delta * class_distances[gram_indices[range_index]]),
                stops[range_index],
            )
            while start < stop and indices[start] < limit:
                weights[u64(indices[start]), 0] += step * data[start]
                start += u64(1)
    return gap, gain


@subkernel
def _search_logistic_step(
    current: Array, direction: Array, slope: float, curvature: float
) -> tuple[float, float]:
    """Maximize entropy(current + t * direction) + t * slope - t**2 * curvature / 2 on 0 < t < 1.

    Return t and that maximum. Newton steps that leave the bracket become bisections.
    """
    low, high, step, value = 0.0, 1.0, 1.0 / (2.0 + curvature), 0.0
    for iteration in range(_LINE_SEARCH_STEPS):
        value = step * (slope - 0.5 * step * curvature)
        first_derivative, second_derivative = slope - step * curvature, curvature
        for k in range(current.size):
            probability = max(current[k] + step * direction[k], _MIN_PROBABILITY)
            logarithm = math.log(probability)
            value -= probability * logarithm
            first_derivative -= direction[k] * logarithm
            second_derivative += direction[k] ** 2 / probability
        change = first_derivative / second_derivative
        if abs(change) < _LINE_SEARCH_TOL * step or iteration == _LINE_SEARCH_STEPS - 1:
            break
        low, high = (step, high) if change > 0 else (low, step)
        step = step + change if low < step + change < high else 0.5 * (low + high)
    return step, value


@kernel
def run_logistic_dual_pass(
    indptr: Array,
    indices: Array,
    data: Array,
    order: Array,
    labels: Array,
    costs: Array,
    stops: Array,
    gram_indices: Array,
    grams: Array,
    weights: Array,
    norms: Array,
    duals: Array,
    buffers: Array,
    scores: Array,
    steps: Array,
    changed: Array,
) -> tuple[float, float]:
    """Increase the dual of the multinomial logistic loss. Return the duality gap and the increase.

    `duals[row]` is a distribution over the classes, without its entry for the row's label. A step
    moves it toward the softmax of the scores. `buffers` is float64, 2 by classes.
    """
    gram_count, class_count, padded_count = grams.shape
    current, direction = buffers[0], buffers[1]
    gap = increase = 0.0
    for position in range(order.size):
        row = order[position]
        label, cost = labels[row], costs[row]
        _score_row(indptr, indices, data, order, position, weights, scores)
        max_score, partition, label_probability = -math.inf, 0.0, 1.0
        for k in range(class_count):
            max_score = max(max_score, scores[k])
            current[k] = duals[row, k]
            label_probability -= current[k]
        current[label] = max(label_probability, 0.0)
        for k in range(class_count):
            direction[k] = math.exp(scores[k] - max_score)
            partition += direction[k]
        entropy = slope = expected_score = 0.0
        for k in range(class_count):
            direction[k] = direction[k] / partition - current[k]
            entropy -= current[k] * math.log(max(current[k], _MIN_PROBABILITY))
            slope += direction[k] * (scores[k] - max_score)
            expected_score += current[k] * (scores[k] - max_score)
        divergence = math.log(partition) - expected_score - entropy
        gap += cost * divergence
        if divergence < _MIN_DIVERGENCE:
            continue
        _clear_steps(steps)
        curvature = 0.0
        for gram in range(gram_count):
            for k in range(class_count):
                start = (gram * class_count + k) * padded_count
                _add_row(steps, gram * padded_count, grams, start, direction[k], padded_count)
            for k in range(class_count):
                curvature += cost * norms[row, gram] * steps[gram, k] * direction[k]
        step, value = _search_logistic_step(current, direction, slope, max(curvature, 0.0))
        increase += cost * (value - entropy)
        for k in range(class_count):
            duals[row, k] = 0.0 if k == label else current[k] + step * direction[k]
        start, stop = indptr[row], indptr[row + 1]
        _update_weights(
            indices, data, start, stop, stops, gram_indices, steps, -cost * step, weights, changed
        )
    return gap, increase


@kernel
def run_perceptron_pass(
    indptr: Array,
    indices: Array,
    data: Array,
    order: Array,
    labels: Array,
    costs: Array,
    stops: Array,
    gram_indices: Array,
    grams: Array,
    weights: Array,
    timed_updates: Array,
    n_steps: int,
    scores: Array,
    steps: Array,
    changed: Array,
) -> float:
    """Run the perceptron update on each misclassified row, and return their total cost.

    `timed_updates` sums each update times its step number, so the averaged weights are `weights -
    timed_updates / n_steps`.
    """
    n_grams, n_classes, width = grams.shape
    error_cost = 0.0
    for order_index in range(order.size):
        row = order[order_index]
        _score_row(indptr, indices, data, order, order_index, weights, scores)
        label = labels[row]
        best_other = _find_best_other_class(scores, label, n_classes)
        if scores[label] > scores[best_other]:
            continue
        error_cost += costs[row]
        _clear_steps(steps)
        for gram in range(n_grams):
            _add_transfer(steps, grams, gram, label, best_other, costs[row], gram * width)
        start, stop = indptr[row], indptr[row + 1]
        time = float(n_steps + order_index)
        _update_weights(
            indices, data, start, stop, stops, gram_indices, steps, 1.0, weights, changed
        )
        _update_weights(
            indices, data, start, stop, stops, gram_indices, steps, time, timed_updates, changed
        )
    return error_cost
