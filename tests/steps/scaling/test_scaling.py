import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.linalg import LinearOperator
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import Ridge
from support import dense_reference as reference

import sparsefeat as sf

CHAINS = {
    "variance": [(sf.Scale, reference.scale, "variance")],
    "absolute": [(sf.Scale, reference.scale, "absolute")],
    **{kind: [(sf.Normalize, reference.normalize, kind)] for kind in ("l2", "l1", "max")},
}
CENTER = [(sf.Center, reference.center)]
CHAINS |= {f"center {name}": CENTER + chain for name, chain in CHAINS.items()}
CHAINS["center"] = CENTER
CHAINS["classic"] = CHAINS["center variance"] + CHAINS["l2"]
CHAINS["length first"] = CHAINS["center l1"] + CHAINS["variance"] + CHAINS["max"]
CHAINS["length then absolute"] = CHAINS["center l2"] + CHAINS["absolute"]


@pytest.mark.parametrize("has_missing", [False, True])
@pytest.mark.parametrize("name", CHAINS)
def test_step_sequences_match_dense_reference(name, has_missing):
    for seed in range(4):
        expected = reference.make_random_table(seed, True, has_missing)
        expected[:, 5] += 100
        actual = sparse.csr_array(expected)
        for step, plain, *options in CHAINS[name]:
            actual, expected = step(*options).fit_transform(actual), plain(expected, *options)
        if isinstance(actual, LinearOperator):
            expected = np.nan_to_num(expected)
        np.testing.assert_allclose(actual.toarray(), expected, atol=1e-12)


def test_new_rows_get_the_training_statistics():
    X, new = reference.make_random_table(0), reference.make_random_table(1)
    X[:, 5] += 1
    new[:, 2] = 3
    actual = sf.Pipeline(sf.Center(), sf.Scale()).fit(X).transform(new).toarray()
    sizes = X.std(axis=0, ddof=1)
    np.testing.assert_allclose(actual, (new - X.mean(axis=0)) / np.where(sizes, sizes, 1))


def test_known_values():
    constant = np.full((1000, 1), 14.62)
    np.testing.assert_array_equal(sf.Scale().fit_transform(constant).toarray(), constant)
    assert not sf.Pipeline(sf.Center(), sf.Scale()).fit_transform(constant).toarray().any()
    assert sf.Scale("absolute").fit_transform([[-5], [3]]).toarray().tolist() == [[-1], [0.6]]
    rows = sf.Normalize().fit_transform([[7, 6, 1], [70, 60, 10], [0, 0, 0]]).toarray()
    np.testing.assert_allclose(rows, np.outer([1, 1, 0], [7, 6, 1]) / np.sqrt(86))
    table = np.array([[4, 4], [7, 5], [5, 8]])
    scaled = [sf.Scale().fit_transform(X).toarray() for X in (table, table * [10, 1])]
    np.testing.assert_allclose(*scaled)


def test_large_means_and_magnitudes_keep_precision():
    X = np.column_stack([1e9 + np.arange(5), [0, 1, 0, 2, 0]])
    actual = sf.Pipeline(sf.Center(), sf.Normalize()).fit_transform(X).toarray()
    np.testing.assert_allclose(actual, reference.normalize(reference.center(X)))
    rows = sf.Normalize().fit_transform([[3e200, 4e200], [3e-200, 4e-200]]).toarray()
    np.testing.assert_allclose(rows, [[0.6, 0.8]] * 2)
    with pytest.raises(sf.InputError, match="row 0, column 0 overflows float32"):
        sf.Scale().fit(np.float32([[0], [1e-30]])).transform(np.float32([[1e30]]))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_row_at_the_mean_stays_zero(dtype):
    X = np.array([[0, 0.6], [0.1, 0.3], [0.2, 0]], dtype)
    actual = sf.Pipeline(sf.Center(), sf.Scale(), sf.Normalize()).fit_transform(X).toarray()
    np.testing.assert_allclose(actual[1], 0, atol=1e-6)


def test_centered_operator():
    X = reference.make_random_table(0)
    centered, dense = sf.Center().fit_transform(sparse.csr_array(X)), reference.center(X)
    np.testing.assert_allclose(centered @ X.T, dense @ X.T, atol=1e-10)
    np.testing.assert_allclose(centered.T @ X[:, 0], dense.T @ X[:, 0], atol=1e-10)
    np.testing.assert_allclose(centered[[5, 1]].toarray(), dense[[5, 1]])
    np.testing.assert_allclose(
        Ridge().fit(centered, X[:, 0]).coef_, Ridge().fit(dense, X[:, 0]).coef_
    )


def test_unsupported_steps_after_center_raise():
    centered = sf.Center().fit_transform(sparse.eye_array(100, 2**20, format="csr"))
    with pytest.raises(sf.LimitError, match="JointClassifier"):
        Ridge().fit(centered, np.arange(100))
    for step in (sf.TfIdf(), sf.PruneRare(), sf.Center()):
        with pytest.raises(sf.SpecError, match="cannot follow Center"):
            step.fit(centered)
    with pytest.raises(sf.SpecError, match="all of the centered columns or none"):
        sf.Normalize(on=[0]).fit_transform(centered)


def test_on_takes_column_numbers():
    X, chosen = reference.make_random_table(0), [0, 1, 7, 13]
    expected = X.copy()
    expected[:, chosen] = reference.normalize(reference.scale(reference.center(X[:, chosen])))
    steps = (step(on=chosen) for step in (sf.Center, sf.Scale, sf.Normalize))
    np.testing.assert_allclose(sf.Pipeline(*steps).fit_transform(X).toarray(), expected)


@pytest.mark.parametrize("log_tf", [False, True])
def test_tfidf_equals_scikit_learn(log_tf):
    X, new = reference.make_random_table(0), reference.make_random_table(1)
    new[:, 2] = 2
    ours, theirs = sf.TfIdf(log_tf).fit(X), TfidfTransformer(norm=None, sublinear_tf=log_tf).fit(X)
    np.testing.assert_allclose(ours.idf_, theirs.idf_)
    np.testing.assert_allclose(ours.transform(new).toarray(), theirs.transform(new).toarray())


def test_log_tf_keeps_fractions_positive_and_rejects_negatives():
    tfidf = sf.TfIdf(log_tf=True).fit([[1]])
    assert tfidf.transform([[0.1]]).toarray().tolist() == [[0.1]]
    for call in (tfidf.transform, sf.TfIdf().fit):
        with pytest.raises(sf.InputError, match=r"Negative.*signed hashing"):
            call([[-1]])


@pytest.mark.parametrize("n_classes", [2, 5])
def test_supervised_weights_match_dense_reference(n_classes):
    X, y = (
        np.delete(reference.make_random_table(0), 2, axis=1),
        reference.make_random_classes(0, n_classes),
    )
    ratios = []
    for label in np.unique(y):
        p, q = (0.5 + (X[rows] != 0).sum(axis=0) for rows in (y == label, y != label))
        ratios.append(abs(np.log(p / p.sum() / (q / q.sum()))) * (p > 0.5))
    for method, weights in (
        ("nb", np.max(ratios, 0)),
        ("bns", reference.score_columns(reference.bns, X, y)),
    ):
        actual = sf.SupervisedWeight(method, alpha=0.5).fit_transform(X, y)
        np.testing.assert_allclose(actual.toarray(), X * weights, atol=1e-12)


def test_a_weight_of_zero_leaves_no_stored_zero():
    step = sf.SupervisedWeight().fit([[1, 0, 0], [0, 1, 0]], ["a", "b"])
    assert step.transform([[1, 0, 5]]).indices.tolist() == [0]
    with pytest.raises(sf.InputError, match="needs classes"):
        step.fit([[1], [0]], [0.5, 1.5])


@pytest.mark.parametrize("column_count", [70_000, 200_000])
def test_tf_idf_of_more_columns_than_fit_the_cache(column_count):
    counts = np.random.default_rng(0).integers(3, size=(4, column_count)).astype(float)
    counts[0, :70_000] = 2
    X = sparse.csr_array(counts)
    expected = TfidfTransformer(norm=None, sublinear_tf=True).fit(X[:2]).transform(X)
    actual = sf.TfIdf(log_tf=True).fit(X[:2]).transform(X)
    np.testing.assert_allclose(actual.toarray(), expected.toarray())
