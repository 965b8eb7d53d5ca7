"""Crosses, table templates and names, beside what scikit-learn's users would write."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import texts
from harness import Case, get_corpus_path, load_newsgroups
from scipy import sparse
from sklearn.feature_extraction import FeatureHasher
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import OneHotEncoder

import sparsefeat as sf

words = CountVectorizer(token_pattern=r"(?u)\w+(?:'\w+)*").build_analyzer()
hasher = FeatureHasher(input_type="string", alternate_sign=False, dtype=np.float32)


def check_same_size(ours: Any, theirs: Any) -> None:
    assert ours.shape[0] == theirs.shape[0] and abs(ours.nnz / theirs.nnz - 1) < 0.03


def make_hasher_case(
    work: str, ours: Any, names: Callable[..., list[str]], *columns: Any
) -> Iterator[Case]:
    """Compare from the records, and again with the peer's names made before the clock starts."""
    yield Case(
        work,
        "names + FeatureHasher",
        ours,
        lambda: hasher.transform(map(names, *columns, strict=True)),
        30,
        check_same_size,
    )
    ready = list(map(names, *columns, strict=True))
    yield Case(
        work,
        "FeatureHasher, names ready",
        ours,
        partial(hasher.transform, ready),
        None,
        check_same_size,
    )


def list_cross_cases() -> Iterator[Case]:
    def name_per_user(record: dict[str, str]) -> list[str]:
        shared = [f"UNIGRAM:{word}" for word in set(words(record["text"]))]
        return shared + [f"USER_{record['user']}-{name}" for name in shared]

    def name_per_class(text: str, classes: list[str]) -> list[str]:
        distinct = set(words(text))
        return [f"UNIGRAM:{word} AND CLASS={name}" for name in classes for word in distinct]

    def pairs(english: str, german: str) -> list[str]:
        right = set(words(german))
        return [f"UNIGRAM(en):{a} AND UNIGRAM(de):{b}" for a in set(words(english)) for b in right]

    mail = texts.read_json_lines("enron-spam.test")
    ours = partial(sf.Featurizer(sf.Multitask(sf.Unigram())).transform, mail)
    yield from make_hasher_case("per-user copies, Enron", ours, name_per_user, mail)

    posts, groups = load_newsgroups()
    ours = partial(sf.Featurizer(sf.ClassConjoined(sf.Unigram())).transform_joint, posts, groups)
    yield from make_hasher_case(
        "class-conjoined, 20 Newsgroups", ours, name_per_class, posts, [[g] for g in groups]
    )
    paths = [[g.rsplit(".", cut)[0] for cut in range(g.count(".") + 1)] for g in groups]
    ours = partial(sf.Featurizer(sf.HierarchicalClass(sf.Unigram())).transform_joint, posts, groups)
    yield from make_hasher_case("hierarchical, 20 Newsgroups", ours, name_per_class, posts, paths)

    parallel = {language: texts.load_captions(language) for language in ("en", "de")}
    ours = partial(sf.Featurizer(sf.Unigram("en") * sf.Unigram("de")).transform, parallel)
    yield from make_hasher_case("word pairs, Multi30k", ours, pairs, *parallel.values())


def list_table_cases() -> Iterator[Case]:
    def million(frame: Any) -> Any:
        return frame.sample(10**6, replace=True, random_state=0).rename(columns=str)

    patients = million(pd.read_csv(get_corpus_path("breast-cancer.csv"), header=None, dtype=str))
    featurizer = sf.Featurizer(sum(map(sf.Category, patients.columns)))
    encoder = OneHotEncoder(dtype=np.float32).fit(patients)
    ours, peer = partial(featurizer.transform, patients), partial(encoder.transform, patients)
    yield Case("10 categories, a million rows", "OneHotEncoder", ours, peer, 3, check_same_size)

    shells = million(pd.read_csv(get_corpus_path("abalone.csv"), header=None))
    sex, numbers = shells.columns[:1], shells.columns[1:]
    featurizer = sf.Featurizer(sum(map(sf.Numeric, numbers), sf.Category("0")))
    sexes = OneHotEncoder(dtype=np.float32).fit(shells[sex])

    def mixed() -> Any:
        measured = sparse.csr_array(shells[numbers].to_numpy(np.float32))
        return sparse.hstack([sexes.transform(shells[sex]), measured], format="csr")

    ours = partial(featurizer.transform, shells)
    yield Case(
        "8 numbers and a category, a million rows",
        "OneHotEncoder + hstack",
        ours,
        mixed,
        3,
        check_same_size,
    )


def list_vocabulary_cases() -> Iterator[Case]:
    posts, template = load_newsgroups()[0], sf.Unigram(counts=True) + sf.Bigram(counts=True)
    counter = CountVectorizer(ngram_range=(1, 2))
    ours = partial(sf.Featurizer(template, None).fit_transform, posts)
    yield Case(
        "a column per feature, 20 Newsgroups",
        "CountVectorizer",
        ours,
        partial(counter.fit_transform, posts),
        1,
    )


def list_cases() -> Iterator[Case]:
    yield from list_cross_cases()
    yield from list_table_cases()
    yield from list_vocabulary_cases()
