import json
from pathlib import Path

import mmh3
import numpy as np
import pyarrow.parquet as pq
import pytest
from scipy.sparse import load_npz
from sklearn.datasets import load_svmlight_file

import sparsefeat as sf


def column(namespace, word):
    return abs(mmh3.hash(word, mmh3.hash(namespace, signed=False))) % 2**20


def test_output_without_steps_has_all_hashed_columns(run, table):
    table("t.csv", "id,text,label", [("a", "Viagra viagra", "spam"), ("b", "", "")])
    run("featurize t.csv -o out/new/x.npz")
    X, saved = load_npz("out/new/x.npz"), np.load("out/new/x.npz")
    assert X.shape == (2, 2**20) and X[0, column("UNIGRAM", "viagra")] == 2
    assert saved["ids"].tolist() == ["a", "b"] and saved["labels"].tolist() == ["spam", ""]


def test_steps_on_the_sample(run, sample_mailbox):
    run("featurize -o x.npz --min-count 2 --select 500 --tfidf --normalize", sample_mailbox)
    X = load_npz("x.npz")
    assert X.shape == (150, 500)
    assert np.linalg.norm(X.toarray(), axis=1) == pytest.approx(1, abs=1e-5)


def test_saved_steps_give_test_rows_the_training_columns(run, table, tickets):
    table("train.csv", "text,label", [*tickets(), ("refund", "")])
    table("test.csv", "text,label", [tickets()[1], ("unheard of", "another")])
    run("featurize train.csv -o a.npz --select 8 --tfidf --save-model steps")
    before = Path("steps").read_bytes()
    run("featurize test.csv -o b.svm --model steps")
    X, y = load_svmlight_file("b.svm", zero_based=False)
    assert load_npz("a.npz").shape == (61, 8) and Path("steps").read_bytes() == before
    assert X.toarray()[0] == pytest.approx(load_npz("a.npz").toarray()[1])
    assert y.tolist() == [1, 2]
    assert json.loads(Path("b.svm.meta.json").read_text())["classes"][1:] == ["outage", "another"]


def test_formats(run, table):
    table("t.csv", "text,label", [("cheap pills", "-1"), ("lunch", "1")])
    for name in ("x.svm", "x.vw", "x.parquet"):
        run(f"featurize t.csv -o {name} --n-features 64")
    X, y = load_svmlight_file("x.svm", zero_based=False)
    assert X.shape == (2, 64) and y.tolist() == [-1, 1]
    assert Path("x.vw").read_text().startswith("-1 ")
    assert pq.read_table("x.parquet")["id"].to_pylist() == ["t.csv:1", "t.csv:2"]


def test_a_tables_numbers_are_written_as_they_are(run, table):
    table("t.csv", "size,colour", [(2.5, "red"), (40, "red")])
    run("featurize t.csv -o x.npz")
    assert sorted(load_npz("x.npz").data) == [1, 1, 2.5, 40]


def test_ids_follow_a_row_filter(run, table):
    rows = [(1, "same", "a"), (2, "same", "b"), (3, "same", "a"), (4, "other", "b")]
    Path("r.toml").write_text('template = "Unigram()"\nsteps = ["DropConflicts()"]')
    for extra, ids in (([], "134"), ([(0, "new", "")], "0134")):
        table("t.csv", "id,text,label", extra + rows)
        run("featurize t.csv --recipe r.toml -o x.npz")
        assert np.load("x.npz")["ids"].tolist() == list(ids)


def test_shards_equal_one_file_and_train(run, table, tickets):
    rows = [
        (text, label.upper() if at == 5 else label) for at, (text, label) in enumerate(tickets())
    ]
    table("t.csv", "note,team", [*rows, ("refund me", "")])
    options = "t.csv --label team --recipe text"
    run(f"featurize {options} -o x.npz")
    run(f"featurize {options} -o shards/ --jobs 2 --save-model steps")
    run("featurize t.csv --model steps -o again/")
    for folder in ("shards", "again"):
        assert abs(sf.load_shards(folder).stack() - load_npz("x.npz")).max() < 1e-6
    result = run("train shards -o m")
    assert "1 row has no label" in result.err and "60 rows" in result.out
    assert run("evaluate m t.csv --json").json["accuracy"] == 1


def test_shards_through_a_scheduler(run, trained):
    distributed = pytest.importorskip("distributed")
    local = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=1, processes=False, **local) as cluster:
        run(f"featurize train.csv --tfidf -o shards/ --scheduler {cluster.scheduler_address}")
        assert cluster.scheduler.n_tasks > 0
    run("featurize train.csv --tfidf -o x.npz")
    assert abs(sf.load_shards("shards").stack() - load_npz("x.npz")).max() < 1e-6


def test_plain_shards_train_too(run, run_failing, trained, table):
    run("featurize train.csv -o shards/")
    assert "--recipe" in run("train shards -o m").err
    assert run("predict m -", stdin="refund\n").labels == ["billing"]
    assert "takes no options" in run_failing("train shards -o m --tune")
    assert "another recipe" in run_failing("featurize train.csv -o shards --tfidf")
    run("featurize train.csv -o shards --tfidf --overwrite")
    table("t.csv", "text,label", [(f"w{n % 2}", n % 2 + n / 1000) for n in range(60)])
    run("featurize t.csv -o amounts/")
    run("train amounts -o m")
    assert run("evaluate m t.csv --json").json["r2"] > 0.9


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("-o x.txt", ".npz"),
        ("-o x.npz --select 5", "needs labels"),
        ("-o x.npz --model new", "--save-model"),
        ("-o x.npz --model m --tfidf", "--save-model"),
        ("-o x.npz --save-model x.npz", "would replace"),
        ("-o x.npz --score bns", "--select"),
    ],
)
def test_invalid_arguments_are_rejected(run_failing, trained, table, options, cause):
    table("t.csv", "text", [["a b"], ["c d"]])
    assert cause in run_failing(f"featurize t.csv {options}")


def test_spamassassin(run, unpacked):
    folder = unpacked("spamassassin")
    err = run("featurize -o x.npz", folder).err
    X, saved = load_npz("x.npz"), np.load("x.npz")
    assert X.shape == (6046, 2**20) and len(set(saved["ids"])) == 6046
    assert 1 <= len(err.splitlines()) <= 7 and "more alike" in err and str(folder) in err
    viagra = X[:, [column("UNIGRAM(body)", "viagra")]].nonzero()[0]
    assert len(viagra) > 20 and np.char.endswith(saved["labels"][viagra], "spam").mean() > 0.8


def test_mime_samples(run, unpacked):
    files = sorted(unpacked("mime-samples").rglob("*.eml"))
    result = run("featurize -v -o x.npz", *files)
    X, ids = load_npz("x.npz"), np.load("x.npz")["ids"].tolist()
    assert X.shape[0] == 74 and "74 rows" in result.out
    [row] = [at for at, name in enumerate(ids) if name.endswith("/japanese_iso_2022.eml")]
    assert X[row, column("UNIGRAM(body)", "す")] > 0


def read_sidecar(name):
    return json.loads(Path(f"{name}.meta.json").read_text())


def test_a_file_that_lacks_a_class_keeps_the_numbers(run, run_failing, table):
    table("a.csv", "text,label", [("one", "ham"), ("two", "news"), ("three", "spam")])
    table("b.csv", "text,label", [("one", "spam"), ("two", "news")])
    table("c.csv", "text,label", [("one", "spam"), ("two", "other")])
    run("featurize a.csv -o a.svm")
    run("featurize b.csv -o b.svm --save-model steps")
    run("featurize b.csv -o saved/b.svm --model steps")
    run("featurize b.csv -o listed/b.svm --classes ham,news,spam")
    for name in ("b.svm", "saved/b.svm", "listed/b.svm"):
        assert load_svmlight_file(name)[1].tolist() == [2, 1]
    assert "--classes" in run_failing("featurize c.csv -o c.svm")
    assert "'other' is not in" in run_failing("featurize c.csv -o c.svm --classes ham,spam")
    assert "--classes" in run_failing("featurize c.csv -o shards/ --classes ham,spam")


def test_classes_option_orders_numeric_labels_for_saved_steps_too(run, table):
    table("t.csv", "text,label", [("cheap pills", "-1"), ("lunch", "1")])
    run("featurize t.csv -o a.xgb --classes=-1,1 --save-model steps")
    run("featurize t.csv -o other/b.xgb --model steps")
    for name in ("a.xgb", "other/b.xgb"):
        assert load_svmlight_file(name)[1].tolist() == [0, 1]


def test_selected_features_are_named(run, table):
    table("t.csv", "text,label", [(f"{word} w{n}", word) for n in range(9) for word in "ab"])
    for name in ("x.npz", "x.svm", "x.vw", "x.parquet"):
        run(f"featurize t.csv -o {name} --select 2 --set bigrams=0")
    X, names = load_npz("x.npz").toarray(), np.load("x.npz")["names"].tolist()
    assert [names[row.argmax()] for row in X[:2]] == ["UNIGRAM:a", "UNIGRAM:b"]
    assert read_sidecar("x.svm")["names"] == read_sidecar("x.vw")["names"] == names
    assert json.loads(pq.read_schema("x.parquet").metadata[b"names"]) == names
    assert "UNIGRAM" not in Path("x.vw").read_text()


@pytest.mark.parametrize(
    "command",
    [
        "train data -o data/a.csv",
        "train data -o link.csv",
        "train linked -o data/a.csv",
        "train shards -o shards/sparsefeat-shards.json",
        "report a.model data -o data/a.csv",
        "featurize data -o data/a.csv --output-format vw",
        "featurize data -o x.npz --save-model data/a.csv",
    ],
)
def test_no_command_replaces_a_file_in_an_input_directory(command, run, run_failing, table):
    for name in ("data", "linked"):
        Path(name).mkdir()
    table("data/a.csv", "text,label", [("cheap pills", "spam"), ("lunch", "ham")] * 3)
    for name in ("link.csv", "linked/a.csv"):
        Path(name).symlink_to(Path("data/a.csv").absolute())
    run("featurize data -o shards/ -j 1" if "shards" in command else "train data -o a.model")
    before = Path("data/a.csv").read_bytes()
    assert "would replace" in run_failing(command)
    assert Path("data/a.csv").read_bytes() == before


def test_model_beside_its_input_is_replaced_but_library_input_is_not(run, table):
    Path("data").mkdir()
    table("data/a.csv", "text,label", [("cheap pills", "spam"), ("lunch", "ham")] * 3)
    for _ in range(2):
        run("train data -o data/a.model")
    with pytest.raises(sf.SpecError, match="would replace"):
        sf.featurize("data", "data/a.csv", output_as="vw")


def test_unknown_output_extension_names_the_output_option(run_failing, table, tickets):
    table("train.csv", "text,label", tickets())
    assert run_failing("featurize train.csv -o out.txt").endswith("or set --output-format.")
