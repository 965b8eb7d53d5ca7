import numpy as np
import pytest

import sparsefeat as sf

TOPICS = {
    "recipes": "soup bread oven",
    "travel": "train hotel ticket",
    "invoices": "payment due amount",
    "football": "match goal league",
    "spam": "cheap pills prize",
    "inbox": "hello regards thanks",
}
DISJOINT = {"ann": ["recipes", "travel"], "bob": ["invoices", "football"]}


def fit_model(user_classes, weight=0.5, **options):
    pairs = [(user, label) for user, labels in user_classes.items() for label in labels] * 6
    records = [{"text": TOPICS[label], "user": user} for user, label in pairs]
    featurizer = sf.Featurizer(sf.Multitask(sf.Unigram(), weight=weight), **options)
    model = sf.Pipeline(featurizer, sf.TfIdf(), sf.Normalize(), sf.JointClassifier())
    return model.fit(records, [label for _, label in pairs])


def list_possible_classes(model, user):
    [probabilities] = model.predict_proba([{"text": "match goal league", "user": user}])
    assert probabilities.sum() == pytest.approx(1)
    return set(model.classes_[probabilities > 0])


@pytest.mark.parametrize("weight", [0, 0.5])
@pytest.mark.parametrize("shared", [[], ["spam"], ["spam", "inbox"]])
def test_user_gets_only_own_classes(shared, weight, tmp_path):
    user_classes = {user: [*labels, *shared] for user, labels in DISJOINT.items()}
    fit_model(user_classes, weight).save(tmp_path / "model")
    model = sf.load(tmp_path / "model")
    for user, labels in user_classes.items():
        assert list_possible_classes(model, user) == set(labels)
    for user in ("zoe", None):
        assert list_possible_classes(model, user) == set(model.classes_)
    records = [{"text": "match goal league", "user": user} for user in ("ann", "bob", "zoe")]
    labels = model.predict(records).tolist()
    assert labels[0] in user_classes["ann"] and labels[1:] == ["football"] * 2
    assert [item.label for item in sf.Explainer(model).contributions(records)] == labels


def test_user_with_only_common_classes_gets_all_common_classes():
    user_classes = {user: [*labels, "spam", "inbox"] for user, labels in DISJOINT.items()}
    model = fit_model(user_classes | {"cat": ["inbox"]})
    assert list_possible_classes(model, "cat") == {"inbox", "spam"}


def test_class_without_a_user_applies_to_everybody():
    model = fit_model(DISJOINT | {None: ["spam"]})
    assert list_possible_classes(model, "ann") == {"recipes", "travel", "spam"}


def test_two_classes_are_never_restricted():
    model = fit_model({"ann": ["inbox"], "bob": ["spam"]})
    assert list_possible_classes(model, "ann") == {"inbox", "spam"}


@pytest.mark.parametrize("user_count", [5, 40, 150, 600])
def test_classes_that_are_absent_by_chance_are_not_restricted(user_count):
    rng = np.random.default_rng(0)
    labels = rng.choice(list(TOPICS), 600, p=[0.5, 0.3, 0.1, 0.05, 0.03, 0.02])
    records = {"text": [TOPICS[label] for label in labels], "user": rng.choice(user_count, 600)}
    model = sf.Pipeline(sf.Featurizer(sf.Multitask(sf.Unigram())), sf.JointClassifier())
    assert model.fit(records, labels)[-1].get_user_classes() is None


@pytest.mark.parametrize("options", [{"n_features": 16}, {}])
def test_unseen_user_scores_exactly_like_no_user(options, tmp_path):
    fit_model(DISJOINT, **options).save(tmp_path / "model")
    model, texts = sf.load(tmp_path / "model"), list(TOPICS.values())
    expected = model.decision_function({"text": texts})
    for user in ("zoe", 7, None):
        records = ({"text": text, "user": user} for text in texts)
        np.testing.assert_array_equal(model.decision_function(records), expected)


def test_users_follow_the_rows_that_a_filter_keeps():
    records = [{"text": "conflict", "user": "ann"}] * 2
    pairs = [(user, label) for user, labels in DISJOINT.items() for label in labels] * 3
    records += [{"text": TOPICS[label], "user": user} for user, label in pairs]
    featurizer = sf.Featurizer(sf.Multitask(sf.Unigram()))
    model = sf.Pipeline(featurizer, sf.DropConflicts(), sf.JointClassifier())
    model.fit(records, ["football", "invoices", *(label for _, label in pairs)])
    assert list_possible_classes(model, "ann") == {"recipes", "travel"}


def test_invalid_user_classes_are_rejected(tmp_path):
    model = fit_model(DISJOINT)
    model[-1].user_classes_.class_indices[0] = 4
    with pytest.raises(sf.StorageError, match="user_classes_"):
        model.save(tmp_path / "model")
