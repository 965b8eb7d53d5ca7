"""scikit-learn's CountVectorizer and TfidfVectorizer, on the compiled engine."""

import inspect
from collections.abc import Callable, Iterable
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer as SklearnCountVectorizer
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.feature_extraction.text import TfidfVectorizer as SklearnTfidfVectorizer
from sklearn.utils.validation import check_is_fitted

from sparsefeat.arrays import Array
from sparsefeat.base.parallel import map_in_threads
from sparsefeat.data.csr import build_csr
from sparsefeat.data.hashing import count_entries
from sparsefeat.errors import InputError
from sparsefeat.features.assembly import CsrArrays, stack_csr_arrays
from sparsefeat.features.csr_builder import assemble_rows
from sparsefeat.features.exact_column_map import ExactColumnMap
from sparsefeat.kernels.term_counts import weight_rows
from sparsefeat.vectorizers.analyzer import TextAnalyzer, is_overridden
from sparsefeat.vectorizers.settings import get_csr_class, validate_parameters
from sparsefeat.vectorizers.term_counts import TermCounts
from sparsefeat.vectorizers.vocabulary import (
    ObjectIndexer,
    StringIndexer,
    VocabularyDict,
    export_vocabulary,
    import_vocabulary,
    look_up_objects,
)

_COUNTING_METHODS = ("_count_vocab", "_limit_features", "_sort_features")
_FLOAT_DTYPES = (np.dtype(np.float64), np.dtype(np.float32))
_NORM_ORDERS = {None: 0, "l1": 1, "l2": 2}


def _inherit_parameters[Method](base: type) -> Callable[[Method], Method]:
    """Declare the parameters of `base`, and `n_jobs`: scikit-learn reads them from `__init__`."""

    def decorate(method: Any) -> Any:
        signature = inspect.signature(vars(base)["__init__"])
        n_jobs = inspect.Parameter("n_jobs", inspect.Parameter.KEYWORD_ONLY, default=None)
        method.__signature__ = signature.replace(
            parameters=[*signature.parameters.values(), n_jobs]
        )
        return method

    return decorate


class CountVectorizer(SklearnCountVectorizer):  # type: ignore[misc]
    """A drop-in for scikit-learn's class: the same parameters, vocabulary and matrix, but faster.

    Callables, and a `token_pattern` that is more than a repeated character class, run at Python's
    speed for their part.

    Parameters
    ----------
    input, encoding, decode_error
        Whether documents are strings, files or file names, and how bytes are decoded.
    strip_accents, lowercase, preprocessor
        The normalization before tokenizing.
    analyzer, tokenizer, token_pattern, stop_words, ngram_range
        The terms: word or character n-grams.
    max_df, min_df, max_features, vocabulary
        Bounds on a term's document frequency and on the number of terms, or a fixed vocabulary.
    binary, dtype
        Whether to store 1 in place of each count, and the type of the values.
    n_jobs : int, optional
        Threads; -1 is every core, and None follows `joblib.parallel_config`.

    Examples
    --------
    >>> import sparsefeat as sf
    >>> vectorizer = sf.CountVectorizer()
    >>> vectorizer.fit_transform(["Pills, cheap pills", "Cheap lunch"]).toarray()
    array([[1, 0, 2],
           [1, 1, 0]])
    >>> vectorizer.vocabulary_
    {'pills': 2, 'cheap': 0, 'lunch': 1}
    """

    @_inherit_parameters(SklearnCountVectorizer)
    def __init__(self, *, n_jobs: int | None = None, **parameters: Any) -> None:
        super().__init__(**parameters)
        self.n_jobs = n_jobs

    @property
    def vocabulary_(self) -> dict[Any, int]:
        """Term -> column. It is built on first use, since it costs more than the rest of `fit`."""
        # Until then, the instance dictionary has the column map under this name.
        state = vars(self).get("vocabulary_")
        if state is None:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute 'vocabulary_'")
        if isinstance(state, VocabularyDict):
            return state
        if isinstance(state, ExactColumnMap):
            vocabulary = VocabularyDict(state.iter_items())
            vocabulary.column_map = state
        else:
            vocabulary = VocabularyDict(state)
        self.__dict__["vocabulary_"] = vocabulary
        return vocabulary

    @vocabulary_.setter
    def vocabulary_(self, vocabulary: dict[Any, int] | ExactColumnMap) -> None:
        self.__dict__["vocabulary_"] = vocabulary

    @vocabulary_.deleter
    def vocabulary_(self) -> None:
        if self.__dict__.pop("vocabulary_", None) is None:
            raise AttributeError("vocabulary_")

    def fit_transform(self, raw_documents: Iterable[Any], y: object = None) -> Any:
        """Learn the vocabulary, and return the document-term matrix."""
        if is_overridden(self, _COUNTING_METHODS):
            return super().fit_transform(raw_documents)
        if self.vocabulary is not None:
            # scikit-learn validates and stores the vocabulary without reading a document.
            SklearnCountVectorizer.fit_transform(self, [])
            rows, n_columns = self._count_known_terms(raw_documents, weighted=False)
            self._fit_weights(np.bincount(rows.indices, minlength=n_columns), rows.indptr.size - 1)
            self._weight_rows(rows)
            return self._convert_output(build_csr(*rows, n_columns, get_csr_class()))
        validate_parameters(self)
        self._validate_ngram_range()
        self._warn_for_unused_params()
        self.fixed_vocabulary_ = False
        analyzer = TextAnalyzer(self)
        documents = analyzer.convert_documents(raw_documents)
        indexer = (
            StringIndexer(analyzer, self.n_jobs)
            if analyzer.is_compiled
            else ObjectIndexer(analyzer)
        )
        is_binary = self.binary or self._output_dtype == np.bool_
        counts = TermCounts(indexer.iter_streams(documents), is_binary, self.n_jobs)
        term_ids = self._limit_terms(counts, indexer.sort_ids(self._filter_terms(counts)))
        columns = np.full(counts.document_frequencies.size, -1, np.int32)
        columns[term_ids] = np.arange(term_ids.size, dtype=np.int32)
        shape = counts.row_count, term_ids.size
        self._fit_weights(counts.document_frequencies[term_ids], counts.row_count)
        term_ids = np.flatnonzero(columns >= 0)
        self.vocabulary_ = indexer.build_vocabulary(term_ids, columns[term_ids])
        del indexer, term_ids  # The peak of memory use follows.
        indptr, indices, data = counts.convert_to_csr(
            columns, self._compute_dtype, self._weight_rows
        )
        return self._convert_output(get_csr_class()((data, indices, indptr), shape))

    def transform(self, raw_documents: Iterable[Any]) -> Any:
        """Return the document-term matrix."""
        if is_overridden(self, _COUNTING_METHODS):
            return super().transform(raw_documents)
        rows, n_columns = self._count_known_terms(raw_documents, weighted=True)
        return self._convert_output(build_csr(*rows, n_columns, get_csr_class()))

    def get_feature_names_out(self, input_features: object = None) -> Any:
        """Return the term of each column."""
        state = vars(self).get("vocabulary_")
        if isinstance(state, ExactColumnMap):
            return state.format_columns()
        return super().get_feature_names_out(input_features)

    def export_state(self) -> dict[str, Any]:
        """Return what `sf.save` stores of the fit."""
        return export_vocabulary(self.vocabulary_) if "vocabulary_" in vars(self) else {}

    def import_state(self, state: dict[str, Any]) -> None:
        """Restore the result of `export_state`."""
        self.vocabulary_ = import_vocabulary(state)
        self.fixed_vocabulary_ = self.vocabulary is not None

    @property
    def _output_dtype(self) -> np.dtype:
        return np.dtype(np.intc if self.dtype is None else self.dtype)

    @property
    def _compute_dtype(self) -> np.dtype:
        """The type in which the kernels write values."""
        return self._output_dtype if self._output_dtype in _FLOAT_DTYPES else np.dtype(np.int64)

    def _filter_terms(self, counts: TermCounts) -> Array:
        """Return the ids of the terms within `min_df` and `max_df`."""
        frequencies = counts.document_frequencies
        if not frequencies.size:
            raise InputError("empty vocabulary; perhaps the documents only contain stop words")
        minimum, maximum = (
            int(limit) if isinstance(limit, Integral) else limit * counts.row_count
            for limit in (self.min_df, self.max_df)
        )
        if maximum < minimum:
            raise InputError("max_df corresponds to < documents than min_df")
        term_ids = np.flatnonzero((frequencies >= minimum) & (frequencies <= maximum))
        if not term_ids.size:
            raise InputError(
                "After pruning, no terms remain. Try a lower min_df or a higher max_df."
            )
        return term_ids

    def _limit_terms(self, counts: TermCounts, sorted_ids: Array) -> Array:
        """Return the `max_features` most frequent of `sorted_ids`, in the same order."""
        if self.max_features is None or sorted_ids.size <= self.max_features:
            return sorted_ids
        # NumPy's sort is unstable, so ties fall as in scikit-learn only for the same input array.
        totals = counts.sum_counts()[sorted_ids].astype(np.zeros(0, self._output_dtype).sum().dtype)
        return sorted_ids[np.sort(np.argsort(-totals)[: self.max_features])]

    def _count_known_terms(self, raw_documents: Any, weighted: bool) -> tuple[CsrArrays, int]:
        """Return the rows of the documents, and the number of columns."""
        analyzer, dtype = TextAnalyzer(self), self._compute_dtype
        documents = analyzer.convert_documents(raw_documents)
        column_map = vars(self).get("vocabulary_")
        if not isinstance(column_map, ExactColumnMap) or not analyzer.is_compiled:
            self._check_vocabulary()
            column_map = self.vocabulary_.column_map  # type: ignore[attr-defined]
        n_columns = column_map.n_columns
        if weighted:
            self._check_weights(n_columns)

        def vectorize_batch(batch: list[Any]) -> CsrArrays:
            if analyzer.is_compiled:
                stream = column_map.build_stream(analyzer.build_spans(batch))
                rows = assemble_rows([stream], column_map, len(batch), dtype)
            else:
                stream = look_up_objects(self.vocabulary_, batch)
                indptr, indices, data = count_entries(
                    stream.offsets, stream.hashes, len(batch), n_columns - 1, False, dtype
                )
                rows = CsrArrays(indptr, indices.view(np.int32), data)
            if self.binary:
                rows.data.fill(1)
            if weighted:
                self._weight_rows(rows)
            return rows

        batches = map_in_threads(vectorize_batch, analyzer.iter_batches(documents), self.n_jobs)
        row_count = len(documents) if isinstance(documents, list) else None
        return stack_csr_arrays(batches, n_columns, dtype, row_count), n_columns

    def _fit_weights(self, document_frequencies: Array, row_count: int) -> None:
        """Learn what `_weight_rows` needs."""

    def _check_weights(self, n_columns: int) -> None:
        """Raise unless `_weight_rows` can take rows of `n_columns`."""

    def _weight_rows(self, rows: CsrArrays) -> None:
        """Turn counts into the output's values, in place."""

    def _convert_output(self, matrix: Any) -> Any:
        if matrix.dtype == self._output_dtype:
            return matrix
        arrays = matrix.data.astype(self._output_dtype), matrix.indices, matrix.indptr
        return type(matrix)(arrays, matrix.shape)


class TfidfVectorizer(CountVectorizer, SklearnTfidfVectorizer):  # type: ignore[misc]
    """A drop-in for scikit-learn's class: the same parameters, `idf_` and matrix, but faster.

    See `CountVectorizer` for which parameters run at compiled speed.

    Parameters
    ----------
    input, encoding, decode_error
        Whether documents are strings, files or file names, and how bytes are decoded.
    strip_accents, lowercase, preprocessor
        The normalization before tokenizing.
    analyzer, tokenizer, token_pattern, stop_words, ngram_range
        The terms: word or character n-grams.
    max_df, min_df, max_features, vocabulary
        Bounds on a term's document frequency and on the number of terms, or a fixed vocabulary.
    binary, dtype
        Whether to store 1 in place of each count, and the type of the values.
    norm, use_idf, smooth_idf, sublinear_tf
        The row norm, and the variant of tf-idf.
    n_jobs : int, optional
        Threads; -1 is every core, and None follows `joblib.parallel_config`.

    Examples
    --------
    >>> import sparsefeat as sf
    >>> vectorizer = sf.TfidfVectorizer()
    >>> vectorizer.fit_transform(["Pills, cheap pills", "Cheap lunch"]).toarray().round(2)
    array([[0.34, 0.  , 0.94],
           [0.58, 0.81, 0.  ]])
    >>> vectorizer.get_feature_names_out().tolist()
    ['cheap', 'lunch', 'pills']
    """

    @_inherit_parameters(SklearnTfidfVectorizer)
    def __init__(self, **parameters: Any) -> None:
        super().__init__(**parameters)

    def fit(self, raw_documents: Iterable[Any], y: object = None) -> Self:
        """Learn the vocabulary and the inverse document frequencies."""
        # Not `self.fit_transform`, which a subclass may define through `fit`.
        TfidfVectorizer.fit_transform(self, raw_documents)
        return self

    def fit_transform(self, raw_documents: Iterable[Any], y: object = None) -> Any:
        """Learn the vocabulary and the inverse document frequencies, and return the matrix."""
        self._check_params()
        return super().fit_transform(raw_documents)

    def transform(self, raw_documents: Iterable[Any]) -> Any:
        """Return the tf-idf matrix."""
        if "_tfidf" not in vars(self):
            check_is_fitted(self, "_tfidf", msg="The TF-IDF vectorizer is not fitted")
        return super().transform(raw_documents)

    def export_state(self) -> dict[str, Any]:
        state = super().export_state()
        if "_tfidf" in vars(self):
            # The parameters at the time of fit apply, even if `set_params` has changed them since.
            state["weighting_"] = self._tfidf.get_params()
            if "idf_" in vars(self._tfidf):
                state["idf_"] = np.asarray(self.idf_)
        return state

    def import_state(self, state: dict[str, Any]) -> None:
        super().import_state(state)
        if "weighting_" in state:
            self._tfidf = TfidfTransformer(**state["weighting_"])
            self._tfidf.n_features_in_ = len(self.vocabulary_)
            if self._tfidf.use_idf:
                self._tfidf.idf_ = state["idf_"]

    def _fit_weights(self, document_frequencies: Array, row_count: int) -> None:
        # scikit-learn's `idf_` property reads this transformer.
        self._tfidf = TfidfTransformer(
            norm=self.norm,
            use_idf=self.use_idf,
            smooth_idf=self.smooth_idf,
            sublinear_tf=self.sublinear_tf,
        )
        self._tfidf.n_features_in_ = document_frequencies.size
        if self.use_idf:
            dtype = np.float32 if self._output_dtype == np.float32 else np.float64
            smoothing = int(self.smooth_idf)
            idf = document_frequencies.astype(dtype) + smoothing
            np.log(np.divide(dtype(row_count + smoothing), idf, out=idf), out=idf)
            self._tfidf.idf_ = np.add(idf, 1, out=idf)

    def _check_weights(self, n_columns: int) -> None:
        state = vars(self._tfidf)
        for expected in (state.get("n_features_in_"), len(state.get("idf_", ())) or None):
            if expected not in (None, n_columns):
                raise InputError(
                    f"vocabulary_ has {n_columns} terms, but the weights were fitted for "
                    f"{expected}. Fit the vectorizer again."
                )

    def _weight_rows(self, rows: CsrArrays) -> None:
        indptr, indices, data = rows
        if data.dtype not in _FLOAT_DTYPES:
            return
        if self._tfidf.sublinear_tf:
            # NumPy's logarithm, since the last bit of the compiler's can differ.
            np.add(np.log(data, out=data), 1, out=data)
        idf = np.asarray(vars(self._tfidf).get("idf_", data[:0]))
        weight_rows(indptr, indices, data, idf, _NORM_ORDERS[self._tfidf.norm])

    def _convert_output(self, matrix: Any) -> Any:
        if self._tfidf.norm and not self._tfidf.smooth_idf and np.isnan(matrix.data).any():
            raise InputError(
                "Input contains infinity: a term of the given vocabulary was in no training "
                "document, so its idf_ is infinite. Set smooth_idf=True."
            )
        if matrix.dtype in _FLOAT_DTYPES and matrix.shape[0]:
            return matrix
        # scikit-learn weights integer counts, and rejects a matrix without rows.
        return self._tfidf.transform(super()._convert_output(matrix), copy=False)
