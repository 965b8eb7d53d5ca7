"""Counting labels batch by batch, and checking that a model can be trained on them."""

from dataclasses import dataclass

import pyarrow as pa

from sparsefeat.base.messages import emit_warning
from sparsefeat.data.arrow import pack_boolean_array
from sparsefeat.data.target import Target, is_mostly_unique
from sparsefeat.errors import InputError
from sparsefeat.workflows.options import USER_FROM_DIRECTORY


@dataclass
class LabelCounts:
    """The numbers of rows with and without a label."""

    labeled_count: int = 0
    unlabeled_count: int = 0
    first_unlabeled_id: str = ""
    has_label_sets: bool = False

    def add(self, target: Target, ids: pa.Array) -> None:
        self.has_label_sets |= target.kind == "multi-label"
        is_labeled = target.is_labeled
        labeled_count = int(is_labeled.sum())
        if labeled_count < len(target) and not self.unlabeled_count:
            self.first_unlabeled_id = ids[int(is_labeled.argmin())].as_py()
        self.labeled_count += labeled_count
        self.unlabeled_count += len(target) - labeled_count

    def warn_unlabeled(self) -> None:
        if count := self.unlabeled_count:
            subject, verb = ("1 row has", "was") if count == 1 else (f"{count:,} rows have", "were")
            emit_warning(
                f"{subject} no label and {verb} left out (first: {self.first_unlabeled_id})."
            )


def drop_unlabeled_rows(rows: pa.Table | pa.RecordBatch, target: Target) -> tuple[pa.Table, Target]:
    is_labeled = target.is_labeled
    if is_labeled.all():
        return rows, target
    return rows.filter(pack_boolean_array(is_labeled)), target.take(is_labeled)


def check_labels(counts: LabelCounts, classes: list[str], task: str, user: str | None) -> None:
    """Raise `InputError` unless the labels can be learned, and warn of rows without a label.

    `task` is "auto" if classification was inferred and not requested.
    """
    if not counts.labeled_count:
        expected = "a number as its label" if task == "regression" else "a label"
        raise InputError(f"No row has {expected}. Check label= and task=.")
    counts.warn_unlabeled()
    if counts.has_label_sets and not classes:
        raise InputError("Every row has an empty set of labels, so there is nothing to learn.")
    if len(classes) == 1 and not counts.has_label_sets:
        fix = "Add examples of another class."
        if user == USER_FROM_DIRECTORY:
            fix = "user='folder' requires a directory for each class inside each user's."
        raise InputError(
            f"Every row has the label {classes[0]!r}, and a classifier needs at least two "
            f"classes. {fix}"
        )
    # Rare tags are usual: there may be more tags than rows.
    may_be_ids = task == "auto" and not counts.has_label_sets
    if may_be_ids and is_mostly_unique(len(classes), counts.labeled_count):
        raise InputError(
            f"The label column has {len(classes):,} distinct values in {counts.labeled_count:,} "
            "rows, too many for classes. Check label=, split lists of tags with label_separator=, "
            "or confirm with task='classes'."
        )
