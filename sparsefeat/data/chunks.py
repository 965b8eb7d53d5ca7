"""Dividing a matrix by rows, for work whose temporaries would outweigh the matrix itself."""

from collections.abc import Iterator

import numpy as np

from sparsefeat.data.matrix import Matrix

CHUNK_VALUES = 2**18


def iter_row_chunks(matrix: Matrix) -> Iterator[Matrix]:
    """Yield consecutive rows with about `CHUNK_VALUES` stored values, or one for each column."""
    size = max(CHUNK_VALUES, matrix.n_columns)
    if matrix.data.size <= size:
        yield matrix
        return
    starts = matrix.indptr.searchsorted(np.arange(size, matrix.data.size, size))
    for rows in np.split(np.arange(matrix.shape[0]), starts):
        if rows.size:
            yield matrix.take_rows(rows)
