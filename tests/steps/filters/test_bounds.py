import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import sparsefeat as sf


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def abalone(corpora):
    return np.loadtxt(corpora / "abalone.csv", delimiter=",", usecols=range(1, 9))


@pytest.mark.parametrize("seed", range(5))
def test_extremes_equal_dense_standard_scores(seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_t(3, (300, 5)) + np.array([0, 0, 20, -20, 1e6])
    X[:, :4][rng.random((300, 4)) < 0.01] = 0
    X[rng.random(X.shape) < 0.1] = np.nan
    scores = abs(X - np.nanmean(X, 0)) / np.nanstd(X, 0, ddof=1)
    step = sf.DropExtremes(3).fit(sp.csr_array(X))
    assert step.dropped_rows_.tolist() == np.flatnonzero((scores > 3).any(axis=1)).tolist()
    for row, reason in zip(step.dropped_rows_, step.reasons_, strict=True):
        assert reason.startswith(f"column {np.nanargmax(scores[row])} is")
        assert f"{np.nanmax(scores[row]):.1f} standard" in reason


def test_abalone_has_one_outlier_and_two_zero_heights(abalone):
    X, rings = abalone[:, :7], abalone[:, 7].astype(int)
    far = sf.DropExtremes(10).fit(X, rings)
    assert far.dropped_rows_.tolist() == [2051]
    assert "1.13, 23.7 standard" in far.reasons_[0]
    assert "9.0 standard" in sf.DropExtremes(8).fit(X, rings).reasons_[0]
    assert len(sf.DropInvalid({2: (0.001, None)}).fit(X).reasons_) == 2


def test_indicators_counts_and_rare_words_are_not_outliers(rng):
    n = 10_000
    rare = (np.arange(n) == 7).astype(float)
    counts = rng.poisson(3, n) + 500 * rare
    not_measurements = [rare, 1 - rare, 2 * rare - 1, 2.5 + rare, counts, counts + 1, 0.3 * rare]
    height = rng.uniform(1, 2, n)
    height[5] = 40
    X = np.column_stack([*not_measurements, np.full(n, 14.62), height])
    assert sf.DropExtremes().fit(X).dropped_rows_.tolist() == [5]
    assert sf.DropExtremes(on=[0, 4]).fit(X).dropped_rows_.tolist() == [7]


def test_weighted_words_in_every_row_are_not_outliers(rng):
    texts = [" ".join(["from", *rng.integers(900, size=30).astype(str)]) for _ in range(200)]
    steps = sf.TfIdf(), sf.Normalize()
    X = sf.Pipeline(sf.Featurizer(sf.Unigram()), *steps).fit_transform([*texts, "from"])
    with pytest.warns(sf.SparsefeatWarning, match="no continuous column"):
        assert sf.DropExtremes().fit(X).reasons_ == []


def test_layout_determines_continuous_columns(rng):
    links = rng.poisson(3, 200).astype(float)
    links[[3, 4]] = 900, np.nan
    records = {"links": links, "text": ["a " * 999] + ["a b", "a a b", "a"] * 66 + ["c"]}
    step = sf.DropExtremes()
    featurizer = sf.Featurizer(sf.Unigram(counts=True) + sf.Numeric("links"))
    assert sf.Pipeline(featurizer, step).fit(records).dropped_rows_.tolist() == [3]
    assert step.reasons_[0].startswith("Numeric('links') is 900")


def test_sparse_numeric_column_is_tested_on_nonzero_values(rng):
    gains = np.zeros((10_000, 1))
    gains[:100, 0] = [9000, *rng.uniform(90, 110, 99)]
    gains[1] = 111
    assert sf.DropExtremes(on=0).fit(gains).dropped_rows_.tolist() == [0]


def test_entirely_extreme_class_is_kept(rng):
    X = rng.uniform(1, 2, (2000, 2))
    X[:10, 0] += 100
    X[[3, 500], 1] = 60
    y = ["fraud"] * 10 + ["fair"] * 1990
    assert sf.DropExtremes().fit(X, y).dropped_rows_.tolist() == [3, 500]
    assert len(sf.DropExtremes().fit(X).dropped_rows_) == 11


def test_invalid_equals_dense_comparison(rng):
    X = rng.choice([0, 0, 1, 2, 3, -1, np.nan], (200, 4))
    y = rng.normal(size=200)
    step = sf.DropInvalid({3: (None, 2), 0: (1, 3), 1: [-1, 2]}, target=(None, 1)).fit(X, y)
    invalid = (X[:, 3] > 2) | (X[:, 0] < 1) | (X[:, 1] > 2) | (y > 1)
    assert step.dropped_rows_.tolist() == np.flatnonzero(invalid).tolist()


def test_a_value_on_its_bound_is_valid_in_float32_too():
    X = np.array([[0.1], [0.7], [0.71]], np.float32)
    assert sf.DropInvalid({0: (0.1, 0.7)}).fit(X).dropped_rows_.tolist() == [2]


def test_column_names_propagate_through_pipeline():
    X = pd.DataFrame({"unused": [0, 0, 0], "age": [30, 200, 40]})
    pipeline = sf.Pipeline(sf.PruneRare(min_count=1), sf.DropInvalid({"age": (1, 120)})).fit(X)
    assert (pipeline.kept_rows_.tolist(), pipeline.summary()[-1].columns) == ([0, 2], 1)
    assert pipeline.steps[1].reasons_ == ["'age' is 200, outside the range from 1 to 120"]


def test_invalid_by_field_or_by_table_column():
    pd = pytest.importorskip("pandas")
    table = pd.DataFrame({"age": [30, 200, None, 40], "it's (cm)": [170, 180, 160, 0]})
    ranges = {"age": (1, 120), "it's (cm)": (1, None)}
    assert sf.DropInvalid(ranges).fit(table).reasons_ == [
        "'age' is 200, outside the range from 1 to 120",
        '"it\'s (cm)" is 0, outside the range from 1 to inf',
    ]
    table["sex"] = list("mfmf")
    template = (
        0.5 * sf.Numeric("it's (cm)") + sf.Numeric("age") + sf.Numeric("age") * sf.Category("sex")
    )
    pipeline = sf.Pipeline(sf.Featurizer(template), sf.DropInvalid(ranges)).fit(table)
    assert pipeline.dropped_rows_.tolist() == [1, 3]
    assert pipeline.transform(table).shape[0] == 4
    with pytest.raises(sf.SpecError, match="Did you mean 'age'"):
        sf.Pipeline(sf.Featurizer(template), sf.DropInvalid({"agee": (0, 1)})).fit(table)
