"""Label sets in every input form give the same target."""

import json
import warnings
from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import sparsefeat as sf
from sparsefeat.workflows.label_cells import LabelSetFormat, detect_label_set_format, split_tags
from sparsefeat.workflows.options import InputOptions
from sparsefeat.workflows.roles import assign_roles
from sparsefeat.workflows.training_input import read_training_input

TAGS = [["offer"], ["health", "offer"], ["work"], ["health"], ["offer", "work"]] * 4
TEXTS = [f"note {index} about {' and '.join(tags)}" for index, tags in enumerate(TAGS)]
CLASSES = ["health", "offer", "work"]
FLAGS = {name: [int(name in tags) for tags in TAGS] for name in CLASSES}


def read_input(inputs, **options):
    return read_training_input(inputs, InputOptions.from_keywords(**options), None, "auto", None)


def read_labels(inputs, **options):
    return read_input(inputs, **options).target.labels.tolist()


@pytest.mark.parametrize("column", ["label", "labels", "Labels"])
def test_list_columns(tmp_path, column):
    columns = {"text": TEXTS, column: TAGS}
    pq.write_table(pa.table(columns), tmp_path / "a.parquet")
    pd.DataFrame(columns).to_json(tmp_path / "a.jsonl", orient="records", lines=True)
    for inputs in (*tmp_path.iterdir(), pd.DataFrame(columns), pl.DataFrame(columns)):
        assert read_labels(inputs) == TAGS


def test_empty_set_is_labeled_and_variants_merge(tmp_path):
    cells = [["Work", "work "], [], None, "work", ["work", "", None, "<b>"]]
    lines = [json.dumps({"text": "a b", "labels": cell}) for cell in cells]
    (tmp_path / "a.jsonl").write_text("\n".join(lines))
    assert read_labels(tmp_path / "a.jsonl") == [["work"], [], None, ["work"], ["<b>", "work"]]


@pytest.mark.parametrize(
    "format_cell",
    [", ".join, ";".join, "|".join, repr, json.dumps, lambda tags: f"<{'><'.join(tags)}>"],
)
def test_tag_cells_are_split_by_default(tmp_path, format_cell):
    frame = pd.DataFrame({"text": TEXTS, "label": map(format_cell, TAGS)})
    frame.to_csv(tmp_path / "a.csv", index=False)
    assert read_labels(tmp_path / "a.csv") == TAGS
    assert read_labels(frame, label_separator="") == frame["label"].tolist()


def test_explicit_separator():
    frame = pd.DataFrame({"text": TEXTS, "tags": map(" / ".join, TAGS)})
    assert read_labels(frame, label="tags", label_separator="/") == TAGS
    with pytest.raises(sf.SpecError, match="regression"):
        sf.train(frame, label="tags", label_separator="/", task="regression")


@pytest.mark.parametrize(
    "cells",
    [
        ["1", "1,5", "2", "2,5", "5"],
        ["Smith, John", "Smith, Jane", "Doe, John"],
        ["very good", "good", "bad", "very bad"],
        ["Arts, Crafts & Sewing", "Books"],
        ["<5", ">5", "[0, 5)"],
    ],
)
def test_class_names_are_not_split(cells):
    with warnings.catch_warnings(action="error"):
        assert detect_label_set_format(Counter(cells)) is None


def test_doubtful_cells_warn():
    with pytest.warns(sf.SparsefeatWarning, match="label_separator=','"):
        assert detect_label_set_format(Counter(["offer, health", "offer", "work"])) is None


def test_space_separated_tags():
    tags = ["a", "b", "c", "d", "e"]
    cells = [*tags, *(f"{x} {y}" for x in tags for y in tags if x < y)]
    assert detect_label_set_format(Counter(cells)) == LabelSetFormat(" ")
    rare_tags = [f"a rare{index} tag{index}" for index in range(6)]
    with pytest.warns(sf.SparsefeatWarning, match="label_separator=' '"):
        assert detect_label_set_format(Counter(cells + rare_tags)) is None


def test_list_literal_escapes():
    tags = ["café", 'say "hi"', "it's, too", "日本", "🙂"]
    for cell in (json.dumps(tags), json.dumps(tags, ensure_ascii=False), repr(tags)):
        assert split_tags(cell, ",") == tags


def test_indicator_columns():
    frame = pd.DataFrame({"text": TEXTS, **FLAGS}).astype({"work": bool})
    data = read_input(frame, label=CLASSES)
    assert data.target.labels.tolist() == TAGS
    assert not any(
        names for role, names in assign_roles(data, None, None).items() if role != "TEXT"
    )
    with pytest.raises(sf.InputError, match="'topic' has 'sales'"):
        sf.train(frame.assign(topic="sales"), label=["work", "topic"])


def test_indicator_rows_without_labels():
    frame = pd.DataFrame({"text": "a b", "a": [0, None, -1, 1], "b": [0, None, -1, None]})
    assert read_labels(frame, label=["a", "b"]) == [[], None, None, ["a"]]


def test_gmail_labels(tmp_path):
    headers = ['Inbox,Unread,"Tax, 2026",Work', "Archived,Category Updates", "Spam,\n Work"]
    messages = (
        f"From a@b.c Thu Jan  1 00:00:00 2026\nX-Gmail-Labels: {header}\nSubject: hi\n\nbody\n\n"
        for header in headers
    )
    (tmp_path / "all.mbox").write_text("".join(messages))
    expected = [["Tax, 2026", "Work"], [], ["Spam", "Work"]]
    assert read_labels(tmp_path / "all.mbox") == expected
    assert read_labels(tmp_path / "all.mbox", label="X-Gmail-Labels") == expected


def test_copies_of_label_sets_are_not_features():
    copies = {
        "tag_list": TAGS,
        "tag_text": [";".join(tags) for tags in TAGS],
        "first_tag": [tags[0] for tags in TAGS],
        "offer": FLAGS["offer"],
    }
    frame = pd.DataFrame({"text": TEXTS, "labels": TAGS, "region": ["n", "s"] * 10, **copies})
    with pytest.warns(sf.SparsefeatWarning, match="repeat the label"):
        roles = assign_roles(read_input(frame), None, None)
    assert [name for names in roles.values() for name in names] == ["text", "region"]


def test_only_empty_sets_are_rejected():
    table = pa.table({"text": TEXTS, "labels": pa.array([[]] * 20, pa.list_(pa.string()))})
    with pytest.raises(sf.InputError, match="empty set"):
        sf.train(table)


def test_column_named_labels_can_be_the_text(tmp_path):
    result = sf.featurize(pd.DataFrame({"labels": TEXTS}), tmp_path / "a.npz", text="labels")
    sf.featurize(pd.DataFrame({"labels": TEXTS}), tmp_path / "b.npz", model=result.model)
    for name in ("a.npz", "b.npz"):
        with np.load(tmp_path / name) as arrays:
            assert "labels" not in arrays


@pytest.mark.parametrize(
    "cell_counts",
    [
        {"bug": 30, "urgent": 5, "billing": 30, "bug urgent": 10, "billing urgent": 10},
        {"earn": 9, "grain": 2, "grain wheat": 1, "crude ship": 1, "corn grain oat": 1},
    ],
    ids=["few combinations", "combinations that occur once"],
)
def test_small_sample_of_space_separated_tags_warns(cell_counts):
    with pytest.warns(sf.SparsefeatWarning, match="label_separator=' '"):
        assert detect_label_set_format(cell_counts) is None
