import random

import numpy as np
import pytest

from sparsefeat import limits
from sparsefeat.data.spans import Spans
from sparsefeat.data.string_table import StringTable, decode_terms, sort_strings
from sparsefeat.data.strings import StringBuffer
from sparsefeat.errors import LimitError
from sparsefeat.kernels.string_table import ABSENT


def build_strings(count, seed=0):
    """Return strings with long common prefixes, NULs and every UTF-8 width."""
    rng = random.Random(seed)
    pieces = ["a", "b", "\0", "é", "今", "😀", "\uffff", "prefix", "p" * 31]
    return ["".join(rng.choices(pieces, k=rng.randrange(8))) for _ in range(count)]


@pytest.mark.parametrize(
    ("count", "hashes"),
    [(80_000, None), (900, [0]), (900, [2**32 - 1]), (3000, [0, 1, 2**31, 2**32 - 2, 2**32 - 1])],
)
def test_ids_equal_those_of_a_dict_even_if_hashes_collide(count, hashes):
    def convert(strings):
        colliding = hashes and np.array([hashes[len(s) % len(hashes)] for s in strings], np.uint32)
        return Spans.from_lists([strings]), colliding

    table, expected = StringTable(capacity=1, text_capacity=0), {}
    strings, queries = build_strings(count), build_strings(count // 4, seed=1)
    for batch in (strings[:1], [], strings[1:66], strings[66:]):
        ids = [expected.setdefault(string, len(expected)) for string in batch]
        assert table.add(*convert(batch)).tolist() == ids
    assert table.find(*convert(queries)).tolist() == [expected.get(q, ABSENT) for q in queries]
    assert table.strings.decode_strings() == list(expected)


def test_tuples_are_numbered_in_order_of_first_occurrence():
    table = StringTable()
    assert table.add_tuples([np.array([5, 5, 0, 5]), np.array([1, 2, 1, 1])]).tolist() == [
        0,
        1,
        2,
        0,
    ]
    assert table.get_tuples(2).tolist() == [[5, 1], [5, 2], [0, 1]]


@pytest.mark.parametrize(("count", "prefix"), [(1, ""), (50, ""), (9000, ""), (250_000, "http://")])
def test_order_equals_that_of_sorted(count, prefix):
    strings = list(dict.fromkeys(prefix + string for string in build_strings(count)))
    buffer = StringBuffer.from_strings(strings)
    ids = np.flatnonzero(np.arange(len(strings)) % 10 != 1)
    actual = decode_terms(buffer, sort_strings(buffer, ids))
    assert actual == sorted(strings[index] for index in ids)


@pytest.mark.parametrize("strings", [["", "é", "b" * 99], ["a\0b", "", "c"]])
@pytest.mark.parametrize("prefix", ["", "ř:" * 40, "\0"])
def test_decoding_with_a_prefix(strings, prefix):
    buffer = StringBuffer.from_strings(strings)
    for ids in ([], [0], [2, 0, 1, 2]):
        expected = [prefix + strings[index] for index in ids]
        assert decode_terms(buffer, np.array(ids, np.int64), prefix) == expected


@pytest.mark.parametrize("limit", ["VOCABULARY_TERMS", "VOCABULARY_BYTES"])
def test_size_limits(limit, monkeypatch):
    monkeypatch.setattr(limits, limit, 1500)
    with pytest.raises(LimitError, match="1,500"):
        StringTable().add(Spans.from_lists([list(map(str, range(5000)))]))
