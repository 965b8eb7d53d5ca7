"""The compile cache: one file for each kernel signature, verified before any of it is loaded.

Numba's own cache loads damaged machine code, raises on a full disk, and has an index that
concurrent processes can corrupt. Here every failure costs only the compile time.
"""

import hashlib
import logging
import os
import pickle
import secrets
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core import caching, compiler, serialize
from numba.core.runtime import rtsys

_CHECKSUM_BYTES = 32
_logger = logging.getLogger("sparsefeat")


class KernelCache(caching.NullCache):  # type: ignore[misc]
    """Stores the compiled overloads of the kernel `name` in `directory`."""

    def __init__(self, directory: Path, name: str) -> None:
        self._directory, self._name = directory, name

    def load_overload(self, signature: Any, context: Any) -> Any:
        path = self._get_path(signature, context.codegen())
        try:
            content = path.read_bytes()
        except OSError:
            return None
        checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
        if checksum != _compute_checksum(path, payload):
            _logger.debug("%s is damaged, and is compiled again.", path)
            return None
        # Numba's own cache calls `context.refresh()`, which imports the whole compiler and SciPy's
        # BLAS. Machine code needs only Numba's runtime, and only if it names one of its symbols.
        if b"NRT_" in payload:
            rtsys.initialize(context)
        return compiler.CompileResult._rebuild(context, *pickle.loads(payload))

    def save_overload(self, signature: Any, result: Any) -> None:
        # Such code contains addresses of this process.
        if result.library.has_dynamic_globals:
            return
        path = self._get_path(signature, result.codegen)
        *fields, environments = result._reduce()
        # Unpickling a callee's environment imports its Numba module. Only its constants are read.
        payload = serialize.dumps((*fields, tuple(env for env in environments if env.consts)))
        temporary_path = path.with_suffix(f".{secrets.token_hex(6)}.partial")
        try:
            self._directory.mkdir(parents=True, exist_ok=True)
            temporary_path.write_bytes(_compute_checksum(path, payload) + payload)
            os.replace(temporary_path, path)
        except OSError as error:
            _logger.debug("Cannot write %s: %s.", path, error.strerror)
        finally:
            with suppress(OSError):
                temporary_path.unlink()

    def _get_path(self, signature: Any, codegen: Any) -> Path:
        versions = sys.implementation.cache_tag, numba.__version__, llvmlite.__version__
        key = repr((signature, codegen.magic_tuple(), versions, numba.config.BOUNDSCHECK))
        return self._directory / f"{self._name}-{hashlib.sha256(key.encode()).hexdigest()[:24]}.bin"


def _compute_checksum(path: Path, payload: bytes) -> bytes:
    """Cover the file's name too, so that one kernel's code is never loaded for another."""
    return hashlib.sha256(path.name.encode() + payload).digest()
