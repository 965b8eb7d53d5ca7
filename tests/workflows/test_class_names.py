import pyarrow as pa
import pytest

import sparsefeat as sf

SETTINGS = {"class_name_rows": True}


@pytest.fixture
def rows():
    """Rows in time order. The class "cherry" occurs only in the second half."""
    labels = ["apple", "banana"] * 10 + ["apple", "banana", "cherry", "cherry"] * 5
    texts = [f"{label if index % 3 else 'fruit'} w{index}" for index, label in enumerate(labels)]
    return pa.table({"text": texts, "label": labels, "position": list(map(float, range(40)))})


def test_fold_scores_the_model_that_train_fits(rows):
    options = {"settings": SETTINGS, "ignore": "position"}
    first_fold = sf.cross_validate(rows, folds=3, time="position", **options)["folds"][0]
    model = sf.train(rows[:10], **options)
    expected = sf.evaluate(model, rows[10:20])
    assert first_fold["log_loss"] == pytest.approx(expected["log_loss"], rel=1e-3)


def test_tuning_fits_class_name_rows(rows, monkeypatch):
    row_counts, fit = [], sf.Pipeline.fit

    def record_row_count(self, records, target):
        row_counts.append(len(target))
        return fit(self, records, target)

    monkeypatch.setattr(sf.Pipeline, "fit", record_row_count)
    sf.train(rows, settings=SETTINGS, ignore="position", tune=True)
    assert set(row_counts) == {32 + 3, 40 + 3}
