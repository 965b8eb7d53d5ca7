"""The drop-ins with a vocabulary or with dict input, beside scikit-learn's classes."""

import csv
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Any

import joblib
import numpy as np
import texts
from harness import Case, get_corpus_path, load_newsgroups
from sklearn import feature_extraction
from sklearn.feature_extraction import text as sklearn_text

import sparsefeat as sf

NGRAM_RANGES = {"unigrams": (1, 1), "1+2-grams": (1, 2)}
MAX_MEMORY_FRACTION = 0.5


def check_identical(actual: Any, expected: Any) -> None:
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    for name in ("indptr", "indices", "data"):
        assert np.array_equal(getattr(actual, name), getattr(expected, name)), name


def check_equal_names(actual: Any, expected: Any) -> None:
    assert np.array_equal(actual, expected)


def check_similar_name_count(actual: Any, expected: Any) -> None:
    # The default tokenizer also keeps one-letter words.
    assert 0.85 < actual.size / expected.size < 1.5


def fit_transform(cls: Any, parameters: dict[str, Any], data: Any) -> Any:
    return cls(**parameters).fit_transform(data)


def fit_transform_with_names(cls: Any, parameters: dict[str, Any], data: Any) -> Any:
    vectorizer = cls(**parameters)
    vectorizer.fit_transform(data)
    return vectorizer.get_feature_names_out()


def get_classes(name: str) -> tuple[Any, Any]:
    """Return the drop-in and scikit-learn's class."""
    module = sklearn_text if name in sklearn_text.__all__ else feature_extraction
    return getattr(sf, name), getattr(module, name)


def make_fit_case(
    work: str, name: str, data: Any, target: float, memory: float | None = None, **parameters: Any
) -> Case:
    ours, peer = (partial(fit_transform, cls, parameters, data) for cls in get_classes(name))
    return Case(
        f"fit_transform, {work}", name, ours, peer, target, check_identical,
        max_memory_fraction=memory,
    )  # fmt: skip


def make_transform_case(work: str, name: str, data: Any, target: float, **parameters: Any) -> Case:
    """Fit on every other row, on first use, and time the others, which have unknown terms too."""
    train_rows, test_rows, fitted = data[::2], data[1::2], {}

    def transform(cls: Any) -> Any:
        if cls not in fitted:
            fitted[cls] = cls(**parameters).fit(train_rows)
        return fitted[cls].transform(test_rows)

    ours, peer = (partial(transform, cls) for cls in get_classes(name))
    return Case(f"transform, {work}", name, ours, peer, target, check_identical)


def list_text_cases() -> Iterator[Case]:
    english = {
        "20 Newsgroups": load_newsgroups()[0],
        "Amazon*": texts.read_column("amazon.train"),
        "captions": texts.load_captions("en"),
        "SMS": texts.load_sms(),
    }
    other_scripts = {
        "Czech captions": texts.load_captions("cs"),
        "Russian and related": texts.repeat_texts(
            texts.load_udhr("rus", "ukr", "bel", "bul"), 10_001
        ),
        "Chinese titles": texts.read_column("thucnews-small.train"),
    }
    for terms, ngram_range in NGRAM_RANGES.items():
        parameters: dict[str, Any] = {"ngram_range": ngram_range}
        for corpus, documents in (english | other_scripts).items():
            work, name = f"{terms}, {corpus}", "TfidfVectorizer"
            goals = (15, 20, MAX_MEMORY_FRACTION) if corpus in english else (10, 10, None)
            yield make_fit_case(work, name, documents, goals[0], goals[2], **parameters)
            yield make_transform_case(work, name, documents, goals[1], **parameters)
        for corpus in ("20 Newsgroups", "captions"):
            work, name, documents = f"{terms}, {corpus}", "CountVectorizer", english[corpus]
            yield make_fit_case(work, name, documents, 15, MAX_MEMORY_FRACTION, **parameters)
            yield make_transform_case(work, name, documents, 20, **parameters)
            ours, peer = (
                partial(fit_transform_with_names, cls, parameters, documents)
                for cls in get_classes("TfidfVectorizer")
            )
            yield Case(
                f"fit_transform and names, {work}", "TfidfVectorizer", ours, peer, 8,
                check_equal_names,
            )  # fmt: skip


def list_parameter_cases() -> Iterator[Case]:
    reviews, name = texts.read_column("amazon.train"), "TfidfVectorizer"
    for pattern in (r"\b\w+\b", r"\w+", r"\S+", "[a-zA-Z]+"):
        yield make_fit_case(f"`{pattern}`, Amazon*", name, reviews, 15, token_pattern=pattern)
    for accents in ("unicode", "ascii"):
        work = f'strip_accents="{accents}", Czech captions'
        yield make_fit_case(work, name, texts.load_captions("cs"), 10, strip_accents=accents)
    yield make_fit_case(
        "1+2-grams, stop words, min_df, max_features, sublinear_tf, Amazon*", name, reviews, 15,
        ngram_range=(1, 2), stop_words="english", min_df=2, max_features=50_000, sublinear_tf=True,
    )  # fmt: skip
    yield make_fit_case(
        "char_wb 2-5-grams, Amazon*", name, reviews[:4000], 15, analyzer="char_wb",
        ngram_range=(2, 5),
    )  # fmt: skip
    python_parameters: dict[str, dict[str, Any]] = {
        "a pattern that runs in `re`": {"token_pattern": r"\w+(?:'\w+)?"},
        "a callable tokenizer": {"tokenizer": str.split, "token_pattern": None},
        "a callable analyzer": {"analyzer": str.split},
    }
    for work, parameters in python_parameters.items():
        yield make_fit_case(f"{work}, Amazon*", name, reviews, 1, **parameters)
        yield make_transform_case(f"{work}, Amazon*", name, reviews, 1, **parameters)
    yield make_transform_case("one short record", name, texts.load_sms()[1:3], 1)

    case = make_transform_case(
        "two cores, 1+2-grams, Amazon*", name, reviews, 20, ngram_range=(1, 2)
    )
    transform = case.ours

    def transform_on_two_threads() -> Any:
        with joblib.parallel_config(n_jobs=2):
            return transform()

    case.ours = transform_on_two_threads
    yield case


def list_mapping_cases() -> Iterator[Case]:
    tokens = [text.split() for text in texts.read_column("amazon.train")[:5000]]
    counts = list(map(Counter, tokens))
    with get_corpus_path("abalone.csv").open(newline="") as file:
        table = [
            {key: value if value.isalpha() else float(value) for key, value in row.items()}
            for row in csv.DictReader(file)
        ]
    contexts = [
        {"word": word, "previous": words[index - 1], "suffix": word[-3:], "length": len(word)}
        for words in map(str.split, texts.load_captions("en")[:10_000])
        for index, word in enumerate(words)
    ]
    for work, rows in {"word counts": counts, "abalone": table, "word contexts": contexts}.items():
        for name in ("FeatureHasher", "DictVectorizer"):
            yield make_fit_case(f"dicts of {work}", name, rows, 2)
        yield make_transform_case(f"dicts of {work}", "DictVectorizer", rows, 2)
    pairs = [list(row.items()) for row in counts]
    yield make_fit_case("pairs of word counts", "FeatureHasher", pairs, 2, input_type="pair")
    yield make_fit_case("lists of words", "FeatureHasher", tokens, 2, input_type="string")


def list_featurizer_cases() -> Iterator[Case]:
    posts, words = load_newsgroups()[0], sf.Unigram(counts=True)
    templates = {"unigrams": words, "1+2-grams": words + sf.Bigram(counts=True)}
    for terms, template in templates.items():
        our_parameters = {"template": template, "n_features": None, "keep_names": True}
        peer_parameters = {"ngram_range": NGRAM_RANGES[terms]}
        yield Case(
            f"Featurizer(keep_names=True), fit_transform and names, {terms}, 20 Newsgroups",
            "CountVectorizer",
            partial(fit_transform_with_names, sf.Featurizer, our_parameters, posts),
            partial(fit_transform_with_names, sklearn_text.CountVectorizer, peer_parameters, posts),
            10,
            check_similar_name_count,
        )


def list_cases() -> Iterator[Case]:
    yield from list_text_cases()
    yield from list_parameter_cases()
    yield from list_mapping_cases()
    yield from list_featurizer_cases()
