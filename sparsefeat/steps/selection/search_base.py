"""The base of the searches: their units, the scoring of subsets and the cost estimate."""

import logging
import time
from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.base.arguments import require_choice, require_count, require_number
from sparsefeat.base.step import Selector
from sparsefeat.data.layout import Layout
from sparsefeat.data.matrix import ColumnSet, Matrix
from sparsefeat.data.rows import TrainingRows
from sparsefeat.errors import InputError, LimitError, SpecError
from sparsefeat.steps.cross_validation import CrossValidator, ValidatingStep, declare_target_kind
from sparsefeat.steps.scope import get_scope_mask, invert_scope, resolve_scope

_LOGGER = logging.getLogger("sparsefeat")
_WARNING_SECONDS = 60
# Means of the same scores in another order differ in their last digits, and are a tie.
TIE_DIGITS = 12


class CandidateColumnGroups:
    """The items that a search keeps or drops: single columns, or all blocks of one name."""

    def __init__(self, matrix: Matrix, on: Any, by: str) -> None:
        layout, scope = matrix.layout, resolve_scope(on, matrix.layout, matrix.n_columns)
        used = ColumnSet(matrix.n_columns, matrix.indices).columns()
        self.fixed = invert_scope(scope, matrix.n_columns)
        self.columns = used[get_scope_mask(scope, used)]
        self.names: list[Any]
        if layout is None or by == "feature":
            if by == "template":
                raise SpecError(
                    "by='template' needs the blocks of a template. Put the step in an "
                    "sf.Pipeline after sf.Featurizer, or use by='feature'."
                )
            self.plural_name, self.names = "features", self.columns.tolist()
            self.unit_indices = np.arange(self.columns.size)
            return
        blocks = np.searchsorted(layout.bounds, self.columns, "right") - 1
        names = [layout.blocks[block].name for block in np.unique(blocks)]
        self.plural_name, self.names = "templates", list(dict.fromkeys(names))
        index_by_name = {name: index for index, name in enumerate(self.names)}
        unit_by_block = [index_by_name.get(block.name, -1) for block in layout.blocks]
        self.unit_indices = np.array(unit_by_block, int)[blocks]

    def __len__(self) -> int:
        return len(self.names)

    def get_columns(self, active: Array) -> Array:
        """Return the columns that stay with the units marked in the mask `active`."""
        return np.sort(np.concatenate([self.fixed, self.columns[active[self.unit_indices]]]))


class SubsetScorer:
    """Scores sets of units on development data, and counts the fits."""

    def __init__(self, units: CandidateColumnGroups, validator: CrossValidator) -> None:
        self.units, self.validator, self.n_fits = units, validator, 0

    def score(self, active: Array) -> float:
        return float(self.score_toggles(active, [None])[0])

    def score_toggles(self, active: Array, toggled: Sequence[int | None] | Array) -> Array:
        """Return the score of `active` with each unit of `toggled` toggled in turn."""

        def generate_candidates(_: TrainingRows) -> Iterator[Array]:
            for unit in toggled:
                yield self.units.get_columns(active ^ (np.arange(active.size) == unit))

        self.n_fits += len(toggled) * len(self.validator.folds)
        scores = self.validator.score_candidates(generate_candidates)
        if not np.isfinite(scores).all():
            raise InputError(
                "A score on the development rows is not a finite number. Hold out more rows, or "
                "choose another scoring."
            )
        return scores.round(TIE_DIGITS)


@dataclass(eq=False, repr=False)
class TrainingSelector(Selector, ValidatingStep):
    """A selector that trains models to decide, and so takes sample weights."""

    @property
    def needs_labels(self) -> bool:
        return True

    estimator: Any = None
    _: KW_ONLY
    on: Any = None
    development: Any = "auto"
    scoring: Any = None
    n_jobs: int | None = None
    random_state: int | None = 0

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Choose among the columns of a sparse or dense matrix."""
        self._fit_rows(self._validate_rows(X, y, sample_weight))
        return self


@dataclass(eq=False, repr=False, kw_only=True)
class Search(TrainingSelector):
    """Base of the searches. A subclass implements `_count_max_subsets` and `_search`."""

    by: str = "auto"
    max_fits: int | None = 100_000

    def _finalize(self, statistics: TrainingRows, layout: Layout | None) -> None:
        require_choice(self, "by", ("auto", "feature", "template"))
        self._validate_arguments()
        units = CandidateColumnGroups(statistics.matrix, self.on, self.by)
        rows = declare_target_kind(statistics, self.estimator)
        scorer = SubsetScorer(units, self._build_validator(rows))
        self._check_cost(scorer)
        active = self._search(scorer) if len(units) else np.zeros(0, bool)
        self.kept_ = units.get_columns(active)
        self.units_, self.n_fits_ = units.names, scorer.n_fits
        self.chosen_ = [units.names[unit] for unit in np.flatnonzero(active)]

    def _check_cost(self, scorer: SubsetScorer) -> None:
        n_units, n_folds = len(scorer.units), len(scorer.validator.folds)
        n_fits = (2 + self._count_max_subsets(n_units)) * n_folds
        units = f"{n_units:,} {scorer.units.plural_name}"
        cost = f"{type(self).__name__} on {units} takes up to {n_fits:,} fits"
        if self.max_fits is not None and n_fits > self.max_fits:
            raise LimitError(
                f"{cost}, and max_fits is {self.max_fits:,}. Put Select or L1Select before it, "
                "search by template, or raise max_fits."
            )
        all_active = np.ones(n_units, bool)
        self.full_score_ = scorer.score(all_active)
        # Timed on a second run, since the first also loads kernels and starts workers.
        start = time.perf_counter()
        scorer.score(all_active)
        seconds = (time.perf_counter() - start) / n_folds * n_fits
        level = logging.WARNING if seconds > _WARNING_SECONDS else logging.INFO
        _LOGGER.log(level, "%s, or %s s at the measured time per fit.", cost, f"{seconds:,.0f}")

    def _validate_arguments(self) -> None:
        for name, value in self._get_arguments().items():
            if name in ("k", "max_fits") and value is not None:
                require_count(self, name)
            elif name in ("min_loss", "min_gain"):
                require_number(self, name, value, "finite", np.isfinite)

    def _count_max_subsets(self, n_units: int) -> int:
        raise NotImplementedError

    def _search(self, scorer: SubsetScorer) -> Array:
        """Return a mask of the units that stay."""
        raise NotImplementedError
