"""Choosing features or templates by retraining a model: ablation, forward and backward search."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.steps.selection.search_base import TIE_DIGITS, Search, SubsetScorer


@dataclass(eq=False, repr=False)
class Ablation(Search):
    """Retrain without each feature or template, and drop those that do not affect the score.

    Two copies of a needed feature are each dispensable alone. So those that seem dispensable are
    tried once more as they leave, one by one, and the last copy stays. One unit always stays.

    Parameters
    ----------
    estimator : estimator, optional
        Any classifier or regressor; a linear model by default.
    min_loss : float
        A unit stays if the score falls by at least this without it.
    by : {"auto", "feature", "template"}
        The unit. "auto" is the template after a featurizer, and otherwise the column.
    on : template, kind, column numbers or a list of these, optional
        The columns to search; the rest is kept.
    development : "auto", float, int, boolean mask or splitter
        A fraction of rows to hold out, a number of folds, or the development rows themselves.
    scoring : str or callable, optional
        A scikit-learn scorer. The default is accuracy (balanced if one class has over 90% of the
        rows), or R² for a numeric target.
    max_fits : int or None
        A search that may take more fits is rejected before it starts. This one takes two per unit
        and fold at most.
    n_jobs, random_state
        The fits that run at once, and the seed of the split.

    Attributes
    ----------
    units_, chosen_ : list
        The column numbers or template names that were tried, and those that stay.
    losses_ : array
        For each of `units_`, how far the score falls without it alone.
    full_score_, score_, n_fits_
        The score with all units and with the chosen ones, and the fits it took.

    Examples
    --------
    >>> import sparsefeat as sf
    >>> X = [[1, 1, 1], [1, 1, 0], [0, 0, 1], [0, 0, 0]] * 5
    >>> sf.Ablation().fit(X, ["spam", "spam", "ham", "ham"] * 5).chosen_
    [0]
    """

    min_loss: float = 0.005

    def _count_max_subsets(self, n_units: int) -> int:
        return 2 * n_units

    def _search(self, scorer: SubsetScorer) -> Array:
        active = np.ones(len(scorer.units), bool)
        self.score_ = self.full_score_
        scores = scorer.score_toggles(active, range(active.size))
        self.losses_ = _compute_decrease(self.score_, scores)
        # Remove in order of increasing loss; among ties, the later unit first.
        for unit in np.argsort(-self.losses_, kind="stable")[::-1]:
            if self.losses_[unit] >= self.min_loss or active.sum() == 1:
                break
            score = float(scorer.score_toggles(active, [unit])[0])
            if _compute_decrease(self.score_, score) < self.min_loss:
                active[unit], self.score_ = False, score
        return active


@dataclass(eq=False, repr=False)
class ForwardSearch(Search):
    """Start from nothing, and keep adding the feature or template that helps most.

    It suits a few features out of many, and misses features that help only together. Choosing k
    of n units takes about k times n fits per fold. Of equals, the earlier unit is added.

    Parameters
    ----------
    estimator : estimator, optional
        Any classifier or regressor; a linear model by default.
    k : int, optional
        Choose this many units. Without it, `min_gain` ends the search.
    min_gain : float
        After the first, a unit is added if the score rises by at least this.
    by, on, development, scoring, max_fits, n_jobs, random_state
        As in `Ablation`.

    Attributes
    ----------
    path_ : list
        Each unit that was added, in order, with the score after it.
    units_, chosen_, full_score_, score_, n_fits_
        As in `Ablation`.

    Examples
    --------
    >>> import sparsefeat as sf
    >>> X = [[1, 1], [0, 1], [1, 0], [0, 0]] * 5
    >>> sf.ForwardSearch().fit(X, ["spam", "spam", "ham", "ham"] * 5).path_
    [(1, 1.0)]
    """

    k: int | None = None
    min_gain: float = 0.005

    def _count_max_subsets(self, n_units: int) -> int:
        return _count_stepwise_subsets(n_units, min(self.k or n_units, n_units))

    def _search(self, scorer: SubsetScorer) -> Array:
        active = np.zeros(len(scorer.units), bool)
        self.path_: list[tuple[Any, float]] = []
        self.score_ = -np.inf
        for _ in range(min(self.k or active.size, active.size)):
            unit, score = _find_best_toggle(scorer, active, np.flatnonzero(~active))
            if self.k is None and _compute_decrease(score, self.score_) < self.min_gain:
                break
            active[unit], self.score_ = True, score
            self.path_.append((scorer.units.names[unit], score))
        return active


@dataclass(eq=False, repr=False)
class BackwardSearch(Search):
    """Start from everything, and keep removing the feature or template that contributes least.

    It keeps features that help only together, and takes up to n² / 2 fits per fold for n units.
    Of equals, the later unit is removed.

    Parameters
    ----------
    estimator : estimator, optional
        Any classifier or regressor; a linear model by default.
    k : int, optional
        Keep this many units. Without it, `min_loss` ends the search.
    min_loss : float
        Stop when every removal would put the score at least this far below the best so far.
    by, on, development, scoring, max_fits, n_jobs, random_state
        As in `Ablation`.

    Attributes
    ----------
    path_ : list
        Each unit that was removed, in order, with the score after it.
    units_, chosen_, full_score_, score_, n_fits_
        As in `Ablation`.

    Examples
    --------
    >>> import sparsefeat as sf
    >>> X = [[1, 1], [0, 1], [1, 0], [0, 0]] * 5
    >>> sf.BackwardSearch().fit(X, ["spam", "spam", "ham", "ham"] * 5).chosen_
    [1]
    """

    k: int | None = None
    min_loss: float = 0.005

    def _count_max_subsets(self, n_units: int) -> int:
        return _count_stepwise_subsets(n_units, max(n_units - (self.k or 1), 0))

    def _search(self, scorer: SubsetScorer) -> Array:
        active = np.ones(len(scorer.units), bool)
        self.path_: list[tuple[Any, float]] = []
        self.score_ = best_score = self.full_score_
        for _ in range(active.size - (self.k or 1)):
            unit, score = _find_best_toggle(scorer, active, np.flatnonzero(active)[::-1])
            if self.k is None and _compute_decrease(best_score, score) >= self.min_loss:
                break
            active[unit], self.score_, best_score = False, score, max(best_score, score)
            self.path_.append((scorer.units.names[unit], score))
        return active


def _find_best_toggle(scorer: SubsetScorer, active: Array, toggled: Array) -> tuple[int, float]:
    scores = scorer.score_toggles(active, toggled)
    return int(toggled[scores.argmax()]), float(scores.max())


def _compute_decrease(before: float, after: Any) -> Array:
    return np.asarray(np.round(before - after, TIE_DIGITS))


def _count_stepwise_subsets(n_units: int, n_rounds: int) -> int:
    """Return the trials in rounds that each try one unit fewer than the last."""
    return n_rounds * (2 * n_units - n_rounds + 1) // 2
