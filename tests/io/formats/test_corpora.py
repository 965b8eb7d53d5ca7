import csv
import gzip
import json
from collections import Counter

import numpy as np
import pytest

import sparsefeat as sf


def test_sms_spam_keeps_unmatched_quotes(corpora, check_splits):
    source = sf.read(corpora / "sms-spam.tsv", names=["label", "text"])
    lines = (corpora / "sms-spam.tsv").read_text("utf-8").rstrip("\n").split("\n")
    assert len(lines) == 5574
    assert source.table()["text"].to_pylist() == [line.split("\t")[1].strip(" ") for line in lines]
    check_splits(source, 50_000)
    assert len(sf.read(corpora / "sms-spam.tsv").table()) == 5574


def test_breast_cancer_ranges_stay_categories(corpora):
    source = sf.read(corpora / "breast-cancer.csv")
    table = source.table()
    assert (len(table), source.problems) == (286, [])
    assert [name for name, kind in source.types.items() if kind == "number"] == ["deg-malig"]
    assert "?" in table["node-caps"].to_pylist()


@pytest.mark.parametrize(("name", "header"), [("abalone.csv", 0), ("leukemia.test.csv.gz", 1)])
def test_numbers_match_numpy_loadtxt(corpora, name, header):
    table = sf.read(corpora / name).table()
    columns = range(1, table.num_columns - 1)
    expected = np.loadtxt(corpora / name, delimiter=",", skiprows=header, usecols=columns)
    assert np.array_equal(np.transpose([table[index].to_pylist() for index in columns]), expected)


def test_movie_reviews_match_csv_module(corpora):
    with gzip.open(corpora / "movie-reviews.csv.gz", "rt", encoding="utf-8", newline="") as file:
        expected = [row["text"].strip(" \t\n") for row in csv.DictReader(file)]
    assert sf.read(corpora / "movie-reviews.csv.gz").table()["text"].to_pylist() == expected


def test_udhr_matches_json_module(corpora):
    with gzip.open(corpora / "udhr.jsonl.gz") as file:
        expected = [json.loads(line) for line in file]
    assert sf.read(corpora / "udhr.jsonl.gz").table().drop_columns("id").to_pylist() == expected


def test_every_mail_gives_a_row(corpora, unpacked):
    assert len(sf.read(corpora / "mime-samples.tar.xz").table()) == 74
    labels = Counter(sf.read(unpacked("spamassassin") / "test").table()["label"].to_pylist())
    assert (labels.total(), set(labels)) == (1496, {"ham/easy", "ham/hard", "spam"})


def test_multi30k(corpora):
    paths = {name: corpora / f"multi30k.{name}.gz" for name in ("en", "de", "cs")}
    assert len(sf.read(paths).table()) == 29_000
