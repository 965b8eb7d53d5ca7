"""Damaged, foreign and edited files are rejected when they are loaded, before any kernel runs."""

import io
import json
import pickle
import struct
import sys
import tracemalloc
import zipfile
from functools import reduce
from operator import getitem

import numpy as np
import pytest
from support.catalogue import VERSION_1, read_members, write_members

import sparsefeat as sf
from sparsefeat.storage import fingerprint


@pytest.fixture
def path(tmp_path):
    return tmp_path / "damaged.model"


def load_members(name):
    return read_members(VERSION_1 / f"{name}.model")


def find_step(document, name):
    steps = document["model"]["arguments"]["steps"]
    return next(step for step in steps if step and step["estimator"] == name)


def assert_rejected(path, message="damaged"):
    with pytest.raises(
        sf.StorageError, match=f"^Cannot load .*{path.name}\\. .*{message}"
    ) as error:
        sf.load(path)
    assert str(error.value).isprintable()


def test_every_truncation_is_rejected(path):
    raw = (VERSION_1 / "joint.model").read_bytes()
    for size in [*range(4, len(raw), 97), len(raw) - 1]:
        path.write_bytes(raw[:size])
        assert_rejected(path, "damaged: the zip central directory is missing")


def test_a_flipped_bit_is_rejected_or_changes_nothing(path):
    original = VERSION_1 / "named.model"
    raw, expected, rejected_count = original.read_bytes(), fingerprint(sf.load(original)), 0
    indices = range(0, len(raw), 3)
    for index in indices:
        path.write_bytes(raw[:index] + bytes([raw[index] ^ 1 << index % 8]) + raw[index + 1 :])
        try:
            assert fingerprint(sf.load(path)) == expected
        except sf.StorageError:
            rejected_count += 1
    assert rejected_count > 0.8 * len(indices)


def test_other_files(path):
    assert_rejected(path, "No such file")
    assert_rejected(path.parent, "(directory|denied)")
    npz = io.BytesIO()
    np.savez(npz, a=[1])
    for raw in (b"", b"text,label\n", pickle.dumps(sf.TfIdf()), npz.getvalue()):
        path.write_bytes(raw)
        assert_rejected(path, "not a sparsefeat model file")


def test_a_newer_version_says_to_upgrade(path):
    document, _ = load_members("text")
    assert_rejected(write_members(path, document | {"version": 2}, [b"new"]), "version 2.*Upgrade")


@pytest.mark.parametrize("tag", ["estimator", "value", "template"])
@pytest.mark.parametrize("name", ["this.s", "sklearn.this", "this", "\x1b[2J"])
def test_nothing_is_imported_by_a_name_in_the_file(tag, name, path):
    node = {tag: name, "fields": {}, "arguments": {}, "state": {}}
    assert_rejected(
        write_members(path, load_members("text")[0] | {"model": node}, []), "(not know|plugin)"
    )
    assert "this" not in sys.modules


def test_an_array_of_objects_is_not_unpickled(path):
    document, arrays = load_members("named")
    assert_rejected(
        write_members(path, document, [np.array([print], object), *arrays[1:]]), "header"
    )


def test_no_small_file_takes_much_memory(path, tmp_path):
    document, arrays = load_members("named")
    bomb = write_members(tmp_path / "bomb", document, [bytes(2**26)], zipfile.ZIP_DEFLATED)
    header = io.BytesIO()
    huge = {"descr": "<f8", "fortran_order": False, "shape": (2**28,)}
    np.lib.format.write_array_header_1_0(header, huge)
    oversized_header = write_members(tmp_path / "boast", document, [header.getvalue(), *arrays[1:]])
    raw = bytearray((VERSION_1 / "named.model").read_bytes())
    struct.pack_into("<II", raw, raw.rindex(b"PK\1\2") + 20, 2**31, 2**31)
    path.write_bytes(raw)
    deep = write_members(tmp_path / "deep", "[" * 10**5, [])
    tracemalloc.start()
    try:
        assert_rejected(bomb, "compressed")
        assert_rejected(oversized_header, "header")
        assert_rejected(path, "exceeds the file size")
        assert_rejected(deep)
        assert tracemalloc.get_traced_memory()[1] < 2**23
    finally:
        tracemalloc.stop()


def replace_last(value):
    return lambda array: np.append(array[:-1], np.array(value, array.dtype))


@pytest.mark.parametrize(
    ("name", "step", "attribute", "edit"),
    [
        ("text", "Select", "kept_", replace_last(2**30)),
        ("text", "Select", "kept_", lambda kept: kept - 10**6),
        ("text", "Select", "kept_", lambda kept: kept[::-1]),
        ("text", "Select", "kept_", lambda kept: kept.astype(float)),
        ("text", "TfIdf", "columns_", replace_last(2**30)),
        ("text", "TfIdf", "factors_", lambda factors: factors[1:]),
        ("text", "TfIdf", "factors_", replace_last(np.nan)),
        ("text", "TfIdf", "scope_", lambda scope: scope[1:]),
        ("text", "Normalize", "scope_", replace_last(2**40)),
        ("text", "JointClassifier", "weights_", lambda weights: weights[1:]),
        ("text", "JointClassifier", "weights_", lambda weights: weights[:, 1:]),
        ("text", "JointClassifier", "weights_", np.asfortranarray),
        ("text", "JointClassifier", "intercept_", lambda biases: np.append(biases, 0)),
        ("text", "JointClassifier", "columns_", replace_last(0)),
        ("regression", "Center", "full_", lambda full: full[1:]),
        ("regression", "Center", "column_means_", lambda means: means[:, None]),
        ("regression", "RidgeRegressor", "intercept_", lambda bias: bias[:0]),
        ("sklearn.LinearSVC", "sklearn.LinearSVC", "coef_", lambda weights: weights[1:]),
    ],
)
def test_arrays_that_disagree_are_reported(name, step, attribute, edit, path):
    document, arrays = load_members(name)
    number = find_step(document, step)["state"][attribute]["array"]
    arrays[number] = edit(arrays[number])
    assert_rejected(write_members(path, document, arrays), f"{step}.{attribute} does not fit")


def test_values_that_numpy_would_trust(path):
    document, arrays = load_members("text")
    number = find_step(document, "JointClassifier")["state"]["classes_"]["array"]
    arrays[number] = np.full(3, 2**31, np.uint32).view("U1")
    assert_rejected(write_members(path, document, arrays), "contains invalid")


@pytest.mark.parametrize(
    ("name", "step", "keys", "value"),
    [
        ("text", "TfIdf", "state n_features_in_", 10**6),
        ("text", "TfIdf", "state", {}),
        ("text", "TfIdf", "state _operands", []),
        ("text", "TfIdf", "state factors_", {"array": 0}),
        ("text", "Normalize", "arguments norm", "l3"),
        ("text", "Featurizer", "state keys_", []),
        ("text", "Featurizer", "arguments n_features", 2),
        ("text", "Featurizer", "arguments n_jobs", "x"),
        ("text", "Featurizer", "arguments tokenizer", {"dtype": "int8"}),
        ("text", "Featurizer", "arguments tokenizer fields function", "eval"),
        ("text", "JointClassifier", "state sharpness_", -1),
        ("text", "JointClassifier", "state sharpness_", 10**30),
        ("text", "Featurizer", "arguments signed", []),
        ("text", "Featurizer", "arguments tokenizer fields punctuation", 10**30),
        ("regression", "Featurizer", "state atoms_", []),
        ("regression", "Featurizer", "state atoms_ 1 fields codebook", None),
        ("vectorizer", "HashingVectorizer", "arguments token_pattern", None),
        ("vectorizer", "HashingVectorizer", "arguments dtype", "x"),
        ("vectorizer", "HashingVectorizer", "arguments ngram_range", {"tuple": [1]}),
        ("vectorizer", "HashingVectorizer", "arguments analyzer", {"dtype": "Python int"}),
    ],
)
def test_edited_values(name, step, keys, value, path):
    document, arrays = load_members(name)
    sf.load(write_members(path, document, arrays))
    *outer, last = (int(key) if key.isdigit() else key for key in keys.split())
    reduce(getitem, outer, find_step(document, step))[last] = value
    assert_rejected(write_members(path, document, arrays))


def test_arrays_of_the_other_byte_order_load(path):
    document, arrays = load_members("text")
    swapped = [array.astype(array.dtype.newbyteorder("S")) for array in arrays]
    loaded = sf.load(write_members(path, document, swapped))
    assert fingerprint(loaded) == fingerprint(sf.load(VERSION_1 / "text.model"))


def test_an_argument_that_scikit_learn_removed_warns(path):
    document, arrays = load_members("sklearn.LinearSVC")
    find_step(document, "sklearn.LinearSVC")["arguments"]["retired"] = 1
    with pytest.warns(sf.SparsefeatWarning, match="no argument 'retired'"):
        model = sf.load(write_members(path, document, arrays))
    kept = json.loads((VERSION_1 / "sklearn.LinearSVC.json").read_text())
    assert model.predict(kept["records"]).tolist() == kept["outputs"]["predict"]
