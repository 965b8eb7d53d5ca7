"""Slow, obvious versions of the tokenizer and the templates: dicts, regexes and mmh3."""

import functools
from collections import Counter
from functools import cache
from itertools import product

import mmh3
import numpy as np
import regex
import unicodedata2 as ucd
from scipy import sparse

import sparsefeat as sf
from sparsefeat.templates.base import Product, Sum, Weighted

UNSPACED = (
    r"[[\p{L}\p{Nl}]&&[\p{Line_Break=Complex_Context}\p{Ideographic}\p{scx=Hiragana}"
    r"\p{scx=Katakana}\p{Han}\p{Bopomofo}\p{Yi}\p{Javanese}\p{Balinese}]]"
)
LETTER = rf"[[\p{{L}}\p{{Nl}}\p{{Nd}}\p{{Pc}}]--{UNSPACED}]"
WORD = rf"{LETTER}(?:{LETTER}|\p{{M}}|'(?={LETTER}))*"


@cache
@functools.lru_cache(2**17)
def fold(text, keep_case=False):
    text = ucd.normalize("NFKD", text)
    if not keep_case:
        text = ucd.normalize("NFKD", text.casefold())
    text = ucd.normalize("NFC", regex.sub("(?<=i)\u0307", "", text))
    return regex.sub(r"(?<=i[^\p{ccc=0}\p{ccc=230}]*)\u0307", "", text)


def tokens(text, keep_case=False, punctuation=False):
    """The default tokenizer for text without emoji or circled letters."""
    text = regex.sub(r"[\p{Default_Ignorable_Code_Point}\p{Cf}]", "", ucd.normalize("NFD", text))
    text = regex.sub("[’‘´`ʼ＇]", "'", text)
    letters = r"[\p{L}\p{M}\p{Nl}\p{Nd}\p{Pc}]+"
    text = ucd.normalize("NFC", regex.sub(letters, lambda run: fold(run[0], keep_case), text))
    symbol = r"[\p{P}\p{S}\p{No}]" if punctuation else r"[\p{Sc}\p{No}]"
    found = regex.findall(
        rf"{WORD}|(?:{UNSPACED}|{symbol})\p{{M}}*", text.replace("ʼ", "'"), regex.V1
    )
    return [token if " " in fold(token) else fold(token, keep_case) for token in found]


def murmur(data, seed=0):
    return mmh3.hash(data, seed, signed=False)


def atom(namespace, value):
    return murmur(value.encode() if isinstance(value, str) else value, murmur(namespace))


def combine_hashes(a, b):
    return murmur(a.to_bytes(4, "little"), b)


def column(h, n):
    return abs(h - 2**32 if h >= 2**31 else h) % n


def format_value(value):
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def list_ngrams(units, n):
    low, high = (n, n) if isinstance(n, int) else n
    return [units[i : i + k] for k in range(low, high + 1) for i in range(len(units) - k + 1)]


def list_text_strings(template, words):
    """Return a text template's strings, with the byte FF as the opening mark."""
    marked = [b"\xff", *(word.encode() for word in words)]
    if isinstance(template, sf.Unigram):
        return marked[1:]
    if isinstance(template, sf.Bigram | sf.NGram):
        return [
            b" ".join(run)
            for run in list_ngrams(marked, getattr(template, "n", 2))
            if run != marked[:1]
        ]
    if isinstance(template, sf.SkipGram):
        pairs = product(enumerate(marked[1:]), repeat=2)
        return [a + b" " + b for (i, a), (j, b) in pairs if 2 <= j - i <= template.skip + 1]
    if template.within_words:
        low = template.n if isinstance(template.n, int) else template.n[0]
        padded = [f" {word} " for word in words]
        return [
            r.encode()
            for p in padded
            for r in (list_ngrams(p, template.n) if len(p) >= low else [p])
        ]
    return [
        run.encode() for run in list_ngrams(f" {' '.join(words)} " if words else "", template.n)
    ]


def features(template, record):
    """Return (factors, value) pairs, where a factor is (kind, name, hash)."""
    if isinstance(template, Sum):
        return [pair for operand in template.operands for pair in features(operand, record)]
    if isinstance(template, Product):
        combinations = product(*(features(operand, record) for operand in template.operands))
        return [(sum((f for f, _ in c), ()), np.prod([v for _, v in c])) for c in combinations]
    if isinstance(template, Weighted):
        return [(f, value * template.weight) for f, value in features(template.template, record)]
    if isinstance(template, sf.Multitask):
        shared = features(template.template, record)
        pairs = list(shared)
        for key in [template.by] if isinstance(template.by, str) else template.by:
            if record.get(key) is not None:
                namespace, user = (
                    "USER" if key == "user" else f"USER({key})",
                    format_value(record[key]),
                )
                factor = ("user", f"{namespace}_{user}", atom(namespace, user))
                pairs += [((*f, factor), value * template.weight) for f, value in shared]
        return pairs
    field, cell = template.field, record.get(template.field)
    if isinstance(template, sf.Category):
        if cell is None:
            return []
        return [
            (
                (
                    (
                        "",
                        f"{field}={format_value(cell)}",
                        atom(f"CATEGORY({field})", format_value(cell)),
                    ),
                ),
                1,
            )
        ]
    if isinstance(template, sf.Numeric):
        name, string, value = (
            (f"{field}=missing", "missing", 1) if cell is None else (field, "", cell)
        )
        return [((("", name, atom(f"NUMERIC({field})", string)),), value)]
    namespace = type(template).__name__.upper() + ("" if field == "text" else f"({field})")
    counted = Counter(list_text_strings(template, tokens(cell or "")))
    display_names = {string: string.replace(b"\xff", b"#").decode() for string in counted}
    return [
        (
            (("", f"{namespace}:{display_names[string]}", atom(namespace, string)),),
            count if template.counts else 1,
        )
        for string, count in counted.items()
    ]


def compute_full_hash(factors):
    result = factors[0][2]
    for factor in factors[1:]:
        result = combine_hashes(result, factor[2])
    return result


def named(template, record):
    table = Counter()
    for factors, value in features(template, record):
        name = factors[0][1]
        for kind, part, _ in factors[1:]:
            name = f"{part}-{name}" if kind == "user" else f"{name} AND {part}"
        table[name] += value
    return {name: value for name, value in table.items() if value}


def matrix(template, records, n_features, signed=False):
    cells = Counter()
    for row, record in enumerate(records):
        for factors, value in features(template, record):
            h = compute_full_hash(factors)
            cells[row, column(h, n_features)] += -value if signed and h >= 2**31 else value
    rows, columns = np.array(list(cells), np.int64).reshape(-1, 2).T
    values = np.array(list(cells.values()), float)
    result = sparse.csr_array((values, (rows, columns)), shape=(len(records), n_features))
    result.eliminate_zeros()
    return result


def assert_canonical(X):
    rebuilt = sparse.csr_array((X.data, X.indices, X.indptr), shape=X.shape)
    rebuilt.check_format(full_check=True)
    assert rebuilt.has_canonical_format
    assert X.data.all()


def assert_same(X, expected):
    assert_canonical(X)
    assert X.shape == expected.shape
    np.testing.assert_array_equal(X.indptr, expected.indptr)
    np.testing.assert_array_equal(X.indices, expected.indices)
    np.testing.assert_array_equal(X.data, expected.data)
