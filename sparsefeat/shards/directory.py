"""The shard directory: its file names, manifest and lock."""

import errno
import json
import os
import re
import secrets
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sparsefeat.errors import StorageError
from sparsefeat.io.filesystem.atomic import atomic_write

FORMAT, VERSION = "sparsefeat-shards", 1
MANIFEST = "sparsefeat-shards.json"
_LOCK = ".sparsefeat-shards.lock"
# Every other file has its run's tag in its name, so no two runs ever write to one name.
_TAGGED = r"shard-{}-[0-9a-z-]+\.(?:npz|raw|done|model|parcel|running)"
_TAG_DIGITS = 8


def is_shard_directory(path: str | os.PathLike[str]) -> bool:
    """Whether `featurize_corpus` has written to this directory, even if it has not finished."""
    return os.path.isfile(os.path.join(path, MANIFEST))


def read_manifest(directory: Path) -> dict[str, Any]:
    """Return the manifest of a finished or unfinished directory in a supported format version."""
    try:
        manifest = json.loads((directory / MANIFEST).read_bytes())
    except FileNotFoundError, NotADirectoryError:
        raise StorageError(
            f"{directory} is not a shard directory: it has no {MANIFEST}. Run featurize_corpus."
        ) from None
    except (OSError, ValueError, RecursionError) as error:
        raise make_manifest_error(directory, str(error)) from error
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise make_manifest_error(directory, "its format key is missing or unknown")
    version = manifest.get("version")
    if type(version) is not int or not 1 <= version <= VERSION:
        raise StorageError(
            f"{directory} has shards of format version {version!r}, and this sparsefeat reads "
            f"versions up to {VERSION}. Upgrade sparsefeat, or use another directory."
        )
    if not re.fullmatch("[0-9a-f]{64}", str(manifest.get("run"))):
        raise make_manifest_error(directory, "its run key is invalid")
    return manifest


def make_manifest_error(directory: Path, cause: str) -> StorageError:
    return StorageError(
        f"{directory / MANIFEST} cannot be read as a manifest: {cause}. Copy the directory "
        "again, or featurize into a new one."
    )


@dataclass(frozen=True)
class RunDirectory:
    """One run's files. `run` is the digest of its recipe and input; `path` is absolute."""

    path: Path
    run: str
    # Distinguishes this attempt from earlier ones at the same run, whose workers may be alive.
    attempt: str = ""

    def get_path(self, name: str) -> Path:
        return self.path / f"shard-{self.run[:_TAG_DIGITS]}-{name}"

    def write_manifest(self, sync: bool = True, /, **contents: Any) -> None:
        manifest = {"format": FORMAT, "version": VERSION, "run": self.run, **contents}
        with atomic_write(self.path / MANIFEST, sync) as file:
            file.write(json.dumps(manifest, indent=1).encode())

    def require_running(self) -> None:
        """Abort a worker's task if the driver has stopped or the directory is not visible."""
        if not self._marker_path.exists():
            raise StorageError(
                f"A worker cannot see this run's files in {self.path}. Every worker needs the "
                "output directory on shared storage, under the same absolute path as the driver."
            )

    def stop(self) -> None:
        """Make every worker abort at its next `require_running`."""
        with suppress(OSError):
            self._marker_path.unlink()

    def list_run_files(self) -> list[str]:
        """Return this run's files, including those of interrupted writes."""
        tagged = _TAGGED.format(self.run[:_TAG_DIGITS])
        interrupted = rf"\.shard-{self.run[:_TAG_DIGITS]}-.*|\.{re.escape(MANIFEST)}"
        pattern = re.compile(rf"{tagged}|(?:{interrupted})\.[0-9a-f]{{12}}\.partial")
        return list(filter(pattern.fullmatch, os.listdir(self.path)))

    def delete_files(self, keep: Collection[str] = (), suffixes: tuple[str, ...] = ("",)) -> None:
        """Delete this run's files that end in one of `suffixes`, other than those to `keep`."""
        for name in self.list_run_files():
            if name.endswith(suffixes) and name not in keep:
                (self.path / name).unlink(missing_ok=True)

    @property
    def _marker_path(self) -> Path:
        return self.get_path(f"{self.attempt}.running")

    @contextmanager
    def start_attempt(self) -> Iterator[RunDirectory]:
        """Mark the directory as unfinished, and yield it for the workers of one attempt."""
        scratch = (".parcel", ".running", ".partial")
        self.delete_files(suffixes=scratch)
        self.write_manifest(complete=False)
        directory = RunDirectory(self.path, self.run, secrets.token_hex(4))
        with atomic_write(directory._marker_path, sync=False):
            pass
        try:
            yield directory
        finally:
            with suppress(OSError):
                self.delete_files(suffixes=scratch)


@contextmanager
def lock_directory(path: Path, run: str, overwrite: bool) -> Iterator[RunDirectory]:
    """Lock the directory for this run, after checking for the shards of another run."""
    with _hold_lock(path):
        if os.path.lexists(path / MANIFEST):
            previous = RunDirectory(path, read_manifest(path)["run"])
            if overwrite or previous.run != run:
                _clear(previous, overwrite)
        yield RunDirectory(path, run)


def _clear(previous: RunDirectory, overwrite: bool) -> None:
    if not overwrite and any(name.endswith((".npz", ".raw")) for name in previous.list_run_files()):
        raise StorageError(
            f"{previous.path} holds shards from another recipe, or from input that has changed "
            "since, and the two cannot be mixed. Choose another directory, delete this one, or "
            "pass overwrite=True."
        )
    previous.write_manifest(False, complete=False)
    previous.delete_files()


@contextmanager
def _hold_lock(path: Path) -> Iterator[None]:
    """Hold a lock that the system releases when this process exits or is killed."""
    try:
        path.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(path / _LOCK, os.O_RDWR | os.O_CREAT, 0o666)
    except OSError as error:
        cause = "It is a file" if isinstance(error, FileExistsError) else error.strerror
        raise StorageError(
            f"Cannot write shards to {path}. {cause}. Choose another directory."
        ) from error
    try:
        _lock(descriptor, path)
        yield
    finally:
        os.close(descriptor)


def _lock(descriptor: int, path: Path) -> None:
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        if error.errno in (errno.EAGAIN, errno.EACCES):
            raise StorageError(
                f"Another run is writing to {path}. Wait for it, or choose another directory."
            ) from None
        raise StorageError(
            f"Cannot lock {path}: {error.strerror}. Use a file system that has locks."
        ) from error
