import csv
import io
import random

import pytest

import sparsefeat as sf
from sparsefeat import limits


@pytest.mark.parametrize(
    "dialect",
    [
        {"quotechar": "'"},
        {"quotechar": "'", "quoting": csv.QUOTE_ALL},
        {"doublequote": False, "escapechar": "\\"},
        {"doublequote": False, "escapechar": "\\", "quoting": csv.QUOTE_ALL},
        {"doublequote": False, "escapechar": "\\", "quotechar": "'", "quoting": csv.QUOTE_ALL},
        {},
    ],
    ids=str,
)
@pytest.mark.parametrize("separator", ",;\t")
def test_csv_module_dialects_round_trip(save_file, check_splits, dialect, separator):
    rng, buffer = random.Random(0), io.StringIO()
    fragments = ["word", " a ", "it's", '"', separator, "\\", "é"]
    rows = [["ham", f"x{''.join(rng.choices(fragments, k=4))}x"] for _ in range(60)]
    csv.writer(buffer, delimiter=separator, **dialect).writerows([["label", "text"], *rows])
    source = sf.read(save_file("t.csv", buffer.getvalue()))
    assert [[row["label"], row["text"]] for row in source.table().to_pylist()] == rows
    assert len(check_splits(source, 200)) > 3


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (
            ["'Tis fine", "the dogs'", "'quoted'", "a"],
            ["'Tis fine", "the dogs'", "'quoted'", "a"],
        ),
        (["'a, b'", "it's", "'c\nd'"], ["a, b", "it's", "c\nd"]),
        ([r'"C:\temp\"', r"\\host\x"], ["C:\\temp\\", r"\\host\x"]),
        ([r'"say \"yes\""', r'"5\", flat"'], ['say "yes"', '5", flat']),
        ([r"a\, b", "c", "d"], ["a, b", "c", "d"]),
        (['"Dear Ann\nthanks, it works\nbest, Bob"'], ["Dear Ann\nthanks, it works\nbest, Bob"]),
    ],
)
def test_quotes_and_backslashes_in_cells(read_columns, cells, expected):
    content = "label,text\n" + "".join(f"a,{cell}\n" for cell in cells)
    assert read_columns("t.csv", content)[0]["text"] == expected


def test_late_backslash_escape(read_columns):
    content = "label,text\n" + "a,plain\n" * 40_000 + 'b,"say \\"yes\\", twice"\n'
    assert read_columns("t.csv", content)[0]["text"][-1] == 'say "yes", twice'


@pytest.mark.parametrize("separator", ",\t")
@pytest.mark.parametrize("position", [1, 15_000])
@pytest.mark.parametrize("distance", [1, 9])
@pytest.mark.parametrize("step", [1, -1], ids=["text_last", "text_first"])
def test_unbalanced_quotes_merge_no_rows(
    save_file, check_splits, separator, position, distance, step
):
    texts = ['"Complete"', *(f"ordinary message {index}" for index in range(position + 20))]
    texts[position], texts[position + distance] = '"Not closed', 'Not opened"'
    rows = [("label", "text"), *(("ham", text) for text in texts)]
    source = sf.read(save_file("t.csv", "".join(separator.join(r[::step]) + "\n" for r in rows)))
    assert source.table()["text"].to_pylist()[1:] == texts[1:]
    assert [(p.line, "quote" in p.cause) for p in source.problems] == [(position + 2, True)]
    check_splits(source, 100_000)


def test_group_names_above_headerless_table_are_skipped(read_columns):
    columns, problems = read_columns("t.tsv", "Values\t\n" + "spam\tWin now\nham\tAt ten\n" * 2)
    assert columns["1"] == ["spam", "ham"] * 2
    assert "'Values' stands above" in problems


def test_column_limit_is_inclusive(read_columns, monkeypatch):
    monkeypatch.setattr(limits, "TABLE_COLUMNS", 3)
    assert list(read_columns("t.csv", "a,b,c\n1,2,3\n")[0]) == ["a", "b", "c", "id"]
    with pytest.raises(sf.LimitError, match="more than 3 columns"):
        read_columns("t.csv", "a,b,c,d\n1,2,3,4\n")


@pytest.mark.parametrize(
    ("content", "line"),
    [
        ('text\nfirst\n"Not closed\nsecond\nNot opened"\n', 3),
        ('label,text\nham,"Dear Ann\nBye"\nspam,"Not closed\nham,x\nspam,Not opened"\n', 4),
        ('text,label\n"Dear Ann\nBye",ham\n"Not closed,ham\nNot opened",spam\n', 4),
        ('label,text\nham,a\nspam,"Not closed\nham\nham,b\nspam,Not opened"\n', 3),
        ('label,text\nham,a\nspam,"Not closed\nham,b,c\nspam,Not opened"\n', 3),
        ('id,text\nab,a\ncd,"Not closed\nef,Not opened"\n', 3),
    ],
)
def test_rows_that_quotes_may_have_merged_are_reported(save_file, content, line):
    source = sf.read(save_file("t.csv", content))
    source.table()
    assert [(p.line, "balance its quotes" in p.cause) for p in source.problems] == [(line, True)]


def test_multiline_prose_is_not_reported(read_columns):
    texts = ["Dear Ann\n\nthanks\nBob", "Dear Ann,\nthanks, it works\nbest, Bob"]
    texts.append("\n".join(["Roses, red"] * 9))
    content = "label,text\n" + "".join(f'ham,"{text}"\n' for text in texts)
    columns, problems = read_columns("t.csv", content)
    assert (columns["text"], problems) == (texts, "")
