"""A model that another library trains on our file predicts the same from our matrix."""

import numpy as np
import pytest
from scipy import sparse

import sparsefeat as sf

LABELS = np.array(["ham", "news", "spam"] * 40)
CODES = np.arange(120) % 3


def make_matrix():
    """Return a column for each class. Row 1 and the last row are empty, and the last column."""
    X = np.zeros((120, 5), np.float32)
    X[np.arange(120), CODES] = np.linspace(0.1, 3, 120)
    X[[1, -1]] = 0
    return sparse.csr_matrix(X)


@pytest.mark.filterwarnings("ignore:.*[Tt]ext file input")
def test_xgboost_reads_the_matrix(tmp_path):
    xgboost = pytest.importorskip("xgboost")
    sf.write(path := tmp_path / "a.xgb", X := make_matrix(), LABELS)
    data = xgboost.DMatrix(f"{path}?format=libsvm")
    np.testing.assert_allclose(data.get_data().toarray(), X.toarray(), rtol=2e-7)
    assert data.get_label().tolist() == CODES.tolist()
    model = xgboost.train({"objective": "multi:softmax", "num_class": 3, "nthread": 1}, data, 5)
    assert model.predict(xgboost.DMatrix(X))[2:-1].tolist() == CODES[2:-1].tolist()


def test_lightgbm_reads_the_matrix(tmp_path):
    lightgbm = pytest.importorskip("lightgbm")
    sf.write(path := tmp_path / "a.lgb", X := make_matrix(), LABELS)
    parameters = {"objective": "multiclass", "num_class": 3, "num_threads": 1, "verbose": -1}
    model = lightgbm.train(parameters, lightgbm.Dataset(path), 20)
    np.testing.assert_allclose(model.predict(X), model.predict(path))
    assert model.predict(X).argmax(axis=1)[2:-1].tolist() == CODES[2:-1].tolist()


def test_liblinear_reads_the_matrix(tmp_path):
    liblinear = pytest.importorskip("liblinear.liblinearutil")
    sf.write(path := tmp_path / "a.svm", X := make_matrix(), LABELS)
    model = liblinear.train(*liblinear.svm_read_problem(str(path)), "-q")
    predictions, _, _ = liblinear.predict([], X.astype(np.float64), model, "-q")
    assert list(predictions[2:-1]) == CODES[2:-1].tolist()


@pytest.mark.parametrize("name", ["a.xgb.gz", "a.lgb.gz"])
def test_gzip_is_rejected_where_the_consumer_cannot_read_it(tmp_path, name):
    with pytest.raises(sf.SpecError, match="gzipped"):
        sf.write(tmp_path / name, make_matrix())
