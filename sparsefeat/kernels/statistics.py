"""Accumulating and merging column statistics, and comparing classes by them.

`moments` has a row per column: the mean of its stored values, and their sum of squared deviations.
Welford's and Chan's updates keep both exact for a constant. An empty array means that the statistic
is not requested, or for `n_missing`, that it is all zero.
"""

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.kernels.byte_access import prefetch
from sparsefeat.kernels.jit import kernel, subkernel
from sparsefeat.kernels.matrix import contains_column, get_rank

u64 = np.uint64


@subkernel
def _prefetch_totals(
    table: Array, columns: Array, index: int | np.uint64, counts: Array, moments: Array
) -> np.uint64:
    """Prefetch the totals of a later column, since they exceed the cache. Return its slot."""
    slot = get_rank(table, u64(columns[min(index + u64(32), u64(columns.size - 1))]))
    prefetch(counts, slot)
    prefetch(moments, u64(2) * slot)
    return u64(slot)


@kernel
def accumulate_statistics(
    starts: Array,
    stops: Array,
    indices: Array,
    data: Array,
    targets: Array,
    table: Array,
    counts: Array,
    n_missing: Array,
    moments: Array,
    max_abs: Array,
    products: Array,
) -> bool:
    """Add the rows, whose columns are all in `table`. Return whether a value was missing."""
    has_missing, use_prefetch = False, moments.size > 2**19
    counts_only = not (moments.size or max_abs.size or products.size)
    for row in range(starts.size):
        start, stop = u64(starts[row]), u64(stops[row])
        if counts_only:
            # A short loop lets the processor overlap more cache misses.
            while start < stop and data[start] == data[start]:
                counts[get_rank(table, u64(indices[start]))] += 1
                start += u64(1)
        for index in range(start, stop):
            if use_prefetch:
                _prefetch_totals(table, indices, index, counts, moments)
            slot, value = get_rank(table, u64(indices[index])), np.float64(data[index])
            if value != value:
                n_missing[slot] += 1
                has_missing = True
                continue
            count = counts[slot] + 1
            counts[slot] = count
            if moments.size:
                delta = value - moments[slot, 0]
                mean = moments[slot, 0] + delta / count
                moments[slot, 0] = mean
                moments[slot, 1] += delta * (value - mean)
            if max_abs.size:
                max_abs[slot] = max(max_abs[slot], abs(value))
            if products.size:
                products[slot] += value * targets[row]
    return has_missing


@kernel
def merge_statistics(
    columns: Array,
    counts: Array,
    moments: Array,
    table: Array,
    all_counts: Array,
    all_moments: Array,
) -> None:
    for index in range(u64(columns.size)):
        _prefetch_totals(table, columns, index, all_counts, all_moments)
        slot = get_rank(table, u64(columns[index]))
        previous_count = all_counts[slot]
        all_counts[slot] += counts[index]
        if moments.size and counts[index]:
            fraction = counts[index] / all_counts[slot]
            delta = moments[index, 0] - all_moments[slot, 0]
            all_moments[slot, 0] += delta * fraction
            all_moments[slot, 1] += moments[index, 1] + previous_count * fraction * delta * delta


@subkernel
def _count_present(n_rows: int, n_missing: Array, index: int | np.uint64) -> float:
    return float(n_rows - n_missing[index] if n_missing.size else n_rows)


@subkernel
def _compute_mean(
    n_present: float, counts: Array, moments: Array, index: int | np.uint64, by_value: bool
) -> float:
    """Return the mean, including zeros, of the values or else of the presence indicator."""
    fraction = float(counts[index] / max(n_present, 1.0))
    return float(fraction * moments[index, 0]) if by_value else fraction


@subkernel
def _sum_squared_deviations(
    n_present: float, counts: Array, moments: Array, index: int | np.uint64, by_value: bool
) -> float:
    """Return the sum of squared deviations, including zeros."""
    presence_deviations = float(counts[index] * (n_present - counts[index]) / max(n_present, 1.0))
    if by_value:
        return float(
            moments[index, 1] + presence_deviations * moments[index, 0] * moments[index, 0]
        )
    return presence_deviations


@kernel
def compute_squared_deviations(
    n_rows: int, counts: Array, n_missing: Array, moments: Array, deviations: Array
) -> None:
    for index in range(u64(counts.size)):
        deviations[index] = _sum_squared_deviations(
            _count_present(n_rows, n_missing, index), counts, moments, index, True
        )


@kernel
def compute_class_comparison(
    n_rows: int,
    columns: Array,
    counts: Array,
    n_missing: Array,
    moments: Array,
    table: Array,
    all_rows: int,
    all_counts: Array,
    all_missing: Array,
    all_moments: Array,
    by_value: Array,
    between: Array,
    covered: Array,
    correlations: Array,
) -> None:
    """Compare one class with all rows, in each column that the class uses.

    Adds its term to the sum of squares `between` classes and its rows to `covered`, or writes each
    column's correlation with being in the class, squared but with its sign.
    """
    for index in range(u64(columns.size)):
        ahead = _prefetch_totals(table, columns, index, all_counts, all_moments)
        prefetch(between, ahead)
        prefetch(covered, ahead)
        slot = get_rank(table, u64(columns[index]))
        n_present, all_present = (
            _count_present(n_rows, n_missing, index),
            _count_present(all_rows, all_missing, slot),
        )
        overall_mean = _compute_mean(all_present, all_counts, all_moments, slot, by_value[slot])
        delta = _compute_mean(n_present, counts, moments, index, by_value[slot]) - overall_mean
        if correlations.size:
            scale = _sum_squared_deviations(
                all_present, all_counts, all_moments, slot, by_value[slot]
            )
            scale *= all_present - n_present
            correlations[index] = (
                n_present * all_present * delta * abs(delta) / scale if scale > 0 else 0.0
            )
        else:
            between[slot] += n_present * delta * delta
            covered[slot] += n_present


@kernel
def compute_explained_variance(
    n_rows: int,
    counts: Array,
    n_missing: Array,
    moments: Array,
    by_value: Array,
    between: Array,
    covered: Array,
) -> None:
    """Add the classes that never use a column, and turn `between` into a fraction of variance."""
    for index in range(u64(counts.size)):
        n_present = _count_present(n_rows, n_missing, index)
        mean = _compute_mean(n_present, counts, moments, index, by_value[index])
        deviations = _sum_squared_deviations(n_present, counts, moments, index, by_value[index])
        explained = between[index] + (n_present - covered[index]) * mean * mean
        between[index] = min(explained / deviations, 1.0) if deviations > 0 else 0.0


@kernel
def mark_emptied_rows(
    indptr: Array, indices: Array, kept: Array, ignored: Array, emptied: Array
) -> None:
    """Mark the rows that use some column outside the set `ignored`, but none of these is `kept`."""
    for row in range(indptr.size - 1):
        for index in range(u64(indptr[row]), u64(indptr[row + 1])):
            if not contains_column(ignored, u64(indices[index])):
                emptied[row] = not contains_column(kept, u64(indices[index]))
                if not emptied[row]:
                    break
