"""Column maps: from feature hashes to output columns, and from columns back to names."""

from collections.abc import Sequence
from copy import copy
from functools import cached_property
from itertools import accumulate, chain, pairwise
from typing import ClassVar

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.data.hashing import HashStream, fold_hashes
from sparsefeat.data.layout import Layout
from sparsefeat.data.matrix import ColumnSet, Matrix
from sparsefeat.data.strings import compute_offsets
from sparsefeat.errors import InputError
from sparsefeat.features.assembly import find_distinct_keys
from sparsefeat.features.feature_indexer import HashFilter
from sparsefeat.features.naming import FeatureNames, concatenate_names, get_vocabulary_names
from sparsefeat.kernels import entries
from sparsefeat.kernels.reserved_keys import find_reserved_columns
from sparsefeat.templates.base import Block

# Up to this size a bitmap is no larger than the keys, and several times as fast to search.
_MAX_BITS_PER_KEY = 16


class ColumnMap:
    """Assigns each block's features to `n_columns` output columns.

    `weights` and `signed` say how each block's values are scaled. `keys` holds what a fit learned,
    as sorted arrays with one key per column. Keys from several batches are combined by
    `merge_keys`, and `remap_matrix` renumbers each batch for the map of the merged keys.
    """

    # Whether a hash can be without a column.
    drops_unknown: ClassVar[bool] = True
    keys: Sequence[Array] = ()
    layout: Layout | None = None

    def __init__(self, blocks: Sequence[Block], n_columns: int, signed: bool) -> None:
        self.blocks, self.n_columns = blocks, n_columns
        # A vectorizer has no template, and one unweighted stream.
        self.weights = [float(block.weight) for block in blocks] or [1.0]
        self.signed = [bool(signed)] * len(self.weights)

    def write_columns(self, block_index: int, hashes: Array, columns: Array) -> None:
        """Write each hash's column to `columns`, or `n_columns` for an unknown hash."""
        raise NotImplementedError

    def find_columns(self, block_index: int, hashes: Array) -> Array:
        """Return each hash's column, or -1 for an unknown hash."""
        columns = np.empty(hashes.size, np.uint32)
        self.write_columns(block_index, np.ascontiguousarray(hashes), columns)
        return np.where(columns != self.n_columns, columns.astype(np.int64), -1)

    @staticmethod
    def merge_keys(first: Sequence[Array], second: Sequence[Array]) -> list[Array]:
        """Return the union of the keys of two maps of one kind."""
        return [find_distinct_keys(pair, None) for pair in zip(first, second, strict=True)]

    def remap_matrix(self, matrix: Matrix, keys: Sequence[Array]) -> Matrix:
        """Renumber a matrix whose columns are `keys`, which must be a subset of this map's."""
        bounds = pairwise(accumulate((group.size for group in self.keys), initial=0))
        groups = zip(self.keys, keys, bounds, strict=True)
        positions = [start + merged.searchsorted(subset) for merged, subset, (start, _) in groups]
        columns = np.concatenate(positions).astype(matrix.indices.dtype)[matrix.indices]
        return Matrix(matrix.indptr, columns, matrix.data, self.n_columns, self.layout)

    def build_filter(self, columns: Array | None) -> HashFilter:
        """Return a filter that selects the hashes in `columns`; None means any column."""
        mask = self._build_mask(columns)
        return lambda block_index, hashes: mask[self.find_columns(block_index, hashes)]

    def group_names(
        self, names: FeatureNames | None, columns: Array | None
    ) -> dict[int, dict[str, int]]:
        """Return column -> name -> row count, most frequent first, for `columns` or all.

        Vocabulary names are always included, with a count of 0 if they are not in `names`.
        """
        strings, name_columns, counts = self._locate_names(names, columns)
        order = np.argsort(-counts, kind="stable")
        fields = strings[order], name_columns[order], counts[order]
        table: dict[int, dict[str, int]] = {}
        for name, column, count in zip(*(field.tolist() for field in fields), strict=True):
            table.setdefault(column, {}).setdefault(name, count)
        return table

    def format_columns(self, names: FeatureNames | None, columns: Array | None = None) -> Array:
        """Return one string for each column: its names, or else a placeholder."""
        strings, name_columns, counts = self._locate_names(names, columns)
        labels = np.empty(self.n_columns, object)
        labels[name_columns] = strings
        name_counts = np.bincount(name_columns, minlength=self.n_columns)
        shared = np.flatnonzero(name_counts[name_columns] > 1)
        shared = shared[np.lexsort((-counts[shared], name_columns[shared]))]
        shared_columns, shared_names = np.flatnonzero(name_counts > 1), strings[shared].tolist()
        bounds = pairwise(compute_offsets(name_counts[shared_columns]).tolist())
        joined = (" | ".join(dict.fromkeys(shared_names[start:stop])) for start, stop in bounds)
        labels[shared_columns] = np.fromiter(joined, object, shared_columns.size)
        unnamed = np.flatnonzero(self._build_mask(columns)[:-1] & (name_counts == 0))
        labels[unnamed] = np.fromiter(self._format_placeholders(unnamed), object, unnamed.size)
        return labels if columns is None else labels[np.asarray(columns, np.intp)]

    def _locate_names(
        self, names: FeatureNames | None, columns: Array | None
    ) -> tuple[Array, Array, Array]:
        """Return the names that fall in `columns`, their columns and their row counts."""
        groups = [] if names is None else [names]
        for block_index, vocabulary in enumerate(map(get_vocabulary_names, self.blocks)):
            if vocabulary:
                zeros = np.zeros(vocabulary[1].size, np.int64)
                groups.append(
                    FeatureNames(zeros + block_index, vocabulary[1], zeros, vocabulary[0])
                )
        merged = concatenate_names(groups)
        name_columns = np.empty(merged.hashes.size, np.int64)
        run_starts = np.flatnonzero(np.diff(merged.blocks, prepend=-1, append=-1))
        for start, stop in pairwise(run_starts.tolist()):
            block_index = int(merged.blocks[start])
            name_columns[start:stop] = self.find_columns(block_index, merged.hashes[start:stop])
        is_selected = self._build_mask(columns)[name_columns]
        if columns is None:
            strings = np.fromiter(merged.names, object, is_selected.size)[is_selected]
        else:
            indices = np.flatnonzero(is_selected).tolist()
            strings = np.fromiter(map(merged.names.__getitem__, indices), object, len(indices))
        return strings, name_columns[is_selected], merged.counts[is_selected]

    def _format_placeholders(self, columns: Array) -> list[str]:
        return list(map(str, columns.tolist()))

    def _build_mask(self, columns: Array | None) -> Array:
        """Return a mask of the columns, with a trailing False for the index -1."""
        mask = np.zeros(self.n_columns + 1, bool)
        mask[slice(-1) if columns is None else columns] = True
        return mask


class HashedColumnMap(ColumnMap):
    """The hashing trick: all blocks share one range, in which every hash has a column."""

    drops_unknown = False

    def write_columns(self, block_index: int, hashes: Array, columns: Array) -> None:
        entries.fold_hashes(hashes, self.n_columns, columns)


class SeenColumnMap(ColumnMap):
    """One column for each hash seen in training, shared by all blocks."""

    def __init__(self, blocks: Sequence[Block], hashes: Array, signed: bool) -> None:
        super().__init__(blocks, hashes.size, signed)
        self.keys, self._index = [hashes], _KeyIndex(hashes, None, 0)

    def write_columns(self, block_index: int, hashes: Array, columns: Array) -> None:
        self._index.write_columns(hashes, columns, self.n_columns)


class BlockColumnMap(ColumnMap):
    """A separate column range for each block, as the steps of a pipeline need.

    A block with a vocabulary has full hashes as keys, and no signs. Any other block's keys are the
    columns among `n_features` that were seen in training. Block weights are left to the layout.
    After its sorted keys a block may have `reserved_keys`, which new features take in turn.
    """

    layout: Layout
    _inserts = False

    def __init__(
        self,
        blocks: Sequence[Block],
        keys: Sequence[Array],
        n_features: int | None,
        signed: bool,
        reserved_keys: Sequence[Array] | None = None,
    ) -> None:
        reserved_keys = reserved_keys or [np.empty(0, np.int64)] * len(keys)
        sizes = (a.size + b.size for a, b in zip(keys, reserved_keys, strict=True))
        bounds = (0, *accumulate(sizes))
        super().__init__(blocks, bounds[-1], signed)
        self.keys, self._n_features = list(keys), n_features
        self.layout = Layout(tuple(block.build_info() for block in blocks), bounds)
        self.has_vocabulary = [get_vocabulary_names(block) is not None for block in blocks]
        self.weights = [1.0] * len(blocks)
        self.signed = [bool(signed) and not is_exact for is_exact in self.has_vocabulary]
        key_ranges = [None if is_exact else n_features for is_exact in self.has_vocabulary]
        self._indexes = list(map(_KeyIndex, keys, key_ranges, bounds[:-1], strict=True))
        self._reserved = list(map(_ReservedKeys, reserved_keys, bounds[1:], strict=True))

    @staticmethod
    def find_keys(
        blocks: Sequence[Block], batches: Sequence[Sequence[HashStream]], n_features: int | None
    ) -> list[Array]:
        """Return each block's keys: those of its vocabulary, or else those in `batches`."""
        return [
            find_distinct_keys([vocabulary[1]], None)
            if vocabulary
            else find_distinct_keys((streams[index].hashes for streams in batches), n_features)
            for index, vocabulary in enumerate(map(get_vocabulary_names, blocks))
        ]

    def write_columns(self, block_index: int, hashes: Array, columns: Array) -> None:
        self._indexes[block_index].write_columns(hashes, columns, self.n_columns)
        if (reserved := self._reserved[block_index]).keys.size:
            reserved.write_columns(hashes, self._n_features, self._inserts, self.n_columns, columns)

    @cached_property
    def inserting_view(self) -> BlockColumnMap:
        """This map, except that an unknown hash takes its block's next reserved column."""
        view = copy(self)
        view._inserts = True
        return view

    def has_capacity(self, hash_counts: Sequence[int]) -> bool:
        """Return whether each block has a column for that many hashes, even if all are new."""
        for index, reserved in enumerate(self._reserved):
            if reserved.count + hash_counts[index] > reserved.keys.size:
                is_complete = self.keys[index].size + reserved.keys.size == self._n_features
                if not (is_complete or self.has_vocabulary[index]):
                    return False
        return True

    def get_assigned_keys(self, block_index: int) -> Array:
        """Return the keys of a block's first columns, which are those in use."""
        reserved = self._reserved[block_index]
        return np.append(self.keys[block_index], reserved.keys[: reserved.count].astype(np.uint32))

    def compute_hashed_columns(self) -> Array:
        """Return each column's index among `n_features`, or its full hash if that is None.

        An unused reserved column has -1.
        """
        hashed_columns = [
            fold_hashes(keys, self._n_features) if is_exact and self._n_features else keys
            for keys, is_exact in zip(self.keys, self.has_vocabulary, strict=True)
        ]
        pairs = zip(hashed_columns, (reserved.keys for reserved in self._reserved), strict=True)
        return np.concatenate([np.empty(0, np.int64), *chain.from_iterable(pairs)])

    def _format_placeholders(self, columns: Array) -> list[str]:
        blocks = self.layout.blocks
        block_indices = self.layout.repeat_per_column(np.arange(len(blocks)))[columns].tolist()
        pairs = zip(block_indices, self.compute_hashed_columns()[columns].tolist(), strict=True)
        return [f"{blocks[index].name}[{column}]" for index, column in pairs]


class _ReservedKeys:
    """Looks up the keys of the columns before `stop`. It fills `keys` in place, up to `count`."""

    def __init__(self, keys: Array, stop: int) -> None:
        self.keys, self.count, self._first_column = keys, 0, stop - keys.size
        self._table = np.zeros(2 << keys.size.bit_length(), np.uint32)
        assigned = keys[keys >= 0].astype(np.uint32)
        if assigned.size:
            self.write_columns(assigned, None, True, 0, np.zeros(assigned.size, np.uint32))

    def write_columns(
        self, hashes: Array, n_features: int | None, inserts: bool, unknown: int, columns: Array
    ) -> None:
        state = self._table, self.keys, self.count, inserts, self._first_column
        self.count = find_reserved_columns(hashes, n_features or 0, *state, unknown, columns)


class _KeyIndex:
    """Looks up sorted keys: columns among `n_features`, or full hashes if that is None."""

    def __init__(self, keys: Array, n_features: int | None, first_column: int) -> None:
        key_bits = 32 if n_features is None else (n_features - 1).bit_length()
        self._keys = np.array(keys, np.uint32)
        in_range = not keys.size or int(self._keys[-1]) >> key_bits == 0
        if self._keys.ndim != 1 or not in_range or (self._keys[1:] <= self._keys[:-1]).any():
            raise InputError("keys_ or hashes_ is unsorted or out of range. Refit the featurizer.")
        self._n_features, self._first_column = n_features, first_column
        self._bitmap = None
        if n_features is not None and n_features <= _MAX_BITS_PER_KEY * keys.size:
            self._bitmap = ColumnSet(1 << key_bits, self._keys.view(np.int32)).table
            return
        # About four to eight keys per bucket, so that one vector comparison searches it.
        bucket_bits = min(key_bits, max(0, keys.size.bit_length() - 3))
        self._shift = key_bits - bucket_bits
        starts = (np.arange(1 << bucket_bits) << self._shift).astype(np.uint32)
        self._offsets = np.append(self._keys.searchsorted(starts), keys.size).astype(np.uint32)

    def write_columns(self, hashes: Array, columns: Array, unknown: int) -> None:
        if self._n_features is not None:
            entries.fold_hashes(hashes, self._n_features, columns)
            hashes = columns
        if self._bitmap is not None:
            entries.rank_columns(self._bitmap, self._first_column, columns, unknown)
        else:
            index = self._keys, self._offsets, self._shift, self._first_column
            entries.look_up_columns(*index, hashes, columns, unknown)
