"""Real processes that die, are interrupted, or reach the file size limit."""

import os
import signal
import subprocess
import sys

import pytest
from support.shards import (
    assert_same,
    fit_in_memory,
    make_faulty_pipeline,
    make_full_pipeline,
    read_files,
    run_corpus,
    start_process,
    wait_until,
)

import sparsefeat as sf

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="These need POSIX signals.")

STALLING_SCRIPT = """
import signal, sys
from support.shards import run_corpus, make_faulty_pipeline
signal.signal(signal.SIGINT, signal.default_int_handler)
table, out, flag, n_jobs = sys.argv[1:]
run_corpus(table, make_faulty_pipeline(flag, "stall"), out, n_jobs=int(n_jobs))
"""
FILE_LIMIT_SCRIPT = """
import resource, sys
from support.shards import make_full_pipeline, run_corpus
def shrink(stage, n_finished, total):
    if (stage, n_finished) == ("Writing", 2):
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
run_corpus(sys.argv[1], make_full_pipeline(), sys.argv[2], progress=shrink)
"""


@pytest.fixture
def flag(tmp_path):
    (tmp_path / "flag").touch()
    return tmp_path / "flag"


def test_killed_worker_does_not_change_output(table, output_directory, flag, caplog):
    shards = run_corpus(table, make_faulty_pipeline(flag, "die once"), output_directory, n_jobs=2)
    assert flag.with_suffix(".tripped").exists()
    assert "A worker died" in caplog.text
    assert_same(shards.stack(), fit_in_memory(table, make_faulty_pipeline(flag, "die once")))
    assert {path.suffix for path in output_directory.iterdir()} == {
        ".npz",
        ".model",
        ".json",
        ".lock",
    }


def test_workers_that_keep_dying_end_the_run(table, output_directory, flag, monkeypatch):
    monkeypatch.setattr("sparsefeat.shards.workers._MAX_ATTEMPTS", 1)
    with pytest.raises(sf.SparsefeatError, match="Workers keep dying"):
        run_corpus(table, make_faulty_pipeline(flag, "die"), output_directory, n_jobs=2)
    flag.unlink()
    assert run_corpus(table, make_faulty_pipeline(flag, "die"), output_directory).shape[0] == 600


@pytest.mark.parametrize(("signal_name", "n_jobs"), [("SIGKILL", 1), ("SIGKILL", 2), ("SIGINT", 2)])
def test_stopped_driver_is_resumed(signal_name, n_jobs, table, output_directory, flag, tmp_path):
    with start_process(
        "-c", STALLING_SCRIPT, table, output_directory, flag, n_jobs, stderr=subprocess.DEVNULL
    ) as driver:
        wait_until(
            lambda: flag.with_suffix(".tripped").exists() and list(output_directory.glob("*.done"))
        )
        with pytest.raises(sf.StorageError, match="Another run"):
            run_corpus(table, make_faulty_pipeline(flag, "stall"), output_directory)
        os.kill(driver.pid, getattr(signal, signal_name))
        # The workers are stalled for longer than this, so they were not waited for.
        assert driver.wait(30) == -getattr(signal, signal_name)
        with pytest.raises(sf.StorageError, match="unfinished"):
            sf.load_shards(output_directory)
        # A killed driver's workers keep running, and resume during the next attempt.
        flag.unlink()
        run_corpus(table, make_faulty_pipeline(flag, "stall"), output_directory)
    run_corpus(table, make_faulty_pipeline(flag, "stall"), tmp_path / "uninterrupted")
    assert read_files(output_directory) == read_files(tmp_path / "uninterrupted")


def test_write_over_file_size_limit(table, output_directory):
    with start_process(
        "-c", FILE_LIMIT_SCRIPT, table, output_directory, stderr=subprocess.PIPE, text=True
    ) as driver:
        last_line = driver.communicate(timeout=120)[1].splitlines()[-1]
    assert f"StorageError: Cannot write {output_directory}" in last_line
    assert "File too large" in last_line
    with pytest.raises(sf.StorageError, match="unfinished"):
        sf.load_shards(output_directory)
    assert_same(
        run_corpus(table, make_full_pipeline(), output_directory).stack(),
        fit_in_memory(table, make_full_pipeline()),
    )
