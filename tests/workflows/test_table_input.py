"""Tables whose cells or columns differ between training and prediction."""

import pytest

import sparsefeat as sf


@pytest.fixture
def write_csv(tmp_path):
    def write_lines(name, *lines):
        (tmp_path / name).write_text("".join(f"{line}\n" for line in lines), "utf-8")
        return tmp_path / name

    return write_lines


def predict_labels(model, path):
    return [label for batch in sf.predict(model, path) for label in batch["label"].to_pylist()]


@pytest.mark.filterwarnings("ignore::sparsefeat.SparsefeatWarning")
@pytest.mark.parametrize("count", [1, 2, 4])
def test_repeated_column_count_may_differ(write_csv, count):
    rows = ["win now,a,b,c,spam", "at ten,a,c,b,ham", "win big,b,c,,spam"] * 4
    model = sf.train(write_csv("a.csv", "text,Tag,Tag,Tag,label", *rows))
    path = write_csv("b.csv", "text" + ",Tag" * count, "win now" + ",b" * count)
    assert predict_labels(model, path) == ["spam"]
    with pytest.raises(sf.InputError, match="column 'tag'"):
        predict_labels(model, write_csv("c.csv", "text,other", "win now,a"))


def test_train_merges_variants_of_a_category(write_csv):
    model = sf.train(write_csv("a.csv", "plan,label", *["pro,a", "free,b", "basic,b"] * 4))
    assert model.predict({"plan": ["Pro", " pro ", "ｐｒｏ", "other"]}).tolist() == [*"aaab"]


@pytest.mark.filterwarnings("ignore:Labels that the model lacks")
@pytest.mark.parametrize(
    ("classes", "labels", "expected"),
    [
        (["1.10", "1.2"], ["1.1", "1.2"], [2, 1.2]),
        (["-1", "1"], ["other", "1", "2"], [3, 1, 2]),
        (["1.1", "1.10", "2"], ["2", "1.10"], [2, 1]),
    ],
)
def test_numeric_classes_keep_distinct_targets(write_csv, tmp_path, classes, labels, expected):
    train = write_csv("a.csv", "text,label", *[f"x,{name}" for name in classes] * 3)
    test = write_csv("b.csv", "text,label", *[f"x,{name}" for name in labels])
    model = sf.featurize(train, tmp_path / "a.svm", task="classes").model
    sf.featurize(test, tmp_path / "b.svm", model=model)
    lines = (tmp_path / "b.svm").read_text().splitlines()
    assert [float(line.split()[0]) for line in lines] == expected


@pytest.mark.parametrize(
    ("name", "lines"),
    [("b.csv", ["price", "12 €", "5 €"]), ("b.jsonl", ['{"price": "1.50"}', '{"price": "1.5"}'])],
)
def test_category_of_amounts_stays_text(write_csv, name, lines):
    records = {"price": ["12 €", "1.50", "5 €", "1.5", "other"]}
    model = sf.Pipeline(sf.Featurizer(sf.Category("price")), sf.JointClassifier())
    model.fit(records, [*"aabbb"])
    path = write_csv(name, *lines)
    assert sf.read(path).types["price"] == "number"
    assert model.predict(sf.read(path)).tolist() == ["a", "b"]


@pytest.mark.parametrize("name", ["s3://bucket/out.npz", "memory://shards/"])
def test_url_output_is_rejected(write_csv, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    path = write_csv("a.csv", "text", "hello")
    with pytest.raises(sf.StorageError, match="It is a URL"):
        sf.featurize(path, name)
    assert list(tmp_path.iterdir()) == [path]
