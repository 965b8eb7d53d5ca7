import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import KFold, cross_val_predict

import sparsefeat as sf


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def mislabeled(rng):
    y = np.arange(600) % 3
    X = rng.normal(size=(600, 3)) + 8 * np.eye(3)[y]
    y[[4, 50, 333]] = (y[[4, 50, 333]] + 1) % 3
    return X, y


def test_default_model_finds_label_noise_at_any_scale(mislabeled):
    X, y = mislabeled
    step = sf.DropUnlikely().fit(X * [1e-5, 1, 1e5] + [0, 1e4, 0], y)
    assert step.dropped_rows_.tolist() == [4, 50, 333]
    assert step.reasons_[0].startswith("its label 2 has a probability of")


def test_equals_scikit_learns_held_out_probabilities(mislabeled):
    X, y = mislabeled
    model, folds = LogisticRegression(alpha=100, tol=1e-9), KFold(4)
    chances = cross_val_predict(model, X, y, cv=folds, method="predict_proba")[np.arange(600), y]
    lifts = chances / (np.bincount(y) / 600)[y]
    step = sf.DropUnlikely(model, threshold=0.5, folds=folds).fit(X, y)
    assert np.allclose(np.exp(-step.surprise_), lifts, atol=1e-4)
    assert step.dropped_rows_.tolist() == np.flatnonzero(lifts < 0.5).tolist() != []
    worst = sf.DropUnlikely(model, fraction=0.02, folds=folds).fit(X, y).dropped_rows_
    assert set(worst) == set(np.argsort(lifts)[:12])


def test_rare_classes_are_kept(rng):
    y = ["common"] * 989 + ["rare"] * 10 + ["single"]
    assert sf.DropUnlikely().fit(rng.normal(size=(1000, 3)), y).reasons_ == []


def test_continuous_target_is_scored_by_residual(rng):
    X = rng.normal(size=(300, 3))
    y = X @ [5, -3, 2] + rng.normal(0, 0.2, 300)
    y[9] += 4
    assert sf.DropUnlikely().fit(X, y).dropped_rows_.tolist() == [9]


@pytest.mark.parametrize("density", [None, GaussianMixture(random_state=0)])
def test_multivariate_outlier_is_dropped(rng, density):
    X = rng.uniform(-2, 2, (500, 1)) + rng.normal(0, 0.1, (500, 2))
    X[3] = 1.5, -1.5
    assert sf.DropExtremes().fit(X).reasons_ == []
    assert sf.DropUnlikely(density).fit(X).dropped_rows_.tolist() == [3]
    with_labels = sf.DropUnlikely(density, of="features").fit(X, np.arange(500) % 2)
    assert with_labels.dropped_rows_.tolist() == [3]


def test_missing_values_are_not_outliers(rng):
    X = rng.normal(size=(2000, 1)) + rng.normal(50, 0.05, (2000, 3))
    X[0] = 52.5, np.nan, 52.5
    X[1] = 51.5, np.nan, 48.5
    assert sf.DropUnlikely().fit(X).dropped_rows_.tolist() == [1]


def test_a_text_of_unknown_words_is_improbable(rng):
    texts = [" ".join(rng.integers(100, size=20).astype(str)) for _ in range(200)]
    pipeline = sf.Pipeline(sf.Featurizer(sf.Unigram()), sf.DropUnlikely())
    assert pipeline.fit([*texts, "", "zcela jiná slova"]).dropped_rows_.tolist() == [201]
