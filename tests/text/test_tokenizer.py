import gzip
import hashlib
import itertools
import json
import random

import numpy as np
import pytest
import unicodedata2 as ucd
from support import reference

import sparsefeat as sf
from sparsefeat.data.strings import StringBuffer
from sparsefeat.unicode.tables import load_normalization_table, load_pinned_table

tokenize = sf.Tokenizer()
FAMILY = "👨\u200d👩\u200d👧"
SCOTLAND = "🏴\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("भारत एक विशाल देश है", "भारत एक विशाल देश है"),
        ("café cafe\u0301", "café café"),
        ("ＦＲＥＥ free Ⓕⓡⓔⓔ 𝐅𝐫𝐞𝐞", "free free free free"),
        ("STRASSE Straße STRAẞE", "strasse strasse strasse"),
        ("vi\u00adagra vi\u200bagra vi\u200dagra vi\ufeffagra", "viagra viagra viagra viagra"),
        ("e\u200b\u0301", "é"),
        ("İzmir I\u0307zmir", "izmir izmir"),
        ("ΟΔΟΣ οδος", "οδοσ οδοσ"),
        ("今天天气很好", "今 天 天 气 很 好"),
        ("がか か\u3099 ｶﾞ", "が か が ガ"),
        ("abc今x", "abc 今 x"),
        ("สวัสดี", "ส วั ส ดี"),
        ("한국어 \u1112\u1161\u11ab", "한국어 한"),
        ("I got a C", "i got a c"),
        ("$5 5€", "$ 5 5 €"),
        ("Viagra™ Acme® ©2020", "viagra acme 2020"),
        ("10²", "10 2"),
        ("don't don’t don´t 'quoted' dogs'", "don't don't don't quoted dogs"),
        ("snake_case 3.14", "snake_case 3 14"),
        ("👍👍🏽x❤️", "👍 👍🏽 x ❤"),
        ("🇨🇿🇩🇪", "🇨🇿 🇩🇪"),
        (f"a{FAMILY}{SCOTLAND}b e\u0301", f"a {FAMILY} {SCOTLAND} b é"),
        ("a\x00b\ud800c\udfff", "a b c"),
        ("\u0301 ... \u200b", ""),
    ],
)
def test_tokens(text, expected):
    assert tokenize(text) == expected.split()


def test_options():
    assert sf.Tokenizer(keep_case=True)("ＦＲＥＥ Cafe\u0301") == ["FREE", "Café"]
    assert sf.Tokenizer(punctuation=True)("Hi!! it's…") == ["hi", "!", "!", "it's", "..."]
    assert sf.Tokenizer(stop_words=["The", "don’t"])("THE cat don't thee") == ["cat", "thee"]
    assert sf.Tokenizer(stop_words="english")("the cat is here") == ["cat"]
    assert sf.Tokenizer(pretokenized=True)(" New_York ,\tU.S. ") == ["New_York", ",", "U.S."]
    assert sf.Tokenizer(function=lambda t: t.split(","), stop_words=["c"])("a b,c") == ["a b"]


def test_a_stop_word_does_not_drop_a_word_with_the_same_hash():
    seen = {}
    first, second = next(
        (seen[h], word)
        for word in (f"w{number}" for number in range(10**6))
        if seen.setdefault(h := reference.murmur(word), word) != word
    )
    assert sf.Tokenizer(stop_words=[first])(f"{first} {second}") == [second]


@pytest.mark.parametrize("n_listed", [1, 7, 3000])
def test_stop_words_of_any_length_are_dropped_from_rows_of_any_length(n_listed):
    rng = random.Random(n_listed)
    lengths = [1, 2, 3, 4, 5, 8, 15, 16, 17, 33, 70]
    words = ["".join(rng.choices("abé", k=rng.choice(lengths))) for _ in range(2 * n_listed + 5)]
    listed = set(words[:n_listed])
    rows = [rng.choices(words, k=rng.choice([0, 0, 1, 15, 16, 17, 40])) for _ in range(300)]
    stopped = sf.Featurizer(sf.Bigram(), tokenizer=sf.Tokenizer(stop_words=listed))
    kept = [" ".join(word for word in row if word not in listed) for row in rows]
    expected = sf.Featurizer(sf.Bigram()).transform(kept)
    reference.assert_same(stopped.transform(list(map(" ".join, rows))), expected)


@pytest.mark.parametrize("odd", ["", "\0", "a\0", "\0b", "é" * 32, "x" * 63, "x" * 64, "\ud800"])
@pytest.mark.parametrize("index", [0, 17, -1])
def test_many_short_strings_are_packed_whole(odd, index):
    strings = ["", "a", "", "x" * 61, "今天"] * 60
    strings[index] = odd
    assert StringBuffer.from_strings(strings).decode_strings() == strings


def test_invalid_options_are_reported():
    with pytest.raises(sf.SpecError, match="list of words"):
        sf.Tokenizer(stop_words="german")
    with pytest.raises(sf.SpecError, match="only one"):
        sf.Tokenizer(pretokenized=True, punctuation=True)
    with pytest.raises(sf.InputError, match="list of strings"):
        sf.Tokenizer(function=str.lower)("a")
    with pytest.raises(sf.InputError, match="got 3"):
        sf.Tokenizer(function=lambda text: [3])("a")
    with pytest.warns(sf.SparsefeatWarning, match="e.g."):
        sf.Tokenizer(stop_words=["e.g."])("a")


def test_a_literal_hash_sign_is_not_the_opening_mark():
    featurizer = sf.Featurizer(sf.Bigram(), tokenizer=sf.Tokenizer(punctuation=True))
    X = featurizer.transform(["cheap", "x # cheap"]).toarray()
    assert not (X[0] * X[1]).any()


ALPHABET = [
    *"aZe ié,.'’_9$²ßẞİıΣςǰﬁ今がかｶﾞ한ㅏสัำकि़्ᾳﷺ≠½\n\x00",
    *"\u0301\u0316\u0323\u0308\u0345\u3099\u1112\u1161\u11ab\u00ad\u200b\u200d\u0338",
]


@pytest.mark.parametrize("options", [{}, {"keep_case": True}, {"punctuation": True}])
def test_random_text_matches_reference(options):
    rng, tokenizer = random.Random(0), sf.Tokenizer(**options)
    # The reference folds an iota subscript before it knows whether a letter carries it.
    alphabet = [character for character in ALPHABET if character != "\u0345"]
    for _ in range(3000):
        text = "".join(rng.choices(alphabet, k=rng.randrange(9)))
        assert tokenizer(text) == reference.tokens(text, **options), ascii(text)


@pytest.mark.parametrize("options", [{}, {"keep_case": True, "punctuation": True}])
def test_canonically_equal_texts_give_the_same_features(options):
    rng = random.Random(1)
    every = [chr(point) for point in range(0x30000) if not 0xD800 <= point < 0xE000]
    decomposable = [c for c in every if ucd.normalize("NFD", c) != c]
    texts = [f"a{c}b {c}" for c in decomposable]
    pools = [ALPHABET, ALPHABET, decomposable[:2000], every]
    texts += ["".join(rng.choice(rng.choice(pools)) for _ in range(6)) for _ in range(5000)]
    featurizer = sf.Featurizer(sf.Bigram(counts=True), tokenizer=sf.Tokenizer(**options))
    X = featurizer.transform(texts)
    for form in ("NFC", "NFD"):
        different = (featurizer.transform([ucd.normalize(form, t) for t in texts]) != X).nonzero()[
            0
        ]
        assert not [ascii(texts[row]) for row in sorted(set(different))]


def test_every_translation_of_the_udhr_matches_reference(corpora):
    with gzip.open(corpora / "udhr.jsonl.gz", "rt") as lines:
        texts = [json.loads(line)["text"] for line in lines][::4]
    featurizer = sf.Featurizer(sf.Bigram(counts=True))
    expected = featurizer.transform([reference.tokens(text) for text in texts])
    different = sorted(set((featurizer.transform(texts) != expected).nonzero()[0]))
    assert not [set(tokenize(texts[row])) ^ set(reference.tokens(texts[row])) for row in different]


def test_the_tables_are_pinned():
    digest = hashlib.sha256()
    for keep_case in (False, True):
        table = load_pinned_table(keep_case, False)
        for array in (table.entries, table.pool, *load_normalization_table(keep_case)):
            digest.update(np.ascontiguousarray(array).tobytes())
    assert digest.hexdigest()[:16] == "6afad884ea5cd690"


@pytest.mark.parametrize("indices", list(itertools.product(range(3), repeat=3)))
def test_rows_that_need_normalization_can_be_anywhere_in_a_batch(indices):
    cases = [("Cafe\u0301 ΟΔΟΣ", ["café", "οδοσ"]), ("", []), ("Žluť 😂", ["žluť", "😂"])]
    texts, expected = zip(*(cases[index] for index in indices), strict=True)
    tokens = sf.Tokenizer().split(StringBuffer.from_strings(texts))
    strings = tokens.pack_strings().decode_strings()
    assert tuple(strings[a:b] for a, b in itertools.pairwise(tokens.offsets)) == expected
