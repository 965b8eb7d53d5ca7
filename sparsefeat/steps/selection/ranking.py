"""The base of pruning and selection: rank the columns in use, then apply a cutoff."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.base.arguments import require_number
from sparsefeat.base.step import IncrementalTransformer, Selector, Statistics
from sparsefeat.data.csr import choose_index_dtype
from sparsefeat.data.layout import Layout
from sparsefeat.data.matrix import ColumnSet, Matrix
from sparsefeat.data.reindex import ColumnReindex
from sparsefeat.data.rows import TrainingRows
from sparsefeat.errors import SpecError
from sparsefeat.kernels.statistics import mark_emptied_rows
from sparsefeat.steps.cross_validation import ValidatingStep
from sparsefeat.steps.scope import get_scope_mask, invert_scope, resolve_scope
from sparsefeat.steps.scores import ClassComparison

_CUTOFF_RULES: dict[str, tuple[str, Callable[[float], Any]]] = {
    "k": ("a positive integer", lambda k: k >= 1 and k % 1 == 0),
    "min_count": ("a non-negative integer", lambda count: count >= 0 and count % 1 == 0),
    "fraction": ("between 0 and 1", lambda fraction: 0 <= fraction <= 1),
    "threshold": ("a finite number", np.isfinite),
}
# Scores are compared without their last 22 bits, which leaves nine digits.
_NOISE_BITS = 22


@dataclass
class Ranking:
    """The `scores` of the `columns` in use. Only the `eligible` ones compete."""

    columns: Array
    scores: Array
    eligible: Array
    scope: Array
    n_columns: int
    # Set for three or more classes, each of which gets a quota of the columns.
    classes: ClassComparison | None = None

    def select_above(self, threshold: float, or_equal: bool) -> Array:
        compare = np.greater_equal if or_equal else np.greater
        is_above = compare(round_scores(self.scores), round_scores([threshold]))
        return np.asarray(is_above & self.eligible)

    def get_kept_columns(self, is_selected: Array) -> Array:
        """Return the columns in the mask `is_selected`, and those outside `scope`."""
        kept, unscoped = self.columns[is_selected], invert_scope(self.scope, self.n_columns)
        if unscoped.size:
            kept = np.insert(kept, np.searchsorted(kept, unscoped), unscoped)
        return np.asarray(kept, choose_index_dtype(0, self.n_columns))


class RankingSelector(Selector, IncrementalTransformer, ValidatingStep):
    """Base of the selectors that apply a fixed or cross-validated cutoff to a ranking."""

    # The names of the mutually exclusive cutoff parameters.
    cutoff_names: ClassVar[tuple[str, ...]]
    on: Any

    @property
    def needs_labels(self) -> bool:
        return self._tunes_cutoff()

    def streaming_obstacle(self) -> str | None:
        if not self._tunes_cutoff():
            return None
        name = self._get_cutoff()[0]
        return f"{type(self).__name__} tunes {name} on all rows; pass a single number"

    def compute_statistics(self, rows: TrainingRows) -> Statistics:
        self._validate_arguments(rows.matrix)
        return rows if self.streaming_obstacle() else self._summarize_rows(rows)

    def find_emptied_rows(self, matrix: Matrix) -> Array:
        n_columns = matrix.n_columns
        biases = invert_scope(resolve_scope(None, matrix.layout, n_columns), n_columns)
        ignored = ColumnSet(n_columns, biases.astype(matrix.indices.dtype))
        is_emptied = np.zeros(matrix.shape[0], bool)
        mark_emptied_rows(
            matrix.indptr, matrix.indices, self._kept_set.table, ignored.table, is_emptied
        )
        return np.flatnonzero(is_emptied)

    def record_emptied_rows(self, row_indices: Array, n_rows: int) -> None:
        self.emptied_rows_ = row_indices

    def _validate_arguments(self, matrix: Matrix) -> None:
        name, value = self._get_cutoff()
        if not (isinstance(value, str) and value == "auto"):
            rule, is_valid = _CUTOFF_RULES[name]
            for number in (list(value) if self._tunes_cutoff() else []) or [value]:
                require_number(self, name, number, f'{rule}, a list of them, or "auto"', is_valid)

    def _summarize_rows(self, rows: TrainingRows) -> Any:
        raise NotImplementedError

    def _rank_columns(self, statistics: Any, layout: Layout | None) -> Ranking:
        raise NotImplementedError

    def _build_ranking(self, columns: Array, scores: Array, layout: Layout | None) -> Ranking:
        scope = resolve_scope(self.on, layout, self.n_features_in_)
        return Ranking(columns, scores, get_scope_mask(scope, columns), scope, self.n_features_in_)

    def _rank_rows(self, rows: TrainingRows) -> Ranking:
        return self._rank_columns(self._summarize_rows(rows), rows.matrix.layout)

    def _apply_cutoff(self, ranking: Ranking, name: str, value: float) -> Array:
        """Return a mask of the ranking's columns that stay when argument `name` is `value`."""
        raise NotImplementedError

    def _get_candidate_values(self, ranking: Ranking, name: str) -> list[Any]:
        """Return the values to try for "auto"."""
        raise NotImplementedError

    def _store_ranking(self, ranking: Ranking) -> None:
        """Set the public attributes that describe `ranking`."""

    def _reindex_columns(self, reindex: ColumnReindex) -> ColumnReindex:
        # The scores describe the columns of the fit. They are dropped, as in a model file.
        kept = self.kept_
        self.reset()
        self.n_features_in_, self.kept_ = reindex.n_columns, kept
        return super()._reindex_columns(reindex)

    def _get_cutoff(self) -> tuple[str, Any]:
        """Return the name and value of the cutoff parameter that is set."""
        defaults, arguments = self.get_defaults(), self._get_arguments()
        names = [
            name
            for name in self.cutoff_names
            if (value := arguments[name]) is not None
            and (np.iterable(value) or value != defaults[name])
        ]
        if len(names) > 1:
            raise SpecError(f"{type(self).__name__} takes one of {' and '.join(names)}, not more.")
        name = names[0] if names else self.cutoff_names[0]
        return name, (arguments if names else defaults)[name]

    def _tunes_cutoff(self) -> bool:
        arguments, searchable = self._get_arguments(), str | list | tuple | range | np.ndarray
        return any(isinstance(arguments[name], searchable) for name in self.cutoff_names)

    def _interpret_target(self, rows: TrainingRows) -> TrainingRows:
        """Return `rows` with the target kind that this step's arguments declare."""
        return rows

    def _finalize(self, statistics: Any, layout: Layout | None) -> None:
        name, value = self._get_cutoff()
        if isinstance(statistics, TrainingRows):
            # The kind is decided once, so that it is the same in every fold.
            rows = self._interpret_target(statistics)
            ranking = self._rank_rows(rows)
            if self._tunes_cutoff():
                if isinstance(value, str):
                    value = self._get_candidate_values(ranking, name)
                value = self._tune_cutoff(ranking, name, list(value), rows)
        else:
            ranking = self._rank_columns(statistics, layout)
        setattr(self, f"{name}_", value)
        self._store_ranking(ranking)
        self.kept_ = ranking.get_kept_columns(self._apply_cutoff(ranking, name, value))

    def _tune_cutoff(
        self, ranking: Ranking, name: str, values: list[Any], rows: TrainingRows
    ) -> Any:
        def generate_candidates(train: TrainingRows) -> Iterator[Array]:
            fold = self._rank_rows(train)
            return (
                fold.get_kept_columns(self._apply_cutoff(fold, name, value)) for value in values
            )

        scores = self._build_validator(rows).score_candidates(generate_candidates)
        self.candidates_, self.development_scores_ = np.array(values), scores
        scores = round_scores(np.nan_to_num(scores, nan=-np.inf))
        best_values = self.candidates_[scores == scores.max()]
        sizes = [self._apply_cutoff(ranking, name, value).sum() for value in best_values]
        return best_values[np.argmin(sizes)].item()


def round_scores(scores: Any) -> Array:
    """Return scores without the digits that depend on the order of summation."""
    bits = np.array(scores, np.float64).view(np.int64)
    bits += 1 << (_NOISE_BITS - 1)
    bits &= -1 << _NOISE_BITS
    return bits.view(np.float64)


def select_top(scores: Array, eligible: Array, k: int) -> Array:
    """Return a mask of the `k` best eligible scores. Among equals, the earlier one wins."""
    if k >= np.count_nonzero(eligible):
        return eligible.copy()
    if k <= 0:
        return np.zeros(scores.size, bool)
    eligible_scores = scores[eligible]
    eligible_scores.sort()
    cutoff = round_scores(eligible_scores[[-k]])
    del eligible_scores
    scores = round_scores(scores)
    is_selected: Array = (scores > cutoff) & eligible
    tied = np.flatnonzero((scores == cutoff) & eligible)
    is_selected[tied[: k - np.count_nonzero(is_selected)]] = True
    return is_selected


def round_fraction(fraction: float, total: int) -> int:
    """Return a fraction of a count, rounded half up."""
    return int(round(fraction * total, 6) + 0.5)
