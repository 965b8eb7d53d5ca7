"""Splitting training rows into folds, and fitting a pipeline on each, from one feature matrix."""

import heapq
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from sparsefeat.arrays import Array
from sparsefeat.base.parallel import map_in_threads
from sparsefeat.data.arrow import pack_boolean_array
from sparsefeat.data.matrix import Matrix
from sparsefeat.data.target import Target
from sparsefeat.errors import InputError
from sparsefeat.pipeline.estimator import Pipeline
from sparsefeat.workflows.digests import match_digests

# Each thread keeps several copies of its fold in memory.
_MAX_THREADED_VALUES = 2**24


class Fold(NamedTuple):
    """The masks of the rows to fit on and of the rows to score."""

    training: Array
    held_out: Array


def encode_column(rows: pa.Table, name: str | None) -> Array:
    """Return a code for each row's value in a column, or -1 where it, or the column, is missing."""
    if name not in rows.column_names:
        return np.full(len(rows), -1)
    return Target.from_arrow(rows[name].cast(pa.string())).values


def assign_stratified(target: Target, users: Array, digests: Array, fold_count: int) -> Array:
    """Return each row's fold. Duplicates are in one fold.

    The rows of each class and user are split into contiguous ranges: adjacent rows are often
    replies or near duplicates, which would reward memorization.
    """
    is_continuous = target.classes is None
    codes = np.zeros(len(target), np.int64) if is_continuous else target.strata.astype(np.int64)
    strata = np.unique(codes * (users.max() + 2) + users + 1, return_inverse=True)[1]
    order, sizes = np.argsort(strata, kind="stable"), np.bincount(strata)
    ranks = np.empty_like(strata)
    ranks[order] = np.arange(order.size) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    folds = ranks if is_continuous else ranks * fold_count // sizes[strata]
    folds = (folds + strata * (sizes[strata] < fold_count)) % fold_count
    _, first_rows, inverse = np.unique(digests, return_index=True, return_inverse=True)
    return np.asarray(folds[first_rows][inverse])


def keep_rare_classes(row_folds: Array, target: Target) -> Array:
    """Return the folds with -1, for never held out, where a class has rows in one fold only."""
    if target.kind != "single-label":
        return row_folds
    codes, stride = target.values.astype(np.int64), int(row_folds.max()) + 1
    folds_per_class = np.bincount(np.unique(codes * stride + row_folds) // stride)
    return np.where(folds_per_class[codes] > 1, row_folds, -1)


def assign_groups(groups: Array, fold_count: int) -> Array:
    """Return each row's fold, with whole groups in folds of similar size. -1 is no group."""
    keys = np.where(groups >= 0, groups, groups.max() + 1 + np.arange(groups.size))
    _, codes, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    folds, loads = np.empty_like(sizes), [(0, fold) for fold in range(fold_count)]
    for group in np.argsort(-sizes, kind="stable").tolist():
        load, folds[group] = loads[0]
        heapq.heapreplace(loads, (load + int(sizes[group]), int(folds[group])))
    return np.asarray(folds[codes])


def assign_periods(times: Array, fold_count: int) -> Array:
    """Return each row's period, from -1 for the earliest. Equal times are in one period."""
    ranks = np.searchsorted(np.sort(times), times)
    return np.asarray(ranks * (fold_count + 1) // times.size - 1)


def list_folds(row_folds: Array, digests: Array, is_ordered: bool = False) -> list[Fold]:
    """Return the nonempty folds from 0 up. With `is_ordered`, each trains on earlier ones only.

    No fold trains on a duplicate of a row that it scores.
    """
    folds = []
    for fold in np.unique(row_folds[row_folds >= 0]).tolist():
        held_out = row_folds == fold
        training = row_folds < fold if is_ordered else ~held_out
        training &= ~match_digests(digests, np.sort(digests[held_out]))
        if training.any():
            folds.append(Fold(training, held_out))
    if not folds:
        raise InputError("The rows cannot be split into folds: too few of them are distinct.")
    return folds


def fit_folds[Result](
    pipeline: Pipeline,
    rows: pa.Table,
    target: Target,
    folds: Sequence[Fold],
    score: Callable[[Pipeline, object, Fold], Result],
    matrix: Matrix | None = None,
) -> Iterator[Result]:
    """Yield `score(model, held-out input, fold)` for a copy of `pipeline` fitted on each fold.

    The text is hashed once, into `matrix` if the caller has it, unless a template learns from rows.
    Rows past the end of the folds' masks are those of `append_class_name_rows`.
    """
    featurizer, *stages = pipeline
    if matrix is None and not featurizer.unfitted_plan.trainable_atoms:
        matrix = deepcopy(featurizer).fit_blocks(rows, target.labels)

    def fit_fold(fold: Fold) -> Result:
        model = Pipeline(*deepcopy([featurizer, *stages] if matrix is None else stages))
        masks = _include_class_name_rows(fold, target)
        if matrix is None:
            training, held_out = (rows.filter(pack_boolean_array(mask)) for mask in masks)
        else:
            training, held_out = _split_matrix(matrix, masks)
        return score(model.fit(training, target.take(masks.training)), held_out, fold)

    size = rows.nbytes if matrix is None else matrix.data.size
    return map_in_threads(fit_fold, folds, -1 if size < _MAX_THREADED_VALUES else 1)


def _include_class_name_rows(fold: Fold, target: Target) -> Fold:
    """Extend the masks to `target`. As in `train`, only the training rows' classes get a row."""
    if (row_count := fold.training.size) == len(target):
        return fold
    indicator = target.indicator
    is_trained = np.isin(
        indicator[row_count:].indices, indicator[np.flatnonzero(fold.training)].indices
    )
    return Fold(np.append(fold.training, is_trained), np.pad(fold.held_out, (0, is_trained.size)))


def _split_matrix(matrix: Matrix, fold: Fold) -> tuple[Matrix, Matrix]:
    training = matrix.take_rows(fold.training)
    # As after a real fit, features that only held-out rows have must not affect their norm.
    is_seen = np.zeros(matrix.n_columns, bool)
    is_seen[training.indices] = True
    columns = np.flatnonzero(is_seen)
    return training.take_columns(columns), matrix.take_rows(fold.held_out).take_columns(columns)
