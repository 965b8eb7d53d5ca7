"""The stored format: corruption is detected."""

import json
import shutil

import numpy as np
import pytest
from release.observers import FIRST_RELEASE

import sparsefeat as sf
from sparsefeat.shards.directory import MANIFEST

VERSION_1 = FIRST_RELEASE / "shards" / "named"


@pytest.fixture
def directory(tmp_path):
    return shutil.copytree(VERSION_1, tmp_path / "moved")


def get_first_shard(directory):
    return min(directory.glob("*.npz"))


def test_byte_corruption_is_detected(directory):
    path, shards = get_first_shard(directory), sf.load_shards(directory)
    original, n_detected = path.read_bytes(), 0

    def rows():
        shard = shards[0]
        return shard.X.toarray().tolist(), shard.ids.tolist(), shard.labels.tolist()

    expected, offsets = rows(), range(0, len(original), 3)
    flips = (original[:n] + bytes([original[n] ^ 1 << n % 8]) + original[n + 1 :] for n in offsets)
    for damaged in [*flips, *(original[:n] for n in range(0, len(original), 50))]:
        path.write_bytes(damaged)
        try:
            assert rows() == expected
        except sf.StorageError:
            n_detected += 1
    assert n_detected > len(offsets) / 2


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("indices", np.array([0, 1, 10**9], np.int32)),
        ("indices", np.array([0, -1, 1], np.int32)),
        ("indices", np.array([1, 1, 1], np.int32)),
        ("indices", np.array([0, 1, 1], np.int16)),
        ("indptr", np.array([0, 9, 3], np.int32)),
        ("indptr", np.array([0, 2, 9], np.int32)),
        ("data", np.array([1, np.nan, 1], np.float32)),
        ("data", np.ones(2, np.float32)),
        ("data", np.array([1, 1, None])),
        ("shape", np.array([2, 99])),
        ("shape", np.array([-1, 3])),
        ("id_offsets", np.array([0, 1, 99], np.int32)),
        ("id_bytes", np.array([255, 255], np.uint8)),
        ("labels", np.array([0, 7], np.int32)),
        ("shift_rows", np.ones(2)),
        ("stamp", np.array(b"of another run")),
    ],
)
def test_inconsistent_arrays_raise(name, value, directory):
    with np.load(get_first_shard(directory)) as arrays:
        changed = {**arrays, name: value}
    np.savez(get_first_shard(directory), **changed)
    with pytest.raises(sf.StorageError, match=get_first_shard(directory).name):
        sf.load_shards(directory).stack()


def test_missing_and_renamed_shards_raise(directory):
    first, second = sorted(directory.glob("*.npz"))
    second.replace(first)
    with pytest.raises(sf.StorageError, match="was renamed"):
        sf.load_shards(directory)[0]
    with pytest.raises(sf.StorageError, match="No such file"):
        sf.load_shards(directory)[1]


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda manifest: manifest.update(version=2), "format version 2"),
        (lambda manifest: manifest.update(complete=False), "unfinished"),
        (lambda manifest: manifest.update(columns=2), "does not describe"),
        (lambda manifest: manifest.update(columns="3"), "not a non-negative integer"),
        (lambda manifest: manifest.pop("dtype"), "'dtype' is missing"),
        (lambda manifest: manifest["shards"].pop(), "do not add up"),
        (lambda manifest: manifest["shards"].append(manifest["shards"][0]), "twice"),
        (lambda manifest: manifest["shards"][0].update(file="../other.npz"), "name is invalid"),
        (lambda manifest: manifest["shards"][0].update(values=1), "does not describe"),
    ],
)
def test_invalid_manifest_raises(edit, message, directory):
    manifest = json.loads((directory / MANIFEST).read_text())
    edit(manifest)
    (directory / MANIFEST).write_text(json.dumps(manifest))
    with pytest.raises(sf.StorageError, match=message):
        sf.load_shards(directory).stack()


def test_older_format_version_is_read(directory, monkeypatch):
    expected = sf.load_shards(directory).stack().toarray()
    monkeypatch.setattr("sparsefeat.shards.directory.VERSION", 2)
    np.testing.assert_array_equal(sf.load_shards(directory).stack().toarray(), expected)
