"""The column map of an exact vocabulary."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.data.hashing import HashStream
from sparsefeat.data.spans import Spans
from sparsefeat.data.string_table import StringTable, decode_terms
from sparsefeat.data.strings import StringBuffer
from sparsefeat.errors import InputError
from sparsefeat.features.column_map import ColumnMap
from sparsefeat.features.naming import FeatureNames
from sparsefeat.kernels.string_table import translate_ids


class ExactColumnMap(ColumnMap):
    """Gives each of the distinct `terms` the column at its index in `term_columns`.

    Strings are compared, so no two terms collide. In place of hashes this map takes the term ids
    that `build_stream` returns.
    """

    def __init__(self, terms: StringBuffer, term_columns: Array, n_columns: int) -> None:
        super().__init__((), n_columns, signed=False)
        self.terms, self.term_columns = terms, term_columns

    @classmethod
    def from_dict(cls, vocabulary: Mapping[Any, int]) -> Self:
        """Build the map of term -> column. A term that is not a string never matches."""
        terms = [term for term in vocabulary if isinstance(term, str)]
        columns = np.fromiter(map(vocabulary.__getitem__, terms), np.int64, len(terms))
        if (invalid := columns[(columns < 0) | (columns >= len(vocabulary))]).size:
            raise InputError(
                f"vocabulary_ has {len(vocabulary)} terms, so its values must be from 0 to "
                f"{len(vocabulary) - 1}, got {invalid[0]}."
            )
        return cls(StringBuffer.from_strings(terms), columns.astype(np.uint32), len(vocabulary))

    def iter_items(self) -> Iterator[tuple[str, int]]:
        """Yield each term and its column, in the order of `terms`."""
        terms = decode_terms(self.terms, np.arange(self.term_columns.size))
        return zip(terms, self.term_columns.tolist(), strict=True)

    def build_stream(self, spans: Spans) -> HashStream:
        """Return each entry's term id, which is past the last term for an unknown string."""
        return HashStream(
            spans.offsets, spans.expand_to_entries(self._table.find(spans)), spans.values
        )

    def write_columns(self, block_index: int, hashes: Array, columns: Array) -> None:
        translate_ids(hashes, self._columns_or_unknown, columns)

    def format_columns(
        self, names: FeatureNames | None = None, columns: Array | None = None
    ) -> Array:
        """Return the term of each column. Every column must have exactly one."""
        term_ids = np.empty(self.n_columns, np.int64)
        term_ids[self.term_columns] = np.arange(self.n_columns)
        terms = np.fromiter(decode_terms(self.terms, term_ids), object, self.n_columns)
        return terms if columns is None else terms[columns]

    @cached_property
    def _table(self) -> StringTable:
        table = StringTable(self.term_columns.size, self.terms.text.size)
        table.add(Spans.from_packed(self.terms, self.terms.offsets))
        return table

    @cached_property
    def _columns_or_unknown(self) -> Array:
        return np.append(self.term_columns, np.uint32(self.n_columns))

    def __reduce__(self) -> tuple[type[Self], tuple[StringBuffer, Array, int]]:
        return type(self), (self.terms, self.term_columns, self.n_columns)
