"""A model file that several threads and processes read, update and replace."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress

from sparsefeat.errors import StorageError
from sparsefeat.io.filesystem.atomic import atomic_write
from sparsefeat.io.filesystem.locking import lock_file
from sparsefeat.pipeline.estimator import Pipeline
from sparsefeat.storage.model_file import prepare_model_writer
from sparsefeat.workflows.models import load_predictor

# A file that is replaced during this many consecutive updates is left alone.
_MAX_ATTEMPTS = 3

type _FileVersion = tuple[int, ...]


class _ReplacedError(Exception):
    """A writer that takes no lock, such as `mv`, replaced the file during an update."""


class ModelStore:
    """The current model of the file at `path`. A returned model is never changed afterwards."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = os.fspath(path)
        self._cached: tuple[_FileVersion, Pipeline] | None = None
        self._load_lock = threading.Lock()

    def get_model(self) -> Pipeline:
        """Return the model, which is loaded again if the file has changed. It costs one `stat`."""
        with self._load_lock:
            version = self._read_version()
            if self._cached is None or self._cached[0] != version:
                self._cached = version, load_predictor(self.path)
            return self._cached[1]

    def update_model(
        self, update: Callable[[Pipeline], object], timeout: float | None = None
    ) -> Pipeline:
        """Apply `update` to a fresh copy of the file's model, write that durably, and return it.

        Other updates and `sf.save` wait for the file's lock; this one waits `timeout` seconds. If
        `update` raises, the file is unchanged. If it was replaced anyway, `update` runs again.
        """
        try:
            for _ in range(_MAX_ATTEMPTS):
                with suppress(_ReplacedError), lock_file(self.path, timeout):
                    version, model = self._read_version(), load_predictor(self.path)
                    update(model)
                    self._write_model(model, version)
                    return model
        except OSError as error:
            raise StorageError(f"Cannot update {self.path}. {error.strerror or error}.") from error
        raise StorageError(f"Cannot update {self.path}. Another program keeps replacing it.")

    def _write_model(self, model: Pipeline, expected_version: _FileVersion) -> None:
        write_model, previous = prepare_model_writer(model, self.path), os.stat(self.path)
        with atomic_write(self.path, sync=False) as file:
            write_model(file)
            file.flush()
            # The account of a filter must still be able to read a file that root has updated.
            with suppress(PermissionError):
                os.fchown(file.fileno(), previous.st_uid, previous.st_gid)
            os.fsync(file.fileno())
            version = _get_version(os.fstat(file.fileno()))
            if self._read_version() != expected_version:
                raise _ReplacedError
        self._cached = version, model
        # The rename survives a power failure only once its directory is written.
        directory = os.open(os.path.dirname(os.path.realpath(self.path)), os.O_RDONLY)
        try:
            os.fsync(directory)
        finally:
            os.close(directory)

    def _read_version(self) -> _FileVersion:
        try:
            return _get_version(os.stat(self.path))
        except OSError as error:
            raise StorageError(f"Cannot load {self.path}. {error.strerror}.") from error


def _get_version(status: os.stat_result) -> _FileVersion:
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns
