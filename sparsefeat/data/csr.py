"""Building the canonical CSR matrix."""

from functools import cache
from typing import Any

import numpy as np

from sparsefeat.arrays import Array

INT32_LIMIT = 2**31 - 1


def choose_index_dtype(n_values: int, n_columns: int) -> type[np.signedinteger[Any]]:
    """Return int32 while it fits, since LinearSVC rejects int64."""
    return np.int32 if max(n_values, n_columns) <= INT32_LIMIT else np.int64


def build_csr(indptr: Array, indices: Array, data: Array, n_columns: int, kind: Any = None) -> Any:
    """Wrap arrays that are sorted and free of duplicates as a `csr_array`, without copying."""
    index_dtype = choose_index_dtype(data.size, n_columns)
    # scipy's constructor checks the arrays, which takes longer than featurizing a short text.
    prototype = _build_prototype(kind)
    matrix = object.__new__(type(prototype))
    matrix.__dict__.update(
        prototype.__dict__,
        _shape=(indptr.size - 1, int(n_columns)),
        indptr=indptr.astype(index_dtype, copy=False),
        indices=indices.astype(index_dtype, copy=False),
        data=data,
    )
    return matrix


@cache
def _build_prototype(kind: Any) -> Any:
    from scipy.sparse import csr_array

    prototype = (kind or csr_array)((1, 1))
    prototype.has_canonical_format = True
    return prototype
