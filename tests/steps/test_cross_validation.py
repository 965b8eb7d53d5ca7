import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold, cross_val_score
from sklearn.naive_bayes import GaussianNB

import sparsefeat as sf
from sparsefeat.data.rows import TrainingRows
from sparsefeat.data.target import Target
from sparsefeat.data.validation import validate_matrix
from sparsefeat.steps.cross_validation import CrossValidator, make_folds


def make_rows(X, y, sample_weight=None):
    return TrainingRows(validate_matrix(X), Target.from_labels(y, len(y), None), sample_weight)


@pytest.mark.parametrize(
    ("estimator", "scoring"),
    [(Ridge(tol=1e-12), None), (GaussianNB(), None), (LogisticRegression(), "roc_auc")],
    ids=str,
)
def test_scores_equal_scikit_learns_cross_validation(estimator, scoring):
    X = np.random.default_rng(0).normal(size=(90, 4))
    y = (X[:, 0] + X[:, 2] > 0).astype(int)
    sets = [np.array([0]), np.array([1, 3]), np.arange(4)]
    validator = CrossValidator(
        make_rows(X, y), estimator=estimator, split=KFold(3), scoring=scoring
    )
    expected = [cross_val_score(estimator, X[:, s], y, cv=KFold(3), scoring=scoring) for s in sets]
    assert validator.score_candidates(lambda *_: sets) == pytest.approx(np.mean(expected, axis=1))


def test_candidates_see_only_training_rows_so_noise_scores_as_chance():
    X, y = np.random.default_rng(0).normal(size=(100, 2000)), np.arange(100) % 2

    def select_top_20(rows):
        return [np.sort(np.argsort(-abs((rows.y.labels - 0.5) @ rows.matrix.toarray()))[:20])]

    validator = CrossValidator(make_rows(X, y))
    leaked = select_top_20(make_rows(X, y))
    assert validator.score_candidates(select_top_20)[0] < 0.65
    assert validator.score_candidates(lambda *_: leaked)[0] > 0.8


def test_empty_column_set_scores_majority_baseline():
    validator = CrossValidator(make_rows(np.ones((50, 1)), np.repeat(["a", "b"], [40, 10])))
    assert validator.score_candidates(lambda *_: [np.arange(0)]) == pytest.approx([0.8])


def test_sample_weights_reach_the_fit_and_the_score():
    rng = np.random.default_rng(0)
    X, y, weights = rng.normal(size=(60, 2)), rng.normal(size=60), rng.random(60)
    test, ridge = np.arange(60) >= 40, Ridge(tol=1e-12)
    validator = CrossValidator(make_rows(X, y, weights), estimator=ridge, split=test)
    expected = Ridge().fit(X[:40], y[:40], weights[:40]).score(X[40:], y[40:], weights[40:])
    assert validator.score_candidates(lambda *_: [np.arange(2)]) == pytest.approx([expected])


@pytest.mark.parametrize("split", [0.2, 5])
def test_folds_are_stratified_and_exclude_singleton_classes(split):
    y = np.repeat([0, 1, 2], [80, 20, 1])
    for train, test in make_folds(split, Target.from_labels(y, 101, None), 0):
        assert np.bincount(y[test]).tolist() == [16, 4]
        assert sorted([*train, *test]) == list(range(101))


@pytest.mark.parametrize(
    ("split", "message"),
    [
        (1, "2 or more folds"),
        (1.5, "between 0 and 1"),
        ("five", "takes a fraction"),
        ([1, 2], "boolean mask"),
        ([True, False], "other rows than the 10"),
        ([([0, 1], [10])], "other rows than the 10"),
        ([False] * 10, "none to score on"),
    ],
)
def test_invalid_split_raises(split, message):
    with pytest.raises(sf.SparsefeatError, match=message):
        make_folds(split, Target.from_labels(np.arange(10) % 2, 10, None), 0)
