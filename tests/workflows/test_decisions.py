import json

import numpy as np
import pyarrow as pa
import pytest
from sklearn import metrics as reference
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.preprocessing import MultiLabelBinarizer

import sparsefeat as sf
from sparsefeat.cli import main
from sparsefeat.data.target import Target
from sparsefeat.workflows.metrics import create_metrics


class FixedProbabilities(ClassifierMixin, BaseEstimator):
    def __init__(self, probabilities=None):
        self.probabilities = probabilities

    def fit(self, X, y):
        self.classes_ = np.array(sorted(self.probabilities))
        return self

    def predict_proba(self, X):
        return np.tile([self.probabilities[name] for name in self.classes_], (X.shape[0], 1))

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


MAIL = {"ham/easy": 0.29, "ham/hard": 0.27, "spam": 0.44}
TREE = {"a > x > 1": 0.35, "a > x > 2": 0.3, "a > y": 0.25, "b": 0.1}


def fit_fixed(probabilities):
    return sf.Pipeline(sf.Featurizer(), FixedProbabilities(probabilities)).fit(["a", "b"], [0, 1])


def list_predictions(model, table, **options):
    return pa.Table.from_batches(sf.predict(model, table, **options)).to_pylist()


def make_texts(n_rows, labels, seed):
    """Texts whose words only partly follow the label, so that some predictions are wrong."""
    rng = np.random.default_rng(seed)
    codes = rng.integers(len(labels), size=n_rows)
    words = rng.integers(30, size=(n_rows, 8)) + 4 * codes[:, None]
    texts = [" ".join(f"w{word}" for word in row) for row in words]
    return pa.table({"text": texts, "label": np.array(labels)[codes]})


@pytest.mark.parametrize(
    ("probabilities", "options", "expected"),
    [
        (MAIL, {}, [("spam", 0.44)]),
        (MAIL, {"level": 1}, [("ham", 0.56)]),
        (MAIL, {"level": 1, "top_k": 5}, [("ham", 0.56), ("spam", 0.44)]),
        (MAIL, {"level": 1, "threshold": 0.6}, [(None, 0.56)]),
        (MAIL, {"top_k": 2}, [("spam", 0.44), ("ham/easy", 0.29)]),
        (MAIL, {"top_k": 3, "threshold": 0.28}, [("spam", 0.44), ("ham/easy", 0.29)]),
        (MAIL, {"threshold": 0.5}, [("ham", 0.56)]),
        (MAIL, {"threshold": 0.8, "top_k": 2}, [(None, 0.44)]),
        (TREE, {"threshold": 0.35}, [("a > x > 1", 0.35)]),
        (TREE, {"threshold": 0.6}, [("a > x", 0.65)]),
        (TREE, {"threshold": 0.8}, [("a", 0.9)]),
        (TREE, {"level": 2, "top_k": 3}, [("a > x", 0.65), ("a > y", 0.25), ("b", 0.1)]),
        ({"1.5": 0.3, "1.75": 0.3, "2": 0.4}, {"level": 1}, [("2", 0.4)]),
    ],
)
def test_top_k_threshold_and_level(probabilities, options, expected):
    rows = list_predictions(fit_fixed(probabilities), pa.table({"text": ["a"]}), **options)
    assert [(row["label"], round(row["probability"], 9)) for row in rows] == expected


@pytest.mark.parametrize(
    "options", [{"top_k": 0}, {"top_k": 1.5}, {"level": -1}, {"threshold": 80}], ids=str
)
def test_invalid_options_raise(options):
    with pytest.raises(sf.SpecError, match=next(iter(options))):
        list_predictions(fit_fixed(MAIL), pa.table({"text": ["a"]}), **options)


def test_options_need_probabilities():
    model = sf.Pipeline(sf.Featurizer(), sf.RidgeRegressor()).fit(["a", "b"], [0.5, 1])
    with pytest.raises(sf.SpecError, match="estimates a number"):
        list_predictions(model, pa.table({"text": ["a"]}), top_k=2)


@pytest.mark.parametrize("labels", [["ham", "spam"], ["ham/easy", "ham/hard", "spam"]], ids=len)
def test_probability_metrics_match_scikit_learn(labels):
    model, test = sf.train(make_texts(300, labels, 0)), make_texts(400, labels, 1)
    probabilities, y = model.predict_proba(test), np.array(test["label"].to_pylist())
    metrics = sf.evaluate(model, test)
    assert metrics["log_loss"] == pytest.approx(reference.log_loss(y, probabilities))
    confidences, is_correct = probabilities.max(axis=1), model.predict(test) == y
    bins = [np.floor(confidences * 10) == index for index in range(10)]
    gaps = [abs(confidences[rows].sum() - is_correct[rows].sum()) for rows in bins]
    assert metrics["calibration_error"] == pytest.approx(sum(gaps) / y.size)
    is_covered = confidences >= 0.6
    assert metrics["coverage"][2] == pytest.approx(
        {"threshold": 0.6, "coverage": is_covered.mean(), "accuracy": is_correct[is_covered].mean()}
    )
    assert ("roc_auc" in metrics) == (len(labels) == 2)
    top_level = sf.evaluate(model, test, level=1)
    assert top_level["roc_auc"] == pytest.approx(
        reference.roc_auc_score(y == "spam", probabilities[:, -1])
    )
    assert top_level["accuracy"] == np.mean((probabilities[:, -1] > 0.5) == (y == "spam"))


def test_label_set_predictions_and_metrics_match_scikit_learn():
    rng = np.random.default_rng(0)
    sets = [[f"t{n}" for n in range(7) if rng.random() < 0.3] for _ in range(400)]
    texts = [
        " ".join([*(t for t in tags if rng.random() < 0.8), f"w{rng.integers(9)}"]) for tags in sets
    ]
    model = sf.Pipeline(sf.Featurizer(), sf.OneVsAllClassifier()).fit(texts[:250], sets[:250])
    test = pa.table({"id": list(map(str, range(150))), "text": texts[250:], "label": sets[250:]})
    predicted = [set() for _ in range(150)]
    for row in list_predictions(model, test.drop_columns("label")):
        predicted[int(row["id"])] |= {row["label"]} - {None}
    assert predicted == list(map(set, model.predict(test)))
    binarizer = MultiLabelBinarizer(classes=model.classes_)
    expected, actual = binarizer.fit_transform(sets[250:]), binarizer.transform(predicted)
    metrics = create_metrics(model)
    metrics.add(test, Target.from_arrow(test["label"]))
    result = metrics.compute_metrics()
    assert result["accuracy"] == reference.accuracy_score(expected, actual)
    for average in ("micro", "macro"):
        f1 = reference.f1_score(expected, actual, average=average)
        assert result[f"{average}_f1"] == pytest.approx(f1)
    ranked = np.take_along_axis(expected, np.argsort(-model.predict_proba(test), kind="stable"), 1)
    for k in (1, 3, 5):
        assert result[f"precision_at_{k}"] == pytest.approx(ranked[:, :k].mean())


def test_stored_threshold_limits_false_positives(tmp_path):
    labels = ["ham/easy", "ham/hard", "spam"]
    sf.train(make_texts(1500, labels, 0), positive="Spam", max_fpr=0.02).save(tmp_path / "model")
    model, test = sf.load(tmp_path / "model"), make_texts(4000, labels, 1)
    predicted, y = model.predict(test), np.array(test["label"].to_pylist())
    threshold = model.metadata_["positive"]["threshold"]
    assert np.array_equal(predicted == "spam", model.predict_proba(test)[:, 2] >= threshold)
    assert [row["label"] for row in list_predictions(model, test)] == predicted.tolist()
    rate, metrics = np.mean(predicted[y != "spam"] == "spam"), sf.evaluate(model, test)
    assert 0.005 < rate < 0.03 < np.mean(model.predict_proba(test)[y != "spam"].argmax(axis=1) == 2)
    assert metrics["false_positive_rate"] == rate
    assert metrics["accuracy"] == model.score(test, y) == np.mean(predicted == y)
    top_level = [row["label"] == "spam" for row in list_predictions(model, test, level=1)]
    assert top_level == (predicted == "spam").tolist()


def test_refit_discards_the_threshold():
    table = make_texts(200, ["ham", "spam"], 0)
    model = sf.train(table, positive="spam", max_fpr=0.05).fit(["a", "b"], ["x", "y"])
    assert model.predict(["b"]).tolist() == ["y"]


def test_too_few_rows_for_the_rate_warn():
    with pytest.warns(sf.SparsefeatWarning, match="too few rows .* takes 999 rows"):
        sf.train(make_texts(100, ["ham", "spam"], 0), positive="spam", max_fpr=0.001)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"positive": "spma"}, "Did you mean 'spam'"),
        ({"max_fpr": 0.1}, "needs positive="),
        ({"positive": "spam", "max_fpr": 5}, "between 0 and 1"),
    ],
)
def test_invalid_positive_options_raise(options, message):
    with pytest.raises(sf.SparsefeatError, match=message):
        sf.train(make_texts(40, ["ham", "spam"], 0), **options)


def test_commands_take_the_options(tmp_path, capsys):
    path, model = tmp_path / "mail.jsonl", str(tmp_path / "model")
    rows = make_texts(200, ["ham/easy", "ham/hard", "spam"], 0).to_pylist()
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    assert main(["train", str(path), "-o", model, "--positive", "spam", "--max-fpr", "0.1"]) == 0
    assert "The threshold for 'spam'" in capsys.readouterr().out
    assert main(["predict", model, str(path), "--level", "1", "--top-k", "3"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert len(lines) == 401 and {line.split(",")[1] for line in lines[1:]} == {"ham", "spam"}
    assert main(["predict", model, str(path), "--threshold", "1"]) == 0
    assert {line.split(",")[1] for line in capsys.readouterr().out.splitlines()[1:]} == {""}
    assert main(["evaluate", model, str(path)]) == 0
    assert "false positive rate" in capsys.readouterr().out


def test_a_few_training_rows_still_give_decisions():
    texts = ["refund my order", "app crashes", "refund late parcel", "app error on delivery"]
    tags = [["billing"], ["bug"], ["billing", "shipping"], ["bug", "shipping"]]
    model = sf.train(pa.table({"text": texts, "labels": tags}))
    assert model.predict(["refund my order", "app crashes"]).tolist() == [["billing"], ["bug"]]
    model = sf.train(pa.table({"text": texts, "label": ["billing", "bug"] * 2}))
    assert model.predict_proba(["refund my order"])[0, 0] > 0.6
