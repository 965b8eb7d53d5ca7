"""A centered matrix, stored as sparse plus rank one. Import it lazily: SciPy loads slowly."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.linalg import LinearOperator

from sparsefeat.arrays import Array
from sparsefeat.data.matrix import Matrix


class CenteredMatrix(LinearOperator):  # type: ignore[misc]
    """What `Center` returns: `sparse - outer(rows, shift)`, never materialized.

    Products with it cost what products with the sparse matrix cost, so it suits the solvers of
    `scipy.sparse.linalg`. `Scale`, `Normalize` and `JointClassifier` take it as it is. Any other
    library that asks for an array gets a dense one, if that is small. A missing value is 0.

    Examples
    --------
    >>> import sparsefeat as sf
    >>> centered = sf.Center().fit_transform([[0, 4], [2, 0]])
    >>> centered @ [1, 10]
    array([ 19., -19.])
    >>> centered.toarray()
    array([[-1.,  2.],
           [ 1., -2.]])
    """

    def __init__(self, matrix: Matrix) -> None:
        super().__init__(matrix.data.dtype, matrix.shape)
        self.centered_matrix = matrix

    @cached_property
    def _operands(self) -> tuple[csr_array, Any, Any]:
        matrix = self.centered_matrix.fill_missing()
        return matrix.tocsr(), matrix.shift_rows, matrix.shift

    def _matmat(self, right: Array) -> Any:
        sparse, rows, shift = self._operands
        return sparse @ right - np.outer(rows, shift @ right)

    def _rmatmat(self, right: Array) -> Any:
        sparse, rows, shift = self._operands
        return sparse.T @ right - np.outer(shift, rows @ right)

    def _rmatvec(self, right: Array) -> Any:
        return self._rmatmat(right.reshape(-1, 1))

    def toarray(self) -> Array:
        """Return the dense array, however large."""
        return self.centered_matrix.fill_missing().toarray()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        self.centered_matrix.require_dense_limit(self.shape[1])
        return np.asarray(self.toarray(), dtype)

    def __getitem__(self, rows: Any) -> CenteredMatrix:
        """Return a subset of the rows, which cross-validation requires."""
        if isinstance(rows, tuple):
            rows, columns = rows
            is_full_slice = isinstance(columns, slice) and columns == slice(None)
            if columns is not Ellipsis and not is_full_slice:
                raise IndexError("CenteredMatrix indexes only rows. Select columns before Center.")
        row_indices = np.atleast_1d(np.arange(self.shape[0])[rows])
        return CenteredMatrix(self.centered_matrix.take_rows(row_indices))
