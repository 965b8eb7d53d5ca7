"""Giving a fitted featurizer columns for the features of new records."""

from collections.abc import Collection
from itertools import pairwise
from typing import cast

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.data.matrix import NO_USER, Matrix
from sparsefeat.data.reindex import ColumnReindex
from sparsefeat.features.column_map import BlockColumnMap
from sparsefeat.features.featurizer import Featurizer
from sparsefeat.features.naming import NameCounter, count_names

# A block reserves this fraction of its columns, and this multiple of the last batch's features.
_RESERVED_FRACTION = 0.5
_RESERVED_BATCHES = 16
_MIN_RESERVED_COLUMNS = 256


class HashedRecords:
    """Records that are hashed once, and get their columns when the featurizer has grown."""

    def __init__(self, featurizer: Featurizer, records: object) -> None:
        self._featurizer = featurizer
        if featurizer.keep_names or featurizer.plan.user_atoms:
            records = featurizer.plan.collect_columns(records)
        self._records, self._batches = records, featurizer.hash_blocks(records, fitting=False)
        self.users = featurizer.plan.hash_users(records)
        self._sizes = [0] * len(featurizer.plan.blocks)
        self.n_rows = 0
        for streams in self._batches:
            self.n_rows += streams[0].offsets.size - 1
            self._sizes = [n + s.hashes.size for n, s in zip(self._sizes, streams, strict=True)]
        self.n_values = sum(self._sizes)

    @property
    def fits_reserved_columns(self) -> bool:
        """Whether `assemble` can add the new features without renumbering any column."""
        featurizer = self._featurizer
        return not featurizer.keep_names and featurizer.block_columns.has_capacity(self._sizes)

    def assemble(self, inserts: bool = False) -> Matrix:
        """Return the block matrix. With `inserts`, new features take reserved columns."""
        column_map = self._featurizer.block_columns
        column_map = column_map.inserting_view if inserts else column_map
        matrix = self._featurizer.assemble_blocks(list(self._batches), column_map)
        matrix.users = self.users
        return matrix

    def find_columns(self, block_index: int) -> Array:
        """Return the column of each of a block's features in turn, or -1 for an unknown one."""
        hashes = np.concatenate([streams[block_index].hashes for streams in self._batches])
        return self._featurizer.block_columns.find_columns(block_index, hashes)

    @property
    def has_only_known_users(self) -> bool:
        return self.users is None or not any(users.size for users in self._list_new_users())

    def register_users(self) -> None:
        """Add the records' users to those whose features the featurizer keeps."""
        if not self.has_only_known_users:
            pairs = zip(self._featurizer.get_known_users(), self._list_new_users(), strict=True)
            self._featurizer.users_ = [np.union1d(known, new) for known, new in pairs]

    def extend_columns(
        self, previous: BlockColumnMap, reserves: bool, blocks: Collection[int] | None = None
    ) -> ColumnReindex:
        """Give the featurizer sorted keys: those of `previous`, and these records' in `blocks`.

        The default is all blocks. `previous` may lack the template's last blocks. With `reserves`,
        each block also gets unused columns for later features.
        """
        featurizer, all_keys, all_sources, all_reserved = self._featurizer, [], [], []
        new_keys = BlockColumnMap.find_keys(
            featurizer.plan.blocks, self._batches, featurizer.n_features
        )
        old_ranges = list(pairwise(previous.layout.bounds))
        for index, keys in enumerate(new_keys):
            old_keys, start = keys[:0], 0
            if index < len(old_ranges):
                old_keys, start = previous.get_assigned_keys(index), old_ranges[index][0]
            if blocks is not None and index not in blocks:
                keys = keys[:0]
            keys, sources = _merge_keys(old_keys, keys)
            n_reserved = 0
            if reserves and not previous.has_vocabulary[index]:
                n_reserved = self._count_reserved_columns(keys.size, self._sizes[index])
            all_keys.append(keys)
            all_reserved.append(np.full(n_reserved, -1, np.int64))
            all_sources += [np.where(sources < 0, -1, sources + start), all_reserved[-1]]
        featurizer.keys_ = all_keys
        if reserves:
            featurizer.reserved_keys_ = all_reserved
        if (names := featurizer.stored_names) is not None:
            counter = NameCounter(names)
            counter += count_names(featurizer.plan, self._records)
            featurizer.names_ = counter.to_names()
        layout = featurizer.block_columns.layout
        return ColumnReindex(np.concatenate(all_sources), previous.n_columns, layout)

    def _list_new_users(self) -> list[Array]:
        """Return the ids that `users_` lacks, for each user field that it covers."""
        new_users = []
        for index, known in enumerate(self._featurizer.get_known_users()):
            users = cast(Array, self.users)[:, index]
            users = users[users != NO_USER].astype(np.uint32)
            new_users.append(users[known.searchsorted(users, "right") == known.searchsorted(users)])
        return new_users

    def _count_reserved_columns(self, n_keys: int, n_batch_values: int) -> int:
        count = max(n_keys * _RESERVED_FRACTION, _RESERVED_BATCHES * n_batch_values)
        count = max(count, _MIN_RESERVED_COLUMNS)
        return int(min(count, (self._featurizer.n_features or 2**32) - n_keys))


def _merge_keys(old_keys: Array, new_keys: Array) -> tuple[Array, Array]:
    """Return the sorted union, and each key's position in the distinct `old_keys` or else -1."""
    # Sorting a key together with its position is several times faster than `argsort`.
    pairs = np.concatenate([old_keys, new_keys]).astype(np.uint64)
    pairs = np.sort(pairs << np.uint64(32) | np.arange(pairs.size, dtype=np.uint64))
    keys, positions = (pairs >> np.uint64(32)).astype(np.uint32), pairs.astype(np.uint32)
    is_first = np.append(True, keys[1:] != keys[:-1])[: keys.size]
    sources = positions[is_first].astype(np.int64)
    return keys[is_first], np.where(sources < old_keys.size, sources, -1)
