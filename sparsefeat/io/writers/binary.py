"""The binary formats: SciPy's npz, and Parquet."""

import json
from dataclasses import replace
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparsefeat import limits
from sparsefeat.arrays import Array
from sparsefeat.errors import LimitError
from sparsefeat.io.writers.export_data import ExportData, has_numbers


def write_npz(file: BinaryIO, content: ExportData) -> None:
    # scipy.sparse.save_npz takes no further arrays, so its keys are written explicitly.
    X = content.matrix.tocsr()
    arrays: dict[str, Any] = {"format": b"csr", "_is_array": True, "shape": X.shape}
    arrays |= {"indptr": X.indptr, "indices": X.indices, "data": X.data}
    if content.has_label_sets:
        if content.classes is None:
            content = replace(content, classes=content.flat_labels.unique().sort())
        indicator = content.encode_label_sets()
        arrays |= {"label_indptr": indicator.indptr, "label_indices": indicator.indices}
        arrays["is_labeled"] = content.labels.is_valid().to_numpy(zero_copy_only=False)
        content = replace(content, labels=None)
    arrays |= {
        key: _convert_to_numpy(array, key) for key, array in content.get_annotations().items()
    }
    np.savez(file, **arrays)


def write_parquet(file: BinaryIO, content: ExportData) -> None:
    import pyarrow.parquet as pq

    X = content.matrix.tocsr()
    offsets = X.indptr.astype(np.int64)
    columns = {
        "id": content.ids,
        "label": content.labels,
        "indices": pa.LargeListArray.from_arrays(offsets, pa.array(X.indices)),
        "values": pa.LargeListArray.from_arrays(offsets, pa.array(X.data)),
    }
    lists = {"names": content.names, "classes": content.classes}
    metadata = {
        key: json.dumps(array.to_pylist()) for key, array in lists.items() if array is not None
    }
    if sum(map(len, metadata.values())) > limits.PARQUET_METADATA_BYTES:
        raise LimitError(
            f"The names take over {limits.PARQUET_METADATA_BYTES:,} bytes, more than Parquet "
            "readers accept in a file's metadata. Select fewer columns, or omit names."
        )
    table = pa.table(
        {key: column for key, column in columns.items() if column is not None},
        metadata={"n_columns": str(X.shape[1]), **metadata},
    )
    pq.write_table(table, file, use_dictionary=["label"], write_statistics=["id", "label"])


def _convert_to_numpy(column: pa.Array, key: str) -> Array:
    """Return an array that loads without pickle. Missing values become NaN or ""."""
    if has_numbers(column):
        numbers = column.cast(pa.float64(), safe=False) if column.null_count else column
        return np.asarray(numbers.to_numpy(zero_copy_only=False))
    max_length = pc.max(pc.utf8_length(column)).as_py() or 0
    if 4 * max_length * len(column) > limits.NPZ_TEXT_BYTES:
        raise LimitError(
            f"npz pads all {len(column):,} {key} to the longest, of {max_length:,} characters, "
            f"which takes over {limits.NPZ_TEXT_BYTES:,} bytes. Shorten it, or write Parquet."
        )
    return np.array(column.fill_null("").to_pylist(), str)
