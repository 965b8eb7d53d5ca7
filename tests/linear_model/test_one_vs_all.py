"""The one-vs-all solver, against scikit-learn and dense reference computations."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csr_array, random_array
from scipy.special import expit, softmax
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, f1_score
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

import sparsefeat as sf
from sparsefeat.linear_model.base import prepare_model_matrix
from sparsefeat.linear_model.calibration import fit_calibration, summarize_scores
from sparsefeat.linear_model.sparse_weights import SparseWeights

EXACT = {"C": 1, "naive_bayes": 0, "prune": 0, "tol": 1e-6}


def make_problem(row_count=400, column_count=150, class_count=6, seed=0):
    rng = np.random.default_rng(seed)
    X = csr_array(normalize(random_array((row_count, column_count), density=0.06, rng=rng)))
    return X, (X @ rng.normal(size=(column_count, class_count))).argmax(axis=1)


def make_label_sets():
    X, _ = make_problem()
    return X, X @ np.random.default_rng(1).normal(size=(150, 40)) > 1


def fit_exactly(X, y, row_weights=None, **options):
    return sf.OneVsAllClassifier(**EXACT | options).fit(X, y, row_weights)


def compute_reference_scores(X, is_positive, row_weights, variances=1.0):
    """Solve the primal problem by Newton's method; the intercept's prior mean is the mean sign."""
    signs = np.where(is_positive, 1.0, -1.0)
    offset = np.average(signs, weights=row_weights)
    intercept_variance = 0.02 * np.average((X**2).sum(axis=1), weights=row_weights)
    design = np.column_stack([X * np.sqrt(variances), np.full(len(X), intercept_variance**0.5)])
    weights = np.zeros(design.shape[1])
    for _ in range(30):
        weighted = design.T * (2 * row_weights * (signs * (design @ weights + offset) < 1))
        hessian = weighted @ design + np.eye(weights.size)
        weights = np.linalg.solve(hessian, weighted @ (signs - offset))
    return design @ weights + offset


@pytest.mark.parametrize("calibrate", [False, True])
@pytest.mark.parametrize("class_count", [2, 6])
def test_scores_match_primal_solution(class_count, calibrate):
    X, labels = make_problem(class_count=class_count)
    row_weights = np.random.default_rng(0).integers(0, 4, labels.size).astype(float)
    scores = fit_exactly(X, labels, row_weights, calibrate=calibrate).class_scores(X)
    for index in range(class_count):
        expected = compute_reference_scores(X.toarray(), labels == index, row_weights)
        np.testing.assert_allclose(scores[:, index], expected, atol=0.01)


def test_naive_bayes_scales_match_primal_solution():
    X, labels = make_problem()
    scores = fit_exactly(X, labels, naive_bayes=0.8).class_scores(X)
    dense, is_positive = X.toarray(), labels == 1
    positives, negatives = (dense[is_positive] > 0).sum(0), (dense[~is_positive] > 0).sum(0)
    prior = positives.sum() / X.nnz
    ratios = np.abs(np.log((positives / prior + 2) / (negatives / (1 - prior) + 2)))
    strength = 0.8 * is_positive.sum() / (is_positive.sum() + 30)
    variances = (
        1 - strength + strength * ratios / np.average(ratios, weights=(dense**2).sum(axis=0))
    )
    expected = compute_reference_scores(dense, is_positive, np.ones(labels.size), variances)
    np.testing.assert_allclose(scores[:, 1], expected, atol=0.03)


def test_centered_matrix_matches_its_dense_form(monkeypatch):
    monkeypatch.setattr("sparsefeat.linear_model.one_vs_all_training._MIN_DENSE_FRACTION", 2)
    X, labels = make_problem()
    rng = np.random.default_rng(0)
    matrix = replace(
        prepare_model_matrix(X),
        shift=X.mean(axis=0) * 3,
        shift_rows=rng.uniform(0.5, 1.5, labels.size),
    )
    model = fit_exactly(matrix, labels)
    scores = model.class_scores(matrix)
    dense_scores = matrix.toarray() @ model.column_weights() + model.intercept_
    np.testing.assert_allclose(scores, dense_scores, atol=1e-5)
    expected = compute_reference_scores(matrix.toarray(), labels == 2, np.ones(labels.size))
    np.testing.assert_allclose(scores[:, 2], expected, atol=0.01)


def test_standardization_removes_column_offsets_and_scales():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 4))
    labels = X[:, :3].argmax(axis=1)
    first, second = 2 * X + 10, X * [5, 1e3, 20, 1e5] + [100, 1e4, 500, 1e6]
    expected = fit_exactly(first, labels).class_scores(first)
    np.testing.assert_allclose(
        fit_exactly(second, labels).class_scores(second), expected, atol=0.02
    )


def test_text_and_centered_numeric_blocks_match_primal_solution():
    rng = np.random.default_rng(0)
    table = {"text": [f"w{i % 7} v{i % 5}" for i in range(200)], "size": rng.normal(size=200) / 2}
    labels = (np.arange(200) % 7 + 3 * (table["size"] > 0)) % 3
    template = 0.5 * sf.Unigram("text") + sf.Numeric("size")
    steps = [sf.Featurizer(template, n_features=256), sf.Center(on="numeric")]
    X = sf.Pipeline(*steps).fit(table).transform_matrix(table)
    dense = prepare_model_matrix(X).toarray()
    expected = compute_reference_scores(dense, labels == 1, np.ones(200))
    np.testing.assert_allclose(fit_exactly(X, labels).class_scores(X)[:, 1], expected, atol=0.01)


def test_defaults_match_linear_svc_on_dense_data():
    X, labels = load_digits(return_X_y=True)
    X = normalize(X)
    model = sf.OneVsAllClassifier().fit(X[::2], labels[::2])
    expected = LinearSVC().fit(X[::2], labels[::2]).score(X[1::2], labels[1::2])
    assert model.score(X[1::2], labels[1::2]) > expected - 0.01


def test_result_is_independent_of_thread_count():
    X, labels = make_problem(class_count=40)
    first, second = (sf.OneVsAllClassifier(n_jobs=count).fit(X, labels) for count in (1, 3))
    np.testing.assert_array_equal(first.predict_proba(X), second.predict_proba(X))


def test_hierarchy_averages_the_scores_of_a_class_and_its_groups():
    X, codes = make_problem(class_count=4)
    labels = np.array(["all/a/1", "all/a/2", "all/b/1", "all/c"])[codes]
    scores = fit_exactly(X, labels, hierarchy=sf.Hierarchy(weights=0.5)).class_scores(X)
    expected = fit_exactly(X, labels).class_scores(X)
    group_scores = compute_reference_scores(X.toarray(), codes < 2, np.ones(codes.size))
    expected[:, :2] = (expected[:, :2] + 0.5 * group_scores[:, None]) / 1.5
    np.testing.assert_allclose(scores, expected, atol=0.01)


def test_users_train_and_score_only_their_classes():
    X, labels = make_problem(row_count=600, class_count=3)
    users = np.arange(600) % 3
    matrix = replace(prepare_model_matrix(X), users=users[:, None])
    labels, rows = 3 * labels + users, users == 1
    model = fit_exactly(matrix, labels)
    scores = model.class_scores(matrix)
    np.testing.assert_array_equal(np.isfinite(scores), np.arange(9) % 3 == users[:, None])
    expected = compute_reference_scores(X[rows].toarray(), labels[rows] == 4, np.ones(200))
    np.testing.assert_allclose(scores[rows, 4], expected, atol=0.01)
    assert np.isfinite(model.class_scores(X)).all()
    top = model.predict_top_k(matrix, 4)
    assert (top.labels[:, :3] % 3 == users[:, None]).all()
    assert not top.probabilities[:, 3].any()
    np.testing.assert_allclose(top.probabilities.sum(axis=1), 1)


@pytest.mark.parametrize(
    ("model", "make_data"),
    [
        (sf.OneVsAllClassifier(), make_label_sets),
        (sf.OneVsAllClassifier(), make_problem),
        (sf.JointClassifier(), make_problem),
    ],
)
def test_top_k_matches_dense_probabilities(model, make_data, monkeypatch):
    X, y = make_data()
    probabilities = model.fit(X, y).predict_proba(X)
    monkeypatch.setattr("sparsefeat.linear_model.online._BATCH_SCORE_COUNT", 1000)
    expected = np.argsort(-probabilities, axis=1, kind="stable")[:, :5]
    top = model.predict_top_k(X, 5)
    np.testing.assert_array_equal(top.labels, expected)
    np.testing.assert_allclose(top.probabilities, np.take_along_axis(probabilities, expected, 1))
    np.testing.assert_array_equal(np.vstack(list(model.iter_probabilities(X))), probabilities)
    assert model.predict_top_k(X, 99).labels.shape == probabilities.shape


@pytest.mark.parametrize("has_empty_sets", [False, True])
def test_label_sets_are_the_probabilities_from_the_threshold(has_empty_sets):
    X, y = make_label_sets()
    y[:40] &= not has_empty_sets
    model = sf.OneVsAllClassifier(threshold=0.9).fit(X, y)
    probabilities = model.predict_proba(X)
    expected = probabilities >= 0.9
    assert not expected.any(axis=1).all()
    expected[np.arange(400), probabilities.argmax(axis=1)] |= not has_empty_sets
    np.testing.assert_array_equal(model.predict(X), expected, strict=True)
    assert model.score(X, y) == accuracy_score(y, expected)


def test_automatic_threshold_is_near_the_best_on_test_rows():
    X, _ = make_problem(row_count=3000)
    y = X @ np.random.default_rng(1).normal(size=(150, 20)) > 1.5
    model = sf.OneVsAllClassifier().fit(X[:1000], y[:1000])
    probabilities, expected = model.predict_proba(X[1000:]), y[1000:].ravel()
    best = max(f1_score(expected, probabilities.ravel() > t) for t in np.arange(0.1, 0.9, 0.1))
    assert f1_score(expected, model.predict(X[1000:]).ravel()) > best - 0.01


def test_tagging_pipeline_is_stored_and_explained(tmp_path):
    texts = [f"w{i % 20} v{i % 7} x{i}" for i in range(280)]
    tags = [[f"t{i % 20}", f"u{i % 7}"] for i in range(280)]
    sf.Pipeline(sf.Featurizer(), sf.OneVsAllClassifier()).fit(texts, tags).save(tmp_path / "model")
    model = sf.load(tmp_path / "model")
    assert isinstance(model[-1].weights_, SparseWeights)
    assert model.predict(texts).tolist() == tags
    assert model.score(texts, tags) == 1
    explainer = sf.Explainer(model)
    assert explainer.top_features(texts, k=1)["t3"][0].names == {"UNIGRAM:w3": 14}
    [explanation] = explainer.contributions(["w3 v2"], label="u2")
    index = model.classes_.tolist().index("u2")
    assert explanation.score == pytest.approx(model.decision_function(["w3 v2"])[0, index])


@pytest.mark.parametrize(
    ("options", "y", "message"),
    [
        ({"naive_bayes": 1}, [0, 1], "naive_bayes to be at least 0 and below 1"),
        ({"threshold": 2}, [0, 1], "threshold"),
        ({"class_weight": "balanced"}, [["a", "b"], []], "does not apply to label sets"),
        ({}, [[], []], "Every label set in y is empty"),
        ({}, ["a", "a"], "at least two classes"),
    ],
)
def test_invalid_input_raises(options, y, message):
    with pytest.raises(sf.SparsefeatError, match=message):
        sf.OneVsAllClassifier(**options).fit(np.eye(2), y)


@pytest.mark.parametrize("is_multilabel", [False, True])
def test_calibration_recovers_true_probabilities(is_multilabel):
    rng = np.random.default_rng(0)
    scores = rng.normal(-0.7, 0.5, (4000, 12))
    logits = 2 * scores + 3 * scores.clip(max=-0.5)
    expected = expit(logits + 2) if is_multilabel else softmax(logits, axis=1)
    targets = rng.random(scores.shape) < expected if is_multilabel else rng.multinomial(1, expected)
    sample = summarize_scores(scores, csr_array(targets), np.ones(4000))
    actual = fit_calibration(sample, is_multilabel, (-0.5, 0)).compute_probabilities(scores)
    assert np.abs(actual - expected).mean() < 0.005


@pytest.mark.parametrize("X", [np.eye(3), np.zeros((3, 2)), np.ones((3, 2))])
@pytest.mark.parametrize("targets", [np.arange(3), np.array([0, 1, 1]), [{0}, {0}, {0}]])
def test_degenerate_input_gives_finite_probabilities(X, targets):
    assert np.isfinite(sf.OneVsAllClassifier().fit(X, targets).predict_proba(X)).all()


@pytest.mark.parametrize("class_count", [2, 5])
def test_logistic_loss_matches_scikit_learn(class_count):
    X, labels = make_problem(class_count=class_count)
    model = sf.JointClassifier(10, loss="logistic", fit_intercept=False, tol=1e-7).fit(X, labels)
    # For two classes, scikit-learn regularizes the difference of the classes' weights.
    reference = LogisticRegression(
        alpha=0.05 if class_count == 2 else 0.1, fit_intercept=False, tol=1e-9
    )
    expected = reference.fit(X, labels).predict_proba(X)
    np.testing.assert_allclose(softmax(model.class_scores(X), axis=1), expected, atol=2e-3)
