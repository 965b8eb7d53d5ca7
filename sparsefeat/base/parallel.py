"""Resolving `n_jobs`, and an ordered `map` on threads."""

import sys
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from numbers import Integral

from sparsefeat.errors import SpecError


def resolve_n_jobs(n_jobs: int | None) -> int:
    """Return the worker count. -1 is every core, and None follows `joblib.parallel_config`."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise SpecError(f"n_jobs must be a nonzero integer (-1 for all cores), got {n_jobs!r}.")
    if n_jobs is not None and n_jobs > 0:
        return int(n_jobs)
    if n_jobs is None and "joblib" not in sys.modules:
        return 1
    from joblib import cpu_count, effective_n_jobs

    return int(effective_n_jobs(None) if n_jobs is None else max(cpu_count() + 1 + n_jobs, 1))


def map_in_threads[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], n_jobs: int | None
) -> Iterator[Result]:
    """Like `map`, on `n_jobs` threads. A single item runs on the calling thread."""
    items = iter(items)
    head = list(islice(items, 2))
    n_threads = resolve_n_jobs(n_jobs) if len(head) == 2 else 1
    if n_threads == 1:
        yield from map(function, chain(head, items))
        return
    # joblib's pool polls for results every 10 ms, which is longer than several batches take.
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(n_threads) as pool:
        yield from pool.map(function, chain(head, items), buffersize=2 * n_threads)
