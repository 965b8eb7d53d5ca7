"""Hashes of row content, which identify test rows that were also training rows."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparsefeat.arrays import Array
from sparsefeat.data.arrow import from_strings, repeat_string, to_numpy, unpack_boolean_array
from sparsefeat.data.hashing import hash_strings
from sparsefeat.data.nested import find_field_columns, nest_columns
from sparsefeat.data.spans import Spans
from sparsefeat.data.strings import StringBuffer
from sparsefeat.features.plan import ExecutionPlan

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def hash_rows(rows: pa.Table | pa.RecordBatch, plan: ExecutionPlan) -> Array:
    """Hash each row to 64 bits over the fields that `plan` reads, except the user."""
    fields = sorted(plan.required_fields)
    batches = rows.to_batches() if isinstance(rows, pa.Table) else [rows]
    batch_digests = [np.zeros(len(batch), np.uint64) for batch in batches]
    for digests, batch in zip(batch_digests, batches, strict=True):
        for name in fields:
            columns = {key: batch[key] for key in find_field_columns(name, batch.schema.names)}
            digests += _hash_cells(nest_columns(name, columns))
            digests *= _MULTIPLIER
            digests ^= digests >> np.uint64(29)
    return np.concatenate([np.empty(0, np.uint64), *batch_digests])


def _hash_cells(cells: pa.Array) -> Array:
    if pa.types.is_struct(cells.type):
        # A sum over the entries that are present does not depend on the other rows' keys.
        total = np.zeros(len(cells), np.uint64)
        key_digests = _hash_cells(from_strings([child.name for child in cells.type]))
        for key_digest, values in zip(key_digests, cells.flatten(), strict=True):
            entries = (_hash_cells(values) ^ key_digest) * _MULTIPLIER
            total += (entries ^ entries >> np.uint64(29)) * unpack_boolean_array(values.is_valid())
        return total
    if pa.types.is_floating(cells.type):
        return np.where(
            unpack_boolean_array(cells.is_valid()), to_numpy(cells, np.uint64), _MULTIPLIER
        )
    strings = StringBuffer.from_arrow(pc.ascii_trim_whitespace(_cast_to_strings(cells)))
    spans = Spans.from_packed(strings, strings.offsets)
    high, low = (hash_strings(spans, seed).astype(np.uint64) for seed in ("high", "low"))
    digests: Array = high << np.uint64(32) | low
    return digests


def _cast_to_strings(cells: pa.Array) -> pa.Array:
    if not pa.types.is_list(cells.type):
        return cells.cast(pa.string())
    lists = pa.ListArray.from_arrays(cells.offsets, _cast_to_strings(cells.values))
    return pc.binary_join(lists, repeat_string("\x1f", 1)[0])
