"""`sparsefeat explain` and `sparsefeat report`."""

from pathlib import Path

import pytest
from selectolax.lexbor import LexborHTMLParser

import sparsefeat as sf
from sparsefeat.cli import main

HOSTILE = "[red]\x1b[2J\u202e"
TRAIN = "text,label\ncheap pills,spam\ncheap watch,spam\nlunch today,ham\nlunch at noon,ham\n"
TEST = f"id,text,label\na,cheap pills,ham\n{HOSTILE},noon lunch,ham\nc,watch,\n"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "train.csv").write_text(TRAIN, "utf-8")
    (tmp_path / "test.csv").write_text(TEST, "utf-8")
    sf.train("train.csv").save("m")
    capsys.readouterr()
    return lambda line: (main(line.split()), *capsys.readouterr())


def test_top_features_are_named_from_the_input(run):
    status, out, err = run("explain m --top 1")
    assert (status, "cheap" in out, "--features" in err) == (0, False, True)
    status, out, err = run("explain m train.csv --features --top 1 --class spam")
    assert (status, err, out.split()[0]) == (0, "", "spam")
    *_, column, name, rows = out.split()
    assert (name, rows) == ("UNIGRAM:cheap", "(2)")
    status, out, _ = run(f"explain m train.csv --column {column}")
    assert (status, out.split()[-2:]) == (0, ["UNIGRAM:cheap", "2"])


def test_records_are_explained_as_plain_text(run):
    status, out, err = run("explain m test.csv --rows 2")
    [score] = sf.load("m").decision_function(["cheap pills"])
    [[_, probability]] = sf.load("m").predict_proba(["cheap pills"])
    title = f"spam against ham: {score:+.4f} (probability {probability:.1%})"
    assert (status, out.splitlines()[:2]) == (0, ["a", title])
    assert r"[red]\x1b[2J\u202e" in out and out.replace("\n", "").isprintable()
    assert "first 2 records" in err
    assert run("explain m test.csv --record c --class ham")[1].startswith("c\nham against spam: -")


def test_a_report_flags_training_rows_and_counts_unlabeled_rows(run, tmp_path):
    status, _, err = run("report m test.csv -o out/r.html --train train.csv")
    assert status == 0 and "1 row has no label" in err
    page = LexborHTMLParser((tmp_path / "out" / "r.html").read_bytes())
    assert page.css_first(".warning b").text() == "1 of these 2 rows were in training"
    assert (page.css_first(".id").text(), len(page.css(".badge"))) == ("a", 1)
    assert "retraining the final estimator on 4 training rows" in page.text()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("explain m --column 99999", "numbered from 0 to"),
        ("explain m --class spma", "Did you mean 'spam'"),
        ("explain m --against ham", "need INPUT"),
        ("explain m test.csv --record z", "No record has the id 'z'"),
        ("explain test.csv", "not a sparsefeat model"),
        ("explain unfitted", "not fitted"),
        ("report unfitted test.csv", "not fitted"),
        ("report m test.csv -o m", "would replace m"),
        ("report m bare.csv", "has no labels"),
    ],
)
def test_errors_print_one_line(run, tmp_path, line, message):
    (tmp_path / "bare.csv").write_text("text\ncheap\n")
    sf.Pipeline(sf.Featurizer(), sf.JointClassifier()).save("unfitted")
    status, _, err = run(line)
    assert (status, len(err.splitlines())) == (1, 1) and message in err


def test_top_features_collapse_after_twelve_classes(run):
    rows = "".join(f"word{index % 14},class{index % 14}\n" for index in range(56))
    Path("many.csv").write_text(f"text,label\n{rows}")
    run("train many.csv -o many.model")
    run("report many.model many.csv -o many.html")
    section = Path("many.html").read_text("utf-8").split('id="features"')[1].split("</section>")[0]
    assert [html.count("<article>") for html in section.split("<details>")] == [12, 2]
    assert "--train" in section
