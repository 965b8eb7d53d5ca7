"""Matching labels to class names, regardless of their type, case and spacing."""

import re
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.data.normalization import fold_string
from sparsefeat.data.strings import format_category

_ZERO_DECIMALS = re.compile(r"(?<=^\d)[.,]0+$|(?<=\d)[.,]00?$")


def normalize_label(label: str) -> str:
    """Return the key that all variants of a label have in common.

    >>> normalize_label("Not  Spam"), normalize_label("1.0")
    ('not spam', '1')
    """
    return _ZERO_DECIMALS.sub("", fold_string(label).replace(" / ", "/"))


def build_class_resolver(classes: Sequence[str]) -> Callable[[str], str]:
    """Return a function from a label to its class name. It returns an unknown label unchanged."""
    by_key = {normalize_label(name): name for name in classes}
    # A model fitted in Python may have classes that differ only in case.
    if len(by_key) < len(classes):
        by_key.clear()
    # Unlike a closure, a partial can be pickled for worker processes.
    return partial(_resolve_class, by_key)


def _resolve_class(by_key: dict[str, str], label: str) -> str:
    return by_key.get(normalize_label(label), label)


def align_labels(labels: Array, classes: Array) -> Array:
    """Return `labels` in the type of `classes`. All unknown labels become one value outside them.

    >>> align_labels(np.array([7, 8, 9]), np.array(["7", "8"])).tolist()
    ['7', '8', '8?']
    """
    names = [format_category(label) for label in classes.tolist()]
    resolve_class, indices = build_class_resolver(names), {name: i for i, name in enumerate(names)}
    distinct, inverse = np.unique(labels, return_inverse=True)
    if classes.dtype.kind in "biuf" and distinct.dtype.kind in "biuf":
        return labels
    codes = [indices.get(resolve_class(format_category(label)), -1) for label in distinct.tolist()]
    last = max(classes.tolist())
    unknown = last + ("?" if isinstance(last, str) else b"?" if isinstance(last, bytes) else 1)
    aligned: Array = np.array([*classes.tolist(), unknown])[np.array(codes, np.intp)[inverse]]
    return aligned
