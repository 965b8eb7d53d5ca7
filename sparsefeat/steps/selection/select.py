"""Keeping the features that best predict the labels, scored independently."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.base.arguments import require_choice, require_number
from sparsefeat.base.messages import emit_warning
from sparsefeat.data.layout import Layout
from sparsefeat.data.matrix import Matrix
from sparsefeat.data.rows import TrainingRows
from sparsefeat.data.target import Target, TargetKind, is_mostly_unique
from sparsefeat.errors import InputError
from sparsefeat.steps.scope import get_scope_mask, resolve_count_scope
from sparsefeat.steps.scores import (
    COUNT_SCORES,
    ClassComparison,
    compute_target_scores,
    reject_negative,
)
from sparsefeat.steps.selection.decision_stumps import SortedColumns
from sparsefeat.steps.selection.ranking import (
    Ranking,
    RankingSelector,
    round_fraction,
    round_scores,
    select_top,
)
from sparsefeat.steps.statistics import (
    ClassStatistics,
    LabelStatistics,
    TargetStatistics,
    expand_columns,
)

SCORES = (*COUNT_SCORES, "anova", "correlation", "training_error")
_TARGET_KINDS: dict[str, TargetKind | None] = {
    "auto": None,
    "classes": "single-label",
    "numeric": "continuous",
}
_MIN_SHUFFLES = 20


class Select(RankingSelector):
    """Keep the features that score best against the labels.

    Selection makes a model smaller and easier to read; it seldom makes a regularized one more
    accurate. Put it inside the pipeline, so that cross-validation repeats it in every fold.
    Scores equal to nine digits are tied, and of tied columns the earlier one is kept.
    With label sets, a feature gets its best score for any one label against the other rows.

    Parameters
    ----------
    score : {"chi2", "information_gain", "bns", "anova", "correlation", "training_error"}
        The first three read presence and suit words; the others read values. `training_error`
        is how far the error falls below the majority baseline with a decision stump on the feature.
    k, fraction, threshold : number, list of numbers or "auto", optional
        Keep this many columns, this fraction of those in use, or those that score at least this.
        A list or "auto" is tried on development data, and ties go to the fewest columns.
        With none of the three, every column that scores above 0 stays.
    fdr : float, optional
        Keep only columns that beat shuffled labels, at this false discovery rate. It scores
        `max(20, 1 / fdr)` more times.
    reserve : float
        With three or more classes, the fraction of `k` that is split evenly among them, for the
        features most correlated with each. 0 keeps the plain top `k`.
    target : {"auto", "classes", "numeric"}
        "auto" follows the pipeline's final estimator. Without one, numbers are continuous if they
        have fractions, if most occur once, or if the score is "correlation".
    on : template, kind, column numbers or a list of these, optional
        The columns to select from; the rest is kept.
    estimator : estimator, optional
        What is trained to try candidates; a linear model by default.
    development : "auto", float, int, boolean mask or splitter
        A fraction of rows to hold out, a number of folds, or the development rows themselves.
    scoring : str or callable, optional
        A scikit-learn scorer for the development rows.
    n_jobs : int, optional
        Candidates tried at once.
    random_state : int
        Seeds the split and the shuffles.

    Attributes
    ----------
    kept_ : array of int
        The surviving columns.
    columns_, column_scores_ : arrays
        The columns in use and their scores; `scores_` expands them to all input columns.
    k_, fraction_, threshold_
        The value that was used; after a search, `candidates_` and `development_scores_` too.
    emptied_rows_ : array of int
        The training rows that lost all their features.

    Examples
    --------
    >>> import sparsefeat as sf
    >>> X = [[1, 1, 0], [0, 1, 1], [1, 0, 1], [0, 0, 0]]
    >>> select = sf.Select("chi2", threshold=0).fit(X, ["spam", "ham", "spam", "ham"])
    >>> select.scores_.tolist()
    [4.0, 0.0, 0.0]
    """

    cutoff_names = ("threshold", "k", "fraction")

    def __init__(
        self,
        score: str = "chi2",
        k: Any = None,
        *,
        fraction: Any = None,
        threshold: Any = None,
        fdr: float | None = None,
        reserve: float = 0.5,
        target: str = "auto",
        on: Any = None,
        estimator: Any = None,
        development: Any = "auto",
        scoring: Any = None,
        n_jobs: int | None = None,
        random_state: int | None = 0,
    ) -> None:
        self._score, self.k, self.fraction, self.threshold = score, k, fraction, threshold
        self.fdr, self.reserve, self.target, self.on = fdr, reserve, target, on
        self.estimator, self.development, self.scoring = estimator, development, scoring
        self.n_jobs, self.random_state = n_jobs, random_state

    @property
    def needs_labels(self) -> bool:
        return True

    @property
    def scores_(self) -> Array:
        """Every input column's score. Higher is better, and an unused column has 0."""
        return expand_columns(self.columns_, self.column_scores_, self.n_features_in_)

    def streaming_obstacle(self) -> str | None:
        if self._score == "training_error":
            return 'Select("training_error") sorts all values of a column; use another score'
        if self.fdr is not None:
            return "Select(fdr=...) shuffles the labels of all rows; use k or threshold alone"
        return super().streaming_obstacle()

    # scikit-learn calls any attribute named `score`, so that argument is kept as `_score`.
    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__("_score" if name == "score" else name, value)

    def _get_arguments(self) -> dict[str, Any]:
        return {
            name: vars(self)["_score" if name == "score" else name] for name in self.get_defaults()
        }

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = self._score in COUNT_SCORES
        return tags

    def _validate_arguments(self, matrix: Matrix) -> None:
        require_choice(self, "score", SCORES)
        require_choice(self, "target", _TARGET_KINDS)
        require_number(self, "reserve", self.reserve, "between 0 and 1", lambda x: 0 <= x <= 1)
        if self.fdr is not None:
            require_number(self, "fdr", self.fdr, "from 0.001 to 1", lambda x: 0.001 <= x <= 1)
        if self._get_cutoff()[1] is not None:
            super()._validate_arguments(matrix)
        if self._score in COUNT_SCORES:
            hint = 'For signed values use "anova", "correlation" or "training_error".'
            scope = resolve_count_scope(self.on, matrix.layout, matrix.n_columns)
            reject_negative(matrix, scope, repr(self._score), hint)

    def _interpret_target(self, rows: TrainingRows) -> TrainingRows:
        if self.target == "numeric" and rows.y.has_strings:
            raise InputError('Select(target="numeric") needs numbers, but y holds strings.')
        by_score: TargetKind | None = "continuous" if self._score == "correlation" else None
        target = rows.y.with_kind(_TARGET_KINDS[self.target] or rows.y.declared_kind or by_score)
        if self._score == "training_error":
            self.reject_label_sets(target, "Use another score.")
        if target.declared_kind == "single-label":
            target.require_classes(self)
        return replace(rows, target=target)

    def _summarize_rows(self, rows: TrainingRows) -> LabelStatistics:
        target = self._interpret_target(rows).y
        # Whether integers are classes may show only in the merged statistics.
        is_decided = bool(target.declared_kind) or target.has_strings or target.has_fractions
        is_decided |= rows.is_complete and target.classes is None
        return self._summarize_target(rows.matrix, target, is_decided)

    def _summarize_target(
        self, matrix: Matrix, target: Target, is_decided: bool
    ) -> LabelStatistics:
        if is_decided and target.classes is None:
            return TargetStatistics.from_matrix(matrix, target)
        blocks = matrix.layout.blocks if matrix.layout else ()
        only_counts = bool(blocks) and all(block.kind != "numeric" for block in blocks)
        needs_moments = not (only_counts and is_decided and self._score in COUNT_SCORES)
        statistics = ClassStatistics.from_matrix(matrix, target, moments=needs_moments)
        return replace(statistics, may_be_continuous=not is_decided)

    def record_emptied_rows(self, row_indices: Array, n_rows: int) -> None:
        super().record_emptied_rows(row_indices, n_rows)
        if n_emptied := row_indices.size:
            emit_warning(
                f"Select leaves {n_emptied:,} of {n_rows:,} training rows without any "
                "feature (see emptied_rows_). Keep more columns to distinguish them."
            )

    def _rank_columns(self, statistics: LabelStatistics, layout: Layout | None) -> Ranking:
        if isinstance(statistics, ClassStatistics) and statistics.may_be_continuous:
            n_rows = sum(stats.n_rows for stats in statistics.classes.values())
            if is_mostly_unique(len(statistics.classes), n_rows):
                statistics = statistics.to_continuous()
        if isinstance(statistics, TargetStatistics):
            scores = compute_target_scores(self._score, statistics)
            columns = statistics.values.columns
            return self._build_ranking(columns, scores, layout)
        classes = ClassComparison(statistics, layout, self._score in COUNT_SCORES)
        columns, scores = classes.total.columns, classes.compute_scores(self._score)
        ranking = self._build_ranking(columns, scores, layout)
        ranking.classes = classes if len(classes.by_class) > 2 else None
        return ranking

    def _rank_rows(self, rows: TrainingRows) -> Ranking:
        matrix, layout = rows.matrix, rows.matrix.layout
        stumps = SortedColumns(matrix) if self._score == "training_error" else None

        def rank_columns(target: Target) -> Ranking:
            if stumps is None:
                statistics = self._summarize_target(matrix, target, is_decided=True)
                return self._rank_columns(statistics, layout)
            scores = stumps.compute_error_reductions(target)
            return self._build_ranking(stumps.columns, scores, layout)

        ranking = rank_columns(rows.y)
        if stumps and self.reserve and rows.y.classes is not None and rows.y.classes.size > 2:
            by_class = ClassStatistics.from_matrix(matrix, rows.y)
            ranking.classes = ClassComparison(by_class, layout, by_presence=False)
        if self.fdr is not None:
            ranking.eligible = _control_fdr(
                ranking, rank_columns, rows.y, self.fdr, self.random_state
            )
        return ranking

    def _apply_cutoff(self, ranking: Ranking, name: str, value: float | None) -> Array:
        if value is None or name == "threshold":
            return ranking.select_above(value or 0, or_equal=value is not None)
        k = int(value) if name == "k" else max(round_fraction(value, _count_in_scope(ranking)), 1)
        reserved = np.zeros(ranking.columns.size, bool)
        n_classes = len(ranking.classes.by_class) if ranking.classes else 0
        if ranking.classes and self.reserve and n_classes <= k < np.count_nonzero(ranking.eligible):
            quota = max(int(self.reserve * k / n_classes), 1)
            for indices, correlations in ranking.classes.iter_class_correlations():
                is_candidate = (correlations > 0) & ranking.eligible[indices]
                reserved[indices[select_top(correlations, is_candidate, quota)]] = True
        remaining = ranking.eligible & ~reserved
        return reserved | select_top(ranking.scores, remaining, k - int(np.count_nonzero(reserved)))

    def _get_candidate_values(self, ranking: Ranking, name: str) -> list[Any]:
        total = max(_count_in_scope(ranking), 1)
        sizes = np.unique(np.geomspace(max(total // 1000, 1), total, 10).round().astype(int))
        if name == "threshold":
            scores = np.append(np.sort(ranking.scores[ranking.eligible])[::-1], 0)
            return list(np.unique(scores[np.minimum(sizes, scores.size) - 1]))
        return list(sizes if name == "k" else sizes / total)

    def _store_ranking(self, ranking: Ranking) -> None:
        self.columns_, self.column_scores_ = ranking.columns, ranking.scores


def _count_in_scope(ranking: Ranking) -> int:
    return int(np.count_nonzero(get_scope_mask(ranking.scope, ranking.columns)))


def _control_fdr(
    ranking: Ranking, rank: Callable[[Target], Ranking], y: Target, fdr: float, seed: int | None
) -> Array:
    """Return the longest top of the ranking that shuffled labels reach at most `fdr` as often."""
    cutoffs = np.sort(round_scores(ranking.scores[ranking.eligible]))
    n_shuffles, generator = max(_MIN_SHUFFLES, math.ceil(1 / fdr)), np.random.default_rng(seed)
    # The real labels count as one more shuffle, so that no rate is ever estimated as 0.
    null_counts = np.ones(cutoffs.size)
    for _ in range(n_shuffles):
        shuffled = rank(y.take(generator.permutation(len(y))))
        null_scores = np.sort(round_scores(shuffled.scores[ranking.eligible]))
        null_counts += null_scores.size - np.searchsorted(null_scores, cutoffs)
    discovery_counts = cutoffs.size - np.searchsorted(cutoffs, cutoffs)
    passing = cutoffs[(null_counts / (n_shuffles + 1) <= fdr * discovery_counts) & (cutoffs > 0)]
    return ranking.select_above(passing[0] if passing.size else np.inf, or_equal=True)
