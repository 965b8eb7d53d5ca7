"""The class factors of a template as streams, for the explicit matrices of f(x, y)."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.data.hashing import HashStream, cross_streams, hash_entries
from sparsefeat.data.spans import Spans
from sparsefeat.data.strings import format_category
from sparsefeat.errors import InputError, suggest_name
from sparsefeat.features.plan import count_pairs_within_limit
from sparsefeat.templates.base import Block


def list_candidate_classes(blocks: Sequence[Block], labels: Iterable[Any] | None) -> list[Any]:
    """Return the distinct labels in order or, without labels, the classes the template names."""
    if labels is None:
        factors = (block.class_factor for block in blocks if block.class_factor)
        labels = [name for factor in factors for name in factor.get_known_classes()]
    distinct = (label.item() if isinstance(label, np.generic) else label for label in set(labels))
    by_name = {format_category(label): label for label in sorted(distinct, key=repr)}
    if "" in by_name:
        raise InputError("y has a missing label. Remove the rows without a label.")
    is_numeric = not any(isinstance(label, str) for label in by_name.values())
    return sorted(by_name.values(), key=None if is_numeric else format_category)


class ClassStreams:
    """Each block's class features, as a stream with one row per class."""

    def __init__(self, blocks: Sequence[Block], classes: Sequence[Any]) -> None:
        if not len(classes):
            raise InputError(
                "The candidate classes are not known. Call fit(records, y) first, or pass classes=."
            )
        self._blocks = blocks
        self._index_by_name = {format_category(label): index for index, label in enumerate(classes)}
        self._streams = {}
        for factor in {block.class_factor for block in blocks if block.class_factor}:
            features = factor.features(classes)
            values = [value for row in features for value in row.values()]
            spans = Spans.from_lists(
                [list(row) for row in features], None if set(values) <= {1} else values
            )
            self._streams[factor] = hash_entries(spans, factor.namespace)

    def encode_labels(self, labels: Sequence[Any]) -> Array:
        """Return each label's index among the classes."""
        try:
            index_by_label = {
                label: self._index_by_name[format_category(label)] for label in set(labels)
            }
        except KeyError as error:
            label = error.args[0]
            raise InputError(
                f"Unknown class {label!r}. {suggest_name(label, self._index_by_name)}"
            ) from None
        return np.fromiter(map(index_by_label.__getitem__, labels), np.int64, len(labels))

    def cross_with_classes(
        self, streams: Sequence[HashStream], class_indices: Array, n_records: int
    ) -> list[HashStream]:
        """Cross each block's stream with the features of each row's class."""
        result = []
        for block, stream in zip(self._blocks, streams, strict=True):
            if block.class_factor:
                class_stream = self._streams[block.class_factor].take(class_indices)
                sizes = count_pairs_within_limit(stream, class_stream, block, n_records)
                # A block without inputs is empty in all but one segment of a long text.
                is_constant = not block.inputs and stream.hashes.size > 0
                stream = class_stream if is_constant else cross_streams(stream, class_stream, sizes)
            result.append(stream)
        return result
