"""Exact numbering, lookup and sorting of strings at compiled speed."""

from collections.abc import Sequence

import numpy as np

from sparsefeat import limits
from sparsefeat.arrays import Array
from sparsefeat.data.hashing import hash_strings
from sparsefeat.data.spans import Spans
from sparsefeat.data.strings import PADDING, StringBuffer, compute_offsets
from sparsefeat.errors import LimitError
from sparsefeat.kernels import string_sorting, string_table
from sparsefeat.kernels.sorting import compute_scratch_size
from sparsefeat.kernels.string_table import ABSENT, BUCKET_SIZE
from sparsefeat.unicode.classes import START_MARK

# Of 8 slots. At this mean, one bucket in 50 overflows.
_MAX_BUCKET_LOAD = 4


class StringTable:
    """Numbers distinct strings from 0, in order of insertion.

    A hash only locates candidates: bytes are compared, so two strings never share an id. All calls
    on one table must pass hashes of one namespace. `find` may run on several threads at once.
    """

    def __init__(self, capacity: int = 1024, text_capacity: int = 8192) -> None:
        self._string_count = 0
        self._buckets = np.empty(0, np.uint32)
        self._text = np.empty(text_capacity + PADDING, np.uint8)
        self._offsets = np.zeros(1, np.int64)
        self._reserve_strings(capacity)

    def __len__(self) -> int:
        return self._string_count

    @property
    def strings(self) -> StringBuffer:
        """The strings in order of id, as a view."""
        offsets = self._offsets[: len(self) + 1]
        return StringBuffer(self._text[: offsets[-1] + PADDING], offsets)

    def add(self, spans: Spans, hashes: Array | None = None) -> Array:
        """Return the uint32 id of each string (not of each entry), inserting the new ones."""
        return self._index(spans, hashes, insert=True)

    def find(self, spans: Spans, hashes: Array | None = None) -> Array:
        """Return the uint32 id of each string (not of each entry), or `ABSENT`."""
        return self._index(spans, hashes, insert=False)

    def add_tuples(self, fields: Sequence[Array]) -> Array:
        """Return the id of each tuple, given one array of 32-bit integers for each position."""
        tuple_count, tuple_bytes = fields[0].size, 4 * len(fields)
        text = np.empty(tuple_count * tuple_bytes + PADDING, np.uint8)
        np.stack(
            fields,
            1,
            out=text[:-PADDING].view(np.uint32).reshape(-1, len(fields)),
            casting="unsafe",
        )
        offsets = np.arange(tuple_count + 1) * tuple_bytes
        return self.add(Spans.from_packed(StringBuffer(text, offsets), offsets))

    def get_tuples(self, field_count: int) -> Array:
        """Return a row for each tuple that `add_tuples` inserted, in order of id."""
        return self.strings.text[:-PADDING].view(np.uint32).reshape(-1, field_count)

    def _index(self, spans: Spans, hashes: Array | None, insert: bool) -> Array:
        hashes = hash_strings(spans, "") if hashes is None else hashes
        ids, index = np.empty(hashes.size, np.uint32), 0
        while True:
            index, self._string_count = string_table.index_strings(
                spans.text, spans.starts, spans.ends, hashes, index, self._buckets, self._text,
                self._offsets, self._string_count, insert, ids,
            )  # fmt: skip
            if index == ids.size:
                return ids
            used = int(self._offsets[len(self)])
            required = used + int(spans.ends[index] - spans.starts[index]) + PADDING
            if required > limits.VOCABULARY_BYTES or len(self) >= limits.VOCABULARY_TERMS:
                raise LimitError(
                    f"A vocabulary is limited to {limits.VOCABULARY_TERMS:,} distinct terms and "
                    f"{limits.VOCABULARY_BYTES:,} bytes. Use shorter n-grams, or hashing."
                )
            if len(self) + 2 >= self._offsets.size:
                self._reserve_strings((4 if len(self) < 2**14 else 2) * len(self) + 1)
            if required > self._text.size:
                self._text = _copy_to_larger(
                    self._text, used, min(2 * required, limits.VOCABULARY_BYTES)
                )

    def _reserve_strings(self, capacity: int) -> None:
        capacity = min(capacity, limits.VOCABULARY_TERMS)
        self._offsets = _copy_to_larger(self._offsets, len(self) + 1, capacity + 2)
        bucket_count = capacity // _MAX_BUCKET_LOAD + 1
        memory = np.full((bucket_count + 1) * BUCKET_SIZE, ABSENT, np.uint32)
        # Each bucket must be one cache line.
        buckets = memory[-memory.ctypes.data % 64 // 4 :][: bucket_count * BUCKET_SIZE]
        if len(self):
            string_table.rehash(self._buckets, buckets, np.zeros(bucket_count, np.uint8))
        self._buckets = buckets


def sort_strings(strings: StringBuffer, ids: Array) -> Array:
    """Return the `ids` of distinct strings in the order in which Python sorts those strings."""
    id_bits, keys = strings.offsets.size.bit_length(), ids.astype(np.uint64)
    string_sorting.build_sort_keys(*strings, id_bits, keys)
    keys.sort()
    scratch = np.empty(compute_scratch_size(keys.size), np.uint64)
    string_sorting.resolve_ties(*strings, id_bits, keys, np.zeros(keys.size, np.uint32), scratch)
    return keys.view(np.int64)


def take_strings(strings: StringBuffer, ids: Array, prefix: str = "") -> StringBuffer:
    """Return a copy of the strings `ids`, which are int64, each with `prefix` before it."""
    prefix_text = StringBuffer.from_strings([prefix]).text
    sizes = strings.offsets[1:][ids] - strings.offsets[ids]
    offsets = compute_offsets(np.add(sizes, prefix_text.size - PADDING, out=sizes))
    text = np.empty(offsets[-1] + PADDING, np.uint8)
    string_sorting.take_strings(*strings, ids, prefix_text, text)
    text[-PADDING:] = 0  # It may be pickled.
    return StringBuffer(text, offsets)


def decode_terms(
    strings: StringBuffer, ids: Array, prefix: str = "", errors: str = "surrogatepass"
) -> list[str]:
    """Return `prefix` plus each of the strings `ids`. The n-gram start marker becomes "#"."""
    # Many short strings decode fastest as one, separated by a character that they rarely contain.
    text, offsets = take_strings(strings, ids, "\0" + prefix)
    text[text == START_MARK] = ord("#")
    if np.count_nonzero(text[:-PADDING]) < offsets[-1] - ids.size:
        return [term[1:] for term in StringBuffer(text, offsets).decode_strings(errors)]
    return str(text[1:-PADDING].data, "utf-8", errors).split("\0") if ids.size else []


def _copy_to_larger(array: Array, used: int, size: int) -> Array:
    larger = np.empty(size, array.dtype)
    larger[:used] = array[:used]
    return larger
