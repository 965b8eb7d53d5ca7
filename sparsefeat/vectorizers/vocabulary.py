"""Numbering terms during `fit`, and the `vocabulary_` dict."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import cached_property, wraps
from itertools import chain, count, repeat, starmap
from typing import Any

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.base.parallel import map_in_threads
from sparsefeat.data.hashing import HashStream, hash_strings
from sparsefeat.data.spans import Spans
from sparsefeat.data.string_table import StringTable, sort_strings, take_strings
from sparsefeat.data.strings import compute_offsets
from sparsefeat.features.exact_column_map import ExactColumnMap
from sparsefeat.vectorizers.analyzer import TextAnalyzer

# A batch needs about 12 times its text in scratch arrays, which adds to the peak of `fit`.
_BATCH_SCALE = 0.25


def _invalidate_column_map(method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def mutate(self: VocabularyDict, *args: object, **kwargs: object) -> Any:
        vars(self).pop("column_map", None)
        return method(self, *args, **kwargs)

    return mutate


class VocabularyDict(dict[Any, int]):
    """A dict of term -> column whose compiled form follows every edit. It pickles as a `dict`."""

    @cached_property
    def column_map(self) -> ExactColumnMap:
        return ExactColumnMap.from_dict(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (), None, None, iter(self.items())

    __setitem__ = _invalidate_column_map(dict.__setitem__)
    __delitem__ = _invalidate_column_map(dict.__delitem__)
    __ior__ = _invalidate_column_map(dict.__ior__)
    clear = _invalidate_column_map(dict.clear)
    pop = _invalidate_column_map(dict.pop)
    popitem = _invalidate_column_map(dict.popitem)
    setdefault = _invalidate_column_map(dict.setdefault)
    update = _invalidate_column_map(dict.update)


class StringIndexer:
    """Numbers the terms of a compiled analyzer in order of first occurrence."""

    def __init__(self, analyzer: TextAnalyzer, n_jobs: int | None) -> None:
        self._analyzer, self._table, self._n_jobs = analyzer, StringTable(), n_jobs

    def iter_streams(self, documents: Iterable[Any]) -> Iterator[HashStream]:
        """Yield the term ids of each batch."""

        def analyze(batch: list[Any]) -> tuple[Spans, Array]:
            spans = self._analyzer.build_spans(batch)
            return spans, hash_strings(spans, "")

        def index(spans: Spans, hashes: Array) -> HashStream:
            return HashStream(spans.offsets, self._table.add(spans, hashes))

        batches = self._analyzer.iter_batches(documents, _BATCH_SCALE)
        yield from starmap(index, map_in_threads(analyze, batches, self._n_jobs))
        # The buckets take more memory than the terms, and are no longer needed.
        self._terms = self._table.strings
        del self._table

    def sort_ids(self, ids: Array) -> Array:
        """Return `ids` in the order of their terms."""
        return sort_strings(self._terms, ids)

    def build_vocabulary(self, ids: Array, columns: Array) -> ExactColumnMap:
        return ExactColumnMap(take_strings(self._terms, ids), columns.view(np.uint32), ids.size)


class ObjectIndexer:
    """Numbers the terms that a Python callable returns, which may be of any hashable type."""

    def __init__(self, analyzer: TextAnalyzer) -> None:
        self._analyzer = analyzer

    def iter_streams(self, documents: Iterable[Any]) -> Iterator[HashStream]:
        """Yield the term ids of each batch."""
        term_ids: dict[Hashable, int] = defaultdict(count().__next__)
        for batch in self._analyzer.iter_batches(documents):
            yield _build_stream(batch, map(term_ids.__getitem__, chain.from_iterable(batch)))
        self._terms: list[Any] = list(term_ids)

    def sort_ids(self, ids: Array) -> Array:
        """Return `ids` in the order of their terms."""
        return np.array(sorted(ids.tolist(), key=self._terms.__getitem__), np.int64)

    def build_vocabulary(self, ids: Array, columns: Array) -> VocabularyDict:
        terms = map(self._terms.__getitem__, ids.tolist())
        return VocabularyDict(zip(terms, columns.tolist(), strict=True))


def export_vocabulary(vocabulary: dict[Any, int]) -> dict[str, Any]:
    """Return a vocabulary as a model file stores it, which is much faster than pairs."""
    columns = np.fromiter(vocabulary.values(), np.int64, len(vocabulary))
    return {"terms_": list(vocabulary), "term_columns_": columns}


def import_vocabulary(state: dict[str, Any]) -> dict[Any, int]:
    """Return the vocabulary that `export_vocabulary` stored."""
    return dict(zip(state["terms_"], state["term_columns_"].tolist(), strict=True))


def look_up_objects(vocabulary: dict[Any, int], batch: list[list[Any]]) -> HashStream:
    """Return the column of each document's terms, or `len(vocabulary)` for an unknown one."""
    terms = chain.from_iterable(batch)
    return _build_stream(batch, map(vocabulary.get, terms, repeat(len(vocabulary))))


def _build_stream(batch: list[list[Any]], ids: Iterable[int]) -> HashStream:
    offsets = compute_offsets(np.fromiter(map(len, batch), np.int64, len(batch)))
    return HashStream(offsets, np.fromiter(ids, np.uint32, offsets[-1]))
