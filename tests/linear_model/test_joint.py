import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn import datasets
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import check_estimator
from support.linear_problems import make_topic_data

import sparsefeat as sf
from sparsefeat import limits

EXPECTED_FAILED_CHECKS = {
    "check_sample_weight_equivalence_on_dense_data": "holds to tol only; see test_solution",
    "check_sample_weight_equivalence_on_sparse_data": "holds to tol only; see test_solution",
    "check_supervised_y_2d": "a column of labels is taken without a warning",
}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "model",
    [
        sf.JointClassifier(),
        sf.JointClassifier(solver="perceptron"),
        sf.OneVsAllClassifier(),
        sf.RidgeRegressor(),
    ],
    ids=repr,
)
def test_estimator_checks(model):
    results = check_estimator(model, expected_failed_checks=EXPECTED_FAILED_CHECKS, on_fail=None)
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}


@pytest.mark.parametrize("n_classes", [2, 6])
@pytest.mark.parametrize("solver", ["dual", "perceptron"])
def test_probabilities_are_calibrated_where_training_rows_are_memorized(n_classes, solver):
    X, y = make_topic_data(
        3500, n_classes, n_columns=1200, signal=0.025 if n_classes == 2 else 0.08
    )
    model = sf.JointClassifier(C=10, solver=solver).fit(X[:1000], y[:1000])
    probabilities, accuracy = model.predict_proba(X[1000:]), model.score(X[1000:], y[1000:])
    assert model.score(X[:1000], y[:1000]) > accuracy + 0.1
    assert probabilities.max(axis=1).mean() == pytest.approx(accuracy, abs=0.06)
    assert_array_equal(probabilities.argmax(axis=1), model.predict(X[1000:]))
    assert_allclose(probabilities.sum(axis=1), 1)


@pytest.mark.parametrize("y", ["ab", "abc", "aab", "aabb", "aaabbc"])
def test_probabilities_on_tiny_data_stay_below_one(y):
    X = np.eye(3)[["abc".index(label) for label in y]]
    model = sf.JointClassifier().fit(X, list(y))
    assert "".join(model.predict(X)) == y
    assert_array_equal(model.classes_[model.predict_proba(X).argmax(axis=1)], list(y))
    assert model.predict_proba(X).max() < 0.95


def test_calibration_can_be_disabled():
    X, y = make_topic_data()
    model = sf.JointClassifier(calibrate=False).fit(X, y)
    assert model.n_iter_ < sf.JointClassifier().fit(X, y).n_iter_
    assert not hasattr(model, "predict_proba")
    with pytest.raises(sf.SpecError, match="calibrate=True"):
        model.set_params(calibrate=True).predict_proba(X)


@pytest.mark.parametrize("name", ["wine", "breast_cancer", "digits"])
def test_unscaled_tables(name):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    X[:, 0] += 1e9
    assert cross_val_score(sf.JointClassifier(), X, y, cv=3).mean() > 0.92
    assert sf.JointClassifier(calibrate=False).fit(X, y).n_iter_ < 40


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_accuracy_is_scale_invariant(scale):
    X, y = make_topic_data(600)
    accuracy = sf.JointClassifier().fit(X[:400], y[:400]).score(X[400:], y[400:])
    scaled = sf.JointClassifier().fit(X[:400] * scale, y[:400]).score(X[400:] * scale, y[400:])
    assert scaled == pytest.approx(accuracy, abs=0.05)


def test_many_noisy_rows_give_stable_weights():
    X, y = datasets.make_classification(8000, 10, n_informative=5, flip_y=0.4, random_state=0)
    best = sf.JointClassifier(tol=1e-5, calibrate=False).fit(X, y).predict(X)
    for seed in range(3):
        assert sf.JointClassifier(random_state=seed).fit(X, y).score(X, best) > 0.97


def test_empty_rows_get_the_majority_class():
    model = sf.JointClassifier().fit(np.zeros((9, 2)), list("abbbbbbcc"))
    assert model.predict([[0, 0], [1, 1]]).tolist() == ["b", "b"]
    assert model.predict_proba(np.zeros((0, 2))).shape == (0, 3)


def test_memory_scales_with_used_columns():
    X, y = make_topic_data(n_classes=20)
    wide = csr_array((X.data, X.indices * 2**18, X.indptr), shape=(y.size, 2**24))
    narrow = sf.JointClassifier().fit(X, y)
    sf.JointClassifier().fit(wide, y).predict(wide)
    tracemalloc.start()
    scores = sf.JointClassifier().fit(wide, y).decision_function(wide)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**24
    assert_array_equal(scores, narrow.decision_function(X))


def test_contributions_sum_to_the_score():
    X, y = datasets.load_wine(return_X_y=True)
    X = np.c_[X, np.zeros(y.size)]
    model = sf.JointClassifier().fit(X, y)
    X[:, -1] = 5
    assert_allclose(X @ model.column_weights() + model.intercept_, model.class_scores(X), atol=1e-9)
    assert_array_equal(model.column_weights([13, 2]), model.column_weights()[[13, 2]])
    with pytest.raises(sf.InputError, match="0 to 13"):
        model.column_weights([14])


def test_seeded_refit_is_deterministic():
    X, y = make_topic_data()
    first = sf.JointClassifier().fit(X, y).predict_proba(X)
    model = sf.JointClassifier().fit(X[:, :9], y)
    model.predict(X[:, :9])
    assert_array_equal(pickle.loads(pickle.dumps(model.fit(X, y))).predict_proba(X), first)
    assert (model.set_params(random_state=1).fit(X, y).predict_proba(X) != first).any()


def test_reaching_max_iter_warns():
    with pytest.warns(sf.SparsefeatWarning, match="not converged") as caught:
        assert not sf.JointClassifier(max_iter=1).fit(*make_topic_data()).converged_
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"C": 0}, "C to be a positive number or 'auto'"),
        ({"solver": "sgd"}, "solver.*'sgd'"),
        ({"calibrate": "no"}, "boolean calibrate"),
        ({"random_state": 0.5}, "random_state to be an integer"),
        ({"class_weight": "even"}, "class_weight.*'even'"),
        ({"max_iter": 1.5}, "max_iter.*positive integer, got 1.5"),
        ({"class_weight": {0: -1}}, "from 0 up"),
        ({"class_weight": {9: 2}}, "'9', which is not a class"),
        ({"class_weight": {0: 0, 1: 0, 2: 0}}, "only one class"),
        ({"hierarchy": {"a": [0, 1, 2]}}, "'3' is not in the hierarchy"),
    ],
)
def test_invalid_arguments_raise(options, message):
    with pytest.raises(sf.SparsefeatError, match=message):
        sf.JointClassifier(**options).fit(*make_topic_data())


def test_weight_limit_is_enforced(monkeypatch):
    monkeypatch.setattr(limits, "MODEL_WEIGHTS", 239)
    with pytest.raises(sf.LimitError, match="60 columns times 4 classes"):
        sf.JointClassifier().fit(*make_topic_data())


def test_damaged_weights_never_reach_the_kernel():
    X, y = make_topic_data()
    model = pickle.loads(pickle.dumps(sf.JointClassifier().fit(X, y)))
    model.weights_ = model.weights_[:5]
    with pytest.raises(sf.StorageError, match="damaged"):
        model.predict(X)


def test_scikit_learn_is_not_imported():
    script = """
import sys, sparsefeat as sf
X = [[1.0, 0], [0, 1], [1, 0], [0, 1]]
sf.JointClassifier().fit(X, [0, 1, 0, 1]).predict_proba(X)
sf.RidgeRegressor().fit(X, [0, 1, 0, 1]).predict(X)
assert not {"sklearn", "pandas"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_newsgroups_in_a_few_passes(unpacked):
    def load_split(name):
        files = sorted((unpacked("20newsgroups") / name).glob("*/*"))
        hasher = sf.HashingVectorizer(ngram_range=(1, 2), alternate_sign=False, norm=None)
        X = hasher.transform([file.read_text("latin-1") for file in files])
        return X, [file.parent.name for file in files]

    (X, y), (X_test, y_test) = load_split("train"), load_split("test")
    tfidf = TfidfTransformer(sublinear_tf=True).fit(X)
    model = sf.JointClassifier().fit(tfidf.transform(X), y)
    accuracy = model.score(tfidf.transform(X_test), y_test)
    assert accuracy > 0.86
    assert model.n_visits_ < 8 * len(y)
    confidence = model.predict_proba(tfidf.transform(X_test)).max(axis=1).mean()
    assert confidence == pytest.approx(accuracy, abs=0.03)
