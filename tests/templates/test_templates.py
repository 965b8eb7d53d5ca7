import random
from itertools import product

import numpy as np
import pytest
from support import reference

import sparsefeat as sf
from sparsefeat import limits
from sparsefeat.features import plan

WORDS = [
    "cheap",
    "viagra",
    "Café",
    "今天",
    "a",
    "x" * 70,
    "don’t",
    "$5",
    "привет",
    "e\u0301",
    "...",
    "b",
]
TEMPLATES = [
    sf.Unigram(),
    sf.Unigram("subject", counts=True),
    sf.Bigram(),
    sf.Bigram(counts=True) + sf.Unigram(),
    sf.NGram(n=3),
    sf.NGram(n=(1, 20), counts=True),
    sf.SkipGram(skip=1),
    sf.SkipGram("subject", skip=3, counts=True),
    sf.CharNGram(),
    sf.CharNGram(n=1, counts=True),
    sf.CharNGram(n=(4, 6), within_words=True, counts=True),
    sf.Category("weather") + sf.Numeric("length"),
    sf.Unigram() + sf.Unigram(),
    sf.Unigram() + -1 * sf.Unigram() + sf.Category("weather"),
    sf.Unigram("subject", counts=True) * sf.Unigram("subject", counts=True),
    0.5 * (sf.Unigram() + sf.Numeric("length")) * (sf.Category("weather") + sf.Bigram("subject")),
    sf.Category("weather") * (sf.Numeric("length") * sf.Unigram()),
    sf.Multitask(sf.Unigram() + sf.Bigram(counts=True)),
    sf.Multitask(sf.Unigram() + sf.Numeric("length"), by=["user", "weather"], weight=0.25),
]


def make_records(seed, count=60):
    rng = random.Random(seed)

    def text(longest):
        return rng.choice([None, "", *[" ".join(rng.choices(WORDS, k=rng.randrange(longest)))] * 8])

    return [
        {
            "text": text(40),
            "subject": text(7),
            "user": rng.choice([None, "id4928", 7, 7.0, "7"]),
            "weather": rng.choice([None, "rainy", "Sunny day", 2.5]),
            "length": rng.choice([None, 0, -1.5, 3, 1024.25]),
        }
        for _ in range(count)
    ]


@pytest.mark.parametrize("template", TEMPLATES, ids=repr)
@pytest.mark.parametrize(
    ("n_features", "signed"), [(2**20, False), (7, True), (1, False), (2**31 - 1, True)]
)
def test_matrix_matches_reference(template, n_features, signed):
    records = make_records(n_features)
    X = sf.Featurizer(template, n_features, signed=signed, dtype=np.float64).transform(records)
    reference.assert_same(X, reference.matrix(template, records, n_features, signed))


@pytest.mark.parametrize("template", TEMPLATES, ids=repr)
def test_names_match_reference(template):
    featurizer = sf.Featurizer(template)
    for record in make_records(3, 12):
        assert featurizer.features(record) == reference.named(template, record)


@pytest.mark.parametrize("template", TEMPLATES, ids=repr)
def test_block_columns_fold_back_into_the_plain_matrix(template):
    records, featurizer = make_records(4), sf.Featurizer(template, 101, dtype=np.float64)
    blocks = featurizer.fit_blocks(records)
    np.testing.assert_array_equal(blocks.data, featurizer.transform_blocks(records).data)
    weights = blocks.layout.repeat_per_column([block.weight for block in blocks.layout.blocks])
    dense = np.nan_to_num(blocks.tocsr().toarray()) * weights
    folded = dense @ np.eye(101)[featurizer.compute_hashed_columns()]
    np.testing.assert_array_equal(folded, reference.matrix(template, records, 101).toarray())


@pytest.mark.parametrize("template", TEMPLATES[::3], ids=repr)
def test_batch_size_and_threads_do_not_matter(template, monkeypatch):
    records = make_records(5, 200)
    expected = sf.Featurizer(template, 64).transform(records)
    monkeypatch.setattr(plan, "BATCH_TEXT", 900)
    monkeypatch.setattr(plan, "_BATCH_PAIRS", 10)
    reference.assert_same(sf.Featurizer(template, 64, n_jobs=3).transform(iter(records)), expected)


@pytest.mark.parametrize("n_words", [15, 16, 17, 255, 1000, 5000, 70_000])
def test_long_rows_are_sorted_and_merged(n_words):
    rng = random.Random(n_words)
    records = [{"text": " ".join(f"w{rng.randrange(n_words)}" for _ in range(n_words))}]
    template = sf.Unigram() + sf.Unigram(counts=True)
    for width in (2**10, 2**24):
        for weighted, signed in product((template, 0.5 * template), (False, True)):
            X = sf.Featurizer(weighted, width, signed=signed).transform(records)
            reference.assert_same(X, reference.matrix(weighted, records, width, signed))


@pytest.mark.parametrize(
    ("template", "record", "column"),
    [
        (sf.Unigram(), {"text": "viagra"}, 446234),
        (sf.Unigram("subject"), {"subject": "viagra"}, 605341),
        (sf.Bigram(), {"text": "cheap"}, 25369),
        (sf.Multitask(sf.Unigram()), {"text": "viagra", "user": "id4928"}, 39042),
    ],
)
def test_pinned_columns(template, record, column):
    assert column in sf.Featurizer(template).transform([record]).indices


def test_a_field_and_its_value_are_hashed_apart():
    first = sf.Featurizer(sf.Category("a")).transform([{"a": "b=c"}])
    second = sf.Featurizer(sf.Category("a=b")).transform([{"a=b": "c"}])
    assert first.indices[0] != second.indices[0]


def test_an_unseen_user_keeps_the_global_features():
    featurizer = sf.Featurizer(sf.Multitask(sf.Unigram()), keep_names=True)
    featurizer.fit_blocks([{"text": "cheap viagra", "user": "ann"}])
    for records in ([{"text": "cheap new", "user": "bob"}], ["cheap new"]):
        (column,) = featurizer.transform_blocks(records).indices
        assert featurizer.get_feature_names_out()[column] == "UNIGRAM:cheap"


def test_templates_have_equality_and_repr():
    words = sf.Unigram("title") + 0.5 * sf.Bigram("title", counts=True)
    template = sf.Multitask(words, by=("user", "domain")) + words * sf.CharNGram(n=2)
    assert len(words.blocks()) == 2
    assert (
        eval(
            repr(template),
            {name: getattr(sf, name) for name in ("Multitask", "Unigram", "Bigram", "CharNGram")},
        )
        == template
    )
    assert hash(np.float64(2) * words) == hash(words * 2)
    assert sum([sf.Unigram(), sf.Bigram()]) == sf.Unigram() + sf.Bigram()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: sf.NGram(3), "name of a field"),
        (lambda: sf.NGram(n=(3, 2)), "shortest, longest"),
        (lambda: sf.CharNGram(n=0), "length from 1"),
        (lambda: sf.SkipGram(skip=0), "skip >= 1"),
        (lambda: float("nan") * sf.Unigram(), "finite"),
        (lambda: sf.Multitask(sf.Unigram), "needs a template"),
        (lambda: sf.Multitask(sf.Unigram(), by=[]), "by="),
        (lambda: sf.Unigram(tokenizer=str.split), "Tokenizer"),
    ],
)
def test_invalid_templates_are_reported(make, message):
    with pytest.raises(sf.SpecError, match=message):
        make()


def test_a_huge_cross_is_rejected_before_it_is_formed():
    text = " ".join(f"w{number}" for number in range(int(limits.CROSS_FEATURES_PER_ROW**0.5) + 9))
    with pytest.raises(sf.LimitError, match=r"Unigram\(\) \* Unigram\(\) gives one record"):
        sf.Featurizer(sf.Unigram() * sf.Unigram()).transform(["short", text])
