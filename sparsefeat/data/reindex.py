"""A renumbering of a matrix's columns, which each fitted stage of a pipeline can follow."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.data.csr import choose_index_dtype
from sparsefeat.data.layout import Layout


@dataclass(frozen=True, eq=False)
class ColumnReindex:
    """New column `c` is old column `sources[c]`, or is inserted if that is -1.

    An old column that is not in `sources` is dropped. `layout` describes the new columns.
    """

    sources: Array
    n_old_columns: int
    layout: Layout

    @property
    def n_columns(self) -> int:
        return self.sources.size

    def map_columns(self, columns: Array) -> tuple[Array, Array]:
        """Return the sorted new indices of sorted old `columns`, and their positions in those."""
        # The last element serves the source -1.
        positions = np.full(self.n_old_columns + 1, -1, self._index_dtype)
        positions[columns] = np.arange(columns.size, dtype=positions.dtype)
        positions = positions[self.sources]
        new_columns = np.flatnonzero(positions >= 0)
        return new_columns.astype(self._index_dtype), positions[new_columns]

    def select(self, kept: Array) -> tuple[Array, ColumnReindex]:
        """Return a selector's `kept` plus the inserted columns, and the reindex of its output."""
        new_columns, positions = self.map_columns(kept)
        is_kept = self.sources < 0
        is_kept[new_columns] = True
        new_kept = np.flatnonzero(is_kept).astype(self._index_dtype)
        sources = np.full(new_kept.size, -1, self._index_dtype)
        sources[self.sources[new_kept] >= 0] = positions
        return new_kept, ColumnReindex(sources, kept.size, self.layout.select(new_kept))

    @cached_property
    def targets(self) -> Array:
        """Each old column's new index, or -1 if it is dropped."""
        targets = np.full(self.n_old_columns + 1, -1, self._index_dtype)
        targets[self.sources] = np.arange(self.n_columns, dtype=targets.dtype)
        return targets[:-1]

    @property
    def _index_dtype(self) -> type[np.signedinteger[Any]]:
        return choose_index_dtype(0, max(self.n_columns, self.n_old_columns))
