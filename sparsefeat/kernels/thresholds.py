"""Thermometer encoding: the increasing thresholds that each score exceeds."""

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.kernels.jit import kernel
from sparsefeat.kernels.lanes import count_lanes, load, store

u64 = np.uint64


@kernel
def count_exceeded(scores: Array, thresholds: Array, offsets: Array) -> None:
    """Write the offsets of rows with an entry per threshold exceeded, or one entry for a NaN."""
    offsets[0] = 0
    for row in range(scores.size):
        offsets[u64(row + 1)] = scores[row] != scores[row]
    # Threshold by threshold, the comparisons run on vectors and never branch.
    for threshold in thresholds:
        for row in range(scores.size):
            offsets[u64(row + 1)] += scores[row] > threshold
    total = 0
    for row in range(scores.size):
        total += offsets[u64(row + 1)]
        offsets[u64(row + 1)] = total


@kernel
def list_exceeded(
    scores: Array, offsets: Array, feature_ids: Array, missing_id: int, output: Array
) -> None:
    """Fill each row with the first of `feature_ids`, or with `missing_id` for a NaN.

    `feature_ids` and `output` have one vector of padding.
    """
    n_lanes = count_lanes(output)
    for row in range(scores.size):
        start = offsets[row]
        store(output, start, load(feature_ids, 0))
        for n_written in range(n_lanes, offsets[u64(row + 1)] - start, n_lanes):
            store(output, start + n_written, load(feature_ids, n_written))
        if scores[row] != scores[row]:
            output[u64(start)] = missing_id
