"""Peak memory beside the result's size, and time at ten times the input: Linux only.

Usage: python benchmarks/growth.py
"""

import multiprocessing
import re
import timeit
from functools import partial
from pathlib import Path

import texts

import sparsefeat as sf

featurize = sf.Featurizer(sf.Unigram() + sf.Bigram()).transform


def measure_peak_megabytes() -> float:
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6


def print_report(work: str, whole: list[str], tenth: list[str]) -> None:
    before = measure_peak_megabytes()
    X = featurize(whole)
    peak, size = (
        measure_peak_megabytes() - before,
        X.data.nbytes + X.indices.nbytes + X.indptr.nbytes,
    )
    del X
    long, short = (min(timeit.repeat(partial(featurize, d), number=1)) for d in (whole, tenth))
    print(f"| {work} | {size / 1e6:.0f} | {peak:.0f} | {long / short:.1f}x |", flush=True)


def main() -> None:
    reviews, captions = texts.load_movie_reviews(), texts.load_captions("en")
    inputs = {
        "335,300 reviews": (reviews * 10, reviews),
        "a million captions": (
            texts.repeat_texts(captions, 10**6),
            texts.repeat_texts(captions, 10**5),
        ),
    }
    small = texts.make_adversarial_texts(1)
    inputs |= {work: (whole, small[work]) for work, whole in texts.make_adversarial_texts().items()}
    featurize(captions[:100])
    featurize([" ".join(captions[:1000])])
    print(
        "| input | result, MB | added peak, MB | time beside a tenth of it |\n" + "| --- " * 4 + "|"
    )
    for work, pair in inputs.items():
        # A forked process starts its peak anew.
        child = multiprocessing.get_context("fork").Process(target=print_report, args=(work, *pair))
        child.start()
        child.join()
        if child.exitcode:
            raise SystemExit(child.exitcode)


if __name__ == "__main__":
    main()
