"""Combining batches: their CSR arrays, and their distinct keys."""

from collections.abc import Iterable
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.data.csr import choose_index_dtype
from sparsefeat.data.hashing import fold_hashes
from sparsefeat.data.strings import compute_offsets

if TYPE_CHECKING:
    from numpy.typing import DTypeLike


class CsrArrays(NamedTuple):
    """The canonical CSR arrays of one batch."""

    indptr: Array
    indices: Array
    data: Array


def stack_csr_arrays(
    batches: Iterable[CsrArrays], n_columns: int, dtype: DTypeLike, n_rows: int | None = None
) -> CsrArrays:
    """Concatenate batches while they are in the CPU cache. `n_rows` is a hint for the capacity."""
    batches = iter(batches)
    first = next(batches, None) or CsrArrays(
        np.zeros(1, np.int64), np.empty(0, np.int32), np.empty(0, dtype)
    )
    second = next(batches, None)
    if second is None:
        index_dtype = choose_index_dtype(first.data.size, n_columns)
        return CsrArrays(
            first.indptr.astype(index_dtype), first.indices.astype(index_dtype), first.data.copy()
        )
    indices, data = np.empty(0, np.int32), np.empty(0, dtype)
    sizes, size, rows_written = [], 0, 0
    for batch in chain([first, second], batches):
        stop, rows_written = size + batch.data.size, rows_written + batch.indptr.size - 1
        if stop > data.size:
            # Untouched pages cost no memory, but a large overestimate could fail to allocate.
            estimate = min(1.25 * stop * (n_rows or 0) / rows_written, stop + 2**26)
            capacity = int(max(estimate, 1.5 * stop))
            indices, data = _grow_array(indices, size, capacity), _grow_array(data, size, capacity)
        indices[size:stop], data[size:stop] = batch.indices, batch.data
        sizes.append(np.subtract(batch.indptr[1:], batch.indptr[:-1], dtype=np.int32))
        size = stop
    indices.resize(size, refcheck=False)
    data.resize(size, refcheck=False)
    index_dtype = choose_index_dtype(size, n_columns)
    indptr = compute_offsets(np.concatenate(sizes), index_dtype)
    return CsrArrays(indptr, indices.astype(index_dtype, copy=False), data)


def find_distinct_keys(hashes: Iterable[Array], n_features: int | None) -> Array:
    """Return the sorted distinct columns among `n_features`, or with None the distinct hashes."""
    batches = [batch if n_features is None else fold_hashes(batch, n_features) for batch in hashes]
    keys = np.concatenate([np.empty(0, np.uint32), *batches])
    del batches
    # np.unique is several times slower than sorting.
    keys.sort()
    return np.compress(np.append(True, keys[1:] != keys[:-1])[: keys.size], keys)


def _grow_array(array: Array, size: int, capacity: int) -> Array:
    resized = np.empty(capacity, array.dtype)
    resized[:size] = array[:size]
    return resized
