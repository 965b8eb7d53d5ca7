"""A linear model's weights in sparse and optionally quantized form."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.data.csr import build_csr, choose_index_dtype
from sparsefeat.data.matrix import Matrix
from sparsefeat.kernels.class_scores import add_sparse_scores
from sparsefeat.kernels.linear import score_rows

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_MAX_QUANTIZED_VALUE = 127


@dataclass(frozen=True, eq=False)
class SparseWeights:
    """A CSR matrix of a model's `columns_` by outputs. Indexing it returns dense rows.

    With `scales`, the `values` are int8 multiples of their output's scale. Centering adds a dense
    term of rank one, `outer(direction, direction_coefficients)`, which is stored as its factors.
    """

    n_outputs: int
    indptr: Array
    output_indices: Array
    values: Array
    scales: Array | None = None
    direction: Array | None = None
    direction_coefficients: Array | None = None

    dtype = np.dtype(np.float32)

    @classmethod
    def from_csr(cls, matrix: csr_array) -> Self:
        n_outputs = int(matrix.shape[1])
        indptr = matrix.indptr.astype(choose_index_dtype(matrix.nnz, 0), copy=False)
        output_indices = matrix.indices.astype(np.min_scalar_type(n_outputs - 1))
        return cls(n_outputs, indptr, output_indices, matrix.data.astype(np.float32, copy=False))

    @property
    def shape(self) -> tuple[int, int]:
        return self.indptr.size - 1, self.n_outputs

    def __getitem__(self, rows: Array | slice) -> Array:
        dense: Array = self.take_rows(rows).tocsr().toarray()
        return dense

    def take_rows(self, rows: Array | slice) -> Self:
        """Return the rows given by a mask, a slice or indices."""
        starts = self.indptr[:-1][rows]
        lengths = self.indptr[1:][rows] - starts
        indptr = np.append(0, lengths.cumsum()).astype(choose_index_dtype(int(lengths.sum()), 0))
        entries = np.repeat(starts - indptr[:-1], lengths) + np.arange(indptr[-1])
        return replace(
            self,
            indptr=indptr,
            output_indices=self.output_indices[entries],
            values=self.values[entries],
            direction=None if self.direction is None else self.direction[rows],
        )

    def tocsr(self) -> csr_array:
        """Return the float32 weights, including the term of rank one."""
        from scipy.sparse import csr_array

        matrix = build_csr(*self._kernel_arrays, self.n_outputs)
        if self.direction is None or self.direction_coefficients is None:
            return matrix
        term = csr_array(self.direction[:, None]) @ csr_array(self.direction_coefficients[None])
        return matrix + term.astype(np.float32)

    def quantize(self) -> Self:
        """Round each output's values to 8 bits."""
        _, outputs, values = self._kernel_arrays
        scales = np.full(self.n_outputs, np.finfo(np.float32).tiny)
        np.maximum.at(scales, outputs, np.abs(values) / _MAX_QUANTIZED_VALUE)
        codes = np.rint(values / scales[outputs]).astype(np.int8)
        return replace(self, values=codes, scales=scales)

    def add_scores(self, matrix: Matrix, column_table: Array, scores: Array) -> None:
        """Add the sparse part of `matrix` times the weights, whose columns are `column_table`."""
        csr = matrix.indptr, matrix.indices, matrix.data
        add_sparse_scores(*csr, column_table, *self._kernel_arrays, scores)
        if self.direction is not None and self.direction_coefficients is not None:
            projections = np.empty((len(scores), 1))
            score_rows(*csr, column_table, self.direction[:, None], np.zeros(1), projections)
            scores += projections * self.direction_coefficients

    @cached_property
    def _kernel_arrays(self) -> tuple[Array, Array, Array]:
        """The CSR arrays, in dtypes that need few kernel signatures."""
        outputs = self.output_indices
        outputs = outputs.astype(np.promote_types(outputs.dtype, np.uint16), copy=False)
        values = self.values if self.scales is None else self.values * self.scales[outputs]
        return self.indptr, outputs, values


type Weights = Array | SparseWeights


def take_weight_rows(weights: Weights, rows: Array) -> Weights:
    """Return some rows of `weights`, in the same form."""
    return weights.take_rows(rows) if isinstance(weights, SparseWeights) else weights[rows]


def insert_weight_outputs(weights: Weights, positions: Array) -> Weights:
    """Return `weights` with an output of zeros before each of the sorted `positions`."""
    if not isinstance(weights, SparseWeights):
        return np.ascontiguousarray(np.insert(weights, positions, 0, axis=1))
    n_outputs, outputs = weights.n_outputs + positions.size, weights.output_indices
    outputs = outputs + positions.searchsorted(outputs, "right")
    scales, coefficients = (
        None if array is None else np.insert(array, positions, value)
        for array, value in ((weights.scales, 1), (weights.direction_coefficients, 0))
    )
    outputs = outputs.astype(np.min_scalar_type(n_outputs - 1))
    arrays = weights.indptr, outputs, weights.values, scales, weights.direction, coefficients
    return SparseWeights(n_outputs, *arrays)


def score_matrix(matrix: Matrix, column_table: Array, weights: Weights, intercept: Array) -> Array:
    """Return the rows-by-outputs scores of the sparse part of `matrix`."""
    scores = np.empty((matrix.shape[0], intercept.size))
    if isinstance(weights, SparseWeights):
        scores[:] = intercept
        weights.add_scores(matrix, column_table, scores)
    else:
        csr = matrix.indptr, matrix.indices, matrix.data
        score_rows(*csr, column_table, weights, intercept, scores)
    return scores
