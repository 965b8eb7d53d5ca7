"""The defaults that `train` chooses from the data."""

import numpy as np
import pandas as pd
import pytest

import sparsefeat as sf

INDICES = np.arange(120)
TEXTS = [f"topic{i % 3} word{i % 7}" for i in INDICES]
LABELS = [f"class {i % 3}" for i in INDICES]


def train_frame(**columns):
    return sf.train(pd.DataFrame(columns))


@pytest.mark.parametrize(
    ("texts", "expected", "unexpected"),
    [
        (TEXTS, "n=(2, 4), within_words=True", "BM25"),
        ([f"{'红黄蓝'[i % 3]}色的{'一二三四五'[i % 5]}" for i in INDICES], "n=(1, 2)", "BM25"),
        ([f"{text} " * 40 for text in TEXTS], "BM25", "CharNGram"),
    ],
)
def test_features_follow_text_length_and_script(texts, expected, unexpected):
    model = train_frame(text=texts, label=LABELS)
    assert expected in repr(model)
    assert unexpected not in repr(model)
    assert model.score(texts, LABELS) == 1


def test_class_names_are_evidence_for_label_sets():
    tags = [[["bread", "yeast"], ["carbon-steel"], ["p123"]][i % 3] for i in INDICES]
    model = train_frame(text=TEXTS, labels=tags)
    assert model.predict(["topic0", "steel"]).tolist() == [["bread", "yeast"], ["carbon-steel"]]
    assert (model.metadata_["rows"], model.summary()[0].rows) == (120, 123)


@pytest.mark.parametrize("columns", [{}, {"size": INDICES % 5 / 2}])
def test_users_with_own_classes_are_scored_only_against_them(columns):
    users = [["ann", "bob"][i % 2] for i in INDICES]
    labels = [f"{label} of {user}" for label, user in zip(LABELS, users, strict=True)]
    model = train_frame(text=TEXTS, user=users, label=labels, **columns)
    assert model[-1].class_weight == "balanced"
    probabilities = model.predict_proba([{"text": "topic1", "user": "bob", "size": 1.0}])[0]
    assert model.classes_[probabilities > 0].tolist() == [f"class {k} of bob" for k in range(3)]


@pytest.mark.parametrize("order", [[0, 1, 2, 3, 4, 5], [2, 5, 0, 3, 1, 4]])
def test_integer_classes_are_ordinal_only_along_a_trend(order):
    sizes = INDICES % 6 + np.random.default_rng(0).normal(0, 1, INDICES.size)
    model = train_frame(size=sizes, label=np.array(order)[INDICES % 6] + 8)[-1]
    assert model.loss == "logistic"
    assert model.hierarchy.parents.get("10") == ("9" if order == sorted(order) else None)


def test_featurize_without_recipe_ignores_the_row_count(tmp_path):
    frame = pd.DataFrame({"text": TEXTS, "label": LABELS})
    results = [sf.featurize(rows, tmp_path / f"{len(rows)}.npz") for rows in (frame, frame[:3])]
    assert repr(results[0].model) == repr(results[1].model)


def test_later_when_tables_win_and_settings_win_over_all():
    recipe = sf.Recipe(
        'template = "w * Unigram(TEXT)"\n[define]\nw = 2\n'
        '[when.short_text]\nw = 3\n[when."short_text label_sets"]\nw = 4'
    )
    for conditions, weight in (
        (["label_sets"], 2),
        (["short_text"], 3),
        (["short_text", "label_sets"], 4),
    ):
        assert recipe.specialize(conditions).build()[0].template == weight * sf.Unigram()
    assert recipe.specialize(["short_text"]).build(settings={"w": 1})[0].template == sf.Unigram()


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("[when.shrt_text]\nw = 1", "line 4: There is no condition 'shrt_text'.*short_text"),
        ("[when.short_text]\nv = 1", "'v' is not in"),
        ("[when.short_text]\nw = 'Unigrm()'", "line 5.*Unigram"),
    ],
)
def test_invalid_when_table_raises(table, message):
    with pytest.raises(sf.SpecError, match=message):
        sf.Recipe(f'template = "w * Unigram(TEXT)"\n[define]\nw = 2\n{table}')
