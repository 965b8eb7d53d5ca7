"""Running one pass on threads, processes or a Dask cluster, and merging its results."""

import hashlib
import logging
import operator
import pickle
import secrets
import warnings
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any

from sparsefeat.errors import SparsefeatError, SpecError, StorageError
from sparsefeat.io.filesystem.atomic import atomic_write
from sparsefeat.pipeline.driver import merge_results
from sparsefeat.shards.cluster import map_on_cluster, pickle_value, suspend_malloc_trim
from sparsefeat.shards.directory import RunDirectory
from sparsefeat.templates.plugin_files import import_plugin_file, list_plugin_files

type Progress = Callable[[str, int, int], object]
type TaskFunction = Callable[[Any], Any]
type Results = Generator[Any]

_INLINE_BYTES = 2**16
_MAX_ATTEMPTS = 3


class WorkerPool(ExitStack):
    """Runs tasks on `client`'s cluster if there is one, else locally, `n_jobs` at a time."""

    def __init__(
        self, directory: RunDirectory, n_jobs: int, client: Any, progress: Progress | None
    ) -> None:
        super().__init__()
        self.directory, self.n_jobs, self.client, self.progress = (
            directory,
            n_jobs,
            client,
            progress,
        )

    def reduce(
        self,
        stage: str,
        function: TaskFunction,
        items: Sequence[Any],
        merge: Callable[[Any, Any], Any] = operator.add,
        processes: bool = False,
        threads: bool = True,
    ) -> Any:
        """Return the merged results of `function` on each item, skipping None.

        They are merged in the items' order, so that rounding is the same for any workers.
        """
        is_serial = min(self.n_jobs, len(items)) <= 1 or not (threads or processes)
        if self.client is None and is_serial:
            results: Results = (function(item) for item in items)
        elif self.client is None and not processes:
            results = self._map_in_threads(function, items)
        else:
            results = self._map_in_processes(function, items)
        total, report = None, self.progress or (lambda *_: None)
        with closing(results):
            report(stage, 0, len(items))
            for n_finished, result in enumerate(results, 1):
                total = merge_results(total, result, merge)
                report(stage, n_finished, len(items))
        return total

    @cached_property
    def _thread_pool(self) -> ThreadPoolExecutor:
        """One pool for all passes, because each new thread would retain its own malloc arena."""
        pool = ThreadPoolExecutor(self.n_jobs)
        self.callback(pool.shutdown, cancel_futures=True)
        return pool

    def _map_in_threads(self, function: TaskFunction, items: Sequence[Any]) -> Results:
        try:
            # The buffer bounds the number of results that wait to be merged.
            yield from self._thread_pool.map(function, items, buffersize=2 * self.n_jobs - 1)
        except BaseException:
            self.directory.stop()
            raise

    def _map_in_processes(self, function: TaskFunction, items: Sequence[Any]) -> Results:
        """Send `function` once through the directory, and resubmit if a local worker dies."""
        payload = Payload.from_value(function, self.directory)
        run_task = partial(_run_task, self.directory, list_plugin_files(), payload)
        map_tasks = (
            self._map_locally if self.client is None else partial(map_on_cluster, self.client)
        )
        n_finished, n_failures = 0, 0
        while n_finished < len(items):
            try:
                with closing(map_tasks(run_task, items[n_finished:])) as results:
                    for result in results:
                        yield result.load()
                        result.discard()
                        n_finished, n_failures = n_finished + 1, 0
            except BrokenExecutor as error:
                n_failures += 1
                # Dask has already retried the task.
                if n_failures == _MAX_ATTEMPTS or self.client is not None:
                    raise SparsefeatError(
                        "Workers keep dying or cannot be reached, perhaps for lack of memory or "
                        "because a plugin crashes. Finished shards are kept; run again with a "
                        f"smaller n_jobs or shard_bytes. The last failure: {error}"
                    ) from error
                logging.getLogger("sparsefeat").warning("A worker died. Its tasks are resubmitted.")
        payload.discard()

    def _map_locally(self, function: TaskFunction, items: Sequence[Any]) -> Results:
        """Use joblib's processes, which are reused across calls and killed on an interrupt."""
        from joblib import Parallel, delayed

        pool = Parallel(
            self.n_jobs, "loky", return_as="generator", batch_size=1, pre_dispatch="all"
        )
        results = pool(map(delayed(function), items))
        try:
            # `yield from` would close the generator outside the warning filter.
            for result in results:  # noqa: UP028
                yield result
        except GeneratorExit:
            # joblib warns when an unfinished generator is closed.
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                results.close()
            raise


@dataclass(frozen=True)
class Payload:
    """A pickled value passed between processes; a large one goes through a temporary file.

    `content` is then the file's digest, which is sent with the task, so that a file that
    someone else has replaced is never unpickled.
    """

    content: bytes
    path: Path | None = None

    @classmethod
    def from_value(cls, value: Any, directory: RunDirectory, inline_bytes: int = 0) -> Payload:
        content = pickle_value(value)
        if len(content) <= inline_bytes:
            return cls(content)
        path = directory.get_path(f"{secrets.token_hex(6)}.parcel")
        with atomic_write(path, sync=False) as file:
            file.write(content)
        return cls(hashlib.sha256(content).digest(), path)

    def load(self) -> Any:
        if self.path is None:
            return pickle.loads(self.content)
        try:
            content = self.path.read_bytes()
        except OSError as error:
            raise StorageError(
                f"Cannot read {self.path}: {error.strerror}. The driver and every worker must be "
                "able to read each other's files in the output directory."
            ) from error
        if hashlib.sha256(content).digest() != self.content:
            raise StorageError(f"{self.path} was changed during the run. Run again.")
        return pickle.loads(content)

    def discard(self) -> None:
        if self.path:
            self.path.unlink(missing_ok=True)


def _run_task(
    directory: RunDirectory, plugin_files: Sequence[Path], payload: Payload, item: Any
) -> Payload:
    directory.require_running()
    for path in plugin_files:
        import_plugin_file(path)
    with suspend_malloc_trim():
        result = _load_function(payload)(item)
    directory.require_running()
    return Payload.from_value(result, directory, _INLINE_BYTES)


@lru_cache(maxsize=1)
def _load_function(payload: Payload) -> Any:
    try:
        return payload.load()
    except ImportError as error:
        raise SpecError(
            f"A worker cannot load the pipeline: {error}. Install every plugin on every worker."
        ) from error
