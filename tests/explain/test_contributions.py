"""Contributions add up to the model's own score, and carry the record's own names."""

import numpy as np
import pytest
from sklearn.decomposition import TruncatedSVD
from sklearn.linear_model import LogisticRegression, Ridge, SGDClassifier
from sklearn.naive_bayes import ComplementNB, GaussianNB, MultinomialNB
from sklearn.svm import SVC, LinearSVC

import sparsefeat as sf

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
CLASSES = ["ham/list", "ham/work", "spam/ads", "spam/fraud"]


def make_records(count, seed):
    rng = np.random.default_rng(seed)
    class_indices = rng.integers(4, size=count)
    records = [
        {
            "text": " ".join(f"w{w}" for w in rng.integers(60 * n, 60 * n + 120, rng.integers(12))),
            "user": f"u{rng.integers(3)}",
            "size": rng.choice([None, 0.0, rng.normal(n), rng.normal(n)]),
            "age": 40 + n + rng.normal(),
        }
        for n in class_indices
    ]
    return records, class_indices


TRAIN, CLASS_INDICES = make_records(120, 0)
TEST = [*make_records(12, 1)[0], {"text": "never seen", "user": "new", "size": None, "age": 0.0}]
LABELS = np.array(CLASSES)[CLASS_INDICES]
WORDS = sf.Unigram(counts=True) + 0.5 * sf.Bigram()
MIXED = sf.Multitask(WORDS, weight=0.5) + sf.Numeric("size") + sf.Numeric("age")
JOINT = (
    sf.HierarchicalClass(WORDS, sf.Hierarchy(weights=0.5))
    + sf.Thermometer("size", [0, 1]) * sf.ClassIs("spam")
    + sf.ClassIs("spam")
)
PREPROCESSORS = {
    "plain": lambda: [sf.Featurizer(WORDS)],
    "colliding": lambda: [sf.Featurizer(WORDS, 16), sf.TfIdf(log_tf=True), sf.Normalize()],
    "signed": lambda: [sf.Featurizer(WORDS, 8, signed=True), sf.Normalize()],
    "selected": lambda: [sf.Featurizer(MIXED), sf.Select("chi2", k=40, on="text"), sf.TfIdf()],
    "centered numbers": lambda: [sf.Featurizer(MIXED), sf.Center(), sf.Scale(), sf.Normalize()],
    "centered words": lambda: [sf.Featurizer(WORDS), sf.Center(), sf.Normalize()],
    "centered collisions": lambda: [sf.Featurizer(WORDS, 4, signed=True), sf.Center()],
    "mixed columns": lambda: [sf.Featurizer(WORDS), TruncatedSVD(3, random_state=0)],
}


def sum_contributions(explanations):
    for explanation in explanations:
        assert all(c.amount == pytest.approx(c.value * c.weight) for c in explanation.contributions)
        assert explanation.score == pytest.approx(sum(explanation.by_name().values()))
    return np.array(
        [sum(c.amount for c in explanation.contributions) for explanation in explanations]
    )


@pytest.mark.parametrize("front", PREPROCESSORS)
def test_every_class_score_is_the_sum(front):
    model = sf.Pipeline(*PREPROCESSORS[front](), sf.JointClassifier()).fit(TRAIN, LABELS)
    explainer, scores = sf.Explainer(model), model.decision_function(TEST)
    for index, label in enumerate(CLASSES):
        actual = sum_contributions(explainer.contributions(TEST, label))
        np.testing.assert_allclose(actual, scores[:, index], atol=1e-11)
    assert [explanation.label for explanation in explainer.contributions(iter(TEST))] == list(
        model.predict(TEST)
    )


@pytest.mark.parametrize("front", PREPROCESSORS)
@pytest.mark.parametrize("regressor", [sf.RidgeRegressor, Ridge])
def test_estimate_is_the_sum(front, regressor):
    model = sf.Pipeline(*PREPROCESSORS[front](), regressor()).fit(TRAIN, CLASS_INDICES + 0.5)
    actual = sum_contributions(sf.Explainer(model).contributions(TEST))
    np.testing.assert_allclose(
        actual, model.predict(TEST), atol=1e-4 if regressor is Ridge else 1e-11
    )


@pytest.mark.parametrize("two", [True, False])
@pytest.mark.parametrize("last", [sf.JointClassifier, LinearSVC, LogisticRegression, SGDClassifier])
def test_linear_classifiers(last, two):
    model = sf.Pipeline(*PREPROCESSORS["colliding"](), last()).fit(
        TRAIN, CLASS_INDICES > 1 if two else CLASS_INDICES
    )
    scores = model.decision_function(TEST)
    actual = sf.Explainer(model).contributions(TEST, model.classes_[-1])
    np.testing.assert_allclose(
        sum_contributions(actual), scores if two else scores[:, -1], atol=1e-4
    )
    assert actual[0].against is (False if two else None)


@pytest.mark.parametrize("last", [MultinomialNB, ComplementNB])
def test_naive_bayes_gives_log_odds(last):
    model = sf.Pipeline(sf.Featurizer(WORDS), last()).fit(TRAIN, LABELS)
    logs = model.predict_log_proba(TEST)
    actual = sum_contributions(sf.Explainer(model).contributions(TEST, "spam/ads", "ham/list"))
    np.testing.assert_allclose(actual, logs[:, 2] - logs[:, 0], atol=1e-4)


def test_hierarchy_splits_into_the_features_of_record_and_class():
    model = sf.Pipeline(sf.Featurizer(JOINT, None), sf.JointClassifier()).fit(TRAIN, LABELS)
    record = next(r for r in TRAIN if (r["size"] or 0) > 1 and len(r["text"]) > 12)
    explainer = sf.Explainer(model)
    [explanation] = explainer.contributions([record], "spam/ads", by_class=True)
    assert set(explanation.by_name()) == set(model[0].features(record, "spam/ads"))
    assert "CLASS=spam" in explanation.by_name()
    actual = sum_contributions(explainer.contributions(TEST, "spam/ads", "ham/work", by_class=True))
    scores = model.decision_function(TEST)
    np.testing.assert_allclose(actual, scores[:, 2] - scores[:, 1], atol=1e-11)
    # Siblings share their parent's weight, which so cannot tell them apart.
    [siblings] = explainer.contributions([record], "spam/ads", "spam/fraud", by_class=True)
    assert not [name for name in siblings.by_name() if name.endswith("CLASS=spam")]


def test_colliding_names_divide_their_column_by_count():
    featurizer = sf.Featurizer(sf.Unigram(counts=True), n_features=1)
    model = sf.Pipeline(featurizer, sf.RidgeRegressor(1e-9)).fit(["a", "a b", "a b c"], [3, 5, 7])
    [explanation] = sf.Explainer(model).contributions(["x x x y"])
    assert explanation.by_name() == pytest.approx(
        {"UNIGRAM:x": 6, "UNIGRAM:y": 2, "(intercept)": 1}
    )


def test_centered_zero_contributes_but_missing_value_does_not():
    table = {"size": [0, 2, 4, None]}
    steps = sf.Featurizer(sf.Numeric("size")), sf.Center(), sf.RidgeRegressor(1e-9)
    explainer = sf.Explainer(sf.Pipeline(*steps).fit(table, [0, 6, 12, 7]))
    zero, gap = explainer.contributions({"size": [0, None]})
    assert zero.by_name() == pytest.approx({"size": -6, "(intercept)": 6})
    assert gap.by_name() == pytest.approx({"size=missing": 1, "(intercept)": 6})


def test_pipeline_on_a_table_uses_its_column_names():
    import pandas as pd

    table = pd.DataFrame({"a": [1.0, 2, 3, 5], "unused": 0.0, "b": [0.0, 1, 0, 2]})
    model = sf.Pipeline(sf.PruneLowVariance(), sf.RidgeRegressor()).fit(table, [1, 2, 3, 4])
    assert set(sf.Explainer(model).contributions(table)[1].by_name()) == {"a", "b", "(intercept)"}


def test_empty_input_and_invalid_arguments():
    explainer = sf.Explainer(sf.Pipeline(sf.Featurizer(), sf.JointClassifier()).fit(TRAIN, LABELS))
    assert explainer.contributions([]) == []
    with pytest.raises(sf.InputError, match="Did you mean 'spam/ads'"):
        explainer.contributions(TEST, "spam/ad")
    with pytest.raises(sf.SpecError, match="model must be an"):
        sf.Explainer(sf.JointClassifier())


@pytest.mark.parametrize("last", [GaussianNB(), SVC(kernel="linear"), sf.Normalize()], ids=repr)
def test_nonlinear_model_has_names_but_no_contributions(last):
    explainer = sf.Explainer(sf.Pipeline(sf.Featurizer(), last).fit(TRAIN, CLASS_INDICES % 3))
    with pytest.raises(sf.SpecError, match="linear model"):
        explainer.contributions(TEST)
    assert explainer.names(TRAIN, [0])[0]
