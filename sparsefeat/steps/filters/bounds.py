"""Dropping rows with a value outside specified or learned bounds."""

import ast
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.base.arguments import require_positive
from sparsefeat.base.row_filter import RowFilter
from sparsefeat.data.layout import Layout
from sparsefeat.data.matrix import Matrix
from sparsefeat.data.rows import TrainingRows
from sparsefeat.errors import SpecError, suggest_name
from sparsefeat.steps.column_profile import ColumnProfile, restrict_to_scope
from sparsefeat.steps.statistics import ClassStatistics, ColumnStatistics, encode_labels

# Labels with more distinct values than this are treated as continuous.
_MAX_CLASSES = 256


@dataclass(frozen=True)
class InputColumns:
    """The statistics of `DropInvalid`, which reads no values."""

    n_columns: int
    feature_names: Array | None

    def __add__(self, other: InputColumns) -> InputColumns:
        return self


@dataclass(frozen=True, eq=False)
class OutlierStatistics:
    """The profile of all rows, and each class's statistics where the labels are classes."""

    profile: ColumnProfile
    by_class: ClassStatistics | None

    @property
    def n_columns(self) -> int:
        return self.profile.statistics.n_columns

    def __add__(self, other: OutlierStatistics) -> OutlierStatistics:
        merged = self.by_class + other.by_class if self.by_class and other.by_class else None
        if not isinstance(merged, ClassStatistics) or len(merged.classes) > _MAX_CLASSES:
            merged = None
        return OutlierStatistics(self.profile + other.profile, merged)


class BoundsFilter(RowFilter):
    """A filter that tests single columns, and reports them by name where names are known."""

    def streaming_obstacle(self) -> str | None:
        return None

    def _format_column(self, column: int, batch: TrainingRows) -> str:
        layout, names = batch.matrix.layout, batch.feature_names
        if layout is None:
            return f"column {column}" if names is None else repr(names[column])
        block = np.searchsorted(layout.bounds, column, "right") - 1
        is_single = layout.bounds[block + 1] - layout.bounds[block] == 1
        return f"{'' if is_single else f'column {column} of '}{layout.blocks[block].name}"


@dataclass(eq=False, repr=False)
class DropInvalid(BoundsFilter):
    """Drop training rows with a value outside its stated range, such as a height of 0.

    Parameters
    ----------
    ranges : mapping
        From a column to (lowest, highest) valid value; None leaves a side open. A column is its
        number, its name in a table, or after a featurizer the field of a `Numeric` template.
        Zeros are tested like other values. Missing values are not tested.
    target : pair, optional
        The valid range of a numeric target.

    Attributes
    ----------
    dropped_rows_, reasons_, kept_rows_
        The dropped rows, the reason for each, and the kept rows.

    Examples
    --------
    >>> import numpy as np
    >>> import sparsefeat as sf
    >>> step = sf.DropInvalid({1: (0.01, None)}).fit([[5, 0.2], [6, 0], [7, np.nan]])
    >>> step.dropped_rows_.tolist(), step.reasons_
    ([1], ['column 1 is 0, outside the range from 0.01 to inf'])
    """

    reads_rows = False
    ranges: Mapping[Any, Any] | None = None
    target: Any = None

    @property
    def needs_labels(self) -> bool:
        return self.target is not None

    def compute_statistics(self, rows: TrainingRows) -> InputColumns:
        return InputColumns(rows.n_columns, rows.feature_names)

    def _finalize(self, statistics: InputColumns, layout: Layout | None) -> None:
        ranges = {} if self.ranges is None else self.ranges
        if not isinstance(ranges, Mapping) or not (ranges or self.needs_labels):
            raise SpecError(
                f"DropInvalid needs ranges such as {{'height': (0.01, None)}}, got {self.ranges!r}."
            )
        bounds: dict[int, tuple[float, float]] = {}
        for key, pair in ranges.items():
            for column in self._resolve_columns(key, layout, statistics.feature_names):
                if column in bounds:
                    raise SpecError(f"DropInvalid has two ranges for {key!r}. Keep one.")
                bounds[column] = _parse_range(key, pair)
        self.columns_ = np.array(sorted(bounds), np.int64)
        self.lows_, self.highs_ = np.reshape([bounds[c] for c in sorted(bounds)], (-1, 2)).T

    def find_dropped_rows(self, batch: TrainingRows) -> dict[int, str]:
        matrix, target = batch.matrix, batch.target
        reasons: dict[int, str] = {}
        # A float32 0.1 lies above the float64 one, and must still pass a bound of 0.1.
        with np.errstate(over="ignore"):
            lows, highs = (limits.astype(matrix.data.dtype) for limits in (self.lows_, self.highs_))
        zero_invalid = (lows > 0) | (highs < 0)
        for index, rows, values in _find_violations(
            matrix, self.columns_, lows, highs, zero_invalid
        ):
            name = self._format_column(self.columns_[index], batch)
            reasons |= _format_reasons(name, rows, values, self.lows_[index], self.highs_[index])
        if target is not None and self.needs_labels:
            if target.has_strings:
                raise SpecError(
                    "DropInvalid's target range needs numbers, but the labels are text."
                )
            low, high = _parse_range("the target", self.target)
            y = target.labels
            rows = np.flatnonzero((y < low) | (y > high))
            reasons |= _format_reasons("the target", rows, y[rows], low, high)
        return reasons

    def _resolve_columns(self, key: Any, layout: Layout | None, names: Array | None) -> list[int]:
        if isinstance(key, Integral) and 0 <= int(key) < self.n_features_in_:
            return [int(key)]
        if not isinstance(key, str):
            raise SpecError(
                f"DropInvalid has a range for {key!r}. Give a name, or a column number from 0 to "
                f"{self.n_features_in_ - 1}."
            )
        if layout is None:
            by_name = {name: [column] for column, name in enumerate(() if names is None else names)}
        else:
            by_name = _get_numeric_fields(layout)
        if not by_name.get(key):
            is_removed = key in by_name
            hint = "An earlier step removed it." if is_removed else suggest_name(key, by_name)
            if not by_name:
                hint = "Give its number, or put sf.Featurizer with sf.Numeric before this step."
            raise SpecError(f"DropInvalid finds no numeric column named {key!r}. {hint}")
        return by_name[key]


@dataclass(eq=False, repr=False)
class DropExtremes(BoundsFilter):
    """Drop training rows with a continuous value more than `k` standard deviations from its mean.

    Indicators, word counts and rare words never make a row an outlier, and missing values are not
    tested. A column that is mostly zero is tested on its nonzero values only. A class that is
    extreme as a whole in a column is exempt from that column's test.

    Parameters
    ----------
    k : float
        The bound, in standard deviations. Of n rows, none can lie further out than the root of n.
    on : optional
        The columns to test: numbers, or after a featurizer templates. The default is the numeric
        blocks. In a plain matrix it is the columns that cannot be words or counts, which leaves out
        those that are mostly zero, and integers that start from 0 or 1.

    Attributes
    ----------
    dropped_rows_, reasons_, kept_rows_
        The dropped rows, the reason for each, and the kept rows.
    columns_, means_, deviations_
        The columns that were tested, and against what.

    Examples
    --------
    >>> import sparsefeat as sf
    >>> heights = [[0.11], [0.12], [0.13]] * 10 + [[1.13]]
    >>> sf.DropExtremes().fit(heights).reasons_
    ['column 0 is 1.13, 5.4 standard deviations from its mean of 0.1526']
    """

    k: float = 5.0
    on: Any = None

    def compute_statistics(self, rows: TrainingRows) -> OutlierStatistics:
        require_positive(self, "k")
        on = "numeric" if self.on is None and rows.matrix.layout else self.on
        tested, target, by_class = restrict_to_scope(rows.matrix, on), rows.target, None
        may_be_classes = target is not None and target.declared_kind != "continuous"
        may_be_classes = may_be_classes and rows.y.kind != "multi-label"
        if may_be_classes and encode_labels(rows.y)[0].size <= _MAX_CLASSES:
            by_class = ClassStatistics.from_matrix(tested, rows.y)
        return OutlierStatistics(ColumnProfile.from_matrix(tested), by_class)

    def _finalize(self, statistics: OutlierStatistics, layout: Layout | None) -> None:
        profile = statistics.profile
        tested = profile.find_continuous(layout) if self.on is None else profile.is_multivalued
        if not tested.any():
            self.warn("finds no continuous column, and drops nothing. Select columns with on=")
        self.columns_ = profile.statistics.columns[tested]
        self.zeros_tested_ = profile.is_dense[tested]
        _, self.means_, self.deviations_ = self._compute_moments(profile.statistics)
        self.exemptions_: list[tuple[Any, Array]] = []
        for label, stats in (statistics.by_class.classes if statistics.by_class else {}).items():
            sizes, means, deviations = self._compute_moments(stats)
            # One outlier shifts a class's mean, but its deviation even more.
            min_distance = np.maximum(2 * deviations, self.k / 2 * self.deviations_)
            is_exempt = (sizes > 1) & (abs(means - self.means_) > min_distance)
            if is_exempt.any():
                self.exemptions_.append((label, is_exempt))

    def _compute_moments(self, statistics: ColumnStatistics) -> Array:
        """Return the number, mean and standard deviation of the tested values in `columns_`."""
        moments = np.zeros((3, self.columns_.size))
        moments[0] = statistics.n_rows * self.zeros_tested_
        _, tested, source = np.intersect1d(self.columns_, statistics.columns, True, True)
        stored_means, stored_squares = statistics.moments[source].T
        counts = statistics.counts[source]
        arrays = statistics.n_known, statistics.compute_means(), statistics.compute_variances()
        with_zeros = [array[source] for array in arrays]
        without_zeros = [counts, stored_means, stored_squares / np.maximum(counts - 1, 1)]
        moments[:, tested] = np.where(self.zeros_tested_[tested], with_zeros, without_zeros)
        moments[2] **= 0.5
        return moments

    def find_dropped_rows(self, batch: TrainingRows) -> dict[int, str]:
        matrix, target = batch.matrix, batch.target
        y = None if target is None or target.kind == "multi-label" else target.labels
        radius = self.k * self.deviations_
        zero_extreme = self.zeros_tested_ & (abs(self.means_) > radius)
        bounds = self.means_ - radius, self.means_ + radius, zero_extreme
        reasons, max_distances = {}, np.zeros(matrix.shape[0])
        for index, rows, values in _find_violations(matrix, self.columns_, *bounds):
            distances = abs(values - self.means_[index]) / self.deviations_[index]
            is_worst = distances > max_distances[rows]
            if y is not None:
                exempt_labels = [label for label, is_exempt in self.exemptions_ if is_exempt[index]]
                is_worst &= ~np.isin(y[rows], exempt_labels)
            max_distances[rows[is_worst]] = distances[is_worst]
            name = self._format_column(self.columns_[index], batch)
            for row, value in zip(rows[is_worst].tolist(), values[is_worst].tolist(), strict=True):
                reasons[row] = (
                    f"{name} is {value:g}, {max_distances[row]:.1f} standard deviations from "
                    f"its mean of {self.means_[index]:.4g}"
                )
        return reasons


def _find_violations(
    matrix: Matrix, columns: Array, lows: Array, highs: Array, zero_invalid: Array
) -> Iterator[tuple[int, Array, Array]]:
    """Yield the index into `columns`, and the violating rows and values."""
    tested = matrix.take_columns(columns)
    is_invalid = (tested.data < lows[tested.indices]) | (tested.data > highs[tested.indices])
    stored = tested.take_entries(is_invalid).tocsr().tocsc()
    for index in np.flatnonzero(np.diff(stored.indptr)).tolist():
        span = slice(*stored.indptr[index : index + 2])
        yield index, stored.indices[span], stored.data[span]
    zero_invalid_columns = np.flatnonzero(zero_invalid)
    present = tested.take_columns(zero_invalid_columns).tocsr().tocsc()
    for index in np.flatnonzero(np.diff(present.indptr) < matrix.shape[0]).tolist():
        span = slice(*present.indptr[index : index + 2])
        rows = np.delete(np.arange(matrix.shape[0]), present.indices[span])
        yield zero_invalid_columns[index], rows, np.zeros(rows.size)


def _format_reasons(
    name: str, rows: Array, values: Array, low: float, high: float
) -> dict[int, str]:
    return {
        row: f"{name} is {value:g}, outside the range from {low:g} to {high:g}"
        for row, value in zip(rows.tolist(), values.tolist(), strict=True)
    }


def _parse_range(key: Any, pair: Any) -> tuple[float, float]:
    rule = f"The range of {key!r} must be (lowest, highest), with None for open; got {pair!r}."
    try:
        low, high = pair
        low, high = -math.inf if low is None else low + 0, math.inf if high is None else high + 0
    except (TypeError, ValueError) as error:
        raise SpecError(rule) from error
    if not low <= high:
        raise SpecError(rule)
    return float(low), float(high)


def _get_numeric_fields(layout: Layout) -> dict[str, list[int]]:
    """Return the columns of each plain `Numeric` block, by field."""
    fields: dict[str, list[int]] = {}
    for block, start, stop in zip(layout.blocks, layout.bounds, layout.bounds[1:], strict=False):
        match = re.fullmatch(r"""Numeric\(('.*?'|".*?")(, [^()]*)?\)""", block.name)
        # A product with another template is zero wherever that one is.
        if match and block.kind == "numeric" and ") * " not in block.name:
            fields.setdefault(ast.literal_eval(match[1]), []).extend(range(start, stop))
    return fields
