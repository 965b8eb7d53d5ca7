"""What holds for every step that changes columns."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.utils.estimator_checks import check_estimator
from support import dense_reference as reference
from support.batches import fit_in_batches

import sparsefeat as sf
from sparsefeat.data.validation import validate_matrix
from sparsefeat.steps.selection.select import SCORES

pytestmark = pytest.mark.filterwarnings("ignore:Select leaves")

STEPS = [
    sf.PruneRare(8),
    sf.PruneLowVariance(fraction=0.3),
    *(sf.Select(name, k=6) for name in SCORES),
    sf.TfIdf(log_tf=True),
    sf.BM25(),
    sf.SupervisedWeight(),
    sf.SupervisedWeight("bns"),
    sf.Center(),
    sf.Scale(),
    sf.Scale("absolute"),
    sf.Normalize(),
]
every_step = pytest.mark.parametrize("step", STEPS, ids=repr)
BATCHES = np.split(np.arange(48), [1, 4, 30])


def assert_same(actual, expected):
    np.testing.assert_allclose(actual.toarray(), expected.toarray(), atol=1e-10)


@every_step
@pytest.mark.filterwarnings("ignore:Estimator .* does not inherit")
def test_scikit_learn_checks(step):
    check_estimator(step, on_skip=None)


@every_step
def test_non_canonical_input_gives_same_result_and_is_not_modified(step):
    X, y = reference.make_random_table(0) * 50, reference.make_random_classes(0, 3)
    halves = np.tile(X[:, ::-1] / 2, 2).astype(np.int8)
    columns = np.tile(np.arange(13, -1, -1), 2 * 48)
    non_canonical = sparse.csr_array((halves.ravel(), columns, np.arange(49) * 28), shape=X.shape)
    expected = clone(step).fit_transform(X.astype(np.float32), y)
    for given in (non_canonical, non_canonical.tocoo(), sparse.csc_matrix(X, dtype=np.float32)):
        assert_same(clone(step).fit_transform(given, y), expected)
    np.testing.assert_array_equal(non_canonical.data, halves.ravel())
    np.testing.assert_array_equal(non_canonical.indices, columns)


@every_step
def test_output_is_canonical_and_does_not_alias_input(step):
    X = sparse.csr_array(reference.make_random_table(0), dtype=np.float32)
    output = clone(step).fit_transform(X, reference.make_random_classes(0, 3))
    output = validate_matrix(output).tocsr() if isinstance(step, sf.Center) else output
    assert type(output) is sparse.csr_array
    assert (output.dtype, output.indices.dtype) == (np.float32, np.int32)
    np.testing.assert_array_equal(output.indices, sparse.csr_array(output.toarray()).indices)
    for name in ("data", "indices", "indptr"):
        assert not np.shares_memory(getattr(output, name), getattr(X, name))


@every_step
def test_uneven_batches_equal_one_fit(step):
    X, y = (
        reference.make_random_table(1, has_missing=True),
        np.sort(reference.make_random_classes(1, 4)).astype(str),
    )
    expected = clone(step).fit_transform(X, y)
    batched = clone(step)
    for rows in BATCHES:
        batched.partial_fit(X[rows], y[rows])
    assert_same(pickle.loads(pickle.dumps(batched)).transform(X), expected)
    sharded = clone(step)
    batches = [(X[rows], y[rows]) for rows in [*BATCHES, slice(0)]]
    fit_in_batches(sf.Pipeline(sharded), batches[::-1])
    assert_same(sharded.transform(X), expected)


@pytest.mark.parametrize("last", [0.5, 0], ids=["one fraction", "all distinct"])
def test_the_label_type_comes_from_all_batches(last):
    X = reference.make_random_table(2, True, True)
    y = reference.make_random_classes(2, 3) * 1.0 if last else np.arange(48.0)
    y[-1] += last
    batched = sf.Select("anova")
    for rows in BATCHES:
        batched.partial_fit(X[rows], y[rows])
    np.testing.assert_allclose(
        batched.scores_, sf.Select("anova", target="numeric").fit(X, y).scores_
    )


def test_partial_fit_continues_and_fit_resets():
    X = reference.make_random_table(0)
    scale = sf.Scale().fit(X[:10] * 9)
    scale.transform(X)
    scale.fit(X[:20]).partial_fit(X[20:])
    np.testing.assert_allclose(scale.transform(X).toarray(), reference.scale(X))


def test_non_streaming_steps_report_obstacle():
    blocked = [sf.Select("training_error"), sf.Select(fdr=0.1), sf.PruneRare([1, 2])]
    assert all(type(step).__name__ in step.streaming_obstacle() for step in blocked)
    assert sum(step.streaming_obstacle() is None for step in STEPS) == len(STEPS) - 1


@every_step
def test_memory_scales_with_used_columns(step):
    rng, y = np.random.default_rng(0), np.arange(400) % 40
    columns = rng.choice(2**24, 300)[rng.integers(300, size=8000)]
    X = sparse.csr_array((np.ones(8000), (np.arange(8000) // 20, columns)), shape=(400, 2**24))
    clone(step).fit_transform(X[:80], y[:80] % 3)
    tracemalloc.start()
    clone(step).fit_transform(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    # Centring alone needs a vector as wide as the matrix: its rank-one part.
    assert peak < 2**24 * (9 if isinstance(step, sf.Center) else 1)


def test_feature_names_match_output_columns():
    table = pd.DataFrame({"a": [1, 1], "b": [1, 2], "c": pd.array([3, None], "Int64")})
    prune = sf.PruneLowVariance().fit(table)
    assert prune.get_feature_names_out().tolist() == ["b"]
    assert sf.PruneLowVariance().fit([[1, 1], [1, 2]]).get_feature_names_out().tolist() == ["x1"]
    with pytest.raises(sf.InputError, match="'b' for 'a'"):
        prune.transform(table[["b", "a", "c"]])
