"""scikit-learn's DictVectorizer, on the compiled engine."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import count, repeat
from typing import Any, Self

import numpy as np
from sklearn.feature_extraction import DictVectorizer as SklearnDictVectorizer
from sklearn.utils.validation import check_is_fitted

from sparsefeat.arrays import Array
from sparsefeat.data.spans import Spans
from sparsefeat.data.string_table import StringTable, decode_terms
from sparsefeat.data.strings import compute_offsets
from sparsefeat.errors import InputError
from sparsefeat.features.assembly import CsrArrays, stack_csr_arrays
from sparsefeat.kernels.python_objects import RECORDS
from sparsefeat.vectorizers.entry_reader import EntryReader, cast_values, iter_row_batches
from sparsefeat.vectorizers.settings import get_csr_class, validate_parameters
from sparsefeat.vectorizers.vocabulary import export_vocabulary, import_vocabulary

# Takes feature names, and returns their columns, with -1 for a name that has none.
type _ColumnFinder = Callable[[Iterable[Any]], Iterable[int]]


class DictVectorizer(SklearnDictVectorizer):  # type: ignore[misc]
    """A drop-in for scikit-learn's class: the same parameters, vocabulary and matrix, but faster.

    Built-in dicts with `str` keys are read at compiled speed if their values are `str`, numbers,
    None, or lists or tuples of `str`. A batch with any other type goes through scikit-learn.

    Parameters
    ----------
    dtype : numpy dtype
        The type of the values.
    separator : str
        Joins a key and its string value in a feature name.
    sparse : bool
        Return a sparse matrix instead of an array.
    sort : bool
        Sort the columns by name.

    Examples
    --------
    >>> import sparsefeat as sf
    >>> vectorizer = sf.DictVectorizer(sparse=False)
    >>> vectorizer.fit_transform([{"city": "Brno", "seats": 3}, {"city": "Graz"}])
    array([[1., 0., 3.],
           [0., 1., 0.]])
    >>> vectorizer.feature_names_
    ['city=Brno', 'city=Graz', 'seats']
    """

    def fit(self, X: Iterable[Mapping[Any, Any]], y: object = None) -> Self:
        """Learn the feature names."""
        validate_parameters(self)
        names: dict[Any, None] = {}
        reader, table = EntryReader(RECORDS, self.separator), StringTable()
        for rows in iter_row_batches(X, RECORDS):
            if spans := reader.read(rows):
                names |= dict.fromkeys(_add_names(table, spans)[1])
            else:
                names |= dict.fromkeys(self._build_reference().fit(rows).feature_names_)
        self.feature_names_ = sorted(names) if self.sort else list(names)
        self.vocabulary_ = dict(zip(self.feature_names_, count()))
        return self

    def fit_transform(self, X: Any, y: object = None) -> Any:
        """Learn the feature names, and return one row for each dict."""
        validate_parameters(self)
        ids: dict[Any, int] = defaultdict(count().__next__)
        rows = self._build_rows(X, partial(map, ids.__getitem__), fitting=True)
        names = sorted(ids) if self.sort else list(ids)
        columns = np.empty(len(ids), rows.indices.dtype)
        columns[np.fromiter(map(ids.__getitem__, names), np.intp, len(ids))] = np.arange(len(ids))
        self.feature_names_ = names
        self.vocabulary_ = dict(zip(ids, columns.tolist(), strict=True))
        return self._build_matrix(rows._replace(indices=columns[rows.indices]))

    def transform(self, X: Any) -> Any:
        """Return one row for each dict. Features that `fit` did not see are ignored."""
        check_is_fitted(self, ["feature_names_", "vocabulary_"])
        rows = self._build_rows(
            X, lambda names: map(self.vocabulary_.get, names, repeat(-1)), fitting=False
        )
        return self._build_matrix(rows)

    def export_state(self) -> dict[str, Any]:
        """Return what `sf.save` stores of the fit."""
        return export_vocabulary(self.vocabulary_) if "vocabulary_" in vars(self) else {}

    def import_state(self, state: dict[str, Any]) -> None:
        """Restore the result of `export_state`."""
        self.vocabulary_ = import_vocabulary(state)
        self.feature_names_ = sorted(self.vocabulary_, key=self.vocabulary_.__getitem__)

    def _build_reference(self) -> Any:
        reference = SklearnDictVectorizer(dtype=self.dtype, separator=self.separator, sort=False)
        return reference.set_output(transform="default")

    def _build_rows(self, X: Any, find_columns: _ColumnFinder, fitting: bool) -> CsrArrays:
        """Return unsorted rows."""
        X = [X] if isinstance(X, Mapping) else X
        batches = self._iter_batches(X, find_columns, fitting)
        rows = stack_csr_arrays(batches, 0, self.dtype, len(X) if isinstance(X, list) else None)
        if rows.indptr.size == 1:
            raise InputError("Sample sequence X is empty.")
        return rows

    def _iter_batches(
        self, X: Iterable[Any], find_columns: _ColumnFinder, fitting: bool
    ) -> Iterator[CsrArrays]:
        reader, table = EntryReader(RECORDS, self.separator), StringTable()
        # The column of each string in the table, so that Python sees a name only once.
        string_columns = np.empty(0, np.int32)
        for rows in iter_row_batches(X, RECORDS):
            spans = reader.read(rows)
            data = None if spans is None else cast_values(spans.values, self.dtype)  # type: ignore[arg-type]
            if spans is None or data is None:
                yield self._vectorize_with_sklearn(rows, find_columns, fitting)
                continue
            ids, new_names = _add_names(table, spans)
            if len(table) > string_columns.size:
                string_columns = np.resize(string_columns, 2 * len(table))
            new_columns = np.fromiter(find_columns(new_names), np.int32, len(new_names))
            string_columns[len(table) - len(new_names) : len(table)] = new_columns
            offsets, columns = spans.offsets, string_columns.take(ids)
            if not (is_known := columns >= 0).all():
                offsets = compute_offsets(is_known)[offsets]
                columns, data = columns[is_known], data[is_known]
            yield CsrArrays(offsets, columns, data)

    def _vectorize_with_sklearn(
        self, rows: list[Any], find_columns: _ColumnFinder, fitting: bool
    ) -> CsrArrays:
        reference = self._build_reference()
        if fitting:
            matrix = reference.fit_transform(rows)
            columns = np.fromiter(find_columns(reference.feature_names_), np.int32)
            return CsrArrays(matrix.indptr, columns[matrix.indices], matrix.data)
        reference.feature_names_, reference.vocabulary_ = self.feature_names_, self.vocabulary_
        matrix = reference.transform(rows)
        return CsrArrays(matrix.indptr, matrix.indices, matrix.data)

    def _build_matrix(self, rows: CsrArrays) -> Any:
        shape = rows.indptr.size - 1, len(self.vocabulary_)
        matrix = get_csr_class()((rows.data, rows.indices, rows.indptr), shape)
        if not self.sparse:
            return matrix.toarray()
        matrix.sort_indices()
        return matrix


def _add_names(table: StringTable, spans: Spans) -> tuple[Array, list[str]]:
    """Return the id of each span, and the strings that were not yet in `table`."""
    old_count = len(table)
    ids = table.add(spans)
    return ids, decode_terms(table.strings, np.arange(old_count, len(table)))
