"""How well each column in use predicts the labels, from merged statistics.

Higher is better, and a constant column scores 0. All scores but information gain and BNS of
presence follow from the fraction of a column's variance that the labels explain.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.data.layout import Layout
from sparsefeat.data.matrix import ColumnSet, Matrix
from sparsefeat.data.validation import format_first_position
from sparsefeat.errors import InputError
from sparsefeat.kernels import statistics as kernels
from sparsefeat.steps.scope import get_entry_mask, get_scope_mask, resolve_scope
from sparsefeat.steps.statistics import ClassStatistics, ColumnStatistics, TargetStatistics

COUNT_SCORES = ("chi2", "information_gain", "bns")
# Without a layout, a varying column with a higher density than this is continuous.
_MIN_CONTINUOUS_DENSITY = 0.95
# Rates are kept this far from 0 and 1, where the normal quantile is infinite.
_RATE_MARGIN = 0.0005
# A lower bound that keeps the score of a perfect separator finite.
_MIN_UNEXPLAINED = 1e-12


class ClassComparison:
    """Compares each class with the others, by presence if `by_presence` and otherwise by value.

    A continuous feature is always compared by value, since its presence is uninformative.
    With label sets, a column gets its best score for any one label against the other rows.
    """

    def __init__(
        self, statistics: ClassStatistics, layout: Layout | None, by_presence: bool
    ) -> None:
        self.by_class = list(statistics.classes.values())
        self.total = total = statistics.compute_total()
        self.has_label_sets = statistics.all_rows is not None
        self.used = ColumnSet(total.n_columns, total.columns)
        if layout is None:
            self.is_continuous = total.counts > _MIN_CONTINUOUS_DENSITY * total.n_known
        else:
            scope = resolve_scope("numeric", layout, total.n_columns)
            self.is_continuous = get_scope_mask(scope, total.columns)
        if self.is_continuous.any():
            self.is_continuous &= ~total.is_binary
        by_value = self.is_continuous if by_presence else np.ones(total.columns.size, bool)
        self._totals = total.n_rows, total.counts, total.n_missing, total.moments, by_value

    def compute_scores(self, name: str) -> Array:
        if name == "bns":
            return self._compute_bns()
        if self.has_label_sets:
            scores = np.zeros(self.total.columns.size)
            for stats, indices in self._iter_labels():
                scores[indices] = np.maximum(
                    scores[indices], self._score_label(name, stats, indices)
                )
            return scores
        if name == "information_gain":
            return self._compute_information_gain()
        explained = self._compute_explained_variance()
        return _convert_to_scores(name, explained, self.total.n_known, len(self.by_class))

    def iter_class_correlations(self) -> Iterator[tuple[Array, Array]]:
        """Yield for each class the indices of its columns and their correlations with it."""
        for stats, indices in self._iter_classes():
            correlations = self._compute_correlations(stats)
            # A negative correlation counts for a continuous feature, but not for a word.
            yield indices, np.abs(correlations, out=correlations, where=self.is_continuous[indices])

    def compute_log_count_ratios(self, alpha: float, column_mask: Array) -> Array:
        """Return the absolute naive Bayes log-count ratios, normalized over `column_mask`."""
        total, ratios = self.total, np.zeros(column_mask.size)
        smoothing, total_count = alpha * column_mask.sum(), total.counts[column_mask].sum()
        for stats, indices in self._iter_classes():
            values = stats.counts[column_mask[indices]].sum()
            class_rate = (stats.counts + alpha) / (values + smoothing)
            rest_counts = total.counts[indices] - stats.counts
            rest = (rest_counts + alpha) / (total_count - values + smoothing)
            sizes = np.abs(np.log(class_rate / rest)) * (stats.counts > 0)
            ratios[indices] = np.maximum(ratios[indices], sizes)
        ratios[self.is_continuous] = 1
        return ratios

    def _iter_classes(self) -> Iterator[tuple[ColumnStatistics, Array]]:
        return ((stats, self.used.find_indices(stats.columns)) for stats in self.by_class)

    def _iter_labels(self) -> Iterator[tuple[ColumnStatistics, Array]]:
        """Yield each label's columns, and each column with the largest label that lacks it."""
        total = self.total
        pending = np.arange(total.columns.size)
        for stats in sorted(self.by_class, key=lambda stats: -stats.n_rows):
            indices = self.used.find_indices(stats.columns)
            yield stats, indices
            if pending.size and stats.n_rows < total.n_rows:
                is_used = np.isin(pending, indices)
                absent, pending = total.take(pending[~is_used]), pending[is_used]
                zeros = replace(absent, counts=0 * absent.counts, moments=0 * absent.moments)
                zeros = replace(zeros, n_rows=stats.n_rows, n_missing=stats.n_missing[:0])
                yield zeros, self.used.find_indices(absent.columns)

    def _score_label(self, name: str, stats: ColumnStatistics, indices: Array) -> Array:
        """Score the columns of `stats` for two classes: its rows, and the other rows."""
        n_known, counts = self.total.n_known[indices], self.total.counts[indices]
        explained = np.minimum(np.abs(self._compute_correlations(stats)), 1)
        if name != "information_gain":
            return _convert_to_scores(name, explained, n_known, 2)
        gains = self._compute_entropy(n_known, counts)
        noise = gains * 1e-12
        gains -= self._compute_entropy(stats.n_known, stats.counts)
        gains -= self._compute_entropy(n_known - stats.n_known, counts - stats.counts)
        gains = np.where(gains > noise, gains, 0) / np.maximum(n_known, 1)
        entropy = self._compute_entropy(self.total.n_rows, stats.n_rows) / self.total.n_rows
        estimates = _convert_to_scores(name, explained * (1 - 4.0**-entropy), n_known, 2)
        return np.where(self.is_continuous[indices], estimates, gains)

    @cached_property
    def _n_log_n(self) -> Array:
        integers = np.arange(self.total.n_rows + 1)
        return np.asarray(integers * np.log2(np.maximum(integers, 1)))

    def _compute_entropy(self, n_known: Array | int, counts: Array | int) -> Array:
        """Return the number of rows times the entropy of presence."""
        n_log_n = self._n_log_n
        return np.asarray(
            n_log_n[n_known] - n_log_n[counts] - n_log_n[np.subtract(n_known, counts)]
        )

    def _compute_class_comparison(self, stats: ColumnStatistics, *outputs: Array) -> None:
        arguments = stats.n_rows, stats.columns, stats.counts, stats.n_missing, stats.moments
        kernels.compute_class_comparison(*arguments, self.used.table, *self._totals, *outputs)

    def _compute_correlations(self, stats: ColumnStatistics) -> Array:
        squares = np.empty(stats.columns.size)
        self._compute_class_comparison(stats, squares[:0], self.total.counts[:0], squares)
        return squares

    def _compute_explained_variance(self) -> Array:
        total = self.total
        fractions, covered = np.zeros(total.columns.size), np.zeros_like(total.counts)
        for stats in self.by_class:
            self._compute_class_comparison(stats, fractions, covered, fractions[:0])
        kernels.compute_explained_variance(*self._totals, fractions, covered)
        return fractions

    def _compute_information_gain(self) -> Array:
        total, n_log_n = self.total, self._n_log_n
        gains = self._compute_entropy(total.n_known, total.counts)
        noise = gains * 1e-12
        for stats, indices in self._iter_classes():
            gains[indices] -= self._compute_entropy(stats.n_known, stats.counts)
        gains = np.where(gains > noise, gains, 0) / np.maximum(total.n_known, 1)
        if self.is_continuous.any():
            # The estimate for normal variables, rescaled to be at most the label's entropy.
            sizes = [stats.n_rows for stats in self.by_class]
            entropy = (n_log_n[-1] - n_log_n[sizes].sum()) / total.n_rows
            explained = self._compute_explained_variance()[self.is_continuous] * (1 - 4.0**-entropy)
            estimates = _convert_to_scores("information_gain", explained, total.n_known, 2)
            gains[self.is_continuous] = estimates
        return gains

    def _compute_bns(self) -> Array:
        from scipy.special import ndtri

        def compute_quantiles(counts: Array, n_known: Array) -> Any:
            return ndtri(np.clip(counts / np.maximum(n_known, 1), _RATE_MARGIN, 1 - _RATE_MARGIN))

        total, separations = self.total, np.zeros(self.total.columns.size)
        all_known = total.n_known
        for stats, indices in self._iter_classes():
            n_known, rest = stats.n_known, all_known[indices] - stats.n_known
            distances = compute_quantiles(stats.counts, n_known)
            distances -= compute_quantiles(total.counts[indices] - stats.counts, rest)
            if (is_continuous := self.is_continuous[indices]).any():
                # For two Gaussians of equal variance, BNS is their standardized mean difference.
                odds = _compute_odds(np.abs(self._compute_correlations(stats)[is_continuous]))
                sizes = (n_known + rest) / np.sqrt(np.maximum(1.0 * n_known * rest, 1))
                distances[is_continuous] = np.sqrt(odds) * sizes[is_continuous]
            distances = np.abs(distances) * ((stats.counts > 0) & (rest > 0))
            separations[indices] = np.maximum(separations[indices], distances)
        return separations


def compute_target_scores(name: str, statistics: TargetStatistics) -> Array:
    """Score by squared correlation with a continuous target, on the scale of the score `name`."""
    values, at_missing = statistics.values, statistics.at_missing
    products = values.products.copy()
    target_squares = np.full(values.columns.size, statistics.squared_deviations)
    if at_missing.columns.size:
        indices = np.searchsorted(values.columns, at_missing.columns)
        mean_offsets = at_missing.moments[:, 0] - statistics.mean
        missing = at_missing.counts * mean_offsets
        target_squares[indices] -= at_missing.moments[:, 1] + missing * mean_offsets
        target_squares[indices] -= missing**2 / np.maximum(values.n_known[indices], 1)
        target_squares[target_squares < statistics.squared_deviations * _MIN_UNEXPLAINED] = 0
        products[indices] += values.compute_means()[indices] * missing
    scale = np.sqrt(values.compute_squared_deviations()) * np.sqrt(target_squares)
    correlations = np.divide(products, scale, out=np.zeros(scale.size), where=scale > 0)
    return _convert_to_scores(name, np.minimum(correlations**2, 1), values.n_known, 2)


def reject_negative(matrix: Matrix, scope: Array, owner: str, hint: str = "") -> None:
    """Raise for a negative value in the columns of `scope`, which must hold counts."""
    if not np.fmin.reduce(matrix.data, initial=0) < 0:
        return
    is_invalid = matrix.data < 0
    is_invalid[is_invalid] = get_entry_mask(scope, matrix.indices[is_invalid])
    if is_invalid.any():
        value = matrix.data[is_invalid.argmax()]
        position = format_first_position(matrix, is_invalid)
        raise InputError(
            f"Negative values in data passed to {owner}, which requires counts: {value:g} "
            f"{position}. They come from signed hashing (use signed=False), from centering or "
            f"from numeric features. {hint}".rstrip()
        )


def _compute_odds(explained: Array) -> Array:
    return np.asarray(explained / np.maximum(1 - explained, _MIN_UNEXPLAINED))


def _convert_to_scores(name: str, explained: Array, n_known: Array, n_groups: int) -> Array:
    """Convert fractions of explained variance to scores, in place."""
    # Smaller values are rounding errors of zero.
    explained[explained < 1e-24] = 0
    if name == "chi2":
        explained *= n_known
    elif name == "correlation":
        np.sqrt(explained, out=explained)
    elif name == "anova":
        explained[:] = _compute_odds(explained)
        explained *= np.maximum(n_known - n_groups, 0)
        explained /= max(n_groups - 1, 1)
    elif name == "information_gain":
        explained[:] = np.log1p(_compute_odds(explained)) / np.log(4)
    else:
        explained[:] = 2 * np.sqrt(_compute_odds(explained))
    return explained
