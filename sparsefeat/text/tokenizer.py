"""Tokenizers, and the n-grams that templates read from their tokens."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.base.messages import emit_warning
from sparsefeat.data.hashing import VECTOR_PADDING, hash_strings
from sparsefeat.data.spans import Spans, check_buffer_size
from sparsefeat.data.strings import PADDING, StringBuffer
from sparsefeat.errors import InputError, LimitError, SpecError
from sparsefeat.kernels import scanning, stop_words
from sparsefeat.kernels import spans as span_kernels
from sparsefeat.kernels.normalizing import normalize_rows
from sparsefeat.unicode import tables
from sparsefeat.unicode.classes import MAX_EXPANSION, SEPARATOR
from sparsefeat.unicode.python_tables import build_python_table

_UNREACHABLE_LENGTH = 2**62
# Above this many bytes, a pass that counts is cheaper than reserving for the worst case.
_MAX_UNCOUNTED_BYTES = 2**24
# Written out, unlike `\S`, so that pretokenized text splits the same on every Python.
_NON_SPACE = "[^\t-\r\x1c- \x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]"


@dataclass(frozen=True, repr=False, kw_only=True)
class Tokenizer:
    """How text becomes tokens. The default suits every script and never changes with Python.

    Parameters
    ----------
    keep_case : bool
        Skip case folding; the rest of the normalization still happens.
    punctuation : bool
        Make a token of each punctuation mark and symbol.
    stop_words : iterable of str, or "english"
        Tokens to drop before n-grams are formed. They are normalized as the text is.
    pretokenized : bool
        Split at white space and change nothing. A field of lists is always taken as it is.
    function : callable
        Your own tokenizer, from a text to its tokens. It runs at Python's speed.

    Examples
    --------
    >>> import sparsefeat as sf
    >>> sf.Tokenizer()("Don’t pay $5 for ＦＲＥＥ Straße!")
    ["don't", 'pay', '$', '5', 'for', 'free', 'strasse']
    """

    keep_case: bool = False
    punctuation: bool = False
    stop_words: Iterable[str] = ()
    pretokenized: bool = False
    function: Callable[[str], Iterable[str]] | None = None

    def __post_init__(self) -> None:
        words = self.stop_words
        if isinstance(words, str) and words == "english":
            from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

            words = ENGLISH_STOP_WORDS
        word_list = [] if words is None else list(words)
        if isinstance(words, str) or not all(isinstance(word, str) for word in word_list):
            raise SpecError(f'stop_words takes a list of words or "english", got {words!r}.')
        object.__setattr__(self, "stop_words", tuple(sorted(set(word_list))))
        splitter_count = (self.function is not None) + self.pretokenized
        if splitter_count > 1 or (splitter_count and self.punctuation):
            raise SpecError("A Tokenizer takes only one of punctuation, pretokenized and function.")

    def __repr__(self) -> str:
        values = ((name, getattr(self, name)) for name in self.__dataclass_fields__)
        changed = (f"{name}={value!r}" for name, value in values if value)
        return f"Tokenizer({', '.join(changed)})"

    def __call__(self, text: str) -> list[str]:
        """Return one text's tokens."""
        tokens = self.split(StringBuffer.from_strings([text]))
        return self.drop_stop_words(tokens).pack_strings().decode_strings()

    def split(self, texts: StringBuffer) -> Spans:
        """Return each text's tokens, stop words included."""
        if self.function is not None:
            return call_tokenizer(self.function, texts.decode_strings())
        if self.pretokenized:
            return find_tokens(fold_texts(texts, build_python_table(_NON_SPACE, False))[0])
        table = tables.load_pinned_table(self.keep_case, self.punctuation)
        folded, rows = fold_texts(texts, table)
        if rows is not None:
            folded = refold_rows(folded, rows, self._normalize_rows(texts, rows, table), table)
        return find_tokens(folded)

    def drop_stop_words(self, tokens: Spans) -> Spans:
        return self._stop_list.filter_tokens(tokens) if self.stop_words else tokens

    def _normalize_rows(
        self, texts: StringBuffer, rows: Array, table: tables.CharacterTable
    ) -> StringBuffer:
        sizes = texts.offsets[rows + 1] - texts.offsets[rows]
        code_points = np.empty(MAX_EXPANSION * sizes.max(), np.uint32)
        text = np.empty(MAX_EXPANSION * (sizes.sum() + PADDING), np.uint8)
        offsets = np.empty(rows.size + 1, np.int64)
        data = tables.load_normalization_table(self.keep_case)
        normalize_rows(*texts, rows, table.entries, *data, code_points, text, offsets)
        return StringBuffer(text[: offsets[-1] + PADDING], offsets)

    @cached_property
    def _stop_list(self) -> StopList:
        words = StringBuffer.from_strings(list(self.stop_words))
        if self.function is not None:
            return StopList(words)
        tokens = self.split(words)
        sizes = np.diff(tokens.offsets)
        multi_token = [word for word, size in zip(self.stop_words, sizes, strict=True) if size > 1]
        if multi_token:
            emit_warning(
                f"The stop words {multi_token[:5]} are several tokens each, so they never match."
            )
        token_strings = tokens.pack_strings().decode_strings()
        normalized = [token_strings[first] for first in tokens.offsets[:-1][sizes == 1]]
        # Both forms, because a pretokenized field is not normalized.
        return StopList(StringBuffer.from_strings(sorted({*normalized, *self.stop_words})))


class StopList:
    """A set of words that can be dropped from spans at compiled speed."""

    def __init__(self, words: StringBuffer) -> None:
        self._text, boundaries = words.text, words.offsets.tolist()
        hashes = hash_strings(Spans.from_packed(words, words.offsets), "").tolist()
        slots = np.zeros((1 << (8 * len(hashes)).bit_length(), 4), np.uint32)
        slots[:, stop_words.LENGTH] = stop_words.EMPTY_SLOT
        for word_hash, (start, end) in zip(hashes, pairwise(boundaries), strict=True):
            slot = word_hash % len(slots)
            while slots[slot, stop_words.LENGTH] != stop_words.EMPTY_SLOT:
                slots[slot, stop_words.PROBED_PAST] = True
                slot = (slot + 1) % len(slots)
            slots[slot, : stop_words.PROBED_PAST] = word_hash, start, end - start
        self._slots = slots.view(np.uint8).ravel()

    def filter_tokens(self, tokens: Spans) -> Spans:
        starts, ends = np.empty((2, tokens.starts.size + VECTOR_PADDING), np.uint32)
        offsets = np.empty_like(tokens.offsets)
        count = stop_words.drop_stop_words(
            tokens.text, tokens.starts, tokens.ends, tokens.offsets, hash_strings(tokens, ""),
            self._slots, self._text, starts, ends, offsets,
        )  # fmt: skip
        return Spans(tokens.text, starts[:count], ends[:count], offsets)


def call_tokenizer(function: Callable[[str], Iterable[str]], texts: Iterable[str]) -> Spans:
    rows = []
    for text in texts:
        tokens = function(text) if text else ()
        if isinstance(tokens, str) or not isinstance(tokens, Iterable):
            raise InputError(f"The tokenizer must return a list of strings, got {tokens!r:.60}.")
        rows.append(tokens if isinstance(tokens, list) else list(tokens))
    try:
        return Spans.from_lists(rows)
    except TypeError:
        invalid = next(token for row in rows for token in row if not isinstance(token, str))
        raise InputError(f"The tokenizer must return strings, got {invalid!r:.60}.") from None


def fold_texts(
    texts: StringBuffer, table: tables.CharacterTable
) -> tuple[StringBuffer, Array | None]:
    """Return the texts as separated tokens, and the indices of any to normalize first."""
    n_rows = texts.offsets.size - 1
    capacity = table.max_expansion * texts.text.size
    if texts.text.size > _MAX_UNCOUNTED_BYTES:
        # An ASCII character gains at most a separator on each side.
        non_ascii_count = int(np.count_nonzero(texts.text >= 128))
        capacity = min(capacity, 3 * texts.text.size + table.max_expansion * non_ascii_count)
    # A row adds a separator, and up to 3 bytes if it ends in a truncated character.
    folded = np.empty(capacity + 4 * n_rows, np.uint8)
    offsets, needs_normalization = np.empty(n_rows + 1, np.int64), np.empty(n_rows, bool)
    scratch = np.empty(texts.text.size, np.uint8)
    any_unnormalized = scanning.fold_text(
        texts.text, texts.offsets, table.ascii_runs, table.entries, table.pool, table.punctuation,
        scratch, folded, offsets, needs_normalization,
    )  # fmt: skip
    rows = np.flatnonzero(needs_normalization) if any_unnormalized else None
    return StringBuffer(folded, offsets), rows


def refold_rows(
    folded: StringBuffer, rows: Array, normalized: StringBuffer, table: tables.CharacterTable
) -> StringBuffer:
    """Return `folded` with the texts at the indices `rows` replaced by `normalized`, folded."""
    refolded, _ = fold_texts(normalized, table)
    if refolded.offsets.size == folded.offsets.size:
        return refolded
    size, added_size = folded.offsets[-1], refolded.offsets[-1]
    check_buffer_size(size + added_size)
    text = np.concatenate([folded.text[:size], refolded.text[: added_size + PADDING]])
    starts, ends = folded.offsets[:-1].astype(np.uint32), folded.offsets[1:].astype(np.uint32)
    starts[rows], ends[rows] = size + refolded.offsets[:-1], size + refolded.offsets[1:]
    return Spans(text, starts, ends, np.array([0, starts.size])).pack_strings()


def find_tokens(folded: StringBuffer, shortest: int = 1) -> Spans:
    size = int(folded.offsets[-1])
    check_buffer_size(size)
    capacity = size // 2
    if size > _MAX_UNCOUNTED_BYTES:
        capacity = min(capacity, int(np.count_nonzero(folded.text[:size] == SEPARATOR)) + 1)
    boundaries = np.empty(2 * capacity + 1 + PADDING, np.uint32)
    starts = np.empty(capacity + VECTOR_PADDING, np.uint32)
    ends = np.empty(capacity + VECTOR_PADDING, np.uint32)
    offsets = np.empty(folded.offsets.size, np.int64)
    count = scanning.find_tokens(*folded, boundaries, starts, ends, offsets, shortest)
    return Spans(folded.text, starts[:count], ends[:count], offsets)


class Tokens:
    """A field's tokens. Joined by single spaces, any n-gram of them is one span."""

    def __init__(self, words: Spans) -> None:
        self.words = words
        self._joined: tuple[Array, Array, Array] | None = None

    def join_tokens(self) -> tuple[Array, Array, Array]:
        """Return the text, bounds and segments that `join_tokens` describes."""
        if self._joined is None:
            words, n_rows = self.words, self.words.offsets.size - 1
            # Tokens never overlap, so the last one's end covers them all.
            size = (int(words.ends[-1]) if words.ends.size else 0) + words.ends.size + 2 * n_rows
            check_buffer_size(size)
            text = np.empty(size + PADDING, np.uint8)
            bounds = np.empty(words.ends.size + 2 * n_rows, np.uint32)
            segments = np.empty(n_rows + 1, np.int64)
            span_kernels.join_tokens(
                words.text, words.starts, words.ends, words.offsets, text, bounds, segments
            )
            self._joined = text, bounds, segments
        return self._joined

    def build_ngrams(self, low: int, high: int, start_marker: bool) -> Spans:
        """Return the n-grams of `low` to `high` tokens. The start marker counts from n=2."""
        if high == 1:
            return self.words
        marker_min_length = 2 if start_marker else _UNREACHABLE_LENGTH
        return _slide_windows(*self.join_tokens(), low, high, marker_min_length, separator_size=1)

    def build_skipgrams(self, skip: int) -> Spans:
        joined, bounds, segments = self.join_tokens()
        skip = min(skip, int(np.diff(segments).max(initial=0)))
        check_buffer_size(2 * skip * joined.size)
        text = np.empty(2 * skip * joined.size + PADDING, np.uint8)
        boundaries, offsets = np.empty(skip * bounds.size + 1, np.uint32), np.empty_like(segments)
        count = span_kernels.pair_tokens(joined, bounds, segments, skip, text, boundaries, offsets)
        return Spans(text, boundaries[:count], boundaries[1 : count + 1], offsets)

    def pad_with_spaces(self, within_words: bool) -> Spans:
        """Return each word, or each row that has words, with a space on both sides."""
        text, bounds, segments = self.join_tokens()
        if within_words:
            is_word = np.ones(bounds.size, bool)
            is_word[segments[:-1]] = is_word[segments[1:] - 1] = False
            word_indices = np.flatnonzero(is_word)
            starts, ends = bounds[word_indices] - 1, bounds[word_indices + 1]
            return Spans(text, starts, ends, self.words.offsets)
        starts, ends = bounds[segments[:-1]] + 1, bounds[segments[1:] - 1]
        ends = np.where(np.diff(segments) > 2, ends, starts)
        return Spans(text, starts, ends, np.arange(segments.size))


def build_character_ngrams(pieces: Spans, low: int, high: int, keep_short: bool) -> Spans:
    """Return the n-grams of `low` to `high` characters within each span."""
    size = int(np.sum(pieces.ends - pieces.starts, dtype=np.int64)) + pieces.starts.size
    bounds, segments = np.empty(size, np.uint32), np.empty(pieces.starts.size + 1, np.int64)
    count = span_kernels.find_characters(pieces.text, pieces.starts, pieces.ends, bounds, segments)
    ngrams = _slide_windows(pieces.text, bounds[:count], segments, low, high, 1, 0, keep_short)
    ngrams.offsets = ngrams.offsets[pieces.offsets]
    return ngrams


def _slide_windows(
    text: Array, bounds: Array, segments: Array, low: int, high: int, marker_min_length: int,
    separator_size: int, keep_short: bool = False,
) -> Spans:  # fmt: skip
    length_count = high - low + 1
    if length_count > 8:
        length_count = min(length_count, int(np.diff(segments).max(initial=0)))
    if length_count * bounds.size >= 2**31:
        raise LimitError(
            f"A text has over {2**31:,} n-grams of {low} to {high}. Split it, or narrow the range."
        )
    capacity = length_count * bounds.size + VECTOR_PADDING
    starts, ends = np.empty(capacity, np.uint32), np.empty(capacity, np.uint32)
    offsets = np.empty(segments.size, np.int64)
    count = span_kernels.slide_windows(
        bounds,
        segments,
        low,
        high,
        marker_min_length,
        separator_size,
        keep_short,
        starts,
        ends,
        offsets,
    )
    return Spans(text, starts[:count], ends[:count], offsets)
