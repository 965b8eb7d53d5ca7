"""Featurizing one very long text in segments, so that scratch memory does not grow with it.

A segment's features are those of the segment after a few tokens of context, less those of the
context alone. Every n-gram is thus counted once, in the segment where it ends.
"""

import re
from collections.abc import Buffer, Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from sparsefeat import limits
from sparsefeat.arrays import Array
from sparsefeat.data.dataframes import is_arrow
from sparsefeat.data.hashing import HashStream, hash_entries
from sparsefeat.data.spans import Spans
from sparsefeat.data.strings import PADDING, StringBuffer
from sparsefeat.features.assembly import CsrArrays, find_distinct_keys
from sparsefeat.features.plan import ExecutionPlan, HashedBatch, emit_spans
from sparsefeat.templates.base import Atom
from sparsefeat.templates.batch import Batch
from sparsefeat.templates.words import Bigram, CharNGram, NGram, SkipGram, TextAtom, Unigram
from sparsefeat.text.tokenizer import Tokenizer, Tokens, build_character_ngrams

SEGMENT_BYTES = 2**22
# A token always ends before ASCII white space. By default it also ends before this punctuation,
# and before a Han character.
_SPACE = re.compile(rb"[\t-\r ]")
_BOUNDARY = re.compile(rb'[\t-\r !"&,\-./:;=?|]|\xe4[\xb8-\xbf]|[\xe5-\xe9]')
_INSIDE_WORD = re.compile(rb"[0-9A-Za-z](?=[0-9A-Za-z])")
_STRING_TYPES = ("string", "large_string", "string_view")
_NO_HASHES = np.empty(0, np.uint32)


def split_long_texts(plan: ExecutionPlan, batch: Batch) -> Iterable[Batch] | None:
    """Return batches whose features add up to those of `batch`; None if it has no long text."""
    if batch.n_rows != 1 or not (texts := _find_long_texts(plan, batch)):
        return None
    atoms = {
        atom
        for atom in plan.atoms
        if type(atom) in (Unigram, Bigram, NGram, SkipGram, CharNGram)
        and isinstance(atom, TextAtom)
        and atom.field in texts
        and (atom.tokenizer or plan.tokenizer).function is None
    }
    # A cross of two texts is not a sum over their segments.
    for block in plan.blocks:
        if sum(atom.kind == "text" for atom in block.inputs) > 1:
            atoms -= set(block.inputs)
    long_atoms = [atom for atom in plan.atoms if atom in atoms and isinstance(atom, TextAtom)]
    return _iter_segment_batches(plan, batch, long_atoms, texts) if atoms else None


def add_csr_arrays(first: CsrArrays, second: CsrArrays) -> CsrArrays:
    """Return the sum of two batches with the same rows."""
    keys = np.concatenate([_compute_cell_keys(first), _compute_cell_keys(second)])
    order = np.argsort(keys, kind="stable")
    starts = np.flatnonzero(np.diff(keys[order], prepend=-1))
    data = np.add.reduceat(np.append(first.data, second.data)[order], starts)
    keys, data = keys[order[starts]][data != 0], data[data != 0]
    indptr = keys.searchsorted(np.arange(first.indptr.size) << 32)
    return CsrArrays(indptr, (keys & (2**32 - 1)).astype(np.int32), data)


def concatenate_streams(streams: Iterable[HashStream]) -> HashStream:
    """Join the streams that one block has in the segments of a row."""
    parts = [stream for stream in streams if stream.hashes.size]
    hashes = np.concatenate([_NO_HASHES, *(part.hashes for part in parts)])
    values = [part.values for part in parts if part.values is not None]
    return replace(_build_stream(hashes), values=np.concatenate(values) if values else None)


def _compute_cell_keys(arrays: CsrArrays) -> Array:
    rows = np.repeat(np.arange(arrays.indptr.size - 1), np.diff(arrays.indptr))
    return np.asarray(rows << 32 | arrays.indices)


def _find_long_texts(plan: ExecutionPlan, batch: Batch) -> dict[str, memoryview]:
    """Return the UTF-8 of each long text. One above the limit is left to be rejected."""
    texts: dict[str, Buffer] = {}
    for field in plan.text_fields:
        column = batch.column(field)
        if isinstance(column, list):
            if isinstance(text := column[0], str) and len(text) > SEGMENT_BYTES // 4:
                texts[field] = text.encode("utf-8", "surrogatepass")
        elif is_arrow(column) and str(column.type) in _STRING_TYPES and not column.null_count:
            # An Arrow scalar would copy the text.
            strings = column.cast("large_string")
            _, offsets, data = strings.buffers()
            start, stop = np.frombuffer(offsets, np.int64, 2, 8 * strings.offset).tolist()
            texts[field] = memoryview(data or b"")[start:stop]
    views = {field: memoryview(text).cast("B") for field, text in texts.items()}
    return {f: view for f, view in views.items() if SEGMENT_BYTES < len(view) <= limits.TEXT_BYTES}


def _iter_segment_batches(
    plan: ExecutionPlan, batch: Batch, long_atoms: list[TextAtom], texts: dict[str, memoryview]
) -> Iterator[Batch]:
    streams: dict[Atom, HashStream] = {
        atom: hash_entries(emit_spans(atom, batch), atom.namespace)
        for atom in plan.atoms
        if atom not in long_atoms
    }
    streams |= dict.fromkeys(long_atoms, _build_stream(_NO_HASHES))
    # First the blocks without a long text, and then each long text's blocks.
    yield HashedBatch(batch, streams, None)
    groups: dict[tuple[str, Tokenizer], list[_SegmentHasher]] = {}
    for atom in long_atoms:
        key = atom.field, atom.tokenizer or plan.tokenizer
        groups.setdefault(key, []).append(_SegmentHasher(atom))
    for (field, tokenizer), hashers in groups.items():
        context_size = max(hasher.context_size for hasher in hashers)
        for context, tokens in _iter_segments(texts[field], tokenizer, context_size):
            for hasher in hashers:
                for stream in hasher.iter_streams(batch, context, tokens):
                    yield HashedBatch(batch, streams | {hasher.atom: stream}, hasher.atom)
            del context, tokens


def _iter_segments(
    text: memoryview, tokenizer: Tokenizer, context_size: int
) -> Iterator[tuple[Tokens, Tokens]]:
    """Yield each segment's context, and its tokens preceded by that context."""
    search: Callable[[Buffer, int], re.Match[bytes] | None]
    search = (_SPACE if tokenizer.pretokenized else _BOUNDARY).search
    context, start = Spans.from_lists([[]]), 0
    while start < len(text):
        match = search(text, start + SEGMENT_BYTES)
        stop = match.start() if match else len(text)
        words = tokenizer.drop_stop_words(_split_segment(text[start:stop], tokenizer))
        words = _concatenate_tokens(context, words)
        yield Tokens(context), Tokens(words)
        if (start := stop) < len(text):
            last = Spans(
                words.text, words.starts[-context_size:], words.ends[-context_size:], _NO_HASHES
            )
            context = Spans.from_packed(last.pack_strings(), np.array([0, last.starts.size]))
            del words, last


def _split_segment(text: memoryview, tokenizer: Tokenizer) -> Spans:
    """Tokenize a long word in pieces that end between ASCII letters or digits, and rejoin it."""
    packed, boundaries, start = bytearray(), [np.zeros(1, np.int64)], 0
    while start < len(text):
        match = _INSIDE_WORD.search(text, start + 2 * SEGMENT_BYTES)
        stop = match.end() if match else len(text)
        words = tokenizer.split(StringBuffer.from_bytes([text[start:stop]]))  # type: ignore[list-item]
        if stop - start == len(text):
            return words
        piece, offsets = words.pack_strings()
        boundaries.append(offsets[1 : -1 if match else None] + len(packed))
        packed += piece[: offsets[-1]].data
        start = stop
    packed += bytes(PADDING)
    strings = StringBuffer(np.frombuffer(packed, np.uint8), np.concatenate(boundaries))
    return Spans.from_packed(strings, np.array([0, strings.offsets.size - 1]))


def _concatenate_tokens(first: Spans, second: Spans) -> Spans:
    if not first.starts.size:
        return second
    shift = first.ends[-1]
    return Spans(
        np.concatenate([first.text[:shift], second.text]),
        np.concatenate([first.starts, second.starts + shift]),
        np.concatenate([first.ends, second.ends + shift]),
        first.offsets + second.offsets,
    )


def _iter_windows(
    context: Tokens, tokens: Tokens, within_words: bool, max_length: int
) -> Iterator[tuple[Spans, Spans]]:
    """Yield the text of character n-grams in windows, each after the overlap that it repeats."""
    padded, overlap = tokens.pad_with_spaces(within_words), 4 * max_length
    # A character has at most 4 bytes, so no window of a long word counts as a short word.
    window_size = max(SEGMENT_BYTES // 4, 2 * overlap)

    def select_spans(starts: Array, ends: Array) -> Spans:
        return Spans(padded.text, starts, ends, np.array([0, starts.size]))

    def select_range(start: int, stop: int) -> Spans:
        return select_spans(*np.array([[start], [stop]], np.uint32)).drop_empty()

    def find_character_start(position: int) -> int:
        while padded.text[position] & 0xC0 == 0x80:
            position -= 1
        return position

    if within_words:
        starts, ends = (a[context.words.starts.size :] for a in (padded.starts, padded.ends))
        is_long = ends - starts > window_size
        yield select_range(0, 0), select_spans(starts[~is_long], ends[~is_long])
        ranges = np.column_stack([starts[is_long], starts[is_long], ends[is_long]])
    else:
        ranges = np.column_stack([padded.starts, context.pad_with_spaces(False).ends, padded.ends])
    for first, start, end in ranges.tolist():
        while start < end:
            begin = find_character_start(max(start - overlap, first))
            stop = find_character_start(start + window_size) if start + window_size < end else end
            yield select_range(begin, start), select_range(begin, stop)
            start = stop


def _build_stream(hashes: Array) -> HashStream:
    return HashStream(np.array([0, hashes.size], np.int64), hashes)


class _TokenBatch(Batch):
    """A row whose text is replaced by some of its tokens."""

    def __init__(self, batch: Batch, tokens: Tokens) -> None:
        super().__init__(batch.columns, batch.tokenizer)
        self._segment_tokens = tokens

    def tokens(self, field: str, tokenizer: Tokenizer | None = None) -> Tokens:
        return self._segment_tokens


class _SegmentHasher:
    """Returns one atom's hashes segment by segment; without `counts`, each only once."""

    def __init__(self, atom: TextAtom) -> None:
        self.atom, self._seen = atom, _NO_HASHES
        # The number of tokens that one feature can span.
        self.context_size = 2
        if isinstance(atom, NGram | CharNGram):
            self.context_size = int(np.max(atom.n))
        elif isinstance(atom, SkipGram):
            self.context_size = int(atom.skip) + 2

    def iter_streams(self, batch: Batch, context: Tokens, tokens: Tokens) -> Iterator[HashStream]:
        """Yield the hashes of the features of `tokens` that `context` lacks."""
        if not isinstance(atom := self.atom, CharNGram):
            yield self._hash_difference(
                *(atom.emit(_TokenBatch(batch, t)) for t in (context, tokens))
            )
            return
        for windows in _iter_windows(context, tokens, atom.within_words, self.context_size):
            low, high = int(np.min(atom.n)), self.context_size
            yield self._hash_difference(
                *(build_character_ngrams(w, low, high, atom.within_words) for w in windows)
            )

    def _hash_difference(self, context: Spans, segment: Spans) -> HashStream:
        repeated, hashes = (
            np.sort(hash_entries(spans, self.atom.namespace).hashes) for spans in (context, segment)
        )
        ranks = np.arange(repeated.size) - repeated.searchsorted(repeated)
        hashes = np.delete(hashes, hashes.searchsorted(repeated) + ranks)
        return _build_stream(hashes if self.atom.counts else self._drop_seen(hashes))

    def _drop_seen(self, hashes: Array) -> Array:
        hashes = find_distinct_keys([hashes], None)
        positions = self._seen.searchsorted(hashes)
        is_new = self._seen.searchsorted(hashes, "right") == positions
        self._seen = np.insert(self._seen, positions[is_new], hashes[is_new])
        return np.asarray(hashes[is_new])
