"""Label sets through the workflows."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_svmlight_file

import sparsefeat as sf
from sparsefeat.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
CLASSES = ["health", "offer", "travel", "work"]
TAGS = [list(tags) for size in (1, 2) for tags in combinations(CLASSES, size)] * 8
TEXTS = [f"note {index} on {' '.join(tags)}" for index, tags in enumerate(TAGS)]
FRAME = pd.DataFrame({"text": TEXTS, "labels": TAGS})
RECIPE = 'template = "Unigram(TEXT)"\nsteps = [{}]\nmodel = "OneVsAllClassifier()"\n'


@pytest.fixture
def recipe(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tags.toml").write_text(RECIPE.format('"Select(k=4)"'))
    return "tags.toml"


def test_stored_model_splits_test_labels(recipe):
    frame = FRAME.assign(labels=[" & ".join(tags) for tags in TAGS])
    sf.train(frame, recipe, label_separator="&").save("a.model")
    commas = FRAME.assign(labels=[",".join(tags).upper() for tags in TAGS])
    for inputs in (frame, commas, FRAME):
        assert sf.evaluate("a.model", inputs)["micro_f1"] == 1


def test_stored_model_reads_indicator_columns(recipe):
    frame = pd.DataFrame({"text": TEXTS, **{c: [int(c in t) for t in TAGS] for c in CLASSES}})
    sf.train(frame, recipe, label=CLASSES).save("a.model")
    assert sf.evaluate("a.model", frame.iloc[:, ::-1])["micro_f1"] == 1
    assert sf.evaluate("a.model", FRAME)["micro_f1"] == 1
    assert sf.load("a.model").predict(frame[["text"]]).tolist() == TAGS


def test_fasttext_lines(recipe, tmp_path):
    lines = (
        " ".join([*(f"__label__{t}" for t in tags), x]) for tags, x in zip(TAGS, TEXTS, strict=True)
    )
    (tmp_path / "a.txt").write_text("\n".join(lines))
    assert sf.evaluate(sf.train("a.txt", recipe), "a.txt")["micro_f1"] == 1


def test_single_label_model_rejects_label_sets():
    model = sf.train(FRAME.assign(labels=[tags[0] for tags in TAGS]))
    with pytest.raises(sf.InputError, match="are sets"):
        sf.evaluate(model, FRAME)


def test_rank_finds_the_tag_words():
    assert {feature.name for feature in sf.rank(FRAME, top=4)} == {f"UNIGRAM:{c}" for c in CLASSES}


def test_shards(recipe):
    labels = [None, [], *TAGS[2:]]
    FRAME.assign(labels=labels).to_json("a.jsonl", orient="records", lines=True)
    sf.featurize("a.jsonl", "shards/", recipe, n_jobs=1)
    assert sf.load_shards("shards").labels.tolist() == labels
    expected = sf.train("a.jsonl", recipe).predict_proba(TEXTS)
    assert sf.train("shards").predict_proba(TEXTS) == pytest.approx(expected)


def test_raw_shards_default_to_one_vs_all(recipe):
    FRAME.to_json("a.jsonl", orient="records", lines=True)
    shards = sf.featurize_corpus("a.jsonl", sf.Featurizer(), "s", label="labels", shard_bytes=1000)
    assert len(shards) > 1
    assert sf.train_on_shards(shards).predict(TEXTS).tolist() == TAGS
    # The reader of 0.1.0 accepts only int32 and float64 labels.
    with np.load(next(shards.directory.glob("*-00000-000.npz"))) as arrays:
        assert arrays["labels"].dtype == np.int64


def test_featurize_numbers_test_labels_as_in_training(recipe):
    model = sf.featurize(FRAME, "train.svm", recipe).model
    sf.featurize(
        pd.DataFrame({"text": ["work"], "labels": [["Work", "new"]]}), "t.svm", model=model
    )
    assert load_svmlight_file("t.svm", multilabel=True)[1] == [(3, 4)]


def test_explain_shows_each_predicted_label(recipe, tmp_path, capsys):
    sf.train(FRAME, recipe).save("a.model")
    (tmp_path / "new.txt").write_text("travel for work\n")
    assert main(["explain", "a.model", "new.txt"]) == 0
    assert capsys.readouterr().out.count("UNIGRAM:travel") == 2


def test_learn_adds_a_label():
    model = sf.train(FRAME)
    corrections = pd.DataFrame({"text": ["tax form for work"], "labels": ["tax, work"]})
    sf.learn(model, corrections, label_separator=",")
    assert model.predict(["tax form for work"]).tolist() == [["tax", "work"]]


def test_users_and_default_shards(tmp_path):
    frame = FRAME.assign(user=["ann"] * 40 + ["bob"] * 40)
    assert sf.evaluate(sf.train(frame), frame)["micro_f1"] == 1
    frame.to_json(tmp_path / "a.jsonl", orient="records", lines=True)
    sf.featurize(tmp_path / "a.jsonl", f"{tmp_path}/shards/", "multitask", n_jobs=1)
    assert sf.evaluate(sf.train(tmp_path / "shards"), frame)["micro_f1"] == 1
