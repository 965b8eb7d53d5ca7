"""Packed training rows, in memory or shuffled into temporary files."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.data.csr import choose_index_dtype
from sparsefeat.data.matrix import Matrix, stack_rows
from sparsefeat.errors import StorageError

# Stored values in one bucket, which then takes 64 MiB.
MAX_BUCKET_VALUES = 2**23
# The limit on weights keeps the columns within int32.
_FILE_DTYPES = {"lengths": np.int32, "indices": np.int32, "data": np.float32}

# Results of `TrainingProblem.pack_matrix`.
type _PackedBatches = Iterable[tuple[Matrix, Array]]


class Buckets:
    """The training rows, partitioned into buckets that are each a random sample.

    Coordinate descent converges slowly on rows sorted by class, as shards often are. `row_indices`
    lists the rows bucket by bucket, and `norms` has the same order.
    """

    def __init__(
        self, batches: _PackedBatches, count: int, directory: Path | None, rng: np.random.Generator
    ) -> None:
        self._directory, self.n_values = directory, 0
        rows: list[list[Array]] = [[] for _ in range(count)]
        norms, matrices, n_rows = [], [], 0
        for matrix, batch_norms in batches:
            if directory is None:
                matrices.append(matrix)
                rows[0].append(n_rows + np.arange(matrix.shape[0]))
            else:
                assignments = rng.integers(count, size=matrix.shape[0])
                for bucket in range(count):
                    selected = np.flatnonzero(assignments == bucket)
                    _append_rows(directory / str(bucket), matrix.take_rows(selected))
                    rows[bucket].append(n_rows + selected)
            norms.append(batch_norms)
            n_rows += matrix.shape[0]
            self.n_values += matrix.data.size
        self._n_columns = matrix.n_columns
        self._in_memory = stack_rows(matrices) if matrices else None
        self.row_indices = np.concatenate([chunk for chunks in rows for chunk in chunks])
        self.norms = np.concatenate(norms)[self.row_indices]
        self._bounds = np.cumsum([0, *(sum(map(len, chunks)) for chunks in rows)])

    def __len__(self) -> int:
        return self._bounds.size - 1

    def load_bucket(self, bucket: int) -> tuple[Matrix, slice]:
        """Return the matrix of `bucket` and its slice of `row_indices`."""
        matrix = self._in_memory or self._read_bucket(bucket)
        return matrix, slice(*self._bounds[bucket : bucket + 2])

    def _read_bucket(self, bucket: int) -> Matrix:
        lengths, indices, data = (
            np.fromfile(f"{self._directory}/{bucket}.{name}", dtype)
            for name, dtype in _FILE_DTYPES.items()
        )
        indptr = np.zeros(lengths.size + 1, choose_index_dtype(data.size, 0))
        np.cumsum(lengths, out=indptr[1:])
        return Matrix(indptr, indices, data, self._n_columns)


def _append_rows(stem: Path, matrix: Matrix) -> None:
    arrays = np.diff(matrix.indptr), matrix.indices, matrix.data
    try:
        for (name, dtype), array in zip(_FILE_DTYPES.items(), arrays, strict=True):
            with open(f"{stem}.{name}", "ab") as file:
                file.write(array.astype(dtype, copy=False).data)
    except OSError as error:
        raise StorageError(
            f"Training needs 8 bytes per stored value in {gettempdir()}: {error}. "
            "Free some space, or set TMPDIR to a larger disk."
        ) from error


@contextmanager
def open_buckets(
    batches: _PackedBatches, n_values: int, rng: np.random.Generator
) -> Iterator[Buckets]:
    """Keep the batches in memory if `n_values` fit in one bucket, and on disk otherwise."""
    if n_values <= MAX_BUCKET_VALUES:
        yield Buckets(batches, 1, None, rng)
        return
    with TemporaryDirectory(prefix="sparsefeat-") as directory:
        yield Buckets(batches, -(-n_values // MAX_BUCKET_VALUES), Path(directory), rng)
