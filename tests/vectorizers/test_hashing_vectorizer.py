import gzip
import io
import json
import random

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.feature_extraction.text import HashingVectorizer
from support import reference

import sparsefeat as sf
from sparsefeat.vectorizers import analyzer

OPTIONS = [
    {},
    {"ngram_range": (1, 2)},
    {"ngram_range": (2, 4), "lowercase": False, "norm": "l1", "n_features": 1000},
    {"ngram_range": (1, 2), "stop_words": "english", "dtype": np.float32},
    {"ngram_range": (0, 1), "n_features": 16},
    {"binary": True, "n_features": 8},
    {"alternate_sign": False, "norm": None, "dtype": np.int32},
    {"dtype": np.int64},
    {"strip_accents": "unicode"},
    {"strip_accents": "ascii", "analyzer": "char_wb", "ngram_range": (2, 3)},
    {"analyzer": "char"},
    {"analyzer": "char", "ngram_range": (2, 5), "lowercase": False},
    {"analyzer": "char_wb", "ngram_range": (1, 3)},
    {"analyzer": "char_wb", "ngram_range": (4, 7), "dtype": np.float32, "norm": "l1"},
    {"token_pattern": r"[a-z]*", "ngram_range": (1, 2), "stop_words": ["the"]},
    {"tokenizer": lambda text: text.split("a"), "token_pattern": None, "ngram_range": (1, 3)},
    {"preprocessor": str.upper},
    {"analyzer": lambda text: [text[:3], text[3:].encode()]},
]
COMMON = [*"aAbΣσİIß_1é \t\n\x1c\x85\xa0\u2003\u0307\u0301'.\x00今😀ǅ", "the ", "and ", " ", "  "]


def assert_drop_in(documents, **options):
    expected = HashingVectorizer(**options).transform(documents)
    expected.eliminate_zeros()
    X = sf.HashingVectorizer(**options).transform(documents)
    assert (type(X), X.dtype, X.indices.dtype) == (type(expected), expected.dtype, np.int32)
    reference.assert_same(X, expected)


def make_random_texts(count):
    rng = random.Random(0)

    def character():
        point = rng.randrange(rng.choice([0x250, 0x3000, 0x110000]))
        return rng.choice(COMMON) if rng.random() < 0.7 or 0xD800 <= point < 0xE000 else chr(point)

    return ["".join(character() for _ in range(rng.randrange(60))) for _ in range(count)]


@pytest.mark.parametrize("options", OPTIONS, ids=lambda options: ",".join(options))
def test_arbitrary_unicode(options):
    assert_drop_in(make_random_texts(600), **options)


@pytest.mark.parametrize("analyzer", ["word", "char", "char_wb"])
def test_every_code_point(analyzer):
    points = [point for point in range(0x20000) if not 0xD800 <= point < 0xE000]
    points += range(0x20000, 0x110000, 97)
    texts = ["x".join(map(chr, points[i : i + 50])) for i in range(0, len(points), 50)]
    assert_drop_in(texts, analyzer=analyzer)


@pytest.mark.parametrize(
    "options",
    [{"ngram_range": (1, 2)}, {"analyzer": "char"}, {"analyzer": "char_wb", "ngram_range": (3, 3)}],
)
def test_whole_udhr(corpora, options):
    with gzip.open(corpora / "udhr.jsonl.gz", "rt") as lines:
        assert_drop_in([json.loads(line)["text"] for line in lines], **options)


def test_lone_surrogates_separate_words():
    assert_drop_in(["ab\ud800cd"])


def test_canceling_signs():
    assert sf.HashingVectorizer().transform(["w503 w950"]).nnz == 0
    assert list(sf.HashingVectorizer(binary=True).transform(["w503 w950"]).data) == [1]


def test_most_negative_hash():
    options = {"ngram_range": (2, 2), "n_features": 10**6}
    X = sf.HashingVectorizer(**options).transform(["22pcs efuture"])
    assert (list(X.indices), list(X.data)) == ([483648], [-1])
    assert_drop_in(["22pcs efuture"], **options)


def test_same_parameters_and_configured_return_type():
    assert sf.HashingVectorizer().get_params() == HashingVectorizer().get_params()
    with sklearn.config_context(sparse_interface="sparray"):
        assert_drop_in(["some words"])


def test_other_inputs(tmp_path):
    expected = sf.HashingVectorizer().transform(["café noir", "thé"])
    raw = [text.encode("latin-1") for text in ("café noir", "thé")]
    for number, content in enumerate(raw):
        (tmp_path / str(number)).write_bytes(content)
    for kind, documents in [
        ("content", raw),
        ("content", iter(["café noir", raw[1]])),
        ("content", pd.Series(["café noir", "thé"], index=[5, 2])),
        ("content", pd.DataFrame({"message": ["café noir", "thé"]})),
        ("file", map(io.BytesIO, raw)),
        ("filename", [tmp_path / "0", tmp_path / "1"]),
    ]:
        X = sf.HashingVectorizer(input=kind, encoding="latin-1").fit_transform(documents)
        reference.assert_same(X, expected)
    assert sf.HashingVectorizer().transform([]).shape == (0, 2**20)


@pytest.mark.parametrize(
    ("options", "documents", "message"),
    [
        ({}, "text", "string object received"),
        ({}, ["a", np.nan], "np.nan is an invalid document"),
        ({}, [None], "str or bytes"),
        ({"ngram_range": (2, 1)}, ["a"], "ngram_range"),
        ({"n_features": 0}, ["a"], "n_features"),
        ({"analyzer": "line"}, ["a"], "analyzer"),
    ],
)
def test_invalid_input_raises(options, documents, message):
    with pytest.raises(ValueError, match=message):
        sf.HashingVectorizer(**options).transform(documents)


def test_overridden_methods_are_called():
    class Reversing:
        def build_tokenizer(self):
            return lambda text: text[::-1].split()

    ours = type("Ours", (Reversing, sf.HashingVectorizer), {})
    theirs = type("Theirs", (Reversing, HashingVectorizer), {})
    reference.assert_same(ours().transform(["ab cd"]), theirs().transform(["ab cd"]))


def test_threads_from_joblib(monkeypatch):
    monkeypatch.setattr(analyzer, "BATCH_TEXT", 2000)
    with joblib.parallel_config(n_jobs=2):
        assert_drop_in(make_random_texts(500), ngram_range=(1, 2))
