"""The ancestors of a fitted model's classes, from its hierarchy or from label paths."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.data.labels import build_class_resolver, normalize_label
from sparsefeat.linear_model import JointClassifier, OneVsAllClassifier
from sparsefeat.linear_model.sharing import get_class_factors
from sparsefeat.templates.classes import Class
from sparsefeat.templates.hierarchy import Hierarchy

# The nodes from a top-level class down to a class itself.
type Lineage = tuple[str, ...]

_DECIMAL_NUMBER = re.compile(r"[-+]?\d*\.\d+")


def detect_path_separator(classes: Sequence[str]) -> str | None:
    """Return the separator of labels that are paths, as help desks and shops export them.

    >>> detect_path_separator(["Bill > Refund", "Bill > Tax"]), detect_path_separator(["<5", ">5"])
    (' > ', None)
    """
    for separator in (" > ", ">", "::"):
        parents = Counter(name.partition(separator)[0] for name in set(classes))
        if any(parent and count > 1 for parent, count in parents.items()):
            return separator
    return None


def list_ancestor_paths(classifier: object, names: Sequence[str]) -> list[Lineage]:
    """Return the lineage of each of the class `names` of a pipeline's last estimator."""
    unshared = (mark for mark in (" > ", "::") if any(mark in name for name in names))
    tree = Hierarchy(separator=detect_path_separator(names) or next(unshared, None))
    factors = []
    if isinstance(classifier, JointClassifier):
        factors = get_class_factors(classifier.layout_)
    elif isinstance(classifier, OneVsAllClassifier) and classifier.hierarchy is not None:
        factors = [Class(classifier.hierarchy)]
    trees = (t for f in factors if isinstance(f, Class) for t in f.trees if not _is_chain(t))
    tree = next((t for t in trees if t.tree is not None or t.separator), tree)
    return [
        (name,)
        if tree.tree is None and _DECIMAL_NUMBER.fullmatch(name)
        else tuple(reversed(tree.list_lineage(name)))
        for name in names
    ]


def _is_chain(tree: Hierarchy) -> bool:
    """Return whether `tree` is one path, which orders the classes and does not group them."""
    return len(tree.leaves()) == 1


def find_descendants(lineages: Sequence[Lineage], label: str) -> Array:
    """Return the mask of the class `label` and of the classes below it."""
    names = [lineage[-1] for lineage in lineages]
    # An exact name comes first, since two classes may differ only in case.
    if (name := build_class_resolver(names)(label)) in names:
        return np.array([name in lineage for lineage in lineages])
    key = normalize_label(label)
    return np.array([key in map(normalize_label, lineage) for lineage in lineages])
