"""Hashing strings, and deduplicating, crossing and folding the hashes."""

import os
from dataclasses import dataclass
from typing import Any

import mmh3
import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.data.spans import Spans
from sparsefeat.data.strings import compute_offsets
from sparsefeat.kernels import assembly, entries
from sparsefeat.kernels.distinct import compute_table_size, find_distinct
from sparsefeat.kernels.murmur import hash_pairs, hash_spans
from sparsefeat.kernels.sorting import compute_scratch_size

# Padding in output arrays, because kernels store full SIMD vectors.
VECTOR_PADDING = 16
# Random, so that no text can be written to crowd a hash table. No result depends on it.
_MULTIPLIER = int.from_bytes(os.urandom(8), signed=True) | 1


@dataclass(slots=True)
class HashStream:
    """Row `r` has the uint32 hashes `offsets[r]` up to `offsets[r + 1]`; no values means all 1."""

    offsets: Array
    hashes: Array
    values: Array | None = None

    @classmethod
    def build_constant(cls, n_rows: int) -> HashStream:
        """Return one feature that is 1 in every row."""
        return cls(np.arange(n_rows + 1), np.zeros(n_rows, np.uint32))

    def take(self, rows: Array) -> HashStream:
        """Return the given rows, which may repeat."""
        sizes = np.diff(self.offsets)[rows]
        offsets = compute_offsets(sizes)
        entry_indices = np.arange(offsets[-1]) + np.repeat(self.offsets[rows] - offsets[:-1], sizes)
        values = None if self.values is None else self.values[entry_indices]
        return HashStream(offsets, self.hashes[entry_indices], values)


def hash_strings(spans: Spans, namespace: str) -> Array:
    """Return the hash of each string (not of each entry)."""
    hashes = np.empty(spans.starts.size, np.uint32)
    seed = mmh3.hash(namespace.encode("utf-8", "surrogatepass"), signed=False)
    hash_spans(spans.text, spans.starts, spans.ends, seed, hashes)
    return hashes


def hash_entries(spans: Spans, namespace: str) -> HashStream:
    hashes = hash_strings(spans, namespace)
    if spans.picks is not None and hashes.size == 1:
        hashes = hashes.repeat(spans.picks.size)
    elif spans.picks is not None:
        string_hashes, hashes = hashes, np.empty(spans.picks.size, np.uint32)
        entries.take_hashes(string_hashes, spans.picks, hashes)
    return HashStream(spans.offsets, hashes, spans.values)


def deduplicate_hashes(stream: HashStream) -> HashStream:
    """Keep each row's hashes once, with the value 1."""
    size, n_rows = stream.hashes.size, stream.offsets.size - 1
    max_row_size = size if n_rows == 1 else assembly.compute_max_row_size(stream.offsets, n_rows)
    table = np.zeros(compute_table_size(max_row_size), np.uint64)
    offsets, hashes = np.empty(n_rows + 1, np.int64), np.empty(size + VECTOR_PADDING, np.uint32)
    flags = np.empty(size, np.uint32)
    find_distinct(stream.offsets, stream.hashes, _MULTIPLIER, table, offsets, flags, hashes)
    return HashStream(offsets, hashes[: offsets[-1]])


def count_hashes(stream: HashStream) -> HashStream:
    """Keep each row's hashes once, with their counts. The stream's values are ignored."""
    n_rows = stream.offsets.size - 1
    return HashStream(
        *count_entries(stream.offsets, stream.hashes, n_rows, 2**32 - 1, False, np.float64)
    )


def count_entries(
    offsets: Array, keys: Array, n_rows: int, highest: int, signed: bool, dtype: Any
) -> tuple[Array, Array, Array]:
    """Return the offsets and keys that `count_row_entries` writes, and their counts."""
    max_row_size = (
        keys.size if keys.size < 2**20 else assembly.compute_max_row_size(offsets, n_rows)
    )
    scratch = np.empty(compute_scratch_size(max_row_size), np.uint32)
    indptr, distinct = (
        np.empty(n_rows + 1, np.int64),
        np.empty(keys.size + VECTOR_PADDING, np.uint32),
    )
    totals = np.empty(distinct.size + 1, np.uint32)
    size = assembly.count_row_entries(
        offsets, keys, highest, signed, scratch, indptr, distinct, totals
    )
    counts = np.empty(size, dtype)
    assembly.split_counts(distinct, totals, signed, counts)
    return indptr, distinct[:size], counts


def count_pairs(left: HashStream, right: HashStream) -> Array:
    """Return how many pairs each row has."""
    sizes: Array = (left.offsets[1:] - left.offsets[:-1]) * (right.offsets[1:] - right.offsets[:-1])
    return sizes


def build_pairs(left: HashStream, right: HashStream, sizes: Array) -> tuple[HashStream, Array]:
    """Return every pair within a row: the left hashes with the values multiplied, and the right."""
    offsets = compute_offsets(sizes)

    def spread_pairs(lefts: Array, rights: Array) -> Array:
        paired = np.empty((2, offsets[-1]), lefts.dtype)
        entries.expand_pairs(left.offsets, lefts, right.offsets, rights, paired[0], paired[1])
        return paired

    hashes, values = spread_pairs(left.hashes, right.hashes), None
    if left.values is not None or right.values is not None:
        sides = [np.ones(s.hashes.size) if s.values is None else s.values for s in (left, right)]
        paired = spread_pairs(*sides)
        values = np.multiply(paired[0], paired[1], out=paired[0])
    return HashStream(offsets, hashes[0], values), hashes[1]


def combine_hashes(left: Array, right: Array) -> Array:
    """Return the hash of each "left AND right"."""
    hashes = np.empty(left.size, np.uint32)
    hash_pairs(left, right, hashes)
    return hashes


def cross_streams(left: HashStream, right: HashStream, sizes: Array) -> HashStream:
    pairs, right_hashes = build_pairs(left, right, sizes)
    return HashStream(pairs.offsets, combine_hashes(pairs.hashes, right_hashes), pairs.values)


def fold_hashes(hashes: Array, n_features: int) -> Array:
    """Return each hash's column among `n_features`."""
    columns = np.empty(hashes.size, np.uint32)
    entries.fold_hashes(hashes, n_features, columns)
    return columns
