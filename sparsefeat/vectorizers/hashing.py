"""scikit-learn's HashingVectorizer, on the compiled engine."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.feature_extraction import text as sklearn_text
from sklearn.preprocessing import normalize

from sparsefeat.base.parallel import map_in_threads
from sparsefeat.data.csr import INT32_LIMIT, build_csr
from sparsefeat.data.hashing import hash_entries
from sparsefeat.data.spans import Spans
from sparsefeat.data.strings import StringBuffer
from sparsefeat.features.assembly import CsrArrays, stack_csr_arrays
from sparsefeat.features.column_map import HashedColumnMap
from sparsefeat.features.csr_builder import assemble_rows
from sparsefeat.kernels.assembly import normalize_counts
from sparsefeat.vectorizers.analyzer import TextAnalyzer
from sparsefeat.vectorizers.settings import get_csr_class


class HashingVectorizer(sklearn_text.HashingVectorizer):  # type: ignore[misc]
    """A drop-in for scikit-learn's class: the same parameters, type and matrix, many times faster.

    The matrix differs only in having no stored zeros. See `CountVectorizer` for which parameters
    run at compiled speed, and for threads.

    Parameters
    ----------
    input, encoding, decode_error
        Whether documents are strings, files or file names, and how bytes are decoded.
    strip_accents, lowercase, preprocessor
        The normalization before tokenizing.
    analyzer, tokenizer, token_pattern, stop_words, ngram_range
        The terms: word or character n-grams.
    n_features, alternate_sign
        The number of columns, and whether the hash also chooses each value's sign.
    binary, norm, dtype
        Whether to store 1 in place of each count, the row norm, and the type of the values.

    Examples
    --------
    >>> import sparsefeat as sf
    >>> sf.HashingVectorizer(n_features=8, norm=None).transform(["cheap cheap viagra"]).toarray()
    array([[ 0.,  0.,  0., -2.,  0.,  0.,  0., -1.]])
    """

    def transform(self, X: Any) -> Any:
        """Return the documents' hashed n-grams."""
        self._validate_ngram_range()
        n_features = self.n_features
        is_valid_size = isinstance(n_features, Integral) and 1 <= int(n_features) <= INT32_LIMIT
        if not is_valid_size or self.norm not in (None, "l1", "l2"):
            self._validate_params()
        is_float = self.dtype in (np.float64, np.float32)
        dtype = self.dtype if is_float else np.float64
        # scikit-learn's binary mode keeps a column whose signs cancel.
        column_map = HashedColumnMap((), int(n_features), self.alternate_sign and not self.binary)
        analyzer = TextAnalyzer(self)
        analyze = analyzer.build_spans if analyzer.is_compiled else _pack_terms

        def vectorize_batch(texts: list[Any]) -> CsrArrays:
            stream = hash_entries(analyze(texts), "")
            batch = assemble_rows([stream], column_map, len(texts), dtype)
            if self.binary:
                batch.data.fill(1)
            if self.norm and is_float:
                normalize_counts(batch.indptr, batch.data, self.norm == "l2")
            return batch

        documents = analyzer.convert_documents(X)
        batches = map_in_threads(vectorize_batch, analyzer.iter_batches(documents), None)
        n_rows = len(documents) if isinstance(documents, list) else None
        rows = stack_csr_arrays(batches, n_features, dtype, n_rows)
        matrix = build_csr(*rows, n_features, get_csr_class())
        if not is_float:
            matrix = matrix.astype(np.int64).astype(self.dtype)
            matrix = normalize(matrix, self.norm, copy=False) if self.norm else matrix
        return matrix


def _pack_terms(term_lists: list[list[Any]]) -> Spans:
    try:
        return Spans.from_lists(term_lists)
    except TypeError:
        # scikit-learn also takes bytes, and hashes them as they are.
        terms = [t.encode() if isinstance(t, str) else t for row in term_lists for t in row]
        if not all(isinstance(term, bytes) for term in terms):
            raise TypeError("feature names must be strings") from None
        offsets = np.cumsum([0, *map(len, term_lists)])
        return Spans.from_packed(StringBuffer.from_bytes(terms), offsets)
