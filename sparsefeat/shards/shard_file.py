"""One shard as an npz file, fully validated before it reaches a kernel."""

import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
import pyarrow as pa

from sparsefeat.arrays import Array
from sparsefeat.data.arrow import get_utf8_buffers, wrap_numpy_array, wrap_utf8_buffer
from sparsefeat.data.csr import choose_index_dtype
from sparsefeat.data.matrix import Matrix
from sparsefeat.data.target import Target
from sparsefeat.errors import StorageError
from sparsefeat.io.filesystem.atomic import atomic_write
from sparsefeat.kernels.matrix import MISSING, inspect_csr
from sparsefeat.shards.labels import decode_label_sets, decode_labels, encode_labels

# What zipfile, NumPy's header parser and Arrow raise for corrupt input.
_CORRUPTION_ERRORS = (
    *(OSError, EOFError, zipfile.BadZipFile, zlib.error, RuntimeError, OverflowError),
    *(ValueError, TypeError, LookupError, SyntaxError, TokenError, MemoryError),
)


@dataclass(frozen=True)
class ShardData:
    """A shard's rows.

    A raw shard, on which steps are still to be fitted, has its own columns, which `keys` lists for
    each block. `digests` are those of `hash_rows`, if the input has labels.
    """

    matrix: Matrix
    ids: pa.Array
    labels: Target | None
    keys: list[Array] | None = None
    digests: Array | None = None

    def take(self, rows: Array) -> ShardData:
        ids = self.ids.take(wrap_numpy_array(rows))
        return ShardData(
            self.matrix.take_rows(rows),
            ids,
            None if self.labels is None else self.labels.take(rows),
            digests=None if self.digests is None else self.digests[rows],
        )

    @property
    def n_labeled(self) -> int:
        return 0 if self.labels is None else int(np.count_nonzero(self.labels.is_labeled))

    def select_labeled(self) -> tuple[Matrix, Target]:
        """Return the matrix and the target of the rows that have a label."""
        assert self.labels is not None
        rows = np.flatnonzero(self.labels.is_labeled)
        matrix = self.matrix if rows.size == len(self.ids) else self.matrix.take_rows(rows)
        return matrix, self.labels.take(rows)


def write_shard(path: Path, fingerprint: str, contents: ShardData) -> None:
    matrix, labels, keys = contents.matrix, contents.labels, contents.keys
    index_dtype = choose_index_dtype(matrix.data.size, matrix.n_columns)
    id_bytes, id_offsets = get_utf8_buffers(contents.ids)
    arrays = {
        "format": np.array(b"csr"),
        "_is_array": np.array(True),
        "shape": np.array(matrix.shape, np.int64),
        "indptr": matrix.indptr.astype(index_dtype, copy=False),
        "indices": matrix.indices.astype(index_dtype, copy=False),
        "data": matrix.data,
        "id_bytes": id_bytes,
        "id_offsets": id_offsets,
        **encode_labels(labels),
        "shift_rows": matrix.shift_rows,
        "users": matrix.users,
        "digests": contents.digests,
    }
    if keys is not None:
        arrays["keys"] = np.concatenate(keys)
        arrays["key_counts"] = np.array([block_keys.size for block_keys in keys], np.int64)
        # Raw shards are read once for each step, and omitting all-ones values halves their size.
        if (matrix.data == 1).all():
            arrays["data"] = matrix.data[:0]
    write_arrays(path, fingerprint, arrays)


def read_shard(path: Path, fingerprint: str) -> ShardData:
    with read_arrays(path, fingerprint) as arrays:
        keys = _decode_keys(arrays) if "keys" in arrays else None
        matrix = _decode_matrix(arrays, is_raw=keys is not None)
        n_rows = matrix.shape[0]
        offsets = arrays["id_offsets"]
        require_condition(offsets.shape == (n_rows + 1,), "its id count differs from its row count")
        ids = wrap_utf8_buffer(arrays["id_bytes"], offsets)
        ids.validate(full=True)
        labels = None
        if "label_codes" in arrays:
            counts, codes = arrays["labels"], arrays["label_codes"]
            labels = decode_label_sets(counts, codes, arrays["label_names"], n_rows)
        elif "labels" in arrays:
            labels = decode_labels(arrays["labels"], arrays.get("label_names"), n_rows)
        if (digests := arrays.get("digests")) is not None:
            is_valid = digests.dtype == np.uint64 and digests.shape == (n_rows,)
            require_condition(is_valid, "its digests do not match its rows")
        return ShardData(matrix, ids, labels, keys, digests)


def write_arrays(path: Path, fingerprint: str, arrays: Mapping[str, Array | None]) -> None:
    members: dict[str, Any] = {name: array for name, array in arrays.items() if array is not None}
    # No fsync: the checksums detect a file that a power failure has truncated.
    with atomic_write(path, sync=False) as file:
        np.savez(file, stamp=np.array(f"{fingerprint} {path.name}".encode()), **members)


@contextmanager
def read_arrays(path: Path, fingerprint: str) -> Iterator[dict[str, Array]]:
    """Yield a file's arrays. Errors inside the block are reported as corruption."""
    try:
        with zipfile.ZipFile(path) as archive:
            arrays = {n.removesuffix(".npy"): _read_member(archive, n) for n in archive.namelist()}
        is_same_run = arrays["stamp"].item() == f"{fingerprint} {path.name}".encode()
        require_condition(is_same_run, "it belongs to another run, or was renamed")
        yield arrays
    except (*_CORRUPTION_ERRORS, pa.ArrowException) as error:
        cause = (isinstance(error, OSError) and error.strerror) or str(error).rstrip(".")
        raise StorageError(
            f"The shard {path} is damaged or missing: {cause}. Copy the directory again, or "
            "featurize into it again, which rewrites damaged shards."
        ) from error


def require_condition(condition: object, message: str) -> None:
    if not condition:
        raise ValueError(message)


def _read_member(archive: zipfile.ZipFile, name: str) -> Array:
    with archive.open(name) as member:
        array: Array = np.lib.format.read_array(member, allow_pickle=False)
        # The checksum is compared only when the member's end is reached.
        require_condition(not member.read(1), f"{name} is longer than its header says")
        return array


def _decode_keys(arrays: Mapping[str, Array]) -> list[Array]:
    keys = np.split(arrays["keys"], arrays["key_counts"].cumsum()[:-1])
    require_condition(
        arrays["keys"].shape == (arrays["shape"][1],), "its keys do not match its columns"
    )
    require_condition(
        all((block_keys[1:] > block_keys[:-1]).all() for block_keys in keys),
        "its keys are out of order",
    )
    return keys


def _decode_matrix(arrays: Mapping[str, Array], is_raw: bool) -> Matrix:
    indptr, indices, data = arrays["indptr"], arrays["indices"], arrays["data"]
    n_rows, n_columns = map(int, arrays["shape"])
    if is_raw and not data.size:
        data = np.ones(indices.size, data.dtype)
    index_dtype = choose_index_dtype(data.size, n_columns)
    is_valid = indptr.dtype == indices.dtype == index_dtype and data.dtype in (
        np.float32,
        np.float64,
    )
    is_valid = is_valid and n_columns >= 0 and indptr.shape == (n_rows + 1,) and indptr[0] == 0
    require_condition(
        is_valid and indices.shape == data.shape == (indptr[-1],),
        "its array shapes or dtypes are inconsistent",
    )
    error_flags = inspect_csr(indptr, indices, data, n_columns) & ~(MISSING if is_raw else 0)
    require_condition(not error_flags, "its matrix is malformed")
    shift_rows = arrays.get("shift_rows")
    if shift_rows is not None:
        require_condition(
            shift_rows.dtype == np.float64 and shift_rows.shape == (n_rows,),
            "its shift_rows is invalid",
        )
    if (users := arrays.get("users")) is not None:
        is_valid = users.dtype == np.int64 and users.ndim == 2 and users.shape[0] == n_rows
        require_condition(is_valid and users.shape[1], "its users do not match its rows")
    return Matrix(indptr, indices, data, n_columns, shift_rows=shift_rows, users=users)
