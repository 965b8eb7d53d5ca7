"""Removing features that are too rare or too close to constant to learn from."""

from typing import Any

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.data.layout import Layout
from sparsefeat.data.rows import TrainingRows
from sparsefeat.steps.selection.ranking import Ranking, RankingSelector, round_fraction, select_top
from sparsefeat.steps.statistics import ColumnStatistics, expand_columns

_FRACTIONS = [0.0, 0.25, 0.5, 0.75, 0.9]


class _Pruner(RankingSelector):
    def _summarize_rows(self, rows: TrainingRows) -> ColumnStatistics:
        return ColumnStatistics.from_matrix(rows.matrix)

    def _apply_cutoff(self, ranking: Ranking, name: str, value: float) -> Array:
        if name != "fraction":
            return ranking.select_above(value, or_equal=name == "min_count")
        total = int(np.count_nonzero(ranking.eligible))
        return select_top(ranking.scores, ranking.eligible, total - round_fraction(value, total))

    def _get_candidate_values(self, ranking: Ranking, name: str) -> list[Any]:
        if name == "threshold" and ranking.eligible.any():
            scores = ranking.scores[ranking.eligible]
            quantiles = np.quantile(scores, _FRACTIONS[1:], method="lower")
            return sorted({0.0, *quantiles.tolist()})
        return [1, 2, 3, 5, 10, 20] if name == "min_count" else _FRACTIONS


class PruneRare(_Pruner):
    """Drop features that occur in very few rows, and two-valued ones absent from very few.

    Most words occur once, so this shrinks a text matrix severalfold. A feature with many
    values is never dropped for being always present; a constant is.

    Parameters
    ----------
    min_count : int, list of int or "auto"
        The minimum number of rows with the feature. A list or "auto" is tuned on development data.
    fraction : float, list of float or "auto", optional
        Instead, drop this fraction of the columns in use, rarest first.
    on : template, kind, column numbers or a list of these, optional
        The columns to prune; the rest is kept.
    estimator, development, scoring, n_jobs, random_state
        How candidates are tried, as for `Select`.

    Attributes
    ----------
    kept_ : array of int
        The surviving columns.
    min_count_, fraction_
        The value that was used.
    emptied_rows_ : array of int
        The training rows that lost all their features.

    Examples
    --------
    >>> import sparsefeat as sf
    >>> X = [[1, 1, 1, 0.5], [1, 0, 1, 0.7], [0, 0, 1, 0.2], [0, 0, 0, 0.9]]
    >>> sf.PruneRare(min_count=2).fit(X).kept_.tolist()
    [0, 3]
    """

    cutoff_names = ("min_count", "fraction")

    def __init__(
        self,
        min_count: Any = 2,
        *,
        fraction: Any = None,
        on: Any = None,
        estimator: Any = None,
        development: Any = "auto",
        scoring: Any = None,
        n_jobs: int | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.min_count, self.fraction, self.on = min_count, fraction, on
        self.estimator, self.development, self.scoring = estimator, development, scoring
        self.n_jobs, self.random_state = n_jobs, random_state

    def _rank_columns(self, statistics: ColumnStatistics, layout: Layout | None) -> Ranking:
        counts = statistics.counts
        minority_counts = np.minimum(counts, statistics.n_known - counts)
        scores = np.where(statistics.is_binary, minority_counts, counts)
        return self._build_ranking(statistics.columns, scores, layout)


class PruneLowVariance(_Pruner):
    """Drop features that hardly vary. Variance depends on units, so compare equal units.

    Parameters
    ----------
    threshold : float, list of float or "auto"
        Keep variances above this; they divide by n - 1. The default drops constants only.
        A list or "auto" is tried on development data.
    fraction : float, list of float or "auto", optional
        Instead, drop this fraction of the columns in use, lowest variance first.
    on : template, kind, column numbers or a list of these, optional
        The columns to prune; the rest is kept.
    estimator, development, scoring, n_jobs, random_state
        How candidates are tried, as for `Select`.

    Attributes
    ----------
    kept_ : array of int
        The surviving columns.
    threshold_, fraction_
        The value that was used.

    Examples
    --------
    >>> import sparsefeat as sf
    >>> prune = sf.PruneLowVariance().fit([[14.62, 1, 0], [14.62, 3, 0]])
    >>> prune.variances_.tolist(), prune.kept_.tolist()
    ([0.0, 2.0, 0.0], [1])
    """

    cutoff_names = ("threshold", "fraction")

    def __init__(
        self,
        threshold: Any = 0.0,
        *,
        fraction: Any = None,
        on: Any = None,
        estimator: Any = None,
        development: Any = "auto",
        scoring: Any = None,
        n_jobs: int | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.threshold, self.fraction, self.on = threshold, fraction, on
        self.estimator, self.development, self.scoring = estimator, development, scoring
        self.n_jobs, self.random_state = n_jobs, random_state

    @property
    def variances_(self) -> Array:
        """Every input column's variance."""
        return expand_columns(self.columns_, self.column_variances_, self.n_features_in_)

    def _rank_columns(self, statistics: ColumnStatistics, layout: Layout | None) -> Ranking:
        return self._build_ranking(statistics.columns, statistics.compute_variances(), layout)

    def _store_ranking(self, ranking: Ranking) -> None:
        self.columns_, self.column_variances_ = ranking.columns, ranking.scores
