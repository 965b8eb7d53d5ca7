import pytest

import sparsefeat as sf
from sparsefeat.io.formats import text_reader


def test_lines_keep_their_numbers(read_columns):
    columns, _ = read_columns("t.txt", "\ufeffOne, two\r\n\r\nthree\rfour\u2028five \n007\n\n \n")
    assert columns["text"] == ["One, two", "", "three four\u2028five", "007"]
    assert columns["id"] == [f"t.txt:{line}" for line in (1, 2, 3, 4)]


def test_line_files_are_labeled_by_name(save_file):
    table = sf.read([save_file("pos.txt", "good\n"), save_file("neg.txt", "bad\n")]).table()
    assert table["label"].to_pylist() == ["pos", "neg"]


def test_fasttext(read_columns):
    regular = "__label__007\vone two\n__label__b\tthree\n"
    columns, _ = read_columns("t.txt", regular)
    assert (columns["label"], columns["text"]) == (["007", "b"], ["one two", "three"])
    columns, problems = read_columns(
        "t.txt", regular + "no label\nlast __label__c\n__label__a __label__b x\n"
    )
    assert columns["label"] == [["007"], ["b"], None, ["c"], ["a", "b"]]
    assert columns["text"] == ["one two", "three", "no label", "last", "x"]
    assert not problems


@pytest.mark.parametrize("suffix", ["", "no label\n"])
def test_fasttext_label_keeps_no_break_space(read_columns, suffix):
    columns, _ = read_columns("t.txt", f"__label__New\u00a0York tall towers\n{suffix}")
    assert (columns["label"][0], columns["text"][0]) == ("New\u00a0York", "tall towers")


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        ("Well, yes.\nOh, no.\n", "text id"),
        ("M,0.4\nF,0.5\n", "1 2 id"),
        ("ham\tHi there\nspam\tWin\nham\tOk\n", "1 2 id"),
        ("label,text\nham,Hi there\n", "label text id"),
        ('{"body": "a"}\n', "body id"),
        ("{laughs} Hello\n", "text id"),
    ],
)
def test_the_format_of_a_file_without_extension(read_columns, content, columns):
    assert " ".join(read_columns("data", content)[0]) == columns


@pytest.mark.parametrize("block_bytes", [16, 2**20])
def test_parallel_files(save_file, check_splits, monkeypatch, block_bytes):
    monkeypatch.setattr(text_reader, "BLOCK_BYTES", block_bytes)
    english = [f"line {number}" for number in range(30)]
    german = ["", *(f"die Zeile\tNummer {number}" for number in range(1, 29)), ""]
    en, de = (
        save_file("c.en", "\n".join(english) + "\n\n\n"),
        save_file("c.de", "\r\n".join(german) + "\r\n"),
    )
    for paths in [{"en": en, "de": de}, [f"de={de}", f"EN={en}"]]:
        source = sf.read(paths)
        assert source.table().select(["en", "de"]).to_pydict() == {"en": english, "de": german}
        assert len(check_splits(source, 100)) > 3


def test_parallel_files_of_unequal_length(save_file):
    source = sf.read({"en": save_file("c.en", "a\n" * 30), "de": save_file("c.de", "b\n" * 21)})
    with pytest.raises(sf.InputError, match=r"c\.en has 30, .*c\.de has 21"):
        source.table()
    with pytest.raises(sf.InputError, match=r"c\.en has 30, .*c\.de has 21"):
        [split.table() for split in source.splits(10)]


def test_a_path_with_an_equals_sign_is_a_path(save_file, tmp_path, monkeypatch):
    save_file("year=2024", "a\n")
    monkeypatch.chdir(tmp_path)
    assert sf.read("year=2024").columns == ["text", "id"]
