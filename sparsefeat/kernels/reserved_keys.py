"""The hash table from a block's new keys to the columns that were reserved for them."""

import numpy as np

from sparsefeat.arrays import Array, i64
from sparsefeat.kernels.jit import kernel

u64 = np.uint64


@kernel
def find_reserved_columns(
    hashes: Array,
    n_features: int,
    table: Array,
    keys: Array,
    key_count: int,
    inserts: bool,
    first_column: int,
    unknown_column: int,
    columns: Array,
) -> int:
    """Replace each `unknown_column` in `columns` by `first_column` plus its position in `keys`.

    A key is a hash folded into `n_features`, or the hash if that is 0. `table` holds positions plus
    1, and its size is a power of two above that of `keys`. With `inserts`, an absent key is
    appended while `keys` has capacity. Return the new `key_count`.
    """
    mask = u64(table.size - 1)
    for index in range(hashes.size):
        if columns[index] != unknown_column:
            continue
        key = abs(i64(np.int32(hashes[index]))) % n_features if n_features else i64(hashes[index])
        slot = (u64(key) * u64(0x9E3779B97F4A7C15) >> u64(32)) & mask
        while table[slot] and keys[table[slot] - 1] != key:
            slot = (slot + u64(1)) & mask
        if inserts and not table[slot] and key_count < keys.size:
            keys[key_count] = key
            key_count += 1
            table[slot] = key_count
        if table[slot]:
            columns[index] = first_column + table[slot] - 1
    return key_count
