from collections import Counter

import pyarrow as pa
import pytest

import sparsefeat as sf
from sparsefeat.data.target import Target
from sparsefeat.workflows.roles import infer_roles
from sparsefeat.workflows.task import is_continuous_target

ROWS = range(60)


@pytest.mark.parametrize(
    ("name", "cells", "role"),
    [
        ("note", [f"call me at {n}" for n in ROWS], "TEXT"),
        ("note", [f"今天天气很好{n}" for n in ROWS], "TEXT"),
        ("city", [["New York", "San Jose", "Oslo"][n % 3] for n in ROWS], "CATEGORIES"),
        ("age", [["10-14", "15-19", None][n % 3] for n in ROWS], "CATEGORIES"),
        ("size", [float(n * n) for n in ROWS], "NUMBERS"),
        ("paid", [float(n % 7) for n in ROWS], "NUMBERS"),
        ("shop_id", [float(n % 7) for n in ROWS], "CATEGORIES"),
        ("ticket id", [float(n * n) for n in ROWS], None),
        ("no", [n + 100.0 for n in ROWS], None),
        ("due date", [45000.5 + 3 * n for n in ROWS], "DATES"),
        ("salary", [45000.5 + 3 * n for n in ROWS], "NUMBERS"),
        ("version", [f"1.{n % 3}.{n % 2}" for n in ROWS], "CATEGORIES"),
        ("created", [f"2026-01-01 10:{n:02}" for n in ROWS], "DATES"),
        ("blank", pa.nulls(60, pa.string()), None),
    ],
)
def test_role_inference(name, cells, role):
    table = pa.table({name: cells, "text": ["hi"] * 60})
    roles = infer_roles(table, [name, "text"], None)
    assert next((candidate for candidate, names in roles.items() if name in names), None) == role


def test_label_copy_is_dropped_and_the_last_column_is_kept():
    table = pa.table(
        {
            "copy": [["No", "yes", "no", None][n % 4] for n in ROWS],
            "finer": ["abcd"[n % 4] for n in ROWS],
        }
    )
    with pytest.warns(sf.SparsefeatWarning, match="repeat the label: 'copy'"):
        roles = infer_roles(
            table, ["copy", "finer"], Target.from_arrow(pa.array(["ham", "spam"] * 30))
        )
    assert roles["CATEGORIES"] == ["finer"]


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["0", "1"] * 5, False),
        (["1.0", "2.0", "3.0"], False),
        ([str(n / 2) for n in range(1, 11)] * 9, False),
        ([str(n) for n in range(50)] * 3, False),
        ([f"{n:03}" for n in range(50)], False),
        (["1.5", "2.25", "7.1"], True),
        ([str(n * 997) for n in range(50)], True),
        ([str(n / 10) for n in range(30)] * 9 + ["NA", "unknown"], True),
    ],
)
def test_continuous_target_detection(labels, expected):
    assert is_continuous_target(Counter(labels)) == expected
