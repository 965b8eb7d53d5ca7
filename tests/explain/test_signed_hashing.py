import pytest

import sparsefeat as sf

WORDS = {
    "spam": ["cheap", "pills", "watches", "casino", "prize", "winner", "loan", "bonus"],
    "ham": ["lunch", "meeting", "minutes", "agenda", "report", "budget", "review", "notes"],
}
TEXTS = WORDS["spam"] + WORDS["ham"]


def build_explainer(**options):
    model = sf.Pipeline(sf.Featurizer(**options), sf.JointClassifier(tol=1e-6))
    return sf.Explainer(model.fit(TEXTS, ["spam"] * 8 + ["ham"] * 8))


@pytest.mark.parametrize("keep_names", [False, True])
def test_top_features_are_listed_under_the_class_that_they_indicate(keep_names):
    explainer = build_explainer(signed=True, keep_names=keep_names)
    top_features = explainer.top_features(None if keep_names else TEXTS, k=16)
    for label, words in WORDS.items():
        assert {item.name for item in top_features[label]} == {f"UNIGRAM:{w}" for w in words}
        assert all(item.weight > 0 for item in top_features[label])


def test_colliding_names_are_listed_only_under_the_class_that_they_indicate():
    explainer = build_explainer(signed=True, n_features=4)
    for label, features in explainer.top_features(TEXTS).items():
        words = [name.removeprefix("UNIGRAM:") for item in features for name in item.names]
        scores = explainer.model.decision_function([*words, ""])
        assert ((scores[:-1] > scores[-1]) == (label == "spam")).all()


def test_top_features_require_names():
    with pytest.raises(sf.SpecError, match="signed=True"):
        build_explainer(signed=True).top_features()


@pytest.mark.parametrize("by_class", [False, True])
def test_contributions_equal_those_of_unsigned_hashing(by_class):
    def list_contributions(signed):
        explainer = build_explainer(signed=signed)
        [explanation] = explainer.contributions([" ".join(TEXTS[:12])], by_class=by_class)
        return {c.name: (c.value, c.weight) for c in explanation.contributions if c.column}

    actual, expected = list_contributions(True), list_contributions(False)
    assert len(expected) >= 11
    for name in expected:
        assert actual[name] == pytest.approx(expected[name], abs=1e-3)
