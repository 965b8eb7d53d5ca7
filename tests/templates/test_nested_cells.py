"""KeyValue and Vector, from each kind of input."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import parquet

import sparsefeat as sf

RECORDS = [
    {"a": {"Color": "red", "weight": 2.5, "box": {"open": True}}, "v": [1.0, -2.0]},
    {"a": {"Color": "Blue", "tags": ["x", "y"], "count": 3}, "v": [0.0, 0.5]},
    {"a": None, "v": None},
    {"a": {"Color": "", "weight": None}, "v": [4.0, 8.0]},
]
EXPECTED = [
    {"a.color=red": 1, "a.weight": 2.5, "a.box.open=True": 1, "v[0]": 1, "v[1]": -2},
    {"a.color=Blue": 1, "a.tags=x": 1, "a.tags=y": 1, "a.count": 3, "v[1]": 0.5},
    {"v=missing": 1},
    {"v[0]": 4, "v[1]": 8},
]
TEMPLATE = sf.KeyValue("a") + sf.Vector("v")


def list_features(template, records):
    featurizer = sf.Featurizer(template, None, keep_names=True)
    matrix, names = featurizer.fit_transform(records), featurizer.get_feature_names_out()
    return [dict(zip(names[row != 0], row[row != 0], strict=True)) for row in matrix.toarray()]


def write_records(path, records):
    if path.suffix == ".parquet":
        parquet.write_table(pa.Table.from_pylist(records), path)
    else:
        path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


CONVERTERS = {
    "dicts": lambda directory: RECORDS,
    "pandas": lambda directory: pd.DataFrame(RECORDS),
    "flattened pandas": lambda directory: pd.json_normalize(RECORDS),
    "polars": lambda directory: pl.DataFrame(RECORDS),
    "arrow": lambda directory: pa.Table.from_pylist(RECORDS),
    "json text": lambda directory: [row | {"a": json.dumps(row["a"])} for row in RECORDS],
    "jsonl": lambda directory: sf.read(write_records(directory / "a.jsonl", RECORDS)),
    "parquet": lambda directory: sf.read(write_records(directory / "a.parquet", RECORDS)),
    "flattened dicts": lambda directory: CONVERTERS["jsonl"](directory).table().to_pylist(),
}


@pytest.mark.parametrize("name", CONVERTERS)
def test_each_input_gives_expected_features(name, tmp_path):
    records = CONVERTERS[name](tmp_path)
    assert list_features(TEMPLATE, records) == EXPECTED
    sf.check_template(TEMPLATE, records, workers=False)


def test_unfitted_featurizer_gives_expected_features():
    assert list(map(sf.Featurizer(TEMPLATE).features, RECORDS)) == EXPECTED


def test_arrow_map_gives_expected_features(tmp_path):
    cells = pa.array([{"x": 2.0, "y": -1.0}, None, {}], pa.map_(pa.string(), pa.float64()))
    table = pa.table({"a": cells})
    parquet.write_table(table, path := tmp_path / "map.parquet")
    for records in (table, pl.from_arrow(table), table.to_pandas(), sf.read(path)):
        assert list_features(sf.KeyValue("a"), records) == [{"a.x": 2, "a.y": -1}, {}, {}]


def test_dense_arrays_give_their_components():
    vectors = np.arange(1, 7, dtype=np.float32).reshape(3, 2)
    expected = [{"v[0]": first, "v[1]": second} for first, second in vectors]
    for column in (vectors, pl.Series(vectors), pd.Series(list(vectors))):
        assert list_features(sf.Vector("v"), {"v": column}) == expected


def test_scale_takes_only_the_numbers():
    model = sf.Pipeline(sf.Featurizer(sf.KeyValue("a"), keep_names=True), sf.Scale("absolute"))
    matrix = model.fit_transform({"a": [{"n": 8, "c": ["x", "x"]}, {"n": 2}]}).toarray()
    columns = dict(zip(model.get_feature_names_out(), matrix.T.tolist(), strict=True))
    assert columns == {"a.c=x": [2, 0], "a.n": [1, 0.25]}


@pytest.mark.parametrize(
    ("template", "cells", "message"),
    [
        (sf.KeyValue("c"), ["red"], "must hold dicts or JSON objects, got 'red'"),
        (sf.KeyValue("c"), [["ab", "cd"]], "must hold dicts"),
        (sf.KeyValue("c"), [{"x": np.inf}], "infinity"),
        (sf.Vector("c"), [[1, 2], [1, 2, 3]], "lengths 2 and 3"),
        (sf.Vector("c"), [[[1, 2], [3, 4]]], "one vector per record"),
        (sf.Vector("c"), [[1, np.inf]], "infinity"),
    ],
)
def test_invalid_cell_is_rejected(template, cells, message):
    with pytest.raises(sf.InputError, match=message):
        sf.Featurizer(template).fit_transform({"c": cells})


def test_stored_vector_length_is_enforced(tmp_path):
    sf.save(sf.Featurizer(sf.Vector("v")).fit(RECORDS), tmp_path / "model")
    with pytest.raises(sf.InputError, match="lengths 2 and 3"):
        sf.load(tmp_path / "model").transform([{"v": [1, 2, 3]}])
