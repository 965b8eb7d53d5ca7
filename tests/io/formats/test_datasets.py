"""Data sets as pyarrow, pandas and tar write them."""

import json
import os
import tarfile
from compression import zstd
from datetime import date

import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import dataset, parquet

import sparsefeat as sf

COLUMNS = {"text": ["Win, now", "At ten", "Café"], "label": ["spam", "a/b", "spam"]}


def read_records(path, **options):
    return sf.read(path, **options).table().drop_columns("id").to_pydict()


@pytest.mark.parametrize("file_format", ["parquet", "arrow", "csv"])
@pytest.mark.parametrize("template", [None, "part-0000{i}"])
def test_hive_partitions_match_pyarrow(tmp_path, check_splits, file_format, template):
    table = pa.table({**COLUMNS, "year": [2023, None, 2024]})
    layout = {"partitioning": ["label", "year"], "partitioning_flavor": "hive"}
    for directory in (tmp_path, tmp_path / "_temporary"):
        dataset.write_dataset(
            table, directory, format=file_format, basename_template=template, **layout
        )
    parquet.write_metadata(table.schema, tmp_path / "_common_metadata")
    expected = dataset.dataset(tmp_path, format=file_format, partitioning="hive").to_table()
    options = {"format": "csv"} if file_format == "csv" else {}
    assert read_records(tmp_path, **options) == expected.to_pydict()
    check_splits(sf.read(tmp_path, **options), 1)


def test_underscore_names_of_documents_are_read(save_file, tmp_path):
    save_file("_inbox/_a.txt", "hello")
    assert read_records(tmp_path) == {"text": ["hello"], "label": ["_inbox"]}


@pytest.mark.parametrize("create_writer", [pa.ipc.new_file, pa.ipc.new_stream])
@pytest.mark.parametrize("name", ["t.arrow", "data"])
def test_arrow_ipc(tmp_path, create_writer, name):
    views = pa.array(["spam", "a/b"], pa.string_view())
    labels = pa.DictionaryArray.from_arrays(pa.array([0, 1, 0], pa.int8()), views)
    table = pa.table({"text": pa.array(COLUMNS["text"], pa.string_view()), "label": labels})
    with create_writer(tmp_path / name, table.schema) as writer:
        writer.write_table(table, max_chunksize=2)
    assert read_records(tmp_path / name) == read_records(tmp_path) == COLUMNS
    assert sf.read(tmp_path / name).table()["id"][2].as_py() == f"{name}:3"


def test_zstd_frames(save_file, tmp_path):
    save_file("a.jsonl", '{"text": "a"}\n')
    data = zstd.compress(b'{"text": "b"}\n') + zstd.compress(b'{"text": "c"}\n')
    save_file("b.jsonl.zst", data)
    assert read_records(tmp_path) == {"text": ["a", "b", "c"]}
    with pytest.raises(sf.InputError, match="truncated"):
        read_records(save_file("b.jsonl.zst", data[:-3]))


@pytest.mark.parametrize("mode", ["w", "w:gz", "w:zst"])
def test_tar_hard_links(save_file, tmp_path, mode):
    save_file("corpus/b/own.txt", "own")
    for index in range(30):
        original = save_file(f"corpus/a/{index}.txt", f"text {index}")
        os.link(original, tmp_path / f"corpus/b/{99 - index}.txt")
    with tarfile.open(tmp_path / "corpus.tar", mode) as archive:
        archive.add(tmp_path / "corpus", "corpus")
    assert sf.read(tmp_path / "corpus.tar").table() == sf.read(tmp_path / "corpus").table()


def test_glob_pattern_equals_expanded_paths(save_file, tmp_path):
    paths = [save_file(f"{name}/[1].txt", name) for name in ("ham", "spam")]
    assert sf.read(tmp_path / "*" / "*.txt").table() == sf.read(paths).table()
    with pytest.raises(sf.InputError, match="no file or directory"):
        sf.read(tmp_path / "*.csv")


def test_shards_are_not_read_as_text(save_file, tmp_path):
    sf.featurize(save_file("a.txt", "hello"), f"{tmp_path}/features/", "text", n_jobs=1)
    with pytest.raises(sf.InputError, match="holds shards"):
        sf.read(tmp_path / "features")
    assert read_records(tmp_path) == {"text": ["hello"]}


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("orient", ["records", "index", "columns", "split", "table"])
def test_pandas_json_layouts(tmp_path, orient, indent):
    pd.DataFrame(COLUMNS).to_json(tmp_path / "t.json", orient=orient, indent=indent)
    assert COLUMNS.items() <= read_records(tmp_path / "t.json").items()


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("rows", [COLUMNS, list(zip(*COLUMNS.values(), strict=True))])
def test_json_splits_are_read_one_at_a_time(save_file, rows, indent):
    path = save_file("t.json", json.dumps({"train": rows, "test": [["a", "b"]]}, indent=indent))
    with pytest.raises(sf.InputError, match=r"'train'.*table=|'test', 'train'.*table="):
        read_records(path)
    assert read_records(path, table="train", names=["text", "label"]) == COLUMNS


def test_json_splits_inside_a_wrapper(save_file):
    path = save_file("t.json", '{"version": 1, "data": {"train": ["a"], "test": ["b", "c"]}}')
    assert read_records(path, table="test") == {"text": ["b", "c"]}


def test_decimal_identifiers_keep_their_digits(tmp_path):
    parquet.write_table(pa.table({"key": pa.array([2**70], pa.decimal128(38))}), tmp_path / "t.pq")
    assert read_records(tmp_path) == {"key": [str(2**70)]}


def test_one_json_object_is_one_record(save_file):
    path = save_file("t.json", json.dumps({"text": "a", "frames": [[1, 2]]}, indent=1))
    assert read_records(path) == {"text": ["a"], "frames": [[[1, 2]]]}


@pytest.mark.parametrize("suffix", ["xlsx", "ods"])
def test_workbook(tmp_path, suffix):
    pytest.importorskip("python_calamine")
    path = tmp_path / f"t.{suffix}"
    expected = {**COLUMNS, "zip": ["01067", "7", None], "n": [1.234, 2, None], "m": [1.5, 2, 3]}
    frame = pd.DataFrame({**expected, "m": ["1,5", "2", "3"], "day": [date(2024, 1, 2)] * 3})
    with pd.ExcelWriter(path) as writer:
        pd.DataFrame({"Notes": ["Exported"]}).to_excel(writer, sheet_name="Notes", index=False)
        frame.to_excel(writer, sheet_name="Data", index=False, startrow=2, startcol=1)
    assert read_records(path) == {**expected, "day": ["2024-01-02"] * 3}
    assert read_records(path, table="Notes") == {"notes": ["Exported"]}
    with pytest.raises(sf.InputError, match=r"\['Notes', 'Data'\]"):
        sf.read(path, table="Sheet1")


def test_delimited_text_with_workbook_extension(save_file):
    assert read_records(save_file("t.xls", "text\tn\na\t1\n")) == {"text": ["a"], "n": [1]}


def test_workbook_number_as_text_keeps_its_digits(tmp_path):
    pytest.importorskip("python_calamine")
    pd.DataFrame({"text": [1.234, "a"]}).to_excel(tmp_path / "t.xlsx", index=False)
    assert read_records(tmp_path / "t.xlsx") == {"text": ["1.234", "a"]}


@pytest.mark.parametrize("name", ["k=1/data", "part-00000-ab12.c000", "000000_0_copy_1"])
def test_delimited_parts_without_extension(save_file, tmp_path, name):
    save_file(name, "text,n\na,1\nb,2\n")
    assert read_records(tmp_path)["text"] == ["a", "b"]


def test_json_split_names_ignore_case(save_file):
    path = save_file("t.json", json.dumps({"Train": COLUMNS, "Test": COLUMNS}))
    assert read_records(path, table="Train") == COLUMNS


def test_data_frame_is_rejected_by_type():
    with pytest.raises(sf.SpecError, match="requires paths, not a DataFrame"):
        sf.read(pd.DataFrame(COLUMNS))


@pytest.mark.parametrize("template", ["part-0000{}", "part-r-0000{}", "part-0000{}-1f-c000.txt"])
def test_spark_text_output_has_a_row_per_line(save_file, tmp_path, check_splits, template):
    for index, content in enumerate(["Win, now\nAt ten\n", "", "", "", "Café\n"]):
        save_file(template.format(index), content)
    save_file("_SUCCESS", "")
    save_file(f"_temporary/{template.format(0)}", "uncommitted\n")
    assert read_records(tmp_path) == {"text": COLUMNS["text"]}
    check_splits(sf.read(tmp_path), 1)


def test_numbered_documents_are_not_spark_parts(save_file, tmp_path):
    save_file("part-00001.txt", "a\nb\n")
    assert read_records(tmp_path) == {"text": ["a\nb\n"]}


def test_part_with_one_row_has_the_format_of_the_others(save_file, tmp_path):
    save_file("part-00000", "a\t1\n")
    save_file("part-00001", "b\t2\nc\t3\nd\t4\n")
    assert read_records(tmp_path) == {"1": list("abcd"), "2": [1, 2, 3, 4]}


@pytest.mark.parametrize(
    "log", ["_delta_log/00000.json", "metadata/1-f.metadata.json", ".hoodie/a"]
)
def test_versioned_table_is_rejected(save_file, tmp_path, log):
    save_file(f"table/{log}", "{}")
    parquet.write_table(pa.table(COLUMNS), tmp_path / "table/part-00000.parquet")
    for path in (tmp_path, tmp_path / "table"):
        with pytest.raises(sf.InputError, match="Delta Lake, Hudi or Iceberg"):
            sf.read(path)


def test_int128_error_names_the_cast(tmp_path):
    pl = pytest.importorskip("polars")
    pl.DataFrame({"key": pl.Series([1], dtype=pl.Int128)}).write_parquet(tmp_path / "a.parquet")
    with pytest.raises(sf.InputError, match="Cast Int128 columns"):
        sf.read(tmp_path / "a.parquet")


def test_spark_text_partitions_give_the_label(save_file, tmp_path):
    save_file("label=a%2Fb/lang=en/part-00000-1f.c000.txt", "one\ntwo\n")
    assert read_records(tmp_path) == {"text": ["one", "two"], "label": ["a/b", "a/b"]}


def test_hive_default_separator(save_file, tmp_path):
    save_file("000000_0", "Win, now\1spam\nAt ten\1ham\nHi\1spam\n")
    assert read_records(tmp_path)["2"] == ["spam", "ham", "spam"]


@pytest.mark.parametrize(
    "content",
    [
        "text,label\na,x\nb,y\n\x1a",
        " text | label\n------+-------\n a    | x\n b    | y\n(2 rows)\n",
        "text,label\n----,-----\na,x\nb,y\n\n(2 rows affected)\n",
        "| text | label |\n|:---|---|\n| a | x |\n| b | y |\n",
    ],
)
def test_rules_and_footers_are_not_rows(read_columns, content):
    columns, problems = read_columns("a.csv", content)
    assert (columns["text"], columns["label"]) == (["a", "b"], ["x", "y"])
    assert "skipped" in problems


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "version https://git-lfs.github.com/spec/v1\nsize 1\n", "Git LFS pointer"),
        ("a.xls", "<html><table>\n<tr><td>a</td></tr>\n", "HTML or XML"),
        ("RMAIL", "BABYL OPTIONS: -*- rmail -*-\nVersion: 5\n", "Rmail store"),
    ],
)
def test_other_formats_are_named(read_columns, name, content, cause):
    with pytest.raises(sf.InputError, match=cause):
        read_columns(name, content)
