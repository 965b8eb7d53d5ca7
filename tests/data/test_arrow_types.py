"""Unusual Arrow and Polars columns give the same results as lists."""

import polars as pl
import pyarrow as pa
import pytest

import sparsefeat as sf

VALUES = [f"city{index}" for index in range(200)]


class ArrowStream:
    def __init__(self, data):
        self.__arrow_c_stream__ = data.__arrow_c_stream__


def encode_chunks(value_type):
    indices = pa.array(range(100), pa.int8())
    chunks = (pa.array(VALUES[start:][:100], value_type) for start in (0, 100))
    return pa.chunked_array([pa.DictionaryArray.from_arrays(indices, chunk) for chunk in chunks])


COLUMNS = {
    "string_view": (pa.array(VALUES, pa.string_view()), VALUES),
    "int8_dictionary": (encode_chunks(pa.string()), VALUES),
    "view_dictionary": (encode_chunks(pa.string_view()), VALUES),
    "stream": (ArrowStream(pa.chunked_array([VALUES])), VALUES),
    "polars_categorical": (pl.Series(VALUES, dtype=pl.Categorical), VALUES),
    "small_int128": (pl.Series([1, 2], dtype=pl.Int128), [1, 2]),
    "large_int128": (pl.Series([2**100, 2**100 + 1], dtype=pl.Int128), [2**100, 2**100 + 1]),
}


@pytest.mark.parametrize("name", COLUMNS)
@pytest.mark.parametrize("template", [sf.Unigram(), sf.Category("text")], ids=repr)
def test_column_equals_list(name, template):
    column, values = COLUMNS[name]
    featurizer = sf.Featurizer(template)
    expected = featurizer.transform({"text": values})
    for records in (column, {"text": column}):
        assert (featurizer.transform(records) != expected).nnz == 0


@pytest.mark.parametrize("name", COLUMNS)
def test_column_as_labels(name):
    column, values = COLUMNS[name]
    texts = list(map(str, values))
    model = sf.Pipeline(sf.Featurizer(n_features=2**12), sf.JointClassifier()).fit(texts, column)
    assert sorted(map(str, model.classes_)) == sorted(texts)


@pytest.mark.parametrize(
    "table",
    [
        ArrowStream(pa.table({"text": ["win now", "at ten"], "label": ["1", "2"]})),
        pl.DataFrame({"text": ["win now", "at ten"], "label": pl.Series([1, 2], dtype=pl.Int128)}),
    ],
    ids=["stream", "int128"],
)
def test_table_trains_and_predicts(table):
    assert list(map(str, sf.train(table).predict(table))) == ["1", "2"]
