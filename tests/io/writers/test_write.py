import json
import os
import resource

import numpy as np
import pyarrow.parquet as pq
import pytest
import scipy.sparse as sp
from sklearn.datasets import load_svmlight_file

import sparsefeat as sf
from sparsefeat import limits

SUFFIXES = ["npz", "svm", "svm.gz", "parquet"]


def make_matrix(dtype=np.float32, shape=(40, 300), density=0.02):
    rng = np.random.default_rng(0)
    return sp.random_array(
        shape, density=density, format="csr", dtype=dtype, rng=rng, data_sampler=rng.standard_normal
    )


def load_matrix(path, dtype=np.float64):
    if path.suffix == ".npz":
        return sp.load_npz(path)
    if path.suffix != ".parquet":
        return load_svmlight_file(str(path), dtype=dtype)[0]
    table = pq.read_table(path)
    indices, values = (table[name].combine_chunks() for name in ("indices", "values"))
    shape = len(table), int(table.schema.metadata[b"n_columns"])
    return sp.csr_array((values.values, indices.values, indices.offsets), shape)


def read_sidecar(path):
    return json.loads(path.with_name(f"{path.name}.meta.json").read_text("utf-8"))


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(40, 300), (3, 2**22), (1, 1)])
def test_the_consumer_reads_the_same_matrix(tmp_path, suffix, dtype, shape):
    X = make_matrix(dtype, shape, density=0.004)
    sf.write(tmp_path / f"x.{suffix}", X)
    loaded = load_matrix(tmp_path / f"x.{suffix}", dtype)
    assert (loaded.shape, loaded.dtype) == (X.shape, dtype)
    assert (loaded != X).nnz == 0


@pytest.mark.parametrize("rows", [[[0, 5, 0, 0]], [[0, 0, 0], [7, 0, 0]], [[0, 1], [0, 0]]])
def test_svmlight_preserves_column_count_and_indices(tmp_path, rows):
    sf.write(tmp_path / "x.svm", rows)
    assert load_matrix(tmp_path / "x.svm").toarray().tolist() == rows


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_every_kind_of_float_reads_back_exactly(tmp_path, dtype):
    info = np.finfo(dtype)
    any_bits = np.frombuffer(np.random.default_rng(1).bytes(100_000 * info.bits // 8), dtype)
    powers_of_two = np.ldexp(dtype(1), np.arange(info.minexp - info.nmant, info.maxexp))
    powers_of_ten = np.array([f"1e{n}" for n in range(-320, 309)], float)
    edges = np.concatenate([powers_of_two, powers_of_ten[powers_of_ten < info.max].astype(dtype)])
    neighbors = [np.nextafter(edges, dtype(towards)) for towards in (0, np.inf)]
    values = np.concatenate([any_bits, edges, *neighbors, [info.max, -info.max]])
    values = values[np.isfinite(values)]
    # One row, longer than the writer's buffer, and then a column that is only padding.
    sf.write(tmp_path / "x.svm", np.append(values, dtype(0))[None])
    assert np.array_equal(load_matrix(tmp_path / "x.svm", dtype).toarray()[0], [*values, 0])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_floats_use_shortest_format(tmp_path, dtype):
    sf.write(tmp_path / "x.svm", np.array([[0.1, -14.62, 3, 0.00025, 1e-9, 2.5e20]], dtype), [0.5])
    assert (tmp_path / "x.svm").read_text() == "0.5 1:0.1 2:-14.62 3:3 4:0.00025 5:1e-9 6:2.5e20\n"


def test_svmlight_encodes_text_labels_with_sidecar(tmp_path):
    path, labels = tmp_path / "x.svm", ["spam", "häm", "spam"]
    sf.write(path, np.eye(3), labels, ids=["a\nb", "007", "#"], names=["x", "y", "z"])
    assert load_svmlight_file(str(path))[1].tolist() == [1, 0, 1]
    assert read_sidecar(path) == {
        "classes": ["häm", "spam"],
        "ids": ["a\nb", "007", "#"],
        "names": ["x", "y", "z"],
    }
    sf.write(path, np.eye(1), ["spam"], classes=["häm", "spam"])
    assert load_svmlight_file(str(path))[1].tolist() == [1]
    sf.write(path, np.eye(1), [3])
    assert os.listdir(tmp_path) == ["x.svm"]


@pytest.mark.parametrize(
    ("labels", "numbers"),
    [
        ([-1, 1], [-1, 1]),
        ([0.1, 1e-20], [0.1, 1e-20]),
        ([True, False], [1, 0]),
        (["10", "-2.5"], [10, -2.5]),
        (["+1", "-1"], [1, -1]),
        (["7", "007"], [1, 0]),
    ],
)
def test_svmlight_keeps_labels_that_are_numbers(tmp_path, labels, numbers):
    sf.write(tmp_path / "x.svm", np.eye(2), labels)
    assert load_svmlight_file(str(tmp_path / "x.svm"))[1].tolist() == numbers


def test_npz_holds_labels_ids_and_names_without_pickle(tmp_path):
    labels = np.array(["ham", None], object)
    sf.write(tmp_path / "x.npz", np.eye(2), labels, ids=range(2), names=["a", "é"])
    with np.load(tmp_path / "x.npz", allow_pickle=False) as file:
        actual = [file[key].tolist() for key in ("labels", "ids", "names")]
    assert actual == [["ham", ""], [0, 1], ["a", "é"]]


def test_parquet_opens_in_pandas(tmp_path):
    pd = pytest.importorskip("pandas")
    labels = pd.Series(["ham", None], index=[5, 3], dtype="category")
    sf.write(tmp_path / "x.parquet", [[0, 2], [0, 0]], labels, ids=["007", "7"], names=["a", "b"])
    frame = pd.read_parquet(tmp_path / "x.parquet")
    assert frame["id"].tolist() == ["007", "7"]
    assert frame["label"].fillna("missing").tolist() == ["ham", "missing"]
    assert [row.tolist() for row in frame["indices"]] == [[1], []]
    assert json.loads(pq.read_schema(tmp_path / "x.parquet").metadata[b"names"]) == ["a", "b"]


@pytest.mark.parametrize("suffix", [*SUFFIXES, "vw"])
def test_no_rows(tmp_path, suffix):
    path = tmp_path / f"x.{suffix}"
    sf.write(path, sp.csr_array((0, 4)), labels=[], ids=[])
    assert path.read_bytes() == b"" if suffix == "vw" else load_matrix(path).shape[0] == 0


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_centered_matrix_is_written_dense(tmp_path, suffix, monkeypatch):
    X, path = make_matrix(np.float64), tmp_path / f"x.{suffix}"
    centered = sf.Center().fit_transform(X)
    sf.write(path, centered)
    assert np.allclose(load_matrix(path).toarray(), X.toarray() - X.mean(axis=0))
    monkeypatch.setattr(limits, "DENSE_CELLS", 100)
    with pytest.raises(sf.LimitError, match="dense"):
        sf.write(path, centered)


@pytest.mark.parametrize("suffix", [*SUFFIXES, "vw"])
def test_file_size_error_keeps_existing_output(tmp_path, suffix):
    path, large = tmp_path / f"x.{suffix}", make_matrix(density=0.9)
    sf.write(path, make_matrix(shape=(2, 99)), ["a", "b"])
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    soft, hard = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (5000, hard))
    try:
        with pytest.raises(sf.StorageError, match="Cannot write"):
            sf.write(path, large, ["c", "d"] * 20)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, (soft, hard))
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("x.txt", {}, "Cannot infer a format"),
        ("x", {"format": "parket"}, "Did you mean 'parquet'"),
        ("x.npz.gz", {}, "Remove the .gz"),
        ("x.npz", {"labels": [1]}, "1 labels for 2 rows"),
        ("x.npz", {"labels": "ab"}, "not one string"),
        ("x.npz", {"labels": [1, "a"]}, "all text or all numbers"),
        ("x.npz", {"labels": [[[1]], [[2]]]}, "flat sequence"),
        ("x.vw", {"names": ["a"]}, "1 names for 2 columns"),
        ("x.svm", {"labels": ["a", None]}, "label is missing"),
        ("x.svm", {"labels": [1, np.inf]}, "infinite"),
        ("x.svm", {"labels": ["ham", "span"], "classes": ["ham", "spam"]}, "mean 'spam'"),
        ("x.svm", {"labels": ["a", "a"], "classes": ["a", "a"]}, "each class once"),
        ("x.svm", {"X": [[1, np.nan]]}, "row 0, column 1"),
        ("x.ldf", {}, "needs classes"),
        ("x.ldf", {"classes": ["a", "b", "c"]}, "2 rows do not divide by 3"),
        ("no/x.npz", {}, "directory does not exist"),
    ],
)
def test_invalid_arguments_raise_and_write_no_file(tmp_path, name, arguments, message):
    with pytest.raises(sf.SparsefeatError, match=message):
        sf.write(tmp_path / name, **{"X": np.eye(2), **arguments})
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize(
    ("suffix", "limit"), [("npz", "NPZ_TEXT_BYTES"), ("parquet", "PARQUET_METADATA_BYTES")]
)
def test_names_past_limit_raise(tmp_path, monkeypatch, suffix, limit):
    monkeypatch.setattr(limits, limit, 100)
    with pytest.raises(sf.LimitError, match="100 bytes"):
        sf.write(tmp_path / f"x.{suffix}", np.eye(2), names=["a" * 200, "b"])
