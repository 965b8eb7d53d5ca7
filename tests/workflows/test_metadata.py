import pytest

import sparsefeat as sf


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "train.csv"
    path.write_text("text,label\ncheap pills,spam\nlunch today,ham\nunknown,\n")
    return path


def test_stored_keys_are_stable(path):
    with pytest.warns(sf.SparsefeatWarning, match="1 row has no label"):
        metadata = sf.train(path).metadata_
    assert len(metadata.pop("training_rows")) == 2
    assert metadata == {
        "input": {
            "kind": "table",
            "text": ["text"],
            "label": "label",
            "user": None,
            "user_field": "user",
            "types": {"text": "text"},
            "unnamed": [],
            "regression": False,
        },
        "classes": ["ham", "spam"],
        "rows": 2,
        "recipe": "The recipe 'text'",
    }


def test_unknown_input_key_is_named(path):
    model = sf.Pipeline(sf.Featurizer(), sf.JointClassifier()).fit(["a", "b"], ["x", "y"])
    model.metadata_ = {"input": {"color": "red"}}
    with pytest.raises(sf.InputError, match="unknown key 'color'"):
        sf.evaluate(model, path)
