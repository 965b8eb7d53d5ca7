"""The hash table that drops repeats, beside a dict."""

from itertools import pairwise

import numpy as np
import pytest

from sparsefeat.data import hashing


# The multiplier 1 puts every hash in the first slot, and -1 in the last, from which probes wrap.
@pytest.mark.parametrize("multiplier", [1, -1, 0x1E3779B97F4A7C15])
def test_each_row_keeps_its_first_occurrences(multiplier, monkeypatch):
    monkeypatch.setattr(hashing, "_MULTIPLIER", multiplier)
    rng = np.random.default_rng(0)
    offsets = np.cumsum([0, 0, 1, 15, 16, 17, 0, 33, 3000, 2])
    pool = np.append(rng.integers(2**32, size=500), [0, 2**32 - 1] * 50).astype(np.uint32)
    hashes = rng.choice(pool, offsets[-1])
    result = hashing.deduplicate_hashes(hashing.HashStream(offsets, hashes))
    actual = [result.hashes[start:stop].tolist() for start, stop in pairwise(result.offsets)]
    rows = (hashes[start:stop].tolist() for start, stop in pairwise(offsets))
    assert actual == [list(dict.fromkeys(row)) for row in rows]
