import json
import random

import pyarrow as pa
import pytest
from pyarrow import parquet

import sparsefeat as sf
from sparsefeat.io import inference
from sparsefeat.io.formats import text_reader


def read_column(read_columns, cells, separator="\t", **options):
    content = f"text{separator}n\n" + "".join(f"a{separator}{cell}\n" for cell in cells)
    return read_columns("t.csv", content, **options)[0]["n"]


@pytest.fixture
def short_inference(monkeypatch):
    monkeypatch.setattr(inference, "INFERENCE_BYTES", 100)
    monkeypatch.setattr(text_reader, "BLOCK_BYTES", 100)


def test_ids_labels_and_users_stay_text(read_columns):
    columns, _ = read_columns("t.csv", "id,label,user,text\n007,NA,7,1\n7,1.0,7.0,2\n,null,,3\n")
    assert columns == {
        "id": ["007", "7", "t.csv:3"],
        "label": ["NA", "1.0", "null"],
        "user": ["7", "7.0", None],
        "text": ["1", "2", "3"],
    }


def test_labels_are_nfc_normalized(read_columns):
    assert read_columns("t.csv", "label,text\ncafe\u0301,a\ncafé ,b\n")[0]["label"] == [
        "café",
        "café",
    ]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "?", "NA", "", "n/a", "#DIV/0!", "NaN"], [1, *[None] * 6]),
        (["-1.5e3", "+2", ".5", "3.", "1.5e10"], [-1500, 2, 0.5, 3, 1.5e10]),
        (["1,5", "1,234"], [1.5, 1.234]),
        (["1.5", "1,234"], [1.5, 1234]),
        (["1,5", "-1.001"], [1.5, -1001]),
        (["1.234"], [1.234]),
        (["0,123", "1,234"], [0.123, 1.234]),
        (["1,234.5", "1,234,567", "12,34,567"], [1234.5, 1234567, 1234567]),
        (["1.234,5", "1\u00a0234,5", "1'234"], [1234.5, 1234.5, 1234]),
        (["１２", "−3", "inf"], [12, -3, float("inf")]),
        (["12 €", "-1.234,50\u00a0€", "€7", "3,- €", "8"], [12, -1234.5, 7, 3, 8]),
        (["$1,234", "-$2.5", "($3)", "$ (4.5)", "$.50", "$ -"], [1234, -2.5, -3, -4.5, 0.5, 0]),
        (["5%", "12,5 %", "(7%)", "1.234%"], [0.05, 0.125, -0.07, 12.34]),
        (["(3.5)", "4-", "10"], [-3.5, -4, 10]),
        (["–5", "\u200e-7\u200e%", "–"], [-5, -0.07, None]),
        (["CHF 1'200", "5 chf"], [1200, 5]),
    ],
)
def test_numbers(read_columns, cells, values):
    assert read_column(read_columns, cells) == values


@pytest.mark.parametrize(
    "cells",
    [
        ["10-14", "5-9", "?"],
        ["01234", "10115"],
        ["12345678901234567890", "1"],
        ["10²", "1"],
        ["1.2.3", "1"],
        ["0x1F", "1"],
        ["2024-01-02"],
        ["$5", "5 €"],
        ["$", "$$", "5"],
        ["5$3", "(-4)", "(4"],
    ],
)
def test_not_numbers(read_columns, cells):
    assert read_column(read_columns, cells) == cells


def test_floats_read_back_exactly(read_columns):
    rng = random.Random(0)
    values = [rng.gauss(0, 1) * 10 ** rng.randrange(-20, 20) for _ in range(500)]
    assert read_column(read_columns, map(repr, values)) == values


@pytest.mark.parametrize(("cell", "separator"), [("1,234", "\t"), ("1.234", ";")])
def test_an_ambiguous_number_needs_the_option(read_columns, cell, separator):
    with pytest.raises(sf.InputError, match=f"line 3: '{cell}' in column 'n' can mean 1234 or"):
        read_column(read_columns, ["7", cell], separator)
    assert read_column(read_columns, [cell], separator, decimal=cell[1]) == [1.234]
    assert read_column(read_columns, [cell], separator, decimal=",."[cell[1] == ","]) == [1234]


def test_decimal_mark_is_inferred_per_file(save_file):
    paths = [save_file("a.csv", "x;y\n1.234;2,5\n"), save_file("b.csv", "x,y\n1.234,2\n")]
    assert sf.read(paths).table()["x"].to_pylist() == [1234, 1.234]


def test_late_text_cell_makes_column_text_and_is_reported(read_columns, monkeypatch):
    monkeypatch.setattr(text_reader, "BLOCK_BYTES", 100)
    columns, problems = read_columns("t.csv", "text,n\n" + "a,1.50\n" * 200 + "b,about 3\n")
    assert columns["n"] == ["1.50"] * 200 + ["about 3"]
    assert "line 202: Column 'n' is read as text, because of 'about 3'" in problems


@pytest.mark.usefixtures("short_inference")
def test_text_cell_after_inference_requires_types(read_columns):
    content = "text,n\n" + "a,1\n" * 200 + "b,many\n"
    with pytest.raises(
        sf.InputError, match="line 202: 'many' in column 'n' is not a number"
    ) as error:
        read_columns("t.csv", content)
    assert "types={'n': 'text'}, or types={'n': 'number'}" in str(error.value)
    assert read_columns("t.csv", content, types={"N": "text"})[0]["n"][-1] == "many"
    columns, problems = read_columns("t.csv", content, types={"n": "number"})
    assert columns["n"][-2:] == [1, None]
    assert "line 202: 'many'" in problems


def test_a_test_file_takes_the_types_of_the_training_file(save_file):
    train = sf.read(save_file("train.csv", "zip,price,label\nSW1,2,a\n10115,3,b\n"))
    test = sf.read(save_file("test.csv", "Price,Zip\n?,10115\n"), types=train.types)
    assert test.table().to_pylist() == [{"price": None, "zip": "10115", "id": "test.csv:1"}]
    assert test.schema.field("price").type == pa.float64()


def dump_json_lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.mark.parametrize("block_bytes", [10, 2**20])
def test_json_values_of_changing_type_and_late_keys(read_columns, monkeypatch, block_bytes):
    monkeypatch.setattr(text_reader, "BLOCK_BYTES", block_bytes)
    content = dump_json_lines(
        {"Label": 1, "user": 7.0, "tags": ["a", "b"], "day": "2024-01-02", "zip": "12"},
        {"label": "1", "user": "7", "tags": "c", "id": 2**60 + 1},
        {"label": True, "meta": {"score": 0.5}, "frames": [[1, 2], [3.5]], "parts": [{"a": 1}]},
    )
    assert read_columns("t.jsonl", content)[0] == {
        "label": ["1", "1", "True"],
        "user": ["7", "7", None],
        "tags": [["a", "b"], ["c"], None],
        "day": ["2024-01-02", None, None],
        "zip": [12, None, None],
        "id": ["t.jsonl:1", str(2**60 + 1), "t.jsonl:3"],
        "meta.score": [None, None, 0.5],
        "frames": [None, None, [[1, 2], [3.5]]],
        "parts": [None, None, ['{"a": 1}']],
    }


def test_json_strings_are_typed_like_cells(read_columns):
    content = dump_json_lines({"n": "12.5", "zip": "01067"}, {"n": "n/a", "zip": "10115"})
    columns, _ = read_columns("t.jsonl", content)
    assert (columns["n"], columns["zip"]) == ([12.5, None], ["01067", "10115"])


def test_nonstandard_json(read_columns):
    content = '{"text":"a\tb","n":NaN}\n\n{"text":"\\ud800","n":"n/a"}\r\n{"n":2}'
    columns, _ = read_columns("t.jsonl", content)
    assert columns["text"] == ["a\tb", "?", None]
    assert columns["n"] == [None, None, 2]


def test_one_json_array(read_columns):
    assert read_columns("t.json", json.dumps([{"text": "a"}] * 2, indent=1))[0]["text"] == [
        "a",
        "a",
    ]


@pytest.mark.parametrize(
    "line", ['{"text": "b",}', '{"text":"b"}{"text":"c"}', "7", "[" * 2000], ids=len
)
def test_broken_json_names_its_line(read_columns, line):
    with pytest.raises(sf.InputError, match=r"t\.jsonl, line 21: "):
        read_columns("t.jsonl", '{"text":"a"}\n\n' * 10 + line)


@pytest.mark.usefixtures("short_inference")
def test_key_after_inference_is_reported_and_read_with_types(read_columns):
    content = dump_json_lines(*[{"text": "a"}] * 100, {"text": "b", "late": 1})
    assert "The key 'late' first appears late" in read_columns("t.jsonl", content)[1]
    assert read_columns("t.jsonl", content, types={"late": "number"})[0]["late"][-2:] == [None, 1]


def test_parquet_columns(tmp_path, check_splits):
    table = pa.table(
        {
            "Label": pa.array([1, 2]),
            "user": pa.array([7.0, None]),
            "colour": pa.array(["red", "red"]).dictionary_encode(),
            "text": pa.array(["a", None], pa.large_string()),
            "n": pa.array([1, None], pa.int8()),
            "key": pa.array([2**60 + 1, 1]),
            "point": pa.array([[1, 2], [3, 4]], pa.list_(pa.float32(), 2)),
            "meta": pa.array([{"ok": True}, {"ok": False}]),
        }
    )
    parquet.write_table(table, tmp_path / "t.parquet", row_group_size=1)
    source = sf.read(tmp_path / "t.parquet")
    assert source.table().to_pydict() == {
        "label": ["1", "2"],
        "user": ["7", None],
        "colour": ["red", "red"],
        "text": ["a", None],
        "n": [1, None],
        "key": [str(2**60 + 1), "1"],
        "point": [[1, 2], [3, 4]],
        "meta.ok": ["True", "False"],
        "id": ["t.parquet:1", "t.parquet:2"],
    }
    assert len(check_splits(source, 1)) == 2


def test_parquet_with_a_negative_row_count_in_its_footer(save_file, tmp_path):
    parquet.write_table(pa.table({"text": ["a"] * 37}), tmp_path / "whole.parquet")
    data = (tmp_path / "whole.parquet").read_bytes()
    # Thrift stores 37 as 74, and -37 as 73. The last such field is the row group's.
    before, _, after = data.rpartition(b"\x16\x4a")
    with pytest.raises(sf.InputError, match="cannot be read as Parquet"):
        sf.read(save_file("t.parquet", before + b"\x16\x49" + after)).table()


def test_parquet_that_has_fewer_rows_than_its_footer_says(save_file, tmp_path):
    parquet.write_table(pa.table({"text": ["a"] * 37}), tmp_path / "whole.parquet")
    data = (tmp_path / "whole.parquet").read_bytes().replace(b"\x16\x4a", b"\x16\x4c")
    with pytest.raises(sf.InputError, match="cannot be read as Parquet"):
        sf.read(save_file("t.parquet", data)).table()


@pytest.mark.parametrize("cache_bytes", [1000, 2**27])
def test_inference_covers_inference_bytes_with_short_cells(read_columns, monkeypatch, cache_bytes):
    monkeypatch.setattr(inference, "INFERENCE_BYTES", 10_000)
    monkeypatch.setattr(inference, "_CACHE_BYTES", cache_bytes)
    monkeypatch.setattr(text_reader, "BLOCK_BYTES", 1000)
    columns, _ = read_columns("t.csv", "a,b,c,d\n" + "1,2,3,4\n" * 1100 + "x,2,3,4\n" + "1,2,3,4\n")
    assert columns["a"] == ["1"] * 1100 + ["x", "1"]


def test_point_in_an_amount_is_ambiguous(read_columns):
    content = "text,price\na,1.200 €\nb,3 €\n"
    with pytest.raises(sf.InputError, match="decimal="):
        read_columns("t.csv", content)
    assert read_columns("t.csv", content, decimal=",")[0]["price"] == [1200, 3]
