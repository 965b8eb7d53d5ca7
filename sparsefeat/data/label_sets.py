"""Conversion between the users' forms of label sets and a Boolean rows-by-classes CSR matrix."""

import sys
from collections.abc import Collection
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from sparsefeat.arrays import Array

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# The format of label sets is one of these two, or the dtype name of a dense indicator matrix.
LIST_FORMAT, SPARSE_FORMAT = "lists", "sparse"
COLLECTION_TYPES = (list, tuple, set, frozenset, np.ndarray)


def build_indicator(row_indices: Array, class_indices: Array, shape: tuple[int, int]) -> csr_array:
    """Return the canonical Boolean matrix that is true at these pairs, which may repeat."""
    from scipy.sparse import csr_array

    return csr_array((np.ones(row_indices.size, bool), (row_indices, class_indices)), shape)


def find_indicator(y: Any) -> tuple[csr_array, str] | None:
    """Return `y` with its format if it is a 0/1 matrix of two or more columns, else None."""
    sparse = sys.modules.get("scipy.sparse")
    is_sparse = sparse is not None and sparse.issparse(y)
    if isinstance(y, list | tuple):
        is_table = all(isinstance(row, list | tuple | np.ndarray) for row in y)
        if not is_table or len(set(map(len, y))) != 1:
            return None
    matrix = y.tocsr() if is_sparse else np.asarray(y)
    if matrix.ndim != 2 or matrix.shape[1] < 2 or matrix.dtype.kind not in "biuf":
        return None
    values = matrix.data if is_sparse else matrix
    if not np.all((values == 0) | (values == 1)):
        return None
    row_indices, class_indices = matrix.nonzero()
    indicator = build_indicator(row_indices, class_indices, matrix.shape)
    return indicator, SPARSE_FORMAT if is_sparse else matrix.dtype.name


def find_label_collections(y: Any) -> list[Collection[object]] | None:
    """Return the items of a one-dimensional `y` if any is a collection of labels, else None.

    A list of one-item lists is a column of single labels, as in scikit-learn.
    """
    rows: Collection[Any]
    if isinstance(y, list | tuple):
        if all(isinstance(row, list | tuple | np.ndarray) and len(row) == 1 for row in y):
            return None
        rows = y
    elif (array := np.asarray(y)).ndim == 1 and array.dtype.kind == "O":
        rows = array
    else:
        return None
    is_nested = any(issubclass(row_type, COLLECTION_TYPES) for row_type in set(map(type, rows)))
    return list(rows) if is_nested else None


def format_label_sets(indicator: csr_array, classes: Array, label_format: str) -> Any:
    """Return `indicator` in `label_format`; for `LIST_FORMAT`, an object array of lists."""
    if label_format == SPARSE_FORMAT:
        return indicator.astype(np.int8)
    if label_format != LIST_FORMAT:
        return indicator.toarray().astype(label_format)
    labels = classes[indicator.indices].tolist()
    rows = (labels[start:stop] for start, stop in pairwise(indicator.indptr.tolist()))
    return np.fromiter(rows, object, indicator.shape[0])
