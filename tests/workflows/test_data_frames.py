import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pytest
from scipy.sparse import load_npz

import sparsefeat as sf

pl = pytest.importorskip("polars")

READERS = {
    "pandas": pd.read_csv,
    "pandas-arrow": lambda path: pd.read_csv(path, dtype_backend="pyarrow"),
    "polars": pl.read_csv,
    "polars-lazy": pl.scan_csv,
    "arrow": pyarrow.csv.read_csv,
}
WORDS = ["refund invoice card", "crash error broken", "login password reset"]


def write_tickets(path, is_lossy=False):
    """With `is_lossy`, data frame libraries parse some categories into other values."""
    rng = np.random.default_rng(0)
    lines = ["Message Text,Plan,Seats,Weight,User,Paid,Zip,Region,Label"]
    for index in range(60):
        plan, seats, user, paid, zip_code, region = rng.integers(3, size=6)
        cells = [
            f"please help {WORDS[index % 3]} case {index}",
            ["pro", " free", ""][plan],
            ["1", "20", "?"][seats],
            f"{rng.random():.3f}" if index % 7 else "",
            ["17", "23", ""][user],
            ["TRUE", "FALSE", "TRUE"][paid] if is_lossy else "yes",
            ["01067", "10115", "04109"][zip_code] if is_lossy else "x",
            ["NA", "EU", "AS"][region] if is_lossy else "EU",
            str(index % 3),
        ]
        lines.append(",".join(cells))
    path.write_text("\n".join(lines))
    return path


def predict_probabilities(model, inputs):
    return pa.Table.from_batches(sf.predict(model, inputs))["probability"].to_pylist()


@pytest.mark.parametrize("read_frame", READERS.values(), ids=READERS)
def test_frame_trains_and_featurizes_like_its_file(read_frame, tmp_path):
    path = write_tickets(tmp_path / "tickets.csv")
    expected, actual = sf.train(path), sf.train(read_frame(path))
    assert repr(actual) == repr(expected)
    assert predict_probabilities(actual, path) == predict_probabilities(expected, path)
    for name, inputs in {"file": path, "frame": read_frame(path)}.items():
        sf.featurize(inputs, tmp_path / f"{name}.npz")
    assert (load_npz(tmp_path / "file.npz") != load_npz(tmp_path / "frame.npz")).nnz == 0


@pytest.mark.filterwarnings("ignore:.*same content")
@pytest.mark.parametrize("read_frame", READERS.values(), ids=READERS)
def test_model_reads_a_frame_like_its_training_file(read_frame, tmp_path):
    path = write_tickets(tmp_path / "tickets.csv", is_lossy=True)
    sf.train(path).save(tmp_path / "model")
    model, frame = sf.load(tmp_path / "model"), read_frame(path)
    expected = predict_probabilities(model, path)
    assert predict_probabilities(model, frame) == expected
    assert sf.evaluate(model, frame) == sf.evaluate(model, path)
    assert model.predict_proba(frame).max(axis=1).tolist() == expected
    assert model.score(frame, [0, 1, 2] * 20) == 1
    labels = [item.label for item in sf.Explainer(model).contributions(frame)]
    assert labels == ["0", "1", "2"] * 20


def test_frame_without_a_header_is_matched_by_position(tmp_path):
    (path := tmp_path / "a.csv").write_text("spam,cheap pills now\nham,lunch at noon\n" * 3)
    model, frame = sf.train(path, label="1", has_header=False), pd.read_csv(path, header=None)
    assert model.predict(frame).tolist() == ["spam", "ham"] * 3
    assert sf.train(frame, label="1").predict(frame).tolist() == ["spam", "ham"] * 3


def test_ids_come_from_the_index_and_cells_may_have_mixed_types():
    frame = pd.DataFrame(
        {
            "text": pd.Series(["cheap pills \ud800", 404], dtype=object),
            "label": pd.Categorical(["spam", "ham"]),
        }
    )
    model = sf.train(frame)
    [batch] = sf.predict(model, frame)
    assert batch.select(["id", "label"]).to_pydict() == {
        "id": ["row:1", "row:2"],
        "label": ["spam", "ham"],
    }
    [batch] = sf.predict(model, frame.iloc[::-1])
    assert batch["id"].to_pylist() == ["1", "0"]
    assert list(sf.predict(model, frame.iloc[:0])) == []


def test_frame_is_featurized_into_shards(tmp_path):
    frame = pd.read_csv(write_tickets(tmp_path / "tickets.csv"))
    sf.featurize(frame, f"{tmp_path}/shards/", "table", n_jobs=1)
    assert sf.train(tmp_path / "shards").score(frame, frame["Label"]) == 1
    with pytest.raises(sf.SparsefeatError, match="overwrite"):
        sf.featurize(frame.assign(Label=1 - frame["Label"]), f"{tmp_path}/shards/", "table")


def test_file_options_are_rejected_for_a_frame():
    with pytest.raises(sf.SpecError, match="encoding= applies only to files"):
        sf.train(pa.table({"text": ["a"], "label": ["b"]}), encoding="cp1252")


def test_featurizer_accepts_a_lazy_frame():
    actual = sf.Featurizer().transform(pl.LazyFrame({"text": WORDS}))
    assert (actual != sf.Featurizer().transform(WORDS)).nnz == 0
