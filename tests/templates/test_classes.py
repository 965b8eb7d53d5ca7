import dataclasses

import pytest

import sparsefeat as sf

WORD = sf.Unigram()
TREE = sf.Hierarchy({"SPAM": ["FRAUD", "ADVERTISE"], "HAM": ["WORK", "PERSONAL"]})
PACE = sf.Hierarchy({"URGENT": ["FRAUD", "WORK"]}, weights=0.5)
TRAITS = sf.ClassFeatures({"FRAUD": ["money", "urgent"], "WORK": {"urgent": 0.5}, "PERSONAL": []})


def get_features(template, label, classes=("FRAUD", "WORK", "PERSONAL")):
    featurizer = sf.Featurizer(template).fit(["hi"] * len(classes), list(classes))
    return featurizer.features({"text": "hi"}, label)


def build_conjoined(**feature_values):
    return {
        f"UNIGRAM:hi AND CLASS={name}": feature_value
        for name, feature_value in feature_values.items()
    }


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        (sf.ClassConjoined(WORD), build_conjoined(FRAUD=1)),
        (sf.HierarchicalClass(WORD, TREE), build_conjoined(FRAUD=1, SPAM=1)),
        (sf.HierarchicalClass(0.5 * WORD, TREE.parents), build_conjoined(FRAUD=0.5, SPAM=0.5)),
        (sf.HierarchicalClass(WORD, [TREE, PACE]), build_conjoined(FRAUD=1, SPAM=1, URGENT=0.5)),
        (sf.ClassIs("FRAUD") * WORD, build_conjoined(FRAUD=1)),
        (sf.ClassIs("WORK"), {}),
        (
            sf.HierarchicalClass(WORD, TREE) + 2 * sf.ClassIs("SPAM") + sf.ClassIs("HAM"),
            build_conjoined(FRAUD=1, SPAM=1) | {"CLASS=SPAM": 2},
        ),
        (WORD * TRAITS, {f"UNIGRAM:hi AND CLASS_HAS={name}": 1 for name in ("money", "urgent")}),
    ],
    ids=repr,
)
def test_names_and_values(template, expected):
    assert get_features(template, "FRAUD") == expected


def test_the_pinned_column():
    featurizer = sf.Featurizer(sf.ClassConjoined(WORD), n_features=2**20)
    assert featurizer.transform_joint(["viagra"], ["FRAUD"]).indices.tolist() == [27103]


def test_label_paths_need_no_tree():
    template = sf.HierarchicalClass(WORD) + sf.ClassIs("ham") + sf.ClassIs("spam")
    expected = build_conjoined(**{"ham/other": 1, "ham": 1}) | {"CLASS=ham": 1}
    assert get_features(template, "ham/other", ["ham/other", "spam/other", "hamster"]) == expected
    assert sf.ClassIs("ham").features(["hamster", "ham.a"]) == [{}, {"ham": 1}]


def test_integer_labels_agree_with_their_text():
    template = sf.HierarchicalClass(WORD, {"odd": [7], "even": ["8"]}) + sf.ClassIs(7.0)
    assert get_features(template, 7, [7, 8]) == build_conjoined(**{"7": 1, "odd": 1}) | {
        "CLASS=7": 1
    }


def test_a_group_may_be_absent_from_the_labels():
    template = sf.HierarchicalClass(WORD, TREE) + sf.ClassIs("SPAM")
    assert get_features(template, "WORK", ["WORK", "PERSONAL"]) == build_conjoined(WORK=1, HAM=1)


def test_a_tree_names_the_candidates():
    candidates = sf.Featurizer(sf.HierarchicalClass(WORD, [TREE, PACE])).transform_candidates(["a"])
    assert candidates.count_nonzero(axis=1).tolist() == [2, 3, 2, 3]


@pytest.mark.parametrize(
    "template",
    [sf.HierarchicalClass(WORD, [TREE, PACE]), sf.HierarchicalClass(WORD), sf.ClassIs(7), TRAITS],
    ids=repr,
)
def test_equality_and_repr(template):
    names = {
        name: getattr(sf, name)
        for name in repr(template).replace("(", " ").split()
        if name in sf.__all__
    }
    assert {dataclasses.replace(template), eval(repr(template), names)} == {template}


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (
            lambda: get_features(sf.ClassIs("FRUAD"), "WORK"),
            "matches no class.*Did you mean 'FRAUD'",
        ),
        (
            lambda: get_features(sf.HierarchicalClass(WORD, PACE), "WORK"),
            "'PERSONAL' is not in the",
        ),
        (lambda: TRAITS.features(["work"]), "not in ClassFeatures.*Did you mean 'WORK'"),
        (lambda: sf.ClassFeatures({"a": {"colour": "red"}}), "color=red"),
        (lambda: sf.ClassFeatures(["a", "b"]), "needs a mapping"),
        (lambda: sf.ClassIs(["a", "b"]), "one class"),
        (lambda: sf.ClassConjoined("text"), "needs a template"),
        (lambda: (sf.ClassConjoined(WORD) * sf.ClassIs("a")).blocks(), "both depend on the class"),
    ],
)
def test_invalid_arguments_raise(make, message):
    with pytest.raises(sf.SparsefeatError, match=message):
        make()
