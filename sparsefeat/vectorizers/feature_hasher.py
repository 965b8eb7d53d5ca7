"""scikit-learn's FeatureHasher, on the compiled engine."""

from collections.abc import Iterable
from itertools import chain, islice
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.feature_extraction import FeatureHasher as SklearnFeatureHasher

from sparsefeat.data.csr import INT32_LIMIT
from sparsefeat.data.hashing import fold_hashes, hash_strings
from sparsefeat.data.spans import Spans
from sparsefeat.errors import InputError
from sparsefeat.features.assembly import CsrArrays, stack_csr_arrays
from sparsefeat.kernels.python_objects import DICTS, PAIRS, STRINGS
from sparsefeat.vectorizers.entry_reader import (
    EntryReader,
    cast_values,
    iter_row_batches,
    sort_rows,
)
from sparsefeat.vectorizers.settings import get_csr_class

_ROW_KINDS = {"dict": DICTS, "pair": PAIRS, "string": STRINGS}


class FeatureHasher(SklearnFeatureHasher):  # type: ignore[misc]
    """A drop-in for scikit-learn's class: the same parameters and matrix, but faster.

    Rows are read at compiled speed if they are built-in dicts, lists or tuples of `str` and
    numbers. A batch with any other type goes through scikit-learn.

    Parameters
    ----------
    n_features, alternate_sign
        The number of columns, and whether the hash also chooses each value's sign.
    input_type : {"dict", "pair", "string"}
        Whether a row is a mapping, an iterable of (name, value) pairs, or an iterable of names.
    dtype : numpy dtype
        The type of the values.

    Examples
    --------
    >>> import sparsefeat as sf
    >>> sf.FeatureHasher(n_features=4).transform([{"city": "Brno", "seats": 3}]).toarray()
    array([[ 0.,  0.,  1., -3.]])
    """

    def transform(self, raw_X: Iterable[Any]) -> Any:
        """Return one row of hashed features for each dict, list of pairs or list of strings."""
        n_features, row_kind = self.n_features, _ROW_KINDS.get(self.input_type, PAIRS)
        if not (isinstance(n_features, Integral) and 1 <= int(n_features) <= INT32_LIMIT):
            self._validate_params()
        row_count = len(raw_X) if isinstance(raw_X, list | tuple) else None
        head = list(islice(remaining := iter(raw_X), 1))
        if not head:
            raise InputError("Cannot vectorize empty sequence.")
        if row_kind == STRINGS and isinstance(head[0], str):
            raise InputError(
                "Samples can not be a single string. The input must be an iterable over "
                "iterables of strings."
            )
        reader = EntryReader(row_kind, "=")

        def hash_batch(rows: list[Any]) -> CsrArrays:
            if row_kind < DICTS and not set(map(type, rows)) <= {list, tuple}:
                rows = list(map(list, rows))
            spans = reader.read(rows)
            return (spans and self._hash_entries(spans)) or self._hash_with_sklearn(rows)

        batches = iter_row_batches(raw_X if row_count else chain(head, remaining), row_kind)
        indptr, indices, data = stack_csr_arrays(
            map(hash_batch, batches), n_features, self.dtype, row_count
        )
        matrix = get_csr_class()((data, indices, indptr), (indptr.size - 1, n_features))
        # As in scikit-learn, this adds in the matrix's dtype and keeps sums of zero.
        matrix.sum_duplicates()
        return matrix

    def _hash_entries(self, spans: Spans) -> CsrArrays | None:
        assert spans.values is not None
        if not spans.values.all():
            spans = spans.filter_strings(spans.values != 0)
        hashes, values = hash_strings(spans, ""), spans.values
        assert values is not None
        if self.alternate_sign:
            values *= hashes.view(np.int32) >> 31 | 1
        if (data := cast_values(values, self.dtype)) is None:
            return None
        columns = fold_hashes(hashes, int(self.n_features)).view(np.int32)
        return sort_rows(spans.offsets, columns, data, any_order=self.input_type == "string")

    def _hash_with_sklearn(self, rows: list[Any]) -> CsrArrays:
        reference = SklearnFeatureHasher(
            self.n_features,
            input_type=self.input_type,
            dtype=self.dtype,
            alternate_sign=self.alternate_sign,
        )
        matrix = reference.transform(rows)
        return CsrArrays(matrix.indptr, matrix.indices, matrix.data)
