"""How the classes share weights, block by block.

A block's weights W (columns by class features) act only through W A', where A (classes by class
features) is its class factor. The solvers keep that product, so the cost of a row does not grow
with the hierarchy, and an update reaches it through the Gram matrix A A'.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sparsefeat import limits
from sparsefeat.arrays import Array
from sparsefeat.data.layout import BlockInfo, ClassFactorProtocol, Layout
from sparsefeat.errors import LimitError


@dataclass(frozen=True, eq=False)
class BlockWeights:
    """One block's part of w: `weights[i, j]` belongs to `columns[i]` AND `features[j]`.

    `class_features` is classes by features, so `weights @ class_features.T` is per class.
    """

    name: str
    columns: Array
    features: list[str]
    weights: Array
    class_features: Array


def require_weight_limit(count: int, unit: str, n_classes: int) -> None:
    if count * n_classes > limits.MODEL_WEIGHTS:
        raise LimitError(
            f"{count:,} {unit} times {n_classes:,} classes is over the limit of "
            f"{limits.MODEL_WEIGHTS:,} weights. Use fewer {unit} or classes, and check that the "
            "labels are not ids."
        )


def build_plain_layout(n_columns: int) -> Layout:
    """Return the layout of a user's matrix, which is one block."""
    return Layout((BlockInfo("X", "numeric"),), (0, n_columns))


def get_class_factors(layout: Layout) -> list[ClassFactorProtocol]:
    """Return the class factors of a layout that has one in every block."""
    return [block.class_factor for block in layout.blocks if block.class_factor]


def build_class_table(
    factor: ClassFactorProtocol, classes: Sequence[Any]
) -> tuple[list[str], Array]:
    """Return the names of a factor's features, and their values as classes by features."""
    per_class = factor.features(classes)
    values = dict.fromkeys(value for features in per_class for value in features)
    indices = {value: index for index, value in enumerate(values)}
    require_weight_limit(len(indices), "class features", len(classes))
    table = np.zeros((len(classes), len(indices)), np.float32)
    for row, features in zip(table, per_class, strict=True):
        row[[indices[value] for value in features]] = list(features.values())
    return [factor.display(value) for value in indices], table


def build_gram_matrix(factor: ClassFactorProtocol, classes: Sequence[Any]) -> Array:
    """Return the inner products between the classes' features."""
    gram = np.zeros((len(classes), len(classes)), np.float32)
    # Most features belong to few classes, which a dense product would not exploit.
    for values in build_class_table(factor, classes)[1].T:
        members = np.flatnonzero(values)
        gram[np.ix_(members, members)] += np.outer(values[members], values[members])
    return gram


def compute_class_distances(grams: Array) -> Array:
    """Return the mean squared distance between two classes under each Gram matrix."""
    n_classes = grams.shape[1]
    traces = np.trace(grams, axis1=1, axis2=2, dtype=np.float64)
    distances: Array = 2 * (traces - grams.sum(axis=(1, 2), dtype=np.float64) / n_classes)
    return distances / max(n_classes - 1, 1)
