"""The shard directory: resuming, rejecting other runs, and preserving unrelated files."""

import errno
import importlib
import json
import os
import shutil
import threading

import numpy as np
import pytest
from sklearn.preprocessing import MaxAbsScaler
from support.shards import assert_same, make_full_pipeline, read_files, run_corpus, write_table

import sparsefeat as sf
from sparsefeat.shards.directory import MANIFEST, RunDirectory, is_shard_directory
from sparsefeat.shards.workers import WorkerPool


def stop_at(stage, count):
    def progress(name, n_finished, total):
        if (name, n_finished) == (stage, count):
            raise KeyboardInterrupt

    return progress


@pytest.fixture
def encoded(monkeypatch):
    """The number of rows of each batch that is tokenized."""
    sizes, encode = [], sf.Featurizer.encode_blocks

    def count_rows(featurizer, records):
        sizes.append(len(records))
        return encode(featurizer, records)

    monkeypatch.setattr(sf.Featurizer, "encode_blocks", count_rows)
    return sizes


@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("stage", ["Featurizing", "Fitting Select", "Writing"])
def test_stopped_run_tokenizes_each_row_once(
    stage, n_jobs, table, output_directory, tmp_path, recwarn
):
    run_corpus(table, make_full_pipeline(), tmp_path / "uninterrupted")
    with pytest.raises(KeyboardInterrupt):
        run_corpus(
            table, make_full_pipeline(), output_directory, n_jobs=n_jobs, progress=stop_at(stage, 2)
        )
    assert is_shard_directory(output_directory)
    with pytest.raises(sf.StorageError, match="unfinished"):
        sf.load_shards(output_directory)
    kept = {path.name: path.stat().st_ino for path in output_directory.glob("*.raw")}
    assert len(kept) >= 2

    def check_kept(name, n_finished, total):
        assert kept == {name: (output_directory / name).stat().st_ino for name in kept}

    run_corpus(table, make_full_pipeline(), output_directory, progress=check_kept)
    assert read_files(output_directory) == read_files(tmp_path / "uninterrupted")
    assert not recwarn.list


def test_finished_run_is_reused_and_repaired(table, output_directory, encoded):
    pipeline = make_full_pipeline()
    run_corpus(table, pipeline, output_directory)
    original = read_files(output_directory)
    run_corpus(table, pipeline, output_directory)
    assert (sum(encoded), read_files(output_directory)) == (600, original)
    next(output_directory.glob("*-00002-000.npz")).write_bytes(b"torn")
    run_corpus(table, pipeline, output_directory)
    assert read_files(output_directory) == original


def test_truncated_raw_shard_is_rewritten(table, output_directory, encoded):
    with pytest.raises(KeyboardInterrupt):
        run_corpus(table, make_full_pipeline(), output_directory, progress=stop_at("Writing", 0))
    next(output_directory.glob("*-00001-000.raw")).write_bytes(b"")
    next(output_directory.glob("*-00003.done")).write_bytes(b"")
    assert run_corpus(table, make_full_pipeline(), output_directory).shape[0] == 600
    assert sum(encoded) == 600 + encoded[1]


@pytest.mark.parametrize("stopped", [False, True])
@pytest.mark.parametrize("change", ["step", "template", "input", "label", "reader"])
def test_other_pipeline_or_input_is_rejected(change, stopped, tmp_path, output_directory):
    source, pipeline, options = write_table(tmp_path / "table.csv", 300), make_full_pipeline(), {}
    try:
        run_corpus(
            source,
            pipeline,
            output_directory,
            progress=stop_at("Featurizing", 2) if stopped else None,
        )
    except KeyboardInterrupt:
        assert stopped
    before = read_files(output_directory)
    if change == "step":
        pipeline.set_params(select__k=399)
    elif change == "template":
        pipeline.set_params(featurizer__template=sf.Bigram())
    elif change == "input":
        source.write_bytes(source.read_bytes().replace(b"w1 ", b"w2 "))
    elif change == "label":
        options = {"label": "price"}
    else:
        source = sf.read(source, types={"price": "text"})
    with pytest.raises(sf.StorageError, match="another recipe, or from input that has changed"):
        run_corpus(source, pipeline, output_directory, **options)
    assert read_files(output_directory) == before
    run_corpus(source, pipeline, output_directory, overwrite=True, **options)
    run_corpus(source, pipeline, tmp_path / "fresh", **options)
    assert read_files(output_directory) == read_files(tmp_path / "fresh")


@pytest.mark.parametrize("when", ["while it is read", "after the run"])
def test_modified_input_raises(when, tmp_path, output_directory):
    path = write_table(tmp_path / "table.csv", 300)
    source = sf.read(path)

    def append(stage="Featurizing", n_finished=1, total=None):
        if (stage, n_finished) == ("Featurizing", 1):
            path.write_bytes(path.read_bytes() + b"one more,u1,1,1,work\r\n")

    if when == "after the run":
        run_corpus(source, sf.Featurizer(), output_directory)
        append()
    with pytest.raises(sf.InputError, match=r"table\.csv (has )?changed (since|while)"):
        run_corpus(source, sf.Featurizer(), output_directory, progress=append)


def test_every_kind_of_input_gives_its_rows(sample_mailbox, tmp_path):
    archive = shutil.make_archive(tmp_path / "mail", "tar", sample_mailbox)
    for side in ("en", "de"):
        (tmp_path / side).write_text("".join(f"{side} line {n}\n" for n in range(3000)))
    parallel = {"body": tmp_path / "en", "de": tmp_path / "de"}
    featurizer = sf.Featurizer(sf.Unigram("body"))
    for number, paths in enumerate([sample_mailbox, archive, parallel]):
        shards = run_corpus(paths, featurizer, tmp_path / str(number), n_jobs=2)
        assert len(shards) > 2
        assert_same(shards.stack(), featurizer.transform(sf.read(paths)))


def test_edited_function_is_another_recipe(table, output_directory, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "own_tokens.py").write_text("def split(text):\n    return text.split()\n")
    module = importlib.import_module("own_tokens")
    for _ in range(2):
        run_corpus(table, sf.Featurizer(tokenizer=module.split), output_directory)
    (tmp_path / "own_tokens.py").write_text("def split(text):\n    return text.split()[:1]\n")
    with pytest.raises(sf.StorageError, match="another recipe"):
        run_corpus(table, sf.Featurizer(tokenizer=importlib.reload(module).split), output_directory)


def test_recipe_that_failed_at_once_can_be_corrected(table, output_directory):
    with pytest.raises(sf.InputError, match="no field 'txet'"):
        run_corpus(table, sf.Featurizer(sf.Unigram("txet")), output_directory, n_jobs=2)
    assert run_corpus(table, sf.Featurizer(sf.Unigram("text")), output_directory).shape[0] == 600


def test_unrelated_files_are_preserved(table, output_directory):
    run_corpus(table, make_full_pipeline(), output_directory)
    shard_name = next(output_directory.glob("*.npz")).name
    names = ["notes.txt", "manifest.json", "shard-00000.npz", f"{shard_name}.bak", ".a.partial"]
    for name in names:
        (output_directory / name).write_text(name)
    run_corpus(table, sf.Featurizer(), output_directory, overwrite=True)
    assert not (output_directory / shard_name).exists()
    assert [(output_directory / name).read_text() for name in names] == names
    (output_directory / MANIFEST).write_text('{"mine": 1}')
    with pytest.raises(sf.StorageError, match="format key"):
        run_corpus(table, sf.Featurizer(), output_directory, overwrite=True)
    assert (output_directory / MANIFEST).read_text() == '{"mine": 1}'


def test_locked_directory_raises(table, output_directory, tmp_path):
    def start_second_run(stage, n_finished, total):
        with pytest.raises(sf.StorageError, match="Another run is writing"):
            run_corpus(table, sf.Featurizer(), output_directory, overwrite=True)

    shards = run_corpus(table, make_full_pipeline(), output_directory, progress=start_second_run)
    assert_same(shards.stack(), run_corpus(table, make_full_pipeline(), tmp_path / "alone").stack())


def test_output_directory_inside_the_input_is_not_read(sample_mailbox, tmp_path):
    mail = shutil.copytree(sample_mailbox, tmp_path / "mail")
    featurizer = sf.Featurizer(sf.Unigram("body"))
    first = run_corpus(mail, featurizer, mail / ".shards")
    assert run_corpus(mail, featurizer, mail / ".shards").ids.tolist() == first.ids.tolist()
    with pytest.raises(sf.SpecError, match="would be read as input"):
        run_corpus(mail / ".shards" / MANIFEST, featurizer, mail / ".shards", overwrite=True)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_full_disk_raises_and_run_resumes(n_jobs, table, output_directory, tmp_path, monkeypatch):
    savez, allowed_writes = np.savez, iter(range(3))

    def save_until_full(file, **arrays):
        if next(allowed_writes, None) is None:
            file.write(b"PK half a shard")
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        savez(file, **arrays)

    with monkeypatch.context() as patch:
        patch.setattr(np, "savez", save_until_full)
        with pytest.raises(sf.StorageError, match="The disk is full"):
            run_corpus(table, make_full_pipeline(), output_directory, n_jobs=n_jobs)
    assert not list(output_directory.glob(".*partial"))
    run_corpus(table, make_full_pipeline(), output_directory)
    run_corpus(table, make_full_pipeline(), tmp_path / "uninterrupted")
    assert read_files(output_directory) == read_files(tmp_path / "uninterrupted")


@pytest.mark.parametrize(
    ("steps", "options", "message"),
    [
        ([sf.Select(k="auto")], {}, "shard by shard: Select tunes k"),
        ([sf.DropIsolated()], {}, "shard by shard: DropIsolated"),
        ([MaxAbsScaler()], {}, "MaxAbsScaler is not one of"),
        ([sf.Select(k=5)], {"label": None}, "Select needs labels"),
        ([sf.Select("chi3")], {}, "no score 'chi3'"),
        ([sf.TfIdf(on="txet")], {}, "is not a kind or a block name"),
        ([sf.Center(), sf.TfIdf()], {}, "cannot follow Center"),
        ([], {"label": "lable"}, "Did you mean 'label'"),
        ([], {"label": "text"}, "which holds the labels"),
        ([], {"n_jobs": 0}, "n_jobs must be"),
        ([], {"shard_bytes": 0}, "shard_bytes must be"),
        ([], {"prefer": "dask"}, "prefer must be"),
    ],
)
def test_invalid_arguments_raise_before_writing(steps, options, message, table, output_directory):
    with pytest.raises(sf.SparsefeatError, match=message):
        run_corpus(table, sf.Pipeline(sf.Featurizer(), *steps), output_directory, **options)
    assert not output_directory.exists()


def test_input_without_rows(tmp_path):
    (tmp_path / "empty.csv").write_text("label,text\n")
    shards = run_corpus(tmp_path / "empty.csv", sf.Featurizer(), tmp_path / "bare")
    assert (len(shards), shards.stack().shape, shards.ids.size) == (0, (0, 2**20), 0)
    with pytest.raises(sf.InputError, match="no rows"):
        run_corpus(
            tmp_path / "empty.csv", sf.Pipeline(sf.Featurizer(), sf.TfIdf()), tmp_path / "steps"
        )


def test_file_as_directory_raises(table):
    with pytest.raises(sf.StorageError, match="It is a file"):
        run_corpus(table, sf.Featurizer(), table)
    with pytest.raises(sf.StorageError, match="not a shard directory"):
        sf.load_shards(table)
    assert not is_shard_directory(table)


def test_deleted_input_raises(sample_mailbox, tmp_path, output_directory):
    source = sf.read(shutil.copytree(sample_mailbox, tmp_path / "mail"))
    (tmp_path / "mail").rename(tmp_path / "elsewhere")
    with pytest.raises(sf.InputError, match="a worker cannot see it"):
        run_corpus(source, sf.Featurizer(sf.Unigram("body")), output_directory)


def test_unmerged_thread_results_are_bounded(tmp_path):
    started_items, ahead = [], []

    def merge(total, result):
        threading.Event().wait(0.002)
        ahead.append(len(started_items) - len(total))
        return total + result

    def work(item):
        started_items.append(item)
        return [item]

    with WorkerPool(RunDirectory(tmp_path, "0" * 64), 2, None, None) as workers:
        assert workers.reduce("Counting", work, range(40), merge) == list(range(40))
    assert max(ahead) <= 4


def test_manifest_is_plain_json(table, output_directory):
    shards = run_corpus(table, make_full_pipeline(), output_directory)
    manifest = json.loads((output_directory / MANIFEST).read_text())
    assert (manifest["version"], manifest["rows"], manifest["columns"]) == (1, *shards.shape)
    assert [entry["rows"] for entry in manifest["shards"]] == [len(shard) for shard in shards]
