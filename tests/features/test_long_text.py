"""A long text has the same features in segments as in one piece."""

import random
import tracemalloc

import numpy as np
import pyarrow as pa
import pytest
from sklearn.base import clone

import sparsefeat as sf
from sparsefeat.features import long_text

WORDS = "a b the cat Don't e\u0301 \u0301 ß ＦＲＥＥ 3.14 今天 が ไทย 👍🏽 🇩🇪 \u200d _ ’ $ #"
PIECES = [*WORDS.split(), *'    \n\t!"&,-./:;=?|']
TOKENIZERS = [
    sf.Tokenizer(),
    sf.Tokenizer(punctuation=True, stop_words=["the", "a"]),
    sf.Tokenizer(pretokenized=True),
]


def build_template(counts):
    words = sf.Unigram(counts=counts) + 0.5 * sf.Bigram(counts=counts)
    return (
        sf.Multitask(words, by="user")
        + sf.NGram(n=(1, 4), counts=counts) * sf.Numeric("size")
        + sf.SkipGram(skip=3, counts=counts)
        + sf.CharNGram(n=(2, 6), counts=counts)
        + sf.CharNGram(n=4, within_words=True, counts=counts, tokenizer=TOKENIZERS[0])
        + sf.NGram(n=2) * sf.Unigram("user")
        + sf.Numeric("size")
    )


@pytest.mark.parametrize("segment_bytes", [3, 50])
@pytest.mark.parametrize("counts", [False, True])
@pytest.mark.parametrize("tokenizer", TOKENIZERS, ids=repr)
def test_segments_add_up_to_the_whole(tokenizer, counts, segment_bytes, monkeypatch):
    rng = random.Random(segment_bytes)
    long_words = [
        "".join(rng.choices(letters, k=200)) for letters in ("acGT1", "aż'\u0301𐐀+", "яю")
    ]
    pieces = [*rng.choices(PIECES, k=40 * segment_bytes), *long_words]
    text = "".join(rng.sample(pieces, len(pieces)))
    records = {"text": [text], "user": ["an"], "size": [2.0]}
    featurizer = sf.Featurizer(build_template(counts), 512, signed=True, tokenizer=tokenizer)

    def compute_matrices(records):
        pipeline = sf.Pipeline(clone(featurizer))
        return (
            featurizer.transform(records),
            pipeline.fit_transform(records),
            pipeline.transform(records),
        )

    expected = compute_matrices(records)
    monkeypatch.setattr(long_text, "SEGMENT_BYTES", segment_bytes)
    for actual, matrix in zip(
        compute_matrices(pa.table(records) if counts else records), expected, strict=True
    ):
        np.testing.assert_array_equal(actual.indices, matrix.indices)
        np.testing.assert_array_equal(actual.data, matrix.data)


def test_candidate_rows_add_up_to_the_whole(monkeypatch):
    featurizer = sf.Featurizer(sf.ClassConjoined(sf.Bigram(counts=True)) + sf.ClassIs("a"))
    expected = featurizer.transform_candidates(["one two " * 20], ["a", "b"])
    monkeypatch.setattr(long_text, "SEGMENT_BYTES", 10)
    assert (featurizer.transform_candidates(["one two " * 20], ["a", "b"]) != expected).nnz == 0


def test_scratch_memory_is_below_twice_the_text(monkeypatch):
    monkeypatch.setattr(long_text, "SEGMENT_BYTES", 2**14)
    featurizer, texts = sf.Featurizer(sf.Unigram() + sf.Bigram(counts=True)), ["a b " * 2**20]
    featurizer.transform([texts[0][: 2**16]])
    tracemalloc.start()
    try:
        assert featurizer.transform(texts).sum() == 2 + 2**21
        assert tracemalloc.get_traced_memory()[1] < 2 * len(texts[0])
    finally:
        tracemalloc.stop()


def test_one_long_token_needs_below_three_times_its_size(monkeypatch):
    monkeypatch.setattr(long_text, "SEGMENT_BYTES", 2**14)
    template = sf.Unigram() + sf.Bigram() + sf.CharNGram(n=3, within_words=True, counts=True)
    featurizer, table = sf.Featurizer(template), pa.table({"text": ["acgt" * 2**20]})
    featurizer.transform(["acgt" * 2**14])
    tracemalloc.start()
    try:
        assert featurizer.transform(table).sum() == 2 + 2**22
        assert tracemalloc.get_traced_memory()[1] < 3 * 2**22
    finally:
        tracemalloc.stop()
