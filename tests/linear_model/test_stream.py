import tempfile
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import hstack
from support.linear_problems import center_matrix, make_exact_classifier, make_topic_data

import sparsefeat as sf
from sparsefeat.data.validation import validate_matrix
from sparsefeat.linear_model import buckets


class LazyBatches:
    """Creates each batch when it is read, and counts how many are alive at once."""

    def __init__(self, matrix, y, count):
        self.matrix, self.y = matrix, y
        self.rows = np.array_split(np.argsort(y, kind="stable"), count)
        self.references, self.max_alive = [], 0

    def __getitem__(self, index):
        batch = self.matrix.take_rows(self.rows[index])
        self.references.append(weakref.ref(batch.data))
        self.max_alive = max(self.max_alive, sum(ref() is not None for ref in self.references))
        return batch, self.y[self.rows[index]]


@pytest.fixture(params=[5000, 10**6], ids=["on disk", "in memory"])
def temp_directory(request, monkeypatch, tmp_path):
    monkeypatch.setattr(buckets, "MAX_BUCKET_VALUES", request.param)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return tmp_path


def make_centered_problem(n_classes):
    X, y = make_topic_data(1200, n_classes)
    return center_matrix(
        hstack([X, np.random.default_rng(0).normal(y, 50)[:, None]], format="csr")
    ), y


@pytest.mark.parametrize("n_classes", [2, 5])
def test_shards_sorted_by_label_reach_the_same_optimum(temp_directory, n_classes):
    matrix, y = make_centered_problem(n_classes)
    batches = LazyBatches(matrix, y, 10)
    streamed, in_memory = (
        make_exact_classifier(tol=1e-4).fit_stream(batches),
        make_exact_classifier(tol=1e-4).fit(matrix, y),
    )
    assert_allclose(streamed.class_scores(matrix), in_memory.class_scores(matrix), atol=0.03)
    assert len(batches.references) == 30
    assert batches.max_alive == 2
    assert list(temp_directory.iterdir()) == []
    model = sf.JointClassifier()
    assert model.fit_stream(batches).n_iter_ < 1.5 * model.fit(matrix, y).n_iter_


@pytest.mark.parametrize("solver", ["dual", "perceptron"])
def test_a_stream_is_calibrated(temp_directory, solver):
    (X, y), (X_new, y_new) = make_topic_data(1200, 3), make_topic_data(3000, 3, seed=1)
    model = sf.JointClassifier(solver=solver).fit_stream(LazyBatches(validate_matrix(X), y, 6))
    confidence = model.predict_proba(X_new).max(axis=1).mean()
    assert confidence == pytest.approx(model.score(X_new, y_new), abs=0.05)


def test_streamed_ridge_matches_fit():
    matrix, y = make_centered_problem(5)
    streamed = sf.RidgeRegressor(tol=1e-10).fit_stream(LazyBatches(matrix, y, 4))
    assert_allclose(streamed.coef_, sf.RidgeRegressor(tol=1e-10).fit(matrix, y).coef_, atol=1e-7)


def test_weighted_empty_and_disjoint_batches():
    X, y, weights = np.eye(4), np.array(["a", "b", "long", "long"]), [1, 2, 3, 4]
    parts = [(X[:0], []), (X[:2], ["a", "b"], weights[:2]), (X[2:], y[2:], weights[2:])]
    assert_allclose(
        make_exact_classifier().fit_stream(parts).coef_,
        make_exact_classifier().fit(X, y, weights).coef_,
        atol=1e-5,
    )


class ChangingBatches:
    def __init__(self, second_pass):
        self.passes = iter([[(np.eye(3)[:2], [0, 1])], second_pass])

    def __iter__(self):
        return iter(next(self.passes))


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        (iter([]), "iterator"),
        ([], "no rows"),
        ([np.eye(2)], r"parts\[0\] is neither"),
        ([(np.eye(2), [0, 1]), (np.eye(3), [0, 1, 2])], r"parts\[1\] differs"),
        ([(np.eye(2), [0, 1]), (np.eye(2), ["0", "1"])], "strings as labels and others numbers"),
        (ChangingBatches([]), "changed"),
        (ChangingBatches([(np.eye(3), [0, 1, 1])]), "changed"),
        (ChangingBatches([(np.eye(3)[1:], [0, 1])]), "changed"),
    ],
)
def test_invalid_batches_raise(parts, message):
    with pytest.raises(sf.InputError, match=message):
        sf.JointClassifier().fit_stream(parts)


def test_full_disk_raises_storage_error(monkeypatch, tmp_path):
    def raise_disk_full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(buckets, "MAX_BUCKET_VALUES", 100)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(buckets, "open", raise_disk_full, raising=False)
    with pytest.raises(sf.StorageError, match=r"No space left.*TMPDIR"):
        sf.JointClassifier().fit_stream([make_topic_data()])
    assert list(tmp_path.iterdir()) == []
