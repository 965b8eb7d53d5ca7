import numpy as np
import pyarrow as pa
import pytest

import sparsefeat as sf
from sparsefeat.cli import main

RNG = np.random.default_rng(0)
FINE = RNG.integers(12, size=300)
NOISE = RNG.integers(12, size=300)
TEXTS = [f"message number {index} was sent" for index in range(300)]


def name_codes(codes, prefix):
    return [f"{prefix}{code}" for code in codes]


def list_fields(columns, labels=FINE // 4, **options):
    model = sf.train(
        pa.table({**columns, "queue": name_codes(labels, "q")}), label="queue", **options
    )
    return set(model[0].plan.fields)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("topic", name_codes(FINE, "t")),
        ("topic", FINE),
        ("topic", name_codes(FINE, "card payment issue ")),
        ("topic", name_codes(np.where(np.arange(300) < 2, NOISE, FINE), "t")),
        ("topic", [None if index % 5 == 0 else f"t{code}" for index, code in enumerate(FINE)]),
        ("sub_queue", ["other" if code % 4 == 0 else f"t{code}" for code in FINE]),
        ("department", name_codes(FINE // 8, "d")),
    ],
    ids=["names", "numbers", "phrases", "mislabeled", "missing", "ambiguous", "coarser"],
)
def test_another_level_of_the_label_is_not_a_feature(name, cells):
    with pytest.warns(sf.SparsefeatWarning, match=f"versions of the label: '{name}'"):
        fields = list_fields({"message": TEXTS, name: cells, "plan": name_codes(NOISE, "p")})
    assert fields == {"message", "plan"}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "columns",
    [
        {"message": TEXTS, "shop": name_codes(np.where(np.arange(300) % 5, FINE, NOISE), "s")},
        {"size": FINE, "plan": name_codes(NOISE, "p")},
        {"has_fur": name_codes(FINE // 8, "f"), "plan": name_codes(NOISE, "p")},
        {"product": name_codes(FINE, "p")},
        {"message": name_codes(FINE, "one of a few messages "), "plan": name_codes(NOISE, "p")},
    ],
    ids=["predictive", "measurement", "attribute", "only-column", "repeated-text"],
)
def test_legitimate_columns_stay(columns):
    assert list_fields(columns) == set(columns)


def test_repeated_label_option_does_not_leak(tmp_path, capsys):
    (path := tmp_path / "a.csv").write_text("text,topic,verdict\na b,x,spam\nc d,y,ham\n")
    arguments = [str(path), "--label", "topic", "--label", "verdict", "-o", str(tmp_path / "m")]
    assert main(["train", *arguments]) == 1
    assert "--label" in capsys.readouterr().err
