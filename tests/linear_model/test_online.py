"""`partial_fit` of the linear models, against dense reference updates and batch fits."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.sparse import csr_array
from sklearn.datasets import load_diabetes, load_digits, make_regression
from sklearn.linear_model import Ridge

import sparsefeat as sf


def make_rows(row_count, class_count, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.random((row_count, 12)) * (rng.random((row_count, 12)) < 0.4)
    return X, (X @ rng.normal(size=(12, class_count))).argmax(axis=1)


def solve_row(scores, variances, label, C):
    """Return the step for each class that minimizes the row's regularized squared hinge loss."""

    def compute_objective(steps):
        new_scores = scores + steps * variances
        losses = np.delete(1 - new_scores[label] + new_scores, label).clip(0)
        return 0.5 * steps**2 @ variances + C * losses @ losses

    steps = minimize(compute_objective, np.zeros(scores.size), tol=1e-10, jac="3-point").x
    return np.where(abs(steps) > 1e-6, steps, 0)


@pytest.mark.parametrize("class_count", [2, 4])
def test_updates_match_a_dense_reference(class_count):
    X, y = make_rows(25, class_count)
    row_weights = np.linspace(0.5, 2, 25)
    weights, variances = np.zeros((13, class_count)), np.ones((13, class_count))
    variances[-1] = 0.1
    for x, label, C in zip(np.c_[X, np.ones(25)], y, 0.7 * row_weights, strict=True):
        steps = solve_row(x @ weights, x**2 @ variances, label, C)
        weights += np.outer(x, steps) * variances
        variances = 1 / (1 / variances + 2 * C * np.outer(x**2, abs(steps) / (steps[label] or 1)))
    model = sf.JointClassifier(C=0.7)
    for rows in (slice(1), slice(1, 10), slice(10, 25)):
        model.partial_fit(csr_array(X[rows]), y[rows], range(class_count), row_weights[rows])
    assert_allclose(np.vstack([model.column_weights(), model.intercept_]), weights, atol=1e-4)
    assert_allclose(model.class_scores(X), np.c_[X, np.ones(25)] @ weights, atol=1e-4)


def test_first_batch_may_have_one_class(tmp_path):
    sf.save(sf.JointClassifier().partial_fit([[1, 0, 0]], ["spam"]), tmp_path / "one.model")
    model = sf.load(tmp_path / "one.model")
    assert model.predict_proba([[0, 1, 0]]).tolist() == [[1]]
    model.partial_fit([[0, 1, 0]], ["ham"])
    assert model.predict([[1, 0, 0], [0, 1, 0]]).tolist() == ["spam", "ham"]


def test_declared_class_changes_no_prediction_of_a_fitted_model():
    X, y = make_rows(200, 3)
    model = sf.JointClassifier().fit(X, 2 * y)
    expected = model.predict(X)
    model.partial_fit(X[:2], expected[:2], classes=[-1, 3, 9], sample_weight=[1e-9, 0])
    assert model.classes_.tolist() == [-1, 0, 2, 3, 4, 9]
    assert model.predict(X).tolist() == expected.tolist()


def test_stream_of_unscaled_rows_is_accurate_and_calibrated():
    X, y = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(y.size)
    train, test = order[:1300], order[1300:]
    model = sf.JointClassifier().partial_fit(X[train], y[train])
    accuracy = model.score(X[test], y[test])
    assert accuracy > 0.92
    assert model.predict_proba(X[test]).max(axis=1).mean() == pytest.approx(accuracy, abs=0.05)


@pytest.mark.parametrize("fitted_count", [0, 100])
def test_one_vs_all_learns_new_classes_and_stores_them(fitted_count, tmp_path):
    X, y = load_digits(return_X_y=True)
    model, is_known = sf.OneVsAllClassifier(), y[:fitted_count] % 2 == 1
    if fitted_count:
        model.fit(X[:fitted_count][is_known], y[:fitted_count][is_known])
    sf.save(model.partial_fit(X[100:1400], y[100:1400]), tmp_path / "digits.model")
    model = sf.load(tmp_path / "digits.model")
    assert model.score(X[1400:], y[1400:]) > 0.85
    expected = X @ model.get_weight_matrix() + model.intercept_
    assert_allclose(model.class_scores(X), expected, atol=1e-4)


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_label_sets_are_learned(method):
    X, tags = np.eye(3), [["bread"], ["bread", "yeast"], ["knives", "steel"]]
    model = getattr(sf.OneVsAllClassifier(), method)([*X[:2]] * 5, tags[:2] * 5)
    model.partial_fit([*X] * 10, tags * 10).partial_fit([[0, 0, 0]], [[]])
    assert model.predict(X).tolist() == tags


def test_label_sets_need_a_model_of_label_sets():
    for model in (sf.JointClassifier(), sf.OneVsAllClassifier().fit(np.eye(2), ["a", "b"])):
        with pytest.raises(sf.InputError, match="label sets"):
            model.partial_fit(np.eye(2), [["a"], ["a", "b"]])


def test_class_weight_scales_the_cost():
    X, y = make_rows(40, 2)
    model = sf.JointClassifier(1, class_weight={0: 3}).partial_fit(X, y)
    expected = sf.JointClassifier(1).partial_fit(X, y, sample_weight=np.where(y, 1, 3))
    assert_allclose(model.coef_, expected.coef_)


def test_one_wrong_row_cannot_outweigh_a_fit_on_dense_columns(tmp_path):
    X, y = make_regression(2000, 10, noise=1, random_state=0)
    sf.save(sf.RidgeRegressor().fit(X, y), tmp_path / "ridge.model")
    model = sf.load(tmp_path / "ridge.model").partial_fit(X[:1], y[:1] + 500)
    expected = Ridge().fit(np.r_[X, X[:1]], np.r_[y, y[:1] + 500])
    assert_allclose(model.coef_, expected.coef_, atol=0.1)


@pytest.mark.parametrize("fitted_count", [0, 100])
@pytest.mark.parametrize("scaled", [False, True])
def test_regression_in_batches_is_close_to_one_fit(fitted_count, scaled):
    X, y = load_diabetes(return_X_y=True, scaled=scaled)
    model = sf.Pipeline(sf.Center(), sf.Scale(), sf.RidgeRegressor())
    if fitted_count:
        model.fit(X[:fitted_count], y[:fitted_count])
    for start in range(fitted_count, 340, 20):
        model.partial_fit(X[start : start + 20], y[start : start + 20])
    expected = Ridge(1e-3).fit(X[:340], y[:340]).score(X[340:], y[340:])
    assert model.score(X[340:], y[340:]) > expected - 0.04


def test_centered_sparse_rows_are_learned_as_dense_ones():
    X, y = make_rows(60, 3)
    centered = sf.Center().fit_transform(csr_array(X))
    model, expected = (sf.JointClassifier(1).partial_fit(m, y) for m in (centered, X - X.mean(0)))
    assert_allclose(model.class_scores(centered), expected.class_scores(X - X.mean(0)), atol=1e-5)


def test_without_intercept_none_is_learned():
    X, y = make_rows(30, 3)
    assert not sf.JointClassifier(fit_intercept=False).partial_fit(X, y).intercept_.any()
    assert not sf.RidgeRegressor(fit_intercept=False).partial_fit(X, y).intercept_.any()


@pytest.mark.parametrize("model_class", [sf.JointClassifier, sf.RidgeRegressor])
@pytest.mark.parametrize(
    ("X", "message"), [([[1, 2, 3]], "3 features"), ([[1e30, 0]], "beyond"), ([[np.nan, 0]], "NaN")]
)
def test_invalid_rows_are_rejected(model_class, X, message):
    model = model_class().partial_fit([[1, 0], [0, 1]], [0, 1])
    with pytest.raises(sf.InputError, match=message):
        model.partial_fit(X, [1])


@pytest.mark.parametrize(
    "changes",
    [
        {"n_features": 1},
        {"intercept_variances": np.ones(1), "class_totals": np.ones(1)},
        {"calibration": np.ones(1)},
        {"weights": np.zeros(1, np.float32)},
    ],
)
def test_updates_that_a_kernel_cannot_trust_are_rejected(changes):
    updates = sf.JointClassifier().partial_fit([[1, 0], [0, 1]], [0, 1]).updates_
    with pytest.raises(ValueError, match="inconsistent"):
        replace(updates, **changes)
