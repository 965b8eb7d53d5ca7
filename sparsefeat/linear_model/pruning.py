"""Choosing the weights of a linear model that change its scores most for their size."""

import numpy as np
from scipy.sparse import csr_array

from sparsefeat.arrays import Array
from sparsefeat.linear_model.sparse_weights import SparseWeights

# Bisection on the logarithm of a float32 price resolves it to well under 1%.
_BISECTION_STEPS = 16


class WeightPruner:
    """Selects weights within a budget, where each weight and each used column costs some bytes.

    A weight's value is its expected squared contribution to a score: its square times the
    `column_masses` entry of its column. At a price per byte, a weight is kept if it is worth its
    own bytes, and its column if the surplus of those weights is worth the column's bytes.
    """

    def __init__(self, weights: Array | csr_array, column_masses: Array, column_bytes: int) -> None:
        self._weights = csr_array(weights, dtype=np.float32, copy=True)
        self._weights.eliminate_zeros()
        self._column_bytes = column_bytes
        self._weight_bytes = 1 + np.min_scalar_type(weights.shape[1] - 1).itemsize
        self._columns = np.repeat(np.arange(weights.shape[0]), np.diff(self._weights.indptr))
        values = np.square(self._weights.data, dtype=np.float64) * column_masses[self._columns]
        self._values = np.maximum(values, np.finfo(np.float32).tiny)

    def select_weights(self, byte_budget: float) -> tuple[Array, SparseWeights]:
        """Return the sorted columns that stay within `byte_budget`, and their 8-bit weights."""
        is_kept = self._select_at_price(0)
        if self._count_bytes(is_kept) > byte_budget:
            low, high = np.log([self._values.min() / 100, self._values.max()])
            for _ in range(_BISECTION_STEPS):
                middle = (low + high) / 2
                fits = self._count_bytes(self._select_at_price(np.exp(middle))) <= byte_budget
                low, high = (low, middle) if fits else (middle, high)
            is_kept = self._select_at_price(np.exp(high))
        pruned = self._weights.copy()
        pruned.data *= is_kept
        pruned.eliminate_zeros()
        columns = np.flatnonzero(np.diff(pruned.indptr)).astype(pruned.indices.dtype)
        return columns, SparseWeights.from_csr(pruned[columns]).quantize()

    def _select_at_price(self, price: float) -> Array:
        surpluses = np.maximum(self._values - price * self._weight_bytes, 0)
        is_column_kept = np.bincount(self._columns, surpluses) > price * self._column_bytes
        is_kept: Array = (surpluses > 0) & is_column_kept[self._columns]
        return is_kept

    def _count_bytes(self, is_kept: Array) -> int:
        columns = self._columns[is_kept]
        column_count = int(np.count_nonzero(np.diff(columns, prepend=-1)))
        return column_count * self._column_bytes + columns.size * self._weight_bytes
