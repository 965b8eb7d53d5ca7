"""Column statistics that are computed in one pass and merged with `+`.

They hold only the columns in use, and for classes only the pairs of class and column in use.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.data.csr import choose_index_dtype
from sparsefeat.data.matrix import ColumnSet, Matrix
from sparsefeat.data.reindex import ColumnReindex
from sparsefeat.data.target import Target
from sparsefeat.errors import InputError
from sparsefeat.kernels import statistics as kernels

_EMPTY = np.zeros(0)


@dataclass(frozen=True, eq=False)
class ColumnStatistics:
    """For each of the `columns` in use: the numbers of stored and of missing values.

    `moments` holds the stored values' mean and squared deviations, `max_abs` their largest
    magnitude, and `products` their dot product with a target; each is empty unless requested.
    `n_missing` is empty if no value is missing.
    """

    n_rows: int
    n_columns: int
    columns: Array
    counts: Array
    n_missing: Array
    moments: Array
    max_abs: Array
    products: Array

    @classmethod
    def from_matrix(
        cls,
        matrix: Matrix,
        rows: Array | slice = slice(None),
        *,
        moments: bool = True,
        max_abs: bool = False,
        targets: Array | None = None,
    ) -> ColumnStatistics:
        """Summarize the stored values of `rows`, ignoring the matrix's shift."""
        starts, stops = matrix.indptr[:-1][rows], matrix.indptr[1:][rows]
        used = ColumnSet(matrix.n_columns, matrix.indices, ranges=(starts, stops))
        count_dtype = choose_index_dtype(starts.size, 0)
        counts, n_missing = np.zeros(used.size, count_dtype), np.zeros(used.size, count_dtype)
        optional_outputs = (
            np.zeros((used.size * moments, 2)),
            np.zeros(used.size * max_abs),
            np.zeros(0 if targets is None else used.size),
        )
        values = starts, stops, matrix.indices, matrix.data, _EMPTY if targets is None else targets
        if not kernels.accumulate_statistics(
            *values, used.table, counts, n_missing, *optional_outputs
        ):
            n_missing = n_missing[:0].copy()
        if moments and not np.isfinite(optional_outputs[0][:, 1].max(initial=0)):
            raise InputError("X holds values whose squares overflow. Divide them by a constant.")
        return cls(
            starts.size, matrix.n_columns, used.columns(), counts, n_missing, *optional_outputs
        )

    @classmethod
    def merge(cls, all_stats: Sequence[ColumnStatistics]) -> ColumnStatistics:
        n_rows, n_columns = sum(stats.n_rows for stats in all_stats), all_stats[0].n_columns
        if any(stats.n_columns != n_columns for stats in all_stats):
            raise InputError("Statistics of matrices with different n_columns cannot be merged.")
        used = ColumnSet(n_columns, *(stats.columns for stats in all_stats))

        def allocate(arrays: Iterable[Array], *shape: int, dtype: type = np.float64) -> Array:
            return np.zeros((used.size * any(array.size for array in arrays), *shape), dtype)

        count_dtype = choose_index_dtype(n_rows, 0)
        counts = np.zeros(used.size, count_dtype)
        n_missing = allocate((stats.n_missing for stats in all_stats), dtype=count_dtype)
        moments = allocate((stats.moments for stats in all_stats), 2)
        max_abs = allocate(stats.max_abs for stats in all_stats)
        products = allocate(stats.products for stats in all_stats)
        for stats in all_stats:
            kernels.merge_statistics(
                stats.columns, stats.counts, stats.moments, used.table, counts, moments
            )
            for combine, total, addend in (
                (np.add, n_missing, stats.n_missing),
                (np.maximum, max_abs, stats.max_abs),
                (np.add, products, stats.products),
            ):
                if addend.size:
                    indices = used.find_indices(stats.columns)
                    total[indices] = combine(total[indices], addend)
        return cls(n_rows, n_columns, used.columns(), counts, n_missing, moments, max_abs, products)

    def __add__(self, other: ColumnStatistics) -> ColumnStatistics:
        return self.merge([self, other])

    def take(self, positions: Array) -> ColumnStatistics:
        """Return the statistics of the `columns` given by a mask or by indices."""
        arrays = self.counts, self.n_missing, self.moments, self.max_abs, self.products
        taken = (array[positions] if array.size else array for array in arrays)
        return ColumnStatistics(self.n_rows, self.n_columns, self.columns[positions], *taken)

    def reindex_columns(self, reindex: ColumnReindex) -> ColumnStatistics:
        columns, positions = reindex.map_columns(self.columns)
        return replace(self.take(positions), n_columns=reindex.n_columns, columns=columns)

    @property
    def n_known(self) -> Array:
        """The number of rows whose value is not missing."""
        return np.broadcast_to(self.get_row_counts(), self.counts.shape)

    def get_row_counts(self) -> Array | np.int64:
        """Return `n_known`, as a scalar if no value is missing."""
        return self.n_rows - self.n_missing if self.n_missing.size else np.int64(self.n_rows)

    @property
    def is_binary(self) -> Array:
        """Whether all stored values are the same."""
        return np.asarray(self.moments[:, 1] == 0)

    def compute_means(self) -> Array:
        return np.asarray(self.moments[:, 0] * (self.counts / np.maximum(self.n_known, 1)))

    def compute_squared_deviations(self) -> Array:
        """Return the sum of squared deviations from the mean, zeros included."""
        squared_deviations = np.empty(self.columns.size)
        kernels.compute_squared_deviations(
            self.n_rows, self.counts, self.n_missing, self.moments, squared_deviations
        )
        return squared_deviations

    def compute_variances(self) -> Array:
        """Return the variances, which divide by n - 1."""
        squared_deviations = self.compute_squared_deviations()
        squared_deviations /= np.maximum(self.get_row_counts() - 1, 1)
        return squared_deviations


@dataclass(frozen=True, eq=False)
class TargetStatistics:
    """Column statistics for a continuous target. The products are with the centered target.

    `at_missing` summarizes the target in the rows where each column is missing.
    """

    values: ColumnStatistics
    at_missing: ColumnStatistics
    mean: float
    squared_deviations: float

    @classmethod
    def from_matrix(cls, matrix: Matrix, target: Target) -> TargetStatistics:
        y = target.labels.astype(np.float64)
        centered = center_target(y)
        values = ColumnStatistics.from_matrix(matrix, targets=centered)
        missing = matrix.take_rows(np.arange(0))
        if values.n_missing.size:
            missing = matrix.take_entries(np.isnan(matrix.data))
        missing = missing.with_data(y[missing.compute_entry_rows()])
        mean = float(y[0] - centered[0]) if y.size else 0.0
        return cls(values, ColumnStatistics.from_matrix(missing), mean, float(centered @ centered))

    @classmethod
    def merge(cls, all_stats: Sequence[TargetStatistics]) -> TargetStatistics:
        all_stats = [stats for stats in all_stats if stats.values.n_rows] or all_stats[:1]
        sizes = np.array([stats.values.n_rows for stats in all_stats])
        offsets = np.array([stats.mean for stats in all_stats]) - all_stats[0].mean
        mean_shift = float(sizes @ offsets / max(sizes.sum(), 1))
        offsets -= mean_shift
        shifted = [
            replace(stats, products=stats.products + offset * stats.counts * stats.moments[:, 0])
            for stats, offset in zip((stats.values for stats in all_stats), offsets, strict=True)
        ]
        return cls(
            ColumnStatistics.merge(shifted),
            ColumnStatistics.merge([stats.at_missing for stats in all_stats]),
            all_stats[0].mean + mean_shift,
            sum(stats.squared_deviations for stats in all_stats) + float(sizes @ offsets**2),
        )

    @property
    def n_columns(self) -> int:
        return self.values.n_columns

    def __add__(self, other: TargetStatistics | ClassStatistics) -> TargetStatistics:
        numeric = other.to_continuous() if isinstance(other, ClassStatistics) else other
        return self.merge([self, numeric])


@dataclass(frozen=True, eq=False)
class ClassStatistics:
    """The column statistics of each class, keyed by label in sorted order."""

    n_columns: int
    classes: dict[Any, ColumnStatistics]
    # True for integer labels whose kind is decided after all batches are merged.
    may_be_continuous: bool = False
    # For label sets only, whose classes overlap and need not cover every row.
    all_rows: ColumnStatistics | None = None

    @classmethod
    def from_matrix(
        cls, matrix: Matrix, target: Target, *, moments: bool = True
    ) -> ClassStatistics:
        labels, codes = encode_labels(target)
        if target.kind == "multi-label":
            by_class = target.indicator.tocsc()
            groups = np.split(by_class.indices, by_class.indptr[1:])
            all_rows = ColumnStatistics.from_matrix(matrix, moments=moments)
        else:
            groups = np.split(np.argsort(codes, kind="stable"), np.bincount(codes).cumsum())
            all_rows = None
        all_stats = (ColumnStatistics.from_matrix(matrix, rows, moments=moments) for rows in groups)
        classes = dict(zip(labels.tolist(), all_stats, strict=False))
        return cls(matrix.n_columns, classes, all_rows=all_rows)

    def compute_total(self) -> ColumnStatistics:
        """Return the statistics of all rows."""
        return self.all_rows or ColumnStatistics.merge(list(self.classes.values()))

    def __add__(self, other: ClassStatistics | TargetStatistics) -> LabelStatistics:
        if isinstance(other, TargetStatistics):
            return other + self
        classes = dict(self.classes)
        for label, stats in other.classes.items():
            classes[label] = classes[label] + stats if label in classes else stats
        if len({isinstance(label, str) for label in classes}) > 1:
            raise _make_mixed_labels_error()
        has_label_sets = self.all_rows or other.all_rows
        all_rows = self.compute_total() + other.compute_total() if has_label_sets else None
        return replace(self, classes=dict(sorted(classes.items())), all_rows=all_rows)

    def to_continuous(self) -> TargetStatistics:
        """Convert to a continuous target, as when another batch has fractional labels."""
        all_stats = []
        for label, stats in self.classes.items():
            if isinstance(label, str | bytes):
                raise _make_mixed_labels_error()
            incomplete = np.flatnonzero(stats.n_missing)
            moments = np.tile([float(label), 0.0], (incomplete.size, 1))
            arrays = stats.columns[incomplete], stats.n_missing[incomplete], stats.n_missing[:0]
            at_missing = ColumnStatistics(0, self.n_columns, *arrays, moments, _EMPTY, _EMPTY)
            values = replace(stats, products=np.zeros(stats.columns.size))
            all_stats.append(TargetStatistics(values, at_missing, float(label), 0.0))
        if not all_stats:
            indptr = np.zeros(1, np.int32)
            empty = Matrix(indptr, indptr[:0], _EMPTY, self.n_columns)
            return TargetStatistics.from_matrix(empty, Target(_EMPTY))
        return TargetStatistics.merge(all_stats)


type LabelStatistics = ClassStatistics | TargetStatistics


def encode_labels(target: Target) -> tuple[Array, Array]:
    """Return the distinct labels and each row's index into them, for any kind of target."""
    if target.classes is None:
        return np.unique(target.values, return_inverse=True)
    return target.classes, target.values


def center_target(y: Array) -> Array:
    """Return a continuous target minus its mean: exactly zero if it is constant."""
    shifted = y.astype(np.float64) - y[:1]
    return np.asarray(shifted - shifted.sum() / max(y.size, 1))


def expand_columns(columns: Array, values: Array, n_columns: int, fill: float = 0.0) -> Array:
    """Return an array of length `n_columns` with `values` at `columns`, and `fill` elsewhere."""
    expanded = np.full(n_columns, fill) if fill else np.zeros(n_columns)
    expanded[columns] = values
    return expanded


def _make_mixed_labels_error() -> InputError:
    return InputError("Some batches have strings as labels and others numbers. Use one type.")
