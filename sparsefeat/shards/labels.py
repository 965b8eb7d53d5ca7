"""Converting a shard's labels between Arrow, the shard format and `Target`."""

import unicodedata

import numpy as np
import pyarrow as pa

from sparsefeat.arrays import Array
from sparsefeat.data.target import Target


def read_target(column: pa.Array) -> Target:
    """Convert an Arrow array of strings, lists or float64. Nulls and blank strings are missing."""
    target = Target.from_arrow(column)
    if target.classes is None:
        return Target(target.values)
    # Readers normalize the column "label" in this way, but any column can hold the labels.
    names = [unicodedata.normalize("NFC", name).strip() for name in target.classes.tolist()]
    if target.kind == "multi-label":
        row_indices, codes = target.indicator.nonzero()
        labels = _drop_blank_names(codes, names)
        return Target.from_label_pairs(row_indices, labels, len(target), target.missing_rows)
    return _drop_blank_names(target.values, names)


def _drop_blank_names(codes: Array, names: list[str]) -> Target:
    is_blank = np.array([*(not name for name in names), True])
    return Target.from_codes(np.where(is_blank[codes], -1, codes), np.array(names, str))


def encode_labels(target: Target | None) -> dict[str, Array | None]:
    """Return a shard file's label arrays.

    For label sets, `labels` has each row's label count or -1. Its type is int64, which the
    readers that predate label sets reject.
    """
    if target is None:
        return {}
    if target.kind != "multi-label":
        return {"labels": target.values, "label_names": target.classes}
    counts = np.where(target.is_labeled, np.diff(target.indicator.indptr), -1).astype(np.int64)
    codes = target.indicator.indices.astype(np.int32)
    return {"labels": counts, "label_names": target.classes, "label_codes": codes}


def decode_label_sets(counts: Array, codes: Array, names: Array, n_rows: int) -> Target:
    """Validate the arrays of `encode_labels`, and raise `ValueError` if they are invalid."""
    sizes = np.maximum(counts, 0)
    is_valid = counts.shape == (n_rows,) and counts.dtype == np.int64
    if not (is_valid and sizes.max(initial=0) <= codes.size == sizes.sum()):
        raise ValueError("its label sets do not match its rows")
    labels = decode_labels(codes, names, codes.size)
    return Target.from_label_pairs(np.repeat(np.arange(n_rows), sizes), labels, n_rows, counts < 0)


def decode_labels(values: Array, names: Array | None, n_rows: int) -> Target:
    """Validate a shard file's `labels` and `label_names`, and raise `ValueError` if invalid."""
    if values.shape == (n_rows,):
        if names is None and values.dtype == np.float64:
            return Target(values)
        if names is not None and values.dtype == np.int32 and names.dtype.kind == "U":
            in_range = values.min(initial=0) >= -1 and values.max(initial=-1) < names.size
            if names.ndim == 1 and in_range:
                return Target.from_codes(values, names)
    raise ValueError("its labels do not match its rows")
