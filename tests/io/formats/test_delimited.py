import csv
import io
import random

import pytest

import sparsefeat as sf

CLEAN = 'label,text,price\nham,"Café, at ten",1.5\nspam,Win now,20\nham,"Say ""hi""",\n'
EXPECTED = {
    "label": ["ham", "spam", "ham"],
    "text": ["Café, at ten", "Win now", 'Say "hi"'],
    "price": [1.5, 20, None],
    "id": ["t.csv:1", "t.csv:2", "t.csv:3"],
}


def rewrite_csv(**dialect):
    buffer = io.StringIO()
    csv.writer(buffer, **dialect).writerows(csv.reader(io.StringIO(CLEAN)))
    return buffer.getvalue()


VARIANTS = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.rstrip(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": rewrite_csv(delimiter="\t").encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-le"),
    "utf-32": CLEAN.encode("utf-32"),
    "cp1252": CLEAN.encode("cp1252"),
    "semicolons": rewrite_csv(delimiter=";").replace("1.5", "1,5"),
    "bars": rewrite_csv(delimiter="|"),
    "all quoted": rewrite_csv(quoting=csv.QUOTE_ALL),
    "sep line": "sep=:\n" + rewrite_csv(delimiter=":"),
    "header case": CLEAN.replace("label,text,price", " Label ,TEXT,Price "),
    "spaces after commas": CLEAN.replace("m,", "m, ").replace("l,t", "l, t"),
    "title": "Inbox report,,\n,,\n" + CLEAN,
    "comments": "# Exported today\n# By Ann\n" + CLEAN,
    "group names": "Mail,,Money\n" + CLEAN,
    "empty rows": CLEAN.replace("\nspam", "\n\n,,\n  \nspam") + ",,\n\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": CLEAN.replace("\n", ",\n").replace("price,", "price"),
    "totals": CLEAN + "Total,,21.5\n",
    "fence": f"```csv\n{CLEAN}```\n",
    "two files joined": CLEAN.replace("\nspam", "\n\ufefflabel,text,price\nspam"),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_file_variants_equal_clean_file(read_columns, name):
    assert read_columns("t.csv", VARIANTS[name])[0] == EXPECTED


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("title", "line 1: 'Inbox report' stands above"),
        ("totals", "line 5: The last row, 'Total'"),
        ("two files joined", "line 3: The header is repeated here"),
        ("cp1252", "It is not UTF-8 and was read as cp125"),
    ],
)
def test_skipped_rows_and_guesses_are_reported(read_columns, name, message):
    assert message in read_columns("t.csv", VARIANTS[name])[1]
    assert read_columns("t.csv", CLEAN)[1] == ""


@pytest.mark.parametrize("seed", range(20))
def test_csv_module_output_round_trips(save_file, check_splits, seed):
    rng = random.Random(seed)

    def generate_cell():
        return "<" + "".join(rng.choices('ab é,;\t"\n', k=rng.randrange(8))) + ">"

    rows = [[generate_cell(), generate_cell()] for _ in range(40)]
    buffer = io.StringIO()
    dialect = {"delimiter": rng.choice(",;\t"), "lineterminator": rng.choice(["\n", "\r\n"])}
    csv.writer(buffer, **dialect).writerows([["label", "text"], *rows])
    source = sf.read(save_file("t.csv", buffer.getvalue()))
    assert [[row["label"], row["text"]] for row in source.table().to_pylist()] == rows
    assert len(check_splits(source, 100)) > 3


@pytest.mark.parametrize("separator", ",\t")
def test_unmatched_quotes_do_not_merge_rows(read_columns, separator):
    texts = ['"Never closed', 'a 5" disk', '"Hi" she said', "plain"]
    content = "".join(f"ham{separator}{text}\n" for text in texts)
    assert read_columns("t.csv", content)[0]["2"] == texts


def test_unmatched_quotes_in_tsv_are_not_paired(read_columns):
    assert read_columns("t.tsv", 'ham\t"Hello\nspam\tbye"\nham\tok\n')[0]["2"] == [
        '"Hello',
        'bye"',
        "ok",
    ]


def test_a_row_with_too_many_cells_names_its_line(read_columns):
    with pytest.raises(sf.InputError, match=r"t\.csv, line 4: The row has 3 cells"):
        read_columns("t.csv", 'label,text\nham,"two\nlines"\nspam,win, now\n')


def test_a_short_row_is_kept_and_reported(read_columns):
    columns, problems = read_columns("t.csv", "label,text\nham,a\nspam\nham,b\n")
    assert columns["text"] == ["a", None, "b"]
    assert "line 3: The row has only 1 of 2 cells" in problems


@pytest.mark.parametrize(
    ("content", "names", "rows"),
    [
        ("M,0.4\nF,0.5\n", ["1", "2"], 2),
        ("sex,length\nM,0.4\nF,0.5\n", ["sex", "length"], 2),
        ("user,Hello there\nbot,Hi\nuser,Bye\n", ["1", "2"], 3),
        ("rare,This is quite a long sentence to name a column\na,b\nc,d\n", ["1", "2"], 3),
        ("ham,\nspam,Win\nham,Hi\n", ["1", "2"], 3),
        ("Report,\n,\nM,0.4\nF,0.5\n", ["1", "2"], 2),
        ("rare,See you at ten.\n" + "".join(f"a,b{n}\n" for n in range(12)), ["1", "2"], 13),
        ("sex,mass\n,kg\nM,1\nF,2\nM,3\n", ["sex", "mass"], 3),
        ("size,mass\nNA,NA\n1,1\n2,2\n3,3\n", ["size", "mass"], 4),
        ("ham,ok\nspam,win\nham,ok\n", ["1", "2"], 3),
        ("0,1,2\n5.5,6,7\n", ["0", "1", "2"], 1),
        ("country,2019,2020\nPeru,1.5,2.5\nChad,3.5,4.5\n", ["country", "2019", "2020"], 2),
        ("text\nOne, two\nThree, four\n", ["text"], 2),
        ('text,"unit\nprice"\na,1\n', ["text", "unit price"], 1),
        ("text,Text,,x\na,b,c,d\n", ["text", "text_2", "3", "x"], 1),
        ("label,text\n", ["label", "text"], 0),
    ],
)
def test_header_detection(read_columns, content, names, rows):
    columns, _ = read_columns("t.csv", content)
    assert list(columns) == [*names, "id"]
    assert len(columns["id"]) == rows


def test_uncertain_header_is_reported_and_can_be_overridden(read_columns):
    content = "colour,shape\nred,round\n"
    assert "line 1: This row was read as the header" in read_columns("t.csv", content)[1]
    assert read_columns("t.csv", content, has_header=False)[0]["1"] == ["colour", "red"]
    assert read_columns("t.csv", content, names=["A", "b"])[0]["a"] == ["colour", "red"]
    assert read_columns("t.csv", content, types={"1": "text"})[0]["1"] == ["colour", "red"]


def test_names_must_match_column_count(read_columns):
    with pytest.raises(sf.InputError, match=r"has 2 columns.*names= has 3"):
        read_columns("t.csv", "a,1\nb,2\n", names=["x", "y", "z"])


def test_the_index_that_pandas_writes_is_the_id(read_columns):
    assert read_columns("t.csv", ",size\n0,5\n1,6\n")[0] == {"id": ["0", "1"], "size": [5, 6]}


def test_late_bytes_of_another_encoding_are_read_and_reported(read_columns):
    columns, problems = read_columns("t.csv", b"label,text\n" + b"a,b\n" * 80_000 + b"a,caf\xe9\n")
    assert columns["text"][-1] == "café"
    assert "line 80002: Bytes that are not UTF-8" in problems


def test_one_invalid_byte_preserves_valid_utf8(read_columns):
    content = "label,text\na,žluťoučký\n".encode() + b"b,\xff\n"
    assert read_columns("t.csv", content)[0]["text"][0] == "žluťoučký"


@pytest.mark.parametrize("options", [{}, {"encoding": "windows-1251"}])
def test_cyrillic_code_page(read_columns, options):
    text = "Все люди рождаются свободными и равными в своем достоинстве и правах"
    assert read_columns("t.csv", f"label,text\na,{text}\n".encode("cp1251"), **options)[0][
        "text"
    ] == [text]


def test_utf16_by_name_needs_no_byte_order_mark(read_columns):
    assert read_columns("t.csv", CLEAN.encode("utf-16-le"), encoding="utf-16")[0] == EXPECTED


def test_files_with_other_columns_are_joined_by_name(save_file):
    source = sf.read(
        [save_file("a.csv", "text,n\nx,1\n"), save_file("b.csv", "Label;Text\nham;y\n")]
    )
    assert source.table().to_pylist() == [
        {"text": "x", "n": 1, "label": None, "id": "a.csv:1"},
        {"text": "y", "n": None, "label": "ham", "id": "b.csv:1"},
    ]
    assert "It lacks 'label'" in source.problems[0].cause
