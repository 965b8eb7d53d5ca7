"""Inputs, recipes and plugins that the tests share with the processes they start."""

import csv
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

import sparsefeat as sf

TESTS = Path(__file__).parent.parent
SHARD_BYTES = 8_000
CLASSES = ("fraud", "list", "work")


def write_table(path, n_rows=600, seed=0, unlabelled=0.0):
    """Write rows sorted by class, so that most shards lack some classes, with some conflicts."""
    rng = np.random.default_rng(seed)
    rows = []
    for row in range(n_rows):
        kind = row * len(CLASSES) // n_rows
        words = [f"w{n}" for n in rng.zipf(1.3, 14) % 900] + [f"k{kind}x{rng.integers(9)}"]
        size = "" if row % 17 == 3 else round(rng.normal(5 + kind), 3)
        text = "the same words again" if row % 50 == 7 or row % 50 == 9 < row < 100 else None
        label = "" if rng.random() < unlabelled else CLASSES[kind]
        size = 900 if row == 41 else size
        rows.append([text or " ".join(words), f"u{row % 5}", size, 2 * kind + rng.random(), label])
    with open(path, "w", newline="") as file:
        csv.writer(file).writerows([["text", "user", "size", "price", "label"], *rows])
    return path


def make_full_pipeline():
    words = sf.Unigram(counts=True) + 0.5 * sf.Bigram()
    return sf.Pipeline(
        sf.Featurizer(sf.Multitask(words, by="user") + sf.Numeric("size"), n_features=2**18),
        sf.PruneRare(min_count=2),
        sf.Select("chi2", k=400, on="text"),
        sf.TfIdf(log_tf=True),
        sf.Scale(),
        sf.Normalize(),
    )


@sf.plugin("corpus_tests.endings")
def word_suffixes(text):
    return [word[-2:] for word in text.split()]


def make_plugin_pipeline():
    length = sf.BlackBox(lambda text: len(text), name="length")
    template = sf.Unigram() + word_suffixes() + sf.Thermometer(length, quantiles=4)
    featurizer = sf.Featurizer(template, tokenizer=lambda text: text.upper().split())
    return sf.Pipeline(featurizer, sf.PruneRare(), sf.TfIdf(), sf.Normalize())


@sf.plugin("corpus_tests.tripwire")
def inject_fault(text, flag="", action="die"):
    """Return the words. While the file `flag` exists, crash or stall in the middle of the table."""
    if "k1x" in text and os.path.exists(flag):
        if action == "die once":
            with suppress(FileNotFoundError):
                os.rename(flag, flag + ".tripped")
                os.kill(os.getpid(), signal.SIGKILL)
        elif action == "die":
            os.kill(os.getpid(), signal.SIGKILL)
        else:
            Path(flag + ".tripped").touch()
            wait_until(lambda: not os.path.exists(flag))
    return text.split()


def make_faulty_pipeline(flag, action):
    return sf.Pipeline(sf.Featurizer(inject_fault(flag=str(flag), action=action)), sf.PruneRare())


def run_corpus(source, pipeline, directory, **options):
    options = {"n_jobs": 1, "shard_bytes": SHARD_BYTES, **options}
    return sf.featurize_corpus(source, pipeline, directory, **options)


def fit_in_memory(path, pipeline):
    """Fit on the whole table, and return the matrix of the rows that stay."""
    table = sf.read(path).table()
    return pipeline.fit_resample(table, table["label"].to_pylist())[0]


def assert_same(actual, expected):
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    assert expected.nnz
    assert actual.indices.dtype == expected.indices.dtype
    np.testing.assert_array_equal(actual.indptr, expected.indptr)
    np.testing.assert_array_equal(actual.indices, expected.indices)
    np.testing.assert_allclose(actual.data, expected.data, rtol=2e-6)


def read_files(directory):
    return {path.name: path.read_bytes() for path in Path(directory).iterdir()}


def wait_until(condition, timeout=120):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return result


@contextmanager
def start_process(*arguments, **options):
    """Run Python in a process group of its own, which ends with the block."""
    environment = {**os.environ, "PYTHONPATH": str(TESTS)}
    command = [sys.executable, *map(str, arguments)]
    with subprocess.Popen(command, env=environment, start_new_session=True, **options) as child:
        try:
            yield child
        finally:
            with suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)
