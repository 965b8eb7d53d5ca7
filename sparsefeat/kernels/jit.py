"""The one decorator that owns Numba's options and its cache."""

import hashlib
import logging
import os
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba
from numba.core import event

from sparsefeat.kernels.cache import KernelCache

_DIRECTORY = Path(__file__).parent
_IMPORT = re.compile(rb"^from (sparsefeat\.(?:kernels|unicode)\.\w+) import", re.MULTILINE)
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
# A kernel that allocates an array in any other way fails to compile.
_ARRAY_CONSTRUCTORS = frozenset({"empty", "zeros", "ones", "full", "arange", "copy"})


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile `function` on first use, without the GIL, and cache it on disk if possible."""
    # Without reference counting, a kernel compiles faster and a call allocates no memory.
    allocates = not _ARRAY_CONSTRUCTORS.isdisjoint(function.__code__.co_names)
    dispatcher = numba.njit(**_OPTIONS, _nrt=allocates)(function)
    # The hook imports other packages' Numba extensions. The compiler does that too, if it runs.
    dispatcher._compilation_chain_init_hook = lambda: None
    if (root := _find_cache_root()) is not None:
        directory = root / _compute_digest(function.__module__)
        # Numba has no public way to replace a dispatcher's cache.
        dispatcher._cache = KernelCache(directory, function.__name__)
    return cast(Function, dispatcher)


def subkernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that only kernels call; LLVM inlines it into them."""
    options = {"forceinline": True, "no_cpython_wrapper": True, "_nrt": False}
    return cast(Function, numba.njit(**_OPTIONS, **options)(function))


@cache
def _compute_digest(module: str) -> str:
    """Fingerprint a kernel module and what it imports into its kernels."""
    source = _DIRECTORY.parent.joinpath(*module.split(".")[1:]).with_suffix(".py").read_bytes()
    imported = "".join(_compute_digest(name.decode()) for name in _IMPORT.findall(source))
    return hashlib.sha256(source + imported.encode()).hexdigest()[:16]


@cache
def _find_cache_root() -> Path | None:
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    for parent in (numba.config.CACHE_DIR, _DIRECTORY / "__pycache__", user_cache):
        if not parent:
            continue
        root = Path(parent) / "sparsefeat"
        try:
            root.mkdir(parents=True, exist_ok=True)
        except OSError:
            continue
        if os.access(root, os.W_OK):
            return root
    return None


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Logs one warning per process when a kernel is not in the cache."""

    announced = False

    def on_start(self, start_event: event.Event) -> None:
        module = start_event.data["dispatcher"].py_func.__module__ or ""
        if self.announced or not module.startswith("sparsefeat.kernels"):
            return
        self.announced = True
        advice = (
            "Later runs start from the cache."
            if _find_cache_root()
            else "Set NUMBA_CACHE_DIR to a writable directory to keep the result."
        )
        logging.getLogger("sparsefeat").warning(
            "sparsefeat is compiling for this machine, which takes some seconds. %s", advice
        )

    def on_end(self, end_event: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())
