import pyarrow as pa
import pytest

import sparsefeat as sf

TEXTS = ["cheap pills now", "lunch at noon", "cheap watches here", "meeting at ten"]


def build_table(labels, suffix=""):
    return pa.table({"text": [text + suffix for text in TEXTS], "label": labels})


def evaluate_labels(training_labels, test_labels, **options):
    model = sf.train(build_table(training_labels), **options)
    return sf.evaluate(model, build_table(test_labels, " again"))


@pytest.mark.parametrize("placeholder", [-1, -1.0, "-1.0", "?", "N/A", "unlabeled"])
@pytest.mark.parametrize("classes", [[1, 0], ["spam", "ham"]])
def test_split_of_placeholders_has_no_labels(classes, placeholder):
    with pytest.raises(sf.InputError, match="No row of the input has a label"):
        evaluate_labels(classes * 2, [placeholder] * 4)


def test_regression_split_of_placeholders_has_no_labels():
    with pytest.raises(sf.InputError, match="No row of the input has a label"):
        evaluate_labels([4.5, 0.5, 4.1, 0.2], [-1] * 4, task="regression")


def test_placeholders_among_labels_are_left_out():
    with pytest.warns(sf.SparsefeatWarning, match="2 rows have no label"):
        metrics = evaluate_labels([1, 0, 1, 0], [1, 0, -1, -1])
    assert (metrics["accuracy"], metrics["rows"], metrics["unlabelled_rows"]) == (1, 2, 2)


def test_minus_one_is_a_label_if_it_is_a_class():
    assert evaluate_labels([1, -1, 1, -1], [-1] * 4)["accuracy"] == 0.5


def test_signed_labels_are_not_taken_for_placeholders():
    with pytest.raises(sf.InputError, match="labels -1 and 1"):
        evaluate_labels([1, 0, 1, 0], [1, -1, 1, -1])


def test_refitted_model_keeps_its_input_schema(tmp_path):
    table = build_table(["spam", "ham"] * 2).rename_columns(["message", "queue"])
    sf.train(table, text="message", label="queue").save(tmp_path / "model")
    model = sf.load(tmp_path / "model").fit({"message": TEXTS}, ["ham", "spam"] * 2)
    metrics = sf.evaluate(model, table)
    assert (metrics["accuracy"], metrics["rows_in_training"]) == (0, None)
