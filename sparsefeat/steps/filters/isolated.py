"""Dropping rows that are far from every other row."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sparsefeat import limits
from sparsefeat.arrays import Array
from sparsefeat.base.arguments import require_choice, require_count, require_positive
from sparsefeat.base.row_filter import RowFilter
from sparsefeat.data.matrix import Matrix
from sparsefeat.data.rows import TrainingRows
from sparsefeat.errors import LimitError
from sparsefeat.kernels.rows import count_neighbors
from sparsefeat.steps.column_profile import ColumnProfile, restrict_to_scope
from sparsefeat.steps.statistics import ColumnStatistics

# In many dimensions even a nearest neighbor is about as far as any other row.
_RMS_DISTANCE_FACTOR = 1.5
# Values compared between two checks of the cost limit and for KeyboardInterrupt.
_WORK_PER_CALL = 2**26


@dataclass(eq=False, repr=False)
class DropIsolated(RowFilter):
    """Drop training rows that have no other row nearby.

    The result is exact. A row's search ends at its first neighbors, so an ordinary row costs a
    few comparisons and only an isolated one is compared with all; memory is linear.

    Parameters
    ----------
    distance : float, optional
        How far a neighbor may be. The default is the mean cosine distance between two rows, or
        1.5 times their root-mean-square distance. Smaller values take longer.
    n_neighbors : int
        How many neighbors a row needs. 2 also finds isolated pairs.
    metric : {"auto", "cosine", "standardized", "euclidean"}
        "auto" is cosine for text and otherwise "standardized": Euclidean, with continuous
        features in standard deviations. Cosine keeps empty rows. A row's missing values add 0.
    on : optional
        The columns to compare: numbers, or after a featurizer templates or kinds. The default is
        the text blocks if there are any, and otherwise all.

    Attributes
    ----------
    dropped_rows_, reasons_, kept_rows_
        The dropped rows, the reason for each, and the kept rows.
    metric_, distance_
        The values that were used.

    Examples
    --------
    >>> import sparsefeat as sf
    >>> sf.DropIsolated(2, metric="euclidean").fit([[0, 1], [1, 1], [1, 2], [4, 6]]).reasons_
    ['no row lies within 2 of it; the nearest is at 5']
    """

    preserves_classes = True

    distance: float | None = None
    n_neighbors: int = 1
    metric: str = "auto"
    on: Any = None

    def find_dropped_rows(self, rows: TrainingRows) -> dict[int, str]:
        require_choice(self, "metric", ("auto", "cosine", "standardized", "euclidean"))
        require_count(self, "n_neighbors")
        if self.distance is not None:
            require_positive(self, "distance")
        row_indices, points = self._compute_points(rows.matrix)
        if row_indices.size <= self.n_neighbors:
            return {}
        is_cosine = self.metric_ == "cosine"
        # Between rows of length 1, the squared distance is twice the cosine distance.
        mean_square = 2 * float(ColumnStatistics.from_matrix(points).compute_variances().sum())
        default = mean_square / 2 if is_cosine else _RMS_DISTANCE_FACTOR * mean_square**0.5
        self.distance_ = default if self.distance is None else float(self.distance)
        squared_radius = 2 * self.distance_ + 1e-12 if is_cosine else self.distance_**2
        counts, nearest = self._count_neighbors(points, squared_radius * (1 + 1e-9), is_cosine)
        nearest = nearest / 2 if is_cosine else np.sqrt(nearest)
        isolated = np.flatnonzero(counts < self.n_neighbors)
        return {
            int(row_indices[i]): self._format_reason(int(counts[i]), nearest[i]) for i in isolated
        }

    def _compute_points(self, matrix: Matrix) -> tuple[Array, Matrix]:
        """Set `metric_`, and return the indices and coordinates of the comparable rows."""
        matrix = restrict_to_scope(matrix, self.on)
        profile = ColumnProfile.from_matrix(matrix)
        self.metric_ = self.metric
        if self.metric == "auto":
            self.metric_ = "cosine" if profile.is_text(matrix.layout) else "standardized"
        if self.metric_ == "standardized":
            matrix = profile.standardize(matrix)
        matrix = matrix.take_columns(profile.statistics.columns)
        matrix = matrix.with_data(matrix.data.astype(np.float64))
        if self.metric_ != "cosine":
            return np.arange(matrix.shape[0]), matrix
        matrix = matrix.fill_missing()
        row_indices = np.flatnonzero(np.diff(matrix.indptr))
        matrix = matrix.take_rows(row_indices)
        lengths = np.sqrt(np.add.reduceat(matrix.data**2, matrix.indptr[:-1]))
        return row_indices, matrix.with_data(matrix.data / lengths.repeat(np.diff(matrix.indptr)))

    def _count_neighbors(
        self, points: Matrix, squared_radius: float, is_cosine: bool
    ) -> tuple[Array, Array]:
        """Return each row's neighbors, counted up to `n_neighbors`, and least squared distance."""
        n_rows, index_dtype = points.shape[0], points.indices.dtype
        indptr, filled = points.indptr.astype(np.int64), points.data
        if (is_missing := np.isnan(filled)).any():
            means = ColumnStatistics.from_matrix(points).compute_means()
            filled = np.where(is_missing, means[points.indices], filled)
        if is_cosine and squared_radius < 2:
            # Rows that share no column are at a cosine distance of 1, and need no comparing.
            by_column = points.tocsr().tocsc()
            row_groups = indptr, points.indices
            members = by_column.indptr.astype(np.int64), by_column.indices.astype(index_dtype)
        else:
            row_groups = np.arange(n_rows + 1), np.zeros(n_rows, index_dtype)
            order = np.random.default_rng(0).permutation(n_rows).astype(index_dtype)
            members = np.array([0, n_rows]), order
        neighbor_counts = np.zeros(n_rows, np.int64)
        nearest = np.full(n_rows, 2.0 if is_cosine and squared_radius < 2 else np.inf)
        arrays = indptr, points.indices, points.data, filled
        arguments = arrays, row_groups, members, squared_radius, int(self.n_neighbors)
        state = np.full(n_rows, -1), neighbor_counts, nearest
        row = work = 0
        while row < n_rows:
            row, call_work = count_neighbors(*arguments, row, _WORK_PER_CALL, *state)
            work += call_work
            # The first rows may all be isolated ones, so extrapolate only after 1% of the limit.
            if work > limits.NEIGHBOUR_WORK / 100 and work / row * n_rows > limits.NEIGHBOUR_WORK:
                raise LimitError(
                    f"Too few of the {n_rows:,} rows have neighbors within {self.distance_:.3g}: "
                    f"the search would compare about {work / row * n_rows:.0e} values, and the "
                    f"limit is {limits.NEIGHBOUR_WORK:.0e}. Raise distance or lower n_neighbors."
                )
        return neighbor_counts, nearest

    def _format_reason(self, n_found: int, nearest: float) -> str:
        prefix = "a cosine distance of " if self.metric_ == "cosine" else ""
        radius_text = f"within {prefix}{self.distance_:.3g}"
        if n_found:
            return f"only {n_found} of the {self.n_neighbors} neighbors it needs lie {radius_text}"
        return f"no row lies {radius_text} of it; the nearest is at {nearest:.3g}"
