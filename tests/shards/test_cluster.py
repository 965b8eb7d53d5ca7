"""A real Dask cluster on loopback: a scheduler and two worker processes."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress

import pytest
from support.shards import (
    assert_same,
    fit_in_memory,
    make_faulty_pipeline,
    make_full_pipeline,
    make_plugin_pipeline,
    read_files,
    run_corpus,
    start_process,
    wait_until,
)

import sparsefeat as sf
from sparsefeat.errors import MissingExtraError
from sparsefeat.io.source import Split
from sparsefeat.shards.directory import RunDirectory
from sparsefeat.shards.workers import WorkerPool

distributed = pytest.importorskip("distributed")

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@contextmanager
def start_cluster(directory, n_workers):
    """Yield the scheduler's address and process. Workers have another working directory."""

    def address():
        with suppress(OSError, ValueError):
            return json.loads((directory / "scheduler.json").read_text())["address"]

    with ExitStack() as stack, pytest.MonkeyPatch.context() as patch:
        patch.setenv("DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES", "1")
        patch.setenv("DASK_TEMPORARY_DIRECTORY", str(directory))
        shared = [*LOOPBACK, "--scheduler-file", "scheduler.json"]
        quiet = {"cwd": directory, "stderr": subprocess.DEVNULL}
        scheduler = start_process("-m", "dask", "scheduler", "--port", "0", *shared, **quiet)
        process = stack.enter_context(scheduler)
        for _ in range(n_workers):
            stack.enter_context(
                start_process("-m", "dask", "worker", "--nthreads", "1", *shared, **quiet)
            )
        with distributed.Client(wait_until(address), set_as_default=False) as client:
            client.wait_for_workers(n_workers, timeout=120)
        yield address(), process


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    with start_cluster(tmp_path_factory.mktemp("cluster"), 2) as (address, _):
        yield address


@pytest.mark.parametrize("pipeline", [make_full_pipeline, make_plugin_pipeline, sf.Featurizer])
def test_cluster_writes_the_same_bytes(pipeline, address, table, tmp_path, monkeypatch):
    run_corpus(table, pipeline(), tmp_path / "here")
    monkeypatch.chdir(tmp_path)
    for method in ("__iter__", "splits"):
        owner = Split if method == "__iter__" else type(sf.read(table))
        monkeypatch.setattr(owner, method, lambda *_: pytest.fail("The driver read the text."))
    run_corpus(table, pipeline(), "there", scheduler=address)
    assert read_files("there") == read_files("here")


def test_active_client_is_used(address, table, output_directory):
    with distributed.Client(address) as client, distributed.get_task_stream(client) as stream:
        shards = run_corpus(table, make_full_pipeline(), output_directory)
    assert len({task["worker"] for task in stream.data}) == 2
    assert_same(shards.stack(), fit_in_memory(table, make_full_pipeline()))


def test_worker_error_propagates(address, table, output_directory):
    with pytest.raises(sf.InputError, match="no field 'txet'"):
        run_corpus(table, sf.Featurizer(sf.Unigram("txet")), output_directory, scheduler=address)


def test_worker_of_another_version_writes_nothing(address, table, output_directory):
    def set_version(version):
        import sparsefeat

        sparsefeat.__version__ = version

    with distributed.Client(address, set_as_default=False) as client:
        client.run(set_version, "9.9")
        try:
            with pytest.raises(sf.SparsefeatError, match=r"worker has sparsefeat 9\.9"):
                run_corpus(table, sf.Featurizer(), output_directory, scheduler=client)
        finally:
            client.run(set_version, sf.__version__)
    assert not list(output_directory.glob("*.npz"))


def test_directory_invisible_to_worker_raises(address, tmp_path):
    with distributed.Client(address, set_as_default=False) as client:
        pool = WorkerPool(RunDirectory(tmp_path, "0" * 64), 1, client, None)
        with pytest.raises(sf.StorageError, match="output directory on shared storage"):
            pool.reduce("Looking", len, ["a"])


def test_killed_worker_does_not_change_output(address, table, output_directory, tmp_path):
    (tmp_path / "flag").touch()
    pipeline = make_faulty_pipeline(tmp_path / "flag", "die once")
    shards = run_corpus(table, pipeline, output_directory, scheduler=address)
    assert (tmp_path / "flag.tripped").exists()
    assert_same(shards.stack(), fit_in_memory(table, pipeline))


def test_task_that_kills_every_worker_ends_the_run(address, table, output_directory, tmp_path):
    (tmp_path / "flag").touch()
    pipeline = make_faulty_pipeline(tmp_path / "flag", "die")
    with pytest.raises(sf.SparsefeatError, match="Workers keep dying"):
        run_corpus(table, pipeline, output_directory, scheduler=address, shard_bytes=10**6)


def test_single_thread_cluster_and_lost_scheduler(table, output_directory, tmp_path):
    with start_cluster(tmp_path, 1) as (address, scheduler):
        process = sf.Featurizer(sf.BlackBox(lambda _: os.getpid()), dtype=float)
        assert (
            os.getpid()
            not in run_corpus(table, process, tmp_path / "a", scheduler=address).stack().data
        )

        def kill(stage, n_finished, total):
            if (stage, n_finished) == ("Featurizing", 1):
                scheduler.kill()

        client = distributed.Client(address, set_as_default=False, timeout=2)
        with client, pytest.raises(sf.SparsefeatError, match="cannot be reached"):
            run_corpus(
                table, make_full_pipeline(), output_directory, scheduler=client, progress=kill
            )
    assert_same(
        run_corpus(table, make_full_pipeline(), output_directory).stack(),
        fit_in_memory(table, make_full_pipeline()),
    )


def test_without_dask_the_extra_is_named(address, table, output_directory, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(MissingExtraError, match=r"sparsefeat\[dask\]"):
        run_corpus(table, sf.Featurizer(), output_directory, scheduler=address)
    assert not output_directory.exists()
