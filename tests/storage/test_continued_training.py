import numpy as np
import pytest
from sklearn.base import clone
from sklearn.linear_model import Perceptron, SGDClassifier, SGDRegressor
from sklearn.naive_bayes import BernoulliNB, ComplementNB, GaussianNB, MultinomialNB

import sparsefeat as sf

MODELS = [
    *(
        cls(average=average, random_state=0)
        for cls in (SGDClassifier, SGDRegressor)
        for average in (False, True)
    ),
    *(Perceptron(), BernoulliNB(), ComplementNB(), GaussianNB(), MultinomialNB()),
]


@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_loaded_model_continues_like_one_that_was_never_saved(model, class_count, tmp_path):
    X, y = np.random.default_rng(0).poisson(1.0, (60, 5)).astype(float), np.arange(60) % class_count
    model = clone(model).fit(X[:40], y[:40])
    sf.save(model, tmp_path / "model")
    loaded = sf.load(tmp_path / "model")
    for estimator in (model, loaded):
        estimator.partial_fit(X[40:], y[40:])
    assert sf.storage.describe(loaded) == sf.storage.describe(model)
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))
