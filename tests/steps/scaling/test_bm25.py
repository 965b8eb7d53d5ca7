"""BM25 against its formula."""

import numpy as np
import pytest
from scipy import sparse

import sparsefeat as sf


def compute_reference(train, test, k1, b):
    frequencies = (train > 0).sum(axis=0)
    idf = np.log(1 + (len(train) - frequencies + 0.5) / (frequencies + 0.5))
    relative_lengths = test.sum(axis=1, keepdims=True) / train.sum(axis=1).mean()
    denominators = test + k1 * (1 - b + b * relative_lengths)
    return idf * test * (k1 + 1) / np.where(test > 0, denominators, 1)


@pytest.mark.parametrize(("k1", "b"), [(1.2, 0.75), (0, 0.75), (2, 0), (0.5, 1)])
def test_weights_match_formula(k1, b):
    train, test = np.random.default_rng(0).poisson(0.6, (2, 30, 12)).astype(float)
    train[:, 3] = train[4] = test[5] = 0
    expected = compute_reference(train, test, k1, b)
    streamed = sf.BM25(k1, b).partial_fit(train[:7]).partial_fit(train[7:])
    for step in (sf.BM25(k1, b).fit(sparse.csr_array(train)), streamed):
        np.testing.assert_allclose(step.transform(test).toarray(), expected)


def test_numbers_are_outside_length_and_weights():
    records = {"text": ["a a b", "a", "c b"], "size": [-5, 100, 3]}
    featurizer = sf.Featurizer(sf.Unigram(counts=True) + sf.Numeric("size"), keep_names=True)
    model = sf.Pipeline(featurizer, sf.BM25())
    matrix = model.fit_transform(records).toarray()
    columns = dict(zip(model.get_feature_names_out(), matrix.T, strict=True))
    counts = np.array([[2, 1, 0], [1, 0, 0], [0, 1, 1]])
    actual = np.column_stack([columns[f"UNIGRAM:{word}"] for word in "abc"])
    np.testing.assert_allclose(actual, compute_reference(counts, counts, 1.2, 0.75), rtol=1e-6)
    assert columns["size"].tolist() == records["size"]


def test_negative_count_is_rejected():
    with pytest.raises(sf.InputError, match=r"BM25, which requires counts: -50"):
        sf.BM25().fit([[1, 2]]).transform([[1, -50]])


@pytest.mark.parametrize("arguments", [{"k1": -1}, {"b": 1.5}, {"k1": "1"}], ids=str)
def test_invalid_argument_is_rejected(arguments):
    with pytest.raises(sf.SpecError, match=next(iter(arguments))):
        sf.BM25(**arguments).fit([[1]])
