import bz2
import gzip
import io
import json
import lzma
import os
import pickle
import subprocess
import sys

import pytest

import sparsefeat as sf
from sparsefeat import limits
from sparsefeat.io.formats import text_reader

MAIL = "From: ann@example.org\nSubject: {}\n\nFrom here on\n"
MBOX = "From ann@example.org Sat Jan  3 01:05:34 2026\n" + MAIL + "\n"
FILES = {
    "t.csv": "Title\nlabel,text\n" + 'a,"x\nb,y\n"\n\n,\nb\nc,5" disk\n' * 30 + "Total,3\n",
    "t.tsv": 'ham\t"x\nspam\ty" z\n' * 50,
    "t.jsonl": '{"label": 1, "n": 0.5}\n\n{"label": "b"}\n' * 30,
    "t.txt": "one\n\ntwo\r\n" * 50 + "\n\ufeff",
    "t.train": "__label__a x\n__label__a __label__b y\n" * 30,
    "t.mbox": "".join(map(MBOX.format, range(30))),
}


@pytest.mark.parametrize("target_bytes", [1, 150])
@pytest.mark.parametrize("name", FILES)
def test_splits_concatenate_to_source(save_file, check_splits, name, target_bytes):
    assert len(check_splits(sf.read(save_file(name, FILES[name])), target_bytes)) > 2


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress])
@pytest.mark.parametrize("name", FILES)
def test_compression_changes_nothing_and_makes_one_split(
    save_file, read_columns, check_splits, name, compress
):
    expected = read_columns(name, FILES[name])[0]
    source = sf.read(save_file(name, compress(FILES[name].encode())))
    assert source.table().to_pydict() == expected
    assert len(check_splits(source, 10)) == 1


def test_small_files_are_grouped_into_splits(save_file, tmp_path, check_splits):
    for number in range(12):
        save_file(f"{number % 2}/{number}", MAIL.format(number) + "x" * 2000)
    assert len(check_splits(sf.read(tmp_path), 6000)) == 4


@pytest.mark.parametrize("name", ["t.csv", "t.jsonl", "t.txt"])
def test_source_is_reiterable_and_reports_progress(save_file, read_columns, monkeypatch, name):
    expected = read_columns(name, FILES[name])[0]
    monkeypatch.setattr(text_reader, "BLOCK_BYTES", 64)
    source = sf.read(save_file(name, FILES[name]))
    progress = [source.bytes_read for batch in source if batch.schema == source.schema]
    assert len(set(progress)) > 4
    assert progress == sorted(progress)
    assert source.bytes_read == source.total_bytes == len(FILES[name].encode())
    problems = source.problems
    assert source.table().to_pydict() == expected
    assert source.problems == problems
    assert pickle.loads(pickle.dumps(source)).table().to_pydict() == expected


def test_the_fingerprint_follows_the_input_and_the_options(save_file, monkeypatch):
    path = save_file("t.csv", "text,n\na,1\n")
    source = sf.read(path)
    (split,) = source.splits(100)
    monkeypatch.chdir(path.parent)
    assert sf.read("./t.csv").splits(100)[0].fingerprint == split.fingerprint
    assert sf.read(path, types={"n": "text"}).splits(100)[0].fingerprint != split.fingerprint
    os.utime(path, ns=(1, 1))
    assert sf.read(path).splits(100)[0].fingerprint != split.fingerprint
    with pytest.raises(sf.InputError, match="has changed since"):
        split.table()


def test_source_lists_and_checks_its_files(save_file):
    paths = {"en": save_file("c.en", "a\n"), "de": save_file("c.de", "b\n")}
    source = sf.read(paths)
    assert [file.path for file in source.files] == [str(path) for path in paths.values()]
    source.check_files_unchanged()
    source.check_files_visible()
    paths["de"].write_text("longer\n")
    with pytest.raises(sf.InputError, match=r"c\.de has changed since"):
        source.check_files_unchanged()
    for path in paths.values():
        path.unlink()
    source.check_files_unchanged()
    with pytest.raises(sf.InputError, match=r"c\.en was deleted"):
        source.check_files_visible()


@pytest.mark.parametrize("name", FILES)
def test_only_documents_are_parsed_in_python(save_file, name):
    path = save_file(name, FILES[name])
    assert sf.read(path).is_parsed_in_python == (name == "t.mbox")
    assert sf.read(path, format="text").is_parsed_in_python


def test_standard_input(monkeypatch):
    data = gzip.compress(b"label,text\nham,Hi\n")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
    source = sf.read("-").with_types({1: "text"})
    expected = [{"label": "ham", "text": "Hi", "id": "stdin:1"}]
    assert source.table().to_pylist() == source.splits(9)[0].table().to_pylist() == expected


def test_a_featurizer_takes_a_source(save_file):
    featurizer = sf.Featurizer(sf.Unigram())
    X = featurizer.fit_transform(sf.read(save_file("t.csv", "Text,label\nWin now,a\nHi,b\n")))
    assert (featurizer.transform(["Win now", "Hi"]) != X).nnz == 0


def test_resolve(save_file):
    source = sf.read(save_file("t.csv", "Ticket Body,Queue,n\na,b,1\n"))
    for variant in [" TICKET  body", "ticket_body", 1, "1"]:
        assert source.resolve(variant) == "ticket body"
    with pytest.raises(sf.InputError, match=r"t\.csv has no column 'queu'\. Did you mean 'queue'"):
        source.resolve("queu")
    with pytest.raises(sf.InputError, match="no header"):
        sf.read(save_file("u.csv", "a,1\nb,2\n")).resolve("text")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"format": "cvs"}, "Did you mean 'csv'"),
        ({"types": {"n": "float"}}, "'text' or 'number'"),
        ({"names": "label,text"}, "list of names"),
        ({"names": ["a", "A"]}, "distinct"),
        ({"encoding": "zlib"}, "Unknown encoding"),
        ({"separator": "::"}, "one ASCII character"),
        ({"decimal": ";"}, "decimal= must be"),
        ({"headers": ["Label"]}, "cannot be read as the column"),
    ],
)
def test_invalid_options_raise(read_columns, options, message):
    with pytest.raises(sf.SpecError, match=message):
        read_columns("t.csv", "text\na\n", **options)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.xlsx", b"PK\x03\x04\x14\0\0\0", "save the sheet as CSV"),
        ("t.png", b"\x89PNG\r\n\x1a\n" + bytes(100), "is not text"),
        ("t.csv.gz", gzip.compress(b"text\na\n")[:-6], "truncated"),
        ("t.parquet", b"PAR1", "cannot be read as Parquet"),
    ],
    ids=["workbook", "picture", "gzip", "parquet"],
)
def test_files_that_cannot_be_read(read_columns, name, content, message):
    with pytest.raises(sf.InputError, match=message):
        read_columns(name, content)


def test_a_missing_file_gets_the_nearest_name(save_file, tmp_path):
    save_file("train.csv", "")
    with pytest.raises(sf.InputError, match=r"Did you mean 'train\.csv'"):
        sf.read(tmp_path / "trian.csv")


def test_empty_file_is_reported(read_columns):
    columns, problems = read_columns("t.csv", "")
    assert (columns, problems.endswith("The file is empty.")) == ({"id": []}, True)


def test_decompression_bomb_raises(read_columns, monkeypatch):
    monkeypatch.setattr(limits, "TEXT_BYTES", 2**20)
    with pytest.raises(sf.LimitError, match="grows more than 1,000 times"):
        read_columns("t.txt.bz2", bz2.compress(b"some words\n" * 2**18))


@pytest.mark.parametrize("rest", [b"x" * 2**20, b'a,"' + b"b\n" * 2**19], ids=["line", "quote"])
def test_oversized_record_raises(read_columns, monkeypatch, rest):
    monkeypatch.setattr(limits, "TEXT_BYTES", 2**19)
    monkeypatch.setattr(text_reader, "BLOCK_BYTES", 2**16)
    with pytest.raises(sf.LimitError, match=r"line \d+: The record is longer than"):
        read_columns("t.csv", b"label,text\n" + b"a,b\n" * 300 + rest)


def test_an_oversized_mail_is_reported_and_not_fatal(save_file, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MESSAGE_BYTES", 1000)
    save_file("1", MAIL.format("big") + "word " * 1000)
    save_file("2", MAIL.format("small"))
    source = sf.read(tmp_path)
    assert source.table()["subject"].to_pylist() == ["big", "small"]
    assert ["larger than 1,000 bytes" in problem.cause for problem in source.problems] == [True]


def test_json_past_limits_raises(read_columns):
    with pytest.raises(sf.LimitError, match="leave nearly all"):
        read_columns("t.jsonl", "".join(json.dumps({f"k{n}": 1}) + "\n" for n in range(50_000)))
    with pytest.raises(sf.LimitError, match="nested more than"):
        read_columns("t.jsonl", '{"a":' * 50 + "1" + "}" * 50)


def test_reading_imports_neither_pandas_nor_the_writers(save_file):
    paths = [str(save_file(name, content)) for name, content in FILES.items()]
    script = (
        "import sys, sparsefeat as sf\n"
        "for path in sys.argv[1:]: sf.read(path).table()\n"
        "assert not {'pandas', 'scipy.sparse', 'sklearn'} & set(sys.modules)\n"
        "import sparsefeat.io.writers.write\n"
        "assert callable(sf.write)"
    )
    subprocess.run([sys.executable, "-c", script, *paths], check=True)
