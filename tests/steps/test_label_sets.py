"""Steps on label sets, against the same steps on each label's binary problem."""

import numpy as np
import pytest

import sparsefeat as sf

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
RNG = np.random.default_rng(0)
Y = (RNG.random((120, 4)) < [0.6, 0.3, 0.1, 0.05]).astype(int)
X = (RNG.random((120, 30)) < 0.05 + 0.3 * Y @ (RNG.random((4, 30)) < 0.2)).astype(float)
X[:, 0] = 1 - Y[:, 0]  # Informative only by its absence from a label.
X[:, 1] = RNG.random(120) + Y[:, 1]
X[:, 2] *= RNG.integers(1, 4, 120)


@pytest.mark.parametrize("score", ["chi2", "information_gain", "anova", "correlation"])
def test_score_is_the_maximum_over_labels(score):
    expected = [sf.Select(score, target="classes").fit(X, y).scores_ for y in Y.T]
    assert sf.Select(score).fit(X, Y).scores_ == pytest.approx(np.max(expected, axis=0))


def test_batches_give_the_scores_of_one_fit():
    labels = [set(np.flatnonzero(row)) for row in Y]
    select = sf.Select("information_gain")
    for start in range(0, 120, 10):
        select.partial_fit(X[start : start + 10], labels[start : start + 10])
    assert select.scores_ == pytest.approx(sf.Select("information_gain").fit(X, Y).scores_)


@pytest.mark.parametrize("method", ["nb", "bns"])
def test_weight_is_the_maximum_over_labels_that_use_the_feature(method):
    counts = X[:, 3:]
    expected = [
        sf.SupervisedWeight(method).fit(counts, y).weights_ * counts[y > 0].any(axis=0) for y in Y.T
    ]
    actual = sf.SupervisedWeight(method).fit(counts, Y).weights_
    assert actual == pytest.approx(np.max(expected, axis=0))


@pytest.mark.parametrize(
    "step",
    [
        sf.Select(k=[1, 20]),
        sf.Select(threshold=[1, 1e9]),
        sf.Select(fdr=0.1),
        sf.DropExtremes(),
        sf.DropUnlikely(of="features"),
    ],
    ids=repr,
)
def test_steps_accept_label_sets(step):
    model = sf.Pipeline(step, sf.OneVsAllClassifier()).fit(X, Y)
    assert (model.predict(X)[:, 0] == Y[:, 0]).mean() > 0.9


@pytest.mark.parametrize(
    "step",
    [sf.Select("training_error"), sf.L1Select(), sf.DropConflicts(), sf.DropUnlikely()],
    ids=repr,
)
def test_steps_for_single_labels_raise(step):
    with pytest.raises(sf.InputError, match="needs one label for each row"):
        sf.Pipeline(step, sf.OneVsAllClassifier()).fit(X, Y)
