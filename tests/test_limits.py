"""Going past the real limits, each in a process that has too little memory to ignore them."""

import gzip
import inspect
import os
import subprocess
import sys

import pytest

import sparsefeat as sf
from sparsefeat import limits

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's RLIMIT_DATA")

MEMORY_BYTES = 2**30
# Enough to compile the kernels on a busy machine.
SECONDS = 300
MAIL = b"From: ann@example.org\nSubject: %s\n"


def capped(job, *arguments):
    """Return what `job` prints in a new, capped process, and then its `LimitError` if any."""
    script = f"""
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, ({MEMORY_BYTES}, {MEMORY_BYTES}))
import sparsefeat as sf
from sparsefeat import limits
{inspect.getsource(job)}
try:
    {job.__name__}(*sys.argv[1:])
except sf.LimitError as error:
    print("LimitError:", error)
"""
    # Thread stacks and buffers count against the cap, which must not depend on the cores.
    threads = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"], "1")
    done = subprocess.run(
        [sys.executable, "-c", script, *map(str, arguments)],
        env=os.environ | threads,
        capture_output=True,
        text=True,
        timeout=SECONDS,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def read_mail(folder):
    source = sf.read(folder, format="mail")
    print([(row["subject"], row["body"].strip()) for row in source.table().to_pylist()])
    print(*source.problems, sep="\n")


def read_lines(path):
    for _ in sf.read(path, format="lines"):
        pass


def build_recipe(path):
    from sparsefeat import Recipe

    Recipe.load(path).build()


def cross_a_long_text():
    text = " ".join(f"w{number}" for number in range(50_000))
    sf.Featurizer(sf.Unigram("a") * sf.Unigram("b")).transform([{"a": text, "b": text}])


def train_many_classes_on_many_columns():
    import numpy as np
    from scipy import sparse

    n_classes = 2048
    n_rows, n_columns = 4 * n_classes, 2 * limits.MODEL_WEIGHTS // n_classes
    starts = np.arange(n_rows + 1) * (n_columns // n_rows)
    X = sparse.csr_array((np.ones(n_columns), np.arange(n_columns), starts))
    sf.JointClassifier().fit(X, np.arange(n_rows) % n_classes)


def allocate_past_the_cap(size):
    try:
        bytearray(int(size))
    except MemoryError:
        print("refused")


@pytest.fixture
def write_mailbox(tmp_path):
    """The path for one more message, between two ordinary ones."""
    for name in ("1", "3"):
        (tmp_path / f"{name}.eml").write_bytes(MAIL % name.encode() + b"\nhello\n")
    return tmp_path / "2.eml"


def assert_only_the_odd_mail_is_reported(path, reason):
    rows, problem = capped(read_mail, path.parent).splitlines()
    assert rows == str([("1", "hello"), ("odd", ""), ("3", "hello")])
    assert path.name in problem
    assert reason in problem


def test_memory_limit_is_enforced():
    assert capped(allocate_past_the_cap, MEMORY_BYTES) == "refused\n"


def test_an_oversized_mail_is_reported_and_reading_continues(write_mailbox):
    write_mailbox.write_bytes(MAIL % b"odd" + b"\n" + b"word\n" * 10_000)
    # A hole in the file: more than the process may hold, and nothing on disk.
    os.truncate(write_mailbox, 2 * MEMORY_BYTES)
    assert_only_the_odd_mail_is_reported(
        write_mailbox, f"larger than {limits.MESSAGE_BYTES:,} bytes"
    )


@pytest.mark.parametrize(
    "level",
    [
        "Content-Type: multipart/mixed; boundary=b{0}x\n\n--b{0}x\n",
        "Content-Type: message/rfc822\n\n",
    ],
    ids=["multipart", "forwarded"],
)
def test_deeply_nested_mail_is_reported_and_reading_continues(write_mailbox, level):
    nest = "".join(map(level.format, range(5000)))
    write_mailbox.write_bytes(MAIL % b"odd" + nest.encode() + b"\ndeep\n")
    assert_only_the_odd_mail_is_reported(
        write_mailbox, f"nested more than {limits.MIME_DEPTH} deep"
    )


@pytest.mark.parametrize("depth", [limits.RECIPE_DEPTH + 1, 10_000])
def test_recipe_nesting(tmp_path, depth):
    path = tmp_path / "deep.toml"
    path.write_text(f'template = "{"Multitask(" * depth}Unigram(){")" * depth}"\n')
    said = capped(build_recipe, path)
    assert said.startswith("LimitError:")
    assert "deep.toml" in said
    assert f"{limits.RECIPE_DEPTH} levels deep" in said


def test_decompressed_size(tmp_path):
    path, piece = tmp_path / "endless.txt.gz", (b"a" * 2**20 + b"\n") * 16
    path.write_bytes(gzip.compress(piece) * (2 * MEMORY_BYTES // len(piece)))
    said = capped(read_lines, path)
    assert said.startswith("LimitError:")
    assert path.name in said
    assert f"more than {limits.COMPRESSION_RATIO:,} times when decompressed" in said


def test_features_per_row_from_a_cross():
    said = capped(cross_a_long_text)
    assert said.startswith("LimitError:")
    assert f"features, and the limit is {limits.CROSS_FEATURES_PER_ROW:,}" in said


def test_classes_times_columns():
    said = capped(train_many_classes_on_many_columns)
    assert said.startswith("LimitError:")
    assert f"columns times 2,048 classes is over the limit of {limits.MODEL_WEIGHTS:,}" in said
