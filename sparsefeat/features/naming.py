"""Recovering feature names from the spans that atoms emit."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import iadd
from typing import Self

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.data.hashing import combine_hashes, hash_strings
from sparsefeat.data.spans import Spans
from sparsefeat.data.string_table import StringTable
from sparsefeat.data.strings import format_category
from sparsefeat.features.feature_indexer import FeatureIndexer, HashFilter
from sparsefeat.features.plan import (
    ExecutionPlan,
)
from sparsefeat.templates.base import Block
from sparsefeat.templates.batch import Batch


@dataclass(frozen=True)
class NamedEntries:
    """One block's features in a batch. Entry `e` is `names[features[e]]` in row `rows[e]`.

    A row has a feature once. Values are without the block's weight; `hashes` goes with `names`.
    """

    block: int
    rows: Array
    features: Array
    values: Array
    names: list[str]
    hashes: Array


@dataclass(frozen=True)
class FeatureNames:
    """Feature names with their block, their hash, and the number of rows that had them."""

    blocks: Array
    hashes: Array
    counts: Array
    names: list[str]


class NameCounter:
    """Row counts by (block index, hash, name). Counters of batches are merged with `+=`."""

    def __init__(self, names: FeatureNames | None = None) -> None:
        self._groups = [] if names is None else [names]

    def __iadd__(self, other: NameCounter) -> Self:
        self._groups += other._groups
        # Merging only once the size has doubled keeps the total cost linear.
        sizes = [group.hashes.size for group in self._groups]
        if sizes and sum(sizes) > 2 * sizes[0]:
            self._groups = [self.to_names()]
        return self

    def to_names(self) -> FeatureNames:
        """Return the names by block, in order of first occurrence."""
        if len(self._groups) == 1:
            return self._groups[0]
        merged = concatenate_names(self._groups)
        name_ids = StringTable().add(Spans.from_lists([merged.names]))
        ids = StringTable().add_tuples([merged.blocks, merged.hashes, name_ids])
        counts = np.bincount(ids, merged.counts).astype(np.int64)
        representatives = np.empty(counts.size, np.intp)
        representatives[ids] = np.arange(ids.size)
        order = np.argsort(merged.blocks[representatives], kind="stable")
        indices = representatives[order]
        names = list(map(merged.names.__getitem__, indices.tolist()))
        return FeatureNames(merged.blocks[indices], merged.hashes[indices], counts[order], names)


def concatenate_names(groups: Sequence[FeatureNames]) -> FeatureNames:
    """Return the names of all groups in order, with any duplicates."""
    if len(groups) == 1:
        return groups[0]
    return FeatureNames(
        np.concatenate(
            [np.empty(0, np.int32), *(group.blocks for group in groups)], dtype=np.int32
        ),
        np.concatenate([np.empty(0, np.uint32), *(group.hashes for group in groups)]),
        np.concatenate([np.empty(0, np.int64), *(group.counts for group in groups)]),
        reduce(iadd, (group.names for group in groups), []),
    )


def iter_entries(
    plan: ExecutionPlan, records: object, hash_filter: HashFilter | None = None
) -> Iterator[NamedEntries]:
    """Yield each block's features that pass `hash_filter`, with rows counted across batches."""

    def name_batch(batch: Batch) -> tuple[int, list[NamedEntries]]:
        indexer, blocks = FeatureIndexer(plan, hash_filter), []
        for block_index, stream in enumerate(indexer.index_batch(batch)):
            row_counts = np.bincount(stream.hashes)
            ids, names, hashes = indexer.name_features(block_index, np.flatnonzero(row_counts))
            positions = np.empty_like(row_counts)
            positions[ids] = np.arange(ids.size)
            rows = np.repeat(np.arange(batch.n_rows), np.diff(stream.offsets))
            values = np.ones(rows.size) if stream.values is None else stream.values
            features = positions[stream.hashes]
            blocks.append(NamedEntries(block_index, rows, features, values, names, hashes))
        return batch.n_rows, blocks

    first_row = 0
    # Large batches, because each batch formats its distinct names again.
    for n_rows, blocks in plan.map_batches(
        plan.iter_batches(records, scale=32), name_batch, n_jobs=1
    ):
        for entries in blocks:
            yield replace(entries, rows=entries.rows + first_row)
        first_row += n_rows


def compute_record_features(
    plan: ExecutionPlan, record: object, label: object, classes: list[object]
) -> dict[str, float]:
    """Return one record's weighted features by name, conjoined with those of its `label`."""
    table: dict[str, float] = {}
    if format_category(label) not in map(format_category, classes):
        classes = [*classes, label]
    class_names = list(map(format_category, classes))
    for entries in iter_entries(plan, [record]):
        block = plan.blocks[entries.block]
        order = np.argsort(entries.features)
        names = [entries.names[feature] for feature in entries.features[order]]
        pairs = list(zip(names, entries.values[order].tolist(), strict=True))
        if factor := block.class_factor:
            class_features = factor.features(classes)[class_names.index(format_category(label))]
            pairs = [
                (f"{name} AND " * bool(block.inputs) + factor.display(key), value * class_value)
                for name, value in pairs
                for key, class_value in class_features.items()
            ]
        for name, value in pairs:
            table[name] = table.get(name, 0.0) + value * block.weight
    return {name: value for name, value in table.items() if value}


def count_names(
    plan: ExecutionPlan, records: object, hash_filter: HashFilter | None = None
) -> NameCounter:
    """Count the rows in which each feature name occurs."""
    indexer, groups = FeatureIndexer(plan, hash_filter), []
    row_counts = [np.zeros(0, np.int64) for _ in plan.blocks]
    for streams in plan.map_batches(plan.iter_batches(records), indexer.index_batch, n_jobs=1):
        for block_index, (counts, stream) in enumerate(zip(row_counts, streams, strict=True)):
            if (feature_count := indexer.count_features(block_index)) > counts.size:
                counts.resize(2 * feature_count, refcheck=False)
            np.add.at(counts, stream.hashes, 1)
    for block_index, counts in enumerate(row_counts):
        ids, names, hashes = indexer.name_features(block_index, np.flatnonzero(counts))
        blocks = np.full(ids.size, block_index, np.int32)
        groups.append(FeatureNames(blocks, hashes, counts[ids], names))
    return NameCounter(concatenate_names(groups))


def get_vocabulary_names(block: Block) -> tuple[list[str], Array] | None:
    """Return every name that a block can have, and the hashes, if they are known and few."""
    vocabularies = [atom.vocabulary() for atom in block.inputs]
    if None in vocabularies or np.prod([float(len(v or ())) for v in vocabularies]) > 2**20:
        return None
    names, hashes = [block.build_info().name], np.zeros(1, np.uint32)
    for index, (atom, vocabulary) in enumerate(zip(block.inputs, vocabularies, strict=True)):
        values = list(vocabulary or ())
        atom_hashes = hash_strings(Spans.from_lists([values]), atom.namespace)
        if index:
            left, right = np.repeat(hashes, atom_hashes.size), np.tile(atom_hashes, hashes.size)
            hashes = combine_hashes(left, right)
            names = [atom.display_cross(name, value) for name in names for value in values]
        else:
            names, hashes = [atom.display(value) for value in values], atom_hashes
    return names, hashes
