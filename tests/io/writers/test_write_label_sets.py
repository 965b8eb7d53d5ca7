"""Label sets in each output format, read back by that format's own reader."""

import json

import numpy as np
import pyarrow.parquet as pq
import pytest
from scipy.sparse import load_npz
from sklearn.datasets import load_svmlight_file

import sparsefeat as sf

X = np.array([[0, 0, 0], [1, 0, 0], [0, 2, 0], [0, 0, 0], [1, 0, 3]])
LABELS = [[], ["b", "a", "b"], [], [], ["c"]]


def test_svmlight(tmp_path):
    sf.write(tmp_path / "a.svm", X, LABELS)
    matrix, labels = load_svmlight_file(tmp_path / "a.svm", multilabel=True, zero_based=False)
    assert (matrix.toarray() == X).all()
    assert labels == [(), (0, 1), (), (), (2,)]
    assert json.loads((tmp_path / "a.svm.meta.json").read_text())["classes"] == ["a", "b", "c"]


def test_vowpal_wabbit(tmp_path):
    vowpalwabbit = pytest.importorskip("vowpalwabbit")
    sf.write(tmp_path / "a.vw", X, LABELS, ids=list("vwxyz"))
    workspace = vowpalwabbit.Workspace("--multilabel_oaa 3", quiet=True)
    examples = map(workspace.parse, (tmp_path / "a.vw").read_text().splitlines())
    actual = [list(example.get_multilabel_labels()) for example in examples]
    assert actual == [[], [0, 1], [], [], [2]]


def test_label_dependent_costs(tmp_path):
    sf.write(tmp_path / "a.ldf", np.ones((6, 1)), [["c", "a"], None], classes=["a", "b", "c"])
    lines = (tmp_path / "a.ldf").read_text().splitlines()
    assert [line.split()[0] for line in lines if line] == ["1:0", "2:1", "3:0", "1", "2", "3"]


def test_binary_formats(tmp_path):
    labels = [None, *LABELS[1:]]
    sf.write(tmp_path / "a.parquet", X, labels)
    assert pq.read_table(tmp_path / "a.parquet")["label"].to_pylist() == labels
    sf.write(tmp_path / "a.npz", X, labels)
    assert (load_npz(tmp_path / "a.npz").toarray() == X).all()
    with np.load(tmp_path / "a.npz") as arrays:
        rows = np.split(arrays["classes"][arrays["label_indices"]], arrays["label_indptr"][1:-1])
        assert [row.tolist() for row in rows] == [[], ["a", "b"], [], [], ["c"]]
        assert arrays["is_labeled"].tolist() == [False, True, True, True, True]


def test_invalid_label_sets(tmp_path):
    with pytest.raises(sf.SpecError, match="no label sets"):
        sf.write(tmp_path / "a.xgb", X, LABELS)
    with pytest.raises(sf.InputError, match="'c' is not in classes"):
        sf.write(tmp_path / "a.svm", X, LABELS, classes=["a", "b"])
    with pytest.raises(sf.InputError, match="negative"):
        sf.write(tmp_path / "a.svm", X, [[-1, 1]] * 5)
