"""An exclusive lock on a file that is replaced atomically."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

_POLL_SECONDS = 0.01


@contextmanager
def lock_file(path: str | os.PathLike[str], timeout: float | None = None) -> Iterator[None]:
    """Hold `flock` on the file at `path`, against other threads and processes.

    The lock ends with its process, and needs no second file. Raise `TimeoutError` after `timeout`
    seconds, or another `OSError` if the file cannot be opened or locked.
    """
    if sys.platform == "win32":
        raise OSError("This platform has no flock")
    import fcntl

    deadline = None if timeout is None else time.monotonic() + timeout
    while True:
        # NFS grants an exclusive lock only to a writer.
        with open(path, "r+b" if os.access(path, os.W_OK) else "rb") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | (0 if deadline is None else fcntl.LOCK_NB))
            except BlockingIOError:
                if deadline is not None and time.monotonic() >= deadline:
                    raise TimeoutError(f"It is still locked after {timeout:g} seconds") from None
                time.sleep(_POLL_SECONDS)
                continue
            # The previous holder may have replaced the file.
            if os.path.samestat(os.fstat(file.fileno()), os.stat(path)):
                yield
                return
