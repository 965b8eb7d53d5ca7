"""Random Unicode text, and exact comparison with scikit-learn's vectorizers."""

import warnings

import numpy as np
import scipy.sparse

ALPHABET = [
    *"aAbBzΣσİIß_19é½™¨ǅ한ﬁ\ufdfa \t\n\x1c\x85\xa0\u2003\u0307\u0301'.-\x00今😀",
    *["the ", "and ", "ab ", "abc", " ", " ", "  ", "x" * 17, "long" * 20],
]


def build_random_texts(rng, count, max_length=40):
    def choose_piece():
        point = rng.randrange(rng.choice([0x250, 0x3000, 0x110000]))
        is_surrogate = 0xD800 <= point < 0xE000
        return rng.choice(ALPHABET) if rng.random() < 0.85 or is_surrogate else chr(point)

    return ["".join(choose_piece() for _ in range(rng.randrange(max_length))) for _ in range(count)]


def assert_identical(actual, expected):
    """Compare type, dtype, storage order and every bit of two outputs."""
    assert (type(actual), actual.shape) == (type(expected), expected.shape)
    if not scipy.sparse.issparse(expected):
        np.testing.assert_array_equal(actual, expected, strict=True)
        return
    np.testing.assert_array_equal(actual.data, expected.data, strict=True)
    np.testing.assert_array_equal(actual.indices, expected.indices)
    np.testing.assert_array_equal(actual.indptr, expected.indptr)
    # scikit-learn's DictVectorizer alone can return int64 indices, which LinearSVC rejects.
    assert actual.indices.dtype == actual.indptr.dtype == np.int32
    copy = type(actual)((actual.data, actual.indices, actual.indptr), actual.shape)
    assert copy.has_sorted_indices or not actual.has_sorted_indices
    assert copy.has_canonical_format or not actual.has_canonical_format


def assert_same_outcome(actual_function, expected_function):
    """Require equal results or errors, and equal warnings. Return whether the calls succeeded."""
    outcomes = []
    for function in (actual_function, expected_function):
        with warnings.catch_warnings(record=True, action="always") as caught:
            try:
                result = function()
            except (ValueError, TypeError, OverflowError) as error:
                result = error
        outcomes.append((result, {str(warning.message) for warning in caught}))
    (actual, actual_warnings), (expected, expected_warnings) = outcomes
    assert actual_warnings == expected_warnings
    if isinstance(expected, Exception):
        assert isinstance(actual, type(expected)), (actual, expected)
        assert str(actual) == str(expected)
        return False
    if isinstance(actual, Exception):
        raise actual
    assert_identical(actual, expected)
    return True
