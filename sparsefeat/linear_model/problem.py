"""Conversion of training data to the solvers' columns, and of their weights back to the input's."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.data.chunks import iter_row_chunks
from sparsefeat.data.csr import choose_index_dtype
from sparsefeat.data.layout import ClassFactorProtocol, Layout
from sparsefeat.data.matrix import Matrix, stack_rows
from sparsefeat.data.rows import TrainingRows
from sparsefeat.errors import InputError
from sparsefeat.kernels.linear import pack_rows
from sparsefeat.linear_model import sharing
from sparsefeat.linear_model.statistics import TrainingStatistics

if TYPE_CHECKING:
    from scipy.sparse import csc_array

# A standard deviation under this fraction of a column's mean is float32 rounding error.
_MIN_RELATIVE_STD = 1e-7
# Float32 weights and duals can hold the squares of values up to this size.
_MAX_ABS_VALUE = 1e15
# The intercept's squared norm, as a fraction of a row's. A larger one couples all the rows.
_INTERCEPT_FRACTION = 0.1


class _ImplicitShift(NamedTuple):
    """The shift that stays implicit under one Gram matrix: `length * direction`."""

    gram: int
    direction: Array
    length: float


class TrainingProblem:
    """The solvers' columns are the used columns, two per implicit shift, and the intercept.

    Centered rows s - r m have the inner products of the sparse rows s, with their component along m
    replaced by the centered one. So centering adds two columns, the first under the negated Gram
    matrix, and the solvers need no special case.
    """

    def __init__(
        self,
        statistics: TrainingStatistics,
        layout: Layout,
        intercept: ClassFactorProtocol | None,
        classes: Sequence[Any],
    ) -> None:
        """Take a layout with a class factor in every block, and the intercept's factor if any."""
        self._statistics, self._intercept = statistics, intercept
        self._layout = layout.select(statistics.columns)
        factors = sharing.get_class_factors(layout)
        self._factors = list(dict.fromkeys(factors))
        self._block_grams = [self._factors.index(factor) for factor in factors]
        self._classes, self._columns, self._shift = classes, statistics.columns, statistics.shift
        self._is_centered = statistics.empty_matrix.shift is not None
        self._materialized = self._standardized = np.arange(0)
        self._means, self._scales = np.zeros(0), np.ones(0)

    def fit_scaling(self, batches: Iterable[TrainingRows], standardize: bool) -> None:
        """Decide which columns to standardize, and which shifts to materialize."""
        if not self._is_centered and not (standardize and self._statistics.max_abs > 1):
            return
        moments = self._statistics.compute_moments(batches)
        # A large shift would cancel against its column's values, beyond float32's precision.
        self._materialized = np.flatnonzero(moments.is_dense & (self._shift != 0))
        if not standardize:
            return
        unit = self._layout.repeat_per_column([max(1, abs(b.weight)) for b in self._layout.blocks])
        large = self._standardized = np.flatnonzero(moments.mean_square > 1.01 * unit**2)
        mean, variance = moments.mean[large], moments.variance[large]
        # Only a mostly dense column has a mean above its deviation, so fill-in is small.
        is_centered = (mean**2 > variance) & (self._intercept is not None)
        std = np.sqrt(np.where(is_centered, variance, moments.mean_square[large]))
        self._means = np.where(is_centered, mean, 0)
        self._scales = unit[large] / np.where(std > _MIN_RELATIVE_STD * np.abs(mean), std, np.inf)

    def build_gram_matrices(self) -> None:
        """Set the solvers' columns, their ranges and the Gram matrices."""
        n_columns, n_classes = self._columns.size, len(self._classes)
        sharing.require_weight_limit(n_columns, "columns", n_classes)
        sharing.require_weight_limit(n_classes * len(self._factors), "class features", n_classes)
        grams = [sharing.build_gram_matrix(factor, self._classes) for factor in self._factors]
        self._implicit_shifts = self._find_implicit_shifts()
        gram_indices = list(self._block_grams)
        for implicit_shift in self._implicit_shifts:
            gram_indices += [len(grams), implicit_shift.gram]
            grams.append(-grams[implicit_shift.gram])
        if self._intercept is not None:
            gram_indices.append(len(grams))
            grams.append(sharing.build_gram_matrix(self._intercept, self._classes))
        self.n_columns = n_columns + len(gram_indices) - len(self._block_grams)
        stops = np.array([*self._layout.bounds[1:], *range(n_columns + 1, self.n_columns + 1)], int)
        is_run_end = np.diff(gram_indices, append=-1) != 0
        self.stops, self.gram_indices = stops[is_run_end], np.array(gram_indices, int)[is_run_end]
        self.grams = np.zeros((len(grams), n_classes, -(-n_classes // 4) * 4), np.float32)
        for padded, gram in zip(self.grams, grams, strict=True):
            padded[:, :n_classes] = gram

    def pack_matrix(self, matrix: Matrix) -> tuple[Matrix, Array]:
        """Return the rows in the solvers' columns, and their sums of squares per Gram matrix."""
        self._statistics.require_known_columns(matrix)
        if not (self._materialized.size or self._standardized.size):
            return self._pack_rows(matrix)
        # Scaling copies the rows, up to three times.
        matrices, norms = zip(*map(self._pack_rows, iter_row_chunks(matrix)), strict=True)
        return stack_rows(matrices), np.concatenate(norms)

    def _pack_rows(self, matrix: Matrix) -> tuple[Matrix, Array]:
        shift_rows, matrix = matrix.shift_rows, self._scale_matrix(matrix)
        extra = self._build_extra_columns(matrix, shift_rows)
        (n_rows, n_extras), first_extra = extra.shape, self._columns.size
        size = matrix.data.size + extra.size
        index_dtype = choose_index_dtype(size, self.n_columns)
        indptr = (matrix.indptr + n_extras * np.arange(n_rows + 1)).astype(index_dtype)
        indices, data = np.empty(size, index_dtype), np.empty(size, np.float32)
        norms = np.zeros((n_rows, len(self.grams)))
        source = matrix.indptr, matrix.indices, matrix.data, self._statistics.used.table, extra
        pack_rows(*source, first_extra, self.stops, self.gram_indices, indices, data, norms)
        if not norms.max(initial=0) < _MAX_ABS_VALUE**2:
            raise InputError(f"X has values beyond {_MAX_ABS_VALUE:.0e}. Scale its columns first.")
        return Matrix(indptr, indices, data, self.n_columns), norms

    def scale_intercept(self, mean_norms: Array, fraction: float = _INTERCEPT_FRACTION) -> float:
        """Scale the intercept relative to the rows, and return their mean squared norm."""
        per_gram = mean_norms * sharing.compute_class_distances(self.grams) / 2
        if self._intercept is None:
            return float(per_gram.sum()) or 1.0
        squared_norm = float(per_gram[:-1].sum()) or 1.0
        self.grams[-1] *= fraction * squared_norm
        return squared_norm

    def unpack_weights(self, solution: Array) -> tuple[Array, Array]:
        """Return the weights of the used columns and the intercept, from a solver's weights."""
        n_columns, n_classes = self._columns.size, len(self._classes)
        if solution.shape[1] == 1:
            solution = self._split_binary_weights(solution)
        weights = np.ascontiguousarray(solution[:n_columns, :n_classes])
        extra = solution[n_columns:, :n_classes]
        for index, implicit_shift in enumerate(self._implicit_shifts):
            direction = implicit_shift.direction[self._columns].astype(np.float32)
            weights += np.outer(direction, extra[2 * index] + extra[2 * index + 1])
        weights[self._standardized] *= self._scales[:, None]
        if self._intercept is None:
            return weights, np.zeros(n_classes)
        return weights, extra[-1] - self._means @ weights[self._standardized]

    def get_column_variances(self) -> Array:
        """Return each solver column's prior variance, for a layout without class sharing."""
        return np.repeat(self.grams[self.gram_indices, 0, 0], np.diff(self.stops, prepend=0))

    def get_count_column_mask(self) -> Array:
        """Return the mask of solver columns where a stored value means that a feature occurred."""
        has_layout = self._statistics.empty_matrix.layout is not None
        is_numeric = [has_layout and block.kind == "numeric" for block in self._layout.blocks]
        is_count = (self._layout.repeat_per_column(is_numeric) == 0) & (self._shift == 0)
        is_count[self._standardized[self._means != 0]] = False
        return np.pad(is_count, (0, self.n_columns - is_count.size))

    def get_centering_direction(self) -> Array:
        """Return the column weights that the coefficients of `unpack_sparse_weights` multiply."""
        direction = np.zeros(self._columns.size)
        for implicit_shift in self._implicit_shifts:
            direction += implicit_shift.direction[self._columns]
        direction[self._standardized] *= self._scales
        return direction

    def unpack_sparse_weights(self, solved: csc_array) -> tuple[csc_array, Array, Array]:
        """Return the sparse weights, the intercept and the centering direction's coefficients.

        Requires an intercept and a layout without class sharing, so at most one centering.
        """
        column_count = self._columns.size
        weights, extras = solved[:column_count], solved[column_count:].toarray().astype(float)
        intercept, coefficients = extras[-1], extras[:-1].sum(axis=0)
        if self._standardized.size:
            scales = np.ones(column_count, np.float32)
            scales[self._standardized] = self._scales
            weights.data *= scales[weights.indices]
            direction = self.get_centering_direction()[self._standardized]
            intercept -= self._means @ weights[self._standardized]
            intercept -= self._means @ direction * coefficients
        return weights, intercept, coefficients

    def _split_binary_weights(self, difference: Array) -> Array:
        """Split the two-class solver's one column into each class's own weights."""
        weights = np.zeros((self.n_columns, 2), np.float32)
        starts, grams = [0, *self.stops[:-1]], self.grams[self.gram_indices]
        for start, stop, gram in zip(starts, self.stops, grams, strict=False):
            contrast = gram[:, 1] - gram[:, 0]
            for k in (0, 1) if contrast[1] != contrast[0] else ():
                fraction = contrast[k] / (contrast[1] - contrast[0])
                np.multiply(difference[start:stop, 0], fraction, out=weights[start:stop, k])
        return weights

    def _find_implicit_shifts(self) -> list[_ImplicitShift]:
        if not self._is_centered:
            return []
        shift = self._shift.copy()
        shift[self._materialized] = 0
        shift[self._standardized] *= self._scales
        gram_indices = self._layout.repeat_per_column(self._block_grams)
        implicit_shifts = []
        for gram in np.unique(gram_indices[shift != 0]):
            direction = np.zeros(self._statistics.empty_matrix.n_columns)
            direction[self._columns] = np.where(gram_indices == gram, shift, 0)
            length = float(np.linalg.norm(direction))
            implicit_shifts.append(_ImplicitShift(gram, direction / length, length))
        return implicit_shifts

    def _scale_matrix(self, matrix: Matrix) -> Matrix:
        """Return the sparse part, with dense shifts materialized and the columns scaled."""
        columns, dense = self._columns, self._materialized
        if dense.size and matrix.shift_rows is not None:
            matrix = matrix.subtract(matrix.shift_rows, columns[dense], self._shift[dense])
        if (centered := np.flatnonzero(self._means)).size:
            dense = columns[self._standardized[centered]]
            matrix = matrix.subtract(np.ones(matrix.shape[0]), dense, self._means[centered])
        if not self._standardized.size:
            return matrix
        scales = np.ones(columns.size, matrix.data.dtype)
        scales[self._standardized] = self._scales
        positions = self._statistics.used.find_indices(matrix.indices)
        return matrix.with_data(matrix.data * scales[positions])

    def _build_extra_columns(self, matrix: Matrix, shift_rows: Array | None) -> Array:
        extra = np.ones((matrix.shape[0], self.n_columns - self._columns.size))
        for index, implicit_shift in enumerate(self._implicit_shifts):
            projection = extra[:, 2 * index] = matrix.tocsr() @ implicit_shift.direction
            extra[:, 2 * index + 1] = projection - np.asarray(shift_rows) * implicit_shift.length
        return extra
