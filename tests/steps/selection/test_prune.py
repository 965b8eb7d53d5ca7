import numpy as np
import pytest
from support import dense_reference as reference

import sparsefeat as sf


@pytest.mark.parametrize("has_missing", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_pruning_matches_dense_reference(seed, has_missing):
    X = reference.make_random_table(seed, True, has_missing)
    counts, variances = (abs(X) > 0).sum(axis=0), np.nanvar(X, axis=0, ddof=1)
    np.testing.assert_array_equal(sf.PruneRare(15).fit(X).get_support(), counts >= 15)
    flat = sf.PruneLowVariance(2.0).fit(X)
    np.testing.assert_allclose(flat.variances_, variances)
    np.testing.assert_array_equal(flat.transform(X).toarray(), X[:, variances > 2])
    # 13 columns are in use, and 4 of them go.
    for step, ranked in ((sf.PruneRare, counts), (sf.PruneLowVariance, variances)):
        expected = np.sort(np.argsort(-ranked, kind="stable")[:9])
        np.testing.assert_array_equal(step(fraction=0.3).fit(X).kept_, expected)


def test_only_binary_columns_are_pruned_for_rare_absence():
    X = np.array([[1, 1, 1, 1, 0], [3, 1, 2, 5, 0], [3, 1, 2, 5, 4], [7] * 5, [1, 1, 1, 0, 0]]).T
    assert sf.PruneRare(2).fit(X).kept_.tolist() == [1, 2, 4]


def test_a_constant_has_no_variance():
    X = np.column_stack([np.full(1000, 14.62), 1e9 + np.arange(1000) % 2])
    np.testing.assert_allclose(
        sf.PruneLowVariance().fit(X).variances_, [0, 0.25 * 1000 / 999], 1e-6
    )


def test_biases_and_other_blocks_stay():
    rare = np.eye(4)[:, :2]
    matrix = reference.make_block_matrix(
        ("a", "text", 1.0, rare), ("bias", "bias", 1.0, np.ones((4, 1))), ("b", "text", 1.0, rare)
    )
    assert sf.PruneRare().fit(matrix).kept_.tolist() == [2]
    assert sf.PruneRare(on="b").fit(matrix).kept_.tolist() == [0, 1, 2]
    assert sf.PruneLowVariance(1.0, on="all").fit(matrix).kept_.tolist() == [2]


@pytest.mark.parametrize(
    "step",
    [sf.PruneRare("auto"), sf.PruneRare(fraction=[0, 0.9]), sf.PruneLowVariance("auto")],
    ids=repr,
)
def test_development_data_prunes_what_does_not_help(step):
    y = np.arange(60) % 2
    X = np.column_stack([y, 1 - y, np.eye(60)[:, :20]])
    assert step.fit(X, y).kept_.tolist() == [0, 1]
    assert step.development_scores_.max() == 1
    with pytest.raises(sf.InputError, match="requires y"):
        step.fit(X)
