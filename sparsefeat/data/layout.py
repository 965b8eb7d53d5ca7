"""Which columns of a matrix belong to which block of a template."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Protocol

import numpy as np

from sparsefeat.arrays import Array

# text: words and other open sets of names; category: one name of several per row;
# numeric: measurements; indicator: thresholds, clusters and missing values; bias: the constant 1.
type Kind = Literal["text", "category", "numeric", "indicator", "bias"]


class ClassFactorProtocol(Protocol):
    """The interface that a classifier requires of a block's class factor."""

    def features(self, classes: Sequence[Any]) -> list[dict[str, float]]:
        """Return each class's features, as name -> value."""

    def display(self, value: str) -> str:
        """Return a feature's name, such as `CLASS=SPAM` for `SPAM`."""


@dataclass(frozen=True)
class BlockInfo:
    """The metadata of one block, for steps and models.

    `name` is the block's input factors as written, such as `Unigram('body') * User()`. The blocks
    of one template, such as a number and its `missing` indicator, share their name.
    """

    name: str
    kind: Kind
    weight: float = 1.0
    class_factor: ClassFactorProtocol | None = None


@dataclass(frozen=True)
class Layout:
    """Block `b` owns the columns `bounds[b]` up to `bounds[b + 1]`.

    Values start without their block's weight; `weighted` says that it has been multiplied in.
    """

    blocks: tuple[BlockInfo, ...]
    bounds: tuple[int, ...]
    weighted: bool = False

    @property
    def is_class_dependent(self) -> bool:
        return any(block.class_factor is not None for block in self.blocks)

    def repeat_per_column(self, per_block: Any) -> Array:
        """Repeat one value per block into one value per column."""
        return np.repeat(np.asarray(per_block), np.diff(self.bounds))

    def select(self, kept: Array) -> Layout:
        """Return the layout of the columns `kept`, given in increasing order."""
        # Matching the type keeps NumPy from converting all of `kept`.
        bounds = np.searchsorted(kept, np.array(self.bounds, kept.dtype))
        return replace(self, bounds=tuple(bounds.tolist()))
