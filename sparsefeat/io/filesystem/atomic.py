"""Atomic file writes: a reader sees the previous file or the complete new one."""

import errno
import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from sparsefeat.errors import StorageError
from sparsefeat.io.filesystem.termination import exit_on_termination

_ERRNO_HINTS = {
    errno.ENOSPC: "The disk is full. Free some space, or write elsewhere.",
    errno.EDQUOT: "The disk quota is exceeded. Free some space, or write elsewhere.",
    errno.ENOENT: "Its directory does not exist. Create the directory first.",
    errno.EISDIR: "It is a directory. Specify a file name.",
    errno.EACCES: "Permission denied. Choose a writable location.",
}


@contextmanager
def atomic_write(path: str | os.PathLike[str], sync: bool = True) -> Iterator[BinaryIO]:
    """Open a binary file that replaces `path` when the block ends without an error.

    On any failure a previous file stays intact and no temporary file is left. An `OSError` inside
    the block becomes a `StorageError`. A replaced file keeps its permissions, a symbolic link
    keeps pointing at it, and a pipe or device such as /dev/stdout is written to directly.
    `sync` calls fsync first, so that the file also survives a power failure.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as directory, atomic_write(f"{directory}/a") as file:
    ...     file.write(b"hello")
    5
    """
    reject_url(path)
    try:
        if is_stream(path):
            with open(path, "ab") as file:
                yield file
        else:
            with (
                exit_on_termination(),
                _open_replacement(Path(os.path.realpath(path)), sync) as file,
            ):
                yield file
    except BrokenPipeError:
        # The consumer closed the pipe, as `head` does, which is not a storage error.
        raise
    except OSError as error:
        hint = _ERRNO_HINTS.get(error.errno or 0, f"{error.strerror or error}.")
        raise StorageError(f"Cannot write {os.fspath(path)}. {hint}") from error


def reject_url(path: str | os.PathLike[str]) -> None:
    # `Path` reduces the two slashes to one, and a single letter is a Windows drive.
    if re.match(r"[A-Za-z][A-Za-z0-9+.-]+:[/\\]", name := os.fspath(path)):
        raise StorageError(f"Cannot write {name}. It is a URL; write a local path, then copy it.")


def is_stream(path: str | os.PathLike[str]) -> bool:
    """Whether `path` is something that cannot be replaced, such as a pipe or standard output."""
    # Redirected standard output resolves to a plain file, which the shell still holds open.
    if os.path.abspath(path).startswith(("/dev/stdout", "/dev/stderr", "/dev/fd/")):
        return True
    return os.path.exists(path) and not os.path.isfile(path)


@contextmanager
def _open_replacement(target: Path, sync: bool) -> Iterator[BinaryIO]:
    # The tempfile module would make the file private; a plain open follows the umask.
    temporary_path = target.with_name(f".{target.name[:40]}.{secrets.token_hex(6)}.partial")
    try:
        with open(temporary_path, "xb") as file:
            with suppress(FileNotFoundError):
                shutil.copymode(target, temporary_path)
            yield file
            if sync:
                file.flush()
                os.fsync(file.fileno())
        os.replace(temporary_path, target)
    finally:
        with suppress(OSError):
            temporary_path.unlink()
