"""Detecting columns that leak the label."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparsefeat.arrays import Array
from sparsefeat.data.labels import normalize_label
from sparsefeat.data.target import Target
from sparsefeat.workflows.label_cells import expand_labels, find_known_separator, split_tags

SAMPLE_ROWS = 2000
# In fewer rows, a column can be unique, or match the label, by chance.
MIN_EVIDENCE_ROWS = 12
_MAX_KEY_LENGTH = 200
_MAX_SUBCLASSES_PER_CLASS = 30
_MAX_LABEL_BYTES = 60
# The fraction of the majority value's errors that may remain: a few rows may be mislabeled.
_MAX_ERROR_RATIO = 0.02
# The same for a column that is named like a label, whose subclasses such as "other" may repeat.
_MAX_NAMED_ERROR_RATIO = 0.5
_LABEL_WORDS = {"label", "labels", "fine", "coarse", "subclass", "superclass"}


def find_label_copies(table: pa.Table, names: Sequence[str], target: Target | None) -> list[str]:
    """Return the columns that contain the label, or one name or number for each class."""
    if target is None or not names:
        return []
    target = target.map_classes(_compute_key)
    if target.kind == "multi-label":
        return [name for name in names if _repeats_label_sets(table[name], name, target)]
    return [name for name in names if _is_label_copy(table[name], target)]


def find_label_levels(
    table: pa.Table,
    roles: Mapping[str, Sequence[str]],
    target: Target,
    label_name: str,
    has_text: bool,
) -> list[str]:
    """Return the columns in `roles` that subdivide the classes, or that group them.

    Measurements often separate classes, and attributes often follow from the class. So numbers and
    groups count only beside text, or under a name like the label's. One column always remains.
    """
    names = [name for role_names in roles.values() for name in role_names]
    if target.kind != "single-label" or len(names) + has_text < 2:
        return []
    strings = [name for name in names if table[name].type == pa.string()]
    texts = [name for name in strings if name in roles["TEXT"]]
    # A few distinct messages that repeat are inferred as categories.
    texts = texts or [name for name in strings if _has_sentences(table[name])]
    main_text = max(texts, key=lambda name: (name == "text", table[name].nbytes), default=None)
    main_text, has_text = None if has_text else main_text, has_text or bool(texts)
    levels = []
    for name in (name for name in names if name != main_text):
        is_named = _is_named_like_label(name, label_name)
        if name in roles["NUMBERS"] and not (has_text or is_named):
            continue
        if (codes := _encode_short_values(table[name], target)) is None:
            continue
        max_ratio = _MAX_NAMED_ERROR_RATIO if is_named else _MAX_ERROR_RATIO
        is_finer = _is_function_of(target.values, codes, max_ratio)
        if is_finer or (
            (has_text or is_named) and _is_function_of(codes, target.values, max_ratio)
        ):
            levels.append(name)
    return levels if has_text or len(levels) < len(names) else []


def _has_sentences(column: pa.ChunkedArray) -> bool:
    return bool(pc.mean(pc.count_substring(column[:SAMPLE_ROWS], " ")).as_py() >= 1.5)


def _is_named_like_label(name: str, label_name: str) -> bool:
    words = set(re.split(r"[\W_\d]+", name))
    return not words.isdisjoint({*_LABEL_WORDS, label_name, f"sub{label_name}"})


def _encode_short_values(column: pa.ChunkedArray, target: Target) -> Array | None:
    """Return each cell's code or -1, unless the cells are too long or too varied to be labels."""
    assert target.classes is not None
    max_count = _MAX_SUBCLASSES_PER_CLASS * target.classes.size
    if pa.types.is_nested(column.type) or column.nbytes > _MAX_LABEL_BYTES * len(column):
        return None
    if len(column[:SAMPLE_ROWS].unique()) > max_count or len(column.unique()) > max_count + 1:
        return None
    return Target.from_arrow(column.cast(pa.string())).values


def _is_function_of(outputs: Array, inputs: Array, max_error_ratio: float) -> bool:
    """Return whether each input code has one output code, in too many rows to be chance."""
    is_present = (outputs >= 0) & (inputs >= 0)
    outputs, inputs = outputs[is_present].astype(np.int64), inputs[is_present].astype(np.int64)
    # An input that occurs once has one output trivially.
    is_repeated = np.bincount(inputs)[inputs] > 1
    if is_repeated.sum() < max(MIN_EVIDENCE_ROWS, inputs.size / 2):
        return False
    outputs, inputs, output_count = outputs[is_repeated], inputs[is_repeated], outputs.max() + 1
    pairs, pair_counts = np.unique(inputs * output_count + outputs, return_counts=True)
    majority_counts = np.zeros(inputs.max() + 1, np.int64)
    np.maximum.at(majority_counts, pairs // output_count, pair_counts)
    # The first row of each input is no evidence, because it defines that input's output.
    evidence_fraction = 1 - np.count_nonzero(majority_counts) / inputs.size
    baseline_errors = (outputs.size - np.bincount(outputs).max()) * evidence_fraction
    error_count = outputs.size - majority_counts.sum()
    has_evidence = baseline_errors >= MIN_EVIDENCE_ROWS / 2
    return bool(has_evidence and error_count <= max_error_ratio * baseline_errors)


def _compute_key(value: str) -> str:
    return normalize_label(value[:_MAX_KEY_LENGTH])


def _repeats_label_sets(column: pa.ChunkedArray, name: str, target: Target) -> bool:
    """Return whether a column lists the labels, gives one of them, or flags one, in every row."""
    column, target = column[:SAMPLE_ROWS], target.take(np.arange(min(len(target), SAMPLE_ROWS)))
    if pa.types.is_list(column.type):
        if pa.types.is_nested(column.type.value_type):
            return False
    elif pa.types.is_floating(column.type):
        column = column.cast(pa.string())
    cells = Target.from_arrow(column)
    rows = np.flatnonzero(cells.is_labeled & target.is_labeled)
    cells, target = cells.take(rows), target.take(rows)
    assert cells.classes is not None
    assert target.classes is not None
    if rows.size < MIN_EVIDENCE_ROWS or cells.classes.size < 2:
        return False
    keys = list(map(_compute_key, cells.classes.tolist()))
    if cells.kind == "single-label" and len(keys) == 2:
        # A 0/1 column for one label. Under another name, it may be a legitimate predictor.
        is_named = target.classes == _compute_key(name)
        if is_named.any() and _is_function_of(
            target.indicator @ is_named.astype(np.int8), cells.values, _MAX_ERROR_RATIO
        ):
            return True
    classes = target.classes.tolist()
    separator = find_known_separator(keys, classes)
    tags = Target.from_arrow(expand_labels(cells, lambda c: split_tags(_compute_key(c), separator)))
    pairs = zip(tags.labels, target.labels, strict=True)
    match_count = sum(
        set(listed) <= set(labels) and bool(listed or not labels) for listed, labels in pairs
    )
    return match_count >= (1 - _MAX_ERROR_RATIO) * rows.size


def _is_label_copy(column: pa.ChunkedArray, target: Target) -> bool:
    if target.classes is None:
        if not pa.types.is_floating(column.type):
            return False
        candidate = Target.from_arrow(column)
        in_both = candidate.is_labeled & target.is_labeled
        return bool(in_both.any() and (candidate.values == target.values)[in_both].all())
    class_count = target.classes.size
    if pa.types.is_list(column.type) or len(column[:SAMPLE_ROWS].unique()) > 4 * class_count:
        return False
    strings = pc.utf8_slice_codeunits(column.cast(pa.string()), 0, _MAX_KEY_LENGTH)
    candidate = Target.from_arrow(strings).map_classes(_compute_key)
    in_both = candidate.is_labeled & target.is_labeled
    pairs = np.unique((candidate.values.astype(np.int64) * class_count + target.values)[in_both])
    value_codes, class_codes = np.divmod(pairs, class_count or 1)
    if not 2 <= pairs.size == np.unique(value_codes).size == np.unique(class_codes).size:
        return False
    if in_both.sum() >= max(MIN_EVIDENCE_ROWS, 3 * pairs.size):
        return True
    return bool((candidate.labels == target.labels)[in_both].all())
