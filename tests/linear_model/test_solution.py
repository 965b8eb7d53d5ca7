"""The weights are the optimum of the stated objective, on the stated features."""

import mmh3
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array, hstack
from sklearn.svm import LinearSVC
from support.linear_problems import (
    center_matrix,
    compute_optimal_scores,
    make_exact_classifier,
    make_topic_data,
)

import sparsefeat as sf

TREE = sf.Hierarchy({"SPAM": ["FRAUD", "ADS"], "HAM": ["WORK", "LIST", "HOME"]}, weights=0.5)
CLASSES = sorted(TREE.leaves())


def make_mail_records(n_rows, classes, seed=0):
    rng = np.random.default_rng(seed)
    y = np.array(classes)[np.arange(n_rows) % len(classes)]
    spam = np.isin(y, ["FRAUD", "ADS"])
    records = {
        "text": [" ".join(rng.choice([c, c, *"abcdefg"], 3)) for c in y],
        "subject": [str(rng.choice([c, "re", "fw"])) for c in y],
        "B": np.clip(rng.normal(0.35 + 0.3 * spam, 0.2), 0.4, 1),
    }
    return records, y


def make_mixed_template():
    class_features = sf.ClassFeatures({c: {"length": len(c) / 4, c[0]: 1} for c in CLASSES})
    return (
        sf.ClassConjoined(sf.Unigram("subject"))
        + 0.5 * sf.HierarchicalClass(sf.Unigram(), TREE)
        + sf.Thermometer("B", [0.4, 0.6, 0.8]) * sf.ClassIs("SPAM")
        + sf.LogScore("B") * sf.ClassIs("SPAM")
        + sf.Unigram() * class_features
        + sf.ClassIs("SPAM")
    )


@pytest.mark.parametrize("classes", [CLASSES, ["FRAUD", "WORK"], ["HOME", "WORK"]], ids=str)
def test_solution_is_optimal_over_explicit_candidates(classes):
    records, y = make_mail_records(30, classes)
    featurizer = sf.Featurizer(make_mixed_template(), n_features=2**30)
    blocks = featurizer.fit_blocks(records, y)
    costs = np.random.default_rng(0).uniform(0.2, 2, y.size)
    model = make_exact_classifier(C=1.5).fit(blocks, y, costs)
    explicit = featurizer.transform_candidates(records)
    used, columns = np.unique(explicit.indices, return_inverse=True)
    dense = csr_array((explicit.data, columns, explicit.indptr)).toarray().astype(float)
    candidates = dense.reshape(y.size, len(classes), used.size)
    expected = compute_optimal_scores(candidates, np.searchsorted(model.classes_, y), 1.5 * costs)
    assert_allclose(model.class_scores(blocks), expected, atol=2e-3)


@pytest.mark.parametrize("solver", ["dual", "perceptron"])
@pytest.mark.parametrize("classes", [CLASSES, ["FRAUD", "WORK"]], ids=str)
def test_scores_are_the_candidate_matrix_times_the_weights(classes, solver):
    featurizer = sf.Featurizer(make_mixed_template(), n_features=None)
    records, y = make_mail_records(200, classes)
    model = sf.JointClassifier(solver=solver).fit(featurizer.fit_blocks(records, y), y)
    hashes, w = featurizer.compute_hashed_columns().tolist(), np.zeros(2**22)
    for block, info in zip(model.block_weights(), model.layout_.blocks, strict=True):
        for (row, feature), weight in np.ndenumerate(block.weights):
            namespace, value = block.features[feature].split("=")
            joint = mmh3.hash(value, mmh3.hash(namespace, signed=False))
            if info.kind != "bias":
                joint = mmh3.hash(hashes[block.columns[row]].to_bytes(4, "little"), joint % 2**32)
            w[abs(joint) % w.size] += weight
    new, _ = make_mail_records(20, classes, seed=1)
    explicit = sf.Featurizer(make_mixed_template(), n_features=w.size).fit(records, y)
    scores = model.class_scores(featurizer.transform_blocks(new))
    assert_allclose(scores.ravel(), explicit.transform_candidates(new) @ w, atol=1e-4)


def test_a_saved_model_predicts_the_same(tmp_path):
    records, y = make_mail_records(100, CLASSES)
    template = make_mixed_template() + sf.Bigram()
    model = sf.Pipeline(sf.Featurizer(template), sf.JointClassifier(hierarchy=TREE)).fit(records, y)
    model.save(tmp_path / "mail.model")
    loaded = sf.load(tmp_path / "mail.model")
    assert np.array_equal(loaded.predict_proba(records), model.predict_proba(records))


def test_a_bias_sends_unseen_words_to_spam():
    rng = np.random.default_rng(0)
    spam = [f"x{rng.integers(10**6)} y{rng.integers(10**6)}" for _ in range(60)]
    texts, y = [*spam, *["lunch today", "the report"] * 30], ["FRAUD", "ADS"] * 30 + ["WORK"] * 60
    featurizer = sf.Featurizer(sf.HierarchicalClass(sf.Unigram(), TREE) + sf.ClassIs("SPAM"))
    model = sf.JointClassifier().fit(featurizer.fit_blocks(texts, y), y)
    ads, fraud, work = model.class_scores(featurizer.transform_blocks(["never seen"]))[0]
    assert ads == fraud == pytest.approx(model.block_weights()[1].weights.item())
    assert ads > work == 0


def test_a_block_without_a_class_factor_is_conjoined_with_the_class():
    records, y = make_mail_records(100, CLASSES)
    scores = []
    for words in (sf.Unigram(), sf.ClassConjoined(sf.Unigram())):
        blocks = sf.Featurizer(words + sf.ClassIs("ADS")).fit_blocks(records, y)
        scores.append(sf.JointClassifier().fit(blocks, y).class_scores(blocks))
    assert_allclose(*scores)


def test_binary_solution_matches_linear_svc():
    X, y = make_topic_data(n_classes=2)
    weights = np.random.default_rng(0).uniform(0, 2, y.size)
    reference = LinearSVC(C=0.7, fit_intercept=False, tol=1e-10).fit(X, y, weights)
    model = make_exact_classifier(C=0.7, fit_intercept=False).fit(X, y, weights)
    assert_allclose(model.coef_, reference.coef_, atol=2e-3)
    assert_allclose(model.decision_function(X), reference.decision_function(X), atol=2e-3)


@pytest.mark.parametrize("n_classes", [3, 8, 13])
def test_a_hierarchy_on_a_plain_matrix(n_classes):
    X, y = make_topic_data(26, n_classes, n_columns=7)
    tree = sf.Hierarchy({k: f"group{k % 3}" for k in range(n_classes)}, weights=0.7)
    table = np.hstack([np.eye(n_classes), 0.7 * np.eye(3)[np.arange(n_classes) % 3]])
    candidates = np.einsum("rc,kf->rkcf", X.toarray(), table).reshape(y.size, n_classes, -1)
    model = make_exact_classifier(C=1, hierarchy=tree, fit_intercept=False).fit(X, y)
    expected = compute_optimal_scores(candidates, y, np.ones(y.size))
    assert_allclose(model.decision_function(X), expected, atol=2e-3)


@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize("standardize", [False, True])
def test_implicit_centering_matches_dense(n_classes, standardize):
    X, y = make_topic_data(n_classes=n_classes)
    rng = np.random.default_rng(0)
    numbers = np.c_[rng.normal(1e9 + y / 3), 8.0 * (rng.random(y.size) < 0.1)]
    matrix = center_matrix(hstack([X, numbers], format="csr"))
    dense = matrix.toarray()
    model, reference = (
        make_exact_classifier(standardize=standardize).fit(form, y) for form in (matrix, dense)
    )
    assert_allclose(model.column_weights(), reference.column_weights(), atol=3e-3)
    assert_allclose(model.class_scores(matrix), model.class_scores(dense), atol=1e-5)


def test_centering_respects_each_class_factor():
    records, y = make_mail_records(100, CLASSES)
    template = sf.HierarchicalClass(sf.Unigram(), TREE) + sf.Unigram("subject") * sf.ClassIs("SPAM")
    blocks = sf.Featurizer(template).fit_blocks(records, y)
    blocks.shift, blocks.shift_rows = blocks.toarray().mean(axis=0, dtype=float), np.ones(y.size)
    materialized = blocks.subtract(blocks.shift_rows, np.arange(blocks.n_columns), blocks.shift)
    assert_allclose(
        *(make_exact_classifier().fit(form, y).weights_ for form in (blocks, materialized)),
        atol=2e-3,
    )


def test_the_perceptron_is_the_average_of_its_steps():
    X, y = make_topic_data(60, 3, 12)
    with pytest.warns(sf.SparsefeatWarning):
        model = make_exact_classifier(
            C=1, solver="perceptron", fit_intercept=False, max_iter=3
        ).fit(X, y)
    rng, weights, history = np.random.default_rng(0), np.zeros((12, 3)), []
    for row in np.concatenate([rng.permutation(60) for _ in range(3)]):
        x = X.toarray()[row]
        scores = x @ weights
        rival = np.where(np.arange(3) == y[row], -np.inf, scores).argmax()
        if scores[rival] >= scores[y[row]]:
            weights = weights + np.outer(x, np.eye(3)[y[row]] - np.eye(3)[rival])
        history.append(weights)
    assert_allclose(model.column_weights(), np.mean(history, axis=0), atol=1e-4)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_weights_count_as_repeats(n_classes):
    X, y = make_topic_data(90, n_classes)
    repeats = np.random.default_rng(0).integers(4, size=y.size)
    rows = np.repeat(np.arange(y.size), repeats * np.where(y == 1, 2, 1))
    weighted = make_exact_classifier(C=1, class_weight={"1": 2}).fit(X, y, repeats)
    assert_allclose(
        weighted.coef_, make_exact_classifier(C=1).fit(X[rows], y[rows]).coef_, atol=2e-3
    )


def test_balanced_class_weights():
    X, y = make_topic_data(90, 3)
    y = y == 0
    balanced = make_exact_classifier(class_weight="balanced").fit(X, y)
    assert_allclose(
        balanced.coef_, make_exact_classifier().fit(X, y, np.where(y, 1.5, 0.75)).coef_, atol=1e-5
    )
