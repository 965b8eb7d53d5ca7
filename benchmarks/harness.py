"""Timing two ways to do one job, side by side in one run."""

import gc
import os
import statistics
import tarfile
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

# Quick jobs get more rounds than their `repeats`, which steadies their medians.
ROUNDS_SECONDS = 3
SLOW_SECONDS = 1.5
QUICK_SECONDS = 0.5


@dataclass
class Case:
    """One row of the table. `check(our result, peer's result)` raises if they disagree."""

    work: str
    peer_name: str
    ours: Callable[[], Any]
    peer: Callable[[], Any]
    target: float | None = None
    check: Callable[[Any, Any], None] | None = None
    repeats: int = 3
    # Whole processes are not seen by tracemalloc.
    in_process: bool = True
    # The goal for our peak memory, as a fraction of the peer's.
    max_memory_fraction: float | None = None


@dataclass
class Result:
    case: Case
    our_seconds: float
    peer_seconds: float
    our_bytes: int | None
    peer_bytes: int | None

    @property
    def ratio(self) -> float:
        return self.peer_seconds / self.our_seconds


def measure_case(case: Case, memory: bool = True) -> Result:
    """Warm both sides up and compare their results, then time them alternately."""
    ours, our_first = _warm_up(case.ours, again=True)
    theirs, peer_first = _warm_up(case.peer)
    if case.check:
        case.check(ours, theirs)
    del ours, theirs
    our_calls, peer_calls = (max(1, int(0.1 / seconds)) for seconds in (our_first, peer_first))
    # A slow peer gains nothing from warming up, so its first call counts.
    rounds = [(our_first, peer_first)] * (peer_first > SLOW_SECONDS)
    end = time.perf_counter() + ROUNDS_SECONDS * (not rounds)
    while len(rounds) < case.repeats or time.perf_counter() < end:
        rounds.append((_time_calls(case.ours, our_calls), _time_calls(case.peer, peer_calls)))
    our_seconds, peer_seconds = (statistics.median(side) for side in zip(*rounds, strict=True))
    if not (memory and case.in_process):
        return Result(case, our_seconds, peer_seconds, None, None)
    return Result(
        case,
        our_seconds,
        peer_seconds,
        measure_peak_bytes(case.ours),
        measure_peak_bytes(case.peer),
    )


def measure_case_quickly(case: Case) -> Result:
    """Time one side after the other, with a single call of a side that takes over a second."""
    ours = case.ours()
    our_seconds = _time_briefly(case.ours, None)
    theirs, first_seconds = _time_result(case.peer)
    if case.check:
        case.check(ours, theirs)
    return Result(case, our_seconds, _time_briefly(case.peer, first_seconds), None, None)


def _time_result(job: Callable[[], Any]) -> tuple[Any, float]:
    gc.collect()
    start = time.perf_counter()
    return job(), time.perf_counter() - start


def _time_briefly(job: Callable[[], Any], first_seconds: float | None) -> float:
    """Return the median time over `QUICK_SECONDS`, or `first_seconds` if that is longer."""
    if first_seconds is not None and first_seconds > 2 * QUICK_SECONDS:
        return first_seconds
    times, end = [], time.perf_counter() + QUICK_SECONDS
    while not times or time.perf_counter() < end:
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def measure_peak_bytes(job: Callable[[], Any]) -> int:
    """Return the peak memory of Python, NumPy and Numba during `job`."""
    tracemalloc.start()
    try:
        job()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def _warm_up(job: Callable[[], Any], again: bool = False) -> tuple[Any, float]:
    """Return the job's result, and the time of its last call."""
    result, seconds = _time_result(job)
    # The first call may have compiled.
    if seconds < 0.5 or again:
        seconds = _time_calls(job, 1)
    return result, seconds


def _time_calls(job: Callable[[], Any], calls: int) -> float:
    gc.collect()
    start = time.perf_counter()
    for _ in range(calls):
        job()
    return (time.perf_counter() - start) / calls


def pin_to_one_core(job: Callable[[], Any]) -> Callable[[], Any]:
    """Restrict a job that would use every core, with its threads and processes."""

    def run_pinned() -> Any:
        cores = os.sched_getaffinity(0)
        os.sched_setaffinity(0, [max(cores)])
        try:
            return job()
        finally:
            os.sched_setaffinity(0, cores)

    return run_pinned


def get_corpus_path(name: str) -> Path:
    """Return a file of the directory that SPARSEFEAT_CORPORA names."""
    if "SPARSEFEAT_CORPORA" not in os.environ:
        raise SystemExit(
            "Set SPARSEFEAT_CORPORA to the directory that corpora/README.md describes."
        )
    return Path(os.environ["SPARSEFEAT_CORPORA"]) / name


@cache
def _create_temporary_directory() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="sparsefeat-bench-")


def get_temporary_directory() -> Path:
    """Return a directory that is removed when the run ends."""
    return Path(_create_temporary_directory().name)


@cache
def extract_corpus(name: str) -> Path:
    """Return the directory of an archive such as "20newsgroups"."""
    with tarfile.open(get_corpus_path(f"{name}.tar.xz")) as archive:
        archive.extractall(get_temporary_directory())
    return get_temporary_directory() / name


@cache
def load_newsgroups(part: str = "train") -> tuple[list[str], list[str]]:
    """Return the raw posts of 20 Newsgroups and their groups."""
    files = sorted(
        path for path in (extract_corpus("20newsgroups") / part).rglob("*") if path.is_file()
    )
    return [path.read_text("latin-1") for path in files], [path.parent.name for path in files]
