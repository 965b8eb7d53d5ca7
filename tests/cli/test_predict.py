import random
import sys
from pathlib import Path

import pytest
from sklearn.metrics import precision_recall_fscore_support

import sparsefeat as sf
from sparsefeat.cli.predict import escape_cell


def test_csv_has_ids_labels_and_the_models_probability(run, trained, table):
    table("new.csv", "id,text", [("007", "a refund"), ("b,2", "it is down")])
    result = run("predict m new.csv")
    assert result.out.startswith("id,label,probability\n") and not result.err
    expected = sf.load("m").predict_proba(["a refund", "it is down"]).max(axis=1)
    assert [row["id"] for row in result.rows] == ["007", "b,2"]
    assert result.labels == ["billing", "outage"]
    assert [float(r["probability"]) for r in result.rows] == pytest.approx(expected, abs=1e-6)


def test_text_under_another_name_or_in_another_form(run, table, tickets):
    table("t.csv", "review,label", tickets())
    run("train t.csv -o m")
    table("a.csv", "id,message", [(1, "a refund"), (2, "it is down")])
    table("b.csv", "title,body", [("a", "refund"), ("it is", "down")])
    Path("c.txt").write_text("Hi, a refund\nHelp, it is down\n")
    Path("d").mkdir()
    Path("d/1.eml").write_text("From: a@example.com\nSubject: refund\n\nPlease\n")
    Path("d/2.eml").write_text("From: a@example.com\nSubject: Help\n\nIt is down\n")
    for arguments in ("a.csv", "b.csv --text title --text body", "c.txt", "d"):
        assert run(f"predict m {arguments}").labels == ["billing", "outage"]
    assert run("predict m -", stdin="a refund\n").labels == ["billing"]


def test_mail_model_reads_lines(run, sample_mailbox):
    run("train -o m", sample_mailbox)
    bounce = "Delivery failed: the message could not be delivered to the recipient\n"
    assert run("predict m -", stdin=bounce).labels == ["spam/backscatter"]


def test_missing_columns_are_named(run, run_failing, table, tickets):
    rng = random.Random(0)
    table("t.csv", "text,amount,label", [(t, rng.random(), y) for t, y in tickets()])
    run("train t.csv -o m")
    table("new.csv", "text,amonut", [("refund", 1)])
    assert "Did you mean 'amonut'" in run_failing("predict m new.csv")
    table("new.csv", "title,body", [("refund", "now")])
    assert "--text" in run_failing("predict m new.csv")
    result = run("predict m -", stdin="refund my card payment\n")
    assert result.labels == ["billing"] and "lacks 'amount'" in result.err


def test_model_fitted_in_python(run, table, tickets):
    texts, labels = zip(*tickets(), strict=True)
    model = sf.Pipeline(sf.Featurizer(sf.Unigram("Body")), sf.JointClassifier())
    model.fit({"Body": list(texts)}, [int(y == "outage") for y in labels]).save("m")
    table("t.csv", "Body,label", [("refund", "0"), ("crash", "1.0")])
    metrics = run("evaluate m t.csv --json").json
    assert (metrics["accuracy"], metrics["rows_in_training"]) == (1, None)


def test_users_text_stays_text(run, table):
    labels = ["=cmd|x", "\x1b[31mred"]
    ids = ["=1+1", "+A1", "-2+3", "@SUM(1)", "a\x1b]0;x\x07", "a;=1", "-5", "-1.5e3", "a-b", "+"]
    table("t.csv", "id,text,label", [(i, f"w{n % 2}", labels[n % 2]) for n, i in enumerate(ids)])
    run("train t.csv -o m")
    result = run("predict m t.csv")
    guarded = ["'=1+1", "'+A1", "'-2+3", "'@SUM(1)", r"a\x1b]0;x\x07", "a;'=1"]
    assert [row["id"] for row in result.rows] == guarded + ids[6:]
    assert result.labels[:2] == ["'=cmd|x", r"\x1b[31mred"]
    assert "\x1b" not in run("evaluate m t.csv").out + run("evaluate m t.csv --json").out


def test_prefilter_matches_every_cell_that_needs_escaping():
    from sparsefeat.cli.predict import _format_cells
    from sparsefeat.data.arrow import from_strings

    rng = random.Random(0)
    alphabet = 'a1 =+-@;"\t\n\x1b\x85\xa0\u2028\u202e\u3000＝'
    cells = ["".join(rng.choices(alphabet, k=rng.randint(1, 4))) for _ in range(5000)]
    assert _format_cells(from_strings(cells)) == list(map(escape_cell, cells))


def test_metrics_match_scikit_learn(run, trained, table, tickets):
    rows = [(t, "outage" if n % 6 == 0 else y) for n, (t, y) in enumerate(tickets(90, seed=1))]
    table("test.csv", "text,label", rows)
    result, predicted = run("evaluate m test.csv --json"), run("predict m test.csv").labels
    precision, recall, _, support = precision_recall_fscore_support(
        [y for _, y in rows], predicted, average=None
    )
    assert not result.err and result.json["rows_in_training"] == 0
    assert (result.json["rows"], result.json["accuracy"]) == (90, 75 / 90)
    assert result.json["classes"] == {
        name: {"precision": precision[at], "recall": recall[at], "rows": support[at]}
        for at, name in enumerate(["billing", "outage"])
    }
    assert result.json["confusion"]["outage"] == {"billing": 15, "outage": 45}
    assert "83.33%" in run("evaluate m test.csv").out


def test_overlap_is_detected_by_content_only(run, trained, table, tickets):
    copied = [(f" {text}", "outage") for text, _ in tickets()[:7]]
    table("test.tsv", "message,label", tickets(20, seed=1) + copied, delimiter="\t")
    result = run("evaluate m test.tsv --json")
    assert result.json["rows_in_training"] == 7
    assert "7 of these 27 rows" in result.err and "7 of these" in result.json["warnings"][0]


def test_unknown_labels_count_as_errors(run, trained, table):
    table("test.csv", "text,label", [("refund", "biling"), ("crash", "outage")])
    result = run("evaluate m test.csv --json")
    assert result.json["accuracy"] == 0.5 and "Did you mean 'billing'" in result.err


def test_no_rows_give_a_header_alone(run, trained, table):
    table("new.csv", "text", [])
    assert run("predict m new.csv").out == "id,label,probability\n"
    assert run("predict m -", stdin="").out == "id,label,probability\n"


def test_invalid_arguments_are_rejected(run, run_failing, trained, table):
    table("new.csv", "text", [["refund"]])
    assert "no labels" in run_failing("evaluate m new.csv --json")
    assert "Cannot load new.csv" in run_failing("predict new.csv m")
    run("featurize new.csv -o x.npz --save-model f")
    assert "only makes features" in run_failing("predict f new.csv")


def test_interrupt_is_one_line(run, monkeypatch):
    def interrupted(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(sf, "train", interrupted)
    assert run("train x -o m", status=130).err.strip() == "Interrupted."


def test_progress_shows_on_a_terminal_only(run, trained, monkeypatch):
    assert not run("featurize train.csv -o x.npz").err
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert "Featurizing" in run("featurize train.csv -o x.npz").err
