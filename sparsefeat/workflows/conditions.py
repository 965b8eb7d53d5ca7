"""Detecting the properties of training data on which a recipe's defaults depend."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparsefeat.data.arrow import to_numpy, unpack_boolean_array
from sparsefeat.data.target import Target
from sparsefeat.linear_model.user_classes import infer_user_classes, list_user_labels
from sparsefeat.recipes.conditions import Condition
from sparsefeat.workflows.folds import encode_column
from sparsefeat.workflows.roles import UNSPACED_LETTER, Roles
from sparsefeat.workflows.sources import combine_chunks
from sparsefeat.workflows.training_input import TrainingInput

MANY_CLASSES = 100
_MAX_SHORT_TEXT_LENGTH = 400
# Character n-grams triple the stored values, and gain little with this many characters in all.
_MAX_SHORT_TEXT_TOTAL = 8_000_000
# A handful of rows gives no evidence for anything but words, which explain themselves best.
_MIN_ROWS = 50
_SAMPLE_ROWS = 500
_MIN_ORDINAL_CLASSES = 5
# Of the numeric columns' variance between classes, a linear trend explains at least this fraction.
_MIN_TREND_FRACTION = 0.6
_MAX_IN_MEMORY_SHARD_INPUT = 32 * 2**20


def detect_conditions(
    data: TrainingInput, roles: Roles, is_sharded: bool = False
) -> set[Condition]:
    """Return what holds for `data`, which for shards is only the head of the input."""
    target = data.target
    if data.task == "regression" or target is None or target.classes is None:
        return set()
    is_single_label = target.kind == "single-label"
    flags = {
        Condition.SINGLE_LABEL: is_single_label,
        Condition.LABEL_SETS: not is_single_label,
        Condition.MANY_CLASSES: target.classes.size >= MANY_CLASSES,
        Condition.USER_CLASSES: bool(roles["USER"]) and _has_user_classes(data, target),
        Condition.ORDINAL_CLASSES: is_single_label and _is_ordinal(data, target, roles["NUMBERS"]),
        Condition.NO_TEXT: not roles["TEXT"],
        Condition.LARGE_SHARDS: is_sharded
        and max(data.source.total_bytes or 0, data.rows.nbytes) > _MAX_IN_MEMORY_SHARD_INPUT,
    }
    texts = [combine_chunks(data.rows[name]).drop_null() for name in roles["TEXT"]]
    texts = [column for column in texts if pa.types.is_string(column.type) and len(column)]
    if texts and (len(data.rows) >= _MIN_ROWS or flags[Condition.LARGE_SHARDS]):
        flags |= _describe_texts(texts, len(data.rows))
        flags[Condition.SHORT_TEXT] &= not flags[Condition.LARGE_SHARDS]
    return {condition for condition, holds in flags.items() if holds}


def link_ordinal_classes(classes: Sequence[str]) -> dict[str, str]:
    """Return the next smaller class of each integer class but the smallest."""
    ordered = sorted(classes, key=int)
    return dict(zip(ordered[1:], ordered, strict=False))


def _describe_texts(columns: list[pa.Array], row_count: int) -> dict[Condition, bool]:
    lengths = [int(to_numpy(pc.utf8_length(column), np.int32).sum()) for column in columns]
    is_short = sum(lengths) <= _MAX_SHORT_TEXT_LENGTH * row_count
    main_text = columns[int(np.argmax(lengths))]
    sample = main_text[:: max(1, len(main_text) // _SAMPLE_ROWS)]
    is_unspaced = unpack_boolean_array(pc.match_substring_regex(sample, UNSPACED_LETTER))
    return {
        Condition.SHORT_TEXT: is_short and sum(lengths) <= _MAX_SHORT_TEXT_TOTAL,
        Condition.LONG_TEXT: not is_short,
        Condition.UNSPACED_SCRIPT: bool(is_unspaced.mean() > 0.5),
    }


def _has_user_classes(data: TrainingInput, target: Target) -> bool:
    labeled = target.take(target.is_labeled)
    users = encode_column(data.rows, data.user_column)[target.is_labeled, None]
    label_users, class_indices = list_user_labels(users, labeled)
    assert label_users is not None
    return infer_user_classes(label_users, class_indices, labeled.class_counts.size) is not None


def _is_ordinal(data: TrainingInput, target: Target, number_columns: Sequence[str]) -> bool:
    """Return whether the classes are integers along which the numeric columns have a trend."""
    names = [] if target.classes is None else target.classes.tolist()
    is_integer = all(re.fullmatch(r"-?[0-9]{1,9}", name) for name in names)
    if not (_MIN_ORDINAL_CLASSES <= len(names) < MANY_CLASSES and is_integer):
        return False
    ranks = np.argsort(np.argsort([int(name) for name in names]))
    trend_total = between_total = 0.0
    for name in number_columns:
        values = Target.from_arrow(data.rows[name]).values
        is_known = np.isfinite(values) & target.is_labeled
        values, row_ranks = values[is_known], ranks[target.values[is_known]]
        if values.size and values.std() > 0 and row_ranks.std() > 0:
            values = (values - values.mean()) / values.std()
            trend_total += float(np.mean(values * row_ranks) / row_ranks.std()) ** 2
            sums, counts = np.bincount(row_ranks, values), np.bincount(row_ranks)
            between_total += float(np.sum(sums**2 / np.maximum(counts, 1))) / values.size
    return trend_total > _MIN_TREND_FRACTION * between_total
