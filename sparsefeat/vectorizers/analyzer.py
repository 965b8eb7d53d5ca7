"""scikit-learn's text analysis, on the compiled tokenizer wherever that gives the same terms."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import islice
from typing import Any

import numpy as np
from sklearn.feature_extraction import text as sklearn_text

from sparsefeat.data.columns import DEFAULT_FIELD, ColumnBatch, convert_to_list, iter_columns
from sparsefeat.data.spans import Spans
from sparsefeat.data.strings import StringBuffer, compute_offsets
from sparsefeat.errors import InputError
from sparsefeat.features.plan import BATCH_FIELDS, BATCH_TEXT
from sparsefeat.templates.batch import split_rows
from sparsefeat.text.tokenizer import (
    StopList,
    Tokens,
    build_character_ngrams,
    find_tokens,
    fold_texts,
    refold_rows,
)
from sparsefeat.unicode.python_tables import build_python_table

_ANALYSIS_METHODS = (
    *("decode", "build_preprocessor", "build_tokenizer", "build_analyzer"),
    *("_word_ngrams", "_char_ngrams", "_char_wb_ngrams"),
)
_ACCENT_FUNCTIONS = {
    None: None,
    "ascii": sklearn_text.strip_accents_ascii,
    "unicode": sklearn_text.strip_accents_unicode,
}
# A token_pattern whose matches are the maximal runs of one character class, from some length on.
_RUN_PATTERN = re.compile(
    r"""(?:\(\?u\))? (?P<opening>\\b)?
    (?P<token_class> \\[wSd] | \[ \^?+ \]?+ (?: [^]\\] | \\. )* \] )
    (?: (?P<repeats> (?P=token_class)* ) \+ | \{ (?P<min_length> [1-9][0-9]{0,3} ) ,\} )
    (?P<closing>\\b)?""",
    re.VERBOSE,
)
_STREAMED_ROW_COUNT = 1024


class TextAnalyzer:
    """Turns documents into terms as a scikit-learn text vectorizer's parameters prescribe.

    `iter_batches` runs the steps that need Python, on the calling thread, since a user's callables
    need not be thread-safe. `build_spans` runs the others, on any thread. If `is_compiled` is
    False there are no others: a batch holds each document's list of terms, of any hashable type.
    """

    def __init__(self, vectorizer: Any) -> None:
        self._vectorizer = vectorizer
        self._low, self._high = vectorizer.ngram_range
        self._kind = vectorizer.analyzer
        self.is_compiled = not (
            self._kind not in ("word", "char", "char_wb")
            or self._low < 1
            or (self._kind == "word" and vectorizer.tokenizer is not None and self._high == 1)
            or is_overridden(vectorizer, _ANALYSIS_METHODS)
        )
        self._prepare: Callable[[Any], Any] | None = None
        if not self.is_compiled:
            analyze = vectorizer.build_analyzer()
            self._prepare = lambda document: list(analyze(document))
            return
        if vectorizer.stop_words is not None:
            vectorizer.build_analyzer()  # It warns about stop words that can never match.
        self._token_class, self._min_length = None if self._kind == "char" else r"\S", 1
        self._is_tokenized = False
        if self._kind == "word":
            run = vectorizer.tokenizer is None and _parse_token_pattern(vectorizer.token_pattern)
            self._token_class, self._min_length = run or (None, 1)
            self._is_tokenized = not run
        self._lowercase, self._strip_accents = False, None
        if self._is_tokenized:
            preprocess, tokenize = vectorizer.build_preprocessor(), vectorizer.build_tokenizer()
            self._prepare = lambda document: list(tokenize(preprocess(vectorizer.decode(document))))
        elif vectorizer.preprocessor is not None or vectorizer.strip_accents not in tuple(
            _ACCENT_FUNCTIONS
        ):
            preprocess = vectorizer.build_preprocessor()
            self._prepare = lambda document: preprocess(vectorizer.decode(document))
        else:
            self._lowercase = bool(vectorizer.lowercase)
            self._strip_accents = _ACCENT_FUNCTIONS[vectorizer.strip_accents]
            self._prepare = None if vectorizer.input == "content" else vectorizer.decode

    def convert_documents(self, documents: Any) -> Iterable[Any]:
        """Return the documents as a list if they are in memory, and otherwise as they are."""
        if isinstance(documents, str):
            raise InputError("Iterable over raw text documents expected, string object received.")
        if isinstance(documents, list) or not hasattr(documents, "shape"):
            return list(documents) if isinstance(documents, tuple) else documents
        is_table = hasattr(documents, "columns")
        if len(documents.shape) > 1 and not is_table and self._prepare is not None:
            return list(documents)  # A callable may take a row as its document.
        if len(documents.shape) > 1 and documents.shape[1] != 1:
            raise InputError(
                f"Expected one column of documents, got a table of shape {documents.shape}."
            )
        if is_table:
            return convert_to_list(
                next(iter_columns(documents, [DEFAULT_FIELD])).data[DEFAULT_FIELD]
            )
        return list(np.asarray(documents, object).ravel().tolist())

    def iter_batches(self, documents: Iterable[Any], scale: float = 1) -> Iterator[list[Any]]:
        """Yield the documents, after the steps that need Python, in batches that fit the cache."""
        terms_per_token = (self._high - self._low + 1) * (1 if self._kind == "word" else 5)
        max_text_size = int(BATCH_TEXT * scale) // max(2, terms_per_token)
        if self._prepare is None and isinstance(documents, list):
            chunks = iter([documents])
        else:
            remaining = iter(documents if self._prepare is None else map(self._prepare, documents))
            chunks = iter(lambda: list(islice(remaining, _STREAMED_ROW_COUNT)), [])
        for chunk in chunks:
            columns = ColumnBatch({DEFAULT_FIELD: chunk}, len(chunk), ())
            for batch in split_rows(columns, [DEFAULT_FIELD], BATCH_FIELDS // 8, max_text_size):
                yield batch.data[DEFAULT_FIELD]

    def build_spans(self, batch: list[Any]) -> Spans:
        """Return the terms of a batch, in scikit-learn's order. Requires `is_compiled`."""
        low, high = int(self._low), int(self._high)
        tokens = Spans.from_lists(batch) if self._is_tokenized else self._find_tokens(batch)
        if self._kind == "word":
            if stop_words := self._vectorizer.get_stop_words():
                tokens = _build_stop_list(frozenset(stop_words)).filter_tokens(tokens)
            return Tokens(tokens).build_ngrams(low, high, start_marker=False)
        within_words = self._kind == "char_wb"
        if within_words:
            tokens = Tokens(tokens).pad_with_spaces(within_words=True)
        return build_character_ngrams(tokens, low, high, keep_short=within_words)

    def _find_tokens(self, documents: list[Any]) -> Spans:
        try:
            buffer = StringBuffer.from_strings(documents)
        except TypeError:
            documents = [_require_string(self._vectorizer.decode(item)) for item in documents]
            buffer = StringBuffer.from_strings(documents)
        table = build_python_table(self._token_class, self._lowercase, self._strip_accents)
        folded, rows = fold_texts(buffer.check_size_limit(DEFAULT_FIELD), table)
        if rows is not None:
            lowered = StringBuffer.from_strings([documents[row].lower() for row in rows.tolist()])
            folded = refold_rows(folded, rows, lowered, table)
        tokens = find_tokens(folded, shortest=min(self._min_length, 2))
        if self._min_length <= 2:
            return tokens
        is_lead_byte = folded.text[: folded.offsets[-1]] & 0xC0 != 0x80
        character_offsets = compute_offsets(is_lead_byte, np.uint32)
        lengths = character_offsets[tokens.ends] - character_offsets[tokens.starts]
        return tokens.filter_strings(lengths >= self._min_length)


def is_overridden(vectorizer: object, method_names: tuple[str, ...]) -> bool:
    """Return whether a user's subclass or the instance replaces one of scikit-learn's methods."""
    if not vars(vectorizer).keys().isdisjoint(method_names):
        return True
    vectorizer_class: type = type(vectorizer)
    user_classes = _list_user_classes(vectorizer_class)
    return bool(user_classes) and any(
        name in vars(cls) for cls in user_classes for name in method_names
    )


@lru_cache(maxsize=16)
def _list_user_classes(vectorizer_class: type) -> list[type]:
    libraries = ("sklearn.", "sparsefeat.")
    return [
        cls for cls in vectorizer_class.__mro__[:-1] if not cls.__module__.startswith(libraries)
    ]


@lru_cache(maxsize=16)
def _parse_token_pattern(token_pattern: object) -> tuple[str, int] | None:
    """Return the character class and minimum length of a pattern that matches runs, else None."""
    match = isinstance(token_pattern, str) and _RUN_PATTERN.fullmatch(token_pattern)
    if not match:
        return None
    token_class = match["token_class"]
    # Only runs of word characters always begin and end at a word boundary.
    if (match["opening"] or match["closing"]) and token_class != r"\w":
        return None
    return token_class, int(match["min_length"] or 1 + len(match["repeats"]) // len(token_class))


@lru_cache(maxsize=8)
def _build_stop_list(words: frozenset[object]) -> StopList:
    return StopList(StringBuffer.from_strings([word for word in words if isinstance(word, str)]))


def _require_string(document: object) -> str:
    if not isinstance(document, str):
        raise InputError(f"A document must be str or bytes, got {document!r:.40}.")
    return document
