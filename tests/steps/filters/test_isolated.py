import numpy as np
import pytest
import scipy.sparse as sp
from scipy.spatial.distance import pdist, squareform

import sparsefeat as sf
from sparsefeat import limits


def find_isolated_rows(distances, bound, n_neighbors=1):
    neighbours = (squareform(distances) <= bound).sum(axis=1) - 1
    return np.flatnonzero(neighbours < n_neighbors).tolist()


@pytest.mark.parametrize("n_neighbors", [1, 3])
@pytest.mark.parametrize("metric", ["cosine", "euclidean", "standardized"])
@pytest.mark.parametrize("fraction", [0.01, 0.03])
def test_matches_pairwise_distances(metric, n_neighbors, fraction):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150, 12)) * np.arange(1, 13) * (rng.random((150, 12)) < 0.7)
    distances = pdist(X, {"standardized": "seuclidean"}.get(metric, metric))
    bound = np.quantile(distances, fraction)
    step = sf.DropIsolated(bound, n_neighbors, metric).fit(X)
    assert step.dropped_rows_.tolist() == find_isolated_rows(distances, bound, n_neighbors) != []


@pytest.mark.parametrize("n_columns", [1, 2, 10, 300])
def test_default_distance_is_scale_invariant(n_columns):
    X = np.random.default_rng(1).normal(size=(300, n_columns))
    assert sf.DropIsolated().fit(X).reasons_ == []
    X[17] = 9
    X[:, 0] = X[:, 0] * 1e6 + 1e9
    step = sf.DropIsolated().fit(X)
    assert step.dropped_rows_.tolist() == [17]
    distances = pdist(X, "seuclidean")
    assert step.distance_ == pytest.approx(1.5 * np.sqrt(np.mean(distances**2)))
    assert step.reasons_[0].endswith(f"{np.sort(squareform(distances)[17])[1]:.3g}")


def test_missing_value_does_not_distort_neighbor_counts():
    X = np.random.default_rng(2).normal(1000, 1, (200, 3))
    X[0], X[1], X[2, 0] = np.nan, 1050, np.nan
    for step in (sf.DropIsolated(), sf.DropIsolated(10, metric="euclidean")):
        assert step.fit(X).dropped_rows_.tolist() == [1]


def test_disjoint_text_is_dropped_and_long_or_empty_text_is_kept():
    rng = np.random.default_rng(3)
    texts = [" ".join(rng.integers(200, size=12).astype(str)) for _ in range(100)]
    texts += ["", " ".join(texts), "zcela jiná slova"]
    featurizer = sf.Featurizer(sf.Unigram(counts=True), n_features=2**24)
    assert sf.Pipeline(featurizer, sf.DropIsolated()).fit(texts).dropped_rows_.tolist() == [102]
    assert sf.DropIsolated().fit(featurizer.transform(texts)).dropped_rows_.tolist() == [102]


@pytest.mark.parametrize("X", [np.eye(30), np.ones((30, 2)), np.zeros((30, 2)), [[1, 2]]])
def test_equidistant_rows_are_kept(X):
    assert sf.DropIsolated().fit(X).reasons_ == []


def test_entirely_isolated_class_is_kept():
    X = np.random.default_rng(4).normal(size=(500, 2))
    X[:3] = [[40, 0], [0, 40], [-40, -40]]
    with pytest.warns(sf.SparsefeatWarning, match="class 'odd', so it keeps them"):
        step = sf.DropIsolated().fit(X, ["odd"] * 2 + ["plain"] * 498)
    assert step.dropped_rows_.tolist() == [2]


def test_cost_is_linear_by_default_and_limited_otherwise(monkeypatch):
    monkeypatch.setattr(limits, "NEIGHBOUR_WORK", 10**7)
    rng = np.random.default_rng(5)
    table = np.sort(rng.normal(size=(50_000, 4)), axis=0)
    words = sp.random_array((50_000, 20_000), density=4e-4, rng=rng, format="csr")
    for X in (table, words):
        assert len(sf.DropIsolated().fit(X).reasons_) < 10
    with pytest.raises(sf.LimitError, match="Raise distance"):
        sf.DropIsolated(1e-9).fit(table)
