"""Exact ids for a template's features, so that each name is formatted only once."""

from collections import defaultdict
from collections.abc import Callable
from functools import reduce
from operator import or_

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.data.hashing import HashStream, build_pairs, combine_hashes, hash_strings
from sparsefeat.data.spans import Spans
from sparsefeat.data.string_table import StringTable, decode_terms
from sparsefeat.features.plan import (
    ExecutionPlan,
    apply_repeat_policy,
    count_pairs_within_limit,
    emit_spans,
)
from sparsefeat.templates.base import Atom
from sparsefeat.templates.batch import Batch

# Takes a block index and hashes, and returns a mask of the hashes to keep.
type HashFilter = Callable[[int, Array], Array]


class FeatureIndexer:
    """Numbers each block's features that pass `hash_filter`, consistently across batches.

    An atom's strings are numbered by a table. A block with one input uses those ids, and a cross
    numbers the tuples of them.
    """

    def __init__(self, plan: ExecutionPlan, hash_filter: HashFilter | None) -> None:
        self._plan, self._hash_filter = plan, hash_filter
        self._atom_tables = [StringTable(capacity=64, text_capacity=512) for _ in plan.atoms]
        self._cross_tables: dict[int, StringTable] = defaultdict(StringTable)
        self._atom_blocks: list[list[int]] = [[] for _ in plan.atoms]
        for block_index, factors in enumerate(plan.factors):
            for atom_index in factors:
                self._atom_blocks[atom_index].append(block_index)

    def index_batch(self, batch: Batch) -> list[HashStream]:
        """Return each block's feature ids in place of hashes. A row has an id at most once."""
        atoms = [self._index_atom(index, batch) for index in range(len(self._plan.atoms))]
        return [
            self._index_block(block_index, [atoms[factor] for factor in factors], batch.n_rows)
            for block_index, factors in enumerate(self._plan.factors)
        ]

    def count_features(self, block_index: int) -> int:
        """Return an upper bound of a block's ids so far."""
        factors = self._plan.factors[block_index]
        if len(factors) > 1:
            return len(self._cross_tables[block_index])
        return len(self._atom_tables[factors[0]]) if factors else 1

    def name_features(self, block_index: int, ids: Array) -> tuple[Array, list[str], Array]:
        """Return the ascending `ids` in the order of their inputs, with their names and hashes."""
        block, factors = self._plan.blocks[block_index], self._plan.factors[block_index]
        if not factors:
            return ids, [block.build_info().name] * ids.size, np.zeros(ids.size, np.uint32)
        string_ids = ids[None]
        if len(factors) > 1:
            string_ids = self._cross_tables[block_index].get_tuples(len(factors))[ids].T
            order = np.lexsort(string_ids[::-1])
            ids, string_ids = ids[order], string_ids[:, order].astype(np.int64, order="C")
        (atom, *crossed_atoms), tables = block.inputs, [self._atom_tables[f] for f in factors]
        # The default name is a prefix and the string, which needs no call for each feature.
        has_default_name = type(atom).display is Atom.display
        prefix = atom.display("") if has_default_name else ""
        names = decode_terms(tables[0].strings, string_ids[0], prefix, "replace")
        names = names if has_default_name else list(map(atom.display, names))
        for atom, table, atom_ids in zip(crossed_atoms, tables[1:], string_ids[1:], strict=True):
            strings = decode_terms(table.strings, atom_ids, errors="replace")
            names = list(map(atom.display_cross, names, strings, strict=True))
        hashes = reduce(combine_hashes, map(self._hash_strings, factors, string_ids, strict=True))
        return ids, names, hashes

    def _index_atom(self, atom_index: int, batch: Batch) -> tuple[HashStream, Array | None]:
        """Return an atom's string ids, and their hashes if a filter still needs them."""
        atom, block_indices = self._plan.atoms[atom_index], self._atom_blocks[atom_index]
        spans, hash_filter = emit_spans(atom, batch), self._hash_filter
        hashes = hash_strings(spans, atom.namespace)
        is_crossed = any(len(self._plan.factors[index]) > 1 for index in block_indices)
        if hash_filter and spans.picks is None and not is_crossed:
            # Filtering first keeps the table small.
            is_kept = reduce(or_, (hash_filter(index, hashes) for index in block_indices))
            spans, hashes = spans.filter_strings(is_kept), hashes[is_kept]
        ids = spans.expand_to_entries(self._atom_tables[atom_index].add(spans, hashes))
        stream = HashStream(spans.offsets, ids, spans.values)
        stream = apply_repeat_policy(stream, atom.repeats, merge_counts=True)
        return stream, self._hash_strings(atom_index, stream.hashes) if hash_filter else None

    def _index_block(
        self, block_index: int, inputs: list[tuple[HashStream, Array | None]], n_rows: int
    ) -> HashStream:
        block = self._plan.blocks[block_index]
        constant = HashStream.build_constant(n_rows) if not inputs else None
        stream, hashes = (constant, constant.hashes) if constant else inputs[0]
        string_ids = [stream.hashes]
        for right, right_hashes in inputs[1:]:
            # Pairing the positions of entries lets both their ids and their hashes follow.
            left, right_positions = _number_entries(stream), _number_entries(right)
            pair_counts = count_pairs_within_limit(left, right, block, n_rows)
            stream, partners = build_pairs(left, right_positions, pair_counts)
            string_ids = [*(ids[stream.hashes] for ids in string_ids), right.hashes[partners]]
            if hashes is not None and right_hashes is not None:
                hashes = combine_hashes(hashes[stream.hashes], right_hashes[partners])

        offsets, values = stream.offsets, stream.values
        is_kept: Array | np.bool = np.True_
        if values is not None:
            values = values if np.isfinite(values).all() else np.nan_to_num(values)
            is_kept = values != 0
        if self._hash_filter and hashes is not None:
            is_kept = is_kept & self._hash_filter(block_index, hashes)
        if not is_kept.all():
            kept = np.flatnonzero(is_kept)
            offsets, values = kept.searchsorted(offsets), None if values is None else values[kept]
            string_ids = [ids[kept] for ids in string_ids]
        if len(inputs) > 1:
            string_ids = [self._cross_tables[block_index].add_tuples(string_ids)]
        stream = HashStream(offsets, string_ids[0], values)
        has_repeats = any(atom.repeats == "add" for atom in block.inputs) and values is not None
        return _sum_repeats(stream) if has_repeats else stream

    def _hash_strings(self, atom_index: int, ids: Array) -> Array:
        text, offsets = self._atom_tables[atom_index].strings
        starts, ends = offsets[ids].astype(np.uint32), offsets[1:][ids].astype(np.uint32)
        spans = Spans(text, starts, ends, np.array([0, ids.size]))
        return hash_strings(spans, self._plan.atoms[atom_index].namespace)


def _number_entries(stream: HashStream) -> HashStream:
    positions = np.arange(stream.hashes.size, dtype=np.uint32)
    return HashStream(stream.offsets, positions, stream.values)


def _sum_repeats(stream: HashStream) -> HashStream:
    """Add up the values of an id that is twice in a row, which an atom with values can emit."""
    rows = np.repeat(np.arange(stream.offsets.size - 1), np.diff(stream.offsets))
    keys = rows << 32 | stream.hashes
    if (keys[1:] > keys[:-1]).all():
        return stream
    keys, indices = np.unique(keys, return_inverse=True)
    offsets = keys.searchsorted(np.arange(stream.offsets.size) << 32)
    return HashStream(offsets, keys.astype(np.uint32), np.bincount(indices, stream.values))
