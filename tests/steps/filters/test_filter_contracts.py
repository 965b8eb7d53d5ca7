import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import check_estimator
from support.batches import fit_in_batches

import sparsefeat as sf

pytestmark = pytest.mark.filterwarnings("ignore::sparsefeat.SparsefeatWarning")

STREAMING = [
    sf.DropConflicts(),
    sf.DropConflicts("none"),
    sf.DropExtremes(2.5),
    sf.DropInvalid({0: (0.1, 4)}),
]
IN_MEMORY = [sf.DropIsolated(), sf.DropUnlikely(fraction=0.02)]


def make_table(numeric=False):
    """Copies, gaps, outliers, an indicator and a class that lies apart; sorted by label."""
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.lognormal(size=(200, 3)), rng.choice([2.5, 7], 200, p=[0.98, 0.02])])
    X[rng.random(X.shape) < 0.05] = np.nan
    X = X[rng.integers(200, size=400)]
    y = np.sort(rng.integers(3, size=400))
    X[-6:, 1], y[-6:] = 50 + rng.random(6), 3
    X[20] = 80
    # The first shards of the numeric target hold only whole numbers.
    return X, y + (y > 1) / 2 if numeric else np.array(["a", "bb", "ccc", "d"])[y]


@pytest.mark.parametrize("numeric", [False, True])
@pytest.mark.parametrize("step", STREAMING, ids=repr)
def test_batched_fit_equals_in_memory_fit(step, numeric):
    X, y = make_table(numeric)
    in_memory, sharded = clone(step).fit(X, y), clone(step)
    cuts = [1, 1, 90, 397]
    fit_in_batches(
        sf.Pipeline(sharded), list(zip(np.split(X, cuts), np.split(y, cuts), strict=True))
    )
    assert sharded.dropped_rows_.tolist() == in_memory.dropped_rows_.tolist() != []
    assert sharded.reasons_ == in_memory.reasons_
    assert sharded.streaming_obstacle() is None


@pytest.mark.parametrize("step", [*IN_MEMORY, sf.Ablation(), sf.L1Select()], ids=repr)
def test_non_streaming_filters_report_obstacle(step):
    assert "needs all training rows" in step.streaming_obstacle()


@pytest.mark.parametrize("step", STREAMING + IN_MEMORY, ids=repr)
def test_a_pipeline_trains_on_the_kept_rows_and_predicts_all(step):
    X, y = make_table(numeric=True)
    weights = np.linspace(1, 2, 400)
    pipeline = sf.Pipeline(clone(step), Ridge(tol=1e-10)).fit(X, y, weights)
    kept = pipeline[0].kept_rows_
    assert 0 < len(pipeline[0].reasons_) == 400 - kept.size
    by_hand = Ridge().fit(np.nan_to_num(X[kept]), y[kept], weights[kept])
    assert np.allclose(pipeline.predict(X), by_hand.predict(np.nan_to_num(X)))


@pytest.mark.parametrize("step", STREAMING + IN_MEMORY, ids=repr)
def test_result_and_memory_are_independent_of_n_columns(step):
    X, y = make_table()
    narrow = sp.csr_array(X)
    wide = sp.csr_array((narrow.data, narrow.indices * 2**22, narrow.indptr), (400, 2**24))
    expected = clone(step).fit(narrow, y).dropped_rows_
    tracemalloc.start()
    actual = clone(step).fit(wide, y).dropped_rows_
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert actual.tolist() == expected.tolist()
    assert peak < 2**24
    np.testing.assert_array_equal(wide.data, sp.csr_array(X).data)


@pytest.mark.parametrize("step", STREAMING + IN_MEMORY, ids=repr)
def test_refit_resets_state(step):
    X, y = make_table()
    refitted = clone(step).fit(X[::2], y[::2]).fit(X, y)
    assert refitted.reasons_ == clone(step).fit(X, y).reasons_


@pytest.mark.parametrize(
    "step", [*STREAMING, *IN_MEMORY, sf.Ablation(), sf.ForwardSearch(k=1), sf.L1Select()], ids=repr
)
def test_pipeline_with_filter_can_be_saved(step, tmp_path):
    X, y = make_table()
    model = sf.Pipeline(clone(step), sf.JointClassifier()).fit(X, y)
    model.save(tmp_path / "model")
    assert np.array_equal(sf.load(tmp_path / "model").predict_proba(X), model.predict_proba(X))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "step",
    [
        sf.DropConflicts(),
        sf.DropExtremes(),
        sf.DropInvalid({0: (-1e9, 1e9)}),
        sf.DropIsolated(),
        sf.DropUnlikely(),
    ],
    ids=repr,
)
def test_scikit_learns_estimator_checks(step):
    check_estimator(step)


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (sf.DropConflicts("majorty"), "Did you mean 'majority'"),
        (sf.DropConflicts(tolerance=-1), "0 or more"),
        (sf.DropConflicts(tolerance=1), "labels are text"),
        (sf.DropExtremes(0), "positive number"),
        (sf.DropInvalid(), "needs ranges"),
        (sf.DropInvalid({9: (0, 1)}), "from 0 to 3"),
        (sf.DropInvalid({"age": (0, 1)}), "Give its number"),
        (sf.DropInvalid({0: (2, 1)}), "lowest, highest"),
        (sf.DropInvalid({0: 5}), "lowest, highest"),
        (sf.DropInvalid({0: ("0", "1")}), "lowest, highest"),
        (sf.DropInvalid(target=(0, 1)), "labels are text"),
        (sf.DropIsolated(n_neighbors=0.5), "positive integer"),
        (sf.DropIsolated(metric="cosin"), "Did you mean 'cosine'"),
        (sf.DropUnlikely(fraction=5), "between 0 and 1"),
        (sf.DropUnlikely(LinearSVC()), "needs predict_proba"),
    ],
    ids=str,
)
def test_invalid_arguments_raise(step, message):
    with pytest.raises(sf.SpecError, match=message):
        step.fit(*make_table())
