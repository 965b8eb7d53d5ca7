"""The bytes of a file, an archive member or a pipe, decompressed within the limits."""

import bz2
import gzip
import io
import lzma
import os
import re
import shutil
import sys
import tempfile
import threading
import zlib
from collections.abc import Iterator
from compression import zstd
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import IO, Any, NamedTuple

from sparsefeat import limits
from sparsefeat.errors import InputError, LimitError

_COMPRESSION_MAGIC = re.compile(
    rb"\x1f\x8b\x08|BZh[1-9](?:1AY&SY|\x17rE8P)|\xfd7zXZ\x00|\x28\xb5\x2f\xfd|P\*M\x18"
)
# Large public dumps are compressed with a window of 2**31 bytes.
_open_zstd = partial(zstd.open, options={zstd.DecompressionParameter.window_log_max: 31})
_OPENERS: dict[int, Any] = {0x1F: gzip.open, ord("B"): bz2.open, 0xFD: lzma.open}
_SUFFIX = re.compile(r"(\.[a-z][a-z0-9]{0,7})??(?:\.(?:gz|bz2|xz|zstd?))?$", re.IGNORECASE)
_READ_BYTES = 2**23
_MAX_REWINDS = 8
_READ_FLAGS = os.O_RDONLY | getattr(os, "O_BINARY", 0)


class InputFile(NamedTuple):
    """A file, or the member of the tar archive `path` whose bytes begin at `member`."""

    path: str
    # The path for messages, and the relative name for row ids.
    display_path: str
    name: str
    size: int
    modified_ns: int
    member: int | None = None
    label: str | None = None
    user: str | None = None
    # The directories from the input path to the file, until the label and user replace them.
    directories: tuple[str, ...] = ()

    def __str__(self) -> str:
        return self.display_path

    def __repr__(self) -> str:
        """Omit `display_path`: a fingerprint must not depend on how the path was written."""
        return f"File{(self.path, *self[2:])}"


def split_suffix(name: str) -> tuple[str, str]:
    """Return a file name's stem and its extension in lower case, leaving out `.gz` and the like."""
    match = _SUFFIX.search(name)
    assert match
    return name[: match.start()], (match[1] or "").lower()


class DecompressedStream:
    """Reads forward through `size` bytes of `inner`, decompressing them if they are compressed."""

    def __init__(self, inner: IO[bytes] | DecompressedStream, display_path: str, size: int) -> None:
        self._display_path = display_path
        self._raw = _ByteRange(inner, size)
        self.is_compressed = bool(_COMPRESSION_MAGIC.match(self._raw.head))
        opener = _OPENERS.get(self._raw.head[0], _open_zstd) if self.is_compressed else None
        self._reader = opener(self._raw) if opener else self._raw
        self._position = 0

    @property
    def stored_bytes_read(self) -> int:
        return self._raw.position

    def read(self, size: int) -> bytes:
        """Return `size` bytes, or fewer at the end."""
        # Unlike a list of chunks, one growing buffer leaves no free blocks in the heap.
        buffer = io.BytesIO(self._read_chunk(min(size, _READ_BYTES)) if size > 0 else b"")
        size -= buffer.seek(0, os.SEEK_END)
        while size > 0 and (chunk := self._read_chunk(min(size, _READ_BYTES))):
            size -= buffer.write(chunk)
        return buffer.getvalue()

    def seek(self, position: int) -> int:
        if not self.is_compressed:
            self._position = self._raw.seek(position)
        elif position < self._position:
            raise InputError(f"{self._display_path} is corrupt: a member offset points backward.")
        while self._position < position:
            if not self._read_chunk(min(position - self._position, _READ_BYTES)):
                break
        return self._position

    def tell(self) -> int:
        return self._position

    def _read_chunk(self, size: int) -> bytes:
        try:
            chunk: bytes = self._reader.read(size)
        except (OSError, EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError) as error:
            raise InputError(
                f"{self._display_path} is corrupt or truncated ({error}). Copy it again."
            ) from error
        self._position += len(chunk)
        if self._position > max(limits.TEXT_BYTES, limits.COMPRESSION_RATIO * self._raw.position):
            raise LimitError(
                f"{self._display_path} grows more than {limits.COMPRESSION_RATIO:,} times when "
                "decompressed, which is the limit. If it is real data, decompress it first."
            )
        return chunk


class _ByteRange:
    """The next `size` bytes of a possibly forward-only stream. `head` is their first bytes."""

    def __init__(self, inner: IO[bytes] | DecompressedStream, size: int) -> None:
        self._inner, self._start, self._size = inner, inner.tell(), size
        self.head: bytes = inner.read(min(size, 10))
        self.position = 0

    def read(self, size: int) -> bytes:
        data = self.head[self.position : self.position + size]
        data = data or self._inner.read(min(size, self._size - self.position))
        self.position += len(data)
        return data

    def seek(self, position: int) -> int:
        self.position = max(0, min(position, self._size))
        self._inner.seek(self._start + max(self.position, len(self.head)))
        return self.position


class _OpenArchive(threading.local):
    """The most recently read archive: reopening it per member would take quadratic time."""

    key: tuple[str, int, int] | None = None
    rewind_count = 0
    handle: IO[bytes]
    stream: DecompressedStream

    def close(self) -> None:
        if self.key:
            self.key = None
            self.handle.close()


_archive = _OpenArchive()


@contextmanager
def closing_archive() -> Iterator[None]:
    """Close the archive that `open_file` keeps open between members when the block ends."""
    try:
        yield
    finally:
        _archive.close()
        _archive.rewind_count = 0


@contextmanager
def open_file(file: InputFile) -> Iterator[DecompressedStream]:
    """Open `file`. Read archive members inside `closing_archive`."""
    if file.member is None:
        with _open_unchanged(file) as handle:
            yield DecompressedStream(handle, file.display_path, file.size)
            _require_same_status(file, os.fstat(handle.fileno()))
        return
    key = (file.path, file.modified_ns, os.getpid())
    if _archive.key == key and not (
        _archive.stream.is_compressed and _archive.stream.tell() > file.member
    ):
        _archive.key, handle, stream = None, _archive.handle, _archive.stream
    else:
        _archive.rewind_count += _archive.key == key
        handle = _open_unchanged(file)
        stream = DecompressedStream(handle, file.display_path, os.fstat(handle.fileno()).st_size)
        # Each hard link points backward, which restarts the decompression.
        if _archive.key == key and _archive.rewind_count > _MAX_REWINDS:
            with handle:
                handle = tempfile.TemporaryFile()  # noqa: SIM115
                size = sum(map(handle.write, iter(partial(stream.read, _READ_BYTES), b"")))
            handle.seek(0)
            stream = DecompressedStream(handle, file.display_path, size)
    with ExitStack() as on_error:
        on_error.enter_context(handle)
        stream.seek(file.member)
        yield DecompressedStream(stream, file.display_path, file.size)
        with suppress(OSError):
            check_unchanged(file)
        on_error.pop_all()
    _archive.close()
    _archive.key, _archive.handle, _archive.stream = key, handle, stream


def _open_unchanged(file: InputFile) -> IO[bytes]:
    try:
        check_unchanged(file)
        return open(file.path, "rb")
    except OSError as error:
        raise create_read_error(file.display_path, error) from error


def check_unchanged(file: InputFile) -> None:
    """Raise `InputError` if `file` was modified after it was listed, or `OSError` if it is gone."""
    _require_same_status(file, os.stat(file.path))


def _require_same_status(file: InputFile, status: os.stat_result) -> None:
    is_resized = file.member is None and status.st_size != file.size
    if is_resized or status.st_mtime_ns != file.modified_ns:
        raise InputError(
            f"{file} has changed since the input was opened. Open it again, and if "
            "another process keeps writing to it, read a copy."
        )


def read_start(file: InputFile, limit: int) -> bytes:
    """Return at most the first `limit` bytes of the content. Optimized for small files."""
    if file.member is None and file.size < _READ_BYTES:
        try:
            descriptor = os.open(file.path, _READ_FLAGS)
            try:
                data = os.read(descriptor, min(file.size + 1, limit))
            finally:
                os.close(descriptor)
        except OSError as error:
            raise create_read_error(file.display_path, error) from error
        if len(data) == min(file.size, limit) and not _COMPRESSION_MAGIC.match(data):
            return data
    with open_file(file) as stream:
        return stream.read(limit)


def read_whole(file: InputFile) -> bytes:
    if len(data := read_start(file, limits.TEXT_BYTES + 1)) > limits.TEXT_BYTES:
        raise LimitError(
            f"{file} must be loaded whole, and is larger than {limits.TEXT_BYTES:,} bytes, which "
            "is the limit. Save it as an uncompressed file of Parquet, CSV or JSON Lines."
        )
    return data


def is_seekable(file: InputFile) -> bool:
    """Return whether a reader can seek in `file` without decompressing it."""
    with _open_unchanged(file) as handle:
        if _COMPRESSION_MAGIC.match(handle.read(10)):
            return False
        handle.seek(file.member or 0)
        return not _COMPRESSION_MAGIC.match(handle.read(10))


def spool_stream(path: str, directory: str) -> str:
    """Copy standard input ("-") or a pipe into `directory`, so that it can be read twice."""
    descriptor, copy_path = tempfile.mkstemp(dir=directory)
    with open(descriptor, "wb") as copy, ExitStack() as stack:
        pipe = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))
        shutil.copyfileobj(pipe, copy)
    return copy_path


def create_read_error(display_path: str, error: OSError) -> InputError:
    return InputError(f"{display_path} cannot be read: {error.strerror or error}.")
