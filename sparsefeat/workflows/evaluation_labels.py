"""The labels that a fitted model is compared with. Placeholders among them are missing labels."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pyarrow as pa

from sparsefeat.data.labels import normalize_label
from sparsefeat.data.target import Target
from sparsefeat.errors import InputError
from sparsefeat.workflows.label_checks import LabelCounts, drop_unlabeled_rows
from sparsefeat.workflows.labels import count_classes
from sparsefeat.workflows.messages import format_names

# What data sets write for a withheld label, as `normalize_label` returns it.
_PLACEHOLDERS = {"-1", "-100", "?", "-", "n/a", "na", "nan", "null", "unlabeled", "unlabelled"}


class EvaluationLabels:
    """Selects the labeled rows of each batch, and then checks the labels as a whole."""

    def __init__(self, classes: list[str]) -> None:
        self.counts, self._classes = LabelCounts(), set(classes)
        self._label_counts, self._has_other_number = Counter[str](), False

    def select_labeled(self, rows: pa.Table | pa.RecordBatch) -> tuple[pa.Table, Target]:
        target = Target.from_arrow(rows["label"])
        self._label_counts.update(count_classes(target))
        if (classes := target.classes) is None:
            self._has_other_number |= bool((target.values[target.is_labeled] != -1).any())
        elif target.kind == "single-label":
            is_placeholder = np.array([*map(self._is_placeholder, classes.tolist()), True])
            codes = np.where(is_placeholder[target.values], -1, target.values)
            target = Target.from_codes(codes, classes)
        elif any(map(self._is_placeholder, classes.tolist())):
            is_placeholder = np.array(list(map(self._is_placeholder, classes.tolist())))
            target = replace(
                target, missing_rows=~target.is_labeled | target.indicator @ is_placeholder
            )
        self.counts.add(target, rows["id"])
        return drop_unlabeled_rows(rows, target)

    def check_labels(self) -> None:
        """Raise `InputError` if the labels cannot give valid metrics, and warn of missing ones."""
        labels, labeled_count = self._label_counts.keys(), self.counts.labeled_count
        placeholders = sorted(filter(self._is_placeholder, labels))
        if not self._classes and not self._has_other_number and labeled_count > 1:
            placeholders, labeled_count = ["-1"], 0
        if not labeled_count:
            cause = f": {format_names(placeholders)} marks a missing label" if placeholders else ""
            raise InputError(
                f"No row of the input has a label{cause}, so there is nothing to compare with."
            )
        is_signed = set(map(normalize_label, labels)) in ({"-1", "1"}, {"-1", "+1"})
        if is_signed and set(map(normalize_label, self._classes)) == {"0", "1"}:
            raise InputError(
                "The input has the labels -1 and 1, and the model has the classes 0 and 1. "
                "Replace -1 by 0, or remove it if it marks a missing label."
            )
        self.counts.warn_unlabeled()

    def _is_placeholder(self, label: str) -> bool:
        return label not in self._classes and normalize_label(label) in _PLACEHOLDERS
