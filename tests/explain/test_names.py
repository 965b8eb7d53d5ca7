"""The names in columns and behind weights, against `mmh3` and plain counting."""

from collections import Counter, defaultdict

import mmh3
import numpy as np
import pytest

import sparsefeat as sf

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
RNG = np.random.default_rng(0)
LABELS = RNG.integers(3, size=90)
TEXTS = [f"sign{n} " + " ".join(f"w{w}" for w in RNG.integers(80, size=6)) for n in LABELS]


def count_by_hashed_column(texts, n_features):
    table = defaultdict(dict)
    for word, rows in Counter(word for text in texts for word in set(text.split())).items():
        column = abs(mmh3.hash(word, mmh3.hash("UNIGRAM", signed=False))) % n_features
        table[column][f"UNIGRAM:{word}"] = rows
    return table


def fit_model(n_features=2**20, *steps, keep_names=False):
    featurizer = sf.Featurizer(n_features=n_features, keep_names=keep_names)
    return sf.Pipeline(featurizer, *steps, sf.JointClassifier()).fit(TEXTS, LABELS)


def test_collisions_are_listed_by_frequency():
    names = sf.Explainer(sf.Featurizer(n_features=16)).names(TEXTS)
    assert names == count_by_hashed_column(TEXTS, 16)
    assert all(list(counts.values()) == sorted(counts.values())[::-1] for counts in names.values())


@pytest.mark.parametrize("kept", [False, True])
def test_names_follow_columns_through_selection(kept, tmp_path):
    fit_model(32, sf.PruneRare(), sf.Select("chi2", k=7), keep_names=kept).save(tmp_path / "m")
    model = sf.load(tmp_path / "m")
    all_names = count_by_hashed_column(TEXTS, 32)
    expected = {
        index: all_names[hashed] for index, hashed in enumerate(model.hashed_columns_.tolist())
    }
    assert len(expected) == 7
    assert sf.Explainer(model).names(None if kept else iter(TEXTS)) == expected
    assert sf.Explainer(model).names(TEXTS, [5, 2]) == {5: expected[5], 2: expected[2]}
    listed = [set(name.split(" | ")) for name in model.get_feature_names_out()]
    numbered = [{f"Unigram()[{hashed}]"} for hashed in model.hashed_columns_]
    assert listed == (list(map(set, expected.values())) if kept else numbered)


def test_records_add_to_kept_names_and_give_the_counts():
    names = sf.Explainer(fit_model(1, keep_names=True)).names(["novel", "novel w1"])[0]
    assert list(names.items())[:2] == [("UNIGRAM:novel", 2), ("UNIGRAM:w1", 1)]
    assert names["UNIGRAM:sign0"] == 0


def test_top_features_are_the_largest_weights():
    model = fit_model()
    top = sf.Explainer(model).top_features(TEXTS, k=5)
    for label in range(3):
        assert top[label][0].names == {f"UNIGRAM:sign{label}": np.sum(label == LABELS)}
        assert [f.weight for f in top[label]] == sorted(model[-1].coef_[label])[::-1][:5]
        assert sf.Explainer(model).weights(top[label][0].column)[label] == top[label][0].weight


def test_unnamed_feature_uses_hashed_column():
    [feature] = sf.Explainer(fit_model()).top_features(k=1)[0]
    [column] = count_by_hashed_column(["sign0"], 2**20)
    assert (feature.name, feature.names) == (f"Unigram()[{column}]", {})


def test_regression_has_features_that_raise_and_lower_it():
    model = sf.Pipeline(sf.Featurizer(), sf.RidgeRegressor()).fit(TEXTS, LABELS * 1.5)
    top = sf.Explainer(model).top_features(TEXTS, k=1000)
    assert (top["higher"][0].name, top["lower"][0].name) == ("UNIGRAM:sign2", "UNIGRAM:sign0")
    assert max(f.weight for f in top["lower"]) < 0 < min(f.weight for f in top["higher"])


def test_only_requested_names_are_formatted(monkeypatch):
    formatted = []
    monkeypatch.setattr(sf.Unigram, "display", lambda self, word: formatted.append(word) or word)
    model = fit_model()
    model.predict(TEXTS)
    assert not formatted
    sf.Explainer(model).top_features(TEXTS, k=1)
    assert sorted(formatted) == ["sign0", "sign1", "sign2"]


@pytest.mark.parametrize("columns", [[-1], [10**6], [0.5], ["a"], [10**30]])
def test_column_that_does_not_exist(columns):
    with pytest.raises(sf.InputError, match="numbered from 0 to"):
        sf.Explainer(fit_model()).names(TEXTS, columns)


def test_printed_results_hold_no_control_characters():
    hostile = "\x1b]0;title\x07\u202e\x9b2J\r\n"
    records, labels = {"tag": [hostile, "plain"]}, [hostile, "ham"]
    model = sf.Pipeline(sf.Featurizer(sf.Category("tag")), sf.JointClassifier())
    explainer = sf.Explainer(model.fit(records, labels))
    for method in (explainer.names, explainer.top_features, explainer.contributions):
        text = str(method(records))
        assert r"tag=\x1b]0;title\x07\u202e\x9b2J\r\n" in text
        assert text.replace("\n", "").isprintable()
