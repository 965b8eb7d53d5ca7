"""Batches are bounded by rows, and the bounds change no row."""

import gzip
import json
import tracemalloc

import pytest

import sparsefeat as sf
from sparsefeat.io import inference
from sparsefeat.io.formats import delimited, jsonl, text_reader

BLANKS = "\n" * 100
CONTENTS = {
    "a.txt": f"first{BLANKS}" + "x\n" * 50 + f"{BLANKS}last{BLANKS} ",
    "a.csv": f'text,label\n"a{BLANKS}b",c{BLANKS}' + "x,y\n" * 50 + f"last,y{BLANKS}",
    "a.jsonl": BLANKS + '{"text": "x"}\n' * 50 + f'{BLANKS}{{"text": "last"}}{BLANKS}',
}


@pytest.mark.parametrize("name", CONTENTS)
def test_row_bound_changes_no_row(name, tmp_path, monkeypatch):
    (path := tmp_path / f"{name}.gz").write_bytes(gzip.compress(CONTENTS[name].encode()))
    expected = sf.read(path).table().to_pylist()
    monkeypatch.setattr(text_reader, "CHUNK_LINES", 8)
    batches = list(sf.read(path))
    assert [row for batch in batches for row in batch.to_pylist()] == expected
    assert max(map(len, batches)) <= 8


def test_omitted_blank_lines_still_pair_with_a_parallel_file(tmp_path, monkeypatch):
    (tmp_path / "a").write_text("x" + BLANKS)
    (tmp_path / "b").write_text("y\n" * 100)
    monkeypatch.setattr(text_reader, "CHUNK_LINES", 8)
    table = sf.read({"a": tmp_path / "a", "b": tmp_path / "b"}).table()
    assert table["a"].to_pylist() == ["x"] + [""] * 99


@pytest.mark.parametrize("name", ["a.txt", "a.csv", "a.jsonl"])
def test_line_longer_than_the_head_is_read_whole(name, tmp_path, monkeypatch):
    monkeypatch.setattr(text_reader, "HEAD_BYTES", 64)
    monkeypatch.setattr(text_reader, "HEAD_LINE_BYTES", 256)
    texts = ["věc€ " * 500 + "end", "short"]
    lines = {
        "a.txt": texts,
        "a.csv": ["text,label", *(f'"{text}",a' for text in texts)],
        "a.jsonl": [json.dumps({"text": text}) for text in texts],
    }
    (tmp_path / name).write_text("\n".join(lines[name]), "utf-8")
    assert sf.read(tmp_path / name).table()["text"].to_pylist() == texts


@pytest.mark.parametrize("ensure_ascii", [False, True])
def test_long_json_strings_are_decoded_in_pieces(read_columns, monkeypatch, ensure_ascii):
    monkeypatch.setattr(jsonl, "HEAD_LINE_BYTES", 256)
    text = 'a"\\u\n😀é' * 3000 + "€" * 2000
    records = [{"text": text, "size": 1}, {"text": None, "size": text}, {"tags": [text]}]
    content = "\n".join(json.dumps(record, ensure_ascii=ensure_ascii) for record in records)
    columns, _ = read_columns("a.jsonl", content)
    assert (columns["text"], columns["size"]) == ([text, None, None], ["1", text, None])
    assert columns["tags"] == [None, None, [text]]
    for ending in ('\\x"}', '\\u12"}', ""):
        with pytest.raises(sf.InputError, match="line 2: This is not valid JSON"):
            read_columns("b.jsonl", '{"text": "a"}\n{"text": "' + "a" * 300 + ending)


@pytest.mark.parametrize(
    ("name", "template"), [("a.csv", 'text,label\n"{}""",a\n'), ("a.jsonl", '{{"text": "{}😀"}}')]
)
def test_long_record_is_held_once(name, template, save_file, monkeypatch):
    size = 2**23
    for module in (text_reader, delimited, jsonl):
        monkeypatch.setattr(module, "HEAD_LINE_BYTES", 2**19)
    monkeypatch.setattr(inference, "INFERENCE_BYTES", 2**19)
    source = sf.read(save_file(name, template.format("a" * size)))
    source.table()
    tracemalloc.start()
    try:
        batches = iter(source)
        assert next(batches).nbytes > size
        assert tracemalloc.get_traced_memory()[0] < 1.5 * size
    finally:
        tracemalloc.stop()
