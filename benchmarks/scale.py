"""Time and memory as a corpus grows: `python benchmarks/scale.py [MEGABYTES ...] [--jobs N]`.

Each size goes through featurize, prune, select and normalize in a fresh process. The temporary
directory needs about three times the largest size.
"""

import argparse
import json
import pickle
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import count
from pathlib import Path

import psutil
from texts import read_json_lines

import sparsefeat as sf

MARK = b"\x01"


@cache
def generate_marked_lines() -> list[bytes]:
    """Return real mail and reviews as lines of a table, with a mark after each rare word."""
    records = read_json_lines("enron-spam.train") + read_json_lines("amazon.train")
    texts = [re.sub(r'["\x00-\x1f]', " ", record["text"]).split() for record in records]
    counts = Counter(word for words in texts for word in words)
    rare = {word: word + MARK.decode() for word, n in counts.items() if n <= 2 and word.isalpha()}
    return [
        f"{record['label']}\t{' '.join(rare.get(word, word) for word in words)}\n".encode()
        for record, words in zip(records, texts, strict=True)
    ]


def generate_growing_lines() -> Iterator[bytes]:
    """Yield the lines again and again, with new rare words each time, as real text would have."""
    for repetition in count():
        yield from (line.replace(MARK, b"%d" % repetition) for line in generate_marked_lines())


def write_text(path: Path, megabytes: float, lines: Iterator[bytes] | None = None) -> Path:
    with path.open("wb") as file:
        size = file.write(b"label\ttext\n")
        for line in lines or generate_growing_lines():
            size += file.write(line)
            if size >= megabytes * 1e6:
                break
    return path


def build_stages(n_features: int = 2**20) -> sf.Pipeline:
    featurizer = sf.Featurizer(sf.Unigram() + sf.Bigram(), n_features)
    return sf.Pipeline(featurizer, sf.PruneRare(2), sf.Select("chi2", k=100_000), sf.Normalize())


def measure_size(value: object) -> int:
    """Return the bytes of a pickle, without copying the arrays in it."""
    buffers: list[pickle.PickleBuffer] = []
    return len(pickle.dumps(value, 5, buffer_callback=buffers.append)) + sum(
        buffer.raw().nbytes for buffer in buffers
    )


def featurize(path: Path, n_jobs: int, n_features: int) -> dict[str, object]:
    """Run the stages in this process, and return what the driver saw."""
    from sparsefeat.base.step import Step

    small = path.with_name("small.tsv")
    sf.featurize_corpus(small, build_stages(), path.with_name("warm"), overwrite=True)
    merged, passes, finalize = {}, {}, Step.finalize

    def record_size(step: Step, statistics: object, layout: object) -> None:
        merged[f"Fitting {type(step).__name__}"] = measure_size(statistics)
        finalize(step, statistics, layout)

    def progress(stage: str, done: int, total: int) -> None:
        # With several jobs, this thread does nothing during a pass but merge.
        now = time.perf_counter(), time.thread_time()
        passes[stage] = total, passes[stage][1] if done else now, now

    Step.finalize = record_size
    start = time.perf_counter()
    shards = sf.featurize_corpus(
        path, build_stages(n_features), path.with_name("shards"), n_jobs=n_jobs, progress=progress
    )
    seconds = time.perf_counter() - start
    merged["Featurizing"] = measure_size(shards.pipeline[0].keys_)
    table = [
        (stage, tasks, last[0] - first[0], (last[1] - first[1]) / tasks, merged.get(stage, 0))
        for stage, (tasks, first, last) in passes.items()
    ]
    sizes = {"shards": len(shards), "rows": shards.shape[0]}
    return {
        "seconds": seconds,
        "passes": table,
        "in use": shards.pipeline.sizes_[0].columns,
    } | sizes


def monitor_process(command: list[str]) -> tuple[dict, int]:
    """Return what a command prints, and the peak memory of it and its children together."""
    with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
        root, peak = psutil.Process(child.pid), 0
        while child.poll() is None:
            with suppress(psutil.Error):
                tree = [root, *root.children(recursive=True)]
                peak = max(peak, sum(process.memory_info().rss for process in tree))
            time.sleep(0.02)
        if child.returncode:
            raise SystemExit(child.returncode)
        return json.loads(child.stdout.read()), peak


def print_report(megabytes: float, result: dict, peak: int, n_jobs: int) -> None:
    print(
        f"\n{megabytes:,g} MB, {n_jobs} jobs: {result['seconds']:.1f} s, peak {peak / 1e6:.0f} MB; "
        f"{result['rows']:,} rows, {result['shards']} shards, {result['in use']:,} columns in use\n"
    )
    print("| pass | tasks | seconds | driver ms per task | merged MB |\n" + "| --- " * 5 + "|")
    for stage, tasks, seconds, driver, size in result["passes"]:
        merging = f"{driver * 1e3:.1f}" if min(n_jobs, tasks) > 1 else ""
        print(f"| {stage} | {tasks} | {seconds:.2f} | {merging} | {size / 1e6:.1f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("megabytes", nargs="*", type=float, default=[200, 2000])
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--bits", type=int, default=20, help="n_features is 2**BITS")
    parser.add_argument("--child", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        print(json.dumps(featurize(options.child, options.jobs, 2**options.bits)))
        return
    for megabytes in options.megabytes:
        with tempfile.TemporaryDirectory(prefix="sparsefeat-scale-") as directory:
            write_text(Path(directory, "small.tsv"), 3)
            path = write_text(Path(directory, "text.tsv"), megabytes)
            command = [sys.executable, *sys.argv, "--child", str(path)]
            print_report(megabytes, *monitor_process(command), options.jobs)


if __name__ == "__main__":
    main()
