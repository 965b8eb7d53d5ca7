"""The corpora of `accuracy.py`, as files for `train` and as plain rows for the peers."""

import csv
import gzip
import json
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
from harness import extract_corpus, get_corpus_path, get_temporary_directory

import sparsefeat as sf

ABALONE_COLUMNS = "sex length diameter height whole shucked viscera shell label"
ABALONE_TRAINING_ROWS = 3133
TEXT_FIELDS = ("from", "to", "sender", "subject", "body", "text")
SEEDS = range(5)
CHINESE = (
    "cjy cmn_hans cmn_hans_beijing cmn_hans_guiyang cmn_hans_harbin cmn_hans_nanjing "
    "cmn_hans_tianjin cmn_hant gan hak hsn nan wuu yue"
)


@cache
def load_declarations():
    """Return the 30 articles, in order, of each translation that has them all."""
    articles_by_language = defaultdict(dict)
    with gzip.open(get_corpus_path("udhr.jsonl.gz"), "rt", encoding="utf-8") as lines:
        for row in map(json.loads, lines):
            articles_by_language[row["language"]][row["article"]] = row["text"]
    return {
        k: [v[n] for n in sorted(v)]
        for k, v in sorted(articles_by_language.items())
        if len(v) == 30
    }


def load_short_texts(rng):
    lines = get_corpus_path("sms-spam.tsv").read_text("utf-8").rstrip("\n").split("\n")
    labels = {text: label for label, text in (line.split("\t", 1) for line in lines)}
    distinct = list(labels.items())
    rows = [distinct[i] for i in rng.permutation(len(distinct))]
    return rows[len(rows) // 4 :], rows[: len(rows) // 4]


def load_skewed_languages(rng):
    """Train on 20 / rank articles of a language, at least 2; test on 10 others of each."""
    articles, train, test = rng.permutation(30), [], []
    for rank, language in enumerate(rng.choice(list(load_declarations()), 50, replace=False), 1):
        rows = [(text, f"language {language}") for text in load_declarations()[language]]
        train += [rows[n] for n in rng.permutation(articles[10:])[: max(2, 20 // rank)]]
        test += [rows[n] for n in articles[:10]]
    return train, test


def load_chinese_articles(rng):
    """Tell the article, in four varieties that training did not see."""
    rows = [
        (text, f"article {n}")
        for variety in rng.permutation(CHINESE.split())
        for n, text in enumerate(load_declarations()[variety], 1)
    ]
    return rows[4 * 30 :], rows[: 4 * 30]


def load_chinese_varieties(rng):
    """Tell the variety, in ten articles that training did not see."""
    varieties = CHINESE.split()
    rows = [(load_declarations()[name][n], name) for n in rng.permutation(30) for name in varieties]
    return rows[10 * len(varieties) :], rows[: 10 * len(varieties)]


def write_csv(name, header, rows):
    path = get_temporary_directory() / f"{name}.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def write_seeded_splits(load_split):
    return [
        [
            write_csv(f"{load_split.__name__}-{seed}-{part}", ("text", "label"), rows)
            for part, rows in enumerate(load_split(np.random.default_rng(seed)))
        ]
        for seed in SEEDS
    ]


def write_abalone_split():
    rows = list(csv.reader(get_corpus_path("abalone.csv").read_text().split()))
    parts = rows[:ABALONE_TRAINING_ROWS], rows[ABALONE_TRAINING_ROWS:]
    return [[write_csv(f"abalone-{i}", ABALONE_COLUMNS.split(), p) for i, p in enumerate(parts)]]


def write_many_classes_split():
    """Give 10,000 short titles 2,000 arbitrary classes: only size and memory mean anything."""
    with gzip.open(get_corpus_path("cooking.train.jsonl.gz"), "rt", encoding="utf-8") as lines:
        rows = [(json.loads(line)["text"], f"class {i % 2000}") for i, line in enumerate(lines)]
    parts = rows[:10_000], rows[10_000:11_000]
    return [[write_csv(f"many-{i}", ("text", "label"), part) for i, part in enumerate(parts)]]


def get_archive_split(name):
    return [[extract_corpus(name) / part for part in ("train", "test")]]


def get_file_split(name):
    return [[get_corpus_path(f"{name}.{part}.jsonl.gz") for part in ("train", "test")]]


@dataclass(frozen=True)
class Corpus:
    """`get_splits` returns pairs of a training and a test path. A peer is a name and a variant."""

    task: str
    get_splits: Callable[[], list[list[Path]]]
    peers: tuple[str, ...]
    logistic_features: str | None = None


WORDS = ("LinearSVC unigrams", "LinearSVC words", "LinearSVC words+characters")
ALL_FEATURES = (*WORDS, "LinearSVC characters")
TREES = ("napkinXC words", "Omikuji words")
TAGGERS = (*TREES, "fastText ova", "OneVsRestClassifier words")
CORPORA = {
    **{
        name: Corpus("text", partial(get_file_split, name), WORDS, "words+characters")
        for name in ("banking77", "trec50", "thucnews-small")
    },
    **{
        name: Corpus("text", partial(get_archive_split, name), WORDS, "words")
        for name in ("spamassassin", "20newsgroups")
    },
    **{
        name: Corpus("text", partial(get_file_split, name), WORDS, "words")
        for name in ("enron-spam", "amazon")
    },
    "sms-spam": Corpus(
        "text", partial(write_seeded_splits, load_short_texts), ALL_FEATURES, "words+characters"
    ),
    "chinese-varieties": Corpus(
        "text", partial(write_seeded_splits, load_chinese_varieties), ALL_FEATURES, "characters"
    ),
    "50-languages": Corpus(
        "other", partial(write_seeded_splits, load_skewed_languages), ALL_FEATURES
    ),
    "chinese-articles": Corpus(
        "other", partial(write_seeded_splits, load_chinese_articles), ALL_FEATURES
    ),
    "abalone": Corpus("other", write_abalone_split, (), "table"),
    "enron-folders": Corpus("user classes", partial(get_file_split, "enron-folders"), WORDS[1:]),
    "2000-classes": Corpus("other", write_many_classes_split, ()),
    "reuters90": Corpus("label sets", partial(get_file_split, "reuters90"), TAGGERS),
    "cooking": Corpus("label sets", partial(get_file_split, "cooking"), TAGGERS),
    # With its 4,630 labels, the other two peers take many minutes.
    "finna": Corpus("label sets", partial(get_file_split, "finna"), TREES),
}


@cache
def read_table(path):
    return sf.read(path, types={"label": "text"} if path.suffix == ".csv" else None).table()


def list_label_sets(path):
    table = read_table(path)
    if "labels" in table.column_names:
        return table["labels"].to_pylist()
    return [[label] for label in table["label"].to_pylist()]


@cache
def write_peer_rows(path, has_user_classes):
    """Give the peers decoded text as JSON Lines, so that reading mail costs them no time."""
    output_path = get_temporary_directory() / f"peer-{abs(hash(path))}.jsonl"
    with output_path.open("w", encoding="utf-8") as file:
        for row, labels in zip(read_table(path).to_pylist(), list_label_sets(path), strict=True):
            text = "\n".join(row[field] or "" for field in TEXT_FIELDS if field in row)
            cells = [row[name] for name in ABALONE_COLUMNS.split()[:-1] if name in row]
            user = row["user"] if has_user_classes else None
            print(
                json.dumps({"text": text, "cells": cells, "labels": labels, "user": user}),
                file=file,
            )
    return output_path
