"""Hashing text, from a list of strings to the finished matrix, beside HashingVectorizer."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import joblib
import pandas as pd
import polars as pl
import pyarrow as pa
import texts
from harness import Case, load_newsgroups
from sklearn.feature_extraction.text import HashingVectorizer

import sparsefeat as sf

WORDS = sf.Unigram() + sf.Bigram()
PAIRS = {"ngram_range": (1, 2)}


def check_same_matrix(ours: Any, theirs: Any) -> None:
    assert ours.shape == theirs.shape and not (ours != theirs).nnz


def check_similar_size(ours: Any, theirs: Any) -> None:
    # The default tokenizer also keeps one-letter words, so it finds somewhat more.
    assert ours.shape == theirs.shape and 0.85 < ours.nnz / theirs.nnz < 1.5


def run_on_threads(n_jobs: int, job: Any) -> Any:
    with joblib.parallel_config(n_jobs=n_jobs):
        return job()


def list_interface_cases(
    work: str, documents: list[str], target: float, template: Any = WORDS, n_jobs: int = 1,
    featurizer_peer: dict[str, Any] | None = None, **options: Any,
) -> Iterator[Case]:  # fmt: skip
    def peer(options: dict[str, Any]) -> Any:
        return partial(HashingVectorizer(**options).transform, documents)

    featurize = partial(sf.Featurizer(template, n_jobs=n_jobs).transform, documents)
    name, check = "HashingVectorizer", None if featurizer_peer else check_similar_size
    yield Case(
        f"{work}: Featurizer", name, featurize, peer(featurizer_peer or options), target, check
    )
    drop_in = partial(sf.HashingVectorizer(**options).transform, documents)
    drop_in = drop_in if n_jobs == 1 else partial(run_on_threads, n_jobs, drop_in)
    yield Case(f"{work}: drop-in", name, drop_in, peer(options), target, check_same_matrix)


def list_column_cases(work: str, documents: list[str]) -> Iterator[Case]:
    transform = sf.Featurizer(WORDS).transform
    from_list = partial(transform, documents)
    for name, table_class in (
        ("pandas", pd.DataFrame),
        ("Polars", pl.DataFrame),
        ("Arrow", pa.table),
    ):
        ours = partial(transform, table_class({"text": documents}))
        yield Case(
            f"{work}: {name} column", "our list of str", ours, from_list, 1, check_same_matrix
        )


def make_two_core_case(work: str, documents: list[str]) -> Case:
    one, two = (partial(sf.Featurizer(WORDS, n_jobs=n).transform, documents) for n in (1, 2))
    return Case(f"{work}: two cores", "our one core", two, one, 1.8, check_same_matrix)


def list_cases() -> Iterator[Case]:
    posts, reviews = load_newsgroups()[0], texts.load_movie_reviews()
    yield from list_interface_cases("1+2-grams, 20 Newsgroups", posts, 35, **PAIRS)
    yield from list_interface_cases("1+2-grams, movie reviews", reviews, 35, **PAIRS)
    yield from list_interface_cases(
        "1+2-grams, Enron", texts.read_column("enron-spam.test"), 35, **PAIRS
    )
    amazon = texts.read_column("amazon.train")
    yield from list_interface_cases("1+2-grams, Amazon*", amazon, 35, **PAIRS)
    yield from list_interface_cases(
        "1+2-grams, 1,000 of Amazon*", texts.read_column("amazon.test")[:1000], 35, **PAIRS
    )
    yield from list_interface_cases(
        "1+2-grams, two cores, movie reviews", reviews, 42, n_jobs=2, **PAIRS
    )
    yield from list_interface_cases("unigrams, 20 Newsgroups", posts, 20, sf.Unigram())
    yield from list_interface_cases("unigrams, Amazon*", amazon, 20, sf.Unigram())
    yield from list_interface_cases("1+2-grams, SMS", texts.load_sms(), 22, **PAIRS)
    million = texts.repeat_texts(texts.load_captions("en"), 10**6)
    yield from list_interface_cases("1+2-grams, a million captions", million, 22, **PAIRS)
    yield from list_interface_cases(
        "1+2-grams, Czech captions", texts.load_captions("cs"), 22, **PAIRS
    )
    yield from list_interface_cases(
        "1+2-grams, German captions*", texts.load_captions("de"), 22, **PAIRS
    )
    russian = texts.repeat_texts(texts.load_udhr("rus", "ukr", "bel", "bul"), 10_000)
    yield from list_interface_cases("1+2-grams, Russian and kin", russian, 22, **PAIRS)
    # scikit-learn takes a Chinese clause for one word; its character analyzer does our work.
    chinese = texts.repeat_texts(texts.load_udhr("cmn", "yue", "wuu", "hak", "gan"), 20_000)
    by_character = {"analyzer": "char", **PAIRS}
    yield from list_interface_cases(
        "1+2-grams, Chinese", chinese, 22, featurizer_peer=by_character, **PAIRS
    )
    # scikit-learn's tokens differ from the Featurizer's here, so their number is not compared.
    work, short_posts = "1+2-grams, emoji, URLs and mixed scripts*", texts.make_short_posts()
    yield from list_interface_cases(work, short_posts, 22, featurizer_peer=PAIRS, **PAIRS)
    many_posts = texts.repeat_texts(short_posts, 200_000)
    yield from list_column_cases(work, many_posts)
    yield make_two_core_case(work, many_posts)
    yield make_two_core_case("1+2-grams, 20 Newsgroups", posts)
    for analyzer in ("char", "char_wb"):
        template = sf.CharNGram(n=(3, 5), within_words=analyzer == "char_wb")
        options: dict[str, Any] = {"analyzer": analyzer, "ngram_range": (3, 5)}
        yield from list_interface_cases(
            f"{analyzer} 3-5-grams, Amazon*", amazon[:4000], 30, template, **options
        )
    stopped = sf.Unigram(tokenizer=sf.Tokenizer(stop_words="english"))
    yield from list_interface_cases(
        "unigrams, stop words, reviews", reviews, 20, stopped, stop_words="english"
    )
    yield from list_interface_cases(
        "1+2-grams, one short record", texts.load_sms()[2:3], 8, **PAIRS
    )

    for work, documents in texts.make_adversarial_texts().items():
        ours = partial(sf.HashingVectorizer().transform, documents)
        peer = partial(HashingVectorizer().transform, documents)
        yield Case(
            f"{work}: drop-in", "HashingVectorizer", ours, peer, 1, check_same_matrix, repeats=1
        )
