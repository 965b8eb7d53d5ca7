"""The interface of steps that drop training rows."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.base.messages import emit_warning
from sparsefeat.base.step import Step, convert_output
from sparsefeat.data.rows import TrainingRows
from sparsefeat.data.target import Target
from sparsefeat.errors import InputError


@dataclass(frozen=True, eq=False)
class RowDecisions:
    """The rows that a filter drops from `n_rows`, and why. `+` appends the next batch's."""

    n_rows: int
    dropped_rows: Array
    reasons: list[str]
    kept_classes: frozenset[Any] = frozenset()
    dropped_classes: frozenset[Any] = frozenset()

    def __add__(self, other: RowDecisions) -> RowDecisions:
        return RowDecisions(
            self.n_rows + other.n_rows,
            np.append(self.dropped_rows, self.n_rows + other.dropped_rows),
            self.reasons + other.reasons,
            self.kept_classes | other.kept_classes,
            self.dropped_classes | other.dropped_classes,
        )


class RowFilter(Step):
    """A step that drops training rows, and has no effect at prediction.

    A subclass implements `find_dropped_rows`. There is no `transform`, so that a pipeline which
    cannot drop labels along with rows rejects the filter instead of skipping it.
    """

    uses_available_labels = True
    # True where the decision is an estimate: a class that is unusual as a whole is not noise.
    preserves_classes: ClassVar[bool] = False
    dropped_rows_: Array
    reasons_: list[str]

    @property
    def kept_rows_(self) -> Array:
        return np.delete(np.arange(self.n_rows_), self.dropped_rows_)

    def find_dropped_rows(self, rows: TrainingRows) -> dict[int, str]:
        """Return the index of each row to drop, with the reason. It follows `finalize`."""
        raise NotImplementedError

    def decide_rows(self, rows: TrainingRows) -> RowDecisions:
        """Run `find_dropped_rows` on a batch, and record which classes that affects."""
        reasons = self.find_dropped_rows(rows) if len(rows) else {}
        keep = np.ones(len(rows), bool)
        keep[list(reasons)] = False
        target = self._get_class_target(rows.target)
        kept_classes = dropped_classes = frozenset[Any]()
        if target is not None and target.classes is not None and target.kind == "single-label":
            kept_counts = np.bincount(target.values[keep], minlength=target.classes.size)
            is_lost = (kept_counts == 0) & (target.class_counts > 1)
            if self.preserves_classes and keep.any() and is_lost.any():
                keep |= is_lost[target.values]
                classes = _format_classes(target.classes[is_lost].tolist())
                self.warn(f"would remove every row of {classes}, so it keeps them")
            kept_classes, dropped_classes = (
                frozenset(target.classes[np.unique(target.values[mask])].tolist())
                for mask in (keep, ~keep)
            )
        dropped = np.flatnonzero(~keep)
        ordered_reasons = [reasons[row] for row in dropped.tolist()]
        return RowDecisions(len(rows), dropped, ordered_reasons, kept_classes, dropped_classes)

    def record_decisions(self, decisions: RowDecisions) -> None:
        """Store the merged decisions of all batches. Raise if no row is left."""
        self.n_rows_ = decisions.n_rows
        self.dropped_rows_, self.reasons_ = decisions.dropped_rows, decisions.reasons
        if 0 < decisions.n_rows == len(self.reasons_):
            raise InputError(
                f"{self!r} drops every row of {decisions.n_rows:,}; the first because "
                f"{self.reasons_[0]}. Loosen the filter, or remove it."
            )
        if lost := sorted(decisions.dropped_classes - decisions.kept_classes):
            classes = _format_classes(lost)
            self.warn(f"removed every row of {classes}, which no model can now predict")

    def fit(self, X: object, y: object = None) -> Self:
        """Find the rows to drop, without returning the others."""
        self._filter_input(X, y)
        return self

    def fit_resample(self, X: object, y: object = None) -> tuple[Any, Array | None]:
        """Return the kept rows, as a canonical `csr_array`, and their labels."""
        rows = self._filter_input(X, y).take(self.kept_rows_)
        return convert_output(rows.matrix), None if rows.target is None else rows.target.labels

    def warn(self, message: str) -> None:
        emit_warning(f"{type(self).__name__} {message}.")

    def _get_class_target(self, target: Target | None) -> Target | None:
        """Return the target as this filter interprets it."""
        return target

    def _filter_input(self, X: object, y: object) -> TrainingRows:
        rows = self._validate_rows(X, y)
        self._fit_rows(rows)
        self.record_decisions(self.decide_rows(rows))
        return rows


def _format_classes(classes: list[object]) -> str:
    names = ", ".join(map(repr, classes[:5]))
    suffix = f" and {len(classes) - 5:,} more" if len(classes) > 5 else ""
    return f"class{'es' if len(classes) > 1 else ''} {names}{suffix}"
