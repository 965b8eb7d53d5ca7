"""The sparse weights that `partial_fit` adds to those of a batch fit, with their variances."""

from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from sparsefeat import limits
from sparsefeat.arrays import Array
from sparsefeat.data.matrix import Matrix
from sparsefeat.data.reindex import ColumnReindex
from sparsefeat.data.rows import TrainingRows
from sparsefeat.errors import InputError, LimitError
from sparsefeat.kernels import online as kernels

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# `ColumnSquareSums` are estimated from about this many stored values.
_SAMPLE_VALUES = 2**14
# A smaller sum of squares would hardly change a column's variance.
_MIN_MASS = 4.0
# Float32 variances can hold the inverse squares of values up to this size.
_MAX_ABS_VALUE = 1e15
_NO_SCALES = np.zeros(0)


@dataclass(frozen=True, eq=False)
class ColumnSquareSums:
    """The weighted sums of squares of the frequent `columns` in a batch fit, and its total weight.

    They say how certain the fitted weights are, so that one later row cannot outweigh the fit.
    """

    columns: Array
    masses: Array
    total_weight: float

    @classmethod
    def from_rows(cls, rows: TrainingRows) -> ColumnSquareSums:
        """Estimate the masses from evenly spaced rows."""
        weights, stride = rows.weights, max(1, rows.matrix.data.size // _SAMPLE_VALUES)
        sample = rows.matrix.take_rows(np.arange(0, len(rows), stride))
        squares = np.square(sample.data, dtype=np.float64)
        squares *= np.repeat(stride * weights[::stride], np.diff(sample.indptr))
        columns, inverse, counts = np.unique(sample.indices, False, True, True)
        masses = np.bincount(inverse, squares, columns.size).clip(max=_MAX_ABS_VALUE**2)
        is_frequent = (masses >= _MIN_MASS) & (counts > (stride > 1))
        masses = masses[is_frequent].astype(np.float32)
        return cls(columns[is_frequent], masses, float(weights.sum()))

    def reindex_columns(self, reindex: ColumnReindex) -> ColumnSquareSums:
        columns, positions = reindex.map_columns(self.columns)
        return ColumnSquareSums(columns, self.masses[positions], self.total_weight)


class UpdateRule(NamedTuple):
    """A loss of `kernels.online`, its margin, and whether each row must reach that margin."""

    loss: int
    margin: float
    is_exact: bool = False


@dataclass(eq=False)
class WeightUpdates:
    """Entry `i` adds `weights[i]` to the weight of `columns[i]` for the class `outputs[i]`.

    The four arrays are views of a pool with spare capacity, so learning a row takes time in
    proportion to its stored values. `calibration` and `class_totals` are empty after a batch fit,
    whose calibration and class weights stay.
    """

    n_features: int
    intercept_variances: Array
    calibration: Array
    class_totals: Array
    columns: Array
    outputs: Array
    weights: Array
    variances: Array

    def __post_init__(self) -> None:
        if not self._is_valid():
            raise ValueError("the arrays of WeightUpdates are inconsistent or out of range")
        # Untouched pages of these zeros cost no memory.
        self._heads = np.zeros((self.n_features, 2), np.uint32)
        self._masses = self._heads.view(np.float32)
        self._loaded_masses: ColumnSquareSums | None = None
        self._shift_entry: tuple[Array | None, Array] = None, np.zeros(0, np.intp)
        size = self.columns.size + 1
        self._allocate_pool(size + size // 4)
        self._columns[1:size], self._links[1:size, kernels.OUTPUT] = self.columns, self.outputs
        self._values[1:size, kernels.WEIGHT] = self.weights
        self._values[1:size, kernels.VARIANCE] = self.variances
        kernels.link_entries(self._columns, size, self._heads, self._links)
        self._set_size(size)

    @classmethod
    def create_empty(
        cls, n_features: int, intercept_variances: Array, calibration: Array, class_totals: Array
    ) -> WeightUpdates:
        indices, values = np.zeros((2, 0), np.uint32), np.zeros((2, 0), np.float32)
        return cls(n_features, intercept_variances, calibration, class_totals, *indices, *values)

    def add_scores(self, matrix: Matrix, scores: Array) -> None:
        """Add the product of `matrix` and the updates to its rows-by-outputs `scores`."""
        pool = self._heads, self._links, self._values
        kernels.add_update_scores(matrix.indptr, matrix.indices, matrix.data, *pool, scores)
        if matrix.shift is not None and matrix.shift_rows is not None:
            columns = self._find_shifted_columns(matrix.shift)
            row = np.array([0, columns.size]), columns, matrix.shift[columns]
            shift_scores = np.zeros((1, scores.shape[1]))
            kernels.add_update_scores(*row, *pool, shift_scores)
            scores -= matrix.shift_rows[:, None] * shift_scores

    def get_column_weights(self, columns: Array) -> Array:
        """Return the updates of `columns`, which are below `n_features`, as columns by outputs."""
        unit_rows = np.arange(columns.size + 1), columns.astype(np.int64), np.ones(columns.size)
        weights = np.zeros((columns.size, self.intercept_variances.size))
        self.add_scores(Matrix(*unit_rows, self.n_features), weights)
        return weights

    def tocsr(self) -> csr_array:
        """Return the updates as a matrix of all columns by outputs."""
        from scipy.sparse import csr_array

        shape = self.n_features, self.intercept_variances.size
        return csr_array((self.weights, (self.columns, self.outputs)), shape)

    def learn_rows(
        self,
        matrix: Matrix,
        scores: Array,
        targets: Array,
        costs: Array,
        rule: UpdateRule,
        masses: ColumnSquareSums | None,
        scales: Array | None = None,
    ) -> Array:
        """Learn the rows in order, as `kernels.update_rows` does; return the intercept's change.

        `scales` are prior variances for the stored values. They freeze the intercept.
        """
        if masses is not None and masses is not self._loaded_masses:
            self._masses[masses.columns, 1], self._loaded_masses = masses.masses, masses
        intercept_steps = np.zeros(scores.shape[1])
        intercept_variances = self.intercept_variances if scales is None else intercept_steps.copy()
        calibration = self.calibration[:0] if rule.is_exact else self.calibration
        csr = matrix.indptr, matrix.indices, matrix.data, _NO_SCALES if scales is None else scales
        row = 0
        while True:
            row, size = kernels.update_rows(
                *csr, row, targets, costs, *rule, self._heads, self._masses, self._links,
                self._values, self._columns, self._size, intercept_variances, intercept_steps,
                calibration, scores,
            )  # fmt: skip
            self._set_size(size)
            if row == len(scores):
                return intercept_steps
            self._grow_pool()

    def prepare_matrix(self, matrix: Matrix) -> Matrix:
        """Return the rows to learn, with any centering applied to the stored values."""
        if matrix.shift is not None and matrix.shift_rows is not None:
            columns = self._find_shifted_columns(matrix.shift)
            matrix.require_dense_limit(columns.size)
            return matrix.subtract(matrix.shift_rows, columns, matrix.shift[columns])
        return matrix

    def reindex_columns(self, reindex: ColumnReindex) -> WeightUpdates:
        columns = reindex.targets[self.columns]
        kept = slice(None) if columns.min(initial=0) >= 0 else columns >= 0
        return replace(
            self,
            n_features=reindex.n_columns,
            columns=columns[kept].astype(np.uint32),
            outputs=self.outputs[kept],
            weights=self.weights[kept],
            variances=self.variances[kept],
        )

    def insert_outputs(self, positions: Array, intercept_variance: float) -> None:
        """Insert a class before each of the sorted output indices `positions`."""
        old_outputs = np.arange(self.intercept_variances.size)
        new_outputs = old_outputs + positions.searchsorted(old_outputs, "right")
        self.outputs[:] = new_outputs.astype(np.uint32)[self.outputs]
        if self.calibration.size:
            self.class_totals = np.insert(self.class_totals, positions, 0)
        self.intercept_variances = np.insert(
            self.intercept_variances, positions, intercept_variance
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(vars(self)[field.name] for field in fields(self))

    def _is_valid(self) -> bool:
        """Whether the kernels can trust the arrays, which may come from a file."""
        n_outputs, entries = self.intercept_variances.size, (self.columns.size,)
        is_streamed = self.calibration.size > 0
        expected = [
            (self.intercept_variances, np.float64, (n_outputs,)),
            (self.calibration, np.float64, (2 * is_streamed,)),
            (self.class_totals, np.float64, (n_outputs * is_streamed,)),
            (self.columns, np.uint32, entries),
            (self.outputs, np.uint32, entries),
            (self.variances, np.float32, entries),
            (self.weights, np.float32, entries),
        ]
        return (
            all(a.dtype == dtype and a.shape == shape for a, dtype, shape in expected)
            and all(a.min(initial=0) >= 0 and a.max(initial=0) < np.inf for a, *_ in expected[:-1])
            and bool(np.isfinite(self.weights).all())
            and 0 <= self.n_features <= limits.MATRIX_COLUMNS
            and (not self.columns.size or int(self.columns.max()) < self.n_features)
            and (not self.outputs.size or int(self.outputs.max()) < n_outputs)
        )

    def _find_shifted_columns(self, shift: Array) -> Array:
        # A fitted Center passes the same array each time.
        entry = self._shift_entry
        if entry[0] is not shift:
            entry = self._shift_entry = shift, np.flatnonzero(shift)
        return entry[1]

    def _allocate_pool(self, capacity: int) -> None:
        self._columns = np.zeros(capacity, np.uint32)
        self._links = np.zeros((capacity, 4), np.uint32)
        self._values = self._links.view(np.float32)

    def _grow_pool(self) -> None:
        columns, links, size = self._columns, self._links, self._size
        if columns.size > limits.MODEL_WEIGHTS:
            raise LimitError(
                f"partial_fit is over the limit of {limits.MODEL_WEIGHTS:,} weights. Lower "
                "n_features, and check that the labels are not ids."
            )
        self._allocate_pool(2 * columns.size + 1024)
        self._columns[:size], self._links[:size] = columns[:size], links[:size]
        self._set_size(size)

    def _set_size(self, size: int) -> None:
        self._size, self.columns = size, self._columns[1:size]
        self.outputs = self._links[1:size, kernels.OUTPUT]
        self.weights = self._values[1:size, kernels.WEIGHT]
        self.variances = self._values[1:size, kernels.VARIANCE]


def require_bounded_values(matrix: Matrix) -> Array:
    """Return the magnitudes of the stored values, or raise if one is too large to learn."""
    magnitudes = np.abs(matrix.data)
    if magnitudes.size and magnitudes.max() >= _MAX_ABS_VALUE:
        raise InputError(f"X has values beyond {_MAX_ABS_VALUE:.0e}. Scale its columns first.")
    return magnitudes


def compute_squared_norm(matrix: Matrix) -> float:
    """Return the rows' mean squared norm, with each large value standardized as in the updates."""
    magnitudes = require_bounded_values(matrix)
    np.minimum(magnitudes, 1, out=magnitudes)
    return float(magnitudes.dot(magnitudes)) / matrix.shape[0] or 1.0
