import json

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.svm import LinearSVC

import sparsefeat as sf
from sparsefeat.cli import main


def make_records(row_count, seed):
    """Each class prefers its own 30 words; the other words are noise."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(4, size=row_count)
    records = []
    for label in labels:
        words = [*(30 * label + rng.integers(30, size=3)), *rng.zipf(1.2, 12) % 5000]
        records.append({"text": " ".join(f"w{word}" for word in words), "size": rng.normal(label)})
    return records, labels


TRAINING, TEST = make_records(800, 0), make_records(400, 1)


def fit_pipeline(model):
    featurizer = sf.Featurizer(
        sf.Unigram() + sf.Bigram() + 0.1 * sf.Numeric("size"), keep_names=True
    )
    steps = [sf.PruneLowVariance(), sf.TfIdf(), sf.Normalize(), sf.Center(on="numeric")]
    return sf.Pipeline(featurizer, *steps, model).fit(*TRAINING)


@pytest.mark.parametrize(
    "model",
    [sf.OneVsAllClassifier(), sf.JointClassifier(), sf.RidgeRegressor(), LinearSVC(), Ridge()],
    ids=repr,
)
def test_compressed_model_fits_the_budget_and_keeps_its_score(model, tmp_path):
    pipeline = fit_pipeline(model)
    expected = pipeline.predict(TEST[0])
    sf.compress(pipeline, 25_000).save(tmp_path / "model")
    compressed = sf.load(tmp_path / "model")
    assert 22_000 < (tmp_path / "model").stat().st_size <= 25_000
    assert compressed.summary()[0].columns < pipeline.summary()[0].columns / 10
    assert compressed.score(*TEST) > pipeline.score(*TEST) - 0.02
    np.testing.assert_array_equal(pipeline.predict(TEST[0]), expected)


@pytest.mark.parametrize("model", [sf.JointClassifier(), LogisticRegression()], ids=repr)
def test_large_budget_only_rounds_the_weights(model):
    records, labels = TRAINING
    pipeline = sf.Pipeline(sf.Featurizer(), model).fit(records, labels)
    actual = sf.compress(pipeline, 10**7).predict_proba(TEST[0])
    np.testing.assert_allclose(actual, pipeline.predict_proba(TEST[0]), atol=0.02)


def test_online_updates_survive_and_learning_continues():
    pipeline = sf.Pipeline(sf.Featurizer(), sf.TfIdf(), sf.Normalize(), sf.OneVsAllClassifier())
    pipeline.fit(*TRAINING)
    for _ in range(5):
        pipeline.partial_fit(["unseen"], [7])
    compressed = sf.compress(pipeline, 10**6)
    for _ in range(5):
        compressed.partial_fit(["novel"], [8])
    assert compressed.predict(["unseen", "novel"]).tolist() == [7, 8]


@pytest.mark.parametrize(("max_bytes", "message"), [(100, "too small"), (0, "positive number")])
def test_impossible_budget_raises(max_bytes, message):
    with pytest.raises(sf.SpecError, match=message):
        sf.compress(fit_pipeline(sf.JointClassifier()), max_bytes)


def test_command_prints_sizes_and_test_accuracy(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    fit_pipeline(sf.OneVsAllClassifier()).save("large.model")
    rows = (record | {"label": int(label)} for record, label in zip(*TEST, strict=True))
    (tmp_path / "test.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert (
        main(["compress", "large.model", "test.jsonl", "-o", "small.model", "--max-bytes", "20kB"])
        == 0
    )
    output, size = capsys.readouterr().out, (tmp_path / "small.model").stat().st_size
    assert size <= 20_000
    assert f"{size:,}" in output
    assert f"{sf.load('small.model').score(*TEST):.4f}" in output
    assert main(["compress", "large.model", "-o", "small.model", "--max-bytes", "1,5MB"]) == 1
