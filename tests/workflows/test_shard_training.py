import numpy as np
import pyarrow as pa
import pytest

import sparsefeat as sf
from sparsefeat.workflows import training_input

TOPICS = {
    "recipes": "soup bread oven",
    "travel": "train hotel ticket",
    "invoices": "payment due amount",
    "football": "match goal league",
}


@pytest.fixture
def shards(tmp_path):
    return f"{tmp_path}/shards/"


def test_labels_that_differ_in_every_row_need_confirmation(shards):
    table = pa.table({"text": ["a message"] * 60, "label": [f"sender{n}" for n in range(60)]})
    sf.featurize(table, shards, "text", n_jobs=1)
    with pytest.raises(sf.InputError, match="60 distinct values in 60 rows"):
        sf.train(shards)
    with pytest.raises(sf.SpecError, match="to featurize"):
        sf.train(shards, task="regression")
    assert len(sf.train(shards, task="classes").classes_) == 60
    sf.featurize(table, shards, "text", task="classes", n_jobs=1)
    assert len(sf.train(shards).classes_) == 60


@pytest.mark.parametrize("recipe", ["text", None])
def test_training_rows_are_counted_in_a_test_set(shards, recipe):
    labels = [*list(TOPICS)[:3], None]
    sf.featurize(pa.table({"text": list(TOPICS.values()), "label": labels}), shards, recipe)
    test_table = pa.table({"text": list(TOPICS.values()), "label": ["travel"] * 4})
    with pytest.warns(sf.SparsefeatWarning) as caught:
        assert sf.evaluate(sf.train(shards), test_table)["rows_in_training"] == 3
    assert any("3 of these 4 rows" in str(warning.message) for warning in caught)


@pytest.mark.parametrize("recipe", ["multitask", None])
def test_users_are_known_and_keep_their_classes(shards, recipe):
    columns = {"text": TOPICS.values(), "label": TOPICS, "user": ["ann", "ann", "bob", "bob"]}
    table = pa.table({name: list(cells) * 5 for name, cells in columns.items()})
    sf.featurize(table, shards, recipe, n_features=16, n_jobs=1)
    model = sf.train(shards)
    records = [{"text": TOPICS["football"], "user": user} for user in ("ann", "zoe", None)]
    known, unseen, missing = model.predict_proba(records)
    assert set(model.classes_[known > 0]) == {"recipes", "travel"}
    np.testing.assert_array_equal(unseen, missing)


def test_label_copy_is_found_in_input_that_is_sorted_by_label(shards, monkeypatch):
    monkeypatch.setattr(training_input, "_HEAD_BYTES", 100)
    monkeypatch.setattr("sparsefeat.io.memory.BLOCK_BYTES", 500)
    codes = [0] * 50 + [1] * 50
    labels = [["ham", "spam"][code] for code in codes]
    table = pa.table({"text": ["a message"] * 100, "is_spam": codes, "label": labels})
    with pytest.warns(sf.SparsefeatWarning, match="repeat the label: 'is_spam'"):
        sf.featurize(table, shards, n_jobs=1)
