"""Statistics that a linear model collects from its training data before solving."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.data.matrix import ColumnSet, Matrix
from sparsefeat.data.rows import TrainingRows
from sparsefeat.data.target import Target
from sparsefeat.data.validation import require_rows_and_columns
from sparsefeat.errors import InputError
from sparsefeat.kernels.linear import add_moments
from sparsefeat.kernels.matrix import count_members


class ColumnMoments(NamedTuple):
    """Weighted statistics of each used column, after centering."""

    mean: Array
    mean_square: Array
    is_dense: Array

    @property
    def variance(self) -> Array:
        variance: Array = np.maximum(self.mean_square - self.mean**2, 0)
        return variance


@dataclass
class TrainingStatistics:
    """The target and weights of all rows, and the columns that any of them uses.

    `empty_matrix` has no rows, and the batches' column count, layout and shift.
    """

    empty_matrix: Matrix
    target: Target
    weights: Array
    used: ColumnSet
    columns: Array
    n_values: int
    max_abs: float

    @classmethod
    def from_batches(cls, batches: Iterable[TrainingRows], owner: object) -> TrainingStatistics:
        empty, used = None, None
        targets, weights = [], []
        n_values, max_abs = 0, 0.0
        for batch in batches:
            matrix = batch.matrix
            if used is None:
                require_rows_and_columns(matrix, owner)
                empty = matrix.take_rows(np.arange(0))
                previous = [] if matrix.shift is None else [np.flatnonzero(matrix.shift)]
            else:
                previous = [used.columns()]
            used = ColumnSet(matrix.n_columns, matrix.indices, *previous)
            targets.append(batch.y)
            weights.append(batch.weights)
            n_values += matrix.data.size
            max_abs = max(max_abs, matrix.data.max(initial=0), -matrix.data.min(initial=0))
        if empty is None or used is None or not any(map(np.any, weights)):
            raise InputError("There are no rows with a positive weight to learn from.")
        rows = Target.concatenate(targets), np.concatenate(weights)
        return cls(empty, *rows, used, used.columns(), n_values, float(max_abs))

    @property
    def shift(self) -> Array:
        """The centering shift of the used columns."""
        shift = self.empty_matrix.shift
        return np.zeros(self.columns.size) if shift is None else shift[self.columns]

    def require_known_columns(self, matrix: Matrix) -> None:
        """Reject a batch that changed after the first pass, since kernels trust `used`."""
        if count_members(self.used.table, matrix.indices) != matrix.indices.size:
            raise InputError("parts changed between passes. Yield the same rows each time.")

    def compute_moments(self, batches: Iterable[TrainingRows]) -> ColumnMoments:
        shift, sums = self.shift, np.zeros((self.columns.size, 4))
        factor_sum = square_sum = 0.0
        for batch in batches:
            matrix, weights = batch.matrix, batch.weights
            self.require_known_columns(matrix)
            row_factors = np.ones(weights.size) if matrix.shift_rows is None else matrix.shift_rows
            csr = matrix.indptr, matrix.indices, matrix.data
            add_moments(*csr, self.used.table, shift, row_factors, weights, sums)
            factor_sum += float(weights @ row_factors)
            square_sum += float(weights @ row_factors**2)
        # In a full column the remainder is rounding error, which a large shift would amplify.
        implicit_shift = np.where(sums[:, 3] < square_sum * (1 - 1e-11), shift, 0)
        total = self.weights.sum()
        return ColumnMoments(
            mean=(sums[:, 0] - implicit_shift * (factor_sum - sums[:, 2])) / total,
            mean_square=(sums[:, 1] + implicit_shift**2 * (square_sum - sums[:, 3])) / total,
            is_dense=sums[:, 3] > square_sum / 2,
        )
