"""Running tasks on a Dask cluster."""

import ctypes
import os
import pickle
import platform
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError
from contextlib import contextmanager
from functools import partial
from typing import Any, cast

from sparsefeat import __version__
from sparsefeat.errors import MissingExtraError, SparsefeatError

_WORKER_TIMEOUT_SECONDS = 60
# Parameter codes of glibc's mallopt.
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3


@contextmanager
def connect_client(scheduler: Any) -> Iterator[Any]:
    """Yield a client for an address, the client passed in, or else the active client or None."""
    if scheduler is None:
        yield _get_active_client()
    elif not isinstance(scheduler, str):
        yield scheduler
    else:
        with _connect(scheduler) as client:
            yield client


def map_on_cluster[Item, Result](
    client: Any, function: Callable[[Item], Result], items: Sequence[Item]
) -> Generator[Result]:
    """Yield `function` of each item in order. A cluster failure raises `BrokenExecutor`."""
    from distributed import KilledWorker

    futures: deque[Any] = deque()
    try:
        with _translate_client_errors():
            # All at once, so that workers that join later find tasks.
            tasks = (_build_task(partial(function, item)) for item in items)
            futures.extend(client.submit(task, pure=False) for task in tasks)
            try:
                client.wait_for_workers(1, timeout=_WORKER_TIMEOUT_SECONDS)
            except TimeoutError:
                raise SparsefeatError(
                    f"The Dask cluster has had no worker for {_WORKER_TIMEOUT_SECONDS} seconds. "
                    "Start one with: dask worker ADDRESS"
                ) from None
        while futures:
            with _translate_client_errors():
                error = futures[0].exception()
                result = futures[0].result() if error is None else None
            if isinstance(error, KilledWorker | CancelledError):
                raise BrokenExecutor(str(error)) from error
            if error is not None:
                raise error
            worker_version, value = cast("tuple[str | None, Result]", result)
            _require_same_version(worker_version)
            futures.popleft().release()
            yield value
    finally:
        # The scheduler cancels a task once its future is released.
        for future in futures:
            future.release()


def pickle_value(value: Any) -> bytes:
    """Pickle a value, including lambdas and classes defined in a notebook."""
    from joblib import wrap_non_picklable_objects

    return pickle.dumps(wrap_non_picklable_objects(value, keep_wrapper=False))


def _build_task(function: Callable[[], object]) -> Callable[[], tuple[str | None, object]]:
    """Return a task that gives the worker's version and, if that is the driver's, the result.

    A closure is pickled by value, so it runs whichever sparsefeat the worker has, or none.
    """
    content, driver_version = pickle_value(function), __version__

    def run_sparsefeat_task() -> tuple[str | None, object]:
        try:
            from sparsefeat import __version__ as version
        except ImportError:
            return None, None
        return version, pickle.loads(content)() if version == driver_version else None

    return run_sparsefeat_task


def _require_same_version(worker_version: str | None) -> None:
    if worker_version != __version__:
        installed = f"sparsefeat {worker_version}" if worker_version else "no sparsefeat"
        raise SparsefeatError(
            f"A Dask worker has {installed}, and the driver has version {__version__}. Install "
            "that version on every worker, since another one may compute other columns."
        )


@contextmanager
def _translate_client_errors() -> Iterator[None]:
    try:
        yield
    except SparsefeatError:
        raise
    except Exception as error:
        # A client that has lost its scheduler raises one of several unrelated types.
        raise BrokenExecutor(str(error)) from error


@contextmanager
def suspend_malloc_trim() -> Iterator[None]:
    """Suspend Dask's setting that returns freed memory at once, which halves a task's speed."""
    setting = os.environ.get("MALLOC_TRIM_THRESHOLD_", "")
    if not setting.isdecimal() or platform.libc_ver()[0] != "glibc":
        yield
        return
    set_option = ctypes.CDLL(None).mallopt
    # The maxima of glibc's dynamic thresholds. Dask's value and glibc's default are restored after.
    set_option(_TRIM_THRESHOLD, 2**26)
    set_option(_MMAP_THRESHOLD, 2**25)
    try:
        yield
    finally:
        set_option(_TRIM_THRESHOLD, min(int(setting), 2**31 - 1))
        set_option(_MMAP_THRESHOLD, 2**17)


def _get_active_client() -> Any:
    if "distributed" not in sys.modules:
        return None
    try:
        return sys.modules["distributed"].default_client()
    except ValueError:
        return None


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise MissingExtraError(
            "scheduler= requires Dask. Install it with: pip install 'sparsefeat[dask]'"
        ) from error
    try:
        return Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SparsefeatError(
            f"Cannot reach a Dask scheduler at {address!r}: {error}. Pass the address that "
            "`dask scheduler` prints."
        ) from error
