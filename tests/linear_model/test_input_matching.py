import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import sparsefeat as sf

FRAME = pd.DataFrame({"width": [1.0, 2, 0, 0], "height": [0.0, 0, 1, 2]})
TARGETS = [1, 1, 5, 5]


@pytest.mark.parametrize("model_class", [sf.JointClassifier, sf.RidgeRegressor])
@pytest.mark.parametrize("is_streamed", [False, True])
def test_reordered_columns_are_rejected(model_class, is_streamed, tmp_path):
    model = model_class()
    model.fit_stream([(FRAME, TARGETS)]) if is_streamed else model.fit(FRAME, TARGETS)
    sf.save(model, tmp_path / "model")
    reordered = FRAME[["height", "width"]]
    for fitted in (model, sf.load(tmp_path / "model")):
        with pytest.raises(sf.InputError, match="'height' for 'width'"):
            fitted.predict(reordered)
    expected = model.fit(reordered.to_numpy(), TARGETS).predict(reordered.to_numpy())
    np.testing.assert_array_equal(model.predict(reordered), expected)


def test_batches_with_reordered_columns_are_rejected():
    with pytest.raises(sf.InputError, match="'height' for 'width'"):
        sf.JointClassifier().fit_stream([(FRAME, TARGETS), (FRAME[["height", "width"]], TARGETS)])


@pytest.mark.parametrize("model_class", [sf.JointClassifier, LogisticRegression])
@pytest.mark.parametrize(
    ("classes", "labels"),
    [
        (["7", "0", "9"], [7, 0, 9]),
        (["7.0", "0.0", "9.0"], [7.0, 0.0, 9.0]),
        ([7, 0, 9], ["7", "0", "9"]),
        (["true", "false", "false"], [True, False, False]),
        (["spam", "ham", "other"], ["Spam", "ham", "other"]),
    ],
)
def test_score_matches_labels_of_another_type(model_class, classes, labels):
    texts = ["cheap pills", "lunch today", "unrelated words"]
    model = sf.Pipeline(sf.Featurizer(), model_class()).fit(texts[:2], classes[:2])
    assert model.score(texts[:2], labels[:2]) == 1
    assert model.score(texts[:2], labels[1::-1]) == 0
    assert model.score([*texts[:2], texts[0]], labels) == pytest.approx(2 / 3)
